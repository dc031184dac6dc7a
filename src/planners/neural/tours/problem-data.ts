import { mean, sum } from "../../../core/lists.js";
import { getLoadLimit } from "../../../problems/routing/site.js";
import type { RoutingProblem } from "../../search/routing/problem.js";
import { Geometry } from "./geometry.js";

/** The nodes of each trip, without the depot. */
export type Trips = readonly (readonly number[])[];

/**
 * The part of a routing problem that the neural planners use. Node 0 is the depot, nodes 1 to `pinnedCount` are the
 * en-route vehicles (pinned nodes, each of which must start a trip), and the remaining nodes are the orders.
 */
export class ProblemData {
  readonly geometry: Geometry;
  /** The demand of each node, as a fraction of the capacity. */
  readonly demands: Float64Array;
  readonly totalDemand: number;
  readonly meanDemand: number;
  readonly maxLoad = getLoadLimit(1, 5e-11);
  /** The number of en-route vehicles. */
  readonly pinnedCount: number;

  constructor({ travel, depot, orders, pools }: RoutingProblem) {
    const enRouteVehicles = pools.flatMap((pool) => pool.activeTrip ?? []);
    const demands = [0, ...enRouteVehicles.map(({ load }) => load), ...orders.map(({ demand }) => demand)];
    const capacity = pools[0].capacity || 1;
    this.geometry = new Geometry(travel, [depot, ...enRouteVehicles.map(({ location }) => location), ...orders]);
    this.demands = Float64Array.from(demands, (demand) => demand / capacity);
    this.totalDemand = sum(demands, (demand) => demand / capacity);
    this.meanDemand = mean(orders, ({ demand }) => demand / capacity) || 1;
    this.pinnedCount = enRouteVehicles.length;
  }

  /** Whether one trip can serve all orders, which makes the problem a TSP. */
  get isSingleTour(): boolean {
    return this.pinnedCount === 0 && this.totalDemand <= this.maxLoad;
  }

  computeLength(trips: Trips): number {
    const { distances, nodeCount } = this.geometry;
    return sum(trips, (trip) =>
      [...trip, 0].reduce((length, node, index) => length + distances[(trip[index - 1] ?? 0) * nodeCount + node], 0),
    );
  }
}
