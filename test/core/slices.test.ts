import { createHash } from "node:crypto";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { cacheJson, encodeJson, encodeJsonInSlices, parseJsonInSlices } from "../../src/core/json-slices.js";
import { range } from "../../src/core/lists.js";
import { runToCompletion, TaskQueue } from "../../src/core/tasks.js";
import { computeEventDigest } from "../../src/live/protocol/digest.js";
import { parseOnlineScenario, parseOnlineScenarioInSlices } from "../../src/problems/scenario.js";
import { assertProperty } from "../support/arbitraries.js";
import { buildMachinesScenario, buildRoutingScenario } from "../support/builders.js";

const parseText = (text, partBytes?) => runToCompletion(parseJsonInSlices(Buffer.from(text), partBytes));
const getOutcome = (compute) => {
  try {
    return { value: compute() };
  } catch (error) {
    return { error };
  }
};

describe("parsing in slices", () => {
  test("matches JSON.parse on valid and invalid text, for any part size", () => {
    const editArbitrary = fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom("", ...'[]{},:"\\ 1é'));
    const cases = fc.tuple(
      fc.jsonValue({ maxDepth: 4 }),
      fc.nat(2),
      fc.array(editArbitrary, { maxLength: 2 }),
      fc.nat(20),
    );
    return assertProperty(cases, 3000, async ([value, indent, edits, partBytes]) => {
      let text = JSON.stringify([value, { ["__proto__"]: value, 'a,"b\\': [value] }], undefined, indent);
      for (const [seed, deleteCount, insertedText] of edits) {
        const index = seed % text.length;
        text = (text.slice(0, index) + insertedText + text.slice(index + deleteCount)).toWellFormed();
      }
      const [expected, actual] = [getOutcome(() => JSON.parse(text)), getOutcome(() => parseText(text, partBytes))];
      expect(JSON.stringify(actual.value)).toBe(JSON.stringify(expected.value));
    });
  });

  test.each([
    ["[".repeat(100_000) + "]".repeat(100_000), /nested more than 32 levels/],
    [JSON.stringify(Object.fromEntries(range(30_000).map((index) => [`k${index}`, 0]))), /more than 20000 keys/],
    [`[${"{},".repeat(1_000_000)}{}]`, /more than 1000000 lists and objects/],
  ])("rejects text that exceeds a limit: %#", (text, message) => {
    expect(() => parseText(text)).toThrow(message);
  });
});

test("encoding and digesting in slices give the same text as one call", () => {
  const rows = range(3000).map((index) => ({ id: `"${index}`, missing: undefined, window: [index, null] }));
  const value = { rows, nested: [[], range(9000), 1, { rows }], missing: undefined };
  expect(runToCompletion(encodeJsonInSlices(value))).toBe(JSON.stringify(value));
  runToCompletion(cacheJson(value));
  expect(encodeJson([{ first: 1 }, value])).toBe(JSON.stringify([{ first: 1 }, value]));

  const data = JSON.parse(JSON.stringify(value));
  const toCanonicalValue = (item) => {
    if (Array.isArray(item)) return item.map(toCanonicalValue);
    if (typeof item !== "object" || item === null) return item;
    return {
      fields: Object.keys(item)
        .sort()
        .flatMap((key) => [key, toCanonicalValue(item[key])]),
    };
  };
  const expected = createHash("sha256")
    .update(JSON.stringify(["type", toCanonicalValue(data)]))
    .digest("base64url");
  expect(runToCompletion(computeEventDigest("type", data))).toBe(expected.slice(0, 16));
});

describe("validation in slices", () => {
  const places = range(100).map(String);
  const createMatrixSite = (getDistance) =>
    buildRoutingScenario({
      depot: { place: "0" },
      travel: {
        metric: "matrix",
        places,
        distance: places.map((_, from) => places.map((_, to) => getDistance(from, to))),
      },
    });
  const setups = range(3000).map((index) => ({ from: `f${index}`, to: "*", duration: 1 }));

  test.each([
    createMatrixSite((from, to) => from + to),
    createMatrixSite((from, to) => (from === 77 && to === 3 ? -1 : 1)),
    buildMachinesScenario({
      setups,
      machines: [{ id: "m1", unavailable: range(3000).map((index) => [index, index + 0.5]) }],
    }),
    buildMachinesScenario({ setups, objectve: "makespan" }),
    buildMachinesScenario({ setups: [...setups, setups[0]] }),
    buildMachinesScenario({ machines: range(10_001).map((index) => ({ id: `m${index}` })) }),
  ])("returns the same scenario or issues as validation in one step: %#", (site) => {
    const expected = getOutcome(() => parseOnlineScenario(site, "site"));
    expect(getOutcome(() => runToCompletion(parseOnlineScenarioInSlices(site, "site")))).toEqual(expected);
  });

  test("stops at the maximum number of issues", () => {
    const { error } = getOutcome(() => runToCompletion(parseOnlineScenarioInSlices(createMatrixSite(() => -1))));
    expect(error.faults).toHaveLength(101);
    expect(error.message).toMatch(/^has many faults.*\ntravel.distance\[0\]\[0\]: must be at least 0/);
  });
});

test("a long task yields to other queues, and its queue preserves order and continues after an error", async () => {
  const log = [];
  const [firstQueue, secondQueue] = range(2).map(() => new TaskQueue((error) => log.push(error.message)));
  function* runUntil(isDone, name) {
    while (!isDone()) yield;
    if (name === "failed") throw new Error(name);
    log.push(name);
  }
  firstQueue.enqueue(runUntil(() => log.includes("other"), "failed"));
  const lastResult = firstQueue.execute(runUntil(() => true, "last"));
  setTimeout(() => secondQueue.enqueue(runUntil(() => true, "other")));
  await lastResult;
  expect(log).toEqual(["other", "failed", "last"]);
});
