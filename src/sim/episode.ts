import type { Observable } from "rxjs";
import type { DispatchListener } from "../agents/decider.js";
import { type AnyDomain, type AnyState, DOMAINS, type Instruction } from "../agents/domains.js";
import type { RemovalListener, SiteEvent, Work } from "../core/contracts.js";
import { sum } from "../core/lists.js";
import type { Timing, UnassignedEntry } from "../problems/common-schema.js";
import type { MachinesState } from "../problems/machines/state.js";
import type { RoutingState } from "../problems/routing/state.js";
import { getWorkEntries, type Result, type Scenario, type WorkEntry } from "../problems/scenario.js";
import { Arrivals } from "./arrivals.js";
import { DecisionTimer } from "./decision-timer.js";
import { createDisruptionEvents } from "./disruptions.js";
import { EventQueue } from "./event-queue.js";
import { MachinesSimulator } from "./machines-simulator.js";
import type { PlantSimulator } from "./plant-simulator.js";
import { createResult } from "./results.js";
import { RoutingSimulator } from "./routing-simulator.js";

/** A dispatch in the trace of a run, with the ids of its work and its machine or vehicle. */
export type Decision = {
  /** Discriminates this from the other `TraceEvent` types. */
  readonly type: "dispatched";
  /** Time of the dispatch, in the scenario's unit. */
  readonly at: number;
  /** Number of the dispatch within the run, from 1. */
  readonly sequence: number;
  /** The policy that decided: the requested one, or the one to which it delegated. */
  readonly policy: string;
} & Instruction;

/** One event of a run, at time `at`. `cancelled` appears only if the cancellation took effect. */
export type TraceEvent =
  | Decision
  | { readonly type: "arrived" | "completed" | "cancelled"; readonly at: number; readonly id: string }
  | { readonly type: "down" | "up" | "returned"; readonly at: number; readonly id: string; readonly unit: number }
  | ({ readonly type: "unassigned"; readonly at: number } & UnassignedEntry);

/** The source of decisions: a policy in this process, or a remote service. */
export interface Controller {
  /** Called at each event time, after its events have been applied. It has the contract of `Decider.decide`. */
  decide(state: AnyState, onDispatch: DispatchListener): number | Promise<number>;
  /** Called for each arrival, immediately before it is applied to the state. */
  onArrival?(workItem: Work, entry: WorkEntry): void;
  readonly isRule?: boolean;
  /** The policy's name in the trace. "own" by default. */
  readonly policyName?: string;
}

/** Maximum consecutive waits with no pending event. Beyond it, the policy is assumed never to dispatch. */
const MAX_EMPTY_WAITS = 10_000;

/** One run of a scenario. It holds the future events, and applies them to the state in time order. */
export class Episode {
  readonly domain: AnyDomain;
  readonly state: AnyState;
  readonly unassigned: UnassignedEntry[] = [];
  private readonly unservedItems: Work[] = [];
  private readonly cancelledIds: string[] = [];
  private readonly queue = new EventQueue();
  private readonly simulator: PlantSimulator<Work, object>;
  private arrivals?: Arrivals;
  private workItemsByEntry?: ReadonlyMap<WorkEntry, Work>;
  private isStopped = false;
  private sequence = 0;
  private policyName = "own";
  private lastDelegate: string | undefined;
  private readonly dispatchCountByDelegate = new Map<string, number>();
  private wakeAt = Infinity;
  private emptyWaitCount = 0;
  private readonly removalListener: RemovalListener<Work> = {
    onCancelled: ({ id }) => {
      this.cancelledIds.push(id);
      this.trace?.({ type: "cancelled", at: this.state.now, id });
    },
    onUnassigned: (workItem, unassignedReason) => {
      const { id } = workItem;
      this.unservedItems.push(workItem);
      this.unassigned.push({ id, ...unassignedReason });
      this.trace?.({ type: "unassigned", at: this.state.now, id, ...unassignedReason });
    },
  };

  constructor(
    readonly scenario: Scenario,
    private readonly trace?: (event: TraceEvent) => void,
  ) {
    this.domain = DOMAINS[scenario.kind];
    this.state = this.domain.createState(scenario);
    this.simulator =
      scenario.kind === "machines"
        ? new MachinesSimulator(scenario, this.state as MachinesState, this.queue)
        : new RoutingSimulator(scenario, this.state as RoutingState, this.queue);
    for (const event of createDisruptionEvents(scenario)) this.queue.schedule(event);
  }

  /** Returns all the scenario's work items, for an offline planner. The run's arrivals are these same objects. */
  getAllWorkItems(): Work[] {
    this.workItemsByEntry ??= new Map(
      getWorkEntries(this.scenario).map((entry) => [entry, this.domain.createWorkItem(this.state, entry)]),
    );
    return [...this.workItemsByEntry.values()];
  }

  /** Starts to buffer `stream`, so that nothing is lost before `run`. Only the first call subscribes; `stop` unsubscribes. */
  subscribeToArrivals(stream?: Observable<unknown>): Arrivals {
    this.arrivals ??= new Arrivals(this.scenario, stream);
    return this.arrivals;
  }

  async run(controller: Controller, stream?: Observable<unknown>): Promise<Timing> {
    const arrivals = this.subscribeToArrivals(stream);
    this.policyName = controller.policyName ?? this.policyName;
    const timer = new DecisionTimer(controller.isRule === true);
    try {
      for (
        let pendingStep = this.runUntilBlocked(controller, arrivals, timer);
        pendingStep;
        pendingStep = this.runUntilBlocked(controller, arrivals, timer)
      )
        await pendingStep;
    } finally {
      arrivals.close();
    }
    this.state.abandonWork(this.removalListener);
    return timer.getTiming();
  }

  /** Runs synchronously to the end, or returns a promise if it must wait for the policy or the arrival stream. */
  private runUntilBlocked(controller: Controller, arrivals: Arrivals, timer: DecisionTimer): Promise<void> | undefined {
    const { state, queue } = this;
    while (!this.isStopped) {
      if (!arrivals.isNextTimeKnown) return arrivals.waitForChange();
      const nextEventTime = Math.min(arrivals.nextTime, queue.nextTime);
      this.emptyWaitCount = nextEventTime === Infinity ? this.emptyWaitCount + 1 : 0;
      const wakeAt = this.emptyWaitCount > MAX_EMPTY_WAITS ? Infinity : this.wakeAt;
      const now = Math.max(state.now, Math.min(nextEventTime, state.getNextChangeTime(), wakeAt));
      if (now === Infinity) {
        const finalDispatch = this.simulator.getFinalDispatch();
        if (finalDispatch === undefined) break;
        state.dispatch(finalDispatch);
        // This return to the depot is not a policy's decision, so it is attributed to the last delegate.
        this.onDispatch(finalDispatch, this.lastDelegate);
        continue;
      }

      state.advanceTo(now, this.removalListener);
      // If the stream may still emit arrivals for `now`, the loop resumes at the same time.
      this.wakeAt = now;
      while (arrivals.nextTime <= now) {
        const entry = arrivals.take();
        const workItem = this.workItemsByEntry?.get(entry) ?? this.domain.createWorkItem(state, entry);
        controller.onArrival?.(workItem, entry);
        this.applyEvent({ type: "arrived", at: now, workItem });
        if (!arrivals.isNextTimeKnown) return arrivals.waitForChange();
      }
      while (queue.nextTime <= now) this.applyEvent(queue.take());

      if (state.needsDecision()) timer.start();
      const outcome = controller.decide(state, this.onDispatch);
      if (typeof outcome !== "number") return outcome.then((time) => this.finishDecision(time, timer));
      this.finishDecision(outcome, timer);
    }
    return undefined;
  }

  private finishDecision(wakeAt: number, timer: DecisionTimer): void {
    timer.stop();
    this.wakeAt = wakeAt;
  }

  /** Ends the run at its next step. */
  stop(): void {
    this.isStopped = true;
    this.arrivals?.close();
  }

  createResult(policy: string, seed: number, timing: Timing): Promise<Result> {
    const { unassigned, cancelledIds } = this;
    return createResult<Result>(this.scenario, {
      ...this.simulator.getOutcome(this.unservedItems),
      policy,
      decidedBy: this.countDispatchesByPolicy(policy),
      seed,
      unassigned,
      cancelled: cancelledIds,
      timing,
    });
  }

  /** Returns undefined if `policy` decided every dispatch itself. */
  private countDispatchesByPolicy(policy: string): Record<string, number> | undefined {
    const delegatedCounts = [...this.dispatchCountByDelegate].filter(([delegate]) => delegate !== policy);
    if (delegatedCounts.length === 0) return undefined;
    const directCount = this.sequence - sum(delegatedCounts, ([, count]) => count);
    return Object.fromEntries(directCount > 0 ? [[policy, directCount], ...delegatedCounts] : delegatedCounts);
  }

  private applyEvent(event: SiteEvent<Work>): void {
    if (event.type === "arrived") this.trace?.({ type: "arrived", at: event.at, id: event.workItem.id });
    else if (event.type === "completed") this.trace?.({ type: "completed", at: event.at, id: event.id });
    else if (event.type !== "cancelled") this.trace?.(event);
    this.state.apply(event, this.removalListener);
    this.simulator.onEvent(event);
  }

  private readonly onDispatch: DispatchListener = (dispatch, delegate) => {
    this.simulator.executeDispatch(dispatch);
    this.sequence++;
    this.lastDelegate = delegate;
    if (delegate !== undefined)
      this.dispatchCountByDelegate.set(delegate, (this.dispatchCountByDelegate.get(delegate) ?? 0) + 1);
    this.trace?.({
      type: "dispatched",
      at: this.state.now,
      sequence: this.sequence,
      policy: delegate ?? this.policyName,
      ...this.domain.toInstruction(dispatch),
    });
  };
}
