import { InputError } from "../core/errors.js";
import { rejectUnknownOptions } from "../core/options.js";
import type { TrainOptions, TrainResult } from "./options.js";

/** Which kind of training each option applies to. */
const OPTION_SCOPES: Readonly<Record<keyof TrainOptions, "both" | "planner" | "q-network">> = {
  days: "both",
  out: "both",
  force: "both",
  model: "both",
  steps: "both",
  seed: "both",
  width: "both",
  batch: "both",
  rate: "both",
  heldOutDays: "both",
  planner: "both",
  backend: "both",
  threads: "both",
  onProgress: "both",
  method: "planner",
  design: "planner",
  heads: "planner",
  layers: "planner",
  hidden: "planner",
  rollouts: "planner",
  leader: "planner",
  labels: "planner",
  labelWork: "planner",
  history: "q-network",
  fromScratch: "q-network",
  teachers: "q-network",
  generations: "q-network",
  passes: "q-network",
  dueling: "q-network",
  replay: "q-network",
  reuse: "q-network",
  priority: "q-network",
  discount: "q-network",
  targetPeriod: "q-network",
  double: "q-network",
  shaping: "q-network",
  futures: "q-network",
};

/**
 * Trains a model for `qnet` and `solo`, or with `planner` that planner's network. The training code is imported on the
 * first call.
 * @throws InputError for an invalid option or file, and TrainingError if the trained model is rejected.
 */
export async function train(options: TrainOptions): Promise<TrainResult> {
  rejectUnknownOptions(options, OPTION_SCOPES);
  const isPlanner = options.planner !== undefined;
  const inapplicableKey = (Object.keys(options) as (keyof TrainOptions)[]).find(
    (key) => options[key] !== undefined && OPTION_SCOPES[key] === (isPlanner ? "q-network" : "planner"),
  );
  if (inapplicableKey !== undefined)
    throw new InputError(
      `${inapplicableKey} ${isPlanner ? "does not apply to training a planner" : "applies only to training a planner; give --planner attention or nlns"}`,
    );
  return isPlanner
    ? (await import("./planners/run.js")).trainPlanner(options)
    : (await import("./run.js")).runTraining(options);
}
