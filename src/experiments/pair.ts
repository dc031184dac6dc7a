import { mean } from "../core/lists.js";
import { compareService, compareWeights } from "../core/ranking.js";
import { type Estimate, estimateMean, estimateRatio, excludesZero } from "../core/statistics.js";
import { getMetricsKey, isCompleted, type Run } from "./trial.js";

/**
 * The paired comparison of two policies. Each estimate is the policy's value minus the baseline's, with a 95%
 * confidence interval, so a negative value favours the policy.
 */
export interface Pair {
  /** The label of the compared policy. */
  readonly policy: string;
  /** The label of the policy that it is compared with. */
  readonly baseline: string;
  /** The number of independent samples that both policies completed. */
  readonly samples: number;
  /** The difference in the total weight of unserved work. */
  readonly unservedWeight: Estimate;
  /** The difference in the number of unserved jobs or orders. */
  readonly unserved: Estimate;
  /** The difference in the number of missed time windows. */
  readonly missedWindows: Estimate;
  /**
   * The difference in cost, over the runs in which both serve equally, so that neither gains by leaving work unserved.
   */
  readonly cost: Estimate;
  /**
   * `cost` as a percentage of the baseline's mean cost, so at least -100. Null if that mean is 0, and without an
   * interval if it is near 0.
   */
  readonly costPercent: Estimate | null;
  /** How `policy` compares with `baseline`. `better` and `worse` are statistically significant. */
  readonly verdict: "better" | "worse" | "identical" | "within-noise" | "too-few-samples";
  /** The verdict and its evidence as an English sentence. */
  readonly sentence: string;
}

/**
 * Returns the independent samples of a metric. Repeats of one scenario are correlated, so they are averaged into one
 * sample, unless `scenarioCount` is 1.
 */
export function getSamples<Item extends { index: number; repeat: number }>(
  items: readonly Item[],
  scenarioCount: number,
  getValue: (item: Item) => number,
): number[] {
  const groups = Map.groupBy(items, ({ index, repeat }) => (scenarioCount > 1 ? index : repeat));
  return Array.from(groups.values(), (group) => mean(group, getValue));
}

/**
 * Returns the policy's metrics minus the baseline's, for each run that both completed. The two lists must be in the
 * same order.
 */
export function computeDifferences(policyRuns: readonly Run[], baselineRuns: readonly Run[]) {
  return policyRuns.flatMap((run, runIndex) => {
    const baselineRun = baselineRuns[runIndex];
    if (!isCompleted(run) || !isCompleted(baselineRun)) return [];
    return {
      index: run.index,
      repeat: run.repeat,
      unservedWeight: compareWeights(run.unservedWeight, baselineRun.unservedWeight),
      unserved: run.unserved - baselineRun.unserved,
      missedWindows: run.missedWindows - baselineRun.missedWindows,
      servesEqually: compareService(getMetricsKey(run), getMetricsKey(baselineRun)) === 0,
      // A relative difference of at most 1e-12 is rounding error from the order of summation.
      cost: Math.abs(run.cost - baselineRun.cost) <= 1e-12 * run.cost ? 0 : run.cost - baselineRun.cost,
      baselineCost: baselineRun.cost,
    };
  });
}

type Difference = ReturnType<typeof computeDifferences>[number];

function estimateCostPercent(runs: readonly Difference[], scenarioCount: number): Estimate | null {
  if (runs.every(({ baselineCost }) => baselineCost === 0)) return null;
  const ratio = estimateRatio(
    getSamples(runs, scenarioCount, ({ baselineCost, cost }) => baselineCost + cost),
    getSamples(runs, scenarioCount, ({ baselineCost }) => baselineCost),
  );
  const toPercent = (value: number | null) => (value === null ? null : 100 * (value - 1));
  return { mean: 100 * (ratio.mean - 1), low: toPercent(ratio.low), high: toPercent(ratio.high) };
}

export function computePair(policyRuns: readonly Run[], baselineRuns: readonly Run[], scenarioCount: number): Pair {
  const [{ policy }, { policy: baseline }] = [policyRuns[0], baselineRuns[0]];
  const differences = computeDifferences(policyRuns, baselineRuns);
  const equalServiceDifferences = differences.filter(({ servesEqually }) => servesEqually);
  const [unservedWeight, unserved, missedWindows] = (["unservedWeight", "unserved", "missedWindows"] as const).map(
    (key) => estimateMean(getSamples(differences, scenarioCount, (difference) => difference[key])),
  );
  const cost = estimateMean(getSamples(equalServiceDifferences, scenarioCount, (difference) => difference.cost));
  const costPercent = estimateCostPercent(equalServiceDifferences, scenarioCount);
  const sampleCount = getSamples(differences, scenarioCount, () => 0).length;
  const statistics = {
    policy,
    baseline,
    samples: sampleCount,
    unservedWeight,
    unserved,
    missedWindows,
    cost,
    costPercent,
  };
  const createPair = (verdict: Pair["verdict"], sentence: string) => ({ ...statistics, verdict, sentence });

  if (sampleCount === 0)
    return createPair("too-few-samples", `${policy} and ${baseline} have no run that both completed.`);
  if (differences.every((difference) => difference.servesEqually && difference.cost === 0))
    return createPair("identical", `${policy} and ${baseline} show no difference: each run costs the same.`);
  if (sampleCount === 1)
    return createPair(
      "too-few-samples",
      `One sample is too few to compare ${policy} with ${baseline}. Give more scenarios, or --repeats with --disrupt.`,
    );

  // A significant difference decides only if the first criterion whose mean differs favours the same policy.
  const criteria = [unservedWeight, unserved, missedWindows, cost];
  const direction = Math.sign(criteria.find((criterion) => criterion.mean !== 0)?.mean ?? 0);
  const firstSignificantCriterion = criteria.find(excludesZero);
  const decisiveCriterion =
    Math.sign(firstSignificantCriterion?.mean ?? 0) === direction ? firstSignificantCriterion : undefined;
  const verdict = direction < 0 ? "better" : "worse";
  const sentenceSuffix = `than ${baseline}, per run.`;
  if (decisiveCriterion === unservedWeight && unservedWeight.mean !== unserved.mean)
    return createPair(
      verdict,
      `${policy} leaves ${formatEstimate(decisiveCriterion, "", "less", "more")} weight unserved ${sentenceSuffix}`,
    );
  if (decisiveCriterion === unservedWeight || decisiveCriterion === unserved)
    return createPair(
      verdict,
      `${policy} leaves ${formatEstimate(unserved, "", "fewer", "more")} unserved ${sentenceSuffix}`,
    );
  if (decisiveCriterion === missedWindows)
    return createPair(
      verdict,
      `${policy} misses ${formatEstimate(decisiveCriterion, "", "fewer", "more")} windows ${sentenceSuffix}`,
    );

  const [displayCost, unit] = costPercent !== null && costPercent.low !== null ? [costPercent, "%"] : [cost, ""];
  const costDescription = cost.low === null ? undefined : formatEstimate(displayCost, unit, "less", "more");
  const exclusionNote =
    equalServiceDifferences.length < differences.length
      ? ` This excludes ${differences.length - equalServiceDifferences.length} runs in which one serves more.`
      : "";
  if (decisiveCriterion === cost)
    return createPair(verdict, `${policy} costs ${costDescription} than ${baseline}.${exclusionNote}`);
  return createPair(
    "within-noise",
    `The difference between ${policy} and ${baseline} is within the noise${costDescription ? `: ${policy} costs ${costDescription}` : ""}.${exclusionNote}`,
  );
}

function formatEstimate(
  { mean: center, low, high }: Estimate,
  unit: string,
  negativeLabel: string,
  positiveLabel: string,
): string {
  const sign = center < 0 ? -1 : 1;
  const formatValue = (value: number) => `${Number(value.toPrecision(3))}${unit}`;
  const [from, to] = [low, high].map((bound) => sign * (bound as number)).sort((first, second) => first - second);
  return `${formatValue(sign * center)} ${sign < 0 ? negativeLabel : positiveLabel} (95% interval ${formatValue(from)} to ${formatValue(to)})`;
}
