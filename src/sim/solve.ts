import { validateModelOption } from "../agents/model-option.js";
import { checkDecodeOption } from "../agents/neural.js";
import { checkPlannerName, createAgent, type PlannerName } from "../agents/policies.js";
import { Budget, getClockMs } from "../core/budget.js";
import { type OptionKeys, rejectUnknownOptions } from "../core/options.js";
import { isNeuralPlanner } from "../planners/neural/names.js";
import type { RankedPlan, SearchOptions } from "../planners/search/engine.js";
import type { FlowshopResult, FlowshopScenarioInput } from "../problems/flowshop/schema.js";
import type { MachinesResult, MachinesScenarioInput } from "../problems/machines/schema.js";
import type { RoutingResult, RoutingScenarioInput } from "../problems/routing/schema.js";
import {
  type AnyResult,
  type AnyScenario,
  parseScenario,
  type Result,
  type Scenario,
  type ScenarioInput,
} from "../problems/scenario.js";
import { solveFlowshop } from "./flowshop.js";
import { OfflineEpisode } from "./offline-episode.js";
import { RUN_OPTION_KEYS, type RunOptions, resolveOptions, type SolveSettings } from "./options.js";
import { solveByNetwork, takeBatch } from "./solve-by-network.js";
import { solveBySearch } from "./solve-by-search.js";

export const DEFAULT_SOLVE_MS = 5000;

/** Options of `solve` and `solveBatch`. `timeMs`, 5000 by default, and `work` apply to each scenario. */
export interface SolveOptions extends RunOptions, Pick<SearchOptions<RankedPlan>, "signal" | "onProgress"> {
  /** `search` by default. A policy plans by simulating the scenario, with the actual arrivals as its forecast. */
  readonly planner?: PlannerName;
}

const SOLVE_OPTION_KEYS: OptionKeys<SolveOptions> = {
  ...RUN_OPTION_KEYS,
  planner: true,
  signal: true,
  onProgress: true,
};

/**
 * Plans a machines scenario with perfect information, including disruptions. Releases still apply, so for an online
 * scenario this is the hindsight plan. `timeMs` and `work` apply to the whole plan.
 * @throws InputError for an invalid scenario or option, or one that the planner does not support.
 */
export function solve(scenario: MachinesScenarioInput, options?: SolveOptions): Promise<MachinesResult>;
/**
 * Plans a routing scenario with perfect information, including disruptions. Releases still apply, so for an online
 * scenario this is the hindsight plan. `timeMs` and `work` apply to the whole plan.
 * @throws InputError for an invalid scenario or option, or one that the planner does not support.
 */
export function solve(scenario: RoutingScenarioInput, options?: SolveOptions): Promise<RoutingResult>;
/**
 * Plans a flow shop scenario for minimum makespan. `timeMs` and `work` apply to the whole plan.
 * @throws InputError for an invalid scenario or option, or one that the planner does not support.
 */
export function solve(scenario: FlowshopScenarioInput, options?: SolveOptions): Promise<FlowshopResult>;
/**
 * Plans a scenario of any kind with perfect information, including disruptions. Releases still apply, so for an online
 * scenario this is the hindsight plan. `timeMs` and `work` apply to the whole plan.
 * @throws InputError for an invalid scenario or option, or one that the planner does not support.
 */
export function solve(scenario: ScenarioInput, options?: SolveOptions): Promise<AnyResult>;
export async function solve(input: ScenarioInput, options: SolveOptions = {}): Promise<AnyResult> {
  rejectUnknownOptions(options, SOLVE_OPTION_KEYS);
  const scenario = parseScenario(input);
  await validateModelOption({ model: options.model }, [options.planner ?? "search"], [scenario]);
  return solveScenario(scenario, options);
}

/**
 * Like `solve` for each scenario, except that `attention` and `nlns` batch their network inference, which is faster,
 * and `nlns` uses its batch search. `timeMs` and `work` apply to each scenario.
 */
export async function solveBatch(inputs: readonly ScenarioInput[], options: SolveOptions = {}): Promise<AnyResult[]> {
  rejectUnknownOptions(options, SOLVE_OPTION_KEYS);
  const scenarios = inputs.map((input, index) => parseScenario(input, `scenarios[${index}]`));
  await validateModelOption({ model: options.model }, [options.planner ?? "search"], scenarios);
  return solveScenarios(scenarios, options);
}

export function solveScenario(scenario: Scenario, options: SolveOptions): Promise<Result>;
export function solveScenario(scenario: AnyScenario, options: SolveOptions): Promise<AnyResult>;
export async function solveScenario(scenario: AnyScenario, options: SolveOptions): Promise<AnyResult> {
  return (await solveScenarios([scenario], options))[0];
}

export async function solveScenarios(scenarios: readonly AnyScenario[], options: SolveOptions): Promise<AnyResult[]> {
  const { planner = "search", signal, onProgress } = options;
  const settings = { ...resolveOptions(options, DEFAULT_SOLVE_MS), planner, signal, onProgress };
  for (const { kind } of scenarios) checkPlannerName(kind, planner);
  checkDecodeOption(planner, settings);
  const results: AnyResult[] = [];
  for (let index = 0; index < scenarios.length; index = results.length) {
    const scenario = scenarios[index];
    if (isNeuralPlanner(planner))
      results.push(...(await solveByNetwork(planner, takeBatch(scenarios, index), settings)));
    else
      results.push(
        await (scenario.kind === "flowshop" ? solveFlowshop(scenario, settings) : solveOffline(scenario, settings)),
      );
  }
  return results;
}

async function solveOffline(scenario: Scenario, settings: SolveSettings): Promise<Result> {
  const { planner } = settings;
  if (planner === "search") return solveBySearch(scenario, settings);
  const offlineEpisode = new OfflineEpisode(scenario, settings);
  const { episode, forecast } = offlineEpisode;
  const { domain, state } = episode;
  const agent = await createAgent(planner, episode.scenario, state, { ...settings, planner: undefined });
  const startMs = getClockMs();
  const budget = Budget.fromLimit(
    { work: settings.work, timeMs: settings.timeMs - offlineEpisode.estimatedRunMs },
    startMs,
  );
  const decisionProcess = domain.createProcess(state);
  const createDecisionBudget = () => {
    if (planner === "mcts" || planner === "solo") decisionProcess.load(state, forecast);
    const choiceCount = decisionProcess.actionCount > 0 ? decisionProcess.estimateChoiceCount() : state.waiting.length;
    return budget.share(Math.min(1, choiceCount / (1 + state.waiting.length + forecast.expected(state.now, Infinity))));
  };
  return offlineEpisode.createResult(
    await offlineEpisode.runPolicy(agent.policy, createDecisionBudget).finally(agent.release),
  );
}
