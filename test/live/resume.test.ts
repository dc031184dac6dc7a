import { once } from "node:events";
import { cpSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { SiteClient } from "../../src/live/client.js";
import { buildOrder, buildRoutingScenario, createTempDirectory } from "../support/builders.js";
import { buildArrival, buildOpenEvent, startLocalService } from "../support/local-service.js";
import { buildEvent, connectSocket, waitUntil } from "../support/service.js";

const getTempPath = createTempDirectory();

function connectClient(url, after?) {
  const client = new SiteClient({ url, site: "s", after });
  const receivedItems = [];
  client.on("dispatch", ({ sequence }) => receivedItems.push(sequence));
  client.on("unassigned", ({ id }) => receivedItems.push(id));
  onTestFinished(() => client.close());
  return { client, receivedItems };
}

test("a cursor beyond the last sequence is rejected over HTTP and WebSocket, and the client reports it", async () => {
  const { url, post, request } = await startLocalService(getTempPath("ahead"));
  await post("s", [buildOpenEvent(), buildArrival(0, "a", "b")]);
  await post("s", buildEvent("work.completed", { id: "a" }));
  const expectedCause = /after=7 is ahead of site "s": its last sequence is 2.*restored from a backup/;
  for (const resource of ["decisions", "notices"]) {
    expect(await request(`/sites/s/${resource}?after=7`)).toEqual({
      status: 409,
      body: { error: expect.stringMatching(expectedCause) },
    });
    expect(await request(`/sites/s/${resource}?after=2`)).toEqual({ status: 200, body: [] });
  }
  await expect(connectSocket(url, "/sites/s?after=3")).rejects.toThrow(/409/);
  await expect(connectSocket(url, "/sites/unopened?after=1")).rejects.toThrow(/409/);
  const [error] = await once(connectClient(url, 7).client, "error");
  expect(error).toMatchObject({ name: "Rejection", message: expect.stringMatching(expectedCause) });
});

test("a cursor is rejected if a restored site has a different dispatch at its position", async () => {
  const originalService = await startLocalService(getTempPath("lost"));
  await originalService.post("s", buildOpenEvent());
  cpSync(getTempPath("lost"), getTempPath("backup"), { recursive: true });
  const { client } = connectClient(originalService.url);
  await client.send(buildArrival(0, "a"));
  const restoredService = await startLocalService(getTempPath("backup"));
  await restoredService.post("s", buildArrival(0, "b"));
  const [error] = await once(connectClient(restoredService.url, client.cursor).client, "error");
  expect(error.message).toMatch(/its dispatch-1 differs/);
});

test("a client that restarts with its cursor neither repeats nor loses a notice", async () => {
  const { url, post, request } = await startLocalService(getTempPath("notices"));
  const buildOrderArrival = (id, demand) => buildEvent("work.arrived", { orders: [buildOrder(id, 1, { demand })] });
  const firstClient = connectClient(url);
  await firstClient.client.send(
    buildOpenEvent(buildRoutingScenario({ vehicles: [{ id: "van", capacity: 5 }] })),
    buildOrderArrival("light", 1),
  );
  await firstClient.client.send(buildOrderArrival("seen", 9));
  firstClient.client.close();
  await post("s", buildOrderArrival("unseen", 9));
  const secondClient = connectClient(url, firstClient.client.cursor);
  await waitUntil(() => expect(secondClient.receivedItems).toContain("unseen"));
  expect([firstClient.receivedItems, secondClient.receivedItems]).toEqual([[1, "seen"], ["unseen"]]);

  const getNoticeIds = async (after) =>
    (await request(`/sites/s/notices?after=${after}`)).body.map(({ data }) => data.id);
  expect(await Promise.all(["1", "1-1", "1-2"].map(getNoticeIds))).toEqual([["seen", "unseen"], ["unseen"], []]);
  expect((await request("/sites/s/notices?after=1-3")).status).toBe(409);
});

test("the client rejects an unknown option and a malformed after", () => {
  const options = { url: "http://127.0.0.1:0", site: "s" };
  expect(() => new SiteClient({ ...options, aftre: 3 })).toThrow(/unknown option "aftre"/);
  expect(() => new SiteClient({ ...options, after: Number.NaN })).toThrow(/after must be a sequence number/);
});
