import type { EventIdentity } from "../protocol/incoming.js";
import type { JournalEntry } from "./journal.js";

/** The digest of an event that was stored in format 1, or whose digest is corrupt. It matches any content. */
export const UNKNOWN_DIGEST = "";

/** Maps each event in the sites' journals to the digest of its content. */
export interface EventIndex {
  /** Returns undefined unless `site` has accepted an event with this `source` and `id`. */
  getDigest(site: string, event: EventIdentity): string | undefined;
  /** Indexes the events among `entries`. They are visible at once, before they are durable. */
  addEntries(site: string, entries: readonly JournalEntry[]): void;
}

export function formatEventKey(site: string, { source, id }: EventIdentity): string {
  return JSON.stringify([site, source, id]);
}

/** Returns the key and digest of each event among `entries`. Decisions and timer entries are not events. */
export function listEventDigests(site: string, entries: readonly JournalEntry[]): [key: string, digest: string][] {
  const digests: [string, string][] = [];
  for (const entry of entries) {
    if (entry.type !== "decided" && entry.cause !== undefined)
      digests.push([formatEventKey(site, entry.cause), entry.digest ?? UNKNOWN_DIGEST]);
  }
  return digests;
}

/** An in-memory event index, used for the uncommitted part of a `StoredEventIndex`. */
export class MemoryEventIndex implements EventIndex {
  readonly digests = new Map<string, string>();

  getDigest(site: string, event: EventIdentity): string | undefined {
    return this.digests.get(formatEventKey(site, event));
  }

  addEntries(site: string, entries: readonly JournalEntry[]): void {
    for (const [key, digest] of listEventDigests(site, entries)) this.digests.set(key, digest);
  }
}
