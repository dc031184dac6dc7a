import { z } from "zod";
import { DEFAULT_POLICY, getDefaultRuleName, type PolicyName } from "../agents/policies.js";
import { formatDecimal, InputError } from "../core/errors.js";
import { sum } from "../core/lists.js";
import { rejectUnknownOptions } from "../core/options.js";
import { Random } from "../core/random.js";
import { compareService } from "../core/ranking.js";
import { validateInput } from "../core/validation.js";
import { getWorkEntries, parseOnlineScenario } from "../problems/scenario.js";
import { Adversary, MEASURES, RUNS_PER_SEARCH, type Weakness } from "./adversary.js";
import { CAMPAIGN_OPTION_KEYS, Campaign, type CampaignHooks, type CampaignOptions } from "./campaign.js";
import { createLabels, policiesSchema } from "./compare.js";
import { type Perturbation, STRESS_DEFAULTS, STRESS_FACTOR_NAMES, type StressFactor } from "./factors.js";
import { perturbationSchema } from "./perturbation.js";
import { getLevels, isFactorApplicable, runSweep, type Sweep, type SweepPlan } from "./sweep.js";
import { getMetricsKey, isCompleted } from "./trial.js";

/**
 * The options of `stress`. Without `work` and `timeMs`, the budget is 500 work units, so that runs are deterministic.
 */
export interface StressOptions extends CampaignOptions {
  /** The policy under test, then its rivals. The default is `lookahead` and the scenario's default rule. */
  readonly policies?: readonly PolicyName[];
  /** The factors to sweep. The default is all that apply to the scenario. */
  readonly factors?: readonly StressFactor[];
  /** Runs per level. The default is 4. */
  readonly repeats?: number;
  /**
   * The ratio of cost per job or order above which a policy breaks down, relative to a rival at the same level or to
   * the best policy without perturbation. The default is 2.
   */
  readonly breaksAt?: number;
  /** Whether to search for each policy's worst-case scenario. The default is true. */
  readonly search?: boolean;
  /** The levels up to which the first policy must not break down. Violations are listed in `StressReport.missed`. */
  readonly require?: Perturbation;
  /** The maximum worst-case cost ratio of the first policy to its rival. Requires `search`. */
  readonly maxRatio?: number;
}

/** The result of `stress`. */
export interface StressReport {
  /** The version of this format. */
  readonly format: 1;
  /** The name of the scenario. */
  readonly name?: string;
  /** The random seed that was used. */
  readonly seed: number;
  /** The policy labels, starting with the policy under test. */
  readonly policies: readonly string[];
  /** The number of runs per level. */
  readonly repeats: number;
  /** The value of `StressOptions.breaksAt` that was used. */
  readonly breaksAt: number;
  /** One sweep per factor. */
  readonly sweeps: readonly Sweep[];
  /** The worst-case scenarios that the search found. */
  readonly weaknesses: readonly Weakness[];
  /** A message for each threshold of `require` and `maxRatio` that the first policy misses. */
  readonly missed: readonly string[];
}

const optionsSchema = z.object({
  policies: policiesSchema.optional(),
  factors: z.array(z.enum(STRESS_FACTOR_NAMES)).default(STRESS_FACTOR_NAMES),
  repeats: z.int().min(1).max(10_000).default(STRESS_DEFAULTS.repeatCount),
  breaksAt: z.number().gt(1).default(STRESS_DEFAULTS.breaksAt),
  search: z.boolean().default(true),
  require: perturbationSchema.default({}),
  maxRatio: z.number().min(1).optional(),
});

/** Implements `stress`, with the command line's `hooks`. */
export async function stressScenario(
  input: unknown,
  options: StressOptions,
  hooks: CampaignHooks<StressReport> = {},
): Promise<StressReport> {
  rejectUnknownOptions(options, { ...optionsSchema.shape, ...CAMPAIGN_OPTION_KEYS });
  const scenario = parseOnlineScenario(input);
  const {
    repeats: repeatCount,
    breaksAt,
    search,
    require: requiredLevels,
    maxRatio,
    ...parsedOptions
  } = validateInput(optionsSchema, options, "options");
  if (getWorkEntries(scenario).length === 0) throw new InputError("the scenario has no jobs or orders to perturb");
  if (maxRatio !== undefined && !search)
    throw new InputError("maxRatio (--max-ratio) requires the worst-case search, which is disabled");
  const baselineRule = getDefaultRuleName(scenario);
  const { policies = [DEFAULT_POLICY, baselineRule] } = parsedOptions;
  const labels = createLabels(policies);
  const factors = STRESS_FACTOR_NAMES.filter(
    (factor) =>
      (parsedOptions.factors.includes(factor) || factor in requiredLevels) && isFactorApplicable(factor, scenario),
  );
  const inapplicableFactor = Object.keys(requiredLevels).find(
    (factor) => !isFactorApplicable(factor as StressFactor, scenario),
  );
  if (inapplicableFactor !== undefined)
    throw new InputError(
      `${inapplicableFactor} cannot be required: all work is released at time 0, so it has no effect`,
    );
  const sweptPolicies = policies.includes(baselineRule) ? policies : [...policies, baselineRule];
  const plan: SweepPlan = {
    extraLevels: requiredLevels,
    policies: sweptPolicies,
    labels: createLabels(sweptPolicies),
    namedCount: policies.length,
    repeatCount,
    breaksAt,
  };
  const firstRival = policies[1] ?? (policies[0] === baselineRule ? "reopt" : baselineRule);
  const searchTargets = (search ? [...new Set(policies)] : []).flatMap((policy, policyIndex) =>
    MEASURES.map((measure) => ({ policy, rival: policyIndex === 0 ? firstRival : policies[0], measure })),
  );

  const workUnits = options.work ?? (options.timeMs === undefined ? STRESS_DEFAULTS.workUnits : undefined);
  const campaign = new Campaign({ ...options, work: workUnits }, policies, scenario, hooks.history);
  campaign.totalCount =
    sum(factors, (factor) => getLevels(factor, plan).length) * sweptPolicies.length * repeatCount +
    searchTargets.length * RUNS_PER_SEARCH;
  const { seed } = campaign;
  return campaign.execute(async () => {
    await campaign.validateSubjects([{ source: "the scenario", value: scenario }]);
    const sweeps: Sweep[] = [];
    for (const factor of factors) sweeps.push(await runSweep(factor, scenario, campaign, plan));
    const weaknesses: Weakness[] = [];
    for (const searchTarget of searchTargets) {
      const weakness = await new Adversary(
        scenario,
        campaign,
        searchTarget,
        new Random(seed, `adversary/${searchTarget.measure}`),
      ).search();
      if (weakness !== undefined) weaknesses.push(weakness);
    }
    const missedThresholds = [
      ...findMissedLevels(sweeps, requiredLevels),
      ...findMissedRatio(weaknesses, sweeps, policies[0], maxRatio),
    ];
    return {
      format: 1,
      name: scenario.name,
      seed,
      policies: labels,
      repeats: repeatCount,
      breaksAt,
      sweeps,
      weaknesses,
      missed: missedThresholds,
    };
  }, hooks);
}

function findMissedLevels(sweeps: readonly Sweep[], requiredLevels: Perturbation): string[] {
  return sweeps.flatMap(({ factor, curves: [{ policy, breaks }] }) =>
    breaks !== null && breaks.level <= (requiredLevels[factor] ?? -1)
      ? `${policy} must hold at ${factor} ${requiredLevels[factor]}, but breaks down at ${breaks.level}: ${breaks.reason}`
      : [],
  );
}

function findMissedRatio(
  weaknesses: readonly Weakness[],
  sweeps: readonly Sweep[],
  testedPolicy: string,
  maxRatio: number | undefined,
): string[] {
  if (maxRatio === undefined) return [];
  // A policy that is skipped after hanging has no weaknesses, so a failure in the sweeps must fail the threshold.
  const [failure] = sweeps.flatMap(({ curves }) => curves[0].points.flatMap((point) => point.failure ?? []));
  if (failure !== undefined) return [`${testedPolicy} fails: ${failure.message}`];
  return weaknesses.flatMap(({ policy, rival, measure, ratio, outcome, rivalOutcome }) => {
    if (policy !== testedPolicy || measure !== "cost") return [];
    if (!isCompleted(outcome)) return `${policy} fails on its worst-case scenario: ${outcome.failure.message}`;
    if (isCompleted(rivalOutcome) && compareService(getMetricsKey(outcome), getMetricsKey(rivalOutcome)) > 0)
      return `${policy} serves less than ${rival} on its worst-case scenario`;
    return (ratio as number) > maxRatio
      ? `${policy} may cost ${maxRatio} times as much as ${rival}, but its worst-case ratio is ${formatDecimal(ratio as number)}`
      : [];
  });
}
