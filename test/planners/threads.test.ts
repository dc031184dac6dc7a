import { expect, test } from "vitest";
import { check, generate, POLICY_NAMES, simulate, solve } from "../../src/index.js";
import { omitTiming } from "../support/builders.js";

test.each([
  ["cvrp-600", 400_000],
  ["machines-offline-80", 20_000],
])("solving %s with a counted budget gives the same result at any thread count", async (preset, workUnits) => {
  const scenario = generate(preset);
  const [serialResult, parallelResult] = [
    await solve(scenario, { work: workUnits, threads: 1, seed: 7 }),
    await solve(scenario, { work: workUnits, threads: 3, seed: 7 }),
  ];
  expect(omitTiming(parallelResult)).toEqual(omitTiming(serialResult));
  expect(check(scenario, parallelResult).violations).toEqual([]);
});

test.each([
  ["machines", "machines-varied-25"],
  ["routing", "routing-online-waiting-20"],
])("every %s policy gives the same result at any thread count", async (kind, preset) => {
  for (const policy of POLICY_NAMES[kind]) {
    const runPolicy = async (threadCount) =>
      omitTiming(await simulate(generate(preset, 3), { policy, work: 400, seed: 2, threads: threadCount }));
    expect(await runPolicy(3)).toEqual(await runPolicy(1));
  }
});

test("different seeds give different costs", async () => {
  const computeCost = async (seed) => (await solve(generate("cvrp-100"), { work: 2000, seed })).cost;
  expect(await computeCost(1)).not.toBe(await computeCost(2));
});

test.each(["cvrp-600", "routing-varied-400", "machines-tardiness-200"])(
  "a timed search of %s on several threads gives a valid plan",
  async (preset) => {
    const scenario = generate(preset);
    expect(check(scenario, await solve(scenario, { timeMs: 1500, threads: 2 })).violations).toEqual([]);
  },
);

test("an aborted search returns its best plan so far", async () => {
  const controller = new AbortController();
  const scenario = generate("cvrp-200");
  const result = await solve(scenario, { work: 1e12, signal: controller.signal, onProgress: () => controller.abort() });
  expect(check(scenario, result)).toMatchObject({ valid: true, served: 200 });
});
