import { generate, type SimulateOptions, simulate, solve } from "sortie";
import { mean, range } from "../../src/core/lists.js";
import { HISTORY_DAY_COUNT } from "../policy-comparison.js";
import { getVerifiedCost, logProgress, type Suite } from "../suite.js";

const HINDSIGHT_MS = 1000;

/** `history` is the preset from which the history is generated, for the same site. */
type PolicyConfig = Omit<SimulateOptions, "history"> & { readonly history?: string };

/** Returns each policy's mean cost over the same scenarios, and as `hindsight` that of the best known offline plan. */
async function measureMeanCosts<Name extends string>(
  preset: string,
  instanceCount: number,
  configsByName: Record<Name, PolicyConfig>,
  hindsightMs = HINDSIGHT_MS,
) {
  const rows: Record<string, number>[] = [];
  for (const index of range(instanceCount)) {
    const scenario = generate(preset, 1, index);
    const costs: Record<string, number> = {};
    for (const [name, { history: historyPreset, ...options }] of Object.entries<PolicyConfig>(configsByName)) {
      const historyScenarios =
        historyPreset === undefined
          ? []
          : range(HISTORY_DAY_COUNT).map((dayIndex) => generate(historyPreset, 1, index, dayIndex + 1));
      costs[name] = getVerifiedCost(scenario, await simulate(scenario, { ...options, history: historyScenarios }));
    }
    costs.hindsight = Math.min(
      getVerifiedCost(scenario, await solve(scenario, { timeMs: hindsightMs })),
      ...Object.values(costs),
    );
    logProgress(`${preset}, instance ${index}`, costs);
    rows.push(costs);
  }
  return Object.fromEntries(Object.keys(rows[0]).map((name) => [name, mean(rows, (row) => row[name])])) as Record<
    Name | "hindsight",
    number
  >;
}

const computeRegretRatio = (costs: Record<"lookahead" | "reopt" | "hindsight", number>) =>
  (costs.lookahead - costs.hindsight) / (costs.reopt - costs.hindsight);

const buildPolicyPair = (historyPreset: string) =>
  ({ reopt: { policy: "reopt" }, lookahead: { policy: "lookahead", history: historyPreset } }) as const;

export const brief: Suite = async (isQuick) => {
  const preset = "machines-online-3";
  const configsByName = {
    wspt: { policy: "wspt" },
    reopt: { policy: "reopt", timeMs: 10 },
    qnet: { policy: "qnet" },
    solo: { policy: "solo", timeMs: 20 },
  } as const;
  const { wspt, reopt, qnet, solo } = await measureMeanCosts(preset, isQuick ? 3 : 50, configsByName, 0);
  return [
    { name: "reopt at 10 ms / wspt", value: reopt / wspt, maxValue: 0.875 },
    { name: "qnet / wspt", value: qnet / wspt },
    { name: "solo at 20 ms / wspt", value: solo / wspt, maxValue: 0.93 },
  ];
};

export const machines: Suite = async (isQuick) => {
  const measurements = [];
  for (const [machineCount, maxValue] of [
    [3, 0.4],
    [10, 0.6],
  ]) {
    const preset = `machines-online-${machineCount}`;
    const costs = await measureMeanCosts(preset, isQuick ? 1 : 24, {
      wspt: { policy: "wspt" },
      ...buildPolicyPair(preset),
    });
    measurements.push(
      ...(["reopt", "lookahead", "hindsight"] as const).map((name) => ({
        name: `${machineCount} machines, ${name} / wspt`,
        value: costs[name] / costs.wspt,
      })),
      { name: `${machineCount} machines, lookahead's regret / reopt's`, value: computeRegretRatio(costs), maxValue },
    );
  }
  return measurements;
};

export const routing: Suite = async (isQuick) => {
  const measurements = [];
  for (const [orderCount, instanceCount] of isQuick
    ? [[20, 1]]
    : [
        [20, 16],
        [100, 6],
      ]) {
    const [basePreset, waitingPreset] = [`routing-online-${orderCount}`, `routing-online-waiting-${orderCount}`];
    const { lookahead, hindsight } = await measureMeanCosts(basePreset, instanceCount, {
      lookahead: buildPolicyPair(basePreset).lookahead,
    });
    measurements.push(
      { name: `${orderCount} orders, lookahead / hindsight`, value: lookahead / hindsight, maxValue: 1.02 },
      {
        name: `${orderCount} orders, waiting 0.01, lookahead's regret / reopt's`,
        value: computeRegretRatio(await measureMeanCosts(waitingPreset, instanceCount, buildPolicyPair(waitingPreset))),
        maxValue: 0.6,
      },
    );
  }
  return measurements;
};

/**
 * Measures `lookahead` without a history, and with one whose horizon differs and whose arrival rate is several times
 * higher.
 */
export const forecasts: Suite = async (isQuick) => {
  const measurements = [];
  for (const [preset, mismatchedPreset] of [
    ["machines-online-3", "machines-online-10"],
    ["routing-online-waiting-20", "routing-online-waiting-100"],
  ]) {
    const costs = await measureMeanCosts(
      preset,
      isQuick ? 1 : 16,
      {
        reopt: { policy: "reopt", timeMs: 25 },
        noHistory: { policy: "lookahead", timeMs: 25 },
        mismatchedHistory: { policy: "lookahead", timeMs: 25, history: mismatchedPreset },
      },
      0,
    );
    measurements.push(
      { name: `${preset}, lookahead with no history / reopt`, value: costs.noHistory / costs.reopt, maxValue: 1 },
      {
        name: `${preset}, lookahead with a mismatched history / reopt`,
        value: costs.mismatchedHistory / costs.reopt,
        maxValue: 1,
      },
    );
  }
  return measurements;
};
