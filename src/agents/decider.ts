import { Budget } from "../core/budget.js";
import { type Answer, type Forecast, isWait, type PolicyContext, type Work } from "../core/contracts.js";
import { formatDecimal, PolicyError, quoteValue } from "../core/errors.js";
import type { Random } from "../core/random.js";
import type { AnyPolicy, AnyState } from "./domains.js";

/** Called after each dispatch. `delegate` names the policy that decided it, if the queried policy delegated. */
export type DispatchListener = (dispatch: object, delegate?: string) => void;

/** Queries a policy for all dispatches at one simulation time. Shared by the simulator and the live service. */
export class Decider {
  private readonly context: PolicyContext<Work> & { budget: Budget };
  /** Time of a decision that a zero-duration dispatch interrupted. Resuming at that time reuses the budget. */
  private interruptedAt = Number.NaN;
  private wakeAt = Infinity;
  private delegate: string | undefined;

  /** @param createBudget called at the start of each decision; all policy calls of that decision share the budget. */
  constructor(
    private readonly policy: AnyPolicy,
    forecast: Forecast<Work>,
    random: Random,
    private readonly createBudget: () => Budget,
  ) {
    const reportDelegate = (policyName: string) => {
      this.delegate = policyName;
    };
    this.context = { forecast, random, budget: Budget.fromLimit({ work: 0 }), reportDelegate };
  }

  /** The delegate reported with the last answer, which may have been a wait. */
  get lastDelegate(): string | undefined {
    return this.delegate;
  }

  /**
   * Applies the policy's dispatches to `state`, and returns the time of the next decision if no event occurs earlier.
   * That is `state.now` after a zero-duration dispatch, whose completion must be applied before the next dispatch.
   * Returns a promise only if the policy does, so that synchronous rules pay no microtask overhead.
   */
  decide(state: AnyState, onDispatch: DispatchListener): number | Promise<number> {
    this.delegate = undefined;
    if (!state.needsDecision()) return Infinity;
    if (this.interruptedAt !== state.now) this.context.budget = this.createBudget();
    this.interruptedAt = Number.NaN;
    this.wakeAt = Infinity;
    return this.queryPolicy(state, onDispatch);
  }

  private queryPolicy(state: AnyState, onDispatch: DispatchListener): number | Promise<number> {
    for (;;) {
      this.delegate = undefined;
      const answer = this.policy(state, this.context);
      if (answer instanceof Promise) {
        return answer.then((rawAnswer) =>
          this.applyAnswer(rawAnswer, state, onDispatch) ? this.queryPolicy(state, onDispatch) : this.wakeAt,
        );
      }
      if (!this.applyAnswer(answer, state, onDispatch)) return this.wakeAt;
    }
  }

  /** Applies a dispatch or a wait. Returns whether the policy must be queried again. */
  private applyAnswer(rawAnswer: Answer<object> | null, state: AnyState, onDispatch: DispatchListener): boolean {
    let answer = rawAnswer ?? undefined;
    if (answer !== undefined && typeof answer !== "object") {
      throw new PolicyError(`a policy must return a dispatch, a wait or undefined, not ${quoteValue(answer)}`);
    }
    if (answer === undefined || isWait(answer)) {
      this.wakeAt = answer?.waitUntil ?? Infinity;
      if (!(this.wakeAt > state.now)) {
        throw new PolicyError(
          `waitUntil must be a time after now, ${formatDecimal(state.now)}, not ${quoteValue(this.wakeAt)}`,
        );
      }
      answer = state.getForcedDispatch();
      if (answer === undefined) return false;
    }
    const expectedEnd = state.dispatch(answer);
    onDispatch(answer, this.delegate);
    if (expectedEnd > state.now) return state.needsDecision();
    this.interruptedAt = state.now;
    this.wakeAt = state.now;
    return false;
  }
}
