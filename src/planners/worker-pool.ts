import { on } from "node:events";
import { createRequire } from "node:module";
import type { Piscina } from "piscina";
import { range } from "../core/lists.js";

/** Below this remaining time, the overhead of sending shards to workers exceeds the gain. */
export const MIN_PARALLEL_MS = 25;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Returns the value of `promise`, or undefined after `timeoutMs`. With 0, waits for one turn of the event loop. */
export async function resolveWithin<Value>(promise: Promise<Value>, timeoutMs: number): Promise<Value | undefined> {
  const { promise: timeout, resolve } = Promise.withResolvers<undefined>();
  using _timer =
    timeoutMs > 0
      ? setTimeout(resolve, Math.min(timeoutMs, MAX_TIMER_MS), undefined)
      : setImmediate(resolve, undefined);
  return await Promise.race([promise, timeout]);
}

const poolsByKey = new Map<string, WorkerPool>();

/** Worker threads that run shards beside the calling thread. Idle workers do not keep the process alive. */
export class WorkerPool {
  /** Resolves once the workers are spawned, after which they load without this thread's event loop. */
  readonly spawned: Promise<Piscina>;
  private readonly startup: Promise<unknown>;
  private isReady = false;

  private constructor(
    specifier: string,
    private readonly workerCount: number,
    loadsInBackground: boolean,
  ) {
    this.spawned = import("piscina").then(({ Piscina }) => {
      const piscina = new Piscina({
        filename: createRequire(import.meta.url).resolve(specifier),
        minThreads: workerCount,
        maxThreads: workerCount,
        recordTiming: false,
        // With `sync`, an idle worker blocks its event loop.
        atomics: loadsInBackground ? "disabled" : "sync",
      });
      // `waitUntilReady` throws a startup error, and `runBatches` the error of a task.
      return piscina.on("error", () => {});
    });
    this.startup = this.spawned.then(async (piscina) => {
      if (loadsInBackground) {
        let readyCount = 0;
        for await (const _ of on(piscina, "message")) if (++readyCount === workerCount) break;
      } else await Promise.all(range(workerCount).map(() => piscina.run([])));
      this.isReady = true;
    });
    this.startup.catch(() => {});
  }

  /**
   * Returns the pool of `workerCount` workers that run the module `specifier`. The first call starts them.
   * @param loadsInBackground whether the module reports with a message to `parentPort` that it is ready. Otherwise it is
   * ready once it has run an empty batch.
   */
  static get(specifier: string, workerCount: number, loadsInBackground = false): WorkerPool {
    const createPool = () => new WorkerPool(specifier, workerCount, loadsInBackground);
    return poolsByKey.getOrInsertComputed(`${specifier}/${workerCount}`, createPool);
  }

  /** Returns whether all workers have loaded within `timeoutMs`. */
  async waitUntilReady(timeoutMs = Infinity): Promise<boolean> {
    if (!this.isReady) await resolveWithin(this.startup, timeoutMs);
    return this.isReady;
  }

  /**
   * Distributes `shards` round-robin over this thread, which gets the first, and the workers. Returns their results in
   * the order of `shards`.
   * @param runLocally returns the result of each shard of this thread's batch.
   * @param createTask returns the argument of the worker module, which does the same for a worker's batch.
   */
  async runBatches<Shard, Result>(
    shards: readonly Shard[],
    runLocally: (batch: Shard[]) => Result[] | Promise<Result[]>,
    createTask: (batch: Shard[]) => unknown = (batch) => batch,
  ): Promise<Result[]> {
    const piscina = await this.spawned;
    const batchCount = Math.min(this.workerCount + 1, shards.length);
    const [localBatch, ...workerBatches] = range(batchCount).map((batchIndex) =>
      shards.filter((_, index) => index % batchCount === batchIndex),
    );
    const workerResults = workerBatches.map((batch): Promise<Result[]> => piscina.run(createTask(batch)));
    const results = await Promise.all([Promise.try(runLocally, localBatch), ...workerResults]);
    return shards.map((_, index) => results[index % batchCount][Math.floor(index / batchCount)]);
  }
}
