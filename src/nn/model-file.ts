import { z } from "zod";
import type { RuleParameters } from "../core/decision-process.js";
import { quoteValue } from "../core/errors.js";
import type { FeatureLayout } from "../graph/graph.js";
import { getQNetworkSlots, type QArchitecture } from "./q-architecture.js";
import { getRuleTensorNames } from "./rule-tensors.js";
import type { WeightFile } from "./safetensors.js";
import { toNamedTensors, WeightFileReader, writeWeightFile } from "./weight-file.js";

const ARCHITECTURE_NAME = "graph-q-network";

/** The Q-network and rollout rule that `sortie train` learns for `qnet` and `solo`, as plain data. */
export interface Model {
  readonly kind: string;
  readonly architecture: QArchitecture;
  readonly weights: Float32Array;
  /** The parameters of the rollout rule. */
  readonly ruleParameters: RuleParameters;
}

/** The scenario kind and feature layout that a model must match. */
export interface ModelRequirements {
  readonly kind: string;
  readonly encoder: { readonly layout: FeatureLayout };
}

const sizesSchema = z.object({
  width: z.coerce.number().int().min(1).max(1024),
  passes: z.coerce.number().int().min(0).max(16),
  dueling: z.stringbool(),
});

/**
 * Writes a model to the weights file `path`.
 * @param extraContent additional tensors and metadata, such as the training configuration.
 */
export function saveModel(
  path: string,
  { kind, architecture, weights, ruleParameters }: Model,
  extraContent: Partial<WeightFile>,
  templatePath?: string,
): Promise<void> {
  const { layout, width, passCount, isDueling } = architecture;
  const tensors = new Map([
    ...(extraContent.tensors ?? []),
    ...toNamedTensors(getQNetworkSlots(architecture), weights),
  ]);
  for (const [parameter, tensorName] of getRuleTensorNames(kind))
    tensors.set(tensorName, { shape: [], values: Float32Array.of(ruleParameters[parameter]) });
  const metadata = {
    ...extraContent.metadata,
    architecture: ARCHITECTURE_NAME,
    kind,
    features: String(layout.version),
    width: String(width),
    passes: String(passCount),
    dueling: String(isDueling),
  };
  return writeWeightFile(path, { metadata, tensors }, templatePath);
}

/**
 * Reads a model from the weights file `path`.
 * @throws InputError unless the file contains a complete model with the kind and feature version of `requirements`.
 */
export async function readModel(
  path: string,
  requirements: ModelRequirements,
): Promise<{ model: Model; file: WeightFile }> {
  const file = await WeightFileReader.read(path);
  const { kind } = requirements;
  const { layout } = requirements.encoder;
  if (file.metadata.architecture !== ARCHITECTURE_NAME)
    throw file.createError("is not a Q-network from `sortie train`");
  file.checkFormat();
  if (file.metadata.kind !== kind)
    throw file.createError(
      `is a network for ${quoteValue(file.metadata.kind)}, but the scenario has kind ${quoteValue(kind)}`,
    );
  file.checkFeatures(layout.version);
  const storedSizes = file.parseMetadata(sizesSchema);
  const architecture: QArchitecture = {
    layout,
    width: storedSizes.width,
    passCount: storedSizes.passes,
    isDueling: storedSizes.dueling,
  };
  const weights = file.readWeights(getQNetworkSlots(architecture));
  if (file.tensors.has(`pass${architecture.passCount}.edge.edge`))
    throw file.createError(
      `is corrupt: metadata "passes" is ${architecture.passCount}, but it has tensors for more passes`,
    );
  const ruleParameters = Object.fromEntries(
    getRuleTensorNames(kind).map(([parameter, tensorName]) => [parameter, file.getTensor(tensorName, [])[0]]),
  );
  file.verifyChecksum();
  return { model: { kind, architecture, weights, ruleParameters }, file };
}
