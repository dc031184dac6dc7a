import { availableParallelism } from "node:os";
import { isDeepStrictEqual } from "node:util";
import { type AnyResult, generate, parseScenario, type ScenarioInput, solve, solveBatch } from "sortie";
import { toRoutingProblem } from "../../src/agents/fleet.js";
import { formatTable } from "../../src/cli/output.js";
import { Budget } from "../../src/core/budget.js";
import { mean, range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { NetworkSet } from "../../src/planners/neural/models.js";
import { DECODE_NAMES } from "../../src/planners/neural/names.js";
import { createNeuralRepair, type RepairOperator, runNlns } from "../../src/planners/neural/nlns/search.js";
import { ProblemData } from "../../src/planners/neural/tours/problem-data.js";
import { getDataPath } from "../data.js";
import { createGreedyInsertion } from "../greedy-insertion.js";
import { generatePublishedDataset, readMatnetDataset, readUniformDataset } from "../neural-datasets.js";
import { CLI_PATH, mapInParallel, runPeerScript, runProgram, writeTempFile } from "../subprocesses.js";
import { computeGapPercent, getVerifiedCost, logProgress, type Measurement, type Suite } from "../suite.js";

/**
 * Returns the mean verified cost and time of `sortie solve` on one thread. The scenarios are sharded across the cores.
 */
async function measureSolve(scenarios: readonly ScenarioInput[], ...flags: string[]) {
  const coreCount = Math.min(availableParallelism(), scenarios.length);
  const shards = range(coreCount).map((coreIndex) => scenarios.filter((_, index) => index % coreCount === coreIndex));
  const runs = await mapInParallel(shards, async (shard) => {
    const path = writeTempFile(".jsonl", shard.map((scenario) => JSON.stringify(scenario)).join("\n"));
    const { stdout } = await runProgram(process.execPath, [
      CLI_PATH,
      "solve",
      path,
      "--threads",
      "1",
      "--json",
      ...flags,
    ]);
    const results: AnyResult[] = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    return results.map((result, index) => ({
      cost: getVerifiedCost(shard[index], result),
      elapsedMs: result.timing.totalMs,
    }));
  });
  const means = {
    cost: mean(runs.flat(), ({ cost }) => cost),
    meanMs: mean(runs.flat(), ({ elapsedMs }) => elapsedMs),
  };
  logProgress(flags.join(" "), means);
  return means;
}

const getDecodeArgs = (name: string) => ["--planner", "attention", "--decode", name];

/** Measures greedy decoding with the attention model's published weights, on the published test sets. */
export const authors: Suite = async (isQuick) => {
  const measurements: Measurement[] = [];
  for (const [problem, nodeCount, publishedCost] of [
    ["cvrp", 50, 10.9718],
    ["cvrp", 100, 16.748],
    ["tsp", 50, 5.8],
  ] as const) {
    const modelPath = getDataPath("attention-model", `${problem}${nodeCount}.safetensors`);
    const { cost, meanMs } = await measureSolve(
      generatePublishedDataset(problem, nodeCount, isQuick ? 200 : 10_000),
      ...getDecodeArgs("greedy"),
      "--model",
      modelPath,
      "--batch",
      "32",
    );
    measurements.push(
      { name: `${problem}${nodeCount}, 1000 x mean cost`, value: 1000 * cost },
      {
        name: `${problem}${nodeCount}, % deviation from the reference`,
        value: Math.abs(computeGapPercent(cost, publishedCost)),
        maxValue: isQuick ? 2 : problem === "tsp" ? 0.2 : 0.01,
      },
      { name: `${problem}${nodeCount}, instances per second on one core`, value: 1000 / meanMs },
    );
  }
  return measurements;
};

/** Measures the bundled networks at their full budgets. */
export const neural: Suite = async (isQuick) => {
  const takeFirst = <Item>(items: readonly Item[], instanceCount: number) =>
    items.slice(0, isQuick ? 2 : instanceCount);
  const measureHgsGap = async (instanceCount: number, ...flags: string[]) => {
    const dataset = takeFirst(readUniformDataset(100), instanceCount);
    return computeGapPercent(
      (
        await measureSolve(
          dataset.map(({ scenario }) => scenario),
          ...flags,
        )
      ).cost,
      mean(dataset, ({ hgsCost }) => hgsCost),
    );
  };
  const tspScenarios = takeFirst(generatePublishedDataset("tsp", 100, 100), 100);
  const tspGap = computeGapPercent(
    (await measureSolve(tspScenarios, ...getDecodeArgs("pomo"))).cost,
    (await measureSolve(tspScenarios, "--time", "200ms")).cost,
  );
  const flowshopScenarios = readMatnetDataset().slice(0, isQuick ? 50 : 1000);
  return [
    { name: "CVRP100, pomo, % above HGS", value: await measureHgsGap(200, ...getDecodeArgs("pomo")), maxValue: 3.5 },
    {
      name: "CVRP100, sgbs-eas at 60 s",
      value: await measureHgsGap(8, ...getDecodeArgs("sgbs-eas"), "--time", "60s"),
      maxValue: 1,
    },
    {
      name: "CVRP100, nlns at 30 s",
      value: await measureHgsGap(8, "--planner", "nlns", "--time", "30s"),
      maxValue: 1.4,
    },
    { name: "TSP100, pomo, % above search", value: tspGap, maxValue: 1.5 },
    {
      name: "FFSP20, pomo, mean makespan",
      value: (await measureSolve(flowshopScenarios, ...getDecodeArgs("pomo"), "--time", "200ms")).cost,
      maxValue: 26.5,
    },
    {
      name: "FFSP20, search at 500 ms",
      value: (await measureSolve(flowshopScenarios, "--time", "500ms")).cost,
      maxValue: 24.3,
    },
  ];
};

/** Measures every planner with a 2 s limit, on the training sizes of the networks and on larger ones. */
export const planners: Suite = async (isQuick) => {
  const instanceCount = isQuick ? 2 : 6;
  const datasets: [string, readonly ScenarioInput[]][] = [
    ...(["cvrp", "tsp"] as const).flatMap((problem) =>
      [100, 150, 200].map((nodeCount): [string, ScenarioInput[]] => [
        `${problem}${nodeCount}`,
        generatePublishedDataset(problem, nodeCount, instanceCount),
      ]),
    ),
    ...[20, 50, 100].map((nodeCount): [string, ScenarioInput[]] => [
      `ffsp${nodeCount}`,
      range(instanceCount).map((index) => generate(`flowshop-${nodeCount}`, 2027, index)),
    ]),
  ];
  const plannerConfigs = [["search"], ...DECODE_NAMES.map((name) => ["attention", "--decode", name]), ["nlns"]];
  const rows = plannerConfigs.map((plannerArgs) => [plannerArgs.at(-1) as string]);
  const measurements: Measurement[] = [];
  for (const [name, scenarios] of datasets) {
    const costs: number[] = [];
    for (const [rowIndex, plannerArgs] of plannerConfigs.entries()) {
      if (plannerArgs[0] === "nlns" && !name.startsWith("cvrp")) continue;
      const { cost, meanMs } = await measureSolve(scenarios, "--planner", ...plannerArgs, "--time", "2s");
      costs.push(cost);
      const cell = rowIndex === 0 ? cost.toFixed(2) : `${computeGapPercent(cost, costs[0]).toFixed(1)}%`;
      rows[rowIndex].push(meanMs > 1900 ? cell : `${cell}, ${Math.round(meanMs)} ms`);
    }
    const [, greedyCost, ...searchCosts] = costs;
    measurements.push({
      name: `${name}, minimum gain of a search method over greedy, %`,
      value: -computeGapPercent(Math.max(...searchCosts), greedyCost),
      minValue: 0.01,
    });
  }
  console.log(formatTable(["% above search", ...datasets.map(([name]) => name)], rows));
  return measurements;
};

/** Compares NLNS's learned repair with greedy insertion, for the same number of repairs. */
export const repair: Suite = async (isQuick) => {
  const dataset = readUniformDataset(100).slice(0, isQuick ? 2 : 20);
  const network = (await NetworkSet.load(["nlns"], {})).get("nlns");
  const repairOperators: Record<string, RepairOperator> = {
    "learned repair": createNeuralRepair(network),
    "greedy insertion": createGreedyInsertion(new Random(1)),
  };
  const measurements: Measurement[] = [];
  for (const workUnits of [1000, 10_000]) {
    for (const [name, repairOperator] of Object.entries(repairOperators)) {
      const startMs = performance.now();
      let totalCost = 0;
      for (const { scenario } of dataset) {
        const problemData = new ProblemData(toRoutingProblem(parseScenario(scenario)));
        const [trips] = await runNlns(
          [{ problemData, budget: Budget.fromLimit({ work: workUnits }), random: new Random(1) }],
          repairOperator,
        );
        totalCost += problemData.computeLength(trips);
      }
      measurements.push(
        {
          name: `${name}, ${workUnits} repairs, % above HGS`,
          value: computeGapPercent(
            totalCost / dataset.length,
            mean(dataset, ({ hgsCost }) => hgsCost),
          ),
        },
        { name: `${name}, ${workUnits} repairs, ms`, value: (performance.now() - startMs) / dataset.length },
      );
    }
  }
  return measurements;
};

/**
 * Measures the speedup of `pomo` from a second thread, on an idle machine with warm workers. Runs on one and two
 * threads alternate, and each speedup is the median over such pairs.
 */
export const cores: Suite = async (isQuick) => {
  const scenarios = readUniformDataset(100).map(({ scenario }) => scenario);
  const measureBatch = async (batch: readonly ScenarioInput[], threadCount: number) => {
    const startMs = performance.now();
    const results = await solveBatch(batch, { planner: "attention", decode: "pomo", work: 1000, threads: threadCount });
    const elapsedMs = performance.now() - startMs;
    return { elapsedMs, costs: results.map((result, index) => getVerifiedCost(batch[index], result)) };
  };
  for (const scenario of scenarios.slice(-6)) await measureBatch([scenario], 2);
  const measurements: Measurement[] = [];
  for (const [name, batchSize, pairCount] of [
    ["one CVRP100", 1, isQuick ? 5 : 21],
    ["a batch of 8 CVRP100", 8, isQuick ? 1 : 3],
  ] as const) {
    const pairs = await Array.fromAsync(range(pairCount), async (index) => {
      const batch = scenarios.slice(index * batchSize, (index + 1) * batchSize);
      const [serialRun, parallelRun] = [await measureBatch(batch, 1), await measureBatch(batch, 2)];
      if (!isDeepStrictEqual(serialRun.costs, parallelRun.costs)) throw new Error(`${name}: costs depend on threads`);
      return { serialMs: serialRun.elapsedMs, parallelMs: parallelRun.elapsedMs };
    });
    const speedups = pairs.map(({ serialMs, parallelMs }) => serialMs / parallelMs);
    measurements.push(
      { name: `${name}, ms on one thread`, value: mean(pairs, ({ serialMs }) => serialMs) },
      { name: `${name}, ms on two threads`, value: mean(pairs, ({ parallelMs }) => parallelMs) },
      {
        name: `${name}, speedup`,
        value: speedups.sort((first, second) => first - second)[pairCount >> 1],
        minValue: 1.8,
      },
    );
  }
  return measurements;
};

/**
 * Compares POMO decoding with rl4co on one core, with the same width, layer count and head count. Sortie's time
 * includes parsing the scenario and scheduling the plan.
 */
export const rl4co: Suite = async (isQuick) => {
  const instanceCount = isQuick ? 5 : 21;
  const { architecture } = (await NetworkSet.load(["cvrp"], {})).get("cvrp");
  const peerResult = JSON.parse(await runPeerScript("pomo.py", JSON.stringify({ ...architecture, instanceCount })));
  const solveTimesMs: number[] = [];
  for (const { scenario } of readUniformDataset(100).slice(0, instanceCount))
    solveTimesMs.push((await solve(scenario, { planner: "attention", threads: 1 })).timing.totalMs);
  const medianMs = solveTimesMs.sort((first, second) => first - second)[instanceCount >> 1];
  return [
    { name: "rl4co, ms for POMO on one CVRP100", value: peerResult.medianMs },
    { name: "Sortie, ms", value: medianMs },
    { name: "speedup", value: peerResult.medianMs / medianMs, minValue: 2 },
  ];
};
