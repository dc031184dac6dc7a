import { z } from "zod";
import { quoteValue } from "../../core/errors.js";
import type { ChoiceLayout } from "../../graph/choices.js";
import type { WeightFile } from "../safetensors.js";
import { toNamedTensors, WeightFileReader, writeWeightFile } from "../weight-file.js";
import {
  DESIGN_NAMES,
  type DesignName,
  getPlannerSlots,
  isKernelCompatible,
  MAX_SIZES,
  type PlannerArchitecture,
} from "./architecture.js";
import { convertKoolWeights, isKoolWeightFile } from "./kool-weights.js";

const ARCHITECTURE_NAME = "planner";
/** The version of the planners' input features. Weights trained on another version are rejected. */
const FEATURE_VERSION = 1;

export const PROBLEM_TYPES = ["tsp", "cvrp", "flowshop", "nlns"] as const;
/** The problem that a network was trained for. */
export type ProblemType = (typeof PROBLEM_TYPES)[number];

/** A network of `attention` or `nlns`, as plain data. */
export interface PlannerModel {
  readonly problemType: ProblemType;
  readonly architecture: PlannerArchitecture;
  readonly weights: Float32Array;
}

/** Returns the feature layout of `design` for `problemType`, or undefined if the design does not support it. */
export type LayoutResolver = (problemType: ProblemType, design: DesignName) => ChoiceLayout | undefined;

const createSizeSchema = (maxSize: number) => z.coerce.number().int().min(0).max(maxSize);
const metadataSchema = z.object({
  subject: z.enum(PROBLEM_TYPES),
  design: z.enum(DESIGN_NAMES),
  width: createSizeSchema(MAX_SIZES.width).min(1),
  heads: createSizeSchema(MAX_SIZES.headCount),
  layers: createSizeSchema(MAX_SIZES.layerCount),
  hidden: createSizeSchema(MAX_SIZES.hiddenWidth),
});

export function savePlannerModel(
  path: string,
  model: PlannerModel,
  extraContent: Partial<WeightFile>,
  templatePath?: string,
): Promise<void> {
  const { architecture } = model;
  return writeWeightFile(
    path,
    {
      metadata: {
        ...extraContent.metadata,
        design: architecture.design,
        width: String(architecture.width),
        heads: String(architecture.headCount),
        layers: String(architecture.layerCount),
        hidden: String(architecture.hiddenWidth),
        architecture: ARCHITECTURE_NAME,
        subject: model.problemType,
        features: String(FEATURE_VERSION),
      },
      tensors: new Map([
        ...(extraContent.tensors ?? []),
        ...toNamedTensors(getPlannerSlots(model.architecture), model.weights),
      ]),
    },
    templatePath,
  );
}

/**
 * Reads a weights file written by `sortie train`, or the published weights of Kool et al.'s attention model.
 * @throws InputError if the file is corrupt or contains no planner network.
 */
export async function readPlannerModel(
  path: string,
  getLayout: LayoutResolver,
): Promise<{ model: PlannerModel; file: WeightFile }> {
  const file = await WeightFileReader.read(path);
  if (isKoolWeightFile(file)) return { model: convertKoolWeights(file, getLayout("cvrp", "am") as ChoiceLayout), file };
  if (file.metadata.architecture !== ARCHITECTURE_NAME)
    throw file.createError("is not a network for the planners attention and nlns");
  file.checkFormat();
  file.checkFeatures(FEATURE_VERSION);
  const {
    subject: problemType,
    design,
    width,
    heads: headCount,
    layers: layerCount,
    hidden: hiddenWidth,
  } = file.parseMetadata(metadataSchema);
  const networkConfig = { design, width, headCount, layerCount, hiddenWidth };
  const layout = getLayout(problemType, networkConfig.design);
  if (layout === undefined || !isKernelCompatible(networkConfig))
    throw file.createError(
      `is corrupt: design ${quoteValue(design)} with width ${width} and ${headCount} heads is invalid for ${problemType}`,
    );
  const architecture = { ...networkConfig, layout };
  const weights = file.readWeights(getPlannerSlots(architecture));
  if (file.tensors.has(`side0.layer${networkConfig.layerCount}.query`))
    throw file.createError(`is corrupt: metadata "layers" is ${layerCount}, but it has tensors for more layers`);
  file.verifyChecksum();
  return { model: { problemType, architecture, weights }, file };
}
