import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { check, generate, simulate } from "../../src/index.js";
import { createSocketLink } from "../../src/live/tools/links.js";
import { assertProperty, SCENARIO_ARBITRARIES } from "../support/arbitraries.js";
import { buildMachinesScenario, createTempDirectory, ROOT, runCli } from "../support/builders.js";
import {
  buildEvent,
  collectLiveRun,
  collectSimulatedRun,
  connectSocket,
  getPayloads,
  startService,
  waitUntil,
} from "../support/service.js";

const getTempPath = createTempDirectory();
const PYTHON_POLICY = `exec:python3 "${join(ROOT, "examples/policy.py")}"`;
const MODULE_POLICY = join(ROOT, "examples/policy.ts");
const SCENARIO = generate("machines-online-3", 2);
let fileCount = 0;
/** Returns an `exec:` policy whose program runs `body` for each message. */
const createProgramPolicy = (body) =>
  `exec:node ${getTempPath(`${++fileCount}.cjs`, `require("readline").createInterface(process.stdin).on("line", (line) => { const message = JSON.parse(line); ${body} });`)}`;

test("the Python example produces the same schedule as wspt", () =>
  assertProperty(SCENARIO_ARBITRARIES.machines(), 60, async (scenario) => {
    const [externalResult, ruleResult] = [
      await simulate(scenario, { policy: PYTHON_POLICY }),
      await simulate(scenario, { policy: "wspt" }),
    ];
    expect(externalResult.schedule).toEqual(ruleResult.schedule);
  }));

test("the Python example produces routes that pass the checker", () =>
  assertProperty(SCENARIO_ARBITRARIES.routing(), 60, async (scenario) => {
    expect(check(scenario, await simulate(scenario, { policy: PYTHON_POLICY })).violations).toEqual([]);
  }));

test("a program receives the site, and no work before its release", async () => {
  const requestLogPath = getTempPath("requests.jsonl");
  const policy = createProgramPolicy(`require("fs").appendFileSync(${JSON.stringify(requestLogPath)}, line + "\\n");
    const job = message.waiting?.[0];
    if (job) console.log(JSON.stringify({ job: job.id, machine: job.options[0].machine }));`);
  await simulate({ ...SCENARIO, disruptions: [{ type: "down", id: "m1", at: 500, until: 600 }] }, { policy });
  const [startMessage, ...requests] = readFileSync(requestLogPath, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(startMessage.site).toMatchObject({ machines: SCENARIO.machines, jobs: [], disruptions: [] });
  expect(startMessage.site.name).toBeUndefined();
  expect(requests).toHaveLength(SCENARIO.jobs.length);
  expect(requests.filter(({ now, waiting }) => waiting.some(({ release }) => release > now))).toEqual([]);
});

test.each([
  ['console.log("debug output")', "illegal", 'answered "debug output": it is not JSON'],
  ['console.log(JSON.stringify({ job: "j999", machine: "m1" }))', "illegal", '"j999" is not an id in the request'],
  ['console.log(JSON.stringify({ job: "j1", mashine: "m1" }))', "illegal", 'did you mean "machine"?'],
  ["console.log(JSON.stringify({ waitUntil: -1 }))", "illegal", "waitUntil must be a time after now"],
  ['{ console.error("fatal error"); process.exit(3); }', "crashed", "ended with code 3: fatal error"],
  ["for (;;);", "hung", "gave no answer in 2 s"],
])("a program that runs %s fails as %s", async (body, failure, message) => {
  const policy = createProgramPolicy(`if (message.type === "decide") ${body}`);
  const error = await simulate(SCENARIO, { policy, work: 1, timeoutMs: 2000 }).catch((caughtError) => caughtError);
  expect(error).toMatchObject({ name: "PolicyError", failure, message: expect.stringContaining(message) });
});

test("a module may be TypeScript, CommonJS or a factory, and its console output goes to standard error", () => {
  const policySource = "(state) => ({ job: state.waiting[0], machine: state.freeMachines()[0] })";
  const modules = [
    MODULE_POLICY,
    getTempPath("plain.cjs", `module.exports = ${policySource};`),
    getTempPath("factory.mjs", `export function createPolicy() { console.log("created"); return ${policySource}; }`),
  ];
  const cliResult = runCli("simulate", getTempPath("scenario.json", SCENARIO), "--policy", modules.join(), "--json");
  expect(cliResult.json().map(({ metrics }) => metrics.served)).toEqual(modules.map(() => SCENARIO.jobs.length));
  expect(cliResult.stderr).toBe("created\n");
});

test.each([
  ["missing.ts", undefined, "cannot be read"],
  ["broken.ts", "export default (;", "does not load"],
  ["empty.js", "export const answer = 42;", "must export a policy"],
  ["throws.js", 'export default () => { throw new Error("test failure"); };', "the policy threw Error: test failure"],
])("the invalid module %s causes exit code 2 and an error message", (name, content, message) => {
  const { status, stderr } = runCli(
    "simulate",
    getTempPath("scenario.json", SCENARIO),
    "--policy",
    getTempPath(name, content),
  );
  expect([status, stderr]).toEqual([2, expect.stringContaining(message)]);
});

test.each([PYTHON_POLICY, MODULE_POLICY])("%s makes the same decisions live as in a simulation", async (policy) => {
  const service = await startService([
    "--state",
    getTempPath(`state-${++fileCount}`),
    "--clock",
    "events",
    "--policy",
    policy,
    "--work",
    "1",
  ]);
  const liveRun = await collectLiveRun(SCENARIO, "shop", createSocketLink({ url: service.url, site: "shop" }));
  expect(liveRun.decisions).toEqual((await collectSimulatedRun(SCENARIO, { policy })).decisions);
});

test("when a program crashes live, the fallback rule decides and the program is restarted", async () => {
  const policy = createProgramPolicy(`const job = message.waiting?.[0];
    if (job?.id === "poison") process.exit(1);
    if (job) console.log(JSON.stringify({ job: job.id, machine: job.options[0].machine }));`);
  const service = await startService(["--state", getTempPath("state"), "--policy", policy, "--time", "20s"]);
  const { messages, send } = await connectSocket(service.url, "/sites/shop");
  send(buildEvent("site.opened", { site: buildMachinesScenario({ machines: [{ id: "m1" }, { id: "m2" }] }) }));
  for (const [index, id] of ["poison", "valid"].entries()) {
    send(buildEvent("work.arrived", { jobs: [{ id, duration: 1000 }] }));
    await waitUntil(() => expect(getPayloads(messages, "dispatch")).toHaveLength(index + 1));
  }
  expect(getPayloads(messages, "dispatch").map(({ policy: name, fallback }) => [name, fallback])).toEqual([
    ["wspt", "crashed"],
    ["own", undefined],
  ]);
});

test("a scenario with a policy key is rejected, and its command does not run", () => {
  const command = `exec:touch ${getTempPath("touched")}`;
  const { status, stderr } = runCli(
    "simulate",
    getTempPath("naming.json", { ...SCENARIO, policy: command }),
    "--policy",
    "wspt",
  );
  expect([status, stderr, existsSync(getTempPath("touched"))]).toEqual([
    2,
    expect.stringContaining('unknown key "policy"'),
    false,
  ]);
});
