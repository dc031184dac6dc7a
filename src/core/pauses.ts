/**
 * Sorted, disjoint, half-open intervals, flattened to [from, until, from, until, ...]. The last may end at Infinity.
 */
export type Pauses = readonly number[];

export function mergePauses(intervals: readonly (readonly [number, number])[]): Pauses {
  const pauses: number[] = [];
  for (const [from, until] of intervals.toSorted((first, second) => first[0] - second[0])) {
    const lastIndex = pauses.length - 1;
    if (lastIndex > 0 && from <= pauses[lastIndex]) pauses[lastIndex] = Math.max(pauses[lastIndex], until);
    else if (until > from) pauses.push(from, until);
  }
  return pauses;
}

export function toIntervals(pauses: Pauses): [number, number][] {
  return Array.from({ length: pauses.length / 2 }, (_, index) => [pauses[2 * index], pauses[2 * index + 1]]);
}

/** Returns the index of the start of the first pause that ends after `time`, or `pauses.length`. */
function findNextPauseIndex(pauses: Pauses, time: number): number {
  let low = 0;
  let high = pauses.length >> 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (pauses[2 * middle + 1] > time) high = middle;
    else low = middle + 1;
  }
  return 2 * low;
}

/** Returns the earliest time at or after `time` that is outside all pauses. */
export function getResumeTime(pauses: Pauses, time: number): number {
  if (pauses.length === 0) return time;
  const index = findNextPauseIndex(pauses, time);
  return index < pauses.length && pauses[index] <= time ? pauses[index + 1] : time;
}

/** Returns the end of work of length `duration` that begins at `start` and is suspended during each pause. */
export function getFinishTime(pauses: Pauses, start: number, duration: number): number {
  let end = start + duration;
  if (pauses.length === 0 || duration === 0) return end;
  for (
    let index = findNextPauseIndex(pauses, start);
    index < pauses.length && isAfter(end, pauses[index]);
    index += 2
  ) {
    end += pauses[index + 1] - Math.max(start, pauses[index]);
  }
  return end;
}

/** Returns the total duration of the pauses between `from` and `until`. */
export function getPausedTime(pauses: Pauses, from: number, until: number): number {
  let total = 0;
  for (let index = findNextPauseIndex(pauses, from); index < pauses.length && pauses[index] < until; index += 2) {
    total += Math.min(until, pauses[index + 1]) - Math.max(from, pauses[index]);
  }
  return total;
}

/** Returns `limit` plus a floating-point tolerance, so that 0.1 + 0.2 is not after 0.3. */
export function addTolerance(limit: number): number {
  return limit + 1e-9 + limit * 1e-15;
}

export function isAfter(time: number, limit: number): boolean {
  return time > addTolerance(limit);
}
