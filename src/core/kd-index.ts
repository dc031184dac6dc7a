import { type Features, KdTree, Match, type Query } from "./kd-tree.js";
import { lowerBound } from "./lists.js";
import type { Random } from "./random.js";
import type { QueueIndex } from "./work-queue.js";

/** Maximum number of recent items that are scanned linearly before they are moved into a tree. */
const MAX_BUFFERED_ITEMS = 32;
/** Each tree is at least this many times the size of the next. */
const SIZE_RATIO = 4;

/** A dynamic k-d index: static trees of decreasing size over consecutive items (the logarithmic method). */
export class KdIndex<Item> implements QueueIndex<Item> {
  private readonly trees: KdTree<Item>[] = [];
  /** The items that are not yet in a tree, by sequence. */
  private readonly buffer = new Map<number, Item>();
  private readonly hiddenItems = new Map<number, Item>();

  constructor(private readonly features: Features<Item>) {}

  add(item: Item, sequence: number): void {
    this.buffer.set(sequence, item);
  }

  delete(_item: Item, sequence: number): void {
    this.hiddenItems.delete(sequence);
    if (!this.buffer.delete(sequence)) this.setActive(sequence, false);
  }

  /** Updates `match` with the best item for `query`, and returns it. See `KdTree.search`. */
  search(query: Query<Item>, match = new Match<Item>(), random?: Random): Match<Item> {
    this.flushFullBuffer();
    for (const [sequence, item] of this.buffer) {
      if (this.hiddenItems.has(sequence)) continue;
      const score = query.getScore(item, sequence) * (random?.exponential() ?? 1);
      if (!match.isImprovedBy(score, sequence)) continue;
      match.item = item;
      match.score = score;
      match.sequence = sequence;
    }
    for (const tree of this.trees) tree.search(query, match, random);
    return match;
  }

  /** Excludes `item` from searches until `restoreHidden`. */
  hide(item: Item, sequence: number): void {
    // No flush is possible while an item is hidden, so without this one every search would scan the whole buffer.
    this.flushFullBuffer();
    this.hiddenItems.set(sequence, item);
    if (!this.buffer.has(sequence)) this.setActive(sequence, false);
  }

  restoreHidden(): void {
    if (this.hiddenItems.size === 0) return;
    for (const sequence of this.hiddenItems.keys()) if (!this.buffer.has(sequence)) this.setActive(sequence, true);
    this.hiddenItems.clear();
  }

  private setActive(sequence: number, isActive: boolean): void {
    const tree = this.trees.findLast(({ sequences }) => sequences[0] <= sequence) as KdTree<Item>;
    const { sequences } = tree;
    tree.setActive(
      lowerBound(sequences.length, (slot) => sequences[slot] >= sequence),
      isActive,
    );
  }

  private flushFullBuffer(): void {
    const { trees, buffer } = this;
    if (buffer.size <= MAX_BUFFERED_ITEMS || this.hiddenItems.size > 0) return;
    let keptCount = trees.length;
    for (let size = buffer.size; keptCount > 0 && trees[keptCount - 1].items.length < SIZE_RATIO * size;)
      size += trees[--keptCount].items.length;
    const items: Item[] = [];
    const sequences: number[] = [];
    for (const tree of trees.splice(keptCount)) {
      for (let slot = 0; slot < tree.items.length; slot++) {
        if (!tree.isActive[slot]) continue;
        items.push(tree.items[slot]);
        sequences.push(tree.sequences[slot]);
      }
    }
    for (const [sequence, item] of buffer) {
      items.push(item);
      sequences.push(sequence);
    }
    buffer.clear();
    trees.push(new KdTree(this.features, items, sequences));
  }
}
