import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { check, simulate, solve } from "../../src/index.js";
import { assertProperty } from "../support/arbitraries.js";
import { findBestRankingKey } from "../support/brute-force.js";
import { buildRoutingScenario } from "../support/builders.js";

/**
 * Returns a directed ring through the depot `p0`. Every other leg has the length `detour`, or is unreachable if null.
 */
function createRing(legs, detour, fields = {}) {
  const places = range(legs.length).map((index) => `p${index}`);
  const getDistance = (from, to) => (from === to ? 0 : to === (from + 1) % legs.length ? legs[from] : detour);
  return buildRoutingScenario({
    depot: { place: "p0" },
    travel: { metric: "matrix", places, distance: legs.map((_, from) => legs.map((_, to) => getDistance(from, to))) },
    vehicles: [{ id: "van", shift: [0, 50] }],
    orders: places
      .slice(1)
      .toReversed()
      .map((place) => ({ id: place, place })),
    ...fields,
  });
}

/** Up to three weighted orders, all released at time 0, on a matrix whose legs are short or exceed the shift. */
const nonMetricScenarios = fc
  .record({
    distance: fc.array(fc.array(fc.constantFrom(2, 5, 9, 70), { minLength: 4, maxLength: 4 }), {
      minLength: 4,
      maxLength: 4,
    }),
    weights: fc.array(fc.constantFrom(1, 1, 7), { minLength: 2, maxLength: 3 }),
    shiftEnd: fc.integer({ min: 10, max: 40 }),
  })
  .map(({ distance, weights, shiftEnd }) =>
    buildRoutingScenario({
      depot: { place: "p0" },
      travel: { metric: "matrix", places: range(4).map((index) => `p${index}`), distance },
      vehicles: [{ id: "van", shift: [0, shiftEnd] }],
      orders: weights.map((weight, index) => ({ id: `o${index}`, place: `p${index + 1}`, weight })),
    }),
  );

test.each(["reopt", "lookahead"])(
  "%s serves as much as brute force on matrices that break the triangle inequality",
  (policy) =>
    assertProperty(nonMetricScenarios, 80, async (scenario) => {
      const { metrics } = await simulate(scenario, { policy, work: 1000, threads: 1 });
      const bestKey = findBestRankingKey(scenario);
      expect([metrics.unservedWeight, metrics.unserved]).toEqual([bestKey.unservedWeight, bestKey.unservedCount]);
    }),
);

test.each(["mcts", "qnet", "solo"])("%s finds a trip on a non-metric matrix whenever one exists", (policy) =>
  assertProperty(nonMetricScenarios, 60, async (scenario) => {
    const { metrics } = await simulate(scenario, { policy, work: 30 });
    expect(metrics.served > 0).toBe(findBestRankingKey(scenario).unservedCount < scenario.orders.length);
  }),
);

describe.each(["reopt", "lookahead", "mcts", "qnet", "solo"])("%s", (policy) => {
  test("as a planner, serves two orders of which neither can be served alone", async () => {
    const { cost, unassigned } = await solve(createRing([3, 5, 7], 90), { planner: policy, work: 300 });
    expect([cost, unassigned]).toEqual([15, []]);
  });

  test("finds the only trip that serves every order of a ring, with or without a forecast", () =>
    assertProperty(
      fc.record({
        legs: fc.array(fc.integer({ min: 1, max: 8 }), { minLength: 3, maxLength: 6 }),
        detour: fc.constantFrom(90, null),
        loading: fc.constantFrom("parcel", "bulk"),
        hasDepotShortcut: fc.boolean(),
        hasHistory: fc.boolean(),
      }),
      30,
      async ({ legs, detour, loading, hasDepotShortcut, hasHistory }) => {
        const scenario = createRing(legs, detour, { loading, closes: 40 });
        // The first stop is then feasible alone, but serving it alone makes the others unreachable.
        if (hasDepotShortcut) scenario.travel.distance[1][0] = 1;
        const history = hasHistory ? [{ orders: scenario.orders.map((order) => ({ ...order, release: 39 })) }] : [];
        const result = await simulate(scenario, {
          policy,
          work: policy === "lookahead" ? 3000 : 100,
          threads: 1,
          history,
        });
        expect(result.unassigned).toEqual([]);
        expect(result.cost).toBe(legs.reduce((total, leg) => total + leg));
        expect(check(scenario, result).violations).toEqual([]);
      },
    ));
});
