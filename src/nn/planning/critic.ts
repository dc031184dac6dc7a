import { type ChoiceLayout, type EncoderInput, getNodeCount } from "../../graph/choices.js";
import type { Backend } from "../backend.js";
import type { Matrix } from "../kernels.js";
import { Parameters } from "../parameters.js";
import { allocateSlots, defineMatrix, defineVector } from "../slots.js";
import { computeGroupMeans, createRowGroups, stackRows } from "./encoder-batch.js";

const WIDTH = 32;

export const getCriticSlots = ({ node: nodeFeatureCount }: ChoiceLayout) =>
  allocateSlots([
    defineMatrix("first", nodeFeatureCount, WIDTH, 2),
    defineMatrix("second", WIDTH, WIDTH, 1.4),
    defineMatrix("whole", WIDTH, WIDTH, 1.4),
    defineVector("whole.bias", WIDTH),
    defineMatrix("out", WIDTH, 1, 0.1),
  ]);

/** A baseline for REINFORCE: estimates the cost per node of the policy's solution from the node features alone. */
export class Critic {
  readonly parameters: Parameters;

  constructor(
    backend: Backend,
    private readonly layout: ChoiceLayout,
    weights: Float32Array,
  ) {
    this.parameters = new Parameters(backend, getCriticSlots(layout), weights);
  }

  /**
   * Returns the estimated total cost of each input, and the gradient of half the squared error of the per-node `costs`.
   */
  async computeGradient(inputs: readonly EncoderInput[], costs: readonly number[]) {
    const { parameters, layout } = this;
    const nodeCounts = inputs.map(([nodeSet]) => getNodeCount(nodeSet));
    let estimates: number[] = [];
    const gradient = await parameters.computeGradient(
      (tape) => {
        const projectRows = (rows: Matrix, name: string) => ({
          values: tape.applyLinear(rows, parameters.matrices[name]),
        });
        let nodes = stackRows(
          tape,
          inputs.map(([nodeSet]) => nodeSet.nodes),
          layout.node,
        );
        for (const name of ["first", "second"]) nodes = tape.sumRows([projectRows(nodes, name)], nodes.shape[0], true);
        const meanTerm = projectRows(computeGroupMeans(tape, nodes, createRowGroups(tape, nodeCounts)), "whole");
        const graphEmbeddings = tape.sumRows(
          [meanTerm, tape.broadcastBias(parameters.matrices["whole.bias"], nodeCounts.length)],
          nodeCounts.length,
          true,
        );
        return [projectRows(graphEmbeddings, "out").values];
      },
      ([outputs]) => {
        estimates = nodeCounts.map((nodeCount, index) => nodeCount * outputs[index]);
        return [outputs.map((output, index) => output - costs[index] / nodeCounts[index])];
      },
    );
    return { estimates, gradient };
  }
}
