import { randomUUID } from "node:crypto";
import kafkajs, { type Admin, type Consumer, type ConsumerConfig, type KafkaMessage, type SASLOptions } from "kafkajs";
import pRetry from "p-retry";
import type { Logger } from "pino";
import { CLIENT_ID, DECODE_ERROR_HEADER, MAX_BATCH_BYTES } from "./patches.js";

// All uses of kafkajs are confined to this directory, so that the library can be replaced.

const { AssignerProtocol, CompressionTypes, ConfigResourceTypes, Kafka, logLevel, Partitioners } = kafkajs;

export interface ConnectionSettings {
  /** Bootstrap brokers, each as HOST:PORT. */
  readonly brokers: readonly string[];
  /** PEM text. Without `ca`, the system's certificate authorities are trusted. */
  readonly tls?: { readonly ca?: string; readonly cert?: string; readonly key?: string };
  readonly sasl?: {
    readonly mechanism: "plain" | "scram-sha-256" | "scram-sha-512";
    readonly username: string;
    readonly password: string;
  };
}

export interface ConsumerRecord {
  readonly partition: number;
  readonly offset: number;
  readonly key: Buffer | null;
  readonly value: Buffer;
  readonly timestamp: string;
  /** A repeated header has its last value. */
  readonly headers: Readonly<Record<string, string>>;
  /** True for a transaction marker and for a record of an aborted transaction. */
  readonly isSkipped: boolean;
  /** Why the record could not be decoded. If set, `key` is null and `value` is empty. */
  readonly decodeError?: string;
}

export interface OffsetRange {
  readonly partition: number;
  /** The log start offset: that of the oldest record that has not been deleted. */
  readonly startOffset: number;
  /** The high watermark: the offset of the next record. */
  readonly offset: number;
}

export interface NewTopic {
  readonly topic: string;
  readonly partitionCount: number;
  readonly replicaCount: number;
  readonly config: Readonly<Record<string, string>>;
}

export interface ProducerRecord {
  readonly key: string;
  readonly value: string | Buffer;
  readonly partition?: number;
}

/** A consumer group's committed offset in one partition, with its metadata string. */
export interface CommittedOffset {
  readonly partition: number;
  readonly offset: number;
  readonly metadata: string;
}

export interface GroupConsumer {
  commitOffsets(offsets: readonly CommittedOffset[]): Promise<void>;
  /** Sets the fetch offset. A rebalance resets it to the group's committed offset. */
  seek(partition: number, offset: number): void;
  setPaused(partition: number, isPaused: boolean): void;
  leave(): Promise<void>;
}

export interface ConsumerListener {
  /** Called after each rebalance, with all partitions that are now assigned to this member. */
  onAssigned(partitions: readonly number[], groupConsumer: GroupConsumer): void;
  /** Called with every offset, skipped records included. For backpressure, the listener pauses the partition. */
  onRecords(partition: number, records: readonly ConsumerRecord[]): void;
  /** Called when the fetch offset is outside the log. The fetch is retried until the member seeks or pauses. */
  onOutOfRange(partition: number): void;
  onCrash(error: Error): void;
}

/** The brokers' default minimum (group.min.session.timeout.ms). It bounds the time to detect a crashed member. */
const SESSION_TIMEOUT_MS = 6000;
const HEARTBEAT_INTERVAL_MS = 500;
/** About half of the brokers' default maximum batch size (message.max.bytes). */
export const MAX_PRODUCE_BYTES = 500_000;
/** The broker rejects a new transaction until the previous one has completed, so the initial retry delay is short. */
const TRANSACTION_RETRY_OPTIONS = { initialRetryTime: 2, maxRetryTime: 1000, retries: 16 };

/** A new topic initially has no leader, and a new cluster no coordinator. kafkajs stops retrying both too early. */
const STARTUP_RETRY_OPTIONS = { retries: 30, minTimeout: 100, maxTimeout: 1000 };

/** INVALID_PRODUCER_EPOCH and PRODUCER_FENCED. */
const FENCED_ERROR_CODES = [47, 90];

const partitionByMurmur2 = Partitioners.DefaultPartitioner();

/** Returns the partition that Java's clients choose for `key`. */
export function getMurmur2Partition(key: string, partitionCount: number): number {
  return partitionByMurmur2({ topic: "", partitionMetadata: Array(partitionCount), message: { key, value: null } });
}

/** Returns whether a write failed because a newer producer has the same transactional id. */
export function isFencedError(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return FENCED_ERROR_CODES.includes((error as { code?: number }).code ?? 0) || isFencedError(error.cause);
}

function convertRecord(partition: number, message: KafkaMessage): ConsumerRecord {
  const headers = Object.fromEntries(
    Object.entries(message.headers ?? {}).map(([name, values]) => [name, String([values].flat().at(-1) ?? "")]),
  );
  const cause = headers[DECODE_ERROR_HEADER];
  return {
    partition,
    offset: Number(message.offset),
    key: message.key,
    value: message.value ?? Buffer.alloc(0),
    timestamp: message.timestamp,
    headers,
    isSkipped: (message as { isSkipped?: boolean }).isSkipped === true,
    decodeError: cause && `its record batch is corrupt, or exceeds ${MAX_BATCH_BYTES} bytes uncompressed: ${cause}`,
  };
}

/** Wraps the admin client, producers and consumers of one Kafka cluster. `close` disconnects all of them. */
export class KafkaClient {
  private readonly kafka: InstanceType<typeof Kafka>;
  private readonly admin: Admin;
  private readonly clients = new Set<{ disconnect(): Promise<void> }>();

  /** @param prefix the prefix of consumer group ids. */
  constructor(
    { brokers, tls, sasl }: ConnectionSettings,
    readonly prefix: string,
    log?: Logger,
  ) {
    this.kafka = new Kafka({
      clientId: CLIENT_ID,
      brokers: [...brokers],
      ssl: tls,
      sasl: sasl as SASLOptions | undefined,
      connectionTimeout: 5000,
      logLevel: logLevel.WARN,
      // kafkajs logs each retry as an error. A final failure is thrown, and is logged where it is caught.
      logCreator: () => (entry) => log?.debug({ kafka: entry.log }, "Kafka client"),
    });
    this.admin = this.kafka.admin({ retry: { retries: 3 } });
  }

  protected async connectAdmin(): Promise<void> {
    await this.connectClient(this.admin);
  }

  protected listTopics(): Promise<string[]> {
    return this.admin.listTopics();
  }

  protected async countBrokers(): Promise<number> {
    return (await this.admin.describeCluster()).brokers.length;
  }

  protected async createTopics(newTopics: readonly NewTopic[]): Promise<void> {
    const topics = newTopics.map(({ topic, partitionCount, replicaCount, config }) => ({
      topic,
      numPartitions: partitionCount,
      replicationFactor: replicaCount,
      configEntries: Object.entries(config).map(([name, value]) => ({ name, value })),
    }));
    await this.admin.createTopics({ topics, waitForLeaders: false });
  }

  /** Returns the effective settings, broker defaults included, or undefined without the permission to read them. */
  protected async getTopicConfig(topic: string): Promise<Record<string, string> | undefined> {
    try {
      const { resources } = await this.admin.describeConfigs({
        resources: [{ type: ConfigResourceTypes.TOPIC, name: topic }],
        includeSynonyms: false,
      });
      return Object.fromEntries(resources[0].configEntries.map((entry) => [entry.configName, entry.configValue]));
    } catch (error) {
      if ((error as { type?: string }).type === "TOPIC_AUTHORIZATION_FAILED") return undefined;
      throw error;
    }
  }

  /**
   * Returns the partition count and the minimum replica count. It bypasses the metadata cache, to see added partitions.
   */
  async getTopicLayout(topic: string): Promise<{ partitionCount: number; replicaCount: number }> {
    const { topics } = await pRetry(() => this.admin.fetchTopicMetadata({ topics: [topic] }), STARTUP_RETRY_OPTIONS);
    const { partitions } = topics[0];
    return {
      partitionCount: partitions.length,
      replicaCount: Math.min(...partitions.map(({ replicas }) => replicas.length)),
    };
  }

  /** Returns the offset ranges, indexed by partition. They include the records of open transactions. */
  async getOffsetRanges(topic: string): Promise<OffsetRange[]> {
    const offsets = await pRetry(() => this.admin.fetchTopicOffsets(topic), STARTUP_RETRY_OPTIONS);
    return offsets
      .map(({ partition, low, high }) => ({ partition, startOffset: Number(low), offset: Number(high) }))
      .sort((first, second) => first.partition - second.partition);
  }

  /** Returns undefined unless the group has committed an offset with metadata in `partition`. */
  async getCommittedOffset(groupId: string, topic: string, partition: number): Promise<CommittedOffset | undefined> {
    const [{ partitions }] = await this.admin.fetchOffsets({ groupId, topics: [topic] });
    const committedOffset = partitions.find((entry) => entry.partition === partition);
    return committedOffset?.metadata
      ? { partition, offset: Number(committedOffset.offset), metadata: committedOffset.metadata }
      : undefined;
  }

  /** Returns a function that sends records without a transaction. */
  async createProducer() {
    const producer = await this.connectClient(
      this.kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner, allowAutoTopicCreation: false }),
    );
    return (topic: string, messages: ProducerRecord[]) => producer.send({ topic, messages });
  }

  /** Creates a transactional producer, which fences every earlier producer with the same `transactionalId`. */
  async createTransactionWriter(transactionalId: string) {
    const settings = {
      transactionalId,
      idempotent: true,
      maxInFlightRequests: 1,
      transactionTimeout: 30_000,
      retry: TRANSACTION_RETRY_OPTIONS,
    };
    const producer = await this.connectClient(
      this.kafka.producer({
        ...settings,
        createPartitioner: Partitioners.DefaultPartitioner,
        allowAutoTopicCreation: false,
      }),
    );
    return {
      /** Writes all records in one transaction. Returns the offset of the first record of `firstTopicRecords`. */
      async write(
        firstTopicRecords: [string, readonly ProducerRecord[]],
        ...otherTopicRecords: [string, readonly ProducerRecord[]][]
      ): Promise<number> {
        const transaction = await producer.transaction();
        const topics = [firstTopicRecords, ...otherTopicRecords].map(([topic, records]) => ({
          topic,
          batches: splitIntoBatches(records),
        }));
        let offset = -1;
        try {
          for (let batchIndex = 0; topics.some(({ batches }) => batchIndex < batches.length); batchIndex++) {
            const topicMessages = topics.flatMap(({ topic, batches }) =>
              batchIndex < batches.length ? { topic, messages: batches[batchIndex] } : [],
            );
            const isLarge = topicMessages.some(({ messages }) => messages[0].value.length > MAX_PRODUCE_BYTES);
            const recordMetadata = await transaction.sendBatch({
              topicMessages,
              compression: isLarge ? CompressionTypes.GZIP : CompressionTypes.None,
            });
            if (batchIndex === 0)
              offset = Number(recordMetadata.find(({ topicName }) => topicName === firstTopicRecords[0])?.baseOffset);
          }
        } catch (error) {
          // An open transaction would block read_committed consumers of other sites until it times out.
          if (!isFencedError(error)) await transaction.abort().catch(() => {});
          throw error;
        }
        await transaction.commit();
        return offset;
      },
      close: () => this.disconnectClient(producer),
    };
  }

  /** Joins a group and reads committed records, from the group's offsets or, where it has none, from the log start. */
  async joinGroup(
    groupId: string,
    topic: string,
    listener: ConsumerListener,
    config?: Partial<ConsumerConfig>,
  ): Promise<GroupConsumer> {
    const consumer: Consumer = this.kafka.consumer({
      groupId,
      sessionTimeout: SESSION_TIMEOUT_MS,
      heartbeatInterval: HEARTBEAT_INTERVAL_MS,
      rebalanceTimeout: 2 * SESSION_TIMEOUT_MS,
      maxWaitTimeInMs: HEARTBEAT_INTERVAL_MS,
      allowAutoTopicCreation: false,
      retry: { retries: 8, initialRetryTime: 100, maxRetryTime: 2000, restartOnFailure: async () => false },
      ...config,
    });
    const groupConsumer: GroupConsumer = {
      commitOffsets: (offsets) =>
        consumer.commitOffsets(
          offsets.map(({ partition, offset, metadata }) => ({ topic, partition, offset: String(offset), metadata })),
        ),
      seek: (partition, offset) => consumer.seek({ topic, partition, offset: String(offset) }),
      setPaused: (partition, isPaused) => consumer[isPaused ? "pause" : "resume"]([{ topic, partitions: [partition] }]),
      leave: () => this.disconnectClient(consumer),
    };
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) =>
      listener.onAssigned(payload.memberAssignment[topic] ?? [], groupConsumer),
    );
    consumer.on(consumer.events.FETCH, ({ payload }) => {
      if ("outOfRangePartition" in payload) listener.onOutOfRange(payload.outOfRangePartition as number);
    });
    consumer.on(consumer.events.CRASH, ({ payload }) => listener.onCrash(payload.error));
    await pRetry(() => this.admin.fetchOffsets({ groupId, topics: [topic] }), STARTUP_RETRY_OPTIONS);
    await this.connectClient(consumer);
    await consumer.subscribe({ topic, fromBeginning: true });
    await consumer.run({
      autoCommit: false,
      // kafkajs fetches from a broker again only when the handlers of all its partitions have returned.
      async eachBatch({ batch: { partition, messages }, isStale }) {
        if (isStale()) return;
        listener.onRecords(
          partition,
          messages.map((message) => convertRecord(partition, message)),
        );
      },
    });
    return groupConsumer;
  }

  /**
   * Reads committed records from `startOffsets` on, in a single-member group. Returns a function that stops reading.
   * @param onProgress called after each fetch of a partition, with the next offset to be read.
   */
  async readTopic(
    topic: string,
    startOffsets: readonly { partition: number; offset: number }[],
    onRecord: (record: ConsumerRecord) => void,
    onCrash: (error: Error) => void,
    onProgress?: (partition: number, nextOffset: number) => void,
  ): Promise<() => Promise<void>> {
    const nextOffsets = new Map(startOffsets.map(({ partition, offset }) => [partition, offset]));
    let consumer: GroupConsumer | undefined;
    const listener: ConsumerListener = {
      onAssigned(_partitions, groupConsumer) {
        consumer = groupConsumer;
        for (const [partition, offset] of nextOffsets) if (offset > 0) groupConsumer.seek(partition, offset);
      },
      onCrash,
      onOutOfRange(partition) {
        consumer?.setPaused(partition, true);
        onCrash(
          new Error(`offset ${nextOffsets.get(partition)} is out of range in partition ${partition} of ${topic}`),
        );
      },
      onRecords(partition, records) {
        try {
          for (const record of records) {
            if (record.offset < (nextOffsets.get(partition) as number)) continue;
            nextOffsets.set(partition, record.offset + 1);
            if (!record.isSkipped) onRecord(record);
          }
          onProgress?.(partition, nextOffsets.get(partition) as number);
        } catch (error) {
          onCrash(error as Error);
        }
      },
    };
    const [name, version, userData] = ["sortie-reader", 0, Buffer.alloc(0)];
    const memberAssignment = AssignerProtocol.MemberAssignment.encode({
      version,
      assignment: { [topic]: [...nextOffsets.keys()] },
      userData,
    });
    const createAssigner = () => ({
      name,
      version,
      assign: async ({ members }: { members: { memberId: string }[] }) =>
        members.map(({ memberId }) => ({ memberId, memberAssignment })),
      protocol: () => ({
        name,
        metadata: AssignerProtocol.MemberMetadata.encode({ version, topics: [topic], userData }),
      }),
    });
    const { leave } = await this.joinGroup(`${this.prefix}.reader.${randomUUID()}`, topic, listener, {
      partitionAssigners: [createAssigner],
    });
    return leave;
  }

  async close(): Promise<void> {
    await Promise.all([...this.clients].map((client) => this.disconnectClient(client)));
  }

  private async connectClient<Client extends { connect(): Promise<void>; disconnect(): Promise<void> }>(
    client: Client,
  ): Promise<Client> {
    this.clients.add(client);
    await client.connect();
    return client;
  }

  private async disconnectClient(client: { disconnect(): Promise<void> }): Promise<void> {
    if (this.clients.delete(client)) await client.disconnect().catch(() => {});
  }
}

function splitIntoBatches(records: readonly ProducerRecord[]): ProducerRecord[][] {
  const batches: ProducerRecord[][] = [];
  let batchBytes = Infinity;
  for (const record of records) {
    const recordBytes = Buffer.byteLength(record.value) + Buffer.byteLength(record.key);
    if (batchBytes + recordBytes > MAX_PRODUCE_BYTES) {
      batches.push([]);
      batchBytes = 0;
    }
    batchBytes += recordBytes;
    batches[batches.length - 1].push(record);
  }
  return batches;
}
