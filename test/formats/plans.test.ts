import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { readPlan } from "../../src/formats/plans/read-table.js";
import { formatPlan } from "../../src/formats/plans/write-table.js";
import { generate, parseScenario, solve } from "../../src/index.js";
import { checkParsedScenario } from "../../src/problems/checker/check.js";
import { assertProperty, SCENARIO_ARBITRARIES } from "../support/arbitraries.js";
import { buildMachinesScenario, buildRoutingScenario, createTempDirectory, runCli } from "../support/builders.js";

const createTempFile = createTempDirectory();
const clock = { start: "2027-10-31T01:30:00", timeZone: "Europe/Berlin", unit: "minute" };

async function checkPlanText(scenario, text, settings = {}) {
  const { result, ...options } = await readPlan(createTempFile("plan.csv", text), scenario, settings);
  return checkParsedScenario(scenario, result, options);
}

describe.each([",", ";"])("with the separator %s", (separator) => {
  test.each(["machines", "routing"])("a %s plan round-trips as valid, with the same cost", (kind) =>
    assertProperty(SCENARIO_ARBITRARIES[kind](), 150, async (input) => {
      const scenario = parseScenario({ ...input, clock: separator === ";" ? clock : undefined });
      const result = await solve(scenario, { work: 100 });
      const { violations, cost, unserved } = await checkPlanText(scenario, formatPlan(scenario, result, separator));
      expect(violations).toEqual([]);
      expect(unserved).toBe(result.unassigned.length);
      expect(cost).toBeCloseTo(result.cost, 0);
    }),
  );

  test("a flow shop plan round-trips as valid, with the same cost", async () => {
    const scenario = parseScenario(generate("flowshop-9"));
    const result = await solve(scenario, { work: 100 });
    expect(await checkPlanText(scenario, formatPlan(scenario, result, separator))).toMatchObject({
      valid: true,
      cost: result.cost,
    });
  });
});

test("formula-like ids are escaped and round-trip", async () => {
  const ids = ["=1+1", "+x", "-x", "@x", "\t=x", " =x", "'=x", "a;=b", 'say "hi", then', "007", "grün"];
  const scenario = parseScenario(buildMachinesScenario({ jobs: ids.map((id) => ({ id, duration: 1, family: id })) }));
  const text = formatPlan(scenario, await solve(scenario, { work: 0 }));
  expect(text).not.toMatch(/(^|,)"?\s*[=+\-@]/m);
  expect(text).toMatch(/^\uFEFF.*"a;=b"/s);
  expect(await checkPlanText(scenario, text.replace("m1,007", "m1,7"))).toMatchObject({
    valid: true,
    served: ids.length,
  });
});

describe("a manually edited plan", () => {
  const scenario = parseScenario(
    buildMachinesScenario({
      clock,
      machines: [{ id: "m1" }, { id: "m2" }],
      jobs: [
        { id: "a", duration: 10.5 },
        { id: "b", duration: 20, weight: 2 },
      ],
    }),
  );

  test("uses the earliest start times if times are omitted, or with --retime", async () => {
    expect(await checkPlanText(scenario, "Job;Machine;My note\nb;m1;first\na;M1;")).toMatchObject({
      valid: true,
      cost: 70.5,
    });
    const stalePlan = "machine,job,start\nm1,b,2027-10-31 01:45\nm1,a,2027-10-31 01:30";
    expect((await checkPlanText(scenario, stalePlan)).cost).toBe(80.5);
    expect((await checkPlanText(scenario, stalePlan, { retime: true })).cost).toBe(70.5);
  });

  test("is valid with times truncated to the minute", async () => {
    expect(
      await checkPlanText(scenario, "machine,job,start\nm1,a,31.10.2027 01:30\nm1,b,31.10.2027 01:40"),
    ).toMatchObject({
      valid: true,
      cost: 71.5,
    });
  });

  test("has its violations reported by row", () => {
    const planPath = createTempFile(
      "edited.csv",
      "machine,job,start\nm1,a,2027-10-31 01:30:00\n\nm1,b,2027-10-31 01:35:00\nm2,a,",
    );
    const { status, stdout } = runCli("check", createTempFile("shop.json", scenario), planPath);
    expect(status).toBe(1);
    expect(stdout).toMatch(/overlap: row 4: job "b"/);
    expect(stdout).toMatch(/duplicate: row \d: job "a" is already at row \d/);
  });

  test("is rejected if the start header is misspelled", async () => {
    await expect(checkPlanText(scenario, "machine,job,strat\nm1,a,5")).rejects.toThrow(
      'the nearest known name is "start"',
    );
  });
});

test("--out writes dates, with a UTC offset in the repeated hour", () => {
  const scenarioPath = createTempFile(
    "day.json",
    buildMachinesScenario({ clock, jobs: [{ id: "a", duration: 100, due: 90 }] }),
  );
  expect(runCli("solve", scenarioPath, "--work", "9", "--out", createTempFile("day.csv")).status).toBe(0);
  expect(readFileSync(createTempFile("day.csv"), "utf8").split("\n")[1]).toBe(
    "m1,a,2027-10-31 01:30:00,0,2027-10-31 02:10:00+01:00,,2027-10-31 02:00:00+01:00,10,planned,",
  );
});

test("--out writes routes as GeoJSON, longitude first", () => {
  const orders = [
    { id: "a", lat: 52.6, lon: 13.5 },
    { id: "heavy", lat: 52.4, lon: 13.2, demand: 9 },
  ];
  const scenario = buildRoutingScenario({
    travel: { metric: "haversine" },
    depot: { lat: 52.5, lon: 13.4 },
    vehicles: [{ id: "van", capacity: 1 }],
    orders,
  });
  runCli("solve", createTempFile("routes.json", scenario), "--work", "9", "--out", createTempFile("routes.geojson"));
  const { features } = JSON.parse(readFileSync(createTempFile("routes.geojson"), "utf8"));
  expect(features.map(({ geometry, properties }) => [properties.kind, geometry.coordinates])).toEqual([
    ["depot", [13.4, 52.5]],
    [
      "trip",
      [
        [13.4, 52.5],
        [13.5, 52.6],
        [13.4, 52.5],
      ],
    ],
    ["stop", [13.5, 52.6]],
    ["unassigned", [13.2, 52.4]],
  ]);
});
