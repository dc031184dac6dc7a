import type { Budget } from "../../core/budget.js";
import type { AnyDecisionProcess } from "../../core/decision-process.js";
import { argmin, minBy, range } from "../../core/lists.js";
import type { Random } from "../../core/random.js";
import {
  DEFAULT_TOP_K,
  type Heuristic,
  type MctsSettings,
  type TreeSearch,
  WORK_UNITS_PER_EVALUATION,
} from "./contracts.js";

/** In units of the cost scale. The paper specifies no value. */
const EXPLORATION_CONSTANT = 2;

interface Edge {
  readonly action: number;
  visitCount: number;
  meanCost: number;
  child?: UcbNode;
}

interface UcbNode {
  visitCount: number;
  readonly edges: readonly Edge[];
}

/**
 * The search of the SOLO paper. Each rollout samples a new future, descends by UCB among the top-ranked actions, adds
 * one node, and follows the heuristic to the end. Selects the action with the lowest mean cost and discards the tree.
 */
export class PlainUcb implements TreeSearch {
  private readonly rollout: AnyDecisionProcess;

  constructor(
    prototype: AnyDecisionProcess,
    private readonly settings: MctsSettings,
    private readonly heuristic?: Heuristic,
  ) {
    this.rollout = prototype.createEmpty();
  }

  async selectAction(decisionProcess: AnyDecisionProcess, budget: Budget, random: Random): Promise<number> {
    const { rollout } = this;
    const { forecast, state } = decisionProcess;
    const { closes } = state.site;
    const horizonEnd =
      state.now + (this.settings.horizon ?? (closes < Infinity ? closes - state.now : decisionProcess.getHorizon()));
    const explorationWeight = EXPLORATION_CONSTANT * (this.settings.exploration ?? 1) * decisionProcess.getCostScale();
    const root = await this.createNode(decisionProcess, budget);

    while (!budget.exhausted) {
      rollout.fork(decisionProcess, forecast.sample(state.now, horizonEnd, random));
      const path: [UcbNode, Edge][] = [];
      for (let node: UcbNode | undefined = root; node !== undefined;) {
        const logVisits = Math.log(node.visitCount);
        const edge = minBy(node.edges, ({ visitCount, meanCost }) =>
          visitCount === 0 ? -Infinity : meanCost - explorationWeight * Math.sqrt(logVisits / visitCount),
        ) as Edge;
        path.push([node, edge]);
        rollout.step(edge.action);
        // A state that contains sampled work items never recurs, so it gets no node.
        if (rollout.actionCount === 0 || rollout.arrivedCount > 0) break;
        node = edge.child;
        edge.child ??= await this.createNode(rollout, budget);
      }
      while (this.heuristic !== undefined && rollout.actionCount > 0 && !budget.overdue)
        rollout.step(argmin(await this.evaluateActions(rollout, budget)));
      if (budget.overdue) break;
      const cost = rollout.runToEnd();
      budget.spend(1);
      for (const [node, edge] of path) {
        node.visitCount++;
        edge.meanCost += (cost - edge.meanCost) / ++edge.visitCount;
      }
    }
    const { action } = minBy(root.edges, ({ visitCount, meanCost }) =>
      visitCount === 0 ? Infinity : meanCost,
    ) as Edge;
    return decisionProcess.protectService(action);
  }

  private async createNode(decisionProcess: AnyDecisionProcess, budget: Budget): Promise<UcbNode> {
    const values = await this.evaluateActions(decisionProcess, budget);
    const rankedActions = range(values.length).sort((first, second) => values[first] - values[second]);
    return {
      visitCount: 0,
      edges: rankedActions
        .slice(0, this.settings.topK ?? DEFAULT_TOP_K)
        .map((action) => ({ action, visitCount: 0, meanCost: 0 })),
    };
  }

  private async evaluateActions(decisionProcess: AnyDecisionProcess, budget: Budget): Promise<ArrayLike<number>> {
    if (this.heuristic === undefined || decisionProcess.actionCount === 1) return range(decisionProcess.actionCount);
    budget.spend(WORK_UNITS_PER_EVALUATION);
    return (await this.heuristic([decisionProcess]))[0];
  }
}
