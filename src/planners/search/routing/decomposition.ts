import { mean, range, sum } from "../../../core/lists.js";
import type { Random } from "../../../core/random.js";
import { projectAroundDepot } from "../../../problems/routing/geometry.js";
import type { Decomposition } from "../engine.js";
import { createPlan, isTimeDependent, type RoutingPlan, type RoutingProblem, type Tour } from "./problem.js";

const MIN_ORDERS_PER_REGION = 120;
const MIN_TOURS_PER_REGION = 5;

/**
 * Partitions `plan` into regions of whole tours by recursive bisection. The angles are random, so that no boundary
 * persists between rounds. Returns undefined if the plan is too small or has unplaced orders.
 */
export function decomposeByRegion(
  problem: RoutingProblem,
  plan: RoutingPlan,
  maxRegionCount: number,
  random: Random,
): Decomposition<RoutingProblem, RoutingPlan> | undefined {
  const { orders, pools } = problem;
  // One vehicle with unlimited trips and no time dependence is equivalent to one vehicle per trip.
  const areTripsIndependent =
    pools.length === 1 &&
    pools[0].count === 1 &&
    pools[0].remainingTripCount === Infinity &&
    !pools[0].activeTrip &&
    !isTimeDependent(problem);
  const independentTours = areTripsIndependent
    ? plan.tours.flatMap(({ pool, trips }) => trips.map((trip) => ({ pool, trips: [trip] })))
    : plan.tours;
  const regionCount = Math.min(
    maxRegionCount,
    Math.floor(orders.length / MIN_ORDERS_PER_REGION),
    Math.floor(independentTours.length / MIN_TOURS_PER_REGION),
  );
  if (regionCount < 2 || plan.unplaced.length > 0) return undefined;

  const points = projectAroundDepot(problem.travel, problem.depot, orders);
  const centroids = independentTours.map((tour) => {
    const stops = tour.trips.flat();
    return {
      tour,
      orderCount: stops.length,
      x: mean(stops, (stop) => points[stop].x),
      y: mean(stops, (stop) => points[stop].y),
    };
  });
  const bisectRegion = (group: typeof centroids, partCount: number): Tour[][] => {
    if (partCount === 1 || group.length < 2) return [group.map(({ tour }) => tour)];
    const angle = 2 * Math.PI * random.real();
    const projectPoint = ({ x, y }: { x: number; y: number }) => x * Math.cos(angle) + y * Math.sin(angle);
    group.sort((first, second) => projectPoint(first) - projectPoint(second));
    const firstPartCount = partCount >> 1;
    let cutIndex = 1;
    for (
      let remainingCount =
        (sum(group, ({ orderCount }) => orderCount) * firstPartCount) / partCount - group[0].orderCount;
      remainingCount > 0 && cutIndex < group.length - 1;
      cutIndex++
    )
      remainingCount -= group[cutIndex].orderCount;
    return [
      ...bisectRegion(group.slice(0, cutIndex), firstPartCount),
      ...bisectRegion(group.slice(cutIndex), partCount - firstPartCount),
    ];
  };
  const regions = bisectRegion(centroids, regionCount);

  const unusedVehicleCounts = pools.map(
    (pool, index) => pool.count - plan.tours.filter((tour) => tour.pool === index).length,
  );
  const regionOffset = random.below(regions.length);
  const subproblems = regions.map((tours, region) => {
    const orderIndices = tours.flatMap(({ trips }) => trips.flat());
    const localIndexByOrder = new Map(orderIndices.map((order, localIndex) => [order, localIndex]));
    const regionPools = pools.map((pool, index) => {
      const extraCount = Math.floor(
        (unusedVehicleCounts[index] + ((region + regionOffset) % regions.length)) / regions.length,
      );
      const vehicleCount = areTripsIndependent ? 1 : tours.filter((tour) => tour.pool === index).length + extraCount;
      return {
        ...pool,
        count: vehicleCount,
        activeTrip: vehicleCount > 0 ? pool.activeTrip : undefined,
        fixedCost: areTripsIndependent ? pool.fixedCost / regions.length : pool.fixedCost,
      };
    });
    const pickValues = <Value>(values: readonly Value[]) => orderIndices.map((order) => values[order]);
    const { delays, departBy } = problem;
    return {
      orderIndices,
      problem: {
        ...problem,
        orders: pickValues(orders),
        delays: delays && pickValues(delays),
        departBy: departBy && pickValues(departBy),
        pools: regionPools,
      },
      plan: {
        ...createPlan(
          remapOrders(
            areTripsIndependent ? toSingleTour(tours) : tours,
            (order) => localIndexByOrder.get(order) as number,
          ),
        ),
        overloadPenalty: plan.overloadPenalty,
      },
    };
  });

  return {
    subproblems: subproblems.map((subproblem) => ({ problem: subproblem.problem, plan: subproblem.plan })),
    mergePlans(plans) {
      const tours = range(subproblems.length).flatMap((region) =>
        remapOrders(plans[region].tours, (order) => subproblems[region].orderIndices[order]),
      );
      const unplacedOrders = plans.flatMap((regionPlan, region) =>
        regionPlan.unplaced.map((order) => subproblems[region].orderIndices[order]),
      );
      return {
        tours: areTripsIndependent ? toSingleTour(tours) : tours,
        unplaced: unplacedOrders,
        unservedWeight: sum(plans, ({ unservedWeight }) => unservedWeight),
        untriedOrders: [],
        cost: sum(plans, ({ cost }) => cost),
        overloadPenalty: plans[regionOffset].overloadPenalty,
      };
    },
  };
}

function toSingleTour(tours: readonly Tour[]): Tour[] {
  return [{ pool: 0, trips: tours.flatMap(({ trips }) => trips) }];
}

function remapOrders(tours: readonly Tour[], mapOrder: (order: number) => number): Tour[] {
  return tours.map(({ pool, trips }) => ({ pool, trips: trips.map((trip) => trip.map(mapOrder)) }));
}
