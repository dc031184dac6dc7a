import { PolicyError } from "../core/errors.js";
import { cacheJson, encodeJsonInSlices, isLargeValue } from "../core/json-slices.js";
import type { Task } from "../core/tasks.js";
import { ActivityLog } from "./dashboard/activity-log.js";
import type { Inbox } from "./inbox.js";
import type { Monitor } from "./monitor.js";
import type { Outbox, Output } from "./outbox.js";
import type { Plan, Planner } from "./planning/plan.js";
import type { EventIdentity } from "./protocol/incoming.js";
import { type EntryBuilder, getMsPerUnit, toSiteTime } from "./site/entry-builder.js";
import type { Cause, DecisionEntry, EventEntry, JournalEntry } from "./site/journal.js";
import type { Site } from "./site/site.js";
import type { WallClock } from "./wall-clock.js";

/** A timer that fires with less lag advances the site to exactly `wakeAt`; otherwise to the current time. */
const MAX_TIMER_LAG_MS = 1000;
/** Bounds the delay until a step of the system clock is detected. */
const MAX_TIMER_DELAY_MS = 60_000;
/** The retry delay, which doubles with each consecutive failure. */
const QUARANTINE_MS = { min: 1000, max: 600_000 };

/** The dependencies that the site runners of one `SiteRegistry` share. */
export interface SiteRunnerContext {
  readonly outbox: Outbox;
  readonly monitor: Monitor;
  readonly wallClock: WallClock;
}

/**
 * Encodes the entries and outgoing messages of the site's open transaction in slices, so that `SiteRunner.commit` does
 * not block the event loop. Appends the encoded messages to `outputs`, and returns it.
 */
export function* encodeTransaction(
  siteName: string,
  site: Site,
  entries: readonly JournalEntry[],
  outbox: Outbox,
  outputs: Output[] = [],
): Task<Output[]> {
  if (entries[0]?.type === "opened" && isLargeValue(site.openEntry)) yield* cacheJson(site.openEntry.scenario);
  for (const entry of entries) {
    if (isLargeValue(entry)) yield* cacheJson(entry);
    if (entries.length > 1) yield;
  }
  for (const message of site.outgoingMessages) if (outputs.push(outbox.encode(siteName, message)) > 1) yield;
  return outputs;
}

/**
 * The event loop of one site: it journals entries, requests a plan when a decision is due, and sets a timer for
 * `wakeAt`. Under the wall clock, events are also applied during planning. Under the event clock they are deferred, so
 * that runs are reproducible. Its tasks must run in the site's `inbox`.
 */
export class SiteRunner {
  readonly activityLog: ActivityLog;
  readonly clock: "wall" | "events";
  readonly outbox: Outbox;
  private isPlanning = false;
  private isPlanStale = false;
  private isClosed = false;
  private timer?: NodeJS.Timeout;
  private consecutiveFailureCount = 0;
  private isRetryPending = false;

  constructor(
    readonly name: string,
    readonly site: Site,
    readonly entryBuilder: EntryBuilder,
    private readonly planner: Planner,
    private readonly inbox: Inbox,
    private readonly context: SiteRunnerContext,
  ) {
    this.outbox = context.outbox;
    this.activityLog = new ActivityLog(site);
    this.clock = site.openEntry.originMs === undefined ? "events" : "wall";
  }

  /** Whether the last decision attempt threw an exception. Events are still accepted, and the decision is retried. */
  get isQuarantined(): boolean {
    return this.consecutiveFailureCount > 0;
  }

  /** Returns the current site time, which under the wall clock may be later than `state.now`. */
  getCurrentTime(): number {
    const { openEntry, state } = this.site;
    if (this.clock === "events") return state.now;
    return Math.max(state.now, toSiteTime(openEntry, this.context.wallClock.readMs(this.name)));
  }

  /** Runs `view` between two transactions, and resolves with its result as JSON. */
  encodeView(view: Task<object>): Promise<string> {
    return this.inbox.tasks.execute(encodeResult(view));
  }

  /** Commits the site's open transaction, and adds `entries` and `outputs` to the same outbox commit. */
  commit(entries: readonly JournalEntry[], outputs: readonly Output[]): void {
    const { site, outbox, activityLog } = this;
    site.commit();
    if (entries.length > 0) outbox.recordEntries(this.name, site, entries);
    for (const output of outputs) outbox.append(output);
    if (entries.length === 0) return;
    this.isPlanStale = this.isPlanning;
    this.planner.onEntries(entries);
    activityLog.onEntries(entries);
    for (const message of site.outgoingMessages) activityLog.recordMessage(message);
  }

  /** Resumes decisions after a restart or a quarantine. */
  resume(): void {
    this.inbox.tasks.enqueue(this.resumeDeciding());
  }

  /**
   * Makes a decision if one is due. The task ends without waiting for an asynchronous plan.
   * @param trigger under the event clock, the event that `sortie.settled` names as its `cause`.
   * @param onSettled is called once no plan is pending.
   */
  *decideIfDue(trigger?: EventIdentity, onSettled?: () => void): Task {
    const { site } = this;
    try {
      if (!this.isPlanning && !this.isBackingOff() && site.needsDecision) {
        const startMs = performance.now();
        const { cause } = site.progress;
        const plan = this.planner.plan();
        if (plan instanceof Promise) {
          this.awaitPlan(plan, (resolvedPlan) => this.commitPlan(resolvedPlan, cause, startMs), trigger, onSettled);
          return;
        }
        yield* this.commitPlan(plan, cause, startMs);
      }
    } catch (error) {
      this.enterQuarantine(error);
    }
    if (this.isClosed) return;
    const { wakeAt, state, progress } = site;
    if (this.clock === "wall") this.scheduleTimer(wakeAt);
    else if (trigger !== undefined) {
      const data = {
        at: state.now,
        sequence: progress.sequence,
        wakeAt: wakeAt < Infinity ? wakeAt : undefined,
        cause: trigger,
      };
      this.outbox.send(this.name, { type: "sortie.settled", data });
    }
    onSettled?.();
  }

  /** Stops the timer, and discards any pending plan. The decision stays due in the journal, so a restart makes it. */
  close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
  }

  private *resumeDeciding(): Task {
    this.isRetryPending = false;
    if (this.clock === "wall" && this.site.needsDecision) yield* this.advanceTo(this.getCurrentTime());
    else yield* this.decideIfDue();
  }

  private awaitPlan(
    plan: Promise<Plan>,
    commitPlan: (plan: Plan) => Task,
    trigger?: EventIdentity,
    onSettled?: () => void,
  ) {
    this.isPlanning = true;
    if (this.clock === "events") this.inbox.pause();
    Promise.allSettled([plan]).then(([result]) => {
      if (!this.isClosed) this.inbox.tasks.enqueue(this.finishPlanning(result, commitPlan, trigger, onSettled));
    });
  }

  private *finishPlanning(
    result: PromiseSettledResult<Plan>,
    commitPlan: (plan: Plan) => Task,
    trigger?: EventIdentity,
    onSettled?: () => void,
  ): Task {
    this.isPlanning = false;
    try {
      if (result.status === "rejected") throw result.reason;
      yield* commitPlan(result.value);
    } catch (error) {
      this.enterQuarantine(error);
    }
    yield* this.decideIfDue(trigger, onSettled);
    if (!this.isPlanning) this.inbox.resume();
  }

  private *commitPlan(plan: Plan, cause: Cause, startMs: number): Task {
    const { site, isPlanStale } = this;
    const dispatches = isPlanStale ? yield* this.filterFeasibleDispatches(plan) : plan.dispatches;
    const decisionEntry: DecisionEntry = {
      type: "decided",
      at: site.state.now,
      cause,
      ...plan,
      dispatches,
      ...(isPlanStale && { overtaken: isPlanStale, wakeAt: undefined }),
    };
    yield* this.commitEntry(decisionEntry);
    this.consecutiveFailureCount = 0;
    if (this.isClosed || (dispatches.length === 0 && decisionEntry.fallback === undefined)) return;
    this.outbox.afterFlush(() => {
      const elapsedMs = performance.now() - startMs;
      this.activityLog.recordLatency(elapsedMs);
      this.context.monitor.recordDecision(this.name, decisionEntry, elapsedMs);
    });
  }

  private *filterFeasibleDispatches({ dispatches }: Plan): Task<Plan["dispatches"]> {
    const { site } = this;
    const state = site.state.copy();
    const feasibleDispatches: Plan["dispatches"][number][] = [];
    for (const instruction of dispatches) {
      try {
        state.dispatch(site.domain.resolveInstruction(state, instruction, site.findWork));
        feasibleDispatches.push(instruction);
      } catch (error) {
        if (!(error instanceof PolicyError)) throw error;
      }
      yield;
    }
    return feasibleDispatches;
  }

  private *commitEntry(entry: EventEntry | DecisionEntry): Task {
    const { site } = this;
    site.begin();
    try {
      yield* site.applyEntry(entry);
      const outputs = yield* encodeTransaction(this.name, site, [entry], this.outbox);
      if (!this.isClosed) this.commit([entry], outputs);
    } finally {
      site.rollBack();
    }
  }

  private isBackingOff(): boolean {
    return this.isClosed || this.isRetryPending;
  }

  /** Suspends decisions until a retry. The failed transaction has been rolled back, so the site is consistent. */
  private enterQuarantine(error: unknown): void {
    if (this.isClosed) return;
    const retryDelayMs = Math.min(QUARANTINE_MS.max, QUARANTINE_MS.min * 2 ** this.consecutiveFailureCount++);
    this.context.monitor.log.error(
      { site: this.name, err: error, retryMs: retryDelayMs },
      "the decision failed; the site is quarantined",
    );
    this.isRetryPending = true;
    this.isPlanStale = false;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.resume(), retryDelayMs).unref();
  }

  private scheduleTimer(wakeAt: number): void {
    if (this.isBackingOff()) return;
    clearTimeout(this.timer);
    if (wakeAt === Infinity) return;
    const { openEntry } = this.site;
    const dueMs = (openEntry.originMs as number) + wakeAt * getMsPerUnit(openEntry);
    const getLagMs = () => this.context.wallClock.readMs(this.name) - dueMs;
    const onTimer = () => {
      const lagMs = getLagMs();
      if (lagMs < 0) this.scheduleTimer(wakeAt);
      else
        this.inbox.tasks.enqueue(
          this.advanceTo(lagMs < MAX_TIMER_LAG_MS ? wakeAt : toSiteTime(openEntry, dueMs + lagMs)),
        );
    };
    this.timer = setTimeout(onTimer, Math.max(0, Math.min(MAX_TIMER_DELAY_MS, Math.ceil(-getLagMs())))).unref();
  }

  private *advanceTo(time: number): Task {
    try {
      yield* this.commitEntry({ type: "advanced", at: Math.max(time, this.site.state.now) });
    } catch (error) {
      this.enterQuarantine(error);
    }
    yield* this.decideIfDue();
  }
}

function* encodeResult(task: Task<object>): Task<string> {
  return yield* encodeJsonInSlices(yield* task);
}
