import { setImmediate } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { range } from "../../src/core/lists.js";
import { generate } from "../../src/index.js";
import { OpenWorkIndex } from "../../src/live/site/open-work-index.js";
import { createSnapshot } from "../../src/live/site/snapshot.js";
import { createSocketLink } from "../../src/live/tools/links.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario, createTempDirectory } from "../support/builders.js";
import { cloneViaJson, createRulePlannerFactory, FakeService, monitor } from "../support/fake-service.js";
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
const createJobs = (jobCount, fields = {}) =>
  range(jobCount).map((index) => ({ id: `j${index}`, duration: 10, ...fields }));
const createArrival = (id) => buildEvent("work.arrived", { jobs: [{ id, duration: 1000 }] });

test("a message with 200,000 invalid values or deep nesting is rejected, and later ones are processed", async () => {
  const service = await startService(["--state", getTempPath("invalid"), "--policy", "wspt,nearest"]);
  const invalidValues = range(200_000).map(() => -1);
  const { messages, send, socket } = await connectSocket(service.url, "/sites/depot");
  send(buildEvent("site.opened", { site: buildRoutingScenario({ vehicles: [{ id: "van", skills: invalidValues }] }) }));
  send(buildEvent("site.opened", { site: buildRoutingScenario() }));
  send(buildEvent("work.arrived", { orders: [buildOrder("a", 1, { skills: invalidValues })] }));
  socket.send(
    JSON.stringify(buildEvent("work.arrived", { orders: "?" })).replace('"?"', "[".repeat(1e5) + "]".repeat(1e5)),
  );
  send(buildEvent("work.arrived", { orders: [buildOrder("a", 1)] }));
  await waitUntil(() => expect(getPayloads(messages, "dispatch")).toHaveLength(1));
  expect(getPayloads(messages, "rejected").map(({ reason }) => reason)).toEqual([
    expect.stringMatching(/stopped after 100\ndata.site: vehicles\[0\].skills\[0\]: must be a string/),
    expect.stringMatching(/stopped after 100\ndata.orders\[0\]: skills\[0\]: must be a string/),
    expect.stringMatching(/nested more than/),
  ]);
});

test.each([
  ["nearest", ["--policy", "wspt,nearest"], 50_000],
  ["the default policy", ["--threads", "1"], 10_000],
])("under %s, a second site is served while a large site ingests and plans", async (name, args, orderCount) => {
  const service = await startService(["--state", getTempPath(name), ...args]);
  const [largeClient, smallClient] = await Promise.all(
    ["large", "small"].map((site) => connectSocket(service.url, `/sites/${site}`)),
  );
  const vanCount = orderCount / 100;
  largeClient.send(
    buildEvent("site.opened", {
      site: buildRoutingScenario({ vehicles: [{ id: "van", count: vanCount, capacity: 100 }] }),
    }),
  );
  smallClient.send(buildEvent("site.opened", { site: buildMachinesScenario() }));
  const orders = range(orderCount).map((index) => ({
    id: `o${index}`,
    x: (index * 7919) % 1009,
    y: index % 997,
    demand: 1,
  }));
  largeClient.send(buildEvent("work.arrived", { orders }));

  // A blocked event loop would allow no round trip of another site between the acknowledgement and the dispatches.
  let roundTripCount = 0;
  while (getPayloads(largeClient.messages, "dispatch").length < vanCount) {
    const isPlanning = getPayloads(largeClient.messages, "accepted").length === 2;
    expect((await service.post("small", buildEvent("clock.advanced", {}))).status).toBe(200);
    expect(await service.get("/healthz")).toEqual({ status: "alive" });
    if (isPlanning && getPayloads(largeClient.messages, "dispatch").length === 0) roundTripCount++;
  }
  expect(roundTripCount).toBeGreaterThan(3);
  expect(new Set(getPayloads(largeClient.messages, "dispatch").flatMap((dispatch) => dispatch.orders)).size).toBe(
    orderCount,
  );
  expect((await service.get("/sites/large/board")).routes.legs.length).toBeLessThanOrEqual(1600);
});

test.each(["wspt", "random"])("the rule %s makes the same decisions in a worker as in a simulation", async (policy) => {
  const scenario =
    policy === "random"
      ? generate("routing-online-20", 3)
      : buildMachinesScenario({
          machines: range(60).map((index) => ({ id: `m${index}` })),
          jobs: range(80).map((index) => ({ id: `j${index}`, duration: 1 + (index % 7), release: index < 2 ? 0 : 1 })),
        });
  const service = await startService(["--state", getTempPath(policy), "--clock", "events", "--policy", policy]);
  const liveRun = await collectLiveRun(scenario, "site", createSocketLink({ url: service.url, site: "site" }));
  expect(liveRun.decisions).toEqual((await collectSimulatedRun(scenario, { policy })).decisions);
});

describe("a large batch", () => {
  test("yields to the event loop, is invisible until its commit, and is rolled back atomically", async () => {
    const service = new FakeService(createRulePlannerFactory("wspt"));
    await service.send([
      buildEvent("site.opened", { site: buildMachinesScenario() }),
      createArrival("running"),
      createArrival("waiting"),
    ]);
    const expectedSnapshot = cloneViaJson(createSnapshot(service.site));
    const jobs = createJobs(50_000).map((job, index) => ({ ...job, release: index % 2 }));
    const rejectedResponses = service.send([
      buildEvent("work.arrived", { jobs }),
      buildEvent("work.completed", { id: "unknown" }),
    ]);
    const nextResponses = service.send(createArrival("j0"));
    while (service.site.openWork.size === 2 && service.site.progress.sequence === 1 && service.disk.entries.length < 5)
      await setImmediate();
    expect(service.site.openWork.size).toBeGreaterThan(3);
    expect(cloneViaJson(createSnapshot(service.site))).toEqual(expectedSnapshot);
    expect(getPayloads(await rejectedResponses, "rejected")).toHaveLength(2);
    await nextResponses;
    expect(createSnapshot(service.site)).toMatchObject({ waiting: ["waiting", "j0"], held: [] });
  });

  test.each([0, 5])("cancels 5,000 of 50,000 jobs with release %i without a linear scan per job", async (release) => {
    const service = new FakeService(createRulePlannerFactory("wspt"));
    const site = buildMachinesScenario({ machines: [{ id: "m1", unavailable: [[0, 9]] }] });
    await service.send([
      buildEvent("site.opened", { site }),
      buildEvent("work.arrived", { jobs: createJobs(50_000, { release }) }),
    ]);
    let readCount = 0;
    for (const { workItem } of service.site.openWork.listRecords()) {
      const { id } = workItem;
      Object.defineProperty(workItem, "id", { get: () => ++readCount && id });
    }
    const responses = await service.send(
      range(5000).map((index) => buildEvent("work.cancelled", { id: `j${10 * index}` })),
    );
    expect([getPayloads(responses, "accepted").length, service.site.openWork.size]).toEqual([5000, 45_000]);
    expect(readCount).toBeLessThan(500_000);
  });
});

test("OpenWorkIndex releases held work in order after removals and a rollback", () => {
  const openWork = new OpenWorkIndex();
  const holdWorkItem = (id, release) => {
    openWork.set(id, { entry: { id }, workItem: { id, release }, isUnassigned: false });
    openWork.hold([{ id }]);
  };
  for (const [id, release] of Object.entries({ c: 2, b: 1, a: 2, d: 0 })) holdWorkItem(id, release);
  openWork.removeIfHeld("d");
  openWork.beginTransaction();
  expect([openWork.nextRelease, openWork.releaseNext().id, openWork.removeIfHeld("c")]).toEqual([1, "b", true]);
  holdWorkItem("c", 0);
  openWork.endTransaction(false);
  const releasedIds = [];
  while (openWork.nextRelease < Infinity) releasedIds.push(openWork.releaseNext().id);
  expect(releasedIds).toEqual(["b", "c", "a"]);
});

describe("an unexpected exception", () => {
  const spyOnErrorLog = () => {
    const spy = vi.spyOn(monitor.log, "error");
    onTestFinished(() => spy.mockRestore());
    return spy;
  };

  test("in a message rejects that message", async () => {
    const errorLogSpy = spyOnErrorLog();
    const service = new FakeService(createRulePlannerFactory("wspt"));
    await service.send(buildEvent("site.opened", { site: buildMachinesScenario() }));
    vi.spyOn(service.site.state, "apply").mockImplementationOnce(() => null.field);
    const arrival = createArrival("a");
    expect(getPayloads(await service.send(arrival), "rejected")).toMatchObject([
      { reason: expect.stringMatching(/see its log/) },
    ]);
    expect(errorLogSpy.mock.calls[0][0]).toEqual({ site: "site", err: expect.any(TypeError) });
    expect(getPayloads(await service.send(arrival), "dispatch")).toMatchObject([{ job: "a" }]);
  });

  test.each([
    ["events", () => null.field],
    ["wall", async () => null.field],
    ["wall", () => ({ policy: "wspt", dispatches: [{ job: "unknown", machine: "m1" }] })],
  ])("in a plan quarantines the site, which accepts events and retries: %#", async (clock, failingPlan) => {
    const errorLogSpy = spyOnErrorLog();
    const createPlanner = (site) => ({
      onEntries() {},
      plan: vi.fn(createRulePlannerFactory("wspt")(site).plan).mockImplementationOnce(failingPlan),
    });
    const service = new FakeService(createPlanner, { clock });
    await service.send([buildEvent("site.opened", { site: buildMachinesScenario() }), createArrival("a")]);
    const siteRunner = service.registry.runnersByName.get("site");
    await waitUntil(() =>
      expect(errorLogSpy).toHaveBeenCalledWith(expect.anything(), expect.stringMatching(/quarantined/)),
    );
    expect(getPayloads(await service.send(createArrival("b")), "accepted")).toHaveLength(1);
    await waitUntil(() =>
      expect(getPayloads(service.sentMessages, "dispatch")).toMatchObject([{ job: "a", sequence: 1 }]),
    );
    expect(siteRunner.isQuarantined).toBe(false);
  });
});
