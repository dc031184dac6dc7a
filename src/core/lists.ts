/** Overwrites `target` with the items of `source`, reusing its storage. */
export function copyItems<Item>(target: Item[], source: readonly Item[]): void {
  while (target.length > source.length) target.pop();
  for (let index = 0; index < source.length; index++) target[index] = source[index];
}

/** Like `items.splice(index, 1)`, without allocating a result. */
export function removeAt<Item>(items: Item[], index: number): void {
  for (let sourceIndex = index + 1; sourceIndex < items.length; sourceIndex++)
    items[sourceIndex - 1] = items[sourceIndex];
  items.pop();
}

/** Removes the items that fail `predicate`, preserving order. */
export function filterInPlace<Item>(items: Item[], predicate: (item: Item) => boolean): void {
  let keptCount = 0;
  for (const item of items) if (predicate(item)) items[keptCount++] = item;
  items.length = keptCount;
}

export function sum<Item>(items: readonly Item[], getValue: (item: Item) => number): number {
  let total = 0;
  for (const item of items) total += getValue(item);
  return total;
}

/** Returns 0 if `items` is empty. */
export function mean<Item>(items: readonly Item[], getValue: (item: Item) => number): number {
  return items.length === 0 ? 0 : sum(items, getValue) / items.length;
}

/** Returns the first item with the minimum value, or undefined if `items` is empty. */
export function minBy<Item>(items: Iterable<Item>, getValue: (item: Item) => number): Item | undefined {
  let bestItem: Item | undefined;
  let bestValue = Infinity;
  for (const item of items) {
    const itemValue = getValue(item);
    if (bestItem === undefined || itemValue < bestValue) {
      bestItem = item;
      bestValue = itemValue;
    }
  }
  return bestItem;
}

/** Returns the integers from 0 to `count` - 1. */
export function range(count: number): number[] {
  const indices: number[] = [];
  for (let index = 0; index < count; index++) indices.push(index);
  return indices;
}

/** Returns the first index below `count` that satisfies the monotonic `predicate`, or `count`, by binary search. */
export function lowerBound(count: number, predicate: (index: number) => boolean): number {
  let low = 0;
  let high = count;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (predicate(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Keeps the `capacity` integers with the lowest scores, sorted by score. Ties go to the one inserted first. */
export class TopK {
  size = 0;
  readonly items: Int32Array;
  readonly scores: Float64Array;

  constructor(capacity: number) {
    this.items = new Int32Array(capacity);
    this.scores = new Float64Array(capacity);
  }

  canInsert(score: number): boolean {
    return this.size < this.items.length || score < this.scores[this.size - 1];
  }

  insert(item: number, score: number): void {
    const { items, scores } = this;
    if (!this.canInsert(score)) return;
    if (this.size < items.length) this.size++;
    let slot = this.size - 1;
    for (; slot > 0 && scores[slot - 1] > score; slot--) {
      items[slot] = items[slot - 1];
      scores[slot] = scores[slot - 1];
    }
    items[slot] = item;
    scores[slot] = score;
  }
}

/** Returns the index of the first minimum. */
export function argmin(values: ArrayLike<number>): number {
  let bestIndex = 0;
  for (let index = 1; index < values.length; index++) if (values[index] < values[bestIndex]) bestIndex = index;
  return bestIndex;
}
