import type { Answer, PolicyContext } from "../../core/contracts.js";
import { routingSearch } from "../../planners/search/methods.js";
import { hasTimeCosts, isTimeDependent } from "../../planners/search/routing/problem.js";
import { getAvailableThreadCount } from "../../planners/search/threads.js";
import { findIndirectTrip } from "../../problems/routing/indirect-trips.js";
import { Itinerary } from "../../problems/routing/itinerary.js";
import { RoutingDecisionProcess } from "../../problems/routing/process.js";
import type { Order } from "../../problems/routing/site.js";
import type { RoutingState, Sortie } from "../../problems/routing/state.js";
import { getDepartureDelay } from "../departure-delay.js";
import type { DispatchPlan } from "../dispatch-plan.js";
import type { RoutingPolicy } from "../domains.js";
import { buildFleet, buildRoutingProblem } from "../fleet.js";
import { createRoutingReoptPolicy, getSearchBudget } from "../reopt.js";
import { chooseDepartures } from "./conditional-dispatch.js";
import type { LookaheadContext } from "./context.js";
import { estimateWorkUnits, FuturePool } from "./futures.js";
import { canHoldOrders } from "./holding.js";
import { chooseNextStop } from "./next-stop.js";

/** Target number of expected arrivals within the horizon, per waiting order. See `computeHorizon`. */
const ARRIVALS_PER_WAITING_ORDER = 0.8;
const MIN_SAMPLED_ARRIVALS = 25;
/** Work units per order of a future, without and with time costs. */
const WORK_UNITS_PER_ORDER = { withoutTimeCosts: 45, withTimeCosts: 30 };
/** The remainder of the time is reserved for the short decisions at vehicle returns between two batches of orders. */
const BUDGET_SHARE = 0.98;
const MIN_FUTURES = 4;
const MAX_FUTURES = 64;
/** Maximum time for which an order is postponed at a site that never closes, as a multiple of `getTimeScale()`. */
const MAX_WAIT_FACTOR = 10;

/**
 * Returns a policy that plans the waiting orders together with each of many sampled futures, and dispatches the
 * consensus of those plans. It delegates to `reopt` where postponing has no benefit or could leave an order unserved.
 */
export function createRoutingLookaheadPolicy(
  initialState: RoutingState,
  maxThreads: number,
  horizon?: number,
): RoutingPolicy {
  let reoptPolicy = createRoutingReoptPolicy(maxThreads);
  const decisionProcess = new RoutingDecisionProcess(initialState.site);
  const futurePool = new FuturePool<Order, DispatchPlan>();
  /** The plan for the current time and revision, which successive calls return one dispatch at a time. */
  let currentDecision: { time: number; revision: number; dispatchPlan: DispatchPlan; waitUntil: number } | undefined;

  const delegateToReopt: RoutingPolicy = (state, context) => {
    context.reportDelegate("reopt");
    return reoptPolicy(state, context);
  };

  const takeNextDispatch = (
    state: RoutingState,
    { dispatchPlan, waitUntil }: { dispatchPlan: DispatchPlan; waitUntil: number },
  ): Answer<Sortie> => {
    let wakeAt = waitUntil;
    for (const vehicle of state.freeVehicles()) {
      const trip = dispatchPlan.peekTrip(vehicle);
      if (trip === undefined) continue;
      const delay = getDepartureDelay(state, vehicle, trip);
      if (delay === 0) return dispatchPlan.takeDispatch(state, vehicle);
      wakeAt = Math.min(wakeAt, state.now + delay);
    }
    return { waitUntil: wakeAt };
  };

  return async (state, context) => {
    const { now, waiting, site } = state;
    if (currentDecision?.time === now && currentDecision.revision === state.revision)
      return takeNextDispatch(state, currentDecision);
    decisionProcess.load(state, context.forecast);
    if (decisionProcess.actionCount === 0 || now >= site.closes) return delegateToReopt(state, context);

    const timeScale = decisionProcess.getTimeScale();
    const oldestRelease = waiting.reduce((earliestRelease, { release }) => Math.min(earliestRelease, release), now);
    const holdDeadline = site.closes < Infinity ? site.closes : oldestRelease + MAX_WAIT_FACTOR * timeScale;
    const until = Math.min(site.closes, now + (horizon ?? computeHorizon(state, context, timeScale)));
    const expectedCount = context.forecast.expected(now, until);
    const knownProblem = buildRoutingProblem(state, waiting, buildFleet(state, waiting.length));
    const sampledOrders = context.forecast.sample(now, until, context.random);
    const sampledProblem = { ...knownProblem, orders: [...waiting, ...sampledOrders] };
    // Without time constraints or time costs, it is optimal to plan once all orders are known.
    if (!isTimeDependent(sampledProblem) && site.closes < Infinity) return { waitUntil: site.closes };

    const budget = getSearchBudget(context.budget).share(context.budget.counted ? 1 : BUDGET_SHARE);
    const threadCount = budget.counted ? maxThreads : await getAvailableThreadCount(maxThreads, budget);
    const isTimePriced = hasTimeCosts(sampledProblem);
    const workUnitsPerMs = routingSearch.workUnitsPerMs / (isTimePriced ? 3 : 1.5);
    const futureCount = Math.min(
      MAX_FUTURES,
      Math.floor(
        estimateWorkUnits(budget, workUnitsPerMs, threadCount) /
          (WORK_UNITS_PER_ORDER[isTimePriced ? "withTimeCosts" : "withoutTimeCosts"] *
            (waiting.length + expectedCount)),
      ),
    );
    if (
      expectedCount === 0 ||
      now >= holdDeadline ||
      hasIndirectTrip(state) ||
      (futureCount < MIN_FUTURES &&
        estimateWorkUnits(budget, workUnitsPerMs, threadCount) < MIN_FUTURES * 10 * (waiting.length + expectedCount))
    )
      return delegateToReopt(state, context);

    const itinerary = new Itinerary(site);
    const isUsable = (order: Order) =>
      site.types.some((type) =>
        itinerary
          .reset({ type, location: site.depot, servedDemand: 0 }, Math.max(order.release, type.shiftStart))
          .mayServe(order),
      );
    const futures = futurePool.update(now, until, Math.max(MIN_FUTURES, futureCount), context, isUsable);
    const firstArrivalTimes = futures
      .map(({ arrivals }) => arrivals[0]?.release ?? until)
      .sort((first, second) => first - second);
    const wakeAt = Math.min(holdDeadline, Math.max(firstArrivalTimes[futures.length >> 1], now + timeScale / 20));
    const lookaheadContext: LookaheadContext = {
      state,
      futures,
      wakeAt,
      hasTimeCosts: isTimePriced,
      budget,
      threads: threadCount,
      random: context.random,
      neighborsByFuture: [],
    };
    if (!canHoldOrders(lookaheadContext)) return delegateToReopt(state, context);

    // Replaces the `reopt` policy, because the dispatches below invalidate its plan.
    reoptPolicy = createRoutingReoptPolicy(maxThreads);
    if (site.loading === "bulk") return chooseNextStop(lookaheadContext);
    currentDecision = {
      time: now,
      revision: state.revision,
      dispatchPlan: await chooseDepartures(lookaheadContext),
      waitUntil: wakeAt,
    };
    return takeNextDispatch(state, currentDecision);
  };
}

/**
 * Returns whether some order is feasible only via other stops. Postponing and voting treat each order independently,
 * and would separate it from those stops.
 */
function hasIndirectTrip(state: RoutingState): boolean {
  if (!state.site.bounds.allowsShortcuts) return false;
  const distinctVehicles = new Map(
    state.freeVehicles().map((vehicle) => [vehicle.activity === "depot" ? vehicle.type : vehicle, vehicle]),
  );
  return distinctVehicles.values().some((vehicle) => findIndirectTrip(state.itinerary(vehicle), state.waiting));
}

/** Returns the duration in which the target number of arrivals is expected, from 1 to about 100 times `timeScale`. */
function computeHorizon({ now, waiting }: RoutingState, { forecast }: PolicyContext<Order>, timeScale: number): number {
  const targetCount = Math.max(MIN_SAMPLED_ARRIVALS, ARRIVALS_PER_WAITING_ORDER * waiting.length);
  let horizon = timeScale;
  while (horizon < 100 * timeScale && forecast.expected(now, now + horizon) < targetCount) horizon *= 1.1;
  return horizon;
}
