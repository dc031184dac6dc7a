import { type Budget, getClockMs } from "../../core/budget.js";
import type { Random } from "../../core/random.js";
import { compareRanking, type RankingKey } from "../../core/ranking.js";

/** The fields by which plans are ranked; see `compareRanking`. */
export interface RankedPlan {
  readonly unplaced: readonly number[];
  /** Total weight of `unplaced`. */
  readonly unservedWeight: number;
  readonly cost: number;
}

export function getPlanRankingKey({ unplaced, unservedWeight, cost }: RankedPlan): RankingKey {
  return { unservedWeight, unservedCount: unplaced.length, cost };
}

/** Returns whether `plan` ranks strictly higher than `otherPlan`. */
export function isBetter(plan: RankedPlan, otherPlan: RankedPlan): boolean {
  return compareRanking(getPlanRankingKey(plan), getPlanRankingKey(otherPlan)) < 0;
}

export function hasUnequalWeights(workItems: readonly { readonly weight: number }[]): boolean {
  return workItems.some(({ weight }) => weight !== workItems[0].weight);
}

/** Returns the highest-ranked plan, or the first of several equal ones. `plans` must not be empty. */
export function selectBestPlan<Plan extends RankedPlan>(plans: readonly Plan[]): Plan {
  return plans.reduce((bestPlan, plan) => (isBetter(plan, bestPlan) ? plan : bestPlan));
}

export interface SearchOptions<Plan> {
  readonly budget: Budget;
  readonly random: Random;
  readonly threads: number;
  /** A warm start. It may be incomplete or infeasible. */
  readonly initialPlan?: Plan;
  /**
   * A complete plan from another source, with its actual ranking. The search starts from it if it beats the first plan.
   */
  readonly incumbent?: Plan;
  /** Aborts the search, which then returns the best plan so far. */
  readonly signal?: AbortSignal;
  /** Called after each round. `progress` is the fraction of the budget that is spent. */
  readonly onProgress?: (progress: number, bestPlan: RankedPlan) => void;
}

/**
 * The interval [`from`, `to`] of a cooling schedule, whose progress runs from 0 to 1. The segment ends after
 * `workUnits` or at `deadlineMs`, whichever comes first.
 */
export interface CoolingSegment {
  readonly from: number;
  readonly to: number;
  readonly workUnits: number;
  readonly deadlineMs: number;
  /** Approximate work units per job or order over the whole schedule. A lower value lowers the initial temperature. */
  readonly workUnitsPerItem: number;
  /** Whether another engine resumes from the resulting plan, which may then be a recent plan instead of the best. */
  readonly willResume?: boolean;
}

/** Returns whether another engine will run the rest of the cooling schedule. */
export const isResumedLater = ({ willResume, to }: CoolingSegment) => willResume === true && to < 1;

/** Simulated annealing on one problem. `getBestPlan` returns a feasible plan at any time. */
export interface Engine<Plan extends RankedPlan> {
  anneal(segment: CoolingSegment, random: Random): void;
  getBestPlan(): Plan;
}

/** The search algorithm for one kind of problem. Problems and plans are plain data, to be sent to worker threads. */
export interface SearchMethod<Problem, Plan extends RankedPlan> {
  readonly name: string;
  /** Creates an engine that keeps the feasible part of `initialPlan` and inserts the remaining jobs or orders. */
  createEngine(problem: Problem, initialPlan: Plan | undefined, budget: Budget, random: Random): Engine<Plan>;
  /** Returns the number of jobs, operations or orders. */
  getSize(problem: Problem): number;
  /** Approximate throughput, used to estimate the work units in a time budget. */
  readonly workUnitsPerMs: number;
  /** Returns undefined if this problem does not benefit from crossover. */
  createCrossover?(problem: Problem, plan: Plan): Crossover<Plan> | undefined;
  /** Splits `plan` into independent subproblems. Returns undefined if it cannot be split, as when it is too small. */
  decompose?(
    problem: Problem,
    plan: Plan,
    maxSubproblemCount: number,
    random: Random,
  ): Decomposition<Problem, Plan> | undefined;
}

export interface Crossover<Plan> {
  /** Below this many work units per job or order, a single annealing run outperforms a population. */
  readonly minWorkUnitsPerItem: number;
  /** Returns an initial plan that is `plan` with some parts replaced by those of `donor`. */
  createOffspring(plan: Plan, donor: Plan, random: Random): Offspring<Plan>;
}

export interface Offspring<Plan> {
  readonly initialPlan: Plan;
  /** The number of jobs or orders that need reoptimization. It scales the offspring's work units. */
  readonly searchSize: number;
}

export interface Decomposition<Problem, Plan> {
  readonly subproblems: readonly { readonly problem: Problem; readonly plan: Plan }[];
  /** Merges one plan per subproblem, in the order of `subproblems`, into a plan of the whole problem. */
  mergePlans(plans: readonly Plan[]): Plan;
}

/** Target duration of a batch, and so the interval between clock reads. */
const BATCH_MS = 0.2;

/**
 * Runs a cooling segment in batches, each at a constant temperature.
 * @param runBatch performs `workUnits` units at the point `progress` (0 to 1) of the cooling schedule.
 */
export function runInBatches(
  { from, to, workUnits, deadlineMs }: CoolingSegment,
  runBatch: (workUnits: number, progress: number) => void,
): void {
  const startMs = getClockMs();
  const hasDeadline = deadlineMs < Infinity;
  let batchSize = hasDeadline ? 1 : Math.min(64, Math.ceil(workUnits / 32));
  for (let doneUnits = 0, nowMs = startMs; doneUnits < workUnits && nowMs < deadlineMs;) {
    const fraction = Math.max(doneUnits / workUnits, hasDeadline ? (nowMs - startMs) / (deadlineMs - startMs) : 0);
    runBatch(Math.min(batchSize, workUnits - doneUnits), from + (to - from) * fraction);
    doneUnits += batchSize;
    if (!hasDeadline) continue;
    const previousMs = nowMs;
    nowMs = getClockMs();
    batchSize =
      nowMs - previousMs < BATCH_MS ? Math.min(2 * batchSize, Math.ceil(workUnits / 32)) : Math.ceil(batchSize / 2);
  }
}
