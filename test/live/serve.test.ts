import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { ASYNC_API } from "../../scripts/asyncapi.js";
import { range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { generate } from "../../src/index.js";
import { SiteClient } from "../../src/live/client.js";
import { createSocketLink } from "../../src/live/tools/links.js";
import { buildMachinesScenario, createTempDirectory, ROOT, runCli } from "../support/builders.js";
import { createRulePlannerFactory, FakeService } from "../support/fake-service.js";
import {
  buildEvent,
  CLI_COMMAND,
  collectLiveRun,
  collectSimulatedRun,
  connectSocket,
  getPayloads,
  pickDecisionFields,
  startService,
  waitUntil,
} from "../support/service.js";

const getTempPath = createTempDirectory();
let directoryCount = 0;
const createStateArgs = () => ["--state", getTempPath(`state-${++directoryCount}`)];
const readBundledScenario = (name) => JSON.parse(readFileSync(join(ROOT, "scenarios", `${name}.json`), "utf8"));
const buildOpenEvent = (site = buildMachinesScenario()) => buildEvent("site.opened", { site });
const buildArrival = (...ids) => buildEvent("work.arrived", { jobs: ids.map((id) => ({ id, duration: 10 })) });

test.each([
  ["lookahead", 3000],
  ["reopt", 300],
  ["solo", 60],
  ["atcs,random", 0],
])("scenarios driven through WebSocket get the simulator's decisions under %s", async (policies, workUnits) => {
  const { url } = await startService([
    ...createStateArgs(),
    "--clock",
    "events",
    "--policy",
    policies,
    "--work",
    `${workUnits}`,
    "--seed",
    "5",
    "--threads",
    "1",
  ]);
  for (const name of ["press-shop", "delivery-day", "heating-oil"]) {
    const policy = policies.split(",").at(name === "press-shop" ? 0 : -1);
    const [liveRun, expected] = await Promise.all([
      collectLiveRun(readBundledScenario(name), name, createSocketLink({ url, site: name })),
      collectSimulatedRun(readBundledScenario(name), { policy, work: workUnits, seed: 5, threads: 1 }),
    ]);
    expect(liveRun.decisions).toEqual(expected.decisions);
  }
});

test("--history produces the same decisions in the service as in the simulator", async () => {
  const scenario = generate("routing-online-waiting-10");
  const history = range(5).map((dayIndex) => generate("routing-online-waiting-10", 1, 0, dayIndex + 1));
  const path = getTempPath("history.jsonl", history.map((day) => JSON.stringify(day)).join("\n"));
  const { url } = await startService([
    ...createStateArgs(),
    "--clock",
    "events",
    "--work",
    "4000",
    "--history",
    path,
    "--threads",
    "1",
  ]);
  const { decisions } = await collectLiveRun(scenario, "a", createSocketLink({ url, site: "a" }));
  expect(decisions).toEqual((await collectSimulatedRun(scenario, { work: 4000, history })).decisions);
  expect(decisions).not.toEqual((await collectSimulatedRun(scenario, { work: 4000 })).decisions);
});

test("SIGKILL at random times loses and duplicates no dispatch, and drive, replay and simulate agree", async () => {
  const args = [...createStateArgs(), "--clock", "events", "--policy", "wspt"];
  let service = await startService(args);
  const scenario = generate("machines-varied-600", 3);
  const random = new Random(1);
  let restartChain = Promise.resolve();
  const { decisions, result } = await collectLiveRun(
    scenario,
    "shop",
    createSocketLink({ url: service.url, site: "shop" }),
    ({ sequence }) => {
      if (sequence % 110 !== 0) return;
      restartChain = restartChain.then(async () => {
        await new Promise((resolve) => setTimeout(resolve, random.below(8)));
        await service.kill();
        service = await startService([...args, "--port", service.port]);
      });
    },
  );
  await restartChain;
  expect(decisions).toEqual((await collectSimulatedRun(scenario, { policy: "wspt" })).decisions);
  expect(getPayloads(await service.get("/sites/shop/decisions?after=7"), "dispatch").map(pickDecisionFields)).toEqual(
    decisions.slice(7),
  );
  const resumedClient = await connectSocket(service.url, "/sites/shop?after=20");
  await waitUntil(() =>
    expect(getPayloads(resumedClient.messages, "dispatch").map(pickDecisionFields)).toEqual(decisions.slice(20)),
  );

  const runReplay = (...extraArgs) => runCli("replay", ...args.slice(0, 2), ...extraArgs);
  expect(runReplay("--json").json()).toMatchObject([{ site: "shop", dispatches: 600, completed: 600, open: 0 }]);
  expect(runReplay("--explain", "j5").stdout).toMatch(/arrived in event[\s\S]*started on[\s\S]*completed/);
  expect(runReplay("--explain", "j0")).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/no job or order "j0"/),
  });
  const scenarioPath = getTempPath("scenario.json", runReplay("--export").stdout);
  expect(runCli("simulate", scenarioPath, "--policy", "wspt", "--history", scenarioPath, "--json").json()[0].cost).toBe(
    result.cost,
  );
  expect(runCli("drive", scenarioPath, "--url", service.url, "--json").json()[0].cost).toBe(result.cost);
});

test("a site recovers from a snapshot and the entries after it", async () => {
  const args = [...createStateArgs(), "--clock", "events", "--policy", "fifo"];
  const firstService = await startService(args);
  await firstService.post("a", [buildOpenEvent(), buildArrival("one", "two", "three")]);
  await firstService.post(
    "a",
    range(10_000).map((time) => buildEvent("clock.advanced", { at: time })),
  );
  const completedEvent = buildEvent("work.completed", { id: "one" });
  await firstService.post("a", completedEvent);
  const expectedView = await firstService.get("/sites/a");
  await firstService.kill();
  const secondService = await startService(args);
  expect(getPayloads((await secondService.post("a", completedEvent)).messages, "accepted")).toMatchObject([
    { duplicate: true },
  ]);
  expect(await secondService.get("/sites/a")).toEqual(expectedView);
});

test("a second process on the same state directory is rejected", async () => {
  const args = [...createStateArgs(), "--policy", "wspt"];
  await startService(args);
  await expect(startService(args)).rejects.toThrow(/exit 2: .*is in use by another sortie serve/);
});

test.skipIf(spawnSync("prlimit", ["--version"]).status !== 0)(
  "a full disk suspends acknowledgements until space is available",
  async () => {
    const service = await startService([...createStateArgs(), "--policy", "wspt"], {
      command: ["prlimit", "--fsize=400000:unlimited", ...CLI_COMMAND],
    });
    const acknowledgedIds = [];
    await service.post("a", buildOpenEvent());
    let refusedEvent;
    while (refusedEvent === undefined) {
      const id = `${acknowledgedIds.length}`.padEnd(900, ".");
      const arrival = buildArrival(id);
      if ((await service.post("a", arrival)).status === 200) acknowledgedIds.push(id);
      else refusedEvent = arrival;
    }
    expect(await service.post("a", refusedEvent)).toMatchObject({
      status: 503,
      messages: { error: expect.stringMatching(/cannot be written/) },
    });
    expect([(await fetch(`${service.url}/readyz`)).status, (await fetch(`${service.url}/healthz`)).status]).toEqual([
      503, 200,
    ]);
    expect(runCli("replay", "--state", getTempPath(`state-${directoryCount}`), "--json").json()).toMatchObject([
      { arrived: acknowledgedIds.length },
    ]);

    spawnSync("prlimit", ["--pid", `${service.pid}`, "--fsize=unlimited"]);
    await waitUntil(async () => expect((await service.post("a", refusedEvent)).status).toBe(200));
    expect((await service.get("/sites/a")).waiting).toHaveLength(acknowledgedIds.length);
  },
);

test("health, metrics, the log and SIGTERM work during a search, and the decision is made after a restart", async () => {
  const args = [...createStateArgs(), "--clock", "events", "--threads", "1"];
  const { jobs, ...site } = generate("machines-offline-300");
  const service = await startService([...args, "--policy", "reopt", "--time", "10min"]);
  const client = await connectSocket(service.url, "/sites/a");
  client.send([buildOpenEvent(site), buildEvent("work.arrived", { jobs })]);
  await waitUntil(() => expect(getPayloads(client.messages, "accepted")).toHaveLength(2));
  expect(await service.get("/readyz")).toEqual({ status: "ready" });
  expect(await (await fetch(`${service.url}/metrics`)).text()).toMatch(/^sortie_open_work 300$/m);
  expect((await service.get("/sites/a")).sequence).toBe(0);
  const closeEvent = once(client.socket, "close");
  expect([await service.kill("SIGTERM"), (await closeEvent)[0]]).toEqual([0, 1001]);
  expect(service.log.map((line) => JSON.parse(line).msg)).toEqual(["serving", "site opened", "stopped"]);

  const restartedService = await startService([...args, "--policy", "wspt"]);
  await waitUntil(async () => expect(await restartedService.get("/sites/a/decisions")).toHaveLength(3));
});

function fetchStatus(url, headers) {
  return new Promise((resolve) => request(url, { headers }, (response) => resolve(response.resume().statusCode)).end());
}

test("disallowed origins and hosts are rejected, and a non-loopback address requires a token", async () => {
  const { url } = await startService([
    ...createStateArgs(),
    "--policy",
    "wspt",
    "--allow-origin",
    "https://plant.example",
  ]);
  const fetchSitesStatus = (headers) => fetchStatus(`${url}/sites`, headers);
  expect(await Promise.all([{}, { origin: url }, { origin: "https://plant.example" }].map(fetchSitesStatus))).toEqual([
    200, 200, 200,
  ]);
  expect(
    await Promise.all(
      [
        { origin: "https://other.example" },
        { origin: "null" },
        { host: "other.example" },
        { host: "127.0.0.1.example" },
      ].map(fetchSitesStatus),
    ),
  ).toEqual([403, 403, 403, 403]);
  await expect(connectSocket(url, "/sites/a", { origin: "https://other.example" })).rejects.toThrow(/403/);
  expect(runCli("serve", ...createStateArgs(), "--host", "0.0.0.0")).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/needs a token/),
  });

  const tokenService = await startService([...createStateArgs(), "--policy", "wspt"], {
    env: { SORTIE_TOKEN: "secret" },
  });
  const requests = [["/healthz"], ["/metrics"], ["/sites", "Bearer wrong"], ["/sites", "Bearer secret"]];
  expect(
    await Promise.all(
      requests.map(([path, authorization = ""]) => fetchStatus(tokenService.url + path, { authorization })),
    ),
  ).toEqual([200, 401, 401, 200]);
  const [unauthorizedClient, authorizedClient] = ["wrong", "secret"].map((token) =>
    new SiteClient({ url: tokenService.url, site: "a", token }).on("error", () => {}),
  );
  await expect(unauthorizedClient.send(buildOpenEvent())).rejects.toThrow(/401/);
  await authorizedClient.send(buildOpenEvent());
  await expect(authorizedClient.send(buildArrival("a"), buildArrival("a"))).rejects.toThrow(/event 2: repeated id "a"/);
  authorizedClient.close();
  expect(tokenService.log.join()).not.toMatch(/secret/);
});

test("an oversized message is rejected, and a slow reader is disconnected and can resume", async () => {
  const service = await startService([...createStateArgs(), "--clock", "events", "--policy", "fifo"]);
  expect((await service.post("a", " ".repeat(2 ** 25 + 1))).status).toBe(413);
  const sender = await connectSocket(service.url, "/sites/a");
  sender.socket.send(" ".repeat(2 ** 25 + 1));
  expect((await once(sender.socket, "close"))[0]).toBe(1009);

  const slowClient = await connectSocket(service.url, "/sites/a");
  slowClient.socket.pause();
  const ids = range(500).map((index) => `${index}`.padEnd(1000, "."));
  await service.post("a", buildOpenEvent(buildMachinesScenario({ machines: ids.map((id) => ({ id })) })));
  let roundCount = 0;
  for (; !service.log.join().includes("slow reader"); roundCount++) {
    await service.post("a", [
      ...(roundCount > 0 ? ids : []).map((id) => buildEvent("work.completed", { id })),
      buildArrival(...ids),
    ]);
  }
  slowClient.socket.resume();
  await once(slowClient.socket, "close");
  const resumedClient = await connectSocket(
    service.url,
    `/sites/a?after=${getPayloads(slowClient.messages, "dispatch").length}`,
  );
  const getReceivedIndices = () =>
    getPayloads([...slowClient.messages, ...resumedClient.messages], "dispatch").map(({ sequence }) => sequence - 1);
  await waitUntil(() => expect(getReceivedIndices().length).toBe(roundCount * ids.length));
  expect(getReceivedIndices()).toEqual(range(roundCount * ids.length));
});

test("the AsyncAPI document is valid, and describes the incoming and outgoing messages", async () => {
  const specification = JSON.parse(
    readFileSync(join(ROOT, "node_modules/@asyncapi/specs/schemas/3.0.0-without-$id.json"), "utf8"),
  );
  const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false });
  ajv.validate(specification, JSON.parse(JSON.stringify(ASYNC_API)));
  expect(ajv.errors).toBeNull();

  const messages = [buildOpenEvent(), buildArrival("a")];
  for (const name of ["press-shop", "delivery-day"]) {
    const service = new FakeService(createRulePlannerFactory(name === "press-shop" ? "wspt" : "nearest"));
    await collectLiveRun(readBundledScenario(name), "site", service.createLink());
    await service.send(buildOpenEvent());
    messages.push(...service.sentMessages);
  }
  for (const message of messages)
    expect(ajv.validate(ASYNC_API.components.messages[message.type].payload, message), message.type).toBe(true);
});

test.each(["attention", "nlns"])(
  "reopt with the planner %s makes the same decisions over WebSocket as in the simulator",
  async (planner) => {
    const { url, post } = await startService([
      ...createStateArgs(),
      "--clock",
      "events",
      "--policy",
      "reopt",
      "--planner",
      planner,
      "--work",
      "100",
      "--threads",
      "1",
    ]);
    const scenario = generate("routing-online-20", 3);
    const liveRun = await collectLiveRun(scenario, "site", createSocketLink({ url, site: "site" }));
    expect(liveRun.result.unassigned).toEqual([]);
    expect(liveRun.decisions).toEqual(
      (await collectSimulatedRun(scenario, { policy: "reopt", planner, work: 100 })).decisions,
    );

    const site = { ...scenario, orders: [], vehicles: [{ id: "van", shift: [0, 9] }] };
    const [{ reason }] = getPayloads((await post("shifts", buildOpenEvent(site))).messages, "rejected");
    expect(reason).toContain(`the planner ${planner} does not support the end of a shift`);
  },
);
