import type { Work } from "../core/contracts.js";
import { lowerBound, mean, range } from "../core/lists.js";

/** Returns the numeric features of a work item, such as its weight and size. */
export type FeatureExtractor = (workItem: Work) => readonly number[];

/** Maximum deviation from the history, in standard deviations. It is higher for features, since several are tested. */
const MAX_Z_SCORE = { count: 3, feature: 3.5 };
/** Radius within which releases count as nearby, as a fraction of the range of the history's releases. */
const TIME_RESOLUTION = 0.005;

/** Stabilizes the variance of a Poisson count at about 1, independent of its mean (Anscombe 1948). */
const applyAnscombeTransform = (count: number) => 2 * Math.sqrt(count + 3 / 8);

const countReleasedBy = (releases: ArrayLike<number>, time: number) =>
  lowerBound(releases.length, (index) => releases[index] > time);

function computeMoments(values: readonly number[]): { average: number; variance: number } {
  const average = mean(values, (value) => value);
  return { average, variance: mean(values, (value) => (value - average) ** 2) };
}

/** Tests whether the observed arrivals match the same interval of the history days in count, timing and features. */
export class HistorySimilarity {
  /** For each history day, its sorted releases and the prefix sums of each feature in that order. */
  private readonly days: { readonly releases: Float64Array; readonly prefixSums: readonly Float64Array[] }[];
  private readonly pooledReleases: Float64Array;
  /** Variance of each feature over individual work items. */
  private readonly variances: readonly number[];
  private readonly featureSums: number[];
  /** The comparison starts at the first observed release, because a restarted service has missed earlier arrivals. */
  private firstRelease = Infinity;
  private arrivalCount = 0;
  private firstBatchSize = 0;
  private cachedResult = { time: Number.NaN, isSimilar: true };

  constructor(
    days: readonly (readonly Work[])[],
    private readonly extractFeatures: FeatureExtractor,
  ) {
    this.pooledReleases = Float64Array.from(days.flat(), ({ release }) => release).sort();
    const sortedDays = days.map((day) => day.toSorted((first, second) => first.release - second.release));
    const releases = sortedDays.map((day) => Float64Array.from(day, ({ release }) => release));
    const rows = sortedDays.map((day, index) =>
      day.map((workItem) =>
        this.computeFeatures(workItem, this.countNearbyReleases(releases[index], workItem.release), days.length - 1),
      ),
    );
    const allRows = rows.flat();
    const featureIndices = range(allRows[0]?.length ?? 0);
    this.variances = featureIndices.map((feature) => computeMoments(allRows.map((row) => row[feature])).variance);
    this.featureSums = featureIndices.map(() => 0);
    this.days = rows.map((day, index) => ({
      releases: releases[index],
      prefixSums: featureIndices.map((feature) => {
        const prefixSums = new Float64Array(day.length + 1);
        for (const [rowIndex, row] of day.entries()) prefixSums[rowIndex + 1] = prefixSums[rowIndex] + row[feature];
        return prefixSums;
      }),
    }));
  }

  observe(workItem: Work): void {
    this.firstRelease = Math.min(this.firstRelease, workItem.release);
    this.arrivalCount++;
    if (workItem.release === this.firstRelease) this.firstBatchSize++;
    const row = this.computeFeatures(workItem, 0, this.days.length === 1 ? 0 : this.days.length);
    for (const feature of this.featureSums.keys()) this.featureSums[feature] += row[feature];
    this.cachedResult.time = Number.NaN;
  }

  isSimilarAt(now: number): boolean {
    if (this.cachedResult.time !== now)
      this.cachedResult = {
        time: now,
        isSimilar: this.arrivalCount === 0 || (this.isCountSimilar(now) && this.areFeaturesSimilar(now)),
      };
    return this.cachedResult.isSimilar;
  }

  private isCountSimilar(now: number): boolean {
    const { days } = this;
    const { average, variance } = computeMoments(
      days.map(({ releases }) =>
        applyAnscombeTransform(countReleasedBy(releases, now) - countReleasedBy(releases, this.firstRelease)),
      ),
    );
    const deviation = applyAnscombeTransform(this.arrivalCount - this.firstBatchSize) - average;
    return deviation ** 2 <= MAX_Z_SCORE.count ** 2 * Math.max(1 + 1 / days.length, variance);
  }

  private areFeaturesSimilar(now: number): boolean {
    const intervals = this.days
      .map(({ releases, prefixSums }) => ({
        prefixSums,
        from: lowerBound(releases.length, (index) => releases[index] >= this.firstRelease),
        to: countReleasedBy(releases, now),
      }))
      .filter(({ from, to }) => to > from);
    return (
      intervals.length === 0 ||
      this.featureSums.every((total, feature) => {
        const { average, variance } = computeMoments(
          intervals.map(
            ({ prefixSums, from, to }) => (prefixSums[feature][to] - prefixSums[feature][from]) / (to - from),
          ),
        );
        const samplingVariance = (this.variances[feature] / this.arrivalCount) * (1 + 1 / intervals.length);
        return (
          (total / this.arrivalCount - average) ** 2 <=
          MAX_Z_SCORE.feature ** 2 * Math.max(samplingVariance, variance) + 1e-12 * average ** 2
        );
      })
    );
  }

  /**
   * Returns the work item's features, followed by the square root of the history's arrival density at its release.
   * @param sameDayCount the nearby releases of the item's own day, which the density excludes.
   * @param otherDayCount the number of days over which the density is averaged.
   */
  private computeFeatures(workItem: Work, sameDayCount: number, otherDayCount: number): number[] {
    const arrivalDensity =
      otherDayCount === 0
        ? 0
        : (this.countNearbyReleases(this.pooledReleases, workItem.release) - sameDayCount) / otherDayCount;
    return [...this.extractFeatures(workItem), Math.sqrt(arrivalDensity)];
  }

  private countNearbyReleases(releases: Float64Array, time: number): number {
    const radius = TIME_RESOLUTION * (this.pooledReleases[this.pooledReleases.length - 1] - this.pooledReleases[0]);
    return (
      countReleasedBy(releases, time + radius) -
      lowerBound(releases.length, (index) => releases[index] >= time - radius)
    );
  }
}
