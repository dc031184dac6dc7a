import type { Work } from "../../core/contracts.js";
import type { OrderEntry, RoutingScenario } from "./schema.js";
import { compileTravel, type Location, type Travel } from "./travel.js";
import { TravelBounds } from "./travel-bounds.js";

/** An order as policies see it. It is immutable. */
export interface Order extends Work, Location {
  /** The vehicle capacity that the order uses. */
  readonly demand: number;
  /** The planned service duration. */
  readonly service: number;
  /** The earliest start of service; 0 without a window. */
  readonly opens: number;
  /** The latest start of service; Infinity without a window. */
  readonly closes: number;
  /** The skills that the vehicle must have. */
  readonly skills: readonly string[];
}

/** One entry of `vehicles`. A limit that is not set is Infinity. */
export interface VehicleType {
  readonly id: string;
  readonly index: number;
  readonly count: number;
  readonly capacity: number;
  readonly shiftStart: number;
  readonly shiftEnd: number;
  readonly reload: number;
  readonly maxTrips: number;
  readonly fixedCost: number;
  readonly skills: readonly string[];
}

export type Costs = RoutingScenario["costs"];

const NO_SKILLS: readonly string[] = [];

/**
 * Returns the maximum load for `capacity`, with a relative floating-point `tolerance` so that 0.1 + 0.2 fits in 0.3.
 */
export function getLoadLimit(capacity: number, tolerance = 1e-10): number {
  return capacity * (1 + tolerance);
}

export function hasSkills(vehicle: Pick<VehicleType, "skills">, { skills }: Order): boolean {
  return skills.length === 0 || skills.every((skill) => vehicle.skills.includes(skill));
}

/** Returns the waiting and lateness cost of `order` if its service starts at `start`. */
export function computeOrderCost(costs: Costs, order: Order, start: number): number {
  const latenessCost = start > order.due ? costs.lateness * (start - order.due) : 0;
  return order.weight * (costs.waiting * (start - order.release) + latenessCost);
}

/** The static data of a routing scenario, without orders and disruptions. */
export class RoutingSite {
  readonly closes: number;
  readonly loading: RoutingScenario["loading"];
  readonly travel: Travel;
  readonly depot: Location;
  readonly bounds: TravelBounds;
  readonly types: readonly VehicleType[];
  readonly typesById: ReadonlyMap<string, VehicleType>;
  /** Whether any vehicle has a finite `shiftEnd` or `maxTrips`. */
  readonly hasVehicleLimits: boolean;
  readonly costs: Costs;
  readonly placeNames: readonly string[];
  private readonly placeIndexByName: ReadonlyMap<string | undefined, number>;

  constructor({ closes, loading, travel, depot, vehicles, costs }: Omit<RoutingScenario, "orders" | "disruptions">) {
    this.closes = closes ?? Infinity;
    this.loading = loading;
    this.travel = compileTravel(travel);
    this.placeNames = travel.metric === "matrix" ? travel.places : [];
    this.placeIndexByName = new Map(this.placeNames.map((name, index) => [name, index]));
    this.costs = costs;
    // The depot has the object shape of an order, which keeps the travel functions monomorphic.
    this.depot = this.createOrder({ ...depot, id: "depot", release: 0, weight: 0, demand: 0, service: 0 });
    this.bounds = new TravelBounds(this.travel, this.depot);
    this.types = vehicles.map((vehicle, index) => ({
      id: vehicle.id,
      index,
      count: vehicle.count,
      capacity: vehicle.capacity ?? Infinity,
      shiftStart: vehicle.shift?.[0] ?? 0,
      shiftEnd: vehicle.shift?.[1] ?? Infinity,
      reload: vehicle.reload,
      maxTrips: vehicle.maxTrips ?? Infinity,
      fixedCost: vehicle.fixedCost,
      skills: vehicle.skills ?? NO_SKILLS,
    }));
    this.hasVehicleLimits = this.types.some(({ shiftEnd, maxTrips }) => Math.min(shiftEnd, maxTrips) < Infinity);
    this.typesById = new Map(this.types.map((type) => [type.id, type]));
  }

  createOrder(entry: OrderEntry): Order {
    const isSpherical = this.travel.metric === "haversine";
    return {
      id: entry.id,
      release: entry.release,
      weight: entry.weight,
      due: entry.due ?? Infinity,
      x: (isSpherical ? entry.lon : entry.x) ?? 0,
      y: (isSpherical ? entry.lat : entry.y) ?? 0,
      place: this.placeIndexByName.get(entry.place) ?? 0,
      demand: entry.demand,
      service: entry.service,
      opens: entry.window?.[0] ?? 0,
      closes: entry.window?.[1] ?? Infinity,
      skills: entry.skills ?? NO_SKILLS,
    };
  }
}

/** Returns a copy of `order` that is released at `time`, with its due time and window shifted by the same offset. */
export function shiftOrder(order: Order, time: number): Order {
  const { id, release, weight, due, x, y, place, demand, service, opens, closes, skills } = order;
  const offset = time - release;
  return {
    id,
    release: time,
    weight,
    due: due + offset,
    x,
    y,
    place,
    demand,
    service,
    opens: opens + offset,
    closes: closes + offset,
    skills,
  };
}
