import type { Budget } from "../../../core/budget.js";
import { range, sum } from "../../../core/lists.js";
import type { Random } from "../../../core/random.js";
import { compareWeights } from "../../../core/ranking.js";
import { NeighborLists } from "../../../problems/routing/geometry.js";
import { type CoolingSegment, type Engine, hasUnequalWeights, isResumedLater, runInBatches } from "../engine.js";
import { ChainInserter } from "./chain-inserter.js";
import { Inserter } from "./inserter.js";
import { InsertionSorter } from "./insertion-sorter.js";
import { canOverload, OverloadPenalty, SEGMENT_RAMP_START } from "./overload-penalty.js";
import { PlanBuilder } from "./plan-builder.js";
import { createTemporalDistance, isTimeDependent, type RoutingPlan, type RoutingProblem } from "./problem.js";
import { RuinOperator } from "./ruin-operator.js";
import { Timetable } from "./timetable.js";
import { NO_NODE, Tours } from "./tours.js";
import { TravelMatrix } from "./travel-matrix.js";
import { TwoOptMoves } from "./two-opt-moves.js";

const NEIGHBOR_COUNT = 64;
/**
 * Temperatures, in typical leg costs. The initial one scales with `workUnitsPerItem` to the power `BUDGET_EXPONENT`.
 */
const INITIAL_TEMPERATURE = { timed: 2.5, untimed: 1.5 };
const FINAL_TEMPERATURE = 0.028;
const BUDGET_EXPONENT = 0.25;
const NEW_TRIP_PROBABILITY = 0.1;
const MOVE_TRIP_PROBABILITY = 0.04;
/** Maximum 2-opt moves that a step samples before it falls back to ruin and recreate. */
const MAX_TWO_OPT_ATTEMPTS = 12;
const MAX_RETRIED_ORDERS = 4;
/** Until this cooling progress, orders with a high absence count may displace others. */
const EXPLORATION_END = 0.6;
/** From this cooling progress, a plan that serves more than the best one only by overloading is discarded. */
const OVERLOAD_END = { weighted: 0.3, unweighted: 0.8 };
/** With unequal weights and unplaced orders: the probabilities of emptying a trip, and of inserting by weight. */
const EJECTION_PROBABILITY = 0.03;
const WEIGHT_SORT_PROBABILITY = 0.6;
const MAX_RETRIED_IN_EJECTION = 64;
/**
 * Without the triangle inequality, a later insertion can lower the cost. This share of the steps therefore has no
 * cost bound, and inserts chains of orders.
 */
const SHORTCUT_PROBABILITY = 0.15;
const CHAIN_FIRST_PROBABILITY = 0.3;
const MAX_CHAIN_ATTEMPTS = 3;
/** The exponent of the mean over all legs, including depot legs, in the geometric mean that gives the typical leg. */
const ALL_LEGS_WEIGHT = 0.3;

/** Simulated annealing in which each step removes some orders from the plan and reinserts them greedily. */
export class RuinAndRecreate implements Engine<RoutingPlan> {
  private readonly neighbors: NeighborLists;
  private readonly matrix: TravelMatrix;
  private readonly tours: Tours;
  private readonly timetable: Timetable | undefined;
  private readonly inserter: Inserter;
  private readonly ruin: RuinOperator;
  private readonly builder: PlanBuilder;
  private readonly chainInserter: ChainInserter | undefined;
  /** Whether weights differ. If not, the count of unplaced orders ranks plans as their weight does. */
  private readonly isWeighted: boolean;
  private readonly twoOptMoves: TwoOptMoves | undefined;
  /** Whether the vehicle of a trip, or the trip's index in its tour, can affect the cost or feasibility. */
  private readonly canMoveTrips: boolean;
  private readonly sorter: InsertionSorter;
  /** How often each order was unplaced. Accepting plans with a lower sum frees capacity for hard-to-place orders. */
  private readonly absenceCounts: Float64Array;
  private readonly focusOrders: readonly number[];
  private readonly initialOverloadPenalty: number | undefined;
  private overloadPenalty: OverloadPenalty | undefined;
  private untriedOrders: readonly number[];
  private bestCost = Infinity;
  private saveThreshold = Infinity;
  private bestUnplacedCount = 0;
  private bestUnservedWeight = 0;
  /** The unserved weight of the committed plan. Updated only if `isWeighted`. */
  private unservedWeight: number;
  /** In the current step: the weight of the retried unplaced orders, and of the orders whose insertion failed. */
  private retriedWeight = 0;
  private failedWeight = 0;
  private isOverloadAbandoned = false;

  constructor(
    private readonly problem: RoutingProblem,
    initialPlan: RoutingPlan | undefined,
    budget: Budget,
    random: Random,
  ) {
    const { travel, orders, pools } = problem;
    const isTimed = isTimeDependent(problem);
    const neighbors = new NeighborLists(
      travel,
      orders,
      NEIGHBOR_COUNT,
      isTimed ? createTemporalDistance(problem) : undefined,
      initialPlan?.neighborTable,
    );
    this.neighbors = neighbors;
    this.matrix = new TravelMatrix(problem, isTimed, budget);
    this.tours = new Tours(problem, this.matrix);
    this.timetable = isTimed ? new Timetable(problem, this.tours, this.matrix) : undefined;
    this.inserter = new Inserter(problem, this.matrix, this.tours, this.timetable, neighbors, random);
    this.inserter.maxTripCount = initialPlan?.maxTripCount ?? Infinity;
    this.ruin = new RuinOperator(this.tours, this.timetable, neighbors);
    if (this.matrix.hasShortcuts && pools.length > 0 && (isTimed || this.matrix.hasGaps))
      this.chainInserter = new ChainInserter(
        problem,
        this.matrix,
        this.tours,
        this.timetable,
        neighbors,
        this.inserter,
      );
    this.isWeighted = hasUnequalWeights(orders);
    if (!this.matrix.hasGaps && problem.costs.distance > 0) {
      this.twoOptMoves = new TwoOptMoves(this.matrix, this.tours, this.timetable, neighbors, this.inserter);
    }
    this.canMoveTrips = pools.length > 1 || (pools[0]?.remainingTripCount > 1 && (isTimed || pools[0].fixedCost > 0));
    this.focusOrders = initialPlan?.focusOrders?.length ? initialPlan.focusOrders : range(orders.length);
    this.initialOverloadPenalty = initialPlan?.overloadPenalty;
    this.sorter = new InsertionSorter(orders, this.tours.demand, this.matrix, this.timetable, this.ruin);
    this.absenceCounts = new Float64Array(orders.length);

    this.timetable?.refresh();
    const { matrix, tours, timetable, inserter, ruin, chainInserter } = this;
    this.builder = new PlanBuilder(problem, { matrix, tours, timetable, inserter, ruin, chainInserter, neighbors });
    this.untriedOrders = this.builder.buildInitialPlan(initialPlan, budget);
    this.unservedWeight = this.builder.getRankingKey().unservedWeight;
    this.saveBest(this.getPenalizedCost());
  }

  getBestPlan(): RoutingPlan {
    const { tours, unplaced: unplacedOrders } = this.tours.getSavedPlan();
    const unplacedSet = new Set(unplacedOrders);
    return {
      tours,
      unplaced: unplacedOrders,
      unservedWeight: sum(unplacedOrders, (order) => this.problem.orders[order].weight),
      untriedOrders: this.untriedOrders.filter((order) => unplacedSet.has(order)),
      cost: this.bestCost,
      overloadPenalty: this.overloadPenalty?.basePenalty,
      neighborTable: this.neighbors.table,
    };
  }

  anneal(segment: CoolingSegment, random: Random): void {
    if (this.tours.orderCount === 0) return;
    this.inserter.random = random;
    this.inserter.shouldBlink = true;
    const costScale = this.computeTypicalLegCost();
    if (this.timetable === undefined && !this.isOverloadAbandoned && canOverload(this.problem, this.tours, segment))
      this.overloadPenalty ??= new OverloadPenalty(this.tours, costScale, this.initialOverloadPenalty);
    const finalTemperature = FINAL_TEMPERATURE * costScale;
    const initialTemperature = Math.max(
      finalTemperature,
      INITIAL_TEMPERATURE[this.timetable === undefined ? "untimed" : "timed"] *
        costScale *
        Math.min(2, (segment.workUnitsPerItem / 5000) ** BUDGET_EXPONENT),
    );
    let resetProgress = isResumedLater(segment)
      ? segment.from + SEGMENT_RAMP_START * (segment.to - segment.from)
      : Infinity;
    runInBatches(segment, (workUnits, progress) => {
      const temperature = initialTemperature * (finalTemperature / initialTemperature) ** progress;
      if (progress >= resetProgress) {
        this.saveThreshold = Infinity;
        resetProgress = Infinity;
      }
      const shouldUseAbsences = progress < EXPLORATION_END || this.inserter.maxTripCount < Infinity;
      if (
        this.tours.overloadedTripCount > 0 &&
        progress >= OVERLOAD_END[this.isWeighted ? "weighted" : "unweighted"] &&
        this.compareServiceToBest() < 0
      ) {
        this.isOverloadAbandoned = true;
        this.overloadPenalty = undefined;
        this.restoreBest();
      } else if (!shouldUseAbsences && this.compareServiceToBest() > 0) this.restoreBest();
      const { overloadPenalty } = this;
      this.inserter.overloadPenalty = overloadPenalty?.value ?? Infinity;
      let overloadedTotal = 0;
      for (let step = 0; step < workUnits; step++) {
        this.step(temperature, shouldUseAbsences, random);
        overloadedTotal += this.tours.overloadedTripCount;
      }
      overloadPenalty?.adjust(segment, progress, workUnits, overloadedTotal / workUnits);
    });
  }

  private getPenalizedCost(): number {
    const { tours } = this;
    return (
      this.builder.getCost() + (tours.overloadedTripCount > 0 ? tours.excessLoad * this.inserter.overloadPenalty : 0)
    );
  }

  /** Returns the cost scale of the temperatures. Depot legs are long, so they get a lower weight. */
  private computeTypicalLegCost(): number {
    const { next, legDistance, owner, orderCount, distance, unplacedOrders } = this.tours;
    let innerDistance = 0;
    let innerLegCount = 0;
    for (let order = 0; order < orderCount; order++) {
      if (owner[order] === NO_NODE || next[order] >= orderCount) continue;
      innerDistance += legDistance[order];
      innerLegCount++;
    }
    const placedCount = Math.max(1, orderCount - unplacedOrders.size);
    const typicalLength =
      (innerDistance / innerLegCount || distance / placedCount) ** (1 - ALL_LEGS_WEIGHT) *
      (distance / placedCount) ** ALL_LEGS_WEIGHT;
    return this.problem.costs.distance * typicalLength + (0.3 * (this.timetable?.cost ?? 0)) / placedCount || 1e-9;
  }

  private step(temperature: number, shouldUseAbsences: boolean, random: Random): void {
    const { tours, timetable, ruin } = this;
    const previousUnplacedCount = tours.unplacedOrders.size;
    const previousAbsences = shouldUseAbsences ? this.updateAbsences(1) : 0;
    // Drawing the acceptance threshold first lets the recreate stop as soon as it exceeds the threshold.
    const maxIncrease = temperature * random.exponential();
    const threshold = this.getPenalizedCost() + maxIncrease;
    ruin.removedCount = 0;
    this.retriedWeight = 0;
    this.failedWeight = 0;
    if (timetable !== undefined) timetable.hasViolation = false;
    let isComplete = this.tryTwoOpt(maxIncrease, random);
    isComplete ||=
      this.canMoveTrips && random.real() < MOVE_TRIP_PROBABILITY
        ? this.moveTrip(random)
        : this.ruinAndRecreate(threshold, random);

    const countChange = tours.unplacedOrders.size - previousUnplacedCount;
    const weightChange = this.isWeighted ? compareWeights(this.failedWeight, this.retriedWeight) : 0;
    const serviceChange = weightChange || countChange;
    const isAccepted =
      isComplete &&
      timetable?.hasViolation !== true &&
      (serviceChange < 0 ||
        (serviceChange === 0 && this.getPenalizedCost() < threshold) ||
        (shouldUseAbsences && countChange <= 0 && this.updateAbsences(0) < previousAbsences));
    if (!isAccepted) {
      this.builder.rollBack();
      return;
    }
    tours.commit();
    if (serviceChange !== 0 && this.isWeighted) this.unservedWeight = this.builder.getRankingKey().unservedWeight;
    const cost = this.getPenalizedCost();
    if (tours.overloadedTripCount === 0 && (this.compareServiceToBest() || cost - this.saveThreshold) < 0)
      this.saveBest(cost);
  }

  /** Returns a negative number if the current plan serves more than the best one, and a positive one if less. */
  private compareServiceToBest(): number {
    const weightChange = this.isWeighted ? compareWeights(this.unservedWeight, this.bestUnservedWeight) : 0;
    return weightChange || this.tours.unplacedOrders.size - this.bestUnplacedCount;
  }

  private saveBest(cost: number): void {
    this.saveThreshold = cost;
    this.bestCost = cost;
    this.bestUnplacedCount = this.tours.unplacedOrders.size;
    this.bestUnservedWeight = this.unservedWeight;
    this.tours.save();
  }

  private restoreBest(): void {
    this.builder.replaceTours(this.tours.getSavedPlan().tours);
    this.unservedWeight = this.builder.getRankingKey().unservedWeight;
  }

  private tryTwoOpt(maxIncrease: number, random: Random): boolean {
    this.inserter.maxCostIncrease = maxIncrease;
    for (let attempt = 0; attempt < MAX_TWO_OPT_ATTEMPTS; attempt++) {
      if (!this.twoOptMoves?.tryMove(random.pick(this.focusOrders), maxIncrease / this.problem.costs.distance, random))
        continue;
      this.timetable?.refresh();
      return true;
    }
    return false;
  }

  /**
   * Adds `increment` (times the weight, if `isWeighted`) to the absence count of each unplaced order, and returns the
   * sum of those counts. Returns 0 if so many orders are unplaced that capacity cannot be freed for all of them.
   */
  private updateAbsences(increment: number): number {
    const { members, size } = this.tours.unplacedOrders;
    if (size > 4 * MAX_RETRIED_ORDERS) return 0;
    let total = 0;
    for (let index = 0; index < size; index++) {
      this.absenceCounts[members[index]] += this.isWeighted
        ? increment * this.problem.orders[members[index]].weight
        : increment;
      total += this.absenceCounts[members[index]];
    }
    return total;
  }

  /** Returns false if it stopped early because the result could not be accepted. */
  private ruinAndRecreate(threshold: number, random: Random): boolean {
    const { tours, ruin, inserter } = this;
    const { orders } = this.problem;
    const { members, size: unplacedCount } = tours.unplacedOrders;
    const shouldRankByWeight = this.isWeighted && unplacedCount > 0;
    const shouldEject = shouldRankByWeight && tours.trips.size > 0 && random.real() < EJECTION_PROBABILITY;
    let retryIndex = unplacedCount === 0 ? 0 : random.below(unplacedCount);
    if (shouldRankByWeight) {
      const otherIndex = random.below(unplacedCount);
      if (orders[members[otherIndex]].weight > orders[members[retryIndex]].weight) retryIndex = otherIndex;
    }
    const retriedCount = Math.min(
      unplacedCount,
      shouldEject ? 1 + random.below(MAX_RETRIED_IN_EJECTION) : MAX_RETRIED_ORDERS,
    );
    for (let index = 0; index < retriedCount; index++) {
      const order = members[(retryIndex + index) % unplacedCount];
      ruin.markRemoved(order);
      this.retriedWeight += orders[order].weight;
    }
    if (shouldEject) this.ejectTrip(random);
    else
      ruin.removeAdjacentStrings(
        unplacedCount > 0 && random.real() < 0.5 ? ruin.removedOrders[0] : random.pick(this.focusOrders),
        random,
      );
    this.updateTimesAfterRuin();
    if (shouldRankByWeight && random.real() < WEIGHT_SORT_PROBABILITY) this.sorter.sortByWeight(random);
    else this.sorter.sortByRandomCriterion(random);

    const shouldTryShortcuts =
      this.matrix.hasShortcuts && ruin.removedCount > 0 && random.real() < SHORTCUT_PROBABILITY;
    let remainingChainAttempts = shouldTryShortcuts ? MAX_CHAIN_ATTEMPTS : 0;
    const shouldOpenTrip =
      ruin.removedCount > 0 &&
      (this.timetable !== undefined || this.canMoveTrips) &&
      random.real() < NEW_TRIP_PROBABILITY;
    if (shouldOpenTrip) inserter.insertAsSingleton(ruin.removedOrders[0], true);
    else if (shouldTryShortcuts && random.real() < CHAIN_FIRST_PROBABILITY)
      this.chainInserter?.insertAtRandom(ruin.removedOrders[0]);
    let failureCount = 0;
    for (let index = 0; index < ruin.removedCount; index++) {
      const order = ruin.removedOrders[index];
      if (tours.owner[order] !== NO_NODE) continue;
      if (
        inserter.insertCheapest(
          order,
          unplacedCount > 0 || shouldTryShortcuts ? Infinity : threshold - this.getPenalizedCost(),
        )
      )
        continue;
      if (remainingChainAttempts-- > 0 && this.chainInserter?.insertAtRandom(order)) continue;
      this.failedWeight += orders[order].weight;
      // An order that failed may still join a later order's chain.
      if (++failureCount <= retriedCount || remainingChainAttempts > 0) continue;
      if (!this.isWeighted || compareWeights(this.failedWeight, this.retriedWeight) >= 0) return false;
    }
    if (shouldTryShortcuts) {
      this.failedWeight = 0;
      for (const order of ruin.removedOrders.subarray(0, ruin.removedCount))
        if (tours.owner[order] === NO_NODE) this.failedWeight += orders[order].weight;
    }
    return true;
  }

  /** Empties a trip or a tour. A heavy order may need more capacity or time than the removal of strings frees. */
  private ejectTrip(random: Random): void {
    const { trips, owner } = this.tours;
    const head = trips.members[random.below(trips.size)];
    if (this.timetable !== undefined && random.real() < 0.3) this.ruin.removeTour(owner[head]);
    else this.ruin.removeTrip(head);
  }

  private updateTimesAfterRuin(): void {
    if (this.matrix.hasShortcuts) this.ruin.removeInfeasible();
    else this.timetable?.refresh();
  }

  /** Moves a random trip to another vehicle or index in a tour, possibly reversed. Returns false if that fails. */
  private moveTrip(random: Random): boolean {
    const { tours, ruin, inserter } = this;
    if (tours.trips.size === 0) return false;
    ruin.removeTrip(tours.trips.members[random.below(tours.trips.size)]);
    this.updateTimesAfterRuin();
    const orders = ruin.removedOrders.subarray(0, ruin.removedCount);
    if (random.real() < 0.3) orders.reverse();
    return orders.every((order, index) =>
      index === 0
        ? inserter.insertAsSingleton(order, true)
        : inserter.insertAfter(order, orders[index - 1]) || inserter.insertCheapest(order, Infinity),
    );
  }
}
