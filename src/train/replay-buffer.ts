import type { Random } from "../core/random.js";

/**
 * Prioritised experience replay (Schaul et al. 2016): keeps the latest `capacity` items, and samples those with large
 * errors more often.
 */
export class ReplayBuffer<Item> {
  readonly items: Item[] = [];
  /** A binary tree in which each entry is the sum of its two children. The leaves are the priorities. */
  private readonly sumTree: Float64Array;
  private readonly firstLeafIndex: number;
  private addedCount = 0;
  private maxPriority = 1;

  /** @param alpha the exponent that converts errors to priorities. With 0, sampling is uniform. */
  constructor(
    private readonly capacity: number,
    private readonly alpha: number,
  ) {
    this.firstLeafIndex = 2 ** Math.ceil(Math.log2(capacity));
    this.sumTree = new Float64Array(2 * this.firstLeafIndex);
  }

  /**
   * Adds `item` with the maximum priority so far, so that it is sampled soon. If the buffer is full, it replaces the
   * oldest item.
   */
  add(item: Item): void {
    const slot = this.addedCount++ % this.capacity;
    this.items[slot] = item;
    this.setPriority(slot, this.maxPriority);
  }

  /**
   * Samples `count` slots with replacement, with importance-sampling weights that are normalised to a maximum of 1.
   * @param beta the exponent of the bias correction, from 0 (none) to 1 (full).
   */
  sample(count: number, beta: number, random: Random): { slot: number; weight: number }[] {
    const { sumTree, firstLeafIndex } = this;
    const slots = Array.from({ length: count }, () => {
      let nodeIndex = 1;
      for (let remainingMass = random.real() * sumTree[1]; nodeIndex < firstLeafIndex;) {
        nodeIndex *= 2;
        if (remainingMass >= sumTree[nodeIndex] && sumTree[nodeIndex + 1] > 0) remainingMass -= sumTree[nodeIndex++];
      }
      return nodeIndex - firstLeafIndex;
    });
    const minPriority = slots.reduce((minSoFar, slot) => Math.min(minSoFar, sumTree[firstLeafIndex + slot]), Infinity);
    return slots.map((slot) => ({ slot, weight: (minPriority / sumTree[firstLeafIndex + slot]) ** beta }));
  }

  updatePriority(slot: number, error: number): void {
    const priority = (error + 1e-6) ** this.alpha;
    this.maxPriority = Math.max(this.maxPriority, priority);
    this.setPriority(slot, priority);
  }

  private setPriority(slot: number, priority: number): void {
    const { sumTree } = this;
    sumTree[this.firstLeafIndex + slot] = priority;
    for (let nodeIndex = (this.firstLeafIndex + slot) >> 1; nodeIndex > 0; nodeIndex >>= 1)
      sumTree[nodeIndex] = sumTree[2 * nodeIndex] + sumTree[2 * nodeIndex + 1];
  }
}
