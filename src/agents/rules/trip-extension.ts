import { minBy } from "../../core/lists.js";
import type { Random } from "../../core/random.js";
import type { Itinerary } from "../../problems/routing/itinerary.js";
import { OrderIndex } from "../../problems/routing/order-index.js";
import type { Order } from "../../problems/routing/site.js";
import type { RoutingState } from "../../problems/routing/state.js";
import { getLegDistance } from "../../problems/routing/travel.js";
import type { Vehicle } from "../../problems/routing/vehicle.js";

/** Selects the next stop of an itinerary. Both methods implement the same rule, with and without an index. */
export interface StopRule {
  /** @param candidates the orders that `itinerary` can serve next; never empty. */
  selectByScan(candidates: readonly Order[], itinerary: Itinerary, random: Random): Order;
  takeFromIndex(index: OrderIndex, itinerary: Itinerary, random: Random): Order | undefined;
}

/** Called after each stop that is appended to a trip. It may throw to end the run. `state` may be a copy in a rollout. */
export type StopListener = (state: RoutingState, itinerary: Itinerary) => void;

const getDistance = ({ site, location }: Itinerary, order: Order) => getLegDistance(site.travel, location, order);

export const NEAREST_STOP: StopRule = {
  selectByScan: (candidates, itinerary) => minBy(candidates, (order) => getDistance(itinerary, order)) as Order,
  takeFromIndex: (index, itinerary) => index.takeNearest(itinerary),
};

/**
 * Selects each order with probability proportional to 1 / distance, as the minimum of exponential variates with those
 * rates.
 */
export const INVERSE_DISTANCE_STOP: StopRule = {
  selectByScan: (candidates, itinerary, random) =>
    minBy(candidates, (order) => getDistance(itinerary, order) * random.exponential()) as Order,
  takeFromIndex: (index, itinerary, random) => index.takeNearest(itinerary, random),
};

export const RANDOM_STOP: StopRule = {
  selectByScan: (candidates, _itinerary, random) => random.pick(candidates),
  takeFromIndex: (index, itinerary, random) => index.takeAny(itinerary, random),
};

/** Appends feasible stops to `trip`, up to a length of `maxStopCount`, and returns `trip`. */
export function extendTrip(
  state: RoutingState,
  vehicle: Vehicle,
  trip: Order[],
  rule: StopRule,
  random: Random,
  maxStopCount = Infinity,
  onStop?: StopListener,
): Order[] {
  const itinerary = state.itinerary(vehicle);
  for (const order of trip) itinerary.add(order);
  const index = OrderIndex.getOrCreate(state.queue, state.site);
  if (index !== undefined) {
    for (const order of trip) index.hide(order, state.queue.getSequence(order));
    while (trip.length < maxStopCount) {
      const nextOrder = rule.takeFromIndex(index, itinerary, random);
      if (nextOrder === undefined) break;
      trip.push(nextOrder);
      itinerary.add(nextOrder);
      onStop?.(state, itinerary);
    }
    return trip;
  }

  // Without the triangle inequality, an order that is unreachable from one stop may be reachable from the next.
  const { allowsShortcuts } = state.site.bounds;
  const selectedOrders = trip.length > 0 ? new Set(trip) : undefined;
  let remainingOrders = selectedOrders ? state.waiting.filter((order) => !selectedOrders.has(order)) : state.waiting;
  while (trip.length < maxStopCount) {
    const lastOrder = trip.at(-1);
    const candidates = remainingOrders.filter((order) => order !== lastOrder && itinerary.canServe(order));
    if (candidates.length === 0) break;
    remainingOrders = allowsShortcuts
      ? remainingOrders.filter((order) => order !== lastOrder && itinerary.canCarry(order))
      : candidates;
    const nextOrder = rule.selectByScan(candidates, itinerary, random);
    trip.push(nextOrder);
    itinerary.add(nextOrder);
    onStop?.(state, itinerary);
  }
  return trip;
}
