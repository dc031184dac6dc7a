import { isWait, type Work } from "../core/contracts.js";
import { type AnyDecisionProcess, NO_FORECAST } from "../core/decision-process.js";
import { copyItems } from "../core/lists.js";
import { getFinishTime } from "../core/pauses.js";
import { getJobDuration, type Job } from "../problems/machines/site.js";
import type { Assignment, MachinesState } from "../problems/machines/state.js";
import type { Order } from "../problems/routing/site.js";
import type { RoutingState, Sortie } from "../problems/routing/state.js";
import { getLegDuration } from "../problems/routing/travel.js";
import type { Kind } from "../problems/scenario.js";
import type { AnyDomain, AnyPolicy, AnyState } from "./domains.js";

/**
 * The minimum estimate of the remaining time, and the overrun beyond which none is made, as multiples of the planned
 * duration.
 */
const MIN_REMAINING_FACTOR = 0.1;
const MAX_OVERRUN_FACTOR = 10;
/**
 * The revisions of adjusted states are negative multiples of this, so that none is equal or close to another in use.
 */
const REVISION_STRIDE = 2 ** 24;

/** A machine or vehicle that is working and not down. */
interface BusyResource {
  readonly index: number;
  readonly expectedEnd: number;
}

/** Uniform access to the machines or vehicles of one kind of state. */
interface ResourceAdapter<State, Item, Dispatch> {
  listBusyResources(state: State): BusyResource[];
  /** Returns the estimated end of the overdue resource's current work, or Infinity. */
  estimateEnd(state: State, index: number): number;
  /** An `end` of Infinity marks the resource as down. */
  setEnd(state: State, index: number, end: number): void;
  /** Returns the waiting work that a free resource may be able to start now. */
  listFeasibleWork(state: State): Item[];
  /** Translates a dispatch for a copy of `state` to `state` itself. */
  rebindDispatch(state: State, dispatch: Dispatch): Dispatch;
}

/** Estimates the remaining time as equal to `overrun`. Returns Infinity from `MAX_OVERRUN_FACTOR` on. */
function estimateRemainingTime(overrun: number, plannedDuration: number): number {
  return overrun < MAX_OVERRUN_FACTOR * plannedDuration
    ? Math.max(overrun, MIN_REMAINING_FACTOR * plannedDuration)
    : Infinity;
}

const machinesAdapter: ResourceAdapter<MachinesState, Job, Assignment> = {
  listBusyResources: ({ machines }) => machines.filter(({ job, down }) => job !== undefined && !down),
  estimateEnd({ now, machines }, index) {
    const { job, expectedEnd, pauses } = machines[index];
    const remainingTime = estimateRemainingTime(now - expectedEnd, getJobDuration(job as Job, index));
    return remainingTime < Infinity ? getFinishTime(pauses, now, remainingTime) : Infinity;
  },
  setEnd({ machines }, index, end) {
    if (end < Infinity) machines[index].expectedEnd = end;
    else machines[index].down = true;
  },
  listFeasibleWork(state) {
    const freeMachines = state.freeMachines();
    return state.waiting.filter((job) => freeMachines.some((machine) => state.workTime(job, machine) < Infinity));
  },
  rebindDispatch: ({ machines }, { job, machine }) => ({ job, machine: machines[machine.index] }),
};

const routingAdapter: ResourceAdapter<RoutingState, Order, Sortie> = {
  listBusyResources: ({ vehicles }) =>
    vehicles
      .filter(({ isEnRoute, down }) => isEnRoute && !down)
      .map(({ index, busyUntil }) => ({ index, expectedEnd: busyUntil })),
  estimateEnd({ now, vehicles, site: { travel, depot } }, index) {
    const { activity, location, route, stopIndex, busyUntil } = vehicles[index];
    const order = activity === "serving" ? route[stopIndex] : undefined;
    // A leg between adjacent stops is too short to scale the estimate, so the direct return to the depot is added.
    const returnTime = getLegDuration(travel, order ?? location, depot);
    const legTime = order === undefined ? 0 : getLegDuration(travel, location, order) + order.service;
    return now + estimateRemainingTime(now - busyUntil, legTime + (returnTime < Infinity ? returnTime : 0));
  },
  setEnd({ vehicles }, index, end) {
    if (end < Infinity) vehicles[index].busyUntil = end;
    else vehicles[index].down = true;
  },
  listFeasibleWork(state) {
    const itineraries = state.freeVehicles().map((vehicle) => state.itinerary(vehicle));
    return state.waiting.filter((order) => itineraries.some((itinerary) => itinerary.mayServe(order)));
  },
  rebindDispatch: ({ vehicles }, sortie) => ({ ...sortie, vehicle: vehicles[sortie.vehicle.index] }),
};

type AnyAdapter = ResourceAdapter<AnyState, Work, object>;
const ADAPTERS: Readonly<Record<Kind, AnyAdapter>> = { machines: machinesAdapter, routing: routingAdapter };

/**
 * Wraps a planning or rollout policy to handle overruns, which produce no event.
 *
 * - The policy sees each overdue resource as busy until an estimate that grows with the overrun.
 * - It sees them as down if the other resources could no longer serve the waiting work after one more wait.
 * - While a free resource could start waiting work, a wait ends at the next expected end of a busy resource.
 */
export function guardAgainstOverruns(policy: AnyPolicy, domain: AnyDomain, initialState: AnyState): AnyPolicy {
  const adapter = ADAPTERS[domain.kind];
  const adjustedState = initialState.copy();
  const decisionProcess = domain.createProcess(initialState);
  let adjustmentKey = "";
  let adjustmentCount = 0;

  const adjustState = (state: AnyState, busyResources: readonly BusyResource[]): AnyState => {
    const overdueResources = busyResources.filter(({ expectedEnd }) => expectedEnd <= state.now);
    if (overdueResources.length === 0) return state;
    const estimatedEnds = overdueResources.map(({ index }) => adapter.estimateEnd(state, index));
    const nextCheckTime = getEarliestAfter(state.now, [
      ...estimatedEnds,
      ...busyResources.map(({ expectedEnd }) => expectedEnd),
    ]);

    adjustedState.copyFrom(state);
    for (const { index } of overdueResources) adapter.setEnd(adjustedState, index, Infinity);
    const isSafe = nextCheckTime < Infinity && canIdleUntil(decisionProcess, adapter, adjustedState, nextCheckTime);
    if (isSafe) {
      adjustedState.copyFrom(state);
      for (const [overdueIndex, { index }] of overdueResources.entries())
        adapter.setEnd(
          adjustedState,
          index,
          estimatedEnds[overdueIndex] > state.now ? estimatedEnds[overdueIndex] : Infinity,
        );
    }

    // A new estimate invalidates the policy's plan, as an event would.
    const key = `${state.now} ${state.revision} ${isSafe}`;
    if (key !== adjustmentKey) adjustmentCount++;
    adjustmentKey = key;
    return Object.assign(adjustedState, { revision: -REVISION_STRIDE * adjustmentCount });
  };

  return async (state, context) => {
    const visibleState = adjustState(state, adapter.listBusyResources(state));
    const answer = await policy(visibleState, context);
    if (answer !== undefined && !isWait(answer))
      return visibleState === state ? answer : adapter.rebindDispatch(state, answer);
    const nextCheckTime = getEarliestAfter(
      state.now,
      adapter.listBusyResources(visibleState).map(({ expectedEnd }) => expectedEnd),
    );
    const needsCheck = nextCheckTime < (answer?.waitUntil ?? Infinity) && adapter.listFeasibleWork(state).length > 0;
    return needsCheck ? { waitUntil: nextCheckTime } : answer;
  };
}

function getEarliestAfter(now: number, times: readonly number[]): number {
  return times.reduce((earliestTime, time) => (time > now && time < earliestTime ? time : earliestTime), Infinity);
}

/** Returns whether a rollout that idles until `time` still serves all work that a free resource could start now. */
function canIdleUntil(
  decisionProcess: AnyDecisionProcess,
  adapter: AnyAdapter,
  state: AnyState,
  time: number,
): boolean {
  decisionProcess.load(state, NO_FORECAST);
  if (!decisionProcess.canLoseWork(state.waiting)) return true;
  const waiting = decisionProcess.state.waiting as Work[];
  copyItems(waiting, adapter.listFeasibleWork(state));
  const itemCount = waiting.length;
  decisionProcess.truncateQueue();
  if (waiting.length < itemCount) return false;
  decisionProcess.idleUntil(time);
  decisionProcess.runToEnd();
  return decisionProcess.unservedPenalty === 0;
}
