/** The fields that order plans and runs, most significant first. Lower is better in each. */
export interface RankingKey {
  /** Total `weight` of the required work that is not served. Cancelled work is not required. */
  readonly unservedWeight: number;
  readonly unservedCount: number;
  /** Runs only: a plan never misses a window. */
  readonly missedWindows?: number;
  readonly cost: number;
}

/** Sums of the same weights in another order differ by rounding, which must not decide a ranking. */
const WEIGHT_RELATIVE_TOLERANCE = 1e-12;

/** Returns `first - second`, or 0 if the two totals of weights differ only by rounding. */
export function compareWeights(first: number, second: number): number {
  return Math.abs(first - second) <= WEIGHT_RELATIVE_TOLERANCE * Math.max(first, second) ? 0 : first - second;
}

/** Compares by all fields except `cost`. Negative if `first` ranks higher. */
export function compareService(first: Omit<RankingKey, "cost">, second: Omit<RankingKey, "cost">): number {
  return (
    compareWeights(first.unservedWeight, second.unservedWeight) ||
    first.unservedCount - second.unservedCount ||
    (first.missedWindows ?? 0) - (second.missedWindows ?? 0)
  );
}

/** Defines the ranking of all plans and runs. Negative if `first` ranks higher. */
export function compareRanking(first: RankingKey, second: RankingKey): number {
  return compareService(first, second) || first.cost - second.cost;
}
