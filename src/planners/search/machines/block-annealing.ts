import type { Budget } from "../../../core/budget.js";
import { mean, range, sum } from "../../../core/lists.js";
import type { Random } from "../../../core/random.js";
import { MachinesSite } from "../../../problems/machines/site.js";
import { type CoolingSegment, type Engine, hasUnequalWeights, runInBatches, selectBestPlan } from "../engine.js";
import { BlockMoves } from "./block-moves.js";
import { EjectionMoves } from "./ejection-moves.js";
import { runListScheduling } from "./list-scheduling.js";
import type { MachinesPlan, MachinesProblem } from "./problem.js";
import { RebuildMoves } from "./rebuild-moves.js";
import { Schedule } from "./schedule.js";
import type { MachineSequence } from "./sequences.js";

/** Block moves and rebuild moves per work unit, chosen so that a unit takes about as long as one of routing. */
const MOVES_PER_WORK_UNIT = 20;
const REBUILDS_PER_WORK_UNIT = 0.25;
/** Applies while jobs are unplaced. The rate is divided by 1 + mean sequence length / `SHORT_SEQUENCE_LENGTH`. */
const EJECTIONS_PER_WORK_UNIT = 1;
const SHORT_SEQUENCE_LENGTH = 10;
/** Temperatures, in units of `estimateCostScale`. */
const INITIAL_TEMPERATURE = 3;
const FINAL_TEMPERATURE = { identical: 0.015, unrelated: 0.055 };
/** Up to this many jobs, construction evaluates every insertion index; with more, only the end of each sequence. */
const MAX_JOBS_FOR_FULL_SCAN = 300;

/** Approximate throughput of list scheduling. A warm start is compared with it only if the remaining time suffices. */
const DISPATCHES_PER_MS = 200;

/** Simulated annealing on the machines' sequences. */
export class BlockAnnealing implements Engine<MachinesPlan> {
  private readonly schedule: Schedule;
  private readonly blockMoves: BlockMoves;
  private readonly rebuildMoves: RebuildMoves;
  private readonly placedJobs: number[] = [];
  private readonly ejectionMoves: EjectionMoves;
  /** The jobs that construction left unplaced. */
  private readonly unplacedJobs: number[] = [];

  constructor(
    private readonly problem: MachinesProblem,
    initialPlan: MachinesPlan | undefined,
    budget: Budget,
  ) {
    const { jobs, startedJob } = problem;
    const schedule = new Schedule(problem);
    this.schedule = schedule;
    this.blockMoves = new BlockMoves(schedule);
    this.rebuildMoves = new RebuildMoves(schedule);

    const { objective } = MachinesSite.fromSharedLayout(problem.site);
    const getSortKey = (job: number) => {
      const { duration, weight, due } = jobs[job];
      if (objective === "makespan") return -duration;
      return Math.min(objective === "weighted-tardiness" ? due : duration / weight || 0, Number.MAX_VALUE);
    };
    const earliestReadyTime = schedule.usableSequences.reduce(
      (earliest, { end }) => Math.min(earliest, end[0]),
      Infinity,
    );
    const getEarliestStart = (job: number) => Math.max(earliestReadyTime, jobs[job].release);
    const listPendingJobs = () =>
      range(jobs.length)
        .filter((job) => schedule.machineByJob[job] < 0 && job !== startedJob)
        .sort(
          (first, second) =>
            getEarliestStart(first) - getEarliestStart(second) || getSortKey(first) - getSortKey(second),
        );
    const insertJobs = (pendingJobs: readonly number[]) => {
      for (const job of pendingJobs)
        this.insertCheapest(job, pendingJobs.length <= MAX_JOBS_FOR_FULL_SCAN && !budget.overdue);
    };
    const insertPendingJobs = () => insertJobs(listPendingJobs());
    const buildByInsertion = () => {
      if (initialPlan !== undefined) this.restoreFeasibleJobs(initialPlan);
      insertPendingJobs();
    };
    const buildByDispatching = () => {
      runListScheduling(schedule, jobs, listPendingJobs(), objective === "weighted-tardiness", (job, sequence) =>
        this.insert(job, sequence, sequence.length),
      );
      insertPendingJobs();
    };

    const isColdStart = initialPlan === undefined || initialPlan.sequences.every(({ length }) => length === 0);
    if (jobs.length <= MAX_JOBS_FOR_FULL_SCAN || objective === "makespan") buildByInsertion();
    else if (isColdStart && objective === "weighted-flow-time") buildByDispatching();
    // Insertion by due time is best while nearly all jobs can be on time, but a long plan built by repeated insertion
    // becomes worse than list scheduling, so compare both.
    else {
      const hasTimeForRebuild = isColdStart || budget.remainingMs > jobs.length / DISPATCHES_PER_MS;
      buildByInsertion();
      if (hasTimeForRebuild) this.rebuildIfBetter(buildByDispatching);
    }

    // An earlier search has already optimized which jobs are unplaced, so rebuild only if there are more now.
    const hasMoreUnplaced = this.unplacedJobs.length > (initialPlan?.unplaced.length ?? 0);
    if (hasMoreUnplaced && new EjectionMoves(problem, schedule, this.unplacedJobs).hasCandidates) {
      const densities = jobs.map(({ weight, duration }) => Math.min(Number.MAX_VALUE, weight / duration || 0));
      for (const priorities of hasUnequalWeights(jobs) ? [densities, jobs.map(({ weight }) => weight)] : [densities])
        if (!budget.overdue)
          this.rebuildIfBetter(() =>
            insertJobs(listPendingJobs().sort((first, second) => priorities[second] - priorities[first])),
          );
    }
    this.ejectionMoves = new EjectionMoves(problem, schedule, this.unplacedJobs);
    schedule.recordAsBest();
  }

  getBestPlan(): MachinesPlan {
    const { schedule, problem } = this;
    const sequences = schedule.getBestSequences();
    const isPlaced = new Uint8Array(problem.jobs.length);
    for (const jobList of sequences) for (const job of jobList) isPlaced[job] = 1;
    const unplacedJobs = range(isPlaced.length).filter((job) => isPlaced[job] === 0 && job !== problem.startedJob);
    return {
      sequences,
      unplaced: unplacedJobs,
      unservedWeight: this.sumWeights(unplacedJobs),
      cost: schedule.bestCost,
    };
  }

  anneal(segment: CoolingSegment, random: Random): void {
    const { placedJobs, blockMoves, rebuildMoves } = this;
    if (placedJobs.length === 0) return;
    const costScale = this.estimateCostScale();
    const finalTemperature =
      FINAL_TEMPERATURE[this.schedule.evaluator.hasUnrelatedMachines ? "unrelated" : "identical"] * costScale;
    const initialTemperature = Math.max(
      finalTemperature,
      INITIAL_TEMPERATURE * costScale * Math.min(1, Math.sqrt(segment.workUnitsPerItem / 100)),
    );
    runInBatches(segment, (workUnits, progress) => {
      blockMoves.temperature = initialTemperature * (finalTemperature / initialTemperature) ** progress;
      for (let move = 0; move < workUnits * MOVES_PER_WORK_UNIT; move++)
        blockMoves.tryMove(random.pick(placedJobs), random);
      for (
        let remainingCount = workUnits * REBUILDS_PER_WORK_UNIT - random.real();
        remainingCount > 0;
        remainingCount--
      )
        rebuildMoves.tryMove(random.pick(placedJobs), blockMoves.temperature, random);
      if (this.ejectionMoves.hasCandidates) this.tryEjections(workUnits, blockMoves.temperature, random);
    });
  }

  private sumWeights(jobs: readonly number[]): number {
    return sum(jobs, (job) => this.problem.jobs[job].weight);
  }

  /** Returns the cost of delaying a typical job by a typical setup time or duration. */
  private estimateCostScale(): number {
    const { usableSequences, isMakespan } = this.schedule;
    const site = MachinesSite.fromSharedLayout(this.problem.site);
    const sample = this.placedJobs.slice(0, 64).map((job) => this.problem.jobs[job]);
    const duration = mean(sample, (job) => job.duration);
    const setup = mean(range(sample.length), (index) =>
      site.getSetupTime(
        usableSequences[0].machine,
        sample[index].family,
        sample[(index * 7 + 3) % sample.length].family,
      ),
    );
    if (isMakespan) return (0.2 * (duration + setup)) / Math.sqrt(usableSequences.length) || 1;
    const backlogFactor = Math.sqrt(this.placedJobs.length / usableSequences.length);
    return mean(sample, (job) => job.weight) * (0.25 * duration + 0.4 * setup * backlogFactor) || 1;
  }

  private restoreFeasibleJobs({ sequences }: MachinesPlan): void {
    const { schedule, problem } = this;
    for (const [machine, jobList] of sequences.entries()) {
      const sequence = schedule.sequences[machine];
      sequence.reserve(jobList.length);
      for (const job of jobList)
        if (job !== problem.startedJob && schedule.computeInsertionCost(job, sequence, sequence.length) < Infinity)
          this.insert(job, sequence, sequence.length);
    }
  }

  /** Empties the schedule, and returns the plan that it held. */
  private takePlan(): MachinesPlan {
    const { schedule, placedJobs, unplacedJobs } = this;
    const sequences = schedule.sequences.map(({ jobs, length }) => [...jobs.subarray(0, length)]);
    const unservedWeight = this.sumWeights(unplacedJobs);
    const plan = { sequences, cost: schedule.computeCost(), unservedWeight, unplaced: unplacedJobs.splice(0) };
    for (const job of placedJobs.splice(0)) schedule.machineByJob[job] = -1;
    for (const sequence of schedule.sequences) schedule.replace(sequence, 0, sequence.length, 0, 0);
    return plan;
  }

  /** Keeps the higher-ranked of the current plan and the plan that `buildPlan` builds in the emptied schedule. */
  private rebuildIfBetter(buildPlan: () => void): void {
    const currentPlan = this.takePlan();
    buildPlan();
    const bestPlan = selectBestPlan([currentPlan, this.takePlan()]);
    this.restoreFeasibleJobs(bestPlan);
    for (const job of bestPlan.unplaced) this.unplacedJobs.push(job);
  }

  private insertCheapest(job: number, isFullScan: boolean): void {
    const { schedule } = this;
    let bestCost = Infinity;
    let bestSequence: MachineSequence | undefined;
    let bestIndex = 0;
    for (const sequence of schedule.usableSequences) {
      if (schedule.evaluator.getDuration(job, sequence.machine) === Infinity) continue;
      const minIndex = isFullScan ? Math.max(0, sequence.length - MAX_JOBS_FOR_FULL_SCAN) : sequence.length;
      for (let index = sequence.length; index >= minIndex; index--) {
        const cost = schedule.computeInsertionCost(job, sequence, index);
        if (cost >= bestCost) continue;
        bestCost = cost;
        bestSequence = sequence;
        bestIndex = index;
      }
    }
    if (bestSequence === undefined) this.unplacedJobs.push(job);
    else this.insert(job, bestSequence, bestIndex);
  }

  /** Runs ejection moves, whose number is scaled down because each takes time linear in the sequence length. */
  private tryEjections(workUnits: number, temperature: number, random: Random): void {
    const { schedule, ejectionMoves, placedJobs } = this;
    const attemptCount =
      (workUnits * EJECTIONS_PER_WORK_UNIT) /
      (1 + placedJobs.length / schedule.usableSequences.length / SHORT_SEQUENCE_LENGTH);
    let isChanged = false;
    for (
      let remainingCount = attemptCount - random.real();
      remainingCount > 0 && ejectionMoves.hasCandidates;
      remainingCount--
    )
      isChanged = ejectionMoves.tryMove(temperature, random) || isChanged;
    if (!isChanged) return;
    placedJobs.length = 0;
    for (const { jobs, length } of schedule.usableSequences)
      for (let index = 0; index < length; index++) placedJobs.push(jobs[index]);
  }

  private insert(job: number, sequence: MachineSequence, index: number): void {
    this.schedule.insert(job, sequence, index);
    this.placedJobs.push(job);
  }
}
