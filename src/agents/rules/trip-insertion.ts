import { addTolerance, isAfter } from "../../core/pauses.js";
import type { Itinerary } from "../../problems/routing/itinerary.js";
import type { Order } from "../../problems/routing/site.js";
import { getLegDistance, getLegDuration } from "../../problems/routing/travel.js";

/** Above this queue length, the rules that plan whole trips bound their computation. */
export const MAX_EXHAUSTIVE_QUEUE_LENGTH = 1000;
/** Maximum stops per trip above `MAX_EXHAUSTIVE_QUEUE_LENGTH`, because an insertion is linear in the trip's length. */
const MAX_INSERTED_STOPS = 1000;
/** Above `MAX_EXHAUSTIVE_QUEUE_LENGTH`, a trip is complete after this many consecutive failed insertions. */
const MAX_CONSECUTIVE_FAILURES = 100;

/** Builds one trip by cheapest insertion: each order goes into the feasible slot that adds the least distance. */
export class TripInsertion {
  readonly stops: Order[] = [];
  /** The start of the trip, with the load of all its stops. */
  readonly loadedStart: Itinerary;
  /** By slot: when the vehicle leaves the location before it, and the latest arrival at the location after it. */
  private readonly departures: number[] = [];
  private readonly latestArrivals: number[] = [];
  /** By slot: the distance between the locations before and after it. */
  private readonly legDistances: number[] = [];
  /** Whether any stop so far, or the shift, limits the times. Until then `departures` and `latestArrivals` are stale. */
  private hasTimeLimits: boolean;
  private readonly scratchItinerary: Itinerary;
  private readonly isEffortLimited: boolean;
  private failureCount = 0;

  /** @param stops a feasible initial trip. */
  constructor(
    private readonly start: Itinerary,
    queueLength: number,
    stops: readonly Order[] = [],
  ) {
    this.loadedStart = start.copy();
    this.scratchItinerary = start.copy();
    this.isEffortLimited = queueLength > MAX_EXHAUSTIVE_QUEUE_LENGTH;
    const { travel, depot } = start.site;
    this.hasTimeLimits =
      start.type.shiftEnd < Infinity || travel.hasUnreachablePairs || stops.some(({ closes }) => closes < Infinity);
    for (const order of stops) this.stops.push(order);
    for (let slot = 0; slot <= stops.length; slot++)
      this.legDistances.push(
        getLegDistance(travel, slot === 0 ? start.location : stops[slot - 1], stops[slot] ?? depot),
      );
    this.updateTimes();
  }

  get isExhausted(): boolean {
    return (
      this.isEffortLimited && (this.failureCount >= MAX_CONSECUTIVE_FAILURES || this.stops.length >= MAX_INSERTED_STOPS)
    );
  }

  /** Leaves the trip unchanged if `order` has no feasible slot. */
  insert(order: Order): void {
    if (!this.hasTimeLimits && order.closes < Infinity) {
      this.hasTimeLimits = true;
      this.updateTimes();
    }
    const slot = this.loadedStart.canCarry(order) ? this.findCheapestSlot(order) : -1;
    this.failureCount++;
    if (slot < 0) return;
    this.stops.splice(slot, 0, order);
    if (!this.hasTimeLimits) this.loadedStart.load += order.demand;
    // Near the capacity, the order of summation decides whether the load fits, so the whole trip is checked.
    const needsCheck = this.hasTimeLimits || this.loadedStart.load > this.start.type.capacity * (1 - 1e-9);
    if (!needsCheck || this.updateTimes()) {
      const { travel, depot } = this.start.site;
      const inboundDistance = getLegDistance(travel, slot === 0 ? this.start.location : this.stops[slot - 1], order);
      this.legDistances.splice(slot, 1, inboundDistance, getLegDistance(travel, order, this.stops[slot + 1] ?? depot));
      this.failureCount = 0;
    } else {
      // The latest arrivals are differences, which round differently from the sums that the state checks.
      this.stops.splice(slot, 1);
      this.updateTimes();
    }
  }

  private findCheapestSlot(order: Order): number {
    const { stops, departures, latestArrivals, legDistances, hasTimeLimits } = this;
    const { travel, depot } = this.start.site;
    let bestSlot = -1;
    let bestDetour = Infinity;
    for (let slot = 0; slot <= stops.length; slot++) {
      if (hasTimeLimits && isAfter(departures[slot], order.closes)) break;
      if (hasTimeLimits && order.opens > latestArrivals[slot]) continue;
      const previousLocation = slot === 0 ? this.start.location : stops[slot - 1];
      const nextLocation = slot === stops.length ? depot : stops[slot];
      const addedDistance =
        getLegDistance(travel, previousLocation, order) + getLegDistance(travel, order, nextLocation);
      const detour = addedDistance - legDistances[slot];
      if (!(detour < bestDetour)) continue;
      if (hasTimeLimits) {
        const serviceStart = Math.max(departures[slot] + getLegDuration(travel, previousLocation, order), order.opens);
        const arrival = serviceStart + order.service + getLegDuration(travel, order, nextLocation);
        if (isAfter(serviceStart, order.closes) || arrival > latestArrivals[slot]) continue;
      }
      bestSlot = slot;
      bestDetour = detour;
    }
    return bestSlot;
  }

  /** Recomputes `departures`, `latestArrivals` and the load. Returns whether the trip is feasible. */
  private updateTimes(): boolean {
    const { stops, departures, latestArrivals } = this;
    const { travel, depot } = this.start.site;
    const itinerary = this.scratchItinerary.copyFrom(this.start);
    departures[0] = itinerary.time;
    for (let index = 0; index < stops.length; index++) {
      if (!itinerary.canReach(stops[index])) return false;
      itinerary.add(stops[index]);
      departures[index + 1] = itinerary.time;
    }
    this.loadedStart.load = itinerary.load;
    latestArrivals[stops.length] = addTolerance(itinerary.type.shiftEnd);
    for (let index = stops.length - 1; index >= 0; index--) {
      const order = stops[index];
      const onwardDuration = order.service + getLegDuration(travel, order, stops[index + 1] ?? depot);
      latestArrivals[index] = Math.min(addTolerance(order.closes), latestArrivals[index + 1] - onwardDuration);
    }
    return itinerary.canReturn();
  }
}
