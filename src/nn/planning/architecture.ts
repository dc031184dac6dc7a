import { range } from "../../core/lists.js";
import type { ChoiceLayout } from "../../graph/choices.js";
import { allocateSlots, defineMatrix, defineVector, type WeightShape, type WeightSlot } from "../slots.js";

export const DESIGN_NAMES = ["local", "am", "pomo", "matnet", "repair"] as const;
export type DesignName = (typeof DESIGN_NAMES)[number];

export interface NetworkSizes {
  readonly width: number;
  readonly headCount: number;
  readonly layerCount: number;
  /** The hidden width of each layer's feed-forward network. */
  readonly hiddenWidth: number;
}

export const MAX_SIZES: NetworkSizes = { width: 1024, headCount: 64, layerCount: 24, hiddenWidth: 4096 };

export interface PlannerArchitecture extends NetworkSizes {
  readonly design: DesignName;
  readonly layout: ChoiceLayout;
}

interface Design {
  readonly sizes: NetworkSizes;
  /** 2 for a bipartite encoder, in which each node set attends to the other with separate weights. */
  readonly nodeSetCount: number;
  readonly norm?: "batch" | "instance";
  /** Whether an MLP mixes each attention score with the features of its edge. */
  readonly hasMixedScores?: boolean;
  /** Whether the decoder's query includes the mean node embedding. */
  readonly hasMeanContext?: boolean;
  /** Whether the node embeddings are used as logit keys without a projection. */
  readonly hasRawKeys?: boolean;
  /** If set, each logit becomes `logitClip` * tanh(logit). */
  readonly logitClip?: number;
}

/**
 * `am` is Kool et al. 2019, `pomo` Kwon et al. 2020, `matnet` Kwon et al. 2021, and `repair` Hottung and Tierney 2020.
 * `local` is Sortie's design: it attends only to neighbors, and uses edge and option features.
 */
export const DESIGNS: Readonly<Record<DesignName, Design>> = {
  local: { sizes: { width: 64, headCount: 4, layerCount: 4, hiddenWidth: 128 }, nodeSetCount: 1 },
  am: {
    sizes: { width: 128, headCount: 8, layerCount: 3, hiddenWidth: 512 },
    nodeSetCount: 1,
    norm: "batch",
    hasMeanContext: true,
    logitClip: 10,
  },
  pomo: {
    sizes: { width: 128, headCount: 8, layerCount: 6, hiddenWidth: 512 },
    nodeSetCount: 1,
    norm: "instance",
    hasRawKeys: true,
    logitClip: 10,
  },
  matnet: {
    sizes: { width: 48, headCount: 4, layerCount: 3, hiddenWidth: 96 },
    nodeSetCount: 2,
    norm: "instance",
    hasMixedScores: true,
    logitClip: 10,
  },
  repair: { sizes: { width: 32, headCount: 4, layerCount: 0, hiddenWidth: 32 }, nodeSetCount: 0 },
};

/** Returns whether the sizes suit the SIMD kernels, which process four heads, and four columns of each, at a time. */
export const isKernelCompatible = ({ width, headCount }: NetworkSizes) =>
  headCount % 4 === 0 && width % (4 * headCount) === 0;

/** A logit is the sum of this many partial dot products, so that the kernels need no sum across SIMD lanes. */
export const LOGIT_PART_COUNT = 4;

function getEncoderLayerShapes(architecture: PlannerArchitecture, prefix: string): WeightShape[] {
  const { design, layout, width, headCount, hiddenWidth } = architecture;
  const { norm, hasMixedScores } = DESIGNS[design];
  const edgeWidth = 8 * headCount;
  const getNormShapes = (name: string) => [
    ...(norm ? [defineVector(`${name}.scale`, width, 1), defineVector(`${name}.shift`, width)] : []),
    ...(norm === "batch" ? [defineVector(`${name}.mean`, width), defineVector(`${name}.variance`, width, 1)] : []),
  ];
  return [
    ...["query", "key", "value"].map((name) => defineMatrix(name, width, width)),
    defineMatrix("out", width, width, 0.4),
    ...(layout.edge > 0
      ? [defineMatrix("edgeQuery", width, edgeWidth), defineMatrix("edgeOut", edgeWidth, width, 0.4)]
      : []),
    ...(hasMixedScores
      ? [
          defineMatrix("mix.score", headCount, edgeWidth, 0.3),
          defineMatrix("mix.edge", layout.edge, edgeWidth),
          defineMatrix("mix.out", edgeWidth, headCount, 3),
        ]
      : []),
    ...getNormShapes("attended"),
    defineMatrix("expand", width, hiddenWidth),
    defineVector("expand.bias", hiddenWidth),
    defineMatrix("contract", hiddenWidth, width, 0.4),
    defineVector("contract.bias", width),
    ...getNormShapes("fed"),
  ].map((shape) => ({ ...shape, name: `${prefix}.${shape.name}` }));
}

function getAttentionShapes(architecture: PlannerArchitecture): WeightShape[] {
  const { design, layout, width, headCount, layerCount } = architecture;
  const { nodeSetCount, hasMeanContext, hasRawKeys } = DESIGNS[design];
  const optionWidth = 4 * headCount;
  const projectionNames = [
    "key",
    "value",
    ...(hasRawKeys ? [] : ["logitKey"]),
    "current",
    "anchor",
    ...(hasMeanContext ? ["whole"] : []),
  ];
  return [
    ...range(nodeSetCount).flatMap((setIndex) => [
      defineMatrix(`side${setIndex}.node`, layout.node, width, 1.4),
      ...(layout.edge > 0 ? [defineMatrix(`side${setIndex}.edge`, layout.edge, 8 * headCount, 2)] : []),
      ...range(layerCount).flatMap((layer) => getEncoderLayerShapes(architecture, `side${setIndex}.layer${layer}`)),
    ]),
    ...projectionNames.map((name) => defineMatrix(`decoder.${name}`, width, width, 0.5)),
    defineMatrix("decoder.state", layout.state, width),
    defineMatrix("decoder.out", width, width, 0.5),
    ...(layout.option > 0
      ? [
          defineMatrix("option.features", layout.option, optionWidth, 2),
          defineMatrix("option.node", width, optionWidth, 0.3),
          defineMatrix("option.query", width, optionWidth),
          defineMatrix("option.out", optionWidth, width),
          defineMatrix("option.logit", width, optionWidth, 2),
        ]
      : []),
  ];
}

function getRepairShapes({ layout, width, headCount }: PlannerArchitecture): WeightShape[] {
  return [
    defineMatrix("end.first", layout.option, width, 2),
    defineMatrix("held.first", layout.state, width, 2),
    ...["end.second", "held.second", "attend.end", "attend.held", "query.held", "query.ends", "query.second"].map(
      (name) => defineMatrix(name, width, width),
    ),
    defineMatrix("attend.out", width, headCount),
    defineMatrix("logit", width, LOGIT_PART_COUNT),
  ];
}

export function getPlannerSlots(architecture: PlannerArchitecture): WeightSlot[] {
  return allocateSlots((architecture.design === "repair" ? getRepairShapes : getAttentionShapes)(architecture));
}
