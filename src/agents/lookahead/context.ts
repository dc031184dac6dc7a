import type { Budget } from "../../core/budget.js";
import type { Random } from "../../core/random.js";
import { routingSearch } from "../../planners/search/methods.js";
import type { Order } from "../../problems/routing/site.js";
import type { RoutingState } from "../../problems/routing/state.js";
import { DispatchPlan } from "../dispatch-plan.js";
import { buildFleet, buildRoutingProblem } from "../fleet.js";
import { runSearchTasks, type SampledFuture } from "./futures.js";

/** The inputs of one routing decision. */
export interface LookaheadContext {
  readonly state: RoutingState;
  readonly futures: readonly SampledFuture<Order, DispatchPlan>[];
  /** Latest time of the next decision. Postponed orders must still be feasible then. */
  readonly wakeAt: number;
  /** Whether waiting or lateness has a cost. If not, postponing a trip is free as long as it stays feasible. */
  readonly hasTimeCosts: boolean;
  readonly budget: Budget;
  readonly threads: number;
  readonly random: Random;
  /** Neighbor table of each future, cached across the searches of this decision. */
  readonly neighborsByFuture: (Int32Array | undefined)[];
}

/** The waiting orders that are fixed as dispatched now or as postponed. The others are undecided. */
export interface Commitments {
  readonly dispatchedOrders: ReadonlySet<Order>;
  readonly postponedOrders: ReadonlySet<Order>;
  /** Cost of dispatching now, by future index and then by index in `state.waiting`. */
  readonly dispatchPenalties?: readonly (readonly number[])[];
}

/** Improves each future's plan for the waiting and sampled orders, and stores it as that future's `lastPlan`. */
export async function planFutures(
  context: LookaheadContext,
  budget: Budget,
  coolingRange: [number, number],
  commitments?: Commitments,
): Promise<DispatchPlan[]> {
  const { state, futures, wakeAt, threads, random } = context;
  const { now, waiting } = state;
  const fleet = buildFleet(state, waiting.length + Math.max(...futures.map(({ arrivals }) => arrivals.length)));
  const knownOrders = waiting.map((order) =>
    commitments?.postponedOrders.has(order) ? { ...order, release: wakeAt } : order,
  );
  const orderLists = futures.map(({ arrivals }) => [...waiting, ...arrivals]);
  const tasks = futures.map(({ arrivals, lastPlan }, index) => {
    const departBy = commitments?.dispatchedOrders.size
      ? orderLists[index].map((order) => (commitments.dispatchedOrders.has(order) ? now : Infinity))
      : undefined;
    return {
      problem: {
        ...buildRoutingProblem(state, [...knownOrders, ...arrivals], fleet),
        departBy,
        dispatchPenalties: departBy && commitments?.dispatchPenalties?.[index],
      },
      initialPlan: lastPlan && {
        ...lastPlan.toInitialPlan(orderLists[index], fleet),
        neighborTable: context.neighborsByFuture[index],
      },
    };
  });
  const plans = await runSearchTasks(routingSearch, tasks, { budget, random, threads, coolingRange });
  return plans.map((plan, index) => {
    context.neighborsByFuture[index] = plan.neighborTable;
    futures[index].lastPlan = new DispatchPlan(plan, orderLists[index], fleet);
    return futures[index].lastPlan;
  });
}
