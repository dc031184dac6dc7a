import { mean, range, sum } from "../core/lists.js";
import { estimateMean } from "../core/statistics.js";
import { getWorkEntries, type Scenario } from "../problems/scenario.js";
import type { Campaign } from "./campaign.js";
import { STRESS_FACTORS, type StressFactor } from "./factors.js";
import { getLastRelease } from "./perturbation.js";
import { isCompleted, type Outcome, type RunMetrics } from "./trial.js";
import {
  comparePoints,
  findLevelBreakdowns,
  getLatenessUnit,
  type StressPoint,
  type VerdictCriteria,
} from "./verdict.js";

export interface Curve {
  readonly policy: string;
  readonly points: readonly StressPoint[];
  /** The first level at which the policy breaks down, and the reason. Null if it breaks down at no level. */
  readonly breaks: { readonly level: number; readonly reason: string } | null;
}

export interface Sweep {
  readonly factor: StressFactor;
  readonly about: string;
  readonly curves: readonly Curve[];
}

export interface SweepPlan {
  /** Levels to run in addition to those of `STRESS_FACTORS`. */
  readonly extraLevels: Readonly<Partial<Record<StressFactor, number>>>;
  /** The requested policies, followed by the scenario's default rule unless it is among them. */
  readonly policies: readonly string[];
  readonly labels: readonly string[];
  /** The number of leading `policies` that the user requested. Only those get a curve. */
  readonly namedCount: number;
  readonly repeatCount: number;
  readonly breaksAt: number;
}

export function getLevels(factor: StressFactor, { extraLevels }: SweepPlan): number[] {
  const { levels } = STRESS_FACTORS[factor];
  return [...new Set([...levels, extraLevels[factor] ?? levels[0]])].sort((first, second) => first - second);
}

/** Returns false for `bursts` and `forecast` if all work is released at time 0, since they then have no effect. */
export function isFactorApplicable(factor: StressFactor, scenario: Scenario): boolean {
  return (factor !== "bursts" && factor !== "forecast") || getLastRelease(getWorkEntries(scenario)) > 0;
}

export async function runSweep(
  factor: StressFactor,
  scenario: Scenario,
  campaign: Campaign,
  plan: SweepPlan,
): Promise<Sweep> {
  const { policies, labels, namedCount, repeatCount, breaksAt } = plan;
  const subject = { source: "the scenario", value: scenario };
  const levels = getLevels(factor, plan);
  const trials = policies.flatMap((policy) =>
    levels.flatMap((level) =>
      range(repeatCount).map((repeat) => ({ subject, index: 0, repeat, perturbation: { [factor]: level }, policy })),
    ),
  );
  const outcomes = await campaign.run(trials);
  const series = labels.map((policy) => ({
    policy,
    points: levels.map((level) => computePoint(level, outcomes.splice(0, repeatCount))),
  }));

  // The appended default rule is a cost rival only if a single policy was requested.
  const rivalSeries = series.slice(0, Math.max(2, namedCount));
  const findBestBaseline = (candidates: typeof series) =>
    candidates.map(({ points }) => points[0]).sort(comparePoints)[0];
  const criteria: VerdictCriteria = {
    serviceBaseline: findBestBaseline(series),
    costBaseline: findBestBaseline(rivalSeries).costEach.mean,
    latenessUnit: getLatenessUnit(scenario),
    breaksAt,
  };
  const reasonsByLevel = levels.map((_, levelIndex) =>
    findLevelBreakdowns(
      rivalSeries.map(({ policy, points }) => ({ ...points[levelIndex], policy })),
      criteria,
    ),
  );
  const curves = series.slice(0, namedCount).map(({ policy, points }) => {
    const [breaks = null] = levels.flatMap((level, levelIndex) => {
      const reason = reasonsByLevel[levelIndex].get(policy);
      return reason === undefined ? [] : { level, reason };
    });
    return { policy, points, breaks };
  });
  return { factor, about: STRESS_FACTORS[factor].description, curves };
}

function computePoint(level: number, outcomes: readonly Outcome[]): StressPoint {
  const completedOutcomes = outcomes.filter(isCompleted);
  const [failure] = outcomes.flatMap((outcome) => (isCompleted(outcome) ? [] : outcome.failure));
  const getTotal = (key: Exclude<keyof RunMetrics, "kind" | "timing" | "decidedBy">) =>
    sum(completedOutcomes, (metrics) => metrics[key]);
  const requiredCount = getTotal("served") + getTotal("unserved") || 1;
  return {
    level,
    failure,
    unservedWeightShare: getTotal("unservedWeight") / (getTotal("totalWeight") || 1),
    unservedShare: getTotal("unserved") / requiredCount,
    missedWindowShare: getTotal("missedWindows") / requiredCount,
    lateShare: mean(completedOutcomes, ({ late, served }) => late / (served || 1)),
    costEach: estimateMean(completedOutcomes.map(({ cost, served }) => cost / (served || 1))),
  };
}
