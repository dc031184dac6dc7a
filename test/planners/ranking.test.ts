import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { check, simulate, solve } from "../../src/index.js";
import { getRankingKey } from "../../src/sim/results.js";
import { assertProperty } from "../support/arbitraries.js";
import { findBestRankingKey } from "../support/brute-force.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario, getRoutes } from "../support/builders.js";

const WEIGHTS = [0, 0.1, 0.25, 1, 1, 3, 100];
const seeds = fc.noShrink(fc.noBias(fc.integer({ min: 1, max: 1e9 })));

async function expectOptimum(scenario) {
  const expected = findBestRankingKey(scenario);
  const result = await solve(scenario, { work: 4000, threads: 1 });
  const actual = getRankingKey(result);
  expect(check(scenario, result).violations).toEqual([]);
  expect(actual.unservedWeight).toBeCloseTo(expected.unservedWeight, 9);
  expect(actual.unservedCount).toBe(expected.unservedCount);
  expect(actual.cost).toBeCloseTo(expected.cost, 6);
}

/** Generates a scenario whose legs are independently short, very long or unreachable. */
function generateMatrixScenario(seed) {
  const random = new Random(seed);
  const unitCount = random.between(1, 2);
  const places = range(7 - unitCount).map((index) => `p${index}`);
  const gapProbability = random.pick([0, 0.2, 0.5]);
  const drawLeg = () => (random.real() < 0.5 ? random.between(1, 5) : random.between(20, 60));
  const drawTable = () =>
    places.map((from) => places.map((to) => (from === to ? 0 : random.real() < gapProbability ? null : drawLeg())));
  const drawOptional = (value) => (random.real() < 0.4 ? value : undefined);
  const isWeighted = random.real() < 0.7;
  const hasTimes = random.real() < 0.7;
  const drawOptionalTime = (value) => (hasTimes ? drawOptional(value) : undefined);
  return buildRoutingScenario({
    loading: random.pick(["parcel", "bulk"]),
    depot: { place: "p0" },
    travel: {
      metric: "matrix",
      places,
      distance: drawTable(),
      duration: drawOptional(places.map((from) => places.map((to) => (from === to ? 0 : drawLeg())))),
    },
    vehicles: range(unitCount).map((index) => ({
      id: `v${index}`,
      capacity: drawOptional(random.between(3, 9)),
      maxTrips: drawOptional(1),
      fixedCost: drawOptional(10),
      reload: drawOptional(2),
      shift: hasTimes ? [0, random.between(15, 70)] : undefined,
    })),
    orders: places.slice(1).map((place) => ({
      id: place,
      place,
      demand: random.between(1, 4),
      weight: isWeighted ? random.pick(WEIGHTS) : 1,
      service: drawOptional(1),
      release: drawOptionalTime(random.below(10)),
      due: drawOptionalTime(random.below(30)),
      window: drawOptionalTime([random.below(10), random.between(10, 40)]),
    })),
    costs: { waiting: drawOptionalTime(0.5) },
  });
}

function generateShutdownScenario(seed) {
  const random = new Random(seed);
  const families = ["a", "b", "c"];
  const isWeighted = random.real() < 0.8;
  const machineCount = random.between(1, 2);
  return buildMachinesScenario({
    objective: random.pick(["weighted-flow-time", "weighted-tardiness", "makespan"]),
    machines: range(machineCount).map((index) => ({
      id: `m${index}`,
      family: "a",
      unavailable: [[random.between(15, 50), null]],
    })),
    setups: families.flatMap((from) =>
      families.filter((to) => to !== from).map((to) => ({ from, to, duration: random.pick([0, 2, 25]) })),
    ),
    jobs: range(7 - machineCount).map((index) => ({
      id: `j${index}`,
      release: random.pick([0, 0, 10]),
      family: random.pick(families),
      weight: isWeighted ? random.pick(WEIGHTS) : 1,
      duration: random.between(1, 25),
      due: random.between(5, 40),
    })),
  });
}

describe("weights", () => {
  const smallOrders = range(60).map((index) => buildOrder(`small${index}`, 1 + index / 60, { demand: 1 }));
  const buildSingleTruckScenario = (weight) =>
    buildRoutingScenario({
      vehicles: [{ id: "truck", capacity: 60, maxTrips: 1 }],
      orders: [...smallOrders, buildOrder("large", 9, { demand: 60, weight })],
    });
  const buildSingleShiftScenario = (weight) =>
    buildMachinesScenario({
      machines: [{ id: "m1", unavailable: [[60, null]] }],
      jobs: [
        ...range(60).map((index) => ({ id: `small${index}`, duration: 1 })),
        { id: "large", duration: 60, weight },
      ],
    });

  test.each([0, 2000])(
    "at work %i, one heavy item displaces many light ones only if it outweighs them",
    async (workUnits) => {
      for (const createScenario of [buildSingleTruckScenario, buildSingleShiftScenario]) {
        expect((await solve(createScenario(60.5), { work: workUnits })).metrics).toMatchObject({
          served: 1,
          unservedWeight: 60,
        });
        expect((await solve(createScenario(59.5), { work: workUnits })).metrics).toMatchObject({
          served: 60,
          unservedWeight: 59.5,
        });
        expect((await solve(createScenario(60), { work: workUnits })).metrics.served).toBe(60);
      }
    },
  );

  test("a distant heavy order displaces two light ones", async () => {
    const orders = [
      buildOrder("a", 1, { demand: 3 }),
      buildOrder("b", 2, { demand: 3 }),
      buildOrder("urgent", 8, { demand: 5, weight: 40 }),
    ];
    const scenario = buildRoutingScenario({ vehicles: [{ id: "van", capacity: 6, maxTrips: 1 }], orders });
    expect(getRoutes(await solve(scenario))).toEqual([["urgent"]]);
  });

  test("an order of weight 0 is served if it fits", async () => {
    const { unassigned } = await solve(
      buildRoutingScenario({ orders: [buildOrder("near", 1), buildOrder("far", 500, { weight: 0 })] }),
      {
        work: 100,
      },
    );
    expect(unassigned).toEqual([]);
  });

  test("with insufficient capacity, the served weight exceeds 0.99 of the fractional knapsack bound", async () => {
    const random = new Random(7);
    const orders = range(120).map((index) => ({
      id: `o${index}`,
      x: random.below(100),
      y: random.below(100),
      demand: random.between(1, 40),
      weight: random.between(1, 20),
    }));
    let remainingCapacity = 4 * 200;
    let upperBound = 0;
    for (const { demand, weight } of orders.toSorted(
      (first, second) => second.weight / second.demand - first.weight / first.demand,
    )) {
      upperBound += weight * Math.min(1, remainingCapacity / demand);
      remainingCapacity = Math.max(0, remainingCapacity - demand);
    }
    const scenario = buildRoutingScenario({ vehicles: [{ id: "van", count: 4, capacity: 200, maxTrips: 1 }], orders });
    const { metrics } = await solve(scenario, { work: 60_000, threads: 1 });
    const totalWeight = orders.reduce((total, { weight }) => total + weight, 0);
    expect(totalWeight - metrics.unservedWeight).toBeGreaterThan(0.99 * upperBound);
  });

  test.each(["attention", "nlns"])("%s rejects a fleet whose maxTrips may leave orders unserved", async (planner) => {
    await expect(solve(buildSingleTruckScenario(100), { planner, work: 10 })).rejects.toThrow(
      /a limit on the number of trips/,
    );
  });

  test("on machines that become permanently unavailable, the search matches brute force", () =>
    assertProperty(seeds, 100, (seed) => expectOptimum(generateShutdownScenario(seed))));
});

describe("matrices that violate the triangle inequality", () => {
  const buildRingScenario = (orderCount, otherLegDistance) => {
    const places = range(orderCount + 1).map((index) => `p${index}`);
    const getLegDistance = (from, to) => (from === to ? 0 : to === (from + 1) % places.length ? 3 : otherLegDistance);
    return buildRoutingScenario({
      depot: { place: "p0" },
      travel: {
        metric: "matrix",
        places,
        distance: places.map((_, from) => places.map((_, to) => getLegDistance(from, to))),
      },
      vehicles: [{ id: "van", shift: [0, 3 * places.length + 5] }],
      orders: places.slice(1).map((place) => ({ id: place, place })),
    });
  };

  test.each([
    [2, 500],
    [2, null],
    [80, 500],
    [80, null],
  ])("a one-way ring of %i orders, with other legs of %s, is one trip", async (orderCount, otherLegDistance) => {
    const scenario = buildRingScenario(orderCount, otherLegDistance);
    const expected = [scenario.orders.map(({ id }) => id)];
    for (const workUnits of [0, 300]) {
      const result = await solve(scenario, { work: workUnits });
      expect(getRoutes(result)).toEqual(expected);
      expect(result.cost).toBe(3 * (orderCount + 1));
      expect(getRoutes(await simulate(scenario, { policy: "reopt", work: workUnits }))).toEqual(expected);
    }
  });

  test("the search matches brute force", () =>
    assertProperty(seeds, 60, (seed) => expectOptimum(generateMatrixScenario(seed))));
});
