import { setImmediate } from "node:timers/promises";
import type { AnyPolicy, MachinesPolicy, RoutingPolicy } from "../agents/domains.js";
import { MACHINE_RULES } from "../agents/machine-rules.js";
import { createRulePolicy } from "../agents/policies.js";
import { ROUTING_RULES } from "../agents/routing-rules.js";
import { Budget } from "../core/budget.js";
import { sum } from "../core/lists.js";
import { compareRanking } from "../core/ranking.js";
import type { MachinesScenario } from "../problems/machines/schema.js";
import { computeJobCost } from "../problems/machines/site.js";
import { Itinerary } from "../problems/routing/itinerary.js";
import { computeOrderCost, getLoadLimit, type Order, type RoutingSite } from "../problems/routing/site.js";
import type { RoutingState } from "../problems/routing/state.js";
import type { Result, Scenario } from "../problems/scenario.js";
import type { Episode } from "./episode.js";
import { OfflineEpisode } from "./offline-episode.js";
import type { SolveSettings } from "./options.js";
import { getRankingKey } from "./results.js";

/** Number of times per run that the lower bound is recomputed with the cost of the waiting work. */
const BOUND_UPDATE_COUNT = 32;

/** Ends the run of a rule that can no longer rank above the best result. */
class CostBoundExceeded extends Error {}

/** Returns the rules with the typically cheapest first, so that the bound ends the other runs early. */
function getRuleNames(scenario: Scenario): Set<string> {
  if (scenario.kind === "routing") return new Set(["savings", "nearest", "sweep", ...Object.keys(ROUTING_RULES)]);
  return new Set([scenario.objective === "weighted-flow-time" ? "wspt" : "atcs", ...Object.keys(MACHINE_RULES)]);
}

/**
 * Runs each rule as `solve` does when it is the planner, and returns the best result. After an abort, the remaining
 * rules are skipped.
 * @param firstEpisode an episode of `scenario` that has not started, for the first rule.
 */
export async function findBestRuleResult(
  scenario: Scenario,
  firstEpisode: OfflineEpisode,
  settings: SolveSettings,
): Promise<Result> {
  const emptyBudget = Budget.fromLimit({ work: 0 });
  let bestResult: Result | undefined;
  for (const name of getRuleNames(scenario)) {
    // An OS signal is delivered only between event loop iterations.
    if (settings.signal !== undefined) await setImmediate();
    if (bestResult !== undefined && settings.signal?.aborted) break;
    const offlineEpisode = bestResult === undefined ? firstEpisode : new OfflineEpisode(scenario, settings);
    try {
      const result = await offlineEpisode.createResult(
        await offlineEpisode.runPolicy(createBoundedRule(name, offlineEpisode.episode, bestResult), () => emptyBudget),
      );
      if (bestResult === undefined || compareRanking(getRankingKey(result), getRankingKey(bestResult)) < 0)
        bestResult = result;
    } catch (error) {
      if (!(error instanceof CostBoundExceeded)) throw error;
    }
  }
  return bestResult as Result;
}

/**
 * Returns the rule `name`, which throws `CostBoundExceeded` once a lower bound on its cost exceeds `bestResult.cost`.
 * No bound applies if a run could serve more than `bestResult`, or if disruptions could change a dispatch's cost.
 */
function createBoundedRule(name: string, episode: Episode, bestResult: Result | undefined): AnyPolicy {
  const { scenario } = episode;
  if (
    bestResult === undefined ||
    scenario.disruptions.length > 0 ||
    bestResult.unassigned.some(({ code }) => code !== "impossible")
  )
    return createRulePolicy(scenario.kind, name) as AnyPolicy;
  const impossibleIds = new Set(bestResult.unassigned.map(({ id }) => id));
  const checkBound = (lowerBound: number) => {
    if (lowerBound > bestResult.cost * (1 + 1e-9)) throw new CostBoundExceeded();
  };
  const policy =
    scenario.kind === "machines"
      ? createBoundedMachineRule(name, scenario, impossibleIds, checkBound)
      : createBoundedRoutingRule(name, episode, impossibleIds, checkBound);
  return policy as unknown as AnyPolicy;
}

function createBoundedMachineRule(
  name: string,
  { objective, jobs }: MachinesScenario,
  impossibleIds: ReadonlySet<string>,
  checkBound: (lowerBound: number) => void,
): MachinesPolicy {
  const rule = MACHINE_RULES[name as keyof typeof MACHINE_RULES];
  const updateInterval = Math.ceil(jobs.length / BOUND_UPDATE_COUNT);
  let dispatchedCost = 0;
  let decisionCount = 0;
  return (state, context) => {
    if (decisionCount++ % updateInterval === 0) {
      const waitingCost = sum(state.waiting, (job) =>
        impossibleIds.has(job.id) ? 0 : computeJobCost(objective, job, state.now),
      );
      checkBound(dispatchedCost + waitingCost);
    }
    const answer = rule(state, context);
    if (answer !== undefined && "job" in answer) {
      // A pause can only delay the end.
      const minEnd = state.now + state.workTime(answer.job, answer.machine);
      dispatchedCost =
        objective === "makespan" ? minEnd : dispatchedCost + computeJobCost(objective, answer.job, minEnd);
      checkBound(dispatchedCost);
    }
    return answer;
  };
}

/**
 * Returns a cost for each order whose sum over a trip is at most that trip's distance cost: a trip is at least twice as
 * long as the demand-weighted mean distance of its stops from the depot (Haimovich and Rinnooy Kan 1985). The cost is 0
 * unless each dispatch is a whole trip in the plane.
 */
function createRadialBound({ travel, loading, types, depot, costs }: RoutingSite): (order: Order) => number {
  if (travel.metric !== "euclidean" || loading !== "parcel") return () => 0;
  const maxLoad = types.reduce((max, { capacity }) => Math.max(max, getLoadLimit(capacity)), Number.MIN_VALUE);
  // Rounding shortens a leg by at most 0.5, and a trip has at most two legs for each stop.
  const roundingMargin = travel.rounding === "none" ? 0 : 1;
  return ({ x, y, demand }) =>
    costs.distance * (2 * Math.hypot(x - depot.x, y - depot.y) * (demand / maxLoad) - roundingMargin);
}

function createBoundedRoutingRule(
  name: string,
  episode: Episode,
  impossibleIds: ReadonlySet<string>,
  checkBound: (lowerBound: number) => void,
): RoutingPolicy {
  const orders = (episode.getAllWorkItems() as Order[]).filter(({ id }) => !impossibleIds.has(id));
  const updateInterval = orders.length / BOUND_UPDATE_COUNT;
  const getRadialCost = createRadialBound((episode.state as RoutingState).site);
  let remainingRadialCost = sum(orders, getRadialCost);
  let dispatchedCost = 0;
  let dispatchedCount = 0;
  let nextUpdateCount = 0;
  const rule = ROUTING_RULES[name as keyof typeof ROUTING_RULES]((state, itinerary) => {
    // A trip in a rollout is not dispatched, and one on a matrix with shortcuts may still be replaced.
    if (state === (episode.state as unknown) && !state.site.bounds.allowsShortcuts)
      checkBound(dispatchedCost + itinerary.cost);
  });
  return (state, context) => {
    if (dispatchedCount >= nextUpdateCount) {
      nextUpdateCount = dispatchedCount + updateInterval;
      const waitingCost = sum(state.waiting, (order) =>
        impossibleIds.has(order.id) ? 0 : computeOrderCost(state.site.costs, order, state.now),
      );
      checkBound(dispatchedCost + waitingCost + Math.max(0, remainingRadialCost));
    }
    const answer = rule(state, context);
    if (answer !== undefined && "vehicle" in answer) {
      const itinerary = new Itinerary(state.site).reset(answer.vehicle, state.now);
      for (const order of answer.orders) itinerary.add(order);
      if (answer.thenReturn) itinerary.returnToDepot();
      dispatchedCost += itinerary.cost;
      dispatchedCount += answer.orders.length;
      remainingRadialCost -= sum(answer.orders, getRadialCost);
      checkBound(dispatchedCost + Math.max(0, remainingRadialCost));
    }
    return answer;
  };
}
