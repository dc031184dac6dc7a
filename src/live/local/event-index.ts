import { hash } from "node:crypto";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Database, open } from "lmdb";
import type { EventIdentity } from "../protocol/incoming.js";
import { type EventIndex, formatEventKey, MemoryEventIndex, UNKNOWN_DIGEST } from "../site/event-index.js";
import type { JournalEntry } from "../site/journal.js";
import { addChecksum, verifyChecksum } from "./checksum.js";

/** LMDB limits keys to 1,978 bytes, and a UTF-16 code unit encodes to at most 3 bytes. */
const MAX_PLAIN_KEY_LENGTH = 600;
const MAX_SCRATCH_PENDING_KEYS = 10_000;

/** Short keys are not hashed, so that consecutive ids share B-tree pages and a commit writes few of them. */
function encodeKey(key: string): string {
  return key.length <= MAX_PLAIN_KEY_LENGTH ? key : hash("sha256", key, "base64url");
}

/** An event index in an LMDB table. Only uncommitted keys are held in memory. */
export class StoredEventIndex implements EventIndex {
  protected pendingIndex = new MemoryEventIndex();
  /** The digests of the commit in progress. */
  private committingDigests?: ReadonlyMap<string, string>;

  constructor(protected readonly table: Database<string, string>) {}

  getDigest(site: string, event: EventIdentity): string | undefined {
    const key = formatEventKey(site, event);
    return this.pendingIndex.digests.get(key) ?? this.committingDigests?.get(key) ?? this.getStoredDigest(key);
  }

  getStoredDigest(key: string): string | undefined {
    const storedKey = encodeKey(key);
    const record = this.table.get(storedKey);
    // If only the digest is corrupt, the key still proves that the event was accepted.
    return record === undefined ? undefined : (verifyChecksum(storedKey, record) ?? UNKNOWN_DIGEST);
  }

  addEntries(site: string, entries: readonly JournalEntry[]): void {
    this.pendingIndex.addEntries(site, entries);
  }

  /** Writes `digests` to the table. The caller must have a write transaction open. */
  putDigests(digests: Iterable<[key: string, digest: string]>): void {
    for (const [key, digest] of digests) {
      const storedKey = encodeKey(key);
      this.table.put(storedKey, addChecksum(storedKey, digest));
    }
  }

  /** Returns the digests added since the last call. They stay visible until `endCommit`, which must precede the next call. */
  beginCommit(): ReadonlyMap<string, string> {
    this.committingDigests = this.pendingIndex.digests;
    this.pendingIndex = new MemoryEventIndex();
    return this.committingDigests;
  }

  /** Frees the digests of `beginCommit` after their transaction has committed. */
  endCommit(): void {
    this.committingDigests = undefined;
  }
}

/** An index in a temporary file, for a journal that is stored elsewhere. The caller rebuilds it with `addEntries`. */
export class ScratchEventIndex extends StoredEventIndex {
  constructor() {
    // The open file remains usable after its directory is removed, so even SIGKILL leaves no file on disk.
    using directory = mkdtempDisposableSync(join(tmpdir(), "sortie-events-"));
    super(open<string, string>({ path: join(directory.path, "events.mdb"), encoding: "string", noSync: true }));
  }

  override addEntries(site: string, entries: readonly JournalEntry[]): void {
    super.addEntries(site, entries);
    const { digests } = this.pendingIndex;
    if (digests.size < MAX_SCRATCH_PENDING_KEYS) return;
    this.table.transactionSync(() => this.putDigests(digests));
    digests.clear();
  }

  close(): Promise<void> {
    return this.table.close();
  }
}
