import { InputError } from "../../core/errors.js";
import { minBy, range, sum } from "../../core/lists.js";
import { getLoadLimit, hasSkills } from "../../problems/routing/site.js";
import { getLegDuration } from "../../problems/routing/travel.js";
import { createPlan, type RoutingPlan, type RoutingProblem } from "../search/routing/problem.js";
import type { NeuralPlanner } from "./names.js";
import { type NeuralOptions, solveOnThreads } from "./sharding/run.js";
import { getProblemData, type PlanningRequest } from "./sharding/shard.js";
import { checkProblemSupported } from "./tours/limits.js";
import type { Trips } from "./tours/problem-data.js";

/** The node limit of the published designs, whose attention is quadratic in the node count. */
const MAX_FULL_ATTENTION_NODES = 1001;

type RoutingRequest = PlanningRequest<RoutingProblem>;

/** Returns the trips of each request. The requests of one problem type are one batch. */
async function findTrips(planner: NeuralPlanner, requests: readonly RoutingRequest[], options: NeuralOptions) {
  const { networks } = options;
  const getProblemType = ({ problem }: RoutingRequest) =>
    planner === "nlns" ? planner : getProblemData(problem).isSingleTour && networks.has("tsp") ? "tsp" : "cvrp";
  const tripsByRequest = new Map<RoutingRequest, Trips>();
  for (const problemType of ["tsp", "cvrp", "nlns"] as const) {
    const batch = requests.filter((request) => getProblemType(request) === problemType);
    if (batch.length === 0) continue;
    const { design } = networks.get(problemType).architecture;
    if (
      (design === "am" || design === "pomo") &&
      batch.some(({ problem }) => getProblemData(problem).geometry.nodeCount > MAX_FULL_ATTENTION_NODES)
    )
      throw new InputError(`a network of the design ${design} supports at most ${MAX_FULL_ATTENTION_NODES - 1} orders`);
    const sizes = batch.map(({ problem }) => problem.orders.length);
    for (const [index, trips] of (await solveOnThreads(problemType, batch, sizes, options)).entries())
      tripsByRequest.set(batch[index], trips);
  }
  return requests.map((request) => tripsByRequest.get(request) as Trips);
}

/**
 * Assigns each trip to the earliest available vehicle among those with the lowest fixed cost. A trip that contains a
 * pinned node goes to that en-route vehicle.
 */
function assignTrips(
  { pools, orders, travel, depot }: RoutingProblem,
  trips: Trips,
  getOrderIndex: (node: number) => number,
): RoutingPlan["tours"] {
  const tours = pools.flatMap(({ count, readyAt, fixedCost, activeTrip }, poolIndex) =>
    range(Math.min(count, trips.length)).map(() => ({
      pool: poolIndex,
      trips: [] as number[][],
      readyAt,
      fixedCost,
      remainingTripCount: pools[poolIndex].remainingTripCount + +!!activeTrip,
    })),
  );
  const enRouteTours = tours.filter(({ pool: poolIndex }) => pools[poolIndex].activeTrip);
  const isPinned = (node: number) => node <= enRouteTours.length;
  const getReleaseTime = (trip: readonly number[]) =>
    Math.max(0, ...trip.map((node) => (isPinned(node) ? 0 : orders[getOrderIndex(node)].release)));
  const sortedTrips = trips.toSorted(
    (first, second) => +second.some(isPinned) - +first.some(isPinned) || getReleaseTime(first) - getReleaseTime(second),
  );
  for (const trip of sortedTrips) {
    const nodes = isPinned(trip[trip.length - 1]) ? trip.toReversed() : trip;
    const availableTours = tours.filter(({ remainingTripCount }) => remainingTripCount > 0);
    const minFixedCost = minBy(availableTours, ({ fixedCost }) => fixedCost)?.fixedCost;
    const tour = isPinned(nodes[0])
      ? enRouteTours[nodes[0] - 1]
      : minBy(availableTours, ({ fixedCost, readyAt }) => (fixedCost === minFixedCost ? readyAt : Infinity));
    if (tour === undefined) continue;
    const stops = nodes.filter((node) => !isPinned(node)).map(getOrderIndex);
    const locations = [depot, ...stops.map((orderIndex) => orders[orderIndex]), depot];
    tour.trips.push(stops);
    tour.readyAt =
      Math.max(tour.readyAt, getReleaseTime(trip)) +
      sum(range(stops.length + 1), (leg) => getLegDuration(travel, locations[leg], locations[leg + 1]));
    tour.fixedCost = 0;
    tour.remainingTripCount--;
  }
  return tours
    .filter((tour) => tour.trips.length > 0)
    .map(({ pool: poolIndex, trips }) => ({ pool: poolIndex, trips }));
}

function toPlan({ orders }: RoutingProblem, tours: RoutingPlan["tours"]): RoutingPlan {
  const assignedOrders = new Set(tours.flatMap(({ trips }) => trips.flat()));
  const unassignedOrders = range(orders.length).filter((orderIndex) => !assignedOrders.has(orderIndex));
  return {
    ...createPlan(tours),
    unplaced: unassignedOrders,
    unservedWeight: sum(unassignedOrders, (orderIndex) => orders[orderIndex].weight),
  };
}

/**
 * Returns a plan for each request that minimizes distance. All requests are solved as one batch.
 * @throws InputError if a problem has a constraint that `planner` does not support.
 */
export async function planRoutes(
  planner: NeuralPlanner,
  requests: readonly RoutingRequest[],
  options: NeuralOptions,
): Promise<RoutingPlan[]> {
  const preparedRequests = requests.map((request) => {
    const { problem } = request;
    const { orders, pools } = problem;
    checkProblemSupported(planner, problem);
    const feasibleOrders = range(orders.length).filter((orderIndex) =>
      pools.some(
        (pool) => orders[orderIndex].demand <= getLoadLimit(pool.capacity) && hasSkills(pool, orders[orderIndex]),
      ),
    );
    const instanceRequest =
      feasibleOrders.length > 0
        ? { ...request, problem: { ...problem, orders: feasibleOrders.map((orderIndex) => orders[orderIndex]) } }
        : undefined;
    return { problem, feasibleOrders, instanceRequest };
  });
  const instanceRequests = preparedRequests.flatMap(({ instanceRequest }) => instanceRequest ?? []);
  const tripsIterator = (await findTrips(planner, instanceRequests, options)).values();

  return preparedRequests.map(({ problem, feasibleOrders, instanceRequest }) => {
    if (instanceRequest === undefined) return toPlan(problem, []);
    const { isSingleTour, pinnedCount } = getProblemData(instanceRequest.problem);
    const trips = tripsIterator.next().value as Trips;
    // A CVRP network ignores the trip limit, so its trips are merged if there are too many and one trip is feasible.
    const mergedTrips =
      isSingleTour && sum(problem.pools, ({ count, remainingTripCount }) => count * remainingTripCount) < trips.length
        ? [trips.flat()]
        : trips;
    return toPlan(
      problem,
      assignTrips(problem, mergedTrips, (node) => feasibleOrders[node - 1 - pinnedCount]),
    );
  });
}
