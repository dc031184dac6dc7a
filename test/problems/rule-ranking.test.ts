import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { range, sum } from "../../src/core/lists.js";
import { check, simulate } from "../../src/index.js";
import { assertProperty, SCENARIO_ARBITRARIES } from "../support/arbitraries.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario, getRoutes } from "../support/builders.js";

const ROUTING_RULES = ["random", "distance", "nearest", "savings", "sweep"];
const MACHINE_RULES = ["fifo", "edd", "wspt", "atcs"];

async function getUnservedIds(scenario, policy) {
  const result = await simulate(scenario, { policy });
  expect(check(scenario, result).violations).toEqual([]);
  return result.unassigned.map(({ id }) => id).sort();
}

describe.each(ROUTING_RULES)("%s", (policy) => {
  test.each([
    ["maxTrips", { capacity: 10, maxTrips: 1 }, {}],
    ["a shift", { capacity: 10, shift: [0, 19] }, {}],
    ["a window", { capacity: 10 }, { window: [0, 9] }],
  ])("serves the high-weight order if %s allows either it or two low-weight orders", async (_, limits, fields) => {
    const lightFields = { demand: 5, ...fields };
    const orders = [
      buildOrder("l1", 2, lightFields),
      buildOrder("l2", 3, lightFields),
      buildOrder("heavy", 9, { demand: 8, weight: 50, ...fields }),
    ];
    for (const loading of ["parcel", "bulk"]) {
      const scenario = buildRoutingScenario({ loading, vehicles: [{ id: "van", ...limits }], orders });
      expect(await getUnservedIds(scenario, policy)).toEqual(["l1", "l2"]);
    }
  });

  test("ranks by total weight, not by the maximum weight", async () => {
    const lightFields = { demand: 5, weight: 2 };
    const orders = [
      buildOrder("heavy", 1, { demand: 8, weight: 3 }),
      buildOrder("l1", 2, lightFields),
      buildOrder("l2", 3, lightFields),
    ];
    const scenario = buildRoutingScenario({ vehicles: [{ id: "van", capacity: 10, maxTrips: 1 }], orders });
    expect(await getUnservedIds(scenario, policy)).toEqual(["heavy"]);
  });

  test("serves the few high-weight orders of a long queue", async () => {
    const orders = range(1200).map((index) =>
      buildOrder(`o${index}`, index, { demand: 1, weight: index % 100 === 99 ? 9 : 1 }),
    );
    const scenario = buildRoutingScenario({ vehicles: [{ id: "van", count: 3, capacity: 20, maxTrips: 1 }], orders });
    expect((await simulate(scenario, { policy })).metrics.unservedWeight).toBe(1200 - 60);
  });

  test("ignores weights if all orders can be served", async () => {
    const buildScenario = (getWeight) =>
      buildRoutingScenario({
        vehicles: [{ id: "van", capacity: 3, maxTrips: 3 }],
        orders: range(9).map((index) => buildOrder(`o${index}`, index + 1, { demand: 1, weight: getWeight(index) })),
      });
    const [weightedScenario, unweightedScenario] = [(index) => 2 ** index, () => 1].map(buildScenario);
    expect(getRoutes(await simulate(weightedScenario, { policy }))).toEqual(
      getRoutes(await simulate(unweightedScenario, { policy })),
    );
  });
});

describe.each(MACHINE_RULES)("%s", (policy) => {
  test("runs the high-weight job before the machine becomes permanently unavailable", async () => {
    const jobs = [
      { id: "l1", duration: 0.1, due: 1 },
      { id: "l2", duration: 0.1, due: 1 },
      { id: "heavy", duration: 10, due: 50, weight: 20 },
    ];
    const scenario = buildMachinesScenario({ machines: [{ id: "m1", unavailable: [[10, null]] }], jobs });
    expect(await getUnservedIds(scenario, policy)).toEqual(["l1", "l2"]);
  });
});

test("edd runs the served jobs by ascending due time", async () => {
  const jobs = [1, 2, 3, 9].map((weight) => ({ id: `w${weight}`, weight, due: weight, duration: 5 }));
  const { schedule } = await simulate(
    buildMachinesScenario({ machines: [{ id: "m1", unavailable: [[15, null]] }], jobs }),
    {
      policy: "edd",
    },
  );
  expect(schedule.map(({ job }) => job)).toEqual(["w2", "w3", "w9"]);
});

test.each([
  ["routing", "orders", ROUTING_RULES],
  ["machines", "jobs", ["fifo", "edd"]],
])(
  "with all %s work released at 0, a rule leaves no more weight unserved than with equal weights",
  (kind, workKey, rules) =>
    assertProperty(
      fc.tuple(SCENARIO_ARBITRARIES[kind]({ hasDisruptions: false }), fc.constantFrom(...rules)),
      250,
      async ([scenario, policy]) => {
        const entries = scenario[workKey].map((entry) => ({ weight: 1, ...entry, release: 0 }));
        const unweightedScenario = { ...scenario, [workKey]: entries.map((entry) => ({ ...entry, weight: 1 })) };
        const getWeight = (ids) => sum(entries, ({ id, weight }) => (ids.includes(id) ? weight : 0));
        const baselineWeight = getWeight(await getUnservedIds(unweightedScenario, policy));
        expect(getWeight(await getUnservedIds({ ...scenario, [workKey]: entries }, policy))).toBeLessThanOrEqual(
          baselineWeight + 1e-9,
        );
      },
    ),
);
