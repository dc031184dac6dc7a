import { argmin } from "../core/lists.js";
import type { Random } from "../core/random.js";
import type { Graph } from "../graph/graph.js";
import { Adam } from "../nn/adam.js";
import type { Backend } from "../nn/backend.js";
import type { Model } from "../nn/model-file.js";
import { QNetwork } from "../nn/q-network.js";
import type { TrainingConfig } from "./config.js";
import { computeLoss, type Example, type Transition } from "./examples.js";
import { ReplayBuffer } from "./replay-buffer.js";

const WEIGHT_DECAY = 0.02;
const MAX_GRADIENT_NORM = 2;
const WARM_UP_STEPS = 200;
const INITIAL_BETA = 0.4;
/** The model's weights are a moving average over about this fraction of the steps so far. */
const AVERAGING_FRACTION = 0.05;

type LearnerConfig = Pick<
  TrainingConfig,
  "steps" | "batch" | "rate" | "replay" | "priority" | "discount" | "targetPeriod" | "double"
>;

/**
 * Fits a network to the examples in `replayBuffer`. `model.weights` is updated in place with a moving average of the
 * network's weights, which gives more stable decisions.
 */
export class Learner {
  readonly replayBuffer: ReplayBuffer<Example>;
  readonly optimizer: Adam;
  private readonly network: QNetwork;
  /**
   * A copy of the network that is updated every `targetPeriod` steps, so that the targets of transitions are stable.
   */
  private readonly targetNetwork: QNetwork;

  constructor(
    backend: Backend,
    private readonly model: Pick<Model, "architecture" | "weights">,
    private readonly config: LearnerConfig,
  ) {
    const { architecture, weights } = model;
    this.replayBuffer = new ReplayBuffer(config.replay, config.priority);
    this.optimizer = new Adam(weights.slice(), WEIGHT_DECAY, MAX_GRADIENT_NORM);
    this.network = new QNetwork(backend, architecture, weights);
    this.targetNetwork = new QNetwork(backend, architecture, weights);
  }

  /** Performs one step of gradient descent, and returns the mean loss before the update. */
  async step(random: Random): Promise<number> {
    const { replayBuffer, optimizer, config } = this;
    const progress = optimizer.stepCount / config.steps;
    const samples = replayBuffer.sample(config.batch, INITIAL_BETA + (1 - INITIAL_BETA) * progress, random);
    const examples = samples.map(({ slot }) => replayBuffer.items[slot]);
    const nextValues = await this.computeNextValues(examples);
    let meanLoss = 0;
    const gradient = await this.network.computeGradient(
      examples.map(({ graph }) => graph),
      (values) =>
        examples.map((example, index) => {
          const { loss, gradients } = computeLoss(example, values[index], nextValues.get(example) ?? 0);
          const weight = samples[index].weight / examples.length;
          meanLoss += loss / examples.length;
          if (config.priority > 0) replayBuffer.updatePriority(samples[index].slot, Math.sqrt(2 * loss));
          return gradients.map((valueGradient) => valueGradient * weight);
        }),
    );
    optimizer.step(gradient, config.rate * Math.min((optimizer.stepCount + 1) / WARM_UP_STEPS, 1 - progress));
    this.network.setWeights(optimizer.weights);
    const averagedWeights = this.model.weights;
    const averagingRate = 1 / (1 + AVERAGING_FRACTION * optimizer.stepCount);
    for (let index = 0; index < averagedWeights.length; index++)
      averagedWeights[index] += averagingRate * (optimizer.weights[index] - averagedWeights[index]);
    if (optimizer.stepCount % config.targetPeriod === 0) this.targetNetwork.setWeights(optimizer.weights);
    return meanLoss;
  }

  dispose(): void {
    this.network.dispose();
    this.targetNetwork.dispose();
  }

  /**
   * Returns the discounted next value of each nonterminal transition. In double DQN the online network selects the next
   * action and the target network evaluates it, which avoids maximisation bias.
   */
  private async computeNextValues(examples: readonly Example[]): Promise<Map<Example, number>> {
    const nonterminalExamples = examples.filter(
      (example): example is Example & Transition => "nextGraph" in example && example.nextGraph !== undefined,
    );
    if (nonterminalExamples.length === 0) return new Map();
    const graphs = nonterminalExamples.map(({ nextGraph }) => nextGraph as Graph);
    const targetValues = await this.targetNetwork.evaluate(graphs);
    const selectionValues = this.config.double ? await this.network.evaluate(graphs) : targetValues;
    return new Map(
      nonterminalExamples.map((example, index) => [
        example,
        this.config.discount * example.scaleRatio * targetValues[index][argmin(selectionValues[index])],
      ]),
    );
  }
}
