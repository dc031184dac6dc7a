import { describe, expect, test } from "vitest";
import { check, POLICY_NAMES, simulate, solve } from "../../src/index.js";
import { assertProperty, SCENARIO_ARBITRARIES } from "../support/arbitraries.js";

function expectValidResult(scenario, result) {
  const verdict = check(scenario, JSON.parse(JSON.stringify(result)));
  expect(verdict.violations).toEqual([]);
  expect(result.metrics.served).toBe(verdict.served);
  // No built-in policy may leave work undispatched that a free machine or vehicle could serve.
  expect(result.unassigned.filter(({ code }) => code === "not-dispatched")).toEqual([]);
  for (const { reason } of result.unassigned) expect(reason).not.toMatch(/NaN|undefined|Infinity/);
}

describe.each(["machines", "routing"])("%s, with every field and disruption", (kind) => {
  test.each(POLICY_NAMES[kind])("%s terminates with a result that passes the checker", (policy) =>
    assertProperty(SCENARIO_ARBITRARIES[kind](), ["qnet", "solo"].includes(policy) ? 100 : 300, async (scenario) => {
      expectValidResult(scenario, await simulate(scenario, { policy, work: 60 }));
    }),
  );

  test.each(["search", "reopt", "mcts"])("%s produces a hindsight plan that passes the checker", (planner) =>
    assertProperty(SCENARIO_ARBITRARIES[kind](), 300, async (scenario) => {
      expectValidResult(scenario, await solve(scenario, { planner, work: 300 }));
    }),
  );

  test("the cost that the search reports equals the simulated cost of its plan", () =>
    assertProperty(SCENARIO_ARBITRARIES[kind](), 400, async (scenario) => {
      const bestPlan = { cost: 0, unplaced: [] };
      const result = await solve(scenario, { work: 300, onProgress: (_, plan) => Object.assign(bestPlan, plan) });
      expect(result.unassigned).toHaveLength(bestPlan.unplaced.length);
      expect(result.cost).toBeCloseTo(bestPlan.cost, 2);
    }));
});
