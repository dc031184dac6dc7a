import { range } from "../../../core/lists.js";
import { FREE_START, type Instance } from "../contracts.js";

/**
 * `runPomo` checks its budget between rounds of this many augmentations and starts. Within a round, it orders the
 * rollouts by augmentation, and of equal costs it keeps the first.
 */
const ROUND = { augmentationCount: 8, startCount: 100 };

/** A thread's position among the threads that divide the rollouts of one instance. */
export interface Partition {
  readonly index: number;
  readonly count: number;
}

/** A range of the augmentations and starts of `instance`, whose rollouts are consecutive in the order of `runPomo`. */
class RolloutSlice implements Instance {
  constructor(
    private readonly instance: Instance,
    private readonly firstAugmentation: number,
    readonly augmentationCount: number,
    private readonly firstStart: number,
    readonly startCount: number,
  ) {}

  createAugmentation(index: number) {
    const { firstAugmentation, firstStart } = this;
    const augmentation = this.instance.createAugmentation(firstAugmentation + index);
    // Only the first slice has the greedy rollout. The others repeat their first, so that they add no candidate.
    const greedyStart = firstAugmentation + firstStart === 0 ? FREE_START : firstStart;
    return {
      encoderInput: augmentation.encoderInput,
      createSolution: (start: number) =>
        augmentation.createSolution(start === FREE_START ? greedyStart : firstStart + start),
    };
  }
}

/**
 * Returns the slices of `partition`, one per round of starts, of the rollouts that `runPomo` completes with `work`.
 * Taken by round and then by partition, the slices have the order of `runPomo`, so the first minimum is its solution.
 */
export function sliceRollouts(instance: Instance, work: number, { index, count }: Partition): Instance[] {
  const rolloutsPerRound = ROUND.augmentationCount * Math.min(ROUND.startCount, instance.startCount);
  const roundCount = Math.ceil((work - 1) / rolloutsPerRound);
  if (roundCount <= 0) return index === 0 ? [instance] : [];
  // No instance exceeds a round in both dimensions.
  const augmentationCount = Math.min(instance.augmentationCount, roundCount * ROUND.augmentationCount);
  const startCount = Math.min(instance.startCount, roundCount * ROUND.startCount);
  const [first, end] = [index, index + 1].map((bound) => Math.ceil((bound * augmentationCount) / count));
  if (first === end) return [];
  return range(Math.ceil(startCount / ROUND.startCount)).map((round) => {
    const firstStart = round * ROUND.startCount;
    return new RolloutSlice(
      instance,
      first,
      end - first,
      firstStart,
      Math.min(ROUND.startCount, startCount - firstStart),
    );
  });
}
