import { randomBytes } from "node:crypto";
import { runInSlices, type Task } from "../core/tasks.js";
import { formatMessage, formatMessageId, type MessagePayload, type MessagePosition } from "./protocol/outgoing.js";
import type { JournalEntry } from "./site/journal.js";
import type { Site } from "./site/site.js";

/** An encoded message of a site, queued for delivery. */
export interface Output {
  readonly site: string;
  readonly type: MessagePayload["type"];
  /** The CloudEvent as JSON. */
  readonly text: string;
  /** Set only for dispatches and notices, which are stored. */
  readonly position?: MessagePosition;
  /** If set, the only recipient of the output. Other outputs go to all subscribers of the site. */
  readonly reply?: (output: Output) => void;
}

/**
 * The entries and outputs since the previous commit. Each site's committed state matches its `entries` only until the
 * `CommitWriter` first awaits.
 */
export interface Commit {
  readonly sites: Map<string, { readonly site: Site; readonly entries: JournalEntry[] }>;
  readonly outputs: Output[];
}

/** Writes `commit` atomically, and resolves once it is durable. */
export type CommitWriter = (commit: Commit) => Promise<void>;

const OUTPUTS_PER_SLICE = 500;
const INSTANCE_ID = randomBytes(6).toString("base64url");
let transientMessageCount = 0;

/**
 * Defers messages until the journal entries that they depend on are durable. Entries and outputs that accumulate during
 * a write form the next commit (group commit).
 */
export class Outbox {
  private pendingCommit?: Commit & { readonly callbacks: (() => void)[] };
  private isWriting = false;

  /** @param onFailure is called if a write fails. The outbox then stops writing and delivering. */
  constructor(
    private readonly writeCommit: CommitWriter,
    private readonly deliverOutputs: (outputs: readonly Output[]) => void,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  recordEntries(siteName: string, site: Site, entries: readonly JournalEntry[]): void {
    const { sites } = this.getPendingCommit();
    const siteChanges = sites.get(siteName) ?? { site, entries: [] };
    for (const entry of entries) siteChanges.entries.push(entry);
    sites.set(siteName, siteChanges);
  }

  send(site: string, payload: MessagePayload & { position?: MessagePosition }, reply?: Output["reply"]): void {
    this.append(this.encode(site, payload, reply));
  }

  /** Formats a message without queuing it. */
  encode(site: string, payload: MessagePayload & { position?: MessagePosition }, reply?: Output["reply"]): Output {
    const { type, position } = payload;
    const text = formatMessage(
      site,
      position === undefined ? `${INSTANCE_ID}-${++transientMessageCount}` : formatMessageId(position),
      payload,
    );
    return { site, type, text, position, reply };
  }

  append(output: Output): void {
    this.getPendingCommit().outputs.push(output);
  }

  /** Calls `callback` once all currently queued entries and outputs have been written and delivered. */
  afterFlush(callback: () => void): void {
    if (this.isWriting) this.getPendingCommit().callbacks.push(callback);
    else callback();
  }

  private getPendingCommit() {
    this.pendingCommit ??= { sites: new Map(), outputs: [], callbacks: [] };
    if (!this.isWriting) setImmediate(() => this.flush().catch(this.onFailure));
    this.isWriting = true;
    return this.pendingCommit;
  }

  private *deliverInSlices(outputs: readonly Output[]): Task<void> {
    for (let startIndex = 0; startIndex < outputs.length; startIndex += OUTPUTS_PER_SLICE) {
      this.deliverOutputs(outputs.slice(startIndex, startIndex + OUTPUTS_PER_SLICE));
      yield;
    }
  }

  private async flush(): Promise<void> {
    for (let commit = this.pendingCommit; commit !== undefined; commit = this.pendingCommit) {
      this.pendingCommit = undefined;
      if (commit.sites.size > 0 || commit.outputs.length > 0) await this.writeCommit(commit);
      if (commit.outputs.length <= OUTPUTS_PER_SLICE) this.deliverOutputs(commit.outputs);
      else await runInSlices(this.deliverInSlices(commit.outputs));
      for (const callback of commit.callbacks) callback();
    }
    this.isWriting = false;
  }
}
