import { spawn, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../src/live/serve.js";
import { buildMachinesScenario, buildRoutingScenario, createTempDirectory, ROOT } from "../support/builders.js";
import { buildEvent, CLI_COMMAND, connectSocket, getPayloads, startService, waitUntil } from "../support/service.js";

const getTempPath = createTempDirectory();
const FOUR_MACHINE_SCENARIO = buildMachinesScenario({ machines: ["m1", "m2", "m3", "m4"].map((id) => ({ id })) });
const createArrival = (id) => buildEvent("work.arrived", { jobs: [{ id, duration: 1000 }] });
const POLICY_MODULE = getTempPath(
  "policy.mjs",
  `export default (state) => {
    const [job] = state.waiting;
    while (job.id.startsWith("loop"));
    if (job.id === "exit") process.exit(1);
    if (job.id === "warn") process.emitWarning("from the policy");
    return { job, machine: state.freeMachines()[0] };
  };`,
);

/** Opens a machines site, and returns a function that sends a job and resolves with its dispatch. */
async function openMachinesSite(service, name) {
  const { messages, send } = await connectSocket(service.url, `/sites/${name}`);
  send(buildEvent("site.opened", { site: FOUR_MACHINE_SCENARIO }));
  return (id) => {
    send(createArrival(id));
    return waitUntil(() => getPayloads(messages, "dispatch").find(({ job }) => job === id) ?? expect.unreachable());
  };
}

test("a hung module's worker is replaced, other sites keep their policy, and repeated hangs cause backoff", async () => {
  const args = ["--policy", POLICY_MODULE, "--threads", "1", "--work", "1", "--timeout", "3s"];
  const service = await startService(["--state", getTempPath("looping"), ...args]);
  const [dispatchAtFaultySite, dispatchAtHealthySite] = [
    await openMachinesSite(service, "faulty"),
    await openMachinesSite(service, "healthy"),
  ];
  const countReplacements = () => service.log.filter((line) => line.includes("its worker is replaced")).length;
  expect(await dispatchAtFaultySite("loop-1")).toMatchObject({ policy: "wspt", fallback: "crashed" });
  expect((await dispatchAtHealthySite("a")).policy).toBe("own");

  const secondHang = dispatchAtFaultySite("loop-2");
  expect((await dispatchAtHealthySite("b")).policy).toBe("own");
  expect(countReplacements()).toBe(1);
  await secondHang;
  expect((await dispatchAtFaultySite("loop-3")).fallback).toBe("crashed");
  await waitUntil(() => expect(countReplacements()).toBe(2));
  expect(await service.kill("SIGTERM")).toBe(0);
});

test.each([
  ["late", "loop", ["--time", "5ms"]],
  ["crashed", "exit", ["--work", "1"]],
])(
  "if the policy is %s, the fallback rule decides and the dispatch has the reason",
  async (fallback, id, limitArgs) => {
    const service = await startService([
      "--state",
      getTempPath(fallback),
      "--policy",
      POLICY_MODULE,
      "--threads",
      "1",
      ...limitArgs,
    ]);
    expect(await (await openMachinesSite(service, "shop"))(id)).toMatchObject({ policy: "wspt", fallback });
  },
);

test.each(["SIGTERM", "SIGKILL"])(
  "%s terminates the service and all its processes while a module loops",
  async (signal) => {
    const service = await startService([
      "--state",
      getTempPath(`loop-${signal}`),
      "--policy",
      POLICY_MODULE,
      "--threads",
      "1",
    ]);
    await (await openMachinesSite(service, "shop"))("loop");
    // `kill` resolves only after every process has closed the service's standard error.
    expect(await service.kill(signal)).toBe(signal === "SIGTERM" ? 0 : null);
  },
);

/** Returns a program policy that hangs in a grandchild process, and a function that counts its running processes. */
function createHangingProgram(name) {
  const pidPath = getTempPath(`${name}.pids`, "");
  const scriptPath = getTempPath(`${name}.sh`, `read start; read request; sleep 120 & echo $$ $! > "${pidPath}"; wait`);
  const readPids = () => readFileSync(pidPath, "utf8").match(/\d+/g) ?? [];
  const isRunning = (pid) =>
    /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" }).stdout);
  return { policy: `exec:sh ${scriptPath}`, countRunningProcesses: () => readPids().filter(isRunning).length };
}

test.each(["SIGTERM", "SIGKILL"])("%s to serve terminates the process tree of a hung program", async (signal) => {
  const { policy, countRunningProcesses } = createHangingProgram(signal);
  const service = await startService([
    "--state",
    getTempPath(signal),
    "--policy",
    policy,
    "--threads",
    "1",
    "--time",
    "100s",
  ]);
  await service.post("shop", [buildEvent("site.opened", { site: buildMachinesScenario() }), createArrival("a")]);
  await waitUntil(() => expect(countRunningProcesses()).toBe(2));
  await service.kill(signal);
  await waitUntil(() => expect(countRunningProcesses()).toBe(0), 20_000);
});

test("SIGTERM to simulate terminates the process tree of a hung program", async () => {
  const { policy, countRunningProcesses } = createHangingProgram("simulate");
  const scenarioPath = getTempPath("scenario.json", buildMachinesScenario({ jobs: [{ id: "a", duration: 1 }] }));
  const child = spawn(
    CLI_COMMAND[0],
    [CLI_COMMAND[1], "simulate", scenarioPath, "--policy", policy, "--time", "100s"],
    {
      stdio: "ignore",
    },
  );
  onTestFinished(() => void child.kill());
  await waitUntil(() => expect(countRunningProcesses()).toBe(2));
  child.kill("SIGTERM");
  await waitUntil(() => expect(countRunningProcesses()).toBe(0), 20_000);
});

test("every line of the log is JSON, with overdue timers and with process warnings", async () => {
  const preloadPath = getTempPath(
    "warn.cjs",
    'process.on("SIGUSR2", () => process.emitWarning("from the main thread"));',
  );
  const service = await startService(
    ["--state", getTempPath("log"), "--policy", POLICY_MODULE, "--threads", "1", "--work", "1"],
    { command: [CLI_COMMAND[0], "--require", preloadPath, CLI_COMMAND[1]] },
  );
  await (await openMachinesSite(service, "shop"))("warn");
  // The release time passes before its timer is set.
  await service.post("timer", [
    buildEvent("site.opened", { site: buildMachinesScenario() }),
    buildEvent("work.arrived", {
      jobs: Array.from({ length: 3000 }, (_, index) => ({ id: `${index}`, duration: 9, release: 0.001 })),
    }),
  ]);
  await waitUntil(async () => expect((await service.get("/sites/timer")).sequence).toBe(1));
  process.kill(service.pid, "SIGUSR2");
  await waitUntil(() => expect(service.log.join()).toMatch(/from the policy.*from the main thread/));
  for (const line of service.log) expect(JSON.stringify(JSON.parse(line))).not.toContain("TimeoutNegativeWarning");
});

test.each([
  [{ model: "missing.safetensors" }, /missing.safetensors/],
  [{ model: getTempPath("damaged.safetensors", "no weights") }, /damaged.safetensors/],
  [{ model: join(ROOT, "package.json"), policies: ["wspt", "qnet"] }, /package.json/],
  [{ model: join(ROOT, "package.json"), policies: ["reopt"] }, /would not be used by reopt/],
  [{ polices: ["wspt"] }, /unknown option "polices"; did you mean "policies"/],
  [{ state: undefined, kafka: { brokers: [], topicprefix: "a" } }, /options.kafka: unknown option "topicprefix"/],
])("serve rejects %j at startup", async (options, message) => {
  await expect(serve({ state: getTempPath("refused"), logLevel: "silent", ...options })).rejects.toThrow(message);
});

test("a restored site that the policy does not support reports fallback in dispatches and metrics", async () => {
  const firstService = await startService(["--state", getTempPath("restored"), "--policy", "wspt,nearest"]);
  await firstService.post("depot", buildEvent("site.opened", { site: buildRoutingScenario() }));
  await firstService.kill("SIGTERM");
  const secondService = await startService(["--state", getTempPath("restored"), "--policy", "wspt"]);
  await secondService.post("depot", buildEvent("work.arrived", { orders: [{ id: "a", x: 1, y: 1 }] }));
  expect(getPayloads(await secondService.get("/sites/depot/decisions"), "dispatch")).toMatchObject([
    { policy: "nearest", fallback: "unavailable" },
  ]);
  expect(await (await fetch(`${secondService.url}/metrics`)).text()).toContain(
    'sortie_fallbacks_total{reason="unavailable"} 1',
  );
});
