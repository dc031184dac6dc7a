import type { Random } from "../core/random.js";

/**
 * A weight matrix of shape [inputs, outputs]. It is initialized to `initialValue` plus normal noise with standard
 * deviation `gain` / sqrt(inputs).
 */
export interface WeightShape {
  readonly name: string;
  readonly shape: [number, number];
  readonly gain: number;
  readonly initialValue: number;
}

/** A weight matrix and its index range, `from` to `to` (exclusive), in a network's flat weight array. */
export interface WeightSlot extends WeightShape {
  readonly from: number;
  readonly to: number;
}

export function defineMatrix(name: string, inputCount: number, outputCount: number, gain = 1): WeightShape {
  return { name, shape: [inputCount, outputCount], gain, initialValue: 0 };
}

export function defineVector(name: string, size: number, initialValue = 0): WeightShape {
  return { name, shape: [1, size], gain: 0, initialValue };
}

/** Assigns consecutive index ranges to `shapes`, in order. */
export function allocateSlots(shapes: readonly WeightShape[]): WeightSlot[] {
  let to = 0;
  return shapes.map((weightShape) => {
    const from = to;
    to += weightShape.shape[0] * weightShape.shape[1];
    return { ...weightShape, from, to };
  });
}

export const countWeights = (slots: readonly WeightSlot[]) => slots.at(-1)?.to ?? 0;

export function initializeWeights(slots: readonly WeightSlot[], random: Random): Float32Array {
  const weights = new Float32Array(countWeights(slots));
  for (const { shape, gain, initialValue, from, to } of slots)
    for (let index = from; index < to; index++)
      weights[index] = initialValue + (gain * random.normal()) / Math.sqrt(shape[0]);
  return weights;
}
