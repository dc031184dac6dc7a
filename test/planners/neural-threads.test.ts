import { join } from "node:path";
import { beforeAll, beforeEach, expect, test, vi } from "vitest";
import { range } from "../../src/core/lists.js";
import { check, generate, simulate, solve, solveBatch } from "../../src/index.js";
import { savePlannerModel } from "../../src/nn/planning/planner-file.js";
import { readPlannerFile } from "../../src/planners/neural/models.js";
import { getNeuralPool } from "../../src/planners/neural/sharding/strategy.js";
import { WorkerPool } from "../../src/planners/worker-pool.js";
import { createTempDirectory, omitTiming, ROOT } from "../support/builders.js";

const createTempFile = createTempDirectory();
const runBatchesSpy = vi.spyOn(WorkerPool.prototype, "runBatches");
const generateScenarios = (preset, count) => range(count).map((index) => generate(preset, 21, index));

beforeAll(() => Promise.all([2, 3].map((threadCount) => getNeuralPool(threadCount).waitUntilReady())));
beforeEach(() => void runBatchesSpy.mockClear());

async function expectSameResults(scenarios, options) {
  const solveOn = async (threads) => (await solveBatch(scenarios, { ...options, threads })).map(omitTiming);
  const serialResults = await solveOn(1);
  expect(runBatchesSpy).not.toHaveBeenCalled();
  for (const threadCount of [2, 3]) expect(await solveOn(threadCount)).toEqual(serialResults);
  expect(runBatchesSpy).toHaveBeenCalledTimes(2);
  return serialResults;
}

// Many rollouts of a TSP or a flow shop have equal costs, so these also check which of them is kept.
test.each([
  ["cvrp-45", { timeMs: 100_000 }],
  ["cvrp-45", { work: 1 }],
  ["tsp-104", { work: 1000 }],
  ["flowshop-15", { work: 300 }],
])("pomo on one %s with %o gives the same plan on 1, 2 and 3 threads", async (preset, limit) => {
  await expectSameResults(generateScenarios(preset, 1), { planner: "attention", ...limit });
});

test.each([
  ["cvrp-12", 4, { planner: "attention", decode: "pomo", work: 200 }],
  ["cvrp-12", 4, { planner: "attention", decode: "eas-emb", work: 250 }],
  ["flowshop-6", 4, { planner: "attention", decode: "sample", work: 40 }],
  ["cvrp-20", 33, { planner: "nlns", work: 10 }],
])("a batch of %s (%i) with %o gives the same plans on 1, 2 and 3 threads", async (preset, count, options) => {
  await expectSameResults(generateScenarios(preset, count), options);
});

test("reopt with pomo makes the same decisions on 1 and 2 threads", async () => {
  const scenario = generate("cvrp-42", 4);
  const simulateOn = async (threads) =>
    omitTiming(await simulate(scenario, { policy: "reopt", planner: "attention", work: 400, threads }));
  expect(await simulateOn(2)).toEqual(await simulateOn(1));
  expect(runBatchesSpy).toHaveBeenCalled();
});

test("workers use the weights of the model option, also after the file changes", async () => {
  const { model } = await readPlannerFile(join(ROOT, "models/cvrp.safetensors"));
  const path = createTempFile("scaled.safetensors");
  const costs: number[] = [];
  for (const factor of [0.5, -1]) {
    await savePlannerModel(path, { ...model, weights: model.weights.map((weight) => factor * weight) }, {});
    runBatchesSpy.mockClear();
    const options = { planner: "attention", decode: "beam", work: 2, model: path };
    costs.push((await expectSameResults(generateScenarios("cvrp-25", 2), options))[1].cost);
  }
  expect(costs[0]).not.toBe(costs[1]);
});

test("a timed run of one instance returns the best plan of its independent runs", async () => {
  const scenario = generate("cvrp-60", 2);
  const result = await solve(scenario, { planner: "nlns", timeMs: 300, threads: 3 });
  const candidates = (await runBatchesSpy.mock.results[0].value).flat();
  expect(new Set(candidates.map(({ cost }) => cost)).size).toBeGreaterThan(1);
  expect(result.cost).toBeCloseTo(Math.min(...candidates.map(({ cost }) => cost)), 6);
  expect(check(scenario, result)).toMatchObject({ violations: [], unserved: 0 });
});

test("an abort stops the workers, and a concurrent call does not wait for them", async () => {
  const scenario = generate("cvrp-200", 2);
  const controller = new AbortController();
  const options = { planner: "nlns", threads: 2 };
  const longRun = solve(scenario, { ...options, timeMs: 1e9, signal: controller.signal });
  await vi.waitUntil(() => runBatchesSpy.mock.calls.length > 0, 60_000);
  const concurrentResult = await solve(scenario, { ...options, timeMs: 100 });
  controller.abort();
  for (const result of [concurrentResult, await longRun])
    expect(check(scenario, result)).toMatchObject({ violations: [], unserved: 0 });
});
