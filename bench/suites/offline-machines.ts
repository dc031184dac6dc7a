import { readFileSync } from "node:fs";
import { generate } from "sortie";
import { mean, range } from "../../src/core/lists.js";
import { getDataPath } from "../data.js";
import { getCheckedCost, mapInParallel, runPeerScript, solveInSubprocess, writeTempFile } from "../subprocesses.js";
import { computeGapPercent, logProgress, type Suite, selectInstances } from "../suite.js";

export const unrelated: Suite = async (isQuick) => {
  const lines = readFileSync(getDataPath("unrelated-machines", "instances.jsonl"), "utf8").trim().split("\n");
  const gaps = await mapInParallel(selectInstances(lines, isQuick, 6), async (line) => {
    const {
      name,
      weights,
      p: durations,
      published: publishedCost,
    }: { name: string; weights: number[]; p: number[][]; published: number } = JSON.parse(line);
    const machines = durations.map((_, machineIndex) => ({ id: `m${machineIndex}` }));
    const jobs = weights.map((weight, jobIndex) => ({
      id: `j${jobIndex}`,
      weight,
      duration: Object.fromEntries(machines.map(({ id }, machineIndex) => [id, durations[machineIndex][jobIndex]])),
    }));
    const { cost } = await solveInSubprocess(
      writeTempFile(".json", JSON.stringify({ format: 1, kind: "machines", machines, jobs })),
      "1s",
    );
    logProgress(name, { gap: computeGapPercent(cost, publishedCost) });
    return computeGapPercent(cost, publishedCost);
  });
  return [{ name: "1 s, gap to the optimum %", value: mean(gaps, (gap) => gap), maxValue: 0.02 }];
};

export const setups: Suite = async (isQuick) => {
  const ratios = await mapInParallel(selectInstances(range(10), isQuick), async (index) => {
    const path = writeTempFile(".json", JSON.stringify(generate("machines-offline-80", 1, index)));
    const sortieCost = (await solveInSubprocess(path, "100ms")).cost;
    const cpSatCost = await getCheckedCost(path, writeTempFile(".json", await runPeerScript("cp_sat.py", path, "10")));
    logProgress(`instance ${index}`, { sortie: sortieCost, cpSat: cpSatCost });
    return sortieCost / cpSatCost;
  });
  return [
    { name: "Sortie at 100 ms / CP-SAT at 10 s, mean", value: mean(ratios, (ratio) => ratio), maxValue: 1 },
    { name: "Sortie at 100 ms / CP-SAT at 10 s, maximum", value: Math.max(...ratios), maxValue: 1 },
  ];
};
