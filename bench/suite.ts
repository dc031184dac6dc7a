import { type AnyResult, check, type ScenarioInput } from "sortie";

/** A measured value, with an optional target bound. */
export interface Measurement {
  readonly name: string;
  readonly value: number;
  readonly maxValue?: number;
  readonly minValue?: number;
}

/** With `isQuick`, a suite keeps its time limits but runs only a sample of its instances. */
export type Suite = (isQuick: boolean) => Promise<Measurement[]>;

/** Returns all items or, with `isQuick`, `sampleCount` evenly spaced ones. */
export function selectInstances<Item>(items: readonly Item[], isQuick: boolean, sampleCount = 2): readonly Item[] {
  return isQuick
    ? Array.from({ length: sampleCount }, (_, index) => items[Math.floor(((index + 0.5) * items.length) / sampleCount)])
    : items;
}

export const computeGapPercent = (cost: number, referenceCost: number) => 100 * (cost / referenceCost - 1);

/**
 * Returns the checker's cost of `result`.
 * @throws Error if it has violations or unserved work.
 */
export function getVerifiedCost(scenario: ScenarioInput, result: AnyResult): number {
  const { violations, unserved: unservedCount, cost } = check(scenario, result);
  if (violations.length > 0 || unservedCount > 0) {
    throw new Error(`${result.policy} on ${scenario.name}: ${violations[0]?.message ?? `${unservedCount} unserved`}`);
  }
  return cost;
}

/** Writes the measurements of one instance to standard error. */
export function logProgress(name: string, valuesByName: Record<string, number>): void {
  const parts = Object.entries(valuesByName).map(([key, value]) => `${key} ${Number(value.toPrecision(6))}`);
  console.error(`  ${name}: ${parts.join(", ")}`);
}
