import type { NumberPair } from "./benchmark-instance.js";

type CellPredicate = (row: number, column: number) => boolean;
const isBelowDiagonal: CellPredicate = (row, column) => column < row;
const isAboveDiagonal: CellPredicate = (row, column) => column > row;
const isOnOrBelowDiagonal: CellPredicate = (row, column) => column <= row;
const isOnOrAboveDiagonal: CellPredicate = (row, column) => column >= row;

/**
 * For each EDGE_WEIGHT_FORMAT, the cells that it lists in row-major order. A column-major triangle equals the opposite
 * row-major triangle.
 */
export const MATRIX_FORMATS: ReadonlyMap<string, CellPredicate> = new Map([
  ["FULL_MATRIX", () => true],
  ["LOWER_ROW", isBelowDiagonal],
  ["UPPER_COL", isBelowDiagonal],
  ["UPPER_ROW", isAboveDiagonal],
  ["LOWER_COL", isAboveDiagonal],
  ["LOWER_DIAG_ROW", isOnOrBelowDiagonal],
  ["UPPER_DIAG_COL", isOnOrBelowDiagonal],
  ["UPPER_DIAG_ROW", isOnOrAboveDiagonal],
  ["LOWER_DIAG_COL", isOnOrAboveDiagonal],
]);

export function countMatrixEntries(format: string, nodeCount: number): number {
  return format === "FULL_MATRIX"
    ? nodeCount * nodeCount
    : (nodeCount * (nodeCount + (format.includes("DIAG") ? 1 : -1))) / 2;
}

/** Expands the flat list `values` to a full matrix. Triangular formats are mirrored. */
export function expandMatrix(format: string, nodeCount: number, values: readonly number[]): number[][] {
  const isListed = MATRIX_FORMATS.get(format) as CellPredicate;
  const matrix = Array.from({ length: nodeCount }, () => new Array<number>(nodeCount).fill(0));
  let valueIndex = 0;
  for (let row = 0; row < nodeCount; row++) {
    for (let column = 0; column < nodeCount; column++) {
      if (!isListed(row, column)) continue;
      matrix[row][column] = values[valueIndex++];
      if (format !== "FULL_MATRIX") matrix[column][row] = matrix[row][column];
    }
  }
  return matrix;
}

/** Converts a TSPLIB angle in DDD.MM format to radians, using the value of pi that TSPLIB specifies. */
function toRadians(angle: number): number {
  const degrees = Math.trunc(angle);
  // biome-ignore lint/suspicious/noApproximativeNumericConstant: the published optima depend on this value
  return (3.141592 * (degrees + (5 * (angle - degrees)) / 3)) / 180;
}

const roundToNearest = (length: number) => Math.floor(length + 0.5);

/** TSPLIB's non-Euclidean distance functions, by EDGE_WEIGHT_TYPE. Their distances are precomputed as a matrix. */
export const DISTANCE_FUNCTIONS: ReadonlyMap<string, (from: NumberPair, to: NumberPair) => number> = new Map([
  [
    "ATT",
    (from: NumberPair, to: NumberPair) => Math.ceil(Math.sqrt(((from[0] - to[0]) ** 2 + (from[1] - to[1]) ** 2) / 10)),
  ],
  ["MAN_2D", (from, to) => roundToNearest(Math.abs(from[0] - to[0]) + Math.abs(from[1] - to[1]))],
  ["MAX_2D", (from, to) => roundToNearest(Math.max(Math.abs(from[0] - to[0]), Math.abs(from[1] - to[1])))],
  [
    "GEO",
    (from, to) => {
      const cosLonDifference = Math.cos(toRadians(from[1]) - toRadians(to[1]));
      const [cosLatDifference, cosLatSum] = [-1, 1].map((sign) =>
        Math.cos(toRadians(from[0]) + sign * toRadians(to[0])),
      );
      return Math.floor(
        6378.388 *
          Math.acos(Math.min(1, ((1 + cosLonDifference) * cosLatDifference - (1 - cosLonDifference) * cosLatSum) / 2)) +
          1,
      );
    },
  ],
]);
