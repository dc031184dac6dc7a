import type { Budget } from "../../core/budget.js";
import type { AnyDecisionProcess } from "../../core/decision-process.js";
import type { Random } from "../../core/random.js";

/** Estimates the cost of each action of each decision process, in units of its `getCostScale` and up to a constant. */
export type Heuristic = (decisionProcesses: readonly AnyDecisionProcess[]) => Promise<Float32Array[]>;

export const TREE_NAMES = ["paired", "plain"] as const;

/** Options of the tree search policies `mcts` and `solo`. */
export interface MctsSettings {
  /** The search algorithm: `paired` (the default) or `plain`, the UCB search of the SOLO paper. */
  readonly tree?: (typeof TREE_NAMES)[number];
  /** The number of top-ranked actions that each node keeps. 6 by default. */
  readonly topK?: number;
  /** Arrivals are sampled up to this long after the decision, in the scenario's time unit. */
  readonly horizon?: number;
  /** Multiplies the exploration bonus of rarely visited actions. 1 by default. A race on sampled futures ignores it. */
  readonly exploration?: number;
}

export const DEFAULT_TOP_K = 6;
/** One rollout costs one work unit. One heuristic evaluation costs this many. */
export const WORK_UNITS_PER_EVALUATION = 2;

export interface TreeSearch {
  /** Returns the best action found for the current choice of `decisionProcess`. The caller must then commit it. */
  selectAction(decisionProcess: AnyDecisionProcess, budget: Budget, random: Random): Promise<number>;
}
