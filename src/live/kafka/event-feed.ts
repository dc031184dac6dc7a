import { crc32 } from "node:zlib";
import type { ConsumerRecord, GroupConsumer, OffsetRange } from "./client/client.js";
import type { EventPosition } from "./journal.js";

/** Fetching pauses at this queue size, and resumes below half of it. */
const MAX_QUEUED_BYTES = 8 * 2 ** 20;
/** Estimated memory per queued record, excluding its value. */
const RECORD_OVERHEAD_BYTES = 200;

export interface QueuedRecord {
  readonly record: ConsumerRecord;
  /** The position after the record. */
  readonly position: EventPosition;
}

/**
 * Delivers the records of one partition of the events topic, from the journaled position on, each offset exactly once.
 * It ignores the group's committed offset, whose expiry or reset is therefore harmless. It ends at missing records.
 */
export class EventFeed {
  /** Why the records after `position` cannot be read, and where reading could resume. */
  loss?: { readonly cause: string; readonly resumeOffset: number };
  private queue: QueuedRecord[] = [];
  private queuedBytes = 0;
  private isFull = false;
  private isClosed = false;
  private pendingCheckCount = 0;
  private range = { startOffset: 0, offset: 0 };
  /** Gaps below this offset are accepted. Compaction leaves many gaps, so accepting one accepts all existing ones. */
  private acceptedGapsEndOffset = 0;
  private notifyReader = () => {};

  /** @param position the position after the last queued record. */
  constructor(
    private readonly consumer: GroupConsumer,
    private readonly partition: number,
    public position: EventPosition,
    private readonly getOffsetRange: () => Promise<OffsetRange>,
  ) {}

  /**
   * Validates `position` against the log and seeks to it. Call it at startup, after a rebalance, and when the fetch
   * offset is out of range.
   */
  async reposition(): Promise<void> {
    const { nextOffset } = this.position;
    this.pendingCheckCount++;
    this.updatePause();
    this.range = await this.getOffsetRange();
    this.pendingCheckCount--;
    if (this.isClosed) return;
    const { startOffset, offset: endOffset } = this.range;
    if (startOffset > this.position.nextOffset) {
      const cause = `offsets ${this.position.nextOffset} to ${startOffset - 1} were deleted before they were read`;
      this.markLoss(cause, startOffset);
    } else if (endOffset < nextOffset) {
      const cause = `the partition ends at offset ${endOffset}, but was read up to ${nextOffset}, so the topic was recreated or truncated`;
      this.markLoss(cause, startOffset);
    }
    // The previous record is fetched again, to compare its checksum.
    this.consumer.seek(this.partition, Math.max(startOffset, this.position.nextOffset - 1));
    this.updatePause();
  }

  append(records: readonly ConsumerRecord[]): void {
    // During `reposition` the fetch offset is unreliable. Its seek causes these records to be fetched again.
    if (this.pendingCheckCount > 0) return;
    for (const record of records) {
      if (this.loss !== undefined) break;
      const { nextOffset, lastRecordChecksum } = this.position;
      const { offset, timestamp, value } = record;
      const checksum = crc32(value, crc32(timestamp));
      if (offset === nextOffset - 1 && checksum !== (lastRecordChecksum ?? checksum)) {
        const cause = `offset ${offset} holds a different record than before, so the topic was recreated or truncated`;
        this.markLoss(cause, this.range.startOffset);
      } else if (offset > Math.max(nextOffset, this.acceptedGapsEndOffset)) {
        this.markLoss(
          `offsets ${nextOffset} to ${offset - 1} were removed by compaction before they were read`,
          offset,
        );
      } else if (offset >= nextOffset) {
        this.position = { nextOffset: offset + 1, lastRecordChecksum: checksum };
        this.queue.push({ record, position: this.position });
        this.queuedBytes += value.length + RECORD_OVERHEAD_BYTES;
      }
    }
    this.updatePause();
    this.notifyReader();
  }

  /** Yields the queued records. Ends when the feed is closed, or after the last record before a loss. */
  async *readRecords(): AsyncGenerator<QueuedRecord> {
    while (!this.isClosed && (this.loss === undefined || this.queue.length > 0)) {
      if (this.queue.length === 0) await new Promise<void>((resolve) => (this.notifyReader = resolve));
      for (const queuedRecord of this.queue.splice(0)) {
        if (this.isClosed) return;
        yield queuedRecord;
        this.queuedBytes -= queuedRecord.record.value.length + RECORD_OVERHEAD_BYTES;
        if (this.isFull && this.queuedBytes < MAX_QUEUED_BYTES / 2) this.updatePause();
      }
    }
  }

  /** Moves `position` past the loss. Fetching resumes with the next `reposition`. */
  skipLoss(): void {
    if (this.loss === undefined) return;
    this.position = { nextOffset: this.loss.resumeOffset };
    this.acceptedGapsEndOffset = this.range.offset;
    this.loss = undefined;
  }

  close(): void {
    this.isClosed = true;
    this.queue = [];
    this.notifyReader();
  }

  private markLoss(cause: string, resumeOffset: number): void {
    this.loss ??= { cause, resumeOffset };
    this.notifyReader();
  }

  private updatePause(): void {
    if (this.isClosed) return;
    this.isFull = this.queuedBytes >= (this.isFull ? MAX_QUEUED_BYTES / 2 : MAX_QUEUED_BYTES);
    this.consumer.setPaused(this.partition, this.isFull || this.pendingCheckCount > 0 || this.loss !== undefined);
  }
}
