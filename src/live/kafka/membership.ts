import type { SiteRegistrySettings } from "../site-registry.js";
import type { CommittedOffset, GroupConsumer, OffsetRange } from "./client/client.js";
import type { Cluster } from "./cluster.js";
import { Partition, type PartitionContext } from "./partition.js";
import { readSiteDirectory } from "./placement.js";

const OFFSET_COMMIT_INTERVAL_MS = 1000;
/** Interval between topic checks, and between attempts to restart a stopped partition. */
const CHECK_INTERVAL_MS = 5000;

/** Returns a function whose concurrent calls share one call of `load`. */
function shareConcurrentCalls<Result>(load: () => Promise<Result>): () => Promise<Result> {
  let pendingResult: Promise<Result> | undefined;
  return () =>
    (pendingResult ??= load().finally(() => {
      pendingResult = undefined;
    }));
}

/** One session in the consumer group. A consumer failure ends it, and the next session starts from the journal. */
export class Membership {
  readonly partitions = new Map<number, Partition>();
  private readonly endResolvers = Promise.withResolvers<unknown>();
  /** Resolves with the error that ended the session. */
  readonly endPromise = this.endResolvers.promise;
  hasJoined = false;
  private hasLeft = false;
  private readonly joinPromise: Promise<{ context: PartitionContext; consumer: GroupConsumer }>;
  private readonly checkTopicsOnce = shareConcurrentCalls(() => this.checkTopics());
  private readonly timers = [
    setInterval(() => this.commitOffsets(), OFFSET_COMMIT_INTERVAL_MS).unref(),
    setInterval(this.checkTopicsOnce, CHECK_INTERVAL_MS).unref(),
  ];
  private readonly committedOffsets = new WeakSet<CommittedOffset>();

  constructor(
    private readonly cluster: Cluster,
    private readonly settings: SiteRegistrySettings,
  ) {
    this.joinPromise = this.joinGroup();
    this.joinPromise.catch(this.endResolvers.resolve);
  }

  /** @param isGraceful first waits until all processed records are durable, and commits the group's offsets. */
  async leave(isGraceful: boolean): Promise<void> {
    const partitions = [...this.partitions.values()];
    this.hasLeft = true;
    for (const timer of this.timers) clearInterval(timer);
    for (const { registry } of partitions) registry?.close();
    if (isGraceful)
      await Promise.race([
        Promise.all(
          partitions.map((partition) => partition.waitUntilWritten().then(() => partition.flushPosition())),
        ).then(() => this.commitOffsets()),
        this.endPromise,
      ]);
    this.partitions.clear();
    await Promise.all(partitions.map((partition) => partition.close()));
    await this.joinPromise.then(({ consumer }) => consumer.leave()).catch(() => {});
  }

  private async joinGroup() {
    const { cluster, settings, partitions } = this;
    const endMembership = this.endResolvers.resolve;
    const partitionCounts = await cluster.getPartitionCounts();
    const context: PartitionContext = {
      cluster,
      settings,
      partitionCounts,
      endMembership,
      groupId: `${cluster.prefix}.dispatchers`,
      readSiteDirectory: shareConcurrentCalls(() => readSiteDirectory(cluster)),
      verifyPartitionCounts: shareConcurrentCalls(async () => {
        const { events } = cluster.topics;
        const { partitionCount } = await cluster.getTopicLayout(events);
        if (partitionCount === partitionCounts.events) return;
        const error = new Error(`topic ${events} has ${partitionCount} partitions; expected ${partitionCounts.events}`);
        endMembership(error);
        throw error;
      }),
    };
    const consumer = await cluster.joinGroup(context.groupId, cluster.topics.events, {
      onAssigned: (assignedPartitions, groupConsumer) => {
        if (this.hasLeft) return;
        this.hasJoined = true;
        for (const [index, partition] of partitions) {
          if (assignedPartitions.includes(index)) partition.reposition();
          else if (partitions.delete(index)) partition.close();
        }
        for (const index of assignedPartitions)
          if (!partitions.has(index)) partitions.set(index, new Partition(context, index, groupConsumer));
      },
      onRecords: (index, records) => partitions.get(index)?.receiveRecords(records),
      onOutOfRange: (index) => partitions.get(index)?.reposition(),
      onCrash: endMembership,
    });
    return { context, consumer };
  }

  /** Stops partitions whose data could be deleted, and restarts those with a retriable failure. */
  private async checkTopics(): Promise<void> {
    const { cluster, partitions } = this;
    try {
      const { context, consumer } = await this.joinPromise;
      await context.verifyPartitionCounts();
      const unsafeConfig = await cluster.findUnsafeConfig();
      if (unsafeConfig !== undefined) {
        for (const partition of partitions.values()) partition.stop(new Error(unsafeConfig));
        return;
      }
      let ranges: Promise<OffsetRange[]> | undefined;
      const getRanges = () => (ranges ??= cluster.getOffsetRanges(cluster.topics.journal));
      await Promise.all(partitions.values().map((partition) => partition.checkJournal(getRanges)));
      for (const [index, { failure }] of partitions)
        if (failure?.isRetriable && !this.hasLeft) partitions.set(index, new Partition(context, index, consumer));
    } catch (error) {
      if (!this.hasLeft) this.settings.monitor.log.warn({ err: error }, "the topics could not be checked");
    }
  }

  /**
   * Commits the group's offsets, for lag monitoring and to detect missing journal pages. They do not determine the read
   * position unless the end of the journal is lost.
   */
  private async commitOffsets(): Promise<void> {
    for (const partition of this.partitions.values()) void partition.flushPosition();
    const offsets = [...this.partitions.values()].flatMap(({ committedOffset }) =>
      committedOffset && !this.committedOffsets.has(committedOffset) ? committedOffset : [],
    );
    if (offsets.length === 0) return;
    await this.joinPromise
      .then(({ consumer }) => consumer.commitOffsets(offsets))
      .then(() => offsets.map((offset) => this.committedOffsets.add(offset)))
      .catch(() => {});
  }
}
