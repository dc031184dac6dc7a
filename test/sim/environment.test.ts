import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Random } from "../../src/core/random.js";
import { check, Environment, generate } from "../../src/index.js";
import { assertProperty, SCENARIO_ARBITRARIES } from "../support/arbitraries.js";
import { ROOT } from "../support/builders.js";
import { CLI_COMMAND } from "../support/service.js";

async function runToEnd(environment, firstStep, chooseAction) {
  let [step, totalReward] = [firstStep, firstStep.reward];
  while (!step.done) {
    const { actions, mask, graph } = step.observation;
    expect(mask).toEqual(Array.from({ length: environment.actionCount }, (_, action) => action < actions.length));
    expect(graph.actions).toHaveLength(actions.length);
    expect([...graph.global, ...graph.nodes, ...graph.edges].filter((value) => !(Math.abs(value) < 100))).toEqual([]);
    step = await environment.step(chooseAction(actions.length));
    totalReward += step.reward;
  }
  return { totalReward, result: step.result };
}

test.each(["machines", "routing"])(
  "random legal actions yield a valid %s plan, and rewards that sum to its negated cost",
  (kind) =>
    assertProperty(SCENARIO_ARBITRARIES[kind](), 150, async (scenario) => {
      const environment = new Environment(scenario, { breadth: 4 });
      const random = new Random(1);
      const { totalReward, result } = await runToEnd(environment, await environment.reset(), (actionCount) =>
        random.below(actionCount),
      );
      expect(check(scenario, result).violations).toEqual([]);
      if (result.unassigned.length === 0) expect(-totalReward).toBeCloseTo(result.cost, 5);
      else expect(-totalReward).toBeGreaterThanOrEqual(result.cost - 1e-6);
    }),
);

test("a copy is independent, and yields the same result for the same actions", async () => {
  const environment = new Environment(generate("machines-online-3"));
  let step = await environment.reset();
  for (let stepIndex = 0; stepIndex < 20; stepIndex++) step = await environment.step(1);
  const [sameActionsCopy, otherActionsCopy] = [await environment.copy(), await environment.copy()];
  const outcomes = [];
  for (const [instance, action] of [
    [otherActionsCopy, 1],
    [sameActionsCopy, 0],
    [environment, 0],
  ])
    outcomes.push(await runToEnd(instance, step, () => action));
  expect(outcomes[1].totalReward).toBe(outcomes[2].totalReward);
  expect(outcomes[1].result.schedule).toEqual(outcomes[2].result.schedule);
  expect(outcomes[0].result.cost).toBeGreaterThan(outcomes[2].result.cost);
});

test("an illegal action is rejected, and leaves the state unchanged", async () => {
  const environment = new Environment(generate("cvrp-5"));
  await expect(environment.step(0)).rejects.toThrow("reset the environment first");
  const firstStep = await environment.reset();
  await expect(environment.step(9)).rejects.toThrow("action 9 is invalid; expected an integer from 0 to 4");
  expect((await runToEnd(environment, firstStep, () => 0)).result.metrics.served).toBe(5);
});

const PYTHON = process.env.SORTIE_PYTHON ?? "python3";
const hasGymnasium = process.env.CI !== undefined || spawnSync(PYTHON, ["-c", "import gymnasium"]).status === 0;

describe.skipIf(!hasGymnasium)("the Gymnasium example", () => {
  test.each(["machines-online-10", "routing-online-waiting-20"])("passes Gymnasium's checker on %s", (preset) => {
    const args = [join(ROOT, "test/support/check_gymnasium.py"), preset, ...CLI_COMMAND];
    const env = { ...process.env, PYTHONPATH: join(ROOT, "examples") };
    const {
      total: totalReward,
      steps: stepCount,
      cost,
    } = JSON.parse(execFileSync(PYTHON, args, { env, encoding: "utf8" }));
    expect(stepCount).toBeGreaterThan(15);
    expect(-totalReward).toBeCloseTo(cost, 5);
  });
});
