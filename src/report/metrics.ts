import { mean, sum } from "../core/lists.js";
import { type AnyResult, type AnyScenario, getWorkEntries } from "../problems/scenario.js";
import { getRankingKey } from "../sim/results.js";
import type { Table } from "./model.js";

export const formatCount = (count: number, noun: string) =>
  `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

export function describeScenario(scenario: AnyScenario): string {
  if (scenario.kind === "flowshop") {
    const machineCount = sum(scenario.stages, (stage) => stage.machines.length);
    return [
      formatCount(scenario.jobs.length, "job"),
      formatCount(scenario.stages.length, "stage"),
      formatCount(machineCount, "machine"),
      "makespan",
    ].join(", ");
  }
  const parts =
    scenario.kind === "machines"
      ? [
          formatCount(getWorkEntries(scenario).length, "job"),
          formatCount(scenario.machines.length, "machine"),
          scenario.objective,
        ]
      : [
          formatCount(getWorkEntries(scenario).length, "order"),
          formatCount(
            sum(scenario.vehicles, ({ count }) => count),
            "vehicle",
          ),
          `${scenario.loading} loading`,
        ];
  if (scenario.disruptions.length > 0) parts.push(formatCount(scenario.disruptions.length, "disruption"));
  if (scenario.clock !== undefined) parts.push(`times in ${scenario.clock.unit}s`);
  return parts.join(", ");
}

type ServiceMetrics = Readonly<Record<"unservedWeight" | "unserved" | "missedWindows", number | null>>;

/** Returns the columns that rank above cost, in ranking order, without those that are redundant or all 0 for `rows`. */
export function getServiceColumns(rows: readonly ServiceMetrics[]): { key: keyof ServiceMetrics; title: string }[] {
  const hasWeights = rows.some(({ unservedWeight, unserved }) => unservedWeight !== unserved);
  return [
    ...(hasWeights ? [{ key: "unservedWeight", title: "unserved weight" } as const] : []),
    { key: "unserved", title: "unserved" },
    ...(rows.some(({ missedWindows }) => missedWindows)
      ? [{ key: "missedWindows", title: "missed windows" } as const]
      : []),
  ];
}

function getServiceMetrics(result: AnyResult) {
  const { unservedWeight, unservedCount, missedWindows = 0 } = getRankingKey(result);
  return { unservedWeight, unserved: unservedCount, missedWindows };
}

function getMetricsRow(
  result: AnyResult,
  serviceColumns: ReturnType<typeof getServiceColumns>,
): Record<string, number> {
  const commonMetrics = {
    "busy %": Math.round(100 * result.metrics.utilisation),
    "ms/decision": Number(result.timing.meanMs.toFixed(1)),
  };
  if (result.kind === "flowshop") return { cost: result.cost, ...commonMetrics };
  const serviceMetrics = getServiceMetrics(result);
  const domainMetrics: Record<string, number> =
    result.kind === "machines"
      ? { "flow time": result.metrics.meanFlowTime, setups: result.metrics.setups }
      : { distance: result.metrics.distance, trips: result.metrics.trips, waiting: result.metrics.meanWaiting };
  return {
    cost: result.cost,
    ...Object.fromEntries(serviceColumns.map(({ key, title }) => [title, serviceMetrics[key]])),
    late: result.metrics.late,
    ...domainMetrics,
    ...commonMetrics,
  };
}

/** Returns one table per scenario kind, with a row per policy of its mean metrics over the scenarios. */
export function buildMetricsTables(allResults: readonly AnyResult[], firstColumn: string): Table[] {
  return [...new Set(allResults.map(({ kind }) => kind))].map((kind) => {
    const results = allResults.filter((result) => result.kind === kind);
    const serviceColumns = getServiceColumns(results.map(getServiceMetrics));
    const columns = Object.keys(getMetricsRow(results[0], serviceColumns));
    const rows = [...new Set(results.map(({ policy }) => policy))].map((policy) => {
      const metricsRows = results
        .filter((result) => result.policy === policy)
        .map((result) => getMetricsRow(result, serviceColumns));
      return [policy, ...columns.map((column) => mean(metricsRows, (metricsRow) => metricsRow[column]))];
    });
    return { type: "table", head: [firstColumn, ...columns], rows };
  });
}

/** Returns a sentence for each policy that delegated decisions, with the dispatch count of each deciding policy. */
export function describeDelegation(
  runs: readonly { readonly policy: string; readonly decidedBy?: Readonly<Record<string, number>> }[],
): string[] {
  return [...Map.groupBy(runs, ({ policy }) => policy)].flatMap(([policy, policyRuns]) => {
    const delegatingRuns = policyRuns.flatMap(({ decidedBy }) => (decidedBy ? [Object.entries(decidedBy)] : []));
    if (delegatingRuns.length === 0) return [];
    const entriesByDecider = Map.groupBy(delegatingRuns.flat(), ([decider]) => decider);
    const counts = Array.from(
      entriesByDecider,
      ([decider, entries]) => `${decider} ${sum(entries, ([, count]) => count)}`,
    );
    const scope = policyRuns.length > 1 ? `, in ${delegatingRuns.length} of ${policyRuns.length} runs` : "";
    return `Dispatches of ${policy} by the policy that decided them${scope}: ${counts.join(", ")}.`;
  });
}
