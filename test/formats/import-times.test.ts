import { describe, expect, test, vi } from "vitest";
import { solve } from "../../src/index.js";
import { createImporters, useFixedClock } from "../support/tables.js";

useFixedClock("2027-01-08T10:30:45Z");
const { importMachinesScenario, importRoutingScenario, importRoutingDays } = createImporters();

test.each([
  ["Europe/Berlin", "Europe/Berlin", 420],
  ["UTC", "UTC", 480],
  ["", "UTC", 480],
])("local times default to the system time zone, TZ=%j", async (tzVariable, timeZone, due) => {
  vi.stubEnv("TZ", tzVariable);
  const jobs = "id,release,due,duration\na,2027-03-27 22:00,2027-03-28 06:00,5";
  expect(await importMachinesScenario({ jobs })).toMatchObject({ clock: { timeZone }, jobs: [{ due }] });
});

describe("time 0", () => {
  const jobs = "id,release,due,duration\nold,2026-11-08 06:00,2027-01-07 10:30,5\nnew,2027-01-08 12:00,,5";

  test("defaults to the current time for released work, so that overdue work is late", async () => {
    const scenario = await importMachinesScenario({ jobs });
    expect(scenario).toMatchObject({
      clock: { start: "2027-01-08T10:30:00" },
      jobs: [{ release: 0, due: -1440 }, { release: 90 }],
    });
    expect((await solve(scenario, { work: 10 })).metrics.late).toBe(1);
  });

  test.each([
    ["all work is released later", "id,release,duration\na,2027-02-01 06:00,5", {}, "2027-02-01T06:00:00"],
    ["a job has no release", "id,release,duration\na,2027-02-01 06:00,5\nb,,5", {}, "2027-01-08T10:30:00"],
    ["there are only due dates", "id,due,duration\na,2027-02-01,5", {}, "2027-01-08T10:30:00"],
    [
      "there are only shifts",
      "id,duration\na,5",
      { map: { shifts: { "*": ["Mon-Fri 06:00-22:00"] } } },
      "2027-01-08T10:30:00",
    ],
    ['start is "first"', jobs, { start: "first" }, "2026-11-08T06:00:00"],
    ['start is "now"', "id,due,duration\na,60,5", { start: "now" }, "2027-01-08T10:30:00"],
    ["byDay is set", jobs, { byDay: true }, "2026-11-08T06:00:00"],
  ])("is resolved when %s", async (_, table, options, expected) => {
    expect((await importMachinesScenario({ jobs: table }, options)).clock.start).toBe(expected);
  });

  test.each([
    ["id,x,y,window\na,1,1,2026-12-01 08:00/2026-12-01 12:00", "id,x,y\nvan,0,0", "every order's window has closed"],
    ["id,x,y,release\na,1,1,2026-12-01 07:00", "id,x,y,shift\nvan,0,0,06:00-10:00", "every vehicle's shift has ended"],
  ])("is not defaulted to now if nothing could be served: %j", async (orders, vehicles, cause) => {
    await expect(importRoutingScenario({ orders, vehicles })).rejects.toThrow(new RegExp(`${cause}.*--start first`));
    expect((await importRoutingScenario({ orders, vehicles }, { start: "first" })).clock.start).toMatch(/^2026-12-01/);
  });

  test("closes a window that has only an end, in the past", async () => {
    const orders = "id,x,y,windowEnd\na,1,1,2027-01-08 09:00\nb,1,1,2027-01-08 11:00";
    expect((await importRoutingScenario({ orders })).orders.map(({ window }) => window)).toEqual([
      [0, 0],
      [0, 30],
    ]);
  });
});

test("with due dates, the objective defaults to weighted tardiness", async () => {
  const tables = { jobs: "id,due,duration\nshort,100,10\nurgent,50,50", machines: "id\nm1" };
  expect((await solve(await importMachinesScenario(tables), { work: 100 })).metrics.late).toBe(0);
  expect((await importMachinesScenario(tables, { objective: "makespan" })).objective).toBe("makespan");
  expect((await importMachinesScenario({ jobs: "id,due,duration\na,,10" })).objective).toBeUndefined();
});

describe("a time of day before the release resolves to the next day", () => {
  test.each([
    ["2027-03-01 23:00", "06:00", 420],
    ["2027-03-01 23:00", "23:30", 30],
    ["23:00", "06:00", 1800],
  ])("release %s, due %s", async (release, due, expected) => {
    expect((await importMachinesScenario({ jobs: `id,release,due,duration\na,${release},${due},5` })).jobs[0].due).toBe(
      expected,
    );
  });

  test.each([
    ["08:00-12:00", [840, 1080]],
    ["08:00-19:00", [0, 60]],
  ])("release 18:00, window %s", async (window, expected) => {
    const orders = `id,x,y,release,window\na,1,1,2027-03-01 18:00,${window}`;
    expect((await importRoutingScenario({ orders })).orders[0].window).toEqual(expected);
  });

  test("with no release it is rejected", async () => {
    const start = "2027-03-01 22:00";
    await expect(importMachinesScenario({ jobs: "id,due,duration\na,06:00,5" }, { start })).rejects.toThrow(
      /\(due\).*overdue or tomorrow/,
    );
    await expect(importRoutingScenario({ orders: "id,x,y,window\na,1,1,08:00-12:00" }, { start })).rejects.toThrow(
      /\(window\).*overdue or tomorrow/,
    );
  });
});

describe("an order is assigned to the first day on which it can be served", () => {
  const vehicles = "id,x,y,shift\nvan,0,0,08:00-17:00";
  const summarizeScenarios = (scenarios) => scenarios.map(({ name, orders }) => [name, orders.map(({ id }) => id)]);

  test.each([
    ["2027-03-02 09:00/2027-03-02 12:00", [60, 240]],
    ["09:00-12:00", [60, 240]],
    ["", undefined],
  ])("with the window %j", async (window, expected) => {
    const orders = `id,x,y,release,window\nearly,1,1,2027-03-01 09:00,\nlate,1,1,2027-03-01 18:00,${window}`;
    const scenarios = await importRoutingDays({ orders, vehicles }, { byDay: true });
    expect(summarizeScenarios(scenarios)).toEqual([
      ["2027-03-01", ["early"]],
      ["2027-03-02", ["late"]],
    ]);
    expect(scenarios[1].orders[0]).toEqual({ id: "late", x: 1, y: 1, release: 0, window: expected });
    expect((await solve(scenarios[1], { work: 10 })).metrics.unserved).toBe(0);
  });

  test("after a weekend", async () => {
    const map = { shifts: { "*": ["Mon-Fri 08:00-17:00"] } };
    const scenarios = await importRoutingDays(
      { orders: "id,x,y,release\na,1,1,2027-03-05 18:00" },
      { byDay: true, map },
    );
    expect(summarizeScenarios(scenarios)).toEqual([["2027-03-08", ["a"]]]);
  });

  test("in a single scenario, whose shifts are on that day", async () => {
    const orders = "id,x,y,release,window\na,1,1,2027-01-08 09:00,2027-01-09 09:00/2027-01-09 12:00";
    expect(await importRoutingScenario({ orders, vehicles })).toMatchObject({
      clock: { start: "2027-01-09T08:00:00" },
      vehicles: [{ shift: [0, 540] }],
      orders: [{ release: 0, window: [60, 240] }],
    });
  });
});

describe("the unit in a header", () => {
  const importDuration = async (header, options = {}, jobsMap = {}, cell = "2") =>
    (
      await importMachinesScenario(
        { jobs: `id,${header}\na,${cell}` },
        { ...options, map: { jobs: { columns: { duration: header }, ...jobsMap } } },
      )
    ).jobs[0].duration;

  test.each([
    ["Hours", undefined, 120],
    ["Hrs", undefined, 120],
    ["runHours", undefined, 120],
    ["Hours per piece", undefined, 120],
    ["Time [h] planned", undefined, 120],
    ["Arbeitsstunden", undefined, 120],
    ["Days needed", undefined, 2880],
    ["Min time", undefined, 2],
    ["Machine time", "hour", 2],
    ["Minutes to complete", "second", 120],
    ["min/piece", "second", 120],
  ])("%j with the scenario unit %s gives %d", async (header, unit, expected) => {
    expect(await importDuration(header, { unit })).toBe(expected);
  });

  test.each(["Pieces per hour", "Second pass", "Weeks", "Hours or days"])(
    "%j requires a unit in the map",
    async (header) => {
      await expect(importDuration(header)).rejects.toThrow(/column B.*jobs\.units\.duration/);
      expect(await importDuration(header, {}, { units: { duration: "hour" } })).toBe(120);
    },
  );

  test("is not converted twice by a factor", async () => {
    await expect(importDuration("Hours", {}, { factors: { duration: 60 } })).rejects.toThrow("would convert it again");
    expect(await importDuration("Hours", {}, { factors: { duration: 1.5 } })).toBe(180);
  });

  test("is detected without a map", async () => {
    expect((await importMachinesScenario({ jobs: "id,Hours\na,2" })).jobs[0].duration).toBe(120);
  });
});

test.each([
  ["id,duration (min)\na,1:30", /hours and minutes, or minutes and seconds/],
  ["id,duration,unit\na,2,h\nb,2,", /row 3.*\(unit\): is missing/],
  ["id,release,duration\na,0830,5", /"0830" looks like a time of day/],
])("the ambiguous time in %j is rejected", async (jobs, message) => {
  await expect(importMachinesScenario({ jobs })).rejects.toThrow(message);
});
