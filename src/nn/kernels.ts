import * as tf from "@tensorflow/tfjs-core";

export type Matrix = tf.Tensor2D;
export type Vector = tf.Tensor1D;

/**
 * A term of `sumRows`: row `sources[i]` of `values`, times `scale` and `factors[i]`, is added to row `targets[i]`.
 * `sources[i]` and `targets[i]` default to i; `factors[i]` and `scale` default to 1.
 */
export interface RowTerm {
  readonly values: Matrix;
  readonly sources?: tf.Tensor1D;
  readonly targets?: tf.Tensor1D;
  readonly factors?: tf.Tensor1D;
  readonly scale?: number;
}

/**
 * A sparse attention pattern in CSR form. Row r has the pairs from `rowOffsets[r]` to `rowOffsets[r + 1]` (exclusive).
 * Pair p belongs to row `rowIndices[p]` and refers to table row `tableIndices[p]`, or to table row p if `tableIndices`
 * is undefined. Column c belongs to head c mod `headCount`.
 */
export interface SparsePattern {
  readonly rowOffsets: tf.Tensor1D;
  readonly rowIndices: tf.Tensor1D;
  readonly tableIndices?: tf.Tensor1D;
}

/** All tensor operations of the networks' forward and backward passes. Each returns a new tensor. */
export interface Kernels {
  multiplyMatrices(left: Matrix, right: Matrix, transposeLeft: boolean, transposeRight: boolean): Matrix;
  sumRows(terms: readonly RowTerm[], rowCount: number, shouldApplyRelu: boolean): Matrix;
  /** Returns `values` where `mask` is positive, and 0 elsewhere. */
  applyReluMask(values: Matrix, mask: Matrix): Matrix;
  /** Returns the elementwise product of each row i of `left` and row `sources[i]` (default: i) of `right`. */
  multiplyElementwise(left: Matrix, right: Matrix, sources?: tf.Tensor1D): Matrix;
  tanh(values: Matrix): Matrix;
  /** Returns 1 / sqrt(value + `epsilon`) for each element. */
  rsqrt(values: Matrix, epsilon: number): Matrix;
  /** Returns, for each pair and head, the dot product of the pair's row of `rows` and its row of `table`. */
  computeScores(rows: Matrix, table: Matrix, pattern: SparsePattern, headCount: number): Matrix;
  /** Returns, for each row, the weighted sum of the `table` rows that its pairs refer to. */
  aggregateValues(weights: Matrix, table: Matrix, pattern: SparsePattern): Matrix;
  /**
   * Computes the transpose of `aggregateValues`: a table of `tableRowCount` rows, each the weighted sum of the `rows`
   * whose pairs refer to it.
   */
  scatterValues(weights: Matrix, rows: Matrix, pattern: SparsePattern, tableRowCount: number): Matrix;
  /** Returns the softmax of `scores` times `scale` over the pairs of each row, per head. */
  softmax(scores: Matrix, pattern: SparsePattern, scale: number): Matrix;
}

export const getRowCount = ({ rowOffsets }: SparsePattern) => rowOffsets.size - 1;

const gatherRows = (table: Matrix, indices?: tf.Tensor1D) => (indices ? tf.gather(table, indices) : table);
const applyHeadWeights = (weights: Matrix, values: Matrix) =>
  tf.mul<Matrix>(tf.tile(weights, [1, values.shape[1] / weights.shape[1]]), values);
/**
 * TensorFlow.js has no segment maximum to subtract. To avoid overflow, softmax is computed at this temperature, raised
 * to this power and normalized again. Valid for scaled scores within ±700.
 */
const SOFTMAX_TEMPERATURE = 8;

/** Kernels built from standard TensorFlow.js operations, which run on any back end. */
export const portableKernels: Kernels = {
  multiplyMatrices: tf.matMul,
  sumRows(terms, rowCount, shouldApplyRelu) {
    const summands = terms.map(({ values, sources, targets, factors, scale }) => {
      const gatheredRows = gatherRows(scale === undefined ? values : tf.mul<Matrix>(values, scale), sources);
      const scaledRows = factors ? tf.mul(gatheredRows, tf.expandDims(factors, 1)) : gatheredRows;
      return (targets ? tf.unsortedSegmentSum(scaledRows, targets, rowCount) : scaledRows) as Matrix;
    });
    const total = summands.reduce((sum, summand) => tf.add(sum, summand));
    return shouldApplyRelu ? tf.relu(total) : tf.clone(total);
  },
  applyReluMask: (values, mask) => tf.mul(values, tf.step(mask)),
  multiplyElementwise: (left, right, sources) => tf.mul(left, gatherRows(right, sources)),
  tanh: tf.tanh,
  rsqrt: (values, epsilon) => tf.rsqrt(tf.add<Matrix>(values, epsilon)),
  computeScores(rows, table, { rowIndices, tableIndices }, headCount) {
    const products = tf.mul(tf.gather(rows, rowIndices), gatherRows(table, tableIndices));
    return tf.sum(tf.reshape(products, [rowIndices.size, rows.shape[1] / headCount, headCount]), 1);
  },
  aggregateValues: (weights, table, pattern) =>
    tf.unsortedSegmentSum(
      applyHeadWeights(weights, gatherRows(table, pattern.tableIndices)),
      pattern.rowIndices,
      getRowCount(pattern),
    ),
  scatterValues(weights, rows, { rowIndices, tableIndices }, tableRowCount) {
    const weightedRows = applyHeadWeights(weights, tf.gather(rows, rowIndices));
    return tableIndices ? tf.unsortedSegmentSum(weightedRows, tableIndices, tableRowCount) : weightedRows;
  },
  softmax(scores, pattern, scale) {
    const normalizeRows = (expScores: tf.Tensor) =>
      tf.div<Matrix>(
        expScores,
        tf.gather(tf.unsortedSegmentSum(expScores, pattern.rowIndices, getRowCount(pattern)), pattern.rowIndices),
      );
    return normalizeRows(
      tf.pow(normalizeRows(tf.exp(tf.mul(scores, scale / SOFTMAX_TEMPERATURE))), SOFTMAX_TEMPERATURE),
    );
  },
};
