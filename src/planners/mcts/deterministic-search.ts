import type { Budget } from "../../core/budget.js";
import type { Tree, TreeNode } from "./tree.js";

const BATCH_SIZE = 8;
const EXPLORATION_CONSTANT = 6;
/** The value of an unvisited branch, on a scale where the best sibling is 0 and the other visited ones average 1. */
const UNVISITED_VALUE = 0.5;
/** Limits the visits per waiting item, since a small search converges long before a large budget is spent. */
const MAX_VISITS_PER_ITEM = 400;

/**
 * Searches a deterministic process. Any trajectory can be reproduced, so a branch's value is its minimum rollout cost.
 */
export async function runDeterministicSearch(
  tree: Tree,
  root: TreeNode,
  budget: Budget,
  exploration: number,
): Promise<void> {
  const maxVisitCount = root.visitCount + MAX_VISITS_PER_ITEM * (root.decisionProcess.state.waiting.length + 1);
  while (!isSolved(root) && root.visitCount < maxVisitCount && !tree.isFull && !budget.exhausted) {
    const isBlocked = runIteration(tree, root, budget, exploration * EXPLORATION_CONSTANT);
    if (isBlocked || tree.queue.length >= BATCH_SIZE) await tree.flush(budget);
  }
}

/**
 * Runs one rollout, or requests the expansion of one node. Returns true if it reached a node that is already queued.
 */
function runIteration(tree: Tree, root: TreeNode, budget: Budget, explorationWeight: number): boolean {
  for (let node = root; ;) {
    const branch = selectBranch(node, explorationWeight, node === root);
    if (node.bestCosts[branch] === Infinity) {
      const { rollout } = tree;
      rollout.fork(node.decisionProcess);
      rollout.step(node.actions[branch], true);
      const isTerminal = rollout.actionCount === 0;
      backpropagateCost(node, branch, rollout.runToEnd(), isTerminal);
      budget.spend(1);
      return false;
    }
    const child = tree.getOrCreateChild(node, branch);
    const { isQueued } = child;
    const isTerminal = child.decisionProcess.actionCount === 0;
    if (!isTerminal) tree.requestExpansion(child);
    if (child.branchCount === 0) {
      // Count the visit although the expansion is pending, so that the next iteration selects another branch.
      backpropagateCost(node, branch, node.bestCosts[branch], isTerminal);
      return isQueued;
    }
    node = child;
  }
}

function backpropagateCost(leaf: TreeNode, leafBranch: number, cost: number, isTerminal: boolean): void {
  let isBranchSolved = isTerminal;
  let branch = leafBranch;
  for (let node: TreeNode | undefined = leaf; node !== undefined; node = node.parent) {
    node.visitCount++;
    node.branchVisitCounts[branch]++;
    node.bestCosts[branch] = Math.min(node.bestCosts[branch], cost);
    node.solvedFlags[branch] = isBranchSolved;
    isBranchSolved &&= isSolved(node);
    branch = node.branch;
  }
}

function isSolved({ solvedFlags, branchCount }: TreeNode): boolean {
  for (let branch = 0; branch < branchCount; branch++) if (!solvedFlags[branch]) return false;
  return true;
}

/** Normalizes costs among the siblings, so that one exploration constant suits any problem and any depth. */
function selectBranch(
  { branchCount, bestCosts, branchVisitCounts, priorProbabilities, solvedFlags, visitCount }: TreeNode,
  explorationWeight: number,
  shouldVisitAll: boolean,
): number {
  let minCost = Infinity;
  let totalCost = 0;
  let visitedCount = 0;
  for (let branch = 0; branch < branchCount; branch++) {
    if (bestCosts[branch] === Infinity && shouldVisitAll) return branch;
    if (bestCosts[branch] === Infinity) continue;
    minCost = Math.min(minCost, bestCosts[branch]);
    totalCost += bestCosts[branch];
    visitedCount++;
  }
  const costSpread =
    Math.max((totalCost - visitedCount * minCost) / Math.max(1, visitedCount - 1), 1e-9 * Math.abs(minCost)) || 1;
  const explorationScale = explorationWeight * Math.sqrt(visitCount + 1);
  let bestBranch = 0;
  let minBound = Infinity;
  for (let branch = 0; branch < branchCount; branch++) {
    const value = bestCosts[branch] === Infinity ? UNVISITED_VALUE : (bestCosts[branch] - minCost) / costSpread;
    const bound = value - (explorationScale * priorProbabilities[branch]) / (1 + branchVisitCounts[branch]);
    if (solvedFlags[branch] || bound >= minBound) continue;
    bestBranch = branch;
    minBound = bound;
  }
  return bestBranch;
}
