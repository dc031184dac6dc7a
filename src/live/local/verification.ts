import type { Logger } from "pino";
import { parseJsonInSlices } from "../../core/json-slices.js";
import type { Task } from "../../core/tasks.js";
import { isLater } from "../protocol/cursor.js";
import type { MessagePosition } from "../protocol/outgoing.js";
import { listEventDigests } from "../site/event-index.js";
import type { JournalEntry } from "../site/journal.js";
import { verifyChecksum } from "./checksum.js";
import { CorruptionError, type JournalFile } from "./journal-file.js";
import type { LocalStore } from "./store.js";

const PAGE_SIZE = 200;

/**
 * Verifies the records that recovery does not read: the entries that snapshots cover, the stored messages and the event
 * index. A corrupt index is rebuilt from the entries. The sites keep running, since their state does not depend on
 * these records.
 */
export function* verifyJournal(
  { file, eventIndex }: LocalStore,
  sites: readonly string[],
  reportDamage: (site: string, reason: string) => void,
  log: Logger,
): Task {
  const damagedKeys = yield* findDamagedEventKeys(file);
  if (damagedKeys.length > 0) log.warn("the event index is damaged; rebuilding it from the entries");
  const repairIndex = (site: string, entries: readonly JournalEntry[]) => {
    const lostDigests = listEventDigests(site, entries).filter(
      ([key, digest]) => eventIndex.getStoredDigest(key) !== digest,
    );
    if (lostDigests.length > 0) file.root.transactionSync(() => eventIndex.putDigests(lostDigests));
  };
  for (const site of sites) {
    try {
      const head = file.readHead(site);
      for (let index = 0; index < head.entryCount;) {
        const entries = (yield* parseJsonInSlices(Buffer.from(file.readEntryBatch(site, index)))) as JournalEntry[];
        index += entries.length;
        if (damagedKeys.length > 0) repairIndex(site, entries);
        yield;
      }
      for (let position: MessagePosition = [0, 0]; isLater(head.position, position);) {
        const page = file.readMessages(site, position, PAGE_SIZE);
        position = page[page.length - 1].position;
        yield;
      }
    } catch (error) {
      if (!(error instanceof CorruptionError)) throw error;
      reportDamage(site, error.message);
    }
  }
  for (const key of damagedKeys)
    if (verifyChecksum(key, file.events.get(key)) === undefined) file.events.removeSync(key);
  log.debug("the journal has been verified");
}

function* findDamagedEventKeys({ events }: JournalFile): Task<string[]> {
  const damagedKeys: string[] = [];
  // With `snapshot: false` the iterator does not pin a read transaction, which would make the file grow.
  for (const { key, value } of events.getRange({ snapshot: false })) {
    if (verifyChecksum(String(key), value) === undefined) damagedKeys.push(key);
    yield;
  }
  return damagedKeys;
}
