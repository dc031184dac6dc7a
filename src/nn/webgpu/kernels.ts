import type * as tf from "@tensorflow/tfjs-core";
import { getRowCount, type Kernels, type Matrix, type SparsePattern } from "../kernels.js";
import { getVectorLayout, multiplyMatrices } from "./matrix-product.js";
import { type RowExpression, scatterRows, sumRows } from "./row-sums.js";
import type { Bindings } from "./shader.js";
import type { TensorStore } from "./tensor-store.js";

/**
 * Returns the kernels in WGSL. As in the SIMD kernels, the four lanes of a `vec4f` are four attention heads.
 * A result inherits its operand's active row count, so a batch whose size only the device knows needs no read-back.
 */
export function createWgslKernels(store: TensorStore): Kernels {
  const bindMatrix = (matrix: Matrix) => [getVectorLayout(matrix.shape[1])[0], store.getBuffer(matrix)] as const;
  const bindIndices = (name: string, indices?: tf.Tensor1D): Bindings =>
    indices ? { [name]: ["u32", store.getBuffer(indices)] } : {};
  const getTableRow = ({ tableIndices }: SparsePattern) => (tableIndices ? "tableIndices[pair]" : "pair");

  /** Returns `columnCount` columns for each row of `rowSource`. `body` must assign the element `output[index]`. */
  function computeElements(
    rowSource: tf.Tensor,
    [rowCount, columnCount]: readonly [number, number],
    { inputs, integers, floats }: Omit<RowExpression, "expression">,
    body: string,
  ): Matrix {
    const [type, width] = getVectorLayout(columnCount);
    const output = store.createTensor<Matrix>([rowCount, columnCount], "float32", store.getRowCountBuffer(rowSource));
    store.device.dispatch({
      inputs,
      outputs: { output: [type, store.getBuffer(output)] },
      integers: { ...integers, width },
      floats,
      declarations: `alias Element = ${type};`,
      ...store.getThreads(output, width),
      body: `let entry = index / width; let column = index % width; ${body}`,
    });
    return output;
  }

  function mapElements(values: Matrix, { expression, inputs, floats }: RowExpression): Matrix {
    const operands = { inputs: { ...inputs, values: bindMatrix(values) }, floats };
    return computeElements(values, values.shape, operands, `output[index] = ${expression};`);
  }

  return {
    multiplyMatrices: (...args) => multiplyMatrices(store, ...args),
    sumRows: (...args) => sumRows(store, ...args),
    applyReluMask: (values, mask) =>
      mapElements(values, {
        inputs: { mask: bindMatrix(mask) },
        expression: "select(Element(), values[index], mask[index] > Element())",
      }),
    multiplyElementwise: (left, right, sources) =>
      mapElements(left, {
        inputs: { right: bindMatrix(right), ...bindIndices("sources", sources) },
        expression: `values[index] * right[${sources ? "sources[entry] * width + column" : "index"}]`,
      }),
    // Some drivers compute tanh from exp, which overflows for large arguments.
    tanh: (values) => mapElements(values, { expression: "tanh(clamp(values[index], Element(-15), Element(15)))" }),
    rsqrt: (values, epsilon) =>
      mapElements(values, { floats: { epsilon }, expression: "inverseSqrt(values[index] + epsilon)" }),

    computeScores(rows, table, pattern, headCount) {
      const { rowIndices, tableIndices } = pattern;
      const inputs = {
        rows: bindMatrix(rows),
        table: bindMatrix(table),
        ...bindIndices("rowIndices", rowIndices),
        ...bindIndices("tableIndices", tableIndices),
      };
      return computeElements(
        rowIndices,
        [rowIndices.size, headCount],
        { inputs, integers: { tableWidth: table.shape[1] / 4 } },
        `let pair = entry;
        let rowOffset = rowIndices[pair] * tableWidth;
        let tableOffset = ${getTableRow(pattern)} * tableWidth;
        var sum = vec4f();
        for (var k = column; k < tableWidth; k += width) { sum += rows[rowOffset + k] * table[tableOffset + k]; }
        output[index] = sum;`,
      );
    },

    aggregateValues(weights, table, pattern) {
      const inputs = {
        weights: bindMatrix(weights),
        table: bindMatrix(table),
        ...bindIndices("rowOffsets", pattern.rowOffsets),
        ...bindIndices("tableIndices", pattern.tableIndices),
      };
      return computeElements(
        pattern.rowOffsets,
        [getRowCount(pattern), table.shape[1]],
        { inputs, integers: { headWidth: weights.shape[1] / 4 } },
        `var sum = vec4f();
        for (var pair = rowOffsets[entry]; pair < rowOffsets[entry + 1]; pair++) {
          sum += weights[pair * headWidth + column % headWidth] * table[${getTableRow(pattern)} * width + column];
        }
        output[index] = sum;`,
      );
    },

    scatterValues(weights, rows, { rowIndices, tableIndices }, tableRowCount) {
      const weightedRows = {
        inputs: { weights: bindMatrix(weights), rows: bindMatrix(rows), ...bindIndices("rowIndices", rowIndices) },
        integers: { headWidth: weights.shape[1] / 4 },
        expression: "weights[entry * headWidth + column % headWidth] * rows[rowIndices[entry] * width + column]",
      };
      const shape = [tableRowCount, rows.shape[1]] as const;
      return tableIndices
        ? scatterRows(store, weightedRows, tableIndices, shape)
        : computeElements(rowIndices, shape, weightedRows, `output[index] = ${weightedRows.expression};`);
    },

    softmax(scores, pattern, scale) {
      const width = scores.shape[1] / 4;
      const output = store.createTensor<Matrix>(scores.shape, "float32", store.getRowCountBuffer(scores));
      store.device.dispatch({
        inputs: { scores: bindMatrix(scores), ...bindIndices("rowOffsets", pattern.rowOffsets) },
        outputs: { output: bindMatrix(output) },
        integers: { width },
        floats: { scale },
        ...store.getThreads(pattern.rowOffsets, width),
        threadCount: getRowCount(pattern) * width,
        body: `
          let start = rowOffsets[index / width] * width + index % width;
          let end = rowOffsets[index / width + 1] * width;
          var maxScore = vec4f(-3e38);
          for (var k = start; k < end; k += width) { maxScore = max(maxScore, scores[k]); }
          var total = vec4f();
          for (var k = start; k < end; k += width) { total += exp(scale * (scores[k] - maxScore)); }
          for (var k = start; k < end; k += width) { output[k] = exp(scale * (scores[k] - maxScore)) / total; }`,
      });
      return output;
    },
  };
}
