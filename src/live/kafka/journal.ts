import { crc32 } from "node:zlib";
import { encodeJsonInSlices } from "../../core/json-slices.js";
import { range } from "../../core/lists.js";
import { runInSlices } from "../../core/tasks.js";
import { type JournalEntry, validateJournalFormat } from "../site/journal.js";
import type { Snapshot } from "../site/snapshot.js";
import { type ConsumerRecord, MAX_PRODUCE_BYTES, type OffsetRange, type ProducerRecord } from "./client/client.js";
import type { Cluster } from "./cluster.js";

/** A read position in one partition of the events topic. */
export interface EventPosition {
  /** Offset of the first unprocessed record. */
  readonly nextOffset: number;
  /** Checksum of the record before `nextOffset`, to detect a recreated topic. Absent in format 1. */
  readonly lastRecordChecksum?: number;
}

/** `exceptions` lists the sites whose partition differs from the murmur2 partition for `partitionCount`. */
export interface StoredPlacement {
  readonly partitionCount: number;
  readonly exceptions: readonly (readonly [site: string, partition: number])[];
}

/** One commit for the sites of one partition of the events topic. */
export interface Page extends EventPosition {
  readonly format: number;
  /** Consecutive from 0 in each events partition, so that missing pages can be detected. */
  readonly number: number;
  readonly entries: readonly (readonly [site: string, entries: readonly JournalEntry[]])[];
  /** In periodic pages, the state of all sites after this page. Recovery starts from the last page with snapshots. */
  readonly snapshots?: readonly (readonly [site: string, snapshot: Snapshot])[];
  /** Set in the first page after a takeover that recomputed the placement or accepted a loss. */
  readonly placement?: StoredPlacement;
  /** True if the operator has accepted the loss of earlier pages. */
  readonly isLossAccepted?: boolean;
}

export interface StoredPage {
  /** The events partition that the page belongs to. */
  readonly owner: number;
  readonly journalPartition: number;
  readonly number: number;
  /** Returns undefined if the page is corrupt. @throws InputError for an unknown format. */
  parse(): Page | undefined;
}

/**
 * Splits a page into records of at most `MAX_PRODUCE_BYTES`. The key of each is OWNER/NUMBER/INDEX/COUNT/CHECKSUM;
 * format 1 has no checksum.
 */
export async function encodePage(page: Page, owner: number, partition: number): Promise<ProducerRecord[]> {
  const bytes = Buffer.from(await runInSlices(encodeJsonInSlices(page)));
  const partCount = Math.ceil(bytes.length / MAX_PRODUCE_BYTES);
  const checksum = crc32(bytes);
  return range(partCount).map((partIndex) => ({
    partition,
    key: `${owner}/${page.number}/${partIndex}/${partCount}/${checksum}`,
    value: bytes.subarray(partIndex * MAX_PRODUCE_BYTES, (partIndex + 1) * MAX_PRODUCE_BYTES),
  }));
}

function parsePage(parts: readonly Buffer[], checksum: number | undefined, source: string): Page | undefined {
  const bytes = Buffer.concat(parts);
  if (checksum !== undefined && crc32(bytes) !== checksum) return undefined;
  let page: Page;
  try {
    page = JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
  validateJournalFormat(page.format, source);
  return checksum === undefined && page.format > 1 ? undefined : page;
}

/** Returns a function that reassembles pages from the records of a journal partition, passed in offset order. */
function createPageReader(source: string, onPage: (page: StoredPage) => void): (record: ConsumerRecord) => void {
  const partsByOwner = new Map<number, Buffer[]>();
  return (record) => {
    // Release 0.2.0 also wrote empty records with the key "marker/UUID", which have no index.
    const [owner, pageNumber, partIndex, partCount, checksum] = String(record.key).split("/").map(Number);
    if (partIndex === 0) partsByOwner.set(owner, []);
    const parts = partsByOwner.get(owner);
    if (parts?.push(record.value) !== partCount || parts === undefined) return;
    partsByOwner.delete(owner);
    onPage({
      owner,
      number: pageNumber,
      journalPartition: record.partition,
      parse: () => parsePage(parts, checksum, source),
    });
  };
}

/** Reads the committed pages within `ranges`. Waits until the open transactions in these ranges have ended. */
export async function readJournal(
  cluster: Cluster,
  ranges: readonly OffsetRange[],
  onPage: (page: StoredPage) => void,
): Promise<void> {
  const { journal } = cluster.topics;
  const unreadRanges = ranges.filter(({ startOffset, offset }) => startOffset < offset);
  const endOffsets = new Map(unreadRanges.map(({ partition, offset }) => [partition, offset]));
  if (endOffsets.size === 0) return;
  const readPage = createPageReader(journal, onPage);
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  const readerPromise = cluster.readTopic(
    journal,
    unreadRanges.map(({ partition, startOffset }) => ({ partition, offset: startOffset })),
    (record) => endOffsets.has(record.partition) && readPage(record),
    reject,
    (partition, nextOffset) => {
      if (nextOffset >= (endOffsets.get(partition) ?? Infinity)) endOffsets.delete(partition);
      if (endOffsets.size === 0) resolve();
    },
  );
  readerPromise.catch(reject);
  await promise.finally(() => {
    endOffsets.clear();
    readerPromise.then((stopReading) => stopReading()).catch(() => {});
  });
}
