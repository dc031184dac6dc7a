import FastPriorityQueue from "fastpriorityqueue";
import type { Work } from "../../core/contracts.js";
import type { WorkEntry } from "../../problems/scenario.js";

export interface OpenWorkRecord {
  readonly entry: WorkEntry;
  readonly workItem: Work;
  /** Whether a `sortie.work.unassigned` notice has been sent for the work item. */
  readonly isUnassigned: boolean;
  /** Set while the work item is held until its release. It breaks ties between equal releases. */
  readonly holdIndex?: number;
}

const compareReleases = (first: OpenWorkRecord, second: OpenWorkRecord) =>
  first.workItem.release - second.workItem.release || (first.holdIndex as number) - (second.holdIndex as number);

/** A site's open work by id, with a queue of the unreleased items. Changes since `beginTransaction` can be undone. */
export class OpenWorkIndex {
  private recordsById = new Map<string, OpenWorkRecord>();
  /** A record that is no longer in `recordsById` is stale, and is removed when it reaches the top. */
  private readonly releaseQueue = new FastPriorityQueue<OpenWorkRecord>(
    (first, second) => compareReleases(first, second) < 0,
  );
  private holdCount = 0;
  private undoLog?: [string, OpenWorkRecord | undefined][];

  get size(): number {
    return this.recordsById.size;
  }

  /** The unreleased work items, sorted by release. It scans all open work. */
  get heldWorkItems(): readonly Work[] {
    return this.getHeldRecords()
      .sort(compareReleases)
      .map(({ workItem }) => workItem);
  }

  /** The earliest release of held work, or Infinity. */
  get nextRelease(): number {
    const { releaseQueue } = this;
    for (let topRecord = releaseQueue.peek(); topRecord !== undefined; topRecord = releaseQueue.peek()) {
      if (this.recordsById.get(topRecord.workItem.id) === topRecord) return topRecord.workItem.release;
      releaseQueue.poll();
    }
    return Infinity;
  }

  listRecords(): OpenWorkRecord[] {
    return [...this.recordsById.values()];
  }

  get(id: string): OpenWorkRecord | undefined {
    return this.recordsById.get(id);
  }

  set(id: string, record: OpenWorkRecord | undefined): void {
    this.undoLog?.push([id, this.recordsById.get(id)]);
    if (record === undefined) this.recordsById.delete(id);
    else this.recordsById.set(id, record);
    if (record?.holdIndex !== undefined) this.releaseQueue.add(record);
  }

  /** Holds each of `workItems` until its release. They must already be in the index. */
  hold(workItems: readonly Work[]): void {
    for (const { id } of workItems) {
      const record = this.get(id) as OpenWorkRecord;
      this.set(id, {
        entry: record.entry,
        workItem: record.workItem,
        isUnassigned: record.isUnassigned,
        holdIndex: this.holdCount++,
      });
    }
    // Stale records with a distant release would otherwise accumulate.
    if (this.releaseQueue.size > 2 * this.size + 1000) this.releaseQueue.heapify(this.getHeldRecords());
  }

  /**
   * Releases and returns the work item whose release is `nextRelease`. The caller must first check that it is finite.
   */
  releaseNext(): Work {
    const { entry, workItem, isUnassigned } = this.releaseQueue.poll() as OpenWorkRecord;
    this.set(workItem.id, { entry, workItem, isUnassigned });
    return workItem;
  }

  /** Removes the work item `id` if it is held, and returns whether it was. */
  removeIfHeld(id: string): boolean {
    if (this.get(id)?.holdIndex === undefined) return false;
    this.set(id, undefined);
    return true;
  }

  beginTransaction(): void {
    this.undoLog = [];
  }

  endTransaction(shouldCommit: boolean): void {
    const { undoLog = [] } = this;
    this.undoLog = undefined;
    if (!shouldCommit) for (const [id, record] of undoLog.toReversed()) this.set(id, record);
  }

  /** Returns a read-only copy without the changes since `beginTransaction`. */
  copyCommitted(): Pick<OpenWorkIndex, "listRecords" | "heldWorkItems"> {
    const copy = new OpenWorkIndex();
    copy.recordsById = new Map(this.recordsById);
    copy.undoLog = this.undoLog;
    copy.endTransaction(false);
    return copy;
  }

  private getHeldRecords(): OpenWorkRecord[] {
    return this.listRecords().filter(({ holdIndex }) => holdIndex !== undefined);
  }
}
