import type { AnyPolicy } from "../../agents/domains.js";
import { createRulePolicy } from "../../agents/policies.js";
import { getClockMs } from "../../core/budget.js";
import { NO_FORECAST } from "../../core/decision-process.js";
import { countValues } from "../../core/json-slices.js";
import type { JournalEntry } from "../site/journal.js";
import type { Site } from "../site/site.js";
import { createPlanFunction, type Plan, type Planner } from "./plan.js";
import type { CompletionStatus } from "./planner-worker.js";
import type { PlannerWorkerPool } from "./planner-worker-pool.js";
import { Replica } from "./replica.js";

/** In the units of `SiteAdapter.estimateRuleCost`; equivalent to about 1 ms. */
const MAX_INLINE_RULE_COST = 50_000;
/** The random stream of these rules cannot move between threads, so they always plan in a worker. */
const RANDOMIZED_RULES = ["random", "distance"];
/** Loading or planning a site that exceeds either threshold would delay the other sites of its worker. */
const LARGE_SITE_THRESHOLDS = { openWorkCount: 2000, scenarioValueCount: 200_000 };
const MAX_BACKOFF_MS = 600_000;

/** Returns a predicate for whether the site is large. The scenario is immutable, so it is measured once. */
function createSizeCheck(site: Site): () => boolean {
  const hasLargeScenario =
    countValues(site.openEntry.scenario, LARGE_SITE_THRESHOLDS.scenarioValueCount) >
    LARGE_SITE_THRESHOLDS.scenarioValueCount;
  return () => hasLargeScenario || site.openWork.size > LARGE_SITE_THRESHOLDS.openWorkCount;
}

/** Creates a planner that runs the rule `ruleName` on the calling thread. */
export function createInlineRulePlanner(site: Site, ruleName: string, seed: number): Planner {
  // A fallback plan may be requested while a large message is partially applied.
  const committedSite = {
    domain: site.domain,
    get state() {
      return site.committedState;
    },
  };
  const computePlan = createPlanFunction(
    committedSite,
    ruleName,
    createRulePolicy(site.domain.kind, ruleName) as AnyPolicy,
    NO_FORECAST,
    seed,
  );
  return { onEntries() {}, plan: () => computePlan({}) };
}

/**
 * Runs a rule on the main thread until its estimated cost first exceeds `MAX_INLINE_RULE_COST`, and then in a worker.
 */
export class RulePlanner implements Planner {
  private readonly inlinePlanner: Planner;
  private readonly isLarge: () => boolean;
  private replica?: Replica;
  private isIsolated = false;

  constructor(
    private readonly pool: PlannerWorkerPool,
    private readonly siteName: string,
    private readonly site: Site,
    private readonly rule: string,
    seed: number,
  ) {
    this.inlinePlanner = createInlineRulePlanner(site, rule, seed);
    this.isLarge = createSizeCheck(site);
  }

  onEntries(entries: readonly JournalEntry[]): void {
    this.replica?.onEntries(entries);
  }

  plan(): Plan | Promise<Plan> {
    const { pool, siteName, site, rule } = this;
    const isCostly = site.adapter.estimateRuleCost(site.committedState) > MAX_INLINE_RULE_COST;
    if (this.replica === undefined && !isCostly && !RANDOMIZED_RULES.includes(rule)) return this.inlinePlanner.plan();
    if (this.replica === undefined || (!this.isIsolated && this.isLarge())) {
      this.isIsolated = this.isLarge();
      this.replica?.release();
      this.replica = new Replica(pool.selectWorker(this.isIsolated), siteName, site, { rule });
    }
    return this.replica.requestPlan().then((outcome) => {
      if (typeof outcome === "string") throw new Error(`the rule ${rule} failed in its worker`);
      return outcome;
    });
  }
}

/** Wraps `planner` so that each of its plans has the fallback reason `fallback`. */
export function markAsFallback(planner: Planner, fallback: Plan["fallback"]): Planner {
  const markPlan = (plan: Plan): Plan => ({ ...plan, fallback });
  return {
    onEntries: (entries) => planner.onEntries(entries),
    plan() {
      const plan = planner.plan();
      return plan instanceof Promise ? plan.then(markPlan) : markPlan(plan);
    },
  };
}

/**
 * Runs the service's policy in a worker, with a rule as its fallback. A site that is large, or whose policy has overrun
 * or hung, moves permanently to an isolated worker.
 */
export class PolicyPlanner implements Planner {
  private replica: Replica;
  private readonly isLarge: () => boolean;
  private isIsolated: boolean;
  private consecutiveAbortCount = 0;
  private backoffEndMs = 0;

  /**
   * @param settings if `work` is set, only an aborted request moves the site, since a move discards the policy's state
   * and runs must be reproducible.
   */
  constructor(
    private readonly pool: PlannerWorkerPool,
    private readonly siteName: string,
    private readonly site: Site,
    private readonly fallbackPlanner: Planner,
    private readonly settings: { readonly work?: number; readonly timeoutMs: number },
  ) {
    this.isLarge = createSizeCheck(site);
    this.isIsolated = this.isLarge();
    this.replica = this.createReplica();
  }

  onEntries(entries: readonly JournalEntry[]): void {
    if (this.settings.work === undefined && this.isLarge()) this.isolateSite();
    this.replica.onEntries(entries);
    this.fallbackPlanner.onEntries(entries);
  }

  async plan(): Promise<Plan> {
    const outcome = getClockMs() < this.backoffEndMs ? "crashed" : await this.replica.requestPlan();
    if (typeof outcome === "object") return outcome;
    return { ...(await this.fallbackPlanner.plan()), fallback: outcome };
  }

  private createReplica(): Replica {
    const onCompletion = (status: CompletionStatus) => this.recordCompletion(status);
    return new Replica(this.pool.selectWorker(this.isIsolated), this.siteName, this.site, { onCompletion });
  }

  private isolateSite(): void {
    if (this.isIsolated) return;
    this.isIsolated = true;
    this.replica.release();
    this.replica = this.createReplica();
  }

  private recordCompletion(status: CompletionStatus): void {
    const { work: workUnits, timeoutMs } = this.settings;
    if (status === "aborted" || (status === "overran" && workUnits === undefined)) this.isolateSite();
    this.consecutiveAbortCount = status === "aborted" ? this.consecutiveAbortCount + 1 : 0;
    if (this.consecutiveAbortCount > 1)
      this.backoffEndMs = getClockMs() + Math.min(MAX_BACKOFF_MS, timeoutMs * 2 ** (this.consecutiveAbortCount - 1));
  }
}
