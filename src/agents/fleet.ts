import type { RoutingProblem, VehiclePool } from "../planners/search/routing/problem.js";
import type { RoutingScenario } from "../problems/routing/schema.js";
import { type Order, RoutingSite, type VehicleType } from "../problems/routing/site.js";
import { RoutingState } from "../problems/routing/state.js";
import { Vehicle } from "../problems/routing/vehicle.js";

export interface VehicleUnit {
  readonly type: VehicleType;
  readonly unit: number;
}

/** The available vehicles, pooled for the search. `unitsByPool[poolIndex]` lists a pool's units in order of use. */
export interface Fleet {
  readonly pools: readonly VehiclePool[];
  readonly unitsByPool: readonly (readonly VehicleUnit[])[];
}

/**
 * Groups the vehicles that are not down into pools of interchangeable units.
 * @param maxPoolSize an upper bound on the number of vehicles that a plan uses from one pool.
 * @param getOutages returns a unit's known outages, as `Pauses`.
 */
export function buildFleet(
  state: RoutingState,
  maxPoolSize: number,
  getOutages?: (unit: VehicleUnit) => readonly number[],
): Fleet {
  const groupsByKey = new Map<string, { pool: VehiclePool; members: VehicleUnit[] }>();
  const addUnits = (vehicle: Vehicle, units: readonly VehicleUnit[]) => {
    const { type, tripCount, activity, thenReturn } = vehicle;
    const { location, load, time } = state.itinerary(vehicle);
    const isEnRoute = activity !== "depot" && !thenReturn;
    const outages = getOutages?.(vehicle) ?? [];
    const hasFinalOutage = outages.at(-1) === Infinity;
    const pool: VehiclePool = {
      capacity: type.capacity,
      shiftEnd: hasFinalOutage ? Math.min(type.shiftEnd, outages[outages.length - 2]) : type.shiftEnd,
      reload: type.reload,
      skills: type.skills,
      count: 0,
      readyAt: time,
      remainingTripCount: type.maxTrips - tripCount,
      fixedCost: tripCount === 0 ? type.fixedCost : 0,
      pauses: hasFinalOutage ? outages.slice(0, -2) : outages,
      activeTrip: isEnRoute ? { location, load } : undefined,
    };
    if (!isEnRoute && (pool.remainingTripCount <= 0 || time > pool.shiftEnd)) return;
    const key =
      isEnRoute || outages.length > 0
        ? `unit ${vehicle.index}`
        : [type.index, time, pool.remainingTripCount, pool.fixedCost].join();
    const group = groupsByKey.get(key) ?? { pool, members: [] };
    group.members = group.members.concat(units);
    groupsByKey.set(key, group);
  };

  for (const vehicle of state.vehicles) if (!vehicle.down) addUnits(vehicle, [vehicle]);
  for (const type of state.site.types) {
    const units = type.count > 1 ? state.getUnlistedUnits(type, maxPoolSize).map((unit) => ({ type, unit })) : [];
    if (units.length > 0) addUnits(new Vehicle(type, units[0].unit, -1, state.site.depot), units);
  }

  // A pool with one vehicle per order and no fixed cost dominates the pools of its type that are ready later.
  const sortedGroups = [...groupsByKey.values()].sort((first, second) => first.pool.readyAt - second.pool.readyAt);
  const surplusTypes = new Set<VehicleType>();
  const keptGroups = sortedGroups.filter(({ pool, members }) => {
    if (surplusTypes.has(members[0].type) && pool.activeTrip === undefined) return false;
    if (
      members.length >= maxPoolSize &&
      pool.fixedCost === 0 &&
      pool.activeTrip === undefined &&
      pool.pauses.length === 0 &&
      pool.shiftEnd === members[0].type.shiftEnd
    )
      surplusTypes.add(members[0].type);
    return true;
  });
  return {
    pools: keptGroups.map(({ pool, members }) => ({ ...pool, count: members.length })),
    unitsByPool: keptGroups.map(({ members }) => members),
  };
}

export function buildRoutingProblem(
  { site }: RoutingState,
  orders: readonly Order[],
  { pools }: Fleet,
): RoutingProblem {
  return { travel: site.travel, depot: site.depot, costs: site.costs, loading: site.loading, orders, pools };
}

/** Returns the problem of all the scenario's orders, as if all were known at time 0. */
export function toRoutingProblem(scenario: RoutingScenario): RoutingProblem {
  const state = new RoutingState(new RoutingSite(scenario));
  const orders = scenario.orders.map((entry) => state.site.createOrder(entry));
  return buildRoutingProblem(state, orders, buildFleet(state, Math.max(1, orders.length)));
}

export function getUnitKey({ type, unit }: VehicleUnit): number {
  return type.index * 2 ** 24 + unit;
}
