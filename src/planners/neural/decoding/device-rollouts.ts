import { range } from "../../../core/lists.js";
import type { Matrix, Vector } from "../../../nn/kernels.js";
import { DESIGNS } from "../../../nn/planning/architecture.js";
import type { AttentionNetwork } from "../../../nn/planning/attention-network.js";
import type { ChoiceTensors } from "../../../nn/planning/network.js";
import { WORKGROUP_SIZE } from "../../../nn/webgpu/shader.js";
import type { TensorStore } from "../../../nn/webgpu/tensor-store.js";
import type { DeviceEnvironment, DeviceRollouts, PartialSolution, RolloutStart } from "../contracts.js";
import type { Decoder } from "./decoder.js";

/** Limits each per-option tensor of a pass. A step has about five of them. */
const MAX_OPTION_TENSOR_BYTES = 2 ** 29;
/** A record is a group's best rollout: its index, its cost, whether any rollout is unfinished, and then its actions. */
const RECORD_HEADER_LENGTH = 3;

/** The relative float32 error of a cost. Within it the earlier rollout wins, as it does on the host for equal costs. */
const COST_TOLERANCE = 1e-6;

/** The rollouts of one instance. With a `seed` they sample their options, and otherwise they are greedy. */
export interface RolloutGroup {
  readonly starts: readonly RolloutStart[];
  readonly seed?: number;
}

/** The buffers that hold how many rows and options a step has. The host never reads them. */
interface ActiveCounts {
  readonly rows: GPUBuffer;
  readonly options: GPUBuffer;
}

/** Runs whole rollouts on a GPU, with one read-back for a batch. */
export class DeviceDecoder {
  private readonly network: AttentionNetwork;

  constructor(
    private readonly store: TensorStore,
    private readonly decoder: Decoder,
    private readonly environment: DeviceEnvironment,
  ) {
    this.network = decoder.network as AttentionNetwork;
  }

  /**
   * Returns the cheapest solution of each group. It is replayed under the host's rules, which also give its cost.
   * A second read-back is needed only if a rollout is longer than `typicalStepCount`.
   */
  async findBestSolutions(groups: readonly RolloutGroup[]): Promise<PartialSolution[]> {
    const { environment, decoder } = this;
    let records = await this.runGroups(groups, environment.typicalStepCount);
    if (records.some(([, , isUnfinished]) => isUnfinished))
      records = await this.runGroups(groups, environment.maxStepCount);
    const starts = groups.flatMap((group) => group.starts);
    return records.map((record) => {
      const { batchIndex, start } = starts[record[0]];
      const solution = decoder.batch.createSolution(batchIndex, start);
      for (const node of record.subarray(RECORD_HEADER_LENGTH))
        if (!solution.isDone) solution.takeAction(node - decoder.batch.firstSetOffsets[batchIndex]);
      return solution;
    });
  }

  dispose(): void {
    this.environment.dispose();
  }

  /** Returns a record for each group. Rollouts that exceed the device's buffers run in consecutive passes. */
  private async runGroups(groups: readonly RolloutGroup[], stepCount: number): Promise<Uint32Array[]> {
    const { device } = this.store;
    const { layout, width, headCount } = this.network.architecture;
    const optionWidth = layout.option > 0 ? Math.max(layout.option, 4 * headCount) : headCount;
    const rolloutBytes = 4 * Math.max(this.environment.maxOptionCount * optionWidth, width, stepCount);
    const maxPassLength = Math.floor(Math.min(MAX_OPTION_TENSOR_BYTES, device.maxBufferBytes) / rolloutBytes);

    const starts = groups.flatMap((group) => group.starts);
    const groupOffsets = new Uint32Array(groups.length + 1);
    const seeds = new Uint32Array(starts.length);
    const recordLength = RECORD_HEADER_LENGTH + stepCount;
    const initialRecords = new Float32Array(groups.length * recordLength);
    for (const [groupIndex, group] of groups.entries()) {
      for (let index = 0; index < group.starts.length; index++)
        seeds[groupOffsets[groupIndex] + index] = (group.seed ?? 0) + Math.imul(index, 0x9e3779b9);
      groupOffsets[groupIndex + 1] = groupOffsets[groupIndex] + group.starts.length;
      initialRecords[groupIndex * recordLength + 1] = 2e38;
    }
    using buffers = new DisposableStack();
    const [offsetBuffer, seedBuffer, records] = [groupOffsets, seeds, initialRecords].map((values) =>
      buffers.adopt(device.upload(values), (buffer) => device.release(buffer)),
    );
    const passLength = Math.ceil(starts.length / Math.ceil(starts.length / maxPassLength));
    for (let firstRollout = 0; firstRollout < starts.length; firstRollout += passLength) {
      const passStarts = starts.slice(firstRollout, firstRollout + passLength);
      const rolloutCount = passStarts.length;
      using rollouts = this.environment.start(passStarts);
      using passBuffers = new DisposableStack();
      const [actions, selectedNodes, rows, options] = [rolloutCount * stepCount, rolloutCount, 1, 1].map((wordCount) =>
        passBuffers.adopt(device.allocate(wordCount), (buffer) => device.release(buffer)),
      );
      for (let step = 0; step < stepCount; step++)
        this.network.parameters.runForward((tape) => {
          const choices = this.createChoices(rollouts, rolloutCount, { rows, options });
          const logitParts = this.network.decodeTensors(tape, this.decoder.tables, choices);
          const outputs = { actions, selectedNodes, seeds: groups[0].seed === undefined ? undefined : seedBuffer };
          this.selectOptions(choices, logitParts, outputs, { step, firstRollout, rolloutCount });
          rollouts.applySelection(selectedNodes);
        });
      device.dispatch({
        inputs: { groupOffsets: ["u32", offsetBuffer], costs: ["f32", rollouts.costs], actions: ["u32", actions] },
        outputs: { records: ["u32", records] },
        integers: { firstRollout, rolloutCount, stepCount },
        threadCount: groups.length,
        body: `
          let record = index * (${RECORD_HEADER_LENGTH} + stepCount);
          var bestCost = bitcast<f32>(records[record + 1]);
          var best = rolloutCount;
          for (var k = max(groupOffsets[index], firstRollout); k < min(groupOffsets[index + 1], firstRollout + rolloutCount); k++) {
            let cost = costs[k - firstRollout];
            if (cost > 2e38) { records[record + 2] = 1; }
            if (cost < bestCost * ${1 - COST_TOLERANCE}) { bestCost = cost; best = k - firstRollout; }
          }
          if (best == rolloutCount) { return; }
          records[record] = firstRollout + best;
          records[record + 1] = bitcast<u32>(bestCost);
          for (var step = 0u; step < stepCount; step++) { records[record + ${RECORD_HEADER_LENGTH} + step] = actions[step * rolloutCount + best]; }`,
      });
    }
    const words = new Uint32Array(await device.read(records, initialRecords.length));
    return range(groups.length).map((index) => words.subarray(index * recordLength, (index + 1) * recordLength));
  }

  /** Returns the pending choice of each rollout. Per-option tensors have room for the worst case, and are filled from the front. */
  private createChoices(rollouts: DeviceRollouts, rolloutCount: number, counts: ActiveCounts): ChoiceTensors {
    const { store } = this;
    const { layout } = this.network.architecture;
    const optionCapacity = rolloutCount * this.environment.maxOptionCount;
    const createIndices = (length: number, count: GPUBuffer) => store.createTensor<Vector>([length], "int32", count);
    const choices = {
      pattern: {
        rowOffsets: createIndices(rolloutCount + 1, counts.rows),
        rowIndices: createIndices(optionCapacity, counts.options),
        tableIndices: createIndices(optionCapacity, counts.options),
      },
      currentNodes: createIndices(rolloutCount, counts.rows),
      anchorNodes: createIndices(rolloutCount, counts.rows),
      hasCurrentNode: store.createTensor<Vector>([rolloutCount], "float32", counts.rows),
      states: store.createTensor<Matrix>([rolloutCount, layout.state], "float32", counts.rows),
      features:
        layout.option > 0
          ? store.createTensor<Matrix>([optionCapacity, layout.option], "float32", counts.options)
          : undefined,
    };
    // A prefix sum. Once all rollouts are complete the row count is 0, so the remaining steps cost only their dispatches.
    store.device.dispatch({
      inputs: { optionCounts: ["u32", rollouts.optionCounts] },
      outputs: {
        rowOffsets: ["u32", store.getBuffer(choices.pattern.rowOffsets)],
        activeRows: ["u32", counts.rows],
        activeOptions: ["u32", counts.options],
      },
      integers: { rolloutCount, sliceLength: Math.ceil(rolloutCount / WORKGROUP_SIZE) },
      declarations: `var<workgroup> sliceTotals: array<u32, ${WORKGROUP_SIZE}>;`,
      isCooperative: true,
      threadCount: WORKGROUP_SIZE,
      body: `
        let end = min(rolloutCount, (index + 1) * sliceLength);
        var sliceTotal = 0u;
        for (var row = index * sliceLength; row < end; row++) { sliceTotal += optionCounts[row]; }
        sliceTotals[index] = sliceTotal;
        workgroupBarrier();
        var offset = 0u;
        for (var slice = 0u; slice < index; slice++) { offset += sliceTotals[slice]; }
        for (var row = index * sliceLength; row < end; row++) { rowOffsets[row] = offset; offset += optionCounts[row]; }
        if (index == ${WORKGROUP_SIZE - 1}) {
          rowOffsets[rolloutCount] = offset;
          activeOptions[0] = offset;
          activeRows[0] = select(rolloutCount, 0u, offset == 0);
        }`,
    });
    rollouts.writeChoices(choices);
    return choices;
  }

  /** Takes the option with the highest logit. With `seeds`, Gumbel noise makes that a sample of the softmax. */
  private selectOptions(
    { pattern, states }: ChoiceTensors,
    logitParts: Matrix,
    { actions, selectedNodes, seeds }: { actions: GPUBuffer; selectedNodes: GPUBuffer; seeds?: GPUBuffer },
    integers: { step: number; firstRollout: number; rolloutCount: number },
  ): void {
    const { store, network } = this;
    const { logitClip } = DESIGNS[network.architecture.design];
    const addNoise = `
      ${logitClip === undefined ? "" : `logit = ${logitClip} * tanh(clamp(logit, -15, 15));`}
      randomState = hash(randomState);
      logit -= log(-log((f32(randomState >> 9) + 0.5) * 0x1p-23));`;
    store.device.dispatch({
      inputs: {
        logitParts: ["vec4f", store.getBuffer(logitParts)],
        rowOffsets: ["u32", store.getBuffer(pattern.rowOffsets)],
        optionNodes: ["u32", store.getBuffer(pattern.tableIndices as Vector)],
        ...(seeds && { seeds: ["u32", seeds] }),
      },
      outputs: { actions: ["u32", actions], selectedNodes: ["u32", selectedNodes] },
      integers,
      floats: { logitScale: network.logitScale },
      declarations: `fn hash(value: u32) -> u32 {
        var mixed = value + 0x9e3779b9u;
        mixed = (mixed ^ (mixed >> 16)) * 0x85ebca6bu;
        mixed = (mixed ^ (mixed >> 13)) * 0xc2b2ae35u;
        return mixed ^ (mixed >> 16);
      }`,
      ...store.getThreads(states, 1),
      body: `
        ${seeds ? "var randomState = hash(seeds[firstRollout + index]) ^ hash(~step);" : ""}
        var bestOption = rowOffsets[index];
        var bestLogit = -3e38;
        for (var option = bestOption; option < rowOffsets[index + 1]; option++) {
          var logit = logitScale * dot(logitParts[option], vec4f(1));
          ${seeds ? addNoise : ""}
          if (logit > bestLogit) { bestLogit = logit; bestOption = option; }
        }
        selectedNodes[index] = optionNodes[bestOption];
        actions[step * rolloutCount + index] = optionNodes[bestOption];`,
    });
  }
}
