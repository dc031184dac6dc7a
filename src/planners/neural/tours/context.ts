import type { ProblemData } from "./problem-data.js";

/** The fraction of the change in depot distance that is subtracted from a leg's length when `successors` are ranked. */
const RADIAL_DISCOUNT = 0.5;

/** The data shared by all augmentations and solutions of a TSP or CVRP. */
export class TourContext {
  readonly startCount: number;
  /** Results of `Geometry.rankNeighbors`: `neighbors` by distance, `successors` by distance with `RADIAL_DISCOUNT`. */
  readonly neighbors: Int16Array;
  readonly successors: Int16Array;

  /**
   * @param isCycle whether the problem is a TSP.
   * @param isLocal whether the network uses edge and option features, in which case only near nodes are options.
   */
  constructor(
    readonly problemData: ProblemData,
    readonly isCycle: boolean,
    readonly isLocal: boolean,
  ) {
    const { geometry, pinnedCount } = problemData;
    const { nodeCount, distances } = geometry;
    const getDistance = (from: number, to: number) => distances[from * nodeCount + to];
    this.startCount = isCycle ? nodeCount : nodeCount - 1 - pinnedCount;
    this.neighbors = geometry.rankNeighbors(getDistance, isCycle);
    this.successors =
      isCycle || !isLocal
        ? this.neighbors
        : geometry.rankNeighbors(
            (from, to) => getDistance(from, to) - RADIAL_DISCOUNT * Math.abs(distances[from] - distances[to]),
            false,
          );
  }

  /** Returns the first node to visit for `start`. */
  getStartNode(start: number): number {
    return this.isCycle ? start : start + 1 + this.problemData.pinnedCount;
  }

  /** Returns the number of valid entries in the row of `node` in `neighbors` and `successors`. */
  countNeighbors(node: number): number {
    const { isCycle, problemData } = this;
    return problemData.geometry.nodeCount - (isCycle || node === 0 ? 1 : 2);
  }

  /**
   * Returns the nodes that `start` forces. If there are pinned nodes, the first precedes the start node, which is
   * omitted if their demands exceed the capacity.
   */
  getForcedNodes(start: number): number[] {
    const { pinnedCount, demands, maxLoad } = this.problemData;
    if (start < 0) return [];
    const node = this.getStartNode(start);
    if (pinnedCount === 0) return [node];
    return demands[1] + demands[node] <= maxLoad ? [1, node] : [1];
  }
}
