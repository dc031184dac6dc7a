import type { Rounding, RoutingScenario } from "./schema.js";

/** With `haversine`, `x` is the longitude and `y` the latitude. With `matrix`, only the index `place` is used. */
export interface Location {
  readonly x: number;
  readonly y: number;
  readonly place: number;
}

/** The compiled travel model. It is plain data, and its tables are in shared memory for worker threads. */
export interface Travel {
  readonly metric: RoutingScenario["travel"]["metric"];
  readonly speed: number;
  readonly rounding: Rounding;
  /** The dimension of the square, row-major tables. Infinity marks an unreachable pair. */
  readonly placeCount: number;
  readonly distances: Float64Array;
  readonly durations: Float64Array | undefined;
  /** Whether every distance is equal in both directions. */
  readonly isSymmetric: boolean;
  /** Whether any pair is unreachable. */
  readonly hasUnreachablePairs: boolean;
}

const EARTH_RADIUS_KM = 6371;
export const RADIANS_PER_DEGREE = Math.PI / 180;

export function compileTravel(travel: RoutingScenario["travel"]): Travel {
  const { metric, speed } = travel;
  if (travel.metric !== "matrix") {
    const rounding = travel.metric === "euclidean" ? travel.rounding : "none";
    return {
      metric,
      speed,
      rounding,
      placeCount: 0,
      distances: new Float64Array(),
      durations: undefined,
      isSymmetric: true,
      hasUnreachablePairs: false,
    };
  }
  const placeCount = travel.places.length;
  const createTable = () => new Float64Array(new SharedArrayBuffer(8 * placeCount * placeCount));
  const distances = createTable();
  const durations = travel.duration && createTable();
  let isSymmetric = true;
  for (let from = 0; from < placeCount; from++) {
    for (let to = 0; to < placeCount; to++) {
      const distance = travel.distance[from][to];
      const duration = travel.duration ? travel.duration[from][to] : 0;
      const isReachable = distance !== null && duration !== null;
      distances[from * placeCount + to] = isReachable ? distance : Infinity;
      if (durations) durations[from * placeCount + to] = isReachable ? duration : Infinity;
      if (to < from && distances[from * placeCount + to] !== distances[to * placeCount + from]) isSymmetric = false;
    }
  }
  return {
    metric,
    speed,
    rounding: "none",
    placeCount,
    distances,
    durations,
    isSymmetric,
    hasUnreachablePairs: distances.includes(Infinity),
  };
}

export function roundDistance(distance: number, rounding: Rounding): number {
  if (rounding === "none") return distance;
  if (rounding === "nearest") return Math.floor(distance + 0.5);
  return rounding === "up" ? Math.ceil(distance) : Math.floor(distance * 10) / 10;
}

export function getLegDistance(travel: Travel, from: Location, to: Location): number {
  if (travel.metric === "matrix") return travel.distances[from.place * travel.placeCount + to.place];
  const deltaX = from.x - to.x;
  const deltaY = from.y - to.y;
  if (travel.metric === "euclidean")
    return roundDistance(Math.sqrt(deltaX * deltaX + deltaY * deltaY), travel.rounding);
  const cosineProduct = Math.cos(from.y * RADIANS_PER_DEGREE) * Math.cos(to.y * RADIANS_PER_DEGREE);
  return computeArcLength(deltaX, deltaY, cosineProduct);
}

/**
 * Returns the haversine distance in kilometers. Differences are in degrees; `cosineProduct` is cos(lat1) * cos(lat2).
 */
export function computeArcLength(
  longitudeDifference: number,
  latitudeDifference: number,
  cosineProduct: number,
): number {
  const halfSineX = Math.sin((longitudeDifference * RADIANS_PER_DEGREE) / 2);
  const halfSineY = Math.sin((latitudeDifference * RADIANS_PER_DEGREE) / 2);
  return (
    2 *
    EARTH_RADIUS_KM *
    Math.asin(Math.min(1, Math.sqrt(halfSineY * halfSineY + cosineProduct * halfSineX * halfSineX)))
  );
}

export function getLegDuration(travel: Travel, from: Location, to: Location): number {
  if (travel.durations !== undefined) return travel.durations[from.place * travel.placeCount + to.place];
  return getLegDistance(travel, from, to) / travel.speed;
}
