import { mean } from "../../core/lists.js";
import type { Objective } from "./schema.js";
import { getJobDuration, type Job } from "./site.js";
import type { Machine, MachinesState } from "./state.js";

/** Scores `job` on a free `machine`, where `workTime` is setup plus duration. The lowest score starts first. */
export interface ScoreFunction {
  (job: Job, workTime: number, machine: Machine): number;
  /**
   * Returns a lower bound on the job's score on any machine. The default is its score with no setup on its fastest
   * machine.
   */
  getLowerBound?(job: Job): number;
}

/** Above this queue length, jobs are pruned by their lower bounds before further machines are scanned. */
const MAX_UNPRUNED_QUEUE_LENGTH = 64;

/**
 * Returns the indices of the waiting jobs whose lower bound passes `isCandidate`, or undefined (all) for a short queue.
 */
export function findCandidateIndices(
  { waiting, machines }: MachinesState,
  score: ScoreFunction,
  isCandidate: (lowerBound: number, jobIndex: number) => boolean,
): number[] | undefined {
  if (waiting.length <= MAX_UNPRUNED_QUEUE_LENGTH) return undefined;
  const candidateIndices: number[] = [];
  for (let jobIndex = 0; jobIndex < waiting.length; jobIndex++) {
    const job = waiting[jobIndex];
    if (isCandidate(score.getLowerBound?.(job) ?? score(job, job.duration, machines[0]), jobIndex))
      candidateIndices.push(jobIndex);
  }
  return candidateIndices;
}

/** Creates the score function for one choice, since scores may depend on the whole queue. */
export type PriorityRule = (state: MachinesState) => ScoreFunction;

export const computeTimePerWeight: ScoreFunction = (job, workTime) =>
  job.weight === 0 ? Number.MAX_VALUE : workTime / job.weight;

export const createWsptScore: PriorityRule = () => computeTimePerWeight;

const SLACK_SCALE_FACTOR = 2;
const SETUP_SCALE_FACTOR = 0.75;

/** The parameters of the ATCS index that depend on the whole queue. */
export interface AtcsScales {
  readonly slackScale: number;
  readonly setupScale: number;
  /** Shorter durations are raised to this value, which keeps the logarithm finite. */
  readonly minDuration: number;
  /** The latest due time in the queue, which is also used for jobs without a due time. */
  readonly lastDue: number;
}

export function computeAtcsScales(meanDuration: number, meanSetup: number, lastDue: number): AtcsScales {
  const slackScale = SLACK_SCALE_FACTOR * meanDuration || 1;
  return {
    slackScale,
    setupScale: SETUP_SCALE_FACTOR * meanSetup || slackScale,
    minDuration: slackScale * 1e-6,
    lastDue,
  };
}

/**
 * Returns the negative logarithm of the ATCS index. It is nondecreasing in `durationPerWeight`, `slack` and `setup`.
 */
export function computeAtcsIndex(scales: AtcsScales, durationPerWeight: number, slack: number, setup: number): number {
  return Math.log(durationPerWeight) + Math.max(0, slack) / scales.slackScale + setup / scales.setupScale;
}

export function createAtcsScore(state: MachinesState, scales: AtcsScales): ScoreFunction {
  const { now } = state;
  const computeIndex = (job: Job, duration: number, setup: number, slackWeight: number) => {
    if (job.weight === 0) return Number.MAX_VALUE;
    const slack = slackWeight * (Math.min(job.due, scales.lastDue) - duration - now);
    return computeAtcsIndex(scales, Math.max(duration, scales.minDuration) / job.weight, slack, setup);
  };
  const score: ScoreFunction = (job, _workTime, machine) =>
    computeIndex(job, getJobDuration(job, machine.index), state.setup(job, machine), 1);
  // A slower machine reduces the slack, so the bound uses slack 0 for a job with per-machine durations.
  score.getLowerBound = (job) =>
    Math.min(Number.MAX_VALUE, computeIndex(job, job.duration, 0, job.durations ? 0 : 1) - 1e-6);
  return score;
}

/** Apparent tardiness cost with setups (Lee, Bhaskaran and Pinedo 1997). */
export const createQueueAtcsScore: PriorityRule = (state) => {
  const { waiting, now } = state;
  const machine = state.machines.find((candidate) => state.isFree(candidate)) ?? state.machines[0];
  let lastDue = now;
  for (const { due } of waiting) if (due < Infinity && due > lastDue) lastDue = due;
  const meanDuration = mean(waiting, (job) => job.duration);
  const meanSetup = mean(waiting, (job) => state.setup(job, machine));
  return createAtcsScore(state, computeAtcsScales(meanDuration, meanSetup, lastDue));
};

/** Scores for makespan: minimizes the time lost to setups and slow machines, and prefers long jobs. */
const computeMakespanScore: ScoreFunction = (job, workTime) => workTime - 1.1 * job.duration;

/** The default priority rule of each objective. */
export const RULES_BY_OBJECTIVE: Record<Objective, PriorityRule> = {
  "weighted-flow-time": createWsptScore,
  "weighted-tardiness": createQueueAtcsScore,
  makespan: () => computeMakespanScore,
};

const findImprovingCandidates = (state: MachinesState, score: ScoreFunction, bestScore: number, bestIndex: number) =>
  findCandidateIndices(
    state,
    score,
    (lowerBound, jobIndex) => lowerBound < bestScore || (lowerBound === bestScore && jobIndex < bestIndex),
  );

/**
 * Returns the pair of a waiting job and a free machine with the lowest score. Ties go to the earlier job, then machine.
 */
export function findBestPair(state: MachinesState, score: ScoreFunction): { job: Job; machine: Machine } | undefined {
  const { waiting } = state;
  let bestScore = Infinity;
  let bestIndex = -1;
  let bestMachine: Machine | undefined;
  let triedCount = 0;
  let candidateIndices: number[] | undefined;
  for (const machine of state.machines) {
    if (!state.isFree(machine)) continue;
    if (triedCount++ > 0 && bestMachine !== undefined)
      candidateIndices ??= findImprovingCandidates(state, score, bestScore, bestIndex);
    for (let rank = 0, candidateCount = (candidateIndices ?? waiting).length; rank < candidateCount; rank++) {
      const jobIndex = candidateIndices === undefined ? rank : candidateIndices[rank];
      const workTime = state.workTime(waiting[jobIndex], machine);
      if (workTime === Infinity) continue;
      const pairScore = score(waiting[jobIndex], workTime, machine);
      if (bestMachine === undefined || pairScore < bestScore || (pairScore === bestScore && jobIndex < bestIndex)) {
        bestScore = pairScore;
        bestIndex = jobIndex;
        bestMachine = machine;
      }
    }
  }
  return bestMachine && { job: waiting[bestIndex], machine: bestMachine };
}
