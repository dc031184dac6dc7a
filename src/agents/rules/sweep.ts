import { range } from "../../core/lists.js";
import { projectAroundDepot } from "../../problems/routing/geometry.js";
import type { Itinerary } from "../../problems/routing/itinerary.js";
import { OrderIndex, type OrderKey } from "../../problems/routing/order-index.js";
import type { Order, RoutingSite } from "../../problems/routing/site.js";
import type { RoutingState } from "../../problems/routing/state.js";
import type { Location } from "../../problems/routing/travel.js";
import type { Vehicle } from "../../problems/routing/vehicle.js";
import { MAX_EXHAUSTIVE_QUEUE_LENGTH, TripInsertion } from "./trip-insertion.js";

const computeAngles = ({ travel, depot }: RoutingSite, locations: readonly Location[]) =>
  projectAroundDepot(travel, depot, locations).map(({ x, y }) => Math.atan2(y, x));

const computeAngleOffset = (angle: number, firstAngle: number) => (angle - firstAngle + 2 * Math.PI) % (2 * Math.PI);

/** Angles by `place`. A matrix is embedded in the plane as a whole, so all its angles are computed together. */
const placeAnglesBySite = new WeakMap<RoutingSite, number[]>();

const getAngle: OrderKey = (order, site) => {
  if (site.travel.metric !== "matrix") return computeAngles(site, [order])[0];
  const getPlaces = () => range(site.travel.placeCount).map((place) => ({ ...site.depot, place }));
  return placeAnglesBySite.getOrInsertComputed(site, () => computeAngles(site, getPlaces()))[order.place];
};

/**
 * Yields the orders that are feasible as the next stop of `start`, by polar angle around the depot, oldest one first.
 */
function* iterateByAngle(state: RoutingState, start: Itinerary): Generator<Order> {
  const { queue, site } = state;
  const index = queue.length > MAX_EXHAUSTIVE_QUEUE_LENGTH ? OrderIndex.getOrCreate(queue, site, getAngle) : undefined;
  if (index === undefined) {
    const candidates = state.waiting.filter((order) => start.canServe(order));
    const angleOffsets = computeAngles(site, candidates).map((angle, _, angles) =>
      computeAngleOffset(angle, angles[0]),
    );
    for (const candidateIndex of range(candidates.length).sort(
      (first, second) => angleOffsets[first] - angleOffsets[second],
    ))
      yield candidates[candidateIndex];
    return;
  }
  let order = index.takeAny(start);
  if (order === undefined) return;
  const firstAngle = getAngle(order, site);
  const getAngleOffset = (angle: number) => computeAngleOffset(angle, firstAngle);
  const getMinAngleOffset = (minAngle: number, maxAngle: number) =>
    minAngle <= firstAngle && firstAngle <= maxAngle ? 0 : Math.min(getAngleOffset(minAngle), getAngleOffset(maxAngle));
  for (; order !== undefined; order = index.takeByKey(start, getAngleOffset, getMinAngleOffset)) yield order;
}

/** Sweep heuristic: inserts orders by polar angle, each at its cheapest slot, until one exceeds the capacity. */
export function chooseSweepTrip(state: RoutingState, vehicle: Vehicle): Order[] {
  const start = state.itinerary(vehicle);
  const trip = new TripInsertion(start, state.waitingCount);
  for (const order of iterateByAngle(state, start)) {
    if (trip.isExhausted || !trip.loadedStart.canCarry(order)) break;
    trip.insert(order);
  }
  return trip.stops;
}
