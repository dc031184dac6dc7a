import { minBy } from "../../core/lists.js";
import type { PlannerWorker } from "./planner-worker.js";

/** Beyond this count, isolated sites share workers with each other. */
const MAX_ISOLATED_WORKERS = 8;

/**
 * The workers that ordinary sites share, and separate workers for sites that would delay them. Workers start on demand.
 */
export class PlannerWorkerPool {
  private readonly sharedWorkers: PlannerWorker[] = [];
  private readonly isolatedWorkers: PlannerWorker[] = [];
  private isClosed = false;

  constructor(
    private readonly createWorker: () => PlannerWorker,
    private readonly sharedWorkerCount: number,
  ) {}

  /** Starts all shared workers, so that no decision waits for a warm-up. */
  startSharedWorkers(): readonly PlannerWorker[] {
    while (this.sharedWorkers.length < this.sharedWorkerCount) this.sharedWorkers.push(this.createWorker());
    return this.sharedWorkers;
  }

  /** Returns the worker with the fewest sites. Starts a new one if all are in use and the maximum is not reached. */
  selectWorker(isIsolated: boolean): PlannerWorker {
    const [workers, maxWorkerCount] = isIsolated
      ? [this.isolatedWorkers, MAX_ISOLATED_WORKERS]
      : [this.sharedWorkers, this.sharedWorkerCount];
    if (workers.length < maxWorkerCount && workers.every(({ siteCount }) => siteCount > 0)) {
      workers.push(this.createWorker());
      // A plan that was in progress at shutdown must not leak a thread.
      if (this.isClosed) this.close();
    }
    return minBy(workers, ({ siteCount }) => siteCount) as PlannerWorker;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.sharedWorkers, ...this.isolatedWorkers].map((worker) => worker.close()));
  }
}
