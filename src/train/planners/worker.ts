import { mean, range } from "../../core/lists.js";
import { Random } from "../../core/random.js";
import { getNodeCount } from "../../graph/choices.js";
import { startBackend } from "../../nn/backend.js";
import type { BackendName } from "../../nn/backend-names.js";
import { Critic } from "../../nn/planning/critic.js";
import type { PlannerModel } from "../../nn/planning/planner-file.js";
import { FREE_START } from "../../planners/neural/contracts.js";
import { selectGreedyOption } from "../../planners/neural/decoding/decoder.js";
import { addInPlace, computeNetworkGradient } from "../../planners/neural/decoding/gradient.js";
import { createPlannerNetwork } from "../../planners/neural/models.js";
import type { PlannerTrainingConfig } from "./config.js";
import { Dataset, type Label } from "./dataset.js";
import { METHODS_BY_NAME, runRollouts, type TrainingSample } from "./methods.js";

/** A gradient pass adds augmentations until it reaches this many nodes or steps, so that it fits in the CPU cache. */
const NODES_PER_PASS = 400;
const STEPS_PER_PASS = 1500;
/** A repair problem is small, so each instance yields several samples. */
const NLNS_SAMPLES_PER_INSTANCE = 16;
const MAX_EVALUATION_STARTS = 24;

/** A task on the instances at `indices`. Its result depends only on these fields, so it can run on any thread. */
export interface DatasetRequest {
  readonly config: PlannerTrainingConfig;
  /** The key of the cached dataset, which is per run since a file may change between runs. */
  readonly runId: string;
  readonly indices: readonly number[];
}

interface WorkerRequest extends DatasetRequest {
  readonly model: PlannerModel;
  readonly backend: BackendName;
  readonly labels: readonly (Label | undefined)[];
}

let cachedDataset: { readonly runId: string; readonly dataset: Promise<Dataset> } | undefined;

function getDataset({ config, runId }: DatasetRequest): Promise<Dataset> {
  if (cachedDataset?.runId !== runId) cachedDataset = { runId, dataset: Dataset.open(config) };
  return cachedDataset.dataset;
}

async function createSamples(request: WorkerRequest, random: Random): Promise<TrainingSample[]> {
  const dataset = await getDataset(request);
  return request.indices.flatMap((datasetIndex, index) => {
    const label = request.labels[index];
    const instance = dataset.createInstance(datasetIndex, request.model.architecture.design, label);
    return range(dataset.problemType === "nlns" ? NLNS_SAMPLES_PER_INSTANCE : 1).map(() => {
      const augmentationIndex = random.below(instance.augmentationCount);
      return { instance, augmentationIndex, augmentation: instance.createAugmentation(augmentationIndex), label };
    });
  });
}

export async function computeLabels(request: DatasetRequest): Promise<Label[]> {
  const dataset = await getDataset(request);
  const labels: Label[] = [];
  for (const datasetIndex of request.indices) labels.push(await dataset.computeLabel(datasetIndex));
  return labels;
}

/** Returns, for each instance, the cost of the greedy plan, and the minimum cost over several starts. */
export async function evaluateModel(request: WorkerRequest) {
  const samples = await createSamples(request, new Random(request.indices[0]));
  const network = await createPlannerNetwork(request.model, request.backend);
  const getStarts = ({ instance: { startCount } }: TrainingSample) => [
    FREE_START,
    ...range(Math.min(startCount, MAX_EVALUATION_STARTS)),
  ];
  const solutions = await runRollouts(network, samples, getStarts, selectGreedyOption);
  network.parameters.dispose();
  const samplesPerInstance = solutions.length / request.indices.length;
  return request.indices.map((datasetIndex, index) => {
    const instanceSolutions = solutions.slice(index * samplesPerInstance, (index + 1) * samplesPerInstance);
    return {
      datasetIndex,
      greedyCost: mean(instanceSolutions, ([{ cost }]) => cost),
      bestCost: mean(instanceSolutions, (sampleSolutions) => Math.min(...sampleSolutions.map(({ cost }) => cost))),
    };
  });
}

/**
 * Returns the summed gradient of the configured method over the instances, with the batch normalisation statistics and
 * the loss.
 */
export async function computeGradients(
  request: WorkerRequest & { step: number; baseline?: Float32Array | number; critic?: Float32Array },
) {
  const { config, model, backend } = request;
  const random = new Random(config.seed, `step ${request.step}/${request.indices[0]}`);
  const samples = await createSamples(request, random);
  const network = await createPlannerNetwork(model, backend);
  const baseline =
    typeof request.baseline === "object"
      ? await createPlannerNetwork({ ...model, weights: request.baseline }, backend)
      : request.baseline;
  const critic = request.critic && new Critic(await startBackend(backend), model.architecture.layout, request.critic);
  const { trajectories, meanCost, criticGradient } = await METHODS_BY_NAME[config.method](
    { config, network, random, baseline, critic },
    samples,
  );

  const gradient = new Float32Array(model.weights.length);
  const statistics = new Map<string, Float32Array>();
  const augmentations = samples.map(({ augmentation }) => augmentation);
  const stepCounts = augmentations.map(() => 0);
  for (const { batchIndex, actions } of trajectories) stepCounts[batchIndex] += actions.length;
  let loss = 0;
  for (let startIndex = 0, endIndex = 0; startIndex < augmentations.length; startIndex = endIndex) {
    for (
      let nodeTotal = 0, stepTotal = 0;
      endIndex < augmentations.length && nodeTotal < NODES_PER_PASS && stepTotal < STEPS_PER_PASS;
      endIndex++
    ) {
      nodeTotal += model.problemType === "nlns" ? 0 : getNodeCount(augmentations[endIndex].encoderInput[0]);
      stepTotal += stepCounts[endIndex];
    }
    const passTrajectories = trajectories.flatMap((trajectory) =>
      trajectory.batchIndex >= startIndex && trajectory.batchIndex < endIndex
        ? { ...trajectory, batchIndex: trajectory.batchIndex - startIndex }
        : [],
    );
    const passResult = await computeNetworkGradient(
      network,
      augmentations.slice(startIndex, endIndex),
      passTrajectories,
      statistics,
    );
    addInPlace(gradient, passResult.gradient);
    loss += passResult.loss / augmentations.length;
  }
  for (const component of [network, baseline, critic])
    if (typeof component === "object") component.parameters.dispose();
  return { gradient, criticGradient, statistics, loss: meanCost ?? loss };
}
