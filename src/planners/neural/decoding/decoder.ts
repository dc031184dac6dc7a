import type { Random } from "../../../core/random.js";
import type { DecoderTables, PlannerNetwork } from "../../../nn/planning/network.js";
import type { Augmentation, PartialSolution } from "../contracts.js";
import { DecoderBatch, type DecoderPass } from "./batch.js";

/** Returns the option to take for `row`, whose logits are in `batch.scores`. */
export type OptionSelector = (batch: DecoderBatch, row: number, solution: PartialSolution) => number;

export const selectGreedyOption: OptionSelector = (batch, row) => batch.findBestOption(row);

/**
 * Returns a selector that samples options by probability.
 * @param getRandom returns a separate random stream per instance, so that a solution does not depend on the batch.
 */
export function createSampler(getRandom: (batchIndex: number) => Random, exponent = 1): OptionSelector {
  return (batch, row, { batchIndex }) => {
    batch.normalizeRow(row, exponent);
    return batch.sampleOption(row, getRandom(batchIndex).real());
  };
}

/**
 * The decoding loop for all problem types and methods: encodes augmentations, and advances partial solutions in them.
 */
export class Decoder {
  readonly batch: DecoderBatch;
  tables: DecoderTables = {};
  /** Active search replaces this pass. */
  forwardPass: DecoderPass;

  constructor(
    readonly network: PlannerNetwork,
    augmentations: readonly Augmentation[],
  ) {
    this.batch = new DecoderBatch(network, augmentations);
    this.forwardPass = (tape, tables, choices) => network.decode(tape, tables, choices);
    this.encode();
  }

  /** Computes `tables`. Must be called again after the network's weights change. */
  encode(): void {
    const { network, batch } = this;
    this.dispose();
    if (batch.firstSetOffsets.at(-1) === 0) return;
    this.tables = network.computeTables(batch.augmentations.map(({ encoderInput }) => encoderInput));
  }

  /**
   * Applies each solution's forced actions until it has several options, and calls `onChoice` with the row of `batch`
   * that has their logits. Skips solutions that are complete.
   */
  async step(
    solutions: readonly PartialSolution[],
    onChoice: (row: number, solution: PartialSolution) => void,
  ): Promise<void> {
    const { batch, network } = this;
    const maxOptionCount = network.parameters.backend.batchSizes.optionCount;
    for (let nextIndex = 0; nextIndex < solutions.length;) {
      const rowSolutions: PartialSolution[] = [];
      batch.clear();
      while (nextIndex < solutions.length && batch.choices.optionCount < maxOptionCount) {
        const solution = solutions[nextIndex++];
        while (!solution.isDone) {
          const forcedAction = batch.appendChoice(solution);
          if (forcedAction === undefined) break;
          solution.takeAction(forcedAction);
        }
        if (!solution.isDone) rowSolutions.push(solution);
      }
      if (rowSolutions.length === 0) return;
      const [logitParts] = await network.parameters.evaluate((tape) => [
        this.forwardPass(tape, this.tables, batch.choices, batch.batchIndices),
      ]);
      batch.readLogits(logitParts);
      for (let row = 0; row < rowSolutions.length; row++) onChoice(row, rowSolutions[row]);
    }
  }

  /** Advances `solutions` until all are complete or `shouldStop` returns true. */
  async completeSolutions(
    solutions: readonly PartialSolution[],
    selectOption: OptionSelector,
    shouldStop = () => false,
  ): Promise<void> {
    const { batch } = this;
    const advanceSolution = (row: number, solution: PartialSolution) =>
      solution.takeAction(batch.getAction(row, selectOption(batch, row, solution)));
    for (
      let pendingSolutions = solutions;
      pendingSolutions.length > 0 && !shouldStop();
      pendingSolutions = pendingSolutions.filter(({ isDone }) => !isDone)
    )
      await this.step(pendingSolutions, advanceSolution);
  }

  dispose(): void {
    for (const table of Object.values(this.tables)) table.dispose();
  }
}
