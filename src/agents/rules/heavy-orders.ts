import type { Random } from "../../core/random.js";
import type { Itinerary } from "../../problems/routing/itinerary.js";
import { OrderIndex, type OrderKey } from "../../problems/routing/order-index.js";
import type { Order } from "../../problems/routing/site.js";
import type { RoutingState, Sortie } from "../../problems/routing/state.js";
import { getLegDuration } from "../../problems/routing/travel.js";
import type { Vehicle } from "../../problems/routing/vehicle.js";
import { createVehicleRule } from "./free-vehicles.js";
import { extendTrip, NEAREST_STOP } from "./trip-extension.js";
import { MAX_EXHAUSTIVE_QUEUE_LENGTH, TripInsertion } from "./trip-insertion.js";
import type { GuardAdapter } from "./weight-guard.js";

/** For a longer queue only one alternative rule is evaluated, because all rollouts precede the first dispatch. */
const MAX_FULLY_EVALUATED_LENGTH = 5000;

const divideByWeight = (amount: number, { weight }: Order) =>
  weight === 0 ? Number.MAX_VALUE : Math.min(Number.MAX_VALUE, amount / weight);

const getNegatedWeight: OrderKey = ({ weight }) => -weight;
const getDemandPerWeight: OrderKey = (order) => divideByWeight(order.demand, order);
const getTimePerWeight: OrderKey = (order, { travel, depot }) =>
  divideByWeight(getLegDuration(travel, depot, order) + order.service + getLegDuration(travel, order, depot), order);

/**
 * Yields the orders that are feasible as the next stop of `start`, by ascending `key`. `start.load` may increase
 * between yields.
 */
function* iterateByKey(state: RoutingState, start: Itinerary, key: OrderKey): Generator<Order> {
  const { queue, site } = state;
  const index = OrderIndex.getOrCreate(queue, site, key);
  if (index !== undefined) {
    for (let order = index.takeByKey(start); order !== undefined; order = index.takeByKey(start)) yield order;
    return;
  }
  yield* state.waiting
    .filter((order) => start.canServe(order))
    .sort((first, second) => key(first, site) - key(second, site));
}

/** Returns a rule that inserts orders by `key` while `hasPriority` holds, then extends the trip by nearest neighbor. */
function createPriorityRule(key: OrderKey, hasPriority: (order: Order) => boolean = () => true) {
  return createVehicleRule(false, (state: RoutingState, vehicle: Vehicle, random: Random) => {
    const { waitingCount } = state;
    const start = state.itinerary(vehicle);
    // The spatial index detects that no order is feasible much faster than the index by `key`.
    const index = OrderIndex.getOrCreate(state.queue, state.site);
    if (index !== undefined && index.takeNearest(start) === undefined) return [];
    const priorityTrip = new TripInsertion(start, waitingCount);
    for (const order of iterateByKey(state, priorityTrip.loadedStart, key)) {
      if (priorityTrip.isExhausted || !hasPriority(order)) break;
      priorityTrip.insert(order);
    }
    const stops = extendTrip(state, vehicle, priorityTrip.stops, NEAREST_STOP, random);
    if (stops.length === 0 || waitingCount > MAX_EXHAUSTIVE_QUEUE_LENGTH) return stops;
    // With windows or a shift end, an insertion between stops can be feasible when appending is not.
    const trip = new TripInsertion(start, waitingCount, stops);
    const selectedOrders = new Set(stops);
    for (const order of state.waiting) if (!selectedOrders.has(order)) trip.insert(order);
    return trip.stops;
  });
}

export const ROUTING_GUARD_ADAPTER: GuardAdapter<RoutingState, Order, Sortie> = {
  hasLimits: (state) => state.site.hasVehicleLimits || state.mayHaveWindows,
  hasSufficientCapacity: () => false,
  createAlternatives({ minServedWeight, maxUnservedWeight }, queueLength) {
    const heaviestFirstRule = createPriorityRule(getNegatedWeight, ({ weight }) => weight > minServedWeight);
    if (queueLength > MAX_FULLY_EVALUATED_LENGTH) return [heaviestFirstRule];
    return [
      createPriorityRule(getNegatedWeight, ({ weight }) => weight >= maxUnservedWeight),
      heaviestFirstRule,
      createPriorityRule(getDemandPerWeight),
      createPriorityRule(getTimePerWeight),
    ];
  },
  getWorkItems: ({ orders }) => orders,
  rebindDispatch: (sortie, { vehicles }) => ({ ...sortie, vehicle: vehicles[sortie.vehicle.index] }),
  completeDueWork(state) {
    let nextCompletion = Infinity;
    for (const vehicle of state.vehicles) {
      if (vehicle.down) continue;
      while (vehicle.isEnRoute && vehicle.busyUntil <= state.now) state.completeLeg(vehicle);
      if (vehicle.isEnRoute && vehicle.busyUntil < nextCompletion) nextCompletion = vehicle.busyUntil;
    }
    return nextCompletion;
  },
};
