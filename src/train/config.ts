import { z } from "zod";
import { BACKEND_NAMES } from "../nn/backend-names.js";
import { getDefaultThreadCount, MAX_THREADS } from "../planners/search/threads.js";
import { TRAIN_DEFAULTS as DEFAULTS, TEACHERS } from "./options.js";

const fractionSchema = z.number().min(0).max(1);

/** The options that determine the trained model. A run resumes only with an identical configuration. */
export const trainingConfigSchema = z.object({
  days: z.array(z.string()).min(1),
  history: z.string().optional(),
  model: z.string().optional(),
  fromScratch: z.boolean().optional(),
  teachers: z.array(z.enum(TEACHERS)).min(1).optional(),
  steps: z.int().min(0).default(DEFAULTS.steps),
  generations: z.int().min(0).default(DEFAULTS.generations),
  seed: z.int().default(1),
  width: z.int().min(1).max(1024).optional(),
  passes: z.int().min(0).max(16).optional(),
  dueling: z.boolean().optional(),
  batch: z.int().min(1).max(65_536).default(DEFAULTS.batch),
  rate: z.number().positive().max(1).default(DEFAULTS.rate),
  replay: z.int().min(1).max(1_000_000).default(DEFAULTS.replay),
  reuse: z.number().positive().default(DEFAULTS.reuse),
  priority: fractionSchema.default(DEFAULTS.priority),
  discount: fractionSchema.default(DEFAULTS.discount),
  targetPeriod: z.int().min(1).default(DEFAULTS.targetPeriod),
  double: z.boolean().default(true),
  shaping: z.boolean().default(true),
  futures: z.int().min(1).default(DEFAULTS.futures),
  heldOutDays: z.int().min(1).max(100_000).default(DEFAULTS.heldOutDays),
});
export type TrainingConfig = z.output<typeof trainingConfigSchema>;

/** The options for output and execution. They may change when a run is resumed. */
export const runOptionsSchema = z.object({
  out: z.string().min(1),
  force: z.boolean().default(false),
  backend: z.enum(BACKEND_NAMES).default("wasm"),
  threads: z.int().min(1).max(MAX_THREADS).default(getDefaultThreadCount),
});
