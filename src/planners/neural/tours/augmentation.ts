import type { ChoiceLayout, EncoderInput, NodeSet } from "../../../graph/choices.js";
import { softsign } from "../features.js";
import type { TourContext } from "./context.js";
import { createDensityTable, type DensityTable } from "./density.js";

/** The features of the published designs: coordinates, demands and remaining capacity. */
export const PLAIN_TOUR_LAYOUT: ChoiceLayout = { node: 7, edge: 0, state: 1, option: 0 };
export const LOCAL_TOUR_LAYOUT: ChoiceLayout = { node: 12, edge: 12, state: 8, option: 12 };

/**
 * A node attends to the depot and to its neighbors of these ranks: all of the nearest, then increasingly sparse ones.
 */
const ATTENDED_RANKS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 17, 21, 26, 33, 42, 55, 72];

/** A TSP or CVRP under one symmetry of the square. */
export class TourAugmentation {
  readonly x: Float64Array;
  readonly y: Float64Array;
  /** For each node, the unit vector pointing away from the depot, or in a TSP from the center of the square. */
  readonly radialX: Float64Array;
  readonly radialY: Float64Array;
  readonly encoderInput: EncoderInput;
  private cachedDensityTable: DensityTable | undefined;

  constructor(
    readonly context: TourContext,
    symmetry: number,
  ) {
    const { x, y } = context.problemData.geometry.applySymmetry(symmetry);
    const [centerX, centerY] = context.isCycle ? [0.5, 0.5] : [x[0], y[0]];
    const getRadius = (node: number) => Math.sqrt((x[node] - centerX) ** 2 + (y[node] - centerY) ** 2) || 1;
    this.x = x;
    this.y = y;
    this.radialX = x.map((value, node) => (value - centerX) / getRadius(node));
    this.radialY = y.map((value, node) => (value - centerY) / getRadius(node));
    this.encoderInput = [context.isLocal ? this.createLocalNodeSet(centerX, centerY) : this.createPlainNodeSet()];
  }

  /** Created at its first use, since rollouts on a GPU do not need it. Undefined unless the network is `local`. */
  get densityTable(): DensityTable | undefined {
    if (this.context.isLocal) this.cachedDensityTable ??= createDensityTable(this.context, this);
    return this.cachedDensityTable;
  }

  private createPlainNodeSet(): NodeSet {
    const { x, y } = this;
    const { problemData, isCycle } = this.context;
    const { nodeCount } = problemData.geometry;
    const nodes = new Float32Array(nodeCount * PLAIN_TOUR_LAYOUT.node);
    // The depot and the customers use disjoint columns, which gives them separate projections.
    for (let node = 0; node < nodeCount; node++) {
      if (node === 0 && !isCycle) nodes.set([1, x[0], y[0]], 4);
      else nodes.set([1, x[node], y[node], isCycle ? 0 : problemData.demands[node]], node * PLAIN_TOUR_LAYOUT.node);
    }
    const neighborIndices = new Int32Array(nodeCount * nodeCount);
    for (let index = 0; index < neighborIndices.length; index++) neighborIndices[index] = index % nodeCount;
    return {
      nodes,
      neighbors: neighborIndices,
      neighborOffsets: new Int32Array(nodeCount + 1).map((_, node) => node * nodeCount),
      edges: new Float32Array(),
    };
  }

  private createLocalNodeSet(centerX: number, centerY: number): NodeSet {
    const { x, y, radialX, radialY } = this;
    const { problemData, isCycle, neighbors } = this.context;
    const { nodeCount, spacing, distances } = problemData.geometry;
    const nodes = new Float32Array(nodeCount * LOCAL_TOUR_LAYOUT.node);
    const rowOffsets = new Int32Array(nodeCount + 1);
    const neighborIndices = new Int32Array(nodeCount * (ATTENDED_RANKS.length + 2));
    const edgeWidth = LOCAL_TOUR_LAYOUT.edge;
    const edges = new Float32Array(neighborIndices.length * edgeWidth);
    let edgeCount = 0;
    const addEdge = (from: number, to: number, rank: number) => {
      const length = distances[from * nodeCount + to] / spacing;
      const scale = 3 / (3 + length) / spacing;
      const deltaX = (x[to] - x[from]) * scale;
      const deltaY = (y[to] - y[from]) * scale;
      const radialOffset = deltaX * radialX[from] + deltaY * radialY[from];
      const tangentialOffset = deltaY * radialX[from] - deltaX * radialY[from];
      const offset = edgeCount * edgeWidth;
      edges[offset] = 1;
      edges[offset + 1] = softsign(length) - 1;
      edges[offset + 2] = radialOffset;
      edges[offset + 3] = tangentialOffset;
      edges[offset + 4] = deltaX;
      edges[offset + 5] = deltaY;
      edges[offset + 6] = Math.abs(tangentialOffset);
      edges[offset + 7] = 2 / (1 + length * length);
      edges[offset + 8] = 2 / (2 + rank);
      edges[offset + 9] = to === 0 && !isCycle ? 1 : 0;
      edges[offset + 10] = isCycle ? 0 : softsign((length + (distances[to] - distances[from]) / spacing) / 2);
      edges[offset + 11] = isCycle ? 0 : softsign(10 * problemData.demands[to]) - 1;
      neighborIndices[edgeCount++] = to;
    };

    for (let node = 0; node < nodeCount; node++) {
      const isDepot = node === 0 && !isCycle;
      const neighborCount = this.context.countNeighbors(node);
      const getNeighborDistanceFeature = (rank: number) =>
        softsign(
          distances[node * nodeCount + neighbors[node * nodeCount + Math.max(0, Math.min(rank, neighborCount - 1))]] /
            spacing,
        ) - 1;
      const [offsetX, offsetY] = [x[node] - centerX, y[node] - centerY];
      const demandFeature = isCycle ? 0 : softsign(10 * problemData.demands[node]) - 1;
      nodes.set(
        [
          1,
          isDepot ? 2 : 0,
          2 * offsetX,
          2 * offsetY,
          3 * Math.sqrt(offsetX * offsetX + offsetY * offsetY) - 1.5,
          radialX[node] / 2,
          radialY[node] / 2,
          2 * demandFeature,
          2 * x[node] - 1,
          2 * y[node] - 1,
          getNeighborDistanceFeature(0),
          getNeighborDistanceFeature(4),
        ],
        node * LOCAL_TOUR_LAYOUT.node,
      );
      if (isDepot) for (let rank = 0; rank < neighborCount; rank++) addEdge(0, neighbors[rank], rank);
      else
        for (const rank of ATTENDED_RANKS)
          if (rank < neighborCount) addEdge(node, neighbors[node * nodeCount + rank], rank);
      if (node > 0 && !isCycle) addEdge(node, 0, nodeCount);
      rowOffsets[node + 1] = edgeCount;
    }
    return {
      nodes,
      neighborOffsets: rowOffsets,
      neighbors: neighborIndices.subarray(0, edgeCount),
      edges: edges.subarray(0, edgeCount * edgeWidth),
    };
  }
}
