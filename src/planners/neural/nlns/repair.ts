import type { ChoiceBatch, ChoiceLayout } from "../../../graph/choices.js";
import { PartialSolution } from "../contracts.js";
import { softsign } from "../features.js";
import type { ProblemData } from "../tours/problem-data.js";
import { DEPOT, getNextNode, type Links, NO_LINK } from "./destroy.js";

export const REPAIR_LAYOUT: ChoiceLayout = { node: 4, edge: 0, state: 8, option: 12 };

/** The options of an open end are the depot and at most this many nearest feasible ends. */
const MAX_OPTIONS = 7;

/** A plan whose trips are split into fragments by removed links. */
export interface RuinedPlan {
  readonly problemData: ProblemData;
  readonly neighbors: Int16Array;
  readonly links: Links;
  /** The nodes with at least one missing link. */
  readonly openEnds: readonly number[];
  /** Indexed by open end: the other end of its fragment (possibly the depot), and the fragment's load. */
  readonly oppositeEnds: Int16Array;
  readonly loads: number[];
  /** The cost of the remaining links. */
  readonly cost: number;
}

/** Added to the load of a fragment with a pinned node, so that no two such fragments fit in one trip. */
const PINNED_LOAD_OFFSET = 4;
const unpackLoad = (load: number) => (load >= PINNED_LOAD_OFFSET ? load - PINNED_LOAD_OFFSET : load);

export function createRuinedPlan(
  problemData: ProblemData,
  neighbors: Int16Array,
  links: Links,
  cost: number,
): RuinedPlan {
  const { demands, pinnedCount } = problemData;
  const openEnds: number[] = [];
  const oppositeEnds = new Int16Array(demands.length);
  const loads = new Array<number>(demands.length).fill(Infinity);
  for (let end = 1; end < demands.length; end++) {
    if (links[2 * end] !== NO_LINK && links[2 * end + 1] !== NO_LINK) continue;
    let [from, node, load] = [NO_LINK, end, 0];
    while (node > DEPOT) {
      load += demands[node] + (node <= pinnedCount ? PINNED_LOAD_OFFSET : 0);
      const nextNode = getNextNode(links, node, from);
      from = node;
      node = nextNode;
    }
    openEnds.push(end);
    oppositeEnds[end] = node === DEPOT ? DEPOT : from;
    loads[end] = load;
  }
  return { problemData, neighbors, links, openEnds, oppositeEnds, loads, cost };
}

/**
 * Repairs a ruined plan by linking each open end to another open end or the depot. An action is the node to link to.
 */
export class RepairSolution extends PartialSolution {
  readonly links: Links;
  /** The open end that the next action links. */
  currentEnd = DEPOT;
  private readonly oppositeEnds: Int16Array;
  /** The fragment load of each open end; Infinity for all other nodes. */
  private readonly loads: number[];
  /** The number of entries of `openEnds` that `selectNextEnd` has passed. */
  private endCursor = 0;

  /**
   * @param start the index in `openEnds`, modulo its length, of the first end to link; the others follow cyclically.
   * @param original a solution whose state is copied.
   */
  constructor(
    private readonly ruinedPlan: RuinedPlan,
    start: number,
    original?: RepairSolution,
  ) {
    super(start);
    this.links = (original ?? ruinedPlan).links.slice();
    this.oppositeEnds = (original?.oppositeEnds ?? ruinedPlan.oppositeEnds).slice();
    this.loads = (original?.loads ?? ruinedPlan.loads).slice();
    this.cost = ruinedPlan.cost;
    if (original === undefined) this.selectNextEnd();
    else [this.currentEnd, this.endCursor] = [original.currentEnd, original.endCursor];
  }

  appendOptions(choices: ChoiceBatch): void {
    const { currentEnd, oppositeEnds, loads, ruinedPlan } = this;
    const { neighbors, problemData } = ruinedPlan;
    const { nodeCount, distances, spacing, x, y } = problemData.geometry;
    const stateOffset = choices.addRow(0, 0, MAX_OPTIONS + 1);
    const { states, features } = choices;
    const inverseSpacing = 1 / spacing;
    const inverseDemand = 1 / problemData.meanDemand;
    const oppositeEnd = oppositeEnds[currentEnd];
    const load = unpackLoad(loads[currentEnd]);
    const remainingCapacity = problemData.maxLoad - load;
    const isPinned = loads[currentEnd] >= PINNED_LOAD_OFFSET;
    const inverseRadius = 1 / (distances[currentEnd] + 1e-9);
    const [radialX, radialY] = [(x[currentEnd] - x[0]) * inverseRadius, (y[currentEnd] - y[0]) * inverseRadius];
    const previousNode = Math.max(DEPOT, getNextNode(this.links, currentEnd, NO_LINK));
    const inverseLegLength = +(oppositeEnd !== currentEnd) / (distances[previousNode * nodeCount + currentEnd] + 1e-9);
    const [headingX, headingY] = [
      (x[currentEnd] - x[previousNode]) * inverseLegLength,
      (y[currentEnd] - y[previousNode]) * inverseLegLength,
    ];

    let optionCount = 0;
    const addOption = (node: number, nodeLoad: number, nodeOppositeEnd: number) => {
      const distance = distances[currentEnd * nodeCount + node];
      const scale = 3 / (3 * spacing + distance);
      const [deltaX, deltaY] = [(x[node] - x[currentEnd]) * scale, (y[node] - y[currentEnd]) * scale];
      const offset = choices.addOption(node);
      features[offset] = 1;
      features[offset + 1] = softsign(distance * inverseSpacing) - 1;
      features[offset + 2] = (distances[node] - distances[currentEnd]) * scale;
      features[offset + 3] = deltaY * radialX - deltaX * radialY;
      features[offset + 4] = deltaX * headingX + deltaY * headingY;
      features[offset + 5] = 2 * +(node === DEPOT);
      features[offset + 6] = +(nodeOppositeEnd === node && node !== DEPOT);
      features[offset + 7] = +(nodeOppositeEnd === DEPOT && node !== DEPOT);
      features[offset + 8] = nodeOppositeEnd === node ? Math.min(2, nodeLoad * inverseDemand) - 1 : 2 * nodeLoad - 1;
      features[offset + 9] = softsign((remainingCapacity - nodeLoad) * inverseDemand) - 1;
      features[offset + 10] = node === DEPOT ? 0 : softsign(this.getAlternativeDistance(node) * inverseSpacing) - 1;
      features[offset + 11] =
        nodeOppositeEnd === node
          ? 1 / optionCount - 0.5
          : softsign(distances[nodeOppositeEnd * nodeCount + oppositeEnd] * inverseSpacing * 0.5) - 1;
    };
    for (
      let neighborIndex = currentEnd * nodeCount, endIndex = neighborIndex + nodeCount - 2;
      neighborIndex < endIndex && optionCount < MAX_OPTIONS;
      neighborIndex++
    ) {
      const node = neighbors[neighborIndex];
      const nodeLoad = isPinned ? loads[node] : unpackLoad(loads[node]);
      if (nodeLoad > remainingCapacity || node === oppositeEnd) continue;
      optionCount++;
      addOption(node, nodeLoad, oppositeEnds[node]);
    }
    optionCount++;
    addOption(DEPOT, 0, DEPOT);

    let [detachedLoad, depotFragmentCount, depotFragmentCapacity] = [0, 0, 0];
    for (const end of ruinedPlan.openEnds) {
      if (loads[end] === Infinity || end === currentEnd || end === oppositeEnd) continue;
      if (oppositeEnds[end] !== DEPOT) detachedLoad += oppositeEnds[end] === end ? loads[end] : loads[end] / 2;
      else
        [depotFragmentCount, depotFragmentCapacity] = [
          depotFragmentCount + 1,
          depotFragmentCapacity + 1 - unpackLoad(loads[end]),
        ];
    }
    states[stateOffset] = 1;
    states[stateOffset + 1] = +(oppositeEnd === currentEnd) - +(oppositeEnd === DEPOT);
    states[stateOffset + 2] = softsign(remainingCapacity * inverseDemand) - 1.5;
    states[stateOffset + 3] = 3 * distances[currentEnd] - 1.5;
    states[stateOffset + 4] = softsign(3 * detachedLoad) - 1;
    states[stateOffset + 5] = softsign(depotFragmentCount / 2) - 1;
    states[stateOffset + 6] = (depotFragmentCount + +(oppositeEnd === DEPOT)) % 2;
    states[stateOffset + 7] = softsign(
      4 * (depotFragmentCapacity - depotFragmentCount / 2 + +(oppositeEnd === DEPOT) / 2 - load - detachedLoad),
    );
  }

  protected applyAction(node: number): void {
    const { currentEnd, oppositeEnds, loads } = this;
    const { nodeCount, distances } = this.ruinedPlan.problemData.geometry;
    const [oppositeEnd, nodeOppositeEnd] = [oppositeEnds[currentEnd], node === DEPOT ? DEPOT : oppositeEnds[node]];
    const load = loads[currentEnd] + (node === DEPOT ? 0 : loads[node]);
    this.cost += distances[currentEnd * nodeCount + node];
    this.linkNodes(currentEnd, node);
    if (node !== DEPOT) this.linkNodes(node, currentEnd);
    oppositeEnds[oppositeEnd] = nodeOppositeEnd;
    oppositeEnds[nodeOppositeEnd] = oppositeEnd;
    loads[oppositeEnd] = loads[nodeOppositeEnd] = load;
    this.currentEnd = nodeOppositeEnd === DEPOT ? oppositeEnd : nodeOppositeEnd;
    if (this.currentEnd === DEPOT) this.selectNextEnd();
  }

  protected cloneState(): RepairSolution {
    return new RepairSolution(this.ruinedPlan, this.start, this);
  }

  private linkNodes(node: number, to: number): void {
    this.links[this.links[2 * node] === NO_LINK ? 2 * node : 2 * node + 1] = to;
    this.loads[node] = Infinity;
  }

  /**
   * Returns the distance from `node` to its nearest feasible open end other than `currentEnd`, among its 12 nearest
   * neighbors. If there is none, returns its distance to the depot, at most 4 * `spacing`.
   */
  private getAlternativeDistance(node: number): number {
    const { loads, currentEnd } = this;
    const { neighbors, problemData } = this.ruinedPlan;
    const { nodeCount, distances } = problemData.geometry;
    const remainingCapacity = problemData.maxLoad - unpackLoad(loads[node]);
    const oppositeEnd = this.oppositeEnds[node];
    for (
      let neighborIndex = node * nodeCount, endIndex = neighborIndex + Math.min(12, nodeCount - 2);
      neighborIndex < endIndex;
      neighborIndex++
    ) {
      const neighbor = neighbors[neighborIndex];
      if (loads[neighbor] <= remainingCapacity && neighbor !== currentEnd && neighbor !== oppositeEnd)
        return distances[node * nodeCount + neighbor];
    }
    return Math.min(distances[node], 4 * problemData.geometry.spacing);
  }

  private selectNextEnd(): void {
    const { openEnds } = this.ruinedPlan;
    for (; this.endCursor < openEnds.length; this.endCursor++) {
      this.currentEnd = openEnds[(Math.max(0, this.start) + this.endCursor) % openEnds.length];
      if (this.loads[this.currentEnd] < Infinity) return;
    }
    this.isDone = true;
  }
}
