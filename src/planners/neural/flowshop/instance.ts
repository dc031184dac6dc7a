import { range } from "../../../core/lists.js";
import { Random } from "../../../core/random.js";
import type { ChoiceLayout, NodeSet } from "../../../graph/choices.js";
import type { Sequences } from "../../../problems/flowshop/shop.js";
import type { Augmentation, ImitationInstance, Solution } from "../contracts.js";
import { softsign } from "../features.js";
import { FlowshopContext } from "./context.js";
import { PollingSolution } from "./polling.js";

const ONE_HOT_SIZE = 16;
const NODE_FEATURE_COUNT = 8;
export const FLOWSHOP_LAYOUT: ChoiceLayout = { node: NODE_FEATURE_COUNT + ONE_HOT_SIZE, edge: 8, state: 8, option: 12 };

/** A flow shop instance for MatNet. An action is a job index, or `jobCount` to leave the polled machine idle. */
export class FlowshopInstance extends FlowshopContext implements ImitationInstance<Sequences> {
  /** The number of polling orders of four machines (4!). */
  readonly startCount = 24;
  /** Each augmentation assigns different random one-hot vectors to the machines. */
  readonly augmentationCount = 128;
  createAugmentation(index: number): Augmentation {
    return {
      encoderInput: [this.createJobNodes(), this.createMachineNodes(new Random(index, "one-hots"))],
      createSolution: (start) => PollingSolution.create(this, start),
    };
  }

  toSequences({ start, actions }: Solution): Sequences {
    const solution = PollingSolution.create(this, start);
    const sequences = range(this.shop.machineCount).map((): number[] => []);
    for (const action of actions) {
      if (action < this.shop.jobCount) sequences[solution.machine].push(action);
      solution.takeAction(action);
    }
    return sequences;
  }

  createDemonstration(sequences: Sequences, _: number, random: Random) {
    const solution = PollingSolution.create(this, random.below(this.startCount));
    const nextIndices = sequences.map(() => 0);
    while (!solution.isDone) {
      const { machine } = solution;
      const job = sequences[machine][nextIndices[machine]];
      const canStart = job !== undefined && solution.isReady(job, machine);
      if (canStart) nextIndices[machine]++;
      solution.takeAction(canStart ? job : this.shop.jobCount);
    }
    return solution;
  }

  private createJobNodes(): NodeSet {
    const { jobCount, stageCount, minTimes, machineCount } = this.shop;
    const nodeSet = this.createNodeSet(jobCount + 1, machineCount, (job, machine) => [job, machine]);
    const scaleTime = (value: number) => softsign(value / this.timeUnit) - 0.75;
    for (let job = 0; job < jobCount; job++) {
      const [firstTime, lastTime] = [minTimes[job * stageCount], minTimes[(job + 1) * stageCount - 1]];
      nodeSet.nodes.set(
        [
          1,
          0,
          scaleTime(firstTime),
          scaleTime(lastTime),
          scaleTime((firstTime + this.tailTimes[job * stageCount]) / stageCount),
        ],
        job * FLOWSHOP_LAYOUT.node,
      );
    }
    // The extra node, at index `jobCount`, is the learned embedding of the skip action.
    nodeSet.nodes[jobCount * FLOWSHOP_LAYOUT.node + 1] = 1;
    return nodeSet;
  }

  private createMachineNodes(random: Random): NodeSet {
    const { jobCount, machineCount, stageCount, stageByMachine, stageOffsets } = this.shop;
    const nodeSet = this.createNodeSet(machineCount, jobCount, (machine, job) => [job, machine]);
    let unusedOneHots: number[] = [];
    for (let machine = 0; machine < machineCount; machine++) {
      const stage = stageByMachine[machine];
      const stageMachineCount = stageOffsets[stage + 1] - stageOffsets[stage];
      if (unusedOneHots.length === 0) unusedOneHots = range(ONE_HOT_SIZE);
      const offset = machine * FLOWSHOP_LAYOUT.node;
      nodeSet.nodes.set(
        [1, +(stage === 0), +(stage === stageCount - 1), stage / stageCount, 2 / stageMachineCount],
        offset,
      );
      nodeSet.nodes[offset + NODE_FEATURE_COUNT + unusedOneHots.splice(random.below(unusedOneHots.length), 1)[0]] = 1;
    }
    return nodeSet;
  }

  /** Creates a node set in which each of `nodeCount` nodes attends to all `neighborCount` nodes of the other set. */
  private createNodeSet(
    nodeCount: number,
    neighborCount: number,
    getJobAndMachine: (node: number, neighbor: number) => [number, number],
  ): NodeSet {
    const { jobCount, machineCount, stageCount, stageByMachine, times, minTimes } = this.shop;
    const edges = new Float32Array(nodeCount * neighborCount * FLOWSHOP_LAYOUT.edge);
    const neighborIndices = new Int32Array(nodeCount * neighborCount);
    for (let edge = 0; edge < neighborIndices.length; edge++) {
      neighborIndices[edge] = edge % neighborCount;
      const [job, machine] = getJobAndMachine(Math.floor(edge / neighborCount), neighborIndices[edge]);
      const stage = stageByMachine[machine];
      const offset = edge * FLOWSHOP_LAYOUT.edge;
      edges[offset] = 1;
      edges[offset + 1] = +(stage === 0);
      edges[offset + 2] = +(stage === stageCount - 1);
      edges[offset + 3] = stage / stageCount;
      if (job === jobCount) continue;
      const time = Math.min(1e3, times[job * machineCount + machine] / this.timeUnit);
      const regret = Math.max(0, time - minTimes[job * stageCount + stage] / this.timeUnit);
      edges[offset + 4] = 2 * softsign(time) - 2;
      edges[offset + 5] = softsign(2 * regret) - 1;
      edges[offset + 6] = regret < 1e-9 ? 1 : 0;
      edges[offset + 7] = 2 / (1 + time * time) - 0.5;
    }
    return {
      nodes: new Float32Array(nodeCount * FLOWSHOP_LAYOUT.node),
      neighborOffsets: new Int32Array(nodeCount + 1).map((_, node) => node * neighborCount),
      neighbors: neighborIndices,
      edges,
    };
  }
}
