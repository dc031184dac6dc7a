import * as fc from "fast-check";
import { expect, test } from "vitest";
import { mean, range } from "../../src/core/lists.js";
import { generate, simulate, solve } from "../../src/index.js";
import { assertProperty } from "../support/arbitraries.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario, getRoutes } from "../support/builders.js";

const generateHistory = (preset, index) => range(30).map((dayIndex) => generate(preset, 5, index, dayIndex + 1));

test.each([
  ["machines-online-3", 3000],
  ["routing-online-waiting-20", 5000],
])("on %s, lookahead costs less than reopt", async (preset, workUnits) => {
  const ratios = [];
  for (const index of range(5)) {
    const scenario = generate(preset, 5, index);
    const reoptResult = await simulate(scenario, { policy: "reopt", work: 500, threads: 1 });
    const lookaheadResult = await simulate(scenario, {
      work: workUnits,
      threads: 1,
      history: generateHistory(preset, index),
    });
    expect(lookaheadResult.unassigned).toEqual([]);
    ratios.push(lookaheadResult.cost / reoptResult.cost);
  }
  expect(mean(ratios, (ratio) => ratio)).toBeLessThan(0.99);
});

test("for weighted tardiness, where search evaluates the candidates, lookahead costs less than reopt", async () => {
  const toTardinessScenario = (scenario) => ({
    ...scenario,
    objective: "weighted-tardiness",
    jobs: scenario.jobs.map((job) => ({ ...job, due: job.release + 60 })),
  });
  const ratios = [];
  for (const index of range(4)) {
    const scenario = toTardinessScenario(generate("machines-online-3", 5, index));
    const history = generateHistory("machines-online-3", index).map(toTardinessScenario);
    const [reoptResult, lookaheadResult] = [
      await simulate(scenario, { policy: "reopt", work: 500 }),
      await simulate(scenario, { work: 12_000, history }),
    ];
    ratios.push(lookaheadResult.cost / reoptResult.cost);
  }
  expect(mean(ratios, (ratio) => ratio)).toBeLessThan(1);
});

// Candidates are evaluated by rollouts for the first objective, and by search for the second.
test.each(["weighted-flow-time", "weighted-tardiness"])(
  "for %s, a machine idles for a high-weight job that the history predicts",
  async (objective) => {
    const jobs = [
      { id: "slow", duration: 50, due: 0 },
      { id: "urgent", release: 2, duration: 5, weight: 100, due: 2 },
    ];
    const busyDay = { jobs: range(6).map((index) => ({ ...jobs[1], id: `u${index}` })) };
    const { schedule } = await simulate(buildMachinesScenario({ objective, jobs, closes: 2 }), {
      work: 5000,
      history: [busyDay],
    });
    expect(schedule.map(({ job, start }) => [job, start])).toEqual([
      ["urgent", 2],
      ["slow", 7],
    ]);
  },
);

test("an order is postponed until nearby orders arrive, and an urgent order is dispatched", async () => {
  const laterOrders = range(4).map((index) => buildOrder(`later-${index}`, 100, { release: 50, window: [0, 400] }));
  const orders = [
    buildOrder("postponable", 100, { window: [0, 400] }),
    buildOrder("urgent", -40, { window: [0, 45] }),
    ...laterOrders,
  ];
  const scenario = buildRoutingScenario({ orders, closes: 50, vehicles: [{ id: "van", count: 100, maxTrips: 1 }] });
  const result = await simulate(scenario, { work: 60_000, history: [{ orders }] });
  expect(getRoutes(result).map((route) => route.toSorted())).toEqual([
    ["urgent"],
    [...laterOrders.map(({ id }) => id), "postponable"],
  ]);
});

test("without time costs, lookahead matches the cost of the hindsight plan", async () => {
  const scenario = generate("routing-online-20");
  const [onlineResult, hindsightResult] = [
    await simulate(scenario, { work: 20_000 }),
    await solve(scenario, { work: 20_000 }),
  ];
  expect(onlineResult.cost / hindsightResult.cost).toBeCloseTo(1, 2);
});

const ordersWithWindows = fc
  .array(fc.tuple(fc.integer({ min: -30, max: 30 }), fc.nat(200), fc.nat(150)), { minLength: 1, maxLength: 15 })
  .map((rows) =>
    rows.map(([x, release, slack], index) =>
      buildOrder(`o${index}`, x, { release, demand: 1, window: [0, release + Math.abs(x) + slack] }),
    ),
  );

test("with surplus vehicles, lookahead postpones no order beyond its window, for any history", () =>
  assertProperty(
    fc.tuple(
      ordersWithWindows,
      fc.array(ordersWithWindows, { maxLength: 2 }),
      fc.constantFrom("parcel", "bulk"),
      fc.constantFrom(undefined, 200, 1000),
    ),
    100,
    async ([orders, days, loading, closes]) => {
      const scenario = buildRoutingScenario({
        orders,
        loading,
        closes,
        vehicles: [{ id: "van", count: 20, capacity: 4 }],
      });
      const history = days.map((day) => ({ orders: day }));
      expect((await simulate(scenario, { work: 3000, threads: 1, history })).unassigned).toEqual([]);
    },
  ));

test("with no forecast, a vehicle delays its departure for a window, and loads an order that arrives meanwhile", async () => {
  const orders = [
    buildOrder("first", 10, { window: [100, 120] }),
    buildOrder("later", 11, { release: 50, window: [100, 120] }),
  ];
  const getUnassignedIds = async (policy) =>
    (await simulate(buildRoutingScenario({ orders }), { policy, work: 200 })).unassigned.map(({ id }) => id);
  expect([await getUnassignedIds("reopt"), await getUnassignedIds("lookahead")]).toEqual([[], []]);
});
