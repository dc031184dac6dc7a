import { ChoiceBatch, getNodeCount } from "../../../graph/choices.js";
import type { GradientTape } from "../../../nn/gradient-tape.js";
import type { Matrix } from "../../../nn/kernels.js";
import { DESIGNS, LOGIT_PART_COUNT } from "../../../nn/planning/architecture.js";
import type { DecoderTables, PlannerNetwork } from "../../../nn/planning/network.js";
import type { Augmentation, PartialSolution } from "../contracts.js";

/** A forward pass of the decoder over `choices`. Row r belongs to the augmentation `batchIndices[r]`. */
export type DecoderPass = (
  tape: GradientTape,
  tables: DecoderTables,
  choices: ChoiceBatch,
  batchIndices: readonly number[],
) => Matrix;

/** A batch of augmentations, in the row order of the encoder's tables, with the pending choices of their solutions. */
export class DecoderBatch {
  readonly choices: ChoiceBatch;
  /** The augmentation index of each row of `choices`. */
  readonly batchIndices: number[] = [];
  /** For each option, its logit after `readLogits`, and its probability after `normalizeRow`. */
  scores = new Float64Array(0);
  /** The index of each augmentation's first node in the first and in the last node set. */
  readonly firstSetOffsets = [0];
  readonly lastSetOffsets = [0];
  private readonly logitClip: number | undefined;

  constructor(
    readonly network: PlannerNetwork,
    readonly augmentations: readonly Augmentation[],
  ) {
    const { layout, design } = network.architecture;
    this.choices = new ChoiceBatch(layout);
    this.logitClip = DESIGNS[design].logitClip;
    for (const [batchIndex, augmentation] of augmentations.entries()) {
      const isEncoded = DESIGNS[design].nodeSetCount > 0;
      this.firstSetOffsets.push(
        isEncoded ? this.firstSetOffsets[batchIndex] + getNodeCount(augmentation.encoderInput[0]) : 0,
      );
      this.lastSetOffsets.push(
        isEncoded
          ? this.lastSetOffsets[batchIndex] +
              getNodeCount(augmentation.encoderInput[augmentation.encoderInput.length - 1])
          : 0,
      );
    }
  }

  createSolution(batchIndex: number, start: number): PartialSolution {
    const solution = this.augmentations[batchIndex].createSolution(start);
    solution.batchIndex = batchIndex;
    return solution;
  }

  clear(): void {
    this.choices.clear();
    this.batchIndices.length = 0;
  }

  /**
   * Appends the next choice of `solution` as a row. If it has only one option, appends nothing and returns that action.
   */
  appendChoice(solution: PartialSolution): number | undefined {
    const { choices } = this;
    const { batchIndex } = solution;
    const firstOption = choices.optionCount;
    choices.firstSetOffset = this.firstSetOffsets[batchIndex];
    choices.lastSetOffset = this.lastSetOffsets[batchIndex];
    solution.appendOptions(choices);
    if (choices.optionCount - firstOption > 1) {
      this.batchIndices.push(batchIndex);
      return undefined;
    }
    choices.removeLastRow();
    return choices.optionNodes[firstOption] - choices.firstSetOffset;
  }

  removeLastRow(): void {
    this.choices.removeLastRow();
    this.batchIndices.pop();
  }

  getAction(row: number, option: number): number {
    return this.choices.optionNodes[option] - this.firstSetOffsets[this.batchIndices[row]];
  }

  /** Returns the index of the option of `row` for `action`, or -1. */
  findOption(row: number, action: number): number {
    const { rowOffsets } = this.choices;
    for (let option = rowOffsets[row]; option < rowOffsets[row + 1]; option++)
      if (this.getAction(row, option) === action) return option;
    return -1;
  }

  /**
   * Sums the decoder's `logitParts` into `scores`. Clipping preserves their order, so it is deferred to `normalizeRow`.
   */
  readLogits(logitParts: Float32Array): void {
    const { optionCount } = this.choices;
    const { logitScale } = this.network;
    if (this.scores.length < optionCount) this.scores = new Float64Array(2 * optionCount);
    const { scores } = this;
    for (let option = 0, offset = 0; option < optionCount; option++, offset += LOGIT_PART_COUNT)
      scores[option] =
        logitScale * (logitParts[offset] + logitParts[offset + 1] + logitParts[offset + 2] + logitParts[offset + 3]);
  }

  /** Returns the option of `row` with the highest score. */
  findBestOption(row: number): number {
    const { scores, choices } = this;
    let bestOption = choices.rowOffsets[row];
    for (let option = bestOption + 1, end = choices.rowOffsets[row + 1]; option < end; option++)
      if (scores[option] > scores[bestOption]) bestOption = option;
    return bestOption;
  }

  /** Converts the logits of `row` to probabilities in place; each is raised to `exponent` before normalization. */
  normalizeRow(row: number, exponent = 1): void {
    const { scores, logitClip } = this;
    const [firstOption, end] = [this.choices.rowOffsets[row], this.choices.rowOffsets[row + 1]];
    if (logitClip !== undefined)
      for (let option = firstOption; option < end; option++) scores[option] = logitClip * Math.tanh(scores[option]);
    const maxScore = scores[this.findBestOption(row)];
    let total = 0;
    for (let option = firstOption; option < end; option++) {
      const shiftedScore = exponent * (scores[option] - maxScore);
      scores[option] = shiftedScore < -30 ? 1e-13 : Math.exp(shiftedScore);
      total += scores[option];
    }
    for (let option = firstOption; option < end; option++) scores[option] /= total;
  }

  /**
   * Returns the first option of `row` whose cumulative score reaches `threshold` (0 to the sum of the row's scores).
   */
  sampleOption(row: number, threshold: number): number {
    const { scores, choices } = this;
    let option = choices.rowOffsets[row];
    for (
      let remainder = threshold - scores[option], lastOption = choices.rowOffsets[row + 1] - 1;
      remainder > 0 && option < lastOption;
    )
      remainder -= scores[++option];
    return option;
  }

  /**
   * Returns the loss, which is the sum over rows of weight * -log(probability of the selected option), and its gradient
   * for each element of `logitParts`.
   */
  computeLoss(logitParts: Float32Array, selectedOptions: readonly number[], weights: readonly number[]) {
    const { logitClip, choices, network } = this;
    this.readLogits(logitParts);
    const { scores } = this;
    const clipDerivatives =
      logitClip && scores.slice(0, choices.optionCount).map((logit) => logitClip * (1 - Math.tanh(logit) ** 2));
    const gradients = new Float32Array(logitParts.length);
    let loss = 0;
    for (let row = 0; row < choices.rowCount; row++) {
      this.normalizeRow(row);
      loss -= weights[row] * Math.log(scores[selectedOptions[row]]);
      for (let option = choices.rowOffsets[row]; option < choices.rowOffsets[row + 1]; option++) {
        const error = scores[option] - (option === selectedOptions[row] ? 1 : 0);
        const gradient = error * weights[row] * network.logitScale * (clipDerivatives ? clipDerivatives[option] : 1);
        const offset = LOGIT_PART_COUNT * option;
        gradients[offset] = gradients[offset + 1] = gradients[offset + 2] = gradients[offset + 3] = gradient;
      }
    }
    return { loss, gradients };
  }
}
