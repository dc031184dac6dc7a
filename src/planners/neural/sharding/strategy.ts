import { sum } from "../../../core/lists.js";
import { WorkerPool } from "../../worker-pool.js";
import { DEFAULT_DECODE, type DecodeName, type NeuralPlanner, type NeuralSettings } from "../names.js";

export interface ShardingSettings extends NeuralSettings {
  readonly threads: number;
}

/**
 * How a batch is divided among threads: by instance, by the rollouts of one instance, or into independent runs of one
 * instance with different seeds.
 */
export type ShardingStrategy = "instances" | "rollouts" | "seeds";

/** Below these totals of orders or operations, a batch takes a few milliseconds, which does not justify workers. */
const MIN_TOTAL_SIZES = { greedy: 1000, other: 40 };
const DETERMINISTIC_DECODES: readonly DecodeName[] = ["greedy", "pomo", "beam", "sgbs"];

export const isWasmBackend = ({ backend = "wasm" }: NeuralSettings) => backend === "wasm";

/**
 * Returns the strategy for a batch, or undefined if it runs on the calling thread.
 * @param sizes the number of orders, or of a flow shop's operations, of each instance.
 * @param isCounted whether the budget is in work units, which independent runs would have to divide.
 */
export function selectStrategy(
  planner: NeuralPlanner,
  sizes: readonly number[],
  isCounted: boolean,
  settings: ShardingSettings,
): ShardingStrategy | undefined {
  const decodeName = planner === "attention" ? (settings.decode ?? DEFAULT_DECODE) : undefined;
  const minTotalSize = MIN_TOTAL_SIZES[decodeName === "greedy" ? "greedy" : "other"];
  if (settings.threads === 1 || !isWasmBackend(settings) || sum(sizes, (size) => size) < minTotalSize) return undefined;
  if (sizes.length > 1) return "instances";
  if (decodeName === "pomo") return "rollouts";
  return isCounted || (decodeName && DETERMINISTIC_DECODES.includes(decodeName)) ? undefined : "seeds";
}

/** Starts the workers on the first call. This module does not import TensorFlow.js, so both can load in parallel. */
export const getNeuralPool = (threadCount: number) => WorkerPool.get("#neural-worker", threadCount - 1, true);
