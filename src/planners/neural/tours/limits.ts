import { type Fault, InputError, quoteValue } from "../../../core/errors.js";
import { sum } from "../../../core/lists.js";
import { getLoadLimit, hasSkills } from "../../../problems/routing/site.js";
import type { RoutingProblem } from "../../search/routing/problem.js";

/** The distance and neighbor tables are quadratic in the order count. */
const MAX_ORDERS = 2000;

/**
 * Checks that the neural planners support every constraint of the problem.
 * @throws InputError with one issue per unsupported constraint.
 */
export function checkProblemSupported(
  planner: string,
  { orders, pools, travel, costs }: RoutingProblem,
  source?: string,
): void {
  const issues: Fault[] = [];
  const reportUnsupported = (path: string, feature: string) =>
    issues.push({ path, message: `the planner ${planner} does not support ${feature}; use search` });
  const checkOrders = (key: string, feature: string, hasFeature: (order: (typeof orders)[number]) => boolean) => {
    const order = orders.find(hasFeature);
    if (order) reportUnsupported(`orders: ${key}`, `${feature}, which order ${quoteValue(order.id)} has`);
  };
  checkOrders("window", "a time window", ({ closes }) => closes < Infinity);
  checkOrders("due", "a due time", ({ due }) => due < Infinity && costs.lateness > 0);
  checkOrders(
    "skills",
    "skills that some vehicles lack",
    (order) => pools.some((pool) => hasSkills(pool, order)) && !pools.every((pool) => hasSkills(pool, order)),
  );
  if (pools.some(({ shiftEnd }) => shiftEnd < Infinity))
    reportUnsupported("vehicles: shift", "the end of a shift, or a limit on a route's length");
  if (pools.some(({ capacity }) => capacity !== pools[0].capacity))
    reportUnsupported("vehicles: capacity", "vehicles of different capacities");
  const isSingleTrip = sum(orders, ({ demand }) => demand) <= getLoadLimit(pools[0]?.capacity ?? Infinity);
  if (!isSingleTrip && sum(pools, ({ count, remainingTripCount }) => count * remainingTripCount) < orders.length)
    reportUnsupported("vehicles: maxTrips", "a limit on the number of trips");
  if (travel.hasUnreachablePairs) reportUnsupported("travel", "unreachable pairs of locations");
  if (orders.length > MAX_ORDERS)
    issues.push({
      path: "orders",
      message: `the planner ${planner} supports at most ${MAX_ORDERS} orders, not ${orders.length}; use search`,
    });
  if (issues.length > 0) throw new InputError(issues, source);
}
