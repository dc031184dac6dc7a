import { addTolerance, getFinishTime, getResumeTime } from "../../../core/pauses.js";
import type { Costs } from "../../../problems/routing/site.js";
import { DispatchPenalties } from "./dispatch-penalties.js";
import { hasTimeCosts, type RoutingProblem, type VehiclePool } from "./problem.js";
import { IndexSet, NO_NODE, type Tours } from "./tours.js";
import type { TravelMatrix } from "./travel-matrix.js";

/** Adds half the checker's tolerance, so that rounding errors in any summation order cannot make a plan invalid. */
const addHalfTolerance = (time: number) => (time + addTolerance(time)) / 2;

/**
 * The times of a plan. It stores each node's earliest departure and latest arrival, which give a constant-time
 * feasibility check for inserting an order between two nodes.
 */
export class Timetable {
  /** The total waiting and lateness cost of the placed orders. */
  cost = 0;
  /**
   * Set when a time constraint is violated; the caller clears it. A removal can set it, as a direct leg may be slower.
   */
  hasViolation = false;
  /** The first node with a violation since `hasViolation` was last cleared. */
  violationNode = NO_NODE;
  /** Whether time changes must be propagated stop by stop to evaluate them; see the function `hasTimeCosts`. */
  readonly hasTimeCosts: boolean;
  /** The earliest departure from each node. */
  readonly departureTime: Float64Array;
  /** The latest service start at each order, or arrival at each head or anchor, that keeps later nodes feasible. */
  readonly latestArrival: Float64Array;
  readonly windowStart: Float64Array;
  readonly windowEnd: Float64Array;

  private readonly release: Float64Array;
  private readonly departBy: Float64Array;
  readonly service: Float64Array;
  private readonly due: Float64Array;
  private readonly weight: Float64Array;
  private readonly orderCost: Float64Array;
  /** The travel time from each node to the next. */
  private readonly travelTime: Float64Array;
  /** The time from the trip's departure to the departure from each node, excluding waiting. */
  private readonly cumulativeDuration: Float64Array;
  /**
   * Whether a trip departs only after all its orders are released. Then heads have a `release` and a `departBy` too.
   */
  private readonly shouldWaitForRelease: boolean;
  private readonly costs: Costs;
  private readonly staleTours: IndexSet;
  readonly dispatchPenalties: DispatchPenalties | undefined;

  constructor(
    problem: RoutingProblem,
    private readonly tours: Tours,
    private readonly matrix: TravelMatrix,
  ) {
    const { orders, pools, departBy } = problem;
    const createColumn = (initialValue = 0) => new Float64Array(tours.nodeCount).fill(initialValue);
    this.departureTime = createColumn();
    this.latestArrival = createColumn();
    this.windowStart = createColumn();
    this.windowEnd = createColumn();
    this.release = createColumn();
    this.departBy = createColumn(Infinity);
    this.service = createColumn();
    this.due = createColumn();
    this.weight = createColumn();
    this.orderCost = createColumn();
    this.travelTime = createColumn();
    this.cumulativeDuration = createColumn();
    for (const [node, order] of orders.entries()) {
      this.windowStart[node] = order.opens;
      this.windowEnd[node] = addHalfTolerance(order.closes);
      this.release[node] = order.release;
      this.service[node] = order.service;
      this.due[node] = order.due;
      this.weight[node] = order.weight;
    }
    if (departBy !== undefined) this.departBy.set(departBy.map(addHalfTolerance));
    const earliestReadyTime = pools.reduce((earliest, { readyAt }) => Math.min(earliest, readyAt), Infinity);
    this.shouldWaitForRelease =
      problem.loading === "parcel" &&
      (departBy !== undefined || orders.some(({ release }) => release > earliestReadyTime));
    this.hasTimeCosts = hasTimeCosts(problem);
    this.costs = problem.costs;
    this.staleTours = new IndexSet(tours.nodeCount);
    this.dispatchPenalties =
      problem.dispatchPenalties && new DispatchPenalties(problem.dispatchPenalties, this.departBy);
  }

  /** Returns the window width of `order` if `shouldUseWidth`, or else its earliest start. */
  getWindowSortKey(order: number, shouldUseWidth: boolean): number {
    const earliestStart = Math.max(this.windowStart[order], this.release[order]);
    return shouldUseWidth ? Math.min(this.windowEnd[order], this.due[order]) - earliestStart : earliestStart;
  }

  /** Returns whether a vehicle that departs from the node `from` reaches the node `to` by its `latestArrival`. */
  canFollow(from: number, to: number): boolean {
    const { locationIndex } = this.tours;
    return (
      this.departureTime[from] + this.matrix.getDuration(locationIndex[from], locationIndex[to]) <=
      this.latestArrival[to]
    );
  }

  /** Returns whether `trip` meets its time constraints on an unused vehicle of `pool`. */
  isTripFeasible(trip: readonly number[], pool: VehiclePool): boolean {
    const { matrix } = this;
    let time = this.shouldWaitForRelease
      ? trip.reduce((max, order) => Math.max(max, this.release[order]), pool.readyAt)
      : pool.readyAt;
    if (trip.some((order) => time > this.departBy[order])) return false;
    let from = matrix.depot;
    for (const order of trip) {
      time = this.computeServiceStart(order, time, matrix.getDuration(from, order), pool);
      if (time > this.windowEnd[order]) return false;
      time += this.service[order];
      from = order;
    }
    return time + matrix.getDuration(from, matrix.depot) <= addHalfTolerance(pool.shiftEnd);
  }

  /** Recomputes all times of each tour that has a dirty trip. */
  refresh(): void {
    const { staleTours, tours } = this;
    const { dirtyTrips, owner } = tours;
    for (let index = 0; index < dirtyTrips.size; index++) {
      const anchor = owner[dirtyTrips.members[index]];
      if (anchor !== NO_NODE) staleTours.add(anchor);
      else this.dispatchPenalties?.clear(dirtyTrips.members[index]);
    }
    for (let index = 0; this.hasTimeCosts && index < tours.unplacedOrders.size; index++)
      this.setOrderCost(tours.unplacedOrders.members[index], 0);
    for (let index = 0; index < staleTours.size; index++) this.refreshTour(staleTours.members[index]);
    staleTours.clear();
  }

  refreshTour(anchor: number): void {
    const { next, locationIndex, orderCount } = this.tours;
    const pool = this.tours.getPool(anchor);
    let head = next[anchor];
    for (let node = head; node !== anchor; node = next[node]) {
      this.travelTime[node] = this.matrix.getDuration(locationIndex[node], locationIndex[next[node]]);
      if (node >= orderCount) {
        head = node;
        this.release[head] = 0;
        this.departBy[head] = Infinity;
        this.dispatchPenalties?.clear(head);
      } else if (this.shouldWaitForRelease) this.addOrderToTrip(node, head);
    }
    this.latestArrival[anchor] = addHalfTolerance(pool.shiftEnd);
    this.propagateForward(next[anchor], anchor, pool, true);
    this.propagateBackward(this.tours.previous[anchor], anchor, pool, true);
  }

  /** Updates the times incrementally after `order` was inserted into an existing trip. */
  onInserted(order: number): void {
    const { next, previous, locationIndex, owner } = this.tours;
    const head = owner[order];
    const anchor = owner[head];
    const pool = this.tours.getPool(anchor);
    this.travelTime[previous[order]] = this.matrix.getDuration(locationIndex[previous[order]], order);
    this.travelTime[order] = this.matrix.getDuration(order, locationIndex[next[order]]);
    this.departureTime[order] = Number.NaN;
    this.latestArrival[order] = Number.NaN;
    if (this.shouldWaitForRelease) this.addOrderToTrip(order, head);
    this.propagateForward(this.shouldWaitForRelease ? head : order, anchor, pool, this.shouldWaitForRelease);
    this.propagateBackward(order, anchor, pool, this.shouldWaitForRelease);
  }

  /** Returns whether serving `order` after `predecessor` takes less time than the direct leg to the next node. */
  isShortcut(order: number, predecessor: number): boolean {
    const { matrix } = this;
    if (!matrix.hasShortcuts) return false;
    const { next, locationIndex } = this.tours;
    return (
      matrix.getDuration(locationIndex[predecessor], order) +
        this.service[order] +
        matrix.getDuration(order, locationIndex[next[predecessor]]) <
      this.travelTime[predecessor]
    );
  }

  /**
   * Returns the service end of `order` after leaving location `from` at `readyTime`; Infinity if the window is missed.
   */
  getServiceEnd(order: number, from: number, readyTime: number, pool: VehiclePool): number {
    const start = this.computeServiceStart(order, readyTime, this.matrix.getDuration(from, order), pool);
    return start > this.windowEnd[order] ? Infinity : getFinishTime(pool.pauses, start, this.service[order]);
  }

  /** Returns the earliest departure of a new trip. `predecessor` is as in `computeNewTripCost`. */
  getReadyTime(predecessor: number, pool: VehiclePool): number {
    const isFirst = predecessor === NO_NODE || predecessor >= this.tours.firstAnchor;
    return isFirst
      ? pool.readyAt
      : getFinishTime(pool.pauses, this.departureTime[predecessor], this.travelTime[predecessor]) + pool.reload;
  }

  /** Returns the latest arrival at the node after `predecessor` or, if that is `NO_NODE`, at the depot. */
  getLatestArrival(predecessor: number, pool: VehiclePool): number {
    return predecessor === NO_NODE ? addHalfTolerance(pool.shiftEnd) : this.latestArrival[this.tours.next[predecessor]];
  }

  /**
   * Returns the waiting and lateness cost of inserting `order` after `predecessor` in the trip `head`. Returns Infinity
   * if the insertion is infeasible, and may do so if the cost reaches `bound`.
   */
  computeInsertionCost(order: number, predecessor: number, head: number, bound: number): number {
    const { next, locationIndex, owner } = this.tours;
    const release = this.release[order];
    let legStart = this.departureTime[predecessor];
    let tripStart = this.departureTime[head];
    if (this.shouldWaitForRelease) {
      if (Math.max(tripStart, release) > Math.min(this.departBy[order], this.departBy[head])) return Infinity;
      if (release > tripStart) {
        if (
          release > this.latestArrival[head] + this.tours.getPool(owner[head]).reload &&
          !this.isShortcut(order, predecessor)
        )
          return Infinity;
        tripStart = release;
        legStart = Math.max(legStart, release + this.cumulativeDuration[predecessor]);
      }
    }
    const start = Math.max(
      Math.max(legStart, release) + this.matrix.getDuration(locationIndex[predecessor], order),
      this.windowStart[order],
    );
    if (start > this.windowEnd[order]) return Infinity;
    const successor = next[predecessor];
    const outboundTime = this.matrix.getDuration(order, locationIndex[successor]);
    const serviceEnd = start + this.service[order];
    if (
      (successor < this.tours.orderCount ? Math.max(serviceEnd, this.release[successor]) : serviceEnd) + outboundTime >
      this.latestArrival[successor]
    )
      return Infinity;
    const isShortcut = this.isShortcut(order, predecessor);
    if (!this.hasTimeCosts && !isShortcut) return 0;

    const pool = this.tours.getPool(owner[head]);
    let addedCost = 0;
    if (tripStart > this.departureTime[head]) {
      legStart = tripStart;
      for (let node = head; node !== predecessor; node = next[node]) {
        const serviceStart = this.computeServiceStart(next[node], legStart, this.travelTime[node], pool);
        if (serviceStart > this.windowEnd[next[node]]) return Infinity;
        addedCost += this.computeOrderCost(next[node], serviceStart) - this.orderCost[next[node]];
        legStart = getFinishTime(pool.pauses, serviceStart, this.service[next[node]]);
      }
    }
    return (
      addedCost +
      this.computeVisitCost(
        order,
        legStart,
        locationIndex[predecessor],
        successor,
        pool,
        isShortcut ? Infinity : bound - addedCost,
      )
    );
  }

  /**
   * Like `computeInsertionCost`, for a new trip that contains only `order`.
   * @param predecessor an anchor or the last node of a trip, or `NO_NODE` for an unused vehicle of `pool`.
   */
  computeNewTripCost(order: number, predecessor: number, pool: VehiclePool, bound: number): number {
    const readyTime = this.getReadyTime(predecessor, pool);
    if (Math.max(readyTime, this.release[order]) > this.departBy[order]) return Infinity;
    const { depot } = this.matrix;
    const start = this.computeServiceStart(order, readyTime, this.matrix.getDuration(depot, order), pool);
    const successor = predecessor === NO_NODE ? NO_NODE : this.tours.next[predecessor];
    const latestReturn = this.getLatestArrival(predecessor, pool);
    if (
      start > this.windowEnd[order] ||
      start + this.service[order] + this.matrix.getDuration(order, depot) > latestReturn
    )
      return Infinity;
    return this.hasTimeCosts ? this.computeVisitCost(order, readyTime, depot, successor, pool, bound) : 0;
  }

  /** Returns the time cost of `order` plus the cost of the delay that it causes from `successor` on. */
  private computeVisitCost(
    order: number,
    legStart: number,
    from: number,
    successor: number,
    pool: VehiclePool,
    bound: number,
  ): number {
    const { next, locationIndex, orderCount, firstAnchor } = this.tours;
    let start = this.computeServiceStart(order, legStart, this.matrix.getDuration(from, order), pool);
    if (start > this.windowEnd[order]) return Infinity;
    let addedCost = this.computeOrderCost(order, start);
    let serviceEnd = getFinishTime(pool.pauses, start, this.service[order]);
    let legDuration = this.matrix.getDuration(
      order,
      successor === NO_NODE ? this.matrix.depot : locationIndex[successor],
    );
    for (let node = successor; addedCost < bound; node = next[node]) {
      if (node === NO_NODE || node >= firstAnchor)
        return getFinishTime(pool.pauses, serviceEnd, legDuration) > addHalfTolerance(pool.shiftEnd)
          ? Infinity
          : addedCost;
      if (node < orderCount) {
        start = this.computeServiceStart(node, serviceEnd, legDuration, pool);
        if (start > this.windowEnd[node]) return Infinity;
        addedCost += this.computeOrderCost(node, start) - this.orderCost[node];
        serviceEnd = getFinishTime(pool.pauses, start, this.service[node]);
      } else
        serviceEnd = this.computeDeparture(
          node,
          getFinishTime(pool.pauses, serviceEnd, legDuration) + pool.reload,
          pool,
        );
      if (serviceEnd === this.departureTime[node]) return addedCost;
      legDuration = this.travelTime[node];
    }
    return Infinity;
  }

  private addOrderToTrip(order: number, head: number): void {
    this.release[head] = Math.max(this.release[head], this.release[order]);
    this.departBy[head] = Math.min(this.departBy[head], this.departBy[order]);
    this.dispatchPenalties?.add(order, head);
  }

  private computeServiceStart(order: number, readyTime: number, legDuration: number, { pauses }: VehiclePool): number {
    const arrival = getFinishTime(pauses, getResumeTime(pauses, Math.max(readyTime, this.release[order])), legDuration);
    return getResumeTime(pauses, Math.max(arrival, this.windowStart[order]));
  }

  private computeDeparture(head: number, readyTime: number, { pauses }: VehiclePool): number {
    return getResumeTime(pauses, Math.max(readyTime, this.release[head]));
  }

  private computeOrderCost(order: number, start: number): number {
    const { waiting, lateness } = this.costs;
    return (
      this.weight[order] * (waiting * (start - this.release[order]) + lateness * Math.max(0, start - this.due[order]))
    );
  }

  private setOrderCost(order: number, cost: number): void {
    this.cost += cost - this.orderCost[order];
    this.orderCost[order] = cost;
  }

  private propagateForward(firstNode: number, anchor: number, pool: VehiclePool, isFullPass: boolean): void {
    const { next, previous, orderCount } = this.tours;
    const { departureTime, travelTime, cumulativeDuration, service } = this;
    let previousNode = previous[firstNode];
    for (let node = firstNode; node !== anchor; previousNode = node, node = next[node]) {
      let time: number;
      if (node < orderCount) {
        const start = this.computeServiceStart(node, departureTime[previousNode], travelTime[previousNode], pool);
        if (start > this.windowEnd[node] || start === Infinity) this.markViolation(node);
        else if (this.hasTimeCosts) this.setOrderCost(node, this.computeOrderCost(node, start));
        time = getFinishTime(pool.pauses, start, service[node]);
        cumulativeDuration[node] = cumulativeDuration[previousNode] + travelTime[previousNode] + service[node];
      } else {
        time = this.computeDeparture(
          node,
          previousNode === anchor
            ? pool.readyAt
            : getFinishTime(pool.pauses, departureTime[previousNode], travelTime[previousNode]) + pool.reload,
          pool,
        );
        if (time > this.departBy[node]) this.markViolation(next[node] < orderCount ? next[node] : node);
      }
      if (time === departureTime[node] && !isFullPass) return;
      departureTime[node] = time;
    }
    // A late return is no violation if the tour has no orders, so that the vehicle only returns to the depot.
    if (
      getFinishTime(pool.pauses, departureTime[previousNode], travelTime[previousNode]) > this.latestArrival[anchor] &&
      previous[previousNode] !== anchor
    )
      this.markViolation(previousNode);
  }

  private markViolation(node: number): void {
    if (!this.hasViolation) this.violationNode = node;
    this.hasViolation = true;
  }

  private propagateBackward(firstNode: number, anchor: number, pool: VehiclePool, isFullPass: boolean): void {
    const { next, previous, orderCount } = this.tours;
    const { latestArrival, travelTime } = this;
    for (let node = firstNode; node !== anchor; node = previous[node]) {
      const latestDeparture = latestArrival[next[node]] - travelTime[node];
      const time =
        node < orderCount
          ? Math.min(this.windowEnd[node], latestDeparture - this.service[node])
          : Math.min(this.departBy[node], latestDeparture) - pool.reload;
      if (time === latestArrival[node] && !isFullPass) return;
      latestArrival[node] = time;
    }
  }
}
