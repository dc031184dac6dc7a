import { range } from "../../../core/lists.js";
import { FREE_START, type Solution } from "../contracts.js";
import type { Adaptation, AdaptationFactory } from "./adaptations.js";
import { runGuidedBeamSearch } from "./beam-search.js";
import type { DecodingRun, EncodedBatch, InstanceSearch } from "./decoding-run.js";
import { applySharedBaseline, type Trajectory } from "./gradient.js";

/** The number of samples per augmentation in one adaptation step. */
const SAMPLES_PER_AUGMENTATION = 24;
/** The loss weight of the incumbent, relative to advantages with a standard deviation of 1. */
const IMITATION_WEIGHT = 0.05;
/** The number of adaptation steps after each simulation-guided beam search. */
const STEPS_PER_BEAM = 10;

/** The fraction of samples with a uniformly random start, as in POMO. The others use `FREE_START`. */
const FORCED_START_FRACTION = 0.1;

const sampleStart = ({ random, instance }: InstanceSearch) =>
  random.real() < FORCED_START_FRACTION ? random.below(instance.startCount) : FREE_START;

/** Samples solutions, and updates `adaptation` from their advantages and from the incumbent. */
export async function runAdaptationStep(
  run: DecodingRun,
  encodedBatch: EncodedBatch,
  adaptation: Adaptation,
): Promise<void> {
  const { decoder, searchesByIndex } = encodedBatch;
  const batchIndices = run.getActiveIndices(encodedBatch).flat();
  const augmentationCount = encodedBatch.indicesByInstance[0].length;
  // The update takes about three times as long as the sampling, hence the small time fraction.
  const sampleCount = Math.max(
    2,
    Math.floor(run.getRolloutLimit(SAMPLES_PER_AUGMENTATION * augmentationCount, 0.1) / augmentationCount),
  );
  const samples = batchIndices.map((batchIndex) =>
    range(sampleCount).map(() => decoder.batch.createSolution(batchIndex, sampleStart(searchesByIndex[batchIndex]))),
  );
  if (!(await run.runRollouts(encodedBatch, samples.flat(), adaptation.selectOption)) || run.isFinished) return;
  const trajectories = batchIndices.flatMap((batchIndex, index): Trajectory[] => [
    ...applySharedBaseline(samples[index]),
    { ...(searchesByIndex[batchIndex].bestSolution as Solution), batchIndex, weight: IMITATION_WEIGHT },
  ]);
  await adaptation.update(trajectories);
}

/**
 * Returns a decoding method that runs efficient active search (Hottung et al. 2022). If `isGuided` is set, it
 * alternates with simulation-guided beam search.
 */
export function createActiveSearch(createAdaptation: AdaptationFactory, isGuided = false) {
  return async (run: DecodingRun): Promise<void> => {
    const encodedBatch = run.encodeBatch();
    const adaptation = await createAdaptation(encodedBatch);
    for (let step = 0; !run.isFinished; step++) {
      if (isGuided && step % STEPS_PER_BEAM === 0) await runGuidedBeamSearch(run, encodedBatch);
      if (!run.isFinished) await runAdaptationStep(run, encodedBatch, adaptation);
    }
    adaptation.dispose();
  };
}
