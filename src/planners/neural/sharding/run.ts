import { addAbortListener } from "node:events";
import type { Budget } from "../../../core/budget.js";
import { range, sum } from "../../../core/lists.js";
import { Random } from "../../../core/random.js";
import type { PlannerNetwork } from "../../../nn/planning/network.js";
import type { ProblemType } from "../../../nn/planning/planner-file.js";
import { MIN_PARALLEL_MS, resolveWithin, type WorkerPool } from "../../worker-pool.js";
import type { NetworkSet } from "../models.js";
import { DEFAULT_DECODE, type DecodeName } from "../names.js";
import { type Candidate, type PlanningRequest, type Shard, solveShards } from "./shard.js";
import {
  getNeuralPool,
  isWasmBackend,
  type ShardingSettings,
  type ShardingStrategy,
  selectStrategy,
} from "./strategy.js";
import type { WorkerTask } from "./worker-task.js";

export interface NeuralOptions extends ShardingSettings {
  readonly networks: NetworkSet;
  readonly signal?: AbortSignal;
}

/** The fraction of the remaining time that a batch waits for workers to load, before it runs without them. */
const STARTUP_WAIT_FRACTION = 0.1;
/** The time after the deadline in which a worker may finish its step and return its result. */
const WORKER_GRACE_MS = 10;
/** NLNS repairs one plan per instance in a forward pass, so smaller shards have more overhead per repair. */
const NLNS_SHARD_SIZE = 16;
const GRADIENT_DECODES: readonly DecodeName[] = ["eas-lay", "eas-emb", "sgbs-eas"];

/** A concurrent call does not queue for these pools, since it could wait past its deadline. */
const busyPools = new Set<WorkerPool>();
const modelIds = new WeakMap<PlannerNetwork, number>();
let nextModelId = 0;

/**
 * Returns the number of shards for the instances of `batch`. Under a counted budget, it is independent of `threadCount`
 * if instances affect each other: NLNS shares its operator statistics, and rounding in a gradient depends on the batch.
 */
function countInstanceShards({ problemType, decodeName, requests }: Shard, threadCount: number): number {
  if (requests[0].budget.counted) {
    if (problemType === "nlns") return Math.ceil(requests.length / NLNS_SHARD_SIZE);
    if (GRADIENT_DECODES.includes(decodeName)) return requests.length;
  }
  return Math.min(threadCount, requests.length);
}

function createShards(batch: Shard, strategy: ShardingStrategy, threadCount: number): Shard[] {
  if (strategy === "instances") {
    const shardCount = countInstanceShards(batch, threadCount);
    return range(shardCount).map((shardIndex) => ({
      ...batch,
      requests: batch.requests.filter((_, index) => index % shardCount === shardIndex),
    }));
  }
  if (strategy === "rollouts")
    return range(threadCount).map((index) => ({ ...batch, partition: { index, count: threadCount } }));
  const [request] = batch.requests;
  return range(threadCount).map((index) =>
    index === 0 ? batch : { ...batch, requests: [{ ...request, random: new Random(request.random.bits()) }] },
  );
}

/** Returns the first candidate of each shard, then the second of each, and so on. */
const interleaveCandidates = (results: readonly Candidate[][]) =>
  range(Math.max(...results.map(({ length }) => length))).flatMap((index) =>
    results.flatMap((candidates) => candidates[index] ?? []),
  );

/**
 * Returns the candidates of each shard, or only those of this thread if the workers miss the deadline.
 * @param workerBudget if set, the workers' results are optional, and its deadline limits the wait for them.
 */
async function runOnPool(
  pool: WorkerPool,
  shards: readonly Shard[],
  network: PlannerNetwork,
  workerBudget: Budget | undefined,
  signal: AbortSignal | undefined,
): Promise<Candidate[][]> {
  const abortFlag = new Int32Array(new SharedArrayBuffer(4));
  const abortWorkers = () => Atomics.store(abortFlag, 0, 1);
  if (signal?.aborted) abortWorkers();
  using _listener = signal && addAbortListener(signal, abortWorkers);
  const model = { problemType: shards[0].problemType, architecture: network.architecture, weights: network.weights };
  const modelId = modelIds.getOrInsertComputed(network, () => nextModelId++);
  const localRun = Promise.withResolvers<Candidate[][]>();
  const runLocally = (batch: Shard[]) => {
    localRun.resolve(solveShards(batch, network, signal));
    return localRun.promise;
  };
  busyPools.add(pool);
  const allResults = pool
    .runBatches(shards, runLocally, (batch): WorkerTask => ({ shards: batch, model, modelId, abortFlag }))
    .finally(() => {
      abortWorkers();
      busyPools.delete(pool);
    });
  // A worker's error is thrown only after the local batch ends, since the caller then disposes of `network`.
  allResults.catch(() => {});
  const localResults = await localRun.promise;
  const timeoutMs = Math.max(0, workerBudget?.remainingMs ?? Infinity) + WORKER_GRACE_MS;
  return (await resolveWithin(allResults, timeoutMs)) ?? localResults;
}

/**
 * Returns the plan of each request, using up to `options.threads` threads. Under a counted budget, the plans do not
 * depend on the number of threads.
 * @param sizes as for `selectStrategy`.
 */
export async function solveOnThreads(
  problemType: ProblemType,
  requests: readonly PlanningRequest[],
  sizes: readonly number[],
  options: NeuralOptions,
): Promise<Candidate["plan"][]> {
  if (requests.length === 0) return [];
  const { networks, decode: decodeName = DEFAULT_DECODE, threads: threadCount, signal } = options;
  const network = networks.get(problemType);
  const batch = { problemType, decodeName, requests };
  const [{ budget }] = requests;
  const strategy = selectStrategy(problemType === "nlns" ? "nlns" : "attention", sizes, budget.counted, options);
  const pool = strategy && budget.remainingMs >= MIN_PARALLEL_MS ? getNeuralPool(threadCount) : undefined;
  const isReady = await pool?.waitUntilReady(STARTUP_WAIT_FRACTION * budget.remainingMs);
  const results =
    strategy && pool && isReady && !busyPools.has(pool)
      ? await runOnPool(
          pool,
          createShards(batch, strategy, threadCount),
          network,
          requests.length === 1 ? budget : undefined,
          signal,
        )
      : await solveShards(isWasmBackend(options) ? createShards(batch, "instances", 1) : [batch], network, signal);
  const candidates = interleaveCandidates(results);
  if (requests.length > 1) return candidates.map(({ plan }) => plan);
  budget.spend(sum(candidates, ({ unchargedWork = 0 }) => unchargedWork));
  // The tolerance is that of `DecodingRun.recordSolution`.
  return [candidates.reduce((best, candidate) => (candidate.cost < best.cost - 1e-12 ? candidate : best)).plan];
}
