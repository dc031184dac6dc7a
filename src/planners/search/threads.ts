import { availableParallelism } from "node:os";
import type { Budget } from "../../core/budget.js";
import { MIN_PARALLEL_MS, WorkerPool } from "../worker-pool.js";
import type { RankedPlan } from "./engine.js";
import runShards, { type Shard } from "./worker.js";

export const MAX_THREADS = 256;

export function getDefaultThreadCount(): number {
  return Math.min(availableParallelism(), 8);
}

const getPool = (threadCount: number) => WorkerPool.get("#search-worker", threadCount - 1);

/** Starts the workers before a search of `timeMs`, so that their startup time does not count against its budget. */
export async function startThreads(threadCount: number, timeMs: number): Promise<void> {
  if (threadCount > 1 && timeMs >= MIN_PARALLEL_MS) await getPool(threadCount).waitUntilReady();
}

/**
 * Returns `threadCount` if the workers are ready and enough time remains, or else 1. Never waits for worker startup.
 */
export async function getAvailableThreadCount(threadCount: number, budget: Budget): Promise<number> {
  if (threadCount === 1 || budget.remainingMs < MIN_PARALLEL_MS) return 1;
  return (await getPool(threadCount).waitUntilReady(0)) ? threadCount : 1;
}

/** Distributes `shards` round-robin over this thread and the workers. Returns their plans in the order of `shards`. */
export async function runOnThreads<Plan extends RankedPlan>(
  shards: readonly Shard<unknown, Plan>[],
  threadCount: number,
): Promise<Plan[]> {
  if (Math.min(threadCount, shards.length) <= 1) return runShards(shards) as Plan[];
  const pool = getPool(threadCount);
  await pool.waitUntilReady();
  return pool.runBatches(shards, (batch) => runShards(batch) as Plan[]);
}
