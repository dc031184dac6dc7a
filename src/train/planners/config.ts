import { z } from "zod";
import { DESIGN_NAMES, MAX_SIZES } from "../../nn/planning/architecture.js";
import { PLANNER_DEFAULTS as DEFAULTS, TRAINING_METHODS } from "../options.js";

const createSizeSchema = (maxSize: number) => z.int().min(1).max(maxSize).optional();

/** The options that determine a trained planner network. A run resumes only with an identical configuration. */
export const plannerConfigSchema = z.object({
  days: z.array(z.string()).min(1),
  planner: z.enum(["attention", "nlns"]),
  method: z.enum(TRAINING_METHODS).default("imitation"),
  model: z.string().optional(),
  design: z.enum(DESIGN_NAMES).optional(),
  width: createSizeSchema(MAX_SIZES.width),
  heads: createSizeSchema(MAX_SIZES.headCount),
  layers: createSizeSchema(MAX_SIZES.layerCount),
  hidden: createSizeSchema(MAX_SIZES.hiddenWidth),
  steps: z.int().min(0).default(DEFAULTS.steps),
  seed: z.int().default(1),
  batch: z.int().min(1).max(65_536).default(DEFAULTS.batch),
  rate: z.number().positive().max(1).optional(),
  rollouts: z.int().min(2).max(1000).default(DEFAULTS.rollouts),
  leader: z.number().min(0).max(100).default(0),
  labels: z.int().min(1).max(1_000_000).default(DEFAULTS.labels),
  labelWork: z.int().min(0).optional(),
  heldOutDays: z.int().min(2).max(100_000).default(DEFAULTS.heldOutDays),
});
export type PlannerTrainingConfig = z.output<typeof plannerConfigSchema>;
