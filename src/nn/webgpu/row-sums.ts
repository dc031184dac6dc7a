import type * as tf from "@tensorflow/tfjs-core";
import type { Matrix, RowTerm } from "../kernels.js";
import { getVectorLayout } from "./matrix-product.js";
import type { Bindings, Dispatch } from "./shader.js";
import type { TensorStore } from "./tensor-store.js";

/** A longer segment, such as that of a bias gradient, is summed in chunks of this length first. */
const MAX_SEGMENT_LENGTH = 512;

/** A WGSL `expression` for one element of the row `entry`, in the element `column` of `width`, with what it reads. */
export interface RowExpression extends Pick<Dispatch, "inputs" | "integers" | "floats"> {
  readonly expression: string;
}

function createTermExpression(store: TensorStore, { values, sources, factors, scale = 1 }: RowTerm, id: number) {
  const [type] = getVectorLayout(values.shape[1]);
  const inputs: Record<string, Bindings[string]> = { [`values${id}`]: [type, store.getBuffer(values)] };
  if (sources) inputs[`sources${id}`] = ["u32", store.getBuffer(sources)];
  if (factors) inputs[`factors${id}`] = ["f32", store.getBuffer(factors)];
  const factor = `scale${id}${factors ? ` * factors${id}[entry]` : ""}`;
  const expression = `${factor} * values${id}[${sources ? `sources${id}[entry]` : "entry"} * width + column]`;
  return { inputs, floats: { [`scale${id}`]: scale }, expression };
}

/** Row r of the result is the sum of the entries `offsets[r]` to `offsets[r + 1]`, through `positions` if given. */
function sumSegments(
  store: TensorStore,
  { expression, inputs, integers, floats }: RowExpression,
  columnCount: number,
  offsets: Uint32Array,
  positions?: GPUBuffer,
): Matrix {
  const [type, width] = getVectorLayout(columnCount);
  const sums = store.createTensor<Matrix>([offsets.length - 1, columnCount], "float32");
  const offsetBuffer = store.device.upload(offsets);
  store.device.dispatch({
    inputs: { ...inputs, offsets: ["u32", offsetBuffer], ...(positions && { positions: ["u32", positions] }) },
    outputs: { output: [type, store.getBuffer(sums)] },
    integers: { ...integers, width },
    floats,
    ...store.getThreads(sums, width),
    body: `
      let column = index % width;
      var sum = ${type}();
      for (var offset = offsets[index / width]; offset < offsets[index / width + 1]; offset++) {
        let entry = ${positions ? "positions[offset]" : "offset"};
        sum += ${expression};
      }
      output[index] = sum;`,
  });
  store.device.release(offsetBuffer);
  return sums;
}

/** Returns a matrix of `shape` in which row `targets[entry]` has received `rows` for each entry. */
export function scatterRows(
  store: TensorStore,
  rows: RowExpression,
  targets: tf.Tensor1D,
  [rowCount, columnCount]: readonly [number, number],
): Matrix {
  const { offsets, positions } = store.getInvertedIndex(targets, rowCount);
  const chunkOffsets: number[] = [];
  const firstChunks = new Uint32Array(rowCount + 1);
  for (let row = 0; row < rowCount; row++) {
    let offset = offsets[row];
    do {
      chunkOffsets.push(offset);
      offset += MAX_SEGMENT_LENGTH;
    } while (offset < offsets[row + 1]);
    firstChunks[row + 1] = chunkOffsets.length;
  }
  chunkOffsets.push(targets.size);
  const chunkSums = sumSegments(store, rows, columnCount, Uint32Array.from(chunkOffsets), positions);
  if (chunkSums.shape[0] === rowCount) return chunkSums;
  const sums = sumSegments(store, createTermExpression(store, { values: chunkSums }, 0), columnCount, firstChunks);
  chunkSums.dispose();
  return sums;
}

/** Adds as many terms in one dispatch as the device has bindings for. */
export function sumRows(
  store: TensorStore,
  terms: readonly RowTerm[],
  rowCount: number,
  shouldApplyRelu: boolean,
): Matrix {
  const columnCount = terms[0].values.shape[1];
  const [type, width] = getVectorLayout(columnCount);
  const gatherTerms = terms.map(
    (term): RowTerm =>
      term.targets
        ? { values: scatterRows(store, createTermExpression(store, term, 0), term.targets, [rowCount, columnCount]) }
        : term,
  );
  const [{ values, sources }] = gatherTerms;
  const sums = store.createTensor<Matrix>(
    [rowCount, columnCount],
    "float32",
    store.getRowCountBuffer(sources ?? values),
  );
  // Two bindings are reserved for the output and the active row count.
  const maxInputCount = store.device.maxBindingCount - 2;
  for (let termIndex = 0; termIndex < gatherTerms.length;) {
    const expressions = termIndex > 0 ? ["output[index]"] : [];
    const [inputs, floats] = [{}, {}];
    for (let id = 0; termIndex < gatherTerms.length; termIndex++, id++) {
      const term = createTermExpression(store, gatherTerms[termIndex], id);
      if (Object.keys({ ...inputs, ...term.inputs }).length > maxInputCount) break;
      Object.assign(inputs, term.inputs);
      Object.assign(floats, term.floats);
      expressions.push(term.expression);
    }
    const result = shouldApplyRelu && termIndex === gatherTerms.length ? `max(sum, ${type}())` : "sum";
    store.device.dispatch({
      inputs,
      outputs: { output: [type, store.getBuffer(sums)] },
      integers: { width },
      floats,
      ...store.getThreads(sums, width),
      body: `
        let entry = index / width;
        let column = index % width;
        let sum = ${expressions.join(" + ")};
        output[index] = ${result};`,
    });
  }
  return sums;
}
