import { range } from "../../../core/lists.js";
import { FREE_START, type PartialSolution } from "../contracts.js";
import { selectGreedyOption } from "./decoder.js";
import { type DecodingRun, type EncodedBatch, MAX_ROLLOUTS_PER_ROUND } from "./decoding-run.js";

/** Samples solutions, round-robin over the augmentations, until the budget is exhausted. */
export async function runSampling(run: DecodingRun): Promise<void> {
  const encodedBatch = run.encodeBatch();
  while (!run.isFinished) {
    const starts = run.getActiveIndices(encodedBatch).flatMap((batchIndices) => {
      const rolloutCount = run.getRolloutLimit(
        Math.min(256, encodedBatch.searchesByIndex[batchIndices[0]].budget.work),
      );
      return range(rolloutCount).map((rolloutIndex) => ({
        batchIndex: batchIndices[rolloutIndex % batchIndices.length],
        start: FREE_START,
      }));
    });
    await run.runBestRollouts(encodedBatch, starts, true);
  }
}

/** Runs a greedy rollout from every start in each augmentation of `encodedBatch`, until the budget is exhausted. */
export async function runMultiStart(
  run: DecodingRun,
  encodedBatch: EncodedBatch,
  onSolution?: (solution: PartialSolution) => void,
): Promise<void> {
  for (let completedCount = 0; !run.isFinished;) {
    const rolloutCount = run.getRolloutLimit(MAX_ROLLOUTS_PER_ROUND);
    const starts = run.getActiveIndices(encodedBatch).flatMap((batchIndices) => {
      const rolloutIndices = range(
        Math.min(
          rolloutCount,
          batchIndices.length * encodedBatch.searchesByIndex[batchIndices[0]].instance.startCount - completedCount,
        ),
      ).map((rolloutIndex) => completedCount + rolloutIndex);
      // Groups the rollouts by augmentation, so that its tables stay in the CPU cache.
      return batchIndices.flatMap((batchIndex, augmentationIndex) =>
        rolloutIndices
          .filter((rolloutIndex) => rolloutIndex % batchIndices.length === augmentationIndex)
          .map((rolloutIndex) => ({ batchIndex, start: Math.floor(rolloutIndex / batchIndices.length) })),
      );
    });
    if (starts.length === 0) return;
    if (onSolution === undefined && run.getDeviceDecoder(encodedBatch))
      await run.runBestRollouts(encodedBatch, starts, false);
    else {
      const solutions = starts.map(({ batchIndex, start }) =>
        encodedBatch.decoder.batch.createSolution(batchIndex, start),
      );
      const chunkLength = run.network.parameters.backend.batchSizes.rolloutCount;
      for (let firstIndex = 0; firstIndex < solutions.length; firstIndex += chunkLength)
        if (
          !(await run.runRollouts(
            encodedBatch,
            solutions.slice(firstIndex, firstIndex + chunkLength),
            selectGreedyOption,
          ))
        )
          return;
      if (onSolution) solutions.forEach(onSolution);
    }
    completedCount += rolloutCount;
  }
}

/** Runs POMO (Kwon et al. 2020): a greedy rollout from every start in every augmentation. */
export async function runPomo(run: DecodingRun): Promise<void> {
  for (let firstIndex = 0; firstIndex < run.searches[0].instance.augmentationCount && !run.isFinished;) {
    const encodedBatch = run.encodeBatch(firstIndex);
    await runMultiStart(run, encodedBatch);
    firstIndex += encodedBatch.indicesByInstance[0].length;
    run.dispose(encodedBatch);
  }
}
