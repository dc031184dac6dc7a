import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { JSON_SCHEMAS } from "../../scripts/json-schemas.js";
import { generate, InputError, parseScenario, simulate, solve } from "../../src/index.js";
import { PRESETS } from "../../src/problems/presets.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario, ROOT } from "../support/builders.js";

function getIssueMessages(input) {
  try {
    parseScenario(input);
  } catch (error) {
    if (error instanceof InputError) return error.message.split("\n");
    throw error;
  }
  return [];
}

test("schema and reference issues are reported together, each with its path", () => {
  const scenario = buildMachinesScenario({
    closes: 5,
    machines: [{ id: "m1", unavailable: [[9, 2]] }, { id: "m1" }],
    setups: [{ from: "a", to: "b", duration: -1, machine: "M1" }],
    jobs: [
      { id: 7, duration: { m9: 3 } },
      { id: "j", release: 6, Weight: 2 },
      { id: "k", duration: { m1: "3" } },
    ],
    disruptions: [{ type: "cancel", id: "nobody", at: 1 }, { type: "explode" }],
  });
  expect(getIssueMessages(scenario).sort()).toEqual([
    'disruptions[0].id: unknown job "nobody"',
    'disruptions[1].type: must be "cancel" or "down" or "actual", not "explode"',
    'jobs[0].duration.m9: unknown machine "m9"; did you mean "m1"?',
    "jobs[0].id: must be a string, not 7",
    'jobs[1].Weight: unknown key "Weight"; did you mean "weight"?',
    "jobs[1].duration: is missing; give a number, or a number for each machine",
    "jobs[1].release: is 6, after the scenario closes at 5",
    'jobs[2].duration.m1: must be a number, not "3"',
    "machines[0].unavailable[0]: ends at 2, before it starts at 9",
    'machines[1].id: repeated id "m1", first at machines[0].id',
    "setups[0].duration: must be at least 0, not -1",
    'setups[0].machine: unknown machine "M1"; did you mean "m1"?',
  ]);
});

test.each([
  [[], "must be an object, not a list of 0"],
  [{ format: 1 }, 'kind: is missing; give "machines" or "routing" or "flowshop"'],
  [buildMachinesScenario({ format: 2 }), "format: is 2, but this release of Sortie reads format 1"],
  [
    buildMachinesScenario({ clock: { start: "2027-01-01T00:00", unit: "hour", timeZone: "Mars" } }),
    "clock.timeZone: must be an IANA time zone such as Europe/Berlin",
  ],
  [
    buildRoutingScenario({ orders: [{ id: "o", x: 1 }] }),
    'orders[0].y: is missing; the metric "euclidean" needs x and y',
  ],
  [
    buildRoutingScenario({ travel: { metric: "haversine" }, depot: { lat: 120, lon: 50 } }),
    "depot.lat: must be at most 90, not 120",
  ],
  [
    buildRoutingScenario({ travel: { metric: "matrix", places: ["a"], distance: [[0]] }, depot: { place: "harbour" } }),
    'depot.place: unknown place "harbour"',
  ],
  [
    buildRoutingScenario({ travel: { metric: "matrix", places: ["a"], distance: [[0, 1]] }, depot: { place: "a" } }),
    "travel.distance[0]: has 2 entries for 1 places",
  ],
  [
    buildRoutingScenario({ disruptions: [{ type: "down", id: "van", unit: 1, at: 0 }] }),
    'disruptions[0].unit: is 1, but "van" has a count of 1, and units count from 0',
  ],
  [
    buildRoutingScenario({ orders: new Array(2_000_001).fill(buildOrder("o", 1)) }),
    "orders: may have at most 2000000 entries, not 2000001",
  ],
])("reports the issue of invalid input %#", (input, message) => expect(getIssueMessages(input)).toEqual([message]));

test("the published schemas are current, and accept the bundled and generated scenarios and their results", async () => {
  const readJson = (...path) => JSON.parse(readFileSync(join(ROOT, ...path), "utf8"));
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  const [isScenario, isResult] = Object.entries(JSON_SCHEMAS).map(([name, schema]) => {
    expect(readJson("schemas", name), "run `npm run schemas`").toEqual(JSON.parse(JSON.stringify(schema)));
    return ajv.compile(readJson("schemas", name));
  });
  const bundledScenarios = readdirSync(join(ROOT, "scenarios")).map((name) => readJson("scenarios", name));
  for (const scenario of [
    ...bundledScenarios,
    ...Object.keys(PRESETS).map((name) => generate(name.replace(/N$/, "12"))),
  ]) {
    expect(isScenario(scenario), JSON.stringify(isScenario.errors)).toBe(true);
    const result = await (scenario.kind === "flowshop" ? solve : simulate)(scenario, { work: 20 });
    expect(isResult(result), JSON.stringify(isResult.errors)).toBe(true);
  }
  expect(isScenario(buildMachinesScenario({ job: [] }))).toBe(false);
});

// The means were measured on an independent implementation of the paper's generator, with standard errors near 1.5%.
test.each([
  ["machines-offline-20", 15_705],
  ["machines-offline-80", 196_076],
  ["machines-online-3", 42_317],
  ["machines-online-10", 27_771],
])("%s has the expected mean cost under wspt", async (preset, expected) => {
  let total = 0;
  for (let index = 0; index < 400; index++)
    total += (await simulate(generate(preset, 1, index), { policy: "wspt" })).cost;
  expect(Math.abs(total / 400 / expected - 1)).toBeLessThan(0.05);
});

test("generate with another day keeps the setups and changes the jobs", () => {
  const [baseScenario, historyDay] = [0, 1].map((day) => generate("machines-online-3", 5, 0, day));
  expect(historyDay.setups).toEqual(baseScenario.setups);
  expect(historyDay.jobs).not.toEqual(baseScenario.jobs);
});
