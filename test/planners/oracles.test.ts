import { expect, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { generate, simulate, solve } from "../../src/index.js";
import { assertProperty, buildRoutingArbitrary } from "../support/arbitraries.js";
import { findMinRoutingCost, findMinScheduleCost } from "../support/brute-force.js";
import { buildMachinesScenario, buildRoutingScenario } from "../support/builders.js";

function generateSmallMachinesScenario(seed, objective, jobCount, maxRelease) {
  const random = new Random(seed);
  const families = ["a", "b", "c"];
  return buildMachinesScenario({
    objective,
    closes: maxRelease,
    machines: [{ id: "m1", family: "a" }, { id: "m2" }],
    setups: families.flatMap((from) =>
      families.filter((to) => to !== from).map((to) => ({ from, to, duration: random.below(30) })),
    ),
    jobs: range(jobCount).map((index) => ({
      id: `j${index}`,
      release: random.between(0, maxRelease),
      family: random.pick(families),
      weight: random.between(1, 9),
      duration: { m1: random.between(1, 40), m2: random.between(1, 40) },
      due: random.between(10, 80),
    })),
  });
}

test.each(["weighted-flow-time", "weighted-tardiness", "makespan"])(
  "the search finds the optimal schedule for %s",
  async (objective) => {
    for (const seed of range(12)) {
      const scenario = generateSmallMachinesScenario(seed, objective, 6, seed % 2 === 0 ? 0 : 60);
      expect((await solve(scenario, { work: 3000 })).cost).toBe(findMinScheduleCost(scenario));
    }
  },
);

test("the search finds the optimal routes for any combination of scenario fields", () =>
  assertProperty(
    buildRoutingArbitrary({ maxWorkItemCount: 4, hasDisruptions: false, hasUnreachablePairs: false }).filter(
      ({ vehicles, travel }) =>
        travel.metric !== "matrix" && vehicles.reduce((vehicleCount, { count = 1 }) => vehicleCount + count, 0) <= 2,
    ),
    60,
    async (scenario) => {
      const optimalCost = findMinRoutingCost(scenario);
      const { cost, unassigned } = await solve(scenario, { work: 3000 });
      expect(unassigned.length === 0 ? cost : Infinity).toBeCloseTo(optimalCost, 6);
    },
  ));

test.each(["mcts", "solo"])("%s finds the optimum of small offline scenarios", async (policy) => {
  const options = { policy, work: 20_000, topK: 30 };
  for (const seed of range(6)) {
    const machinesScenario = generateSmallMachinesScenario(seed, "weighted-flow-time", 4, 0);
    expect((await simulate(machinesScenario, options)).cost).toBe(findMinScheduleCost(machinesScenario));
    const routingScenario = {
      ...generate(seed % 2 === 0 ? "cvrp-4" : "routing-offline-4", seed),
      vehicles: [{ id: "van", capacity: 12 }],
    };
    expect((await simulate(routingScenario, options)).cost).toBeCloseTo(findMinRoutingCost(routingScenario), 9);
  }
});

test("the search finds the optimal tour of a unit grid", async () => {
  const [depotPoint, ...orders] = range(144).map((index) => ({ x: (index * 5) % 12, y: Math.floor(index / 12) }));
  const scenario = buildRoutingScenario({
    depot: depotPoint,
    vehicles: [{ id: "van", maxTrips: 1 }],
    orders: orders.map((point, index) => ({ id: `o${index}`, ...point })),
  });
  expect((await solve(scenario, { work: 20_000 })).cost).toBeCloseTo(144, 9);
});

test.each([
  ["machines-varied-1500", "wspt"],
  ["machines-tardiness-1500", "atcs"],
])("on %s, the search's initial plan costs less than 1.05 times that of %s", async (preset, policy) => {
  const scenario = generate(preset);
  expect((await solve(scenario, { work: 0 })).cost).toBeLessThan(1.05 * (await simulate(scenario, { policy })).cost);
});
