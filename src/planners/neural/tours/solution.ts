import { type ChoiceBatch, NO_NODE } from "../../../graph/choices.js";
import { PartialSolution } from "../contracts.js";
import { softsign } from "../features.js";
import type { TourAugmentation } from "./augmentation.js";
import { DENSITY_MEASURE } from "./density.js";

/**
 * The number of customers listed as options for a `local` network. Good plans select another about once in 200 steps.
 */
export const NEAR_OPTION_COUNTS = { cycle: 10, trips: 14 };

// V8 constant-folds module-local constants, but not imported ones.
const { NEAR, WIDE, BEHIND, MEASURE_COUNT } = DENSITY_MEASURE;
const localSoftsign = softsign;

const candidateNodes = new Int32Array(2 ** 15);

/** Constructs a TSP cycle or CVRP trips, one node per action. */
export class TourSolution extends PartialSolution {
  private currentNode = 0;
  private previousNode = 0;
  /** The first node of the cycle, or of the trip. */
  private anchorNode = 0;
  private load = 0;
  private unvisitedCount = 0;
  private remainingDemand = 0;
  /** The number of pinned nodes that have started their trip. */
  private visitedPinnedCount = 0;

  /**
   * @param pendingDemands the demand of each node, or Infinity if it is visited or pinned, so that one comparison with
   * the remaining capacity tests feasibility.
   */
  private constructor(
    private readonly augmentation: TourAugmentation,
    start: number,
    private readonly pendingDemands: Float64Array,
    private readonly densities: Float32Array,
  ) {
    super(start);
  }

  static create(augmentation: TourAugmentation, start: number): TourSolution {
    const { context, densityTable } = augmentation;
    const { isCycle, problemData } = context;
    const pendingDemands = problemData.demands.slice().fill(Infinity, 1, 1 + problemData.pinnedCount);
    const solution = new TourSolution(
      augmentation,
      start,
      pendingDemands,
      densityTable?.totals.slice() ?? new Float32Array(),
    );
    solution.unvisitedCount = pendingDemands.length - (isCycle ? 0 : 1);
    solution.remainingDemand = problemData.totalDemand;
    if (isCycle) solution.currentNode = NO_NODE;
    for (const node of context.getForcedNodes(start)) solution.applyAction(node);
    return solution;
  }

  appendOptions(choices: ChoiceBatch): void {
    const { currentNode, augmentation, pendingDemands } = this;
    const { context } = augmentation;
    const { isCycle, isLocal, problemData, successors } = context;
    const { nodeCount } = problemData.geometry;
    const isTripStart = isCycle ? currentNode === NO_NODE : currentNode === 0;
    const remainingCapacity = isCycle ? 2 : problemData.maxLoad - this.load;

    let optionCount = 0;
    if (isTripStart && this.visitedPinnedCount < problemData.pinnedCount)
      candidateNodes[optionCount++] = this.visitedPinnedCount + 1;
    else if (currentNode === NO_NODE)
      for (; optionCount < nodeCount; optionCount++) candidateNodes[optionCount] = optionCount;
    else {
      const maxOptions =
        !isLocal || isTripStart ? nodeCount : isCycle ? NEAR_OPTION_COUNTS.cycle : NEAR_OPTION_COUNTS.trips;
      const endIndex = currentNode * nodeCount + context.countNeighbors(currentNode);
      for (
        let successorIndex = currentNode * nodeCount;
        successorIndex < endIndex && optionCount < maxOptions;
        successorIndex++
      ) {
        const node = successors[successorIndex];
        candidateNodes[optionCount] = node;
        optionCount += +(pendingDemands[node] <= remainingCapacity);
      }
      if (!isCycle && !isTripStart) candidateNodes[optionCount++] = 0;
    }

    // The published designs have no anchor in a CVRP; using the depot as the anchor adds only a constant.
    const stateOffset = choices.addRow(currentNode, isLocal || isCycle ? this.anchorNode : 0, optionCount);
    choices.states[stateOffset] = isCycle ? +isTripStart : 1 - this.load;
    if (isLocal && optionCount > 1) this.writeFeatures(choices, stateOffset, optionCount, isTripStart);
    else for (let option = 0; option < optionCount; option++) choices.addOption(candidateNodes[option]);
  }

  protected applyAction(node: number): void {
    const { currentNode, augmentation, densities } = this;
    const { isCycle, problemData } = augmentation.context;
    const { nodeCount, distances } = problemData.geometry;
    if (currentNode !== NO_NODE) this.cost += distances[currentNode * nodeCount + node];
    if (currentNode === NO_NODE || (!isCycle && (currentNode === 0 || node === 0))) this.anchorNode = node;
    this.previousNode = currentNode === NO_NODE ? node : currentNode;
    this.currentNode = node;
    if (node === 0 && !isCycle) {
      this.load = 0;
      return;
    }
    if (node > 0 && node <= problemData.pinnedCount) this.visitedPinnedCount++;
    this.load += problemData.demands[node];
    this.remainingDemand -= problemData.demands[node];
    this.pendingDemands[node] = Infinity;
    if (--this.unvisitedCount === 0) {
      this.cost += distances[node * nodeCount + (isCycle ? this.anchorNode : 0)];
      this.isDone = true;
    }
    const { densityTable } = augmentation;
    if (densityTable === undefined) return;
    const { rowOffsets, nodes, contributions } = densityTable;
    for (let entry = rowOffsets[node], end = rowOffsets[node + 1]; entry < end; entry++) {
      const nodeOffset = MEASURE_COUNT * nodes[entry];
      densities[nodeOffset + NEAR] -= contributions[MEASURE_COUNT * entry + NEAR];
      densities[nodeOffset + WIDE] -= contributions[MEASURE_COUNT * entry + WIDE];
      densities[nodeOffset + BEHIND] -= contributions[MEASURE_COUNT * entry + BEHIND];
    }
  }

  protected cloneState(): TourSolution {
    const copy = new TourSolution(this.augmentation, this.start, this.pendingDemands.slice(), this.densities.slice());
    copy.currentNode = this.currentNode;
    copy.previousNode = this.previousNode;
    copy.anchorNode = this.anchorNode;
    copy.load = this.load;
    copy.unvisitedCount = this.unvisitedCount;
    copy.remainingDemand = this.remainingDemand;
    copy.visitedPinnedCount = this.visitedPinnedCount;
    return copy;
  }

  /**
   * Writes the state features, and appends the first `optionCount` of `candidateNodes` as options with their features.
   */
  private writeFeatures(choices: ChoiceBatch, stateOffset: number, optionCount: number, isTripStart: boolean): void {
    const { augmentation, densities, unvisitedCount, previousNode } = this;
    const { x, y, radialX, radialY } = augmentation;
    const { isCycle, problemData } = augmentation.context;
    const { demands } = problemData;
    const { nodeCount, distances, spacing } = problemData.geometry;
    const { states, features } = choices;
    const currentNode = Math.max(0, this.currentNode);
    const anchorOffset = (isCycle ? this.anchorNode : 0) * nodeCount;
    const remainingCapacity = 1 - this.load;
    const inverseSpacing = 1 / spacing;
    const inverseDemand = unvisitedCount / Math.max(1e-6, this.remainingDemand);
    const excessDemand = this.remainingDemand - remainingCapacity;

    states[stateOffset + 1] = 1;
    states[stateOffset + 2] = 3 * distances[anchorOffset + currentNode] - 1.5;
    states[stateOffset + 3] = isCycle
      ? (2 * unvisitedCount) / nodeCount - 1
      : localSoftsign(remainingCapacity * inverseDemand) - 1.5;
    states[stateOffset + 4] = localSoftsign(isCycle ? unvisitedCount / 5 : this.remainingDemand) - 1.5;
    // The capacity left unused by the minimum number of further trips, if the current trip is filled.
    states[stateOffset + 5] = isCycle ? 0 : 2 * (Math.ceil(excessDemand - 1e-9) - excessDemand) - 1;
    states[stateOffset + 6] = isCycle ? densities[MEASURE_COUNT * currentNode + NEAR] : +isTripStart;
    states[stateOffset + 7] = densities[MEASURE_COUNT * currentNode + WIDE];

    const inverseLegLength = 1 / (distances[previousNode * nodeCount + currentNode] + 1e-9);
    const headingX = (x[currentNode] - x[previousNode]) * inverseLegLength;
    const headingY = (y[currentNode] - y[previousNode]) * inverseLegLength;
    // At the depot, offsets are relative to the last node of the previous trip.
    const origin = isTripStart ? previousNode : currentNode;
    for (let option = 0; option < optionCount; option++) {
      const node = candidateNodes[option];
      const isDepot = node === 0 && !isCycle;
      const distance = distances[currentNode * nodeCount + node];
      const scale = 3 / (3 * spacing + distances[origin * nodeCount + node]);
      const deltaX = (x[node] - x[origin]) * scale;
      const deltaY = (y[node] - y[origin]) * scale;
      const offset = choices.addOption(node);
      features[offset] = 1;
      features[offset + 1] = localSoftsign(distance * inverseSpacing) - 1;
      features[offset + 2] = (distances[anchorOffset + node] - distances[anchorOffset + currentNode]) * scale;
      features[offset + 3] = deltaY * radialX[origin] - deltaX * radialY[origin];
      features[offset + 4] = deltaX * headingX + deltaY * headingY;
      features[offset + 5] = isDepot ? 0 : 2 / (1 + option);
      features[offset + 6] = isDepot ? 0 : densities[MEASURE_COUNT * node + NEAR];
      features[offset + 7] = isDepot ? 0 : densities[MEASURE_COUNT * node + WIDE];
      features[offset + 8] = isDepot ? 0 : densities[MEASURE_COUNT * node + BEHIND];
      features[offset + 9] = isCycle ? deltaY * headingX - deltaX * headingY : 2 * +isDepot;
      features[offset + 10] = isCycle
        ? 3 * distances[anchorOffset + node] - 1.5
        : localSoftsign((remainingCapacity - demands[node]) * inverseDemand) - 1;
      features[offset + 11] = isCycle
        ? Math.min(3, distance * inverseSpacing * 0.3)
        : Math.min(2, demands[node] * inverseDemand) - 1;
    }
  }
}
