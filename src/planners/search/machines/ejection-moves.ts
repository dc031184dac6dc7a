import { range, sum } from "../../../core/lists.js";
import { getFinishTime, getResumeTime } from "../../../core/pauses.js";
import type { Random } from "../../../core/random.js";
import { compareWeights } from "../../../core/ranking.js";
import type { MachinesProblem } from "./problem.js";
import type { Schedule } from "./schedule.js";
import type { MachineSequence } from "./sequences.js";

/** The numbers of retried and of ejected jobs are exponentially distributed, with one of these means. */
const MEAN_COUNT = { small: 1.5, large: 12, largeProbability: 0.1 };
/** A job is tried within this many indices of the sequence's end, of its release time, and of the ejection. */
const INSERTION_RADIUS = 2;
const MAX_SEQUENCES = 3;

/** Changes which jobs are placed, when machines become permanently unavailable before all jobs can finish. */
export class EjectionMoves {
  /** The unplaced jobs for which `canFit` holds on some machine. */
  private readonly candidates: number[];

  constructor(
    private readonly problem: MachinesProblem,
    private readonly schedule: Schedule,
    unplacedJobs: readonly number[],
  ) {
    this.candidates = unplacedJobs.filter((job) =>
      schedule.usableSequences.some((sequence) => this.canFit(job, sequence)),
    );
  }

  get hasCandidates(): boolean {
    return this.candidates.length > 0;
  }

  /**
   * Removes some jobs from a few sequences, and inserts them and some unplaced jobs greedily. Accepts the result if it
   * serves more, or the same at a cost below the annealing threshold. Returns whether it was accepted.
   */
  tryMove(temperature: number, random: Random): boolean {
    const { schedule, candidates } = this;
    const { jobs } = this.problem;
    const meanCount = random.real() < MEAN_COUNT.largeProbability ? MEAN_COUNT.large : MEAN_COUNT.small;
    const drawCount = () => Math.floor(meanCount * random.exponential());
    const retriedJobs = range(Math.min(candidates.length, 1 + drawCount())).map(() => this.takeCandidate(random));
    const seedSequence = random.pick(
      schedule.usableSequences.filter((sequence) => this.canFit(retriedJobs[0], sequence)),
    );
    const sequences = [
      ...new Set([
        seedSequence,
        ...range(random.below(MAX_SEQUENCES)).map(() => random.pick(schedule.usableSequences)),
      ]),
    ];
    const savedJobs = sequences.map((sequence) => sequence.jobs.slice(0, sequence.length));
    const threshold = schedule.computeCost() + temperature * random.exponential();
    schedule.saveIfBest();

    const pendingJobs = [...retriedJobs];
    const ejectionIndices = sequences.map((sequence) => {
      const isString = random.below(2) === 0;
      let jobIndex = random.below(sequence.length + 1);
      for (let count = drawCount() + (sequence === seedSequence ? 1 : 0); count > 0 && sequence.length > 0; count--) {
        jobIndex = isString ? Math.min(jobIndex, sequence.length - 1) : random.below(sequence.length);
        pendingJobs.push(this.removeJob(sequence, jobIndex));
      }
      // Setup times may violate the triangle inequality, so a removal can make the rest of the sequence infeasible.
      while (sequence.end[sequence.length] === Infinity)
        pendingJobs.push(this.removeJob(sequence, sequence.length - 1));
      return jobIndex;
    });
    const criterion = random.below(3);
    const getPriority = (job: number) => {
      const { weight, duration } = jobs[job];
      return criterion === 0
        ? random.real()
        : (criterion === 1 ? weight : weight / duration || 0) * (1 + random.real());
    };
    const prioritiesByJob = new Map(pendingJobs.map((job) => [job, Math.min(Number.MAX_VALUE, getPriority(job))]));
    pendingJobs.sort(
      (first, second) => (prioritiesByJob.get(second) as number) - (prioritiesByJob.get(first) as number),
    );
    const shouldMinimizeEnd = random.below(2) === 0;
    const failedJobs = pendingJobs.filter((job) => !this.insertJob(job, sequences, ejectionIndices, shouldMinimizeEnd));

    const getWeight = (job: number) => jobs[job].weight;
    const serviceChange =
      compareWeights(sum(failedJobs, getWeight), sum(retriedJobs, getWeight)) || failedJobs.length - retriedJobs.length;
    if (serviceChange < 0 || (serviceChange === 0 && schedule.computeCost() < threshold)) {
      if (serviceChange < 0) schedule.recordAsBest();
      else schedule.recordCost(schedule.computeCost());
      candidates.push(...failedJobs);
      return true;
    }
    for (const job of retriedJobs) schedule.machineByJob[job] = -1;
    for (const [index, sequence] of sequences.entries()) {
      schedule.scratch.set(savedJobs[index]);
      schedule.replace(sequence, 0, sequence.length, 0, savedJobs[index].length);
    }
    candidates.push(...retriedJobs);
    return false;
  }

  /** Returns whether `job` would finish on the machine if its sequence were empty and no setup were needed. */
  private canFit(job: number, { machine, pauses, end }: MachineSequence): boolean {
    const start = getResumeTime(pauses, Math.max(end[0], this.problem.jobs[job].release));
    return getFinishTime(pauses, start, this.schedule.evaluator.getDuration(job, machine)) < Infinity;
  }

  /** Removes the heavier of two random jobs from `candidates`, and returns it. */
  private takeCandidate(random: Random): number {
    const { candidates } = this;
    const { jobs } = this.problem;
    const [first, second] = [random.below(candidates.length), random.below(candidates.length)];
    const index = jobs[candidates[second]].weight > jobs[candidates[first]].weight ? second : first;
    const job = candidates[index];
    candidates[index] = candidates[candidates.length - 1];
    candidates.pop();
    return job;
  }

  private removeJob(sequence: MachineSequence, jobIndex: number): number {
    const job = sequence.jobs[jobIndex];
    this.schedule.replace(sequence, jobIndex, jobIndex + 1, 0, 0);
    this.schedule.machineByJob[job] = -1;
    return job;
  }

  /**
   * Inserts `job` where it adds the least cost or, if `shouldMinimizeEnd`, the least end time. Returns false if it
   * fails.
   */
  private insertJob(
    job: number,
    sequences: readonly MachineSequence[],
    ejectionIndices: readonly number[],
    shouldMinimizeEnd: boolean,
  ): boolean {
    const { schedule } = this;
    let bestInsertion: { sequence: MachineSequence; jobIndex: number; score: number } | undefined;
    for (const [index, sequence] of sequences.entries()) {
      if (!this.canFit(job, sequence)) continue;
      const centers = [
        sequence.findIndexAtTime(this.problem.jobs[job].release),
        ejectionIndices[index],
        sequence.length,
      ];
      let jobIndex = 0;
      for (const center of centers.sort((first, second) => first - second)) {
        const maxIndex = Math.min(sequence.length, center + INSERTION_RADIUS);
        for (jobIndex = Math.max(jobIndex, center - INSERTION_RADIUS); jobIndex <= maxIndex; jobIndex++) {
          const cost = schedule.computeInsertionCost(job, sequence, jobIndex);
          const score =
            shouldMinimizeEnd && cost < Infinity ? schedule.evaluator.time - sequence.end[sequence.length] : cost;
          if (score < (bestInsertion?.score ?? Infinity)) bestInsertion = { sequence, jobIndex, score };
        }
      }
    }
    if (bestInsertion !== undefined) schedule.insert(job, bestInsertion.sequence, bestInsertion.jobIndex);
    return bestInsertion !== undefined;
  }
}
