import type { Random } from "../../../core/random.js";
import type { ProblemData, Trips } from "../tours/problem-data.js";

export const DEPOT = 0;
export const NO_LINK = -1;

/**
 * A plan as adjacency pairs: node n is linked to `links[2n]` and `links[2n + 1]`. For a pinned node (an en-route
 * vehicle), `links[2n]` is always the depot.
 */
export type Links = Int16Array;

export function toLinks(trips: Trips, nodeCount: number): Links {
  const links = new Int16Array(2 * nodeCount);
  for (const trip of trips)
    for (const [index, node] of trip.entries())
      links.set([trip[index - 1] ?? DEPOT, trip[index + 1] ?? DEPOT], 2 * node);
  return links;
}

/** Returns the node linked to `node` that is not `from`. */
export const getNextNode = (links: Links, node: number, from: number) =>
  links[links[2 * node] === from ? 2 * node + 1 : 2 * node];

export function toTrips(links: Links): Trips {
  const visitedFlags = new Uint8Array(links.length / 2);
  const trips: number[][] = [];
  for (let firstNode = 1; firstNode < visitedFlags.length; firstNode++) {
    if (visitedFlags[firstNode] || (links[2 * firstNode] !== DEPOT && links[2 * firstNode + 1] !== DEPOT)) continue;
    const trip: number[] = [];
    for (let from = DEPOT, node = firstNode; node !== DEPOT; [from, node] = [node, getNextNode(links, node, from)]) {
      trip.push(node);
      visitedFlags[node] = 1;
    }
    trips.push(trip);
  }
  return trips;
}

/**
 * A destroy operator: `point` detaches the customers nearest to a random node; `tour` detaches the whole trips nearest
 * to it, at least two.
 */
export interface DestroyConfig {
  readonly kind: "point" | "tour";
  /** The number of customers to detach; a minimum for `tour`. */
  readonly customerCount: number;
}

export const DESTROY_CONFIGS: readonly DestroyConfig[] = [
  { kind: "point", customerCount: 8 },
  { kind: "point", customerCount: 14 },
  { kind: "point", customerCount: 22 },
  { kind: "tour", customerCount: 12 },
];

/** Removes links from `links` in place, and returns their total length. */
export function removeLinks(
  links: Links,
  problemData: ProblemData,
  neighbors: Int16Array,
  { kind, customerCount }: DestroyConfig,
  random: Random,
): number {
  const { pinnedCount, geometry } = problemData;
  const { nodeCount, distances } = geometry;
  let removedLength = 0;
  let detachedCount = 0;
  const detachNode = (node: number) => {
    for (let linkIndex = 2 * node + +(node <= pinnedCount); linkIndex < 2 * node + 2; linkIndex++) {
      const linkedNode = links[linkIndex];
      if (linkedNode === NO_LINK) continue;
      removedLength += distances[node * nodeCount + linkedNode];
      links[linkIndex] = NO_LINK;
      if (linkedNode !== DEPOT) links[links[2 * linkedNode] === node ? 2 * linkedNode : 2 * linkedNode + 1] = NO_LINK;
    }
    detachedCount++;
  };

  const seedNode = random.between(1, nodeCount - 1);
  for (
    let rank = -1, tripCount = 0;
    rank < nodeCount - 2 && (detachedCount < customerCount || (kind === "tour" && tripCount < 2));
    rank++
  ) {
    const node = rank < 0 ? seedNode : neighbors[seedNode * nodeCount + rank];
    if (kind === "point") detachNode(node);
    else if (links[2 * node + 1] !== NO_LINK) {
      const trip = [node];
      for (const direction of [0, 1])
        for (
          let from = node, nextNode = links[2 * node + direction];
          nextNode !== DEPOT;
          [from, nextNode] = [nextNode, getNextNode(links, nextNode, from)]
        )
          trip.push(nextNode);
      for (const tripNode of trip) detachNode(tripNode);
      tripCount++;
    }
  }
  return removedLength;
}
