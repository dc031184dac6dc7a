import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, runCli } from "../../support/builders.js";
import { waitUntil } from "../../support/service.js";
import { buildJobEvent, buildOpenEvent, waitUntilReady } from "./support.js";

const getSiteNames = async (service) => (await service.get("/sites")).sites.map(({ site }) => site).sort();

export function definePlacementTests(kafka) {
  test("a record on the wrong partition is rejected, and the reason names the required partitioner", async () => {
    const service = await kafka.startService("partitioners");
    const client = await kafka.openClient("partitioners");
    const producer = await kafka.createJavaProducer();
    for (const partitioner of ["crc32", "murmur2"]) {
      for (const message of [buildOpenEvent(), buildJobEvent(partitioner)])
        await producer.send("partitioners.events", "a", message, { partitioner });
    }
    await waitUntil(() =>
      expect(client.getSitePayloads("a", "rejected").length + client.getSitePayloads("a", "accepted").length).toBe(4),
    );
    await client.expectJobs("a", ["murmur2"]);
    expect(client.getSitePayloads("a", "rejected")[1]).toMatchObject({
      id: "crc32",
      reason: expect.stringMatching(/on partition 1, but site "a" belongs on partition 0.*partitioner=murmur2_random/),
      record: { partition: 1, offset: 1 },
    });
    expect(await getSiteNames(service)).toEqual(["a"]);
  });

  test("a journal of format 1 opens, and its sites stay on the partitions that hold them", async () => {
    // Written by 0.2.0: "e" with murmur2, "a" with librdkafka's CRC32, and "d" with both, so that it exists twice.
    const fixture = JSON.parse(readFileSync(join(ROOT, "test/fixtures/format-1/kafka.json"), "utf8"));
    for (const role of ["events", "journal"]) {
      await kafka.createTopic(`stored.${role}`, fixture.partitionCount, { "retention.ms": "-1" });
      await kafka.producer.send({ topic: `stored.${role}`, messages: fixture[role] });
    }
    const firstService = await kafka.startService("stored");
    await waitUntilReady(firstService);
    await firstService.kill("SIGTERM");
    expect(firstService.log.filter((line) => line.includes("opened on two partitions")).map(JSON.parse)).toMatchObject([
      { site: "d", partition: 0, activePartition: 1 },
    ]);

    const secondService = await kafka.startService("stored");
    const client = await kafka.openClient("stored");
    await client.sendTo(0, "a", buildOpenEvent());
    await client.sendTo(0, "d", buildOpenEvent());
    await client.sendTo(1, "a", buildJobEvent("a-1"), buildJobEvent("a-2"));
    await client.sendTo(1, "d", buildJobEvent("d-2"));
    await client.sendTo(0, "e", buildJobEvent("e-2"));
    for (const site of ["a", "d", "e"]) {
      await client.expectJobs(site, [`${site}-2`]);
      expect(client.getSitePayloads(site, "dispatch")).toMatchObject([{ sequence: 2, machine: "m2" }]);
    }
    expect(client.getSitePayloads("a", "accepted")[0]).toMatchObject({ id: "a-1", duplicate: true });
    expect(client.getSitePayloads("a", "rejected")).toMatchObject([
      { reason: expect.stringMatching(/partition 1, which holds its journal/) },
    ]);
    expect(client.getSitePayloads("d", "rejected")).toMatchObject([
      { reason: expect.stringMatching(/murmur2_random/) },
    ]);
    expect(await getSiteNames(secondService)).toEqual(["a", "d", "e"]);
    expect(runCli("replay", ...kafka.getServeArgs("stored").slice(0, 4), "--json").json()).toMatchObject([
      { site: "a", dispatches: 2 },
      { site: "d", dispatches: 2 },
      { site: "d@0", dispatches: 1 },
      { site: "e", dispatches: 2 },
    ]);
  });

  test("adding partitions to the events and journal topics does not move any site", async () => {
    await kafka.createTopic("grown.journal", 1, { "retention.ms": "-1" });
    const service = await kafka.startService("grown");
    const client = await kafka.openClient("grown");
    await client.send("d", buildOpenEvent(), buildJobEvent("before"));
    await client.expectJobs("d", ["before"]);
    const topicPartitions = ["grown.events", "grown.journal"].map((topic) => ({ topic, count: 3 }));
    await kafka.admin.createPartitions({ topicPartitions });
    await waitUntil(() => expect(service.log.join()).toContain("partitions were added"));

    const newClient = await kafka.openClient("grown");
    await newClient.send("d", buildOpenEvent());
    await newClient.send("b", buildOpenEvent(), buildJobEvent("new-site"));
    await newClient.sendTo(1, "d", buildJobEvent("after"));
    await client.expectJobs("b", ["new-site"]);
    await client.expectJobs("d", ["before", "after"]);
    expect(client.getSitePayloads("d", "rejected")).toMatchObject([
      {
        reason: expect.stringMatching(/belongs on partition 1.*before partitions were added/),
        record: { partition: 2 },
      },
    ]);
    expect(await getSiteNames(service)).toEqual(["b", "d"]);
  });
}
