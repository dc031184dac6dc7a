import * as tf from "@tensorflow/tfjs-core";
import type { ChoiceBatch, EncoderInput } from "../../graph/choices.js";
import type { Backend } from "../backend.js";
import type { GradientTape } from "../gradient-tape.js";
import type { Matrix, SparsePattern } from "../kernels.js";
import { Parameters } from "../parameters.js";
import { getPlannerSlots, type PlannerArchitecture } from "./architecture.js";

/** The encoder's output for a batch of inputs, as the decoder uses it: named matrices with one row per node. */
export type DecoderTables = Readonly<Record<string, Matrix>>;

/** The batch normalization means and variances that the encoder computes during training, by weight name. */
export type BatchNormStatistics = Map<string, Matrix>;

/** A `ChoiceBatch` as tensors. `pattern.tableIndices` holds the node of each option. */
export interface ChoiceTensors {
  readonly pattern: SparsePattern;
  readonly currentNodes: tf.Tensor1D;
  readonly anchorNodes: tf.Tensor1D;
  /** Undefined if every row has a current node. */
  readonly hasCurrentNode: tf.Tensor1D | undefined;
  readonly states: Matrix;
  /** Undefined if the layout has no option features. */
  readonly features: Matrix | undefined;
}

/** A network that constructs a solution by selecting one option per step. */
export abstract class PlannerNetwork {
  readonly parameters: Parameters;
  /** The factor applied to the sum of a logit's parts. */
  abstract readonly logitScale: number;

  constructor(
    backend: Backend,
    readonly architecture: PlannerArchitecture,
    readonly weights: Float32Array,
  ) {
    this.parameters = new Parameters(backend, getPlannerSlots(architecture), weights);
  }

  /** Returns a network with a copy of the weights. */
  clone(): PlannerNetwork {
    const Subclass = this.constructor as new (...args: ConstructorParameters<typeof PlannerNetwork>) => PlannerNetwork;
    return new Subclass(this.parameters.backend, this.architecture, this.weights.slice());
  }

  /** Encodes `inputs` in chunks of the back end's batch size. The caller must dispose of the returned tables. */
  computeTables(inputs: readonly EncoderInput[]): DecoderTables {
    const maxPairCount = this.parameters.backend.batchSizes.pairCount;
    const chunks: DecoderTables[] = [];
    for (let start = 0, end = 0; start < inputs.length; start = end) {
      for (let pairCount = 0; end < inputs.length && pairCount < maxPairCount; end++)
        pairCount += inputs[end][0].neighbors.length;
      chunks.push(this.parameters.runForward((tape) => this.encode(tape, inputs.slice(start, end))));
    }
    if (chunks.length === 1) return chunks[0];
    const concatTable = (name: string) => [name, tf.concat(chunks.map((chunk) => chunk[name]))];
    const tables = this.parameters.runForward(() => Object.fromEntries(Object.keys(chunks[0]).map(concatTable)));
    tf.dispose(chunks);
    return tables;
  }

  abstract encode(tape: GradientTape, inputs: readonly EncoderInput[], statistics?: BatchNormStatistics): DecoderTables;

  /**
   * Returns one row per option, with the `LOGIT_PART_COUNT` parts of its logit.
   * @param transformGlimpses a layer applied between the glimpse's attention heads and their output projection.
   */
  abstract decode(
    tape: GradientTape,
    tables: DecoderTables,
    choices: ChoiceBatch,
    transformGlimpses?: (glimpses: Matrix) => Matrix,
  ): Matrix;

  protected projectRows(tape: GradientTape, rows: Matrix, name: string, sources?: tf.Tensor1D) {
    return { values: tape.applyLinear(rows, this.parameters.matrices[name]), sources };
  }
}

/** Returns the sparse pattern that pairs each row of a `ChoiceBatch` with its options. */
export function createOptionPattern(
  tape: GradientTape,
  { rowOffsets, optionRows, rowCount, optionCount }: ChoiceBatch,
): SparsePattern {
  return {
    rowOffsets: tape.createVector(rowOffsets, rowCount + 1),
    rowIndices: tape.createVector(optionRows, optionCount),
  };
}
