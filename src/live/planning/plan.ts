import { Decider } from "../../agents/decider.js";
import type { AnyPolicy, Instruction } from "../../agents/domains.js";
import { Budget, type BudgetLimit } from "../../core/budget.js";
import type { Forecast, Work } from "../../core/contracts.js";
import { Random } from "../../core/random.js";
import type { Scenario } from "../../problems/scenario.js";
import type { DecisionEntry, JournalEntry } from "../site/journal.js";
import type { Site } from "../site/site.js";

/** The result of one planning call, which becomes a `DecisionEntry`. */
export type Plan = Pick<DecisionEntry, "policy" | "fallback" | "dispatches" | "wakeAt"> & {
  readonly delegatedBy?: string;
};

/** Computes the plans of one site. */
export interface Planner {
  /** Receives all the site's entries, in order, after they have been applied. */
  onEntries(entries: readonly JournalEntry[]): void;
  /** Computes a plan without modifying the site. Fails only if the fallback rule fails too. */
  plan(): Plan | Promise<Plan>;
}

export interface PlannerFactory {
  /** @throws InputError if none of the service's policies supports `scenario`. */
  validateScenario(scenario: Scenario): void;
  createPlanner(siteName: string, site: Site): Planner;
}

/** Returns a function that runs `policy` on a copy of the site's state, exactly as the simulator does. */
export function createPlanFunction(
  site: Pick<Site, "domain" | "state">,
  servicePolicyName: string,
  policy: AnyPolicy,
  forecast: Forecast<Work>,
  seed: number,
): (limit: BudgetLimit) => Plan | Promise<Plan> {
  const scratchState = site.state.copy();
  let limit: BudgetLimit = {};
  const decider = new Decider(policy, forecast, new Random(seed, "policy"), () => Budget.fromLimit(limit));
  return (requestedLimit) => {
    limit = requestedLimit;
    const dispatches: Instruction[] = [];
    const policyNames: string[] = [];
    const buildPlan = (wakeAt: number): Plan => {
      const policy = policyNames[0] ?? decider.lastDelegate ?? servicePolicyName;
      return {
        policy,
        delegatedBy:
          policy !== servicePolicyName || policyNames.some((policyName) => policyName !== servicePolicyName)
            ? servicePolicyName
            : undefined,
        dispatches: dispatches.map((instruction, index) =>
          policyNames[index] === policy ? instruction : { ...instruction, policy: policyNames[index] },
        ),
        wakeAt: wakeAt < Infinity ? wakeAt : undefined,
      };
    };
    const outcome = decider.decide(scratchState.copyFrom(site.state), (dispatch, delegate = servicePolicyName) => {
      dispatches.push(site.domain.toInstruction(dispatch));
      policyNames.push(delegate);
    });
    return typeof outcome === "number" ? buildPlan(outcome) : outcome.then(buildPlan);
  };
}
