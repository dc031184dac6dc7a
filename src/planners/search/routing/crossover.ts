import { minBy, range } from "../../../core/lists.js";
import type { Random } from "../../../core/random.js";
import { getLegDistance, type Location } from "../../../problems/routing/travel.js";
import type { Crossover, Offspring } from "../engine.js";
import { createPlan, isTimeDependent, type RoutingPlan, type RoutingProblem } from "./problem.js";

/** Bounds on the fraction of the donor's trips that an offspring copies. */
const MIN_DONOR_SHARE = 0.15;
const MAX_DONOR_SHARE = 0.6;

const MIN_ORDERS = 30;
const MIN_TRIPS = 3;
/** Time windows make the global structure of a plan harder to change, so a population helps at a smaller budget. */
const MIN_WORK_UNITS_PER_ORDER = { timed: 2500, untimed: 7000 };

/** Maximum probability that an offspring of a time-dependent problem comes from `dropTrip`. */
const MAX_DROP_PROBABILITY = 0.3;
/** The drop probability is this value divided by the trip count: among many trips, one fewer saves little. */
const DROP_PROBABILITY_SCALE = 2.5;
/** `dropTrip` focuses on the `DROP_FOCUS_SIZE` nearest orders, with this multiple of the normal work units. */
const DROP_WORK_FACTOR = 3;
const DROP_FOCUS_SIZE = 100;

/** Returns undefined if `problem` has too few orders, or `initialPlan` too few trips, for crossover to help. */
export function createTripCrossover(
  problem: RoutingProblem,
  initialPlan: RoutingPlan,
): Crossover<RoutingPlan> | undefined {
  if (problem.orders.length < MIN_ORDERS || listTrips(initialPlan).length < MIN_TRIPS) return undefined;
  const isTimed = isTimeDependent(problem);
  return {
    minWorkUnitsPerItem: MIN_WORK_UNITS_PER_ORDER[isTimed ? "timed" : "untimed"],
    createOffspring: (plan, donor, random) =>
      isTimed &&
      plan.unplaced.length === 0 &&
      listTrips(plan).length > 1 &&
      random.real() < Math.min(MAX_DROP_PROBABILITY, DROP_PROBABILITY_SCALE / listTrips(plan).length)
        ? dropTrip(problem, plan, random)
        : exchangeTrips(problem, plan, donor, random),
  };
}

function listTrips({ tours }: RoutingPlan): (readonly number[])[] {
  return tours.flatMap(({ trips }) => trips).filter(({ length }) => length > 0);
}

function computeDistances({ orders, travel }: RoutingProblem, center: Location): number[] {
  return orders.map((order) => Math.min(getLegDistance(travel, center, order), Number.MAX_VALUE));
}

/**
 * Returns `plan` without one of its shorter trips, whose orders must then be inserted into the other trips. Under time
 * windows local moves do not eliminate a trip, and with a distant depot that saves more than all local moves do.
 */
function dropTrip(problem: RoutingProblem, plan: RoutingPlan, random: Random): Offspring<RoutingPlan> {
  const allTrips = listTrips(plan);
  const droppedTrip = minBy(
    range(3).map(() => random.pick(allTrips)),
    ({ length }) => length,
  ) as readonly number[];
  const distances = computeDistances(problem, problem.orders[random.pick(droppedTrip)]);
  const focusOrders = range(distances.length)
    .sort((first, second) => distances[first] - distances[second])
    .slice(0, DROP_FOCUS_SIZE);
  const tours = plan.tours.map(({ pool, trips }) => ({
    pool,
    trips: trips.map((trip) => (trip === droppedTrip ? [] : trip)),
  }));
  return {
    initialPlan: {
      ...createPlan(tours),
      focusOrders,
      maxTripCount: allTrips.length - 1,
      neighborTable: plan.neighborTable,
    },
    searchSize: DROP_WORK_FACTOR * focusOrders.length,
  };
}

/**
 * Returns `plan` with its most similar trips replaced by the trips of `donor` near a random order (after Nagata and
 * Kobayashi's selective route exchange). The search inserts the orders that are then in no trip.
 */
function exchangeTrips(
  problem: RoutingProblem,
  plan: RoutingPlan,
  donor: RoutingPlan,
  random: Random,
): Offspring<RoutingPlan> {
  const distances = computeDistances(problem, random.pick(problem.orders));
  const selectLowestTrips = (
    trips: (readonly number[])[],
    tripCount: number,
    getKey: (trip: readonly number[]) => number,
  ) => {
    const keys = trips.map(getKey);
    return range(trips.length)
      .sort((first, second) => keys[first] - keys[second])
      .slice(0, tripCount)
      .map((index) => trips[index]);
  };

  const donorTrips = listTrips(donor);
  const tripCount = Math.ceil(
    Math.min(donorTrips.length, listTrips(plan).length) *
      (MIN_DONOR_SHARE + (MAX_DONOR_SHARE - MIN_DONOR_SHARE) * random.real()),
  );
  const copiedTrips = selectLowestTrips(donorTrips, tripCount, (trip) =>
    trip.reduce((total, order) => total + distances[order] / trip.length, 0),
  );
  const copiedOrders = new Set(copiedTrips.flat());
  const omitCopiedOrders = (trip: readonly number[]) => trip.filter((order) => !copiedOrders.has(order));
  const replacedTrips = new Set(
    selectLowestTrips(listTrips(plan), tripCount, (trip) => omitCopiedOrders(trip).length / trip.length),
  );
  const affectedOrders = listTrips(plan).flatMap((trip) =>
    replacedTrips.has(trip) || trip.some((order) => copiedOrders.has(order)) ? omitCopiedOrders(trip) : [],
  );
  const tours = plan.tours.map(({ pool, trips }) => ({
    pool,
    trips: trips.map((trip) =>
      replacedTrips.has(trip) ? (copiedTrips.pop() as readonly number[]) : omitCopiedOrders(trip),
    ),
  }));
  // If the exchange affects no other order, the search focuses on the copied orders.
  const focusOrders = [...plan.unplaced, ...(affectedOrders.length > 0 ? affectedOrders : copiedOrders)];
  return {
    initialPlan: {
      ...createPlan(tours),
      focusOrders,
      overloadPenalty: plan.overloadPenalty,
      neighborTable: plan.neighborTable,
    },
    searchSize: focusOrders.length,
  };
}
