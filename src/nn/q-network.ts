import type * as tf from "@tensorflow/tfjs-core";
import { type Graph, WAIT_ACTION } from "../graph/graph.js";
import type { Backend } from "./backend.js";
import type { GradientTape } from "./gradient-tape.js";
import { batchGraphs, type GraphBatch } from "./graph-batch.js";
import type { Matrix, RowTerm } from "./kernels.js";
import { Parameters } from "./parameters.js";
import { getQNetworkSlots, type QArchitecture } from "./q-architecture.js";

/** Maps the value of each action of each graph to the gradient of the loss for that value. */
export type LossGradient = (values: readonly Float32Array[]) => Float32Array[];

/**
 * SOLO's graph Q-network: an embedding, graph-network blocks that update the edges, nodes and global vector in
 * sequence, and a decoder. An action's value is decoded from its edge, and that of `WAIT_ACTION` from the global
 * vector. Values are costs: lower is better.
 */
export class QNetwork {
  private readonly parameters: Parameters;

  constructor(
    backend: Backend,
    readonly architecture: QArchitecture,
    weights: Float32Array,
  ) {
    this.parameters = new Parameters(backend, getQNetworkSlots(architecture), weights);
  }

  setWeights(weights: Float32Array): void {
    this.parameters.setWeights(weights);
  }

  /** Returns the value of each action of each graph. */
  async evaluate(graphs: readonly Graph[]): Promise<Float32Array[]> {
    let actions: GraphBatch["actions"] = [];
    const outputs = await this.parameters.evaluate((tape) => {
      const batch = batchGraphs(graphs, this.architecture.layout);
      actions = batch.actions;
      return this.forward(tape, batch);
    });
    return this.computeActionValues(outputs, actions);
  }

  /** Returns the gradient of the loss for all weights, as one flat array. */
  computeGradient(graphs: readonly Graph[], computeLossGradient: LossGradient): Promise<Float32Array> {
    let actions: GraphBatch["actions"] = [];
    return this.parameters.computeGradient(
      (tape) => {
        const batch = batchGraphs(graphs, this.architecture.layout);
        actions = batch.actions;
        tape.retainTensors({ ...batch, actions: [] });
        return this.forward(tape, batch);
      },
      (outputs) =>
        this.computeOutputGradients(computeLossGradient(this.computeActionValues(outputs, actions)), actions, outputs),
    );
  }

  dispose(): void {
    this.parameters.dispose();
  }

  /** Returns two matrices: one value per edge; and per graph the value of waiting and, if dueling, the state value. */
  private forward(tape: GradientTape, batch: GraphBatch): Matrix[] {
    const { sources, targets, edgeGraphIndices, nodeGraphIndices } = batch;
    const [edgeCount, nodeCount, graphCount] = [batch.edges, batch.nodes, batch.globals].map(({ shape }) => shape[0]);
    const projectRows = (rows: Matrix, name: string, sourceIndices?: tf.Tensor1D): RowTerm => ({
      values: tape.applyLinear(rows, this.parameters.matrices[name]),
      sources: sourceIndices,
    });
    const sumWithRelu = (rowCount: number, ...terms: RowTerm[]) => tape.sumRows(terms, rowCount, true);
    const addMatrices = (first: Matrix, second: Matrix) =>
      tape.sumRows([{ values: first }, { values: second }], first.shape[0]);
    let nodes = sumWithRelu(nodeCount, projectRows(batch.nodes, "embed.node"));
    let edges = sumWithRelu(edgeCount, projectRows(batch.edges, "embed.edge"));
    let globals = sumWithRelu(graphCount, projectRows(batch.globals, "embed.global"));

    // Projecting before gathering computes each product once per node, not once per incident edge.
    const computeEdgeUpdate = (block: string) =>
      sumWithRelu(
        edgeCount,
        projectRows(edges, `${block}.edge`),
        projectRows(nodes, `${block}.source`, sources),
        projectRows(nodes, `${block}.target`, targets),
        projectRows(globals, `${block}.global`, edgeGraphIndices),
      );

    for (let pass = 0; pass < this.architecture.passCount; pass++) {
      edges = addMatrices(edges, computeEdgeUpdate(`pass${pass}.edge`));
      const incidentEdgeMeans = tape.sumRows(
        [
          { values: edges, targets: sources, factors: batch.sourceWeights },
          { values: edges, targets, factors: batch.targetWeights },
        ],
        nodeCount,
      );
      const nodePrefix = `pass${pass}.node`;
      const globalTerm = projectRows(globals, `${nodePrefix}.global`, nodeGraphIndices);
      nodes = addMatrices(
        nodes,
        sumWithRelu(
          nodeCount,
          projectRows(nodes, `${nodePrefix}.node`),
          projectRows(incidentEdgeMeans, `${nodePrefix}.edges`),
          globalTerm,
        ),
      );
      const globalPrefix = `pass${pass}.global`;
      const meanEdge = tape.sumRows(
        [{ values: edges, targets: edgeGraphIndices, factors: batch.edgeWeights }],
        graphCount,
      );
      const meanNode = tape.sumRows(
        [{ values: nodes, targets: nodeGraphIndices, factors: batch.nodeWeights }],
        graphCount,
      );
      const inputs = [
        projectRows(globals, `${globalPrefix}.global`),
        projectRows(meanEdge, `${globalPrefix}.edges`),
        projectRows(meanNode, `${globalPrefix}.nodes`),
      ];
      globals = addMatrices(globals, sumWithRelu(graphCount, ...inputs));
    }

    const graphEmbeddings = sumWithRelu(graphCount, projectRows(globals, "decode.global"));
    return [
      projectRows(computeEdgeUpdate("decode.edge"), "head.edge").values,
      projectRows(graphEmbeddings, "head.global").values,
    ];
  }

  private computeActionValues(
    [edges, globals]: readonly Float32Array[],
    actions: GraphBatch["actions"],
  ): Float32Array[] {
    const { isDueling } = this.architecture;
    return actions.map((actionEdges, graphIndex) => {
      const values = actionEdges.map((edge) =>
        edge === WAIT_ACTION ? globals[isDueling ? 2 * graphIndex : graphIndex] : edges[edge],
      );
      const shift = isDueling ? globals[2 * graphIndex + 1] - sumValues(values) / values.length : 0;
      return values.map((value) => value + shift);
    });
  }

  /** Backpropagates `valueGradients` through `computeActionValues` to the network's outputs. */
  private computeOutputGradients(
    valueGradients: readonly Float32Array[],
    actions: GraphBatch["actions"],
    outputs: readonly Float32Array[],
  ) {
    const { isDueling } = this.architecture;
    const [edges, globals] = outputs.map(({ length }) => new Float32Array(length));
    actions.forEach((actionEdges, graphIndex) => {
      const stateValueGradient = isDueling ? sumValues(valueGradients[graphIndex]) : 0;
      if (isDueling) globals[2 * graphIndex + 1] = stateValueGradient;
      actionEdges.forEach((edge, action) => {
        const gradient = valueGradients[graphIndex][action] - stateValueGradient / actionEdges.length;
        if (edge === WAIT_ACTION) globals[isDueling ? 2 * graphIndex : graphIndex] = gradient;
        else edges[edge] = gradient;
      });
    });
    return [edges, globals];
  }
}

const sumValues = (values: Float32Array) => values.reduce((sum, value) => sum + value, 0);
