import { mean, sum } from "../core/lists.js";
import { compareRanking, compareService, type RankingKey } from "../core/ranking.js";
import { computeTailMean, type Estimate, estimateMean } from "../core/statistics.js";
import type { Perturbation } from "./factors.js";
import { getSamples, type Pair } from "./pair.js";
import { type Failure, getMetricsKey, isCompleted, type Run, type RunMetrics } from "./trial.js";

/** The statistics of one policy in a comparison. Means are over its completed runs, and null if there are none. */
export interface PolicySummary {
  /** The policy's label: its name, with a number appended if the name is repeated. */
  readonly policy: string;
  /** The number of runs, including failed runs. */
  readonly runs: number;
  /** The number of failed runs. */
  readonly failed: number;
  /** One entry per failure kind, with its count, and the message and source of its first occurrence. */
  readonly failures: readonly (Failure & { readonly count: number; readonly source: string })[];
  /** The mean total weight of unserved work. */
  readonly unservedWeight: number | null;
  /** The mean number of unserved jobs or orders. */
  readonly unserved: number | null;
  /** The mean number of missed time windows. */
  readonly missedWindows: number | null;
  /** The mean cost, with its 95% confidence interval. */
  readonly cost: Estimate | null;
  /** The mean number of late jobs or orders. */
  readonly late: number | null;
  /** The mean total lateness, in the scenario's time unit. */
  readonly totalLateness: number | null;
  /** The mean cost of the worst 5% of its runs. */
  readonly worstCost: number | null;
  /**
   * The mean regret over the `runs` runs that have one. `percent` is relative to the mean cost of the hindsight plans.
   */
  readonly regret: { readonly mean: number; readonly percent: number | null; readonly runs: number } | null;
  /** The mean and maximum time per decision, in milliseconds. */
  readonly timing: { readonly meanMs: number; readonly maxMs: number };
}

/** The result of `compare`. */
export interface Comparison {
  /** The version of this format. */
  readonly format: 1;
  /** The number of scenarios. */
  readonly scenarios: number;
  /** The number of runs per scenario and policy. */
  readonly repeats: number;
  /** The random seed that was used. */
  readonly seed: number;
  /** The disruption levels that were applied. */
  readonly disrupt: Perturbation;
  /** One summary per policy, in the order of `CompareOptions.policies`. */
  readonly policies: readonly PolicySummary[];
  /**
   * The policy labels, best first: by failure count, then by the means of unserved weight, unserved count, missed
   * windows and cost.
   */
  readonly ranking: readonly string[];
  /** The paired comparison of each policy with each policy that precedes it in `policies`. */
  readonly pairs: readonly Pair[];
  /** All runs, ordered by scenario, repeat and policy. */
  readonly runs: readonly Run[];
}

type CompletedRun = Run & RunMetrics;

export function summarizeRuns(policy: string, runs: readonly Run[], scenarioCount: number): PolicySummary {
  const completedRuns: CompletedRun[] = runs.filter(isCompleted);
  const failuresByKind = new Map<string, PolicySummary["failures"][number]>();
  for (const run of runs) {
    if (isCompleted(run)) continue;
    const failure = failuresByKind.get(run.failure.kind) ?? { ...run.failure, source: run.source, count: 0 };
    failuresByKind.set(failure.kind, { ...failure, count: failure.count + 1 });
  }
  const toNullIfEmpty = <Value>(value: Value) => (completedRuns.length > 0 ? value : null);
  const runsWithRegret = completedRuns.filter(({ regret }) => regret !== undefined);
  const meanRegret = mean(runsWithRegret, (run) => run.regret as number);
  const meanHindsightCost = mean(runsWithRegret, ({ cost }) => cost) - meanRegret;
  return {
    policy,
    runs: runs.length,
    failed: runs.length - completedRuns.length,
    failures: [...failuresByKind.values()],
    unservedWeight: toNullIfEmpty(mean(completedRuns, ({ unservedWeight }) => unservedWeight)),
    unserved: toNullIfEmpty(mean(completedRuns, ({ unserved }) => unserved)),
    missedWindows: toNullIfEmpty(mean(completedRuns, ({ missedWindows }) => missedWindows)),
    cost: toNullIfEmpty(estimateMean(getSamples(completedRuns, scenarioCount, ({ cost }) => cost))),
    late: toNullIfEmpty(mean(completedRuns, ({ late }) => late)),
    totalLateness: toNullIfEmpty(mean(completedRuns, ({ totalLateness }) => totalLateness)),
    worstCost: toNullIfEmpty(
      computeTailMean(
        completedRuns.map(({ cost }) => cost),
        0.05,
      ),
    ),
    regret:
      runsWithRegret.length === 0
        ? null
        : {
            mean: meanRegret,
            percent: meanHindsightCost > 0 ? (100 * meanRegret) / meanHindsightCost : null,
            runs: runsWithRegret.length,
          },
    timing: {
      meanMs:
        sum(completedRuns, ({ timing }) => timing.meanMs * timing.decisions) /
        (sum(completedRuns, ({ timing }) => timing.decisions) || 1),
      maxMs: completedRuns.reduce((maxMs, { timing }) => Math.max(maxMs, timing.maxMs), 0),
    },
  };
}

export function rankPolicies(summaries: readonly PolicySummary[]): string[] {
  const getKey = ({ unservedWeight, unserved, missedWindows, cost }: PolicySummary): RankingKey => ({
    unservedWeight: unservedWeight ?? 0,
    unservedCount: unserved ?? 0,
    missedWindows: missedWindows ?? 0,
    cost: cost?.mean ?? 0,
  });
  return summaries
    .toSorted((first, second) => first.failed - second.failed || compareRanking(getKey(first), getKey(second)))
    .map(({ policy }) => policy);
}

/**
 * Adds `regret` to each run that serves as much as the best known plan. That plan is the best of `hindsightRun` and
 * `runs`, since a policy may outperform the hindsight search.
 */
export function addRegret(runs: readonly Run[], hindsightRun: Run | undefined): Run[] {
  if (hindsightRun === undefined || !isCompleted(hindsightRun)) return [...runs];
  const [bestKey] = [hindsightRun, ...runs].filter(isCompleted).map(getMetricsKey).sort(compareRanking);
  return runs.map((run) =>
    isCompleted(run) && compareService(getMetricsKey(run), bestKey) === 0
      ? { ...run, regret: run.cost - bestKey.cost }
      : run,
  );
}
