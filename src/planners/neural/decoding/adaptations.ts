import { range } from "../../../core/lists.js";
import { Adam } from "../../../nn/adam.js";
import type { GradientTape } from "../../../nn/gradient-tape.js";
import { Parameters } from "../../../nn/parameters.js";
import { allocateSlots, defineMatrix, defineVector, initializeWeights, type WeightSlot } from "../../../nn/slots.js";
import type { Solution } from "../contracts.js";
import { DecoderBatch, type DecoderPass } from "./batch.js";
import type { OptionSelector } from "./decoder.js";
import type { EncodedBatch } from "./decoding-run.js";
import { createBatchSampler } from "./decoding-run.js";
import { addInPlace, computeNetworkGradient, computeTrajectoryGradient, type Trajectory } from "./gradient.js";

/** The instance-specific state that active search learns. It never includes the weights of the loaded model. */
export interface Adaptation {
  /** The adapted weights; empty for EAS-Tab. */
  readonly values: Float32Array;
  readonly selectOption: OptionSelector;
  update(trajectories: readonly Trajectory[]): Promise<void>;
  dispose(): void;
}

export type AdaptationFactory = (encodedBatch: EncodedBatch) => Promise<Adaptation>;

const LEARNING_RATES = { allWeights: 0.0002, layer: 0.008, keys: 0.03 };

/** Creates an adaptation that trains additional weights, which the decoder pass from `createPass` uses. */
function createWeightAdaptation(
  encodedBatch: EncodedBatch,
  slots: readonly WeightSlot[],
  values: Float32Array,
  learningRate: number,
  createPass: (addedParameters: Parameters) => DecoderPass,
): Adaptation {
  const { decoder } = encodedBatch;
  const { network } = decoder;
  const addedParameters = new Parameters(network.parameters.backend, slots, values);
  const adam = new Adam(values, 0, Infinity);
  const batch = new DecoderBatch(network, decoder.batch.augmentations);
  decoder.forwardPass = createPass(addedParameters);
  return {
    values,
    selectOption: createBatchSampler(encodedBatch),
    async update(trajectories) {
      const runForward = (tape: GradientTape) => [
        decoder.forwardPass(tape, decoder.tables, batch.choices, batch.batchIndices),
      ];
      adam.step(
        (await computeTrajectoryGradient(batch, trajectories, addedParameters, runForward)).gradient,
        learningRate,
      );
      addedParameters.setWeights(values);
    },
    dispose: () => addedParameters.dispose(),
  };
}

/** Creates the EAS-Emb adaptation, which trains the logit keys of each augmentation. */
export async function createKeyAdaptation(encodedBatch: EncodedBatch): Promise<Adaptation> {
  const { network, tables } = encodedBatch.decoder;
  const keys = Float32Array.from(await tables.logitKey.data());
  return createWeightAdaptation(
    encodedBatch,
    allocateSlots([defineMatrix("keys", ...tables.logitKey.shape)]),
    keys,
    LEARNING_RATES.keys,
    (addedParameters) => (tape, baseTables, choices) =>
      network.decode(tape, { ...baseTables, logitKey: addedParameters.matrices.keys }, choices),
  );
}

/** Creates the EAS-Lay adaptation: one residual layer per instance after the glimpse, initialized to the identity. */
export async function createLayerAdaptation(encodedBatch: EncodedBatch): Promise<Adaptation> {
  const { network } = encodedBatch.decoder;
  const { width } = network.architecture;
  const getLayerShapes = (instanceIndex: number) => [
    defineMatrix(`${instanceIndex}.first`, width, width),
    defineVector(`${instanceIndex}.first.bias`, width),
    defineMatrix(`${instanceIndex}.second`, width, width, 0),
    defineVector(`${instanceIndex}.second.bias`, width),
  ];
  const slots = allocateSlots(range(encodedBatch.indicesByInstance.length).flatMap(getLayerShapes));
  const values = Float32Array.from(
    encodedBatch.indicesByInstance.flatMap(([batchIndex]) => [
      ...initializeWeights(allocateSlots(getLayerShapes(0)), encodedBatch.searchesByIndex[batchIndex].random),
    ]),
  );
  const augmentationCount = encodedBatch.indicesByInstance[0].length;
  return createWeightAdaptation(
    encodedBatch,
    slots,
    values,
    LEARNING_RATES.layer,
    (addedParameters) => (tape, tables, choices, batchIndices) =>
      network.decode(tape, tables, choices, (glimpses) => {
        const rowsByInstance = encodedBatch.indicesByInstance.map((): number[] => []);
        for (const [row, batchIndex] of batchIndices.entries())
          rowsByInstance[Math.floor(batchIndex / augmentationCount)].push(row);
        const residualTerms = rowsByInstance.flatMap((rows, instanceIndex) => {
          if (rows.length === 0) return [];
          const rowIndices = tape.createVector(Int32Array.from(rows));
          const createDenseTerms = (values: typeof glimpses, name: string) => [
            { values: tape.applyLinear(values, addedParameters.matrices[`${instanceIndex}.${name}`]) },
            tape.broadcastBias(addedParameters.matrices[`${instanceIndex}.${name}.bias`], rows.length),
          ];
          const hiddenLayer = tape.sumRows(
            createDenseTerms(tape.sumRows([{ values: glimpses, sources: rowIndices }], rows.length), "first"),
            rows.length,
            true,
          );
          return createDenseTerms(hiddenLayer, "second").map((term) => ({ ...term, targets: rowIndices }));
        });
        return tape.sumRows([{ values: glimpses }, ...residualTerms], choices.rowCount);
      }),
  );
}

/**
 * Creates the adaptation of Active Search (Bello et al. 2017), which trains all weights in place. The decoder's network
 * must be a copy for this instance alone.
 */
export async function createFullAdaptation(encodedBatch: EncodedBatch): Promise<Adaptation> {
  const { decoder } = encodedBatch;
  const { network } = decoder;
  const adam = new Adam(network.weights, 0, Infinity);
  return {
    values: network.weights,
    selectOption: createBatchSampler(encodedBatch),
    async update(trajectories) {
      const totalGradient = new Float32Array(network.weights.length);
      for (const [batchIndex, augmentation] of decoder.batch.augmentations.entries()) {
        const matchingTrajectories = trajectories.flatMap((trajectory) =>
          trajectory.batchIndex === batchIndex ? { ...trajectory, batchIndex: 0 } : [],
        );
        addInPlace(
          totalGradient,
          (await computeNetworkGradient(network, [augmentation], matchingTrajectories)).gradient,
        );
      }
      adam.step(totalGradient, LEARNING_RATES.allWeights);
      network.parameters.setWeights(network.weights);
      decoder.encode();
    },
    dispose() {},
  };
}

/**
 * Probabilities are raised to `exponent`; the factor of an incumbent action scales its probability to `incumbentBoost`.
 */
const EAS_TAB = { exponent: 0.55, incumbentBoost: 9.5 };

/**
 * Creates the EAS-Tab adaptation, which uses no gradients: a table of factors increases the probability of the
 * incumbent's actions. Each factor is based on the action's probability in the incumbent, so that the action stays
 * improbable in states where the network rates it much lower.
 */
export async function createTableAdaptation(encodedBatch: EncodedBatch): Promise<Adaptation> {
  const { decoder, searchesByIndex } = encodedBatch;
  const { batch } = decoder;
  const tables = searchesByIndex.map(() => ({
    incumbent: undefined as Solution | undefined,
    factors: new Map<number, number>(),
  }));
  const getTableKey = (row: number, option: number) =>
    (batch.choices.currentNodes[row] - batch.lastSetOffsets[batch.batchIndices[row]]) * 2 ** 16 +
    batch.getAction(row, option);
  const replayIncumbent: OptionSelector = (_, row, { batchIndex, actions }) => {
    const { incumbent, factors } = tables[batchIndex];
    const option = batch.findOption(row, (incumbent as Solution).actions[actions.length]);
    batch.normalizeRow(row, EAS_TAB.exponent);
    factors.set(getTableKey(row, option), Math.max(1, EAS_TAB.incumbentBoost / batch.scores[option]));
    return option;
  };
  return {
    values: new Float32Array(),
    selectOption(_, row, { batchIndex }) {
      const { scores, choices } = batch;
      batch.normalizeRow(row, EAS_TAB.exponent);
      let total = 0;
      for (let option = choices.rowOffsets[row]; option < choices.rowOffsets[row + 1]; option++) {
        scores[option] *= tables[batchIndex].factors.get(getTableKey(row, option)) ?? 1;
        total += scores[option];
      }
      return batch.sampleOption(row, total * searchesByIndex[batchIndex].random.real());
    },
    update() {
      const staleIndices = range(searchesByIndex.length).filter(
        (batchIndex) => tables[batchIndex].incumbent !== searchesByIndex[batchIndex].bestSolution,
      );
      for (const batchIndex of staleIndices)
        tables[batchIndex] = { incumbent: searchesByIndex[batchIndex].bestSolution, factors: new Map() };
      return decoder.completeSolutions(
        staleIndices.map((batchIndex) =>
          batch.createSolution(batchIndex, (searchesByIndex[batchIndex].bestSolution as Solution).start),
        ),
        replayIncumbent,
      );
    },
    dispose() {},
  };
}
