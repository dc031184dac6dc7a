import type { Budget } from "./budget.js";
import type { Random } from "./random.js";

/** A job or an order. It is immutable, so copies of a state share it. */
export interface Work {
  /** Unique among the work items of a scenario. */
  readonly id: string;
  /** Arrival time, in the scenario's unit. */
  readonly release: number;
  /** Relative importance in costs and in the ranking of unserved work. */
  readonly weight: number;
  /** Due time, or Infinity if there is none. */
  readonly due: number;
}

/** An input event of a `SiteState`, from the simulator or from a live site. */
export type SiteEvent<Item extends Work> =
  | { readonly type: "arrived"; readonly at: number; readonly workItem: Item }
  | { readonly type: "cancelled"; readonly at: number; readonly id: string }
  /** `machine` is the machine's index, if known. It avoids a search for the job. */
  | { readonly type: "completed"; readonly at: number; readonly id: string; readonly machine?: number }
  | { readonly type: "down" | "up" | "returned"; readonly at: number; readonly id: string; readonly unit: number };

/** The reason why a work item is not served. */
export interface UnassignedReason {
  readonly code: "impossible" | "no-room" | "out-of-time" | "stranded" | "not-dispatched";
  readonly reason: string;
}

/** Notified of each work item that is removed from a state without being served. */
export interface RemovalListener<Item extends Work> {
  onCancelled(workItem: Item): void;
  onUnassigned(workItem: Item, unassignedReason: UnassignedReason): void;
}

/**
 * The current state of one site, and its transitions. It holds only released, unfinished work, and uses no wall clock,
 * random numbers or I/O.
 */
export interface SiteState<Item extends Work, Dispatch> {
  /** The static description of the site. */
  readonly site: { readonly closes: number };
  /** Current time, in the scenario's unit. */
  readonly now: number;
  /** Incremented by each change that invalidates existing plans. */
  readonly revision: number;
  /** Time of the last event, whether or not it changed `revision`. */
  readonly lastEventAt: number;
  /** The released work items that are not yet dispatched, in order of arrival. */
  readonly waiting: readonly Item[];

  /** Returns an independent copy, which shares the immutable site and work items. */
  copy(): this;
  /** Overwrites this state with `other`, which must belong to the same site. */
  copyFrom(other: this): this;
  /** Invalidates existing plans. */
  incrementRevision(): void;
  /** Advances `now` to `time` without applying an event. */
  advanceTo(time: number, removalListener?: RemovalListener<Item>): void;
  /** Applies `event`, and reports the work that it removes to `removalListener`. */
  apply(event: SiteEvent<Item>, removalListener?: RemovalListener<Item>): void;
  /** Returns whether some free machine or vehicle may have a dispatch. */
  needsDecision(): boolean;
  /**
   * Applies `dispatch`, and returns the expected end of the job or of the vehicle's first leg.
   * @throws PolicyError if the dispatch is infeasible.
   */
  dispatch(dispatch: Dispatch): number;
  /** Returns the dispatch that the constraints require now, if any. Called after the policy has returned a wait. */
  getForcedDispatch(): Dispatch | undefined;
  /** Returns the next time at which the calendar triggers a decision without an event, or Infinity. */
  getNextChangeTime(): number;
  /** Reports all unfinished work as unassigned. Called when no further event can occur. */
  abandonWork(removalListener: RemovalListener<Item>): void;
}

/** A policy's answer that defers the decision to the next event, or to `waitUntil` if that is earlier. */
export interface Wait {
  /** Absolute time in the scenario's unit. Must be greater than `state.now`. */
  readonly waitUntil: number;
}

/** One dispatch, a wait, or `undefined` to wait for the next event. */
export type Answer<Dispatch> = Dispatch | Wait | undefined;

/** A stochastic model of future arrivals. */
export interface Forecast<Item extends Work> {
  /** Whether every sample equals the actual arrivals, as under `solve`. */
  readonly isExact?: boolean;
  /** Returns a random sample of the arrivals with `from < release <= until`, sorted by `release`. */
  sample(from: number, until: number, random: Random): Item[];
  /** Returns the expected number of arrivals with `from < release <= until`. */
  expected(from: number, until: number): number;
  /** Returns representative work items for the time after `from`. Their `release` values are not meaningful. */
  typical(from: number): readonly Item[];
}

/** The second argument of a policy. */
export interface PolicyContext<Item extends Work> {
  /** Predicts arrivals from the `history` option, or from the arrivals so far. */
  readonly forecast: Forecast<Item>;
  /** A seeded random stream reserved for the policy. */
  readonly random: Random;
  /** The computation limit, shared by all calls at one simulation time. */
  readonly budget: Budget;
  /** Attributes the answer of the current call to another policy, in results and dispatches. The last report counts. */
  readonly reportDelegate: (policyName: string) => void;
}

/**
 * Decides one dispatch. It is called again after each dispatch, until it waits or no decision remains. It must not
 * mutate `state`; to evaluate moves, it uses `state.copy()`.
 */
export type Policy<State, Item extends Work, Dispatch> = (
  state: State,
  context: PolicyContext<Item>,
) => Answer<Dispatch> | Promise<Answer<Dispatch>>;

export function isWait<Dispatch extends object>(answer: Dispatch | Wait): answer is Wait {
  return "waitUntil" in answer;
}
