import type { TrainingConfig } from "./config.js";
import * as handlers from "./worker.js";
import { WorkerPool } from "./worker-pool.js";

const SCENARIOS_PER_TASK = 16;

export type ScenarioPool = WorkerPool<typeof handlers>;

export const createScenarioPool = (config: TrainingConfig, threadCount: number): ScenarioPool =>
  new WorkerPool("#training-worker", handlers, config, SCENARIOS_PER_TASK, threadCount);

/** Returns, for each source, the total of `costs[columnIndex]` and the source's share of the scenarios. */
export function sumCostsBySource(
  scenarioCosts: readonly handlers.ScenarioCosts[],
  columnIndex: number,
): Map<string, { total: number; share: number }> {
  const totalsBySource = new Map<string, { total: number; share: number }>();
  for (const { source, costs } of scenarioCosts) {
    const { total = 0, share = 0 } = totalsBySource.get(source) ?? {};
    totalsBySource.set(source, { total: total + costs[columnIndex], share: share + 1 / scenarioCosts.length });
  }
  return totalsBySource;
}
