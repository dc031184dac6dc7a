import { findFirstIndex } from "./binary-search.js";

export type Break = readonly [from: number, until: number];

/** The intervals in which a resource is unavailable. A query reads only those that overlap its time range. */
export class Breaks {
  /** Sorted and disjoint. */
  private readonly intervals: [from: number, until: number][] = [];

  constructor(breaks: readonly Break[]) {
    for (const [from, until] of breaks.toSorted((first, second) => first[0] - second[0])) {
      const lastInterval = this.intervals.at(-1);
      if (lastInterval !== undefined && from <= lastInterval[1]) lastInterval[1] = Math.max(lastInterval[1], until);
      else if (from < until) this.intervals.push([from, until]);
    }
  }

  get hasEndlessBreak(): boolean {
    return this.intervals.at(-1)?.[1] === Infinity;
  }

  /** Returns the earliest time at or after `time` that is outside every break. */
  getResumeTime(time: number): number {
    const interval = this.intervals.at(this.findFirstEndingAfter(time));
    return interval !== undefined && interval[0] <= time ? interval[1] : time;
  }

  /** Returns the end time of work of `duration` that begins at `start` and is suspended during breaks. */
  getFinishTime(start: number, duration: number): number {
    let time = start;
    let remainingTime = duration;
    for (let index = this.findFirstEndingAfter(start); index < this.intervals.length; index++) {
      const [from, until] = this.intervals[index];
      const availableTime = Math.max(0, from - time);
      if (remainingTime <= availableTime + 1e-9 + 1e-15 * from) break;
      remainingTime -= availableTime;
      time = until;
    }
    return time + remainingTime;
  }

  /** Returns the total break time between `start` and `end`. */
  getDurationBetween(start: number, end: number): number {
    const { intervals } = this;
    let totalDuration = 0;
    for (let index = this.findFirstEndingAfter(start); index < intervals.length && intervals[index][0] < end; index++)
      totalDuration += Math.max(0, Math.min(intervals[index][1], end) - Math.max(intervals[index][0], start));
    return totalDuration;
  }

  private findFirstEndingAfter(time: number): number {
    return findFirstIndex(this.intervals.length, (index) => this.intervals[index][1] > time);
  }
}
