import { generate, simulate } from "sortie";
import { generateSaturatedScenario } from "../saturated-scenario.js";
import { runPeerScript, solveInSubprocess, writeTempFile } from "../subprocesses.js";
import { logProgress, type Suite, selectInstances } from "../suite.js";

/** Returns the throughput and the cost of the run with the median duration. */
async function measureThroughput(
  jobCount: number,
  runCount: number,
  runSimulation: () => Promise<{ cost: number; seconds: number }>,
) {
  const results = [];
  for (let remainingRunCount = runCount; remainingRunCount > 0; remainingRunCount--)
    results.push(await runSimulation());
  const { cost, seconds } = results.sort((first, second) => first.seconds - second.seconds)[runCount >> 1];
  return { cost, jobsPerSecond: jobCount / seconds };
}

function measureSortieThroughput(scenario: ReturnType<typeof generateSaturatedScenario>, runCount: number) {
  return measureThroughput(scenario.jobs.length, runCount, async () => {
    const startMs = performance.now();
    const { cost } = await simulate(scenario, { policy: "wspt" });
    return { cost, seconds: (performance.now() - startMs) / 1000 };
  });
}

/** Compares with SimPy. Both record the schedule. Sortie's time includes validation; SimPy's is only the event loop. */
export const simulator: Suite = async (isQuick) => {
  const smallScenario = generateSaturatedScenario(100_000);
  const path = writeTempFile(".json", JSON.stringify(smallScenario));
  const simpyResult = await measureThroughput(smallScenario.jobs.length, isQuick ? 1 : 9, async () =>
    JSON.parse(await runPeerScript("simpy_shop.py", path)),
  );
  const { cost, jobsPerSecond } = await measureSortieThroughput(smallScenario, 9);
  if (cost !== simpyResult.cost)
    throw new Error(`the models differ: Sortie's cost is ${cost}, and SimPy's ${simpyResult.cost}`);
  const largeJobCount = isQuick ? 300_000 : 1_000_000;
  return [
    { name: "SimPy, 100,000 jobs, jobs per second", value: simpyResult.jobsPerSecond },
    { name: "Sortie, 100,000 jobs, jobs per second", value: jobsPerSecond, minValue: 10 * simpyResult.jobsPerSecond },
    {
      name: `Sortie, ${largeJobCount.toLocaleString("en")} jobs, jobs per second`,
      value: (await measureSortieThroughput(generateSaturatedScenario(largeJobCount), 3)).jobsPerSecond,
      minValue: 0.7 * jobsPerSecond,
    },
  ];
};

const DEADLINES = [
  ["machines-offline-80", 20],
  ["machines-offline-80", 100],
  ["machines-tardiness-2000", 200],
  ["cvrp-100", 20],
  ["cvrp-1000", 100],
  ["routing-varied-500", 200],
  ["tsp-5000", 500],
  ["cvrp-20000", 2000],
] as const;

export const deadlines: Suite = async (isQuick) => {
  const overruns = [];
  for (const [preset, limitMs] of selectInstances(DEADLINES, isQuick)) {
    const { elapsedMs } = await solveInSubprocess(
      writeTempFile(".json", JSON.stringify(generate(preset))),
      `${limitMs}ms`,
      2,
    );
    logProgress(preset, { limitMs, elapsedMs });
    overruns.push((elapsedMs - limitMs) / Math.max(5, 0.05 * limitMs));
  }
  return [{ name: "maximum overrun / max(5% of the limit, 5 ms)", value: Math.max(...overruns), maxValue: 1 }];
};
