import FastPriorityQueue from "fastpriorityqueue";
import type { Itinerary } from "./itinerary.js";
import type { Order } from "./site.js";

/** Maximum legs that one search evaluates, by default. */
const MAX_LEG_EVALUATIONS = 100_000;
/**
 * Maximum labels kept per node besides those that improve its start time, since the earliest may have too high a load.
 */
const MAX_DOMINATED_LABELS = 4;
/** Maximum indirect orders that a search targets, by descending weight. Its trip may include others too. */
const MAX_TARGETS = 16;

/** A partial trip that ends at `candidates[index]`. */
interface Label {
  readonly itinerary: Itinerary;
  readonly index: number;
  readonly parent: Label | undefined;
  readonly hasIndirectOrder: boolean;
}

/**
 * Returns a feasible trip of `orders` from `start` back to the depot that contains an indirect order: one that is
 * infeasible as the only stop. It is a bounded label-setting search by time, so `undefined` does not prove that no such
 * trip exists.
 */
export function findIndirectTrip(
  start: Itinerary,
  orders: readonly Order[],
  maxLegCount = MAX_LEG_EVALUATIONS,
): Order[] | undefined {
  if (!start.site.bounds.allowsShortcuts) return undefined;
  const indirectOrders = orders.filter((order) => !start.canServe(order) && start.mayServe(order));
  if (indirectOrders.length === 0) return undefined;
  const indirectSet = new Set(indirectOrders);
  const targets = indirectOrders.sort((first, second) => second.weight - first.weight).slice(0, MAX_TARGETS);
  const candidates = orders.filter((order) => indirectSet.has(order) || start.canServe(order));
  // Both are indexed by node: a pair of a candidate and whether the partial trip contains an indirect order.
  const earliestStarts = new Float64Array(2 * candidates.length).fill(Infinity);
  const dominatedCounts = new Uint8Array(2 * candidates.length);
  const labels = new FastPriorityQueue<Label>((first, second) => first.itinerary.time < second.itinerary.time);

  let label: Label | undefined = { itinerary: start, index: -1, parent: undefined, hasIndirectOrder: false };
  for (let legCount = 0; label !== undefined && legCount < maxLegCount; label = labels.poll()) {
    const stops: Order[] = [];
    for (let ancestor = label; ancestor.parent; ancestor = ancestor.parent) stops.push(candidates[ancestor.index]);
    const visitedOrders = new Set(stops);
    legCount += candidates.length;
    for (let index = 0; index < candidates.length; index++) {
      const order = candidates[index];
      if (!label.itinerary.canReach(order) || visitedOrders.has(order)) continue;
      const hasIndirectOrder: boolean = label.hasIndirectOrder || indirectSet.has(order);
      if (hasIndirectOrder && label.itinerary.canServe(order)) return [...stops.reverse(), order];
      const node = 2 * index + Number(hasIndirectOrder);
      const serviceStart = label.itinerary.getStartTime(order);
      if (serviceStart < earliestStarts[node]) earliestStarts[node] = serviceStart;
      else if (dominatedCounts[node] < MAX_DOMINATED_LABELS) dominatedCounts[node]++;
      else continue;
      if (!label.itinerary.mayServe(order)) continue;
      const itinerary = label.itinerary.copy();
      itinerary.add(order);
      legCount += targets.length;
      if (hasIndirectOrder || targets.some((target) => itinerary.mayServe(target)))
        labels.add({ itinerary, index, parent: label, hasIndirectOrder });
    }
  }
  return undefined;
}

/**
 * Returns the stops of `route` to keep after a disruption, where the return from a stop may require later stops: those
 * that are still reachable, up to the last from which the vehicle returns within its shift. If there is no such stop,
 * up to the one from which it returns earliest.
 */
export function selectReachableStops(start: Itinerary, route: readonly Order[]): Order[] {
  const itinerary = start.copy();
  const stops: Order[] = [];
  let keptCount = 0;
  let returnTime = itinerary.getReturnTime();
  for (const order of route) {
    if (!itinerary.canReach(order)) continue;
    itinerary.add(order);
    stops.push(order);
    if (!itinerary.canReturn() && itinerary.getReturnTime() >= returnTime) continue;
    keptCount = stops.length;
    returnTime = itinerary.getReturnTime();
  }
  return stops.slice(0, keptCount);
}
