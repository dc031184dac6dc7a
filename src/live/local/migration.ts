import { listEventDigests } from "../site/event-index.js";
import { JOURNAL_FORMAT, type JournalEntry } from "../site/journal.js";
import type { StoredEventIndex } from "./event-index.js";
import { EMPTY_HEAD, HEAD_INDEX, type JournalFile } from "./journal-file.js";

/** Returns undefined for text that is not JSON. */
function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Migrates a journal from format 1 in one transaction: adds checksums and heads, and indexes its events. A record that
 * is already corrupt gets no checksum, so reading it fails.
 */
export function migrateFormat1(file: JournalFile, eventIndex: StoredEventIndex): void {
  file.root.transactionSync(() => {
    for (const site of file.readSiteNames()) {
      let { entryCount, position: previousPosition } = EMPTY_HEAD;
      const range = { start: [site, 0], end: [site, HEAD_INDEX] };
      for (const { key, value } of file.journal.getRange(range)) {
        const entries = tryParseJson(value) as JournalEntry[] | undefined;
        entryCount = key[1] + (entries?.length ?? 1);
        if (entries === undefined) continue;
        file.putEntryBatch(site, key[1], value);
        eventIndex.putDigests(listEventDigests(site, entries));
      }
      for (const { key, value: text } of file.messages.getRange(range)) {
        const position = [key[1], key[2]] as const;
        if (tryParseJson(text) !== undefined) file.putMessages(site, [{ position, text }], previousPosition);
        previousPosition = position;
      }
      const snapshot = file.snapshots.get(site) as string;
      if (tryParseJson(snapshot) !== undefined) file.putSnapshot(site, snapshot);
      file.putHead(site, { entryCount, position: previousPosition });
      file.putSiteName(site);
    }
    file.metadata.put("format", String(JOURNAL_FORMAT));
  });
  file.format = JOURNAL_FORMAT;
}
