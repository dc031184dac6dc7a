import { expect, test } from "vitest";
import { mean } from "../../src/core/lists.js";
import { check, simulate, solve } from "../../src/index.js";
import { assertProperty, buildRoutingArbitrary } from "../support/arbitraries.js";
import { buildOrder, buildRoutingScenario } from "../support/builders.js";

async function solveOneTrip(fields, planner = "nearest") {
  const scenario = buildRoutingScenario({ vehicles: [{ id: "van", shift: [0, 900], maxTrips: 1 }], ...fields });
  const result = await solve(scenario, { planner, work: 200 });
  expect(check(scenario, result).violations).toEqual([]);
  const [trip] = result.trips;
  return { ...trip, starts: trip.stops.map(({ start }) => start) };
}

test.each(["search", "nearest", "savings", "sweep", "random", "mcts"])(
  "with %s, the van arrives when the window opens",
  async (planner) => {
    for (const loading of ["parcel", "bulk"]) {
      const trip = await solveOneTrip({ loading, orders: [buildOrder("a", 20, { window: [400, 460] })] }, planner);
      expect(trip).toMatchObject({ depart: 380, starts: [400] });
    }
  },
);

test("before a narrow window, the van keeps a margin of a quarter of the travel time", async () => {
  expect(await solveOneTrip({ orders: [buildOrder("a", 20, { window: [400, 400] })] })).toMatchObject({ depart: 375 });
});

test.each([
  ["it is unconstrained", {}, {}, 380],
  ["it has a window", { window: [0, 100] }, {}, 40],
  ["it has a due time", { due: 100 }, {}, 87.5],
  ["it is already late", { due: 5 }, {}, 0],
  ["waiting has a cost", {}, { waiting: 0.1 }, 0],
])("an earlier stop is delayed only while the cost is unchanged, when %s", async (_, fields, costs, depart) => {
  const trip = await solveOneTrip({
    orders: [buildOrder("a", 10, fields), buildOrder("b", 20, { window: [400, 460] })],
    costs,
  });
  expect(trip).toMatchObject({ depart, starts: [depart + 10, 400], return: 420 });
});

test("departDate matches the delayed departure time", async () => {
  const clock = { start: "2027-03-01T06:00:00Z", unit: "minute" };
  const trip = await solveOneTrip({ clock, orders: [buildOrder("a", 20, { window: [400, 460] })] });
  expect(trip.departDate).toBe("2027-03-01T12:20:00Z");
});

test("a plan with delayed departures is valid, costs the same as its rule's simulation, and has correct metrics", () =>
  assertProperty(buildRoutingArbitrary(), 300, async (baseScenario) => {
    const scenario = {
      ...baseScenario,
      closes: Math.max(0, ...baseScenario.orders.map(({ release = 0 }) => release)),
      disruptions: baseScenario.disruptions.filter(({ type, service }) => type !== "cancel" && service === undefined),
    };
    const [plan, run] = [
      await solve(scenario, { planner: "nearest" }),
      await simulate(scenario, { policy: "nearest" }),
    ];
    expect(check(scenario, plan).violations).toEqual([]);
    expect(plan.cost).toBe(run.cost);
    expect(plan.trips.map((trip) => trip.return).sort()).toEqual(run.trips.map((trip) => trip.return).sort());
    const ordersById = new Map(scenario.orders.map((order) => [order.id, order]));
    const stops = plan.trips.flatMap((trip) => trip.stops);
    const waitingTimes = stops.map(({ order, start }) => start - (ordersById.get(order).release ?? 0));
    expect(plan.metrics.meanWaiting).toBeCloseTo(
      stops.length > 0 ? mean(waitingTimes, (waitingTime) => waitingTime) : 0,
      6,
    );
    expect(plan.metrics.maxWaiting).toBeCloseTo(Math.max(0, ...waitingTimes), 6);
    expect(stops.filter(({ order, start }) => start > ordersById.get(order).due)).toHaveLength(plan.metrics.late);
  }));
