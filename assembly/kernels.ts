// AssemblyScript. The kernels operate on the memory of the TensorFlow.js wasm back end, so they must not use a heap or
// static data. Pointers refer to row-major float32 matrices or to int32 arrays.

import { computeExp, loadIndex } from "./primitives";

export { aggregateValues, computeScores, scatterValues, softmax } from "./attention";

/** The block size along the inner dimension, at which both operands fit in the L1 cache. */
const DEPTH_BLOCK: usize = 128;

/** Adds `left` * `right` to a tile of 4 rows and 8 columns of `output`, kept in registers. Strides are in bytes. */
function addTile(
  output: usize,
  left: usize,
  right: usize,
  depth: usize,
  rowStride: usize,
  depthStride: usize,
  rowBytes: usize,
): void {
  let a0 = v128.load(output);
  let a1 = v128.load(output, 16);
  let b0 = v128.load(output + rowBytes);
  let b1 = v128.load(output + rowBytes, 16);
  let c0 = v128.load(output + 2 * rowBytes);
  let c1 = v128.load(output + 2 * rowBytes, 16);
  let d0 = v128.load(output + 3 * rowBytes);
  let d1 = v128.load(output + 3 * rowBytes, 16);
  const end = right + depth * rowBytes;
  const twoRowStride: usize = 2 * rowStride;
  const threeRowStride: usize = 3 * rowStride;
  for (; right < end; right += rowBytes, left += depthStride) {
    const lowColumns = v128.load(right);
    const highColumns = v128.load(right, 16);
    let factor = v128.load32_splat(left);
    a0 = f32x4.add(a0, f32x4.mul(factor, lowColumns));
    a1 = f32x4.add(a1, f32x4.mul(factor, highColumns));
    factor = v128.load32_splat(left + rowStride);
    b0 = f32x4.add(b0, f32x4.mul(factor, lowColumns));
    b1 = f32x4.add(b1, f32x4.mul(factor, highColumns));
    factor = v128.load32_splat(left + twoRowStride);
    c0 = f32x4.add(c0, f32x4.mul(factor, lowColumns));
    c1 = f32x4.add(c1, f32x4.mul(factor, highColumns));
    factor = v128.load32_splat(left + threeRowStride);
    d0 = f32x4.add(d0, f32x4.mul(factor, lowColumns));
    d1 = f32x4.add(d1, f32x4.mul(factor, highColumns));
  }
  v128.store(output, a0);
  v128.store(output, a1, 16);
  v128.store(output + rowBytes, b0);
  v128.store(output + rowBytes, b1, 16);
  v128.store(output + 2 * rowBytes, c0);
  v128.store(output + 2 * rowBytes, c1, 16);
  v128.store(output + 3 * rowBytes, d0);
  v128.store(output + 3 * rowBytes, d1, 16);
}

/** Adds `left` * `right` to the first `byteCount` bytes of one row of `output`, for the remainder outside the tiles. */
function addStrip(
  output: usize,
  left: usize,
  right: usize,
  depth: usize,
  depthStride: usize,
  rowBytes: usize,
  byteCount: usize,
): void {
  let columnOffset: usize = 0;
  for (; columnOffset + 16 <= byteCount; columnOffset += 16) {
    let sums = v128.load(output + columnOffset);
    for (let depthIndex: usize = 0; depthIndex < depth; depthIndex++)
      sums = f32x4.add(
        sums,
        f32x4.mul(
          v128.load32_splat(left + depthIndex * depthStride),
          v128.load(right + depthIndex * rowBytes + columnOffset),
        ),
      );
    v128.store(output + columnOffset, sums);
  }
  for (; columnOffset < byteCount; columnOffset += 4) {
    let sum = load<f32>(output + columnOffset);
    for (let depthIndex: usize = 0; depthIndex < depth; depthIndex++)
      sum += load<f32>(left + depthIndex * depthStride) * load<f32>(right + depthIndex * rowBytes + columnOffset);
    store<f32>(output + columnOffset, sum);
  }
}

/** Writes `left` * `right` to `output`. `left` is loaded one element at a time, so `transposeLeft` has no cost. */
export function multiplyMatrices(
  output: usize,
  left: usize,
  right: usize,
  rowCount: usize,
  depth: usize,
  columnCount: usize,
  transposeLeft: bool,
): void {
  const rowBytes: usize = 4 * columnCount;
  const rowStride: usize = transposeLeft ? 4 : 4 * depth;
  const depthStride: usize = transposeLeft ? 4 * rowCount : 4;
  const tiledRowCount = rowCount & ~3;
  const tiledBytes = rowBytes & ~31;
  memory.fill(output, 0, rowCount * rowBytes);
  for (let depthStart: usize = 0; depthStart < depth; depthStart += DEPTH_BLOCK) {
    const blockDepth = min(DEPTH_BLOCK, depth - depthStart);
    const leftBlock = left + depthStart * depthStride;
    const rightBlock = right + depthStart * rowBytes;
    for (let row: usize = 0; row < tiledRowCount; row += 4) {
      for (let columnOffset: usize = 0; columnOffset < tiledBytes; columnOffset += 32)
        addTile(
          output + row * rowBytes + columnOffset,
          leftBlock + row * rowStride,
          rightBlock + columnOffset,
          blockDepth,
          rowStride,
          depthStride,
          rowBytes,
        );
    }
    for (let row: usize = tiledBytes < rowBytes ? 0 : tiledRowCount; row < rowCount; row++) {
      const columnOffset: usize = row < tiledRowCount ? tiledBytes : 0;
      addStrip(
        output + row * rowBytes + columnOffset,
        leftBlock + row * rowStride,
        rightBlock + columnOffset,
        blockDepth,
        depthStride,
        rowBytes,
        rowBytes - columnOffset,
      );
    }
  }
}

export function transposeMatrix(output: usize, source: usize, rowCount: usize, columnCount: usize): void {
  for (let row: usize = 0; row < rowCount; row++) {
    for (let column: usize = 0; column < columnCount; column++)
      store<f32>(output + 4 * (column * rowCount + row), load<f32>(source + 4 * (row * columnCount + column)));
  }
}

/**
 * For each i below `entryCount`, adds row `sources[i]` of `values`, times `scale` and `factors[i]`, to row `targets[i]`
 * of `output`. A null `sources` or `targets` pointer means row i, and a null `factors` pointer means 1.
 */
export function addRows(
  output: usize,
  targets: usize,
  values: usize,
  sources: usize,
  factors: usize,
  scale: f32,
  entryCount: usize,
  columnCount: usize,
): void {
  if (!(targets | sources | factors)) {
    columnCount *= entryCount;
    entryCount = 1;
  }
  const rowBytes: usize = 4 * columnCount;
  for (let index: usize = 0; index < entryCount; index++) {
    const targetRow = output + rowBytes * loadIndex(targets, index);
    const sourceRow = values + rowBytes * loadIndex(sources, index);
    const factor: f32 = factors ? scale * load<f32>(factors + 4 * index) : scale;
    const factorVector = f32x4.splat(factor);
    let columnOffset: usize = 0;
    for (; columnOffset + 16 <= rowBytes; columnOffset += 16)
      v128.store(
        targetRow + columnOffset,
        f32x4.add(v128.load(targetRow + columnOffset), f32x4.mul(factorVector, v128.load(sourceRow + columnOffset))),
      );
    for (; columnOffset < rowBytes; columnOffset += 4)
      store<f32>(
        targetRow + columnOffset,
        load<f32>(targetRow + columnOffset) + factor * load<f32>(sourceRow + columnOffset),
      );
  }
}

/** Writes `values` where `mask` is positive, and 0 elsewhere. */
export function applyReluMask(output: usize, values: usize, mask: usize, size: usize): void {
  const zero = f32x4.splat(0);
  let offset: usize = 0;
  for (; offset + 16 <= 4 * size; offset += 16)
    v128.store(output + offset, v128.and(v128.load(values + offset), f32x4.gt(v128.load(mask + offset), zero)));
  for (; offset < 4 * size; offset += 4)
    store<f32>(output + offset, load<f32>(mask + offset) > 0 ? load<f32>(values + offset) : 0);
}

export function fillZeros(output: usize, size: usize): void {
  memory.fill(output, 0, 4 * size);
}

/**
 * Multiplies each row i of `left` elementwise by row `sources[i]` of `right`. `columnCount` must be a multiple of 4.
 */
export function multiplyElementwise(
  output: usize,
  left: usize,
  right: usize,
  sources: usize,
  rowCount: usize,
  columnCount: usize,
): void {
  const rowBytes: usize = 4 * columnCount;
  for (let row: usize = 0; row < rowCount; row++, output += rowBytes, left += rowBytes) {
    const rightRow = right + rowBytes * loadIndex(sources, row);
    for (let offset: usize = 0; offset < rowBytes; offset += 16)
      v128.store(output + offset, f32x4.mul(v128.load(left + offset), v128.load(rightRow + offset)));
  }
}

export function tanh(output: usize, values: usize, size: usize): void {
  const one = f32x4.splat(1);
  for (let offset: usize = 0; offset < 4 * size; offset += 16) {
    const value = v128.load(values + offset);
    const expValue = computeExp(f32x4.mul(f32x4.abs(value), f32x4.splat(-2)));
    const magnitude = f32x4.div(f32x4.sub(one, expValue), f32x4.add(one, expValue));
    v128.store(output + offset, v128.or(magnitude, v128.and(value, i32x4.splat(1 << 31))));
  }
}

export function rsqrt(output: usize, values: usize, size: usize, epsilon: f32): void {
  for (let offset: usize = 0; offset < 4 * size; offset += 4)
    store<f32>(output + offset, 1 / sqrt<f32>(load<f32>(values + offset) + epsilon));
}
