import { Decider } from "../agents/decider.js";
import type { AnyPolicy } from "../agents/domains.js";
import { createHindsightForecast } from "../agents/forecast.js";
import { Budget } from "../core/budget.js";
import type { Forecast, Work } from "../core/contracts.js";
import { Random } from "../core/random.js";
import type { Timing } from "../problems/common-schema.js";
import type { Order } from "../problems/routing/site.js";
import type { RoutingState } from "../problems/routing/state.js";
import type { Kind, Result, Scenario } from "../problems/scenario.js";
import { Episode } from "./episode.js";
import { type PlanExecution, toHindsightScenario } from "./hindsight.js";
import { delayDepartures } from "./solve-departures.js";

/** The kinds whose simulator has already run in this thread, and so is JIT-compiled. */
const compiledKinds = new Set<Kind>();

/** An episode of the hindsight scenario. Executing a plan in it computes the plan's times and cost. */
export class OfflineEpisode {
  readonly episode: Episode;
  readonly forecast: Forecast<Work>;
  readonly random: Random;
  /** Estimated time to execute a plan. Planners subtract it from `timeMs`. */
  readonly estimatedRunMs: number;
  private readonly cancelledIds: string[];

  constructor(
    scenario: Scenario,
    private readonly settings: { readonly planner: string; readonly seed: number; readonly timeMs: number },
  ) {
    const { hindsightScenario, cancelledIds } = toHindsightScenario(scenario);
    this.cancelledIds = cancelledIds;
    this.episode = new Episode(hindsightScenario);
    const workItems = this.episode.getAllWorkItems();
    this.forecast = createHindsightForecast(workItems);
    this.random = new Random(settings.seed, "policy");
    const isRouting = hindsightScenario.kind === "routing";
    const compileMs = compiledKinds.has(hindsightScenario.kind)
      ? 0
      : 3 + Math.min(workItems.length, 600) * (isRouting ? 0.04 : 0.01);
    compiledKinds.add(hindsightScenario.kind);
    this.estimatedRunMs = Math.min(
      settings.timeMs / 2,
      compileMs + 0.5 + workItems.length * (isRouting ? 0.012 : 0.007),
    );
  }

  runPolicy(policy: AnyPolicy, createBudget: () => Budget): Promise<Timing> {
    const decider = new Decider(policy, this.forecast, this.random, createBudget);
    return this.episode.run({ decide: decider.decide.bind(decider) });
  }

  /** Runs the plan, then replaces the simulator's generic unassigned reasons with the planner's. */
  async executePlan({ policy, untriedItems }: PlanExecution<AnyPolicy>): Promise<void> {
    const emptyBudget = Budget.fromLimit({ work: 0 });
    await this.runPolicy(policy, () => emptyBudget);
    const untriedIds = new Set(untriedItems.map(({ id }) => id));
    for (const entry of this.episode.unassigned) {
      if (entry.code !== "impossible" && untriedIds.has(entry.id)) {
        Object.assign(entry, {
          code: "out-of-time",
          reason: "the search ran out of time before it tried to insert this order; increase the time limit",
        });
      } else if (entry.code === "not-dispatched") {
        Object.assign(entry, {
          code: "no-room",
          reason: "the search found no feasible insertion for it in this plan; increase the time limit or add capacity",
        });
      }
    }
  }

  async createResult(timing: Timing): Promise<Result> {
    const { planner, seed } = this.settings;
    const { episode } = this;
    const { scenario } = episode;
    const result = { ...(await episode.createResult(planner, seed, timing)), cancelled: this.cancelledIds };
    if (result.kind === "routing" && scenario.kind === "routing") {
      const isDelayed = delayDepartures(
        result,
        scenario,
        (episode.state as RoutingState).site,
        episode.getAllWorkItems() as Order[],
      );
      if (isDelayed && scenario.clock !== undefined)
        (await import("../problems/dates.js")).addDates(result, scenario.clock);
    }
    return result;
  }
}
