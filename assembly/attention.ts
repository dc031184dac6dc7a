// Sparse attention kernels. Row r has the pairs from `rowOffsets[r]` to `rowOffsets[r + 1]` (exclusive), and pair p
// refers to row `tableIndices[p]` of `table`. Column c belongs to head c mod `headCount`, so that the SIMD lanes are
// four heads and no sum crosses lanes. `headCount` must be a multiple of 4, and `columnCount` of 4 * `headCount`.

import { computeExp, loadIndex } from "./primitives";

function addProduct(sum: v128, factor: v128, pointer: usize): v128 {
  return f32x4.add(sum, f32x4.mul(factor, v128.load(pointer)));
}

/** Writes, for each pair and head, the dot product of the pair's row of `values` and its row of `table`. */
export function computeScores(
  output: usize,
  values: usize,
  table: usize,
  rowOffsets: usize,
  tableIndices: usize,
  rowCount: usize,
  columnCount: usize,
  headCount: usize,
): void {
  const rowBytes: usize = 4 * columnCount;
  const stride: usize = 4 * headCount;
  for (let row: usize = 0; row < rowCount; row++, values += rowBytes) {
    const endPair = loadIndex(rowOffsets, row + 1);
    for (let pair = loadIndex(rowOffsets, row); pair < endPair; pair += 4) {
      // Four pairs share each load of the row. Indices past `endPair` are clamped, which recomputes the last pair.
      const secondPair = min(pair + 1, endPair - 1);
      const thirdPair = min(pair + 2, endPair - 1);
      const fourthPair = min(pair + 3, endPair - 1);
      const keyA = table + rowBytes * loadIndex(tableIndices, pair);
      const keyB = table + rowBytes * loadIndex(tableIndices, secondPair);
      const keyC = table + rowBytes * loadIndex(tableIndices, thirdPair);
      const keyD = table + rowBytes * loadIndex(tableIndices, fourthPair);
      for (let headOffset: usize = 0; headOffset < stride; headOffset += 16) {
        let sumA = f32x4.splat(0);
        let sumB = sumA;
        let sumC = sumA;
        let sumD = sumA;
        for (let offset = headOffset; offset < rowBytes; offset += stride) {
          const query = v128.load(values + offset);
          sumA = addProduct(sumA, query, keyA + offset);
          sumB = addProduct(sumB, query, keyB + offset);
          sumC = addProduct(sumC, query, keyC + offset);
          sumD = addProduct(sumD, query, keyD + offset);
        }
        v128.store(output + stride * pair + headOffset, sumA);
        v128.store(output + stride * secondPair + headOffset, sumB);
        v128.store(output + stride * thirdPair + headOffset, sumC);
        v128.store(output + stride * fourthPair + headOffset, sumD);
      }
    }
  }
}

/** Writes, for each row, the weighted sum of the `table` rows that its pairs refer to. */
export function aggregateValues(
  output: usize,
  weights: usize,
  table: usize,
  rowOffsets: usize,
  tableIndices: usize,
  rowCount: usize,
  columnCount: usize,
  headCount: usize,
): void {
  const rowBytes: usize = 4 * columnCount;
  const stride: usize = 4 * headCount;
  for (let row: usize = 0; row < rowCount; row++, output += rowBytes) {
    const firstPair = loadIndex(rowOffsets, row);
    const endPair = loadIndex(rowOffsets, row + 1);
    for (let headOffset: usize = 0; headOffset < stride; headOffset += 16) {
      for (let offset = headOffset; offset < rowBytes; offset += 4 * stride) {
        let sumA = f32x4.splat(0);
        let sumB = sumA;
        let sumC = sumA;
        let sumD = sumA;
        for (let pair = firstPair; pair < endPair; pair++) {
          const weight = v128.load(weights + stride * pair + headOffset);
          const source = table + rowBytes * loadIndex(tableIndices, pair) + offset;
          sumA = addProduct(sumA, weight, source);
          sumB = addProduct(sumB, weight, source + stride);
          sumC = addProduct(sumC, weight, source + 2 * stride);
          sumD = addProduct(sumD, weight, source + 3 * stride);
        }
        v128.store(output + offset, sumA);
        v128.store(output + offset + stride, sumB);
        v128.store(output + offset + 2 * stride, sumC);
        v128.store(output + offset + 3 * stride, sumD);
      }
    }
  }
}

function accumulateProduct(target: usize, weight: v128, value: v128): void {
  v128.store(target, f32x4.add(v128.load(target), f32x4.mul(weight, value)));
}

/** Computes the transpose of `aggregateValues`: adds each weighted row of `values` to the `table` rows of its pairs. */
export function scatterValues(
  table: usize,
  weights: usize,
  values: usize,
  rowOffsets: usize,
  tableIndices: usize,
  rowCount: usize,
  columnCount: usize,
  headCount: usize,
): void {
  const rowBytes: usize = 4 * columnCount;
  const stride: usize = 4 * headCount;
  for (let row: usize = 0; row < rowCount; row++, values += rowBytes) {
    const firstPair = loadIndex(rowOffsets, row);
    const endPair = loadIndex(rowOffsets, row + 1);
    for (let headOffset: usize = 0; headOffset < stride; headOffset += 16) {
      for (let offset = headOffset; offset < rowBytes; offset += 4 * stride) {
        const valueA = v128.load(values + offset);
        const valueB = v128.load(values + offset + stride);
        const valueC = v128.load(values + offset + 2 * stride);
        const valueD = v128.load(values + offset + 3 * stride);
        for (let pair = firstPair; pair < endPair; pair++) {
          const weight = v128.load(weights + stride * pair + headOffset);
          const target = table + rowBytes * loadIndex(tableIndices, pair) + offset;
          accumulateProduct(target, weight, valueA);
          accumulateProduct(target + stride, weight, valueB);
          accumulateProduct(target + 2 * stride, weight, valueC);
          accumulateProduct(target + 3 * stride, weight, valueD);
        }
      }
    }
  }
}

/** Writes the softmax of `scores` times `scale` over the pairs of each row, per head. */
export function softmax(
  output: usize,
  scores: usize,
  rowOffsets: usize,
  rowCount: usize,
  headCount: usize,
  scale: f32,
): void {
  const stride: usize = 4 * headCount;
  const factor = f32x4.splat(scale);
  for (let row: usize = 0; row < rowCount; row++) {
    const endOffset = stride * loadIndex(rowOffsets, row + 1);
    for (let headOffset: usize = 0; headOffset < stride; headOffset += 16) {
      const firstOffset = stride * loadIndex(rowOffsets, row) + headOffset;
      let maxScore = f32x4.splat(-Infinity);
      for (let offset = firstOffset; offset < endOffset; offset += stride)
        maxScore = f32x4.pmax(maxScore, v128.load(scores + offset));
      let total = f32x4.splat(0);
      for (let offset = firstOffset; offset < endOffset; offset += stride) {
        const expScore = computeExp(f32x4.mul(factor, f32x4.sub(v128.load(scores + offset), maxScore)));
        v128.store(output + offset, expScore);
        total = f32x4.add(total, expScore);
      }
      const reciprocal = f32x4.div(f32x4.splat(1), total);
      for (let offset = firstOffset; offset < endOffset; offset += stride)
        v128.store(output + offset, f32x4.mul(reciprocal, v128.load(output + offset)));
    }
  }
}
