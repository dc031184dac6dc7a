import type { CurvePoint } from "./options.js";

/** The progress of a training run, apart from its weights and optimiser moments. */
export interface TrainingState {
  step: number;
  exampleCount: number;
  curve: CurvePoint[];
  /** Q-networks: the completed generations of the rollout rule's evolution strategy. */
  generation: number;
  /** Q-networks: the dataset index of the next training scenario. */
  nextScenarioIndex: number;
  /** Planners with the method `rollout`: the moving average of the loss, which is the baseline of the first period. */
  meanLoss?: number;
  /** Planners with the method `rollout`: the held-out costs of the frozen baseline network, after the first period. */
  frozenCosts?: number[];
}

/** The JSON in a checkpoint's metadata. Its keys are part of the format, and must not be renamed. */
interface StoredTrainingState {
  readonly step: number;
  readonly examples: number;
  readonly curve: CurvePoint[];
  readonly generation?: number;
  readonly nextDay?: number;
  readonly average?: number;
  readonly frozenCosts?: number[];
}

export function createTrainingState(): TrainingState {
  return { step: 0, exampleCount: 0, curve: [], generation: 0, nextScenarioIndex: 0 };
}

export function serializeTrainingState(state: TrainingState): string {
  const storedState: StoredTrainingState = {
    step: state.step,
    examples: state.exampleCount,
    curve: state.curve,
    generation: state.generation,
    nextDay: state.nextScenarioIndex,
    average: state.meanLoss,
    frozenCosts: state.frozenCosts,
  };
  return JSON.stringify(storedState);
}

export function parseTrainingState(json: string): TrainingState {
  const storedState: StoredTrainingState = JSON.parse(json);
  return {
    step: storedState.step,
    exampleCount: storedState.examples,
    curve: storedState.curve,
    generation: storedState.generation ?? 0,
    nextScenarioIndex: storedState.nextDay ?? 0,
    meanLoss: storedState.average,
    frozenCosts: storedState.frozenCosts,
  };
}
