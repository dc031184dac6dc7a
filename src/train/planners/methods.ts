import { mean, range } from "../../core/lists.js";
import type { Random } from "../../core/random.js";
import type { Critic } from "../../nn/planning/critic.js";
import type { PlannerNetwork } from "../../nn/planning/network.js";
import {
  type Augmentation,
  FREE_START,
  type ImitationInstance,
  type PartialSolution,
} from "../../planners/neural/contracts.js";
import {
  createSampler,
  Decoder,
  type OptionSelector,
  selectGreedyOption,
} from "../../planners/neural/decoding/decoder.js";
import { applySharedBaseline, type Trajectory, toTrajectory } from "../../planners/neural/decoding/gradient.js";
import type { TrainingMethod } from "../options.js";
import type { PlannerTrainingConfig } from "./config.js";
import type { Label } from "./dataset.js";

/** One augmentation of one instance. */
export interface TrainingSample {
  readonly instance: ImitationInstance<Label>;
  readonly augmentationIndex: number;
  readonly augmentation: Augmentation;
  readonly label: Label | undefined;
}

export interface TrainingContext {
  readonly config: PlannerTrainingConfig;
  readonly network: PlannerNetwork;
  readonly random: Random;
  /** For `rollout`: the frozen baseline network, or during warm-up the moving average of the costs. */
  readonly baseline: PlannerNetwork | number | undefined;
  readonly critic: Critic | undefined;
}

export interface TrajectoryBatch {
  readonly trajectories: readonly Trajectory[];
  /** The mean cost of the sampled plans. Undefined for imitation. */
  readonly meanCost?: number;
  readonly criticGradient?: Float32Array;
}

/** Returns, for each sample, one complete solution per start that `getStarts` returns. */
export async function runRollouts(
  network: PlannerNetwork,
  samples: readonly TrainingSample[],
  getStarts: (sample: TrainingSample) => readonly number[],
  selectAction: OptionSelector,
): Promise<PartialSolution[][]> {
  const decoder = new Decoder(
    network,
    samples.map(({ augmentation }) => augmentation),
  );
  const solutions = samples.map((sample, batchIndex) =>
    getStarts(sample).map((start) => decoder.batch.createSolution(batchIndex, start)),
  );
  await decoder.completeSolutions(solutions.flat(), selectAction);
  decoder.dispose();
  return solutions;
}

const getFreeStart = () => [FREE_START];
const getCost = ({ cost }: PartialSolution) => cost;

/** Returns REINFORCE trajectories for one sampled plan per sample, each weighted by its baseline minus its cost. */
async function runReinforce(
  { network, random }: TrainingContext,
  samples: readonly TrainingSample[],
  computeBaselines: (costs: number[]) => Promise<readonly number[]>,
): Promise<TrajectoryBatch> {
  const sampledSolutions = (
    await runRollouts(
      network,
      samples,
      getFreeStart,
      createSampler(() => random),
    )
  ).flat();
  const baselines = await computeBaselines(sampledSolutions.map(getCost));
  return {
    trajectories: sampledSolutions.map((solution, batchIndex) =>
      toTrajectory(solution, baselines[batchIndex] - solution.cost),
    ),
    meanCost: mean(sampledSolutions, getCost),
  };
}

export const METHODS_BY_NAME: Readonly<
  Record<TrainingMethod, (context: TrainingContext, samples: readonly TrainingSample[]) => Promise<TrajectoryBatch>>
> = {
  async imitation({ random }, samples) {
    const trajectories = samples.map(({ instance, augmentationIndex, label }, batchIndex) => {
      const { start, actions } = instance.createDemonstration(label as Label, augmentationIndex, random);
      return { batchIndex, start, actions, weight: 1 / actions.length };
    });
    return { trajectories };
  },

  async pomo({ config, network, random }, samples) {
    const getStarts = ({ instance: { startCount } }: TrainingSample) => {
      const firstStart = random.below(startCount);
      return range(config.rollouts).map(
        (rolloutIndex) => (firstStart + Math.floor((rolloutIndex * startCount) / config.rollouts)) % startCount,
      );
    };
    const sampledSolutions = await runRollouts(
      network,
      samples,
      getStarts,
      createSampler(() => random),
    );
    const trajectories = sampledSolutions.flatMap((solutions) => applySharedBaseline(solutions, config.leader));
    return { trajectories, meanCost: mean(sampledSolutions.flat(), getCost) };
  },

  rollout(context, samples) {
    const { baseline } = context;
    return runReinforce(context, samples, async (costs) =>
      typeof baseline === "object"
        ? (await runRollouts(baseline, samples, getFreeStart, selectGreedyOption)).flat().map(getCost)
        : costs.map(() => baseline ?? mean(costs, (cost) => cost)),
    );
  },

  async critic(context, samples) {
    let criticGradient: Float32Array | undefined;
    const trajectoryBatch = await runReinforce(context, samples, async (costs) => {
      const { estimates, gradient } = await (context.critic as Critic).computeGradient(
        samples.map(({ augmentation }) => augmentation.encoderInput),
        costs,
      );
      criticGradient = gradient;
      return estimates;
    });
    return { ...trajectoryBatch, criticGradient };
  },
};
