import { getFinishTime, getResumeTime, type Pauses } from "../../../core/pauses.js";
import { MachinesSite } from "../../../problems/machines/site.js";
import type { MachineStart, MachinesProblem } from "./problem.js";

/** Breaks ties in tardiness by flow time, since earlier completion leaves more capacity for future arrivals. */
const FLOW_TIME_TIEBREAK_WEIGHT = 1e-7;

/** The jobs of one machine. Index i of `end`, `cost`, `weight` and `family` holds the value after the first i jobs. */
export class MachineSequence {
  length = 0;
  jobs = new Int32Array(0);
  end = new Float64Array(1);
  cost = new Float64Array(1);
  weight = new Float64Array(1);
  family = new Int32Array(1);
  /** An upper bound on the releases of `jobs`. After this time, a delay shifts all later jobs equally. */
  lastRelease = 0;
  readonly pauses: Pauses;

  constructor(
    readonly machine: number,
    { readyAt, family, pauses }: MachineStart,
  ) {
    this.pauses = pauses;
    this.end[0] = readyAt;
    this.family[0] = family;
  }

  /** Returns the first index at which a job would start no earlier than `time`, or `length` if there is none. */
  findIndexAtTime(time: number): number {
    const { end } = this;
    let low = 0;
    for (let high = this.length; low < high;) {
      const middle = (low + high) >>> 1;
      if (end[middle] >= time) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  reserve(length: number): void {
    if (length <= this.jobs.length) return;
    const capacity = 2 * length + 8;
    const growColumn = <Column extends Int32Array | Float64Array>(column: Column, target: Column) => {
      target.set(column);
      return target;
    };
    this.jobs = growColumn(this.jobs, new Int32Array(capacity));
    this.end = growColumn(this.end, new Float64Array(capacity + 1));
    this.cost = growColumn(this.cost, new Float64Array(capacity + 1));
    this.weight = growColumn(this.weight, new Float64Array(capacity + 1));
    this.family = growColumn(this.family, new Int32Array(capacity + 1));
  }
}

/**
 * Evaluates a modified sequence without building it: call `begin` with the unchanged prefix, `append` the segments, and
 * read `cost` and `time`. A segment of the same sequence usually takes constant time, from its prefix sums.
 */
export class MoveEvaluator {
  time = 0;
  cost = 0;
  family = 0;
  private sequence: MachineSequence;
  private readonly site: MachinesSite;
  private readonly machineCount: number;
  readonly release: Float64Array;
  readonly families: Int32Array;
  private readonly weight: Float64Array;
  private readonly due: Float64Array;
  /** Indexed by job and machine or, if no duration depends on the machine, by job alone. */
  private readonly durations: Float64Array;
  readonly hasUnrelatedMachines: boolean;
  private readonly flowTimeWeight: number;
  private readonly isTardiness: boolean;
  private readonly terminalCostStart: number;
  private readonly terminalCostRate: number;

  constructor({ site, jobs, machines, terminalCost }: MachinesProblem, sequence: MachineSequence) {
    this.terminalCostStart = terminalCost?.from ?? Infinity;
    this.terminalCostRate = terminalCost?.rate ?? 0;
    this.site = MachinesSite.fromSharedLayout(site);
    this.sequence = sequence;
    this.machineCount = machines.length;
    this.isTardiness = this.site.objective === "weighted-tardiness";
    this.flowTimeWeight = this.isTardiness ? FLOW_TIME_TIEBREAK_WEIGHT : this.site.objective === "makespan" ? 0 : 1;
    this.hasUnrelatedMachines = jobs.some(({ durations }) => durations !== undefined);
    this.release = new Float64Array(jobs.length);
    this.weight = new Float64Array(jobs.length);
    this.due = new Float64Array(jobs.length);
    this.families = new Int32Array(jobs.length);
    this.durations = new Float64Array(jobs.length * (this.hasUnrelatedMachines ? machines.length : 1));
    jobs.forEach(({ release, weight, due, family, duration, durations }, job) => {
      this.release[job] = release;
      this.weight[job] = weight;
      this.due[job] = due;
      this.families[job] = family;
      if (!this.hasUnrelatedMachines) this.durations[job] = duration;
      else if (durations === undefined)
        this.durations.fill(duration, job * machines.length, (job + 1) * machines.length);
      else this.durations.set(durations, job * machines.length);
    });
  }

  getDuration(job: number, machine: number): number {
    return this.durations[this.hasUnrelatedMachines ? job * this.machineCount + machine : job];
  }

  /** Returns a lower bound on the cost of `job` on `machine`. Not finite if the machine is not eligible. */
  getMinCost(job: number, machine: number): number {
    return this.flowTimeWeight * this.weight[job] * this.getDuration(job, machine);
  }

  /** Returns `cost` plus the terminal cost of a sequence that ends at `end`. */
  addTerminalCost(cost: number, end: number): number {
    return end > this.terminalCostStart ? cost + this.terminalCostRate * (end - this.terminalCostStart) : cost;
  }

  /** Returns the cost of the evaluated sequence minus the current cost of the sequence passed to `begin`. */
  getCostDelta(): number {
    const { cost, end, length } = this.sequence;
    return this.addTerminalCost(this.cost, this.time) - this.addTerminalCost(cost[length], end[length]);
  }

  begin(sequence: MachineSequence, prefixLength: number): void {
    this.sequence = sequence;
    this.time = sequence.end[prefixLength];
    this.cost = sequence.cost[prefixLength];
    this.family = sequence.family[prefixLength];
  }

  /** Appends `job`. If it cannot run or finish on this machine, `time` becomes Infinity and `cost` is invalid. */
  add(job: number): void {
    const { machine, pauses } = this.sequence;
    const family = this.families[job];
    const release = this.release[job];
    const busyTime = this.site.getSetupTime(machine, this.family, family) + this.getDuration(job, machine);
    const start = Math.max(this.time, release);
    const end = pauses.length === 0 ? start + busyTime : getFinishTime(pauses, getResumeTime(pauses, start), busyTime);
    const lateness = this.isTardiness && end > this.due[job] ? end - this.due[job] : 0;
    this.cost += this.weight[job] * (this.flowTimeWeight * (end - release) + lateness);
    this.time = end;
    if (family >= 0) this.family = family;
  }

  /** Appends the jobs of `source` in [`from`, `to`). */
  append(source: MachineSequence, from: number, to: number): void {
    const { jobs, end, family } = source;
    const isSameSequence = source === this.sequence;
    const uniformShiftStart = this.isTardiness || source.pauses.length > 0 ? Infinity : source.lastRelease;
    for (let index = from; index < to; index++) {
      if (isSameSequence && this.family === family[index]) {
        const shift = this.time - end[index];
        if (shift === 0 || (this.time >= uniformShiftStart && end[index] >= uniformShiftStart)) {
          this.cost +=
            source.cost[to] -
            source.cost[index] +
            this.flowTimeWeight * shift * (source.weight[to] - source.weight[index]);
          this.time = end[to] + shift;
          this.family = family[to];
          return;
        }
      }
      this.add(jobs[index]);
    }
  }

  /** Recomputes the prefix sums of `sequence` after its first `prefixLength` jobs. */
  updatePrefixSums(sequence: MachineSequence, prefixLength: number): void {
    this.begin(sequence, prefixLength);
    for (let index = prefixLength; index < sequence.length; index++) {
      const job = sequence.jobs[index];
      this.add(job);
      sequence.end[index + 1] = this.time;
      sequence.cost[index + 1] = this.cost;
      sequence.family[index + 1] = this.family;
      sequence.weight[index + 1] = sequence.weight[index] + this.weight[job];
      if (this.release[job] > sequence.lastRelease) sequence.lastRelease = this.release[job];
    }
  }
}
