import { formatDecimal, quoteValue } from "../../core/errors.js";
import type { Itinerary } from "./itinerary.js";
import type { Order } from "./site.js";
import type { Location } from "./travel.js";

/** Returns the constraint that `order` violates as the next stop, given that `itinerary.canReach(order)` is false. */
export function describeInfeasibleStop(itinerary: Itinerary, order: Order): string {
  const { type, load } = itinerary;
  const label = `order ${quoteValue(order.id)}`;
  const missingSkill = order.skills.find((skill) => !type.skills.includes(skill));
  if (missingSkill !== undefined) return `${label} requires skill ${quoteValue(missingSkill)}`;
  // `formatDecimal` could round a small excess down to the capacity.
  if (!itinerary.canCarry(order))
    return `${label}: load ${Number((load + order.demand).toPrecision(12))} exceeds capacity ${type.capacity}`;
  const start = itinerary.getStartTime(order);
  if (start === Infinity) return `${label}: ${describeMissingLeg(itinerary, order)}`;
  return `${label}: service would start at ${formatDecimal(start)}, after its window closes at ${order.closes}`;
}

/** Returns the constraint that the direct return violates, given that `itinerary.canReturn()` is false. */
export function describeInfeasibleReturn(itinerary: Itinerary): string {
  const returnTime = itinerary.getReturnTime();
  if (returnTime === Infinity) return `cannot return: ${describeMissingLeg(itinerary, itinerary.site.depot)}`;
  return `would return at ${formatDecimal(returnTime)}, after its shift ends at ${itinerary.type.shiftEnd}`;
}

function describeMissingLeg({ site: { placeNames }, location }: Itinerary, to: Location): string {
  return `the matrix has no leg from ${quoteValue(placeNames[location.place])} to ${quoteValue(placeNames[to.place])}`;
}
