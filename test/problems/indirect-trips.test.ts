import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { check, simulate } from "../../src/index.js";
import { assertProperty } from "../support/arbitraries.js";
import { buildOrder, buildRoutingScenario, getRoutes } from "../support/builders.js";

const RULES = ["random", "distance", "nearest", "savings", "sweep"];

/**
 * Builds a scenario whose place 0 is the depot. Each other place has an order with its name as id, and
 * `orderFields[id]`.
 */
function buildMatrixScenario(distance, fields = {}, orderFields = {}) {
  const places = distance.map((_, index) => "Dabcdef"[index]);
  const orders = places.slice(1).map((place) => ({ id: place, place, ...orderFields[place] }));
  return buildRoutingScenario({
    travel: { metric: "matrix", places, distance },
    depot: { place: "D" },
    orders,
    ...fields,
  });
}

/** Builds a matrix with distance 5 along a directed ring, and `otherLegDistance` for every other leg. */
const buildRing = (size, otherLegDistance) =>
  Array.from({ length: size }, (_, from) =>
    Array.from({ length: size }, (_, to) => (to === from ? 0 : to === (from + 1) % size ? 5 : otherLegDistance)),
  );

const buildShiftFields = (end) => ({ vehicles: [{ id: "van", shift: [0, end] }] });

async function simulateAndCheck(scenario, policy = "nearest") {
  const result = await simulate(scenario, { policy });
  expect(check(scenario, result).violations).toEqual([]);
  return result;
}

describe.each(RULES)("%s", (policy) => {
  test.each([
    ["parcel", 90],
    ["parcel", null],
    ["bulk", 90],
    ["bulk", null],
  ])("serves a one-way ring with %s loading where other legs are %s", async (loading, otherLegDistance) => {
    const scenario = buildMatrixScenario(buildRing(5, otherLegDistance), { loading, ...buildShiftFields(30) });
    const result = await simulateAndCheck(scenario, policy);
    expect([getRoutes(result), result.cost]).toEqual([[["a", "b", "c", "d"]], 25]);
  });

  test("does not serve an order alone if the return from another order requires it", async () => {
    const distance = [
      [0, 3, 1],
      [null, 0, 3],
      [1, null, 0],
    ];
    expect(getRoutes(await simulateAndCheck(buildMatrixScenario(distance), policy))).toEqual([["a", "b"]]);
  });
});

describe("unassigned reasons", () => {
  test("the reason of an impossible order states the lower bound over all routes", async () => {
    const { unassigned } = await simulateAndCheck(buildMatrixScenario(buildRing(3, 90), buildShiftFields(14)));
    const reason = "even the fastest route through other places returns only at 15, after the shift ends at 14";
    expect(unassigned).toEqual(["a", "b"].map((id) => ({ id, code: "impossible", reason })));
  });

  test("an order that a route through other stops might serve is not impossible", async () => {
    const scenario = buildMatrixScenario(buildRing(3, null), buildShiftFields(20), {
      b: { service: 4 },
      a: { service: 4 },
    });
    expect((await simulateAndCheck(scenario)).unassigned).toMatchObject([
      { code: "no-room", reason: expect.stringContaining('no direct leg back to the depot for its place "a"') },
      { code: "no-room", reason: expect.stringContaining('no direct leg from the depot for its place "b"') },
    ]);
  });

  test("the lower bound allows a bulk vehicle to be at the order's location at its release", async () => {
    const orders = [buildOrder("urgent", 30, { release: 40, window: [40, 45] })];
    expect((await simulateAndCheck(buildRoutingScenario({ loading: "bulk", orders }))).unassigned[0].code).toBe(
      "no-room",
    );
    expect((await simulateAndCheck(buildRoutingScenario({ orders }))).unassigned[0].code).toBe("impossible");
  });

  test("rounding can make an intermediate stop a shortcut", async () => {
    const orders = [buildOrder("far", 2.8, { window: [0, 2] }), buildOrder("halfway", 1.4)];
    const scenario = buildRoutingScenario({ travel: { metric: "euclidean", rounding: "nearest" }, orders });
    for (const policy of RULES)
      expect(getRoutes(await simulateAndCheck(scenario, policy))).toEqual([["halfway", "far"]]);
  });
});

describe("a disrupted vehicle", () => {
  test("keeps the stops from which the return requires later stops", async () => {
    const distance = buildRing(5, 90);
    distance[1][3] = 5;
    const disruptions = [{ type: "actual", id: "a", delay: 3 }];
    const scenario = buildMatrixScenario(
      distance,
      { ...buildShiftFields(40), disruptions },
      { b: { window: [0, 11] } },
    );
    const policy = ({ now, vehicles, waiting }) =>
      now === 0 ? { vehicle: vehicles[0], orders: waiting, thenReturn: true } : undefined;
    const result = await simulateAndCheck(scenario, policy);
    expect([getRoutes(result), result.metrics.overtime]).toEqual([[["a", "c", "d"]], 0]);
  });

  test.each([
    ["parcel", { type: "actual", id: "a", delay: 10 }],
    ["bulk", { type: "down", id: "van", at: 1, until: 11 }],
  ])("with %s loading takes the faster return route when both exceed the shift", async (loading, disruption) => {
    const scenario = buildMatrixScenario(buildRing(3, 90), {
      loading,
      ...buildShiftFields(20),
      disruptions: [disruption],
    });
    const result = await simulateAndCheck(scenario);
    expect([getRoutes(result), result.metrics.overtime]).toEqual([[["a", "b"]], 5]);
  });
});

function* listSequences(ids, prefix = []) {
  for (const id of ids.filter((otherId) => !prefix.includes(otherId))) {
    yield [...prefix, id];
    yield* listSequences(ids, [...prefix, id]);
  }
}

test("on matrices without the triangle inequality, the state and the rules agree with brute force", () => {
  const cellArbitrary = fc.oneof(fc.integer({ min: 0, max: 6 }), fc.constantFrom(40, null));
  const createArrayArbitrary = (item, length) => fc.array(item, { minLength: length, maxLength: length });
  const orderArbitrary = fc.record({
    demand: fc.nat(3),
    service: fc.nat(2),
    window: fc.tuple(fc.nat(8), fc.integer({ min: 8, max: 60 })),
  });
  const scenarioArbitrary = fc
    .tuple(
      createArrayArbitrary(createArrayArbitrary(cellArbitrary, 5), 5),
      createArrayArbitrary(orderArbitrary, 4),
      fc.constantFrom("parcel", "bulk"),
    )
    .map(([distance, [orderA, orderB, orderC, orderD], loading]) =>
      buildMatrixScenario(
        distance,
        { loading, vehicles: [{ id: "van", capacity: 7, shift: [0, 30] }] },
        { a: orderA, b: orderB, c: orderC, d: orderD },
      ),
    );
  return assertProperty(scenarioArbitrary, 80, async (scenario) => {
    const ids = scenario.orders.map(({ id }) => id);
    const feasibleTrips = [...listSequences(ids)].filter(
      (trip) =>
        check(scenario, {
          trips: [{ vehicle: "van", stops: trip.map((id) => ({ order: id })) }],
          unassigned: ids.filter((id) => !trip.includes(id)).map((id) => ({ id })),
        }).valid,
    );
    await simulate(scenario, {
      policy: (state) => {
        for (const trip of feasibleTrips) {
          const copy = state.copy();
          copy.dispatch({
            vehicle: copy.vehicles[0],
            orders: trip.map((id) => copy.findWaiting(id)),
            thenReturn: true,
          });
        }
      },
    });
    for (const policy of RULES) {
      const { unassigned, metrics } = await simulateAndCheck(scenario, policy);
      expect(metrics.served > 0).toBe(feasibleTrips.length > 0);
      for (const { id, code } of unassigned) if (code === "impossible") expect(feasibleTrips.flat()).not.toContain(id);
    }
  });
});
