import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { mean, range } from "../../src/core/lists.js";
import { computePair } from "../../src/experiments/pair.js";
import { compare, generate, simulate } from "../../src/index.js";
import { createTempDirectory, runCli } from "../support/builders.js";
import { CLI_COMMAND, waitUntil } from "../support/service.js";

const getTempPath = createTempDirectory();
const generateScenarios = (count, preset = "machines-online-3") =>
  range(count).map((index) => generate(preset, 11, index));
const formatJsonLines = (scenarios) => scenarios.map((scenario) => JSON.stringify(scenario)).join("\n");
const omitTiming = (value) =>
  JSON.parse(JSON.stringify(value, (key, propertyValue) => (key === "timing" ? undefined : propertyValue)));
const FIRST_JOB_ANSWER = "({ job: state.waiting[0], machine: state.freeMachines()[0] })";

test("the intervals cover the true difference about 95% of the time", async () => {
  const [sampleCount, campaignCount] = [20, 400];
  const { runs } = await compare(generateScenarios(sampleCount * campaignCount, "machines-offline-8"), {
    policies: ["wspt", "atcs"],
    hindsightDays: 0,
  });
  const [baselineRuns, policyRuns] = ["wspt", "atcs"].map((name) => runs.filter(({ policy }) => policy === name));
  // The mean over all 8,000 scenarios approximates the true difference: its standard error is 1/20 of one campaign's.
  const trueDifference = mean(policyRuns, ({ cost }) => cost) - mean(baselineRuns, ({ cost }) => cost);
  const coverage = mean(range(campaignCount), (campaignIndex) => {
    const { cost } = computePair(
      ...[policyRuns, baselineRuns].map((allRuns) =>
        allRuns.slice(campaignIndex * sampleCount, (campaignIndex + 1) * sampleCount),
      ),
      sampleCount,
    );
    return Number(cost.low <= trueDifference && trueDifference <= cost.high);
  });
  expect(coverage).toBeGreaterThan(0.92);
  expect(coverage).toBeLessThan(0.98);
});

test("a policy shows no difference from itself, under random disruptions too, on any number of threads", async () => {
  const disrupt = { noise: 0.3, breakdowns: 0.1, cancellations: 0.1, load: 1.2, delay: 0.1 };
  const options = { policies: ["reopt", "reopt", "fifo"], work: 50, disrupt, repeats: 2 };
  const [oneThreadResult, twoThreadResult] = [
    await compare(generateScenarios(8), { ...options, threads: 1 }),
    await compare(generateScenarios(8), { ...options, threads: 2 }),
  ];
  expect(oneThreadResult.pairs.map(({ verdict }) => verdict)).toEqual(["identical", "worse", "worse"]);
  expect(oneThreadResult.pairs[0]).toMatchObject({
    policy: "reopt (2)",
    samples: 8,
    cost: { mean: 0, low: 0, high: 0 },
  });
  expect(oneThreadResult.runs[0].cost).not.toBe(oneThreadResult.runs[3].cost);
  expect(omitTiming(twoThreadResult)).toEqual(omitTiming(oneThreadResult));
});

test("compare reports the simulator's costs, and regret relative to the best known plan", async () => {
  const scenarios = generateScenarios(3);
  const { policies, runs } = await compare(scenarios, { policies: ["wspt"] });
  const costs = await Promise.all(
    scenarios.map(async (scenario) => (await simulate(scenario, { policy: "wspt" })).cost),
  );
  expect(runs.map(({ cost }) => cost)).toEqual(costs);
  expect(policies[0]).toMatchObject({ worstCost: Math.max(...costs), cost: { mean: mean(costs, (cost) => cost) } });
  expect(runs.filter(({ regret, cost }) => regret > 0.05 * cost && regret < 0.4 * cost)).toHaveLength(3);
});

test("an insignificant difference is within-noise, and a single sample is too-few-samples", async () => {
  const buildRun = (policy, cost, index) => ({
    policy,
    cost,
    index,
    repeat: 0,
    unserved: 0,
    unservedWeight: 0,
    missedWindows: 0,
  });
  const [policyRuns, baselineRuns] = [
    [101, 98, 103, 99],
    [100, 100, 100, 100],
  ].map((costs, policyIndex) => costs.map((cost, index) => buildRun("ab"[policyIndex], cost, index)));
  // The differences have mean 0.25 and standard error 1.1087, and t with 3 degrees of freedom is 3.1824.
  expect(computePair(policyRuns, baselineRuns, 4)).toMatchObject({
    verdict: "within-noise",
    cost: { high: expect.closeTo(3.778, 3) },
  });
  expect(computePair(policyRuns, baselineRuns, 4).sentence).toContain("is within the noise");
  expect(computePair(policyRuns.slice(0, 1), baselineRuns.slice(0, 1), 1).verdict).toBe("too-few-samples");
});

test("a cheaper policy that leaves work unserved ranks lower", async () => {
  const incompletePolicy = getTempPath(
    "incomplete.mjs",
    `export default (state) => state.now < 300 ? ${FIRST_JOB_ANSWER} : undefined;`,
  );
  const { ranking, pairs, policies } = await compare(generateScenarios(5), { policies: [incompletePolicy, "fifo"] });
  expect(policies[0].cost.mean).toBeLessThan(policies[1].cost.mean);
  expect([ranking, pairs[0].verdict, policies[0].regret]).toEqual([["fifo", incompletePolicy], "better", null]);
});

test("crashes, hangs and illegal answers are recorded, and the other runs continue", async () => {
  const writeModule = (name, body) => getTempPath(`${name}.mjs`, `export default (state) => { ${body} };`);
  const expectedFailuresByPolicy = {
    [writeModule("throws", 'throw new Error("policy error");')]: { crashed: 4 },
    [writeModule("exits", "process.exit(1);")]: { crashed: 4 },
    [writeModule("illegal-answer", "return { job: state.waiting[0], machine: state.machines[0] };")]: { illegal: 4 },
    [writeModule("infinite-loop", "for (;;);")]: { hung: 2, skipped: 2 },
    "exec:exit 1": { crashed: 4 },
    "exec:sleep 100": { hung: 2, skipped: 2 },
  };
  const { policies, ranking } = await compare(generateScenarios(4), {
    policies: [...Object.keys(expectedFailuresByPolicy), "wspt"],
    timeoutMs: 700,
    work: 1,
    threads: 1,
  });
  const failureCounts = policies.map(({ failures }) =>
    Object.fromEntries(failures.map(({ kind, count }) => [kind, count])),
  );
  expect(failureCounts).toEqual([...Object.values(expectedFailuresByPolicy), {}]);
  expect(ranking[0]).toBe("wspt");
});

test("a killed campaign resumes without repeating its finished runs", async () => {
  const [logPath, unblockPath, cacheDirectory] = [getTempPath("log", ""), getTempPath("unblock"), getTempPath("cache")];
  const policy = getTempPath(
    "blocking.mjs",
    `import { appendFileSync, existsSync, readFileSync } from "node:fs";
     export async function createPolicy() {
       while (readFileSync(${JSON.stringify(logPath)}).length >= 3 && !existsSync(${JSON.stringify(unblockPath)})) await new Promise((resolve) => setTimeout(resolve, 20));
       appendFileSync(${JSON.stringify(logPath)}, ".");
       return (state) => ${FIRST_JOB_ANSWER};
     }`,
  );
  const args = [
    ...CLI_COMMAND.slice(1),
    "compare",
    getTempPath("five.jsonl", formatJsonLines(generateScenarios(5))),
    "--policies",
    policy,
    "--resume",
    "--hindsight-days",
    "0",
    "--threads",
    "1",
    "--json",
  ];
  const spawnCompare = () => spawn(CLI_COMMAND[0], args, { env: { ...process.env, XDG_CACHE_HOME: cacheDirectory } });
  const firstProcess = spawnCompare();
  const readResumeFiles = () =>
    readdirSync(`${cacheDirectory}/sortie`).map((name) => readFileSync(`${cacheDirectory}/sortie/${name}`, "utf8"));
  await waitUntil(() => expect(readResumeFiles().join().trim().split("\n")).toHaveLength(3));
  firstProcess.kill("SIGKILL");
  await once(firstProcess, "close");
  getTempPath("unblock", "");
  const { runs } = JSON.parse((await spawnCompare().stdout.toArray()).join(""));
  const uninterruptedResult = await compare(generateScenarios(5), { policies: [policy], hindsightDays: 0 });
  expect(runs.map(({ cost }) => cost)).toEqual(uninterruptedResult.runs.map(({ cost }) => cost));
  // Three runs before the kill, two after it, and five for the comparison here.
  expect([readFileSync(logPath).length, readResumeFiles()]).toEqual([10, []]);
});

test("the command writes a table, and one CSV row per run with formulas escaped", () => {
  const scenarios = generateScenarios(3).map((scenario) => ({ ...scenario, name: "=1+1" }));
  const { status, stdout } = runCli(
    "compare",
    getTempPath("three.jsonl", formatJsonLines(scenarios)),
    "--policies",
    "fifo,wspt",
    "--csv",
    getTempPath("runs.csv"),
  );
  expect([status, stdout]).toEqual([0, expect.stringMatching(/policy +unserved +cost.*\nwspt.*\nfifo/)]);
  const rows = readFileSync(getTempPath("runs.csv"), "utf8").trim().split("\n");
  expect(rows.slice(1).map((row) => row.includes(",'=1+1,"))).toEqual(range(6).map(() => true));
});

test.each([
  [
    [formatJsonLines([...generateScenarios(2), { ...generateScenarios(1)[0], jobs: [{ id: "a" }] }]), "wspt"],
    "line 3: jobs[0].duration: is missing",
  ],
  [[formatJsonLines(generateScenarios(2)), "wspt,savings"], 'policy "savings" is not for machines'],
  [[formatJsonLines([...generateScenarios(1), generate("cvrp-5")]), "reopt"], "compare them separately"],
  [[formatJsonLines(generateScenarios(2)), "wspt", "--disrupt", "nois=1"], 'did you mean "noise"?'],
])("invalid input is rejected: %#", ([text, ...args], message) => {
  const { status, stderr } = runCli("compare", getTempPath("bad.jsonl", text), "--policies", ...args);
  expect([status, stderr]).toEqual([2, expect.stringContaining(message)]);
});

test("a comparison whose output cannot be written saves its runs, and prints the path of the resume file", () => {
  const args = [
    "compare",
    getTempPath("two.jsonl", formatJsonLines(generateScenarios(2))),
    "--policies",
    "fifo,wspt",
    "--hindsight-days",
    "0",
  ];
  const runCompare = (csvPath) =>
    spawnSync(CLI_COMMAND[0], [...CLI_COMMAND.slice(1), ...args, "--csv", csvPath], {
      encoding: "utf8",
      env: { ...process.env, XDG_CACHE_HOME: getTempPath("output-failure-cache") },
    });
  expect(runCompare("/dev/full")).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/4 finished runs are saved in .*no space left/s),
  });
  expect(runCompare(getTempPath("two.csv"))).toMatchObject({ status: 0, stderr: expect.stringContaining("Resuming") });
});

test("the command exits although a module hangs in a loop that no thread termination interrupts", () => {
  const policy = getTempPath(
    "optimised-loop.mjs",
    'export default ({ waiting: [job] }) => { while (job.id.startsWith("loop")); };',
  );
  const scenario = { format: 1, kind: "machines", machines: [{ id: "m" }], jobs: [{ id: "loop", duration: 1 }] };
  const args = [
    "compare",
    getTempPath("loop.json", scenario),
    "--policies",
    policy,
    "--timeout",
    "1s",
    "--threads",
    "1",
  ];
  const options = { encoding: "utf8", timeout: 60_000, killSignal: "SIGKILL" };
  expect(spawnSync(CLI_COMMAND[0], [...CLI_COMMAND.slice(1), ...args], options)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("is recorded as hung"),
  });
});
