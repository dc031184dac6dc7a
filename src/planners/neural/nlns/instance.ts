import { Random } from "../../../core/random.js";
import type { EncoderInput } from "../../../graph/choices.js";
import type { Augmentation, ImitationInstance } from "../contracts.js";
import type { ProblemData, Trips } from "../tours/problem-data.js";
import { DEPOT, DESTROY_CONFIGS, type DestroyConfig, type Links, removeLinks, toLinks } from "./destroy.js";
import { createRuinedPlan, REPAIR_LAYOUT, RepairSolution, type RuinedPlan } from "./repair.js";

/** A ruined copy of a plan, as an augmentation. */
export class RuinAugmentation implements Augmentation {
  constructor(readonly ruinedPlan: RuinedPlan) {}

  /**
   * The critic's input: for each open end, its offset from the depot, its fragment's load, and the fragment type (1: a
   * single node, 2: not linked to the depot, 3: linked to the depot).
   */
  get encoderInput(): EncoderInput {
    const { openEnds, oppositeEnds, loads, problemData } = this.ruinedPlan;
    const { x, y } = problemData.geometry;
    const getEndType = (end: number) => (oppositeEnds[end] === end ? 1 : oppositeEnds[end] === DEPOT ? 3 : 2);
    const nodes = Float32Array.from(
      openEnds.flatMap((end) => [x[end] - x[0], y[end] - y[0], loads[end], getEndType(end)]),
    );
    return [
      {
        nodes,
        neighborOffsets: new Int32Array(nodes.length / REPAIR_LAYOUT.node + 1),
        neighbors: new Int32Array(),
        edges: new Float32Array(),
      },
    ];
  }

  createSolution(start: number): RepairSolution {
    return new RepairSolution(this.ruinedPlan, start);
  }
}

/** Creates ruined copies of the plans of one instance. */
export class DestroyOperator {
  private readonly neighbors: Int16Array;

  constructor(readonly problemData: ProblemData) {
    const { geometry } = problemData;
    this.neighbors = geometry.rankNeighbors((from, to) => geometry.distances[from * geometry.nodeCount + to], false);
  }

  /**
   * Returns a ruined copy of `planLinks`.
   * @param cost the cost of the intact plan. A repair starts from `cost` minus the length of the removed links.
   */
  destroyPlan(planLinks: Links, cost: number, config: DestroyConfig, random: Random): RuinAugmentation {
    const { problemData, neighbors } = this;
    const links = planLinks.slice();
    const removedLength = removeLinks(links, problemData, neighbors, config, random);
    return new RuinAugmentation(createRuinedPlan(problemData, neighbors, links, cost - removedLength));
  }
}

/**
 * A training instance for the repair network. Each augmentation is a different ruined copy of one plan, and a
 * solution's cost is the length that its repair adds.
 */
export class RepairInstance implements ImitationInstance<Trips> {
  readonly startCount = 16;
  readonly augmentationCount = 2 ** 30;
  private readonly destroyOperator: DestroyOperator;
  private readonly links: Links;

  constructor(problemData: ProblemData, trips: Trips) {
    this.destroyOperator = new DestroyOperator(problemData);
    this.links = toLinks(trips, problemData.geometry.nodeCount);
  }

  createAugmentation(index: number): RuinAugmentation {
    const random = new Random(index);
    return new RuinAugmentation({
      ...this.destroyOperator.destroyPlan(this.links, 0, random.pick(DESTROY_CONFIGS), random).ruinedPlan,
      cost: 0,
    });
  }

  createDemonstration(_: Trips, augmentationIndex: number, random: Random): RepairSolution {
    const { links } = this;
    const repair = this.createAugmentation(augmentationIndex).createSolution(random.below(64));
    while (!repair.isDone) {
      const offset = 2 * repair.currentEnd;
      const linkedNode = Math.max(repair.links[offset], repair.links[offset + 1]);
      repair.takeAction(
        linkedNode < 0
          ? links[offset + random.below(2)]
          : links[offset] === linkedNode
            ? links[offset + 1]
            : links[offset],
      );
    }
    return repair;
  }
}
