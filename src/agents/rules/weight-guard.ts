import type { SiteState, Work } from "../../core/contracts.js";
import { sum } from "../../core/lists.js";
import { Random } from "../../core/random.js";
import { compareService, compareWeights, type RankingKey } from "../../core/ranking.js";
import type { WorkQueue } from "../../core/work-queue.js";

/** A queue of n items is evaluated again after n² / this many revisions, but no fewer than 1 and no more than n / 4. */
const EVALUATION_DIVISOR = 8192;
/** Maximum queue length for `createFilteredRule`, which copies the queue at each decision. */
const MAX_FILTERED_QUEUE_LENGTH = 1000;

/** A synchronous non-delay policy: it returns undefined only if it has no dispatch. */
export type Rule<State, Dispatch> = (state: State, random: Random) => Dispatch | undefined;

type QueueState<Item extends Work, Dispatch> = SiteState<Item, Dispatch> & { readonly queue: WorkQueue<Item> };

/** The extreme weights of the served and the unserved work in a rollout of the base rule. */
export interface WeightThresholds {
  readonly minServedWeight: number;
  readonly maxUnservedWeight: number;
}

/** The kind-specific operations that `WeightGuard` needs. */
export interface GuardAdapter<State, Item extends Work, Dispatch> {
  /** Returns false only if the order of dispatches cannot affect which work is served. Takes constant time. */
  hasLimits(state: State): boolean;
  /** Tests a sufficient condition for any rule to serve all waiting work. Cheaper than a rollout. */
  hasSufficientCapacity(state: State): boolean;
  /** Returns rules that prioritize work by weight. */
  createAlternatives(weights: WeightThresholds, queueLength: number): Rule<State, Dispatch>[];
  getWorkItems(dispatch: Dispatch): readonly Item[];
  /** Translates a dispatch for a copy of `state` to `state` itself. */
  rebindDispatch(dispatch: Dispatch, state: State): Dispatch;
  /** Completes all work whose expected end is at or before `state.now`, and returns the next completion time. */
  completeDueWork(state: State): number;
}

interface RolloutOutcome<Item> extends Omit<RankingKey, "cost"> {
  readonly unservedItems: ReadonlySet<Item>;
}

/**
 * Prevents a rule from serving low-weight work at the expense of high-weight work. If weights differ and capacity is
 * limited, it rolls out the base rule on the waiting work. An alternative rule replaces the base rule only if its
 * rollout has a lower unserved weight.
 */
export class WeightGuard<State extends QueueState<Item, Dispatch>, Item extends Work, Dispatch> {
  private readonly baseRule: Rule<State, Dispatch>;
  private activeRule: Rule<State, Dispatch>;
  private evaluatedRevision = -Infinity;

  constructor(
    private readonly adapter: GuardAdapter<State, Item, Dispatch>,
    private readonly createRule: () => Rule<State, Dispatch>,
  ) {
    this.baseRule = createRule();
    this.activeRule = this.baseRule;
  }

  decide(state: State, random: Random): Dispatch | undefined {
    state.queue.allowsIndexing = true;
    if (!this.adapter.hasLimits(state)) return this.baseRule(state, random);
    const { length } = state.queue;
    const interval = Math.max(1, Math.min(length ** 2 / EVALUATION_DIVISOR, length / 4));
    if (Math.abs(state.revision - this.evaluatedRevision) >= interval) {
      this.evaluatedRevision = state.revision;
      this.activeRule = this.selectRule(state, random);
    }
    return this.activeRule(state, random);
  }

  private selectRule(state: State, random: Random): Rule<State, Dispatch> {
    const { adapter, baseRule, createRule } = this;
    const { waiting } = state;
    if (waiting.every(({ weight }) => weight === waiting[0].weight) || adapter.hasSufficientCapacity(state))
      return baseRule;
    const baseOutcome = this.runRollout(state, createRule(), random);
    if (baseOutcome.unservedWeight === 0) return baseRule;
    let minServedWeight = Infinity;
    let maxUnservedWeight = -Infinity;
    for (const workItem of waiting) {
      if (baseOutcome.unservedItems.has(workItem)) maxUnservedWeight = Math.max(maxUnservedWeight, workItem.weight);
      else minServedWeight = Math.min(minServedWeight, workItem.weight);
    }

    let bestCandidate = { rule: baseRule, outcome: baseOutcome };
    for (const rule of adapter.createAlternatives({ minServedWeight, maxUnservedWeight }, waiting.length)) {
      const outcome = this.runRollout(state, rule, random);
      if (compareService(outcome, bestCandidate.outcome) < 0) bestCandidate = { rule, outcome };
    }
    if (compareWeights(bestCandidate.outcome.unservedWeight, baseOutcome.unservedWeight) === 0) return baseRule;
    if (waiting.length > MAX_FILTERED_QUEUE_LENGTH) return bestCandidate.rule;
    // The user selected the base rule, so it determines the order if it can serve the same work.
    const createCandidateRule = () =>
      this.createFilteredRule(state, bestCandidate.outcome.unservedItems, bestCandidate.rule);
    return compareService(this.runRollout(state, createCandidateRule(), random), bestCandidate.outcome) <= 0
      ? createCandidateRule()
      : bestCandidate.rule;
  }

  /** Returns the base rule restricted to work outside `deferredItems`. `fallback` decides when that has no dispatch. */
  private createFilteredRule(
    initialState: State,
    deferredItems: ReadonlySet<Item>,
    fallback: Rule<State, Dispatch>,
  ): Rule<State, Dispatch> {
    const rule = this.createRule();
    const filteredState = initialState.copy();
    return (state, random) => {
      filteredState.copyFrom(state).queue.removeAll(state.waiting.filter((workItem) => deferredItems.has(workItem)));
      const dispatch = rule(filteredState, random);
      return dispatch === undefined ? fallback(state, random) : this.adapter.rebindDispatch(dispatch, state);
    };
  }

  /** Runs `rule` on a copy of `initialState`, with planned durations, no arrivals, and a copy of `random`. */
  private runRollout(initialState: State, rule: Rule<State, Dispatch>, random: Random): RolloutOutcome<Item> {
    const state = initialState.copy();
    state.queue.allowsIndexing = true;
    const randomCopy = Object.assign(new Random(0), random);
    const unservedItems = new Set(state.waiting);
    while (state.queue.length > 0) {
      const nextCompletion = this.adapter.completeDueWork(state);
      const dispatch = state.needsDecision() ? (rule(state, randomCopy) ?? state.getForcedDispatch()) : undefined;
      if (dispatch !== undefined) {
        state.dispatch(dispatch);
        for (const workItem of this.adapter.getWorkItems(dispatch)) unservedItems.delete(workItem);
        continue;
      }
      const time = Math.min(nextCompletion, state.getNextChangeTime());
      if (time === Infinity) break;
      state.advanceTo(time);
    }
    return {
      unservedItems,
      unservedWeight: sum([...unservedItems], ({ weight }) => weight),
      unservedCount: unservedItems.size,
    };
  }
}
