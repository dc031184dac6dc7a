import type { Random } from "../../../core/random.js";
import type { NeighborLists } from "../../../problems/routing/geometry.js";
import type { Timetable } from "./timetable.js";
import { NO_NODE, type Tours } from "./tours.js";

const MEAN_REMOVED_COUNT = 10;
const MAX_STRING_LENGTH = 10;
const SPLIT_PROBABILITY = 0.5;
/** The probability, at each order, that the preserved substring of a split string stops growing. */
const SPLIT_STOP_PROBABILITY = 0.1;
/** A trip of this many orders passes the same area more than once, so several strings may be removed from it. */
const LONG_TRIP_SIZE = 40;

/** Removes strings of consecutive orders from adjacent trips (SISR: Christiaens and Vanden Berghe 2020). */
export class RuinOperator {
  readonly removedOrders: Int32Array;
  removedCount = 0;

  constructor(
    private readonly tours: Tours,
    private readonly timetable: Timetable | undefined,
    private readonly neighbors: NeighborLists,
  ) {
    this.removedOrders = new Int32Array(tours.orderCount);
  }

  removeAdjacentStrings(seedOrder: number, random: Random): void {
    const { owner, dirtyTrips, size, trips, orderCount, unplacedOrders } = this.tours;
    const maxLength = Math.min(MAX_STRING_LENGTH, (orderCount - unplacedOrders.size) / Math.max(1, trips.size));
    let stringCount = Math.floor(1 + random.real() * ((4 * MEAN_REMOVED_COUNT) / (1 + maxLength) - 1));
    const nearestOrders = this.neighbors.get(seedOrder);
    for (let rank = -1; rank < nearestOrders.length && stringCount > 0; rank++) {
      const order = rank < 0 ? seedOrder : nearestOrders[rank];
      const head = owner[order];
      if (head === NO_NODE || (dirtyTrips.has(head) && size[head] < LONG_TRIP_SIZE && trips.size > 1)) continue;
      this.removeString(order, size[head], maxLength, random);
      stringCount--;
    }
  }

  /** Removes all orders of the trip `head`, and appends them to `removedOrders` in visit order. */
  removeTrip(head: number): void {
    const { next, size } = this.tours;
    this.removeRun(next[head], size[head]);
  }

  /** Removes all orders of the vehicle whose tour is `anchor`. */
  removeTour(anchor: number): void {
    const { next, orderCount } = this.tours;
    const firstIndex = this.removedCount;
    for (let node = next[anchor]; node !== anchor; node = next[node]) if (node < orderCount) this.markRemoved(node);
    for (let index = firstIndex; index < this.removedCount; index++) this.tours.remove(this.removedOrders[index]);
  }

  /**
   * Removes orders from the tours with dirty trips until every leg is finite and every time constraint holds, and
   * refreshes their times. Without the triangle inequality, the stops that remain after a removal may be infeasible.
   */
  removeInfeasible(): void {
    const { tours, timetable } = this;
    const { dirtyTrips, owner } = tours;
    if (timetable !== undefined) timetable.hasViolation = false;
    timetable?.refresh();
    if (tours.gapCount === 0 && !timetable?.hasViolation) return;
    const anchors = new Set(dirtyTrips.members.slice(0, dirtyTrips.size).map((head) => owner[head]));
    anchors.delete(NO_NODE);
    for (const anchor of anchors) {
      while (owner[anchor] !== NO_NODE) {
        const order = this.findInfeasibleOrder(anchor);
        if (order === NO_NODE) break;
        this.removeOrder(order);
      }
    }
    if (timetable !== undefined) timetable.hasViolation = false;
    timetable?.refresh();
  }

  private findInfeasibleOrder(anchor: number): number {
    const { timetable } = this;
    const { next, legDistance, orderCount } = this.tours;
    for (let node = next[anchor]; node !== anchor; node = next[node]) {
      const order = next[node] < orderCount ? next[node] : node;
      if (legDistance[node] === Infinity && order < orderCount) return order;
    }
    if (timetable === undefined) return NO_NODE;
    timetable.hasViolation = false;
    timetable.refreshTour(anchor);
    return timetable.hasViolation && timetable.violationNode < orderCount ? timetable.violationNode : NO_NODE;
  }

  private removeOrder(order: number): void {
    this.tours.remove(order);
    this.markRemoved(order);
  }

  /** Appends `order` to `removedOrders` for reinsertion, without changing the plan. */
  markRemoved(order: number): void {
    this.removedOrders[this.removedCount++] = order;
  }

  private removeString(order: number, tripSize: number, maxLength: number, random: Random): void {
    const { next, previous, orderCount } = this.tours;
    const length = Math.min(tripSize, Math.floor(1 + random.real() * Math.min(tripSize, maxLength)));
    let preservedCount = 0;
    if (length > 1 && length < tripSize && random.real() < SPLIT_PROBABILITY) {
      preservedCount = Math.min(tripSize - length, 1 + Math.floor(random.exponential() / SPLIT_STOP_PROBABILITY));
    }

    // Select a window that contains `order` at a random offset, shifted where needed to lie within the trip.
    let firstNode = order;
    let windowLength = 1;
    for (
      let stepCount = random.below(length + preservedCount);
      stepCount > 0 && previous[firstNode] < orderCount;
      stepCount--, windowLength++
    )
      firstNode = previous[firstNode];
    for (let lastNode = order; windowLength < length + preservedCount; windowLength++) {
      if (next[lastNode] < orderCount) lastNode = next[lastNode];
      else firstNode = previous[firstNode];
    }

    const leadingCount = preservedCount === 0 ? length : 1 + random.below(length - 1);
    let node = this.removeRun(firstNode, leadingCount);
    for (; preservedCount > 0; preservedCount--) node = next[node];
    this.removeRun(node, length - leadingCount);
  }

  /** Removes `length` consecutive orders from `firstNode` on, and returns the node after them. */
  private removeRun(firstNode: number, length: number): number {
    const { next } = this.tours;
    let node = firstNode;
    for (let remainingCount = length; remainingCount > 0; remainingCount--) {
      const nextNode = next[node];
      this.removeOrder(node);
      node = nextNode;
    }
    return node;
  }
}
