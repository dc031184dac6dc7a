import { isAfter } from "../../core/pauses.js";
import { computeOrderCost, getLoadLimit, hasSkills, type Order, type RoutingSite, type VehicleType } from "./site.js";
import { getLegDistance, getLegDuration, type Location } from "./travel.js";
import type { Vehicle } from "./vehicle.js";

/** Tracks a vehicle's location, time, load and cost along a route with planned durations, and tests next stops. */
export class Itinerary {
  type: VehicleType;
  location: Location;
  /** The earliest departure time from `location`. */
  time = 0;
  /** The total demand served on the current trip. */
  load = 0;
  /** The cost of the legs and stops added since `reset`. */
  cost = 0;

  constructor(readonly site: RoutingSite) {
    this.type = site.types[0];
    this.location = site.depot;
  }

  /** Restarts at `time` from the vehicle's last visited location, with cost 0. */
  reset({ type, location, servedDemand }: Pick<Vehicle, "type" | "location" | "servedDemand">, time: number): this {
    this.type = type;
    this.location = location;
    this.load = servedDemand;
    this.time = time;
    this.cost = 0;
    return this;
  }

  copy(): Itinerary {
    return new Itinerary(this.site).copyFrom(this);
  }

  copyFrom(other: Itinerary): this {
    this.type = other.type;
    this.location = other.location;
    this.load = other.load;
    this.time = other.time;
    this.cost = other.cost;
    return this;
  }

  /** Returns the start of service if `order` is the next stop; Infinity if the leg is unreachable. */
  getStartTime(order: Order): number {
    return Math.max(this.time + getLegDuration(this.site.travel, this.location, order), order.opens);
  }

  /** Returns whether the vehicle has the remaining capacity and the skills for `order`. */
  canCarry(order: Order): boolean {
    return this.load + order.demand <= getLoadLimit(this.type.capacity) && hasSkills(this.type, order);
  }

  /** Returns whether `order` is feasible as the next stop, ignoring the return to the depot. */
  canReach(order: Order): boolean {
    if (!this.canCarry(order)) return false;
    const start = this.getStartTime(order);
    return start < Infinity && !isAfter(start, order.closes);
  }

  /** Returns whether `order` is feasible as the next stop, including a direct return to the depot within the shift. */
  canServe(order: Order): boolean {
    return this.canReach(order) && this.canReturnFrom(order, this.getStartTime(order) + order.service);
  }

  /**
   * Returns false only if no sequence of stops from here can include `order`. `canServe` tests only the direct legs.
   */
  mayServe(order: Order): boolean {
    const { bounds, depot } = this.site;
    if (!this.canCarry(order) || isAfter(this.time, Math.min(order.closes, this.type.shiftEnd))) return false;
    if (this.canServe(order)) return true;
    const start = Math.max(this.time + bounds.getMinDuration(this.location, order), order.opens);
    const returnTime = start + order.service + bounds.getMinDuration(order, depot);
    return returnTime < Infinity && !isAfter(start, order.closes) && !isAfter(returnTime, this.type.shiftEnd);
  }

  /** Returns the arrival time at the depot by the direct leg. */
  getReturnTime(): number {
    return this.time + getLegDuration(this.site.travel, this.location, this.site.depot);
  }

  /** Returns whether the direct leg to the depot exists and ends within the shift. */
  canReturn(): boolean {
    return this.canReturnFrom(this.location, this.time);
  }

  /** Adds `orders` up to the first infeasible one. Returns whether all were added and `canReturn` then holds. */
  tryAddAll(orders: readonly Order[]): boolean {
    for (const order of orders) {
      if (!this.canReach(order)) return false;
      this.add(order);
    }
    return this.canReturn();
  }

  /** Returns the latest departure time from `location` at which `order` is feasible as the only remaining stop. */
  getLatestDeparture(order: Order): number {
    const { travel, depot } = this.site;
    const latestStart = this.type.shiftEnd - getLegDuration(travel, order, depot) - order.service;
    return Math.min(order.closes, latestStart) - getLegDuration(travel, this.location, order);
  }

  /** Appends `order` as the next stop, without validation. */
  add(order: Order): void {
    const { travel, costs } = this.site;
    const start = this.getStartTime(order);
    this.cost += costs.distance * getLegDistance(travel, this.location, order) + computeOrderCost(costs, order, start);
    this.time = start + order.service;
    this.load += order.demand;
    this.location = order;
  }

  returnToDepot(): void {
    const { travel, costs, depot } = this.site;
    this.cost += costs.distance * getLegDistance(travel, this.location, depot);
    this.time += getLegDuration(travel, this.location, depot);
    this.load = 0;
    this.location = depot;
  }

  private canReturnFrom(from: Location, time: number): boolean {
    const returnTime = time + getLegDuration(this.site.travel, from, this.site.depot);
    return returnTime < Infinity && !isAfter(returnTime, this.type.shiftEnd);
  }
}
