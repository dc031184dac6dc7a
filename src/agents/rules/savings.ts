import { sum } from "../../core/lists.js";
import type { Random } from "../../core/random.js";
import { NeighborLists } from "../../problems/routing/geometry.js";
import type { Itinerary } from "../../problems/routing/itinerary.js";
import { OrderIndex } from "../../problems/routing/order-index.js";
import { buildSavingsTrips } from "../../problems/routing/savings.js";
import { getLoadLimit, type Order, type VehicleType } from "../../problems/routing/site.js";
import type { RoutingState } from "../../problems/routing/state.js";
import type { Vehicle } from "../../problems/routing/vehicle.js";
import { extendTrip, NEAREST_STOP } from "./trip-extension.js";
import { MAX_EXHAUSTIVE_QUEUE_LENGTH } from "./trip-insertion.js";

const NEIGHBOR_COUNT = 40;
/** A long queue is replanned once the changes since the last plan exceed this fraction of its length. */
const MAX_CHANGED_SHARE = 0.5;

const getDeadline = ({ closes, due }: Order) => Math.min(closes, due, Number.MAX_VALUE);
const getTripDeadline = (trip: readonly Order[]) =>
  trip.reduce((deadline, order) => Math.min(deadline, getDeadline(order)), Number.MAX_VALUE);

/** Builds trips by the savings method, and dispatches them by earliest deadline and then by highest load. */
export class SavingsPlan {
  /** In reverse order of dispatch. */
  private trips: Order[][] = [];
  private revision = -1;
  private vehicleType: VehicleType | undefined;
  /** Number of planned stops that were no longer waiting or feasible at their trip's dispatch. */
  private droppedCount = 0;

  chooseTrip(state: RoutingState, vehicle: Vehicle, random: Random): Order[] {
    const start = state.itinerary(vehicle);
    if (state.waitingCount > MAX_EXHAUSTIVE_QUEUE_LENGTH) return this.chooseRepairedTrip(state, vehicle, start, random);
    // Without a change, replanning would reproduce the remaining trips.
    const isCurrent =
      this.revision === state.revision &&
      this.vehicleType === vehicle.type &&
      this.trips.length > 0 &&
      state.queue.hasAll(this.trips.flat()) &&
      this.trips.every((trip) => start.copy().tryAddAll(trip));
    if (!isCurrent && !this.buildPlan(state, start)) return [];
    const trip = this.trips.pop() as Order[];
    // A final trip is extended with orders of the other trips, which invalidates them.
    if (state.isFinalTrip(vehicle)) this.trips = [];
    return trip;
  }

  /** Repairs the next planned trip at dispatch, because replanning a long queue after each change is too slow. */
  private chooseRepairedTrip(state: RoutingState, vehicle: Vehicle, start: Itinerary, random: Random): Order[] {
    const mostUrgentOrder = OrderIndex.getOrCreate(state.queue, state.site, getDeadline)?.takeByKey(start);
    if (mostUrgentOrder === undefined) return [];
    const changeCount = Math.abs(state.revision - this.revision) + this.droppedCount;
    if (this.vehicleType === undefined || changeCount > MAX_CHANGED_SHARE * state.waitingCount)
      this.buildPlan(state, start);

    const nextTrip = this.trips.at(-1) ?? [];
    const plannedTrip = getDeadline(mostUrgentOrder) < getTripDeadline(nextTrip) ? [] : (this.trips.pop() ?? []);
    const isWaiting = (order: Order) => state.findWaiting(order.id) === order;
    const itinerary = start.copy();
    const trip =
      plannedTrip.every(isWaiting) && start.copy().tryAddAll(plannedTrip)
        ? plannedTrip
        : plannedTrip.filter((order) => isWaiting(order) && itinerary.canServe(order) && itinerary.tryAddAll([order]));
    const isAsPlanned = trip === plannedTrip && trip.length > 0 && vehicle.type.capacity === this.vehicleType?.capacity;
    if (isAsPlanned && !state.isFinalTrip(vehicle)) return trip;

    const keptCount = trip.length;
    if (keptCount === 0) trip.push(mostUrgentOrder);
    extendTrip(state, vehicle, trip, NEAREST_STOP, random);
    this.droppedCount += Math.max(plannedTrip.length - keptCount, trip.length - keptCount);
    return trip;
  }

  /** Returns false, and keeps the current plan, if no order is feasible as the next stop of `start`. */
  private buildPlan(state: RoutingState, start: Itinerary): boolean {
    const { travel, depot } = state.site;
    const candidates = state.waiting.filter((order) => start.canServe(order));
    if (candidates.length === 0) return false;
    const getOrders = (trip: readonly number[]) => trip.map((index) => candidates[index]);
    const itinerary = start.copy();
    const hasTimeLimits = start.type.shiftEnd < Infinity || candidates.some(({ closes }) => closes < Infinity);
    const trips = buildSavingsTrips({
      travel,
      depot,
      orders: candidates,
      neighbors: new NeighborLists(travel, candidates, NEIGHBOR_COUNT),
      maxLoad: getLoadLimit(start.type.capacity) - start.load,
      isFeasible: hasTimeLimits ? (trip) => itinerary.copyFrom(start).tryAddAll(getOrders(trip)) : undefined,
    }).map(getOrders);
    this.trips = trips
      .map((trip) => ({ trip, deadline: getTripDeadline(trip), load: sum(trip, ({ demand }) => demand) }))
      .sort(
        (first, second) =>
          first.deadline - second.deadline || second.load - first.load || second.trip.length - first.trip.length,
      )
      .map(({ trip }) => trip)
      .reverse();
    this.revision = state.revision;
    this.vehicleType = start.type;
    this.droppedCount = 0;
    return true;
  }
}
