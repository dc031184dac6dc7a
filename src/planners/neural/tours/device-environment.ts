import type { Matrix, Vector } from "../../../nn/kernels.js";
import type { ChoiceTensors } from "../../../nn/planning/network.js";
import type { Bindings, Dispatch } from "../../../nn/webgpu/shader.js";
import type { TensorStore } from "../../../nn/webgpu/tensor-store.js";
import type { DeviceEnvironment, DeviceRollouts, RolloutStart } from "../contracts.js";
import { LOCAL_TOUR_LAYOUT, PLAIN_TOUR_LAYOUT, type TourAugmentation } from "./augmentation.js";
import { packConstants } from "./device-constants.js";
import {
  APPLY_ACTION,
  createOptionLister,
  createRuleDeclarations,
  FEATURE_FUNCTIONS,
  ROLLOUT_WORD_COUNT,
  toFixedPoint,
} from "./device-rules.js";

const NO_NODE = 0xffffffff;
const LOAD_ROLLOUT = "rolloutIndex = index; rollout = rollouts[index];";
const STORE_ROLLOUT =
  "rollouts[index] = rollout; optionCounts[index] = listOptions(); costs[index] = select(3e38, rollout.cost, rollout.unvisitedCount == 0);";

/** TSP or CVRP instances, all for one network, whose rollouts run on a GPU. */
export class TourDeviceEnvironment implements DeviceEnvironment {
  readonly maxOptionCount: number;
  readonly maxStepCount: number;
  readonly typicalStepCount: number;
  private readonly constants: GPUBuffer;

  constructor(
    private readonly store: TensorStore,
    private readonly augmentations: readonly TourAugmentation[],
  ) {
    const problems = augmentations.map(({ context }) => context.problemData);
    const { isCycle } = augmentations[0].context;
    this.maxOptionCount = Math.max(...problems.map(({ geometry }) => geometry.nodeCount));
    this.maxStepCount = (isCycle ? 1 : 2) * this.maxOptionCount;
    const typicalTripCount = Math.max(...problems.map(({ totalDemand }) => Math.ceil(1.5 * totalDemand) + 4));
    this.typicalStepCount = Math.min(this.maxStepCount, this.maxOptionCount + typicalTripCount);
    this.constants = store.device.upload(packConstants(augmentations));
  }

  start(starts: readonly RolloutStart[]): DeviceRollouts {
    const { store, augmentations } = this;
    const { device } = store;
    const { isCycle, isLocal, problemData } = augmentations[0].context;
    const layout = isLocal ? LOCAL_TOUR_LAYOUT : PLAIN_TOUR_LAYOUT;
    const rolloutCount = starts.length;
    const maskWidth = Math.ceil(this.maxOptionCount / 32);
    const [maxLoadHigh, maxLoadLow] = toFixedPoint(problemData.maxLoad);

    const initialWords = new Uint32Array(ROLLOUT_WORD_COUNT * rolloutCount);
    for (const [index, { batchIndex, start }] of starts.entries()) {
      const [firstNode = NO_NODE, secondNode = NO_NODE] = augmentations[batchIndex].context.getForcedNodes(start);
      const endOffset = ROLLOUT_WORD_COUNT * (index + 1);
      initialWords[endOffset - ROLLOUT_WORD_COUNT] = batchIndex;
      initialWords[endOffset - 2] = firstNode;
      initialWords[endOffset - 1] = secondNode;
    }
    const state = {
      rollouts: ["Rollout", device.upload(initialWords)],
      visitedMasks: ["u32", device.allocate(rolloutCount * maskWidth)],
    } as const;
    const [optionCounts, costs] = [device.allocate(rolloutCount), device.allocate(rolloutCount)];
    const ruleDeclarations = createRuleDeclarations(isCycle, isLocal);
    const runKernel = ({ inputs, outputs, declarations, ...dispatch }: Dispatch) =>
      device.dispatch({
        ...dispatch,
        inputs: { ...inputs, constants: ["u32", this.constants] },
        outputs: { ...outputs, ...state },
        integers: { maskWidth, maxLoadHigh, maxLoadLow },
        declarations: ruleDeclarations + declarations,
      });
    const runTransition = (inputs: Bindings, statements: string) =>
      runKernel({
        inputs,
        outputs: { optionCounts: ["u32", optionCounts], costs: ["f32", costs] },
        declarations: APPLY_ACTION + createOptionLister(""),
        threadCount: rolloutCount,
        body: `${LOAD_ROLLOUT} ${statements} ${STORE_ROLLOUT}`,
      });
    const bindOutput = (type: string, tensor: Matrix | Vector) => [type, store.getBuffer(tensor)] as const;

    runTransition(
      {},
      `for (var word = 0u; word < maskWidth; word++) { visitedMasks[index * maskWidth + word] = 0; }
      rollout.currentNode = select(0u, NO_NODE, IS_CYCLE);
      rollout.unvisitedCount = nodeCount() - u32(!IS_CYCLE);
      rollout.remainingDemand = bitcast<f32>(totalDemand());
      if (rollout.firstForcedNode != NO_NODE) { applyAction(rollout.firstForcedNode); }
      if (rollout.secondForcedNode != NO_NODE) { applyAction(rollout.secondForcedNode); }`,
    );

    return {
      optionCounts,
      costs,

      writeChoices({ pattern, currentNodes, anchorNodes, hasCurrentNode, states, features }: ChoiceTensors) {
        const rowOffsets = bindOutput("u32", pattern.rowOffsets);
        const optionBindings = {
          optionRows: bindOutput("u32", pattern.rowIndices),
          optionNodes: bindOutput("u32", pattern.tableIndices as Vector),
        };
        runKernel({
          inputs: { rowOffsets },
          outputs: optionBindings,
          declarations: createOptionLister(
            "optionRows[rowOffsets[rolloutIndex] + count] = rolloutIndex; optionNodes[rowOffsets[rolloutIndex] + count] = firstTableRow() + node;",
          ),
          ...store.getThreads(states, 1),
          body: `${LOAD_ROLLOUT} _ = listOptions();`,
        });
        runKernel({
          outputs: {
            currentNodes: bindOutput("u32", currentNodes),
            anchorNodes: bindOutput("u32", anchorNodes),
            hasCurrentNode: bindOutput("f32", hasCurrentNode as Vector),
            states: bindOutput("f32", states),
          },
          declarations: FEATURE_FUNCTIONS,
          ...store.getThreads(states, 1),
          body: `${LOAD_ROLLOUT}
            currentNodes[index] = firstTableRow() + getCurrentNode();
            anchorNodes[index] = firstTableRow() + select(0u, rollout.anchorNode, IS_LOCAL || IS_CYCLE);
            hasCurrentNode[index] = f32(rollout.currentNode != NO_NODE);
            var values = getStateFeatures();
            for (var column = 0u; column < ${layout.state}; column++) { states[index * ${layout.state} + column] = values[column]; }`,
        });
        if (!isLocal) return;
        runKernel({
          inputs: { rowOffsets, ...optionBindings },
          outputs: { features: bindOutput(`array<f32, ${layout.option}>`, features as Matrix) },
          declarations: FEATURE_FUNCTIONS,
          ...store.getThreads(pattern.rowIndices, 1),
          body: `rolloutIndex = optionRows[index]; rollout = rollouts[rolloutIndex];
            features[index] = getOptionFeatures(optionNodes[index] - firstTableRow(), index - rowOffsets[rolloutIndex]);`,
        });
      },

      applySelection: (selectedNodes) =>
        runTransition(
          { selectedNodes: ["u32", selectedNodes] },
          "if (rollout.unvisitedCount == 0) { return; } applyAction(selectedNodes[index] - firstTableRow());",
        ),

      [Symbol.dispose]() {
        for (const buffer of [state.rollouts[1], state.visitedMasks[1], optionCounts, costs]) device.release(buffer);
      },
    };
  }

  dispose(): void {
    this.store.device.release(this.constants);
  }
}
