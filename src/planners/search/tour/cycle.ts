/**
 * An array representation of a tour through the stops 0 to `size` - 1. Changes are journaled, so they can be undone.
 */
export class Cycle {
  readonly size: number;
  readonly stops: Int32Array;
  private readonly indexByStop: Int32Array;
  /** Pairs: the start index and the length of each reversed segment. */
  private readonly journal: number[] = [];

  constructor(stops: readonly number[]) {
    this.size = stops.length;
    this.stops = Int32Array.from(stops);
    this.indexByStop = new Int32Array(stops.length);
    for (const [index, stop] of stops.entries()) this.indexByStop[stop] = index;
  }

  /** Returns the stop `offset` indices after `stop`, cyclically. `offset` must be in [-`size`, `size`]. */
  getStopAtOffset(stop: number, offset: number): number {
    const index = this.indexByStop[stop] + offset;
    return this.stops[index < 0 ? index + this.size : index >= this.size ? index - this.size : index];
  }

  /** Returns 1 if `to` directly follows `from` in `stops`, or else -1. */
  getDirection(from: number, to: number): number {
    return this.getStopAtOffset(from, 1) === to ? 1 : -1;
  }

  /** Returns whether `middle` lies on the path from `from` to `to` in `direction`, both ends included. */
  isBetween(from: number, middle: number, to: number, direction: number): boolean {
    const { indexByStop } = this;
    const firstIndex = indexByStop[direction > 0 ? from : to];
    const lastIndex = indexByStop[direction > 0 ? to : from];
    const index = indexByStop[middle];
    return firstIndex <= lastIndex
      ? firstIndex <= index && index <= lastIndex
      : firstIndex <= index || index <= lastIndex;
  }

  /** Replaces the edges a-b and c-d, which must have the same orientation, with a-c and b-d. */
  applyTwoOpt(a: number, b: number, c: number, d: number): void {
    const { indexByStop, size } = this;
    const isForward = this.getStopAtOffset(a, 1) === b;
    const start = indexByStop[isForward ? b : a];
    const end = indexByStop[isForward ? c : d];
    const length = end - start + (end < start ? size : 0) + 1;
    // Reversing the complement gives the same tour, so reverse the shorter segment.
    const isShort = 2 * length <= size;
    this.journal.push(isShort ? start : (end + 1) % size, isShort ? length : size - length);
    this.reverseSegment(isShort ? start : (end + 1) % size, isShort ? length : size - length);
  }

  /**
   * Swaps the adjacent segments `first`..`firstEnd` and `second`..`secondEnd`, between `predecessor` and `successor`.
   */
  swapSegments(
    predecessor: number,
    first: number,
    firstEnd: number,
    second: number,
    secondEnd: number,
    successor: number,
  ): void {
    this.applyTwoOpt(predecessor, first, secondEnd, successor);
    this.applyTwoOpt(predecessor, secondEnd, second, firstEnd);
    this.applyTwoOpt(secondEnd, firstEnd, first, successor);
  }

  /** The current journal length, to pass to `undoTo`. */
  get checkpoint(): number {
    return this.journal.length;
  }

  undoTo(checkpoint: number): void {
    const { journal } = this;
    while (journal.length > checkpoint) {
      const length = journal.pop() as number;
      this.reverseSegment(journal.pop() as number, length);
    }
  }

  commit(): void {
    this.journal.length = 0;
  }

  private reverseSegment(start: number, length: number): void {
    const { stops, indexByStop, size } = this;
    let leftIndex = start;
    let rightIndex = (start + length - 1) % size;
    for (let swapCount = length >> 1; swapCount > 0; swapCount--) {
      const leftStop = stops[leftIndex];
      const rightStop = stops[rightIndex];
      stops[leftIndex] = rightStop;
      indexByStop[rightStop] = leftIndex;
      stops[rightIndex] = leftStop;
      indexByStop[leftStop] = rightIndex;
      if (++leftIndex === size) leftIndex = 0;
      if (--rightIndex < 0) rightIndex = size - 1;
    }
  }
}
