import { expect, test } from "vitest";
import { parseScenario } from "../../src/index.js";
import { exportScenario } from "../../src/live/tools/export.js";
import { replayEntries } from "../../src/live/tools/replay.js";
import { buildMachinesScenario } from "../support/builders.js";

const cause = { source: "test", id: "1", type: "" };
const [job] = parseScenario(buildMachinesScenario({ jobs: [{ id: "a", duration: 5 }] })).jobs;

/** Yields a journal in which each job has a planned duration of 5, an actual duration of 6 and an outage of 2. */
function* generateEntries(ids) {
  yield { type: "opened", at: 0, cause, scenario: parseScenario(buildMachinesScenario()) };
  for (const [index, id] of ids.entries()) {
    const time = 10 * index;
    yield { type: "arrived", at: time, cause, work: [{ ...job, id, release: time }] };
    yield { type: "decided", at: time, cause, policy: "fifo", dispatches: [{ job: id, machine: "m1" }] };
    yield { type: "down", at: time + 1, cause, id: "m1", unit: 0 };
    yield { type: "up", at: time + 3, cause, id: "m1", unit: 0 };
    yield { type: "completed", at: time + 8, cause, id };
  }
}

test("a reused id gets a unique suffix", () => {
  const { jobs } = exportScenario("s", replayEntries(generateEntries(["a", "a (3)", "a", "a", "a (2)"])));
  expect(jobs.map(({ id }) => id)).toEqual(["a", "a (3)", "a (2)", "a (4)", "a (2) (2)"]);
});

test("100,000 uses of one id, each with an outage, are exported", () => {
  const { jobs, disruptions } = exportScenario("s", replayEntries(generateEntries(Array(100_000).fill("a"))));
  expect(jobs.at(-1).id).toBe("a (100000)");
  expect(disruptions.slice(-2)).toEqual([
    { type: "down", id: "m1", at: 999_991, until: 999_993 },
    { type: "actual", id: "a (100000)", duration: 6 },
  ]);
});
