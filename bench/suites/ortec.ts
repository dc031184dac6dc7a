import { simulate } from "sortie";
import { mean } from "../../src/core/lists.js";
import { readRows } from "../data.js";
import { listOrtecFiles, readOrtecInstance } from "../ortec-instances.js";
import { getVerifiedCost, logProgress, type Suite, selectInstances } from "../suite.js";

export const ortec: Suite = async (isQuick) => {
  const publishedRows = readRows("ortec", "results.csv").filter(({ variant }) => variant === "dynamic");
  const rows = [];
  for (const path of selectInstances(listOrtecFiles(), isQuick, 1)) {
    const { name, scenario, history } = await readOrtecInstance(path);
    const getTeamCost = (team: string) =>
      Number(publishedRows.find((row) => row.instance === name && row.team === team)?.cost);
    const reoptResult = await simulate(scenario, { policy: "reopt", timeMs: 1000, threads: 2 });
    const lookaheadResult = await simulate(scenario, { policy: "lookahead", timeMs: 10_000, threads: 2, history });
    const row = {
      greedy: getTeamCost("baseline_greedy"),
      reopt: getVerifiedCost(scenario, reoptResult),
      winner: getTeamCost("Kleopatra"),
      lookahead: getVerifiedCost(scenario, lookaheadResult),
      secondsPerWave:
        lookaheadResult.timing.totalMs / 1000 / new Set(scenario.orders?.map(({ release }) => release)).size,
    };
    logProgress(name, row);
    rows.push(row);
  }
  return [
    {
      name: "reopt at 1 s / greedy baseline, maximum",
      value: Math.max(...rows.map(({ reopt, greedy }) => reopt / greedy)),
      maxValue: 1.01,
    },
    { name: "reopt at 1 s, mean cost", value: mean(rows, ({ reopt }) => reopt) },
    {
      name: "lookahead at 10 s, mean cost",
      value: mean(rows, ({ lookahead }) => lookahead),
      maxValue: mean(rows, ({ winner }) => winner),
    },
    {
      name: "seconds per wave, maximum over instances",
      value: Math.max(...rows.map(({ secondsPerWave }) => secondsPerWave)),
      maxValue: 10,
    },
  ];
};
