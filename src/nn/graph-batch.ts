import * as tf from "@tensorflow/tfjs-core";
import { sum } from "../core/lists.js";
import { type FeatureLayout, type Graph, unpackGraph, WAIT_ACTION } from "../graph/graph.js";
import type { Matrix } from "./kernels.js";

/** The disjoint union of several graphs, so that graphs of different sizes share a forward pass without padding. */
export interface GraphBatch {
  readonly nodes: Matrix;
  readonly edges: Matrix;
  /** Global features, one row per graph. The last column is all ones and provides the bias of every layer. */
  readonly globals: Matrix;
  /** The source node, target node and graph index of each edge, and the graph index of each node. */
  readonly sources: tf.Tensor1D;
  readonly targets: tf.Tensor1D;
  readonly edgeGraphIndices: tf.Tensor1D;
  readonly nodeGraphIndices: tf.Tensor1D;
  /**
   * Weights for mean aggregation: 1 / the size of the group (source node, target node or graph) of each edge or node.
   */
  readonly sourceWeights: tf.Tensor1D;
  readonly targetWeights: tf.Tensor1D;
  readonly edgeWeights: tf.Tensor1D;
  readonly nodeWeights: tf.Tensor1D;
  /** For each graph and action, the index of its edge in the batch, or `WAIT_ACTION`. */
  readonly actions: readonly Float32Array[];
}

export function batchGraphs(graphs: readonly Graph[], layout: FeatureLayout): GraphBatch {
  const graphArrays = graphs.map((graph) => unpackGraph(graph, layout));
  const nodeCount = sum(graphArrays, ({ nodes }) => nodes.length) / layout.node;
  const edgeCount = sum(graphArrays, ({ sources }) => sources.length);
  const nodes = new Float32Array(nodeCount * layout.node);
  const edges = new Float32Array(edgeCount * layout.edge);
  const globals = new Float32Array(graphs.length * (layout.global + 1)).fill(1);
  const [sources, targets, edgeGraphIndices] = [0, 1, 2].map(() => new Int32Array(edgeCount));
  const nodeGraphIndices = new Int32Array(nodeCount);

  let firstNode = 0;
  let firstEdge = 0;
  const actions = graphArrays.map((graph, index) => {
    nodes.set(graph.nodes, firstNode * layout.node);
    edges.set(graph.edges, firstEdge * layout.edge);
    globals.set(graph.global, index * (layout.global + 1));
    for (let edge = 0; edge < graph.sources.length; edge++) {
      sources[firstEdge + edge] = firstNode + graph.sources[edge];
      targets[firstEdge + edge] = firstNode + graph.targets[edge];
    }
    const actionEdges = graph.actions.map((edge) => (edge === WAIT_ACTION ? WAIT_ACTION : firstEdge + edge));
    edgeGraphIndices.fill(index, firstEdge, firstEdge + graph.sources.length);
    nodeGraphIndices.fill(index, firstNode, firstNode + graph.nodes.length / layout.node);
    firstEdge += graph.sources.length;
    firstNode += graph.nodes.length / layout.node;
    return actionEdges;
  });

  return {
    nodes: createTensor(nodes, nodeCount, layout.node),
    edges: createTensor(edges, edgeCount, layout.edge),
    globals: createTensor(globals, graphs.length, layout.global + 1),
    sources: createTensor(sources, edgeCount),
    targets: createTensor(targets, edgeCount),
    edgeGraphIndices: createTensor(edgeGraphIndices, edgeCount),
    nodeGraphIndices: createTensor(nodeGraphIndices, nodeCount),
    sourceWeights: computeMeanWeights(sources, nodeCount),
    targetWeights: computeMeanWeights(targets, nodeCount),
    edgeWeights: computeMeanWeights(edgeGraphIndices, graphs.length),
    nodeWeights: computeMeanWeights(nodeGraphIndices, graphs.length),
    actions,
  };
}

function createTensor<Tensor extends tf.Tensor>(values: Float32Array | Int32Array, ...shape: number[]): Tensor {
  return tf.engine().makeTensor(values, shape, values instanceof Int32Array ? "int32" : "float32") as Tensor;
}

function computeMeanWeights(groupIndices: Int32Array, groupCount: number): tf.Tensor1D {
  const groupSizes = new Int32Array(groupCount);
  const weights = new Float32Array(groupIndices.length);
  for (let index = 0; index < groupIndices.length; index++) groupSizes[groupIndices[index]]++;
  for (let index = 0; index < groupIndices.length; index++) weights[index] = 1 / groupSizes[groupIndices[index]];
  return createTensor(weights, groupIndices.length);
}
