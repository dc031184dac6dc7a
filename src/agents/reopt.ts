import type { Budget } from "../core/budget.js";
import { type Answer, isWait, type PolicyContext } from "../core/contracts.js";
import type { SearchOptions } from "../planners/search/engine.js";
import { createMachinesProblem } from "../planners/search/machines/problem.js";
import { machinesSearch, routingSearch } from "../planners/search/methods.js";
import type { RoutingPlan, RoutingProblem } from "../planners/search/routing/problem.js";
import { runSearch } from "../planners/search/search.js";
import type { Job } from "../problems/machines/site.js";
import type { Assignment, MachinesState } from "../problems/machines/state.js";
import type { Order } from "../problems/routing/site.js";
import type { RoutingState, Sortie } from "../problems/routing/state.js";
import type { Vehicle } from "../problems/routing/vehicle.js";
import { getDepartureDelay } from "./departure-delay.js";
import { DispatchPlan } from "./dispatch-plan.js";
import type { MachinesPolicy, RoutingPolicy } from "./domains.js";
import { buildFleet, buildRoutingProblem } from "./fleet.js";
import { ROUTING_RULES } from "./routing-rules.js";

/**
 * Returns the search's share of `budget`. Up to 10%, at most 10 ms, is reserved for converting the plan to dispatches.
 */
export function getSearchBudget(budget: Budget): Budget {
  return budget.share(budget.counted ? 1 : Math.max(0.9, 1 - 10 / budget.remainingMs));
}

/** Removes and returns the first job in the queue of a free machine, if that job is released. */
export function takeNextAssignment(state: MachinesState, queues: readonly Job[][]): Assignment | undefined {
  const machine = state.machines.find(
    (candidate) => queues[candidate.index][0]?.release <= state.now && state.isFree(candidate),
  );
  return machine && { job: queues[machine.index].shift() as Job, machine };
}

export function createMachinesReoptPolicy(threadCount: number): MachinesPolicy {
  let queues: Job[][] = [];
  let plannedRevision = -1;
  const replan = async (state: MachinesState, { budget, random }: PolicyContext<Job>) => {
    const jobs = state.waiting.slice();
    const indexByJob = new Map(jobs.map((job, index) => [job, index]));
    const initialPlan = {
      sequences: queues.map((queue) => queue.flatMap((job) => indexByJob.get(job) ?? [])),
      unplaced: [],
      unservedWeight: 0,
      cost: Infinity,
    };
    const plan = await runSearch(machinesSearch, createMachinesProblem(state, jobs), {
      budget: getSearchBudget(budget),
      random,
      threads: threadCount,
      initialPlan,
    });
    queues = plan.sequences.map((sequence) => sequence.map((jobIndex) => jobs[jobIndex]));
    plannedRevision = state.revision;
    return takeNextAssignment(state, queues);
  };
  return (state, context) => {
    // An overrun produces no event, but can make the plan infeasible.
    const isPlanFeasible = state.machines.every((machine) => {
      const job = queues[machine.index]?.[0];
      return job === undefined || !state.isFree(machine) || state.workTime(job, machine) < Infinity;
    });
    return plannedRevision === state.revision && isPlanFeasible
      ? takeNextAssignment(state, queues)
      : replan(state, context);
  };
}

export type RoutePlanner = (problem: RoutingProblem, options: SearchOptions<RoutingPlan>) => Promise<RoutingPlan>;

export function createRoutingReoptPolicy(threadCount: number, planner?: RoutePlanner): RoutingPolicy {
  planner ??= (problem, options) => runSearch(routingSearch, problem, options);
  const nearestPolicy = ROUTING_RULES.nearest();
  const fallbackPolicy: RoutingPolicy = (state, context) => {
    context.reportDelegate("nearest");
    return nearestPolicy(state, context);
  };
  let dispatchPlan = new DispatchPlan();
  let plannedRevision = -1;
  let isPlanTruncated = false;
  let lastFallbackTime = Number.NaN;

  const followPlan = (state: RoutingState): Answer<Sortie> => {
    const freeVehicles = state.freeVehicles();
    let waitUntil = Infinity;
    const shouldDepart = (vehicle: Vehicle) => {
      const trip = dispatchPlan.peekTrip(vehicle);
      const delay = trip && getDepartureDelay(state, vehicle, trip);
      if (delay) waitUntil = Math.min(waitUntil, state.now + delay);
      return delay === 0;
    };
    const isSpare = (candidate: Vehicle) =>
      candidate.activity === "depot" &&
      (candidate.tripCount > 0 || candidate.type.fixedCost === 0) &&
      dispatchPlan.peekTrip(candidate) === undefined;
    const vehicle =
      freeVehicles.find(shouldDepart) ??
      freeVehicles.find(
        (candidate) => isSpare(candidate) && dispatchPlan.reassignTrip(state, candidate) && shouldDepart(candidate),
      );
    return vehicle ? dispatchPlan.takeDispatch(state, vehicle) : waitUntil < Infinity ? { waitUntil } : undefined;
  };

  const replan = async (state: RoutingState, context: PolicyContext<Order>) => {
    const orders = state.waiting.slice();
    const fleet = buildFleet(state, orders.length);
    const remainingPlan = dispatchPlan.toInitialPlan(orders, fleet);
    const initialPlan = remainingPlan.tours.some(({ trips }) => trips.some((trip) => trip.length > 0))
      ? remainingPlan
      : undefined;
    const plan = await planner(buildRoutingProblem(state, orders, fleet), {
      budget: getSearchBudget(context.budget),
      random: context.random,
      threads: threadCount,
      initialPlan,
    });
    dispatchPlan = new DispatchPlan(plan, orders, fleet);
    isPlanTruncated = plan.untriedOrders.length > 0;
    plannedRevision = state.revision;
    return followPlan(state);
  };

  return async (state, context) => {
    if (lastFallbackTime === state.now && context.budget.overdue) return fallbackPolicy(state, context);
    const isPlanFeasible = state.freeVehicles().every((vehicle) => {
      const trip = dispatchPlan.peekTrip(vehicle) ?? [];
      return trip.length === 0 || state.itinerary(vehicle).tryAddAll(trip);
    });
    const sortie =
      plannedRevision === state.revision && isPlanFeasible ? followPlan(state) : await replan(state, context);
    if (!isPlanTruncated || (sortie !== undefined && !isWait(sortie))) return sortie;
    // The search timed out before it tried all orders. The fallback rule dispatches now, and the next decision replans.
    plannedRevision = -1;
    lastFallbackTime = state.now;
    return fallbackPolicy(state, context);
  };
}
