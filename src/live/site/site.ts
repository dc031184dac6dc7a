import { type AnyDomain, type AnyState, DOMAINS } from "../../agents/domains.js";
import type { RemovalListener, UnassignedReason, Work } from "../../core/contracts.js";
import { InputError, quoteValue } from "../../core/errors.js";
import { runToCompletion, type Task } from "../../core/tasks.js";
import type { MachinesState } from "../../problems/machines/state.js";
import { RoutingState } from "../../problems/routing/state.js";
import type { WorkEntry } from "../../problems/scenario.js";
import type { MessagePayload, MessagePosition } from "../protocol/outgoing.js";
import type { SiteAdapter } from "./adapter.js";
import type { Cause, DecisionEntry, EventEntry, OpenEntry } from "./journal.js";
import { machinesAdapter } from "./machines.js";
import { OpenWorkIndex, type OpenWorkRecord } from "./open-work-index.js";
import { routingAdapter } from "./routing.js";

const ADAPTERS = { machines: machinesAdapter, routing: routingAdapter } as unknown as Record<string, SiteAdapter>;
/** Maximum waiting work items that `notifyStalledWork` processes between two yields. */
const NOTICES_PER_STEP = 250;

/** A dispatch or a notice. These messages are stored, so that a client can resume. */
export type OutgoingMessage = MessagePayload<"sortie.dispatch" | "sortie.work.unassigned" | "sortie.route.changed"> & {
  position: MessagePosition;
};

/** The state of a site other than its work and resources. `createSnapshot` serializes it. */
export interface SiteProgress {
  sequence: number;
  noticeCount: number;
  /** The last applied event. */
  cause: Cause;
  /** Whether an event has been applied since the last plan was requested. */
  isDecisionPending: boolean;
  /** The time until which the last plan waits. */
  wakeAt?: number;
}

/** One live site: the simulator's state, with transactions, open work and messages. It has no clock, policy or I/O. */
export class Site {
  readonly domain: AnyDomain;
  readonly adapter: SiteAdapter;
  readonly state: AnyState;
  readonly openWork = new OpenWorkIndex();
  progress: SiteProgress;
  /** Called with each work item at its release. */
  onRelease?: (workItem: Work) => void;
  onCompleted?: (workItem: Work) => void;
  /** The messages of the open transaction, or of the last one. */
  outgoingMessages: OutgoingMessage[] = [];
  readonly findWork = (id: string) => this.openWork.get(id)?.workItem;
  private completedWorkItems: Work[] = [];
  private readonly checkpointState: AnyState;
  /** Set while a transaction is open. `rollBack` restores it together with `checkpointState`. */
  private checkpointProgress?: SiteProgress;
  private readonly removalListener: RemovalListener<Work> = {
    onCancelled: ({ id }) => this.openWork.set(id, undefined),
    onUnassigned: (workItem, reason) => this.notifyUnassigned(workItem, reason, false),
  };

  constructor(readonly openEntry: OpenEntry) {
    const { scenario, cause, at: time } = openEntry;
    this.domain = DOMAINS[scenario.kind];
    this.adapter = ADAPTERS[scenario.kind];
    this.state = this.domain.createState(scenario);
    // Only release 0.2.0 wrote no digest, and its journals must be replayed with its state transitions.
    if (this.state instanceof RoutingState) this.state.keepsIndirectStops = openEntry.digest !== undefined;
    this.state.advanceTo(time);
    this.checkpointState = this.state.copy();
    this.progress = { sequence: 0, noticeCount: 0, cause, isDecisionPending: false };
  }

  /** Equals `state.waiting.length`, but takes constant time. */
  get waitingCount(): number {
    return (this.state as MachinesState | RoutingState).waitingCount;
  }

  /** The time of the next decision point if no event arrives, or Infinity. */
  get wakeAt(): number {
    return Math.min(this.progress.wakeAt ?? Infinity, this.state.getNextChangeTime(), this.openWork.nextRelease);
  }

  /** Whether an entry of type `decided` is due. */
  get needsDecision(): boolean {
    return this.progress.isDecisionPending && (this.state.needsDecision() || this.isStalled());
  }

  /** The state without the changes of an open transaction. */
  get committedState(): AnyState {
    return this.checkpointProgress === undefined ? this.state : this.checkpointState;
  }

  /** Returns the site without the changes of an open transaction, for readers that do not wait for its commit. */
  getCommitted(): {
    state: AnyState;
    progress: SiteProgress;
    openWork: Pick<OpenWorkIndex, "listRecords" | "heldWorkItems">;
  } {
    if (this.checkpointProgress === undefined) return this;
    return { state: this.checkpointState, progress: this.checkpointProgress, openWork: this.openWork.copyCommitted() };
  }

  /**
   * Applies `entries` in one transaction, and returns their messages. The iterator advances only after the previous
   * entry has been applied.
   * @throws InputError for an invalid event, and PolicyError for an infeasible dispatch. No entry is applied then.
   */
  apply(entries: Iterable<EventEntry | DecisionEntry>): OutgoingMessage[] {
    this.begin();
    try {
      for (const entry of entries) runToCompletion(this.applyEntry(entry));
      this.commit();
    } finally {
      this.rollBack();
    }
    return this.outgoingMessages;
  }

  /** Applies a journal entry without the state copy of a transaction. If it throws, the site is unusable. */
  replayEntry(entry: EventEntry | DecisionEntry): OutgoingMessage[] {
    this.outgoingMessages = [];
    this.completedWorkItems = [];
    runToCompletion(this.applyEntry(entry));
    this.commit();
    return this.outgoingMessages;
  }

  /** Opens a transaction, which `commit` or `rollBack` ends. */
  begin(): void {
    this.checkpointState.copyFrom(this.state);
    this.openWork.beginTransaction();
    this.checkpointProgress = this.progress;
    this.progress = { ...this.progress };
    this.outgoingMessages = [];
    this.completedWorkItems = [];
  }

  /** Applies `entry` in the open transaction, which the caller must roll back if the task throws. */
  applyEntry(entry: EventEntry | DecisionEntry): Task {
    return entry.type === "decided" ? this.applyDecision(entry) : this.applyEvent(entry);
  }

  commit(): void {
    this.openWork.endTransaction(true);
    this.checkpointProgress = undefined;
    for (const workItem of this.completedWorkItems) this.onCompleted?.(workItem);
  }

  /** Reverts the open transaction. Has no effect if none is open. */
  rollBack(): void {
    if (this.checkpointProgress === undefined) return;
    this.state.copyFrom(this.checkpointState);
    this.openWork.endTransaction(false);
    this.progress = this.checkpointProgress;
    this.checkpointProgress = undefined;
  }

  private *applyEvent(entry: EventEntry): Task {
    const { state, openWork, removalListener, adapter, progress } = this;
    const { at: time, cause = progress.cause } = entry;
    progress.cause = cause;
    progress.isDecisionPending = true;
    progress.wakeAt = undefined;
    if (state instanceof RoutingState) yield* this.expireOrders(state, time);
    else state.advanceTo(time, removalListener);
    while (openWork.nextRelease <= time) {
      this.releaseWorkItem(openWork.releaseNext());
      yield;
    }
    if (entry.type === "advanced") return;
    if (entry.type === "arrived") {
      yield* this.addWorkEntries(entry.work);
      return;
    }

    const workLabel = adapter.kind === "machines" ? "job" : "order";
    if (!("unit" in entry) && openWork.get(entry.id) === undefined)
      throw new InputError(`no open ${workLabel} has the id ${quoteValue(entry.id)}`);
    if (entry.type === "cancelled" && openWork.removeIfHeld(entry.id)) return;
    const errorMessage = adapter.validateEvent(state, entry);
    if (errorMessage !== undefined) throw new InputError(errorMessage);
    const getChangedRoutes = adapter.watchRoutes(state);
    state.apply(entry, removalListener);
    if (entry.type === "completed") {
      this.completedWorkItems.push((openWork.get(entry.id) as OpenWorkRecord).workItem);
      openWork.set(entry.id, undefined);
    }
    if (entry.type === "cancelled" && openWork.get(entry.id) !== undefined) {
      throw new InputError(
        `the cancellation is too late: a vehicle is en route to order ${quoteValue(entry.id)}, or must pass its location`,
      );
    }
    for (const route of getChangedRoutes())
      this.appendNotice({
        type: "sortie.route.changed",
        data: { afterSequence: this.progress.sequence, at: time, ...route },
      });
  }

  /** Equivalent to `state.advanceTo(time, this.removalListener)`, with a yield for each notice. */
  private *expireOrders(state: RoutingState, time: number): Task {
    const expiredOrders = state.removeExpired(Math.max(state.now, time));
    state.advanceTo(time, this.removalListener);
    for (const order of expiredOrders) {
      yield;
      this.notifyUnassigned(order, state.explainUnserved(order), false);
    }
  }

  private *addWorkEntries(entries: readonly WorkEntry[]): Task {
    const { state, openWork } = this;
    for (const entry of entries) {
      if (openWork.get(entry.id) !== undefined)
        throw new InputError(`repeated id ${quoteValue(entry.id)}: an open job or order already has this id`);
      const workItem = this.domain.createWorkItem(state, entry);
      openWork.set(entry.id, { entry, workItem, isUnassigned: false });
      if (workItem.release > state.now) openWork.hold([workItem]);
      else this.releaseWorkItem(workItem);
      if (entries.length > 1) yield;
    }
  }

  private releaseWorkItem(workItem: Work): void {
    const { state } = this;
    this.onRelease?.(workItem);
    state.apply({ type: "arrived", at: state.now, workItem }, this.removalListener);
    const reason = this.openWork.get(workItem.id) && this.adapter.findUnassignedReason(state, workItem);
    if (reason !== undefined) this.notifyUnassigned(workItem, reason, true);
  }

  private *applyDecision({
    at: time,
    cause,
    policy: entryPolicy,
    delegatedBy,
    fallback,
    dispatches,
    wakeAt,
    overtaken: isPlanStale = false,
  }: DecisionEntry): Task {
    const { state, progress } = this;
    for (const instruction of dispatches) {
      const estimate = this.adapter.dispatch(state, this.domain.resolveInstruction(state, instruction, this.findWork));
      const sequence = ++progress.sequence;
      const { policy = entryPolicy } = instruction;
      this.outgoingMessages.push({
        type: "sortie.dispatch",
        position: [sequence, 0],
        data: {
          sequence,
          at: time,
          ...estimate,
          cause,
          policy,
          delegatedBy: delegatedBy === policy ? undefined : delegatedBy,
          fallback,
        },
      });
      if (dispatches.length > 1) yield;
    }
    // The policy's cached plan differs from the applied dispatches, so invalidate it.
    if (isPlanStale || fallback !== undefined) state.incrementRevision();
    progress.isDecisionPending = isPlanStale;
    progress.wakeAt = wakeAt;
    if (!isPlanStale && this.isStalled()) yield* this.notifyStalledWork();
  }

  /**
   * Appends a notice for each waiting work item that has none. The reasons come from `abandonWork` on state copies,
   * each with up to `NOTICES_PER_STEP` items.
   */
  private *notifyStalledWork(): Task {
    const removalListener: RemovalListener<Work> = {
      onCancelled() {},
      onUnassigned: (workItem, reason) =>
        this.openWork.get(workItem.id)?.isUnassigned || this.notifyUnassigned(workItem, reason, true),
    };
    const emptyState = this.state.copy();
    const waitingItems = (emptyState.waiting as Work[])
      .splice(0)
      .filter(({ id }) => !this.openWork.get(id)?.isUnassigned);
    for (let startIndex = 0; startIndex < waitingItems.length; startIndex += NOTICES_PER_STEP) {
      const partialState = emptyState.copy();
      (partialState.waiting as Work[]).push(...waitingItems.slice(startIndex, startIndex + NOTICES_PER_STEP));
      partialState.abandonWork(removalListener);
      yield;
    }
  }

  /** Returns whether work without a notice is waiting while no resource is active and `wakeAt` is Infinity. */
  private isStalled(): boolean {
    const { state, openWork } = this;
    return (
      this.waitingCount > 0 &&
      !this.adapter.isActive(state) &&
      this.wakeAt === Infinity &&
      state.waiting.some(({ id }) => !openWork.get(id)?.isUnassigned)
    );
  }

  private notifyUnassigned(workItem: Work, reason: UnassignedReason, isOpen: boolean): void {
    const { id } = workItem;
    const entry = this.openWork.get(id)?.entry as WorkEntry;
    this.openWork.set(id, isOpen ? { entry, workItem, isUnassigned: true } : undefined);
    this.appendNotice({
      type: "sortie.work.unassigned",
      data: { afterSequence: this.progress.sequence, at: this.state.now, id, ...reason, open: isOpen },
    });
  }

  private appendNotice(payload: MessagePayload<"sortie.work.unassigned" | "sortie.route.changed">): void {
    this.outgoingMessages.push({ ...payload, position: [this.progress.sequence, ++this.progress.noticeCount] });
  }
}
