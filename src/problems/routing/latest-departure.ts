import type { Order, RoutingSite } from "./site.js";
import { getLegDuration } from "./travel.js";

/** A delayed trip still meets each window, due time and shift if driving and service take this fraction longer. */
const DURATION_MARGIN = 0.25;

export interface PlannedStop {
  readonly order: Order;
  /** The start of service if the trip is not delayed. */
  readonly start: number;
  /** The duration of the leg that leads to the stop. */
  readonly drivingTime: number;
  readonly service: number;
}

/**
 * Returns the latest departure from the depot for `stops` that keeps the cost and the return time, and leaves
 * `DURATION_MARGIN` before each deadline. It is earlier than the planned departure if that has a smaller margin.
 */
export function findLatestDeparture(
  { costs, travel, depot }: RoutingSite,
  stops: readonly PlannedStop[],
  shiftEnd: number,
): number {
  let latestDeparture = Infinity;
  /** The driving and service time since the departure. */
  let busyTime = 0;
  for (const [index, { order, start, drivingTime, service }] of stops.entries()) {
    busyTime += drivingTime;
    const isFixed = index === stops.length - 1 || costs.waiting * order.weight > 0;
    // A stop is never moved into the second half of its window, or past its due time.
    const windowMiddle = (Math.max(order.opens, order.release) + order.closes) / 2;
    const latestStart = isFixed ? start : Math.max(start, Math.min(windowMiddle, order.due));
    const deadline = Math.min(order.closes, Math.max(order.due, start));
    latestDeparture = Math.min(latestDeparture, latestStart - busyTime, deadline - (1 + DURATION_MARGIN) * busyTime);
    busyTime += service;
  }
  busyTime += getLegDuration(travel, stops[stops.length - 1].order, depot);
  return Math.min(latestDeparture, shiftEnd - (1 + DURATION_MARGIN) * busyTime);
}
