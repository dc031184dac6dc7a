import { readFileSync } from "node:fs";
import { type CompareOptions, compare, generate, type ScenarioInput } from "sortie";
import { mean, range } from "../src/core/lists.js";
import { type Estimate, estimateMean } from "../src/core/statistics.js";
import { getDataPath } from "./data.js";

export const HISTORY_DAY_COUNT = 50;

export type PolicyConfig = Omit<CompareOptions, "policies"> & { readonly policy: CompareOptions["policies"][number] };

export interface BenchmarkInstance {
  readonly scenario: ScenarioInput;
  readonly history?: ScenarioInput[];
}

/** Generates instances that were used in neither training nor tuning. Online instances get a history of their site. */
export function generateInstances(preset: string, instanceCount: number): BenchmarkInstance[] {
  return range(instanceCount).map((index) => {
    const scenario = generate(preset, 1, index);
    return {
      scenario,
      history: range(scenario.closes === 0 ? 0 : HISTORY_DAY_COUNT).map((dayIndex) =>
        generate(preset, 1, index, dayIndex + 1),
      ),
    };
  });
}

/** Reads the public uniform instances and HGS's costs. One vehicle is dispatched stop by stop, as in SOLO's paper. */
export function readUniformInstances(
  customerCount: number,
  instanceCount: number,
): { instances: BenchmarkInstance[]; hgsCosts: number[] } {
  type InstanceRecord = {
    depot: number[];
    customers: number[][];
    demands: number[];
    capacity: number;
    cost: { hgs: number };
  };
  const records: InstanceRecord[] = readFileSync(getDataPath("uniform", `cvrp${customerCount}.jsonl`), "utf8")
    .split("\n", instanceCount)
    .map((line) => JSON.parse(line));
  const instances = records.map(({ depot, customers, demands, capacity }): BenchmarkInstance => {
    const orders = customers.map(([x, y], index) => ({ id: `${index + 1}`, x, y, demand: demands[index] }));
    return {
      scenario: {
        format: 1,
        kind: "routing",
        closes: 0,
        loading: "bulk",
        depot: { x: depot[0], y: depot[1] },
        vehicles: [{ id: "van", capacity }],
        orders,
      },
    };
  });
  return { instances, hgsCosts: records.map(({ cost }) => cost.hgs) };
}

/** Returns the cost of each instance, by default at 100 ms per decision. Instances run in parallel, one per core. */
export async function measureCosts(
  instances: readonly BenchmarkInstance[],
  { policy, ...options }: PolicyConfig,
): Promise<number[]> {
  const { runs } = await compare(instances, { ...options, policies: [policy], hindsightDays: 0 });
  return runs.map((run) => {
    if ("failure" in run || run.unserved > 0)
      throw new Error(
        `${policy} on ${run.name}: ${"failure" in run ? run.failure.message : `${run.unserved} unserved`}`,
      );
    return run.cost;
  });
}

export const computeMeanCost = (costs: readonly number[]) => mean(costs, (cost) => cost);

/** Estimates the mean paired difference, in percent of the mean of `baselineCosts`. */
export function estimateGapPercent(costs: readonly number[], baselineCosts: readonly number[]): Estimate {
  const baselineMean = computeMeanCost(baselineCosts);
  return estimateMean(costs.map((cost, index) => (100 * (cost - baselineCosts[index])) / baselineMean));
}

export function formatEstimate({ mean: center, high }: Estimate, digitCount: number, positiveSign = ""): string {
  return `${center > 0 ? positiveSign : ""}${center.toFixed(digitCount)} ± ${((high ?? Number.NaN) - center).toFixed(digitCount)}`;
}
