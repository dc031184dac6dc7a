import * as fc from "fast-check";
import { expect, test } from "vitest";
import { MACHINE_RULES } from "../../src/agents/machine-rules.js";
import { ROUTING_RULES } from "../../src/agents/routing-rules.js";
import { range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { compareRanking } from "../../src/core/ranking.js";
import { check, solve } from "../../src/index.js";
import { FLOWSHOP_RULES } from "../../src/problems/flowshop/rules.js";
import { getRankingKey } from "../../src/sim/results.js";
import { assertProperty, SCENARIO_ARBITRARIES } from "../support/arbitraries.js";
import { buildRoutingScenario } from "../support/builders.js";

const RULES = { machines: MACHINE_RULES, routing: ROUTING_RULES, flowshop: FLOWSHOP_RULES };
const limits = fc.constantFrom({ work: 0 }, { work: 1 }, { work: 30 }, { work: 300 }, { timeMs: 0 });

const flowshopScenarios = fc.noBias(fc.integer({ min: 1, max: 1e9 })).map((seed) => {
  const random = new Random(seed);
  const stages = range(random.between(1, 4)).map((stage) => ({
    machines: range(random.between(1, 3)).map((index) => `s${stage}m${index}`),
  }));
  const drawDurations = () =>
    Object.fromEntries(stages.flatMap(({ machines }) => machines.map((id) => [id, random.below(12)])));
  const jobs = range(random.between(1, 15)).map((index) => ({ id: `j${index}`, duration: drawDurations() }));
  return { format: 1, kind: "flowshop", stages, jobs };
});

async function expectNoRuleIsBetter(scenario, limit) {
  const result = await solve(scenario, { ...limit, threads: 1 });
  expect(result.policy).toBe("search");
  expect(check(scenario, result).violations).toEqual([]);
  for (const planner of Object.keys(RULES[scenario.kind])) {
    const ruleKey = getRankingKey(await solve(scenario, { planner }));
    expect(compareRanking(getRankingKey(result), ruleKey), planner).toBeLessThanOrEqual(0);
  }
}

function generateUniformOrders(orderCount, vanCount, costs) {
  const random = new Random(3);
  return buildRoutingScenario({
    depot: { x: 50, y: 50 },
    vehicles: [{ id: "van", count: vanCount, capacity: 100 }],
    orders: range(orderCount).map((index) => ({
      id: `o${index}`,
      x: 100 * random.real(),
      y: 100 * random.real(),
      demand: random.between(1, 9),
    })),
    costs,
  });
}

test.each([
  ["machines", SCENARIO_ARBITRARIES.machines()],
  ["routing with disruptions", SCENARIO_ARBITRARIES.routing()],
  ["routing without disruptions", SCENARIO_ARBITRARIES.routing({ hasDisruptions: false })],
  ["flow shops", flowshopScenarios],
])("on %s, search ranks no lower than any rule, at any budget", (_, scenarios) =>
  assertProperty(fc.tuple(scenarios, limits), 150, ([scenario, limit]) => expectNoRuleIsBetter(scenario, limit)),
);

test("with a waiting cost and timeMs 0, search ranks no lower than any rule on many orders", () =>
  expectNoRuleIsBetter(generateUniformOrders(1000, 10, { waiting: 0.02 }), { timeMs: 0 }));

test("with a waiting cost, the first plan of search costs less than savings", async () => {
  const scenario = generateUniformOrders(2000, 20, { waiting: 0.02 });
  const [initialResult, savingsResult] = [
    await solve(scenario, { work: 0 }),
    await solve(scenario, { planner: "savings" }),
  ];
  expect(initialResult.cost).toBeLessThan(0.97 * savingsResult.cost);
});

test.each(["none", "nearest"])("with rounding %s, the cost bounds never prune the best rule", async (rounding) => {
  for (const seed of range(60)) {
    const random = new Random(seed + 1);
    const scenario = buildRoutingScenario({
      travel: { metric: "euclidean", rounding },
      vehicles: [{ id: "van", count: random.between(1, 3), capacity: 4 }],
      orders: range(random.between(3, 12)).map((index) => ({
        id: `o${index}`,
        x: 3 + 2 * random.real(),
        y: 2 * random.real(),
        demand: random.between(1, 3),
      })),
    });
    await expectNoRuleIsBetter(scenario, { timeMs: 0 });
  }
});
