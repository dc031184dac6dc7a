import { InputError } from "../../../core/errors.js";
import type { Sequences, Shop } from "../../../problems/flowshop/shop.js";
import { type NeuralOptions, solveOnThreads } from "../sharding/run.js";
import type { PlanningRequest } from "../sharding/shard.js";

/** The maximum of `jobCount * machineCount`. MatNet attends over all of these pairs. */
const MAX_JOB_MACHINE_PAIRS = 50_000;

/**
 * Returns the job sequences of each flow shop. All requests are decoded as one batch.
 * @throws InputError if a shop exceeds `MAX_JOB_MACHINE_PAIRS`.
 */
export async function planFlowshops(
  requests: readonly PlanningRequest<Shop>[],
  options: NeuralOptions,
): Promise<Sequences[]> {
  for (const { problem } of requests) {
    if (problem.jobCount * problem.machineCount > MAX_JOB_MACHINE_PAIRS)
      throw new InputError(
        `the planner attention supports at most ${MAX_JOB_MACHINE_PAIRS} job-machine pairs, not ${problem.jobCount * problem.machineCount}; use search`,
      );
  }
  const batch = requests.filter(({ problem }) => problem.jobCount > 0);
  const sizes = batch.map(({ problem }) => problem.jobCount * problem.stageCount);
  const plans = (await solveOnThreads("flowshop", batch, sizes, options)).values();
  return requests.map(({ problem }) => (problem.jobCount > 0 ? (plans.next().value as Sequences) : []));
}
