import { Budget } from "../../../core/budget.js";
import type { Random } from "../../../core/random.js";
import type { PlannerNetwork } from "../../../nn/planning/network.js";
import type { ProblemType } from "../../../nn/planning/planner-file.js";
import type { Shop } from "../../../problems/flowshop/shop.js";
import type { RoutingProblem } from "../../search/routing/problem.js";
import type { Solution } from "../contracts.js";
import { decodeInstances } from "../decoding/decode.js";
import { FlowshopInstance } from "../flowshop/instance.js";
import type { DecodeName } from "../names.js";
import { createNeuralRepair, runNlns } from "../nlns/search.js";
import { TourInstance } from "../tours/instance.js";
import { ProblemData } from "../tours/problem-data.js";
import { type Partition, sliceRollouts } from "./rollout-slices.js";

export interface PlanningRequest<Problem = RoutingProblem | Shop> {
  readonly problem: Problem;
  readonly budget: Budget;
  readonly random: Random;
}

/** A batch that depends only on these fields and the network, so it can run on any thread. */
export interface Shard {
  readonly problemType: ProblemType;
  readonly decodeName: DecodeName;
  readonly requests: readonly PlanningRequest[];
  /** If set, the shard is this part of the `pomo` rollouts of its only request. */
  readonly partition?: Partition;
}

export interface Candidate {
  /** The trips of a routing problem, or the sequences of a flow shop. */
  readonly plan: readonly (readonly number[])[];
  readonly cost: number;
  /** The work units spent that the request's budget was not charged for. */
  readonly unchargedWork?: number;
}

const problemDataCache = new WeakMap<RoutingProblem, ProblemData>();

/** Returns the `ProblemData` of `problem`, which takes quadratic time on the first call. */
export const getProblemData = (problem: RoutingProblem) =>
  problemDataCache.getOrInsertComputed(problem, () => new ProblemData(problem));

function createInstance(problemType: ProblemType, problem: RoutingProblem | Shop, network: PlannerNetwork) {
  if (problemType === "flowshop") return new FlowshopInstance(problem as Shop);
  const isLocal = network.architecture.design === "local";
  return new TourInstance(getProblemData(problem as RoutingProblem), problemType === "tsp", isLocal);
}

const toCandidate = (instance: FlowshopInstance | TourInstance, solution: Solution): Candidate => ({
  plan: instance instanceof FlowshopInstance ? instance.toSequences(solution) : instance.toTrips(solution),
  cost: solution.cost,
});

/** Returns the best candidate of each request or, with `partition`, of each slice that began before the deadline. */
export async function solveShard(
  { problemType, decodeName, requests, partition }: Shard,
  network: PlannerNetwork,
  signal?: AbortSignal,
): Promise<Candidate[]> {
  if (problemType === "nlns") {
    const instances = requests.map((request) => ({
      ...request,
      problemData: getProblemData(request.problem as RoutingProblem),
    }));
    const plans = await runNlns(instances, createNeuralRepair(network), signal);
    return plans.map((plan, index) => ({ plan, cost: instances[index].problemData.computeLength(plan) }));
  }
  const searches = requests.map(({ problem, budget, random }) => ({
    budget,
    random,
    instance: createInstance(problemType, problem, network),
  }));
  if (partition === undefined) {
    const solutions = await decodeInstances(decodeName, network, searches, signal);
    return solutions.map((solution, index) => toCandidate(searches[index].instance, solution));
  }
  const [{ instance, budget, random }] = searches;
  const candidates: Candidate[] = [];
  for (const [round, slice] of sliceRollouts(instance, budget.work, partition).entries()) {
    const isFirst = round === 0 && partition.index === 0;
    if (!isFirst && (budget.overdue || signal?.aborted)) break;
    const search = { instance: slice, random, budget: isFirst ? budget : new Budget(Infinity, budget.deadlineMs) };
    const [solution] = await decodeInstances(decodeName, network, [search], signal);
    const unchargedWork = isFirst ? 0 : slice.augmentationCount * slice.startCount;
    candidates.push({ ...toCandidate(instance, solution), unchargedWork });
  }
  return candidates;
}

export const solveShards = (shards: readonly Shard[], network: PlannerNetwork, signal?: AbortSignal) =>
  Array.fromAsync(shards, (shard) => solveShard(shard, network, signal));
