import { DispatchPlan } from "../agents/dispatch-plan.js";
import type { AnyPolicy, MachinesPolicy } from "../agents/domains.js";
import { buildFleet, buildRoutingProblem, type Fleet } from "../agents/fleet.js";
import { takeNextAssignment } from "../agents/reopt.js";
import type { Work } from "../core/contracts.js";
import type { RankedPlan, SearchOptions } from "../planners/search/engine.js";
import { createMachinesProblem, type MachinesPlan } from "../planners/search/machines/problem.js";
import { machinesSearch, routingSearch } from "../planners/search/methods.js";
import type { RoutingPlan } from "../planners/search/routing/problem.js";
import { runSearch } from "../planners/search/search.js";
import type { MachinesResult, MachinesScenario } from "../problems/machines/schema.js";
import type { Job } from "../problems/machines/site.js";
import type { MachinesState } from "../problems/machines/state.js";
import type { RoutingResult, RoutingScenario } from "../problems/routing/schema.js";
import type { Order } from "../problems/routing/site.js";
import type { RoutingState } from "../problems/routing/state.js";
import { getWorkEntries, type Result, type Scenario } from "../problems/scenario.js";
import { getOutagesByResource, getResourceKey } from "./disruptions.js";
import type { Episode } from "./episode.js";
import { createActualDurationLookup, getActualPauses } from "./machines-simulator.js";
import { getActualsByOrder } from "./routing-simulator.js";

/**
 * Returns the scenario with perfect information: cancelled work is removed, actual durations replace planned ones, and
 * `closes` is the last release.
 */
export function toHindsightScenario(scenario: Scenario): { hindsightScenario: Scenario; cancelledIds: string[] } {
  const cancelledIds = scenario.disruptions.flatMap(({ type, id }) => (type === "cancel" ? [id] : []));
  const cancelledIdSet = new Set(cancelledIds);
  const isActive = ({ id }: { id: string }) => !cancelledIdSet.has(id);
  const closes = getWorkEntries(scenario).reduce((latestRelease, { release }) => Math.max(latestRelease, release), 0);
  if (scenario.kind === "routing") {
    const actuals = getActualsByOrder(scenario);
    const orders = scenario.orders
      .filter(isActive)
      .map((order) =>
        actuals.has(order.id) ? { ...order, service: actuals.get(order.id)?.service ?? order.service } : order,
      );
    return {
      cancelledIds,
      hindsightScenario: {
        ...scenario,
        closes,
        orders,
        disruptions: scenario.disruptions.filter(({ type }) => type !== "cancel"),
      },
    };
  }
  const getActualDuration = createActualDurationLookup(scenario);
  const jobs = scenario.jobs.filter(isActive).map((job) => ({ ...job, duration: getActualDuration(job) }));
  return {
    cancelledIds,
    hindsightScenario: {
      ...scenario,
      closes,
      jobs,
      disruptions: scenario.disruptions.filter(({ type }) => type === "down"),
    },
  };
}

type HindsightOptions = Omit<SearchOptions<RankedPlan>, "initialPlan" | "incumbent">;

/** A policy that executes a fixed plan, so that the simulator computes the plan's times and cost. */
export interface PlanExecution<PlanPolicy> {
  readonly policy: PlanPolicy;
  /** Work that the search did not try before its budget was exhausted. */
  readonly untriedItems: readonly Work[];
}

/**
 * Plans all the work of `episode`, which must not have started.
 * @param incumbent a result for the same scenario, from which the search may continue.
 */
export async function planInHindsight(
  episode: Episode,
  options: HindsightOptions,
  incumbent?: Result,
): Promise<PlanExecution<AnyPolicy>> {
  const { scenario, state } = episode;
  if (scenario.kind === "machines")
    return (await planMachines(
      scenario,
      state as MachinesState,
      episode.getAllWorkItems() as Job[],
      options,
      incumbent as MachinesResult | undefined,
    )) as unknown as PlanExecution<AnyPolicy>;
  const { problem, fleet, createExecution } = buildHindsightRouting(episode);
  const plan = incumbent && toRoutingPlan(incumbent as RoutingResult, problem.orders, fleet);
  return createExecution(await runSearch(routingSearch, problem, { ...options, incumbent: plan }));
}

/** Returns the `RankedPlan` fields of `result`, and a lookup from id to index in `workItems`. */
export function indexResult(result: Result, workItems: readonly Work[]) {
  const indexById = new Map(workItems.map(({ id }, index) => [id, index]));
  const getIndex = (id: string) => indexById.get(id) as number;
  const { cost, metrics, unassigned } = result;
  const unplacedIndices = unassigned.map(({ id }) => getIndex(id));
  return { getIndex, ranking: { unplaced: unplacedIndices, unservedWeight: metrics.unservedWeight, cost } };
}

function toRoutingPlan(result: RoutingResult, orders: readonly Order[], { unitsByPool }: Fleet): RoutingPlan {
  const { getIndex, ranking } = indexResult(result, orders);
  const tripsByUnit = Map.groupBy(result.trips, ({ vehicle, unit }) => getResourceKey(vehicle, unit));
  const tours = unitsByPool.flatMap((units, poolIndex) =>
    units.flatMap(({ type, unit }) => {
      const trips = tripsByUnit.get(getResourceKey(type.id, unit));
      return trips
        ? [{ pool: poolIndex, trips: trips.map(({ stops }) => stops.map(({ order }) => getIndex(order))) }]
        : [];
    }),
  );
  return { ...ranking, tours, untriedOrders: [] };
}

function toMachinesPlan(result: MachinesResult, jobs: readonly Job[], { machines }: MachinesState): MachinesPlan {
  const { getIndex, ranking } = indexResult(result, jobs);
  const rowsByMachine = Map.groupBy(result.schedule, ({ machine }) => machine);
  return {
    ...ranking,
    sequences: machines.map(({ id }) => rowsByMachine.get(id)?.map(({ job }) => getIndex(job)) ?? []),
  };
}

async function planMachines(
  scenario: MachinesScenario,
  state: MachinesState,
  jobs: readonly Job[],
  options: HindsightOptions,
  incumbent: MachinesResult | undefined,
): Promise<PlanExecution<MachinesPolicy>> {
  const problem = createMachinesProblem(state, jobs);
  const pauses = getActualPauses(scenario);
  const machines = problem.machines.map((machine, index) => ({ ...machine, pauses: pauses[index] }));
  const plan = await runSearch(
    machinesSearch,
    { ...problem, machines },
    { ...options, incumbent: incumbent && toMachinesPlan(incumbent, jobs, state) },
  );
  const queues = plan.sequences.map((sequence) => sequence.map((jobIndex) => jobs[jobIndex]));
  return { policy: () => takeNextAssignment(state, queues), untriedItems: [] };
}

/** Returns the routing problem of `episode`, which must not have started, and a factory for executing a plan for it. */
export function buildHindsightRouting(episode: Episode) {
  const scenario = episode.scenario as RoutingScenario;
  const state = episode.state as RoutingState;
  const orders = episode.getAllWorkItems() as Order[];
  const outages = getOutagesByResource(scenario);
  const typesById = new Map(state.site.types.map((type) => [type.id, type]));
  for (const { id, unit } of outages.values())
    state.getOrAddVehicle(typesById.get(id) as RoutingState["site"]["types"][number], unit);
  const fleet = buildFleet(
    state,
    orders.length,
    ({ type, unit }) => outages.get(getResourceKey(type.id, unit))?.pauses ?? [],
  );
  const actuals = getActualsByOrder(scenario);
  const delays = [...actuals.values()].some(({ delay }) => delay)
    ? orders.map(({ id }) => actuals.get(id)?.delay ?? 0)
    : undefined;
  const createExecution = (plan: RoutingPlan): PlanExecution<AnyPolicy> => {
    state.followsPlan = true;
    const dispatchPlan = new DispatchPlan(plan, orders, fleet);
    for (const { unit } of dispatchPlan.getTours()) state.getOrAddVehicle(unit.type, unit.unit);
    return {
      policy: () => dispatchPlan.takeReleasedDispatch(state, outages.size > 0),
      untriedItems: plan.untriedOrders.map((orderIndex) => orders[orderIndex]),
    };
  };
  return { problem: { ...buildRoutingProblem(state, orders, fleet), delays }, fleet, createExecution };
}
