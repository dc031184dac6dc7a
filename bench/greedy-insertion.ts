import type { Random } from "../src/core/random.js";
import { NO_LINK, toLinks, toTrips } from "../src/planners/neural/nlns/destroy.js";
import type { RepairOperator } from "../src/planners/neural/nlns/search.js";

/** Creates the baseline for NLNS's learned repair: cheapest insertion of the detached customers, in random order. */
export function createGreedyInsertion(random: Random): RepairOperator {
  return async (requests) =>
    requests.map(({ originalPlan: previousSolution, augmentation: { ruinedPlan } }) => {
      const { links, problemData } = ruinedPlan;
      const { demands, maxLoad: capacity } = problemData;
      const { nodeCount, distances } = problemData.geometry;
      const isDetached = (node: number) => links[2 * node] === NO_LINK && links[2 * node + 1] === NO_LINK;
      const trips = [...toTrips(previousSolution.links).map((trip) => trip.filter((node) => !isDetached(node))), []];
      const loads = trips.map((trip) => trip.reduce((load, node) => load + demands[node], 0));
      for (const detachedNodes = ruinedPlan.openEnds.filter(isDetached); detachedNodes.length > 0;) {
        const [node] = detachedNodes.splice(random.below(detachedNodes.length), 1);
        let bestInsertion = { tripIndex: 0, insertionIndex: 0, addedDistance: Infinity };
        for (const [tripIndex, stops] of trips.entries()) {
          for (
            let insertionIndex = 0;
            insertionIndex <= stops.length && loads[tripIndex] + demands[node] <= capacity;
            insertionIndex++
          ) {
            const [from, to] = [stops[insertionIndex - 1] ?? 0, stops[insertionIndex] ?? 0];
            const addedDistance =
              distances[from * nodeCount + node] + distances[node * nodeCount + to] - distances[from * nodeCount + to];
            if (addedDistance < bestInsertion.addedDistance)
              bestInsertion = { tripIndex, insertionIndex, addedDistance };
          }
        }
        trips[bestInsertion.tripIndex].splice(bestInsertion.insertionIndex, 0, node);
        loads[bestInsertion.tripIndex] += demands[node];
        if (bestInsertion.tripIndex === trips.length - 1) loads[trips.push([]) - 1] = 0;
      }
      return { links: toLinks(trips, nodeCount), cost: problemData.computeLength(trips) };
    });
}
