import type { Budget } from "../../../core/budget.js";
import type { NeighborLists } from "../../../problems/routing/geometry.js";
import { getLoadLimit } from "../../../problems/routing/site.js";
import type { Inserter } from "./inserter.js";
import type { RoutingProblem } from "./problem.js";
import type { Timetable } from "./timetable.js";
import { NO_NODE, type Tours } from "./tours.js";
import type { TravelMatrix } from "./travel-matrix.js";

/** Maximum unplaced neighbors from which a search step builds a chain. */
const MAX_CANDIDATES = 12;
/** Construction evaluates at most `minimum` + `perOrder` * `orderCount` legs to find chains. */
const LEG_EVALUATION_LIMIT = { perOrder: 2000, minimum: 1_000_000 };

interface InsertionPoint {
  readonly pool: number;
  /** The node before the chain, or `NO_NODE` for an unused vehicle of `pool`. */
  readonly predecessor: number;
  readonly isNewTrip: boolean;
}

/** A shortest-path label: a partial path that starts at an insertion point. */
interface Label {
  readonly locationIndex: number;
  readonly time: number;
  readonly load: number;
  /** The label with the minimum key is extended first. */
  readonly key: number;
  readonly parent?: Label;
}

/**
 * Inserts a chain of consecutive unplaced orders. Without the triangle inequality, a chain can be feasible although
 * none of its orders can be inserted alone.
 */
export class ChainInserter {
  private legEvaluationCount = 0;

  constructor(
    private readonly problem: RoutingProblem,
    private readonly matrix: TravelMatrix,
    private readonly tours: Tours,
    private readonly timetable: Timetable | undefined,
    private readonly neighbors: NeighborLists,
    private readonly inserter: Inserter,
  ) {}

  /** Tries to insert a chain of `order` and its unplaced neighbors at one random insertion point. */
  insertAtRandom(order: number): boolean {
    const { random } = this.inserter;
    const { owner, previous, anchors, next } = this.tours;
    let point: InsertionPoint = {
      pool: random.below(this.problem.pools.length),
      predecessor: NO_NODE,
      isNewTrip: true,
    };
    const nearestOrders = this.neighbors.get(order);
    const neighbor =
      nearestOrders.length > 0 ? nearestOrders[random.below(Math.min(MAX_CANDIDATES, nearestOrders.length))] : order;
    const draw = random.below(3);
    if (draw === 0 && owner[neighbor] !== NO_NODE) {
      const predecessor = random.below(2) === 0 ? neighbor : previous[neighbor];
      point = { pool: owner[owner[owner[neighbor]]], predecessor, isNewTrip: false };
    } else if (draw === 1 && anchors.size > 0) {
      const anchor = anchors.members[random.below(anchors.size)];
      const isFirst = random.below(2) === 0;
      const isActiveTrip = isFirst && this.tours.isActiveTrip(next[anchor]);
      const predecessor = isActiveTrip ? next[anchor] : isFirst ? anchor : previous[anchor];
      point = { pool: owner[anchor], predecessor, isNewTrip: !isActiveTrip };
    }
    return this.insertChain(order, point, this.listUnplacedNeighbors(order), random.below(2) === 0);
  }

  /**
   * Tries to insert each unplaced order of `orders`, alone or as a chain in a new trip. Calls `onInserted` after each
   * insertion.
   */
  insertInNewTrips(orders: readonly number[], budget: Budget, onInserted: () => void): void {
    const { owner, previous, anchors, unplacedOrders, orderCount } = this.tours;
    const maxEvaluationCount =
      this.legEvaluationCount + LEG_EVALUATION_LIMIT.minimum + LEG_EVALUATION_LIMIT.perOrder * orderCount;
    for (const shouldUseAllOrders of [false, true]) {
      for (const [index, order] of orders.entries()) {
        if (this.legEvaluationCount > maxEvaluationCount || (index % 16 === 15 && budget.overdue)) return;
        if (owner[order] !== NO_NODE) continue;
        if (this.inserter.insertCheapest(order, Infinity)) {
          onInserted();
          continue;
        }
        const candidates = shouldUseAllOrders
          ? [...unplacedOrders.members.subarray(0, unplacedOrders.size)]
          : this.listUnplacedNeighbors(order);
        const points = [
          ...this.problem.pools.map((_, pool) => ({ pool, predecessor: NO_NODE, isNewTrip: true })),
          ...Array.from(anchors.members.subarray(0, anchors.size), (anchor) => ({
            pool: owner[anchor],
            predecessor: previous[anchor],
            isNewTrip: true,
          })),
        ];
        this.legEvaluationCount += points.length + candidates.length;
        if (
          points.some(
            (point) =>
              this.legEvaluationCount <= maxEvaluationCount && this.insertChain(order, point, candidates, false),
          )
        )
          onInserted();
      }
    }
  }

  private listUnplacedNeighbors(order: number): number[] {
    const candidates = [order];
    for (const neighbor of this.neighbors.get(order))
      if (this.tours.owner[neighbor] === NO_NODE && candidates.push(neighbor) > MAX_CANDIDATES) break;
    return candidates;
  }

  private insertChain(order: number, point: InsertionPoint, candidates: readonly number[], isRandom: boolean): boolean {
    const { tours, timetable } = this;
    if (timetable?.hasViolation) return false;
    if (!this.inserter.canCarry(point.pool, order) || (point.isNewTrip && !this.canOpenTrip(point))) return false;
    const chain = this.findChain(order, point, candidates, isRandom);
    if (chain === undefined) return false;
    let lastNode = point.predecessor;
    if (point.isNewTrip) lastNode = tours.openTrip(lastNode === NO_NODE ? tours.openTour(point.pool) : lastNode);
    for (const stop of chain) {
      tours.insert(stop, lastNode);
      lastNode = stop;
    }
    if (timetable === undefined) return true;
    // The labels ignore the effects of releases on the departure, and of pauses on later stops.
    timetable.refreshTour(tours.owner[tours.owner[order]]);
    if (!timetable.hasViolation) return true;
    for (const stop of chain) tours.remove(stop);
    timetable.hasViolation = false;
    timetable.refresh();
    return false;
  }

  private canOpenTrip({ pool, predecessor }: InsertionPoint): boolean {
    const { tours } = this;
    if (tours.trips.size >= this.inserter.maxTripCount) return false;
    if (predecessor === NO_NODE)
      return tours.unusedVehicleCount[pool] > 0 && this.problem.pools[pool].remainingTripCount > 0;
    let anchor = predecessor;
    while (anchor < tours.firstAnchor) anchor = tours.owner[anchor];
    return tours.canBeginTrip(anchor);
  }

  /** Finds a path from `point` to `order`, and then from `order` to the node after `point`, by Dijkstra's algorithm. */
  private findChain(
    order: number,
    point: InsertionPoint,
    candidates: readonly number[],
    isRandom: boolean,
  ): number[] | undefined {
    const { tours, timetable, matrix, inserter } = this;
    const { predecessor, isNewTrip } = point;
    const pool = this.problem.pools[point.pool];
    const head = predecessor < tours.orderCount ? tours.owner[predecessor] : predecessor;
    const maxLoad = isNewTrip ? getLoadLimit(pool.capacity, 5e-11) : tours.remainingCapacity[head];
    const endLocationIndex = isNewTrip ? matrix.depot : tours.locationIndex[tours.next[predecessor]];
    const latestArrival = timetable?.getLatestArrival(predecessor, pool) ?? Infinity;

    const findPath = (source: Label, stops: readonly number[], isTarget: (label: Label) => boolean) => {
      const openLabels = new Map<number, Label | undefined>(stops.map((stop) => [stop, undefined]));
      let label: Label | undefined = source;
      while (label !== undefined && !isTarget(label)) {
        const parent: Label = label;
        openLabels.delete(parent.locationIndex);
        this.legEvaluationCount += openLabels.size;
        label = undefined;
        for (let [locationIndex, bestLabel] of openLabels) {
          const load = parent.load + tours.demand[locationIndex];
          const distance = matrix.getDistance(parent.locationIndex, locationIndex);
          if (load <= maxLoad && distance < Infinity) {
            const time =
              timetable?.getServiceEnd(locationIndex, parent.locationIndex, parent.time, pool) ??
              parent.time + distance;
            const key = isRandom ? inserter.random.real() : time;
            if (time < Infinity && time <= latestArrival && key < (bestLabel?.key ?? Infinity)) {
              bestLabel = { locationIndex, time, load, key, parent };
              openLabels.set(locationIndex, bestLabel);
            }
          }
          if (bestLabel !== undefined && bestLabel.key < (label?.key ?? Infinity)) label = bestLabel;
        }
      }
      return label;
    };

    const eligibleOrders = candidates.filter((candidate) => inserter.canCarry(point.pool, candidate));
    const source = {
      locationIndex: isNewTrip ? matrix.depot : tours.locationIndex[predecessor],
      time: (isNewTrip ? timetable?.getReadyTime(predecessor, pool) : timetable?.departureTime[predecessor]) ?? 0,
      load: 0,
      key: 0,
    };
    const orderLabel = findPath(source, eligibleOrders, ({ locationIndex }) => locationIndex === order);
    if (orderLabel === undefined) return undefined;
    const visitedStops = new Set(listStops(orderLabel));
    const endLabel = findPath(
      orderLabel,
      eligibleOrders.filter((candidate) => !visitedStops.has(candidate)),
      ({ locationIndex, time }) =>
        matrix.getDistance(locationIndex, endLocationIndex) < Infinity &&
        time + matrix.getDuration(locationIndex, endLocationIndex) <= latestArrival,
    );
    return endLabel && listStops(endLabel);
  }
}

function listStops(lastLabel: Label): number[] {
  const stops: number[] = [];
  for (let label = lastLabel; label.parent !== undefined; label = label.parent) stops.push(label.locationIndex);
  return stops.reverse();
}
