import type { Budget } from "../../core/budget.js";
import type { AnyDecisionProcess } from "../../core/decision-process.js";
import { argmin } from "../../core/lists.js";
import type { Random } from "../../core/random.js";
import { DEFAULT_TOP_K, type Heuristic, type MctsSettings, type TreeSearch } from "./contracts.js";
import { runDeterministicSearch } from "./deterministic-search.js";
import { runStochasticSearch } from "./stochastic-search.js";
import { Tree, type TreeNode } from "./tree.js";

/**
 * Monte Carlo tree search with the decision process's rule as the rollout policy. The heuristic, or else the rule's
 * order, ranks and prunes each node's actions. The subtree of the selected action is reused if the next state matches.
 */
export class Mcts implements TreeSearch {
  /** For each action of the last choice, its cost up to a constant. NaN if the action was not evaluated. */
  costs = new Float64Array();
  private readonly tree: Tree;
  private retainedNode: TreeNode | undefined;
  private wasDeterministic = false;

  constructor(
    prototype: AnyDecisionProcess,
    private readonly settings: MctsSettings,
    heuristic?: Heuristic,
  ) {
    this.tree = new Tree(prototype, settings.topK ?? DEFAULT_TOP_K, heuristic);
  }

  async selectAction(decisionProcess: AnyDecisionProcess, budget: Budget, random: Random): Promise<number> {
    const { tree, settings } = this;
    const { forecast, state } = decisionProcess;
    const horizonEnd = state.now + (settings.horizon ?? decisionProcess.getHorizon());
    const sampleFuture = () => forecast.sample(state.now, horizonEnd, random);
    const hasNoArrivals = forecast.expected(state.now, horizonEnd) === 0;
    const isDeterministic = hasNoArrivals || forecast.isExact === true;
    if (isDeterministic && !hasNoArrivals) this.clearTree();
    const root = this.acquireRoot(decisionProcess, isDeterministic);
    if (isDeterministic && !hasNoArrivals) root.decisionProcess.fork(decisionProcess, sampleFuture());
    root.decisionProcess.truncateQueue();

    if (!budget.exhausted) tree.requestExpansion(root);
    await tree.flush(budget);
    if (root.branchCount > 0 && isDeterministic)
      await runDeterministicSearch(tree, root, budget, settings.exploration ?? 1);
    else if (root.branchCount > 0) await runStochasticSearch(tree, root, budget, sampleFuture);
    tree.clearQueue();

    this.costs = new Float64Array(decisionProcess.actionCount).fill(Number.NaN);
    if (root.branchCount === 0) {
      tree.releaseSubtree(root);
      return decisionProcess.protectService(0);
    }
    const race = isDeterministic ? undefined : tree.getOrStartRace(root);
    for (const [branch, action] of root.actions.entries())
      this.costs[action] =
        race?.getMeanDifference(branch) ?? (root.bestCosts[branch] < Infinity ? root.bestCosts[branch] : Number.NaN);
    const branch = race?.bestCandidate ?? argmin(root.bestCosts.slice(0, root.branchCount));
    // In a deterministic search, a visited branch has an exact cost, which includes the penalty for unserved weight.
    const isExact = isDeterministic && !Number.isNaN(this.costs[decisionProcess.protectedAction]);
    const action = isExact ? root.actions[branch] : decisionProcess.protectService(root.actions[branch]);
    if ((hasNoArrivals || !isDeterministic) && action === root.actions[branch])
      this.retainedNode = root.children[branch];
    this.wasDeterministic = isDeterministic;
    tree.releaseSubtree(root, this.retainedNode);
    return action;
  }

  /** Discards the retained subtree, so that the next search starts from a new root. */
  clearTree(): void {
    this.tree.releaseSubtree(this.retainedNode);
    this.retainedNode = undefined;
  }

  private acquireRoot(decisionProcess: AnyDecisionProcess, isDeterministic: boolean): TreeNode {
    const { retainedNode } = this;
    if (
      retainedNode === undefined ||
      isDeterministic !== this.wasDeterministic ||
      retainedNode.decisionProcess.actionCount < 2 ||
      !retainedNode.decisionProcess.hasSameState(decisionProcess)
    ) {
      this.clearTree();
      return this.tree.acquireNode(decisionProcess);
    }
    // The node's branches use the action indices of its own decision process, so copy that process.
    decisionProcess.fork(retainedNode.decisionProcess);
    this.retainedNode = undefined;
    retainedNode.parent = undefined;
    // The node's race used an earlier horizon end, and futures that are no longer possible.
    retainedNode.isRacing = false;
    return retainedNode;
  }
}
