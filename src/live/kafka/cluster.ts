import type { Logger } from "pino";
import { InputError, quoteValue } from "../../core/errors.js";
import { type ConnectionSettings, KafkaClient } from "./client/client.js";

export interface KafkaSettings extends ConnectionSettings {
  /** Prefix of topic names and consumer group ids. "sortie" by default. */
  readonly topicPrefix?: string;
  /** Partition count of the topics that have to be created. 6 by default. */
  readonly partitions?: number;
  /** Ids of the data losses after which partitions may continue. A stopped partition reports the id of its loss. */
  readonly acceptDataLoss?: readonly string[];
}

export type PartitionCounts = Record<keyof Cluster["topics"], number>;

const DEFAULT_PARTITION_COUNT = 6;
const REPLICA_COUNT = 3;
const UNLIMITED_RETENTION = { "retention.ms": "-1", "retention.bytes": "-1" };
/** Compaction keeps only the last event of each site, and leaves empty batches that kafkajs cannot read past. */
const NO_COMPACTION = { "cleanup.policy": "delete" };
const REQUIRED_CONFIGS = { events: NO_COMPACTION, journal: { ...UNLIMITED_RETENTION, ...NO_COMPACTION } };

/** A client for the three topics of one prefix. */
export class Cluster extends KafkaClient {
  readonly topics: { readonly events: string; readonly decisions: string; readonly journal: string };

  constructor(
    readonly settings: KafkaSettings,
    private readonly log?: Logger,
  ) {
    super(settings, settings.topicPrefix ?? "sortie", log);
    const { prefix } = this;
    this.topics = { events: `${prefix}.events`, decisions: `${prefix}.decisions`, journal: `${prefix}.journal` };
  }

  /**
   * Connects, and returns the partition count of each topic.
   * @throws InputError if the connection fails, or if a topic is missing and `shouldCreateTopics` is false.
   */
  async connect(shouldCreateTopics: boolean): Promise<PartitionCounts> {
    try {
      await this.connectAdmin();
      const existingTopics = await this.listTopics();
      const missingTopics = Object.values(this.topics).filter((topic) => !existingTopics.includes(topic));
      if (missingTopics.length > 0 && !shouldCreateTopics)
        throw new Error(
          `topic ${missingTopics[0]} does not exist; start sortie serve first, with the same --topic-prefix`,
        );
      if (shouldCreateTopics) await this.prepareTopics(missingTopics);
      return await this.getPartitionCounts();
    } catch (error) {
      await this.close();
      throw new InputError((error as Error).message, `Kafka at ${this.settings.brokers.join(",")}`);
    }
  }

  async getPartitionCounts(): Promise<PartitionCounts> {
    const [events, decisions, journal] = await Promise.all(
      Object.values(this.topics).map(async (topic) => (await this.getTopicLayout(topic)).partitionCount),
    );
    return { events, decisions, journal };
  }

  /** Returns a message that names each topic setting under which the broker could delete data that is needed. */
  async findUnsafeConfig(): Promise<string | undefined> {
    const messages: string[] = [];
    for (const role of ["events", "journal"] as const) {
      const config = await this.getTopicConfig(this.topics[role]);
      if (config === undefined) continue;
      // An empty cleanup.policy disables both deletion and compaction.
      if (config["cleanup.policy"] === "") continue;
      const violations = Object.entries(REQUIRED_CONFIGS[role]).filter(([name, value]) => config[name] !== value);
      if (violations.length === 0) continue;
      const actual = violations.map(([name]) => `${name}=${config[name]}`).join(" and ");
      const expected = violations.map((entry) => entry.join("=")).join(" and ");
      messages.push(
        `topic ${quoteValue(this.topics[role])} has ${actual}, so the broker may delete records that are needed; set ${expected}`,
      );
    }
    return messages.join("; ") || undefined;
  }

  private async prepareTopics(missingTopics: readonly string[]): Promise<void> {
    const { events, journal } = this.topics;
    const replicaCount = Math.min(REPLICA_COUNT, await this.countBrokers());
    const newTopics = missingTopics.map((topic) => ({
      topic,
      partitionCount: this.settings.partitions ?? DEFAULT_PARTITION_COUNT,
      replicaCount,
      config: {
        "min.insync.replicas": String(Math.max(1, replicaCount - 1)),
        ...(topic === journal ? REQUIRED_CONFIGS.journal : NO_COMPACTION),
      },
    }));
    if (newTopics.length > 0) await this.createTopics(newTopics);

    const layout = await this.getTopicLayout(journal);
    if (layout.replicaCount < replicaCount)
      this.log?.warn(
        { topic: journal, replicaCount: layout.replicaCount },
        `the journal has fewer than ${replicaCount} replicas; add replicas with kafka-reassign-partitions`,
      );
    for (const topic of [events, journal]) {
      if (!missingTopics.includes(topic) && (await this.getTopicConfig(topic)) === undefined)
        this.log?.warn({ topic }, "retention cannot be checked without the DescribeConfigs permission");
    }
  }
}
