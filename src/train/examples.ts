import { argmin, sum } from "../core/lists.js";
import type { Graph } from "../graph/graph.js";

/**
 * A training example: the graph of one decision, and a teacher's target. Costs are in units of the decision's cost
 * scale.
 */
export type Example = { readonly graph: Graph } & (ActionCosts | ExpertChoice | Transition);

/** The cost of each action, up to an additive constant. NaN for an action that was not evaluated. */
interface ActionCosts {
  readonly costs: Float32Array;
}

interface ExpertChoice {
  readonly expertAction: number;
}

export interface Transition {
  readonly action: number;
  readonly cost: number;
  /** Undefined at the end of the episode. */
  readonly nextGraph: Graph | undefined;
  /**
   * The next decision's cost scale divided by this decision's, which converts a next value to this decision's units.
   */
  readonly scaleRatio: number;
}

/** Errors above this contribute linearly, so that rare outliers in rollouts do not dominate small cost differences. */
const HUBER_DELTA = 2;
/** The temperature of the softmin policy that is derived from the action values. */
const TEMPERATURE = 0.05;
/**
 * The weights, relative to the Huber loss, of that policy's expected cost and of its cross-entropy with the expert
 * action.
 */
const REGRET_WEIGHT = 0.1;
const IMITATION_WEIGHT = 0.3;
/** The temperature of the softmin that weights each action's error, so that actions valued near the best count most. */
const WEIGHTING_TEMPERATURE = 0.5;
/**
 * The fraction of the error weights that is uniform. Without it, a network could avoid all loss by spreading its values
 * far apart.
 */
const UNIFORM_WEIGHT_FRACTION = 0.3;

export interface LossResult {
  loss: number;
  /** The gradient of the loss with respect to each action value. */
  readonly gradients: Float32Array;
}

/**
 * Returns the loss of the predicted action `values` on `example`, and its gradients.
 * @param nextValue for a transition, the discounted value of the next decision.
 */
export function computeLoss(example: Example, values: Float32Array, nextValue: number): LossResult {
  const result = { loss: 0, gradients: new Float32Array(values.length) };
  if ("action" in example) addHuberLoss(result, example.action, values[example.action] - example.cost - nextValue, 1);
  else if ("costs" in example) addActionCostLoss(result, values, example.costs);
  else {
    const probabilities = softmin(values, TEMPERATURE);
    for (const action of values.keys())
      result.gradients[action] = IMITATION_WEIGHT * (Number(action === example.expertAction) - probabilities[action]);
    result.loss = -IMITATION_WEIGHT * TEMPERATURE * Math.log(probabilities[example.expertAction] + 1e-30);
  }
  return result;
}

function addHuberLoss(result: LossResult, action: number, error: number, weight: number): void {
  const gradient = Math.max(-HUBER_DELTA, Math.min(HUBER_DELTA, error));
  result.gradients[action] += weight * gradient;
  result.loss += weight * gradient * (error - gradient / 2);
}

/**
 * Adds the loss for an `ActionCosts` target. The Huber term keeps the values calibrated, which the tree search
 * requires. The expected-cost term concentrates on errors that change the selected action. Noise in `costs` biases
 * neither.
 */
function addActionCostLoss(result: LossResult, values: Float32Array, costs: Float32Array): void {
  const maskedValues = values.map((value, action) => (Number.isNaN(costs[action]) ? Infinity : value));
  const labeledActions = [...values.keys()].filter((action) => maskedValues[action] < Infinity);
  const weights = softmin(maskedValues, WEIGHTING_TEMPERATURE).map(
    (probability) => (1 - UNIFORM_WEIGHT_FRACTION) * probability + UNIFORM_WEIGHT_FRACTION / labeledActions.length,
  );
  const probabilities = softmin(maskedValues, TEMPERATURE);
  // Only differences between actions are known, so the errors are centred on their weighted mean.
  const meanError = sum(labeledActions, (action) => weights[action] * (values[action] - costs[action]));
  for (const action of labeledActions)
    addHuberLoss(result, action, values[action] - costs[action] - meanError, weights[action]);
  const gradientSum = sum(labeledActions, (action) => result.gradients[action]);
  for (const action of labeledActions) result.gradients[action] -= weights[action] * gradientSum;
  const expectedCost = sum(labeledActions, (action) => probabilities[action] * costs[action]);
  for (const action of labeledActions)
    result.gradients[action] += (REGRET_WEIGHT * probabilities[action] * (expectedCost - costs[action])) / TEMPERATURE;
}

/** Returns the softmax of `-values / temperature`. */
function softmin(values: Float32Array, temperature: number): Float32Array {
  const minValue = values[argmin(values)];
  const exponentials = values.map((value) => Math.exp((minValue - value) / temperature));
  const total = exponentials.reduce((partialSum, exponential) => partialSum + exponential, 0);
  return exponentials.map((exponential) => exponential / total);
}
