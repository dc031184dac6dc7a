import type { Random } from "../../../core/random.js";
import type { NeighborLists } from "../../../problems/routing/geometry.js";
import { getLoadLimit, hasSkills } from "../../../problems/routing/site.js";
import type { RoutingProblem } from "./problem.js";
import type { Timetable } from "./timetable.js";
import { NO_NODE, type Tours } from "./tours.js";
import type { TravelMatrix } from "./travel-matrix.js";

/** The probability of skipping an insertion point, which randomizes greedy insertion. */
const BLINK_PROBABILITY = 0.01;
const MAX_NEIGHBORS = 8;
const MAX_SCANNED_TRIP_SIZE = 40;
const MAX_SCANNED_TRIPS = 12;

/** Cheapest insertion of single orders. Each `insert` method returns whether it inserted the order. */
export class Inserter {
  /** False during construction, where a skipped insertion point could leave an order unplaced. */
  shouldBlink = false;
  maxTripCount = Infinity;
  /** The cost per unit of load above capacity. */
  overloadPenalty = Infinity;
  /** The maximum cost increase that the current step accepts. */
  maxCostIncrease = 0;
  /** The overload and dispatch penalties computed by the last `canAccept` call. */
  private tripPenalty = 0;
  private bestCost = 0;
  private bestPredecessor = NO_NODE;
  /** The pool index if the best insertion opens a new trip, or else `NO_NODE`. */
  private newTripPool = NO_NODE;
  private readonly unitDistanceCost: number;
  private readonly hasRequiredSkills: boolean;
  /** Whether an insertion can lower the cost of waiting and lateness. */
  private readonly hasTimeCostShortcuts: boolean;
  private readonly lastScanId: Int32Array;
  private scanId = 0;

  constructor(
    private readonly problem: RoutingProblem,
    private readonly matrix: TravelMatrix,
    private readonly tours: Tours,
    private readonly timetable: Timetable | undefined,
    private readonly neighbors: NeighborLists,
    public random: Random,
  ) {
    this.unitDistanceCost = problem.costs.distance;
    this.hasRequiredSkills = problem.orders.some(({ skills }) => skills.length > 0);
    this.hasTimeCostShortcuts = matrix.hasShortcuts && timetable?.hasTimeCosts === true;
    this.lastScanId = new Int32Array(tours.nodeCount);
  }

  /** Inserts `order` where it adds the least cost, if that cost is below `bound`. */
  insertCheapest(order: number, bound: number): boolean {
    const { trips, orderCount } = this.tours;
    this.reset(bound);
    const shouldScanAllTrips = trips.size <= MAX_SCANNED_TRIPS && orderCount <= trips.size * MAX_SCANNED_TRIP_SIZE;
    if (!shouldScanAllTrips) this.searchNearbyTrips(order);
    if (shouldScanAllTrips || (this.bestPredecessor === NO_NODE && bound === Infinity)) {
      for (let index = 0; index < trips.size; index++)
        if (this.canAccept(trips.members[index], order)) this.searchTrip(order, trips.members[index]);
    }
    this.searchNewTrips(order, false);
    return this.applyInsertion(order);
  }

  /** Inserts `order` as a new trip: the cheapest one or, if `isRandom`, a random feasible one. */
  insertAsSingleton(order: number, isRandom: boolean): boolean {
    this.reset(Infinity);
    this.searchNewTrips(order, isRandom);
    return this.applyInsertion(order);
  }

  /** Inserts `order` directly after `predecessor`, if feasible. */
  insertAfter(order: number, predecessor: number): boolean {
    const { owner, orderCount } = this.tours;
    const head = predecessor < orderCount ? owner[predecessor] : predecessor;
    this.reset(Infinity);
    if (
      this.canAccept(head, order) &&
      this.computeDetour(order, predecessor) < Infinity &&
      (this.timetable?.computeInsertionCost(order, predecessor, head, Infinity) ?? 0) < Infinity
    ) {
      this.bestPredecessor = predecessor;
    }
    return this.applyInsertion(order);
  }

  /** Inserts `order` as a new trip after `predecessor` (`NO_NODE` for an unused vehicle of `pool`), if feasible. */
  insertInNewTrip(order: number, predecessor: number, pool: number): boolean {
    this.reset(Infinity);
    if (this.canCarry(pool, order))
      this.evaluateNewTrip(order, predecessor, pool, this.computeRoundTripCost(order), false);
    return this.applyInsertion(order);
  }

  hasSkillsForOrder(head: number, order: number): boolean {
    return !this.hasRequiredSkills || hasSkills(this.tours.getPool(this.tours.owner[head]), this.problem.orders[order]);
  }

  /** Returns whether the trip `head` has capacity for `load`, or the overload penalty is below `maxCostIncrease`. */
  canAddLoad(head: number, load: number): boolean {
    const excessLoad = load - Math.max(0, this.tours.remainingCapacity[head]);
    return excessLoad <= 0 || excessLoad * this.overloadPenalty < this.maxCostIncrease;
  }

  private reset(bound: number): void {
    this.bestCost = bound;
    this.bestPredecessor = NO_NODE;
    this.newTripPool = NO_NODE;
  }

  private applyInsertion(order: number): boolean {
    const { tours, bestPredecessor, newTripPool } = this;
    if (newTripPool !== NO_NODE) {
      const head = tours.openTrip(bestPredecessor === NO_NODE ? tours.openTour(newTripPool) : bestPredecessor);
      tours.insert(order, head);
      this.timetable?.refreshTour(tours.owner[head]);
    } else if (bestPredecessor !== NO_NODE) {
      tours.insert(order, bestPredecessor);
      this.timetable?.onInserted(order);
    }
    return newTripPool !== NO_NODE || bestPredecessor !== NO_NODE;
  }

  private canAccept(head: number, order: number): boolean {
    const { tours } = this;
    const excessLoad = tours.demand[order] - Math.max(0, tours.remainingCapacity[head]);
    this.tripPenalty =
      (excessLoad > 0 ? excessLoad * this.overloadPenalty : 0) +
      (this.timetable?.dispatchPenalties?.getInsertionPenalty(order, head) ?? 0);
    // Without the triangle inequality, a negative detour can offset the penalty.
    if (this.tripPenalty >= this.bestCost && (this.tripPenalty === Infinity || !this.matrix.hasShortcuts)) return false;
    return this.hasSkillsForOrder(head, order);
  }

  canCarry(pool: number, order: number): boolean {
    const vehiclePool = this.problem.pools[pool];
    return (
      this.tours.demand[order] <= getLoadLimit(vehiclePool.capacity, 5e-11) &&
      (!this.hasRequiredSkills || hasSkills(vehiclePool, this.problem.orders[order]))
    );
  }

  /** Searches the dirty trips and the trips of the order's neighbors; in a long trip, only adjacent to a neighbor. */
  private searchNearbyTrips(order: number): void {
    const { owner, size, previous, dirtyTrips } = this.tours;
    const { lastScanId } = this;
    const scanId = ++this.scanId;
    for (let index = 0; index < dirtyTrips.size; index++) {
      const head = dirtyTrips.members[index];
      if (owner[head] === NO_NODE || size[head] > MAX_SCANNED_TRIP_SIZE) continue;
      lastScanId[head] = scanId;
      if (this.canAccept(head, order)) this.searchTrip(order, head);
    }
    const nearestOrders = this.neighbors.get(order);
    const neighborCount = Math.min(MAX_NEIGHBORS, nearestOrders.length);
    for (let rank = 0; rank < neighborCount; rank++) {
      const neighbor = nearestOrders[rank];
      const head = owner[neighbor];
      if (head === NO_NODE || lastScanId[head] === scanId || !this.canAccept(head, order)) continue;
      if (size[head] <= MAX_SCANNED_TRIP_SIZE) {
        lastScanId[head] = scanId;
        this.searchTrip(order, head);
      } else {
        this.evaluateInsertion(
          order,
          neighbor,
          head,
          this.tripPenalty + this.unitDistanceCost * this.computeDetour(order, neighbor),
        );
        this.evaluateInsertion(
          order,
          previous[neighbor],
          head,
          this.tripPenalty + this.unitDistanceCost * this.computeDetour(order, previous[neighbor]),
        );
      }
    }
  }

  private searchTrip(order: number, head: number): void {
    const { next, legDistance, locationIndex, orderCount } = this.tours;
    const { matrix, unitDistanceCost, tripPenalty } = this;
    const { isSymmetric } = matrix;
    let predecessor = head;
    let windowEnd = Infinity;
    const { timetable } = this;
    if (timetable !== undefined) {
      // Times are nondecreasing along a trip, so the insertion points that satisfy the window are contiguous.
      const earliestEnd = timetable.windowStart[order] + timetable.service[order];
      while (timetable.latestArrival[next[predecessor]] < earliestEnd) {
        predecessor = next[predecessor];
        if (predecessor >= orderCount) return;
      }
      windowEnd = timetable.windowEnd[order];
    }
    let inboundDistance = isSymmetric
      ? matrix.getDistance(order, locationIndex[predecessor])
      : matrix.getDistance(locationIndex[predecessor], order);
    while (timetable === undefined || timetable.departureTime[predecessor] <= windowEnd) {
      const successor = next[predecessor];
      const outboundDistance = matrix.getDistance(order, locationIndex[successor]);
      const cost = tripPenalty + unitDistanceCost * (inboundDistance + outboundDistance - legDistance[predecessor]);
      if (cost < this.bestCost || this.hasTimeCostShortcuts) this.evaluateInsertion(order, predecessor, head, cost);
      if (successor >= orderCount) return;
      predecessor = successor;
      inboundDistance = isSymmetric ? outboundDistance : matrix.getDistance(successor, order);
    }
  }

  private computeDetour(order: number, predecessor: number): number {
    const { next, legDistance, locationIndex } = this.tours;
    return (
      this.matrix.getDistance(locationIndex[predecessor], order) +
      this.matrix.getDistance(order, locationIndex[next[predecessor]]) -
      legDistance[predecessor]
    );
  }

  private evaluateInsertion(order: number, predecessor: number, head: number, distanceCost: number): void {
    const { timetable } = this;
    if (!(distanceCost < this.bestCost || (this.hasTimeCostShortcuts && timetable?.isShortcut(order, predecessor))))
      return;
    const cost =
      timetable === undefined
        ? distanceCost
        : distanceCost + timetable.computeInsertionCost(order, predecessor, head, this.bestCost - distanceCost);
    if (!(cost < this.bestCost) || (this.shouldBlink && this.random.real() < BLINK_PROBABILITY)) return;
    this.bestCost = cost;
    this.bestPredecessor = predecessor;
  }

  private computeRoundTripCost(order: number): number {
    const { matrix } = this;
    const returnDistance = matrix.getDistance(order, matrix.depot);
    return (
      this.unitDistanceCost *
      (returnDistance + (matrix.isSymmetric ? returnDistance : matrix.getDistance(matrix.depot, order)))
    );
  }

  private searchNewTrips(order: number, isRandom: boolean): void {
    const roundTripCost =
      this.computeRoundTripCost(order) + (this.timetable?.dispatchPenalties?.getNewTripPenalty(order) ?? 0);
    if (!(roundTripCost < this.bestCost) || this.tours.trips.size >= this.maxTripCount) return;
    const { tours } = this;
    const { pools } = this.problem;
    let shouldScanTours = false;
    for (let pool = 0; pool < pools.length; pool++) {
      if (!this.canCarry(pool, order)) continue;
      if (tours.unusedVehicleCount[pool] > 0 && pools[pool].remainingTripCount > 0)
        this.evaluateNewTrip(order, NO_NODE, pool, roundTripCost + pools[pool].fixedCost, isRandom);
      shouldScanTours ||= this.shouldReuseVehicles(pool);
    }
    for (let index = 0; shouldScanTours && index < tours.anchors.size; index++) {
      const anchor = tours.anchors.members[index];
      const pool = tours.owner[anchor];
      if (!this.shouldReuseVehicles(pool) || !tours.canBeginTrip(anchor) || !this.canCarry(pool, order)) continue;
      // Iterate from the last trip backward, so that on a tie no other trip is delayed.
      for (let predecessor = tours.previous[anchor]; ;) {
        this.evaluateNewTrip(order, predecessor, pool, roundTripCost, isRandom);
        if (predecessor === anchor || this.timetable === undefined) break;
        const head = predecessor < tours.orderCount ? tours.owner[predecessor] : predecessor;
        if (tours.isActiveTrip(head)) break;
        predecessor = tours.previous[head];
      }
    }
  }

  /**
   * Returns whether another trip on a used vehicle of `pool` can be better than a trip on an unused one. It cannot
   * while unused vehicles remain and have no fixed cost.
   */
  private shouldReuseVehicles(pool: number): boolean {
    const { remainingTripCount, fixedCost, activeTrip } = this.problem.pools[pool];
    return (
      activeTrip !== undefined ||
      (remainingTripCount > 1 && (fixedCost > 0 || this.tours.unusedVehicleCount[pool] === 0))
    );
  }

  private evaluateNewTrip(order: number, predecessor: number, pool: number, baseCost: number, isRandom: boolean): void {
    const bound = isRandom ? Infinity : this.bestCost - baseCost;
    if (!(bound > 0 && baseCost < Infinity)) return;
    const timeCost = this.timetable?.computeNewTripCost(order, predecessor, this.problem.pools[pool], bound) ?? 0;
    const cost = isRandom && timeCost < Infinity ? this.random.real() : baseCost + timeCost;
    if (cost >= this.bestCost) return;
    this.bestCost = cost;
    this.bestPredecessor = predecessor;
    this.newTripPool = pool;
  }
}
