import { formatDecimal } from "../core/errors.js";
import { compareWeights } from "../core/ranking.js";
import type { Weakness } from "../experiments/adversary.js";
import type { StressReport } from "../experiments/stress.js";
import type { Curve, Sweep } from "../experiments/sweep.js";
import { isCompleted } from "../experiments/trial.js";
import { formatShare, type StressPoint } from "../experiments/verdict.js";
import { getWorkEntries, type Scenario } from "../problems/scenario.js";
import { describeScenario, formatCount } from "./metrics.js";
import { type Cell, createTextBlock, type LineChart, type Report, type Section, type Table } from "./model.js";

const getItemNoun = ({ kind }: Scenario) => (kind === "machines" ? "job" : "order");

/** Formats the cost with the unserved share, since the cost alone understates a policy that leaves work unserved. */
function formatPoint({ failure, costEach, unservedShare }: StressPoint): Cell {
  if (failure !== undefined) return null;
  if (unservedShare === 0) return costEach.mean;
  return `${formatDecimal(Number(costEach.mean.toPrecision(4)))} (${formatShare(unservedShare)} unserved)`;
}

function formatVerdict({ points, breaks }: Curve): string {
  if (breaks !== null) return `at ${breaks.level}: ${breaks.reason}`;
  const maxShare = Math.max(...points.map(({ unservedShare }) => unservedShare));
  return maxShare === 0 ? "holds" : `holds, with up to ${formatShare(maxShare)} unserved`;
}

export function buildSweepTable({ factor, curves }: Sweep): Table {
  const rows = curves.map((curve) => [curve.policy, ...curve.points.map(formatPoint), formatVerdict(curve)]);
  return { type: "table", head: [factor, ...curves[0].points.map(({ level }) => `${level}`), "breaks down"], rows };
}

export function describeWeakness({ policy, rival, measure, outcome, rivalOutcome, scenario }: Weakness): string {
  const prefix = `On a scenario with ${formatCount(getWorkEntries(scenario).length, getItemNoun(scenario))}, ${policy}`;
  if (!isCompleted(outcome)) return `${prefix} is recorded as ${outcome.failure.kind}: ${outcome.failure.message}`;
  if (!isCompleted(rivalOutcome)) return prefix;
  const weightOrder = compareWeights(outcome.unservedWeight, rivalOutcome.unservedWeight);
  if (outcome.unserved > rivalOutcome.unserved)
    return `${prefix} leaves ${outcome.unserved} unserved, and ${rival} ${rivalOutcome.unserved}.`;
  if (weightOrder > 0)
    return `${prefix} leaves a weight of ${formatDecimal(outcome.unservedWeight)} unserved, and ${rival} ${formatDecimal(rivalOutcome.unservedWeight)}.`;
  if (outcome.missedWindows > rivalOutcome.missedWindows)
    return `${prefix} misses ${formatCount(outcome.missedWindows, "window")}, and ${rival} ${rivalOutcome.missedWindows}.`;
  return `${prefix} ${measure === "cost" ? "costs" : "has a maximum waiting time of"} ${formatDecimal(outcome[measure])}, and ${rival} ${formatDecimal(rivalOutcome[measure])}.`;
}

function buildSweepChart({ factor, about: description, curves }: Sweep, itemNoun: string): LineChart {
  const points = curves.flatMap(({ policy, points: curvePoints, breaks }) =>
    curvePoints.flatMap(({ level, failure, costEach: { mean: y, low, high } }) =>
      failure === undefined
        ? {
            series: policy,
            x: level,
            y,
            low: low && Math.max(0, low),
            high,
            flag: breaks?.level === level ? breaks.reason : undefined,
          }
        : [],
    ),
  );
  return { type: "lines", title: factor, x: description, y: `cost per ${itemNoun} served`, points };
}

export function buildStressReport(title: string, scenario: Scenario, report: StressReport): Report {
  const { sweeps, policies, weaknesses, missed: missedThresholds, repeats: repeatCount } = report;
  const rows = sweeps.map(({ factor, curves }) => [factor, ...curves.map(formatVerdict)]);
  const weaknessSections = weaknesses.map((weakness): Section => {
    const workItemRows = getWorkEntries(weakness.scenario).map((entry) => [
      entry.id,
      entry.release,
      entry.weight,
      entry.due ?? null,
      ...("duration" in entry
        ? [
            entry.family ?? "",
            typeof entry.duration === "number" ? entry.duration : Math.min(...Object.values(entry.duration)),
          ]
        : [entry.window?.join(" to ") ?? "", entry.demand]),
    ]);
    const head = [
      getItemNoun(scenario),
      "release",
      "weight",
      "due",
      ...(scenario.kind === "machines" ? ["family", "duration"] : ["window", "demand"]),
    ];
    const heading = `Worst-case scenario of ${weakness.policy}, by ${weakness.measure === "cost" ? "cost" : "maximum waiting time"}`;
    return {
      heading,
      blocks: [createTextBlock(describeWeakness(weakness)), { type: "table", head, rows: workItemRows }],
    };
  });
  const caption = `Each point is the mean of ${formatCount(repeatCount, "run")}, and the band is its 95% interval. A cross marks where a policy breaks down.`;
  return {
    title,
    subtitle: describeScenario(scenario),
    sections: [
      {
        heading: "The level at which each policy breaks down",
        blocks: [
          { type: "table", head: ["factor", ...policies], rows },
          ...missedThresholds.map((message) => createTextBlock(`Missed: ${message}`)),
        ],
      },
      {
        heading: "Curves",
        isCompact: true,
        blocks: [createTextBlock(caption), ...sweeps.map((sweep) => buildSweepChart(sweep, getItemNoun(scenario)))],
      },
      ...weaknessSections,
    ],
  };
}
