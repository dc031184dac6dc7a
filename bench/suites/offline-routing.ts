import { readFileSync } from "node:fs";
import { parse } from "node:path";
import { mean } from "../../src/core/lists.js";
import { getDataPath, listDataFiles, readRows } from "../data.js";
import { getCheckedCost, mapInParallel, runPeerScript, solveInSubprocess, writeTempFile } from "../subprocesses.js";
import { computeGapPercent, logProgress, type Suite, selectInstances } from "../suite.js";

const X_SUBSET_PATTERN = /-n(101|157|200|251|303|401|502|655|801|1001)-/;

const getSolutionPath = (path: string) => path.replace(/\.\w+$/, ".sol");
const readPublishedCost = (path: string) =>
  Number(/cost:? +([\d.]+)/i.exec(readFileSync(getSolutionPath(path), "utf8"))?.[1]);

async function measurePeerCost(name: string, path: string): Promise<number> {
  return getCheckedCost(path, writeTempFile(".sol", await runPeerScript("routing.py", name, path, "10")));
}

/** Returns each solver's gap to the best known cost, in percent, for each instance. */
function measureGaps<Name extends string>(
  paths: readonly string[],
  solvers: Record<Name, (path: string) => Promise<number>>,
  getBestKnownCost = readPublishedCost,
) {
  return mapInParallel(paths, async (path) => {
    const gaps = {} as Record<Name, number>;
    for (const name in solvers) gaps[name] = computeGapPercent(await solvers[name](path), getBestKnownCost(path));
    logProgress(parse(path).name, gaps);
    return { path, ...gaps };
  });
}

const createSortieSolver = (timeLimit: string) => async (path: string) =>
  (await solveInSubprocess(path, timeLimit)).cost;

export const cvrp: Suite = async (isQuick) => {
  const rows = await measureGaps(selectInstances(listDataFiles("cvrplib", /^X-.*vrp$/), isQuick), {
    sortie: createSortieSolver("10s"),
    sortie500Ms: createSortieSolver("500ms"),
    pyvrp: (path) => measurePeerCost("pyvrp", path),
    hgs: (path) => measurePeerCost("hgs", path),
  });
  const [pyvrpGap, hgsGap] = [mean(rows, (row) => row.pyvrp), mean(rows, (row) => row.hgs)];
  const subsetRows = rows.filter(({ path }) => X_SUBSET_PATTERN.test(path));
  return [
    { name: "PyVRP, 10 s, gap %", value: pyvrpGap },
    { name: "HGS, 10 s, gap %", value: hgsGap },
    { name: "Sortie, 10 s, gap %", value: mean(rows, (row) => row.sortie), maxValue: Math.min(pyvrpGap, hgsGap) / 4 },
    { name: "Sortie, 0.5 s, gap %", value: mean(rows, (row) => row.sortie500Ms), maxValue: Math.min(pyvrpGap, hgsGap) },
    ...(isQuick
      ? []
      : [{ name: "Sortie, 10 s, subset of ten, gap %", value: mean(subsetRows, (row) => row.sortie), maxValue: 0.45 }]),
  ];
};

export const vrptw: Suite = async (isQuick) => {
  const rows = await measureGaps(selectInstances(listDataFiles("vrptw", /(txt|vrp)$/), isQuick), {
    sortie: createSortieSolver("10s"),
    pyvrp: (path) => measurePeerCost("pyvrp", path),
  });
  const pyvrpGap = mean(rows, (row) => row.pyvrp);
  return [
    { name: "PyVRP, 10 s, gap %", value: pyvrpGap },
    { name: "Sortie, 10 s, gap %", value: mean(rows, (row) => row.sortie), maxValue: pyvrpGap / 2 },
  ];
};

export const tsp: Suite = async (isQuick) => {
  const smallInstances = readRows("tsplib", "optima.csv").filter(({ dimension }) => Number(dimension) <= 1000);
  const optimaByPath = new Map(
    smallInstances.map(({ name, optimum }) => [getDataPath("tsplib", `${name}.tsp`), Number(optimum)]),
  );
  const rows = await measureGaps(
    selectInstances([...optimaByPath.keys()], isQuick),
    { sortie: createSortieSolver("10s") },
    (path) => optimaByPath.get(path) as number,
  );
  return [{ name: "10 s, gap %", value: mean(rows, (row) => row.sortie), maxValue: 0.2 }];
};

export const large: Suite = async (isQuick) => {
  const [name, timeLimit] = isQuick ? ["Leuven1", "5s"] : ["Flanders1", "60s"];
  const path = getDataPath("cvrplib", `${name}.vrp`);
  const { cost, peakMegabytes } = await solveInSubprocess(path, timeLimit);
  return [
    { name: `${name}, ${timeLimit}, gap %`, value: computeGapPercent(cost, readPublishedCost(path)), maxValue: 2 },
    { name: "peak memory, MB", value: peakMegabytes, maxValue: 1000 },
  ];
};

export const solutions: Suite = async (isQuick) => {
  const paths = selectInstances(
    [...listDataFiles("cvrplib", /vrp$/), ...listDataFiles("vrptw", /(txt|vrp)$/)],
    isQuick,
  );
  const costErrors = await mapInParallel(paths, async (path) => {
    const flags = /CMT|Golden/.test(path) ? ["--rounding", "none"] : [];
    return Math.abs((await getCheckedCost(path, getSolutionPath(path), ...flags)) - readPublishedCost(path));
  });
  return [
    {
      name: `cost mismatches in ${paths.length} published solutions`,
      value: costErrors.filter((error) => !(error < 0.01)).length,
      maxValue: 0,
    },
  ];
};
