import { setTimeout } from "node:timers/promises";
import { quoteValue } from "../../core/errors.js";
import { type Commit, Outbox } from "../outbox.js";
import { convertBinaryEvent } from "../protocol/binary-mode.js";
import type { Site } from "../site/site.js";
import { SiteRegistry, type SiteRegistrySettings } from "../site-registry.js";
import {
  type CommittedOffset,
  type ConsumerRecord,
  type GroupConsumer,
  isFencedError,
  type OffsetRange,
} from "./client/client.js";
import { EventFeed, type QueuedRecord } from "./event-feed.js";
import type { EventPosition } from "./journal.js";
import { PageWriter, type TransactionWriter } from "./page-writer.js";
import type { Placement } from "./placement.js";
import { DataLossError, requireLossAccepted, Takeover, type TakeoverContext } from "./takeover.js";

/** Reading pauses while more than this many processed records are not yet durable. */
const MAX_UNWRITTEN_RECORDS = 5000;
/** Timeout in `close` for a transaction in progress, which would otherwise stay open until the broker aborts it. */
const CLOSE_TIMEOUT_MS = 2000;
const CLOUD_EVENT_HEADER_PREFIX = "ce_";

export interface PartitionContext extends TakeoverContext {
  readonly settings: SiteRegistrySettings;
  /** Ends the membership and throws if the partition count of the events topic has changed since it began. */
  verifyPartitionCounts(): Promise<void>;
  endMembership(cause: unknown): void;
}

/** Returns the record's value, converted to a structured CloudEvent if it is in binary mode. */
function getMessageBytes({ headers, value }: ConsumerRecord): Uint8Array {
  if (headers.ce_specversion === undefined) return value;
  const attributes = Object.entries(headers)
    .filter(([name]) => name.startsWith(CLOUD_EVENT_HEADER_PREFIX))
    .map(([name, text]) => [name.slice(CLOUD_EVENT_HEADER_PREFIX.length), text]);
  return convertBinaryEvent(Object.fromEntries(attributes), value);
}

/**
 * Runs the sites of one events partition while it is assigned to this process. Their journal entries, their outgoing
 * messages and the read position are written in one transaction. A failure stops only this partition.
 */
export class Partition {
  registry?: SiteRegistry;
  /** Set once the partition has stopped. It is restarted only if `isRetriable`. */
  failure?: { readonly message: string; readonly isRetriable: boolean };
  private readonly waiters = new Set<() => void>();
  private isClosed = false;
  private takeover?: Takeover;
  private writer?: TransactionWriter;
  private pageWriter?: PageWriter;
  private feed?: EventFeed;
  /** The position after the last record that `registry` has processed, or that was skipped. */
  private position: EventPosition = { nextOffset: 0 };
  /** The log start offset of the journal partition at the takeover. */
  private journalStartOffset = 0;

  constructor(
    private readonly context: PartitionContext,
    private readonly partition: number,
    private readonly consumer: GroupConsumer,
  ) {
    consumer.setPaused(partition, true);
    this.run().catch((error) => this.stop(error));
  }

  /** The group offset that corresponds to the last durable page. */
  get committedOffset(): CommittedOffset | undefined {
    return this.pageWriter?.committedOffset;
  }

  receiveRecords(records: readonly ConsumerRecord[]): void {
    this.feed?.append(records);
  }

  /** Seeks to the feed's position. Call it after a rebalance, or when the fetch offset is out of range. */
  reposition(): void {
    this.feed?.reposition().catch((error) => this.stop(error));
  }

  /** Resolves once all processed records are durable, or the partition is closed. */
  waitUntilWritten(): Promise<void> {
    return this.waitUnlessClosed((resolve) =>
      this.registry === undefined ? resolve() : this.registry.outbox.afterFlush(resolve),
    );
  }

  /** Journals a position that only skipped records have advanced, so that their deletion is not reported as a loss. */
  async flushPosition(): Promise<void> {
    const { position, pageWriter, registry } = this;
    if (registry === undefined || pageWriter === undefined || pageWriter.position === position) return;
    await this.waitUntilWritten();
    if (this.isClosed || this.position !== position || pageWriter.position === position) return;
    await pageWriter.appendPosition(position).catch((error) => this.stop(error));
  }

  /** Stops the partition if the journal has been truncated. The next takeover determines whether pages are lost. */
  async checkJournal(getRanges: () => Promise<readonly OffsetRange[]>): Promise<void> {
    const { pageWriter, registry } = this;
    if (pageWriter === undefined || registry === undefined) return;
    const { lastPageOffset } = pageWriter;
    const range = (await getRanges())[pageWriter.journalPartition];
    if (range?.startOffset === this.journalStartOffset && range.offset > lastPageOffset) return;
    // The state of the sites is still in memory. A snapshot limits the loss to their history.
    registry.close();
    await this.waitUntilWritten();
    if (!this.isClosed) await pageWriter.appendSnapshots(this.position, this.getSites(registry)).catch(() => {});
    this.stop(new Error(`records were deleted from topic ${quoteValue(this.context.cluster.topics.journal)}`));
  }

  stop(error: unknown): void {
    if (this.isClosed) return;
    void this.close();
    if (isFencedError(error)) {
      this.context.endMembership(error);
      return;
    }
    const { partition } = this;
    const cause = error instanceof Error ? error.message : String(error);
    this.failure = {
      message: `partition ${partition} is stopped: ${cause}`,
      isRetriable: !(error instanceof DataLossError),
    };
    this.consumer.setPaused(partition, true);
    this.context.settings.monitor.log.error({ partition, err: error }, this.failure.message);
  }

  async close(): Promise<void> {
    if (this.isClosed) return;
    this.isClosed = true;
    for (const resolveWaiter of this.waiters) resolveWaiter();
    this.feed?.close();
    this.registry?.close();
    this.registry = undefined;
    await Promise.race([
      this.pageWriter?.lastAppend.catch(() => {}),
      setTimeout(CLOSE_TIMEOUT_MS, undefined, { ref: false }),
    ]);
    await this.releaseResources();
  }

  private async releaseResources(): Promise<void> {
    await Promise.all([this.writer?.close(), this.takeover?.close()]);
  }

  private waitUnlessClosed(subscribe: (resolve: () => void) => void): Promise<void> {
    return new Promise((resolve) => {
      const resolveWaiter = () => {
        this.waiters.delete(resolveWaiter);
        resolve();
      };
      this.waiters.add(resolveWaiter);
      if (this.isClosed) resolveWaiter();
      else subscribe(resolveWaiter);
    });
  }

  private async run(): Promise<void> {
    const resources = await this.open().finally(() => this.isClosed && this.releaseResources());
    if (resources === undefined) return;
    const { registry, feed, placement } = resources;
    while (!this.isClosed) {
      for await (const queuedRecord of feed.readRecords()) {
        // A single offset represents the progress only if records are processed in order.
        if (queuedRecord.record.isSkipped) this.position = queuedRecord.position;
        else await this.submitRecord(registry, placement, queuedRecord);
        if (this.position.nextOffset - (this.committedOffset?.offset ?? 0) > MAX_UNWRITTEN_RECORDS)
          await this.waitUntilWritten();
      }
      await this.flushPosition();
      await this.waitUntilWritten();
      if (!this.isClosed) await this.resolveEventLoss(feed);
    }
  }

  /** Fences the previous owner before reading the journal, since until then that owner can still commit pages. */
  private async open() {
    const { context, partition } = this;
    const { cluster, groupId, settings } = context;
    await context.verifyPartitionCounts();
    const unsafeConfig = await cluster.findUnsafeConfig();
    if (unsafeConfig !== undefined) throw new Error(unsafeConfig);
    if (this.isClosed) return;
    const writer = await cluster.createTransactionWriter(`${groupId}.${partition}`);
    this.writer = writer;
    if (this.isClosed) return;
    const takeover = new Takeover(context, partition, settings.monitor.log);
    const state = await takeover.recoverState().finally(() => {
      this.takeover = takeover;
    });
    if (this.isClosed) return;

    const { sites, placement, position, journalRange, pageCount, entryCountSinceSnapshots } = state;
    const pageWriter = new PageWriter(
      cluster,
      writer,
      partition,
      journalRange.partition,
      pageCount,
      entryCountSinceSnapshots,
    );
    this.pageWriter = pageWriter;
    this.position = position;
    this.journalStartOffset = journalRange.startOffset;
    if (state.requiredPage === undefined) await pageWriter.appendPosition(position);
    else await pageWriter.appendSnapshots(position, sites, state.requiredPage);
    if (this.isClosed) return;

    const getOffsetRange = async () => (await cluster.getOffsetRanges(cluster.topics.events))[partition];
    const feed = new EventFeed(this.consumer, partition, position, getOffsetRange);
    this.feed = feed;
    await feed.reposition();
    if (!this.isClosed) await this.resolveEventLoss(feed);
    if (this.isClosed) return;
    const outbox = new Outbox(
      (commit) => this.writeCommit(commit),
      () => {},
      (error) => this.stop(error),
    );
    this.registry = new SiteRegistry(settings, outbox, sites, state.eventIndex);
    settings.monitor.log.info({ partition, sites: sites.size }, "partition taken over");
    return { registry: this.registry, feed, placement };
  }

  /**
   * Skips the feed's loss if the operator has accepted it.
   * @throws DataLossError otherwise.
   */
  private async resolveEventLoss(feed: EventFeed): Promise<void> {
    if (feed.loss === undefined) return;
    const { cluster, settings } = this.context;
    requireLossAccepted(cluster, settings.monitor.log, {
      id: `events-${this.partition}-${feed.position.nextOffset}`,
      cause: `topic ${quoteValue(cluster.topics.events)} has lost events: ${feed.loss.cause}`,
      consequence: `continue at offset ${feed.loss.resumeOffset} without them`,
    });
    feed.skipLoss();
    this.position = feed.position;
    await this.pageWriter?.appendPosition(this.position);
    await feed.reposition();
  }

  private async submitRecord(
    registry: SiteRegistry,
    placement: Placement,
    { record, position }: QueuedRecord,
  ): Promise<void> {
    const { partition, offset, key, decodeError } = record;
    const site = String(key ?? "");
    let rejectionReason = decodeError && `the record cannot be read: ${decodeError}`;
    if (site !== "" && !registry.runnersByName.has(site)) {
      // With a stale partition count, two instances could each open the site.
      await this.context.verifyPartitionCounts();
      rejectionReason = placement.validateRecord(site, partition);
    }
    await this.waitUnlessClosed((resolve) => {
      const onProcessed = () => {
        this.position = position;
        resolve();
      };
      registry.submit({
        site,
        bytes: getMessageBytes(record),
        record: { partition, offset },
        rejectionReason,
        onProcessed,
      });
    });
  }

  private getSites(registry: SiteRegistry): Map<string, Site> {
    return new Map(registry.runnersByName.values().map(({ name, site }) => [name, site]));
  }

  private async writeCommit({ sites, outputs }: Commit): Promise<void> {
    const { registry, pageWriter } = this;
    if (registry === undefined || pageWriter === undefined) throw new Error("the partition is closed");
    const entries = Array.from(sites, ([name, siteCommit]) => [name, siteCommit.entries] as const);
    await pageWriter.appendCommit(this.position, entries, this.getSites(registry), outputs);
  }
}
