import { getCalendar } from "../problems/dates.js";
import type { FlowshopResult } from "../problems/flowshop/schema.js";
import type { MachinesResult } from "../problems/machines/schema.js";
import type { RoutingResult } from "../problems/routing/schema.js";
import type { AnyResult, AnyScenario, Result } from "../problems/scenario.js";
import { buildMetricsTables, describeDelegation, describeScenario, formatCount } from "./metrics.js";
import { type Block, createTextBlock, type Report, type Section } from "./model.js";
import { buildFlowshopGantt, buildMachinesGantt, buildRoutingCharts, computeBacklog } from "./plan-charts.js";

const MAX_RENDERED_PLANS = 12;
/** Browsers render larger plans too slowly. */
const MAX_RENDERED_ITEMS = 100_000;

export interface CompletedRun {
  readonly scenario: AnyScenario;
  readonly source: string;
  readonly result: AnyResult;
}

/** Returns the charts of a plan, and a table of its unassigned work. */
export function buildPlanBlocks(scenario: AnyScenario, result: AnyResult): Block[] {
  if (result.metrics.served > MAX_RENDERED_ITEMS)
    return [createTextBlock(`A plan of more than ${formatCount(MAX_RENDERED_ITEMS, "item")} is not drawn.`)];
  const charts: Block[] =
    scenario.kind === "machines"
      ? [buildMachinesGantt(scenario, result as MachinesResult)]
      : scenario.kind === "flowshop"
        ? [buildFlowshopGantt(scenario, result as FlowshopResult)]
        : buildRoutingCharts(scenario, result as RoutingResult);
  const rows = result.unassigned.map(({ id, reason }) => [id, reason]);
  return [
    ...(result.metrics.served > 0 ? charts : [createTextBlock("Nothing was served.")]),
    ...(rows.length > 0 ? [{ type: "table", head: ["unassigned", "why"], rows } as const] : []),
  ];
}

/**
 * Builds the report of `simulate` and `solve`: the metrics of all runs, and the charts of the first
 * `MAX_RENDERED_PLANS` plans.
 */
export function buildRunsReport(file: string, runs: readonly CompletedRun[], firstColumn: string): Report {
  const scenarios = [...new Set(runs.map(({ scenario }) => scenario))];
  const renderedRuns = runs.slice(0, MAX_RENDERED_PLANS);
  const sections = [...new Set(renderedRuns.map(({ scenario }) => scenario))].flatMap((scenario): Section[] => {
    const scenarioRuns = renderedRuns.filter((run) => run.scenario === scenario);
    const prefix = scenarios.length > 1 ? `${scenario.name ?? scenarioRuns[0].source}: ` : "";
    const planSections = scenarioRuns.map(({ result }) => ({
      heading: `${prefix}Plan by ${result.policy}`,
      blocks: buildPlanBlocks(scenario, result),
    }));
    if (scenario.kind === "flowshop") return planSections;
    const points = scenarioRuns.flatMap(({ result }) =>
      result.metrics.served > MAX_RENDERED_ITEMS ? [] : computeBacklog(scenario, result as Result),
    );
    const backlog: Block = {
      type: "lines",
      x: "time",
      y: "waiting",
      points,
      isStepped: true,
      calendar: getCalendar(scenario),
    };
    return [...planSections, { heading: `${prefix}Backlog`, blocks: [backlog] }];
  });
  const truncationNote =
    runs.length > renderedRuns.length
      ? [createTextBlock(`The first ${renderedRuns.length} of ${formatCount(runs.length, "plan")} are drawn below.`)]
      : [];
  const [firstScenario] = scenarios;
  return {
    title: (scenarios.length === 1 && firstScenario.name) || file,
    subtitle:
      scenarios.length === 1
        ? describeScenario(firstScenario)
        : `Means over ${formatCount(scenarios.length, "scenario")}`,
    sections: [
      {
        heading: "Metrics",
        blocks: [
          ...buildMetricsTables(
            runs.map(({ result }) => result),
            firstColumn,
          ),
          ...describeDelegation(runs.map(({ result }) => result)).map(createTextBlock),
          ...truncationNote,
        ],
      },
      ...sections,
    ],
  };
}
