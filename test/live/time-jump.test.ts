import { afterEach, describe, expect, test, vi } from "vitest";
import { buildMachinesScenario } from "../support/builders.js";
import { createRulePlannerFactory, FakeService } from "../support/fake-service.js";
import { buildArrival, buildOpenEvent } from "../support/local-service.js";
import { buildEvent, collectLiveRun, getPayloads } from "../support/service.js";

const DAY_MS = 86_400_000;
const MINUTE_CLOCK = { start: "2027-03-01T00:00:00", timeZone: "UTC", unit: "minute" };
const buildAdvance = (time, fields = {}) => buildEvent("clock.advanced", { at: time, ...fields });

async function openSite(site = buildMachinesScenario(), options = {}) {
  const service = new FakeService(createRulePlannerFactory("fifo"), options);
  await service.send(buildOpenEvent(site));
  return service;
}

const getRejection = async (service, body) => getPayloads(await service.send(body), "rejected")[0]?.reason;

describe("on the event clock", () => {
  test.each([
    ["milliseconds for minutes", 36_000_000, {}],
    ["milliseconds for seconds", 600_000, {}],
    ["seconds for minutes", 36_000, { clock: MINUTE_CLOCK }],
  ])("a time in %s needs confirmation, also after a restart", async (_, time, fields) => {
    const service = await openSite(buildMachinesScenario(fields));
    await service.send(buildArrival(590, "a"));
    service.restart();
    expect(await getRejection(service, buildAdvance(time))).toMatch(
      /data.at: .*site's time of 590.*"confirmTimeJump": true/,
    );
    const lateJobArrival = buildEvent("work.arrived", { at: 600, jobs: [{ id: "b", duration: 1, release: time }] });
    expect(await getRejection(service, lateJobArrival)).toMatch(/release: .*confirmTimeJump/);
    expect(getPayloads(await service.send(buildAdvance(600)), "settled")).toMatchObject([{ at: 600 }]);
    expect(getPayloads(await service.send(buildAdvance(time, { confirmTimeJump: true })), "settled")).toMatchObject([
      { at: time },
    ]);
  });

  test("the first job's estimated end determines the jump limit", async () => {
    const service = await openSite();
    await service.send(buildEvent("work.arrived", { at: 0, jobs: [{ id: "a", duration: 600 }] }));
    expect(await getRejection(service, buildEvent("work.completed", { at: 36_000_000, id: "a" }))).toMatch(
      /confirmTimeJump/,
    );
  });

  test.each([
    ["a night and a long weekend in seconds", {}, [1, 2, 50_000, 400_000]],
    ["a night in milliseconds", {}, [1_000_000, 28_800_000, 86_400_000]],
    ["a two-week shutdown", { clock: MINUTE_CLOCK }, [1, 2, 23_000]],
    ["a late first event", {}, [36_000_000, 36_000_600]],
  ])("%s needs no confirmation", async (_, fields, times) => {
    const service = await openSite(buildMachinesScenario(fields));
    for (const time of times) expect(await getRejection(service, buildAdvance(time))).toBeUndefined();
  });

  test("the service's wakeAt and the end of a long job need no confirmation", async () => {
    const service = await openSite(buildMachinesScenario({ machines: [{ id: "m1", unavailable: [[2, 1e6]] }] }));
    const responses = await service.send(buildEvent("work.arrived", { at: 3, jobs: [{ id: "a", duration: 9e7 }] }));
    const [{ wakeAt }] = getPayloads(responses, "settled");
    const [{ end }] = getPayloads(await service.send(buildAdvance(wakeAt)), "dispatch");
    expect([wakeAt, end]).toEqual([1e6, 9.1e7]);
    expect(await getRejection(service, buildEvent("work.completed", { at: end, id: "a" }))).toBeUndefined();
  });

  test("drive runs a scenario with a time jump", async () => {
    const jobs = [0, 5, 36_000_000].map((release) => ({ id: `j${release}`, duration: 1, release }));
    const { result } = await collectLiveRun(
      buildMachinesScenario({ jobs }),
      "site",
      new FakeService(createRulePlannerFactory("fifo")).createLink(),
    );
    expect(result.metrics.served).toBe(3);
  });
});

describe("on the wall clock", () => {
  const START_MS = Date.UTC(2027, 2, 1, 10);
  afterEach(() => vi.useRealTimers());

  /** Opens a site at minute 600. */
  function openWallClockSite() {
    vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout", "performance"], now: START_MS });
    return openSite(buildMachinesScenario({ clock: MINUTE_CLOCK }), { clock: "wall" });
  }

  async function probeSiteTime(service, fields = {}) {
    expect(await getRejection(service, buildAdvance(undefined, fields))).toBeUndefined();
    return service.site.state.now;
  }

  test.each([
    [1, false],
    [365, false],
    [365, true],
  ])("a transient step of %i days (restart: %s) does not affect site time", async (dayCount, shouldRestart) => {
    const service = await openWallClockSite();
    await service.send(buildEvent("work.arrived", { jobs: [{ id: "held", duration: 1, release: 700 }] }));
    vi.setSystemTime(START_MS + dayCount * DAY_MS);
    if (shouldRestart) service.restart();
    vi.advanceTimersByTime(120_000);
    expect(await probeSiteTime(service)).toBe(602);
    vi.setSystemTime(START_MS + 180_000);
    vi.advanceTimersByTime(60_000);
    expect(await probeSiteTime(service)).toBe(604);
    expect(getPayloads(service.sentMessages, "dispatch")).toEqual([]);
  });

  test("a step is followed once it has persisted for 15 minutes", async () => {
    const service = await openWallClockSite();
    vi.setSystemTime(START_MS + DAY_MS);
    expect(await probeSiteTime(service, { at: 2040 })).toBe(600);
    vi.advanceTimersByTime(900_000);
    expect(await probeSiteTime(service)).toBe(2055);
  });

  test("a step is followed immediately if an event confirms it", async () => {
    const service = await openWallClockSite();
    vi.setSystemTime(START_MS + DAY_MS);
    expect(await probeSiteTime(service, { confirmTimeJump: true })).toBe(2040);
    vi.advanceTimersByTime(60_000);
    expect(await probeSiteTime(service)).toBe(2041);
  });

  test("a weekend of downtime is followed immediately", async () => {
    const service = await openWallClockSite();
    vi.setSystemTime(START_MS + 3 * DAY_MS);
    service.restart();
    expect(await probeSiteTime(service)).toBe(600 + 3 * 1440);
  });
});
