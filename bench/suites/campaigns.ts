import { type Comparison, generate } from "sortie";
import { range, sum } from "../../src/core/lists.js";
import { CLI_PATH, getProjectPath, runProgram, writeTempFile } from "../subprocesses.js";
import type { Suite } from "../suite.js";

const writeScenarioFile = (scenarioCount: number) =>
  writeTempFile(
    ".jsonl",
    range(scenarioCount)
      .map((index) => JSON.stringify(generate("machines-online-3", 1, index)))
      .join("\n"),
  );

/** Measures the wall time of `sortie compare`, including process startup, as the median of three runs. */
async function measureCompare(path: string, ...flags: string[]) {
  const runs = [];
  for (const _ of range(3)) {
    const startMs = performance.now();
    const { stdout } = await runProgram(process.execPath, [CLI_PATH, "compare", path, "--json", ...flags]);
    runs.push({ seconds: (performance.now() - startMs) / 1000, stdout });
  }
  const { seconds, stdout } = runs.sort((first, second) => first.seconds - second.seconds)[1];
  const comparison: Comparison = JSON.parse(stdout);
  if (comparison.policies[0].failed > 0) throw new Error(comparison.policies[0].failures[0].message);
  return {
    seconds,
    decisionCount: sum(comparison.runs, (record) => ("timing" in record ? record.timing.decisions : 0)),
  };
}

export const campaigns: Suite = async (isQuick) => {
  const ruleTiming = await measureCompare(writeScenarioFile(10_000), "--policies", "wspt");
  const scenariosPath = writeScenarioFile(isQuick ? 40 : 160);
  const measureReopt = (threadCount: number) =>
    measureCompare(
      scenariosPath,
      "--policies",
      "reopt",
      "--work",
      "3000",
      "--hindsight-days",
      "0",
      "--threads",
      `${threadCount}`,
    );
  const [oneThreadTiming, twoThreadTiming] = [await measureReopt(1), await measureReopt(2)];
  const externalTiming = await measureCompare(
    writeScenarioFile(400),
    "--policies",
    `exec:python3 "${getProjectPath("examples/policy.py")}"`,
    "--hindsight-days",
    "0",
    "--threads",
    "1",
  );
  return [
    { name: "10,000 scenarios of 80 jobs under wspt, seconds", value: ruleTiming.seconds, maxValue: 3 },
    { name: "reopt, speedup on two cores", value: oneThreadTiming.seconds / twoThreadTiming.seconds, minValue: 1.7 },
    {
      name: "Python policy, decisions per second",
      value: externalTiming.decisionCount / externalTiming.seconds,
      minValue: 5000,
    },
  ];
};
