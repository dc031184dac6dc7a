import { once } from "node:events";
import { cpSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { SiteClient } from "../../src/live/client.js";
import { JournalFile } from "../../src/live/local/journal-file.js";
import { createTempDirectory, runCli } from "../support/builders.js";
import { buildArrival, buildOpenEvent, startLocalService } from "../support/local-service.js";
import { buildEvent, getPayloads, startService, waitUntil } from "../support/service.js";

const getTempPath = createTempDirectory();
const firstArrival = { ...buildArrival(0, "early-job", "second-job"), id: "first-arrival" };
let originalView: Promise<unknown> | undefined;
let copyCount = 0;

/** Writes a journal in which the site "shop" has a snapshot of 10,005 entries, and later entries. Returns its view. */
async function writeOriginalJournal() {
  const { post, request, close } = await startLocalService(getTempPath("original"));
  await post("other", [buildOpenEvent(), buildArrival(0, "a")]);
  await post("shop", [buildOpenEvent(), firstArrival]);
  await post("shop", buildEvent("work.completed", { at: 1, id: "early-job" }));
  await post(
    "shop",
    range(10_000).map(() => buildEvent("clock.advanced", { at: 2 })),
  );
  await post("shop", buildArrival(3, "late-job"));
  await post("shop", buildEvent("clock.advanced", { at: 4 }));
  const { body } = await request("/sites/shop");
  await close();
  return body;
}

/** Returns a copy of the original state directory, modified by `applyDamage`. */
async function createDamagedCopy(applyDamage) {
  originalView ??= writeOriginalJournal();
  await originalView;
  const directory = getTempPath(`copy-${++copyCount}`);
  cpSync(getTempPath("original"), directory, { recursive: true });
  await applyDamage(directory);
  return directory;
}

const replaceBytes = (oldText, newText) => (directory) => {
  const path = join(directory, "journal.mdb");
  const content = readFileSync(path, "latin1");
  expect(content).toContain(oldText);
  writeFileSync(path, content.replaceAll(oldText, newText), "latin1");
};

const editTables = (edit) => async (directory) => {
  const journalFile = new JournalFile(directory, false);
  edit(journalFile);
  await journalFile.root.close();
};

test.each([
  ["changed bytes", replaceBytes("late-job", "lame-job"), /entry 10006 does not match its checksum/],
  ["a missing entry", editTables(({ journal }) => journal.removeSync(["shop", 10_005])), /entry 10006 is missing/],
  ["a missing last entry", editTables(({ journal }) => journal.removeSync(["shop", 10_006])), /entry 10007 is missing/],
  [
    "a value under another key",
    editTables(({ journal }) => journal.putSync(["shop", 10_005], journal.get(["shop", 10_006]))),
    /entry 10006 does not match/,
  ],
  ["a damaged snapshot and first entry", replaceBytes("second-job", "second-jab"), /entry 1 does not match/],
])("%s disables only that site, and the error names the entry", async (_, applyDamage, expectedCause) => {
  const directory = await createDamagedCopy(applyDamage);
  const replayResult = runCli("replay", "--state", directory, "--json");
  expect(replayResult).toMatchObject({ status: 2, stdout: expect.stringContaining('"site":"other"') });
  expect(replayResult.stderr).toMatch(/site "shop": the journal is damaged/);
  expect(replayResult.stderr).toMatch(expectedCause);

  const { post, request } = await startLocalService(directory);
  expect(await post("shop", buildOpenEvent())).toMatchObject({
    status: 503,
    body: { error: expect.stringMatching(expectedCause) },
  });
  expect((await request("/sites")).body.damagedSites).toMatchObject([{ site: "shop" }]);
  expect((await post("other", buildArrival(1, "b"))).status).toBe(200);
  expect((await request("/readyz")).status).toBe(200);
});

test.each([
  ["snapshot", replaceBytes('"covered":10005', '"covered":10006')],
  ["site name", editTables(({ sites }) => sites.putSync("shoq", sites.get("shop")) && sites.removeSync("shop"))],
])("a site is recovered despite a corrupt %s", async (_, applyDamage) => {
  const { request } = await startLocalService(await createDamagedCopy(applyDamage));
  expect((await request("/sites/shop")).body).toEqual(await originalView);
});

test.each([
  [100_000, /journal.mdb: is truncated/],
  [100, /journal.mdb cannot be opened: MDB_INVALID/],
])("a file truncated to %i bytes is rejected with the cause", async (byteCount, expectedCause) => {
  const directory = await createDamagedCopy((path) => truncateSync(join(path, "journal.mdb"), byteCount));
  for (const command of ["replay", "serve"])
    expect(
      runCli(command, "--state", directory, ...(command === "serve" ? ["--port", "0", "--policy", "fifo"] : [])),
    ).toMatchObject({ status: 2, stderr: expect.stringMatching(expectedCause) });
});

test("corruption that recovery does not read is logged and counted, and the event index is repaired", async () => {
  const directory = await createDamagedCopy(async (path) => {
    replaceBytes('"type":"completed"', '"type":"cancelled"')(path);
    replaceBytes('"test","first-arrival"]', '"test","first-arrivak"]')(path);
  });
  const { url, log, post } = await startService(["--state", directory, "--policy", "fifo"]);
  await waitUntil(() => expect(log.join()).toMatch(/shop.*entry 4 does not match its checksum/));
  expect(await (await fetch(`${url}/metrics`)).text()).toMatch(/^sortie_damaged_sites 1$/m);
  expect(getPayloads((await post("shop", firstArrival)).messages, "accepted")).toMatchObject([{ duplicate: true }]);
});

test.each([
  [
    "changed",
    replaceBytes('"job":"second-job","machine":"m1","setup"', '"job":"second-jab","machine":"m1","setup"'),
    "dispatch-1",
  ],
  ["missing", editTables(({ messages }) => messages.removeSync(["shop", 2, 0])), "dispatch-1"],
  ["missing before another", editTables(({ messages }) => messages.removeSync(["shop", 1, 0])), "first"],
])("reading a stored dispatch that is %s fails with an error", async (_, applyDamage, expectedName) => {
  const { url, request } = await startLocalService(await createDamagedCopy(applyDamage));
  const { status, body } = await request("/sites/shop/decisions");
  expect([status, body.error]).toEqual([500, expect.stringMatching(`site "shop".*${expectedName}`)]);
  expect((await request("/sites/shop/board")).status).toBe(200);
  const [error] = await once(new SiteClient({ url, site: "shop" }), "error");
  expect(error.message).toMatch(/the journal is damaged/);
});
