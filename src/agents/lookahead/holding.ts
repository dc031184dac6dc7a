import { routingSearch } from "../../planners/search/methods.js";
import { Itinerary } from "../../problems/routing/itinerary.js";
import type { Order } from "../../problems/routing/site.js";
import type { RoutingState } from "../../problems/routing/state.js";
import { buildFleet, buildRoutingProblem } from "../fleet.js";
import type { LookaheadContext } from "./context.js";

/** Orders may be postponed only if the fleet could still serve this multiple of the known and expected demand. */
const DEMAND_SAFETY_FACTOR = 3;

/** Returns whether a vehicle that is free now could depart at `time` and serve `order` as its only stop. */
export function canWaitUntil(state: RoutingState, order: Order, time: number): boolean {
  const itinerary = new Itinerary(state.site);
  return state.vehicles.some((vehicle) => state.isFree(vehicle) && itinerary.reset(vehicle, time).canServe(order));
}

/**
 * Returns whether the fleet has enough spare capacity to idle until `wakeAt`. The forecast may be wrong, and idle time
 * cannot be recovered, so the test multiplies the demand by `DEMAND_SAFETY_FACTOR`.
 */
export function canHoldOrders({ state, futures, wakeAt, budget, random }: LookaheadContext): boolean {
  const { waiting, site } = state;
  const { arrivals } = futures[0];
  const hasDeadlines =
    [...waiting, ...arrivals].some(({ closes }) => closes < Infinity) ||
    site.types.some(({ shiftEnd }) => shiftEnd < Infinity);
  const hasUnlimitedTrips = site.types.every(({ maxTrips }) => maxTrips === Infinity);
  if (!hasDeadlines && hasUnlimitedTrips) return true;

  const fleet = buildFleet(state, DEMAND_SAFETY_FACTOR * (waiting.length + arrivals.length));
  const postponableOrders = new Set(waiting.filter((order) => canWaitUntil(state, order, wakeAt)));
  const servableOrders = waiting.filter(
    (order) => postponableOrders.has(order) || canWaitUntil(state, order, state.now),
  );
  const expectedOrders = [
    ...servableOrders.map((order) => (postponableOrders.has(order) ? { ...order, release: wakeAt } : order)),
    ...arrivals,
  ];
  const orders = Array.from({ length: DEMAND_SAFETY_FACTOR }, () => expectedOrders).flat();
  const hasSurplusVehicles = fleet.pools.every(({ count, readyAt }) => count >= orders.length && readyAt <= state.now);
  return (
    hasSurplusVehicles ||
    routingSearch
      .createEngine(buildRoutingProblem(state, orders, fleet), undefined, budget.share(0.3), random)
      .getBestPlan().unplaced.length === 0
  );
}
