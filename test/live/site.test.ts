import { afterEach, describe, expect, test, vi } from "vitest";
import { range } from "../../src/core/lists.js";
import { runToCompletion } from "../../src/core/tasks.js";
import { createSnapshot } from "../../src/live/site/snapshot.js";
import { createSiteView } from "../../src/live/site/view.js";
import { explainWorkItem, replayEntries } from "../../src/live/tools/replay.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario } from "../support/builders.js";
import { cloneViaJson, createRulePlannerFactory, FakeService } from "../support/fake-service.js";
import { buildEvent, getPayloads } from "../support/service.js";

const buildJob = (id, fields = {}) => ({ id, duration: 10, ...fields });
const buildArrival = (time, ...workItems) =>
  buildEvent("work.arrived", { at: time, ["duration" in workItems[0] ? "jobs" : "orders"]: workItems });

async function openSite(
  site,
  options?,
  createPlanner = createRulePlannerFactory(site.kind === "machines" ? "wspt" : "nearest"),
) {
  const service = new FakeService(createPlanner, options);
  expect(getPayloads(await service.send(buildEvent("site.opened", { site })), "accepted")).toHaveLength(1);
  return service;
}

describe("a malformed or invalid event is rejected without a state change", () => {
  const machinesCases = [
    ["{", /not JSON/],
    [[], /from 1 to 10000 events/],
    [42, /must be an object/],
    [{ ...buildEvent("clock.advanced", {}), specversion: "0.3" }, /specversion: must be "1.0"/],
    [{ ...buildEvent("clock.advanced", {}), subject: "other" }, /subject: is "other"/],
    [buildEvent("work.complete", { id: "a" }), /did you mean "sortie.work.completed"/],
    [buildEvent("work.completed", { at: 6, id: "nobody" }), /no open job has the id "nobody"/],
    [buildEvent("work.completed", { at: 6, id: "b" }), /has not been started/],
    [buildEvent("work.cancelled", { at: 6, id: "a" }), /too late: job "a" is running on "m1"/],
    [buildEvent("resource.down", { at: 6, id: "m9" }), /unknown machine "m9"/],
    [buildEvent("vehicle.returned", { at: 6, id: "m1" }), /no vehicles/],
    [buildEvent("clock.advanced", { at: 1.8e9 }), /too far in the future/],
    [buildEvent("clock.advanced", { at: -1 }), /data.at: must be at least 0/],
    [buildEvent("site.opened", { site: buildMachinesScenario() }), /open already/],
    [buildArrival(6, buildJob("c"), buildJob("b")), /repeated id "b"/],
    [buildArrival(6, buildJob("c", { wieght: 2 })), /data.jobs\[0\]: wieght: .* did you mean "weight"/],
    [buildArrival(6, buildJob("c", { release: 1e12 })), /release: .* too far in the future/],
    [buildArrival(6, buildOrder("o", 1)), /takes jobs/],
    [
      [
        buildArrival(6, buildJob("c")),
        buildEvent("work.completed", { at: 7, id: "a" }),
        buildEvent("work.completed", { at: 7, id: "a" }),
      ],
      /for event 3: no open job/,
    ],
  ];
  const routingCases = [
    [buildEvent("vehicle.returned", { at: 6, id: "van" }), /has not completed order "a"/],
    [buildEvent("vehicle.returned", { at: 6, id: "van", unit: 1 }), /has 1 units/],
    [buildEvent("work.cancelled", { at: 6, id: "a" }), /too late/],
    [buildEvent("work.completed", { at: 6, id: "b" }), /order "b" has not been dispatched/],
  ];
  test.each([
    ...machinesCases.map((row) => [buildMachinesScenario(), ...row]),
    ...routingCases.map((row) => [buildRoutingScenario(), ...row]),
  ])("%#: $2", async (site, body, reason) => {
    const service = await openSite(site);
    for (const id of ["a", "b"])
      await service.send(buildArrival(5, site.kind === "machines" ? buildJob(id) : buildOrder(id, 10)));
    const expectedState = cloneViaJson([createSnapshot(service.site), service.disk]);
    const responses = await service.send(body);
    expect(new Set(responses.map(({ type }) => type))).toEqual(new Set(["sortie.rejected"]));
    expect(responses[0].data.reason).toMatch(reason);
    const normalizeState = ([snapshot, disk]) => [{ ...snapshot, work: new Set(snapshot.work) }, disk];
    expect(normalizeState(cloneViaJson([createSnapshot(service.site), service.disk]))).toEqual(
      normalizeState(expectedState),
    );
  });
});

test("a batch is applied atomically before any decision, and may open its site", async () => {
  const service = new FakeService(createRulePlannerFactory("wspt"));
  const batch = [
    buildEvent("site.opened", { site: buildMachinesScenario() }),
    buildArrival(3, buildJob("light")),
    buildArrival(3, buildJob("heavy", { weight: 9 })),
  ];
  const responses = await service.send(batch);
  expect(responses.map(({ type }) => type.slice(7))).toEqual([
    "accepted",
    "accepted",
    "accepted",
    "dispatch",
    "settled",
  ]);
  const cause = { source: "test", id: batch[2].id, type: "sortie.work.arrived" };
  expect(responses[3].data).toEqual({
    sequence: 1,
    at: 3,
    job: "heavy",
    machine: "m1",
    setup: 0,
    end: 13,
    cause,
    policy: "wspt",
  });
});

test("work ends only on its completed event, and a late event does not decrease site time", async () => {
  const service = await openSite(buildMachinesScenario());
  await service.send(buildArrival(0, buildJob("a"), buildJob("b")));
  expect(getPayloads(await service.send(buildEvent("clock.advanced", { at: 50 })), "dispatch")).toEqual([]);
  expect(getPayloads(await service.send(buildEvent("work.completed", { at: 12, id: "a" })), "dispatch")).toMatchObject([
    { job: "b", at: 50 },
  ]);
});

test("a duplicate is acknowledged without a state change after 10,000 events and a restart", async () => {
  const service = await openSite(buildMachinesScenario(), { faults: { snapshot: () => true } });
  const firstArrival = buildArrival(0, buildJob("a"));
  await service.send(range(9000).map(() => buildEvent("clock.advanced", { at: 0 })));
  await service.send(firstArrival);
  await service.send(buildEvent("work.completed", { at: 1, id: "a" }));
  await service.send(range(9998).map(() => buildEvent("clock.advanced", { at: 2 })));
  service.restart();
  expect((await service.send(firstArrival)).map(({ data }) => data)).toMatchObject([
    { id: firstArrival.id, duplicate: true },
    { sequence: 1, at: 2 },
  ]);
  expect(getPayloads(await service.send({ ...firstArrival, source: "another" }), "dispatch")).toHaveLength(1);
});

test("work with a later release is held until then, and can be cancelled and resubmitted", async () => {
  const service = await openSite(buildMachinesScenario());
  expect(
    getPayloads(
      await service.send(buildArrival(0, buildJob("a", { release: 20 }), buildJob("b", { release: 9 }))),
      "settled",
    ),
  ).toMatchObject([{ sequence: 0, wakeAt: 9 }]);
  await service.send([
    buildEvent("work.cancelled", { at: 1, id: "b" }),
    buildArrival(1, buildJob("b", { release: 30 })),
  ]);
  expect(getPayloads(await service.send(buildEvent("clock.advanced", { at: 20 })), "dispatch")).toMatchObject([
    { job: "a", at: 20 },
  ]);
});

test("work that cannot be served gets one unassigned notice with its reason", async () => {
  const service = await openSite(buildRoutingScenario({ vehicles: [{ id: "van", capacity: 5, maxTrips: 1 }] }));
  await service.send(
    buildArrival(
      0,
      buildOrder("heavy", 1, { demand: 6 }),
      buildOrder("far", 50, { window: [0, 10] }),
      buildOrder("fine", 1),
    ),
  );
  await service.send([
    buildArrival(1, buildOrder("next", 1)),
    buildEvent("work.completed", { at: 1, id: "fine" }),
    buildEvent("vehicle.returned", { at: 2, id: "van" }),
  ]);
  await service.send(buildEvent("clock.advanced", { at: 3 }));
  expect(getPayloads(service.sentMessages, "work.unassigned")).toMatchObject([
    { id: "heavy", code: "impossible", open: false, reason: expect.stringMatching(/demand of 6/) },
    { id: "far", code: "impossible", open: true, reason: expect.stringMatching(/window closes at 10/) },
    { id: "next", code: "no-room", open: true, reason: expect.stringMatching(/maxTrips/) },
  ]);
});

test("stops may be completed out of order, and a delay that removes a stop sends route.changed", async () => {
  const service = await openSite(buildRoutingScenario());
  const [trip] = getPayloads(
    await service.send(buildArrival(0, buildOrder("a", 1), buildOrder("b", 2), buildOrder("c", 3, { window: [0, 9] }))),
    "dispatch",
  );
  expect(trip).toMatchObject({ orders: ["a", "b", "c"], stops: [{ start: 1 }, { start: 2 }, { start: 3 }], end: 6 });
  expect(
    getPayloads(await service.send(buildEvent("work.completed", { at: 8, id: "b" })), "route.changed"),
  ).toMatchObject([{ orders: ["a"], end: 10 }]);
  await service.send([
    buildEvent("work.completed", { at: 9, id: "a" }),
    buildEvent("work.completed", { at: 9, id: "c" }),
    buildEvent("vehicle.returned", { at: 12, id: "van" }),
  ]);
  expect(service.site.openWork.size).toBe(0);
});

test("the site view has running and projected work, and explainWorkItem returns a job's timeline", async () => {
  const service = await openSite(buildMachinesScenario());
  await service.send(buildArrival(0, buildJob("a", { weight: 2 }), buildJob("b")));
  expect(runToCompletion(createSiteView("site", service.site))).toMatchObject({
    machines: [{ job: "a", end: 10 }],
    waiting: [{ id: "b" }],
    plan: [{ job: "b", machine: "m1", at: 10 }],
  });
  await service.send(buildEvent("work.completed", { at: 11, id: "a" }));
  expect(
    explainWorkItem(replayEntries(service.disk.entries), "b")
      .map(({ at: time, what: description }) => `${time} ${description}`)
      .join("\n"),
  ).toMatch(/^0 arrived.*\n0 left waiting: wspt chose "a"\n11 started on "m1".*decision 2 of wspt.*\n11 still open/);
});

describe("on the wall clock", () => {
  afterEach(() => vi.useRealTimers());

  test("site time follows the scenario's clock, and the wakeAt timer fires after a restart", async () => {
    vi.useFakeTimers({
      toFake: ["Date", "setTimeout", "clearTimeout", "performance"],
      now: new Date("2027-03-01T06:30:00Z"),
    });
    const clock = { start: "2027-03-01T07:00:00", timeZone: "Europe/Berlin", unit: "minute" };
    const service = await openSite(buildMachinesScenario({ clock, machines: [{ id: "m1", unavailable: [[0, 45]] }] }), {
      clock: "wall",
    });
    expect(getPayloads(await service.send(buildArrival(99, buildJob("a"))), "rejected")[0].reason).toMatch(
      /the site's time is 30/,
    );
    await service.send(buildArrival(undefined, buildJob("a")));
    service.restart();
    vi.advanceTimersByTime(15 * 60_000);
    await new Promise((resolve) => service.registry.outbox.afterFlush(resolve));
    expect(getPayloads(service.sentMessages, "dispatch")).toMatchObject([{ job: "a", at: 45 }]);
  });

  test("events are acknowledged during planning, and a stale plan is reduced to its feasible dispatches", async () => {
    const pendingResolvers = [];
    const createDeferredPlanner = (site) => ({
      onEntries() {},
      plan: (plan = createRulePlannerFactory("wspt")(site).plan()) =>
        new Promise((resolve) => pendingResolvers.push(() => resolve(plan))),
    });
    const service = await openSite(
      buildMachinesScenario({ machines: [{ id: "m1" }, { id: "m2" }] }),
      { clock: "wall" },
      createDeferredPlanner,
    );
    await service.send(buildArrival(0, buildJob("a"), buildJob("b"), buildJob("c")));
    expect(getPayloads(await service.send(buildEvent("work.cancelled", { id: "a" })), "accepted")).toHaveLength(1);
    await vi.waitFor(() => {
      pendingResolvers.shift()?.();
      expect(getPayloads(service.sentMessages, "dispatch")).toHaveLength(2);
    });
    expect(getPayloads(service.sentMessages, "dispatch")).toMatchObject([
      { job: "b", machine: "m2" },
      { job: "c", machine: "m1" },
    ]);
  });
});
