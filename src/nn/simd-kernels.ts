import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import type { BackendWasm } from "@tensorflow/tfjs-backend-wasm";
import * as tf from "@tensorflow/tfjs-core";
import { getRowCount, type Kernels, type Matrix, type SparsePattern } from "./kernels.js";

/** The exports of `assembly/kernels.ts`. */
type WasmExports = Record<
  Exclude<keyof Kernels, "sumRows"> | "transposeMatrix" | "addRows" | "fillZeros",
  (...args: number[]) => void
>;

/** Node has this global, but only TypeScript's browser library declares it. */
declare const WebAssembly: {
  Memory: new () => object;
  instantiate(code: Uint8Array, imports: object): Promise<{ instance: { exports: WasmExports } }>;
};

/**
 * Creates SIMD kernels that operate directly on the memory of the wasm back end's tensors. That back end's matrix
 * product is many times slower with a transposed operand, its gather copies one element at a time, and it has no
 * scatter.
 */
export async function createSimdKernels(backend: BackendWasm): Promise<Kernels> {
  const { asm } = backend.wasm as unknown as { asm: Record<string, unknown> };
  const memory = Object.values(asm).find((value) => value instanceof WebAssembly.Memory);
  const code = await readFile(createRequire(import.meta.url).resolve("#kernels"));
  const simd = (await WebAssembly.instantiate(code, { env: { memory } })).instance.exports;

  const getPointer = (tensor?: tf.Tensor) => (tensor === undefined ? 0 : backend.getMemoryOffset(tensor.dataId));
  const allocateMatrix = (rowCount: number, columnCount: number) =>
    tf.engine().makeTensorFromTensorInfo(backend.makeOutput([rowCount, columnCount], "float32"), backend) as Matrix;
  const transposeMatrix = (matrix: Matrix) => {
    const output = allocateMatrix(matrix.shape[1], matrix.shape[0]);
    simd.transposeMatrix(getPointer(output), getPointer(matrix), ...matrix.shape);
    return output;
  };

  const runSparseKernel = (
    kernel: WasmExports["aggregateValues"],
    output: Matrix,
    firstInput: Matrix,
    secondInput: Matrix,
    pattern: SparsePattern,
    headCount: number,
  ) => {
    kernel(
      getPointer(output),
      getPointer(firstInput),
      getPointer(secondInput),
      getPointer(pattern.rowOffsets),
      getPointer(pattern.tableIndices),
      getRowCount(pattern),
      secondInput.shape[1],
      headCount,
    );
    return output;
  };

  return {
    multiplyMatrices(left, rightInput, transposeLeft, transposeRight) {
      const right = transposeRight ? transposeMatrix(rightInput) : rightInput;
      const [depth, columnCount] = right.shape;
      const output = allocateMatrix(left.shape[transposeLeft ? 1 : 0], columnCount);
      simd.multiplyMatrices(
        getPointer(output),
        getPointer(left),
        getPointer(right),
        output.shape[0],
        depth,
        columnCount,
        Number(transposeLeft),
      );
      return output;
    },
    sumRows(terms, rowCount, shouldApplyRelu) {
      const columnCount = terms[0].values.shape[1];
      const output = allocateMatrix(rowCount, columnCount);
      const outputPointer = getPointer(output);
      simd.fillZeros(outputPointer, output.size);
      for (const { values, sources, targets, factors, scale = 1 } of terms)
        simd.addRows(
          outputPointer,
          getPointer(targets),
          getPointer(values),
          getPointer(sources),
          getPointer(factors),
          scale,
          targets?.size ?? rowCount,
          columnCount,
        );
      if (shouldApplyRelu) simd.applyReluMask(outputPointer, outputPointer, outputPointer, output.size);
      return output;
    },
    applyReluMask(values, mask) {
      const output = allocateMatrix(...values.shape);
      simd.applyReluMask(getPointer(output), getPointer(values), getPointer(mask), output.size);
      return output;
    },
    multiplyElementwise(left, right, sources) {
      const output = allocateMatrix(...left.shape);
      simd.multiplyElementwise(
        getPointer(output),
        getPointer(left),
        getPointer(right),
        getPointer(sources),
        ...left.shape,
      );
      return output;
    },
    tanh(values) {
      const output = allocateMatrix(...values.shape);
      simd.tanh(getPointer(output), getPointer(values), output.size);
      return output;
    },
    rsqrt(values, epsilon) {
      const output = allocateMatrix(...values.shape);
      simd.rsqrt(getPointer(output), getPointer(values), output.size, epsilon);
      return output;
    },
    computeScores: (rows, table, pattern, headCount) =>
      runSparseKernel(
        simd.computeScores,
        allocateMatrix(pattern.rowIndices.size, headCount),
        rows,
        table,
        pattern,
        headCount,
      ),
    aggregateValues: (weights, table, pattern) =>
      runSparseKernel(
        simd.aggregateValues,
        allocateMatrix(getRowCount(pattern), table.shape[1]),
        weights,
        table,
        pattern,
        weights.shape[1],
      ),
    scatterValues(weights, rows, pattern, tableRowCount) {
      const output = allocateMatrix(tableRowCount, rows.shape[1]);
      simd.fillZeros(getPointer(output), output.size);
      return runSparseKernel(simd.scatterValues, output, weights, rows, pattern, weights.shape[1]);
    },
    softmax(scores, pattern, scale) {
      const output = allocateMatrix(...scores.shape);
      simd.softmax(
        getPointer(output),
        getPointer(scores),
        getPointer(pattern.rowOffsets),
        getRowCount(pattern),
        scores.shape[1],
        scale,
      );
      return output;
    },
  };
}
