import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { range, sum } from "../../src/core/lists.js";
import { getWeightFactor } from "../../src/core/unserved-penalty.js";
import { Environment, simulate, solve } from "../../src/index.js";
import { assertProperty } from "../support/arbitraries.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario } from "../support/builders.js";

const getUnservedIds = ({ unassigned }) => unassigned.map(({ id }) => id);

/** The order "heavy" is the farthest, and displaces several of the `lightCount` others. */
const buildHeavyOrderScenario = (lightCount, fields = {}) =>
  buildRoutingScenario({
    vehicles: [{ id: "van", capacity: 6, maxTrips: 1 }],
    orders: [
      ...range(lightCount).map((index) => buildOrder(`light${index}`, 1 + index / 100, { demand: 2 })),
      buildOrder("heavy", 40, { demand: 5, weight: 3.5 }),
    ],
    ...fields,
  });

/** Every rule's score prefers the light jobs. */
const buildHeavyJobScenario = (lightCount, objective) =>
  buildMachinesScenario({
    objective,
    machines: [{ id: "m1", unavailable: [[31, null]], family: "a" }],
    setups: [{ from: "a", to: "b", duration: 10 }],
    jobs: [
      ...range(lightCount).map((index) => ({ id: `light${index}`, duration: 2, due: 0, family: "a" })),
      { id: "heavy", duration: 20, weight: 14.5, due: 1000, family: "b" },
    ].slice(Math.max(0, lightCount - 14)),
  });

describe.each(["reopt", "lookahead", "mcts", "qnet", "solo"])("%s", (policy) => {
  const expectHeavyServed = async (scenario, workUnits) => {
    expect(getUnservedIds(await simulate(scenario, { policy, work: workUnits, threads: 1 }))).not.toContain("heavy");
    expect(getUnservedIds(await solve(scenario, { planner: policy, work: workUnits, threads: 1 }))).not.toContain(
      "heavy",
    );
  };

  test.each([
    [3, "parcel"],
    [3, "bulk"],
    [200, "parcel"],
  ])("serves the order that outweighs all that it displaces, among %i others with %s loading", (lightCount, loading) =>
    expectHeavyServed(buildHeavyOrderScenario(lightCount, { loading }), ["mcts", "solo"].includes(policy) ? 40 : 5000),
  );

  test.each(["weighted-flow-time", "weighted-tardiness", "makespan"])(
    "for %s, runs the job that outweighs all that it displaces",
    (objective) => expectHeavyServed(buildHeavyJobScenario(14, objective), 400),
  );

  test("serves two orders that together outweigh the heaviest", async () => {
    const orders = [buildOrder("a", 5, { demand: 3, weight: 3 }), buildOrder("b", 6, { demand: 3, weight: 3 })];
    const scenario = buildHeavyOrderScenario(0, {
      orders: [buildOrder("single", 9, { demand: 5, weight: 5 }), ...orders],
    });
    expect(getUnservedIds(await simulate(scenario, { policy, work: 300 }))).toEqual(["single"]);
  });

  test("serves the high-weight work when the forecast expects arrivals", async () => {
    const options = { policy, work: ["mcts", "solo"].includes(policy) ? 60 : 20_000, threads: 1 };
    const orders = range(3).map((index) => buildOrder(`h${index}`, 2, { release: 5 + index, demand: 2, weight: 0.01 }));
    const routingResult = await simulate(buildHeavyOrderScenario(3, { closes: 9 }), {
      ...options,
      history: [{ orders }],
    });
    expect(getUnservedIds(routingResult)).not.toContain("heavy");
    const jobs = range(3).map((index) => ({ id: `h${index}`, release: 5 + index, duration: 2, weight: 0.01 }));
    for (const objective of ["weighted-flow-time", "weighted-tardiness"]) {
      const result = await simulate(
        { ...buildHeavyJobScenario(14, objective), closes: 9 },
        { ...options, history: [{ jobs }] },
      );
      expect(getUnservedIds(result)).not.toContain("heavy");
    }
  });
});

test.each([{ work: 1 }, { work: 30, tree: "plain" }])(
  "tree search serves the high-weight order with %o",
  async (options) => {
    const result = await simulate(buildHeavyOrderScenario(20), { policy: "solo", ...options });
    expect(getUnservedIds(result)).not.toContain("heavy");
  },
);

test("the environment lists the high-weight order as an action, and rewards it above three low-weight orders", async () => {
  const getTotalReward = async (chooseAction) => {
    const environment = new Environment(buildHeavyOrderScenario(10), { breadth: 4 });
    let step = await environment.reset();
    let totalReward = 0;
    while (!step.done) {
      step = await environment.step(chooseAction(step.observation.actions));
      totalReward += step.reward;
    }
    return totalReward;
  };
  const heavyOrderReward = await getTotalReward((actions) => actions.findIndex(({ order }) => order === "heavy"));
  expect(heavyOrderReward).toBeGreaterThan(await getTotalReward(() => 0));
});

test("the penalty orders sets of unserved work by weight and then by count", () =>
  assertProperty(fc.array(fc.tuple(fc.nat(90), fc.boolean(), fc.boolean()), { maxLength: 30 }), 500, async (rows) => {
    const factor = getWeightFactor(rows.map(([tenths]) => ({ weight: tenths / 10 })));
    const [first, second] = [1, 2].map((column) => rows.filter((row) => row[column]).map(([tenths]) => tenths));
    const getPenalty = (weights) => sum(weights, (tenths) => 1 + (factor * tenths) / 10);
    const expected = sum(first, Number) - sum(second, Number) || first.length - second.length;
    expect(Math.sign(Math.round(getPenalty(first) - getPenalty(second))) + 0).toBe(Math.sign(expected));
  }));
