import type { Random } from "./random.js";

/** The numeric features by which a tree partitions and bounds its items. */
export interface Features<Item> {
  readonly count: number;
  /** Nodes are split by these features first, in this order, until each has a single value of each. */
  readonly categoryFeatures: readonly number[];
  /** Nodes are then split by these features, round-robin. */
  readonly splitFeatures: readonly number[];
  /** Writes `count` numbers from `offset` on. Nodes keep minima, so a feature whose maximum matters is negated. */
  write(item: Item, target: Float64Array, offset: number): void;
}

/** A search for the item with the lowest score. Infinity excludes an item, or all those of a node. */
export interface Query<Item> {
  getScore(item: Item, sequence: number): number;
  /** Returns at most the score of any item whose features are all at least `minima[offset + feature]`. */
  getLowerBound(minima: Float64Array, offset: number): number;
}

/** The best item so far. Ties in `score` go to the lower `sequence`. */
export class Match<Item> {
  item: Item | undefined = undefined;
  score = Infinity;
  sequence = -1;

  isImprovedBy(score: number, sequence: number): boolean {
    return score < this.score || (score === this.score && sequence < this.sequence);
  }
}

const MAX_LEAF_SIZE = 8;
const NO_NODE = -1;

/** A static k-d tree whose items can be deactivated. Queries use branch and bound. */
export class KdTree<Item> {
  /** By slot, which is an index into `items`. */
  readonly isActive: Uint8Array;
  /** By slot, `features.count` numbers each. */
  private readonly values: Float64Array;
  private readonly leafBySlot: Int32Array;
  /** The slots, ordered so that each node has a range of them. */
  private readonly slots: Int32Array;
  /** By node. The left child of a node is the next node. */
  private readonly rightChildren: number[] = [];
  private readonly parents: number[] = [];
  private readonly starts: number[] = [];
  private readonly ends: number[] = [];
  private readonly activeCounts: Int32Array;
  private readonly minSequences: Float64Array;
  private readonly minima: Float64Array;
  /** Whether a node's `activeCounts`, `minSequences` and `minima` are stale. Ancestors of a stale node are stale. */
  private readonly isStale: Uint8Array;

  /** @param sequences ascending. */
  constructor(
    private readonly features: Features<Item>,
    readonly items: readonly Item[],
    readonly sequences: readonly number[],
  ) {
    const { length } = items;
    this.isActive = new Uint8Array(length).fill(1);
    this.leafBySlot = new Int32Array(length);
    this.slots = new Int32Array(length);
    this.values = new Float64Array(length * features.count);
    for (let slot = 0; slot < length; slot++) {
      this.slots[slot] = slot;
      features.write(items[slot], this.values, slot * features.count);
    }
    this.buildNode(0, length, NO_NODE, 0, 0);
    const nodeCount = this.parents.length;
    this.activeCounts = new Int32Array(nodeCount);
    this.minSequences = new Float64Array(nodeCount);
    this.minima = new Float64Array(nodeCount * features.count);
    this.isStale = new Uint8Array(nodeCount).fill(1);
  }

  setActive(slot: number, isActive: boolean): void {
    const { isStale, parents } = this;
    this.isActive[slot] = isActive ? 1 : 0;
    for (let node = this.leafBySlot[slot]; node !== NO_NODE && !isStale[node]; node = parents[node]) isStale[node] = 1;
  }

  /**
   * Updates `match` with the best item. With `random`, each score is multiplied by an independent exponential variate.
   */
  search(query: Query<Item>, match: Match<Item>, random?: Random): void {
    this.refreshNode(0);
    if (this.activeCounts[0] === 0) return;
    const factor = random ? random.exponential() / this.activeCounts[0] : 1;
    this.searchNode(0, this.getBound(0, query, factor), factor, query, match, random);
  }

  private getBound(node: number, query: Query<Item>, factor: number): number {
    if (this.activeCounts[node] === 0) return Infinity;
    return factor * query.getLowerBound(this.minima, node * this.features.count);
  }

  /**
   * @param factor with `random`, the minimum of the variates of the node's items. They are sampled top-down, as in A*
   * sampling (Maddison, Tarlow and Minka 2014), so that a pruned node samples none.
   */
  private searchNode(
    node: number,
    bound: number,
    factor: number,
    query: Query<Item>,
    match: Match<Item>,
    random: Random | undefined,
  ): void {
    const { activeCounts, minSequences } = this;
    if (!match.isImprovedBy(bound, minSequences[node])) return;
    const left = node + 1;
    const right = this.rightChildren[node];
    if (right === NO_NODE) {
      this.searchLeaf(node, factor, query, match, random);
      return;
    }
    let leftFactor = factor;
    let rightFactor = factor;
    if (random !== undefined) {
      if (random.below(activeCounts[node]) < activeCounts[left])
        rightFactor += random.exponential() / activeCounts[right];
      else leftFactor += random.exponential() / activeCounts[left];
    }
    const leftBound = this.getBound(left, query, leftFactor);
    const rightBound = this.getBound(right, query, rightFactor);
    const isLeftFirst =
      leftBound < rightBound || (leftBound === rightBound && minSequences[left] < minSequences[right]);
    if (isLeftFirst) this.searchNode(left, leftBound, leftFactor, query, match, random);
    this.searchNode(right, rightBound, rightFactor, query, match, random);
    if (!isLeftFirst) this.searchNode(left, leftBound, leftFactor, query, match, random);
  }

  private searchLeaf(node: number, factor: number, query: Query<Item>, match: Match<Item>, random?: Random): void {
    let minVariateCountdown = random ? random.below(this.activeCounts[node]) : 0;
    for (let index = this.starts[node]; index < this.ends[node]; index++) {
      const slot = this.slots[index];
      if (!this.isActive[slot]) continue;
      const sequence = this.sequences[slot];
      const itemFactor = random && minVariateCountdown-- !== 0 ? factor + random.exponential() : factor;
      const score = itemFactor * query.getScore(this.items[slot], sequence);
      if (!match.isImprovedBy(score, sequence)) continue;
      match.item = this.items[slot];
      match.score = score;
      match.sequence = sequence;
    }
  }

  private refreshNode(node: number): void {
    const { minima, activeCounts, minSequences, values } = this;
    if (!this.isStale[node]) return;
    this.isStale[node] = 0;
    const { count } = this.features;
    const offset = node * count;
    const left = node + 1;
    const right = this.rightChildren[node];
    if (right !== NO_NODE) {
      this.refreshNode(left);
      this.refreshNode(right);
      activeCounts[node] = activeCounts[left] + activeCounts[right];
      minSequences[node] = Math.min(minSequences[left], minSequences[right]);
      for (let feature = 0; feature < count; feature++)
        minima[offset + feature] = Math.min(minima[left * count + feature], minima[right * count + feature]);
      return;
    }
    activeCounts[node] = 0;
    minSequences[node] = Infinity;
    for (let feature = 0; feature < count; feature++) minima[offset + feature] = Infinity;
    for (let index = this.starts[node]; index < this.ends[node]; index++) {
      const slot = this.slots[index];
      if (!this.isActive[slot]) continue;
      activeCounts[node]++;
      minSequences[node] = Math.min(minSequences[node], this.sequences[slot]);
      for (let feature = 0; feature < count; feature++) {
        const value = values[slot * count + feature];
        if (value < minima[offset + feature]) minima[offset + feature] = value;
      }
    }
  }

  /** @param category an index into `categoryFeatures`; the features before it are constant from `start` to `end`. */
  private buildNode(start: number, end: number, parent: number, category: number, rotation: number): number {
    const { categoryFeatures, splitFeatures } = this.features;
    const node = this.parents.push(parent) - 1;
    this.starts.push(start);
    this.ends.push(end);
    this.rightChildren.push(NO_NODE);
    if (end - start <= MAX_LEAF_SIZE) {
      for (let index = start; index < end; index++) this.leafBySlot[this.slots[index]] = node;
      return node;
    }
    let middle = end;
    while (middle === end && category < categoryFeatures.length) {
      middle = this.partition(start, end, categoryFeatures[category]);
      if (middle === end) category++;
    }
    for (let attempt = 0; middle === end && attempt < splitFeatures.length; attempt++)
      middle = this.partition(start, end, splitFeatures[rotation++ % splitFeatures.length]);
    if (middle === end) middle = (start + end) >>> 1;
    this.buildNode(start, middle, node, category, rotation);
    this.rightChildren[node] = this.buildNode(middle, end, node, category, rotation);
    return node;
  }

  /** Splits the range near the feature's median, with equal values on one side. Returns `end` if all are equal. */
  private partition(start: number, end: number, feature: number): number {
    const { slots, values } = this;
    const { count } = this.features;
    const getValue = (share: number) => values[slots[start + Math.floor(share * (end - start))] * count + feature];
    const getSampleMedian = (share: number) => getMedian(getValue(share), getValue(share + 0.3), getValue(share + 0.6));
    const pivot = getMedian(getSampleMedian(0.1), getSampleMedian(0.2), getSampleMedian(0.3));
    let middle = start;
    for (let pass = 0; pass < 2 && middle === start; pass++) {
      for (let index = start; index < end; index++) {
        const slot = slots[index];
        const value = values[slot * count + feature];
        if (pass === 0 ? value >= pivot : value > pivot) continue;
        slots[index] = slots[middle];
        slots[middle++] = slot;
      }
    }
    return middle;
  }
}

function getMedian(first: number, second: number, third: number): number {
  return Math.max(Math.min(first, second), Math.min(Math.max(first, second), third));
}
