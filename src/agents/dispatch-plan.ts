import { createPlan, type RoutingPlan } from "../planners/search/routing/problem.js";
import type { Order } from "../problems/routing/site.js";
import type { RoutingState, Sortie } from "../problems/routing/state.js";
import type { Vehicle } from "../problems/routing/vehicle.js";
import { type Fleet, getUnitKey, type VehicleUnit } from "./fleet.js";

/** A routing plan resolved to vehicle units and orders, and consumed one dispatch at a time. */
export class DispatchPlan {
  /** Trips by `getUnitKey`. If `isEnRoute`, the first trip is the remainder of the active one. */
  private readonly entriesByUnit = new Map<number, { unit: VehicleUnit; trips: Order[][]; isEnRoute: boolean }>();

  /** Mean cost per order of the plan at construction. */
  readonly costPerOrder: number;

  constructor(plan?: RoutingPlan, orders: readonly Order[] = [], fleet?: Fleet) {
    this.costPerOrder = (plan?.cost ?? 0) / Math.max(1, orders.length);
    const usedCounts = fleet?.pools.map(() => 0) ?? [];
    // Units are added to `state.vehicles` in order, so the tour with the earliest departure gets the first unit.
    const getDepartureTime = ({ trips }: RoutingPlan["tours"][number]) =>
      trips[0].reduce((latestRelease, orderIndex) => Math.max(latestRelease, orders[orderIndex].release), 0);
    for (const { pool: poolIndex, trips } of plan?.tours.toSorted(
      (first, second) => getDepartureTime(first) - getDepartureTime(second),
    ) ?? []) {
      const { unitsByPool, pools } = fleet as Fleet;
      const unit = unitsByPool[poolIndex][usedCounts[poolIndex]++];
      this.entriesByUnit.set(getUnitKey(unit), {
        unit,
        trips: trips.map((trip) => trip.map((orderIndex) => orders[orderIndex])),
        isEnRoute: pools[poolIndex].activeTrip !== undefined,
      });
    }
  }

  getTours(): { readonly unit: VehicleUnit; readonly trips: readonly (readonly Order[])[] }[] {
    return [...this.entriesByUnit.values()].filter(({ trips }) => trips.length > 0);
  }

  /** Converts the remaining trips to an initial plan for a search over other orders and another fleet. */
  toInitialPlan(orders: readonly Order[], { pools, unitsByPool }: Fleet): RoutingPlan {
    const indexByOrder = new Map(orders.map((order, index) => [order, index]));
    const tours = unitsByPool.flatMap((units, poolIndex) =>
      units.flatMap((unit) => {
        const entry = this.entriesByUnit.get(getUnitKey(unit));
        if (entry === undefined) return [];
        const trips = entry.trips.map((trip) => trip.flatMap((order) => indexByOrder.get(order) ?? []));
        return [{ pool: poolIndex, trips: pools[poolIndex].activeTrip && !entry.isEnRoute ? [[], ...trips] : trips }];
      }),
    );
    return createPlan(tours);
  }

  /** Returns the vehicle's next trip, or the remainder of its active one. An empty trip is a return to reload. */
  peekTrip(vehicle: Vehicle): readonly Order[] | undefined {
    const entry = this.entriesByUnit.get(getUnitKey(vehicle));
    if (entry?.isEnRoute && vehicle.activity === "depot") {
      entry.isEnRoute = false;
      if (entry.trips[0]?.length === 0) entry.trips.shift();
    }
    if (entry === undefined || (entry.trips.length === 1 && entry.trips[0].length === 0)) return undefined;
    return entry.trips[0];
  }

  /**
   * Removes and returns the vehicle's next dispatch: a whole trip with parcel loading, or with bulk loading the stops
   * up to the first from which a return to the depot is feasible.
   */
  takeDispatch(state: RoutingState, vehicle: Vehicle): Sortie {
    const trip = this.peekTrip(vehicle) as readonly Order[];
    if (state.site.loading === "parcel" || trip.length === 0) return this.takeStops(vehicle, trip.length, true);
    const itinerary = state.itinerary(vehicle);
    let stopCount = 0;
    do itinerary.add(trip[stopCount++]);
    while (stopCount < trip.length && !itinerary.canReturn());
    return this.takeStops(vehicle, stopCount, false);
  }

  /**
   * Removes and returns the next dispatch whose orders are all released, for a plan that was made in hindsight.
   * @param isStopByStop dispatches one stop at a time with bulk loading, because an outage drops a vehicle's remaining
   * stops.
   */
  takeReleasedDispatch(state: RoutingState, isStopByStop: boolean): Sortie | undefined {
    for (const vehicle of state.vehicles) {
      const trip = state.isFree(vehicle) ? this.peekTrip(vehicle) : undefined;
      if (trip === undefined) continue;
      const firstUnreleasedIndex = trip.findIndex(({ release }) => release > state.now);
      if (firstUnreleasedIndex === 0 || (firstUnreleasedIndex > 0 && state.site.loading === "parcel")) continue;
      const stopCount =
        isStopByStop && state.site.loading === "bulk"
          ? 1
          : firstUnreleasedIndex < 0
            ? trip.length
            : firstUnreleasedIndex;
      return this.takeStops(vehicle, stopCount, stopCount >= trip.length);
    }
    return undefined;
  }

  private takeStops(vehicle: Vehicle, stopCount: number, thenReturn: boolean): Sortie {
    const entry = this.entriesByUnit.get(getUnitKey(vehicle)) as { trips: Order[][]; isEnRoute: boolean };
    const orders = entry.trips[0].splice(0, stopCount);
    entry.isEnRoute = !thenReturn;
    if (thenReturn) entry.trips.shift();
    return { vehicle, orders, thenReturn };
  }

  /** Moves a trip that another vehicle would start later to the idle `vehicle`. Returns false if none is feasible. */
  reassignTrip(state: RoutingState, vehicle: Vehicle): boolean {
    const freeUnitKeys = new Set(state.freeVehicles().map(getUnitKey));
    for (const [key, entry] of this.entriesByUnit) {
      const isLeaving = entry.isEnRoute || freeUnitKeys.has(key);
      const index = entry.trips.findIndex(
        (trip, tripIndex) => (tripIndex > 0 || !isLeaving) && state.itinerary(vehicle).tryAddAll(trip),
      );
      if (index < 0) continue;
      this.entriesByUnit.set(getUnitKey(vehicle), {
        unit: vehicle,
        trips: entry.trips.splice(index, 1),
        isEnRoute: false,
      });
      return true;
    }
    return false;
  }
}
