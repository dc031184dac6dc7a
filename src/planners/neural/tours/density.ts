import type { TourContext } from "./context.js";

/** The density of unvisited nodes around a node is computed over this many nearest neighbors. */
export const DENSITY_NEIGHBOR_COUNT = 12;
/**
 * Offsets of a node's density measures. `NEAR` weights neighbors by rank, `WIDE` weights them equally, and `BEHIND`
 * counts only those clockwise of the node.
 */
export const DENSITY_MEASURE = { NEAR: 0, WIDE: 1, BEHIND: 2, MEASURE_COUNT: 3 } as const;
const { NEAR, WIDE, BEHIND, MEASURE_COUNT } = DENSITY_MEASURE;

/**
 * A reverse neighbor index in CSR form: for each node, the `nodes` that have it as a neighbor, and its `contributions`
 * to each of their density measures.
 */
export interface DensityTable {
  readonly rowOffsets: Int32Array;
  readonly nodes: Int32Array;
  readonly contributions: Float32Array;
  /** The density measures of each node before any node is visited. */
  readonly totals: Float32Array;
}

type Coordinates = Record<"x" | "y" | "radialX" | "radialY", Float64Array>;

/** Returns whether `neighbor` lies clockwise of `node`, as seen from the depot. */
export const isBehind = ({ x, y, radialX, radialY }: Coordinates, node: number, neighbor: number) =>
  (y[neighbor] - y[node]) * radialX[node] < (x[neighbor] - x[node]) * radialY[node];

export function createDensityTable(context: TourContext, coordinates: Coordinates): DensityTable {
  const { problemData, neighbors } = context;
  const { nodeCount } = problemData.geometry;
  const forEachNeighbor = (visit: (node: number, neighbor: number, rank: number) => void) => {
    for (let node = 0; node < nodeCount; node++)
      for (let rank = 0; rank < Math.min(DENSITY_NEIGHBOR_COUNT, context.countNeighbors(node)); rank++)
        visit(node, neighbors[node * nodeCount + rank], rank);
  };
  const rowOffsets = new Int32Array(nodeCount + 1);
  forEachNeighbor((_, neighbor) => rowOffsets[neighbor + 1]++);
  for (let node = 0; node < nodeCount; node++) rowOffsets[node + 1] += rowOffsets[node];
  const nextOffsets = rowOffsets.slice();
  const nodes = new Int32Array(rowOffsets[nodeCount]);
  const contributions = new Float32Array(MEASURE_COUNT * nodes.length);
  const totals = new Float32Array(MEASURE_COUNT * nodeCount).fill(-1);
  forEachNeighbor((node, neighbor, rank) => {
    const entryIndex = nextOffsets[neighbor]++;
    nodes[entryIndex] = node;
    contributions[MEASURE_COUNT * entryIndex + NEAR] = 0.8 * 0.6 ** rank;
    contributions[MEASURE_COUNT * entryIndex + WIDE] = 2 / DENSITY_NEIGHBOR_COUNT;
    contributions[MEASURE_COUNT * entryIndex + BEHIND] = isBehind(coordinates, node, neighbor)
      ? 4 / DENSITY_NEIGHBOR_COUNT
      : 0;
    for (let measure = 0; measure < MEASURE_COUNT; measure++)
      totals[MEASURE_COUNT * node + measure] += contributions[MEASURE_COUNT * entryIndex + measure];
  });
  return { rowOffsets, nodes, contributions, totals };
}
