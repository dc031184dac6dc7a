import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readPlan } from "../../src/formats/plans/read-table.js";
import { formatPlan } from "../../src/formats/plans/write-table.js";
import { parseScenario, solve } from "../../src/index.js";
import { checkParsedScenario } from "../../src/problems/checker/check.js";
import { assertProperty, SCENARIO_ARBITRARIES } from "../support/arbitraries.js";
import { buildMachinesScenario, buildRoutingScenario, createTempDirectory, runCli } from "../support/builders.js";

const createTempFile = createTempDirectory();

const SPECIAL_IDS = [
  ...[
    "NULL",
    "null",
    "n/a",
    "-",
    "#N/A",
    "Total",
    "Summe",
    "# 1",
    "never",
    "cancelled",
    "job",
    "machine",
    "Exported on 3 March",
  ],
  ...["007", "7", "1.2E+10", "2027-03-01", "\u{1F4C5}", "=1+1", "'=1+1", '="007"', "＝1", "'＝1", "'"],
  ...[
    "a",
    "A",
    " a",
    "a ",
    " ",
    "\t",
    "\\u0020",
    "a\nb",
    "a\r\nb",
    'a, "b"',
    "\u00e9",
    "e\u0301",
    "\0",
    "\uFFFD",
    "\ud800",
  ],
];
const idArbitrary = fc.oneof(
  { weight: 3, arbitrary: fc.constantFrom(...SPECIAL_IDS) },
  fc.string({ unit: fc.constantFrom(...` ,;|\t\n"'=-a0\uFEFF`), minLength: 1, maxLength: 4 }),
  fc.string({ unit: "binary", minLength: 1, maxLength: 3 }),
);
const timeArbitrary = fc.constantFrom(0, 1.125, 1e-7, 45_000, 20_270_301, 1.5e9, 999_999_999_999, 1.5e12, 1e14);
const clockArbitrary = fc.option(
  fc.record({
    start: fc.constantFrom("2027-10-31T01:30:00", "1850-01-01T00:00:00", "9999-12-30T23:00:00"),
    timeZone: fc.constantFrom("UTC", "Europe/Berlin", "Pacific/Kiritimati"),
    unit: fc.constantFrom("millisecond", "second", "minute", "hour", "day"),
  }),
  { nil: undefined },
);

async function expectRoundTrip(input, separator) {
  const scenario = parseScenario(input);
  const result = await solve(scenario, { work: 20, threads: 1 });
  const path = createTempFile("plan.csv", formatPlan(scenario, result, separator));
  const { result: parsedResult, ...options } = await readPlan(path, scenario, {});
  const { violations, served, unserved } = checkParsedScenario(scenario, parsedResult, options);
  const expected = checkParsedScenario(scenario, result, {});
  expect({ violations, served, unserved }).toEqual({
    violations: [],
    served: expected.served,
    unserved: expected.unserved,
  });
  expect(parsedResult.unassigned).toEqual(result.unassigned.map(({ id }) => ({ id })));
  expect(parsedResult.cancelled).toEqual(result.cancelled);
}

describe.each([",", ";"])("a plan with the separator %s passes check", (separator) => {
  const workArbitrary = fc.record({
    id: idArbitrary,
    release: timeArbitrary,
    due: fc.oneof(timeArbitrary, fc.constantFrom(-1e15, 1e15)),
    isCancelled: fc.constantFrom(false, false, true),
  });
  const caseArbitrary = fc.record({
    clock: clockArbitrary,
    resourceIds: fc.uniqueArray(idArbitrary, { minLength: 1, maxLength: 3 }),
    workItems: fc.uniqueArray(workArbitrary, { selector: ({ id }) => id, maxLength: 8 }),
  });

  test.each(["machines", "routing"])("for any ids, clock and magnitude of times: %s", (kind) =>
    assertProperty(caseArbitrary, 150, ({ clock, resourceIds, workItems }) => {
      const resources = resourceIds.map((id) => ({ id }));
      const entries = workItems.map(({ isCancelled, ...entry }) => entry);
      const disruptions = workItems
        .filter(({ isCancelled }) => isCancelled)
        .map(({ id }) => ({ type: "cancel", id, at: 0 }));
      const input =
        kind === "machines"
          ? buildMachinesScenario({
              machines: resources,
              jobs: entries.map((job) => ({ ...job, duration: 1.125, family: job.id })),
            })
          : buildRoutingScenario({
              vehicles: resources,
              orders: entries.map((order, x) => ({ ...order, x, y: 1, skills: x === 3 ? [order.id] : [] })),
            });
      return expectRoundTrip({ ...input, clock, disruptions }, separator);
    }),
  );

  test.each(["machines", "routing"])("for any constraints and time unit: %s", (kind) =>
    assertProperty(fc.tuple(SCENARIO_ARBITRARIES[kind](), clockArbitrary), 60, ([input, clock]) =>
      expectRoundTrip({ ...input, clock }, separator),
    ),
  );
});

test("a due time beyond the year 9999 and the job id NULL are written unchanged", () => {
  const clock = { start: "2027-03-01T06:00:00", unit: "minute" };
  const scenarioPath = createTempFile(
    "day.json",
    buildMachinesScenario({ clock, jobs: [{ id: "NULL", duration: 5, due: 999_999_999_999 }] }),
  );
  const [planPath, reportPath] = [createTempFile("far.csv"), createTempFile("far.html")];
  expect(runCli("solve", scenarioPath, "--work", "9", "--out", planPath, "--report", reportPath)).toMatchObject({
    status: 0,
    stderr: "",
  });
  expect(readFileSync(planPath, "utf8")).toContain("m1,NULL,2027-03-01 06:00:00,0,2027-03-01 06:05:00,,999999999999,");
  expect(runCli("check", scenarioPath, planPath).status).toBe(0);
});
