import FastPriorityQueue from "fastpriorityqueue";
import type { Budget } from "../../../core/budget.js";
import { mean, range, sum } from "../../../core/lists.js";
import type { NeighborLists } from "../../../problems/routing/geometry.js";
import { buildSavingsTrips } from "../../../problems/routing/savings.js";
import { getLoadLimit } from "../../../problems/routing/site.js";
import type { RoutingProblem, Tour } from "./problem.js";
import type { Timetable } from "./timetable.js";
import type { TravelMatrix } from "./travel-matrix.js";

/** Returns the trips of the Clarke-Wright savings algorithm for the maximum vehicle capacity. */
export function findSavingsTrips(
  { travel, depot, orders, pools, departBy }: RoutingProblem,
  neighbors: NeighborLists,
  timetable: Timetable | undefined,
  budget: Budget,
): number[][] {
  const maxLoad = getLoadLimit(
    pools.reduce((max, { capacity }) => Math.max(max, capacity), 0),
    5e-11,
  );
  const hasDeadlines =
    departBy !== undefined || pools[0]?.shiftEnd < Infinity || orders.some(({ closes }) => closes < Infinity);
  const isFeasible =
    timetable && hasDeadlines ? (trip: readonly number[]) => timetable.isTripFeasible(trip, pools[0]) : undefined;
  return buildSavingsTrips({ travel, depot, orders, neighbors, maxLoad, isFeasible, budget });
}

/**
 * If there are fewer trips than vehicles, splits `trips` to about the length at which another vehicle costs as much as
 * the waiting that it saves. For k stops at intervals of t, the cost per stop is
 * tripCost / k + waitingRate * t * k / 2.
 */
function splitLongTrips({ orders, pools, costs }: RoutingProblem, matrix: TravelMatrix, trips: readonly number[][]) {
  const vehicleCount = sum(pools, ({ count }) => count);
  if (trips.length >= vehicleCount) return trips;
  return trips.flatMap((stops) => {
    const roundTripDistance = mean(
      stops,
      (order) => matrix.getDistance(matrix.depot, order) + matrix.getDistance(order, matrix.depot),
    );
    const tripCost = costs.distance * roundTripDistance + mean(pools, ({ fixedCost }) => fixedCost);
    const interval = mean(
      range(stops.length),
      (index) => matrix.getDuration(stops[index - 1] ?? stops[0], stops[index]) + orders[stops[index]].service,
    );
    const waitingRate = costs.waiting * mean(stops, (order) => orders[order].weight);
    const targetLength = Math.max(
      Math.sqrt((2 * tripCost) / (waitingRate * interval)),
      orders.length / vehicleCount,
      1,
    );
    const partCount = Math.floor(stops.length / targetLength) || 1;
    const getCutIndex = (partIndex: number) => Math.round((partIndex * stops.length) / partCount);
    return range(partCount).map((partIndex) => stops.slice(getCutIndex(partIndex), getCutIndex(partIndex + 1)));
  });
}

/**
 * Assigns `savingsTrips` to vehicles so as to minimize weighted waiting: by ascending duration per unit of weight
 * (Smith's rule), each to the vehicle that is free first. The tours may be infeasible.
 */
export function scheduleTrips(
  problem: RoutingProblem,
  matrix: TravelMatrix,
  savingsTrips: readonly number[][],
): Tour[] {
  const { orders, pools } = problem;
  const trips = splitLongTrips(problem, matrix, savingsTrips);
  const measureTrip = (stops: readonly number[]) => {
    let time = 0;
    let weightedWaiting = 0;
    for (const [index, order] of stops.entries()) {
      time += matrix.getDuration(stops[index - 1] ?? matrix.depot, order);
      weightedWaiting += orders[order].weight * time;
      time += orders[order].service;
    }
    const duration = time + matrix.getDuration(stops[stops.length - 1], matrix.depot);
    const ratio = Math.min(Number.MAX_VALUE, duration / sum(stops, (order) => orders[order].weight) || 0);
    return { stops, duration, weightedWaiting, ratio };
  };
  const isReversible = matrix.isSymmetric && orders.every(({ closes }) => closes === Infinity);
  const measuredTrips = trips.map((stops) => {
    const forwardTrip = measureTrip(stops);
    const backwardTrip = isReversible ? measureTrip(stops.toReversed()) : forwardTrip;
    return backwardTrip.weightedWaiting < forwardTrip.weightedWaiting ? backwardTrip : forwardTrip;
  });

  const tours = pools.flatMap(({ count, readyAt, activeTrip }, pool) =>
    range(pools[pool].remainingTripCount > 0 ? Math.min(count, trips.length) : 0).map(() => ({
      pool,
      trips: (activeTrip ? [[]] : []) as (readonly number[])[],
      freeAt: readyAt,
      remainingTripCount: pools[pool].remainingTripCount,
    })),
  );
  const queue = new FastPriorityQueue<(typeof tours)[number]>((first, second) => first.freeAt < second.freeAt);
  for (const tour of tours) queue.add(tour);
  for (const { stops, duration } of measuredTrips.sort((first, second) => first.ratio - second.ratio)) {
    const tour = queue.poll();
    if (tour === undefined) break;
    tour.trips.push(stops);
    tour.freeAt += duration + pools[tour.pool].reload;
    if (--tour.remainingTripCount > 0) queue.add(tour);
  }
  return tours;
}
