import type { ModelSettings } from "../../nn/backend-names.js";

export const NEURAL_PLANNERS = ["attention", "nlns"] as const;
export type NeuralPlanner = (typeof NEURAL_PLANNERS)[number];

export const isNeuralPlanner = (name: string): name is NeuralPlanner =>
  (NEURAL_PLANNERS as readonly string[]).includes(name);

export const DECODE_NAMES = [
  "greedy",
  "sample",
  "pomo",
  "beam",
  "sgbs",
  "active-search",
  "eas-lay",
  "eas-emb",
  "eas-tab",
  "sgbs-eas",
] as const;
/** The name of a decoding method, by which the planner `attention` constructs solutions from its network. */
export type DecodeName = (typeof DECODE_NAMES)[number];
export const DEFAULT_DECODE = "pomo";

/** Options of the planners `attention` and `nlns`. */
export interface NeuralSettings extends ModelSettings {
  /** The decoding method of the planner `attention`. Default: `pomo`. */
  readonly decode?: DecodeName;
}
