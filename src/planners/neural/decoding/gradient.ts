import { mean } from "../../../core/lists.js";
import type { GradientTape } from "../../../nn/gradient-tape.js";
import type { Matrix } from "../../../nn/kernels.js";
import type { Parameters } from "../../../nn/parameters.js";
import type { BatchNormStatistics, PlannerNetwork } from "../../../nn/planning/network.js";
import { countWeights } from "../../../nn/slots.js";
import type { Augmentation, PartialSolution, Solution } from "../contracts.js";
import { DecoderBatch } from "./batch.js";

/**
 * A solution in the augmentation `batchIndex`. A positive `weight` increases its likelihood; a negative one decreases
 * it.
 */
export interface Trajectory extends Omit<Solution, "cost"> {
  readonly batchIndex: number;
  readonly weight: number;
}

export interface GradientResult {
  readonly gradient: Float32Array;
  readonly loss: number;
}

const OPTIONS_PER_PASS = 16_384;

export function addInPlace(target: Float32Array, source: Float32Array): void {
  for (let index = 0; index < source.length; index++) target[index] += source[index];
}

/**
 * Replays `trajectories`, and returns the sum of weight * -log(probability) with its gradient for `parameters`. All
 * actions are known (teacher forcing), so all steps of a trajectory share one decoder pass. An action that is not among
 * the options of its step contributes nothing. The option `optionsPerPass` should be large if `runForward` also runs
 * the encoder.
 * @param runForward returns the logit parts of `batch.choices`, followed by any outputs to pass to `onOutputs`.
 */
export async function computeTrajectoryGradient(
  batch: DecoderBatch,
  trajectories: readonly Trajectory[],
  parameters: Parameters,
  runForward: (tape: GradientTape) => Matrix[],
  { optionsPerPass = OPTIONS_PER_PASS, onOutputs = (_: Float32Array[]) => {} } = {},
): Promise<GradientResult> {
  let gradient: Float32Array | undefined;
  let totalLoss = 0;
  for (let nextIndex = 0; nextIndex < trajectories.length;) {
    const selectedOptions: number[] = [];
    const weights: number[] = [];
    batch.clear();
    while (nextIndex < trajectories.length && batch.choices.optionCount < optionsPerPass) {
      const { batchIndex, start, actions, weight } = trajectories[nextIndex++];
      const solution = batch.createSolution(batchIndex, start);
      for (const action of actions) {
        if (batch.appendChoice(solution) === undefined) {
          const option = batch.findOption(selectedOptions.length, action);
          if (option < 0) batch.removeLastRow();
          else {
            selectedOptions.push(option);
            weights.push(weight);
          }
        }
        solution.takeAction(action);
      }
    }
    if (selectedOptions.length === 0) continue;
    const passGradient = await parameters.computeGradient(runForward, ([logitParts, ...otherOutputs]) => {
      const { loss, gradients } = batch.computeLoss(logitParts, selectedOptions, weights);
      totalLoss += loss;
      onOutputs(otherOutputs);
      return [gradients];
    });
    if (gradient === undefined) gradient = passGradient;
    else addInPlace(gradient, passGradient);
  }
  return { gradient: gradient ?? new Float32Array(countWeights(parameters.slots)), loss: totalLoss };
}

/**
 * Returns the loss of `trajectories` and its gradient for all weights of `network`.
 * @param statistics if set, batch normalization uses the statistics of `augmentations`, and stores them here by name.
 */
export function computeNetworkGradient(
  network: PlannerNetwork,
  augmentations: readonly Augmentation[],
  trajectories: readonly Trajectory[],
  statistics?: Map<string, Float32Array>,
): Promise<GradientResult> {
  const batch = new DecoderBatch(network, augmentations);
  const statisticTensors: BatchNormStatistics | undefined = statistics && new Map();
  const runForward = (tape: GradientTape) => {
    const tables = network.encode(
      tape,
      augmentations.map(({ encoderInput }) => encoderInput),
      statisticTensors,
    );
    return [network.decode(tape, tables, batch.choices), ...(statisticTensors?.values() ?? [])];
  };
  return computeTrajectoryGradient(batch, trajectories, network.parameters, runForward, {
    optionsPerPass: 8 * OPTIONS_PER_PASS,
    onOutputs(outputs) {
      for (const [index, name] of [...(statisticTensors?.keys() ?? [])].entries())
        statistics?.set(name, outputs[index]);
    },
  });
}

export const toTrajectory = ({ batchIndex, start, actions }: PartialSolution, weight: number): Trajectory => ({
  batchIndex,
  start,
  actions,
  weight,
});

/**
 * Returns `solutions` as trajectories weighted by POMO's advantage: the mean cost minus the solution's cost, in
 * standard deviations. Returns none if all costs are equal.
 * @param leaderWeight additional weight for the best solution, because inference keeps only that one (Wang et al.
 * 2024).
 */
export function applySharedBaseline(solutions: readonly PartialSolution[], leaderWeight = 0): Trajectory[] {
  const meanCost = mean(solutions, ({ cost }) => cost);
  const standardDeviation = Math.sqrt(mean(solutions, ({ cost }) => (cost - meanCost) ** 2));
  if (standardDeviation <= 1e-9 * meanCost) return [];
  const minCost = Math.min(...solutions.map(({ cost }) => cost));
  const getLeaderIndicator = ({ cost }: PartialSolution) => +(cost <= minCost + 1e-9);
  const leaderFraction = mean(solutions, getLeaderIndicator);
  const computeAdvantage = (solution: PartialSolution) =>
    (meanCost - solution.cost) / standardDeviation +
    (leaderWeight * (getLeaderIndicator(solution) / leaderFraction - 1)) / solutions.length;
  return solutions.map((solution) => toTrajectory(solution, computeAdvantage(solution) / solutions.length));
}
