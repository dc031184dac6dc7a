import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { runCli } from "../../support/builders.js";
import { waitUntil } from "../../support/service.js";
import { buildJobEvent, buildOpenEvent, getReadiness, waitUntilReady, waitUntilStopped } from "./support.js";

/** Returns the --accept-data-loss arguments that the /readyz `status` names. */
const getAcceptArgs = (status) => status.match(/--accept-data-loss \S+/g).flatMap((option) => option.split(" "));

export function defineDataLossTests(kafka) {
  /** Opens "e" on partition 0 and "h" on partition 1, each with one job. */
  async function openSites(prefix) {
    const service = await kafka.startService(prefix);
    const client = await kafka.openClient(prefix);
    for (const site of ["e", "h"]) await client.send(site, buildOpenEvent(), buildJobEvent("first"));
    for (const site of ["e", "h"]) await client.expectJobs(site, ["first"]);
    return { service, client };
  }

  test("events deleted before they were read stop their partition until the loss is accepted", async () => {
    const { service, client } = await openSites("deleted");
    // Only a commit marker follows the last event of partition 1, so deleting all of that partition loses nothing.
    const producer = await kafka.createJavaProducer({ "transactional.id": "deleted" });
    await producer.begin();
    await producer.send("deleted.events", "h", buildJobEvent("transactional"));
    await producer.commit();
    await waitUntil(async () => {
      const [{ partitions }] = await kafka.admin.fetchOffsets({ groupId: "deleted.dispatchers" });
      expect(partitions.find(({ partition }) => partition === 1).offset).toBe("4");
    });
    await service.kill("SIGTERM");
    await client.send("e", buildJobEvent("lost"));
    for (const partition of [0, 1]) await kafka.deleteRecords("deleted.events", partition);
    for (const site of ["e", "h"]) await client.send(site, buildJobEvent("later"));

    const stoppedService = await kafka.startService("deleted", "--accept-data-loss", "events-0-1");
    await client.expectJobs("h", ["first", "transactional", "later"]);
    const status = await waitUntilStopped(
      stoppedService,
      /^partition 0 is stopped: .*offsets 2 to 2 were deleted.* events-0-2$/,
    );
    expect(stoppedService.log.map(JSON.parse)).toContainEqual(expect.objectContaining({ level: 50, msg: status }));
    expect(client.getJobs("e")).toEqual(["first"]);
    await stoppedService.kill("SIGTERM");

    const resumedService = await kafka.startService("deleted", ...getAcceptArgs(status));
    await client.expectJobs("e", ["first", "later"]);
    await resumedService.kill("SIGTERM");
    await waitUntilReady(await kafka.startService("deleted"));
  });

  test("events deleted while the service runs stop their partition", async () => {
    const { service, client } = await openSites("overtaken");
    // An open transaction blocks the read_committed consumer, which simulates consumer lag.
    const producer = await kafka.createJavaProducer({ "transactional.id": "overtaken" });
    await producer.begin();
    await producer.send("overtaken.events", "e", buildJobEvent("lost"));
    await kafka.deleteRecords("overtaken.events", 0);
    await producer.commit();
    await waitUntilStopped(service, /^partition 0 is stopped: .*offsets 2 to 2 were deleted/);
    await client.send("h", buildJobEvent("later"));
    await client.expectJobs("h", ["first", "later"]);
  });

  test("resetting the group's offsets neither skips nor repeats events", async () => {
    const { service, client } = await openSites("reset");
    await service.kill("SIGTERM");
    for (const site of ["e", "h"]) await client.send(site, buildJobEvent("unread"));
    const partitions = [
      { partition: 0, offset: "3" },
      { partition: 1, offset: "0" },
    ];
    await kafka.admin.setOffsets({ groupId: "reset.dispatchers", topic: "reset.events", partitions });
    await kafka.startService("reset");
    for (const site of ["e", "h"]) {
      await client.send(site, buildJobEvent("later"));
      await client.expectJobs(site, ["first", "unread", "later"]);
      expect(client.getSitePayloads(site, "accepted")).toHaveLength(4);
    }
  });

  test("a recreated events topic is detected, whether it is shorter or longer than before", async () => {
    const { service, client } = await openSites("recreated");
    await service.kill("SIGTERM");
    await kafka.admin.deleteTopics({ topics: ["recreated.events"] });
    await kafka.createTopic("recreated.events", 2);
    await client.send("e", buildJobEvent("e1"));
    await client.send("h", ...["h1", "h2", "h3"].map(buildJobEvent));
    const stoppedService = await kafka.startService("recreated");
    await waitUntilStopped(stoppedService, /partition 0 is stopped: .*ends at offset 1, but was read up to 2/);
    const status = await waitUntilStopped(
      stoppedService,
      /partition 1 is stopped: .*offset 1 holds a different record/,
    );
    await stoppedService.kill("SIGTERM");
    await kafka.startService("recreated", ...getAcceptArgs(status));
    await client.expectJobs("e", ["first", "e1"]);
    await client.expectJobs("h", ["first", "h1", "h2", "h3"]);
  });

  test("a compacted events topic stops its partitions, and offset gaps are reported", async () => {
    const { service, client } = await openSites("compacted");
    await kafka.setTopicConfig("compacted.events", {
      "cleanup.policy": "compact",
      "segment.ms": "1",
      "min.cleanable.dirty.ratio": "0",
    });
    await waitUntilStopped(service, /"compacted.events" has cleanup.policy=compact.*set cleanup.policy=delete/);
    for (const id of ["lost", "kept", "active"]) {
      await client.send("e", buildJobEvent(id));
      await setTimeout(10);
    }
    // The earliest record from timestamp 0 on is the first that compaction has kept.
    await waitUntil(async () => {
      const offsets = await kafka.admin.fetchTopicOffsetsByTimestamp("compacted.events", 1);
      expect(offsets).toContainEqual({ partition: 0, offset: "3" });
    });
    await kafka.setTopicConfig("compacted.events", { "cleanup.policy": "delete" });
    await waitUntilStopped(service, /^partition 0 is stopped: .*offsets 2 to 2 were removed by compaction/);
    expect(client.getJobs("e")).toEqual(["first"]);
  });

  test("a journal with the broker's default retention is not used until its retention is unlimited", async () => {
    await kafka.createTopic("retention.journal", 2);
    const service = await kafka.startService("retention");
    const client = await kafka.openClient("retention");
    await client.send("e", buildOpenEvent(), buildJobEvent("first"));
    await waitUntilStopped(service, /"retention.journal" has retention.ms=604800000.*set retention.ms=-1/);
    expect(await kafka.admin.fetchTopicOffsets("retention.journal")).toMatchObject([{ high: "0" }, { high: "0" }]);
    await kafka.setTopicConfig("retention.journal", { "retention.ms": "-1" });
    await client.expectJobs("e", ["first"]);
    await kafka.setTopicConfig("retention.journal", { "retention.ms": "-1", "retention.bytes": "1000000000" });
    await waitUntilStopped(service, /has retention.bytes=1000000000/);
  });

  test("a truncated journal stops its partition, and the running sites are restored from a snapshot", async () => {
    const { service, client } = await openSites("truncated");
    await kafka.deleteRecords("truncated.journal", 0);
    const status = await waitUntilStopped(
      service,
      /^partition 0 is stopped: .*pages 0 to \d+ were deleted.*last snapshot/,
    );
    for (const site of ["e", "h"]) await client.send(site, buildJobEvent("later"));
    await client.expectJobs("h", ["first", "later"]);
    expect(client.getJobs("e")).toEqual(["first"]);
    await service.kill("SIGTERM");

    const resumedService = await kafka.startService("truncated", ...getAcceptArgs(status));
    await client.expectJobs("e", ["first", "later"]);
    expect(client.getSitePayloads("e", "dispatch").at(-1).sequence).toBe(2);
    await resumedService.kill("SIGTERM");
    await waitUntilReady(await kafka.startService("truncated"));
    expect(runCli("replay", ...kafka.getServeArgs("truncated").slice(0, 4)).stderr).toMatch(/site "e" are deleted/);
  });

  test("a corrupt page stops its partition, whose sites can be opened again once the loss is accepted", async () => {
    const { service, client } = await openSites("corrupt");
    await service.kill("SIGTERM");
    const [{ partitions }] = await kafka.admin.fetchOffsets({ groupId: "corrupt.dispatchers" });
    const pageNumber = Number(partitions.find(({ partition }) => partition === 0).metadata.split(":")[1]);
    const value = JSON.stringify({ format: 2, number: pageNumber, nextOffset: 2, entries: [] });
    await kafka.producer.send({
      topic: "corrupt.journal",
      messages: [{ partition: 0, key: `0/${pageNumber}/0/1/7`, value }],
    });
    const stoppedService = await kafka.startService("corrupt");
    await client.send("h", buildJobEvent("later"));
    await client.expectJobs("h", ["first", "later"]);
    await waitUntilStopped(stoppedService, /^partition 0 is stopped: .*does not match its checksum.*opened again/);
    const acceptArgs = getAcceptArgs(await getReadiness(stoppedService));
    await stoppedService.kill("SIGTERM");

    await kafka.startService("corrupt", ...acceptArgs);
    await client.send("e", buildOpenEvent(), buildJobEvent("first"), buildJobEvent("later"));
    await client.expectJobs("e", ["first", "first", "later"]);
  });
}
