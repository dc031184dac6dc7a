const FIRST_MOMENT_DECAY = 0.9;
const SECOND_MOMENT_DECAY = 0.995;

/**
 * Adam with decoupled weight decay and gradient clipping, on one flat weight array. The TensorFlow.js optimizer runs a
 * dozen operations per matrix, which for networks this small takes as long as computing the gradient.
 */
export class Adam {
  /** Exponential moving averages of the gradient and of its square. */
  readonly firstMoments: Float32Array;
  readonly secondMoments: Float32Array;
  stepCount = 0;

  constructor(
    readonly weights: Float32Array,
    private readonly weightDecay: number,
    private readonly maxGradientNorm: number,
  ) {
    this.firstMoments = new Float32Array(weights.length);
    this.secondMoments = new Float32Array(weights.length);
  }

  /** Returns the moment arrays (not copies) by the tensor names under which a checkpoint stores them. */
  getMomentTensors(prefix = "adam"): Record<string, Float32Array> {
    return { [`${prefix}.means`]: this.firstMoments, [`${prefix}.squares`]: this.secondMoments };
  }

  /** Restores `stepCount` and the moments from the checkpoint tensors that `getMomentTensors(prefix)` names. */
  restoreState(stepCount: number, getTensor: (name: string) => ArrayLike<number>, prefix = "adam"): void {
    this.stepCount = stepCount;
    for (const [key, values] of Object.entries(this.getMomentTensors(prefix))) values.set(getTensor(key));
  }

  /**
   * Updates `weights` in place.
   * @throws Error if the norm of `gradient` is not finite.
   */
  step(gradient: Float32Array, learningRate: number): void {
    const { weights, firstMoments, secondMoments } = this;
    let squaredNorm = 0;
    for (let index = 0; index < gradient.length; index++) squaredNorm += gradient[index] * gradient[index];
    if (!Number.isFinite(squaredNorm)) throw new Error("training has diverged: its gradient is not finite");
    const clipFactor = Math.min(1, this.maxGradientNorm / Math.sqrt(squaredNorm));
    this.stepCount++;
    const stepSize =
      (learningRate * Math.sqrt(1 - SECOND_MOMENT_DECAY ** this.stepCount)) /
      (1 - FIRST_MOMENT_DECAY ** this.stepCount);
    const decayFactor = 1 - learningRate * this.weightDecay;
    for (let index = 0; index < weights.length; index++) {
      // The 1e-15 keeps the moments of dead units from decaying to subnormal numbers, which are slow.
      const clippedGradient = clipFactor * gradient[index] + 1e-15;
      const firstMoment = FIRST_MOMENT_DECAY * firstMoments[index] + (1 - FIRST_MOMENT_DECAY) * clippedGradient;
      const secondMoment =
        SECOND_MOMENT_DECAY * secondMoments[index] + (1 - SECOND_MOMENT_DECAY) * clippedGradient * clippedGradient;
      firstMoments[index] = firstMoment;
      secondMoments[index] = secondMoment;
      weights[index] = decayFactor * weights[index] - (stepSize * firstMoment) / (Math.sqrt(secondMoment) + 1e-8);
    }
  }
}
