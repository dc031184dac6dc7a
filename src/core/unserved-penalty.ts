import type { Work } from "./contracts.js";

/** Sums of weights are distinguished down to this fraction of the smallest weight, or that of the largest. */
const RESOLUTION = { minWeightShare: 1e-2, maxWeightShare: 1e-6 };
/** Bounds the factor, so that costs keep their floating-point precision when penalties are added. */
const MAX_COUNT_DIFFERENCE = 64;

/**
 * Scalarizes `compareRanking` for rollouts and rewards. If each unserved item costs `penalty * (1 + factor * weight)`,
 * a difference in unserved weight dominates a difference in count. Returns that factor, which is 0 if all `workItems`
 * have the same weight: the count alone then ranks correctly.
 */
export function getWeightFactor(workItems: readonly Work[]): number {
  if (workItems.every(({ weight }) => weight === workItems[0].weight)) return 0;
  let minWeight = Infinity;
  let maxWeight = 0;
  for (const { weight } of workItems) {
    if (weight > 0) minWeight = Math.min(minWeight, weight);
    maxWeight = Math.max(maxWeight, weight);
  }
  const minResolution = Math.max(RESOLUTION.minWeightShare * minWeight, RESOLUTION.maxWeightShare * maxWeight);
  // Euclid's algorithm: two different sums of weights differ by at least their greatest common divisor.
  let divisor = maxWeight;
  for (const { weight } of workItems) {
    for (let remainder = weight; remainder > minResolution * 1e-6 && divisor > minResolution;)
      [divisor, remainder] = [remainder, divisor % remainder];
  }
  return (1 + Math.min(workItems.length, MAX_COUNT_DIFFERENCE)) / Math.max(divisor, minResolution);
}
