import type { Forecast, Work } from "../core/contracts.js";
import { lowerBound } from "../core/lists.js";
import type { Random } from "../core/random.js";
import type { WorkEntry } from "../problems/scenario.js";
import type { AnyDomain, AnyState } from "./domains.js";
import { HistorySimilarity } from "./history-similarity.js";

/** Maximum arrivals per sample, which bounds the cost of a decision at a high arrival rate. */
const MAX_SAMPLE_SIZE = 1000;
const RECENT_WINDOW_SIZE = 512;
const MAX_TYPICAL_ITEMS = 200;

export interface LearningForecast<Item extends Work> extends Forecast<Item> {
  /** Records an arrival. Must be called in order of release. */
  observe(workItem: Item): void;
}

/** Returns a new copy of `workItem` with the given `release`, and its other times shifted by the same offset. */
export type ShiftRelease<Item> = (workItem: Item, release: number) => Item;

/** Returns the forecast for a site: from `history` if it is not empty, otherwise from the observed arrivals. */
export function createForecast(
  domain: AnyDomain,
  state: AnyState,
  history: readonly (readonly WorkEntry[])[],
): LearningForecast<Work> {
  const { closes } = state.site;
  const arrivalForecast = createArrivalForecast(closes, domain.shiftWorkItem);
  if (history.length === 0) return arrivalForecast;
  const days = history.map((day) => day.map((entry) => domain.createWorkItem(state, entry)));
  const historyForecast = createHistoryForecast(days, closes, domain.shiftWorkItem);
  const similarity = new HistorySimilarity(days, domain.createFeatureExtractor(state, days.flat()).extract);
  // The history is used only while the observed arrivals are statistically consistent with it.
  const selectForecast = () => (similarity.isSimilarAt(state.now) ? historyForecast : arrivalForecast);
  return {
    observe(workItem) {
      arrivalForecast.observe(workItem);
      similarity.observe(workItem);
    },
    expected: (from, until) => selectForecast().expected(from, until),
    typical: (from) => selectForecast().typical(from),
    sample: (from, until, random) => selectForecast().sample(from, until, random),
  };
}

/** Arrivals sorted by release. */
class Timeline<Item extends Work> {
  readonly items: readonly Item[];

  constructor(
    items: readonly Item[],
    private readonly closes: number,
  ) {
    this.items = items.toSorted((first, second) => first.release - second.release);
  }

  /** Returns the number of items with `release <= min(time, closes)`. */
  countReleasedBy(time: number): number {
    const limit = Math.min(time, this.closes);
    return lowerBound(this.items.length, (index) => this.items[index].release > limit);
  }

  getUpcomingItems(time: number): readonly Item[] {
    const startIndex = this.countReleasedBy(time);
    return this.items.slice(startIndex, Math.min(startIndex + MAX_TYPICAL_ITEMS, this.countReleasedBy(Infinity)));
  }
}

/** Samples the pooled arrivals of `days` as a Poisson process, so that few days yield many distinct samples. */
export function createHistoryForecast<Item extends Work>(
  days: readonly (readonly Item[])[],
  closes: number,
  shiftRelease: ShiftRelease<Item>,
): LearningForecast<Item> {
  const pool = new Timeline(days.flat(), closes);
  return {
    observe() {},
    expected: (from, until) => Math.max(0, pool.countReleasedBy(until) - pool.countReleasedBy(from)) / days.length,
    typical: (from) => pool.getUpcomingItems(from),
    sample(from, until, random) {
      const future: Item[] = [];
      const endIndex = pool.countReleasedBy(until);
      const sampleStride = () => random.exponential() * days.length;
      for (
        let fractionalIndex = pool.countReleasedBy(from) + sampleStride();
        fractionalIndex < endIndex && future.length < MAX_SAMPLE_SIZE;
        fractionalIndex += sampleStride()
      ) {
        const workItem = pool.items[Math.floor(fractionalIndex)];
        future.push(shiftRelease(workItem, workItem.release));
      }
      return future;
    },
  };
}

/** Returns a forecast whose samples are the actual arrivals, for a policy that runs as an offline planner. */
export function createHindsightForecast<Item extends Work>(workItems: readonly Item[]): LearningForecast<Item> {
  const timeline = new Timeline(workItems, Infinity);
  return {
    isExact: true,
    observe() {},
    expected: (from, until) => Math.max(0, timeline.countReleasedBy(until) - timeline.countReleasedBy(from)),
    typical: (from) => timeline.getUpcomingItems(from),
    sample: (from, until) =>
      timeline.items.slice(
        timeline.countReleasedBy(from),
        Math.min(timeline.countReleasedBy(until), timeline.countReleasedBy(from) + MAX_SAMPLE_SIZE),
      ),
  };
}

/** Returns a forecast that resamples the recently observed batch intervals, batch sizes and work items. */
export function createArrivalForecast<Item extends Work>(
  closes: number,
  shiftRelease: ShiftRelease<Item>,
): LearningForecast<Item> {
  const recentItems: Item[] = [];
  /** Excludes the first batch, which is a backlog and carries no information about the arrival rate. */
  const batches: { gap: number; size: number }[] = [];
  let latestRelease = Number.NaN;
  /** Keeps up to twice `RECENT_WINDOW_SIZE` entries, so that eviction takes amortized constant time. */
  const appendBounded = <Entry>(entries: Entry[], entry: Entry) => {
    if (entries.push(entry) >= 2 * RECENT_WINDOW_SIZE) entries.splice(0, RECENT_WINDOW_SIZE);
  };
  const sampleFirstBatch = (from: number, random: Random) => {
    const eligibleBatches = batches.filter(({ gap }) => latestRelease + gap > from);
    const batch = random.pick(eligibleBatches.length > 0 ? eligibleBatches : batches);
    // If the time since the last arrival exceeds every observed gap, it is the mean of an additional exponential wait.
    return {
      size: batch.size,
      gap:
        eligibleBatches.length > 0
          ? latestRelease + batch.gap - from
          : batch.gap + (from - latestRelease) * random.exponential(),
    };
  };

  return {
    observe(workItem) {
      appendBounded(recentItems, workItem);
      if (workItem.release > latestRelease) appendBounded(batches, { gap: workItem.release - latestRelease, size: 1 });
      else if (batches.length > 0) batches[batches.length - 1].size++;
      latestRelease = workItem.release;
    },
    expected(from, until) {
      const span = Math.min(until, closes) - from;
      if (batches.length === 0 || span <= 0) return 0;
      const recentBatches = batches.slice(-32);
      let elapsedTime = 0;
      let arrivalCount = 0;
      for (const { gap, size } of recentBatches) {
        elapsedTime += gap;
        arrivalCount += size;
      }
      return (
        (span * arrivalCount) /
        Math.max(elapsedTime, elapsedTime * (1 - 1 / recentBatches.length) + from - latestRelease)
      );
    },
    typical: (from) => (batches.length > 0 && from < closes ? recentItems.slice(-MAX_TYPICAL_ITEMS) : []),
    sample(from, until, random) {
      const future: Item[] = [];
      if (batches.length === 0) return future;
      let batch = sampleFirstBatch(from, random);
      for (let time = from + batch.gap; time <= Math.min(until, closes); time += batch.gap) {
        for (let index = 0; index < batch.size; index++) {
          if (future.push(shiftRelease(random.pick(recentItems), time)) === MAX_SAMPLE_SIZE) return future;
        }
        batch = random.pick(batches);
      }
      return future;
    },
  };
}
