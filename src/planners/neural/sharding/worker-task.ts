import { Budget } from "../../../core/budget.js";
import { Random } from "../../../core/random.js";
import { startBackend } from "../../../nn/backend.js";
import type { PlannerNetwork } from "../../../nn/planning/network.js";
import type { PlannerModel, ProblemType } from "../../../nn/planning/planner-file.js";
import { createPlannerNetwork } from "../models.js";
import { type Candidate, type PlanningRequest, type Shard, solveShards } from "./shard.js";

export interface WorkerTask {
  readonly shards: readonly Shard[];
  readonly model: PlannerModel;
  /** Equal for tasks with the same `model`. */
  readonly modelId: number;
  /** One element in shared memory, which is nonzero once the task is aborted. */
  readonly abortFlag: Int32Array;
}

const ABORT_POLL_INTERVAL_MS = 5;

/** The most recently used network of each problem type. */
const networkCache = new Map<ProblemType, { readonly modelId: number; readonly network: PlannerNetwork }>();

async function getNetwork({ model, modelId }: WorkerTask): Promise<PlannerNetwork> {
  const entry = networkCache.get(model.problemType);
  if (entry?.modelId === modelId) return entry.network;
  const network = await createPlannerNetwork(model);
  entry?.network.parameters.dispose();
  networkCache.set(model.problemType, { modelId, network });
  return network;
}

/** Structured cloning keeps the fields of `budget` and `random`, but not their classes. */
const restoreRequest = ({ problem, budget, random }: PlanningRequest): PlanningRequest => ({
  problem,
  budget: new Budget(budget.work, budget.deadlineMs),
  random: Object.assign(new Random(0), random),
});

// Part of the startup, so that it does not count against the budget of the first task.
await startBackend("wasm");

export async function runTask(task: WorkerTask): Promise<Candidate[][]> {
  const controller = new AbortController();
  const pollAbortFlag = () => Atomics.load(task.abortFlag, 0) && controller.abort();
  pollAbortFlag();
  using _timer = setInterval(pollAbortFlag, ABORT_POLL_INTERVAL_MS);
  const shards = task.shards.map((shard) => ({ ...shard, requests: shard.requests.map(restoreRequest) }));
  return await solveShards(shards, await getNetwork(task), controller.signal);
}
