import type { BackendName } from "../nn/backend-names.js";
import type { DesignName } from "../nn/planning/architecture.js";
import type { NeuralPlanner } from "../planners/neural/names.js";

export const TEACHERS = ["mcts", "dqn", "lookahead", "hindsight"] as const;
export type Teacher = (typeof TEACHERS)[number];

export const TRAINING_METHODS = ["imitation", "pomo", "rollout", "critic"] as const;
export type TrainingMethod = (typeof TRAINING_METHODS)[number];

export const PLANNER_DEFAULTS = { steps: 4000, batch: 16, rollouts: 16, labels: 10_000, heldOutDays: 64 } as const;

export const TRAIN_DEFAULTS = {
  steps: 20_000,
  generations: 30,
  width: 32,
  passes: 2,
  batch: 64,
  rate: 0.002,
  replay: 100_000,
  reuse: 6,
  priority: 0,
  discount: 0.8,
  targetPeriod: 200,
  futures: 3,
  heldOutDays: 256,
} as const;

/** The presets that the bundled networks were trained on. A preset that is listed twice has twice the weight. */
export const TRAINING_MIXES: Readonly<Record<string, readonly string[]>> = {
  machines: [
    "machines-online-3",
    "machines-online-10",
    "machines-offline-80",
    "machines-varied-50",
    "machines-online-10",
    "machines-online-3",
    "machines-offline-30",
    "machines-tardiness-50",
    "machines-online-10",
    "machines-makespan-30",
    "machines-online-25",
  ],
  routing: [
    "routing-offline-20",
    "routing-online-waiting-20",
    "cvrp-50",
    "routing-varied-40",
    "routing-offline-100",
    "routing-online-waiting-50",
    "routing-varied-25",
    "tsp-30",
  ],
};

/** The options of `train`. */
export interface TrainOptions {
  /** Presets of one kind, standard mixes, or scenario files. Training scenarios cycle through these sources. */
  readonly days: readonly string[];
  /** The path of a file of past days to train on. `days` must then be one scenario file, which defines their site. */
  readonly history?: string;
  /** The path of the best model so far. The learning curve and the checkpoint are written to the same directory. */
  readonly out: string;
  /**
   * Restarts training, and at the end replaces `out` if the new model is no worse on the held-out scenarios. Without
   * it, an unfinished run is resumed, and an existing `out` of a finished run is an error.
   */
  readonly force?: boolean;
  /** The path of the initial model. The default is the bundled model with `history`, and otherwise random weights. */
  readonly model?: string;
  /** With `history`: starts from random weights instead of the bundled model. */
  readonly fromScratch?: boolean;
  /** The sources of training examples, used in rotation. By default they are selected per scenario. */
  readonly teachers?: readonly Teacher[];
  /** The number of gradient descent steps. The default is 20,000, or 4,000 for a planner. */
  readonly steps?: number;
  /** The generations of the evolution strategy that fits the rollout rule before the network. The default is 30. */
  readonly generations?: number;
  /** The random seed. The default is 1. */
  readonly seed?: number;
  /** The embedding width. The default is 32, or for a planner that of its design. */
  readonly width?: number;
  /** The number of message-passing rounds. The default is 2. */
  readonly passes?: number;
  /** Whether the network has a separate head for the state value. The default is true. */
  readonly dueling?: boolean;
  /** The number of examples per step. The default is 64, or 16 for a planner. */
  readonly batch?: number;
  /** The peak learning rate. The default is 0.002; for a planner it depends on `method`. */
  readonly rate?: number;
  /** The capacity of the replay buffer, in examples. The default is 100,000. */
  readonly replay?: number;
  /** The mean number of times that each example is sampled. The default is 6. */
  readonly reuse?: number;
  /** The exponent of prioritised replay, from 0 to 1. The default, 0, samples uniformly. */
  readonly priority?: number;
  /** For the teacher `dqn`: the discount factor, from 0 to 1. The default is 0.8. */
  readonly discount?: number;
  /** For `dqn`: the number of steps between updates of the target network. The default is 200. */
  readonly targetPeriod?: number;
  /** For `dqn`: whether to use double DQN. The default is true. */
  readonly double?: boolean;
  /** For `dqn`: whether to shape costs with the rule's cost-to-go. The default is true. */
  readonly shaping?: boolean;
  /** The number of futures sampled per decision that a teacher evaluates. The default is 3. */
  readonly futures?: number;
  /** The number of held-out scenarios for model selection. The default is 256, or 64 for a planner. */
  readonly heldOutDays?: number;
  /** Trains this planner's network instead of the model of `qnet` and `solo`. */
  readonly planner?: NeuralPlanner;
  /**
   * For a planner: `imitation` of `search` (the default), or REINFORCE with POMO's, a greedy rollout's or a critic's
   * baseline.
   */
  readonly method?: TrainingMethod;
  /**
   * For a planner: the network design. The default is `local` for routing, `matnet` for a flow shop, and `repair` for
   * `nlns`.
   */
  readonly design?: DesignName;
  /** For a planner: the number of attention heads, a multiple of 4. The default depends on `design`. */
  readonly heads?: number;
  /** For a planner: the number of encoder layers. The default depends on `design`. */
  readonly layers?: number;
  /** For a planner: the hidden width of each layer's feed-forward network. The default depends on `design`. */
  readonly hidden?: number;
  /** For the method `pomo`: the number of sampled plans per instance. The default is 16. */
  readonly rollouts?: number;
  /** For the method `pomo`: the additional weight of the best sampled plan. The default is 0. */
  readonly leader?: number;
  /** For a planner: the number of training instances that `search` labels. The default is 10,000. */
  readonly labels?: number;
  /** For a planner: the work units of `search` per label. The default is proportional to the instance size. */
  readonly labelWork?: number;
  /** The backend that computes gradients. The default is `wasm`, which episodes always use. */
  readonly backend?: BackendName;
  /** The number of worker threads. The default is the number of cores, up to 8. */
  readonly threads?: number;
  /** Called after each generation, step and evaluation. */
  readonly onProgress?: (progress: TrainProgress) => void;
}

/**
 * A point of the learning curve. Costs are on held-out scenarios: relative to the plain rule's, or for a planner in its
 * network's unit.
 */
export interface CurvePoint {
  /** The number of completed gradient descent steps. */
  readonly step: number;
  /** The number of training examples collected so far. */
  readonly examples: number;
  /** A moving average of the training loss. */
  readonly loss: number;
  /** The held-out cost over all sources. */
  readonly heldOut: number;
  /** The held-out cost of each preset or file. */
  readonly bySource: Readonly<Record<string, number>>;
}

/** The argument of `TrainOptions.onProgress`. */
export interface TrainProgress {
  /** Whether the rollout rule or the network is being fitted. */
  readonly stage: "rule" | "network";
  /** The completed generations of the rule, or steps of the network. */
  readonly done: number;
  /** The total number of generations or steps in this stage. */
  readonly total: number;
  /** Set only directly after a held-out evaluation. */
  readonly point?: CurvePoint;
  /** Set with `point`: the path of this run's best model so far. */
  readonly modelPath?: string;
}

/** The result of `train`. */
export interface TrainResult {
  /** The learning curve, with one point per held-out evaluation. */
  readonly curve: readonly CurvePoint[];
  /** The held-out cost of the fitted rule alone. Undefined for a planner. */
  readonly rule?: number;
  /** The held-out cost of the best model, which is the one that was saved. */
  readonly best: number;
}
