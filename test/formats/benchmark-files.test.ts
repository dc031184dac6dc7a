import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readSolution } from "../../src/formats/solution.js";
import { check, formatSolution, generate, InputError, readScenarios, solve } from "../../src/index.js";
import { createTempDirectory, DATA_DIRECTORY, hasData } from "../support/builders.js";

const createTempFile = createTempDirectory();
const readScenarioText = async (text, rounding?) =>
  (await readScenarios(createTempFile("input.txt", text), rounding))[0].scenario;

const CVRP_TEXT = `NAME : small
TYPE : CVRP
DIMENSION : 3
CAPACITY : 10
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
2 3 4
3 0 8
DEMAND_SECTION
1 0
2 4
3 5
DEPOT_SECTION
1
-1
EOF
`;

test.each([
  ["CRLF line endings and a byte-order mark", `\uFEFF${CVRP_TEXT.replaceAll("\n", "\r\n")}`],
  ["lower case", CVRP_TEXT.toLowerCase()],
  ["tabs, indents and empty lines", CVRP_TEXT.replaceAll(" ", "\t").replaceAll("\n", " \n\n  ")],
  ["no colons", CVRP_TEXT.replaceAll(" :", "")],
  ["rows out of order", CVRP_TEXT.replace("2 4\n3 5", "3 5\n2 4")],
])("a VRPLIB file parses identically with %s", async (_, text) =>
  expect(await readScenarioText(text)).toEqual(await readScenarioText(CVRP_TEXT)),
);

test.each([
  ["last", "1 3 4\n2 0 8\n3 0 0", "1 4\n2 5\n3 0", 3],
  ["in the middle", "1 3 4\n2 0 0\n3 0 8", "1 4\n2 0\n3 5", 2],
  ["second, in nodes numbered from 0", "0 3 4\n1 0 0\n2 0 8", "0 4\n1 0\n2 5", 1],
])("a VRPLIB file parses identically with its depot %s", async (_, points, demands, depot) => {
  const text = CVRP_TEXT.replace("1 0 0\n2 3 4\n3 0 8", points)
    .replace("1 0\n2 4\n3 5", demands)
    .replace("1\n-1", `${depot}\n-1`);
  expect(await readScenarioText(text)).toEqual(await readScenarioText(CVRP_TEXT));
});

test("the matrix and windows are reordered if the depot is not the first node", async () => {
  const scenario = await readScenarioText(
    "DIMENSION: 3\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION\n0 1 2\n3 0 4\n5 6 0\n" +
      "TIME_WINDOW_SECTION\n1 1 10\n2 2 20\n3 0 99\nSERVICE_TIME: 7\nDEPOT_SECTION\n3\n-1",
  );
  expect(scenario.travel.distance.flat()).toEqual([0, 5, 6, 2, 0, 1, 4, 3, 0]);
  expect(scenario).toMatchObject({
    vehicles: [{ shift: [0, 99] }],
    orders: [
      { window: [1, 10], service: 7 },
      { window: [2, 20], service: 7 },
    ],
  });
});

test("DISTANCE limits the route duration, including service times", async () => {
  const countRoutes = async (header) =>
    (await solve(await readScenarioText(header + CVRP_TEXT), { work: 100 })).trips.length;
  expect([await countRoutes("DISTANCE: 19\n"), await countRoutes("DISTANCE: 19\nSERVICE_TIME: 1\n")]).toEqual([1, 2]);
});

test.each([
  [CVRP_TEXT.replace("CVRP", "OVRP"), "line 2: TYPE OVRP is not supported"],
  [CVRP_TEXT.replace("EOF", "BACKHAUL_SECTION\n2\n"), "line 17: BACKHAUL_SECTION is not supported"],
  [CVRP_TEXT.replace("2 3 4", "2 3,5 4"), 'line 8: "3,5" is not a number'],
  [CVRP_TEXT.replace("3 5\n", ""), "line 10: DEMAND_SECTION has 2 rows, but DIMENSION is 3"],
  [CVRP_TEXT.replace("3 5\n", "2 5\n"), "line 13: DEMAND_SECTION repeats node 2"],
  [CVRP_TEXT.replace("1\n-1", "1\n2\n-1"), "DEPOT_SECTION names 2 depots"],
  [CVRP_TEXT.replace("1\n-1", "4\n-1"), "DEPOT_SECTION names node 4, but DIMENSION is 3"],
  [CVRP_TEXT.replace("1 0\n2 4", "1 3\n2 4"), "the depot has a demand of 3"],
  [CVRP_TEXT.replace("CAPACITY : 10\n", ""), "CAPACITY is missing"],
  [CVRP_TEXT.replace(": 3", ": 99999999999"), "DIMENSION must be from 1 to 1000000"],
  ["id,x,y\n1,2,3", "is not a scenario in JSON, nor a VRPLIB, Solomon or TSPLIB file"],
])("an invalid or unsupported file is rejected with its cause (%#)", (text, message) =>
  expect(readScenarioText(text)).rejects.toThrow(message),
);

test("a Solomon file gives one trip for each vehicle, and the depot's window as the shift", async () => {
  const scenario = await readScenarioText(
    "tiny\n\nVEHICLE\nNUMBER CAPACITY\n 2 50\n\nCUSTOMER\nCUST NO. XCOORD. YCOORD.\n 0 0 0 0 0 99 0\n 1 1 2 7 10 20 5\n",
  );
  expect(scenario).toMatchObject({
    name: "tiny",
    travel: { rounding: "tenth-down" },
    vehicles: [{ count: 2, capacity: 50, maxTrips: 1, shift: [0, 99] }],
    orders: [{ id: "1", x: 1, y: 2, demand: 7, window: [10, 20], service: 5 }],
  });
});

test.each([1, 2])("a .sol file for %i vehicles round-trips", async (count) => {
  const scenario = { ...generate("cvrp-30"), vehicles: [{ id: "van", count, capacity: 30 }] };
  const result = await solve(scenario, { work: 500 });
  const verdict = check(scenario, readSolution(formatSolution(scenario, result), scenario, "plan.sol").result);
  expect([verdict.violations, verdict.cost]).toEqual([[], expect.closeTo(result.cost, 9)]);
});

describe.skipIf(!hasData)("public benchmarks", () => {
  const listDataFiles = (directory) =>
    readdirSync(join(DATA_DIRECTORY, directory)).map((name) => join(DATA_DIRECTORY, directory, name));

  test("every published solution is valid at its published cost", async () => {
    const paths = [...listDataFiles("cvrplib"), ...listDataFiles("vrptw")].filter((path) => /\.(vrp|txt)$/.test(path));
    expect(paths.length).toBeGreaterThan(50);
    for (const path of paths) {
      const [{ scenario }] = await readScenarios(path, /CMT|Golden/.test(path) ? "none" : undefined);
      const { result, costTolerance } = readSolution(readFileSync(path.replace(/\w+$/, "sol"), "utf8"), scenario, path);
      const verdict = check(scenario, { trips: result.trips });
      expect(verdict.violations, path).toEqual([]);
      expect(Math.abs(verdict.cost - result.cost), path).toBeLessThanOrEqual(costTolerance);
    }
  });

  test.each([
    ["att48", 10_628],
    ["ulysses22", 7013],
    ["burma14", 3323],
    ["gr17", 2085],
    ["bayg29", 1610],
    ["bays29", 2020],
  ])("TSPLIB's %s reaches its optimum", async (name, optimum) => {
    const [{ scenario }] = await readScenarios(join(DATA_DIRECTORY, "tsplib", `${name}.tsp`));
    expect((await solve(scenario, { work: 30_000 })).cost).toBe(optimum);
  });

  test("each third-party sample yields a valid solution or an InputError", async () => {
    const paths = ["lkh-3", "pyvrp", "vrplib"]
      .flatMap((directory) => listDataFiles(`format-samples/${directory}`))
      .filter((path) => !path.endsWith(".sol"));
    let solvedCount = 0;
    for (const path of paths) {
      const resultOrError = await readScenarios(path).catch((error) => error);
      if (resultOrError instanceof InputError) continue;
      const [{ scenario }] = resultOrError;
      expect(check(scenario, await solve(scenario, { work: 200 })).violations, path).toEqual([]);
      solvedCount++;
    }
    expect(solvedCount).toBeGreaterThan(25);
  });
});
