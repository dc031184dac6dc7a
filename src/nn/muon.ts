import * as tf from "@tensorflow/tfjs-core";
import { Adam } from "./adam.js";
import type { Backend } from "./backend.js";
import type { Matrix } from "./kernels.js";
import type { WeightSlot } from "./slots.js";

/** Coefficients of the quintic Newton-Schulz polynomial, which moves all singular values toward 1. */
const NEWTON_SCHULZ_COEFFICIENTS = [3.4445, -4.775, 2.0315];
const ITERATION_COUNT = 5;
/** Scales an update to about the magnitude of Adam's, so that both can use the same learning rate. */
const STEP_SCALE = 0.2;
const MIN_DIMENSION = 16;

/**
 * The Muon optimizer (Jordan et al. 2024): updates each hidden matrix with its orthogonalized momentum, so that rare
 * directions are learned as fast as common ones. Weights with a dimension below `MIN_DIMENSION` are updated by Adam.
 */
export class Muon extends Adam {
  private readonly hiddenSlots: readonly WeightSlot[];

  constructor(
    private readonly backend: Backend,
    slots: readonly WeightSlot[],
    weights: Float32Array,
    maxGradientNorm: number,
  ) {
    super(weights, 0, maxGradientNorm);
    this.hiddenSlots = slots.filter(({ shape }) => Math.min(...shape) >= MIN_DIMENSION);
  }

  async applyGradient(gradient: Float32Array, learningRate: number): Promise<void> {
    const { weights, hiddenSlots } = this;
    const previousWeights = weights.slice();
    this.step(gradient, learningRate);
    const directions = this.backend.run(() => hiddenSlots.map((slot) => this.orthogonalizeMomentum(slot)));
    for (const [index, { from, shape }] of hiddenSlots.entries()) {
      const values = await directions[index].data();
      const stepSize = learningRate * STEP_SCALE * Math.sqrt(Math.max(...shape));
      for (let offset = 0; offset < values.length; offset++)
        weights[from + offset] = previousWeights[from + offset] - stepSize * values[offset];
    }
    tf.dispose(directions);
  }

  private orthogonalizeMomentum({ from, to, shape }: WeightSlot): Matrix {
    const { multiplyMatrices, sumRows } = this.backend.kernels;
    const [linearCoefficient, cubicCoefficient, quinticCoefficient] = NEWTON_SCHULZ_COEFFICIENTS;
    const momentum = this.firstMoments.subarray(from, to);
    const norm = Math.sqrt(momentum.reduce((total, value) => total + value * value, 1e-20));
    const isTall = shape[0] >= shape[1];
    let matrix = tf.tensor2d(
      momentum.map((value) => value / norm),
      shape,
    );
    for (let iteration = 0; iteration < ITERATION_COUNT; iteration++) {
      const gramMatrix = multiplyMatrices(matrix, matrix, isTall, !isTall);
      const polynomialTerms = [
        { values: gramMatrix, scale: cubicCoefficient },
        { values: multiplyMatrices(gramMatrix, gramMatrix, false, false), scale: quinticCoefficient },
      ];
      const factor = sumRows(polynomialTerms, gramMatrix.shape[0], false);
      const higherOrderTerm = isTall
        ? multiplyMatrices(matrix, factor, false, false)
        : multiplyMatrices(factor, matrix, false, false);
      matrix = sumRows([{ values: matrix, scale: linearCoefficient }, { values: higherOrderTerm }], shape[0], false);
    }
    return matrix;
  }
}
