import { z } from "zod";
import { isRule, type PolicyName } from "../agents/policies.js";
import { InputError } from "../core/errors.js";
import { range } from "../core/lists.js";
import { rejectUnknownOptions } from "../core/options.js";
import { validateInput } from "../core/validation.js";
import { toHistoryDocuments } from "../formats/history.js";
import type { ScenarioInput } from "../problems/scenario.js";
import { CAMPAIGN_OPTION_KEYS, Campaign, type CampaignHooks, type CampaignOptions } from "./campaign.js";
import { addRegret, type Comparison, rankPolicies, summarizeRuns } from "./comparison.js";
import type { Perturbation } from "./factors.js";
import { computePair } from "./pair.js";
import { perturbationSchema } from "./perturbation.js";
import { HINDSIGHT, isCompleted, type Run, type Subject, type Trial } from "./trial.js";

/** The options of `compare`. */
export interface CompareOptions extends CampaignOptions {
  /** The policies to compare: 1 to 100 names, module paths or `exec:` commands. */
  readonly policies: readonly PolicyName[];
  /** The levels of random disruptions. All policies get the same disruptions. */
  readonly disrupt?: Perturbation;
  /**
   * Runs per scenario, each with its own seed and disruptions. The default is 1, or with `disrupt` enough for 20 runs
   * in total.
   */
  readonly repeats?: number;
  /**
   * The number of scenarios that get a hindsight plan, for the regret. The default is all; if all policies are rules,
   * it is 100, or 0 with more than 1,000 scenarios.
   */
  readonly hindsightDays?: number;
}

/** A scenario, or a scenario with the history of its site. */
export type CompareInput = ScenarioInput | ({ readonly scenario: ScenarioInput } & Pick<CampaignOptions, "history">);

const DEFAULT_DISRUPTED_RUN_COUNT = 20;
const MAX_RUNS = 5_000_000;
/**
 * A hindsight plan takes hundreds of times as long as a rule's run, so a comparison of rules computes at most
 * `maxPlans`, and none with more than `maxScenarios` scenarios.
 */
const RULE_HINDSIGHT_LIMITS = { maxPlans: 100, maxScenarios: 1000 };

export const policiesSchema = z.array(z.string().min(1)).min(1).max(100);

const optionsSchema = z.object({
  policies: policiesSchema,
  disrupt: perturbationSchema.default({}),
  repeats: z.int().min(1).optional(),
  hindsightDays: z.int().min(0).optional(),
});

export function toSubject(input: CompareInput, index: number): Subject {
  const source = `scenario ${index + 1}`;
  if (typeof input !== "object" || input === null || !("scenario" in input)) return { source, value: input };
  rejectUnknownOptions(input, { scenario: true, history: true }, source);
  return { source, value: input.scenario, history: input.history && toHistoryDocuments(input.history) };
}

/** Returns a unique label per policy. A repeated name gets its occurrence number as a suffix. */
export function createLabels(policies: readonly string[]): string[] {
  return policies.map((policy, policyIndex) => {
    const duplicateCount = policies.slice(0, policyIndex).filter((otherPolicy) => otherPolicy === policy).length;
    return duplicateCount === 0 ? policy : `${policy} (${duplicateCount + 1})`;
  });
}

/** Implements `compare` for subjects that may still be unparsed JSON text. */
export async function compareSubjects(
  subjects: readonly Subject[],
  options: CompareOptions,
  hooks: CampaignHooks<Comparison> = {},
): Promise<Comparison> {
  rejectUnknownOptions(options, { ...optionsSchema.shape, ...CAMPAIGN_OPTION_KEYS });
  const { policies, disrupt, ...parsedOptions } = validateInput(optionsSchema, options, "options");
  const scenarioCount = subjects.length;
  if (scenarioCount === 0) throw new InputError("there are no scenarios to compare on");
  const { maxPlans, maxScenarios } = RULE_HINDSIGHT_LIMITS;
  const hasOnlyRules = policies.every(isRule);
  const {
    repeats: repeatCount = Object.keys(disrupt).length > 0 ? Math.ceil(DEFAULT_DISRUPTED_RUN_COUNT / scenarioCount) : 1,
    hindsightDays = !hasOnlyRules ? scenarioCount : scenarioCount > maxScenarios ? 0 : maxPlans,
  } = parsedOptions;
  if (scenarioCount * repeatCount * policies.length > MAX_RUNS)
    throw new InputError(
      `a comparison may have at most ${MAX_RUNS} runs, but scenarios x repeats x policies is ${scenarioCount} x ${repeatCount} x ${policies.length}`,
    );

  const draws = subjects.flatMap((subject, index) =>
    range(repeatCount).map((repeat) => ({ subject, index, repeat, perturbation: disrupt })),
  );
  const trials: Trial[] = draws.flatMap((draw) => policies.map((policy) => ({ ...draw, policy })));
  const hindsightTrials = draws.slice(0, hindsightDays * repeatCount).map((draw) => ({ ...draw, policy: HINDSIGHT }));
  const campaign = new Campaign(options, policies, [subjects[0].source, scenarioCount], hooks.history);
  campaign.totalCount = trials.length + hindsightTrials.length;
  return campaign.execute(async () => {
    // With only rules, the runs detect an invalid scenario about as quickly as validation would, so only the first is
    // validated in advance.
    checkOneKind(await campaign.validateSubjects(hasOnlyRules ? subjects.slice(0, 1) : subjects));
    const outcomes = await campaign.run([...hindsightTrials, ...trials]);
    checkOneKind(outcomes.filter(isCompleted));

    const labels = createLabels(policies);
    const runs = draws.flatMap(({ subject: { source }, index, repeat }, drawIndex) => {
      const createRun = (policy: string, outcomeIndex: number): Run => ({
        source,
        index,
        repeat,
        policy,
        ...outcomes[outcomeIndex],
      });
      const policyRuns = labels.map((label, policyIndex) =>
        createRun(label, hindsightTrials.length + drawIndex * labels.length + policyIndex),
      );
      return addRegret(policyRuns, drawIndex < hindsightTrials.length ? createRun(HINDSIGHT, drawIndex) : undefined);
    });
    const runsByPolicy = labels.map((_, policyIndex) =>
      runs.filter((_, runIndex) => runIndex % labels.length === policyIndex),
    );
    const summaries = labels.map((label, policyIndex) =>
      summarizeRuns(label, runsByPolicy[policyIndex], scenarioCount),
    );
    const pairs = runsByPolicy.flatMap((policyRuns, policyIndex) =>
      runsByPolicy.slice(0, policyIndex).map((baselineRuns) => computePair(policyRuns, baselineRuns, scenarioCount)),
    );
    return {
      format: 1,
      scenarios: scenarioCount,
      repeats: repeatCount,
      seed: campaign.seed,
      disrupt,
      policies: summaries,
      ranking: rankPolicies(summaries),
      pairs,
      runs,
    };
  }, hooks);
}

function checkOneKind(sites: readonly { readonly kind: string }[]): void {
  if (new Set(sites.map(({ kind }) => kind)).size > 1)
    throw new InputError("the costs of machines and of routing cannot be averaged; compare them separately");
}
