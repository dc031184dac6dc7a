import { createRequire } from "node:module";
import { mean, sum } from "./lists.js";

/** A mean with its confidence interval, at 95% unless stated otherwise. */
export interface Estimate {
  /** The point estimate. */
  readonly mean: number;
  /** Lower confidence limit. Null if the interval is undefined, as for a single value. */
  readonly low: number | null;
  /** Upper confidence limit. Null if `low` is. */
  readonly high: number | null;
}

const { jStat } = createRequire(import.meta.url)("jstat") as {
  jStat: { studentt: { inv(probability: number, degreesOfFreedom: number): number } };
};

const getCriticalValue = (confidence: number, sampleCount: number) =>
  jStat.studentt.inv((1 + confidence) / 2, sampleCount - 1);

/** Returns the mean of independent `values`, with its Student's t interval. */
export function estimateMean(values: readonly number[], confidence = 0.95): Estimate {
  const sampleMean = mean(values, (value) => value);
  const { length } = values;
  if (length < 2) return { mean: sampleMean, low: null, high: null };
  const standardError = Math.sqrt(sum(values, (value) => (value - sampleMean) ** 2) / (length - 1) / length);
  const margin = standardError * getCriticalValue(confidence, length);
  return { mean: sampleMean, low: sampleMean - margin, high: sampleMean + margin };
}

/**
 * Estimates mean(numerators) / mean(denominators) of paired, non-negative samples, with Fieller's 95% interval. The
 * interval excludes 1 exactly when the paired t interval of the differences excludes 0. Its limits are null if it is
 * unbounded, which is when the mean of `denominators` does not differ significantly from 0.
 */
export function estimateRatio(numerators: readonly number[], denominators: readonly number[]): Estimate {
  const { length } = numerators;
  const denominatorMean = mean(denominators, (value) => value);
  const ratio = mean(numerators, (value) => value) / denominatorMean;
  if (length < 2) return { mean: ratio, low: null, high: null };
  // The quadratic is solved for the offset from `ratio`, in units of `denominatorMean`, which avoids cancellation.
  const residuals = numerators.map((value, index) => (value - ratio * denominators[index]) / denominatorMean);
  const deviations = denominators.map((value) => value / denominatorMean - 1);
  const scale = getCriticalValue(0.95, length) ** 2 / (length * (length - 1));
  const getMoment = (first: number[], second: number[]) =>
    scale * first.reduce((total, value, index) => total + value * second[index], 0);
  const quadraticTerm = 1 - getMoment(deviations, deviations);
  if (quadraticTerm <= 0) return { mean: ratio, low: null, high: null };
  const linearTerm = getMoment(residuals, deviations);
  const discriminantRoot = Math.sqrt(linearTerm ** 2 + quadraticTerm * getMoment(residuals, residuals));
  return {
    mean: ratio,
    low: Math.max(0, ratio - (linearTerm + discriminantRoot) / quadraticTerm),
    high: ratio + (discriminantRoot - linearTerm) / quadraticTerm,
  };
}

export const excludesZero = ({ low, high }: Estimate) => low !== null && high !== null && (low > 0 || high < 0);

/** Returns the mean of the highest `ceil(share * values.length)` values. */
export function computeTailMean(values: readonly number[], share: number): number {
  const tailValues = values.toSorted((first, second) => second - first).slice(0, Math.ceil(share * values.length));
  return mean(tailValues, (value) => value);
}
