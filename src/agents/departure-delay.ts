import { isAfter } from "../core/pauses.js";
import { findLatestDeparture } from "../problems/routing/latest-departure.js";
import type { Order } from "../problems/routing/site.js";
import type { RoutingState } from "../problems/routing/state.js";
import { getLegDuration } from "../problems/routing/travel.js";
import type { Vehicle } from "../problems/routing/vehicle.js";

/** Minimum delay, as a fraction of the trip's duration, that justifies another decision. */
const MIN_DELAY_SHARE = 0.05;

/**
 * Returns how long `vehicle` can postpone its departure on `trip` with the same return time and cost, because it would
 * otherwise wait for windows to open. At the depot it can still load orders that arrive in the meantime.
 */
export function getDepartureDelay(state: RoutingState, vehicle: Vehicle, trip: readonly Order[]): number {
  const { now, site } = state;
  if (vehicle.activity !== "depot" || trip.every(({ opens }) => opens <= now)) return 0;
  const itinerary = state.itinerary(vehicle);
  const stops = trip.map((order) => {
    const drivingTime = getLegDuration(site.travel, itinerary.location, order);
    const start = itinerary.getStartTime(order);
    itinerary.add(order);
    return { order, start, drivingTime, service: order.service };
  });
  const delay = findLatestDeparture(site, stops, vehicle.type.shiftEnd) - now;
  // The difference of two equal times can be a rounding error, which must not count as a delay.
  return delay > MIN_DELAY_SHARE * (itinerary.time - now) && isAfter(now + delay, now) ? delay : 0;
}
