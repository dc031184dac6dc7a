import { mean } from "../core/lists.js";
import type { Comparison } from "../experiments/comparison.js";
import { computeDifferences, getSamples } from "../experiments/pair.js";
import { describeDelegation, formatCount, getServiceColumns } from "./metrics.js";
import { type Block, createTextBlock, type DifferenceChart, type Report, type Table } from "./model.js";

const MAX_DOTS = 400;
/** With more policies than this, only the pairs that include the best policy are reported. */
const MAX_FULLY_PAIRED_POLICIES = 3;

export function describeComparison({ scenarios: scenarioCount, repeats: repeatCount, disrupt }: Comparison): string {
  const perturbationLabels = Object.entries(disrupt).map(([factor, level]) => `${factor} ${level}`);
  return [
    formatCount(scenarioCount, "scenario"),
    ...(repeatCount > 1 ? [`${repeatCount} runs of each`] : []),
    ...perturbationLabels,
  ].join(", ");
}

/** Returns a table with one row per policy, best first. */
export function buildComparisonTable({ policies, ranking }: Comparison): Table {
  const hasFailures = policies.some(({ failed: failedCount }) => failedCount > 0);
  const serviceColumns = getServiceColumns(policies);
  const rows = policies
    .toSorted((first, second) => ranking.indexOf(first.policy) - ranking.indexOf(second.policy))
    .map(({ policy, failed: failedCount, cost, late, totalLateness, worstCost, regret, timing, ...service }) => [
      policy,
      ...(hasFailures ? [failedCount] : []),
      ...serviceColumns.map(({ key }) => service[key]),
      cost?.mean ?? null,
      late,
      totalLateness,
      worstCost,
      cost && Number(timing.meanMs.toPrecision(2)),
      regret?.mean ?? null,
      typeof regret?.percent === "number" ? Number(regret.percent.toFixed(1)) : null,
    ]);
  const head = [
    ...serviceColumns.map(({ title }) => title),
    "cost",
    "late",
    "lateness",
    "worst 5%",
    "ms/decision",
    "regret",
    "regret %",
  ];
  return { type: "table", head: ["policy", ...(hasFailures ? ["failed"] : []), ...head], rows };
}

function selectReportedPairs({ pairs, policies, ranking: [bestPolicy] }: Comparison) {
  return pairs.filter(
    ({ policy, baseline }) =>
      policies.length <= MAX_FULLY_PAIRED_POLICIES || policy === bestPolicy || baseline === bestPolicy,
  );
}

/**
 * Returns sentences for the pair verdicts, the failures, the delegated decisions, and the run counts behind the regret.
 */
export function listFindings(comparison: Comparison): string[] {
  const { policies } = comparison;
  const failures = policies.flatMap(({ policy, runs: runCount, failures: policyFailures }) =>
    policyFailures.map(
      ({ kind, count, source, message }) =>
        `${policy} is recorded as ${kind} in ${count} of ${formatCount(runCount, "run")}, first on ${source}: ${message}`,
    ),
  );
  const regretCounts = policies.map(({ policy, regret }) => `${regret?.runs ?? 0} for ${policy}`).join(", ");
  const isPartial = policies.some(
    ({ runs: runCount, failed: failedCount, regret }) => (regret?.runs ?? 0) < runCount - failedCount,
  );
  const regretNote = isPartial
    ? [
        `Regret counts the runs that have a hindsight plan (see --hindsight-days), and serve as much work as that plan: ${regretCounts}.`,
      ]
    : [];
  return [
    ...selectReportedPairs(comparison).map(({ sentence }) => sentence),
    ...failures,
    ...describeDelegation(comparison.runs),
    ...regretNote,
  ];
}

export function buildComparisonReport(title: string, comparison: Comparison): Report {
  const getPolicyRuns = (name: string) => comparison.runs.filter(({ policy }) => policy === name);
  const rows: DifferenceChart["rows"] = selectReportedPairs(comparison).flatMap(({ policy, baseline, costPercent }) => {
    if (costPercent === null) return [];
    const equalServiceDifferences = computeDifferences(getPolicyRuns(policy), getPolicyRuns(baseline)).filter(
      ({ servesEqually }) => servesEqually,
    );
    const meanBaselineCost = mean(equalServiceDifferences, (difference) => difference.baselineCost);
    const values = getSamples(
      equalServiceDifferences,
      comparison.scenarios,
      ({ cost }) => (100 * cost) / meanBaselineCost,
    ).slice(0, MAX_DOTS);
    return { label: `${policy} against ${baseline}`, ...costPercent, values };
  });
  const chartBlocks: Block[] = [
    createTextBlock(
      "Each dot is one sample, and each bar the mean with its 95% interval. Left of 0, the policy named first is cheaper. A bar that crosses 0 is within the noise.",
    ),
    { type: "differences", x: "difference in cost, as a percentage of the second policy's mean", rows },
  ];
  return {
    title,
    subtitle: describeComparison(comparison),
    sections: [
      {
        heading: "Means per run, best first",
        blocks: [buildComparisonTable(comparison), ...listFindings(comparison).map(createTextBlock)],
      },
      ...(rows.length > 0 ? [{ heading: "Paired differences", blocks: chartBlocks }] : []),
    ],
  };
}
