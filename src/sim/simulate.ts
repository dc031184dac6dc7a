import type { Observable } from "rxjs";
import { Decider } from "../agents/decider.js";
import { createDelayedPolicy } from "../agents/decision-delay.js";
import type { AnyPolicy, MachinesPolicy, RoutingPolicy } from "../agents/domains.js";
import { createForecast } from "../agents/forecast.js";
import { validateModelOption } from "../agents/model-option.js";
import { checkDecodeOption } from "../agents/neural.js";
import { type Agent, createAgent, DEFAULT_POLICY, type PlannerName, type PolicyName } from "../agents/policies.js";
import { Budget, type BudgetLimit } from "../core/budget.js";
import { InputError } from "../core/errors.js";
import { type OptionKeys, rejectUnknownOptions } from "../core/options.js";
import { Random } from "../core/random.js";
import { checkHistory, toHistoryDocuments } from "../formats/history.js";
import { startThreads } from "../planners/search/threads.js";
import type { Timing } from "../problems/common-schema.js";
import type { JobInput, MachinesResult, MachinesScenarioInput } from "../problems/machines/schema.js";
import type { OrderInput, RoutingResult, RoutingScenarioInput } from "../problems/routing/schema.js";
import { parseOnlineScenario, type Result, type ScenarioInput, type WorkEntry } from "../problems/scenario.js";
import { type Controller, Episode } from "./episode.js";
import { RUN_OPTION_KEYS, type RunOptions, resolveOptions } from "./options.js";

export const DEFAULT_DECISION_MS = 100;

/** Options of `simulate` and `observe`. `timeMs`, 100 by default, and `work` apply to each decision time. */
export interface SimulateOptions<CustomPolicy = MachinesPolicy | RoutingPolicy, Item = JobInput | OrderInput>
  extends RunOptions {
  /** A built-in policy's name, a function, the path of a module, or `exec:COMMAND`. `lookahead` by default. */
  readonly policy?: PolicyName | CustomPolicy;
  /** Simulated duration of each decision, in the scenario's unit. 0 by default. */
  readonly delay?: number;
  /** The planner that `reopt` applies to the known work. `search` by default. */
  readonly planner?: PlannerName;
  /** Earlier days of the same site, for the forecast. If omitted, the forecast uses the arrivals so far. */
  readonly history?: readonly ({ readonly jobs?: readonly Item[] } | { readonly orders?: readonly Item[] })[];
  /** Additional work items, in order of release. The run does not end before this observable completes. */
  readonly arrivals?: Observable<Item>;
}

export const SIMULATE_OPTION_KEYS: OptionKeys<SimulateOptions> = {
  ...RUN_OPTION_KEYS,
  policy: true,
  delay: true,
  planner: true,
  history: true,
  arrivals: true,
};

export type MachinesOptions = SimulateOptions<MachinesPolicy, JobInput>;
export type RoutingOptions = SimulateOptions<RoutingPolicy, OrderInput>;

/**
 * Simulates a machines scenario online: the policy sees each job only from its release. `timeMs` and `work` apply to
 * each decision time.
 * @throws InputError for an invalid scenario or option.
 * @throws PolicyError if the policy returns an invalid answer, or an external policy crashes or times out.
 */
export function simulate(scenario: MachinesScenarioInput, options?: MachinesOptions): Promise<MachinesResult>;
/**
 * Simulates a routing scenario online: the policy sees each order only from its release. `timeMs` and `work` apply to
 * each decision time.
 * @throws InputError for an invalid scenario or option.
 * @throws PolicyError if the policy returns an invalid answer, or an external policy crashes or times out.
 */
export function simulate(scenario: RoutingScenarioInput, options?: RoutingOptions): Promise<RoutingResult>;
/**
 * Simulates a scenario online: the policy sees each job or order only from its release. `timeMs` and `work` apply to
 * each decision time.
 * @throws InputError for an invalid scenario or option.
 * @throws PolicyError if the policy returns an invalid answer, or an external policy crashes or times out.
 */
export function simulate(scenario: ScenarioInput, options?: SimulateOptions): Promise<Result>;
export async function simulate(input: ScenarioInput, options: SimulateOptions = {}): Promise<Result> {
  return runSimulation(new Episode(parseOnlineScenario(input)), options);
}

/** Wraps `runEpisode` for library callers: validates `options`, and subscribes to `options.arrivals` synchronously. */
export async function runSimulation(episode: Episode, options: SimulateOptions): Promise<Result> {
  rejectUnknownOptions(options, SIMULATE_OPTION_KEYS);
  const { policy = DEFAULT_POLICY, arrivals } = options;
  episode.subscribeToArrivals(arrivals);
  try {
    await validateModelOption(options, [typeof policy === "function" ? "a custom policy" : policy], [episode.scenario]);
    return await runEpisode(episode, options);
  } finally {
    episode.stop();
  }
}

/** @param history already validated days, which replace `options.history`. */
export async function runEpisode(
  episode: Episode,
  options: SimulateOptions,
  history: readonly (readonly WorkEntry[])[] = checkHistory(toHistoryDocuments(options.history), episode.scenario),
): Promise<Result> {
  const { policy = DEFAULT_POLICY, planner, arrivals } = options;
  const { scenario, domain, state } = episode;
  const settings = resolveOptions(options, DEFAULT_DECISION_MS);
  if (planner !== undefined && policy !== "reopt")
    throw new InputError("a planner is used online only by the policy reopt");
  checkDecodeOption(planner, settings);

  const agent: Agent =
    typeof policy === "function"
      ? { policy: policy as unknown as AnyPolicy }
      : await createAgent(policy, scenario, state, { ...settings, planner });
  try {
    if (agent.isParallel && settings.work === undefined) await startThreads(settings.threads, settings.timeMs);
    const delayedAgent = settings.delay
      ? { ...agent, policy: createDelayedPolicy(agent.policy, domain, settings.delay) }
      : agent;
    const policyName = typeof policy === "function" ? policy.name || "own" : policy;
    const timing = await runWithAgent(episode, { ...delayedAgent, policyName }, settings, history, arrivals);
    return await episode.createResult(policyName, settings.seed, timing);
  } finally {
    agent.release?.();
  }
}

/** Runs `episode` online, and updates the forecast with each arrival. */
export function runWithAgent(
  episode: Episode,
  { policy, isRule, policyName }: Agent & Pick<Controller, "policyName">,
  settings: BudgetLimit & { readonly seed: number },
  history: readonly (readonly WorkEntry[])[],
  arrivals?: Observable<unknown>,
): Promise<Timing> {
  const forecast = createForecast(episode.domain, episode.state, history);
  const emptyBudget = Budget.fromLimit({ work: 0 });
  const decider = new Decider(policy, forecast, new Random(settings.seed, "policy"), () =>
    isRule ? emptyBudget : Budget.fromLimit(settings),
  );
  const onArrival = isRule ? undefined : forecast.observe;
  return episode.run({ decide: decider.decide.bind(decider), onArrival, isRule, policyName }, arrivals);
}
