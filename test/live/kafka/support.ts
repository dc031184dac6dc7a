import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import kafkajs from "kafkajs";
import { expect, onTestFinished } from "vitest";
import { range } from "../../../src/core/lists.js";
import { Cluster } from "../../../src/live/kafka/cluster.js";
import { buildMachinesScenario, ROOT } from "../../support/builders.js";
import { buildEvent, getPayloads, startService, waitUntil } from "../../support/service.js";

// The partitions of the site names in these tests:
//              a  b  c  d  e  f  g  h
// murmur2 % 2  0  0  0  1  0  1  1  1
// CRC32 % 2    1  1  1  0  0  0  0  1
// murmur2 % 3  1  2  1  2  2  0  0  1

/** Builds the open event of a site with enough machines to dispatch each job on arrival. */
export const buildOpenEvent = () =>
  buildEvent("site.opened", {
    site: buildMachinesScenario({ machines: range(40).map((index) => ({ id: `m${index}` })) }),
  });
export const buildJobEvent = (id) => buildEvent("work.arrived", { at: 0, jobs: [{ id, duration: 5 }] }, id);

export const getReadiness = async (service) => (await service.get("/readyz")).status;
export const waitUntilReady = (service) => waitUntil(async () => expect(await getReadiness(service)).toBe("ready"));

/** Waits until /readyz matches `pattern`, and returns its text. */
export function waitUntilStopped(service, pattern) {
  return waitUntil(async () => {
    const status = await getReadiness(service);
    expect(status).toMatch(pattern);
    return status;
  });
}

/** The clients that tests use on one broker. */
export class KafkaFixture {
  broker;
  admin;
  /** A producer that, unlike the service's, is not transactional. */
  producer;
  private javaProcess;
  private javaReplies;
  private javaProducerCount = 0;

  async connect(broker) {
    const kafkaClient = new kafkajs.Kafka({ brokers: broker.address.split(","), logLevel: 0 });
    this.broker = broker;
    this.admin = kafkaClient.admin();
    this.producer = kafkaClient.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
    await Promise.all([this.admin.connect(), this.producer.connect()]);
  }

  async close() {
    this.javaProcess?.kill("SIGKILL");
    await Promise.all([this.admin?.disconnect(), this.producer?.disconnect()]);
    await this.broker?.stop();
  }

  getServeArgs(prefix, ...args) {
    const commonArgs = ["--clock", "events", "--partitions", "2", "--threads", "1"];
    return ["--kafka", this.broker.address, "--topic-prefix", prefix, ...commonArgs, ...args];
  }

  startService(prefix, ...args) {
    return startService(this.getServeArgs(prefix, "--policy", "wspt", ...args));
  }

  async createTopic(topic, numPartitions, config = {}) {
    const configEntries = Object.entries(config).map(([name, value]) => ({ name, value }));
    await this.admin.createTopics({ waitForLeaders: false, topics: [{ topic, numPartitions, configEntries }] });
    await waitUntil(() => this.admin.fetchTopicOffsets(topic));
  }

  /** Replaces all topic-level settings. */
  setTopicConfig(name, config) {
    const configEntries = Object.entries(config).map(([name, value]) => ({ name, value }));
    return this.admin.alterConfigs({ resources: [{ type: kafkajs.ConfigResourceTypes.TOPIC, name, configEntries }] });
  }

  /** Advances the log start offset, as retention does. An `offset` of -1 means the end of the log. */
  async deleteRecords(topic, partition, offset = -1) {
    // This loads the metadata that deleteTopicRecords needs.
    await this.admin.fetchTopicOffsets(topic);
    return this.admin.deleteTopicRecords({ topic, partitions: [{ partition, offset: String(offset) }] });
  }

  /** Creates a producer of events, and a read_committed consumer of the decisions topic from offset 0. */
  async openClient(prefix) {
    const cluster = new Cluster({ brokers: this.broker.address.split(","), topicPrefix: prefix });
    onTestFinished(() => cluster.close());
    const { decisions: partitionCount } = await cluster.connect(false);
    const messages = [];
    const errors = [];
    await cluster.readTopic(
      cluster.topics.decisions,
      range(partitionCount).map((partition) => ({ partition, offset: 0 })),
      ({ value }) => messages.push(JSON.parse(value)),
      (error) => errors.push(error),
    );
    const produce = await cluster.createProducer();
    const sendTo = (partition, key, ...values) =>
      produce(
        cluster.topics.events,
        values.map((value) => ({
          partition,
          key,
          value: value?.constructor === String || value === null ? value : JSON.stringify(value),
        })),
      );
    const getSitePayloads = (site, type) =>
      getPayloads(
        messages.filter(({ subject }) => subject === site),
        type,
      );
    const getJobs = (site) => getSitePayloads(site, "dispatch").map(({ job }) => job);
    return {
      messages,
      sendTo,
      send: (key, ...values) => sendTo(undefined, key, ...values),
      getSitePayloads,
      getJobs,
      /** Waits for the last of `jobs`, and then expects exactly these to have been dispatched. */
      async expectJobs(site, jobs) {
        await waitUntil(() => expect(getJobs(site), errors.join()).toContain(jobs.at(-1)));
        expect(getJobs(site)).toEqual(jobs);
      },
    };
  }

  /** Creates a producer of Kafka's Java client. All such producers run in one JVM. */
  async createJavaProducer(settings = {}) {
    const name = `producer-${this.javaProducerCount++}`;
    const formatPairs = (pairs) => Object.entries(pairs).map((pair) => pair.join("="));
    const runCommand = (command, ...fields) => this.runJavaCommand([command, name, ...fields]);
    await runCommand("create", ...formatPairs(settings));
    return {
      begin: () => runCommand("begin"),
      commit: () => runCommand("commit"),
      abort: () => runCommand("abort"),
      send(topic, key, value, { partitioner = "murmur2", paddingLength = 0, headers = {} } = {}) {
        const text = typeof value === "string" ? value : JSON.stringify(value);
        return runCommand("send", topic, partitioner, key, text, paddingLength, ...formatPairs(headers));
      },
    };
  }

  private async runJavaCommand(fields) {
    if (this.javaProcess === undefined) {
      const { classPath, address } = this.broker;
      const options = [
        "-Xmx768m",
        "-XX:TieredStopAtLevel=1",
        "--enable-native-access=ALL-UNNAMED",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
      ];
      this.javaProcess = spawn("java", [...options, "-cp", classPath, join(ROOT, "test/live/Produce.java"), address], {
        stdio: ["pipe", "pipe", "inherit"],
      });
      this.javaReplies = createInterface(this.javaProcess.stdout)[Symbol.asyncIterator]();
    }
    this.javaProcess.stdin.write(`${fields.join("\t")}\n`);
    expect((await this.javaReplies.next()).value).toBe("ok");
  }
}
