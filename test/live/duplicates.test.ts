import { expect, onTestFinished, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { ScratchEventIndex } from "../../src/live/local/event-index.js";
import { createTempDirectory } from "../support/builders.js";
import { buildArrival, buildOpenEvent, startLocalService } from "../support/local-service.js";
import { buildEvent, getPayloads } from "../support/service.js";

const getTempPath = createTempDirectory();

test("an event is a duplicate after 20,000 other events, a snapshot and a restart", async () => {
  const firstService = await startLocalService(getTempPath("old"));
  const [openEvent, arrival] = [buildOpenEvent(), buildArrival(0, "a")];
  await firstService.post("s", [openEvent, arrival]);
  await firstService.post("s", buildEvent("work.completed", { at: 10, id: "a" }));
  for (const time of [11, 12])
    await firstService.post(
      "s",
      range(10_000).map(() => buildEvent("clock.advanced", { at: time })),
    );
  const expected = [{ data: { duplicate: true } }, { data: { duplicate: true } }, { data: { sequence: 1 } }];
  expect((await firstService.post("s", [openEvent, arrival])).body).toMatchObject(expected);
  await firstService.close();
  const secondService = await startLocalService(getTempPath("old"));
  expect((await secondService.post("s", [openEvent, arrival])).body).toMatchObject(expected);
  expect(getPayloads((await secondService.post("other", [openEvent, arrival])).body, "dispatch")).toHaveLength(1);
});

test("an id reused with different content is rejected; key order and the time attribute are ignored", async () => {
  const { post } = await startLocalService(getTempPath("reused"));
  const [openEvent, arrival] = [buildOpenEvent(), buildArrival(0, "a")];
  await post("s", [openEvent, arrival]);
  const reorderedArrival = {
    ...arrival,
    time: "2027-03-01T08:00:00Z",
    data: { jobs: [{ duration: 10, id: "a" }], at: 0 },
  };
  expect(getPayloads((await post("s", reorderedArrival)).body, "accepted")).toMatchObject([{ duplicate: true }]);

  const downEvent = buildEvent("resource.down", { id: "m1" });
  for (const [site, body] of [
    ["s", { ...buildArrival(0, "b"), id: arrival.id }],
    ["s", { ...buildArrival(0, "b"), id: openEvent.id }],
    ["s", [downEvent, { ...downEvent, type: "sortie.resource.up" }]],
    ["new", [openEvent, { ...arrival, id: openEvent.id }]],
  ]) {
    const { status, body: messages } = await post(site, body);
    expect([status, messages.at(-1).data.reason]).toEqual([
      400,
      expect.stringMatching(/source "test" has already used the id/),
    ]);
  }
  // Its batch was rejected, so the id is still unused.
  expect(getPayloads((await post("s", downEvent)).body, "accepted")).toMatchObject([{ duplicate: false }]);
});

test("concurrent duplicates are applied once, including with maximum-length names", async () => {
  const { post } = await startLocalService(getTempPath("concurrent"));
  const name = "€".repeat(255);
  await post(name, buildOpenEvent());
  for (const [index, id] of [`${name}1`, `${name}2`, "\0", "\ud800", "\ud801"].entries()) {
    const arrival = { ...buildArrival(0, `job${index}`), source: name, id };
    const responses = await Promise.all(range(3).map(() => post(name, arrival)));
    expect(responses.map(({ body }) => body[0].data.duplicate).sort()).toEqual([false, true, true]);
  }
});

test("ScratchEventIndex finds keys that it has flushed to disk", () => {
  const eventIndex = new ScratchEventIndex();
  onTestFinished(() => eventIndex.close());
  const buildEntry = (id) => ({ type: "advanced", at: 0, cause: { source: "erp", id }, digest: `digest-${id}` });
  for (const id of range(10_005)) eventIndex.addEntries("s", [buildEntry(`${id}`)]);
  expect(eventIndex.pendingIndex.digests.size).toBe(5);
  expect(["0", "10004", "10005"].map((id) => eventIndex.getDigest("s", { source: "erp", id }))).toEqual([
    "digest-0",
    "digest-10004",
    undefined,
  ]);
});
