import { formatDecimal } from "../core/errors.js";
import { mean } from "../core/lists.js";
import { compareRanking, type RankingKey } from "../core/ranking.js";
import type { Estimate } from "../core/statistics.js";
import { getWorkEntries, type Scenario } from "../problems/scenario.js";
import { computeTimeScale } from "./perturbation.js";
import type { Failure } from "./trial.js";

/** The maximum by which a share of unserved work or missed windows may exceed that of `serviceBaseline`. */
const SHARE_TOLERANCE = 0.05;
/** A difference in cost below this fraction of the lateness unit is negligible, whatever its ratio. */
const NEGLIGIBLE_COST_FRACTION = 0.05;

/** The means of one policy at one level of a factor, over the completed repeats. */
export interface StressPoint {
  readonly level: number;
  readonly failure?: Failure;
  readonly unservedWeightShare: number;
  readonly unservedShare: number;
  readonly missedWindowShare: number;
  readonly lateShare: number;
  /** The cost per served job or order, so that levels with different amounts of work are comparable. */
  readonly costEach: Estimate;
}

export interface PolicyPoint extends StressPoint {
  readonly policy: string;
}

/** The criteria for a breakdown. All policies share them, so that none is evaluated against its own baseline. */
export interface VerdictCriteria {
  /** The best-ranked point without perturbation, among the policies and the scenario's default rule. */
  readonly serviceBaseline: StressPoint;
  /** The cost per job or order of the best-ranked policy without perturbation. */
  readonly costBaseline: number;
  /** See `getLatenessUnit`. */
  readonly latenessUnit: number;
  readonly breaksAt: number;
}

/**
 * Returns the mean cost of a job or order that is late by a typical job or leg, or 0 if lateness has no cost.
 * A cost of lateness can be near 0, and this unit then replaces it as the denominator of a ratio.
 */
export function getLatenessUnit(scenario: Scenario): number {
  const latenessCost =
    scenario.kind === "routing" ? scenario.costs.lateness : Number(scenario.objective === "weighted-tardiness");
  return (
    latenessCost *
    computeTimeScale(scenario) *
    mean(getWorkEntries(scenario), ({ due, weight }) => (due === undefined ? 0 : weight))
  );
}

function getPointKey(point: StressPoint): RankingKey {
  return {
    unservedWeight: point.unservedWeightShare,
    unservedCount: point.unservedShare,
    missedWindows: point.missedWindowShare,
    cost: point.costEach.mean,
  };
}

/** Returns a negative number if `first` ranks higher. A point with a failure ranks last. */
export function comparePoints(first: StressPoint, second: StressPoint): number {
  return (
    Number(first.failure !== undefined) - Number(second.failure !== undefined) ||
    compareRanking(getPointKey(first), getPointKey(second))
  );
}

export const formatShare = (share: number) => `${Number((100 * share).toPrecision(2))}%`;
const formatCost = (cost: number) => formatDecimal(Number(cost.toPrecision(3)));

/**
 * Returns the reason why `point` is a breakdown, or undefined if it is not.
 * @param betterPoints the points of the same level that rank above `point`.
 */
function findBreakdown(
  point: StressPoint,
  betterPoints: readonly PolicyPoint[],
  { serviceBaseline, costBaseline, latenessUnit, breaksAt }: VerdictCriteria,
): string | undefined {
  if (point.failure !== undefined) return `${point.failure.kind}: ${point.failure.message}`;
  const exceedsBaseline = (key: "unservedWeightShare" | "unservedShare" | "missedWindowShare") =>
    point[key] > serviceBaseline[key] + SHARE_TOLERANCE;
  if (exceedsBaseline("unservedShare") || point.unservedShare === 1)
    return `${formatShare(point.unservedShare)} unserved`;
  if (exceedsBaseline("unservedWeightShare")) return `${formatShare(point.unservedWeightShare)} of the weight unserved`;
  if (exceedsBaseline("missedWindowShare")) return `${formatShare(point.missedWindowShare)} of the windows missed`;

  const cost = point.costEach.mean;
  const cheaperPoint = betterPoints.find(
    ({ costEach }) =>
      cost > Math.max(breaksAt * costEach.mean, costEach.mean + NEGLIGIBLE_COST_FRACTION * latenessUnit),
  );
  if (cheaperPoint !== undefined)
    return `costs ${formatCost(cost)}, and ${cheaperPoint.policy} ${formatCost(cheaperPoint.costEach.mean)}`;
  const maxCost = breaksAt * Math.max(costBaseline, latenessUnit);
  return cost > maxCost ? `costs ${formatCost(cost)}, above the limit of ${formatCost(maxCost)}` : undefined;
}

/**
 * Returns the reason for each breakdown among the `points` of one level, by policy.
 * Invariant: if a policy breaks down, so does every policy that ranks below it.
 */
export function findLevelBreakdowns(points: readonly PolicyPoint[], criteria: VerdictCriteria): Map<string, string> {
  const reasons = new Map<string, string>();
  const rankedPoints = points.toSorted(comparePoints);
  for (const [rank, point] of rankedPoints.entries()) {
    const betterPoints = rankedPoints.slice(0, rank);
    const brokenPoint = betterPoints.find(({ policy }) => reasons.has(policy));
    const reason =
      findBreakdown(point, betterPoints, criteria) ??
      (brokenPoint && `ranks below ${brokenPoint.policy}, which breaks down`);
    if (reason !== undefined) reasons.set(point.policy, reason);
  }
  return reasons;
}
