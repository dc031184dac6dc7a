import Flatbush from "flatbush";
import { minBy, TopK } from "../../core/lists.js";
import { getLegDistance, type Location, RADIANS_PER_DEGREE, type Travel } from "./travel.js";

/** Up to this location count, a linear scan is faster than a spatial index. */
const MAX_SCANNED_LOCATIONS = 1500;

/** Returns the minimum of the distances in both directions. */
function getSymmetricDistance(travel: Travel, first: Location, second: Location): number {
  const forwardDistance = getLegDistance(travel, first, second);
  return travel.isSymmetric ? forwardDistance : Math.min(forwardDistance, getLegDistance(travel, second, first));
}

/**
 * Returns planar coordinates of `locations` with `depot` at the origin. A matrix has no coordinates, so its locations
 * are trilaterated from their distances to the depot and to two distant landmarks.
 */
export function projectAroundDepot(
  travel: Travel,
  depot: Location,
  locations: readonly Location[],
): { x: number; y: number }[] {
  if (travel.metric === "euclidean") return locations.map(({ x, y }) => ({ x: x - depot.x, y: y - depot.y }));
  if (travel.metric === "haversine") {
    const longitudeScale = Math.cos(depot.y * RADIANS_PER_DEGREE);
    return locations.map(({ x, y }) => ({ x: (((x - depot.x + 540) % 360) - 180) * longitudeScale, y: y - depot.y }));
  }
  const getFiniteDistance = (first: Location, second: Location) => {
    const distance = getSymmetricDistance(travel, first, second);
    return distance < Infinity ? distance : 0;
  };
  const xLandmark = minBy(locations, (location) => -getFiniteDistance(depot, location)) ?? depot;
  const baseline = getFiniteDistance(depot, xLandmark) || 1;
  const projectToUpperHalf = (location: Location) => {
    const radius = getFiniteDistance(depot, location);
    const x = (radius ** 2 + baseline ** 2 - getFiniteDistance(xLandmark, location) ** 2) / (2 * baseline);
    return { x, y: Math.sqrt(Math.max(0, radius ** 2 - x ** 2)) };
  };
  const yLandmark = minBy(locations, (location) => -projectToUpperHalf(location).y) ?? depot;
  const yLandmarkPoint = projectToUpperHalf(yLandmark);
  return locations.map((location) => {
    const { x, y } = projectToUpperHalf(location);
    const computeError = (candidateY: number) =>
      Math.abs(
        Math.hypot(x - yLandmarkPoint.x, candidateY - yLandmarkPoint.y) - getFiniteDistance(yLandmark, location),
      );
    return { x, y: computeError(y) <= computeError(-y) ? y : -y };
  });
}

/** For each location, the indices of its nearest neighbors by ascending distance. Each list is computed lazily. */
export class NeighborLists {
  readonly count: number;
  /** All lists, concatenated. A list that has not been computed is all zeros. */
  readonly table: Int32Array;
  private readonly lists: (Int32Array | undefined)[];
  private readonly topK: TopK;
  private readonly spatialIndex?: { tree: Flatbush; points: { x: number; y: number }[] };

  constructor(
    private readonly travel: Travel,
    private readonly locations: readonly Location[],
    count: number,
    private readonly getExtraCost?: (first: number, second: number, distance: number) => number,
    table?: Int32Array,
  ) {
    this.count = Math.max(0, Math.min(count, locations.length - 1));
    this.table = table?.slice() ?? new Int32Array(this.count * locations.length);
    this.lists = locations.map(() => undefined);
    this.topK = new TopK(this.count);
    if (locations.length <= MAX_SCANNED_LOCATIONS || travel.metric === "matrix") return;
    const points = projectAroundDepot(travel, locations[0], locations);
    const tree = new Flatbush(locations.length);
    for (const { x, y } of points) tree.add(x, y);
    tree.finish();
    this.spatialIndex = { tree, points };
  }

  get(locationIndex: number): Int32Array {
    return this.lists[locationIndex] ?? this.computeList(locationIndex);
  }

  private computeList(locationIndex: number): Int32Array {
    const { travel, locations, topK, spatialIndex, count } = this;
    const list = this.table.subarray(locationIndex * count, (locationIndex + 1) * count);
    this.lists[locationIndex] = list;
    if (list.some((otherIndex) => otherIndex !== 0)) return list;
    if (spatialIndex === undefined) {
      topK.size = 0;
      for (let otherIndex = 0; otherIndex < locations.length; otherIndex++) {
        if (otherIndex === locationIndex) continue;
        const distance = getSymmetricDistance(travel, locations[locationIndex], locations[otherIndex]);
        if (topK.canInsert(distance))
          topK.insert(otherIndex, distance + (this.getExtraCost?.(locationIndex, otherIndex, distance) ?? 0));
      }
      list.set(topK.items);
    } else {
      const { x, y } = spatialIndex.points[locationIndex];
      list.set(spatialIndex.tree.neighbors(x, y, count, Infinity, (otherIndex) => otherIndex !== locationIndex));
    }
    return list;
  }
}
