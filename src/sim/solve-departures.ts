import { getFinishTime, getPausedTime, getResumeTime, isAfter, type Pauses } from "../core/pauses.js";
import { findLatestDeparture, type PlannedStop } from "../problems/routing/latest-departure.js";
import type { RoutingResult, RoutingScenario, Trip } from "../problems/routing/schema.js";
import type { Order, RoutingSite } from "../problems/routing/site.js";
import { getLegDuration } from "../problems/routing/travel.js";
import { getOutagesByResource, getResourceKey } from "./disruptions.js";
import { getActualsByOrder } from "./routing-simulator.js";

/** A stop with its actual durations. */
interface TimedStop extends PlannedStop {
  readonly stop: Trip["stops"][number];
}

/**
 * Moves the waiting within each trip of `result` to the depot, as far as that costs nothing and keeps a margin. No
 * trip's last stop or return moves, so the cost and all later trips stay as they are. Updates the metrics, but not
 * the dates. Returns whether any trip was delayed.
 */
export function delayDepartures(
  result: RoutingResult,
  scenario: RoutingScenario,
  site: RoutingSite,
  orders: readonly Order[],
): boolean {
  // Only a window or a release can make a vehicle wait on a trip.
  if (orders.every(({ opens, release }) => opens === 0 && (release === 0 || site.loading === "parcel"))) return false;
  const ordersById = new Map(orders.map((order) => [order.id, order]));
  const shiftEndsByType = new Map(site.types.map(({ id, shiftEnd }) => [id, shiftEnd]));
  const actuals = getActualsByOrder(scenario);
  const outages = getOutagesByResource(scenario);
  const { metrics } = result;
  let isChanged = false;

  for (const trip of result.trips) {
    let previousLocation = site.depot;
    const stops = trip.stops.map((stop): TimedStop => {
      const order = ordersById.get(stop.order) as Order;
      const { service = order.service, delay = 0 } = actuals.get(order.id) ?? {};
      const drivingTime = getLegDuration(site.travel, previousLocation, order) + delay;
      previousLocation = order;
      return { stop, order, start: stop.start, drivingTime, service };
    });
    const shiftEnd = shiftEndsByType.get(trip.vehicle) as number;
    // Skips a trip that a disruption has already made late, since it has no slack.
    if (trip.return === null || isAfter(trip.return, shiftEnd)) continue;
    if (stops.some(({ stop, order }) => isAfter(stop.start, order.closes))) continue;
    const pauses = outages.get(getResourceKey(trip.vehicle, trip.unit))?.pauses ?? [];
    const latestDeparture =
      findLatestDeparture(site, stops, shiftEnd) - getPausedTime(pauses, trip.depart, trip.return);
    if (!isAfter(latestDeparture, trip.depart)) continue;

    isChanged = true;
    trip.depart = getResumeTime(pauses, latestDeparture);
    const meanDelay = retimeStops(stops, trip.depart, pauses) / metrics.served;
    metrics.meanWaiting += meanDelay;
    metrics.meanFlowTime += meanDelay;
    for (const { stop, order } of stops) metrics.maxWaiting = Math.max(metrics.maxWaiting, stop.start - order.release);
  }
  if (isChanged) result.trips.sort((first, second) => first.depart - second.depart);
  return isChanged;
}

/** Delays each stop as far as `departureTime` requires. Returns the sum of the delays of their starts. */
function retimeStops(stops: readonly TimedStop[], departureTime: number, pauses: Pauses): number {
  let totalDelay = 0;
  let time = departureTime;
  for (const { stop, drivingTime, service } of stops) {
    stop.setOut = Math.max(stop.setOut, time);
    const arrival = getFinishTime(pauses, stop.setOut, drivingTime);
    if (isAfter(arrival, stop.start)) {
      const start = getResumeTime(pauses, arrival);
      totalDelay += start - stop.start;
      stop.start = start;
    }
    time = getFinishTime(pauses, stop.start, service);
  }
  return totalDelay;
}
