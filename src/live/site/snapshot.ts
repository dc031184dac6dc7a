import type { AnyState } from "../../agents/domains.js";
import type { Work } from "../../core/contracts.js";
import { sum } from "../../core/lists.js";
import type { WorkEntry } from "../../problems/scenario.js";
import type { Cause, JournalEntry, OpenEntry } from "./journal.js";
import { type OutgoingMessage, Site } from "./site.js";

/**
 * A site as plain JSON, so that recovery need not replay its journal from the start. Its keys are part of the journal
 * format, and must not be renamed.
 */
export interface Snapshot {
  readonly opened: OpenEntry;
  readonly progress: {
    readonly sequence: number;
    readonly notices: number;
    readonly cause: Cause;
    readonly undecided: boolean;
    readonly wakeAt?: number;
  };
  readonly now: number;
  readonly lastEventAt: number;
  readonly work: readonly { readonly entry: WorkEntry; readonly announced: boolean }[];
  readonly waiting: readonly string[];
  readonly held: readonly string[];
  readonly resources: unknown;
}

const ENTRIES_BETWEEN_SNAPSHOTS = 10_000;

/** Returns whether `newEntryCount` entries warrant a snapshot, which must cost no more than those entries. */
export function isSnapshotDue(newEntryCount: number, sites: readonly Site[]): boolean {
  const estimateSnapshotSize = ({ openWork, openEntry: { scenario } }: Site) =>
    openWork.size +
    (scenario.kind === "routing" && scenario.travel.metric === "matrix" ? scenario.travel.places.length ** 2 / 20 : 0);
  return newEntryCount >= ENTRIES_BETWEEN_SNAPSHOTS && newEntryCount >= sum(sites, estimateSnapshotSize);
}

/** Returns a snapshot without the changes of an open transaction. It shares no mutable data with `site`. */
export function createSnapshot(site: Site): Snapshot {
  const { openEntry, adapter } = site;
  const { progress, state, openWork } = site.getCommitted();
  return {
    opened: openEntry,
    progress: {
      sequence: progress.sequence,
      notices: progress.noticeCount,
      cause: progress.cause,
      undecided: progress.isDecisionPending,
      wakeAt: progress.wakeAt,
    },
    now: state.now,
    lastEventAt: state.lastEventAt,
    work: openWork.listRecords().map(({ entry, isUnassigned }) => ({ entry, announced: isUnassigned })),
    waiting: state.waiting.map(({ id }) => id),
    held: openWork.heldWorkItems.map(({ id }) => id),
    resources: adapter.saveResources(state),
  };
}

export function restoreSite(snapshot: Snapshot): Site {
  const site = new Site(snapshot.opened);
  const { state, openWork, domain } = site;
  const getWorkItem = (id: string) => openWork.get(id)?.workItem as Work;
  for (const { entry, announced: isUnassigned } of snapshot.work)
    openWork.set(entry.id, { entry, workItem: domain.createWorkItem(state, entry), isUnassigned });
  state.advanceTo(snapshot.now);
  for (const id of snapshot.waiting) state.apply({ type: "arrived", at: state.now, workItem: getWorkItem(id) });
  openWork.hold(snapshot.held.map(getWorkItem));
  site.adapter.restoreResources(state, snapshot.resources, getWorkItem);
  const mutableState: { -readonly [Key in keyof AnyState]: AnyState[Key] } = state;
  mutableState.lastEventAt = snapshot.lastEventAt;
  const { progress } = snapshot;
  site.progress = {
    sequence: progress.sequence,
    noticeCount: progress.notices,
    cause: progress.cause,
    isDecisionPending: progress.undecided,
    wakeAt: progress.wakeAt,
  };
  return site;
}

/** Applies consecutive journal entries to `site`. If `site` is undefined, `entries[0]` must be the `OpenEntry`. */
export function foldEntries(
  site: Site | undefined,
  entries: readonly JournalEntry[],
): { site: Site; outgoingMessages: OutgoingMessage[] } {
  const targetSite = site ?? new Site(entries[0] as OpenEntry);
  return { site: targetSite, outgoingMessages: targetSite.apply(entries.filter((entry) => entry.type !== "opened")) };
}
