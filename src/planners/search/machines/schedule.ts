import { MachinesSite } from "../../../problems/machines/site.js";
import type { MachinesProblem } from "./problem.js";
import { MachineSequence, MoveEvaluator } from "./sequences.js";

/**
 * The makespan depends only on the machine that ends last, so the energy also includes all end times, at this weight.
 */
const MEAN_END_WEIGHT = 0.3;

/** The current sequence of each machine, and a copy of the best schedule so far. */
export class Schedule {
  readonly sequences: readonly MachineSequence[];
  /** The sequences of the machines with a finite `readyAt`. */
  readonly usableSequences: readonly MachineSequence[];
  readonly evaluator: MoveEvaluator;
  readonly isMakespan: boolean;
  /** The energy per unit of each sequence's end time, in addition to the cost. */
  readonly endTimeWeight: number;
  /** -1 for an unplaced job. */
  readonly machineByJob: Int32Array;
  readonly indexByJob: Int32Array;
  /** The buffer from which `replace` reads the new jobs. */
  readonly scratch: Int32Array;
  cost = 0;
  bestCost = Infinity;
  private readonly bestJobs: Int32Array[];
  private readonly bestLengths: Int32Array;
  /** By machine: 1 if the sequence may differ from its copy in `bestJobs`. */
  private readonly dirtyFlags: Uint8Array;
  /** Whether the current plan is the best and is not copied yet. The copy is deferred until the plan may get worse. */
  private hasUnsavedBest = false;

  constructor(private readonly problem: MachinesProblem) {
    const { jobs, machines } = problem;
    this.sequences = machines.map((machine, index) => new MachineSequence(index, machine));
    this.usableSequences = this.sequences.filter(({ end }) => end[0] < Infinity);
    this.evaluator = new MoveEvaluator(problem, this.sequences[0]);
    this.isMakespan = MachinesSite.fromSharedLayout(problem.site).objective === "makespan";
    this.endTimeWeight = this.isMakespan ? MEAN_END_WEIGHT / Math.sqrt(this.usableSequences.length) : 0;
    this.machineByJob = new Int32Array(jobs.length).fill(-1);
    this.indexByJob = new Int32Array(jobs.length);
    this.scratch = new Int32Array(jobs.length);
    this.bestJobs = machines.map(() => new Int32Array(0));
    this.bestLengths = new Int32Array(machines.length);
    this.dirtyFlags = new Uint8Array(machines.length);
  }

  /** Computes the cost from the prefix sums of the sequences. */
  computeCost(): number {
    if (this.isMakespan) return this.getLatestEnd(undefined, undefined);
    let total = 0;
    for (const { cost, end, length } of this.usableSequences)
      total += this.evaluator.addTerminalCost(cost[length], end[length]);
    return total;
  }

  /** Returns the maximum of `busyUntil` and the end times of all nonempty sequences except `first` and `second`. */
  getLatestEnd(first: MachineSequence | undefined, second: MachineSequence | undefined): number {
    let latestEnd = this.problem.busyUntil;
    for (const sequence of this.usableSequences) {
      if (sequence !== first && sequence !== second && sequence.length > 0)
        latestEnd = Math.max(latestEnd, sequence.end[sequence.length]);
    }
    return latestEnd;
  }

  computeInsertionCost(job: number, sequence: MachineSequence, index: number): number {
    const { evaluator } = this;
    evaluator.begin(sequence, index);
    evaluator.add(job);
    evaluator.append(sequence, index, sequence.length);
    if (!(evaluator.time < Infinity)) return Infinity;
    return this.isMakespan ? 2 * evaluator.time - sequence.end[sequence.length] : evaluator.getCostDelta();
  }

  insert(job: number, sequence: MachineSequence, index: number): void {
    this.scratch[0] = job;
    this.replace(sequence, index, index, 0, 1);
  }

  /** Replaces the jobs of `sequence` in [`from`, `to`) with `count` jobs of `scratch`, starting at `offset`. */
  replace(sequence: MachineSequence, from: number, to: number, offset: number, count: number): void {
    const length = sequence.length + count - (to - from);
    sequence.reserve(length);
    const { jobs, machine } = sequence;
    if (count !== to - from) jobs.copyWithin(from + count, to, sequence.length);
    for (let scratchIndex = 0; scratchIndex < count; scratchIndex++)
      jobs[from + scratchIndex] = this.scratch[offset + scratchIndex];
    sequence.length = length;
    this.evaluator.updatePrefixSums(sequence, from);
    for (let index = from; index < length; index++) {
      this.machineByJob[jobs[index]] = machine;
      this.indexByJob[jobs[index]] = index;
    }
    this.dirtyFlags[machine] = 1;
  }

  /** Sets the cost after a change. If the cost increases, `saveIfBest` must have been called before the change. */
  recordCost(cost: number): void {
    this.cost = cost;
    if (cost >= this.bestCost) return;
    this.bestCost = cost;
    this.hasUnsavedBest = true;
  }

  /** Marks the current plan as the best regardless of its cost: for the first plan, or one that serves more. */
  recordAsBest(): void {
    this.bestCost = Infinity;
    this.recordCost(this.computeCost());
  }

  saveIfBest(): void {
    if (!this.hasUnsavedBest) return;
    this.hasUnsavedBest = false;
    for (const { machine, jobs, length } of this.usableSequences) {
      if (this.dirtyFlags[machine] === 0) continue;
      if (this.bestJobs[machine].length !== jobs.length) this.bestJobs[machine] = new Int32Array(jobs.length);
      this.bestJobs[machine].set(jobs);
      this.bestLengths[machine] = length;
      this.dirtyFlags[machine] = 0;
    }
  }

  getBestSequences(): number[][] {
    this.saveIfBest();
    return this.bestJobs.map((jobs, machine) => {
      const jobList: number[] = [];
      for (let index = 0; index < this.bestLengths[machine]; index++) jobList.push(jobs[index]);
      return jobList;
    });
  }
}
