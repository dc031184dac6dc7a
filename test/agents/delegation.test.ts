import { lastValueFrom, toArray } from "rxjs";
import { expect, test } from "vitest";
import { createRoutingReoptPolicy } from "../../src/agents/reopt.js";
import { range, sum } from "../../src/core/lists.js";
import { generate, observe, simulate } from "../../src/index.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario } from "../support/builders.js";

const PRESET = "routing-online-waiting-20";
const scenario = generate(PRESET);
const history = range(5).map((index) => generate(PRESET, 1, 0, index + 1));

test.each([0, 0.01])(
  "with too small a budget and a delay of %d, lookahead reports that reopt decided",
  async (delay) => {
    const result = await simulate(scenario, { work: 20, threads: 1, history, delay });
    expect(result.policy).toBe("lookahead");
    expect(Object.keys(result.decidedBy)).toEqual(["reopt"]);
  },
);

test("the result counts the dispatches by the policy that each decision names", async () => {
  const { decisions, result } = observe(scenario, { work: 5000, threads: 1, history });
  const [dispatches, { decidedBy }] = await Promise.all([
    lastValueFrom(decisions.pipe(toArray())),
    lastValueFrom(result),
  ]);
  expect(Object.keys(decidedBy)).toEqual(["lookahead", "reopt"]);
  expect(sum(Object.values(decidedBy), Number)).toBe(dispatches.length);
  expect(dispatches.filter(({ policy }) => policy === "reopt")).toHaveLength(decidedBy.reopt);
});

test("lookahead reports delegation to solo for short queues", async () => {
  const { decidedBy } = await simulate(generate("machines-online-3"), { work: 200, threads: 1 });
  expect(decidedBy.solo).toBeGreaterThan(0);
});

test("reopt reports its planner as the delegate", async () => {
  const jobs = range(3).map((index) => ({ id: `j${index}`, duration: 1 }));
  const { decidedBy } = await simulate(buildMachinesScenario({ jobs }), { policy: "reopt", planner: "edd" });
  expect(decidedBy).toEqual({ edd: 3 });
});

test("reopt reports the fallback rule when its planner leaves orders untried", async () => {
  const policy = createRoutingReoptPolicy(1, async ({ orders }) => {
    const untriedIndices = range(orders.length);
    return {
      tours: [],
      unplaced: untriedIndices,
      untriedOrders: untriedIndices,
      unservedWeight: orders.length,
      cost: 0,
    };
  });
  const { decidedBy } = await simulate(buildRoutingScenario({ orders: [buildOrder("a", 1), buildOrder("b", 2)] }), {
    policy,
  });
  expect(decidedBy).toEqual({ nearest: 1 });
});

test("tree search reports the rollout rule when its budget is exhausted", async () => {
  const { decidedBy } = await simulate(generate("machines-online-3"), { policy: "mcts", timeMs: 1e-6 });
  expect(decidedBy["plain-rule"]).toBeGreaterThan(0);
});

test("the result omits decidedBy if the policy never delegates", async () => {
  expect(await simulate(scenario, { policy: "nearest" })).not.toHaveProperty("decidedBy");
});
