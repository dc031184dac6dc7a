import type { RoutingScenario } from "../routing/schema.js";

export type Point = RoutingScenario["depot"];

/** Returns the distance and duration of a direct leg. Both are Infinity if the matrix has null for the pair. */
export type MeasureLeg = (from: Point, to: Point) => { distance: number; duration: number };

const ROUNDING_FUNCTIONS = {
  none: (length: number) => length,
  nearest: Math.round,
  "tenth-down": (length: number) => Math.trunc(10 * length) / 10,
  up: Math.ceil,
};

export function createLegMeasure({ travel }: RoutingScenario): MeasureLeg {
  const createLeg = (distance: number) => ({ distance, duration: distance / travel.speed });
  if (travel.metric === "euclidean") {
    return ({ x: fromX = 0, y: fromY = 0 }, { x = 0, y = 0 }) =>
      createLeg(ROUNDING_FUNCTIONS[travel.rounding](Math.sqrt((x - fromX) ** 2 + (y - fromY) ** 2)));
  }
  if (travel.metric === "haversine") {
    // The great-circle distance is computed from the chord length, independently of the simulator's formula.
    const toUnitVector = ({ lat = 0, lon = 0 }: Point) => {
      const [latitude, longitude] = [lat, lon].map((degrees) => (degrees * Math.PI) / 180);
      return [Math.cos(latitude) * Math.cos(longitude), Math.cos(latitude) * Math.sin(longitude), Math.sin(latitude)];
    };
    return (from, to) => {
      const targetVector = toUnitVector(to);
      return createLeg(
        6371 *
          2 *
          Math.asin(
            Math.min(1, Math.hypot(...toUnitVector(from).map((value, axis) => value - targetVector[axis])) / 2),
          ),
      );
    };
  }
  const rowsByPlace = new Map<string | undefined, number>(travel.places.map((name, index) => [name, index]));
  return (from, to) => {
    const [row, column] = [from, to].map(({ place }) => rowsByPlace.get(place) as number);
    const distance = travel.distance[row][column];
    const duration = travel.duration?.[row][column];
    if (distance === null || duration === null) return createLeg(Infinity);
    return duration === undefined ? createLeg(distance) : { distance, duration };
  };
}
