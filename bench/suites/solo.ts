import { formatTable } from "../../src/cli/output.js";
import { estimateMean } from "../../src/core/statistics.js";
import {
  type BenchmarkInstance,
  computeMeanCost,
  estimateGapPercent,
  formatEstimate,
  generateInstances,
  measureCosts,
  type PolicyConfig,
  readUniformInstances,
} from "../policy-comparison.js";
import { getProjectPath } from "../subprocesses.js";
import { logProgress, type Measurement, type Suite } from "../suite.js";

const buildPolicyConfigs = (...policies: PolicyConfig["policy"][]) =>
  Object.fromEntries(policies.map((policy) => [policy, { policy }]));

/**
 * `reopt` replaces the paper's CPLEX and OR-Tools. On an offline scenario it is `search` with the budget of one
 * decision.
 */
const POLICY_CONFIGS_BY_KIND: Record<string, Record<string, PolicyConfig>> = {
  machines: {
    ...buildPolicyConfigs("wspt", "reopt", "qnet", "mcts"),
    "solo, unpruned": { policy: "solo", topK: 14 },
    ...buildPolicyConfigs("solo"),
  },
  routing: buildPolicyConfigs("random", "distance", "sweep", "savings", "reopt", "qnet", "mcts", "solo"),
};

interface BenchmarkCase {
  readonly name: string;
  readonly instances: readonly BenchmarkInstance[];
  /** If set, HGS's costs are the baseline instead of `reopt`'s. */
  readonly hgsCosts?: readonly number[];
  /** By policy name, the maximum gap to the baseline. */
  readonly maxGapsPercent?: Readonly<Record<string, number>>;
  readonly maxDistance?: number;
}

function buildCases(kind: string, isQuick: boolean): BenchmarkCase[] {
  const buildGeneratedCase = (name: string, preset: string, instanceCount: number) => ({
    name,
    instances: generateInstances(preset, isQuick ? 2 : instanceCount),
  });
  const buildUniformCase = (customerCount: number, instanceCount: number) => ({
    name: `offline ${customerCount}`,
    ...readUniformInstances(customerCount, isQuick ? 2 : instanceCount),
  });
  if (kind === "machines") {
    return [
      buildGeneratedCase("offline 20", "machines-offline-20", 10),
      { ...buildGeneratedCase("offline 80", "machines-offline-80", 8), maxGapsPercent: { qnet: 1.9, solo: 0.5 } },
      { ...buildGeneratedCase("online, 3", "machines-online-3", 30), maxGapsPercent: { qnet: 2.5, solo: -2 } },
      { ...buildGeneratedCase("online, 10", "machines-online-10", 16), maxGapsPercent: { qnet: 2.5, solo: -0.5 } },
    ];
  }
  return [
    buildGeneratedCase("offline 20", "routing-offline-20", 12),
    buildUniformCase(50, 6),
    { ...buildUniformCase(100, 6), maxGapsPercent: { qnet: 12, solo: 6.8 } },
    { ...buildGeneratedCase("online 20", "routing-online-20", 20), maxDistance: 5.8 },
    buildGeneratedCase("online 50", "routing-online-50", 6),
    { ...buildGeneratedCase("online 100", "routing-online-100", 6), maxDistance: 18.5 },
  ];
}

/**
 * Reproduces the two tables of SOLO's paper. Each cell has the mean cost and the paired gap to the baseline, with 95%
 * confidence intervals.
 */
export const paper: Suite = async (isQuick) => {
  const measurements: Measurement[] = [];
  for (const [kind, configsByName] of Object.entries(POLICY_CONFIGS_BY_KIND)) {
    const cases = buildCases(kind, isQuick);
    const table = Object.keys(configsByName).map((policyName) => [policyName]);
    for (const { name, instances, hgsCosts, maxGapsPercent = {}, maxDistance } of cases) {
      const costs: Record<string, number[]> = {};
      for (const [policyName, config] of Object.entries(configsByName))
        costs[policyName] = await measureCosts(instances, config);
      const estimateGap = (policyName: string) => estimateGapPercent(costs[policyName], hgsCosts ?? costs.reopt);
      for (const tableRow of table)
        tableRow.push(
          `${formatEstimate(estimateMean(costs[tableRow[0]]), kind === "machines" ? 0 : 2)} (${formatEstimate(estimateGap(tableRow[0]), 2, "+")}%)`,
        );
      const title = `${kind}, ${name}`;
      logProgress(
        title,
        Object.fromEntries(Object.keys(configsByName).map((policyName) => [policyName, estimateGap(policyName).mean])),
      );
      for (const [policyName, maxGapPercent] of Object.entries(maxGapsPercent))
        measurements.push({
          name: `${title}: ${policyName}, % above ${hgsCosts ? "HGS" : "reopt"}`,
          value: estimateGap(policyName).mean,
          maxValue: maxGapPercent,
        });
      if (maxDistance !== undefined)
        measurements.push({
          name: `${title}: solo's distance`,
          value: computeMeanCost(costs.solo),
          maxValue: maxDistance,
        });
      measurements.push({
        name: `${title}: solo, % above mcts`,
        value: estimateGapPercent(costs.solo, costs.mcts).mean,
        maxValue: 0,
      });
    }
    const header = cases.map(
      ({ name, instances, hgsCosts }) =>
        `${name} (${instances.length} instances, against ${hgsCosts ? "HGS" : "reopt"})`,
    );
    console.log(`\n${formatTable([kind, ...header], table)}`);
  }
  return measurements;
};

/** Measures the gap in percent to the baseline with the lowest mean cost. The name includes the confidence interval. */
async function compareWithBaselines(
  title: string,
  instances: readonly BenchmarkInstance[],
  config: PolicyConfig,
  baselines: Record<string, PolicyConfig>,
  maxValue?: number,
): Promise<Measurement> {
  const baselineCosts: [string, number[]][] = [];
  for (const [name, baseline] of Object.entries(baselines))
    baselineCosts.push([name, await measureCosts(instances, baseline)]);
  const [[bestName, costs]] = baselineCosts.sort(
    ([, first], [, second]) => computeMeanCost(first) - computeMeanCost(second),
  );
  const gap = estimateGapPercent(await measureCosts(instances, config), costs);
  logProgress(title, { gap: gap.mean });
  return {
    name: `${title}, ${instances.length} instances: % above ${bestName} (${formatEstimate(gap, 2, "+")})`,
    value: gap.mean,
    maxValue,
  };
}

export const solo: Suite = async (isQuick) => {
  const baselinesByKind = {
    machines: buildPolicyConfigs("wspt", "atcs"),
    routing: buildPolicyConfigs("nearest", "savings", "sweep"),
  };
  const measurements = [];
  for (const [preset, instanceCount, baselines] of [
    ["routing-online-waiting-20", 16, buildPolicyConfigs("reopt")],
    ["routing-online-waiting-100", 4, buildPolicyConfigs("reopt")],
    ["machines-online-50", 4, baselinesByKind.machines],
    ["machines-online-125", 2, baselinesByKind.machines],
    ["machines-offline-400", 2, baselinesByKind.machines],
    ["routing-offline-500", 2, baselinesByKind.routing],
    ["cvrp-500", 6, baselinesByKind.routing],
  ] as const)
    measurements.push(
      await compareWithBaselines(
        `solo on ${preset}`,
        generateInstances(preset, isQuick ? 2 : instanceCount),
        { policy: "solo" },
        baselines,
        0,
      ),
    );
  return measurements;
};

/** Measures the contribution of each component of `solo` at equal time. A short limit allows a large enough sample. */
export const ablation: Suite = async (isQuick) => {
  const timeMs = 5;
  const measurements = [];
  for (const [preset, instanceCount] of [
    ["machines-online-3", 200],
    ["machines-online-10", 100],
    ["machines-offline-80", 30],
    ["routing-offline-50", 60],
    ["routing-online-waiting-50", 60],
  ] as const) {
    const instances = generateInstances(preset, isQuick ? 2 : instanceCount);
    const noNetworkConfig = {
      policy: getProjectPath("bench/solo-without-network.js") as PolicyConfig["policy"],
      timeMs,
    };
    measurements.push(
      await compareWithBaselines(
        `solo on ${preset}`,
        instances,
        { policy: "solo", timeMs },
        { "solo without the network": noNetworkConfig },
      ),
    );
  }
  const plainTreeBaselines = { "the paper's search": { policy: "solo", tree: "plain" } } as const;
  return [
    ...measurements,
    await compareWithBaselines(
      "solo at 100 ms on machines-online-3",
      generateInstances("machines-online-3", isQuick ? 2 : 8),
      { policy: "solo" },
      plainTreeBaselines,
    ),
  ];
};
