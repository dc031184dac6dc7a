import {
  computeArcLength,
  getLegDistance,
  type Location,
  RADIANS_PER_DEGREE,
  roundDistance,
  type Travel,
} from "./travel.js";

/** The smallest blocks of a matrix row have 2 ** this many cells. */
const MIN_BLOCK_BITS = 3;
/** Trigonometric functions are monotonic only up to rounding. */
const SPHERE_SAFETY_FACTOR = 1 - 1e-9;

/**
 * Lower bounds on column ranges of a square table's rows, from the minima of aligned blocks. Rows are indexed lazily.
 */
class RowMinima {
  /** By row, a binary tree in heap order whose leaves are the smallest blocks. */
  private readonly trees: (Float64Array | undefined)[];
  private readonly leafCount: number;

  constructor(
    private readonly table: Float64Array,
    private readonly size: number,
  ) {
    this.trees = Array.from({ length: size });
    this.leafCount = 2 ** Math.ceil(Math.log2(1 + (size >> MIN_BLOCK_BITS)));
  }

  getLowerBound(row: number, firstColumn: number, lastColumn: number): number {
    const { table, size, leafCount } = this;
    let minimum = Infinity;
    if (lastColumn - firstColumn < 1 << MIN_BLOCK_BITS) {
      for (let column = firstColumn; column <= lastColumn; column++)
        minimum = Math.min(minimum, table[row * size + column]);
      return minimum;
    }
    const tree = this.trees[row] ?? this.buildTree(row);
    let first = leafCount + (firstColumn >> MIN_BLOCK_BITS);
    let end = leafCount + (lastColumn >> MIN_BLOCK_BITS) + 1;
    for (; first < end; first >>= 1, end >>= 1) {
      if (first & 1) minimum = Math.min(minimum, tree[first++]);
      if (end & 1) minimum = Math.min(minimum, tree[--end]);
    }
    return minimum;
  }

  private buildTree(row: number): Float64Array {
    const { table, size, leafCount } = this;
    const tree = new Float64Array(2 * leafCount).fill(Infinity);
    for (let column = 0; column < size; column++) {
      const leaf = leafCount + (column >> MIN_BLOCK_BITS);
      if (table[row * size + column] < tree[leaf]) tree[leaf] = table[row * size + column];
    }
    for (let node = leafCount - 1; node > 0; node--) tree[node] = Math.min(tree[2 * node], tree[2 * node + 1]);
    this.trees[row] = tree;
    return tree;
  }
}

const boundsByTravel = new WeakMap<Travel, RegionBounds>();

/**
 * Lower bounds on the direct leg from a location into a region. A region is four numbers starting at `offset`: the
 * minimum x, the negated maximum x, and the same for y. For a matrix, x is the place index.
 */
export class RegionBounds {
  private readonly distances: RowMinima;
  private readonly durations: RowMinima | undefined;

  static getOrCreate(travel: Travel): RegionBounds {
    return boundsByTravel.getOrInsertComputed(travel, () => new RegionBounds(travel));
  }

  private constructor(private readonly travel: Travel) {
    this.distances = new RowMinima(travel.distances, travel.placeCount);
    this.durations = travel.durations && new RowMinima(travel.durations, travel.placeCount);
  }

  getMinDistance(from: Location, region: Float64Array, offset: number): number {
    const { travel } = this;
    const minX = region[offset];
    const maxX = -region[offset + 1];
    if (travel.metric === "matrix") return this.distances.getLowerBound(from.place, minX, maxX);
    const minY = region[offset + 2];
    const maxY = -region[offset + 3];
    const deltaX = Math.max(0, minX - from.x, from.x - maxX);
    const deltaY = Math.max(0, minY - from.y, from.y - maxY);
    if (travel.metric === "euclidean")
      return roundDistance(Math.sqrt(deltaX * deltaX + deltaY * deltaY), travel.rounding);
    // An exact bound lets a search resolve a tie among many orders at one location without visiting them.
    if (minX === maxX && minY === maxY) return getLegDistance(travel, from, { x: minX, y: minY, place: 0 });
    const wrappedDeltaX = 360 - Math.max(maxX - from.x, from.x - minX);
    const cosineProduct = Math.cos(from.y * RADIANS_PER_DEGREE) * Math.cos(Math.max(-minY, maxY) * RADIANS_PER_DEGREE);
    return SPHERE_SAFETY_FACTOR * computeArcLength(Math.min(deltaX, wrappedDeltaX), deltaY, cosineProduct);
  }

  /** @param minDistance the result of `getMinDistance` for the same arguments. */
  getMinDuration(from: Location, region: Float64Array, offset: number, minDistance: number): number {
    if (this.durations === undefined) return minDistance / this.travel.speed;
    return this.durations.getLowerBound(from.place, region[offset], -region[offset + 1]);
  }
}
