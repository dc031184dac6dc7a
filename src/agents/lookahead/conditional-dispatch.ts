import { mean } from "../../core/lists.js";
import { routingSearch } from "../../planners/search/methods.js";
import { runSearch } from "../../planners/search/search.js";
import type { Order } from "../../problems/routing/site.js";
import { DispatchPlan } from "../dispatch-plan.js";
import { buildFleet, buildRoutingProblem } from "../fleet.js";
import { type LookaheadContext, planFutures } from "./context.js";
import { canWaitUntil } from "./holding.js";

const MAX_ROUNDS = 12;
const MIN_ROUND_MS = 60;
const FINAL_SEARCH_SHARE = 0.1;
/**
 * Vote share that dispatches an order in the last round. Earlier rounds add a margin of up to `INITIAL_VOTE_MARGIN`.
 */
const DISPATCH_VOTE_THRESHOLD = 0.45;
const INITIAL_VOTE_MARGIN = 0.45;
/**
 * The rounds divide the range `from` to `to` of one cooling schedule. Each round starts `reheat` before its segment and
 * ends `quench` after it.
 */
const COOLING = { from: 0.15, to: 0.85, reheat: 0.1, quench: 0.2 };
/** Step size per round of the dispatch penalty of a future that deviates from the vote, relative to `costPerOrder`. */
const PENALTY_STEP = 0.27;
/**
 * Total discount on dispatching over all rounds, relative to `costPerOrder`. It offsets the tendency of plans with
 * perfect information to postpone too many orders.
 */
const DISPATCH_BIAS = 0.2;

/**
 * Returns the trips that depart now, by iterative conditional dispatch (Lan et al. 2024) within one cooling schedule.
 * After each round, orders that nearly all futures dispatch or postpone are fixed accordingly, and the searches
 * continue under those commitments. For the other orders, dispatch penalties move each future toward the consensus
 * (progressive hedging, Rockafellar and Wets 1991).
 */
export async function chooseDepartures(context: LookaheadContext): Promise<DispatchPlan> {
  const { state, wakeAt, budget, threads, random } = context;
  const { now, waiting } = state;
  const isUrgent = (order: Order) => !canWaitUntil(state, order, wakeAt) && canWaitUntil(state, order, now);
  const dispatchedOrders = new Set(waiting.filter(isUrgent));
  const postponedOrders = new Set<Order>();
  // With no urgent order, no time costs and a vehicle for each order, postponing dominates dispatching.
  if (
    dispatchedOrders.size === 0 &&
    !context.hasTimeCosts &&
    buildFleet(state, waiting.length).pools.some(({ count, readyAt }) => count >= waiting.length && readyAt <= now)
  )
    return new DispatchPlan();

  const votingBudget = budget.share(1 - FINAL_SEARCH_SHARE);
  const roundCount = Math.max(
    1,
    Math.min(
      MAX_ROUNDS,
      Math.floor(votingBudget.counted ? votingBudget.work / 20_000 : votingBudget.remainingMs / MIN_ROUND_MS),
    ),
  );
  let dispatchPlans: DispatchPlan[] = [];
  let costPerOrder = 0;
  const dispatchPenalties = context.futures.map(() => waiting.map(() => 0));
  for (let round = 0; round < roundCount && dispatchedOrders.size + postponedOrders.size < waiting.length; round++) {
    // The first round constructs the plans, so it gets twice the budget of the others.
    const getCoolingProgress = (completedRounds: number) =>
      COOLING.from +
      ((COOLING.to - COOLING.from) * (completedRounds === 0 ? 0 : completedRounds + 1)) / (roundCount + 1);
    const budgetShare = round === 0 ? 2 / (roundCount + 1) : 1 / (roundCount - round);
    dispatchPlans = await planFutures(
      context,
      votingBudget.share(budgetShare),
      [
        Math.max(COOLING.from, getCoolingProgress(round) - COOLING.reheat),
        Math.min(1, getCoolingProgress(round + 1) + COOLING.quench),
      ],
      { dispatchedOrders, postponedOrders, dispatchPenalties: context.hasTimeCosts ? undefined : dispatchPenalties },
    );
    if (round === 0) costPerOrder = mean(dispatchPlans, (dispatchPlan) => dispatchPlan.costPerOrder);
    const departingSets = dispatchPlans.map(
      (dispatchPlan) => new Set(getDepartingTrips(context, dispatchPlan, dispatchedOrders, postponedOrders).flat()),
    );
    const margin = roundCount === 1 ? 0 : INITIAL_VOTE_MARGIN * (1 - round / (roundCount - 1));
    for (const [orderIndex, order] of waiting.entries()) {
      if (dispatchedOrders.has(order) || postponedOrders.has(order)) continue;
      const voteShare = mean(departingSets, (orders) => (orders.has(order) ? 1 : 0));
      if (voteShare >= DISPATCH_VOTE_THRESHOLD + margin) dispatchedOrders.add(order);
      else if (voteShare < DISPATCH_VOTE_THRESHOLD - margin) postponedOrders.add(order);
      for (const [futureIndex, orders] of departingSets.entries()) {
        dispatchPenalties[futureIndex][orderIndex] =
          dispatchedOrders.has(order) || postponedOrders.has(order)
            ? 0
            : dispatchPenalties[futureIndex][orderIndex] +
              costPerOrder * (PENALTY_STEP * ((orders.has(order) ? 1 : 0) - voteShare) - DISPATCH_BIAS / roundCount);
      }
    }
  }
  if (dispatchedOrders.size === 0) return new DispatchPlan();

  const orders = [...dispatchedOrders];
  const fleet = buildFleet(state, orders.length);
  const plan = await runSearch(routingSearch, buildRoutingProblem(state, orders, fleet), {
    budget,
    random,
    threads,
    initialPlan: dispatchPlans[0]?.toInitialPlan(orders, fleet),
  });
  return new DispatchPlan(plan, orders, fleet);
}

/** Returns the trips of `dispatchPlan` that depart now and cannot be postponed to `wakeAt` without loss. */
function getDepartingTrips(
  { state, wakeAt, hasTimeCosts }: LookaheadContext,
  dispatchPlan: DispatchPlan,
  dispatchedOrders: ReadonlySet<Order>,
  postponedOrders: ReadonlySet<Order>,
): (readonly Order[])[] {
  return dispatchPlan.getTours().flatMap(({ unit, trips }) => {
    const itinerary = state.getUnitItinerary(unit);
    const [firstTrip] = trips;
    if (
      itinerary.time > state.now ||
      firstTrip.some((order) => order.release > state.now || postponedOrders.has(order))
    )
      return [];
    if (hasTimeCosts || firstTrip.some((order) => dispatchedOrders.has(order))) return [firstTrip];
    itinerary.time = wakeAt;
    const canWait = trips.every((trip) => {
      itinerary.time = trip.reduce((latestRelease, { release }) => Math.max(latestRelease, release), itinerary.time);
      const isFeasible = itinerary.tryAddAll(trip);
      itinerary.returnToDepot();
      itinerary.time += unit.type.reload;
      return isFeasible;
    });
    return canWait ? [] : [firstTrip];
  });
}
