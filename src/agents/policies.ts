import { NO_FORECAST } from "../core/decision-process.js";
import { InputError, quoteValue } from "../core/errors.js";
import { formatSuggestion } from "../core/suggestion.js";
import type { MctsSettings } from "../planners/mcts/contracts.js";
import { isNeuralPlanner, NEURAL_PLANNERS, type NeuralPlanner, type NeuralSettings } from "../planners/neural/names.js";
import { FLOWSHOP_RULES } from "../problems/flowshop/rules.js";
import type { MachinesState } from "../problems/machines/state.js";
import type { RoutingState } from "../problems/routing/state.js";
import type { AnyScenario, Kind, Scenario } from "../problems/scenario.js";
import { type AnyPolicy, type AnyState, DOMAINS, type MachinesPolicy, type RoutingPolicy } from "./domains.js";
import { loadEvaluator } from "./evaluator.js";
import {
  DEFAULT_TIMEOUT_MS,
  EXEC_PREFIX,
  isExternalPolicy,
  isModulePolicy,
  isProgramPolicy,
} from "./external/names.js";
import { createMachinesLookaheadPolicy } from "./lookahead/machines.js";
import { createRoutingLookaheadPolicy } from "./lookahead/routing.js";
import { MACHINE_RULES } from "./machine-rules.js";
import { createNeuralRoutePlanner } from "./neural.js";
import { guardAgainstOverruns } from "./overruns.js";
import { createMachinesReoptPolicy, createRoutingReoptPolicy } from "./reopt.js";
import { ROUTING_RULES } from "./routing-rules.js";
import { createQNetworkPolicy, createTreeSearchPolicy } from "./solo.js";

export const DEFAULT_POLICY = "lookahead";
const COMMON_POLICY_NAMES = ["lookahead", "reopt", "mcts", "qnet", "solo"] as const;
/** A built-in policy, the path of a JavaScript or TypeScript module, or `exec:COMMAND` for an external program. */
export type PolicyName =
  | keyof typeof MACHINE_RULES
  | keyof typeof ROUTING_RULES
  | (typeof COMMON_POLICY_NAMES)[number]
  | `exec:${string}`
  | `${string}.${"" | "m" | "c"}${"js" | "ts"}`;

/** An offline planner: `search`, a neural planner, a flow shop rule, or any policy. */
export type PlannerName = "search" | NeuralPlanner | keyof typeof FLOWSHOP_RULES | PolicyName;

/** The names of the built-in policies for each scenario kind. */
export const POLICY_NAMES: Readonly<Record<Kind, readonly string[]>> = {
  machines: [...Object.keys(MACHINE_RULES), ...COMMON_POLICY_NAMES],
  routing: [...Object.keys(ROUTING_RULES), ...COMMON_POLICY_NAMES],
};

export interface PolicySettings extends MctsSettings, NeuralSettings {
  readonly threads: number;
  readonly seed?: number;
  readonly timeoutMs?: number;
  /** The planner that `reopt` applies to the known work. */
  readonly planner?: string;
}

/** A policy instance for one run. It may keep state between decisions. */
export interface Agent {
  readonly policy: AnyPolicy;
  /** Whether it can use worker threads. */
  readonly isParallel?: boolean;
  /** Whether it is a dispatching rule, which uses neither forecast nor budget. */
  readonly isRule?: boolean;
  release?(): void;
}

export const supportsKind = (name: string, kind: Kind) => isExternalPolicy(name) || POLICY_NAMES[kind].includes(name);

const PLANNER_NAMES: Readonly<Record<AnyScenario["kind"], readonly string[]>> = {
  machines: ["search", ...POLICY_NAMES.machines],
  routing: ["search", ...NEURAL_PLANNERS, ...POLICY_NAMES.routing],
  flowshop: ["search", "attention", ...Object.keys(FLOWSHOP_RULES)],
};

function checkName<Key extends string>(
  category: string,
  namesByKind: Readonly<Record<Key, readonly string[]>>,
  kind: Key,
  name: string,
): void {
  const names = namesByKind[kind];
  const acceptsExternal = kind !== "flowshop";
  if (names.includes(name) || (acceptsExternal && isExternalPolicy(name))) return;
  const belongsToOtherKind =
    isExternalPolicy(name) || Object.values<readonly string[]>(namesByKind).flat().includes(name);
  const cause = belongsToOtherKind
    ? `${category} ${quoteValue(name)} is not for ${kind}`
    : isNeuralPlanner(name) || name === "search"
      ? `${quoteValue(name)} is a planner; online, give --policy reopt --planner ${name}`
      : `unknown ${category} ${quoteValue(name)}${formatSuggestion(name, names)}`;
  throw new InputError(
    `${cause}\nFor ${kind}, choose from ${names.join(", ")}${acceptsExternal ? "; or give a module, or exec:COMMAND" : ""}`,
  );
}

/** @throws InputError unless `name` is a policy for the kind. */
export const checkPolicyName = (kind: Kind, name: string) => checkName("policy", POLICY_NAMES, kind, name);
export const checkPlannerName = (kind: AnyScenario["kind"], name: string) =>
  checkName("planner", PLANNER_NAMES, kind, name);

/** Unchecked cast. It is safe because `checkPolicyName` matches the policy to the scenario's kind. */
const toAnyPolicy = (policy: MachinesPolicy | RoutingPolicy) => policy as unknown as AnyPolicy;

export const isRule = (name: string) => Object.hasOwn(MACHINE_RULES, name) || Object.hasOwn(ROUTING_RULES, name);

/**
 * Returns the default rule for the site's objective. It is the baseline in comparisons, and the fallback on failure.
 */
export function getDefaultRuleName(site: { readonly closes?: number; readonly objective?: string }): PolicyName {
  if (site.objective === undefined) return "nearest";
  return site.objective === "weighted-tardiness" ? "atcs" : "wspt";
}

/** Returns the rule `name` for `kind`, or undefined if there is none. Rules are synchronous and use no forecast. */
export function createRulePolicy(kind: Kind, name: string): AnyPolicy | undefined {
  if (!Object.hasOwn(kind === "machines" ? MACHINE_RULES : ROUTING_RULES, name)) return undefined;
  return toAnyPolicy(
    kind === "machines"
      ? MACHINE_RULES[name as keyof typeof MACHINE_RULES]
      : ROUTING_RULES[name as keyof typeof ROUTING_RULES](),
  );
}

export async function createAgent(
  name: string,
  scenario: Scenario,
  initialState: AnyState,
  settings: PolicySettings,
): Promise<Agent> {
  const { kind } = scenario;
  const domain = DOMAINS[kind];
  const { planner = "search", threads } = settings;
  checkPolicyName(kind, name);

  if (isModulePolicy(name)) return { policy: await (await import("./external/module.js")).loadModulePolicy(name) };
  if (isProgramPolicy(name)) {
    const { seed = 1, timeoutMs = DEFAULT_TIMEOUT_MS } = settings;
    return (await import("./external/program.js")).createProgramPolicy(
      name.slice(EXEC_PREFIX.length),
      domain,
      scenario,
      seed,
      timeoutMs,
    );
  }
  if (name === "reopt") checkPlannerName(kind, planner);
  const guardPolicy = (policy: AnyPolicy) => guardAgainstOverruns(policy, domain, initialState);
  if (name === "reopt" && isNeuralPlanner(planner) && scenario.kind === "routing") {
    const { plan, release } = await createNeuralRoutePlanner(planner, scenario, settings);
    return { policy: guardPolicy(toAnyPolicy(createRoutingReoptPolicy(threads, plan))), release };
  }
  if (name === "reopt" && planner !== "search" && planner !== "reopt") {
    // Planning the known work with a policy and executing the plan is equivalent to that policy with no forecast.
    const agent = await createAgent(planner, scenario, initialState, settings);
    // A command or path may contain secrets, which must not reach the clients of a live site.
    const delegate = isExternalPolicy(planner) ? "own" : planner;
    const policy: AnyPolicy = (state, context) => {
      context.reportDelegate(delegate);
      return agent.policy(state, { ...context, forecast: NO_FORECAST });
    };
    return { ...agent, policy };
  }
  if (name === "reopt")
    return {
      policy: guardPolicy(
        toAnyPolicy((kind === "machines" ? createMachinesReoptPolicy : createRoutingReoptPolicy)(threads)),
      ),
      isParallel: true,
    };
  if (name === "lookahead" && scenario.kind === "machines") {
    const evaluator = scenario.objective === "weighted-flow-time" ? await loadEvaluator(domain, settings) : undefined;
    const policy = toAnyPolicy(
      createMachinesLookaheadPolicy(initialState as MachinesState, threads, evaluator, settings.horizon),
    );
    return { policy: guardPolicy(policy), isParallel: true, release: evaluator?.release };
  }
  if (name === "lookahead")
    return {
      policy: guardPolicy(
        toAnyPolicy(createRoutingLookaheadPolicy(initialState as RoutingState, threads, settings.horizon)),
      ),
      isParallel: true,
    };
  if (name === "mcts") return { policy: guardPolicy(createTreeSearchPolicy(domain, initialState, settings)) };
  if (name === "qnet" || name === "solo") {
    const evaluator = await loadEvaluator(domain, settings);
    const policy =
      name === "qnet"
        ? createQNetworkPolicy(domain, initialState, evaluator)
        : createTreeSearchPolicy(domain, initialState, settings, evaluator);
    return { policy: guardPolicy(policy), release: evaluator.release };
  }
  return { policy: createRulePolicy(kind, name) as AnyPolicy, isRule: true };
}
