import type { Forecast } from "../../core/contracts.js";
import { mean } from "../../core/lists.js";
import type { Itinerary } from "./itinerary.js";
import type { Order } from "./site.js";
import type { RoutingState } from "./state.js";
import { getLegDistance, getLegDuration } from "./travel.js";

/**
 * The default parameters of the routing rollout rule, all dimensionless. `sortie train` uses them as initial values.
 */
export const ROUTING_RULE_PARAMETERS = {
  /** Parameters of the savings method; see `SavingsInput`. */
  shape: 1.2,
  asymmetry: 0.12,
  /** Parameters of `computeWaitBenefitRatio`. `arrivalSpan` is in multiples of `OrderStatistics.time`. */
  arrivalValueAtDepot: 0.35,
  arrivalValueEnRoute: 0.3,
  backlogDecay: 1,
  arrivalSpan: 4,
  /** Parameters of `scoreOrder`, relative to the time until service can start. */
  legWeight: 0.34,
  slackWeight: 0.29,
  dueSlackWeight: 0.05,
  maxSlack: 8,
  depotDistanceWeight: 0.55,
  demandWeight: 0.04,
  skillWeight: 0.09,
};
export type RoutingRuleParameters = typeof ROUTING_RULE_PARAMETERS;

const MAX_SAMPLE_SIZE = 128;
/** The waiting parameters are calibrated for trips of up to this many stops. */
const TYPICAL_STOP_COUNT = 10;

/** Means over a sample of the waiting and expected orders. `distance` and `time` (with service) are from the depot. */
export interface OrderStatistics {
  readonly distance: number;
  readonly time: number;
  readonly weight: number;
  readonly demand: number;
  /** Whether no order has a window, a due time or a skill. */
  readonly isUnconstrained: boolean;
}

export const isUnconstrained = ({ opens, release, closes, due, skills }: Order) =>
  opens <= release && closes === Infinity && due === Infinity && skills.length === 0;

export function computeOrderStatistics(
  { now, waiting, site: { travel, depot } }: RoutingState,
  forecast: Forecast<Order>,
): OrderStatistics {
  const orders = [...waiting.slice(0, MAX_SAMPLE_SIZE), ...forecast.typical(now).slice(0, MAX_SAMPLE_SIZE)];
  const reachableOrders = orders.filter((order) => getLegDistance(travel, depot, order) < Infinity);
  return {
    distance: mean(reachableOrders, (order) => getLegDistance(travel, depot, order)) || 1,
    time: mean(reachableOrders, (order) => getLegDuration(travel, depot, order) + order.service) || 1,
    weight: mean(orders, ({ weight }) => weight) || 1,
    demand: mean(orders, ({ demand }) => demand),
    isUnconstrained: orders.every(isUnconstrained) && waiting.every(isUnconstrained),
  };
}

/** Returns the distance cost that expected arrivals would save by filling trips, divided by the cost of the wait. */
export function computeWaitBenefitRatio(
  state: RoutingState,
  { location, type }: Itinerary,
  forecast: Forecast<Order>,
  statistics: OrderStatistics,
  ruleParameters: RoutingRuleParameters,
): number {
  const { now, waiting, site } = state;
  const span = ruleParameters.arrivalSpan * statistics.time;
  const arrivalValue =
    location === site.depot ? ruleParameters.arrivalValueAtDepot : ruleParameters.arrivalValueEnRoute;
  // Arrivals can fill at most one trip, so the value of each falls with the number of orders per trip.
  const ordersPerTrip = type.capacity / statistics.demand || Infinity;
  const expectedCount = forecast.expected(now, now + span);
  const usefulArrivalCount = Math.min(
    TYPICAL_STOP_COUNT,
    expectedCount * Math.min(1, TYPICAL_STOP_COUNT / Math.min(ordersPerTrip, MAX_SAMPLE_SIZE)),
  );
  const expectedSaving =
    (arrivalValue * site.costs.distance * statistics.distance * usefulArrivalCount) /
    (1 + waiting.length / ordersPerTrip) ** ruleParameters.backlogDecay;
  // Arrivals beyond `TYPICAL_STOP_COUNT` will keep the vehicle busy, so a wait delays them too.
  const delayedCount = waiting.length + 2 * Math.max(0, expectedCount - TYPICAL_STOP_COUNT);
  return expectedSaving / (site.costs.waiting * statistics.weight * delayedCount * span);
}

/**
 * Scores `order` as the next stop; the lowest score is selected. It favors near and urgent orders, and those far from
 * the depot while the vehicle has used less than half of its capacity.
 */
export function scoreOrder(
  order: Order,
  { site: { travel, depot } }: RoutingState,
  itinerary: Itinerary,
  statistics: OrderStatistics,
  ruleParameters: RoutingRuleParameters,
): number {
  const legDuration = getLegDuration(travel, itinerary.location, order);
  const start = Math.max(itinerary.time + legDuration, order.opens);
  const maxSlack = ruleParameters.maxSlack * statistics.time;
  const capacityFactor = 1 - 2 * (itinerary.load / itinerary.type.capacity || 0);
  return (
    start -
    itinerary.time +
    ruleParameters.legWeight * legDuration +
    ruleParameters.slackWeight * Math.min(maxSlack, order.closes - start) +
    ruleParameters.dueSlackWeight * Math.min(maxSlack, Math.max(0, order.due - start)) -
    ruleParameters.depotDistanceWeight * capacityFactor * getLegDuration(travel, order, depot) -
    statistics.time *
      (ruleParameters.demandWeight * (order.demand / statistics.demand || 0) +
        ruleParameters.skillWeight * order.skills.length)
  );
}
