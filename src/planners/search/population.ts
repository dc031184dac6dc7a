import { setImmediate } from "node:timers/promises";
import { type Budget, getClockMs } from "../../core/budget.js";
import { mean, range } from "../../core/lists.js";
import { compareService } from "../../core/ranking.js";
import {
  type CoolingSegment,
  type Crossover,
  getPlanRankingKey,
  isBetter,
  type RankedPlan,
  type SearchMethod,
  type SearchOptions,
  selectBestPlan,
} from "./engine.js";
import { getAvailableThreadCount, runOnThreads, startThreads } from "./threads.js";

/** The population size grows with the square root of the budget, from the smallest size that is beneficial. */
const MIN_POPULATION_SIZE = 4;
const MAX_POPULATION_SIZE = 24;
const INITIALIZATION_SHARE = 0.35;
/** A longer initialization is split into rounds, between which progress is reported and `signal` is checked. */
const MAX_ROUND_MS = 3600;
/** The duration of those rounds under a time limit. */
const TIMED_ROUND_MS = 1000;
/**
 * An offspring gets `workUnitsPerOrder` for each affected order, on the interval [`from`, 1] of a cooling schedule with
 * `coolingWorkUnits` per order.
 */
const OFFSPRING_SEARCH = { workUnitsPerOrder: 100, minOrderCount: 20, from: 0.55, coolingWorkUnits: 5000 };
/** Offspring per generation under a counted budget. It is fixed, so that the result is the same at any thread count. */
const COUNTED_OFFSPRING_COUNT = 4;

/**
 * Runs a memetic search and returns the best plan. One long annealing run fixes the global structure of its plan early
 * and cannot change it later, so several short runs initialize a population instead. Each offspring is then annealed
 * around the orders that the crossover affected, and replaces its parent if it is better and not a duplicate.
 * @param workUnits the approximate work units of one thread.
 */
export async function evolvePopulation<Problem, Plan extends RankedPlan>(
  method: SearchMethod<Problem, Plan>,
  crossover: Crossover<Plan>,
  problem: Problem,
  initialPlan: Plan,
  workUnits: number,
  { budget, random, threads: maxThreadCount, signal, onProgress }: SearchOptions<Plan>,
): Promise<Plan> {
  const size = method.getSize(problem);
  const totalWorkUnits = workUnits * (budget.counted ? 1 : maxThreadCount);
  const durationMs = budget.remainingMs;
  let threadCount = 1;
  let doneUnits = 0;
  let bestPlan = initialPlan;
  const getProgress = () =>
    Math.max(doneUnits / totalWorkUnits, budget.counted ? 0 : 1 - budget.remainingMs / durationMs);
  const shouldContinue = () => getProgress() < 1 && !signal?.aborted;

  const annealPlans = async (
    initialPlans: readonly Plan[],
    workUnitsPerPlan: number,
    cooling: Omit<CoolingSegment, "workUnits" | "deadlineMs">,
  ) => {
    threadCount = budget.counted ? maxThreadCount : await getAvailableThreadCount(maxThreadCount, budget);
    const segment = {
      ...cooling,
      ...getSegmentLimits(
        budget,
        workUnitsPerPlan,
        Math.ceil(initialPlans.length / threadCount) / method.workUnitsPerMs,
      ),
    };
    const shards = initialPlans.map((plan) => ({
      method: method.name,
      problem,
      initialPlan: plan,
      segment,
      seed: random.bits(),
    }));
    const plans = await runOnThreads(shards, threadCount);
    doneUnits += workUnitsPerPlan * initialPlans.length;
    bestPlan = selectBestPlan([bestPlan, ...plans]);
    onProgress?.(Math.min(1, getProgress()), bestPlan);
    await setImmediate();
    return plans;
  };

  const populationSize = Math.min(
    MAX_POPULATION_SIZE,
    2 * Math.round((MIN_POPULATION_SIZE / 2) * Math.sqrt(totalWorkUnits / size / crossover.minWorkUnitsPerItem)),
  );
  const initialWorkUnits = (INITIALIZATION_SHARE * totalWorkUnits) / populationSize;
  const initializationMs = (INITIALIZATION_SHARE * workUnits) / method.workUnitsPerMs;
  const isLongTimedRun = !budget.counted && initializationMs > MAX_ROUND_MS;
  const roundCount = Math.ceil(initializationMs / (isLongTimedRun ? TIMED_ROUND_MS : MAX_ROUND_MS));
  // Wait for the workers, or the first round would run all shards on this thread.
  if (isLongTimedRun) await startThreads(maxThreadCount, durationMs);
  let population = range(populationSize).map(() => initialPlan);
  for (let round = 0; round < roundCount && shouldContinue(); round++) {
    const cooling = {
      from: round / roundCount,
      to: (round + 1) / roundCount,
      workUnitsPerItem: initialWorkUnits / size,
      willResume: true,
    };
    population = await annealPlans(population, initialWorkUnits / roundCount, cooling);
  }

  while (shouldContinue()) {
    population.sort((first, second) => Number(isBetter(second, first)) - Number(isBetter(first, second)));
    // Late in the run only the better members can still become the best, so the parents are drawn from them.
    const candidateCount = Math.max(1, Math.ceil(populationSize * Math.min(1, 2 * (1 - getProgress()))));
    const parentIndices = range(budget.counted ? COUNTED_OFFSPRING_COUNT : threadCount).map(() =>
      random.below(candidateCount),
    );
    const offspring = parentIndices.map((parentIndex) =>
      crossover.createOffspring(
        population[parentIndex],
        population[(parentIndex + 1 + random.below(populationSize - 1)) % populationSize],
        random,
      ),
    );
    const orderCount = Math.max(
      OFFSPRING_SEARCH.minOrderCount,
      mean(offspring, (child) => child.searchSize),
    );
    const children = await annealPlans(
      offspring.map(({ initialPlan }) => initialPlan),
      Math.min(
        OFFSPRING_SEARCH.workUnitsPerOrder * orderCount,
        Math.ceil((totalWorkUnits - doneUnits) / parentIndices.length),
      ),
      { from: OFFSPRING_SEARCH.from, to: 1, workUnitsPerItem: OFFSPRING_SEARCH.coolingWorkUnits },
    );
    for (const [index, child] of children.entries()) {
      const isNew = population.every(
        (member) =>
          Math.abs(member.cost - child.cost) > 1e-9 * member.cost ||
          compareService(getPlanRankingKey(member), getPlanRankingKey(child)) !== 0,
      );
      if (isNew && isBetter(child, population[parentIndices[index]])) population[parentIndices[index]] = child;
    }
  }
  return bestPlan;
}

function getSegmentLimits(
  budget: Budget,
  workUnits: number,
  msPerWorkUnit: number,
): Pick<CoolingSegment, "workUnits" | "deadlineMs"> {
  if (budget.counted) return { workUnits: Math.ceil(workUnits), deadlineMs: Infinity };
  return { workUnits: Infinity, deadlineMs: Math.min(budget.deadlineMs, getClockMs() + workUnits * msPerWorkUnit) };
}
