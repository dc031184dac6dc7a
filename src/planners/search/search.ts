import { setImmediate } from "node:timers/promises";
import { getClockMs } from "../../core/budget.js";
import { range } from "../../core/lists.js";
import {
  type CoolingSegment,
  type Engine,
  isBetter,
  type RankedPlan,
  type SearchMethod,
  type SearchOptions,
  selectBestPlan,
} from "./engine.js";
import { evolvePopulation } from "./population.js";
import { getAvailableThreadCount, runOnThreads } from "./threads.js";

const ROUND_MS = 250;
const ROUND_WORK_UNITS_PER_ITEM = 100;
/** Maximum subproblems under a counted budget. It is fixed, so that the result is the same at any thread count. */
const MAX_COUNTED_SUBPROBLEMS = 8;
const CONSTRUCTION_SHARE = 0.5;

/**
 * Returns the work units beyond which a search of `size` items no longer improves, so that small problems end early.
 */
export function getMaxUsefulWorkUnits(size: number): number {
  return 20 + 40 * size ** 3;
}

/**
 * Runs one cooling schedule in rounds, or `evolvePopulation` if the budget suffices, and returns the best plan. A
 * single thread keeps one engine for all rounds. Several threads optimize separate regions of a large plan; on a small
 * plan they run independently from the same plan, and the next round starts from the best result.
 */
export async function runSearch<Problem, Plan extends RankedPlan>(
  method: SearchMethod<Problem, Plan>,
  problem: Problem,
  options: SearchOptions<Plan>,
): Promise<Plan> {
  const { budget, random, incumbent, signal, onProgress } = options;
  const size = method.getSize(problem);
  // With an incumbent, a slow construction must not use up the time that could improve the incumbent.
  const constructionBudget = incumbent === undefined ? budget : budget.share(budget.counted ? 1 : CONSTRUCTION_SHARE);
  let engine: Engine<Plan> | undefined = method.createEngine(problem, options.initialPlan, constructionBudget, random);
  let currentPlan = engine.getBestPlan();
  if (incumbent !== undefined && isBetter(incumbent, currentPlan)) {
    // The incumbent may be infeasible, for example a simulation that missed a time window, so it is re-evaluated.
    const incumbentEngine = method.createEngine(problem, incumbent, budget, random);
    const plan = incumbentEngine.getBestPlan();
    if (isBetter(plan, currentPlan)) [engine, currentPlan] = [incumbentEngine, plan];
  }
  let bestPlan = currentPlan;

  const workUnits = Math.min(budget.work, getMaxUsefulWorkUnits(size));
  const durationMs = budget.remainingMs;
  const expectedWorkUnits = Math.min(workUnits, durationMs * method.workUnitsPerMs);
  const crossover = method.createCrossover?.(problem, currentPlan);
  if (crossover !== undefined && expectedWorkUnits >= crossover.minWorkUnitsPerItem * size) {
    bestPlan = await evolvePopulation(method, crossover, problem, currentPlan, expectedWorkUnits, options);
    budget.spend(workUnits);
    return bestPlan;
  }
  const isShortSearch = expectedWorkUnits < 25 * method.workUnitsPerMs;
  const roundWorkUnits = Math.max(
    ROUND_MS * method.workUnitsPerMs,
    budget.counted ? size * ROUND_WORK_UNITS_PER_ITEM : 10 * size,
  );
  const roundCount = Math.ceil(expectedWorkUnits / roundWorkUnits);

  for (let round = 0; round < roundCount && !budget.overdue && !signal?.aborted; round++) {
    const deadlineMs = budget.counted ? Infinity : getClockMs() + budget.remainingMs / (roundCount - round);
    const segment: CoolingSegment = {
      from: round / roundCount,
      to: (round + 1) / roundCount,
      workUnits: Math.ceil(workUnits / roundCount),
      deadlineMs,
      workUnitsPerItem: expectedWorkUnits / size,
    };
    const threadCount = budget.counted
      ? options.threads
      : await getAvailableThreadCount(isShortSearch ? 1 : options.threads, budget);
    const maxSubproblemCount = budget.counted ? MAX_COUNTED_SUBPROBLEMS : threadCount;
    const decomposition =
      maxSubproblemCount > 1 && roundCount >= 4
        ? method.decompose?.(problem, currentPlan, maxSubproblemCount, random)
        : undefined;
    const createShard = (subproblem: { problem: Problem; plan: Plan }, share: number) => ({
      method: method.name,
      problem: subproblem.problem,
      initialPlan: subproblem.plan,
      segment: { ...segment, workUnits: Math.ceil(segment.workUnits * share), willResume: true },
      seed: random.bits(),
    });

    if (decomposition !== undefined) {
      const shards = decomposition.subproblems.map((subproblem) =>
        createShard(subproblem, budget.counted ? method.getSize(subproblem.problem) / size : 1),
      );
      currentPlan = decomposition.mergePlans(await runOnThreads(shards, threadCount));
      engine = undefined;
    } else if (threadCount > 1 && !budget.counted) {
      const plans = await runOnThreads(
        range(threadCount).map(() => createShard({ problem, plan: currentPlan }, 1)),
        threadCount,
      );
      currentPlan = selectBestPlan(plans);
      engine = undefined;
    } else {
      engine ??= method.createEngine(problem, currentPlan, budget, random);
      engine.anneal(segment, random);
      currentPlan = engine.getBestPlan();
    }

    if (isBetter(currentPlan, bestPlan)) bestPlan = currentPlan;
    onProgress?.((round + 1) / roundCount, bestPlan);
    if (round + 1 < roundCount) await setImmediate();
    if (signal?.aborted && engine !== undefined) {
      // At a high temperature the plan is poor, and a short quench improves much on the best plan so far.
      engine.anneal(
        {
          ...segment,
          from: segment.to,
          to: 1,
          deadlineMs: budget.counted ? Infinity : Math.min(budget.deadlineMs, getClockMs() + ROUND_MS),
        },
        random,
      );
      bestPlan = selectBestPlan([bestPlan, engine.getBestPlan()]);
    }
  }
  budget.spend(Math.max(0, workUnits));
  return bestPlan;
}
