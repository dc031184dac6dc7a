import type { Budget } from "../../../core/budget.js";
import { mean, range } from "../../../core/lists.js";
import { compareRanking, type RankingKey } from "../../../core/ranking.js";
import type { NeighborLists } from "../../../problems/routing/geometry.js";
import type { Order } from "../../../problems/routing/site.js";
import { hasUnequalWeights } from "../engine.js";
import type { ChainInserter } from "./chain-inserter.js";
import type { Inserter } from "./inserter.js";
import type { RoutingPlan, RoutingProblem, Tour } from "./problem.js";
import type { RuinOperator } from "./ruin-operator.js";
import { findSavingsTrips, scheduleTrips } from "./savings-plan.js";
import type { Timetable } from "./timetable.js";
import { NO_NODE, type Tours } from "./tours.js";
import type { TravelMatrix } from "./travel-matrix.js";

/** With a waiting cost and more orders, cheapest insertion builds spatially dispersed trips in quadratic time. */
const MAX_ORDERS_FOR_INSERTION_ONLY = 200;

function hasTimeConstraint({ release, opens, closes, due }: Order, earliestReadyTime: number): boolean {
  return Math.max(release, opens) > earliestReadyTime || Math.min(closes, due) < Infinity;
}

export interface SearchComponents {
  readonly matrix: TravelMatrix;
  readonly tours: Tours;
  readonly timetable: Timetable | undefined;
  readonly neighbors: NeighborLists;
  readonly inserter: Inserter;
  readonly chainInserter: ChainInserter | undefined;
  readonly ruin: RuinOperator;
}

/** Constructs, restores and evaluates complete plans in the search's data structures. */
export class PlanBuilder {
  /** Whether changes stay in the journal, so that the whole construction can be undone. */
  private isTentative = false;

  constructor(
    private readonly problem: RoutingProblem,
    private readonly components: SearchComponents,
  ) {}

  /** Builds and commits a plan, from `initialPlan` if defined. Returns the orders not tried before the deadline. */
  buildInitialPlan(initialPlan: RoutingPlan | undefined, budget: Budget): number[] {
    const { problem } = this;
    const { orders, pools, costs } = problem;
    const { tours, timetable, matrix, neighbors } = this.components;
    const isColdStart = initialPlan === undefined && !budget.overdue;
    const shouldScheduleSavings =
      isColdStart && costs.waiting > 0 && orders.length > MAX_ORDERS_FOR_INSERTION_ONLY && pools.length > 0;
    if (initialPlan !== undefined) this.restoreTours(initialPlan.tours);
    else if (shouldScheduleSavings)
      this.restoreTours(scheduleTrips(problem, matrix, findSavingsTrips(problem, neighbors, timetable, budget)));
    else if (
      isColdStart &&
      (!timetable || (!timetable.hasTimeCosts && pools.length === 1 && pools[0].count * 8 >= orders.length))
    )
      this.insertSavingsTrips(budget);
    tours.commit();

    const getUrgency = (order: number) => Math.min(orders[order].closes, orders[order].due, Number.MAX_VALUE);
    const compareUrgency = (first: number, second: number) =>
      getUrgency(first) - getUrgency(second) || orders[first].release - orders[second].release;
    const untriedOrders = this.insertUnplaced(compareUrgency, budget);
    const earliestReadyTime = pools.reduce((earliest, { readyAt }) => Math.min(earliest, readyAt), Infinity);
    // The savings trips are scheduled without regard to releases, windows and due times.
    if (
      shouldScheduleSavings &&
      (tours.unplacedOrders.size > 0 || orders.some((order) => hasTimeConstraint(order, earliestReadyTime)))
    )
      this.rebuildIfBetter(compareUrgency, budget.share(0.25));
    if (initialPlan?.focusOrders === undefined && this.hasHeavierUnplacedOrder(initialPlan?.unplaced ?? [])) {
      const meanDemand = mean(orders, ({ demand }) => demand) || 1;
      const densities = orders.map(({ weight, demand }) => weight / (demand + 0.1 * meanDemand));
      for (const priorities of [densities, orders.map(({ weight }) => weight)])
        this.rebuildIfBetter(
          (first, second) => priorities[second] - priorities[first] || compareUrgency(first, second),
          budget.share(0.5),
        );
    }
    return untriedOrders;
  }

  /** Replaces the plan with `replacement`, and commits it. */
  replaceTours(replacement: readonly Tour[]): void {
    const { tours, inserter } = this.components;
    inserter.overloadPenalty = Infinity;
    this.clearPlan();
    this.restoreTours(replacement);
    tours.commit();
  }

  /** Undoes all changes since the last commit. */
  rollBack(): void {
    const { tours, timetable } = this.components;
    tours.rollBack();
    timetable?.refresh();
    tours.dirtyTrips.clear();
  }

  /** Returns the cost of the current plan, excluding the overload penalty. */
  getCost(): number {
    const { tours, timetable } = this.components;
    return (
      this.problem.costs.distance * tours.distance +
      tours.fixedCost +
      (timetable?.cost ?? 0) +
      (timetable?.dispatchPenalties?.cost ?? 0)
    );
  }

  /** Returns the ranking key of the current plan, in time linear in the number of unplaced orders. */
  getRankingKey(): RankingKey {
    const { members, size } = this.components.tours.unplacedOrders;
    let unservedWeight = 0;
    for (let index = 0; index < size; index++) unservedWeight += this.problem.orders[members[index]].weight;
    return { unservedWeight, unservedCount: size, cost: this.getCost() };
  }

  /**
   * Returns whether a rebuild by weight could change which orders are unplaced. `previouslyUnplaced` lists those that
   * an earlier search left unplaced, whose selection already accounts for the weights.
   */
  private hasHeavierUnplacedOrder(previouslyUnplaced: readonly number[]): boolean {
    const { orders, pools } = this.problem;
    const { tours, inserter } = this.components;
    if (tours.unplacedOrders.size <= previouslyUnplaced.length || !hasUnequalWeights(orders)) return false;
    const minWeight = orders.reduce((min, { weight }) => Math.min(min, weight), Infinity);
    return tours.unplacedOrders.members
      .subarray(0, tours.unplacedOrders.size)
      .some((order) => orders[order].weight > minWeight && pools.some((_, pool) => inserter.canCarry(pool, order)));
  }

  private clearPlan(): void {
    const { tours, timetable } = this.components;
    tours.removeAll();
    timetable?.refresh();
    if (timetable !== undefined) timetable.hasViolation = false;
    tours.dirtyTrips.clear();
  }

  /** Reinserts all orders, sorted by `compare`, and keeps the result if it ranks higher. */
  private rebuildIfBetter(compare: (first: number, second: number) => number, budget: Budget): void {
    if (budget.overdue) return;
    const previousKey = this.getRankingKey();
    const maxCost = previousKey.unservedCount === 0 ? previousKey.cost : Infinity;
    this.clearPlan();
    this.isTentative = true;
    this.insertUnplaced(compare, budget, maxCost);
    this.isTentative = false;
    if (compareRanking(this.getRankingKey(), previousKey) < 0) this.components.tours.commit();
    else this.rollBack();
  }

  /** Inserts `initialTours` into the empty plan, and skips each order that is no longer feasible. */
  private restoreTours(initialTours: readonly Tour[]): void {
    const { pools } = this.problem;
    const { tours, inserter, matrix, ruin } = this.components;
    const { owner, previous, next, anchors } = tours;
    // With shortcuts, a feasible trip may have infeasible prefixes, so reachability and times are checked at the end.
    const appendOrder = (order: number, lastNode: number, pool: number) => {
      if (!matrix.hasShortcuts) return inserter.insertAfter(order, lastNode);
      const head = lastNode < tours.orderCount ? owner[lastNode] : lastNode;
      if (tours.demand[order] > Math.max(0, tours.remainingCapacity[head]) || !inserter.canCarry(pool, order))
        return false;
      tours.insert(order, lastNode);
      return true;
    };
    const openTrip = (order: number, predecessor: number, pool: number) => {
      if (!matrix.hasShortcuts) return inserter.insertInNewTrip(order, predecessor, pool);
      if (!inserter.canCarry(pool, order)) return false;
      tours.insert(order, tours.openTrip(predecessor === NO_NODE ? tours.openTour(pool) : predecessor));
      return true;
    };
    for (const { pool, trips } of initialTours) {
      let anchor = pools[pool].activeTrip
        ? (anchors.members.subarray(0, anchors.size).find((candidate) => owner[candidate] === pool) as number)
        : NO_NODE;
      trips.forEach((trip, index) => {
        let lastNode = index === 0 && pools[pool].activeTrip ? next[anchor] : NO_NODE;
        const insertOrder = (order: number) => {
          if (lastNode !== NO_NODE) return appendOrder(order, lastNode, pool);
          if (anchor !== NO_NODE) return tours.canBeginTrip(anchor) && openTrip(order, previous[anchor], pool);
          return (
            tours.unusedVehicleCount[pool] > 0 && pools[pool].remainingTripCount > 0 && openTrip(order, NO_NODE, pool)
          );
        };
        for (const order of trip) {
          if (!insertOrder(order)) continue;
          lastNode = order;
          anchor = owner[owner[order]];
        }
      });
    }
    ruin.removedCount = 0;
    if (matrix.hasShortcuts) ruin.removeInfeasible();
  }

  /** Inserts the savings trips by descending order count, as far as the fleet allows. */
  private insertSavingsTrips(budget: Budget): void {
    const { inserter, neighbors, timetable } = this.components;
    const trips = findSavingsTrips(this.problem, neighbors, timetable, budget);
    for (const trip of trips.sort((first, second) => second.length - first.length)) {
      let lastNode = NO_NODE;
      for (const order of trip)
        if (lastNode === NO_NODE ? inserter.insertAsSingleton(order, false) : inserter.insertAfter(order, lastNode))
          lastNode = order;
    }
  }

  /**
   * Inserts the unplaced orders, sorted by `compare`. If `isTentative`, stops when the cost exceeds `maxCost`. Returns
   * the orders not tried before the deadline.
   */
  private insertUnplaced(
    compare: (first: number, second: number) => number,
    budget: Budget,
    maxCost = Infinity,
  ): number[] {
    const { tours, inserter, chainInserter } = this.components;
    const isUnplaced = (order: number) => tours.owner[order] === NO_NODE;
    const endInsertion = () => (this.isTentative ? tours.dirtyTrips.clear() : tours.commit());
    const pendingOrders = range(tours.orderCount).filter(isUnplaced).sort(compare);
    const untriedOrders: number[] = [];
    let isExpired = false;
    let lastNode = NO_NODE;
    for (const [index, order] of pendingOrders.entries()) {
      isExpired ||= index % 16 === 15 && budget.overdue;
      if (this.isTentative && (isExpired || this.getCost() > maxCost)) return untriedOrders;
      if (!isExpired) inserter.insertCheapest(order, Infinity);
      // After the deadline, try only the insertion points that need no search.
      else if (
        (lastNode !== NO_NODE && inserter.insertAfter(order, lastNode)) ||
        inserter.insertAsSingleton(order, false)
      )
        lastNode = order;
      else untriedOrders.push(order);
      endInsertion();
    }
    if (!isExpired) chainInserter?.insertInNewTrips(pendingOrders.filter(isUnplaced), budget, endInsertion);
    endInsertion();
    return untriedOrders;
  }
}
