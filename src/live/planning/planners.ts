import { stat } from "node:fs/promises";
import type { Logger } from "pino";
import { toRoutingProblem } from "../../agents/fleet.js";
import { validateModelOption } from "../../agents/model-option.js";
import { checkDecodeOption } from "../../agents/neural.js";
import {
  checkPolicyName,
  createRulePolicy,
  getDefaultRuleName,
  POLICY_NAMES,
  type PolicyName,
  supportsKind,
} from "../../agents/policies.js";
import { InputError } from "../../core/errors.js";
import { readHistory } from "../../formats/history.js";
import { isNeuralPlanner } from "../../planners/neural/names.js";
import { checkProblemSupported } from "../../planners/neural/tours/limits.js";
import type { Kind, Scenario } from "../../problems/scenario.js";
import type { PlannerFactory } from "./plan.js";
import { PlannerWorker } from "./planner-worker.js";
import { PlannerWorkerPool } from "./planner-worker-pool.js";
import { markAsFallback, PolicyPlanner, RulePlanner } from "./site-planners.js";
import type { WorkerSettings } from "./worker.js";

const KINDS = Object.keys(POLICY_NAMES) as Kind[];
/** For each kind, the objective under which the most policies load a model. */
const OBJECTIVES_WITH_MODEL = { machines: "weighted-flow-time", routing: undefined };

export interface PlanningSettings extends Omit<WorkerSettings, "policies"> {
  /** Each site uses the first policy that supports its kind. */
  readonly policies: readonly string[];
  readonly timeMs: number;
  readonly timeoutMs: number;
  readonly threads: number;
}

/**
 * Validates the service's policies, and starts the worker threads of those that search. Sites are distributed over the
 * threads.
 */
export async function startPlanners(
  settings: PlanningSettings,
  log: Logger,
): Promise<PlannerFactory & { close(): Promise<unknown> }> {
  const { policies: policyNames, seed, threads: threadCount } = settings;
  for (const name of policyNames) checkPolicyName(KINDS.find((kind) => supportsKind(name, kind)) ?? "machines", name);
  if (settings.planner !== undefined && !policyNames.includes("reopt"))
    throw new InputError("a planner is used online only by the policy reopt");
  checkDecodeOption(settings.planner, settings);
  if (settings.history !== undefined && !(await stat(settings.history).catch(() => undefined))?.isDirectory())
    await readHistory(settings.history);
  const findPolicy = (kind: Kind) => policyNames.find((name) => supportsKind(name, kind)) as PolicyName | undefined;
  const searchKinds = KINDS.filter(
    (kind) => findPolicy(kind) !== undefined && createRulePolicy(kind, findPolicy(kind) as string) === undefined,
  );
  const policies = Object.fromEntries(searchKinds.map((kind) => [kind, findPolicy(kind)]));
  const modelChecks = KINDS.filter(findPolicy).map((kind) =>
    validateModelOption(settings, [findPolicy(kind) as string], [{ kind, objective: OBJECTIVES_WITH_MODEL[kind] }]),
  );
  await Promise.any(modelChecks).catch(({ errors }: AggregateError) => Promise.reject(errors[0]));

  const policyPool = new PlannerWorkerPool(
    () => new PlannerWorker({ ...settings, policies }, log),
    searchKinds.length > 0 ? threadCount : 0,
  );
  // Rules have no deadline, since they have no fallback.
  const rulePool = new PlannerWorkerPool(
    () => new PlannerWorker({ seed, policies: {}, work: 0, timeMs: 0 }, log),
    threadCount,
  );
  const closePools = () => Promise.all([policyPool.close(), rulePool.close()]);

  const [unsupportedReasons = {}] = await Promise.all(
    policyPool.startSharedWorkers().map(({ startup }) => startup),
  ).catch(async (error) => {
    await closePools();
    throw error;
  });
  for (const kind of KINDS)
    if (findPolicy(kind) === undefined)
      unsupportedReasons[kind] = `this service runs --policy ${policyNames.join(",")}, which does not support ${kind}`;
  if (KINDS.every((kind) => unsupportedReasons[kind] !== undefined)) {
    await closePools();
    throw new InputError(unsupportedReasons[searchKinds[0]] as string);
  }
  const validateScenario = (scenario: Scenario) => {
    const { planner = "search" } = settings;
    if (unsupportedReasons[scenario.kind] !== undefined)
      throw new InputError(unsupportedReasons[scenario.kind] as string);
    if (scenario.kind === "routing" && findPolicy(scenario.kind) === "reopt" && isNeuralPlanner(planner))
      checkProblemSupported(planner, toRoutingProblem(scenario));
  };
  return {
    close: closePools,
    validateScenario,
    createPlanner(siteName, site) {
      const { kind } = site.domain;
      const createRulePlanner = (rule = getDefaultRuleName(site.state.site)) =>
        new RulePlanner(rulePool, siteName, site, rule, seed);
      try {
        validateScenario(site.openEntry.scenario);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        log.warn({ site: siteName }, `the site uses the fallback rule: ${error.message}`);
        return markAsFallback(createRulePlanner(), "unavailable");
      }
      if (!searchKinds.includes(kind)) return createRulePlanner(findPolicy(kind));
      return new PolicyPlanner(policyPool, siteName, site, createRulePlanner(), settings);
    },
  };
}
