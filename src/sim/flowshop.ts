import { Budget, getClockMs } from "../core/budget.js";
import { sum } from "../core/lists.js";
import { Random } from "../core/random.js";
import { type SearchOptions, selectBestPlan } from "../planners/search/engine.js";
import type { FlowshopPlan } from "../planners/search/flowshop/annealing.js";
import { flowshopSearch } from "../planners/search/methods.js";
import { runSearch } from "../planners/search/search.js";
import type { Timing } from "../problems/common-schema.js";
import { FLOWSHOP_RULES } from "../problems/flowshop/rules.js";
import type { FlowshopResult, FlowshopScenario } from "../problems/flowshop/schema.js";
import {
  computeMakespan,
  computeOperations,
  createShop,
  type Sequences,
  type Shop,
} from "../problems/flowshop/shop.js";
import type { SolveSettings } from "./options.js";
import { createResult, getTimingSince } from "./results.js";

function createFlowshopOutcome(
  { stages, jobs }: FlowshopScenario,
  shop: Shop,
  sequences: Sequences,
): Pick<FlowshopResult, "kind" | "cost" | "schedule" | "metrics"> {
  const machineNames = stages.flatMap(({ machines }) => machines);
  const operations = computeOperations(shop, sequences).sort((first, second) => first.start - second.start);
  const makespan = computeMakespan(operations);
  const utilization =
    makespan > 0 ? sum(operations, ({ start, end }) => end - start) / (makespan * machineNames.length) : 0;
  return {
    kind: "flowshop",
    cost: makespan,
    schedule: operations.map(({ job, machine, start, end }) => ({
      job: jobs[job].id,
      stage: shop.stageByMachine[machine],
      machine: machineNames[machine],
      start,
      setup: 0,
      end,
    })),
    metrics: { served: jobs.length, unserved: 0, makespan, utilisation: utilization },
  };
}

export function createFlowshopResult(
  scenario: FlowshopScenario,
  shop: Shop,
  sequences: Sequences,
  { planner, seed }: SolveSettings,
  timing: Timing,
) {
  const outcome = createFlowshopOutcome(scenario, shop, sequences);
  return createResult<FlowshopResult>(scenario, {
    ...outcome,
    policy: planner,
    seed,
    unassigned: [],
    cancelled: [],
    timing,
  });
}

/** Starts the search from the best plan of the rules, and returns that plan unless it finds a shorter makespan. */
async function searchFromRules(shop: Shop, options: SearchOptions<FlowshopPlan>): Promise<Sequences> {
  const toPlan = (sequences: Sequences): FlowshopPlan => ({
    sequences,
    unplaced: [],
    unservedWeight: 0,
    cost: computeMakespan(computeOperations(shop, sequences)),
  });
  const initialPlan = selectBestPlan(Object.values(FLOWSHOP_RULES).map((rule) => toPlan(rule(shop))));
  const { sequences } = await runSearch(flowshopSearch, shop, { ...options, initialPlan });
  return selectBestPlan([toPlan(sequences), initialPlan]).sequences;
}

/** Solves `scenario` with `settings.planner`, which must be `search` or a flow shop rule. */
export async function solveFlowshop(scenario: FlowshopScenario, settings: SolveSettings): Promise<FlowshopResult> {
  const { planner, seed, work: workUnits, timeMs } = settings;
  const startMs = getClockMs();
  const shop = createShop(scenario);
  const budget = Budget.fromLimit(
    { work: workUnits, timeMs: timeMs - 0.5 - 0.002 * shop.jobCount * shop.stageCount },
    startMs,
  );
  const sequences =
    planner === "search"
      ? await searchFromRules(shop, { ...settings, budget, random: new Random(seed, "policy") })
      : FLOWSHOP_RULES[planner as keyof typeof FLOWSHOP_RULES](shop);
  return createFlowshopResult(scenario, shop, sequences, settings, getTimingSince(startMs));
}
