/** The feature vector lengths of a neural planner's inputs. */
export interface ChoiceLayout {
  readonly node: number;
  readonly edge: number;
  readonly state: number;
  readonly option: number;
}

/**
 * Nodes of one type, with their attention pattern in CSR form: node i attends to the nodes of the next set that
 * `neighbors` lists from `neighborOffsets[i]` up to, but not including, `neighborOffsets[i + 1]`.
 */
export interface NodeSet {
  readonly nodes: Float32Array;
  readonly neighborOffsets: Int32Array;
  readonly neighbors: Int32Array;
  /** One feature row for each entry of `neighbors`. */
  readonly edges: Float32Array;
}

/**
 * An instance as the encoder reads it, once. Options are nodes of the first set; the current node is in the last set.
 */
export type EncoderInput = readonly NodeSet[];

export const getNodeCount = ({ neighborOffsets }: NodeSet) => neighborOffsets.length - 1;

/** The current node before the first decoding step. */
export const NO_NODE = -1;

function ensureCapacity<TypedArray extends Int32Array | Float32Array>(array: TypedArray, length: number): TypedArray {
  if (length <= array.length) return array;
  const grownArray = new (array.constructor as new (length: number) => TypedArray)(2 * length);
  grownArray.set(array);
  return grownArray;
}

/** A batch of decoder inputs: one row for each choice, with its legal options. Illegal options are never listed. */
export class ChoiceBatch {
  rowCount = 0;
  /** The total over all rows. */
  optionCount = 0;
  /** Row r has the options from `rowOffsets[r]` up to, but not including, `rowOffsets[r + 1]`. */
  rowOffsets = new Int32Array(1);
  /** By row: the current node, the anchor node, and 1 if they exist or 0 before the first step. */
  currentNodes = new Int32Array(0);
  anchorNodes = new Int32Array(0);
  hasCurrentNode = new Float32Array(0);
  states = new Float32Array(0);
  /** By option: its row, its node and its features. */
  optionRows = new Int32Array(0);
  optionNodes = new Int32Array(0);
  features = new Float32Array(0);
  /** Offsets of the next row's instance within the first and the last node set of the batch. */
  firstSetOffset = 0;
  lastSetOffset = 0;

  constructor(readonly layout: ChoiceLayout) {}

  clear(): void {
    this.rowCount = 0;
    this.optionCount = 0;
  }

  /** Starts a row of at most `maxOptionCount` options. Returns the offset in `states` for its state features. */
  addRow(currentNode: number, anchorNode: number, maxOptionCount: number): number {
    const row = this.rowCount++;
    if (row >= this.currentNodes.length) {
      this.currentNodes = ensureCapacity(this.currentNodes, row + 1);
      this.anchorNodes = ensureCapacity(this.anchorNodes, row + 1);
      this.hasCurrentNode = ensureCapacity(this.hasCurrentNode, row + 1);
      this.rowOffsets = ensureCapacity(this.rowOffsets, this.currentNodes.length + 1);
      this.states = ensureCapacity(this.states, this.currentNodes.length * this.layout.state);
    }
    if (this.optionCount + maxOptionCount > this.optionNodes.length) {
      this.optionNodes = ensureCapacity(this.optionNodes, this.optionCount + maxOptionCount);
      this.optionRows = ensureCapacity(this.optionRows, this.optionCount + maxOptionCount);
      this.features = ensureCapacity(this.features, this.optionNodes.length * this.layout.option);
    }
    this.hasCurrentNode[row] = currentNode === NO_NODE ? 0 : 1;
    this.currentNodes[row] = this.lastSetOffset + Math.max(0, currentNode);
    this.anchorNodes[row] = this.firstSetOffset + Math.max(0, anchorNode);
    this.rowOffsets[row + 1] = this.optionCount;
    return row * this.layout.state;
  }

  /** Adds an option to the last row. Returns the offset in `features` for its features. */
  addOption(node: number): number {
    const option = this.optionCount++;
    this.optionRows[option] = this.rowCount - 1;
    this.optionNodes[option] = this.firstSetOffset + node;
    this.rowOffsets[this.rowCount] = this.optionCount;
    return option * this.layout.option;
  }

  removeLastRow(): void {
    this.optionCount = this.rowOffsets[--this.rowCount];
  }
}
