import { z } from "zod";
import { DEFAULT_TIMEOUT_MS } from "../agents/external/names.js";
import type { BudgetLimit } from "../core/budget.js";
import type { OptionKeys } from "../core/options.js";
import { compileLazily, validateInput } from "../core/validation.js";
import { BACKEND_NAMES } from "../nn/backend-names.js";
import { type MctsSettings, TREE_NAMES } from "../planners/mcts/contracts.js";
import { DECODE_NAMES, type NeuralSettings } from "../planners/neural/names.js";
import type { RankedPlan, SearchOptions } from "../planners/search/engine.js";
import { getDefaultThreadCount, MAX_THREADS } from "../planners/search/threads.js";

/** The options that `simulate` and `solve` share. */
export interface RunOptions extends BudgetLimit, MctsSettings, NeuralSettings {
  /** Seed of all random streams. 1 by default. */
  readonly seed?: number;
  /** Maximum number of search threads. By default the number of cores, up to 8. */
  readonly threads?: number;
  /** Response timeout of an `exec:` policy in milliseconds, in addition to `timeMs`. 10 s by default. */
  readonly timeoutMs?: number;
}

export const RUN_OPTION_KEYS: OptionKeys<RunOptions> = {
  seed: true,
  threads: true,
  work: true,
  timeMs: true,
  timeoutMs: true,
  tree: true,
  topK: true,
  exploration: true,
  horizon: true,
  decode: true,
  model: true,
  backend: true,
};

const runOptionsSchema = compileLazily(
  z.object({
    seed: z.int().default(1),
    threads: z.int().min(1).max(MAX_THREADS).default(getDefaultThreadCount),
    work: z.int().min(0).optional(),
    timeMs: z.number().min(0).optional(),
    timeoutMs: z.number().min(0).max(1e9).default(DEFAULT_TIMEOUT_MS),
    delay: z.number().min(0).optional(),
    tree: z.enum(TREE_NAMES).optional(),
    topK: z.int().min(1).max(1000).optional(),
    exploration: z.number().min(0).optional(),
    horizon: z.number().min(0).optional(),
    decode: z.enum(DECODE_NAMES).optional(),
    model: z.string().optional(),
    backend: z.enum(BACKEND_NAMES).optional(),
  }),
);

export function resolveOptions(options: RunOptions, defaultTimeMs: number) {
  const { timeMs = defaultTimeMs, ...settings } = validateInput(runOptionsSchema, options, "options");
  return { ...settings, timeMs };
}

export type SolveSettings = ReturnType<typeof resolveOptions> &
  Pick<SearchOptions<RankedPlan>, "signal" | "onProgress"> & { readonly planner: string };
