import { KdIndex } from "../../core/kd-index.js";
import type { Features } from "../../core/kd-tree.js";
import { isAfter } from "../../core/pauses.js";
import type { Random } from "../../core/random.js";
import type { WorkQueue } from "../../core/work-queue.js";
import type { Itinerary } from "./itinerary.js";
import { RegionBounds } from "./region-bounds.js";
import { getLoadLimit, hasSkills, type Order, type RoutingSite } from "./site.js";
import { getLegDistance, getLegDuration } from "./travel.js";

/** Returns a finite sort key that is constant while the order waits. */
export type OrderKey = (order: Order, site: RoutingSite) => number;

// Offsets of the features. The first four are the region that `RegionBounds` reads.
const X = 0;
const NEGATED_X = 1;
const Y = 2;
const NEGATED_Y = 3;
const SKILL_SET = 4;
const NEGATED_SKILL_SET = 5;
const DEMAND = 6;
const WINDOW_START = 7;
const NEGATED_WINDOW_END = 8;
const SERVICE = 9;
const RETURN_DURATION = 10;
const KEY = 11;
const NEGATED_KEY = 12;

/** Finds the best order that an itinerary can serve next, without scanning a long queue. */
export class OrderIndex extends KdIndex<Order> {
  /** One order for each distinct list of skills. */
  private readonly skillExamples: Order[];
  private readonly regions: RegionBounds;

  /** Returns the queue's index by `key`, or by location without one; undefined if the queue is short. */
  static getOrCreate(queue: WorkQueue<Order>, site: RoutingSite, key?: OrderKey): OrderIndex | undefined {
    if (!queue.isIndexable) return undefined;
    const index = queue.getIndex(key ?? OrderIndex, () => new OrderIndex(site, key));
    index?.restoreHidden();
    return index;
  }

  private constructor(
    site: RoutingSite,
    private readonly key: OrderKey | undefined,
  ) {
    const skillExamples: Order[] = [];
    super(createFeatures(site, key, skillExamples));
    this.skillExamples = skillExamples;
    this.regions = RegionBounds.getOrCreate(site.travel);
  }

  /** Takes the nearest order. With `random`, it samples one with a probability proportional to 1 / distance. */
  takeNearest(itinerary: Itinerary, random?: Random): Order | undefined {
    const { travel } = itinerary.site;
    return this.takeBest(itinerary, (order) => getLegDistance(travel, itinerary.location, order), undefined, random);
  }

  /** Takes the oldest order. With `random`, it samples one uniformly. */
  takeAny(itinerary: Itinerary, random?: Random): Order | undefined {
    const getScore = () => 1;
    return this.takeBest(itinerary, getScore, getScore, random);
  }

  /**
   * Takes the order with the lowest `transform(key)`. `getBound` returns a lower bound on that over a range of keys.
   */
  takeByKey(
    itinerary: Itinerary,
    transform = (key: number) => key,
    getBound = (minKey: number, _maxKey: number) => minKey,
  ): Order | undefined {
    const key = this.key as OrderKey;
    return this.takeBest(itinerary, (order) => transform(key(order, itinerary.site)), getBound);
  }

  /** Returns whether any order is infeasible as the only stop, but may be feasible through other stops. */
  hasIndirectOrder(itinerary: Itinerary): boolean {
    const { item } = this.search({
      getScore: (order) => (itinerary.mayServe(order) && !itinerary.canServe(order) ? 0 : Infinity),
      getLowerBound: (minima, offset) => {
        const start = Math.max(itinerary.time, minima[offset + WINDOW_START]);
        const mayFit =
          this.mayCarryAny(itinerary, minima, offset) &&
          !isAfter(start, -minima[offset + NEGATED_WINDOW_END]) &&
          !isAfter(start + minima[offset + SERVICE], itinerary.type.shiftEnd);
        return mayFit ? 0 : Infinity;
      },
    });
    return item !== undefined;
  }

  private mayCarryAny({ type, load }: Itinerary, minima: Float64Array, offset: number): boolean {
    const skillSet = minima[offset + SKILL_SET];
    return (
      load + minima[offset + DEMAND] <= getLoadLimit(type.capacity) &&
      (skillSet !== -minima[offset + NEGATED_SKILL_SET] || hasSkills(type, this.skillExamples[skillSet]))
    );
  }

  /**
   * Returns the lowest-scored order that `itinerary` can serve next, and hides it until the next `getOrCreate`.
   * @param getBound returns a lower bound on the score from a node's key range. The default is the node's distance.
   */
  private takeBest(
    itinerary: Itinerary,
    getScore: (order: Order) => number,
    getBound?: (minKey: number, maxKey: number) => number,
    random?: Random,
  ): Order | undefined {
    const { type, location, time } = itinerary;
    const { regions } = this;
    const getLowerBound = (minima: Float64Array, offset: number): number => {
      if (!this.mayCarryAny(itinerary, minima, offset)) return Infinity;
      const distance = regions.getMinDistance(location, minima, offset);
      const start = Math.max(
        time + regions.getMinDuration(location, minima, offset, distance),
        minima[offset + WINDOW_START],
      );
      const returnTime = start + minima[offset + SERVICE] + minima[offset + RETURN_DURATION];
      if (returnTime === Infinity || isAfter(start, -minima[offset + NEGATED_WINDOW_END])) return Infinity;
      if (isAfter(returnTime, type.shiftEnd)) return Infinity;
      return getBound ? getBound(minima[offset + KEY], -minima[offset + NEGATED_KEY]) : distance;
    };
    const { item, sequence } = this.search(
      { getScore: (order) => (itinerary.canServe(order) ? getScore(order) : Infinity), getLowerBound },
      undefined,
      random,
    );
    if (item !== undefined) this.hide(item, sequence);
    return item;
  }
}

function createFeatures(site: RoutingSite, key: OrderKey | undefined, skillExamples: Order[]): Features<Order> {
  const { travel, depot } = site;
  const skillSetIndices = new Map<string, number>();
  const isMatrix = travel.metric === "matrix";
  const locationFeatures = isMatrix ? [X] : [X, Y];
  return {
    count: key ? NEGATED_KEY + 1 : KEY,
    categoryFeatures: [SKILL_SET],
    splitFeatures: key
      ? [NEGATED_WINDOW_END, ...locationFeatures].flatMap((feature) => [KEY, KEY, KEY, feature])
      : locationFeatures,
    write(order, target, offset) {
      const skillNames = order.skills.length === 0 ? "" : JSON.stringify(order.skills);
      const skillSet = skillSetIndices.getOrInsertComputed(skillNames, () => skillExamples.push(order) - 1);
      target[offset + X] = isMatrix ? order.place : order.x;
      target[offset + NEGATED_X] = -target[offset + X];
      target[offset + Y] = order.y;
      target[offset + NEGATED_Y] = -order.y;
      target[offset + SKILL_SET] = skillSet;
      target[offset + NEGATED_SKILL_SET] = -skillSet;
      target[offset + DEMAND] = order.demand;
      target[offset + WINDOW_START] = order.opens;
      target[offset + NEGATED_WINDOW_END] = -order.closes;
      target[offset + SERVICE] = order.service;
      target[offset + RETURN_DURATION] = getLegDuration(travel, order, depot);
      if (key === undefined) return;
      target[offset + KEY] = key(order, site);
      target[offset + NEGATED_KEY] = -target[offset + KEY];
    },
  };
}
