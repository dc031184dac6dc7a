import * as tf from "@tensorflow/tfjs-core";
import type { Backend } from "./backend.js";
import { GradientTape } from "./gradient-tape.js";
import type { Matrix } from "./kernels.js";
import { countWeights, type WeightSlot } from "./slots.js";

type ForwardPass = (tape: GradientTape) => Matrix[];

const readTensors = (tensors: readonly Matrix[]) =>
  Promise.all(tensors.map((tensor) => tensor.data())) as Promise<Float32Array[]>;

/** A network's weights as tensors on a back end, with forward and backward passes over them. */
export class Parameters {
  matrices: Record<string, Matrix> = {};

  constructor(
    readonly backend: Backend,
    readonly slots: readonly WeightSlot[],
    weights: Float32Array,
  ) {
    this.setWeights(weights);
  }

  setWeights(weights: Float32Array): void {
    this.dispose();
    this.matrices = this.backend.run(() =>
      Object.fromEntries(
        this.slots.map(({ name, shape, from, to }) => [name, tf.tensor2d(weights.slice(from, to), shape)]),
      ),
    );
  }

  /** Runs `forward` without recording gradients. The caller must dispose of the returned tensors. */
  runForward<Result extends tf.TensorContainer>(forward: (tape: GradientTape) => Result): Result {
    return this.backend.run(() => forward(new GradientTape(this.backend.kernels)));
  }

  /** Runs `forward`, and returns the values of its outputs. */
  async evaluate(forward: ForwardPass): Promise<Float32Array[]> {
    const outputs = this.runForward(forward);
    const values = await readTensors(outputs);
    for (const output of outputs) output.dispose();
    return values;
  }

  /**
   * Returns the gradient of the loss for these weights, as one flat array. Other weights that `forward` uses are
   * constants.
   * @param computeLossGradient maps the output values to the loss gradient for each element. Trailing outputs that it
   * omits get no gradient.
   */
  async computeGradient(
    forward: ForwardPass,
    computeLossGradient: (outputs: Float32Array[]) => Float32Array[],
  ): Promise<Float32Array> {
    const { backend, slots } = this;
    const tape = new GradientTape(backend.kernels, Object.values(this.matrices));
    const forwardResult = backend.run(() => ({ outputs: forward(tape), retainedTensors: tape.retainedTensors }));
    const outputGradients = computeLossGradient(await readTensors(forwardResult.outputs));
    const gradients = backend.run(() =>
      tape.computeGradients(
        new Map(
          outputGradients.map((values, index) => [
            forwardResult.outputs[index],
            tf.tensor2d(values, forwardResult.outputs[index].shape),
          ]),
        ),
      ),
    );
    const flatGradient = new Float32Array(countWeights(slots));
    for (const [index, values] of (await readTensors(gradients)).entries()) flatGradient.set(values, slots[index].from);
    tf.dispose([forwardResult, gradients]);
    return flatGradient;
  }

  dispose(): void {
    tf.dispose(this.matrices);
  }
}
