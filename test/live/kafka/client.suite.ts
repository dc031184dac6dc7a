import { expect, onTestFinished, test } from "vitest";
import { range } from "../../../src/core/lists.js";
import { MAX_BATCH_BYTES } from "../../../src/live/kafka/client/patches.js";
import { Cluster } from "../../../src/live/kafka/cluster.js";
import { createTempDirectory, runCli } from "../../support/builders.js";
import { buildEvent, startService, waitUntil } from "../../support/service.js";
import { buildJobEvent, buildOpenEvent } from "./support.js";

const getTempPath = createTempDirectory();

/** A policy that dispatches each job immediately, except that job "blocked" waits until the file in argv[2] exists. */
const GATED_POLICY = `
  import { existsSync } from "node:fs";
  import { createInterface } from "node:readline";
  import { setTimeout } from "node:timers/promises";
  for await (const line of createInterface(process.stdin)) {
    const { type, waiting: [job] = [] } = JSON.parse(line);
    while (job?.id === "blocked" && !existsSync(process.argv[2])) await setTimeout(20);
    if (type === "decide") console.log(JSON.stringify(job ? { job: job.id, machine: job.options[0].machine } : null));
  }`;

export function defineClientTests(kafka) {
  const createTransactionalProducers = async (prefix, producerCount) => {
    const producers = [];
    for (const index of range(producerCount))
      producers.push(await kafka.createJavaProducer({ "transactional.id": `${prefix}-${index}` }));
    return producers;
  };

  test("overlapping aborted transactions are skipped in events and journal, and every log line is JSON", async () => {
    const firstService = await kafka.startService("aborts");
    const client = await kafka.openClient("aborts");
    await client.send("e", buildOpenEvent(), buildJobEvent("first"));
    await client.expectJobs("e", ["first"]);
    await firstService.kill("SIGTERM");

    const producers = await createTransactionalProducers("aborts", 3);
    const expectedJobs = ["first"];
    // The broker lists aborted transactions in the order of their markers. Padding spreads them over several fetches.
    for (const [round, paddingLength] of [0, 600_000].entries()) {
      for (const producer of producers) await producer.begin();
      for (const step of range(2)) {
        for (const [index, producer] of producers.entries()) {
          await producer.send("aborts.events", "e", buildJobEvent(`aborted-${round}${step}${index}`), {
            paddingLength,
          });
          // If it were read, this page of partition 0 would count as corrupt. CRC32 puts its key on partition 0.
          await producer.send("aborts.journal", "0/9/0/1/2", "{}", { partitioner: "crc32", paddingLength });
        }
        expectedJobs.push(`plain-${round}${step}`);
        await client.send("e", buildJobEvent(expectedJobs.at(-1)));
      }
      for (const [index, producer] of producers.toReversed().entries()) {
        await producer.abort();
        expectedJobs.push(`committed-${round}${index}`);
        await producer.begin();
        await producer.send("aborts.events", "e", buildJobEvent(expectedJobs.at(-1)));
        await producer.commit();
      }
    }
    const secondService = await kafka.startService("aborts");
    await client.expectJobs("e", expectedJobs);
    await secondService.kill("SIGTERM");
    expect(runCli("replay", ...kafka.getServeArgs("aborts").slice(0, 4), "--json").json()).toMatchObject([
      { site: "e", dispatches: expectedJobs.length },
    ]);
    expect(
      [...firstService.log, ...secondService.log].filter(
        (line) => !line.startsWith("{") || line.includes("TimeoutNegativeWarning"),
      ),
    ).toEqual([]);
  });

  test("a batch that decompresses to more than MAX_BATCH_BYTES is rejected, and the records after it are read", async () => {
    await kafka.startService("limit");
    const client = await kafka.openClient("limit");
    const sizeSettings = { "max.request.size": 2 * MAX_BATCH_BYTES, "buffer.memory": 2 * MAX_BATCH_BYTES };
    const producer = await kafka.createJavaProducer({ "compression.type": "zstd", ...sizeSettings });
    await client.send("e", buildOpenEvent());
    await producer.send("limit.events", "e", buildJobEvent("oversized"), { paddingLength: MAX_BATCH_BYTES });
    await producer.send("limit.events", "e", buildJobEvent("next"));
    await client.expectJobs("e", ["next"]);
    await waitUntil(() =>
      expect(client.getSitePayloads("", "rejected")).toMatchObject([
        { reason: expect.stringContaining(`exceeds ${MAX_BATCH_BYTES} bytes`), record: { partition: 0, offset: 1 } },
      ]),
    );
  });

  test("a fetch stops decompressing at MAX_BATCH_BYTES, and the next fetch resumes at that offset", async () => {
    await kafka.createTopic("expanding", 1);
    const sizeSettings = { "max.request.size": MAX_BATCH_BYTES, "buffer.memory": MAX_BATCH_BYTES };
    const producer = await kafka.createJavaProducer({ "compression.type": "zstd", ...sizeSettings });
    for (const key of ["a", "b", "c"])
      await producer.send("expanding", key, "", { paddingLength: MAX_BATCH_BYTES / 2 });
    const cluster = new Cluster({ brokers: [kafka.broker.address] });
    onTestFinished(() => cluster.close());
    const [keys, nextOffsets] = [[], []];
    await cluster.readTopic(
      "expanding",
      [{ partition: 0, offset: 0 }],
      ({ key }) => keys.push(String(key)),
      (error) => Promise.reject(error),
      (_partition, nextOffset) => nextOffsets.push(nextOffset),
    );
    await waitUntil(() => expect(keys).toEqual(["a", "b", "c"]));
    expect(nextOffsets).toEqual([2, 3]);
  });

  test("a CloudEvent in binary mode is accepted, and is a duplicate of its structured form after a takeover", async () => {
    const firstService = await kafka.startService("binary");
    const client = await kafka.openClient("binary");
    const jobEvent = buildJobEvent("binary");
    const { data, ...attributes } = jobEvent;
    const headers = Object.fromEntries(Object.entries(attributes).map(([name, value]) => [`ce_${name}`, value]));
    await client.send("e", buildOpenEvent());
    await (await kafka.createJavaProducer()).send("binary.events", "e", data, { headers });
    // These entries trigger a snapshot, which does not contain the earlier events.
    for (const _ of range(3))
      await client.send(
        "e",
        range(4000).map(() => buildEvent("clock.advanced", { at: 0 })),
      );
    await waitUntil(() => expect(client.getSitePayloads("e", "settled")).toHaveLength(5));
    await firstService.kill("SIGTERM");

    await kafka.startService("binary");
    await client.send("e", jobEvent, buildJobEvent("next"));
    await client.expectJobs("e", ["binary", "next"]);
    expect(client.getSitePayloads("e", "accepted").filter(({ duplicate }) => duplicate)).toMatchObject([
      { id: "binary" },
    ]);
  });

  test("a site that waits for its policy, with a large backlog, does not delay another partition", async () => {
    const policy = `exec:"${process.execPath}" "${getTempPath("policy.mjs", GATED_POLICY)}" "${getTempPath("gate")}"`;
    await startService(kafka.getServeArgs("isolated", "--policy", policy, "--time", "100s", "--threads", "2"));
    const client = await kafka.openClient("isolated");
    await client.send("e", buildOpenEvent(), buildJobEvent("blocked"), buildJobEvent("queued"));
    await waitUntil(() => expect(client.getSitePayloads("e", "accepted")).toHaveLength(2));
    // The backlog exceeds MAX_QUEUED_BYTES, so fetching of this partition pauses.
    const backlog = range(12).map((index) => `backlog-${index}`);
    for (const id of backlog) await client.send("e", JSON.stringify(buildJobEvent(id)).padEnd(900_000));
    await client.send("h", buildOpenEvent(), buildJobEvent("other"));
    await client.expectJobs("h", ["other"]);
    expect(client.getJobs("e")).toEqual([]);
    getTempPath("gate", "");
    await client.expectJobs("e", ["blocked", "queued", ...backlog]);
  });
}
