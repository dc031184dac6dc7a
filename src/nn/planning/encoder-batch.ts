import type * as tf from "@tensorflow/tfjs-core";
import { sum } from "../../core/lists.js";
import { type ChoiceLayout, type EncoderInput, getNodeCount } from "../../graph/choices.js";
import type { GradientTape } from "../gradient-tape.js";
import type { Matrix, SparsePattern } from "../kernels.js";

/** A partition of rows: the group index of each row, and its weight in the group's mean (1 / group size). */
export interface RowGroups {
  readonly groupCount: number;
  readonly groupIndices: tf.Tensor1D;
  readonly meanWeights: tf.Tensor1D;
}

/** The concatenation of the node sets at one index of several encoder inputs. */
export interface NodeSetBatch {
  readonly nodes: Matrix;
  readonly edges: Matrix | undefined;
  readonly pattern: SparsePattern;
  readonly inputGroups: RowGroups;
}

export function createRowGroups(tape: GradientTape, groupSizes: readonly number[]): RowGroups {
  const groupIndices = new Int32Array(sum(groupSizes, (size) => size));
  const meanWeights = new Float32Array(groupIndices.length);
  let from = 0;
  for (const [group, size] of groupSizes.entries()) {
    groupIndices.fill(group, from, from + size);
    meanWeights.fill(1 / size, from, from + size);
    from += size;
  }
  return {
    groupCount: groupSizes.length,
    groupIndices: tape.createVector(groupIndices),
    meanWeights: tape.createVector(meanWeights),
  };
}

export function computeGroupMeans(
  tape: GradientTape,
  values: Matrix,
  { groupCount, groupIndices, meanWeights }: RowGroups,
): Matrix {
  return tape.sumRows([{ values, targets: groupIndices, factors: meanWeights }], groupCount);
}

export function stackRows(tape: GradientTape, arrays: readonly Float32Array[], columnCount: number): Matrix {
  const values = new Float32Array(sum(arrays, ({ length }) => length));
  let from = 0;
  for (const array of arrays) {
    values.set(array, from);
    from += array.length;
  }
  return tape.createMatrix(values, values.length / columnCount, columnCount);
}

export function batchNodeSets(
  tape: GradientTape,
  inputs: readonly EncoderInput[],
  nodeSetIndex: number,
  layout: ChoiceLayout,
): NodeSetBatch {
  const nodeSets = inputs.map((input) => input[nodeSetIndex]);
  const rowOffsets = new Int32Array(sum(nodeSets, getNodeCount) + 1);
  const tableIndices = new Int32Array(sum(nodeSets, (nodeSet) => nodeSet.neighbors.length));
  const rowIndices = new Int32Array(tableIndices.length);
  let [row, pair, tableOffset] = [0, 0, 0];
  for (const input of inputs) {
    const nodeSet = input[nodeSetIndex];
    for (let node = 0; node < getNodeCount(nodeSet); node++) {
      for (
        let edgeIndex = nodeSet.neighborOffsets[node];
        edgeIndex < nodeSet.neighborOffsets[node + 1];
        edgeIndex++, pair++
      ) {
        tableIndices[pair] = tableOffset + nodeSet.neighbors[edgeIndex];
        rowIndices[pair] = row;
      }
      rowOffsets[++row] = pair;
    }
    tableOffset += getNodeCount(input[(nodeSetIndex + 1) % input.length]);
  }
  const getArrays = (name: "nodes" | "edges") => nodeSets.map((nodeSet) => nodeSet[name]);
  return {
    nodes: stackRows(tape, getArrays("nodes"), layout.node),
    edges: layout.edge > 0 ? stackRows(tape, getArrays("edges"), layout.edge) : undefined,
    pattern: {
      rowOffsets: tape.createVector(rowOffsets),
      rowIndices: tape.createVector(rowIndices),
      tableIndices: tape.createVector(tableIndices),
    },
    inputGroups: createRowGroups(tape, nodeSets.map(getNodeCount)),
  };
}
