import { KdIndex } from "../../core/kd-index.js";
import { type Features, Match } from "../../core/kd-tree.js";
import { getFinishTime } from "../../core/pauses.js";
import {
  type AtcsScales,
  computeAtcsIndex,
  computeAtcsScales,
  computeTimePerWeight,
  createAtcsScore,
  type ScoreFunction,
} from "./priorities.js";
import { getJobDuration, getMaxDuration, type Job, type MachinesSite, NO_FAMILY } from "./site.js";
import type { Assignment, Machine, MachinesState } from "./state.js";

/** Returns a sort key that is constant while the job waits. */
export type JobKey = (job: Job) => number;

/** The ordering of an index: a key, or one of the two rules that score a pair of a job and a machine. */
type Criterion = JobKey | "wspt" | "atcs";

// Feature offsets. The index of jobs with per-machine durations has one more feature for each machine.
const FAMILY = 0;
const NEGATED_FAMILY = 1;
const KEY = 2;
const NEGATED_WEIGHT = 3;
const TIME_PER_WEIGHT = 4;
const DURATION = 5;
const NEGATED_MAX_DURATION = 6;
const NEGATED_DUE = 7;
const MACHINE_DURATIONS = 8;

/** Keeps a bound valid although it computes the score's quotient with different rounding. */
const ROUNDING_SAFETY_FACTOR = 1 - 1e-12;

/** Returns a lower bound on the scores of a node's jobs, given lower bounds on their `setup` and `duration`. */
type NodeBound = (minima: Float64Array, offset: number, setup: number, duration: number) => number;

/** Finds the same pair as `findBestPair` of priorities.ts, without scanning a long queue. */
export class JobIndex {
  /** Jobs with per-machine durations have a separate index, since its nodes are larger. */
  private readonly uniformJobs: KdIndex<Job>;
  private readonly specificJobs: KdIndex<Job>;
  private specificCount = 0;
  private readonly familyCounts = new Map<number, number>();
  /** The sum of the durations, with the rounding error of all its updates (Neumaier summation). */
  private durationSum = 0;
  private durationSumError = 0;

  /** Returns the queue's index for `criterion`, or undefined if the queue is short. */
  static getOrCreate(state: MachinesState, criterion: Criterion): JobIndex | undefined {
    if (!state.queue.isIndexable) return undefined;
    return state.queue.getIndex(criterion, () => new JobIndex(state.site, criterion));
  }

  private constructor(
    site: MachinesSite,
    private readonly criterion: Criterion,
  ) {
    this.uniformJobs = new KdIndex(createFeatures(criterion, 0));
    this.specificJobs = new KdIndex(createFeatures(criterion, site.pauses.length));
  }

  add(job: Job, sequence: number): void {
    (job.durations ? this.specificJobs : this.uniformJobs).add(job, sequence);
    this.updateTotals(job, 1);
  }

  delete(job: Job, sequence: number): void {
    (job.durations ? this.specificJobs : this.uniformJobs).delete(job, sequence);
    this.updateTotals(job, -1);
  }

  findBestPair(state: MachinesState): Assignment | undefined {
    const { criterion } = this;
    if (criterion === "wspt") return this.search(state, computeTimePerWeight, computeWsptBound);
    if (criterion !== "atcs") return this.search(state, criterion, (minima, offset) => minima[offset + KEY]);
    const scales = this.computeScales(state);
    return this.search(state, createAtcsScore(state, scales), (minima, offset, setup, duration) => {
      const weight = -minima[offset + NEGATED_WEIGHT];
      if (weight === 0) return Number.MAX_VALUE;
      const minRatio = Math.max(Math.max(duration, scales.minDuration) / weight, minima[offset + TIME_PER_WEIGHT]);
      const slack = Math.min(minima[offset + KEY], scales.lastDue) + minima[offset + NEGATED_MAX_DURATION] - state.now;
      return computeAtcsIndex(scales, minRatio, slack, setup);
    });
  }

  private search(state: MachinesState, score: ScoreFunction, getBound: NodeBound): Assignment | undefined {
    const { site, now } = state;
    const match = new Match<Job>();
    let bestMachine: Machine | undefined;
    const searchedFamilies = new Set<number>();
    for (const machine of state.machines) {
      if (!state.isFree(machine)) continue;
      const { index, family, pauses } = machine;
      const hasFinalPause = pauses.at(-1) === Infinity;
      const searchJobs = (jobs: KdIndex<Job>, durationFeature: number) =>
        jobs.search(
          {
            getScore(job) {
              const workTime = state.workTime(job, machine);
              return workTime < Infinity ? Math.min(Number.MAX_VALUE, score(job, workTime, machine)) : Infinity;
            },
            getLowerBound(minima, offset) {
              const duration = minima[offset + durationFeature];
              const setup = site.getMinSetup(index, family, minima[offset + FAMILY], -minima[offset + NEGATED_FAMILY]);
              if (duration === Infinity || (hasFinalPause && getFinishTime(pauses, now, setup + duration) === Infinity))
                return Infinity;
              return Math.min(Number.MAX_VALUE, getBound(minima, offset, setup, duration));
            },
          },
          match,
        );
      const { score: scoreBefore, sequence: sequenceBefore } = match;
      // Generic machines with the same family tie on a job with one duration, and the lower machine index wins.
      const isGeneric = !hasFinalPause && !site.hasSpecificSetups(index);
      if (!isGeneric || !searchedFamilies.has(family)) searchJobs(this.uniformJobs, DURATION);
      if (isGeneric) searchedFamilies.add(family);
      if (this.specificCount > 0) searchJobs(this.specificJobs, MACHINE_DURATIONS + index);
      if (match.score !== scoreBefore || match.sequence !== sequenceBefore) bestMachine = machine;
    }
    return bestMachine && { job: match.item as Job, machine: bestMachine };
  }

  private computeScales(state: MachinesState): AtcsScales {
    const { site, now, waitingCount } = state;
    const { index, family } = state.machines.find((machine) => state.isFree(machine)) ?? state.machines[0];
    let setupSum = 0;
    for (const [nextFamily, count] of this.familyCounts)
      setupSum += count * site.getSetupTime(index, family, nextFamily);
    const lastDueMatch = new Match<Job>();
    for (const jobs of [this.uniformJobs, this.specificJobs])
      jobs.search(
        { getScore: getNegatedDue, getLowerBound: (minima, offset) => minima[offset + NEGATED_DUE] },
        lastDueMatch,
      );
    const meanDuration = (this.durationSum + this.durationSumError) / waitingCount;
    return computeAtcsScales(meanDuration, setupSum / waitingCount, Math.max(now, -lastDueMatch.score));
  }

  private updateTotals({ durations, family, duration }: Job, change: 1 | -1): void {
    if (durations) this.specificCount += change;
    if (this.criterion !== "atcs") return;
    const { familyCounts, durationSum } = this;
    const count = (familyCounts.get(family) ?? 0) + change;
    if (count > 0 && family !== NO_FAMILY) familyCounts.set(family, count);
    else familyCounts.delete(family);
    const term = change * duration;
    this.durationSum += term;
    this.durationSumError +=
      Math.abs(durationSum) >= duration ? durationSum - this.durationSum + term : term - this.durationSum + durationSum;
  }
}

/** Returns Infinity for a job without a due time. */
const getNegatedDue = ({ due }: Job) => (due < Infinity ? -due : Infinity);

const computeWsptBound: NodeBound = (minima, offset, setup, duration) => {
  const weight = -minima[offset + NEGATED_WEIGHT];
  if (weight === 0) return Number.MAX_VALUE;
  const minRatio = minima[offset + TIME_PER_WEIGHT];
  return Math.max(
    (setup + duration) / weight,
    setup === 0 ? minRatio : ROUNDING_SAFETY_FACTOR * (minRatio + setup / weight),
  );
};

function createFeatures(criterion: Criterion, machineCount: number): Features<Job> {
  const isKeyed = typeof criterion === "function";
  const scoreFeatures = [TIME_PER_WEIGHT, NEGATED_WEIGHT, ...(criterion === "atcs" ? [KEY] : [])];
  return {
    count: MACHINE_DURATIONS + machineCount,
    categoryFeatures: isKeyed ? [] : [FAMILY],
    splitFeatures: isKeyed ? [KEY] : scoreFeatures,
    write(job, target, offset) {
      for (let machineIndex = 0; machineIndex < machineCount; machineIndex++)
        target[offset + MACHINE_DURATIONS + machineIndex] = getJobDuration(job, machineIndex);
      target[offset + FAMILY] = job.family;
      target[offset + NEGATED_FAMILY] = -job.family;
      target[offset + KEY] = isKeyed ? criterion(job) : job.due;
      target[offset + NEGATED_WEIGHT] = -job.weight;
      target[offset + TIME_PER_WEIGHT] = job.weight === 0 ? Number.MAX_VALUE : job.duration / job.weight;
      target[offset + DURATION] = job.duration;
      target[offset + NEGATED_MAX_DURATION] = -getMaxDuration(job);
      target[offset + NEGATED_DUE] = getNegatedDue(job);
    },
  };
}
