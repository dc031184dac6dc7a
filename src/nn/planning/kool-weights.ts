import { range, sum } from "../../core/lists.js";
import type { ChoiceLayout } from "../../graph/choices.js";
import { countWeights } from "../slots.js";
import type { WeightFileReader } from "../weight-file.js";
import { DESIGNS, getPlannerSlots } from "./architecture.js";

type WeightGetter = (input: number, output: number) => number;

export const isKoolWeightFile = ({ tensors }: WeightFileReader) => tensors.has("project_node_embeddings.weight");

/** Converts the published weights of Kool et al.'s attention model to the weight layout of the design `am`. */
export function convertKoolWeights(file: WeightFileReader, layout: ChoiceLayout) {
  const { sizes } = DESIGNS.am;
  const { width, headCount, hiddenWidth } = sizes;
  const headWidth = width / headCount;
  const isTsp = file.tensors.has("W_placeholder");
  const layerCount = range(64).findIndex((layer) => !file.tensors.has(`embedder.layers.${layer}.0.module.W_query`));

  // PyTorch stores a linear layer as (outputs, inputs), with each head's columns contiguous. Here heads are
  // interleaved.
  const readLinear = (name: string, outputCount: number, inputCount: number): WeightGetter => {
    const values = file.getTensor(`${name}.weight`, [outputCount, inputCount]);
    return (input, output) => values[output * inputCount + input];
  };
  const readVector = (name: string, length: number): WeightGetter => {
    const values = file.getTensor(name, [length]);
    return (_, output) => values[output];
  };
  const toSourceColumn = (column: number) => (column % headCount) * headWidth + Math.floor(column / headCount);
  const readEmbedding = (name: string, inputCount: number): WeightGetter => {
    const [getWeight, getBias] = [readLinear(name, width, inputCount), readVector(`${name}.bias`, width)];
    return (input, output) =>
      input === 0 ? getBias(0, output) : input <= inputCount ? getWeight(input - 1, output) : 0;
  };
  const getCustomerWeight = readEmbedding("init_embed", isTsp ? 2 : 3);
  const getDepotWeight = isTsp ? getCustomerWeight : readEmbedding("init_embed_depot", 2);
  const getNodeWeight = readLinear("project_node_embeddings", 3 * width, width);
  const getStepWeight = readLinear("project_step_context", width, isTsp ? 2 * width : width + 1);
  const getGraphWeight = readLinear("project_fixed_context", width, width);
  const getOutputWeight = readLinear("project_out", width, width);
  const placeholder = isTsp ? file.getTensor("W_placeholder", [2 * width]) : undefined;

  const gettersByName: Record<string, WeightGetter> = {
    "side0.node": (input, output) => (input < 4 ? getCustomerWeight(input, output) : getDepotWeight(input - 4, output)),
    "decoder.key": (input, output) => getNodeWeight(input, toSourceColumn(output)),
    "decoder.value": (input, output) => getNodeWeight(input, width + toSourceColumn(output)),
    "decoder.logitKey": (input, output) => getNodeWeight(input, 2 * width + output),
    "decoder.current": (input, output) => getStepWeight(isTsp ? width + input : input, toSourceColumn(output)),
    "decoder.anchor": (input, output) => (isTsp ? getStepWeight(input, toSourceColumn(output)) : 0),
    "decoder.whole": (input, output) => getGraphWeight(input, toSourceColumn(output)),
    "decoder.state": (_, output) =>
      placeholder
        ? sum(range(2 * width), (input) => placeholder[input] * getStepWeight(input, toSourceColumn(output)))
        : getStepWeight(width, toSourceColumn(output)),
    "decoder.out": (input, output) => getOutputWeight(toSourceColumn(input), output),
  };
  for (const layer of range(layerCount)) {
    const [prefix, sourcePrefix] = [`side0.layer${layer}`, `embedder.layers.${layer}`];
    for (const [name, sourceName] of Object.entries({ query: "W_query", key: "W_key", value: "W_val" })) {
      const values = file.getTensor(`${sourcePrefix}.0.module.${sourceName}`, [headCount, width, headWidth]);
      gettersByName[`${prefix}.${name}`] = (input, output) =>
        values[((output % headCount) * width + input) * headWidth + Math.floor(output / headCount)];
    }
    const outputWeights = file.getTensor(`${sourcePrefix}.0.module.W_out`, [headCount, headWidth, width]);
    gettersByName[`${prefix}.out`] = (input, output) => outputWeights[toSourceColumn(input) * width + output];
    gettersByName[`${prefix}.expand`] = readLinear(`${sourcePrefix}.2.module.0`, hiddenWidth, width);
    gettersByName[`${prefix}.expand.bias`] = readVector(`${sourcePrefix}.2.module.0.bias`, hiddenWidth);
    gettersByName[`${prefix}.contract`] = readLinear(`${sourcePrefix}.2.module.2`, width, hiddenWidth);
    gettersByName[`${prefix}.contract.bias`] = readVector(`${sourcePrefix}.2.module.2.bias`, width);
    for (const [normName, moduleIndex] of Object.entries({ attended: 1, fed: 3 }))
      for (const [name, sourceName] of Object.entries({
        scale: "weight",
        shift: "bias",
        mean: "running_mean",
        variance: "running_var",
      }))
        gettersByName[`${prefix}.${normName}.${name}`] = readVector(
          `${sourcePrefix}.${moduleIndex}.normalizer.${sourceName}`,
          width,
        );
  }

  const architecture = { ...sizes, layerCount, layout, design: "am" as const };
  const slots = getPlannerSlots(architecture);
  const weights = new Float32Array(countWeights(slots));
  for (const { name, shape, from, to } of slots)
    for (let index = 0; index < to - from; index++)
      weights[from + index] = gettersByName[name](Math.floor(index / shape[1]), index % shape[1]);
  return { problemType: isTsp ? ("tsp" as const) : ("cvrp" as const), architecture, weights };
}
