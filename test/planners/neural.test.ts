import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { generatePublishedDataset } from "../../bench/neural-datasets.js";
import { toRoutingProblem } from "../../src/agents/fleet.js";
import { Budget } from "../../src/core/budget.js";
import { mean, range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { check, generate, parseScenario, simulate, solve, solveBatch } from "../../src/index.js";
import { FREE_START } from "../../src/planners/neural/contracts.js";
import { runAdaptationStep } from "../../src/planners/neural/decoding/active-search.js";
import {
  createFullAdaptation,
  createKeyAdaptation,
  createLayerAdaptation,
  createTableAdaptation,
} from "../../src/planners/neural/decoding/adaptations.js";
import { DecodingRun } from "../../src/planners/neural/decoding/decoding-run.js";
import { NetworkSet } from "../../src/planners/neural/models.js";
import { DECODE_NAMES } from "../../src/planners/neural/names.js";
import { TourInstance } from "../../src/planners/neural/tours/instance.js";
import { ProblemData } from "../../src/planners/neural/tours/problem-data.js";
import { assertProperty } from "../support/arbitraries.js";
import {
  buildOrder,
  buildRoutingScenario,
  createTempDirectory,
  DATA_DIRECTORY,
  hasData,
  omitTiming,
  ROOT,
  runCli,
} from "../support/builders.js";

const createTempFile = createTempDirectory();
const generateScenarios = (preset, count) => range(count).map((index) => generate(preset, 11, index));
const computeMeanCost = (results) => mean(results, ({ cost }) => cost);
function expectCompleteSolution(scenario, result) {
  expect(check(scenario, result)).toMatchObject({ violations: [], unserved: 0 });
}

describe.each(["cvrp-60", "tsp-80", "flowshop-15"])("on %s", (preset) => {
  const scenarios = generateScenarios(preset, 3);
  test.each(DECODE_NAMES.slice(1))("%s improves on greedy", async (decode) => {
    const greedyResults = await solveBatch(scenarios, { planner: "attention", decode: "greedy" });
    const results = await solveBatch(scenarios, { planner: "attention", decode, work: 600 });
    for (const [index, result] of results.entries()) {
      expectCompleteSolution(scenarios[index], result);
      if (result.kind === "routing") expect(result.cost).toBeLessThanOrEqual(greedyResults[index].cost + 1e-9);
    }
    expect(computeMeanCost(results)).toBeLessThan(computeMeanCost(greedyResults));
  });
});

test.each(DECODE_NAMES)("%s with a counted budget gives the same plan alone and in a batch", async (decode) => {
  const scenarios = [generate("cvrp-12", 3), generate("cvrp-17", 3)];
  const options = { planner: "attention", decode, work: 500 };
  const [, batchResult] = await solveBatch(scenarios, options);
  expect(omitTiming(batchResult)).toEqual(omitTiming(await solve(scenarios[1], { ...options, threads: 1 })));
});

describe("active search", () => {
  const adaptationsByName = {
    "eas-lay": createLayerAdaptation,
    "eas-emb": createKeyAdaptation,
    "eas-tab": createTableAdaptation,
    "active-search": createFullAdaptation,
  };
  test.each(Object.keys(adaptationsByName))(
    "%s lowers the cost of the best tenth of its samples, and changes only its own weights",
    async (name) => {
      const network = (await NetworkSet.load(["cvrp"], {})).get("cvrp").clone();
      const instance = new TourInstance(
        new ProblemData(toRoutingProblem(parseScenario(generate("cvrp-80", 5)))),
        false,
        true,
      );
      const decodingRun = new DecodingRun(network, [
        { instance, budget: Budget.fromLimit({ work: 1e9 }), random: new Random(1) },
      ]);
      await decodingRun.runGreedy();
      const encodedBatch = decodingRun.encodeBatch(0, 2);
      const adaptation = await adaptationsByName[name](encodedBatch);
      const snapshotParameters = () => ({
        weights: Object.values(network.parameters.matrices).map((matrix) => String(matrix.dataSync())),
        tables: Object.values(encodedBatch.decoder.tables).map((table) => String(table.dataSync())),
        adaptationValues: String(adaptation.values),
      });
      const sampleMeanCost = async () => {
        const plans = range(200).map((index) => encodedBatch.decoder.batch.createSolution(index % 2, FREE_START));
        await encodedBatch.decoder.completeSolutions(plans, adaptation.selectOption);
        return computeMeanCost(plans.sort((first, second) => first.cost - second.cost).slice(0, 20));
      };
      const [initialParameters, initialCost] = [snapshotParameters(), await sampleMeanCost()];
      for (const _ of range(30)) await runAdaptationStep(decodingRun, encodedBatch, adaptation);
      const finalParameters = snapshotParameters();

      expect(await sampleMeanCost()).toBeLessThan(0.995 * initialCost);
      const changedKeys = Object.keys(initialParameters).filter(
        (key) => String(initialParameters[key]) !== String(finalParameters[key]),
      );
      expect(changedKeys).toEqual(
        { "eas-tab": [], "active-search": ["weights", "tables", "adaptationValues"] }[name] ?? ["adaptationValues"],
      );
      const { width } = network.architecture;
      const expectedSizes = { "eas-lay": 2 * width * (width + 1), "eas-emb": 2 * 81 * width, "eas-tab": 0 };
      expect(adaptation.values).toHaveLength(expectedSizes[name] ?? network.weights.length);
    },
  );

  test("does not modify the bundled network", async () => {
    const scenario = generate("cvrp-30", 2);
    const solveGreedily = async () => omitTiming(await solve(scenario, { planner: "attention", decode: "greedy" }));
    const initialResult = await solveGreedily();
    await solve(scenario, { planner: "attention", decode: "active-search", work: 2000 });
    expect(await solveGreedily()).toEqual(initialResult);
  });
});

test("nlns improves with work, alone and in batch mode, and is deterministic", async () => {
  const scenarios = generateScenarios("cvrp-50", 4);
  const solveSeparately = (workUnits) =>
    Promise.all(scenarios.map((scenario) => solve(scenario, { planner: "nlns", work: workUnits })));
  const [initialResults, annealedResults, batchResults] = [
    await solveSeparately(0),
    await solveSeparately(1500),
    await solveBatch(scenarios, { planner: "nlns", work: 300 }),
  ];
  for (const [index, scenario] of scenarios.entries())
    for (const results of [initialResults, annealedResults, batchResults])
      expectCompleteSolution(scenario, results[index]);
  expect(Math.max(computeMeanCost(annealedResults), computeMeanCost(batchResults))).toBeLessThan(
    0.88 * computeMeanCost(initialResults),
  );
  expect((await solveSeparately(1500)).map(omitTiming)).toEqual(annealedResults.map(omitTiming));
});

describe.each(["attention", "nlns"])("%s", (planner) => {
  const pointArbitrary = fc.record({ x: fc.integer({ min: -3, max: 3 }), y: fc.integer({ min: 0, max: 3 }) });
  const orderArbitrary = fc.record({
    place: pointArbitrary,
    demand: fc.constantFrom(0, 0.1, 0.2, 0.3, 0.4),
    release: fc.integer({ min: 0, max: 20 }),
  });
  const scenarios = fc
    .record({
      loading: fc.constantFrom("parcel", "bulk"),
      metric: fc.constantFrom("euclidean", "haversine"),
      vehicle: fc.record({
        count: fc.integer({ min: 1, max: 3 }),
        capacity: fc.constantFrom(0.3, 1, undefined),
        fixedCost: fc.constantFrom(0, 5),
      }),
      orders: fc.array(orderArbitrary, { maxLength: 14, size: "max" }),
    })
    .map(({ loading, metric, vehicle, orders }) => {
      const toLocation = ({ x, y }) => (metric === "euclidean" ? { x, y } : { lon: x / 100, lat: y / 100 });
      return buildRoutingScenario({
        loading,
        travel: { metric },
        depot: toLocation({ x: 0, y: 0 }),
        vehicles: [{ id: "van", ...vehicle }],
        orders: orders.map(({ place, ...fields }, index) => ({ id: `o${index}`, ...toLocation(place), ...fields })),
      });
    });

  test("serves all feasible orders, offline and online, with any fleet, duplicate locations and decimal loads", () =>
    assertProperty(scenarios, 120, async (scenario) => {
      const oversizedCount = scenario.orders.filter(({ demand }) => demand > scenario.vehicles[0].capacity).length;
      for (const result of [
        await solve(scenario, { planner, work: 50 }),
        await simulate(scenario, { policy: "reopt", planner, work: 50 }),
      ])
        expect(check(scenario, result)).toMatchObject({ violations: [], unserved: oversizedCount });
    }));

  test("reaches a similar cost with scaled coordinates and with a travel matrix", async () => {
    const baseScenario = generate("cvrp-30", 4);
    const transformPoint = (point) => ({ ...point, x: 5000 + 900 * point.x, y: 900 * point.y - 77 });
    const points = [baseScenario.depot, ...baseScenario.orders];
    const matrixScenario = {
      ...baseScenario,
      travel: {
        metric: "matrix",
        places: points.map((_, index) => `p${index}`),
        distance: points.map((from) => points.map((to) => Math.hypot(from.x - to.x, from.y - to.y))),
      },
      depot: { place: "p0" },
      orders: baseScenario.orders.map(({ id, demand }, index) => ({ id, demand, place: `p${index + 1}` })),
    };
    const computeCost = async (scenario) => (await solve(scenario, { planner, work: 2000 })).cost;
    const referenceCost = (await solve(baseScenario, { work: 20_000 })).cost;
    expect(
      await computeCost({
        ...baseScenario,
        depot: transformPoint(baseScenario.depot),
        orders: baseScenario.orders.map(transformPoint),
      }),
    ).toBeLessThan(1.04 * 900 * referenceCost);
    expect(await computeCost(matrixScenario)).toBeLessThan(1.04 * referenceCost);
  });

  test.each([
    ["window", { orders: [buildOrder("a", 1, { window: [0, 9] })] }],
    ["due", { orders: [buildOrder("a", 1, { due: 9 })] }],
    [
      "skills",
      {
        vehicles: [{ id: "van" }, { id: "cold", skills: ["cold"] }],
        orders: [buildOrder("a", 1, { skills: ["cold"] })],
      },
    ],
    ["shift", { vehicles: [{ id: "van", shift: [0, 99] }], orders: [buildOrder("a", 1)] }],
    [
      "capacity",
      {
        vehicles: [
          { id: "van", capacity: 1 },
          { id: "lorry", capacity: 2 },
        ],
        orders: [buildOrder("a", 1)],
      },
    ],
    [
      "maxTrips",
      {
        vehicles: [{ id: "van", capacity: 1, maxTrips: 1 }],
        orders: [buildOrder("a", 1, { demand: 1 }), buildOrder("b", 2, { demand: 1 })],
      },
    ],
  ])("rejects %s with an error that names the field", async (name, fields) => {
    const message = `${name}: the planner ${planner} does not support`;
    await expect(solve(buildRoutingScenario(fields), { planner })).rejects.toThrow(message);
    await expect(simulate(buildRoutingScenario(fields), { policy: "reopt", planner })).rejects.toThrow(message);
  });

  test("returns a complete plan when aborted or with timeMs 0", async () => {
    const scenario = generate("cvrp-50");
    expectCompleteSolution(scenario, await solve(scenario, { planner, timeMs: 0 }));
    const decode = planner === "attention" ? "sample" : undefined;
    expectCompleteSolution(
      scenario,
      await solve(scenario, { planner, decode, timeMs: 1e8, signal: AbortSignal.timeout(200) }),
    );
  });
});

test("a model for another problem or a corrupt model is rejected with an error that names the cause", async () => {
  const getModelPath = (name) => join(ROOT, `models/${name}.safetensors`);
  const solveWithModel = (path) => solve(generate("cvrp-20"), { planner: "attention", model: path });
  await expect(solveWithModel(getModelPath("tsp"))).rejects.toThrow(
    "is a network for tsp; expected a network for cvrp",
  );
  await expect(solveWithModel(getModelPath("nlns"))).rejects.toThrow("is a network for nlns");
  await expect(solveWithModel(getModelPath("routing"))).rejects.toThrow("is not a network for the planners");
  const bytes = readFileSync(getModelPath("cvrp"));
  bytes[bytes.length - 4] ^= 1;
  await expect(solveWithModel(createTempFile("flipped.safetensors", bytes))).rejects.toThrow(
    "do not match their checksum",
  );
  await expect(solve(generate("cvrp-20"), { decode: "beam" })).rejects.toThrow("decode is for the planner attention");
});

test("solve --batch keeps the order of scenarios and planners", () => {
  const path = createTempFile(
    "scenarios.jsonl",
    generateScenarios("cvrp-10", 3)
      .map((scenario) => JSON.stringify(scenario))
      .join("\n"),
  );
  const runSolveCommand = (...args) =>
    runCli("solve", path, "--planner", "attention,savings", "--decode", "beam", "--work", "99", "--json", ...args)
      .json()
      .map(omitTiming);
  expect(runSolveCommand("--batch", "2")).toEqual(runSolveCommand());
});

describe.skipIf(!hasData)("with public data", () => {
  const solveWithPublishedModel = (scenarios, name) =>
    solveBatch(scenarios, {
      planner: "attention",
      decode: "greedy",
      model: join(DATA_DIRECTORY, `attention-model/${name}.safetensors`),
    });

  test.each([
    [50, [11.591, 10.2568, 11.5638, 11.1273, 12.9484]],
    [100, [15.4513, 15.6416, 15.3309, 15.8496, 20.2658]],
  ])("the authors' weights give the reference costs on CVRP%i", async (size, expectedCosts) => {
    const results = await solveWithPublishedModel(generatePublishedDataset("cvrp", size, 5), `cvrp${size}`);
    expect(results.map(({ cost }) => cost)).toEqual(expectedCosts.map((cost) => expect.closeTo(cost, 3)));
  });

  test("the authors' weights give a mean cost of about 5.80 on TSP50", async () => {
    expect(
      computeMeanCost(await solveWithPublishedModel(generatePublishedDataset("tsp", 50, 300), "tsp50")),
    ).toBeCloseTo(5.8, 1);
  });

  test.each([
    ["cvrplib/X-n101-k25.vrp", "attention", 27_591],
    ["cvrplib/X-n101-k25.vrp", "nlns", 27_591],
    ["tsplib/kroA100.tsp", "attention", 21_282],
    ["tsplib/gr120.tsp", "attention", 6942],
  ])("on %s, %s is within 10 percent of the best known cost", (path, planner, bestKnownCost) => {
    const [{ cost, unassigned }] = runCli(
      "solve",
      join(DATA_DIRECTORY, path),
      "--planner",
      planner,
      "--work",
      "3000",
      "--json",
    ).json();
    expect(unassigned).toEqual([]);
    expect(cost / bestKnownCost).toBeGreaterThanOrEqual(1);
    expect(cost / bestKnownCost).toBeLessThan(1.1);
  });
});
