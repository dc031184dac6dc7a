import { quoteValue } from "../../core/errors.js";
import { Itinerary } from "../../problems/routing/itinerary.js";
import type { Order } from "../../problems/routing/site.js";
import type { RoutingState, Sortie } from "../../problems/routing/state.js";
import { explainUnservedOrder } from "../../problems/routing/unassigned-reasons.js";
import type { Vehicle } from "../../problems/routing/vehicle.js";
import type { RemainingRoute, SiteAdapter } from "./adapter.js";

/** Its keys and the values of `activity` are part of the journal format, and must not be renamed. */
interface SavedVehicle {
  readonly type: number;
  readonly unit: number;
  readonly activity: "depot" | "serving" | "standing" | "returning";
  /** null represents Infinity. */
  readonly busyUntil: number | null;
  readonly at: { readonly x: number; readonly y: number; readonly place: number };
  readonly ahead: readonly string[];
  readonly undelivered: readonly string[];
  readonly thenReturn: boolean;
  readonly rerouted: boolean;
  readonly served: number;
  readonly trips: number;
  readonly down: boolean;
  readonly downSince: number;
}

const getOrderIds = (orders: readonly Order[]) => orders.map(({ id }) => id);
const getRemainingOrders = ({ route, stopIndex }: Vehicle) => route.slice(stopIndex);

/** Returns the unserved stops of `vehicle`, with their estimated service start times and the route's end time. */
export function estimateRemainingRoute({ site, now }: RoutingState, vehicle: Vehicle): RemainingRoute {
  const { id, unit, thenReturn, activity } = vehicle;
  const orders = getRemainingOrders(vehicle);
  const itinerary = new Itinerary(site).reset(vehicle, Math.max(now, vehicle.busyUntil));
  const stops = orders.map((order, index) => {
    // `busyUntil` is the end of the current leg, including its service time.
    if (index === 0) itinerary.location = order;
    else itinerary.add(order);
    return { order: order.id, start: Math.max(now, itinerary.time - order.service) };
  });
  if (thenReturn && activity === "serving") itinerary.returnToDepot();
  return { vehicle: id, unit, orders: getOrderIds(orders), thenReturn, stops, end: itinerary.time };
}

export const routingAdapter: SiteAdapter<RoutingState, Order, Sortie, SavedVehicle[]> = {
  kind: "routing",

  validateEvent(state, event) {
    const { id } = event;
    if (!("unit" in event)) {
      if (event.type === "cancelled" || state.findCarrier(id) !== undefined) return undefined;
      return `order ${quoteValue(id)} has not been dispatched to a vehicle`;
    }
    const type = state.site.typesById.get(id);
    if (type === undefined) return `unknown vehicle ${quoteValue(id)}`;
    if (event.unit >= type.count)
      return `vehicle ${quoteValue(id)} has ${type.count} units, so unit must be from 0 to ${type.count - 1}, not ${event.unit}`;
    if (event.type !== "returned") return undefined;
    const vehicle = state.findVehicle(type, event.unit);
    const vehicleLabel = `vehicle ${quoteValue(id)} unit ${event.unit}`;
    if (vehicle?.activity === "serving")
      return `${vehicleLabel} has not completed order ${quoteValue(getRemainingOrders(vehicle)[0].id)}`;
    return vehicle?.activity === "returning" ? undefined : `${vehicleLabel} is not returning to the depot`;
  },

  findUnassignedReason({ site, now }, order) {
    const reason = explainUnservedOrder(site, order, [], now);
    return reason.code === "impossible" ? reason : undefined;
  },

  isActive: ({ vehicles }) => vehicles.some(({ isEnRoute, down: isDown }) => isEnRoute && !isDown),

  // Each stop scans the waiting orders, and each trip at worst scans the vehicles.
  estimateRuleCost: ({ waitingCount, vehicles }) => waitingCount * (waitingCount + vehicles.length),

  dispatch(state, sortie) {
    state.dispatch(sortie);
    return estimateRemainingRoute(state, sortie.vehicle);
  },

  watchRoutes(state) {
    const routeLengths = state.vehicles.map(({ route }) => route.length);
    return () =>
      state.vehicles
        .filter(({ route, index }) => route.length < routeLengths[index])
        .map((vehicle) => estimateRemainingRoute(state, vehicle));
  },

  describeResources: (state) => ({
    vehicles: state.vehicles.map((vehicle) => {
      const { id, unit, activity, down: isDown, tripCount, undeliveredOrders } = vehicle;
      const { stops, thenReturn, end } = estimateRemainingRoute(state, vehicle);
      return {
        id,
        unit,
        activity,
        down: isDown,
        trips: tripCount,
        ...(vehicle.isEnRoute && { stops, thenReturn, end, undelivered: getOrderIds(undeliveredOrders) }),
      };
    }),
  }),

  saveResources: ({ vehicles }) =>
    vehicles.map(
      (vehicle): SavedVehicle => ({
        type: vehicle.type.index,
        unit: vehicle.unit,
        activity: vehicle.activity,
        busyUntil: vehicle.busyUntil,
        at: { x: vehicle.location.x, y: vehicle.location.y, place: vehicle.location.place },
        ahead: getOrderIds(getRemainingOrders(vehicle)),
        undelivered: getOrderIds(vehicle.undeliveredOrders),
        thenReturn: vehicle.thenReturn,
        rerouted: vehicle.isRerouted,
        served: vehicle.servedDemand,
        trips: vehicle.tripCount,
        down: vehicle.down,
        downSince: vehicle.downSince,
      }),
    ),

  restoreResources(state, savedVehicles, getOrder) {
    const { site } = state;
    for (const savedVehicle of savedVehicles) {
      const vehicle = state.getOrAddVehicle(site.types[savedVehicle.type], savedVehicle.unit);
      const { x, y, place: locationIndex } = savedVehicle.at;
      vehicle.activity = savedVehicle.activity;
      vehicle.busyUntil = savedVehicle.busyUntil ?? Infinity;
      vehicle.location = savedVehicle.activity === "depot" ? site.depot : { ...site.depot, x, y, place: locationIndex };
      vehicle.route = savedVehicle.ahead.map(getOrder);
      vehicle.undeliveredOrders = savedVehicle.undelivered.map(getOrder);
      vehicle.thenReturn = savedVehicle.thenReturn;
      vehicle.isRerouted = savedVehicle.rerouted;
      vehicle.servedDemand = savedVehicle.served;
      vehicle.tripCount = savedVehicle.trips;
      vehicle.down = savedVehicle.down;
      vehicle.downSince = savedVehicle.downSince;
    }
  },
};
