import type { Policy, SiteState, Work } from "../core/contracts.js";
import type { DecisionProcess, ProcessOptions, RuleParameters } from "../core/decision-process.js";
import type { Encoder } from "../graph/graph.js";
import { machinesEncoder } from "../graph/machines.js";
import { routingEncoder } from "../graph/routing.js";
import { MachinesDecisionProcess } from "../problems/machines/process.js";
import { MACHINES_RULE_PARAMETERS, type MachinesRuleParameters } from "../problems/machines/rollout-rule.js";
import type { JobEntry, MachinesScenario } from "../problems/machines/schema.js";
import { type Job, MachinesSite, shiftJob } from "../problems/machines/site.js";
import { type Assignment, MachinesState } from "../problems/machines/state.js";
import { RoutingDecisionProcess } from "../problems/routing/process.js";
import { ROUTING_RULE_PARAMETERS, type RoutingRuleParameters } from "../problems/routing/rollout-rule.js";
import type { OrderEntry, RoutingScenario } from "../problems/routing/schema.js";
import { type Order, RoutingSite, shiftOrder } from "../problems/routing/site.js";
import { RoutingState, type Sortie } from "../problems/routing/state.js";
import { getLegDistance, type Location } from "../problems/routing/travel.js";
import type { Vehicle } from "../problems/routing/vehicle.js";
import type { Kind, Scenario, WorkEntry } from "../problems/scenario.js";

/**
 * A policy for `machines` scenarios. Each call returns one `Assignment`, a `Wait` or undefined, or a promise of one. It
 * must not mutate the state.
 */
export type MachinesPolicy = Policy<MachinesState, Job, Assignment>;
/**
 * A policy for `routing` scenarios. Each call returns one `Sortie`, a `Wait` or undefined, or a promise of one. It must
 * not mutate the state.
 */
export type RoutingPolicy = Policy<RoutingState, Order, Sortie>;

type JobInstruction = { readonly job: string; readonly machine: string };
type TripInstruction = {
  readonly vehicle: string;
  readonly unit: number;
  readonly orders: readonly string[];
  readonly thenReturn: boolean;
};

/** A serializable dispatch that refers to work and resources by id. */
export type Instruction = JobInstruction | TripInstruction;

/** The kind-specific operations that generic code needs. Each accepts only scenarios and entries of its `kind`. */
export interface Domain<State extends SiteState<Item, Dispatch>, Item extends Work, Dispatch> {
  readonly kind: Kind;
  readonly encoder: Encoder<DecisionProcess<State, Item, Dispatch>>;
  /** Returns the state of the scenario's site at time 0, without its work or disruptions. */
  createState(scenario: Scenario): State;
  createWorkItem(state: State, entry: WorkEntry): Item;
  shiftWorkItem(workItem: Item, release: number): Item;
  /**
   * Returns an extractor of the work item features that `HistorySimilarity` compares.
   * @param historyItems the work items of all history days.
   */
  createFeatureExtractor(state: State, historyItems: readonly Item[]): { extract(workItem: Item): readonly number[] };
  /** Default parameters of the rollout rule, before fitting. */
  readonly ruleParameters: RuleParameters;
  createProcess(state: State, options?: ProcessOptions): DecisionProcess<State, Item, Dispatch>;
  /** Converts `dispatch`, which the state must just have applied, to ids. */
  toInstruction(dispatch: Dispatch): Instruction;
  /**
   * Inverts `toInstruction`. Unknown ids resolve to undefined, which `state.dispatch` rejects.
   * @param findWorkItem a lookup by id that replaces `state.findWaiting`.
   */
  resolveInstruction(state: State, instruction: Instruction, findWorkItem?: (id: string) => Item | undefined): Dispatch;
}

export type AnyState = SiteState<Work, object>;
export type AnyDomain = Domain<AnyState, Work, object>;
export type AnyPolicy = Policy<AnyState, Work, object>;

const machinesDomain: Domain<MachinesState, Job, Assignment> = {
  kind: "machines",
  encoder: machinesEncoder,
  createState: (scenario: MachinesScenario) => new MachinesState(new MachinesSite(scenario)),
  createWorkItem: ({ site }, entry: JobEntry) => site.createJob(entry),
  shiftWorkItem: shiftJob,
  createFeatureExtractor(_, historyItems) {
    const sharesByFamily = new Map<number, number>();
    for (const { family } of historyItems)
      sharesByFamily.set(family, (sharesByFamily.get(family) ?? 0) + 1 / historyItems.length);
    return {
      extract: ({ weight, duration, family }) => [
        weight,
        duration < Infinity ? duration : 0,
        sharesByFamily.get(family) ?? 0,
      ],
    };
  },
  ruleParameters: MACHINES_RULE_PARAMETERS,
  createProcess: ({ site }, options?: ProcessOptions<MachinesRuleParameters>) =>
    new MachinesDecisionProcess(site, options),
  toInstruction: ({ job, machine }) => ({ job: job.id, machine: machine.id }),
  resolveInstruction: (state, { job, machine }: JobInstruction, findWorkItem = (id) => state.findWaiting(id)) => ({
    job: findWorkItem(job) as Job,
    machine: state.machines[state.site.machineIndexById.get(machine) as number],
  }),
};

const routingDomain: Domain<RoutingState, Order, Sortie> = {
  kind: "routing",
  encoder: routingEncoder,
  createState: (scenario: RoutingScenario) => new RoutingState(new RoutingSite(scenario)),
  createWorkItem: ({ site }, entry: OrderEntry) => site.createOrder(entry),
  shiftWorkItem: shiftOrder,
  createFeatureExtractor({ site: { travel, depot } }, historyItems) {
    const landmarks = [depot, ...historyItems.slice(0, 1), ...historyItems.slice(-1)];
    const getFiniteDistance = (order: Order, landmark: Location) => {
      const distance = getLegDistance(travel, landmark, order);
      return distance < Infinity ? distance : 0;
    };
    return {
      extract: (order) => [
        order.weight,
        order.demand,
        ...landmarks.map((landmark) => getFiniteDistance(order, landmark)),
      ],
    };
  },
  ruleParameters: ROUTING_RULE_PARAMETERS,
  createProcess: ({ site }, options?: ProcessOptions<RoutingRuleParameters>) =>
    new RoutingDecisionProcess(site, options),
  toInstruction: ({ vehicle: { id, unit, route }, thenReturn }) => ({
    vehicle: id,
    unit,
    orders: route.map((order) => order.id),
    thenReturn,
  }),
  resolveInstruction(
    state,
    { vehicle, unit, orders, thenReturn }: TripInstruction,
    findWorkItem = (id) => state.findWaiting(id),
  ) {
    const type = state.site.typesById.get(vehicle);
    return {
      vehicle: (type && state.findVehicle(type, unit)) as Vehicle,
      orders: orders.map((id) => findWorkItem(id) as Order),
      thenReturn,
    };
  },
};

export const DOMAINS: Readonly<Record<Kind, AnyDomain>> = { machines: machinesDomain, routing: routingDomain };
