import { sum } from "../../../core/lists.js";
import type { Pauses } from "../../../core/pauses.js";
import type { Costs, Order, RoutingSite, VehicleType } from "../../../problems/routing/site.js";
import { getLegDistance, getLegDuration, type Location, type Travel } from "../../../problems/routing/travel.js";
import type { RankedPlan } from "../engine.js";

/** A group of vehicles that are interchangeable for the rest of the plan. */
export interface VehiclePool extends Pick<VehicleType, "capacity" | "shiftEnd" | "reload" | "skills"> {
  readonly count: number;
  readonly readyAt: number;
  /** The number of trips that each vehicle may still begin. */
  readonly remainingTripCount: number;
  /** 0 if the fixed cost has already been incurred. */
  readonly fixedCost: number;
  readonly pauses: Pauses;
  /** For a single bulk vehicle in the middle of a trip: its location at `readyAt`, and the load served so far. */
  readonly activeTrip?: { readonly location: Location; readonly load: number };
}

export interface RoutingProblem extends Pick<RoutingSite, "loading"> {
  readonly travel: Travel;
  readonly depot: Location;
  readonly costs: Costs;
  readonly orders: readonly Order[];
  /** For each order, the travel time added to its inbound leg. */
  readonly delays?: readonly number[];
  /** For each order, the latest departure of the trip that carries it. */
  readonly departBy?: readonly number[];
  /**
   * For each order, its extra cost on a trip that has a departure deadline, compared with a trip that has none. It may
   * be negative. The plan's cost includes it up to a constant.
   */
  readonly dispatchPenalties?: readonly number[];
  readonly pools: readonly VehiclePool[];
}

/** All trips of one vehicle. If the pool has an `activeTrip`, the first trip is the rest of it, and may be empty. */
export interface Tour {
  readonly pool: number;
  /** Indices into `RoutingProblem.orders`. */
  readonly trips: readonly (readonly number[])[];
}

export interface RoutingPlan extends RankedPlan {
  readonly tours: readonly Tour[];
  /** The subset of `unplaced` for which no insertion search ran before the deadline. */
  readonly untriedOrders: readonly number[];
  /** In an initial plan: the seed orders of the search's moves. By default, all orders. */
  readonly focusOrders?: readonly number[];
  /** In an initial plan: the maximum number of trips, even if orders then remain unplaced. */
  readonly maxTripCount?: number;
  /** The final penalty per unit of load above capacity. A search that resumes from this plan starts with it. */
  readonly overloadPenalty?: number;
  /**
   * The neighbor lists computed so far. A short search of the same orders would spend half its time to rebuild them.
   */
  readonly neighborTable?: Int32Array;
}

/** Creates an initial plan from `tours`. It is not evaluated: `cost` is Infinity and `unplaced` is empty. */
export function createPlan(tours: readonly Tour[]): RoutingPlan {
  return { tours, unplaced: [], unservedWeight: 0, untriedOrders: [], cost: Infinity };
}

/** Returns whether times can violate a constraint or add to the cost. If not, the search needs no `Timetable`. */
export function isTimeDependent(problem: RoutingProblem): boolean {
  const { orders, pools, departBy } = problem;
  return (
    hasTimeCosts(problem) ||
    departBy !== undefined ||
    orders.some(({ closes }) => closes < Infinity) ||
    pools.some(({ shiftEnd }) => shiftEnd < Infinity)
  );
}

const WAIT_TIME_WEIGHT = 0.05;

/**
 * Returns a function that gives the time-window term of the proximity of two orders, in units of distance (Vidal et al.
 * 2013): the weighted minimum waiting time plus the minimum lateness, in the better of the two visit sequences.
 */
export function createTemporalDistance({
  orders,
  travel,
  depot,
}: RoutingProblem): (first: number, second: number, distance: number) => number {
  const sample = orders.slice(0, 16).filter((order) => getLegDistance(travel, depot, order) < Infinity);
  const speed =
    sum(sample, (order) => getLegDistance(travel, depot, order)) /
    sum(sample, (order) => getLegDuration(travel, depot, order));
  const distancePerTime = speed > 0 && speed < Infinity ? speed : 1;
  const computeSequencePenalty = (from: Order, to: Order, travelTime: number) =>
    WAIT_TIME_WEIGHT * Math.max(0, Math.max(to.opens, to.release) - travelTime - from.service - from.closes) +
    Math.max(0, Math.max(from.opens, from.release) + from.service + travelTime - to.closes);
  return (first, second, distance) =>
    distancePerTime *
    Math.min(
      computeSequencePenalty(orders[first], orders[second], distance / distancePerTime),
      computeSequencePenalty(orders[second], orders[first], distance / distancePerTime),
    );
}

/** Returns whether waiting costs, lateness costs or pauses require time changes to be propagated stop by stop. */
export function hasTimeCosts({ costs, orders, pools }: RoutingProblem): boolean {
  return (
    costs.waiting > 0 ||
    (costs.lateness > 0 && orders.some(({ due }) => due < Infinity)) ||
    pools.some(({ pauses }) => pauses.length > 0)
  );
}
