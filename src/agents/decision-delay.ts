import { PolicyError } from "../core/errors.js";
import { Decider } from "./decider.js";
import type { AnyDomain, AnyPolicy, AnyState, Instruction } from "./domains.js";

/**
 * Wraps `policy` so that each decision takes `delay` of simulation time. The policy decides on the state at the start
 * of the delay, and dispatches that are infeasible at its end are dropped. Events during the delay are handled by the
 * next decision.
 */
export function createDelayedPolicy(policy: AnyPolicy, domain: AnyDomain, delay: number): AnyPolicy {
  let instructions: { instruction: Instruction; delegate: string | undefined }[] = [];
  let pendingDecision: { startTime: number; revision: number; wakeAt: number; hasDispatches: boolean } | undefined;
  let lastDelegate: string | undefined;

  return async (state, { forecast, random, budget, reportDelegate }) => {
    // A wait reports its delegate too, because a forced return to the depot after it is attributed to that delegate.
    const createWait = (waitUntil: number) => {
      if (lastDelegate !== undefined) reportDelegate(lastDelegate);
      return { waitUntil };
    };
    if (pendingDecision !== undefined) {
      if (state.now < pendingDecision.startTime + delay) return createWait(pendingDecision.startTime + delay);
      for (let queuedEntry = instructions.shift(); queuedEntry !== undefined; queuedEntry = instructions.shift()) {
        if (!isInstructionFeasible(domain, state, queuedEntry.instruction)) continue;
        if (queuedEntry.delegate !== undefined) reportDelegate(queuedEntry.delegate);
        return domain.resolveInstruction(state, queuedEntry.instruction);
      }
      const { startTime, revision, wakeAt, hasDispatches } = pendingDecision;
      pendingDecision = undefined;
      const isUpToDate =
        state.now === startTime + delay && state.revision === revision && state.lastEventAt <= startTime;
      if (isUpToDate && !hasDispatches && wakeAt > state.now) return createWait(wakeAt);
      // Invalidates the policy's plan, which assumed that its dispatches were applied without delay.
      if (hasDispatches) state.incrementRevision();
    }
    instructions = [];
    const recordDispatch = (dispatch: object, delegate?: string) =>
      instructions.push({ instruction: domain.toInstruction(dispatch), delegate });
    const decider = new Decider(policy, forecast, random, () => budget);
    const wakeAt = await decider.decide(state.copy(), recordDispatch);
    lastDelegate = decider.lastDelegate;
    pendingDecision = {
      startTime: state.now,
      revision: state.revision,
      wakeAt: Math.min(wakeAt, state.getNextChangeTime()),
      hasDispatches: instructions.length > 0,
    };
    return createWait(state.now + delay);
  };
}

function isInstructionFeasible(domain: AnyDomain, state: AnyState, instruction: Instruction): boolean {
  const stateCopy = state.copy();
  try {
    stateCopy.dispatch(domain.resolveInstruction(stateCopy, instruction));
    return true;
  } catch (error) {
    if (error instanceof PolicyError) return false;
    throw error;
  }
}
