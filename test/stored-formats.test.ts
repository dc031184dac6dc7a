import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { check, generate, simulate, solve } from "../src/index.js";
import { createTempDirectory, ROOT, runCli } from "./support/builders.js";
import { buildEvent, getPayloads, startService, waitUntil } from "./support/service.js";

// These fixtures are in format 1. Every later release must read them, so they must never be regenerated.
const getFixturePath = (name) => join(ROOT, "test/fixtures/format-1", name);
const getTempPath = createTempDirectory();
const SCENARIO_CASES = [
  ["machines", "wspt", 120.5],
  ["routing", "nearest", 80],
];

test.each(SCENARIO_CASES)("a format 1 %s scenario has an unchanged cost", async (kind, policy, cost) => {
  const scenario = JSON.parse(readFileSync(getFixturePath(`${kind}.json`), "utf8"));
  expect(check(scenario, await simulate(scenario, { policy }))).toMatchObject({ valid: true, cost });
});

test("a format 1 journal replays completely, and its sites resume", async () => {
  mkdirSync(getTempPath("state"));
  getTempPath("state/journal.mdb", gunzipSync(readFileSync(getFixturePath("journal.mdb.gz"))));
  expect(runCli("replay", "--state", getTempPath("state"), "--json").json()).toMatchObject([
    { site: "machines", events: 11, dispatches: 3, completed: 3, cancelled: 1 },
    { site: "open", dispatches: 1, open: 2 },
    { site: "routing", events: 9, dispatches: 2, completed: 2, unassigned: 1 },
  ]);
  const { post } = await startService(["--state", getTempPath("state"), "--policy", "wspt,nearest"]);
  const { messages } = await post("open", buildEvent("work.completed", { at: 6, id: "running" }));
  expect(getPayloads(messages, "dispatch")).toMatchObject([{ sequence: 2, job: "waiting", end: 15 }]);
});

test("a journal with a snapshot, notices and a wall-clock site is migrated without loss, and its sites resume", async () => {
  mkdirSync(getTempPath("converted"));
  getTempPath("converted/journal.mdb", gunzipSync(readFileSync(getFixturePath("journal-snapshot.mdb.gz"))));
  const replayJournal = () => runCli("replay", "--state", getTempPath("converted"), "--json").json();
  const summaries = replayJournal();
  expect(summaries).toMatchObject([
    { site: "notices", events: 4, dispatches: 1, cancelled: 1, unassigned: 2, open: 2 },
    { site: "snapshot", events: 10_005, dispatches: 2, completed: 1, open: 4 },
    { site: "wall", events: 2, dispatches: 1, open: 2 },
  ]);
  const args = ["--state", getTempPath("converted"), "--policy", "wspt,nearest", "--log-level", "debug"];
  await (await startService(args)).kill();
  expect(replayJournal()).toEqual(summaries);

  const { post, get, log } = await startService(args);
  expect((await get("/sites/notices/notices")).map(({ id }) => id)).toEqual(["notice-1", "notice-2", "notice-3"]);
  // Format 1 has no digests, so any content under a known id is a duplicate.
  const duplicateEvent = {
    ...buildEvent("work.arrived", { jobs: [{ id: "done", duration: 10 }] }, "first"),
    source: "erp",
  };
  expect(getPayloads((await post("snapshot", duplicateEvent)).messages, "accepted")).toMatchObject([
    { duplicate: true },
  ]);
  const { messages } = await post("snapshot", buildEvent("work.completed", { at: 30, id: "running" }));
  expect(getPayloads(messages, "dispatch")).toMatchObject([{ sequence: 3, job: "waiting", end: 60 }]);
  expect((await post("wall", buildEvent("work.completed", { id: "running" }))).status).toBe(200);
  expect(getPayloads(await get("/sites/wall/decisions"), "dispatch")).toMatchObject([
    { job: "running" },
    { job: "waiting" },
  ]);
  await waitUntil(() => expect(log.join()).toContain("the journal has been verified"));
  expect(log.join()).not.toMatch(/damaged|corrupt/);
});

test("format 1 weights give unchanged costs", async () => {
  const qnetResult = await simulate(generate("machines-online-3"), {
    policy: "qnet",
    model: getFixturePath("q-network.safetensors"),
  });
  expect(qnetResult.cost).toBeCloseTo(746_355.274, 2);
  const attentionResult = await solve(generate("cvrp-10"), {
    planner: "attention",
    decode: "greedy",
    model: getFixturePath("attention.safetensors"),
  });
  expect(attentionResult.cost).toBeCloseTo(5.091_586, 5);
});
