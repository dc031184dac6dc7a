import type { Budget } from "../../core/budget.js";
import type { Work } from "../../core/contracts.js";
import type { Tree, TreeNode } from "./tree.js";

const MAX_ROUNDS = 4000;
/** The number of sampled futures that must reach a node before it is expanded, and before its branches are raced. */
const MIN_VISITS_TO_EXPAND = 3;
const MIN_VISITS_TO_RACE = 48;
/** A child starts a nested race only if its parent has at most this many survivors, whose differences then matter. */
const MAX_SURVIVORS_FOR_NESTED_RACE = 2;

/**
 * Races the branches of `root` on sampled futures. Each sample descends the tree by the best branch of each node until
 * its first arrival, and the rollout rule continues from there. A node's best branch is selected before the sample is
 * evaluated, so the estimates have no hindsight bias.
 */
export async function runStochasticSearch(
  tree: Tree,
  root: TreeNode,
  budget: Budget,
  sampleFuture: () => readonly Work[],
): Promise<void> {
  const race = tree.getOrStartRace(root);
  for (let round = 0; race.survivors.length > 1 && round < MAX_ROUNDS && !budget.exhausted; round++) {
    if (Number.isNaN(runRound(tree, root, sampleFuture(), budget))) return;
    if (tree.queue.length > 0 && !budget.exhausted) await tree.flush(budget);
  }
}

/** Returns the cost of the branch that was best before this round, or NaN if the deadline has passed. */
function runRound(tree: Tree, node: TreeNode, future: readonly Work[], budget: Budget): number {
  const race = tree.getOrStartRace(node);
  const { survivors, costs, bestCandidate } = race;
  for (const branch of survivors) {
    costs[branch] = budget.overdue
      ? Number.NaN
      : simulateBranch(tree, node, branch, future, budget, survivors.length <= MAX_SURVIVORS_FOR_NESTED_RACE);
    if (Number.isNaN(costs[branch])) return Number.NaN;
  }
  race.endRound();
  return costs[bestCandidate];
}

function simulateBranch(
  tree: Tree,
  node: TreeNode,
  branch: number,
  future: readonly Work[],
  budget: Budget,
  canRace: boolean,
): number {
  const child = tree.isFull ? node.children[branch] : tree.getOrCreateChild(node, branch);
  if (
    child !== undefined &&
    child.decisionProcess.actionCount > 0 &&
    !(future[0]?.release <= child.decisionProcess.state.now)
  ) {
    if (++child.visitCount >= MIN_VISITS_TO_EXPAND) tree.requestExpansion(child);
    if (child.branchCount > 0 && canRace && child.visitCount >= MIN_VISITS_TO_RACE)
      return runRound(tree, child, future, budget);
    if (child.branchCount > 0)
      return simulateBranch(
        tree,
        child,
        child.isRacing ? tree.getOrStartRace(child).bestCandidate : 0,
        future,
        budget,
        false,
      );
  }
  const { rollout } = tree;
  rollout.fork(node.decisionProcess, future);
  rollout.step(node.actions[branch], true);
  budget.spend(1);
  return rollout.runToEnd();
}
