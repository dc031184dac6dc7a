import { expect } from "vitest";

/**
 * Asserts, for each slot, that the central difference of the loss along the slot's gradient equals that gradient's norm.
 * @param computeGradient maps weights to `{ loss, gradient }`.
 */
export async function expectGradientMatchesFiniteDifferences(
  { slots, weights, computeGradient },
  { stepSize, relativeTolerance, absoluteTolerance },
) {
  const { gradient } = await computeGradient(weights);
  for (const { name, from, to } of slots) {
    const gradientNorm = Math.hypot(...gradient.subarray(from, to));
    const computeShiftedLoss = async (shift) => {
      const shiftedWeights = weights.map((value, index) =>
        index < from || index >= to ? value : value + (shift * gradient[index]) / (gradientNorm || 1),
      );
      return (await computeGradient(shiftedWeights)).loss;
    };
    const slope = ((await computeShiftedLoss(stepSize)) - (await computeShiftedLoss(-stepSize))) / (2 * stepSize);
    expect(Math.abs(slope - gradientNorm), name).toBeLessThan(relativeTolerance * gradientNorm + absoluteTolerance);
  }
}
