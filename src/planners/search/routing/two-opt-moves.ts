import type { Random } from "../../../core/random.js";
import type { NeighborLists } from "../../../problems/routing/geometry.js";
import type { Inserter } from "./inserter.js";
import type { Timetable } from "./timetable.js";
import { NO_NODE, type Tours } from "./tours.js";
import type { TravelMatrix } from "./travel-matrix.js";

const MAX_NEIGHBORS = 12;

/**
 * 2-opt and 2-opt* moves: reverse a segment of a trip, exchange the tails of two trips, or split a trip. They change
 * long segments in one step, which the removal of short strings cannot do.
 */
export class TwoOptMoves {
  private readonly movedOrders: Int32Array;

  constructor(
    private readonly matrix: TravelMatrix,
    private readonly tours: Tours,
    private readonly timetable: Timetable | undefined,
    private readonly neighbors: NeighborLists,
    private readonly inserter: Inserter,
  ) {
    this.movedOrders = new Int32Array(tours.orderCount);
  }

  /**
   * Samples a move at `order`, and applies it if it adds less distance than `maxIncrease` and passes the feasibility
   * prechecks. Most moves are rejected in constant time. Returns whether the plan changed; the caller must then commit
   * or roll back.
   */
  tryMove(order: number, maxIncrease: number, random: Random): boolean {
    const { matrix, timetable } = this;
    const { owner, next, previous, locationIndex, legDistance, orderCount } = this.tours;
    const randomBits = random.bits();
    const nearestOrders = this.neighbors.get(order);
    if (owner[order] === NO_NODE || nearestOrders.length === 0) return false;
    const neighbor = nearestOrders[random.below(Math.min(MAX_NEIGHBORS, nearestOrders.length))];
    if (owner[neighbor] === NO_NODE) return false;
    const successor = next[order];

    if (timetable !== undefined && (randomBits & 15) === 0) {
      const addedDistance =
        matrix.getDistance(order, matrix.depot) +
        matrix.getDistance(matrix.depot, locationIndex[successor]) -
        legDistance[order];
      return successor < orderCount && addedDistance < maxIncrease && this.splitTrip(order);
    }
    if (timetable === undefined && matrix.isSymmetric && (randomBits & 1) === 0) {
      const addedDistance =
        matrix.getDistance(order, neighbor) +
        matrix.getDistance(locationIndex[successor], locationIndex[next[neighbor]]) -
        legDistance[order] -
        legDistance[neighbor];
      if (!(addedDistance < maxIncrease) || successor === neighbor || next[neighbor] === order) return false;
      return owner[order] === owner[neighbor]
        ? this.reverseSegment(order, neighbor)
        : this.exchangeTails(order, neighbor, true);
    }
    const predecessor = previous[neighbor];
    const addedDistance =
      matrix.getDistance(order, neighbor) +
      matrix.getDistance(locationIndex[predecessor], locationIndex[successor]) -
      legDistance[order] -
      legDistance[predecessor];
    if (!(addedDistance < maxIncrease) || owner[order] === owner[neighbor]) return false;
    return (
      (timetable === undefined ||
        (timetable.canFollow(order, neighbor) && timetable.canFollow(predecessor, successor))) &&
      this.exchangeTails(order, predecessor, false)
    );
  }

  /**
   * Writes the orders along `links` from `first` to the depot into `movedOrders` at `startIndex`. Returns the end
   * index.
   */
  private collectOrders(first: number, links: Int32Array, startIndex: number): number {
    let endIndex = startIndex;
    for (let node = first; node < this.tours.orderCount; node = links[node]) this.movedOrders[endIndex++] = node;
    return endIndex;
  }

  /**
   * Exchanges the orders after `first` with those after `second`. If `isReversed`, exchanges the orders after `first`
   * with `second` and the orders before it, and reverses both segments.
   */
  private exchangeTails(first: number, second: number, isReversed: boolean): boolean {
    const { tours, movedOrders } = this;
    const { owner, next, previous, demand, orderCount } = tours;
    const tailLength = this.collectOrders(next[first], next, 0);
    const movedCount = isReversed
      ? this.collectOrders(second, previous, tailLength)
      : this.collectOrders(next[second], next, tailLength);
    let loadDelta = 0;
    for (let index = 0; index < movedCount; index++)
      loadDelta += index < tailLength ? demand[movedOrders[index]] : -demand[movedOrders[index]];
    const secondHead = second < orderCount ? owner[second] : second;
    if (!this.inserter.canAddLoad(owner[first], -loadDelta) || !this.inserter.canAddLoad(secondHead, loadDelta))
      return false;
    for (let index = 0; index < movedCount; index++)
      if (!this.inserter.hasSkillsForOrder(index < tailLength ? secondHead : owner[first], movedOrders[index]))
        return false;

    for (let index = 0; index < tailLength; index++)
      tours.move(movedOrders[index], isReversed ? secondHead : index === 0 ? second : movedOrders[index - 1]);
    for (let index = tailLength; index < movedCount; index++)
      tours.move(movedOrders[index], index === tailLength ? first : movedOrders[index - 1]);
    return true;
  }

  /** Reverses the segment that starts after the earlier of `first` and `second` and ends with the later. */
  private reverseSegment(first: number, second: number): boolean {
    const { tours } = this;
    const { next, orderCount } = tours;
    let node = first;
    while (node !== second && node < orderCount) node = next[node];
    const [earlierOrder, laterOrder] = node === second ? [first, second] : [second, first];
    for (const pivot = next[earlierOrder]; next[earlierOrder] !== laterOrder;) tours.move(next[pivot], earlierOrder);
    return true;
  }

  /** Moves the orders after `order` to a new trip on an unused vehicle of the same pool. */
  private splitTrip(order: number): boolean {
    const { tours, movedOrders } = this;
    const { owner, next, unusedVehicleCount } = tours;
    const anchor = owner[owner[order]];
    if (
      tours.trips.size >= this.inserter.maxTripCount ||
      unusedVehicleCount[owner[anchor]] === 0 ||
      tours.getPool(anchor).remainingTripCount < 1
    )
      return false;
    const movedCount = this.collectOrders(next[order], next, 0);
    const head = tours.openTrip(tours.openTour(owner[anchor]));
    for (let index = 0; index < movedCount; index++)
      tours.move(movedOrders[index], index === 0 ? head : movedOrders[index - 1]);
    return true;
  }
}
