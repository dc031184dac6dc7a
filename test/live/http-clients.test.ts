import { execFile, spawnSync } from "node:child_process";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { createTempDirectory } from "../support/builders.js";
import { buildArrival, buildOpenEvent, startLocalService } from "../support/local-service.js";
import { getPayloads } from "../support/service.js";

const getTempPath = createTempDirectory();
const BATCH = JSON.stringify([buildOpenEvent(), buildArrival(0, "a")]);

test("a request that offers an upgrade to h2c is served as HTTP/1.1, with its body", async () => {
  const { url } = await startLocalService(getTempPath("h2c"));
  const headers = {
    connection: "Upgrade, HTTP2-Settings",
    upgrade: "h2c",
    "http2-settings": "AAEAAEAA",
    "content-type": "application/cloudevents-batch+json",
  };
  const clientRequest = httpRequest(`${url}/sites/s/events`, { method: "POST", headers });
  clientRequest.write(BATCH.slice(0, 50));
  const [response] = await once(clientRequest.end(BATCH.slice(50)), "response");
  expect(getPayloads(await json(response), "dispatch")).toMatchObject([{ job: "a" }]);
});

test.skipIf(!process.env.CI && spawnSync("java", ["-version"]).status !== 0)(
  "Java's default HttpClient can post events",
  async () => {
    const { url } = await startLocalService(getTempPath("java"));
    const { stdout } = await promisify(execFile)("java", [
      join(import.meta.dirname, "Post.java"),
      `${url}/sites/s/events`,
      BATCH,
    ]);
    expect(getPayloads(JSON.parse(stdout), "dispatch")).toMatchObject([{ job: "a" }]);
  },
);

test("an event in binary mode, or with data_base64, equals the same event in structured mode", async () => {
  const { post, request } = await startLocalService(getTempPath("binary"));
  const postBinary = ({ data, ...attributes }, body = JSON.stringify(data)) => {
    const headers = Object.entries(attributes).map(([name, value]) => [`ce-${name}`, value]);
    return request("/sites/s/events", {
      method: "POST",
      headers: [...headers, ["content-type", "application/json"]],
      body,
    });
  };
  expect((await postBinary({ ...buildOpenEvent(), id: "100%" })).body[0].data).toMatchObject({
    id: "100%",
    duplicate: false,
  });
  const arrival = { ...buildArrival(0, "a"), id: "Müller 1" };
  const { body } = await postBinary({ ...arrival, id: "M%C3%BCller%201", subject: "s" });
  expect(getPayloads(body, "dispatch")).toMatchObject([{ job: "a", cause: { id: "Müller 1" } }]);
  const { data, ...attributes } = arrival;
  for (const copy of [arrival, { ...attributes, data_base64: btoa(JSON.stringify(data)) }])
    expect(getPayloads((await post("s", copy)).body, "accepted")).toMatchObject([{ duplicate: true }]);

  const advanceEvent = { specversion: "1.0", source: "test", type: "sortie.clock.advanced" };
  expect((await postBinary({ ...advanceEvent, id: "empty" }, "")).status).toBe(200);
  expect((await postBinary(advanceEvent, "{}")).body[0].data.reason).toMatch(/^id: /);
  expect((await postBinary({ ...advanceEvent, id: "text" }, "at=5")).body[0].data.reason).toMatch(/not JSON/);
});
