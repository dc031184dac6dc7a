import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readPlan } from "../src/formats/plans/read-table.js";
import { formatPlan } from "../src/formats/plans/write-table.js";
import { parseScenarios } from "../src/formats/read-scenarios.js";
import { readSolution } from "../src/formats/solution.js";
import { check, generate, InputError, parseScenario, solve } from "../src/index.js";
import { createSnapshot } from "../src/live/site/snapshot.js";
import { checkParsedScenario } from "../src/problems/checker/check.js";
import { assertProperty } from "./support/arbitraries.js";
import {
  buildMachinesScenario,
  buildOrder,
  buildRoutingScenario,
  createTempDirectory,
  ROOT,
} from "./support/builders.js";
import { cloneViaJson, createRulePlannerFactory, FakeService } from "./support/fake-service.js";
import { buildEvent, getPayloads } from "./support/service.js";

const createTempFile = createTempDirectory();
const readFixture = (name) => readFileSync(join(ROOT, "test/fixtures/format-1", name));
const REPLACEMENT_TOKENS = [
  "",
  "0",
  "-1",
  "1e400",
  "0.5",
  "99999999999",
  "NaN",
  "x",
  "\n",
  ":",
  "EOF",
  "DEPOT_SECTION",
  "constructor",
];
const REPLACEMENT_VALUES = [null, true, 0, -1, 0.5, 1e300, "", "*", "__proto__", "a", [], [[]], [1, 0], {}, { m1: 1 }];

/** Returns an arbitrary of `text` with 1 to 3 tokens replaced. */
const createMutatedTextArbitrary = (text) =>
  fc.array(fc.tuple(fc.nat(), fc.constantFrom(...REPLACEMENT_TOKENS)), { minLength: 1, maxLength: 3 }).map((edits) => {
    const parts = text.split(/([\s,]+)/);
    for (const [index, token] of edits) parts[index % parts.length] = token;
    return parts.join("");
  });

/** Returns an arbitrary of `value` with 1 or 2 nested properties replaced or removed. */
const createMutatedValueArbitrary = (value) =>
  fc
    .array(fc.tuple(fc.nat(), fc.constantFrom(undefined, ...REPLACEMENT_VALUES)), { minLength: 1, maxLength: 2 })
    .map((edits) => {
      const copy = structuredClone(value);
      const listProperties = (parent) =>
        typeof parent === "object" && parent
          ? Object.keys(parent).flatMap((key) => [[parent, key], ...listProperties(parent[key])])
          : [];
      const properties = listProperties(copy);
      for (const [index, replacement] of edits)
        properties[index % properties.length][0][properties[index % properties.length][1]] =
          structuredClone(replacement);
      return JSON.parse(JSON.stringify(copy));
    });

/** Returns the result of `readInput`, or undefined if it throws an InputError. Any other error fails the test. */
async function catchInputError(readInput) {
  try {
    return await readInput();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    expect(error.message).not.toMatch(/undefined|\[object/);
  }
}

async function expectSolvable(scenario) {
  if (scenario !== undefined)
    expect(check(scenario, await solve(scenario, { work: 20, threads: 1 })).violations).toEqual([]);
}

test.each([
  [
    "VRPLIB",
    "NAME : a\nTYPE : CVRP\nDIMENSION : 3\nCAPACITY : 9\nVEHICLES : 2\nEDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 4\n3 6 1\nDEMAND_SECTION\n1 0\n2 5\n3 6\nTIME_WINDOW_SECTION\n1 0 99\n2 1 50\n3 2 60\nDEPOT_SECTION\n1\n-1\nEOF",
  ],
  [
    "TSPLIB",
    "NAME : a\nTYPE : TSP\nDIMENSION : 4\nEDGE_WEIGHT_TYPE : EXPLICIT\nEDGE_WEIGHT_FORMAT : LOWER_ROW\nEDGE_WEIGHT_SECTION\n1 2 3 4 5 6\nEOF",
  ],
  [
    "Solomon",
    "tiny\n\nVEHICLE\nNUMBER CAPACITY\n 2 50\n\nCUSTOMER\nCUST NO. XCOORD. YCOORD.\n 0 0 0 0 0 99 0\n 1 1 2 7 10 20 5\n 2 5 2 7 10 40 5\n",
  ],
])("a mutated %s file is rejected or yields a valid solution", (_, text) =>
  assertProperty(createMutatedTextArbitrary(text), 500, async (mutatedInput) =>
    expectSolvable(await catchInputError(() => parseScenarios(mutatedInput, "file")[0].scenario)),
  ),
);

test.each([JSON.parse(readFixture("machines.json")), JSON.parse(readFixture("routing.json")), generate("flowshop-2")])(
  "a mutated $kind scenario is rejected or yields a valid solution",
  (scenario) =>
    assertProperty(createMutatedValueArbitrary(scenario), 600, async (mutatedInput) =>
      expectSolvable(await catchInputError(() => parseScenario(mutatedInput))),
    ),
);

test.each(["machines", "routing"])(
  "a mutated %s result or plan is rejected or gets a consistent verdict",
  async (kind) => {
    const scenario = parseScenario(JSON.parse(readFixture(`${kind}.json`)));
    const result = await solve(scenario, { work: 50 });
    const expectConsistentVerdict = (verdict) => {
      expect(verdict?.valid && Number.isNaN(verdict.cost)).toBeFalsy();
    };
    await assertProperty(createMutatedValueArbitrary(result), 400, async (mutatedInput) =>
      expectConsistentVerdict(await catchInputError(() => check(scenario, mutatedInput))),
    );
    await assertProperty(createMutatedTextArbitrary(formatPlan(scenario, result)), 200, async (text) => {
      const plan = await catchInputError(() => readPlan(createTempFile("plan.csv", text), scenario, {}));
      if (plan) expectConsistentVerdict(await catchInputError(() => checkParsedScenario(scenario, plan.result, plan)));
    });
    if (kind === "routing")
      await assertProperty(createMutatedTextArbitrary("Route #1: 1 0 2\nRoute #2: 3\nCost 80"), 200, async (text) =>
        expectConsistentVerdict(
          await catchInputError(() => check(scenario, readSolution(text, scenario, "file").result)),
        ),
      );
  },
);

test("a weights file with a mutated header is rejected or yields a valid plan", () => {
  const bytes = readFixture("attention.safetensors");
  const editArbitrary = fc.tuple(
    fc.nat(Number(bytes.readBigUInt64LE()) + 7),
    fc.constantFrom(...Buffer.from('0189-."a')),
  );
  const scenario = generate("cvrp-5");
  return assertProperty(editArbitrary, 300, async ([index, byte]) => {
    const modelPath = createTempFile("weights.safetensors", Buffer.from(bytes.with(index, byte)));
    const result = await catchInputError(() =>
      solve(scenario, { planner: "attention", decode: "greedy", model: modelPath }),
    );
    if (result) expect(check(scenario, result).valid).toBe(true);
  });
});

test.each([
  [
    "wspt",
    buildMachinesScenario(),
    {
      jobs: [
        { id: "a", duration: 5 },
        { id: "b", family: "red", due: 9, duration: { m1: 3 } },
      ],
    },
    "m1",
  ],
  [
    "nearest",
    buildRoutingScenario(),
    { orders: [buildOrder("a", 3), buildOrder("b", 4, { window: [1, 50], demand: 1, release: 2 })] },
    "van",
  ],
])(
  "with rule %s, each mutated event is accepted or rejected, and a restart restores the state",
  (rule, site, workItems, resourceId) => {
    const events = [
      buildEvent("site.opened", { site }),
      buildEvent("work.arrived", { at: 1, ...workItems }),
      [
        buildEvent("resource.down", { at: 2, id: resourceId }),
        buildEvent("resource.up", { at: 3, id: resourceId, unit: 0 }),
      ],
      buildEvent("work.cancelled", { at: 4, id: "b" }),
      buildEvent("work.completed", { at: 9, id: "a" }),
      buildEvent("vehicle.returned", { at: 20, id: resourceId }),
    ];
    return assertProperty(createMutatedValueArbitrary(events), 400, async (messages) => {
      const service = new FakeService(createRulePlannerFactory(rule));
      for (const message of messages) {
        const responses = await service.send(JSON.stringify(message));
        expect(getPayloads(responses, "accepted").length > 0).not.toBe(getPayloads(responses, "rejected").length > 0);
      }
      if (service.disk.entries.length === 0) return;
      const captureState = () => ({ ...cloneViaJson(createSnapshot(service.site)), work: service.site.openWork.size });
      const stateBeforeRestart = captureState();
      service.restart();
      expect(captureState()).toEqual(stateBeforeRestart);
    });
  },
);

test("a very long list of invalid entries reports only its first issues", () => {
  expect(() => parseScenario(buildMachinesScenario({ jobs: new Array(1_900_000).fill({ id: "a", time: 1 }) }))).toThrow(
    /^jobs\[0\].*and \d{3} more faults$/s,
  );
});
