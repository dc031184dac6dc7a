import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { POLICY_NAMES } from "../../src/index.js";
import {
  buildMachinesScenario,
  buildOrder,
  buildRoutingScenario,
  createTempDirectory,
  ROOT,
  runCli,
} from "../support/builders.js";

const getTempPath = createTempDirectory();
const PRESS_SHOP_PATH = "scenarios/press-shop.json";

test("generate, simulate with history, and check work together on JSON Lines", () => {
  const scenariosPath = getTempPath(
    "days.jsonl",
    runCli("generate", "machines-online-3", "--seed", "3", "--count", "3").stdout,
  );
  const historyPath = getTempPath(
    "history.jsonl",
    runCli("generate", "machines-online-3", "--seed", "9", "--count", "4", "--same-site").stdout,
  );
  const run = runCli(
    "simulate",
    scenariosPath,
    "--policy",
    "wspt,solo",
    "--history",
    historyPath,
    "--work",
    "50",
    "--json",
  );
  expect(run.json().map(({ policy }) => policy)).toEqual(["wspt", "solo", "wspt", "solo", "wspt", "solo"]);
  const checkRun = runCli("check", scenariosPath, getTempPath("results.jsonl", run.stdout), "--json");
  expect([checkRun.status, checkRun.json().map(({ cost }) => cost)]).toEqual([0, run.json().map(({ cost }) => cost)]);
});

test("check exits with 1 and lists the violations", () => {
  const scenarioPath = getTempPath(
    "one.json",
    buildRoutingScenario({
      vehicles: [{ id: "van", capacity: 1 }],
      orders: [buildOrder("a", 1, { demand: 1 }), buildOrder("b", 2, { demand: 1 })],
    }),
  );
  const planPath = getTempPath("plan.sol");
  runCli("solve", scenarioPath, "--out", planPath);
  expect(readFileSync(planPath, "utf8")).toMatch(/^Route #1: \d\nRoute #2: \d\nCost 6\n$/);
  expect(runCli("check", scenarioPath, planPath).status).toBe(0);
  const invalidRun = runCli("check", scenarioPath, getTempPath("invalid.sol", "Route #1: 1 2\nCost 3\n"));
  expect(invalidRun.status).toBe(1);
  expect(invalidRun.stdout).toMatch(
    /capacity: trips\[0\].*load 2 exceeds capacity 1\n.*cost: is 3, but the plan costs 4/,
  );
});

test("the summary shows calendar dates, and strips escape sequences from user-supplied text", () => {
  expect(runCli("simulate", PRESS_SHOP_PATH, "--policy", "wspt").stdout).toContain("2027-03-01 06:00");
  const { stdout } = runCli(
    "simulate",
    getTempPath(
      "escape-sequences.json",
      buildMachinesScenario({ name: "a\u001b[2Jb", jobs: [{ id: "x\u001b]0;y\u0007", duration: 1 }] }),
    ),
  );
  expect(stdout).toContain("ab: 1 job");
  expect(stdout).not.toContain("\u001b");
});

test("--help lists every policy", () => {
  const { status, stdout } = runCli("simulate", "--help");
  expect(status).toBe(0);
  for (const name of Object.values(POLICY_NAMES).flat()) expect(stdout).toContain(name);
});

test.each([
  [["simulate", "nowhere.json"], "nowhere.json: cannot be read: no such file or directory"],
  [["simulate", "scenarios"], "scenarios: cannot be read"],
  [["simulate", getTempPath("comma.json", '{\n"format": 1,\n}')], "> 3 | }"],
  [["simulate", getTempPath("utf16.json", Buffer.from("\uFEFF{}", "utf16le"))], "is not UTF-8 text"],
  [
    ["simulate", getTempPath("two.jsonl", `${JSON.stringify(buildMachinesScenario({ jobz: [] }))}\n\n{"format":1}\n`)],
    /line 1: jobz: unknown key.*\n.*line 3: kind: is missing/,
  ],
  [["simulate", PRESS_SHOP_PATH, "--policy", "wsp"], 'unknown policy "wsp"; did you mean "wspt"?'],
  [["simulate", PRESS_SHOP_PATH, "--time", "100"], "Expected a number and a unit"],
  [["simulate", PRESS_SHOP_PATH, "--policy", "fifo", "--planner", "search"], "only by the policy reopt"],
  [
    ["simulate", PRESS_SHOP_PATH, "--history", getTempPath("day.jsonl", '{"jobs":[{"id":"a","duration":{"oven":1}}]}')],
    'day.jsonl: jobs[0].duration.oven: unknown machine "oven"',
  ],
  [["simulate", PRESS_SHOP_PATH, "--out", PRESS_SHOP_PATH], "would overwrite another file"],
  [["solve", PRESS_SHOP_PATH, "--out", "nowhere/plan.json"], "cannot be written"],
  [["solve", PRESS_SHOP_PATH, "--out", getTempPath("shop.sol")], "holds one routing result"],
  [["check", PRESS_SHOP_PATH, getTempPath("empty.json", {})], "schedule: is missing"],
  [["generate", "cvrp"], 'unknown preset "cvrp"'],
  [["train", "machines", "routing", "--out", getTempPath("both.safetensors")], "supports one scenario kind"],
  [["train", "machines", "--out", "models/machines.safetensors"], "exists already"],
  [["launch"], "unknown command"],
])("invalid input exits with 2, a message and no stack trace: %#", (args, message) => {
  const { status, stdout, stderr } = runCli(...args);
  expect([status, stdout]).toEqual([2, ""]);
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/\n\s+at /);
});

test("a file may hold an array of scenarios, and the error for an unrecognised file quotes its start", () => {
  const buildScenario = (duration) => ({
    format: 1,
    kind: "machines",
    machines: [{ id: "m" }],
    jobs: [{ id: "j", duration }],
  });
  const runSimulate = (content) => runCli("simulate", getTempPath("list.json", content), "--policy", "fifo", "--json");
  expect(runSimulate([buildScenario(3), buildScenario(4)]).json()).toMatchObject([{ cost: 3 }, { cost: 4 }]);
  expect(runSimulate([buildScenario(3), buildScenario(-4)]).stderr).toContain(
    "list.json, entry 2: jobs[0].duration: must be at least 0",
  );
  expect(runSimulate(`// Monday\n${JSON.stringify(buildScenario(3))}`).stderr).toContain('it starts with "// Monday"');
});

test("a command loads TensorFlow.js, kafkajs or the spreadsheet readers only if it uses them", () => {
  const listLoadedPackages = (...args) => {
    const { stderr } = spawnSync(process.execPath, [join(ROOT, "dist/cli/main.js"), ...args], {
      cwd: ROOT,
      encoding: "utf8",
      env: { ...process.env, NODE_DEBUG: "module,esm" },
      maxBuffer: 2 ** 28,
    });
    return ["@tensorflow", "kafkajs", "papaparse"].filter((name) => stderr.includes(`node_modules/${name}/`));
  };
  expect(listLoadedPackages("--help")).toEqual([]);
  expect(listLoadedPackages("solve", "scenarios/press-shop.json", "--work", "9")).toEqual([]);
  expect(listLoadedPackages("simulate", "scenarios/delivery-day.json", "--work", "9")).toEqual([]);
  expect(listLoadedPackages("simulate", "scenarios/press-shop.json", "--policy", "qnet")).toEqual(["@tensorflow"]);
});
