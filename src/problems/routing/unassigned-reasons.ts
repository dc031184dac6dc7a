import type { UnassignedReason } from "../../core/contracts.js";
import { formatDecimal, quoteValue } from "../../core/errors.js";
import { minBy } from "../../core/lists.js";
import { isAfter } from "../../core/pauses.js";
import { Itinerary } from "./itinerary.js";
import { getLoadLimit, hasSkills, type Order, type RoutingSite, type VehicleType } from "./site.js";
import { getLegDuration } from "./travel.js";
import type { Vehicle } from "./vehicle.js";

const createImpossibleReason = (reason: string): UnassignedReason => ({ code: "impossible", reason });

function canCarry(type: VehicleType, order: Order): boolean {
  return isAvailable(type) && order.demand <= getLoadLimit(type.capacity) && hasSkills(type, order);
}

function isAvailable(type: VehicleType): boolean {
  return type.count > 0 && type.maxTrips > 0;
}

/** Returns the reason if no vehicle has the capacity and skills for `order`, and otherwise undefined. */
export function findInfeasibility(site: RoutingSite, order: Order): UnassignedReason | undefined {
  if (site.types.some((type) => canCarry(type, order))) return undefined;
  if (!site.types.some(isAvailable)) return createImpossibleReason("every vehicle has a count or maxTrips of 0");
  const skilledTypes = site.types.filter((type) => isAvailable(type) && hasSkills(type, order));
  const largestType = minBy(skilledTypes, ({ capacity }) => -capacity);
  if (largestType === undefined)
    return createImpossibleReason(`no vehicle has the skills ${order.skills.map(quoteValue).join(" and ")}`);
  const qualifier = order.skills.length > 0 ? " with its skills" : "";
  return createImpossibleReason(
    `its demand of ${order.demand} is above the largest capacity of a vehicle${qualifier}, ${largestType.capacity}`,
  );
}

/** Returns the reason why `order`, which passed `findInfeasibility`, was not served by `now`. */
export function explainUnservedOrder(
  site: RoutingSite,
  order: Order,
  vehicles: readonly Vehicle[],
  now: number,
): UnassignedReason {
  const itinerary = new Itinerary(site);
  const canServeAlone = (type: VehicleType, time: number) =>
    !isAfter(time, order.closes) &&
    canCarry(type, order) &&
    itinerary.reset({ type, location: site.depot, servedDemand: 0 }, Math.max(time, type.shiftStart)).canServe(order);
  if (!site.types.some((type) => canServeAlone(type, order.release))) return explainNoDirectTrip(site, order);

  if (
    !isAfter(now, order.closes) &&
    vehicles.some(
      (vehicle) => !vehicle.down && !vehicle.isRetired && canServeAlone(vehicle.type, Math.max(now, vehicle.busyUntil)),
    )
  ) {
    return { code: "not-dispatched", reason: "the policy did not dispatch it, although a vehicle was free" };
  }
  return { code: "no-room", reason: `it could be served alone, but ${describeShortage(order, vehicles)}` };
}

/** Earliest times of a trip that serves an order with a vehicle of `type`. */
interface TripTimes {
  readonly type: VehicleType;
  readonly start: number;
  readonly returnTime: number;
}

/** Explains an order without a feasible direct trip. It is `impossible` only if bounds over all routes prove that. */
function explainNoDirectTrip(site: RoutingSite, order: Order): UnassignedReason {
  const { travel, depot, bounds, placeNames, loading } = site;
  const [minOutboundTime, minInboundTime] = [bounds.getMinDuration(depot, order), bounds.getMinDuration(order, depot)];
  const [outboundTime, inboundTime] = [getLegDuration(travel, depot, order), getLegDuration(travel, order, depot)];
  const getDirection = (outboundDuration: number) => (outboundDuration === Infinity ? "from" : "back to");
  if (minOutboundTime + minInboundTime === Infinity) {
    return createImpossibleReason(
      `its place ${quoteValue(placeNames[order.place])} is unreachable: the matrix has no path ${getDirection(minOutboundTime)} the depot`,
    );
  }

  const types = site.types.filter((type) => canCarry(type, order));
  const computeTimes = (type: VehicleType, arrival: number, inboundDuration: number): TripTimes => {
    const start = Math.max(arrival, order.opens, order.release);
    return { type, start, returnTime: start + order.service + inboundDuration };
  };
  // A bulk vehicle may already be at the order's location at its release.
  const earliestDeparture = loading === "bulk" ? 0 : order.release;
  const computeBound = (type: VehicleType) =>
    computeTimes(type, Math.max(earliestDeparture, type.shiftStart) + minOutboundTime, minInboundTime);
  const isWithinLimits = ({ type, start, returnTime }: TripTimes) =>
    !isAfter(start, order.closes) && !isAfter(returnTime, type.shiftEnd);
  const describeViolation = ({ type, start, returnTime }: TripTimes, tripDescription: string) =>
    isAfter(start, order.closes)
      ? `its window closes at ${order.closes}, and ${tripDescription} arrives only at ${formatDecimal(start)}`
      : `${tripDescription} returns only at ${formatDecimal(returnTime)}, after the shift ends at ${type.shiftEnd}`;

  const firstType = minBy(types, ({ shiftStart }) => shiftStart) as VehicleType;
  const directTimes = computeTimes(
    firstType,
    Math.max(order.release, firstType.shiftStart) + outboundTime,
    inboundTime,
  );
  if (!types.some((type) => isWithinLimits(computeBound(type)))) {
    const isDirectFastest =
      travel.metric !== "matrix" || (minOutboundTime === outboundTime && minInboundTime === inboundTime);
    return createImpossibleReason(
      isDirectFastest
        ? describeViolation(directTimes, "even a direct trip")
        : describeViolation(computeBound(firstType), "even the fastest route through other places"),
    );
  }
  const cause =
    outboundTime + inboundTime === Infinity
      ? `the matrix has no direct leg ${getDirection(outboundTime)} the depot for its place ${quoteValue(placeNames[order.place])}`
      : describeViolation(directTimes, "a direct trip");
  return { code: "no-room", reason: `${cause}; no trip through other stops served it` };
}

function describeShortage(order: Order, vehicles: readonly Vehicle[]): string {
  if (vehicles.every(({ type, down }) => down || !canCarry(type, order)))
    return "every vehicle that can carry it was down";
  if (vehicles.every(({ type, down, isRetired }) => down || isRetired || !canCarry(type, order)))
    return "the vehicles that can carry it had used their maxTrips; allow more trips or add a vehicle";
  const limit = order.closes < Infinity ? `its window closed at ${order.closes}` : "the shifts ended";
  return `no vehicle reached it before ${limit}; add a vehicle or allow more time`;
}
