import { isWait, type PolicyContext, type Work } from "../core/contracts.js";
import { type AnyDecisionProcess, DEFAULT_BREADTH } from "../core/decision-process.js";
import { argmin } from "../core/lists.js";
import type { MctsSettings } from "../planners/mcts/contracts.js";
import { Mcts } from "../planners/mcts/mcts.js";
import { PlainUcb } from "../planners/mcts/plain-ucb.js";
import type { AnyDomain, AnyPolicy, AnyState } from "./domains.js";
import type { Evaluator } from "./evaluator.js";

/**
 * Returns a policy that commits actions in `decisionProcess` until they form one answer. `chooseAction` is called only
 * if there are at least two actions.
 */
export function createStepwisePolicy(
  domain: AnyDomain,
  decisionProcess: AnyDecisionProcess,
  chooseAction: (context: PolicyContext<Work>) => Promise<number>,
): AnyPolicy {
  return async (state, context) => {
    decisionProcess.load(state, context.forecast);
    while (decisionProcess.actionCount > 0) {
      const answer = decisionProcess.commit(decisionProcess.actionCount === 1 ? 0 : await chooseAction(context));
      if (answer === undefined || (answer !== "more" && isWait(answer))) return answer;
      if (answer !== "more") return domain.resolveInstruction(state, domain.toInstruction(answer));
      decisionProcess.refreshActions();
    }
    return undefined;
  };
}

export function createQNetworkPolicy(
  domain: AnyDomain,
  initialState: AnyState,
  { heuristic, ruleParameters }: Evaluator,
): AnyPolicy {
  const decisionProcess = domain.createProcess(initialState, { ruleParameters });
  return createStepwisePolicy(domain, decisionProcess, async () =>
    decisionProcess.protectService(argmin((await heuristic([decisionProcess]))[0])),
  );
}

/** Returns the policy `solo` if `evaluator` is given, otherwise `mcts`. */
export function createTreeSearchPolicy(
  domain: AnyDomain,
  initialState: AnyState,
  settings: MctsSettings,
  evaluator?: Partial<Evaluator>,
): AnyPolicy {
  const decisionProcess = domain.createProcess(initialState, {
    ruleParameters: evaluator?.ruleParameters,
    breadth: Math.max(DEFAULT_BREADTH, settings.topK ?? 0),
  });
  const search = new (settings.tree === "plain" ? PlainUcb : Mcts)(decisionProcess, settings, evaluator?.heuristic);
  const ruleName = evaluator?.ruleParameters === undefined ? "plain-rule" : "fitted-rule";
  let choiceCount = 0;
  let searchCount = 0;
  const policy = createStepwisePolicy(domain, decisionProcess, ({ budget, random }) => {
    choiceCount++;
    if (!budget.exhausted) searchCount++;
    return search.selectAction(
      decisionProcess,
      budget.share(0.95 / Math.max(1, decisionProcess.estimateChoiceCount())),
      random,
    );
  });
  return async (state, context) => {
    choiceCount = searchCount = 0;
    const answer = await policy(state, context);
    // With its budget exhausted, the search returns the rule's action.
    if (choiceCount > 0 && searchCount === 0) context.reportDelegate(ruleName);
    return answer;
  };
}
