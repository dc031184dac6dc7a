import type { PolicyError } from "../core/errors.js";
import type { RankingKey } from "../core/ranking.js";
import type { JsonDocument, JsonText } from "../formats/json.js";
import type { Timing } from "../problems/common-schema.js";
import type { Kind } from "../problems/scenario.js";
import type { Perturbation } from "./factors.js";

/** The value of `Trial.policy` that selects the offline search, with all work known in advance. */
export const HINDSIGHT = "hindsight";

/** An unvalidated scenario, with its optional history. The worker threads parse and validate it. */
export type Subject = (JsonText | JsonDocument) & { readonly history?: readonly JsonDocument[] };

/** The specification of one run. */
export interface Trial {
  readonly subject: Subject;
  /**
   * The seed, `index` and `repeat` determine the random disruptions; the seed and `repeat` determine the policy's
   * random stream.
   */
  readonly index: number;
  readonly repeat: number;
  readonly perturbation: Perturbation;
  readonly policy: string;
}

export interface Failure {
  /** After consecutive hangs, the remaining trials of a policy are `skipped`. */
  readonly kind: PolicyError["failure"] | "skipped";
  readonly message: string;
}

export interface RunMetrics {
  readonly kind: Kind;
  readonly cost: number;
  readonly served: number;
  readonly unserved: number;
  readonly unservedWeight: number;
  /** The weight of all work items, after the perturbation. */
  readonly totalWeight: number;
  readonly missedWindows: number;
  readonly late: number;
  readonly totalLateness: number;
  readonly maxWaiting: number;
  readonly timing: Timing;
  /** As in a result: the dispatch count of each deciding policy, if the requested policy delegated any decision. */
  readonly decidedBy?: Readonly<Record<string, number>>;
}

export type Outcome = { readonly name?: string } & (RunMetrics | { readonly failure: Failure });

/** The outcome of one policy on one repeat of one scenario: its metrics, or a `failure`. */
export type Run = Outcome & {
  /** The origin of the scenario, such as its file and line. */
  readonly source: string;
  /** The index of the scenario among all scenarios. */
  readonly index: number;
  /** The index of the repeat, from 0. */
  readonly repeat: number;
  /** The policy's label. */
  readonly policy: string;
  /**
   * The cost minus that of the best known hindsight plan. Undefined if there is no such plan, or if this run serves
   * less.
   */
  readonly regret?: number;
};

export const isCompleted = <Input extends Outcome>(outcome: Input): outcome is Input & RunMetrics =>
  !("failure" in outcome);

export function getMetricsKey({ unservedWeight, unserved, missedWindows, cost }: RunMetrics): RankingKey {
  return { unservedWeight, unservedCount: unserved, missedWindows, cost };
}
