import type { Budget } from "../../core/budget.js";
import type { AnyDecisionProcess } from "../../core/decision-process.js";
import { TopK } from "../../core/lists.js";
import { type Heuristic, WORK_UNITS_PER_EVALUATION } from "./contracts.js";
import { Race } from "./race.js";

/** Bounds the tree's memory, in waiting items over all nodes. Each node's fixed overhead counts as `ITEMS_PER_NODE`. */
const MAX_ITEMS = 2 ** 23;
const ITEMS_PER_NODE = 200;
/** The standard error of the heuristic between actions of similar cost, in units of the cost scale. */
const HEURISTIC_ERROR = 0.12;
/** Caps the prior: out of distribution the heuristic may be confidently wrong, and a few rollouts must override it. */
const MAX_PRIOR_GAP = 0.4;
/** Prior probabilities are a softmax of the negated heuristic costs at this temperature, mixed with a uniform prior. */
const PRIOR_TEMPERATURE = 0.3;
const UNIFORM_PRIOR_WEIGHT = 0.15;

/** A choice that is reached if no sampled work item arrives before it. A branch is an action that survived pruning. */
export class TreeNode {
  parent: TreeNode | undefined;
  /** The index of this node among the branches of `parent`. */
  branch = 0;
  /** 0 until the node is expanded. */
  branchCount = 0;
  isQueued = false;
  visitCount = 0;
  /** By branch, best first: the action, its heuristic cost above the best, and its prior probability. */
  readonly actions: number[] = [];
  readonly priorCosts: number[] = [];
  readonly priorProbabilities: number[] = [];
  readonly children: (TreeNode | undefined)[] = [];
  /** For the deterministic search, by branch: the visit count, the minimum cost, and whether it is fully explored. */
  readonly branchVisitCounts: number[] = [];
  readonly bestCosts: number[] = [];
  readonly solvedFlags: boolean[] = [];
  /** For the deterministic search: the cost of the rule's rollout from this node, or Infinity if not yet known. */
  ruleCost = Infinity;
  /** For the stochastic search. Valid only while `isRacing`. */
  race: Race | undefined;
  isRacing = false;

  constructor(readonly decisionProcess: AnyDecisionProcess) {}
}

/** Allocates, expands and recycles nodes. Each node stores its state, so a descent replays no actions. */
export class Tree {
  /** The scratch decision process for rollouts. */
  readonly rollout: AnyDecisionProcess;
  /** The nodes that the next `flush` evaluates and expands in one batch. */
  readonly queue: TreeNode[] = [];
  private readonly freeNodes: TreeNode[] = [];
  private readonly topActions: TopK;
  private nodeCount = 0;
  private lastWaitingCount = 0;

  constructor(
    prototype: AnyDecisionProcess,
    private readonly topK: number,
    private readonly heuristic: Heuristic | undefined,
  ) {
    this.rollout = prototype.createEmpty();
    this.topActions = new TopK(topK);
  }

  get isFull(): boolean {
    return this.nodeCount * (this.lastWaitingCount + ITEMS_PER_NODE) > MAX_ITEMS;
  }

  acquireNode(decisionProcess: AnyDecisionProcess): TreeNode {
    const node = this.freeNodes.pop() ?? new TreeNode(decisionProcess.createEmpty());
    this.nodeCount++;
    this.lastWaitingCount = decisionProcess.state.waiting.length;
    node.decisionProcess.fork(decisionProcess);
    node.parent = undefined;
    node.branchCount = node.visitCount = 0;
    node.isQueued = node.isRacing = false;
    node.ruleCost = Infinity;
    return node;
  }

  getOrCreateChild(node: TreeNode, branch: number): TreeNode {
    let child = node.children[branch];
    if (child === undefined) {
      child = this.acquireNode(node.decisionProcess);
      child.decisionProcess.step(node.actions[branch]);
      child.decisionProcess.skipForcedActions();
      child.parent = node;
      child.branch = branch;
      child.ruleCost = node.bestCosts[branch];
      node.children[branch] = child;
    }
    return child;
  }

  /** Recycles the subtree of `node`, except the subtree of `retainedNode`. */
  releaseSubtree(node: TreeNode | undefined, retainedNode?: TreeNode): void {
    if (node === undefined || node === retainedNode) return;
    for (let branch = 0; branch < node.branchCount; branch++) this.releaseSubtree(node.children[branch], retainedNode);
    this.freeNodes.push(node);
    this.nodeCount--;
  }

  /** Without a heuristic, expands `node` immediately in the rule's order. With one, queues it for the next `flush`. */
  requestExpansion(node: TreeNode): void {
    if (node.branchCount > 0 || node.isQueued) return;
    if (this.heuristic === undefined) this.expandNode(node);
    else {
      node.isQueued = true;
      this.queue.push(node);
    }
  }

  async flush(budget: Budget): Promise<void> {
    const { queue, heuristic } = this;
    if (queue.length === 0 || heuristic === undefined) return;
    const values = await heuristic(queue.map(({ decisionProcess }) => decisionProcess));
    budget.spend(WORK_UNITS_PER_EVALUATION * queue.length);
    for (const [index, node] of queue.entries()) this.expandNode(node, values[index]);
    this.clearQueue();
  }

  clearQueue(): void {
    for (const node of this.queue) node.isQueued = false;
    this.queue.length = 0;
  }

  getOrStartRace(node: TreeNode): Race {
    node.race ??= new Race(this.topK + 2);
    if (!node.isRacing)
      node.race.start(
        node.branchCount,
        this.heuristic && node.priorCosts,
        HEURISTIC_ERROR * node.decisionProcess.getCostScale(),
      );
    node.isRacing = true;
    return node.race;
  }

  private expandNode(node: TreeNode, values?: Float32Array): void {
    const { topActions } = this;
    const { decisionProcess, actions, priorProbabilities } = node;
    topActions.size = 0;
    for (let action = 0; action < decisionProcess.actionCount; action++)
      topActions.insert(action, values?.[action] ?? action);
    for (let branch = 0; branch < topActions.size; branch++) actions[branch] = topActions.items[branch];
    actions.length = topActions.size;
    // Never prune the rule's action, so that the best trajectory found so far stays reachable in the tree.
    if (!actions.includes(0)) actions.push(0);
    if (decisionProcess.protectedAction >= 0 && !actions.includes(decisionProcess.protectedAction))
      actions.push(decisionProcess.protectedAction);
    node.branchCount = actions.length;

    const scale = values === undefined ? 0 : decisionProcess.getCostScale();
    let total = 0;
    for (let branch = 0; branch < node.branchCount; branch++) {
      const gap = values === undefined ? 0 : values[actions[branch]] - values[actions[0]];
      const hasRuleCost = actions[branch] === 0 && node.ruleCost < Infinity;
      node.priorCosts[branch] = Math.min(gap, MAX_PRIOR_GAP) * scale;
      priorProbabilities[branch] = values === undefined ? 1 / (1 + branch) : Math.exp(-gap / PRIOR_TEMPERATURE);
      total += priorProbabilities[branch];
      node.children[branch] = undefined;
      node.branchVisitCounts[branch] = Number(hasRuleCost);
      node.bestCosts[branch] = hasRuleCost ? node.ruleCost : Infinity;
      node.solvedFlags[branch] = false;
    }
    for (let branch = 0; branch < node.branchCount; branch++)
      priorProbabilities[branch] =
        ((1 - UNIFORM_PRIOR_WEIGHT) * priorProbabilities[branch]) / total + UNIFORM_PRIOR_WEIGHT / node.branchCount;
  }
}
