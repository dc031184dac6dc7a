// Each test is a minimal reproduction of a bug that was reported for another solver.
import { expect, test } from "vitest";
import { range } from "../src/core/lists.js";
import { Random } from "../src/core/random.js";
import { check, POLICY_NAMES, parseScenario, readScenarios, simulate, solve } from "../src/index.js";
import {
  buildMachinesScenario,
  buildOrder,
  buildRoutingScenario,
  createTempDirectory,
  getRoutes,
  omitTiming,
  runCli,
} from "./support/builders.js";

const getTempPath = createTempDirectory();

async function assertForAllPolicies(scenario, assertResult) {
  for (const policy of POLICY_NAMES[scenario.kind]) {
    const result = await simulate(scenario, { policy, work: 200 });
    expect(check(scenario, result).violations).toEqual([]);
    assertResult(result);
  }
}

test("decimals are not truncated, and floating-point error does not exceed a capacity", async () => {
  const buildLoadScenario = (capacity, demands) =>
    buildRoutingScenario({
      vehicles: [{ id: "van", capacity }],
      orders: demands.map((demand, index) => buildOrder(`o${index}`, 1, { demand })),
    });
  await assertForAllPolicies(buildLoadScenario(1.5, [0.8, 0.8, 0.8]), ({ trips }) => expect(trips).toHaveLength(3));
  await assertForAllPolicies(buildLoadScenario(0.3, [0.1, 0.2]), ({ trips }) => expect(trips).toHaveLength(1));
  expect((await solve(buildLoadScenario(0.3, [0.1, 0.2]), { work: 100 })).trips).toHaveLength(1);
});

test("a new order is assigned to the idle van when the other is full", () => {
  const vehicles = [
    { id: "A", capacity: 2, maxTrips: 1 },
    { id: "B", capacity: 2, shift: [1, 100] },
  ];
  const window = [0, 12];
  const orders = [
    buildOrder("one", 10, { demand: 1, window }),
    buildOrder("two", 10, { demand: 1, window }),
    buildOrder("three", 5, { demand: 1, release: 3, window }),
  ];
  return assertForAllPolicies(
    buildRoutingScenario({ closes: 3, vehicles, orders }),
    ({ trips, unassigned, policy }) => {
      expect(unassigned).toEqual([]);
      if (policy === "reopt") expect(trips.at(-1)).toMatchObject({ vehicle: "B", stops: [{ order: "three" }] });
    },
  );
});

test("no order is lost or duplicated in 100 replanning steps", async () => {
  // Each outage of the scooter is an event that forces replanning while the van is on its trip.
  const disruptions = range(100).map((index) => ({
    type: "down",
    id: "scooter",
    at: 0.1 + index / 10,
    until: 0.15 + index / 10,
  }));
  const vehicles = [
    { id: "van", capacity: 2, maxTrips: 1 },
    { id: "scooter", capacity: 0.5 },
  ];
  const scenario = buildRoutingScenario({
    loading: "bulk",
    vehicles,
    orders: range(5).map((index) => buildOrder(`o${index}`, 20 + index, { demand: 1 })),
    disruptions,
  });
  const result = await simulate(scenario, { policy: "reopt", work: 50 });
  expect(result.timing.decisions).toBeGreaterThan(100);
  expect(check(scenario, result)).toMatchObject({ valid: true, served: 2, unserved: 3 });
});

test("with no work to reassign, a decision does not use its 24-hour time limit", async () => {
  const scenario = buildMachinesScenario({
    machines: [{ id: "m1" }, { id: "m2" }],
    jobs: [
      { id: "a", duration: 9 },
      { id: "b", duration: 9 },
    ],
    disruptions: [{ type: "cancel", id: "a", at: 1 }],
  });
  const result = await simulate(scenario, { timeMs: 86_400_000 });
  expect([result.cost, result.timing.decisions]).toEqual([18, 1]);
});

test("a timeout gives a valid partial plan, with the remaining orders marked out-of-time", async () => {
  const random = new Random(1);
  const orders = range(200).map((index) => {
    const windowStart = random.between(100, 900);
    return {
      id: `o${index}`,
      x: random.below(50),
      y: random.below(50),
      service: 10,
      window: [windowStart, windowStart + 10],
    };
  });
  const scenario = buildRoutingScenario({ vehicles: [{ id: "van", count: 8, maxTrips: 1 }], orders });
  const result = await solve(scenario, { timeMs: 1 });
  expect(check(scenario, result).violations).toEqual([]);
  expect(result.metrics.served).toBeGreaterThan(0);
  expect(result.unassigned.map(({ code }) => code)).toContain("out-of-time");
});

test("with shifts too short for all stops, the search terminates and marks the remaining orders no-room", async () => {
  const orders = range(15).map((index) => buildOrder(`o${index}`, 1, { service: 10 }));
  const scenario = buildRoutingScenario({ vehicles: [{ id: "van", count: 3, shift: [0, 35] }], orders });
  const result = await solve(scenario, { timeMs: 1000 });
  expect(check(scenario, result)).toMatchObject({ valid: true, served: 9, unserved: 6 });
  expect(new Set(result.unassigned.map(({ code }) => code))).toEqual(new Set(["no-room"]));
});

test("an order is assigned to the only van with the required skill", async () => {
  const vehicles = [
    { id: "one", skills: ["crane"] },
    { id: "others", count: 2, skills: ["cold"] },
  ];
  const orders = [
    ...range(30).map((index) => buildOrder(`o${index}`, index, { skills: ["cold"] })),
    buildOrder("J", 7, { skills: ["crane"] }),
  ];
  const expectOnVanOne = ({ trips }) =>
    expect(getRoutes({ trips: trips.filter(({ vehicle }) => vehicle === "one") })).toEqual([["J"]]);
  await assertForAllPolicies(buildRoutingScenario({ vehicles, orders }), expectOnVanOne);
  expectOnVanOne(await solve(buildRoutingScenario({ vehicles, orders }), { work: 500 }));
});

test("the error for a misspelled key includes its path and a suggestion", () => {
  expect(() => parseScenario(buildRoutingScenario({ vehicles: [{ id: "van", shifts: [0, 9] }] }))).toThrow(
    'vehicles[0].shifts: unknown key "shifts"; did you mean "shift"?',
  );
});

test("an unreachable location does not prevent serving the other orders", () => {
  const distance = [
    [0, 1, 1, null],
    [1, 0, 1, null],
    [1, 1, 0, null],
    [null, null, null, null],
  ];
  const travel = { metric: "matrix", places: ["depot", "a", "b", "island"], distance };
  const scenario = buildRoutingScenario({
    travel,
    depot: { place: "depot" },
    orders: ["a", "b", "island"].map((id) => ({ id, place: id })),
  });
  return assertForAllPolicies(scenario, ({ metrics, unassigned }) => {
    expect(metrics.served).toBe(2);
    expect(unassigned).toMatchObject([{ id: "island", reason: expect.stringContaining("unreachable") }]);
  });
});

test.each(["1 2 3 4 5 6", "1\n2 3\n4 5 6", "1 2 3 4\n5 6"])(
  "a triangular matrix is parsed independently of line breaks: %j",
  async (matrixText) => {
    const text = `TYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: LOWER_ROW\nEDGE_WEIGHT_SECTION\n${matrixText}\nEOF`;
    const [{ scenario }] = await readScenarios(getTempPath("lower.tsp", text));
    expect(scenario.travel.distance).toEqual([
      [0, 1, 2, 4],
      [1, 0, 3, 5],
      [2, 3, 0, 6],
      [4, 5, 6, 0],
    ]);
  },
);

test.each([
  [[], "nearest", 6],
  [["--rounding", "none"], "none", 5],
])("the rounding rule is printed and can be set: %j", (flags, rounding, cost) => {
  const path = getTempPath("half.vrp", "DIMENSION: 2\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 2.5 0\n");
  expect(runCli("solve", path, "--json", ...flags).json()).toMatchObject([{ cost, rounding }]);
  expect(runCli("solve", path, ...flags).stdout).toContain(`(${rounding})`);
});

test("scenarios with no work, with one order, and with all initial orders cancelled are valid", async () => {
  for (const emptyScenario of [buildRoutingScenario({}), buildMachinesScenario({})]) {
    await assertForAllPolicies(emptyScenario, ({ cost }) => expect(cost).toBe(0));
    expect((await solve(emptyScenario)).cost).toBe(0);
  }
  await assertForAllPolicies(buildRoutingScenario({ orders: [buildOrder("only", 1)] }), ({ trips }) =>
    expect(trips).toHaveLength(1),
  );
  const cancelledOrders = range(3).map((index) => buildOrder(`old${index}`, 1));
  const emptiedScenario = buildRoutingScenario({
    vehicles: [{ id: "van", shift: [5, 100] }],
    orders: [...cancelledOrders, ...range(3).map((index) => buildOrder(`new${index}`, 1, { release: 9 }))],
    disruptions: cancelledOrders.map(({ id }) => ({ type: "cancel", id, at: 2 })),
  });
  await assertForAllPolicies(emptiedScenario, ({ cancelled, metrics }) =>
    expect([cancelled.length, metrics.served]).toEqual([3, 3]),
  );
});

test("tie-breaking does not depend on the thread count", async () => {
  const orders = [
    [1, 1],
    [1, -1],
    [-1, -1],
    [-1, 1],
  ].map(([x, y], index) => ({ id: `o${index}`, x, y, demand: 1 }));
  const solveWithThreads = async (threadCount) =>
    omitTiming(
      await solve(buildRoutingScenario({ vehicles: [{ id: "van", count: 4, capacity: 2 }], orders }), {
        work: 5000,
        threads: threadCount,
      }),
    );
  expect(await solveWithThreads(4)).toEqual(await solveWithThreads(1));
});
