import type { Logger } from "pino";
import { getClockMs } from "../../core/budget.js";
import { InputError, quoteValue } from "../../core/errors.js";
import { encodeJson, encodeJsonInSlices } from "../../core/json-slices.js";
import { runInSlices } from "../../core/tasks.js";
import type { StoredMessage } from "../backend.js";
import type { Commit, Output } from "../outbox.js";
import type { MessagePosition } from "../protocol/outgoing.js";
import type { JournalEntry } from "../site/journal.js";
import type { Site } from "../site/site.js";
import { createSnapshot, foldEntries, isSnapshotDue, restoreSite } from "../site/snapshot.js";
import { StoredEventIndex } from "./event-index.js";
import { CorruptionError, EMPTY_HEAD, JournalFile } from "./journal-file.js";
import { migrateFormat1 } from "./migration.js";

/**
 * On a fast disk, passing a small commit to LMDB's writer thread has more latency and jitter than committing inline.
 */
const INLINE_COMMIT_LIMITS = { maxOutputs: 32, maxCharacters: 2 ** 18, maxMeanCommitMs: 2 };
/** Bounds the memory of a recovery without a snapshot. */
const MAX_ENTRIES_PER_REPLAY = 10_000;
/**
 * A transaction's puts cannot be sliced, so the notices of a larger commit share records. Corruption of a record loses
 * all its notices.
 */
const TARGET_RECORDS_PER_COMMIT = 2000;

/** A site's journal length, the number of entries that its snapshot covers, and the position of its last message. */
interface JournalExtent {
  entryCount: number;
  snapshotEntryCount: number;
  position: MessagePosition;
}

/** Groups the dispatches and notices among `outputs` into records. */
function groupMessages(outputs: readonly Output[]): { site: string; messages: StoredMessage[] }[] {
  const maxMessageCount = Math.ceil(outputs.length / TARGET_RECORDS_PER_COMMIT);
  const records: ReturnType<typeof groupMessages> = [];
  for (const { site, position, text } of outputs) {
    if (position === undefined) continue;
    const lastRecord = records.at(-1);
    const continuesNotices = lastRecord?.site === site && lastRecord.messages[0].position[1] > 0 && position[1] > 0;
    if (continuesNotices && lastRecord.messages.length < maxMessageCount) lastRecord.messages.push({ position, text });
    else records.push({ site, messages: [{ position, text }] });
  }
  return records;
}

/** The embedded store: recovers sites from one LMDB file, and writes their commits to it. */
export class LocalStore {
  readonly file: JournalFile;
  readonly eventIndex: StoredEventIndex;
  private readonly extentsBySite = new Map<string, JournalExtent>();
  /** Encoded snapshots by site, which the next commit writes. */
  private readonly encodedSnapshots = new Map<string, string>();
  /** The exponential moving average of the commit duration. */
  private meanCommitMs = 0;

  constructor(directory: string, readOnly = false) {
    try {
      this.file = new JournalFile(directory, readOnly);
    } catch (error) {
      if (error instanceof InputError) throw error;
      throw new InputError(`journal.mdb cannot be opened: ${(error as Error).message}`, directory);
    }
    this.eventIndex = new StoredEventIndex(this.file.events);
    if (readOnly || this.file.format !== 1) return;
    try {
      migrateFormat1(this.file, this.eventIndex);
    } catch (error) {
      throw new InputError(
        `the journal cannot be converted to format 2, and is unchanged: ${(error as Error).message}`,
        directory,
      );
    }
  }

  readSiteNames(): string[] {
    return this.file.readSiteNames();
  }

  readEntries(siteName: string): Generator<JournalEntry> {
    return this.file.readEntries(siteName);
  }

  /** Restores each site from its snapshot and the later entries. `damagedSites` maps each failure to its message. */
  recoverSites(log: Logger): { sites: Map<string, Site>; damagedSites: Map<string, string> } {
    const sites = new Map<string, Site>();
    const damagedSites = new Map<string, string>();
    for (const siteName of this.readSiteNames()) {
      try {
        sites.set(siteName, this.recoverSite(siteName, log));
      } catch (error) {
        const { message } = error as Error;
        damagedSites.set(
          siteName,
          error instanceof CorruptionError
            ? message
            : `site ${quoteValue(siteName)}: its journal cannot be applied: ${message}`,
        );
      }
    }
    return { sites, damagedSites };
  }

  /**
   * Encodes the commit synchronously, and returns a function that writes it and may be retried after a failure.
   * `eventIndex` must contain the commit's entries, and no later ones.
   */
  prepareCommit({ sites, outputs }: Commit): () => Promise<unknown> {
    const { file, eventIndex } = this;
    const putOperations: (() => void)[] = [];
    let characterCount = 0;
    for (const [siteName, text] of this.encodedSnapshots) {
      putOperations.push(() => file.putSnapshot(siteName, text));
      characterCount += text.length;
    }
    this.encodedSnapshots.clear();

    const changedExtents = new Map<string, JournalExtent>();
    const markExtentChanged = (siteName: string) => {
      const extent = this.extentsBySite.getOrInsertComputed(siteName, () => ({ ...EMPTY_HEAD, snapshotEntryCount: 0 }));
      changedExtents.set(siteName, extent);
      return extent;
    };
    for (const [siteName, { site, entries }] of sites) {
      const extent = markExtentChanged(siteName);
      const [index, text] = [extent.entryCount, encodeJson(entries)];
      if (index === 0) putOperations.push(() => file.putSiteName(siteName));
      putOperations.push(() => file.putEntryBatch(siteName, index, text));
      characterCount += text.length;
      extent.entryCount += entries.length;
      if (isSnapshotDue(extent.entryCount - extent.snapshotEntryCount, [site]))
        this.startSnapshot(siteName, site, extent);
    }
    for (const { site, messages } of groupMessages(outputs)) {
      const extent = markExtentChanged(site);
      const previousPosition = extent.position;
      putOperations.push(() => file.putMessages(site, messages, previousPosition));
      extent.position = messages[messages.length - 1].position;
    }
    for (const [siteName, { entryCount, position }] of changedExtents)
      putOperations.push(() => file.putHead(siteName, { entryCount, position }));
    if (putOperations.length === 0) return async () => {};

    const digests = eventIndex.beginCommit();
    const applyPuts = () => {
      for (const putOperation of putOperations) putOperation();
      eventIndex.putDigests(digests);
    };
    const isSmall =
      outputs.length <= INLINE_COMMIT_LIMITS.maxOutputs && characterCount <= INLINE_COMMIT_LIMITS.maxCharacters;
    return async () => {
      const startMs = getClockMs();
      if (isSmall && this.meanCommitMs < INLINE_COMMIT_LIMITS.maxMeanCommitMs) file.root.transactionSync(applyPuts);
      // LMDB reports the cause in a second promise, `commitError`.
      else await file.root.batch(applyPuts).catch(async (error) => Promise.reject((await error.commitError) ?? error));
      eventIndex.endCommit();
      this.meanCommitMs += (getClockMs() - startMs - this.meanCommitMs) / 8;
    };
  }

  close(): Promise<void> {
    return this.file.root.close();
  }

  private recoverSite(siteName: string, log: Logger): Site {
    const storedSnapshot = this.file.readSnapshot(siteName);
    if (storedSnapshot === "damaged")
      log.warn({ site: siteName }, "the snapshot is damaged; rebuilding the site from its entries");
    const { covered: snapshotEntryCount = 0, snapshot } = typeof storedSnapshot === "object" ? storedSnapshot : {};
    let site = snapshot && restoreSite(snapshot);
    const entries: JournalEntry[] = [];
    for (const entry of this.file.readEntries(siteName, snapshotEntryCount))
      if (entries.push(entry) === MAX_ENTRIES_PER_REPLAY) site = foldEntries(site, entries.splice(0)).site;
    site = foldEntries(site, entries).site;
    const extent = { ...this.file.readHead(siteName), snapshotEntryCount };
    this.extentsBySite.set(siteName, extent);
    if (storedSnapshot === "damaged") this.startSnapshot(siteName, site, extent);
    return site;
  }

  /** Encodes a snapshot in slices for a later commit to write, so that no acknowledgement waits for the encoding. */
  private startSnapshot(siteName: string, site: Site, extent: JournalExtent): void {
    extent.snapshotEntryCount = extent.entryCount;
    const encodingTask = encodeJsonInSlices({ covered: extent.snapshotEntryCount, snapshot: createSnapshot(site) });
    runInSlices(encodingTask).then((text) => this.encodedSnapshots.set(siteName, text));
  }
}
