import type { SiteEvent, Work } from "../core/contracts.js";
import { sum } from "../core/lists.js";
import { getFinishTime, getPausedTime, getResumeTime, isAfter, type Pauses } from "../core/pauses.js";
import type { RoutingScenario, Trip } from "../problems/routing/schema.js";
import { computeOrderCost, type Order } from "../problems/routing/site.js";
import type { RoutingState, Sortie } from "../problems/routing/state.js";
import { getLegDistance, getLegDuration } from "../problems/routing/travel.js";
import { NO_ORDERS, type Vehicle } from "../problems/routing/vehicle.js";
import { getOutagesByResource, getResourceKey, type Outages } from "./disruptions.js";
import type { EventQueue } from "./event-queue.js";
import { MetricsAccumulator, type Outcome, type PlantSimulator } from "./plant-simulator.js";

const NO_PAUSES: Pauses = [];

/** Returns the `actual` disruptions by order id. */
export function getActualsByOrder(scenario: RoutingScenario): Map<string, { service?: number; delay?: number }> {
  return new Map(
    scenario.disruptions.filter((disruption) => disruption.type === "actual").map((actual) => [actual.id, actual]),
  );
}

export class RoutingSimulator implements PlantSimulator<Order, Sortie> {
  private readonly outages: ReadonlyMap<string, Outages>;
  private readonly actuals: ReturnType<typeof getActualsByOrder>;
  private readonly trips: Trip[] = [];
  private readonly openTrips = new Map<Vehicle, Trip>();
  private readonly vehiclesByOrder = new Map<string, Vehicle>();
  private readonly usedVehicles = new Set<Vehicle>();
  private readonly accumulator = new MetricsAccumulator();
  private distance = 0;
  private timeCost = 0;
  private workingTime = 0;
  private makespan = 0;
  private missedWindows = 0;
  private overtime = 0;

  constructor(
    scenario: RoutingScenario,
    private readonly state: RoutingState,
    private readonly queue: EventQueue,
  ) {
    this.outages = getOutagesByResource(scenario);
    this.actuals = getActualsByOrder(scenario);
  }

  executeDispatch({ vehicle }: Sortie): void {
    if (!this.openTrips.has(vehicle)) {
      const trip = { vehicle: vehicle.id, unit: vehicle.unit, depart: this.state.now, return: null, stops: [] };
      this.openTrips.set(vehicle, trip);
      this.trips.push(trip);
    }
    this.simulateLeg(vehicle);
  }

  onEvent(event: SiteEvent<Order>): void {
    if (event.type !== "completed") return;
    const vehicle = this.vehiclesByOrder.get(event.id) as Vehicle;
    this.vehiclesByOrder.delete(event.id);
    this.simulateLeg(vehicle);
  }

  getFinalDispatch(): Sortie | undefined {
    const vehicle = this.state.vehicles.find(({ activity, down }) => activity === "standing" && !down);
    return vehicle && { vehicle, orders: NO_ORDERS, thenReturn: true };
  }

  private getPauses({ id, unit }: Vehicle): Pauses {
    return (this.outages.size > 0 && this.outages.get(getResourceKey(id, unit))?.pauses) || NO_PAUSES;
  }

  /** Simulates the leg that `vehicle` has just started. A leg interrupted by a permanent outage is not recorded. */
  private simulateLeg(vehicle: Vehicle): void {
    if (!vehicle.isEnRoute) return;
    const { now, site } = this.state;
    const order = vehicle.activity === "serving" ? vehicle.route[vehicle.stopIndex] : undefined;
    const { service = order?.service ?? 0, delay = 0 } = (order && this.actuals.get(order.id)) ?? {};
    const pauses = this.getPauses(vehicle);
    const drivingTime = getLegDuration(site.travel, vehicle.location, order ?? site.depot) + delay;
    const arrival = getFinishTime(pauses, now, drivingTime);
    const start = order === undefined ? arrival : getResumeTime(pauses, Math.max(arrival, order.opens));
    const end = getFinishTime(pauses, start, service);
    if (end === Infinity) return;

    const trip = this.openTrips.get(vehicle) as Trip;
    this.usedVehicles.add(vehicle);
    this.distance += getLegDistance(site.travel, vehicle.location, order ?? site.depot);
    this.workingTime += drivingTime + service;
    this.makespan = Math.max(this.makespan, end);
    if (order === undefined) {
      trip.return = end;
      this.openTrips.delete(vehicle);
      if (isAfter(end, vehicle.type.shiftEnd)) this.overtime += end - vehicle.type.shiftEnd;
      this.queue.schedule({ type: "returned", at: end, id: vehicle.id, unit: vehicle.unit });
      return;
    }
    trip.stops.push({ order: order.id, setOut: now, start });
    this.accumulator.add(order, start, end, start);
    this.timeCost += computeOrderCost(site.costs, order, start);
    if (isAfter(start, order.closes)) this.missedWindows++;
    this.vehiclesByOrder.set(order.id, vehicle);
    this.queue.schedule({ type: "completed", at: end, id: order.id });
  }

  getOutcome(unservedItems: readonly Work[]): Outcome {
    const { distance, makespan, missedWindows, overtime } = this;
    const { costs, travel } = this.state.site;
    const usedVehicles = [...this.usedVehicles];
    const trips = this.trips.filter(({ stops }) => stops.length > 0);
    const availableTime = sum(usedVehicles, (vehicle) => {
      const until = Math.min(makespan, vehicle.type.shiftEnd);
      return until - vehicle.type.shiftStart - getPausedTime(this.getPauses(vehicle), vehicle.type.shiftStart, until);
    });
    const commonMetrics = this.accumulator.getMetrics(unservedItems, makespan, this.workingTime, availableTime);
    return {
      kind: "routing",
      cost: costs.distance * distance + this.timeCost + sum(usedVehicles, ({ type }) => type.fixedCost),
      ...(travel.metric === "euclidean" && { rounding: travel.rounding }),
      trips,
      metrics: {
        ...commonMetrics,
        distance,
        trips: trips.length,
        vehiclesUsed: usedVehicles.length,
        missedWindows,
        overtime,
      },
    };
  }
}
