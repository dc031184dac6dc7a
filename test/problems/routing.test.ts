import { describe, expect, test } from "vitest";
import { check, generate, simulate, solve } from "../../src/index.js";
import { buildOrder, buildRoutingScenario, getRoutes } from "../support/builders.js";

async function simulateAndCheck(scenario, policy = "nearest") {
  const result = await simulate(scenario, { policy, work: 200 });
  expect(check(scenario, result).violations).toEqual([]);
  return result;
}

test("the cost is the sum of the distance, waiting, lateness and fixed costs", async () => {
  const result = await simulateAndCheck(
    buildRoutingScenario({
      travel: { metric: "euclidean", speed: 2 },
      vehicles: [{ id: "van", count: 3, fixedCost: 100 }],
      orders: [buildOrder("a", 10, { release: 5, service: 2, window: [20, 90], due: 12, weight: 3 })],
      costs: { distance: 2, waiting: 0.5, lateness: 4 },
    }),
  );
  expect(result.trips).toEqual([
    { vehicle: "van", unit: 0, depart: 5, return: 27, stops: [{ order: "a", setOut: 5, start: 20 }] },
  ]);
  expect(result.cost).toBe(2 * 20 + 0.5 * 3 * 15 + 4 * 3 * 8 + 100);
  expect(result.metrics).toMatchObject({
    distance: 20,
    meanWaiting: 15,
    late: 1,
    vehiclesUsed: 1,
    utilisation: 12 / 27,
  });
});

test.each([
  ["parcel", [["first"], ["later"]], 44],
  ["bulk", [["first", "later"]], 24],
])(
  "an order that arrives while a %s vehicle is en route gives the routes %j",
  async (loading, expectedRoutes, expectedCost) => {
    const result = await simulateAndCheck(
      buildRoutingScenario({ loading, orders: [buildOrder("first", 10), buildOrder("later", 12, { release: 1 })] }),
      "reopt",
    );
    expect([getRoutes(result), result.cost]).toEqual([expectedRoutes, expectedCost]);
  },
);

test("a bulk vehicle idles at its last stop until the site closes", async () => {
  const result = await simulateAndCheck(
    buildRoutingScenario({
      loading: "bulk",
      closes: 80,
      orders: [buildOrder("first", 10), buildOrder("later", 12, { release: 50 })],
    }),
  );
  expect(result.trips).toMatchObject([{ return: 92, stops: [{ start: 10 }, { setOut: 50, start: 52 }] }]);
});

test("shift, reload and maxTrips bound the trips", async () => {
  const orders = ["a", "b", "c"].map((id) => buildOrder(id, 5, { demand: 1 }));
  const result = await simulateAndCheck(
    buildRoutingScenario({ vehicles: [{ id: "van", capacity: 1, shift: [100, 500], reload: 7, maxTrips: 2 }], orders }),
  );
  expect(result.trips.map((trip) => [trip.depart, trip.return])).toEqual([
    [100, 110],
    [117, 127],
  ]);
  expect(result.unassigned).toMatchObject([{ id: "c", code: "no-room", reason: expect.stringContaining("maxTrips") }]);
});

test("haversine is in kilometres, and a matrix has origins as rows", async () => {
  const haversineResult = await simulateAndCheck(
    buildRoutingScenario({
      travel: { metric: "haversine" },
      depot: { lat: 0, lon: 0 },
      orders: [{ id: "pole", lat: 90, lon: 0 }],
    }),
  );
  expect(haversineResult.cost).toBeCloseTo(Math.PI * 6371, 6);
  const travel = {
    metric: "matrix",
    places: ["home", "there"],
    distance: [
      [0, 3],
      [5, 0],
    ],
    duration: [
      [0, 30],
      [50, 0],
    ],
  };
  const matrixResult = await simulateAndCheck(
    buildRoutingScenario({ travel, depot: { place: "home" }, orders: [{ id: "o", place: "there" }] }),
  );
  expect(matrixResult).toMatchObject({ cost: 8, trips: [{ return: 80, stops: [{ start: 30 }] }] });
});

test("the search serves an order that can be reached only through another", async () => {
  const travel = {
    metric: "matrix",
    places: ["home", "gate", "yard"],
    distance: [
      [0, 1, null],
      [1, 0, 1],
      [1, null, 0],
    ],
  };
  const scenario = buildRoutingScenario({
    travel,
    depot: { place: "home" },
    orders: [
      { id: "y", place: "yard" },
      { id: "g", place: "gate" },
    ],
  });
  expect(getRoutes(await solve(scenario, { work: 100 }))).toEqual([["g", "y"]]);
});

test.each([
  [{ demand: 12 }, "its demand of 12 is above the largest capacity of a vehicle, 10"],
  [{ skills: ["cold"] }, 'no vehicle has the skills "cold"'],
  [{ release: 5, window: [0, 20] }, "its window closes at 20, and even a direct trip arrives only at 35"],
  [{ service: 50 }, "even a direct trip returns only at 110, after the shift ends at 100"],
])("an impossible order has a reason with its values: %j", async (fields, reason) => {
  const scenario = buildRoutingScenario({
    vehicles: [{ id: "van", capacity: 10, shift: [0, 100] }],
    orders: [buildOrder("o", 30, fields)],
  });
  for (const result of [await simulateAndCheck(scenario), await solve(scenario, { work: 10 })])
    expect(result.unassigned).toEqual([{ id: "o", code: "impossible", reason }]);
});

const ONE_WAY_FIELDS = {
  travel: {
    metric: "matrix",
    places: ["d", "p", "q"],
    distance: [
      [0, 1, null],
      [null, 0, 1],
      [1, 1, 0],
    ],
  },
  depot: { place: "d" },
};

test.each([
  ['order "b": load 12 exceeds capacity 10', { orders: ["a", "b"].map((id) => buildOrder(id, 1, { demand: 6 })) }],
  ['order "b" requires skill "cold"', { orders: [buildOrder("b", 1, { skills: ["cold"] })] }],
  [
    'order "b": service would start at 9, after its window closes at 5',
    { orders: [buildOrder("b", 9, { window: [0, 5] })] },
  ],
  ["would return at 120, after its shift ends at 100", { orders: [buildOrder("b", 60)] }],
  ['order "b": the matrix has no leg from "d" to "q"', { ...ONE_WAY_FIELDS, orders: [{ id: "b", place: "q" }] }],
  ['cannot return: the matrix has no leg from "p" to "d"', { ...ONE_WAY_FIELDS, orders: [{ id: "b", place: "p" }] }],
])("an illegal dispatch is rejected with its values: %s", async (message, fields) => {
  const vehicles = [
    { id: "van", capacity: 10, shift: [0, 100] },
    { id: "cooler", skills: ["cold"] },
  ];
  const policy = (state) => ({ vehicle: state.vehicles[0], orders: state.waiting, thenReturn: true });
  await expect(simulate(buildRoutingScenario({ vehicles, ...fields }), { policy })).rejects.toThrow(message);
});

describe("policies", () => {
  test.each(["savings", "sweep"])("%s plans only at the depot, even with bulk loading", async (policy) => {
    const result = await simulateAndCheck(
      buildRoutingScenario({
        loading: "bulk",
        orders: [buildOrder("first", 10), buildOrder("later", 12, { release: 1 })],
      }),
      policy,
    );
    expect(getRoutes(result)).toEqual([["first"], ["later"]]);
  });

  test("total cost increases from reopt to savings, sweep, distance and random", async () => {
    const totals = [];
    for (const policy of ["reopt", "savings", "sweep", "distance", "random"]) {
      let total = 0;
      for (let index = 0; index < 4; index++)
        total += (await simulate(generate("cvrp-50", 1, index), { policy, work: 5000 })).cost;
      totals.push(total);
    }
    expect(totals).toEqual(totals.toSorted((first, second) => first - second));
  });

  test("reopt dispatches every free vehicle immediately", async () => {
    const orders = [1, 2, 3, 4].map((x) => buildOrder(`o${x}`, x, { demand: 1 }));
    const result = await simulateAndCheck(
      buildRoutingScenario({
        vehicles: [
          { id: "a", capacity: 1 },
          { id: "b", count: 3, capacity: 1 },
        ],
        orders,
      }),
      "reopt",
    );
    expect(result.trips.map(({ depart }) => depart)).toEqual([0, 0, 0, 0]);
  });
});

describe("disruptions", () => {
  const orders = [buildOrder("near", 10), buildOrder("middle", 20, { window: [0, 25] }), buildOrder("far", 30)];

  test("a cancelled parcel on board is skipped, unless it is the stop in progress", async () => {
    const result = await simulateAndCheck(
      buildRoutingScenario({ orders, disruptions: ["near", "far"].map((id) => ({ type: "cancel", id, at: 5 })) }),
    );
    expect([getRoutes(result), result.cancelled, result.cost]).toEqual([[["near", "middle"]], ["far"], 40]);
  });

  test("after an overrun, a stop whose window can no longer be met is skipped", async () => {
    const result = await simulateAndCheck(
      buildRoutingScenario({ orders, disruptions: [{ type: "actual", id: "near", service: 8 }] }),
    );
    expect([getRoutes(result), result.unassigned[0].id, result.metrics.missedWindows]).toEqual([
      [["near", "far"]],
      "middle",
      0,
    ]);
  });

  test("a stop that a driving delay moves past its window is served, and counted in missedWindows", async () => {
    const result = await simulateAndCheck(
      buildRoutingScenario({ orders, disruptions: [{ type: "actual", id: "middle", delay: 8 }] }),
    );
    expect([result.trips[0].stops[1].start, result.metrics.missedWindows]).toEqual([28, 1]);
  });

  test("a parcel that no longer fits the shift is returned and served by another vehicle", async () => {
    const vehicles = [
      { id: "early", shift: [0, 65] },
      { id: "late", shift: [100, 200] },
    ];
    const result = await simulateAndCheck(
      buildRoutingScenario({
        vehicles,
        orders: [orders[0], orders[2]],
        disruptions: [{ type: "down", id: "early", at: 2, until: 12 }],
      }),
    );
    expect(result.trips.map(({ vehicle, stops }) => [vehicle, stops[0].order, stops[0].start])).toEqual([
      ["early", "near", 20],
      ["late", "far", 130],
    ]);
  });

  test.each([
    ["parcel", ["middle", "far"]],
    ["bulk", ["middle"]],
  ])("a permanent outage of a %s vehicle leaves %j stranded", async (loading, strandedIds) => {
    const vehicles = [{ id: "van", count: 2 }];
    const ordersWithWindows = orders.map((order, index) => ({ ...order, window: [0, index === 0 ? 10 : 100 * index] }));
    const policy = (state) => ({ vehicle: state.freeVehicles()[0], orders: state.waiting, thenReturn: true });
    const result = await simulateAndCheck(
      buildRoutingScenario({
        loading,
        vehicles,
        orders: ordersWithWindows,
        disruptions: [{ type: "down", id: "van", at: 15 }],
      }),
      policy,
    );
    expect(result.unassigned.map(({ id, code }) => [id, code])).toEqual(strandedIds.map((id) => [id, "stranded"]));
    expect(result.trips[0].return).toBeNull();
  });
});
