import { copyItems } from "../../core/lists.js";
import { NeighborLists } from "./geometry.js";
import type { Itinerary } from "./itinerary.js";
import { NO_ORDER, rankPairsBySaving, SavingsMerger } from "./savings.js";
import { getLoadLimit, type Order } from "./site.js";
import type { RoutingState } from "./state.js";
import { getLegDistance, type Location } from "./travel.js";

/** Above this order count, each order is paired only with its `NEIGHBOR_COUNT` nearest neighbors. */
const MAX_FULLY_PAIRED_ORDERS = 48;
const NEIGHBOR_COUNT = 28;
/**
 * Arrivals up to this fraction of the queue do not trigger replanning, which is slow on a long queue and changes
 * little.
 */
const MAX_UNPLANNED_FRACTION = 1 / 16;

/** Orders and their pairs by descending saving. It is immutable, and valid for any subset of `orders`. */
interface SavingsTable {
  readonly orders: readonly Order[];
  readonly pairs: Int32Array;
}

let merger = new SavingsMerger(0);
const tripStarts: number[] = [];
const tripPriorities: number[] = [];

/**
 * A cached savings plan for the waiting orders, from a vehicle's location. It is valid while the vehicle follows it.
 */
export class SavingsPlan {
  /** The stops in visiting order; undefined is the depot. */
  private readonly stops: (Order | undefined)[] = [];
  private stopIndex = 0;
  /** The state that the plan assumes; see `isValid`. */
  private revision = Number.NaN;
  private waitingCount = 0;
  private capacity = 0;
  private location: Location | undefined;
  private table: SavingsTable = { orders: [], pairs: new Int32Array() };

  constructor(private readonly ruleParameters: { readonly shape: number; readonly asymmetry: number }) {}

  get nextOrder(): Order | undefined {
    return this.stops[this.stopIndex];
  }

  copyFrom(other: SavingsPlan): void {
    copyItems(this.stops, other.stops);
    this.stopIndex = other.stopIndex;
    this.revision = other.revision;
    this.waitingCount = other.waitingCount;
    this.capacity = other.capacity;
    this.location = other.location;
    this.table = other.table;
  }

  isValid({ revision, waiting }: RoutingState, { location, type }: Itinerary): boolean {
    // An arrival increments both `revision` and the queue length; any other unanticipated event only `revision`.
    const arrivalCount = waiting.length - this.waitingCount;
    const isCurrent =
      revision - this.revision === arrivalCount &&
      (arrivalCount === 0 || arrivalCount < MAX_UNPLANNED_FRACTION * this.waitingCount - 1);
    return isCurrent && location === this.location && type.capacity === this.capacity;
  }

  /** Records a move to `order`, or to `depot` if `order` is undefined. A deviation invalidates the plan. */
  recordMove(order: Order | undefined, depot: Location): void {
    if (order !== this.stops[this.stopIndex++]) this.revision = Number.NaN;
    if (order !== undefined) this.waitingCount--;
    this.location = order ?? depot;
  }

  /** Returns the unvisited stops by trip, starting with the rest of the current trip. */
  getRemainingTrips(): Order[][] {
    const trips: Order[][] = [[]];
    for (const stop of this.stops.slice(this.stopIndex, -1)) {
      if (stop === undefined) trips.push([]);
      else trips[trips.length - 1].push(stop);
    }
    return trips;
  }

  replan(state: RoutingState, itinerary: Itinerary): void {
    const { waiting, site } = state;
    const { location, load, type } = itinerary;
    const currentOrder = location === site.depot ? undefined : (location as Order);
    if (!this.loadOrders(waiting, currentOrder)) {
      const orders = currentOrder ? [currentOrder, ...waiting] : waiting.slice();
      const neighbors =
        orders.length > MAX_FULLY_PAIRED_ORDERS ? new NeighborLists(site.travel, orders, NEIGHBOR_COUNT) : undefined;
      const { shape, asymmetry } = this.ruleParameters;
      this.table = {
        orders,
        pairs: rankPairsBySaving({ travel: site.travel, depot: site.depot, orders, neighbors, shape, asymmetry }),
      };
      this.loadOrders(waiting, currentOrder);
    }
    const { orders, pairs } = this.table;
    const pinnedIndex = currentOrder ? orders.indexOf(currentOrder) : NO_ORDER;
    if (currentOrder) merger.addOrder(pinnedIndex, load);
    merger.mergeTrips(pairs, site.travel.isSymmetric, getLoadLimit(type.capacity), pinnedIndex);

    this.stopIndex = 0;
    this.stops.length = 0;
    if (currentOrder) this.appendTrip(merger.getNextStop(pinnedIndex, NO_ORDER), pinnedIndex);
    for (let tripIndex = 0, tripCount = this.rankTrips(state, pinnedIndex); tripIndex < tripCount; tripIndex++)
      this.appendTrip(tripStarts[tripIndex], NO_ORDER);
    this.revision = state.revision;
    this.waitingCount = waiting.length;
    this.capacity = type.capacity;
    this.location = location;
  }

  /**
   * Loads `waiting` into `merger`, and returns whether `table` has these orders and `currentOrder`. It relies on both
   * lists being in order of arrival.
   */
  private loadOrders(waiting: readonly Order[], currentOrder: Order | undefined): boolean {
    const { orders } = this.table;
    if (merger.size < orders.length) merger = new SavingsMerger(2 * orders.length);
    let matchCount = 0;
    for (let orderIndex = 0; orderIndex < orders.length; orderIndex++) {
      if (matchCount < waiting.length && orders[orderIndex] === waiting[matchCount])
        merger.addOrder(orderIndex, waiting[matchCount++].demand);
      else merger.excludeOrder(orderIndex);
    }
    return matchCount === waiting.length && (currentOrder === undefined || orders.includes(currentOrder));
  }

  /**
   * Fills `tripStarts` with the end nearer to the depot of each trip that has not started, and returns their count.
   * Trips are ranked by load, since arrivals may fill the others; with a waiting cost, by load per depot distance.
   */
  private rankTrips({ site: { travel, depot, costs } }: RoutingState, pinnedIndex: number): number {
    const { orders } = this.table;
    const { firstStops, lastStops, loads } = merger;
    let tripCount = 0;
    for (let first = 0; first < orders.length; first++) {
      if (firstStops[first] !== first || first === pinnedIndex || lastStops[first] === pinnedIndex) continue;
      const outboundDistance = getLegDistance(travel, depot, orders[first]);
      const inboundDistance = getLegDistance(travel, orders[lastStops[first]], depot);
      const priority = costs.waiting > 0 ? loads[first] / (outboundDistance + inboundDistance) : loads[first];
      let insertIndex = tripCount++;
      for (; insertIndex > 0 && tripPriorities[insertIndex - 1] < priority; insertIndex--) {
        tripPriorities[insertIndex] = tripPriorities[insertIndex - 1];
        tripStarts[insertIndex] = tripStarts[insertIndex - 1];
      }
      tripPriorities[insertIndex] = priority;
      tripStarts[insertIndex] = travel.isSymmetric && inboundDistance < outboundDistance ? lastStops[first] : first;
    }
    return tripCount;
  }

  private appendTrip(start: number, from: number): void {
    for (let previous = from, order = start; order !== NO_ORDER;) {
      this.stops.push(this.table.orders[order]);
      const next = merger.getNextStop(order, previous);
      previous = order;
      order = next;
    }
    this.stops.push(undefined);
  }
}
