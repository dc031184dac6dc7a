import { mean, range, sum } from "../../../core/lists.js";
import { projectAroundDepot } from "../../../problems/routing/geometry.js";
import { getLegDistance, type Location, type Travel } from "../../../problems/routing/travel.js";

/** Locations normalized to the unit square, on which the networks were trained. Node 0 is the depot. */
export class Geometry {
  readonly nodeCount: number;
  readonly x: Float64Array;
  readonly y: Float64Array;
  /** The scenario's distance matrix, row-major, scaled like the coordinates. Costs are sums of its entries. */
  readonly distances: Float64Array;
  /**
   * Twice the mean nearest-neighbor distance. Length features use this unit, so that they do not depend on instance
   * size.
   */
  readonly spacing: number;

  constructor(travel: Travel, locations: readonly Location[]) {
    const nodeCount = locations.length;
    const distances = new Float64Array(nodeCount * nodeCount);
    for (let from = 0; from < nodeCount; from++)
      for (let to = 0; to < nodeCount; to++)
        distances[from * nodeCount + to] = from === to ? 0 : getLegDistance(travel, locations[from], locations[to]);
    const points = travel.metric === "euclidean" ? locations : projectToPlane(travel, locations);
    const axes = [Float64Array.from(points, ({ x }) => x), Float64Array.from(points, ({ y }) => y)];

    const minima = axes.map((axis) => Math.min(...axis));
    const maxima = axes.map((axis) => Math.max(...axis));
    const extent = Math.max(maxima[0] - minima[0], maxima[1] - minima[1]);
    const isUnitSquare = extent > 0.5 && Math.min(...minima) >= 0 && Math.max(...maxima) <= 1;
    const unit = isUnitSquare ? 1 : extent || 1;
    [this.x, this.y] = axes.map((axis, index) =>
      isUnitSquare ? axis : axis.map((value) => 0.5 + (value - (minima[index] + maxima[index]) / 2) / unit),
    );
    for (let index = 0; index < distances.length; index++) distances[index] /= unit;
    this.nodeCount = nodeCount;
    this.distances = distances;
    this.spacing = Math.max(1e-4, 2 * mean(range(nodeCount), (node) => this.getNearestDistance(node)));
  }

  /**
   * Returns a row of `nodeCount` entries per node, which lists the nodes by ascending `getKey`. The node itself, and
   * the depot unless `includesDepot` is set, come last.
   */
  rankNeighbors(getKey: (from: number, to: number) => number, includesDepot: boolean): Int16Array {
    const { nodeCount } = this;
    const rankedNodes = new Int16Array(nodeCount * nodeCount);
    // Integers sort without a comparator. Each packs the high bits of a float32 key above the node index.
    const keys = new Float32Array(nodeCount);
    const packedKeys = new Int32Array(keys.buffer);
    const nodeMask = (1 << (32 - Math.clz32(nodeCount))) - 1;
    for (let from = 0; from < nodeCount; from++) {
      for (let to = 0; to < nodeCount; to++) {
        keys[to] = to === from || (to === 0 && !includesDepot) ? Infinity : Math.max(0, getKey(from, to));
        packedKeys[to] = (packedKeys[to] & ~nodeMask) | to;
      }
      packedKeys.sort();
      for (let rank = 0; rank < nodeCount; rank++) rankedNodes[from * nodeCount + rank] = packedKeys[rank] & nodeMask;
    }
    return rankedNodes;
  }

  /** Returns the coordinates under `symmetry` (0 to 7), one of the eight symmetries of the square. */
  applySymmetry(symmetry: number): { x: Float64Array; y: Float64Array } {
    const x = symmetry & 1 ? this.x.map((value) => 1 - value) : this.x;
    const y = symmetry & 2 ? this.y.map((value) => 1 - value) : this.y;
    return symmetry & 4 ? { x: y, y: x } : { x, y };
  }

  private getNearestDistance(node: number): number {
    const { nodeCount, distances } = this;
    let minDistance = 1;
    for (let index = node * nodeCount; index < (node + 1) * nodeCount; index++)
      if (distances[index] > 0 && distances[index] < minDistance) minDistance = distances[index];
    return minDistance;
  }
}

/** Returns planar coordinates that approximate the distances of `travel`, in the same unit. */
function projectToPlane(travel: Travel, locations: readonly Location[]): { x: number; y: number }[] {
  const points = projectAroundDepot(travel, locations[0], locations);
  const scale =
    sum(locations, (location) => getLegDistance(travel, locations[0], location)) /
    sum(points, ({ x, y }) => Math.hypot(x, y));
  return points.map(({ x, y }) => (scale < Infinity ? { x: scale * x, y: scale * y } : { x, y }));
}
