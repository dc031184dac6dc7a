import kafkajs from "kafkajs";
import { expect, onTestFinished, test } from "vitest";
import { canStartBroker, findFreePort, startCluster } from "../../../scripts/kafka/broker.js";
import { waitUntil } from "../../support/service.js";
import { buildJobEvent, buildOpenEvent, KafkaFixture } from "./support.js";

test.skipIf(!process.env.CI && !canStartBroker())(
  "on three brokers, new topics have three replicas, and dispatching continues after a broker failure",
  { timeout: 400_000 },
  async () => {
    const kafka = new KafkaFixture();
    onTestFinished(() => kafka.close());
    const ports = await Promise.all([findFreePort(), findFreePort(), findFreePort()]);
    await kafka.connect(
      await startCluster(ports, { "broker.heartbeat.interval.ms": 500, "broker.session.timeout.ms": 3000 }),
    );
    await kafka.startService("replicated");

    const topics = ["events", "decisions", "journal"].map((role) => `replicated.${role}`);
    const metadata = await kafka.admin.fetchTopicMetadata({ topics });
    expect(metadata.topics.flatMap(({ partitions }) => partitions.map(({ replicas }) => replicas.length))).toEqual(
      Array(6).fill(3),
    );
    const { resources } = await kafka.admin.describeConfigs({
      resources: topics.map((name) => ({
        type: kafkajs.ConfigResourceTypes.TOPIC,
        name,
        configNames: ["min.insync.replicas"],
      })),
    });
    expect(resources.map(({ configEntries }) => configEntries[0].configValue)).toEqual(["2", "2", "2"]);

    const client = await kafka.openClient("replicated");
    for (const site of ["e", "h"]) await client.send(site, buildOpenEvent(), buildJobEvent("first"));
    for (const site of ["e", "h"]) await client.expectJobs(site, ["first"]);

    const { leader } = metadata.topics
      .find(({ name }) => name === "replicated.journal")
      .partitions.find(({ leader }) => leader !== 0);
    kafka.broker.killNode(leader);
    await waitUntil(async () => expect((await kafka.admin.describeCluster()).brokers).toHaveLength(2));
    const newClient = await kafka.openClient("replicated");
    for (const site of ["e", "h"]) await newClient.send(site, buildJobEvent("second"));
    for (const site of ["e", "h"]) await newClient.expectJobs(site, ["first", "second"]);
  },
);
