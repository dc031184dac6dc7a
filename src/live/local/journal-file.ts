import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Database, open, type RootDatabase } from "lmdb";
import { InputError, quoteValue } from "../../core/errors.js";
import type { StoredMessage } from "../backend.js";
import { isLater } from "../protocol/cursor.js";
import { formatMessageId, type MessagePosition } from "../protocol/outgoing.js";
import { JOURNAL_FORMAT, type JournalEntry, validateJournalFormat } from "../site/journal.js";
import type { Snapshot } from "../site/snapshot.js";
import { addChecksum, CHECKSUM_LENGTH, verifyChecksum } from "./checksum.js";
import { isTruncated } from "./truncation.js";

/** Sorts after every index, so the head shares a B-tree page with the latest entries. */
export const HEAD_INDEX = Number.MAX_SAFE_INTEGER;

/** The end of a site's journal. It makes the loss of the last records detectable. */
export interface JournalHead {
  readonly entryCount: number;
  /** The position of the last stored message. */
  readonly position: MessagePosition;
}

export const EMPTY_HEAD: JournalHead = { entryCount: 0, position: [0, 0] };

export interface StoredSnapshot {
  /** The number of journal entries that the snapshot includes. */
  readonly covered: number;
  readonly snapshot: Snapshot;
}

/** A stored record is corrupt or missing. */
export class CorruptionError extends InputError {
  constructor(site: string, cause: string) {
    super(`the journal is damaged: ${cause}; restore --state from a backup`, `site ${quoteValue(site)}`);
  }
}

const formatKey = (...parts: unknown[]) => JSON.stringify(parts);

/** The tables of `journal.mdb`. The `read` methods verify checksums, and the `put` methods require a transaction. */
export class JournalFile {
  readonly root: RootDatabase<string, string>;
  readonly metadata: Database<string, string>;
  /** Entry batches, keyed by site and the index of their first entry, and each site's head at `HEAD_INDEX`. */
  readonly journal: Database<string, [string, number]>;
  readonly snapshots: Database<string, string>;
  /**
   * Dispatches and notices as they were sent, keyed by site and position. Consecutive notices may share one record, one
   * per line, under the position of the last.
   */
  readonly messages: Database<string, [string, number, number]>;
  /** Each site name is both key and value, so that corruption of either cannot hide a site. */
  private readonly sites: Database<string, string>;
  readonly events: Database<string, string>;
  /** Format 1 has no checksums, heads, `sites` or `events`. Only its names and entries can be read. */
  format: number;

  constructor(directory: string, readOnly: boolean) {
    const path = join(directory, "journal.mdb");
    if (readOnly && !existsSync(path))
      throw new InputError("contains no journal.mdb; specify the --state directory of sortie serve", directory);
    // With `overlappingSync` off, a commit is flushed to disk before it resolves.
    this.root = open({ path, readOnly, encoding: "string", overlappingSync: false, eventTurnBatching: false });
    if (isTruncated(this.root, path, readOnly))
      throw new InputError("is truncated; restore --state from a backup", path);
    const openTable = <Key extends string | (string | number)[]>(name: string) =>
      this.root.openDB<string, Key>({ name, encoding: "string" });
    this.metadata = openTable("about");
    if (!readOnly && !this.metadata.doesExist("format")) this.metadata.putSync("format", String(JOURNAL_FORMAT));
    this.format = Number(this.metadata.get("format"));
    validateJournalFormat(this.format, directory);
    this.journal = openTable("journal");
    this.snapshots = openTable("snapshots");
    this.messages = openTable("messages");
    this.sites = openTable("sites");
    this.events = openTable("events");
  }

  readSiteNames(): string[] {
    if (this.format === 1) return [...this.snapshots.getKeys()];
    return Array.from(this.sites.getRange(), ({ key, value }) => verifyChecksum("site", value) ?? key);
  }

  putSiteName(site: string): void {
    this.sites.put(site, addChecksum("site", site));
  }

  /** @throws CorruptionError if the head record is missing or fails its checksum. */
  readHead(site: string): JournalHead {
    return JSON.parse(this.readJournalRecord(site, HEAD_INDEX, "the head record"));
  }

  putHead(site: string, head: JournalHead): void {
    this.putEntryBatch(site, HEAD_INDEX, JSON.stringify(head));
  }

  /**
   * Returns the JSON of the entry batch that starts at `index`. A batch holds the site's entries of one commit.
   * @throws CorruptionError if the record is missing or fails its checksum.
   */
  readEntryBatch(site: string, index: number): string {
    return this.readJournalRecord(site, index, `the commit that starts at entry ${index + 1}`);
  }

  putEntryBatch(site: string, index: number, text: string): void {
    this.journal.put([site, index], addChecksum(formatKey(site, index), text));
  }

  /**
   * Yields the site's entries in order.
   * @param startIndex the index of the first entry of a batch.
   * @throws CorruptionError if a batch is missing or corrupt.
   */
  *readEntries(site: string, startIndex = 0): Generator<JournalEntry> {
    const { entryCount } = this.format === 1 ? { entryCount: this.findLastBatchIndex(site) + 1 } : this.readHead(site);
    for (let index = startIndex; index < entryCount;) {
      const text = this.readEntryBatch(site, index);
      let entries: JournalEntry[];
      try {
        entries = JSON.parse(text);
      } catch {
        // Reachable only in format 1, which has no checksums.
        throw new CorruptionError(site, `entry ${index + 1} is not valid JSON`);
      }
      index += entries.length;
      yield* entries;
    }
  }

  /** Returns the site's snapshot, "damaged" if it fails its checksum, or undefined if the site has none. */
  readSnapshot(site: string): StoredSnapshot | "damaged" | undefined {
    const record = this.snapshots.get(site);
    if (record === undefined) return undefined;
    const text = verifyChecksum(formatKey(site), record);
    return text === undefined ? "damaged" : JSON.parse(text);
  }

  putSnapshot(site: string, text: string): void {
    this.snapshots.put(site, addChecksum(formatKey(site), text));
  }

  /**
   * Returns up to `limit` messages after `after`, and stops before a corrupt one.
   * @param after the position of a stored message, or [0, 0].
   * @throws CorruptionError if the next message is corrupt or missing.
   */
  readMessages(site: string, after: MessagePosition, limit: number): StoredMessage[] {
    const page: StoredMessage[] = [];
    let previousPosition = after;
    const range = this.messages.getRange({ start: [site, after[0], after[1] + 1], end: [site, HEAD_INDEX], limit });
    for (const { key, value } of range) {
      const position = [key[1], key[2]] as const;
      const messages = splitRecord(position, value);
      if (!isLater(messages[0].position, after)) previousPosition = this.findPreviousRecord(key);
      const isIntact = verifyChecksum(formatKey(site, position, previousPosition), value) !== undefined;
      if (!isIntact && page.length > 0) break;
      if (!isIntact)
        throw new CorruptionError(site, `${describeMessageAfter(after)} is missing or does not match its checksum`);
      for (const message of messages) if (isLater(message.position, after) && page.push(message) === limit) return page;
      previousPosition = position;
    }
    if (page.length === 0 && this.journal.doesExist([site, HEAD_INDEX]) && isLater(this.readHead(site).position, after))
      throw new CorruptionError(site, `${describeMessageAfter(after)} is missing`);
    return page;
  }

  /** Returns the text of one message without verifying it, or undefined if there is none at `position`. */
  getMessageText(site: string, position: MessagePosition): string | undefined {
    const range = this.messages.getRange({
      start: [site, ...position],
      end: [site, position[0], HEAD_INDEX],
      limit: 1,
    });
    const [messages = []] = range.map(({ key, value }) => splitRecord([key[1], key[2]], value));
    return messages.find((message) => message.position[1] === position[1])?.text;
  }

  /**
   * Stores `messages` as one record.
   * @param messages one dispatch, or consecutive notices.
   * @param previousPosition the position of the preceding message. The checksum covers it, so that a gap is detected.
   */
  putMessages(site: string, messages: readonly StoredMessage[], previousPosition: MessagePosition): void {
    const { position } = messages[messages.length - 1];
    const text = messages.map((message) => message.text).join("\n");
    this.messages.put([site, ...position], addChecksum(formatKey(site, position, previousPosition), text));
  }

  /** Returns the position of the last message before the record with `key`, or [0, 0]. */
  private findPreviousRecord([site, sequence, noticeNumber]: [string, number, number]): MessagePosition {
    const [key] = this.messages.getKeys({
      start: [site, sequence, noticeNumber - 1],
      end: [site, -1],
      reverse: true,
      limit: 1,
    });
    return key === undefined ? EMPTY_HEAD.position : [key[1], key[2]];
  }

  /** Returns the index of the first entry of the site's last batch. */
  private findLastBatchIndex(site: string): number {
    const [key] = this.journal.getKeys({ start: [site, HEAD_INDEX], end: [site, -1], reverse: true, limit: 1 });
    return key?.[1] ?? 0;
  }

  private readJournalRecord(site: string, index: number, recordName: string): string {
    let record: string | undefined;
    try {
      record = this.journal.get([site, index]);
    } catch (error) {
      throw new CorruptionError(site, `${recordName} cannot be read (${(error as Error).message})`);
    }
    const text = this.format === 1 ? record : verifyChecksum(formatKey(site, index), record);
    if (text === undefined)
      throw new CorruptionError(
        site,
        `${recordName} ${record === undefined ? "is missing" : "does not match its checksum"}`,
      );
    return text;
  }
}

/** Splits `record` into messages without verifying its checksum. The position is that of its last message. */
function splitRecord([sequence, noticeNumber]: MessagePosition, record: string): StoredMessage[] {
  const texts = record.slice(CHECKSUM_LENGTH).split("\n");
  return texts.map((text, index) => ({ position: [sequence, noticeNumber - (texts.length - 1 - index)], text }));
}

function describeMessageAfter(position: MessagePosition): string {
  return isLater(position, [0, 0])
    ? `the stored message after ${formatMessageId(position)}`
    : "the first stored message";
}
