import { sum } from "../../core/lists.js";
import type { Random } from "../../core/random.js";
import type { Order, VehicleType } from "../../problems/routing/site.js";
import type { RoutingState, Sortie } from "../../problems/routing/state.js";
import type { Vehicle } from "../../problems/routing/vehicle.js";
import { MAX_EXHAUSTIVE_QUEUE_LENGTH, TripInsertion } from "./trip-insertion.js";
import type { Rule } from "./weight-guard.js";

/** Maximum legs evaluated in the search for an indirect trip when a direct one exists. It runs at each dispatch. */
const MAX_INDIRECT_SEARCH_LEGS = 5000;

/** Returns the next orders of a free vehicle. The result is empty only if no order is feasible as a single stop. */
export type TripChooser = (state: RoutingState, vehicle: Vehicle, random: Random) => Order[];

/**
 * Returns a rule that calls `chooseTrip` for each free vehicle until one has a dispatch.
 * @param alwaysReturns whether each dispatch ends at the depot, even with bulk loading.
 */
export function createVehicleRule(alwaysReturns: boolean, chooseTrip: TripChooser): Rule<RoutingState, Sortie> {
  return (state, random) => {
    const thenReturn = alwaysReturns || state.site.loading === "parcel";
    /** Types for which a unit at the depot has no trip. Their other units at the depot are skipped. */
    let idleTypes: Set<VehicleType> | undefined;
    for (const vehicle of state.vehicles) {
      if (!state.isFree(vehicle) || (vehicle.activity === "depot" && idleTypes?.has(vehicle.type))) continue;
      const orders = includeIndirectOrders(state, vehicle, chooseTrip(state, vehicle, random));
      if (orders.length > 0) return { vehicle, orders, thenReturn };
      if (state.canServeAfterReload(vehicle)) return { vehicle, orders, thenReturn: true };
      if (vehicle.activity === "depot") idleTypes = (idleTypes ?? new Set<VehicleType>()).add(vehicle.type);
    }
    return undefined;
  };
}

/** Replaces `trip` with an indirect trip if it is empty, or if it serves a stop that another order depends on. */
function includeIndirectOrders(state: RoutingState, vehicle: Vehicle, trip: Order[]): Order[] {
  const { site, waitingCount } = state;
  if (!site.bounds.allowsShortcuts || (trip.length > 0 && waitingCount > MAX_EXHAUSTIVE_QUEUE_LENGTH)) return trip;
  const start = state.itinerary(vehicle);
  const indirectTrip = state.findIndirectTrip(start, trip.length > 0 ? MAX_INDIRECT_SEARCH_LEGS : undefined);
  if (indirectTrip === undefined) return trip;
  if (trip.length === 0) return indirectTrip;
  const indirectStops = new Set(indirectTrip);
  const otherStops = trip.filter((order) => !indirectStops.has(order));
  const sharedCount = trip.length - otherStops.length;
  if (sharedCount === 0 || sharedCount === indirectTrip.length) return trip;
  const mergedTrip = new TripInsertion(start, waitingCount, indirectTrip);
  for (const order of otherStops) mergedTrip.insert(order);
  const getWeight = (orders: readonly Order[]) => sum(orders, ({ weight }) => weight);
  return getWeight(mergedTrip.stops) >= getWeight(trip) ? mergedTrip.stops : trip;
}
