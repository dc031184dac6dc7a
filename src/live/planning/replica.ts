import { encodeJson, encodeJsonInSlices } from "../../core/json-slices.js";
import { runInSlices } from "../../core/tasks.js";
import type { JournalEntry } from "../site/journal.js";
import type { Site } from "../site/site.js";
import { createSnapshot } from "../site/snapshot.js";
import type { CompletionStatus, PlannerClient, PlannerWorker, PlanOutcome } from "./planner-worker.js";
import type { PlannerRequest } from "./worker.js";

/** Maximum journal entries buffered before they are sent to the planner worker without a plan request. */
const FLUSH_ENTRY_COUNT = 500;
/** If more entries than this accumulate while the worker is blocked, a snapshot replaces them. */
const MAX_BUFFERED_ENTRIES = 5000;

export interface ReplicaOptions {
  /** The name of a rule that plans instead of the worker's policy. */
  readonly rule?: string;
  readonly onCompletion?: (completion: CompletionStatus) => void;
}

/** The handle of a site's copy in a worker thread, which it updates from the journal entries. */
export class Replica implements PlannerClient {
  private generation = -1;
  /** The entry batches that the copy has not received. Undefined if it must be rebuilt from a snapshot. */
  private unsentEntries: (readonly JournalEntry[])[] | undefined;
  private unsentEntryCount = 0;
  private isUpdateQueued = false;

  constructor(
    private readonly worker: PlannerWorker,
    readonly siteName: string,
    private readonly site: Site,
    private readonly options: ReplicaOptions,
  ) {
    worker.siteCount++;
  }

  onEntries(entries: readonly JournalEntry[]): void {
    const isNew = entries[0]?.type === "opened";
    if (isNew) [this.generation, this.unsentEntries] = [this.worker.generation, []];
    if (this.unsentEntryCount > MAX_BUFFERED_ENTRIES && this.isUpdateQueued) this.unsentEntries = undefined;
    if (this.unsentEntries === undefined) return;
    this.unsentEntries.push(entries);
    this.unsentEntryCount += entries.length;
    if (this.isUpdateQueued || !(isNew || this.unsentEntryCount >= FLUSH_ENTRY_COUNT)) return;
    this.isUpdateQueued = true;
    this.worker.sendUpdate(this);
  }

  requestPlan(): Promise<PlanOutcome> {
    return this.worker.requestPlan(this);
  }

  /** Frees the copy in the thread. */
  release(): void {
    const { worker, siteName } = this;
    worker.siteCount--;
    worker.sendUpdate({ siteName, createRequest: () => ({ site: siteName, isReleased: true }) });
  }

  onCompletion(completion: CompletionStatus): void {
    this.options.onCompletion?.(completion);
  }

  createRequest(): PlannerRequest | Promise<PlannerRequest> {
    const request = { site: this.siteName, rule: this.options.rule };
    const unsentEntries = this.generation === this.worker.generation ? this.unsentEntries : undefined;
    this.generation = this.worker.generation;
    this.unsentEntries = [];
    this.unsentEntryCount = 0;
    this.isUpdateQueued = false;
    if (unsentEntries !== undefined) return { ...request, entries: encodeJson(unsentEntries.flat()) };
    return runInSlices(encodeJsonInSlices(createSnapshot(this.site))).then((snapshot) => ({ ...request, snapshot }));
  }
}
