import { type Budget, getClockMs } from "../../../core/budget.js";
import { range } from "../../../core/lists.js";
import type { Random } from "../../../core/random.js";
import type { PlannerNetwork } from "../../../nn/planning/network.js";
import { FREE_START, type Instance, type PartialSolution, type RolloutStart, type Solution } from "../contracts.js";
import { createSampler, Decoder, type OptionSelector, selectGreedyOption } from "./decoder.js";
import { DeviceDecoder } from "./device-rollouts.js";

/** The search state of one instance of a batch. One work unit of `budget` is one rollout. */
export interface InstanceSearch {
  readonly instance: Instance;
  readonly budget: Budget;
  readonly random: Random;
  bestSolution?: Solution;
}

/**
 * Encoded augmentations of each instance. `indicesByInstance[i]` lists the batch indices of instance i, and
 * `searchesByIndex` maps a batch index to its instance's search.
 */
export interface EncodedBatch {
  readonly decoder: Decoder;
  /** Created by the first `runBestRollouts` on a GPU. */
  deviceDecoder?: DeviceDecoder;
  readonly indicesByInstance: readonly (readonly number[])[];
  readonly searchesByIndex: readonly InstanceSearch[];
}

export const createBatchSampler = ({ searchesByIndex }: EncodedBatch, exponent?: number) =>
  createSampler((batchIndex) => searchesByIndex[batchIndex].random, exponent);

const MAX_AUGMENTATIONS = 8;
/** Per instance. A work budget is checked between rounds of at most this many rollouts. */
export const MAX_ROLLOUTS_PER_ROUND = 800;

/** The state and operations that all decoding methods share, for one batch of instances. */
export class DecodingRun {
  private readonly encodedBatches = new Set<EncodedBatch>();
  /** The most recent timings, which determine the size of a round under a deadline. */
  private msPerAugmentation = 0;
  private msPerRollout = 0;

  constructor(
    readonly network: PlannerNetwork,
    readonly searches: readonly InstanceSearch[],
    readonly signal?: AbortSignal,
  ) {}

  /** Returns whether the deadline has passed or `signal` is aborted. All budgets of a batch share one deadline. */
  readonly isInterrupted = () => this.searches[0].budget.overdue || this.signal?.aborted === true;

  get isFinished(): boolean {
    return this.isInterrupted() || this.searches.every(({ budget }) => budget.exhausted);
  }

  /**
   * Returns how many of `requestedCount` rollouts per instance fit in `timeFraction` of the remaining time; at least 1.
   */
  getRolloutLimit(requestedCount: number, timeFraction = 0.5): number {
    const { remainingMs } = this.searches[0].budget;
    return Math.max(
      1,
      Math.min(requestedCount, Math.floor((timeFraction * remainingMs) / this.msPerRollout / this.searches.length)),
    );
  }

  /**
   * Encodes up to `maxCount` augmentations per instance, starting at `firstIndex`; fewer if they would take more than a
   * quarter of the remaining time.
   */
  encodeBatch(firstIndex = 0, maxCount = MAX_AUGMENTATIONS): EncodedBatch {
    const { network, searches } = this;
    const startMs = getClockMs();
    const countInBudget = Math.floor((0.25 * searches[0].budget.remainingMs) / this.msPerAugmentation);
    const augmentationCount = Math.min(
      Math.max(1, countInBudget || 1),
      maxCount,
      searches[0].instance.augmentationCount - firstIndex,
    );
    const augmentations = searches.flatMap(({ instance }) =>
      range(augmentationCount).map((index) => instance.createAugmentation(firstIndex + index)),
    );
    const encodedBatch = {
      decoder: new Decoder(network, augmentations),
      indicesByInstance: searches.map((_, index) =>
        range(augmentationCount).map((augmentationIndex) => index * augmentationCount + augmentationIndex),
      ),
      searchesByIndex: searches.flatMap((search) => range(augmentationCount).map(() => search)),
    };
    this.msPerAugmentation = (getClockMs() - startMs) / augmentationCount;
    this.encodedBatches.add(encodedBatch);
    return encodedBatch;
  }

  /** Disposes of the tensors of `encodedBatch`, or by default of all encoded batches. */
  dispose(encodedBatch?: EncodedBatch): void {
    for (const targetBatch of encodedBatch ? [encodedBatch] : this.encodedBatches) {
      targetBatch.decoder.dispose();
      targetBatch.deviceDecoder?.dispose();
      this.encodedBatches.delete(targetBatch);
    }
  }

  /** Returns the batch indices of each instance whose budget is not exhausted. */
  getActiveIndices({ indicesByInstance }: EncodedBatch): (readonly number[])[] {
    return indicesByInstance.filter((_, index) => !this.searches[index].budget.exhausted);
  }

  /** Computes the greedy solution of each instance as its first incumbent, regardless of the budget. */
  async runGreedy(): Promise<void> {
    const encodedBatch = this.encodeBatch(0, 1);
    const starts = encodedBatch.indicesByInstance.map(([batchIndex]) => ({ batchIndex, start: FREE_START }));
    await this.runBestRollouts(encodedBatch, starts, false, () => false);
    this.dispose(encodedBatch);
    // Caps the work at a rollout count beyond which no improvement is expected, so that small instances return quickly.
    for (const { budget, bestSolution } of this.searches)
      budget.work = Math.min(budget.work, 200 + 20 * (bestSolution as Solution).actions.length ** 3);
  }

  /**
   * Like `runRollouts`, for a caller that needs only the best solution of each instance, so that a GPU can run the
   * rollouts without the host. `starts` must be grouped by instance. A GPU does not check `shouldStop`.
   */
  async runBestRollouts(
    encodedBatch: EncodedBatch,
    starts: readonly RolloutStart[],
    isSampled: boolean,
    shouldStop = this.isInterrupted,
  ): Promise<boolean> {
    const { decoder, searchesByIndex } = encodedBatch;
    const deviceDecoder = this.getDeviceDecoder(encodedBatch);
    if (deviceDecoder === undefined) {
      const solutions = starts.map(({ batchIndex, start }) => decoder.batch.createSolution(batchIndex, start));
      const selectOption = isSampled ? createBatchSampler(encodedBatch) : selectGreedyOption;
      return this.runRollouts(encodedBatch, solutions, selectOption, shouldStop);
    }
    const startMs = getClockMs();
    const groups = Array.from(
      Map.groupBy(starts, ({ batchIndex }) => searchesByIndex[batchIndex]),
      ([search, groupStarts]) => {
        // `recordSolution` spends the unit of the best rollout.
        search.budget.spend(groupStarts.length - 1);
        return { starts: groupStarts, seed: isSampled ? search.random.bits() : undefined };
      },
    );
    for (const solution of await deviceDecoder.findBestSolutions(groups)) this.recordSolution(encodedBatch, solution);
    const { parallelRolloutCount } = this.network.parameters.backend.batchSizes;
    this.msPerRollout = (getClockMs() - startMs) / Math.max(starts.length, parallelRolloutCount);
    return true;
  }

  /** Returns undefined unless the back end is a GPU, and the problem has rules for it. */
  getDeviceDecoder(encodedBatch: EncodedBatch): DeviceDecoder | undefined {
    const { deviceStore } = this.network.parameters.backend;
    const { augmentations } = encodedBatch.decoder.batch;
    if (deviceStore === undefined || augmentations[0].createDeviceEnvironment === undefined) return undefined;
    encodedBatch.deviceDecoder ??= new DeviceDecoder(
      deviceStore,
      encodedBatch.decoder,
      augmentations[0].createDeviceEnvironment(deviceStore, augmentations),
    );
    return encodedBatch.deviceDecoder;
  }

  /** Completes `solutions`, spends one work unit on each, and records the best. Returns false if any is incomplete. */
  async runRollouts(
    encodedBatch: EncodedBatch,
    solutions: readonly PartialSolution[],
    selectOption: OptionSelector,
    shouldStop = this.isInterrupted,
  ): Promise<boolean> {
    const startMs = getClockMs();
    await encodedBatch.decoder.completeSolutions(solutions, selectOption, shouldStop);
    if (solutions.length > 0) this.msPerRollout = (getClockMs() - startMs) / solutions.length;
    for (const solution of solutions) this.recordSolution(encodedBatch, solution);
    // Yields to the event loop, without which `signal` cannot be aborted.
    if (this.signal) await new Promise(setImmediate);
    return solutions.every(({ isDone }) => isDone);
  }

  recordSolution(
    { searchesByIndex }: EncodedBatch,
    { batchIndex, isDone, start, actions, cost }: PartialSolution,
  ): void {
    const search = searchesByIndex[batchIndex];
    search.budget.spend(1);
    if (isDone && cost < (search.bestSolution?.cost ?? Infinity) - 1e-12)
      search.bestSolution = { start, actions, cost };
  }
}
