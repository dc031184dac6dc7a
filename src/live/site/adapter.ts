import type { AnyState } from "../../agents/domains.js";
import type { SiteEvent, UnassignedReason, Work } from "../../core/contracts.js";
import type { Kind } from "../../problems/scenario.js";
import type { MessageData } from "../protocol/outgoing.js";

export type RemainingRoute = Omit<MessageData<"sortie.route.changed">, "at" | "afterSequence">;
export type DispatchEstimate = { job: string; machine: string; setup: number; end: number } | RemainingRoute;

/**
 * The kind-specific operations that a live site adds to the state, which neither validates events nor serializes
 * itself.
 */
export interface SiteAdapter<
  State extends AnyState = AnyState,
  Item extends Work = Work,
  Dispatch = object,
  SavedResources = unknown,
> {
  readonly kind: Kind;
  /** Returns why `event` is invalid in `state`, or undefined. Any work item that `event` names must be open. */
  validateEvent(state: State, event: Exclude<SiteEvent<Item>, { type: "arrived" }>): string | undefined;
  /** Returns why `workItem`, although it is queued in `state`, is not expected to be served; or undefined. */
  findUnassignedReason(state: State, workItem: Item): UnassignedReason | undefined;
  /** Returns whether any machine or vehicle is working, so that another event will follow. */
  isActive(state: State): boolean;
  /** Returns an upper estimate of the comparisons that a rule makes for all dispatches at `state.now`. */
  estimateRuleCost(state: State): number;
  /** Applies `dispatch` to `state`, and returns its estimated times. */
  dispatch(state: State, dispatch: Dispatch): DispatchEstimate;
  /** Returns a function that lists the routes from which unserved stops have been removed since this call. */
  watchRoutes(state: State): () => RemainingRoute[];
  /** Returns the machines or vehicles for `GET /sites/NAME`. */
  describeResources(state: State): object;
  /** Serializes the machines or vehicles to the JSON value that `restoreResources` reads. */
  saveResources(state: State): SavedResources;
  restoreResources(state: State, savedResources: SavedResources, getWorkItem: (id: string) => Item): void;
}
