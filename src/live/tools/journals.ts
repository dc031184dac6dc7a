import type { KafkaSettings } from "../kafka/cluster.js";
import type { JournalEntry } from "../site/journal.js";

/** Read-only access to the journals of a service's sites. The service may be running. */
export interface JournalReader {
  readonly names: readonly string[];
  getEntries(site: string): Iterable<JournalEntry>;
  close(): unknown;
}

export async function openLocalJournals(directory: string): Promise<JournalReader> {
  const store = new (await import("../local/store.js")).LocalStore(directory, true);
  return { names: store.readSiteNames(), getEntries: (site) => store.readEntries(site), close: () => store.close() };
}

/**
 * Reads the journals from Kafka.
 * @param selectedSite if set, only this site's entries are loaded.
 */
export async function openKafkaJournals(settings: KafkaSettings, selectedSite?: string): Promise<JournalReader> {
  const { readSiteHistories } = await import("../kafka/history.js");
  return { ...(await readSiteHistories(settings, selectedSite)), close() {} };
}
