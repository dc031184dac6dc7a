import type { Budget } from "../../../core/budget.js";
import { argmin, minBy, range, sum } from "../../../core/lists.js";
import type { Random } from "../../../core/random.js";
import { ChoiceBatch } from "../../../graph/choices.js";
import type { PlannerNetwork } from "../../../nn/planning/network.js";
import { Decoder, selectGreedyOption } from "../decoding/decoder.js";
import type { ProblemData, Trips } from "../tours/problem-data.js";
import { DESTROY_CONFIGS, type DestroyConfig, type Links, toLinks, toTrips } from "./destroy.js";
import { DestroyOperator, type RuinAugmentation } from "./instance.js";
import { REPAIR_LAYOUT, type RepairSolution } from "./repair.js";

export interface LinkedPlan {
  readonly links: Links;
  readonly cost: number;
}

/** An instance to search. One work unit of `budget` is one repair. */
export interface NlnsInstance {
  readonly problemData: ProblemData;
  readonly budget: Budget;
  readonly random: Random;
}

export interface RepairRequest {
  readonly originalPlan: LinkedPlan;
  readonly augmentation: RuinAugmentation;
  readonly start: number;
}

export type RepairOperator = (requests: readonly RepairRequest[]) => Promise<readonly LinkedPlan[]>;

/** Returns a repair operator that decodes all requests greedily with `network`, as one batch. */
export function createNeuralRepair(network: PlannerNetwork): RepairOperator {
  const decoder = new Decoder(network, []);
  return async (requests) => {
    const repairs = requests.map(({ augmentation, start }) => augmentation.createSolution(start));
    await decoder.completeSolutions(repairs, selectGreedyOption);
    return repairs as RepairSolution[];
  };
}

/** The number of ruined copies per annealing step. */
const COPY_COUNT = 24;
/** The fraction of the copies that restart from the current plan. The others continue from their previous repair. */
const RESTART_FRACTION = 0.8;
/** The temperatures at the start and end of each cooling cycle, in units of `Geometry.spacing`. */
const TEMPERATURES = { initial: 0.5, final: 0.02 };
/** The approximate number of repairs per order in one cooling cycle, after which the temperature is reset. */
const COOLING_REPAIRS_PER_ORDER = 1000;
/** The smoothing factor of the exponential moving average of each destroy operator's gain, in batch search. */
const GAIN_SMOOTHING = 0.2;

/** The search state of one instance, initialized with a nearest-neighbor plan. */
class SearchChain {
  private readonly destroyOperator: DestroyOperator;
  currentPlan: LinkedPlan;
  bestPlan: LinkedPlan;

  constructor(readonly instance: NlnsInstance) {
    const { problemData, random } = instance;
    const { nodeCount } = problemData.geometry;
    this.destroyOperator = new DestroyOperator(problemData);
    const singletonTrips = range(nodeCount - 1).map((node) => [node + 1]);
    const destroyAllConfig = { kind: "point", customerCount: nodeCount } as const;
    const repair = this.destroyOperator
      .destroyPlan(
        toLinks(singletonTrips, nodeCount),
        problemData.computeLength(singletonTrips),
        destroyAllConfig,
        random,
      )
      .createSolution(0);
    for (const choices = new ChoiceBatch(REPAIR_LAYOUT); !repair.isDone; choices.clear()) {
      repair.appendOptions(choices);
      repair.takeAction(choices.optionNodes[0]);
    }
    this.bestPlan = this.currentPlan = repair;
  }

  createRepairRequest(originalPlan: LinkedPlan, config: DestroyConfig): RepairRequest {
    const { random, budget } = this.instance;
    budget.spend(1);
    return {
      originalPlan,
      augmentation: this.destroyOperator.destroyPlan(originalPlan.links, originalPlan.cost, config, random),
      start: random.below(64),
    };
  }

  /** Accepts `plan` as `currentPlan` by the Metropolis criterion, and updates `bestPlan`. */
  applyMetropolis(plan: LinkedPlan, temperature: number): void {
    if (plan.cost <= this.currentPlan.cost + temperature * this.instance.random.exponential()) this.currentPlan = plan;
    if (plan.cost < this.bestPlan.cost - 1e-12) this.bestPlan = plan;
  }
}

type ContinuePredicate = (chain: SearchChain) => Promise<boolean>;

/** Runs simulated annealing on one instance: each step applies the Metropolis criterion to the best of its repairs. */
async function runAnnealing(
  chain: SearchChain,
  repairPlans: RepairOperator,
  shouldContinue: ContinuePredicate,
): Promise<void> {
  const { budget, random, problemData } = chain.instance;
  const { nodeCount, spacing } = problemData.geometry;
  const getRemainingBudget = () => (budget.counted ? budget.work : budget.remainingMs);
  const totalBudget = getRemainingBudget();
  let [coolingStart, coolingEnd] = [0, 1];
  let copies: readonly LinkedPlan[] = [];
  for (let repairCount = 0; await shouldContinue(chain); repairCount += COPY_COUNT) {
    const spentFraction = 1 - getRemainingBudget() / totalBudget;
    if (spentFraction >= coolingEnd) coolingStart = coolingEnd;
    // Estimates from the repair rate so far how many cooling cycles fit in the remaining budget.
    const coolingCount = Math.max(
      1,
      Math.round(
        ((1 - coolingStart) * repairCount) / Math.max(spentFraction, 1e-9) / (COOLING_REPAIRS_PER_ORDER * nodeCount),
      ),
    );
    coolingEnd = coolingStart + (1 - coolingStart) / coolingCount;
    const progress = Math.min(1, (spentFraction - coolingStart) / (coolingEnd - coolingStart));
    const temperature = spacing * TEMPERATURES.initial * (TEMPERATURES.final / TEMPERATURES.initial) ** progress;
    const getSourcePlan = (copyIndex: number) =>
      (copyIndex >= RESTART_FRACTION * COPY_COUNT && copies[copyIndex]) || chain.currentPlan;
    copies = await repairPlans(
      range(COPY_COUNT).map((copyIndex) =>
        chain.createRepairRequest(getSourcePlan(copyIndex), random.pick(DESTROY_CONFIGS)),
      ),
    );
    // Excludes repairs that restore the current plan: they would be selected over every worse plan.
    const changedPlans = copies.filter(({ cost }) => Math.abs(cost - chain.currentPlan.cost) > 1e-9);
    chain.applyMetropolis(minBy(changedPlans, ({ cost }) => cost) ?? chain.currentPlan, temperature);
  }
}

/**
 * Searches several instances at once. Each step repairs each instance once, and accepts the result unless it is worse.
 * The destroy operator is selected epsilon-greedily by its moving average gain.
 */
async function runBatchSearch(
  chains: readonly SearchChain[],
  repairPlans: RepairOperator,
  shouldContinue: ContinuePredicate,
): Promise<void> {
  const gains = DESTROY_CONFIGS.map(() => Infinity);
  const [{ instance }] = chains;
  while (await shouldContinue(chains[0])) {
    const configIndex =
      instance.random.below(10) === 0 ? instance.random.below(gains.length) : argmin(gains.map((gain) => -gain));
    const requests = chains.map((chain) => chain.createRepairRequest(chain.currentPlan, DESTROY_CONFIGS[configIndex]));
    const repairs = await repairPlans(requests);
    for (const [index, chain] of chains.entries()) chain.applyMetropolis(repairs[index], 0);
    // The number of open ends is a proxy for time, so that a run with a work budget is deterministic.
    const gain =
      sum(range(chains.length), (index) => requests[index].originalPlan.cost - chains[index].currentPlan.cost) /
      sum(requests, ({ augmentation }) => augmentation.ruinedPlan.openEnds.length);
    gains[configIndex] =
      gains[configIndex] === Infinity ? gain : gains[configIndex] + GAIN_SMOOTHING * (gain - gains[configIndex]);
  }
}

/** Runs neural large neighborhood search (Hottung and Tierney 2020), and returns the best trips of each instance. */
export async function runNlns(
  instances: readonly NlnsInstance[],
  repairPlans: RepairOperator,
  signal?: AbortSignal,
): Promise<Trips[]> {
  const chains = instances.map((instance) => new SearchChain(instance));
  const maxStepCount = Math.max(...instances.map(({ problemData }) => problemData.geometry.nodeCount)) ** 3;
  let stepCount = 0;
  const shouldContinue: ContinuePredicate = async ({ instance }) => {
    // Yields to the event loop, without which `signal` cannot be aborted.
    if (signal && stepCount % 16 === 0) await new Promise(setImmediate);
    return stepCount++ < maxStepCount && !instance.budget.exhausted && !signal?.aborted;
  };
  await (chains.length === 1
    ? runAnnealing(chains[0], repairPlans, shouldContinue)
    : runBatchSearch(chains, repairPlans, shouldContinue));
  return chains.map(({ bestPlan }) => toTrips(bestPlan.links));
}
