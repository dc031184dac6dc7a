import * as tf from "@tensorflow/tfjs-core";
import { getRowCount, type Kernels, type Matrix, type RowTerm, type SparsePattern } from "./kernels.js";

/** An input of an operation, and the function that maps the gradient of the operation's result to that of the input. */
type OperationInput = readonly [Matrix, (gradient: Matrix) => RowTerm | Matrix];

/**
 * Runs the operations of one forward pass. If `trainableWeights` is not empty, records them for backpropagation.
 *
 * The TensorFlow.js tape requires the loss as a tensor within one synchronous call. This tape lets the caller read the
 * outputs first, which is asynchronous on a GPU, so that a loss can be computed on typed arrays.
 */
export class GradientTape {
  /** Tensors that must not be disposed of until `computeGradients` has returned. */
  readonly retainedTensors: tf.TensorContainer[] = [];
  private readonly operations: {
    readonly result: Matrix;
    readonly inputs: readonly OperationInput[];
    readonly hasRelu: boolean;
  }[] = [];
  /** `trainableWeights`, and every tensor computed from them. */
  private readonly trackedTensors: Set<Matrix>;
  private readonly zeroIndicesByRowCount = new Map<number, tf.Tensor1D>();

  constructor(
    private readonly kernels: Kernels,
    private readonly trainableWeights: readonly Matrix[] = [],
  ) {
    this.trackedTensors = new Set(trainableWeights);
  }

  /** Adds `tensors` to `retainedTensors` if the tape is recording, and returns them. */
  retainTensors<Tensors extends tf.TensorContainer>(tensors: Tensors): Tensors {
    if (this.trainableWeights.length > 0) this.retainedTensors.push(tensors);
    return tensors;
  }

  /**
   * Returns a tensor of the first `rowCount` rows of `values`. The back end may use `values` without copying, so the
   * array must not change while the tensor is in use.
   */
  createMatrix(values: Float32Array, rowCount: number, columnCount: number): Matrix {
    return this.retainTensors(
      tf.engine().makeTensor(values.subarray(0, rowCount * columnCount), [rowCount, columnCount], "float32") as Matrix,
    );
  }

  createVector(values: Int32Array | Float32Array, length = values.length): tf.Tensor1D {
    const dtype = values instanceof Int32Array ? "int32" : "float32";
    return this.retainTensors(tf.engine().makeTensor(values.subarray(0, length), [length], dtype) as tf.Tensor1D);
  }

  /** Returns a `sumRows` term that adds the single row of `values` to each of `rowCount` rows. */
  broadcastBias(values: Matrix, rowCount: number): RowTerm {
    const sources = this.zeroIndicesByRowCount.get(rowCount) ?? this.createVector(new Int32Array(rowCount));
    this.zeroIndicesByRowCount.set(rowCount, sources);
    return { values, sources };
  }

  applyLinear(rows: Matrix, weights: Matrix): Matrix {
    const { kernels } = this;
    return this.recordOperation(kernels.multiplyMatrices(rows, weights, false, false), [
      [rows, (gradient) => kernels.multiplyMatrices(gradient, weights, false, true)],
      [weights, (gradient) => kernels.multiplyMatrices(rows, gradient, true, false)],
    ]);
  }

  /** Returns the sum of `terms` as a matrix of `rowCount` rows, followed by a ReLU if `hasRelu` is set. */
  sumRows(terms: readonly RowTerm[], rowCount: number, hasRelu = false): Matrix {
    // The gradient of a gather is a scatter and vice versa, so `sources` and `targets` swap.
    const inputs = terms.map(
      ({ values, sources, targets, factors, scale }): OperationInput => [
        values,
        (gradient) => ({ values: gradient, sources: targets, targets: sources, factors, scale }),
      ],
    );
    return this.recordOperation(this.kernels.sumRows(terms, rowCount, hasRelu), inputs, hasRelu);
  }

  multiplyElementwise(left: Matrix, right: Matrix, sources?: tf.Tensor1D): Matrix {
    const { kernels } = this;
    return this.recordOperation(kernels.multiplyElementwise(left, right, sources), [
      [left, (gradient) => kernels.multiplyElementwise(gradient, right, sources)],
      [right, (gradient) => ({ values: kernels.multiplyElementwise(gradient, left), targets: sources })],
    ]);
  }

  tanh(values: Matrix): Matrix {
    const { kernels } = this;
    const result = kernels.tanh(values);
    const computeInputGradient = (gradient: Matrix) => {
      const saturationTerm = {
        values: kernels.multiplyElementwise(kernels.multiplyElementwise(gradient, result), result),
        scale: -1,
      };
      return kernels.sumRows([{ values: gradient }, saturationTerm], result.shape[0], false);
    };
    return this.recordOperation(result, [[values, computeInputGradient]]);
  }

  rsqrt(values: Matrix, epsilon: number): Matrix {
    const { kernels } = this;
    const result = kernels.rsqrt(values, epsilon);
    const computeInputGradient = (gradient: Matrix) => ({
      values: [result, result, result].reduce(
        (product, factor) => kernels.multiplyElementwise(product, factor),
        gradient,
      ),
      scale: -0.5,
    });
    return this.recordOperation(result, [[values, computeInputGradient]]);
  }

  computeScores(rows: Matrix, table: Matrix, pattern: SparsePattern, headCount: number): Matrix {
    const { kernels } = this;
    return this.recordOperation(kernels.computeScores(rows, table, pattern, headCount), [
      [rows, (gradient) => kernels.aggregateValues(gradient, table, pattern)],
      [table, (gradient) => kernels.scatterValues(gradient, rows, pattern, table.shape[0])],
    ]);
  }

  aggregateValues(weights: Matrix, table: Matrix, pattern: SparsePattern): Matrix {
    const { kernels } = this;
    return this.recordOperation(kernels.aggregateValues(weights, table, pattern), [
      [weights, (gradient) => kernels.computeScores(gradient, table, pattern, weights.shape[1])],
      [table, (gradient) => kernels.scatterValues(weights, gradient, pattern, table.shape[0])],
    ]);
  }

  softmax(scores: Matrix, pattern: SparsePattern, scale: number): Matrix {
    const { kernels } = this;
    const probabilities = kernels.softmax(scores, pattern, scale);
    const computeInputGradient = (gradient: Matrix) => {
      const weightedGradient = kernels.multiplyElementwise(gradient, probabilities);
      const means = kernels.sumRows(
        [{ values: weightedGradient, targets: pattern.rowIndices }],
        getRowCount(pattern),
        false,
      );
      const terms = [
        { values: weightedGradient, scale },
        { values: kernels.multiplyElementwise(probabilities, means, pattern.rowIndices), scale: -scale },
      ];
      return kernels.sumRows(terms, probabilities.shape[0], false);
    };
    return this.recordOperation(probabilities, [[scores, computeInputGradient]]);
  }

  /** Returns the gradient of the loss for each of `trainableWeights`, given its gradient for each output. */
  computeGradients(outputGradients: ReadonlyMap<Matrix, Matrix>): Matrix[] {
    const { kernels } = this;
    const termsByTensor = new Map<Matrix, RowTerm[]>(
      [...outputGradients].map(([output, values]) => [output, [{ values }]]),
    );
    const sumGradientTerms = (input: Matrix) => {
      const terms = termsByTensor.get(input) ?? [{ values: tf.zeros<tf.Rank.R2>(input.shape) }];
      const [{ values, sources, targets, factors, scale }] = terms;
      return terms.length > 1 || sources || targets || factors || scale
        ? kernels.sumRows(terms, input.shape[0], false)
        : values;
    };
    for (const { result, inputs, hasRelu } of this.operations.toReversed()) {
      if (!termsByTensor.has(result)) continue;
      const gradient = hasRelu ? kernels.applyReluMask(sumGradientTerms(result), result) : sumGradientTerms(result);
      for (const [input, computeInputGradient] of inputs) {
        const inputGradient = computeInputGradient(gradient);
        termsByTensor.set(input, [
          ...(termsByTensor.get(input) ?? []),
          "values" in inputGradient ? inputGradient : { values: inputGradient },
        ]);
      }
    }
    return this.trainableWeights.map(sumGradientTerms);
  }

  private recordOperation(result: Matrix, allInputs: readonly OperationInput[], hasRelu = false): Matrix {
    if (this.trainableWeights.length === 0) return result;
    const inputs = allInputs.filter(([input]) => this.trackedTensors.has(input));
    if (inputs.length > 0) {
      this.operations.push({ result, inputs, hasRelu });
      this.trackedTensors.add(result);
    }
    return this.retainTensors(result);
  }
}
