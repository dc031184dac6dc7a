import type { Answer, Forecast, SiteState, Wait, Work } from "./contracts.js";
import { copyItems, sum } from "./lists.js";
import { getWeightFactor } from "./unserved-penalty.js";

export const NO_FORECAST: Forecast<never> = { sample: () => [], expected: () => 0, typical: () => [] };

/** The parameters of a rollout rule, by name. All are positive. */
export type RuleParameters = Readonly<Record<string, number>>;

export interface ProcessOptions<Params = RuleParameters> {
  /** If given, the kind's parameterized rollout rule replaces its default rule wherever it applies. */
  readonly ruleParameters?: Params;
  /** Maximum number of job-machine pairs, or of orders, among the actions of a step. */
  readonly breadth?: number;
}

/** An action by ids: a job and a machine, a vehicle and its next order (null for the depot), or a wait. */
export type ActionDescription =
  | { readonly job: string; readonly machine: string }
  | { readonly vehicle: string; readonly unit: number; readonly order: string | null }
  | Wait;

export const DEFAULT_BREADTH = 12;
/** Maximum number of actions beyond `breadth`, such as the rule's action, waiting, and returning to the depot. */
export const EXTRA_ACTION_COUNT = 3;

/**
 * A Markov decision process over a site, for tree search and learning. It simulates a private copy of a state, with
 * planned durations and given future arrivals. The actions of each step are 0 to `actionCount` - 1, sorted by the
 * kind's rule, so action 0 is the rule's action.
 */
export abstract class DecisionProcess<State extends SiteState<Item, Dispatch>, Item extends Work, Dispatch> {
  /** 0 in a terminal state. */
  actionCount = 0;
  /** Number of items of `future` that have arrived. */
  arrivedCount = 0;
  forecast: Forecast<Item> = NO_FORECAST;
  /** Latest end of the wait action, if there is one. */
  waitUntil = Infinity;
  /** Accumulated cost of the dispatches of this process. */
  protected committedCost = 0;
  /** Cost per unserved work item. It exceeds any saving from not serving the item. */
  penalty = 0;
  /** See `getWeightFactor`. 0 if no action can change the unserved weight other than through the count. */
  weightFactor = 0;
  /** The action for the work most at risk, such as that with the highest weight, or -1. Pruning must keep it. */
  protectedAction = -1;
  /** Penalty for the work whose window has closed since `load`. Included in `committedCost`. */
  private expiredPenalty = 0;
  /** Scratch process for the rollouts of `protectService`. */
  private probe: this | undefined;
  private future: readonly Item[] = [];

  constructor(readonly state: State & { arrive(workItem: Item): void }) {}

  /** The unavoidable cost so far, up to a constant. In a terminal state it is the total cost. */
  abstract get cost(): number;
  /** Returns a new process for the same site, as a target for `fork`. */
  abstract createEmpty(): this;
  /** Applies `action` without advancing time. Returns "more" while a trip is incomplete. */
  abstract commit(action: number): Answer<Dispatch> | "more";
  abstract describeAction(action: number): ActionDescription;
  /** Returns the action for step `stepIndex` of the sequence that yields `answer`, or -1 if there is none. */
  abstract findMatchingAction(answer: Answer<Dispatch>, stepIndex: number): number;
  /** Drops all but the highest-priority waiting work, to bound the time of a rollout. The actions remain valid. */
  abstract truncateQueue(): void;
  /** Returns whether the site's time or capacity limits can leave any of `workItems` unserved. */
  abstract canLoseWork(workItems: readonly Item[]): boolean;
  /** Estimates the number of steps that remain at the current time, which share one budget. */
  abstract estimateChoiceCount(): number;
  /** Returns the typical duration of a work item. Never 0. */
  abstract getTimeScale(): number;
  /** Returns the typical cost difference between two actions. Never 0. */
  abstract getCostScale(): number;
  /** The maximum horizon as a multiple of `getTimeScale()`, and the maximum expected arrivals within it. */
  protected abstract readonly horizonLimits: { readonly span: number; readonly arrivals: number };

  /** Lists the legal actions, and sets `actionCount`. If `isRuleOnly`, only action 0 is required. */
  protected abstract listActions(isRuleOnly: boolean): void;
  protected abstract getNextCompletionTime(): number;
  /** Advances to `time`, and completes the work that has ended by then. */
  protected abstract advanceTo(time: number): void;

  /** Returns the default duration for which arrivals are sampled. */
  getHorizon(): number {
    const { now } = this.state;
    const maxHorizon = this.horizonLimits.span * this.getTimeScale();
    return maxHorizon * Math.min(1, this.horizonLimits.arrivals / this.forecast.expected(now, now + maxHorizon));
  }

  /** Resets the process to a copy of `state`, and lists its actions. `future` must be sorted by `release`. */
  load(state: State, forecast: Forecast<Item>, future: readonly Item[] = []): void {
    this.state.copyFrom(state);
    this.forecast = forecast;
    this.future = future;
    this.arrivedCount = 0;
    this.expiredPenalty = 0;
    const typicalItems = forecast.typical(state.now);
    const isLimited = this.canLoseWork(state.waiting) || this.canLoseWork(typicalItems);
    this.weightFactor = isLimited ? getWeightFactor(state.waiting.concat(typicalItems)) : 0;
    this.listActions(false);
  }

  /** Returns the penalty for leaving all of `workItems` unserved. */
  getPenalty(workItems: readonly Item[]): number {
    const totalWeight = this.weightFactor > 0 ? sum(workItems, ({ weight }) => weight) : 0;
    return this.penalty * (workItems.length + this.weightFactor * totalWeight);
  }

  /** The part of `cost` that is due to unserved work. Valid after `runToEnd`. */
  get unservedPenalty(): number {
    return this.expiredPenalty + this.getPenalty(this.state.waiting);
  }

  /**
   * Returns `action`, unless the rule's rollout on the known work has a lower unserved penalty after `protectedAction`
   * or action 0. A network, or a search with few rollouts, does not reliably detect that difference.
   */
  protectService(action: number): number {
    if (this.protectedAction < 0) return action;
    this.probe ??= this.createEmpty();
    const { probe } = this;
    let bestAction = action;
    let bestPenalty = Infinity;
    for (const candidate of new Set([action, 0, this.protectedAction])) {
      probe.fork(this, []);
      probe.truncateQueue();
      probe.step(candidate, true);
      probe.runToEnd();
      // Requires an improvement of half an item's penalty, so that rounding errors cannot change the action.
      if (probe.unservedPenalty > bestPenalty - this.penalty / 2) continue;
      bestAction = candidate;
      bestPenalty = probe.unservedPenalty;
      if (bestPenalty === this.expiredPenalty) break;
    }
    return bestAction;
  }

  /** Returns whether both processes are in the same state. Subclasses also compare their machines or vehicles. */
  hasSameState({ state }: this): boolean {
    const { now, revision, waiting } = this.state;
    return (
      now === state.now &&
      revision === state.revision &&
      waiting.length === state.waiting.length &&
      waiting.every((workItem, index) => workItem === state.waiting[index])
    );
  }

  /** Copies the state of `other`, with its remaining arrivals or, if given, with `future`. */
  fork(other: this, future?: readonly Item[]): void {
    this.state.copyFrom(other.state);
    this.forecast = other.forecast;
    this.future = future ?? other.future;
    this.arrivedCount = future === undefined ? other.arrivedCount : 0;
    this.actionCount = other.actionCount;
    this.waitUntil = other.waitUntil;
    this.committedCost = other.committedCost;
    this.penalty = other.penalty;
    this.weightFactor = other.weightFactor;
    this.protectedAction = other.protectedAction;
    this.expiredPenalty = other.expiredPenalty;
  }

  /** Applies `action` and advances to the next decision. */
  step(action: number, isRuleOnly = false): void {
    this.commit(action);
    this.advanceToDecision(isRuleOnly);
  }

  /**
   * Advances to `time` without dispatching, then to the rule's next decision. No completion may be due before `time`.
   */
  idleUntil(time: number): void {
    this.advanceTo(time);
    this.advanceToDecision(true);
  }

  /** Steps for as long as there is exactly one legal action. */
  skipForcedActions(): void {
    while (this.actionCount === 1) this.step(0);
  }

  /** Lists the next actions after `commit` has returned "more". */
  refreshActions(): void {
    this.listActions(false);
  }

  /** Applies the rule until a terminal state, and returns the cost. */
  runToEnd(): number {
    while (this.actionCount > 0) this.step(0, true);
    return this.cost;
  }

  /** Advances time until there is a legal action or no event remains. */
  advanceToDecision(isRuleOnly = false): void {
    const { state, future } = this;
    if (this.getNextCompletionTime() <= state.now) this.advanceTo(state.now);
    for (this.listActions(isRuleOnly); this.actionCount === 0; this.listActions(isRuleOnly)) {
      const arrivalTime = this.arrivedCount < future.length ? future[this.arrivedCount].release : Infinity;
      const time = Math.min(arrivalTime, this.getNextCompletionTime(), state.getNextChangeTime(), this.getWakeTime());
      if (time === Infinity) return;
      this.advanceTo(time);
      while (this.arrivedCount < future.length && future[this.arrivedCount].release <= time)
        state.arrive(future[this.arrivedCount++]);
    }
  }

  /** Returns the end of the wait that was selected at the current time, or Infinity. */
  protected abstract getWakeTime(): number;

  protected chargeExpiry(itemCount: number, totalWeight: number): void {
    const penalty = this.penalty * (itemCount + this.weightFactor * totalWeight);
    this.expiredPenalty += penalty;
    this.committedCost += penalty;
  }

  /**
   * Keeps the `maxCount` waiting items with the lowest scores, and `protectedItems`. If `weightFactor` is positive, it
   * also keeps up to `maxCount` items with the highest weights, so that a rollout detects their loss.
   */
  protected retainBestItems(
    maxCount: number,
    getScore: (workItem: Item) => number,
    protectedItems: readonly unknown[],
  ): void {
    const waiting = this.state.waiting as Item[];
    if (waiting.length <= maxCount) return;
    const scores = Float64Array.from(waiting, getScore);
    const threshold = scores.toSorted()[maxCount - 1];
    const weightThreshold =
      this.weightFactor > 0
        ? Float64Array.from(waiting, ({ weight }) => weight).sort()[waiting.length - maxCount]
        : Infinity;
    const isAboveLightest = weightThreshold < Infinity && waiting.some(({ weight }) => weight < weightThreshold);
    let remainingTieCount = isAboveLightest
      ? maxCount - waiting.filter(({ weight }) => weight > weightThreshold).length
      : 0;
    const isHeavy = ({ weight }: Item) =>
      weight > weightThreshold || (weight === weightThreshold && remainingTieCount-- > 0);
    let remainingCount = maxCount;
    copyItems(
      waiting,
      waiting.filter(
        (workItem, index) =>
          (scores[index] <= threshold && remainingCount-- > 0) ||
          isHeavy(workItem) ||
          protectedItems.includes(workItem),
      ),
    );
  }
}

export type AnyDecisionProcess = DecisionProcess<SiteState<Work, object>, Work, object>;
