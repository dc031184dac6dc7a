import type { Budget } from "../../core/budget.js";
import type { PolicyContext, Work } from "../../core/contracts.js";
import type { Random } from "../../core/random.js";
import type { RankedPlan, SearchMethod } from "../../planners/search/engine.js";
import { getMaxUsefulWorkUnits } from "../../planners/search/search.js";
import { runOnThreads } from "../../planners/search/threads.js";

export interface SampledFuture<Item, Plan> {
  arrivals: Item[];
  /** End of the sampled interval. */
  until: number;
  /** The previous plan for this future, which warm-starts the next search. */
  lastPlan?: Plan;
}

/** Fraction of the futures that are resampled at each new decision time, so that outlier samples do not persist. */
const RESAMPLED_SHARE = 0.1;

/** Sampled futures that persist across decisions, so that their plans can warm-start later searches. */
export class FuturePool<Item extends Work, Plan> {
  private readonly futures: SampledFuture<Item, Plan>[] = [];
  private now = Number.NaN;
  private nextResampledIndex = 0;

  /**
   * Returns `futureCount` futures that cover the interval from `now` to `until`. Sampled arrivals up to `now` are
   * dropped, since the actual arrivals replace them.
   * @param isUsable excludes sampled work items that are infeasible.
   */
  update(
    now: number,
    until: number,
    futureCount: number,
    { forecast, random }: PolicyContext<Item>,
    isUsable: (workItem: Item) => boolean,
  ): SampledFuture<Item, Plan>[] {
    const { futures } = this;
    if (now !== this.now) {
      for (let remainingCount = Math.ceil(RESAMPLED_SHARE * futures.length); remainingCount > 0; remainingCount--) {
        Object.assign(futures[this.nextResampledIndex++ % futures.length], { arrivals: [], until: now });
      }
    }
    this.now = now;
    while (futures.length < futureCount) futures.push({ arrivals: [], until: now, lastPlan: futures[0]?.lastPlan });
    futures.length = futureCount;
    for (const future of futures) {
      const keptArrivals = future.arrivals.filter(({ release }) => release > now && release <= until);
      const newArrivals =
        future.until < until
          ? forecast
              .sample(now, until, random)
              .filter((workItem) => workItem.release > future.until && isUsable(workItem))
          : [];
      future.arrivals = keptArrivals.concat(newArrivals);
      future.until = until;
    }
    return futures;
  }
}

/** Estimates the work units that `budget` allows. For a counted budget the result is independent of `threads`. */
export function estimateWorkUnits(budget: Budget, workUnitsPerMs: number, threads: number): number {
  return budget.counted ? budget.work : Math.max(0, budget.remainingMs) * workUnitsPerMs * threads;
}

export interface SearchTask<Problem, Plan> {
  readonly problem: Problem;
  readonly initialPlan: Plan | undefined;
}

export interface SearchSettings {
  readonly budget: Budget;
  readonly random: Random;
  readonly threads: number;
  /** The segment of the cooling schedule, within 0 to 1, that each search runs. Warm starts begin above 0. */
  readonly coolingRange: readonly [number, number];
}

/** Runs one search per task, each with an equal share of the budget. */
export function runSearchTasks<Problem, Plan extends RankedPlan>(
  method: SearchMethod<Problem, Plan>,
  tasks: readonly SearchTask<Problem, Plan>[],
  settings: SearchSettings,
): Promise<Plan[]> {
  const {
    budget,
    random,
    threads,
    coolingRange: [from, to],
  } = settings;
  const expectedWorkUnits = estimateWorkUnits(budget, method.workUnitsPerMs, threads) / tasks.length;
  const workUnitsPerTask = Math.ceil(budget.work / tasks.length);
  const shards = tasks.map(({ problem, initialPlan }) => {
    const size = method.getSize(problem);
    const segment = {
      from,
      to,
      workUnits: Math.min(workUnitsPerTask, getMaxUsefulWorkUnits(size) / 10),
      deadlineMs: budget.deadlineMs,
      workUnitsPerItem: expectedWorkUnits / size / (to - from),
    };
    return { method: method.name, problem, initialPlan, segment, seed: random.bits() };
  });
  if (budget.counted) budget.spend(workUnitsPerTask * tasks.length);
  return runOnThreads(shards, threads);
}
