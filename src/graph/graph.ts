/** The feature vector lengths of a problem kind, and a version that is incremented whenever their meaning changes. */
export interface FeatureLayout {
  readonly version: number;
  readonly node: number;
  readonly edge: number;
  readonly global: number;
}

/** Marks the wait action, which has no edge: the network scores it from the whole graph. */
export const WAIT_ACTION = -1;

/** An encoded state, packed into one array that is cheap to store, compare and send to a thread. See `unpackGraph`. */
export type Graph = Float32Array;

/** Features are in row-major order, dimensionless and independent of the scenario's scale. */
export interface GraphParts {
  readonly global: Float32Array;
  readonly nodes: Float32Array;
  readonly edges: Float32Array;
  /** By edge: the node index of its machine or vehicle, and that of its job, order or depot. */
  readonly sources: Float32Array;
  readonly targets: Float32Array;
  /** By action of the decision process: its edge index, or `WAIT_ACTION`. */
  readonly actions: Float32Array;
}

/** The header holds the node count and the edge count. */
const HEADER_LENGTH = 2;

/** Returns views into `graph`; nothing is copied. */
export function unpackGraph(graph: Graph, layout: FeatureLayout): GraphParts {
  const [nodeCount, edgeCount] = graph;
  let readOffset = HEADER_LENGTH;
  const readSlice = (length: number) => {
    readOffset += length;
    return graph.subarray(readOffset - length, readOffset);
  };
  return {
    global: readSlice(layout.global),
    nodes: readSlice(nodeCount * layout.node),
    edges: readSlice(edgeCount * layout.edge),
    sources: readSlice(edgeCount),
    targets: readSlice(edgeCount),
    actions: graph.subarray(readOffset),
  };
}

/** Encodes the current choice of a decision process as a graph. */
export interface Encoder<Source> {
  readonly layout: FeatureLayout;
  encode(decisionProcess: Source): Graph;
}

/** Returns the symmetric logarithm of `value` clamped to ±1000: near the identity at 0, and bounded for outliers. */
export function symlog(value: number): number {
  return Math.sign(value) * Math.log1p(Math.min(Math.abs(value), 1000));
}

export const toFlag = (condition: boolean) => (condition ? 1 : 0);

export class GraphBuilder {
  private readonly nodes: { readonly offset: number; readonly features: readonly number[] }[] = [];
  private readonly edges: (readonly number[])[] = [];
  private readonly sources: number[] = [];
  private readonly targets: number[] = [];

  constructor(private readonly layout: FeatureLayout) {}

  /** Adds a node whose `features` start at column `offset`, with 0 in the other columns, and returns its index. */
  addNode(offset: number, features: readonly number[]): number {
    return this.nodes.push({ offset, features }) - 1;
  }

  /** Adds an edge between two node indices, and returns its index. Missing trailing features are 0. */
  addEdge(source: number, target: number, features: readonly number[]): number {
    this.sources.push(source);
    this.targets.push(target);
    return this.edges.push(features) - 1;
  }

  build(globalFeatures: readonly number[], actions: readonly number[]): Graph {
    const { layout, nodes, edges } = this;
    const size =
      HEADER_LENGTH + layout.global + nodes.length * layout.node + edges.length * (layout.edge + 2) + actions.length;
    const graph = new Float32Array(size);
    let writeOffset = 0;
    const writeValues = (values: readonly number[], stride = values.length, offset = 0) => {
      // NaN, such as the difference of two infinite times, is stored as 0.
      for (let index = 0; index < values.length; index++) graph[writeOffset + offset + index] = values[index] || 0;
      writeOffset += stride;
    };
    writeValues([nodes.length, edges.length]);
    writeValues(globalFeatures, layout.global);
    for (const { offset, features } of nodes) writeValues(features, layout.node, offset);
    for (const features of edges) writeValues(features, layout.edge);
    for (const indices of [this.sources, this.targets, actions]) writeValues(indices);
    return graph;
  }
}
