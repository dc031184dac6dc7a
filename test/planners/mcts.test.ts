import { expect, test } from "vitest";
import { DOMAINS } from "../../src/agents/domains.js";
import { memoizeEvaluator } from "../../src/agents/evaluator.js";
import { Budget } from "../../src/core/budget.js";
import { mean, range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { check, generate, parseScenario, simulate } from "../../src/index.js";
import { Mcts } from "../../src/planners/mcts/mcts.js";
import { Race } from "../../src/planners/mcts/race.js";
import { SteppedEpisode } from "../../src/sim/stepped-episode.js";

async function computeMeanCost(preset, scenarioCount, options) {
  const costs = [];
  for (const index of range(scenarioCount)) {
    const scenario = generate(preset, 77, index);
    const history = range(scenario.closes > 0 ? 10 : 0).map((day) => generate(preset, 77, index, day + 1));
    const result = await simulate(scenario, { ...options, history });
    expect(check(scenario, result)).toMatchObject({ valid: true, unserved: 0 });
    costs.push(result.cost);
  }
  return mean(costs, (cost) => cost);
}

test.each([
  ["machines-online-3", "wspt", 0.92],
  ["machines-offline-40", "wspt", 0.96],
  ["cvrp-50", "savings", 1],
  ["routing-online-waiting-20", "savings", 0.85],
])("on %s, qnet costs less than %s, and solo costs less than mcts", async (preset, rule, costRatio) => {
  const [ruleCost, qnetCost, mctsCost, soloCost] = await Promise.all(
    [rule, "qnet", "mcts", "solo"].map((policy) => computeMeanCost(preset, 8, { policy, work: 200 })),
  );
  expect(qnetCost).toBeLessThan(costRatio * ruleCost);
  expect(soloCost).toBeLessThan(Math.min(mctsCost, costRatio * ruleCost));
});

test.each(["mcts", "solo"])("%s with the plain UCB tree costs less than the rule", async (policy) => {
  const plainCost = await computeMeanCost("machines-offline-8", 6, { policy, tree: "plain", work: 400, topK: 4 });
  expect(plainCost).toBeLessThan(0.99 * (await computeMeanCost("machines-offline-8", 6, { policy: "wspt" })));
});

test.each(["machines-offline-30", "routing-offline-30"])(
  "on %s, the retained subtree reproduces its best trajectory with a budget of 0",
  async (preset) => {
    const scenario = parseScenario(generate(preset, 3));
    const runWithBudget = async (initialWorkUnits) => {
      const episode = await SteppedEpisode.start(
        { scenario, history: [] },
        { ruleParameters: DOMAINS[scenario.kind].ruleParameters },
      );
      const batchSizes = [];
      const evaluateBatch = async (decisionProcesses) =>
        batchSizes.push(decisionProcesses.length) &&
        decisionProcesses.map(({ actionCount }) => new Float32Array(actionCount));
      const search = new Mcts(episode.decisionProcess, {}, evaluateBatch);
      let predictedCost;
      for (let workUnits = initialWorkUnits; !episode.isDone; workUnits = 0) {
        const action = await search.selectAction(
          episode.decisionProcess,
          Budget.fromLimit({ work: workUnits }),
          new Random(1),
        );
        predictedCost ??= search.costs[action];
        await episode.step(action);
      }
      return { cost: episode.cost, predictedCost, maxBatchSize: Math.max(0, ...batchSizes) };
    };
    const [ruleRun, searchRun] = [await runWithBudget(0), await runWithBudget(3000)];
    expect(searchRun.cost).toBeCloseTo(searchRun.predictedCost, 6);
    expect(searchRun.cost).toBeLessThan(ruleRun.cost);
    expect(searchRun.maxBatchSize).toBeGreaterThan(4);
  },
);

test("a race cancels common noise and eliminates the candidates with significantly higher costs", () => {
  const random = new Random(1);
  const race = new Race(4).start(4);
  while (race.survivors.length > 1) {
    const commonNoise = 1000 * random.normal();
    for (const candidate of race.survivors)
      race.costs[candidate] = commonNoise + [1, 5, 0, 0.5][candidate] + random.normal();
    race.endRound();
  }
  expect([race.bestCandidate, race.roundCount < 500]).toEqual([2, true]);
});

test("the prior determines the best candidate until the samples outweigh it", () => {
  const random = new Random(2);
  const race = new Race(2).start(2, [0, 1], 0.3);
  const bestCandidates = range(600).map(() => {
    race.costs.set([0.5 + 3 * random.normal(), 0]);
    race.endRound();
    return race.bestCandidate;
  });
  expect([bestCandidates[20], bestCandidates.at(-1)]).toEqual([0, 1]);
});

test("memoizeEvaluator evaluates a graph once and distinguishes graphs with the same hash", async () => {
  const evaluatedGraphs = [];
  const evaluateGraphs = memoizeEvaluator(async (graphs) =>
    graphs.map((graph) => Float32Array.of(evaluatedGraphs.push([...graph]))),
  );
  const [firstGraph, collidingGraph] = [Float32Array.of(2, 0), Float32Array.of(0, 1)];
  await evaluateGraphs([firstGraph]);
  expect(await evaluateGraphs([collidingGraph, firstGraph.slice()])).toEqual([Float32Array.of(2), Float32Array.of(1)]);
  expect(evaluatedGraphs).toEqual([
    [2, 0],
    [0, 1],
  ]);
});
