import { range } from "../core/lists.js";
import type { FeatureLayout } from "../graph/graph.js";
import { allocateSlots, defineMatrix, type WeightSlot } from "./slots.js";

export interface QArchitecture {
  readonly layout: FeatureLayout;
  readonly width: number;
  /** The number of message-passing rounds before the decoder. */
  readonly passCount: number;
  /** Whether the network is dueling: an action's value is a separate state value plus its advantage over the mean. */
  readonly isDueling: boolean;
}

const EDGE_INPUTS = ["edge", "source", "target", "global"];

export function getQNetworkSlots({ layout, width, passCount, isDueling }: QArchitecture): WeightSlot[] {
  const squareMatrixNames = [
    ...range(passCount).flatMap((pass) => [
      ...EDGE_INPUTS.map((input) => `pass${pass}.edge.${input}`),
      ...["node", "edges", "global"].map((input) => `pass${pass}.node.${input}`),
      ...["global", "edges", "nodes"].map((input) => `pass${pass}.global.${input}`),
    ]),
    ...EDGE_INPUTS.map((input) => `decode.edge.${input}`),
    "decode.global",
  ];
  // A hidden layer sums several matrix products, so each of its matrices has a smaller initial gain.
  return allocateSlots([
    defineMatrix("embed.node", layout.node, width, 1.4),
    defineMatrix("embed.edge", layout.edge, width, 1.4),
    defineMatrix("embed.global", layout.global + 1, width, 1.4),
    ...squareMatrixNames.map((name) => defineMatrix(name, width, width, 0.5)),
    defineMatrix("head.edge", width, 1, 0.1),
    defineMatrix("head.global", width, isDueling ? 2 : 1, 0.1),
  ]);
}
