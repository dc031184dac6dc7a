import type { Random } from "../../core/random.js";
import type { ChoiceBatch, EncoderInput } from "../../graph/choices.js";
import type { ChoiceTensors } from "../../nn/planning/network.js";
import type { TensorStore } from "../../nn/webgpu/tensor-store.js";

/** The `start` value that forces no first action: the network selects it, or the problem's default order applies. */
export const FREE_START = -1;

/** A complete solution as plain data. It can be replayed in any augmentation of its instance. */
export interface Solution {
  readonly start: number;
  /** Each action is a node index in the encoder input's first node set. */
  readonly actions: readonly number[];
  readonly cost: number;
}

/** A solution that is constructed one action at a time. */
export abstract class PartialSolution implements Solution {
  /** The index of its augmentation in the decoder batch. */
  batchIndex = 0;
  /** The log-probability of `actions`, if the decoding method tracks it. */
  logLikelihood = 0;
  actions: number[] = [];
  cost = 0;
  isDone = false;

  constructor(readonly start: number) {}

  /** Appends one row with at least one option to `choices`. */
  abstract appendOptions(choices: ChoiceBatch): void;

  /** Records and applies `action`, which may be any feasible action, even one that `appendOptions` omits. */
  takeAction(action: number): void {
    this.actions.push(action);
    this.applyAction(action);
  }

  clone(): PartialSolution {
    const copy = this.cloneState();
    copy.batchIndex = this.batchIndex;
    copy.logLikelihood = this.logLikelihood;
    copy.actions = this.actions.slice();
    copy.cost = this.cost;
    copy.isDone = this.isDone;
    return copy;
  }

  protected abstract applyAction(action: number): void;
  /** Returns a copy of the subclass's state; `clone` copies the fields of this class. */
  protected abstract cloneState(): PartialSolution;
}

/** An instance as network input. The augmentations of an instance differ by a symmetry that preserves all costs. */
export interface Augmentation {
  readonly encoderInput: EncoderInput;
  createSolution(start: number): PartialSolution;
  /** Present if the problem's rules also exist on a GPU. `augmentations` must all be of this one's type. */
  createDeviceEnvironment?(store: TensorStore, augmentations: readonly Augmentation[]): DeviceEnvironment;
}

/** A rollout that is yet to run: the index of its augmentation in the decoder batch, and its `Solution.start`. */
export interface RolloutStart {
  readonly batchIndex: number;
  readonly start: number;
}

/** The rules of `PartialSolution` for a batch of augmentations, as GPU kernels. No method reads anything back. */
export interface DeviceEnvironment {
  /** Of one choice. */
  readonly maxOptionCount: number;
  /** No rollout has more actions than `maxStepCount`, and one of a trained network no more than `typicalStepCount`. */
  readonly maxStepCount: number;
  readonly typicalStepCount: number;
  start(starts: readonly RolloutStart[]): DeviceRollouts;
  dispose(): void;
}

export interface DeviceRollouts extends Disposable {
  /** For each rollout, the number of its options, which is 0 once it is complete. */
  readonly optionCounts: GPUBuffer;
  /** For each rollout, its cost as a float32, or 3e38 until it is complete. */
  readonly costs: GPUBuffer;
  /** Fills `choices`, given its `pattern.rowOffsets`. */
  writeChoices(choices: ChoiceTensors): void;
  /** Applies to each incomplete rollout its entry of `selectedNodes`, a row of the decoder's tables. */
  applySelection(selectedNodes: GPUBuffer): void;
}

export interface Instance {
  /** The number of POMO starts; `start` ranges from 0 to `startCount` - 1. */
  readonly startCount: number;
  /** The maximum number of augmentations to decode. */
  readonly augmentationCount: number;
  createAugmentation(index: number): Augmentation;
}

/** An instance that can convert a `Plan` (plain data) to the actions that construct it, for imitation learning. */
export interface ImitationInstance<Plan> extends Instance {
  createDemonstration(plan: Plan, augmentationIndex: number, random: Random): Omit<Solution, "cost">;
}
