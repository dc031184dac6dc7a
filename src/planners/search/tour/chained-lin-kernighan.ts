import type { Budget } from "../../../core/budget.js";
import { range, sum } from "../../../core/lists.js";
import type { Random } from "../../../core/random.js";
import { NeighborLists } from "../../../problems/routing/geometry.js";
import { buildSavingsTrips } from "../../../problems/routing/savings.js";
import { type CoolingSegment, type Engine, runInBatches } from "../engine.js";
import { isTimeDependent, type RoutingPlan, type RoutingProblem } from "../routing/problem.js";
import { TravelMatrix } from "../routing/travel-matrix.js";
import { Cycle } from "./cycle.js";
import { LinKernighan } from "./lin-kernighan.js";

/** With fewer orders, ruin and recreate finds the optimum quickly, and the tour is too short for a kick. */
const MIN_ORDERS = 12;
const NEIGHBOR_COUNT = 48;
/** Maximum number of stops in a segment of a kick. */
const KICK_SEGMENT = { maxShortLength: 30, maxLongLength: 300, longProbability: 0.1 };
/** Temperatures, in mean leg lengths. */
const INITIAL_TEMPERATURE = 0.5;
const FINAL_TEMPERATURE = 0.02;

/** Returns whether `problem` is a symmetric TSP of at least `MIN_ORDERS`: one trip, with no binding constraint. */
export function isSymmetricTsp(problem: RoutingProblem): boolean {
  const { orders, pools, travel, costs } = problem;
  if (pools.length !== 1 || orders.length < MIN_ORDERS || !travel.isSymmetric || travel.hasUnreachablePairs)
    return false;
  const [{ count, remainingTripCount, capacity, activeTrip }] = pools;
  return (
    count === 1 &&
    remainingTripCount === 1 &&
    activeTrip === undefined &&
    costs.distance > 0 &&
    sum(orders, ({ demand }) => demand) <= capacity &&
    orders.every(({ skills }) => skills.length === 0) &&
    !isTimeDependent(problem)
  );
}

/** Simulated annealing over local optima: a double-bridge kick perturbs the tour, and Lin-Kernighan reoptimizes it. */
export class ChainedLinKernighan implements Engine<RoutingPlan> {
  private readonly matrix: TravelMatrix;
  private readonly cycle: Cycle;
  private readonly linKernighan: LinKernighan;
  private length: number;
  /** The maximum length accepted after the last kick, and the length to restore if the tour exceeds it. */
  private threshold = Infinity;
  private previousLength = Infinity;
  private readonly bestStops: Int32Array;
  private bestLength: number;

  constructor(
    private readonly problem: RoutingProblem,
    initialPlan: RoutingPlan | undefined,
    budget: Budget,
  ) {
    const { travel, orders, depot } = problem;
    const matrix = new TravelMatrix(problem, false, budget);
    const initialStops = initialPlan?.tours.flatMap(({ trips }) => trips.flat()) ?? [];
    const isComplete = initialStops.length === orders.length;
    const sequence = isComplete
      ? initialStops
      : buildSavingsTrips({
          travel,
          depot,
          orders,
          neighbors: new NeighborLists(travel, orders, 12),
          maxLoad: Infinity,
          budget,
        }).flat();
    this.matrix = matrix;
    this.cycle = new Cycle([matrix.depot, ...sequence]);
    this.length = sum(range(this.cycle.size), (stop) => matrix.getDistance(stop, this.cycle.getStopAtOffset(stop, 1)));
    this.linKernighan = new LinKernighan(
      this.cycle,
      matrix,
      new NeighborLists(travel, [...orders, depot], NEIGHBOR_COUNT),
      1e-12 * this.length,
    );
    for (const stop of this.cycle.stops) this.linKernighan.enqueue(stop);
    this.bestStops = this.cycle.stops.slice();
    this.bestLength = this.length;
  }

  getBestPlan(): RoutingPlan {
    this.saveIfBest();
    const { bestStops, problem } = this;
    const depotIndex = bestStops.indexOf(this.matrix.depot);
    const trip = [...bestStops.subarray(depotIndex + 1), ...bestStops.subarray(0, depotIndex)];
    const cost = problem.costs.distance * this.bestLength + problem.pools[0].fixedCost;
    return { tours: [{ pool: 0, trips: [trip] }], unplaced: [], unservedWeight: 0, untriedOrders: [], cost };
  }

  /** One work unit searches the chains that start at one stop. */
  anneal(segment: CoolingSegment, random: Random): void {
    const { linKernighan, cycle } = this;
    runInBatches(segment, (workUnits, progress) => {
      const initialTemperature = Math.max(
        FINAL_TEMPERATURE,
        INITIAL_TEMPERATURE * Math.min(1, segment.workUnitsPerItem / 2000),
      );
      const temperature =
        (this.length / cycle.size) * initialTemperature * (FINAL_TEMPERATURE / initialTemperature) ** progress;
      for (let step = 0; step < workUnits; step++) {
        if (linKernighan.isConverged) this.acceptAndKick(temperature, random);
        this.length -= linKernighan.improveTour();
        if (this.threshold === Infinity) cycle.commit();
      }
    });
  }

  private acceptAndKick(temperature: number, random: Random): void {
    const { cycle, matrix, linKernighan } = this;
    if (this.length > this.threshold) {
      cycle.undoTo(0);
      this.length = this.previousLength;
    }
    cycle.commit();
    this.saveIfBest();
    this.previousLength = this.length;
    this.threshold = this.length + temperature * random.exponential();

    // The double bridge reorders three segments, usually short ones. No single move of a chain can undo it.
    const maxLength = Math.min(
      (cycle.size - 2) / 3,
      random.real() < KICK_SEGMENT.longProbability ? KICK_SEGMENT.maxLongLength : KICK_SEGMENT.maxShortLength,
    );
    const drawSegmentEnd = (first: number) => cycle.getStopAtOffset(first, random.below(Math.floor(maxLength)));
    const predecessor = random.below(cycle.size);
    const first = cycle.getStopAtOffset(predecessor, 1);
    const firstEnd = drawSegmentEnd(first);
    const second = cycle.getStopAtOffset(firstEnd, 1);
    const secondEnd = drawSegmentEnd(second);
    const third = cycle.getStopAtOffset(secondEnd, 1);
    const thirdEnd = drawSegmentEnd(third);
    const successor = cycle.getStopAtOffset(thirdEnd, 1);
    this.length +=
      matrix.getDistance(predecessor, third) +
      matrix.getDistance(thirdEnd, second) +
      matrix.getDistance(secondEnd, first) +
      matrix.getDistance(firstEnd, successor) -
      (matrix.getDistance(predecessor, first) +
        matrix.getDistance(firstEnd, second) +
        matrix.getDistance(secondEnd, third) +
        matrix.getDistance(thirdEnd, successor));
    cycle.applyTwoOpt(predecessor, first, thirdEnd, successor);
    cycle.applyTwoOpt(predecessor, thirdEnd, third, secondEnd);
    cycle.applyTwoOpt(thirdEnd, secondEnd, second, firstEnd);
    cycle.applyTwoOpt(secondEnd, firstEnd, first, successor);
    for (const stop of [predecessor, first, firstEnd, second, secondEnd, third, thirdEnd, successor])
      linKernighan.enqueue(stop);
  }

  private saveIfBest(): void {
    if (this.length >= this.bestLength) return;
    this.bestLength = this.length;
    this.bestStops.set(this.cycle.stops);
  }
}
