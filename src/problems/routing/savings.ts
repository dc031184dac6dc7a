import type { Budget } from "../../core/budget.js";
import type { NeighborLists } from "./geometry.js";
import type { Order } from "./site.js";
import { getLegDistance, type Location, type Travel } from "./travel.js";

const MAX_NEIGHBORS = 40;
export const NO_ORDER = -1;

export interface SavingsInput {
  readonly travel: Travel;
  readonly depot: Location;
  readonly orders: readonly Order[];
  /** If omitted, all pairs are evaluated. */
  readonly neighbors?: NeighborLists;
  /** The weights of the leg between two orders and of the difference of their depot distances. Defaults: 1 and 0. */
  readonly shape?: number;
  readonly asymmetry?: number;
  /** Once it is overdue, only the pairs collected so far are ranked. */
  readonly budget?: Budget;
}

/** Returns the pairs of orders with a nonnegative saving, by descending saving, as flat (tail, head) order indices. */
export function rankPairsBySaving({
  travel,
  depot,
  orders,
  neighbors,
  shape = 1,
  asymmetry = 0,
  budget,
}: SavingsInput): Int32Array {
  const neighborCount = neighbors ? Math.min(MAX_NEIGHBORS, neighbors.count) : orders.length;
  const candidatePairs = new Int32Array(4 * orders.length * neighborCount);
  const savings = new Float64Array(candidatePairs.length / 2);
  const outboundDistances = orders.map((order) => getLegDistance(travel, depot, order));
  const inboundDistances = orders.map((order) => getLegDistance(travel, order, depot));
  let pairCount = 0;
  let maxSaving = 0;
  const addPair = (tail: number, head: number) => {
    const legDistance = getLegDistance(travel, orders[tail], orders[head]);
    const baseSaving = inboundDistances[tail] + outboundDistances[head] - legDistance;
    if (!(baseSaving >= 0 && baseSaving < Infinity)) return;
    const saving = Math.max(
      0,
      baseSaving - (shape - 1) * legDistance + asymmetry * Math.abs(inboundDistances[tail] - outboundDistances[head]),
    );
    maxSaving = Math.max(maxSaving, saving);
    candidatePairs[2 * pairCount] = tail;
    candidatePairs[2 * pairCount + 1] = head;
    savings[pairCount++] = saving;
  };
  // Half of the remaining time is reserved for sorting and merging.
  const collectionBudget = budget?.share(0.5);
  for (let order = 0; order < orders.length && !collectionBudget?.overdue; order++) {
    const nearestOrders = neighbors?.get(order);
    for (let rank = 0; rank < (nearestOrders ? neighborCount : order); rank++) {
      const otherOrder = nearestOrders ? nearestOrders[rank] : rank;
      addPair(order, otherOrder);
      if (!travel.isSymmetric) addPair(otherOrder, order);
    }
  }

  // The quantized saving and the pair index are packed into one number, for the native typed array sort.
  const sortKeys = savings.subarray(0, pairCount);
  for (let pair = 0; pair < pairCount; pair++)
    sortKeys[pair] = Math.round((1 - sortKeys[pair] / (maxSaving || 1)) * 2 ** 24) * 2 ** 28 + pair;
  sortKeys.sort();
  const pairs = new Int32Array(2 * pairCount);
  let length = 0;
  for (let rank = 0; rank < pairCount; rank++) {
    const pair = sortKeys[rank] - Math.floor(sortKeys[rank] / 2 ** 28) * 2 ** 28;
    const [tail, head] = [candidatePairs[2 * pair], candidatePairs[2 * pair + 1]];
    // Mutual neighbors were collected twice.
    if (travel.isSymmetric && pairs[length - 2] === head && pairs[length - 1] === tail) continue;
    pairs[length++] = tail;
    pairs[length++] = head;
  }
  return pairs.subarray(0, length);
}

/** The Clarke and Wright method: starts with one trip per order, and merges trips end to end by descending saving. */
export class SavingsMerger {
  /** Valid at the two end orders of each trip: its first order, its last order and its load. */
  readonly firstStops: Int32Array;
  readonly lastStops: Int32Array;
  readonly loads: Float64Array;
  /** By order: the number of unused links, from 0 to 2. */
  private readonly freeLinkCounts: Uint8Array;
  /** Two undirected links per order, so that reversing a trip takes constant time. */
  private readonly links: Int32Array;

  constructor(readonly size: number) {
    this.firstStops = new Int32Array(size);
    this.lastStops = new Int32Array(size);
    this.loads = new Float64Array(size);
    this.freeLinkCounts = new Uint8Array(size);
    this.links = new Int32Array(2 * size);
  }

  /** Starts a trip of one order. */
  addOrder(order: number, load: number): void {
    this.firstStops[order] = order;
    this.lastStops[order] = order;
    this.loads[order] = load;
    this.freeLinkCounts[order] = 2;
    this.links[2 * order] = NO_ORDER;
    this.links[2 * order + 1] = NO_ORDER;
  }

  excludeOrder(order: number): void {
    this.firstStops[order] = NO_ORDER;
    this.freeLinkCounts[order] = 0;
  }

  /**
   * Merges trips in the order of `pairs`, up to `maxLoad`.
   * @param pinnedOrder the order at the vehicle's current location, which can have no predecessor.
   * @param isFeasible tests the constraints of a trip other than its load.
   */
  mergeTrips(
    pairs: Int32Array,
    isSymmetric: boolean,
    maxLoad: number,
    pinnedOrder = NO_ORDER,
    isFeasible?: (trip: readonly number[]) => boolean,
  ): void {
    const { firstStops, lastStops, loads, freeLinkCounts, links } = this;
    if (pinnedOrder !== NO_ORDER) freeLinkCounts[pinnedOrder] = 1;
    for (let offset = 0; offset < pairs.length; offset += 2) {
      const tail = pairs[offset];
      const head = pairs[offset + 1];
      if (freeLinkCounts[tail] === 0 || freeLinkCounts[head] === 0 || firstStops[tail] === firstStops[head]) continue;
      const load = loads[tail] + loads[head];
      if (
        load > maxLoad ||
        (!isSymmetric && (lastStops[tail] !== tail || firstStops[head] !== head || head === pinnedOrder))
      )
        continue;
      let first = firstStops[tail] + lastStops[tail] - tail;
      let last = firstStops[head] + lastStops[head] - head;
      if (isFeasible !== undefined) {
        const mergedTrip = this.collectStops(head, this.collectStops(first));
        if (!isFeasible(mergedTrip)) {
          if (!(isSymmetric && isFeasible(mergedTrip.reverse()))) continue;
          [first, last] = [last, first];
        }
      }
      links[2 * tail + --freeLinkCounts[tail]] = head;
      links[2 * head + --freeLinkCounts[head]] = tail;
      firstStops[tail] = firstStops[head] = NO_ORDER;
      firstStops[first] = firstStops[last] = first;
      lastStops[first] = lastStops[last] = last;
      loads[first] = loads[last] = load;
    }
  }

  /** Returns the neighbor of `order` other than `previous`, or `NO_ORDER` at the end of the trip. */
  getNextStop(order: number, previous: number): number {
    const link = this.links[2 * order];
    return link === previous ? this.links[2 * order + 1] : link;
  }

  /** Appends to `stops` the orders of a trip, starting at its end order `end`, and returns `stops`. */
  collectStops(end: number, stops: number[] = []): number[] {
    for (let previous = NO_ORDER, order = end; order !== NO_ORDER;) {
      stops.push(order);
      const next = this.getNextStop(order, previous);
      previous = order;
      order = next;
    }
    return stops;
  }
}

/** Returns the trips of the savings method for all of `input.orders`, as lists of order indices. */
export function buildSavingsTrips(
  input: SavingsInput & { maxLoad: number; isFeasible?: (trip: readonly number[]) => boolean },
): number[][] {
  const { travel, orders, maxLoad, isFeasible } = input;
  const merger = new SavingsMerger(orders.length);
  for (const [orderIndex, { demand }] of orders.entries()) merger.addOrder(orderIndex, demand);
  merger.mergeTrips(rankPairsBySaving(input), travel.isSymmetric, maxLoad, NO_ORDER, isFeasible);
  return orders.flatMap((_, orderIndex) =>
    merger.firstStops[orderIndex] === orderIndex ? [merger.collectStops(orderIndex)] : [],
  );
}
