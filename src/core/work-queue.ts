import type { Work } from "./contracts.js";
import { copyItems, filterInPlace, lowerBound, removeAt } from "./lists.js";

/** Queue length from which an index is faster than a scan. Indexes are discarded below a quarter of it. */
export const MIN_INDEXED_LENGTH = 256;

/** A search structure that a `WorkQueue` keeps up to date. `sequence` increases in order of arrival. */
export interface QueueIndex<Item> {
  add(item: Item, sequence: number): void;
  delete(item: Item, sequence: number): void;
}

/** The lookup structures and indexes of a long queue. */
class Bookkeeping<Item extends Work> {
  /** Parallel to the array, ascending. */
  readonly sequences: number[] = [];
  readonly sequenceById = new Map<string, number>();
  /** Array indices of the items that were removed but are still in the array. */
  readonly removedIndices: number[] = [];
  readonly indexes = new Map<unknown, QueueIndex<Item>>();
  private nextSequence = 0;

  append(item: Item): void {
    const sequence = this.nextSequence++;
    this.sequences.push(sequence);
    this.sequenceById.set(item.id, sequence);
    for (const index of this.indexes.values()) index.add(item, sequence);
  }

  markRemoved(item: Item, arrayIndex: number): void {
    const sequence = this.sequences[arrayIndex];
    this.removedIndices.push(arrayIndex);
    if (this.sequenceById.get(item.id) === sequence) this.sequenceById.delete(item.id);
    for (const index of this.indexes.values()) index.delete(item, sequence);
  }

  /** Returns the array index of the waiting item with this id, or -1. */
  findIndex(id: string): number {
    const { sequences } = this;
    const sequence = this.sequenceById.get(id);
    return sequence === undefined ? -1 : lowerBound(sequences.length, (index) => sequences[index] >= sequence);
  }
}

/**
 * Waiting work in order of arrival. A short queue is a plain array. A long one finds and removes an item in logarithmic
 * time, by lazy deletion: the item stays in the array until `items` is next read.
 *
 * The owner of a private copy may mutate `items` directly. A change of length is detected, and discards the indexes.
 */
export class WorkQueue<Item extends Work> {
  /**
   * While false, the queue is a plain array at any length. Rollouts and custom policies require that, because they
   * mutate copies while they hold a reference to `items`.
   */
  allowsIndexing = false;
  private readonly array: Item[] = [];
  private bookkeeping: Bookkeeping<Item> | undefined = undefined;

  get items(): Item[] {
    if (this.bookkeeping !== undefined) this.compact(this.bookkeeping);
    return this.array;
  }

  get length(): number {
    return this.bookkeeping === undefined
      ? this.array.length
      : this.array.length - this.bookkeeping.removedIndices.length;
  }

  add(item: Item): void {
    if (this.bookkeeping !== undefined) this.getValidBookkeeping()?.append(item);
    this.array.push(item);
  }

  findById(id: string): Item | undefined {
    const bookkeeping = this.getBookkeeping();
    if (bookkeeping === undefined) return this.array.find((item) => item.id === id);
    const index = bookkeeping.findIndex(id);
    return index < 0 ? undefined : this.array[index];
  }

  /**
   * Returns the sequence number that identifies `item` in the indexes. It must be in the queue, which must be indexed.
   */
  getSequence(item: Item): number {
    return this.bookkeeping?.sequenceById.get(item.id) as number;
  }

  has(item: Item): boolean {
    return (this.getBookkeeping() !== undefined && this.findById(item?.id) === item) || this.items.includes(item);
  }

  /** Returns whether `items` are distinct and all in the queue. */
  hasAll(items: readonly Item[]): boolean {
    if (items.length === 1) return items[0] !== undefined && this.has(items[0]);
    const distinctItems = new Set(items);
    if (distinctItems.size < items.length || distinctItems.has(undefined as never)) return false;
    if (this.getBookkeeping() !== undefined) return items.every((item) => this.has(item));
    return this.array.filter((item) => distinctItems.has(item)).length === items.length;
  }

  /** @param item must be in the queue. */
  remove(item: Item): void {
    const { array } = this;
    const bookkeeping = this.getBookkeeping();
    if (bookkeeping === undefined) {
      removeAt(array, array.indexOf(item));
      return;
    }
    const index = bookkeeping.findIndex(item.id);
    // Sampled futures can repeat an id, which shadows the earlier item in `sequenceById`.
    bookkeeping.markRemoved(item, index >= 0 && array[index] === item ? index : this.items.indexOf(item));
    if (2 * bookkeeping.removedIndices.length > array.length) this.compact(bookkeeping);
  }

  /** @param items must be distinct and in the queue. */
  removeAll(items: readonly Item[]): void {
    for (const [index, item] of items.entries()) {
      if (index < items.length - 1 && this.getBookkeeping() === undefined) {
        const itemsToRemove = new Set(items.slice(index));
        filterInPlace(this.array, (queuedItem) => !itemsToRemove.has(queuedItem));
        return;
      }
      this.remove(item);
    }
  }

  /** Keeps the indexes if `other` differs by few removals and arrivals, as between two decisions of a live site. */
  copyFrom(other: WorkQueue<Item>): void {
    const source = other.items;
    if (this.bookkeeping !== undefined && this.applyDifference(source)) return;
    this.bookkeeping = undefined;
    copyItems(this.array, source);
  }

  /** Whether `getIndex` can return an index. It lets the caller of a short queue skip all preparation. */
  get isIndexable(): boolean {
    return this.bookkeeping !== undefined || (this.array.length >= MIN_INDEXED_LENGTH && this.allowsIndexing);
  }

  /**
   * Returns the index stored under `key`, or undefined if the queue is not indexed and the caller must scan.
   * @param createIndex returns an empty index on first use.
   */
  getIndex<Index extends QueueIndex<Item>>(key: unknown, createIndex: () => Index): Index | undefined {
    const bookkeeping = this.getBookkeeping();
    if (bookkeeping === undefined) return undefined;
    let index = bookkeeping.indexes.get(key) as Index | undefined;
    if (index === undefined) {
      index = createIndex();
      const { items } = this;
      for (let arrayIndex = 0; arrayIndex < items.length; arrayIndex++)
        index.add(items[arrayIndex], bookkeeping.sequences[arrayIndex]);
      bookkeeping.indexes.set(key, index);
    }
    return index;
  }

  private getBookkeeping(): Bookkeeping<Item> | undefined {
    if (this.bookkeeping !== undefined && this.getValidBookkeeping() !== undefined) return this.bookkeeping;
    if (this.array.length < MIN_INDEXED_LENGTH || !this.allowsIndexing) return undefined;
    this.bookkeeping = new Bookkeeping();
    for (const item of this.array) this.bookkeeping.append(item);
    return this.bookkeeping;
  }

  private getValidBookkeeping(): Bookkeeping<Item> | undefined {
    const bookkeeping = this.bookkeeping as Bookkeeping<Item>;
    if (bookkeeping.sequences.length === this.array.length && this.length >= MIN_INDEXED_LENGTH / 4) return bookkeeping;
    this.compact(bookkeeping);
    this.bookkeeping = undefined;
    return undefined;
  }

  private compact({ sequences, removedIndices }: Bookkeeping<Item>): void {
    if (removedIndices.length === 0) return;
    const { array } = this;
    const gaps = Int32Array.from(removedIndices).sort();
    let length = gaps[0];
    for (let index = length, gap = 0; index < array.length; index++) {
      if (gap < gaps.length && index === gaps[gap]) gap++;
      else {
        array[length] = array[index];
        sequences[length++] = sequences[index];
      }
    }
    array.length = length;
    sequences.length = length;
    removedIndices.length = 0;
  }

  /** Returns false, with nothing changed, if rebuilding the indexes costs less than updating them. */
  private applyDifference(source: readonly Item[]): boolean {
    const { items } = this;
    const bookkeeping = this.getValidBookkeeping();
    if (bookkeeping === undefined) return false;
    const missingIndices: number[] = [];
    let matchedCount = 0;
    for (let index = 0; index < items.length; index++) {
      if (items[index] === source[matchedCount]) matchedCount++;
      else if (4 * missingIndices.push(index) > items.length) return false;
    }
    for (const index of missingIndices) bookkeeping.markRemoved(items[index], index);
    for (const item of source.slice(matchedCount)) {
      bookkeeping.append(item);
      items.push(item);
    }
    return true;
  }
}
