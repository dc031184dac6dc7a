import { range } from "../../core/lists.js";
import type { Matrix } from "../kernels.js";
import type { TensorStore } from "./tensor-store.js";

/** A weight gradient sums over all rows of a batch. Above this depth the sum is split, so that it fills the GPU. */
const MAX_SERIAL_DEPTH = 512;
const MAX_DEPTH_CHUNKS = 1024;
const TILE_ROWS = range(4);

/** Returns the WGSL element type and the elements per row with which a kernel covers `columnCount` columns. */
export function getVectorLayout(columnCount: number): readonly [type: string, width: number] {
  return columnCount % 4 === 0 ? ["vec4f", columnCount / 4] : ["f32", columnCount];
}

/** Each thread computes four rows of one output element, so that it loads each element of `right` once for all four. */
export function multiplyMatrices(
  store: TensorStore,
  left: Matrix,
  right: Matrix,
  transposeLeft: boolean,
  transposeRight: boolean,
): Matrix {
  const [rowCount, depth] = transposeLeft ? left.shape.toReversed() : left.shape;
  const columnCount = right.shape[transposeRight ? 0 : 1];
  const [type, width] = getVectorLayout(columnCount);
  const chunkCount = Math.max(1, Math.min(MAX_DEPTH_CHUNKS, transposeLeft ? Math.ceil(depth / MAX_SERIAL_DEPTH) : 1));
  const countBuffer = transposeLeft ? undefined : store.getRowCountBuffer(left);
  const product = store.createTensor<Matrix>([rowCount, columnCount], "float32", countBuffer);
  const partialSums = chunkCount > 1 ? store.createTensor([chunkCount, product.size], "float32") : product;
  const loadTransposed = (lane: number) => `right[(4 * column + ${lane}) * depth + k]`;
  const loadRight = !transposeRight
    ? "right[k * width + column]"
    : type === "f32"
      ? "right[column * depth + k]"
      : `vec4f(${TILE_ROWS.map(loadTransposed).join(", ")})`;
  const forEachRow = (createStatement: (tileRow: number) => string) => TILE_ROWS.map(createStatement).join("\n");
  store.device.dispatch({
    inputs: { left: ["f32", store.getBuffer(left)], right: [transposeRight ? "f32" : type, store.getBuffer(right)] },
    outputs: { output: [type, store.getBuffer(partialSums)] },
    integers: { rowCount, depth, width, chunkDepth: Math.ceil(depth / chunkCount), tileCount: Math.ceil(rowCount / 4) },
    threadCount: chunkCount * Math.ceil(rowCount / 4) * width,
    activeRows: countBuffer && { countBuffer, threadsPerRow: width },
    body: `
      let column = index % width;
      let firstRow = 4 * (index / width % tileCount);
      let chunk = index / width / tileCount;
      ${countBuffer ? "if (firstRow >= activeRowCount[0]) { return; }" : ""}
      ${forEachRow((row) => `let row${row} = min(firstRow + ${row}, rowCount - 1); var sum${row} = ${type}();`)}
      for (var k = chunk * chunkDepth; k < min(depth, (chunk + 1) * chunkDepth); k++) {
        let factor = ${loadRight};
        ${forEachRow((row) => `sum${row} += left[${transposeLeft ? `k * rowCount + row${row}` : `row${row} * depth + k`}] * factor;`)}
      }
      ${forEachRow((row) => `output[(chunk * rowCount + row${row}) * width + column] = sum${row};`)}`,
  });
  if (chunkCount === 1) return product;
  store.device.dispatch({
    inputs: { partialSums: ["f32", store.getBuffer(partialSums)] },
    outputs: { output: ["f32", store.getBuffer(product)] },
    integers: { chunkCount },
    threadCount: product.size,
    body: `
      var sum = 0.0;
      for (var chunk = 0u; chunk < chunkCount; chunk++) { sum += partialSums[chunk * threadCount + index]; }
      output[index] = sum;`,
  });
  partialSums.dispose();
  return product;
}
