import type { Fault } from "../core/errors.js";
import type { Rounding, RoutingScenarioInput } from "../problems/routing/schema.js";

export type NumberPair = [number, number];

/** A parsed benchmark file. Node 0 is the depot, and a column that the file omits is undefined. */
export interface BenchmarkInstance {
  readonly name: string | undefined;
  readonly nodeCount: number;
  readonly distances:
    | { readonly points: readonly NumberPair[]; readonly rounding: Rounding }
    | { readonly matrix: number[][] };
  /** A human-readable description of how distances are computed and rounded. */
  readonly distanceRule: string;
  /** Undefined for an unlimited fleet. Each vehicle makes one trip. */
  readonly vehicleCount: number | undefined;
  readonly capacity: number | undefined;
  readonly demands?: readonly number[];
  readonly services?: readonly number[];
  readonly releases?: readonly number[];
  readonly windows?: readonly NumberPair[];
  /** The maximum sum of travel and service time in one route. */
  readonly maxRouteDuration?: number;
}

export const ROUNDING_DESCRIPTIONS: Record<Rounding, string> = {
  none: "Euclidean, not rounded (none)",
  nearest: "Euclidean, rounded to the nearest integer (nearest)",
  "tenth-down": "Euclidean, rounded down to one decimal (tenth-down)",
  up: "Euclidean, rounded up (up)",
};

/**
 * Returns an issue for each non-zero demand, service time or release time of the depot, which scenarios cannot
 * represent.
 */
export function findDepotIssues({
  demands,
  services,
  releases,
}: Pick<BenchmarkInstance, "demands" | "services" | "releases">): Fault[] {
  return Object.entries({ demand: demands, "service time": services, "release time": releases }).flatMap(
    ([label, column]) =>
      column?.[0]
        ? [{ path: "", message: `the depot has a ${label} of ${column[0]}, which Sortie does not support` }]
        : [],
  );
}

/** Converts `instance` to an unvalidated routing scenario whose order ids are the node indices, from 1. */
export function toScenario(instance: BenchmarkInstance): RoutingScenarioInput {
  const { name, nodeCount, distances, demands, services, releases, windows, maxRouteDuration, capacity } = instance;
  const getLocation = (node: number) =>
    "points" in distances ? { x: distances.points[node][0], y: distances.points[node][1] } : { place: String(node) };
  const shift = maxRouteDuration === undefined ? windows?.[0] : ([0, maxRouteDuration] as NumberPair);
  return {
    format: 1,
    kind: "routing",
    name,
    closes: releases?.reduce((maxRelease, release) => Math.max(maxRelease, release), 0) ?? 0,
    travel:
      "points" in distances
        ? { metric: "euclidean", rounding: distances.rounding }
        : { metric: "matrix", places: distances.matrix.map((_, node) => String(node)), distance: distances.matrix },
    depot: getLocation(0),
    vehicles: [
      { id: "vehicle", count: instance.vehicleCount ?? Math.max(1, nodeCount - 1), maxTrips: 1, capacity, shift },
    ],
    orders: Array.from({ length: nodeCount - 1 }, (_, index) => {
      const node = index + 1;
      return {
        id: String(node),
        ...getLocation(node),
        demand: demands?.[node],
        service: services?.[node],
        release: releases?.[node],
        window: windows?.[node],
      };
    }),
  };
}

/** Returns the trimmed lines with their 1-based numbers, omitting empty lines and lines that start with `#`. */
export function splitContentLines(text: string): { lineNumber: number; text: string }[] {
  return text.split(/\r\n|\r|\n/).flatMap((line, index) => {
    const trimmedLine = line.trim();
    return trimmedLine === "" || trimmedLine.startsWith("#") ? [] : [{ lineNumber: index + 1, text: trimmedLine }];
  });
}

const DECIMAL_PATTERN = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;

/** Returns NaN unless `token` is a decimal number, with an optional sign and exponent. */
export function parseDecimal(token: string): number {
  return DECIMAL_PATTERN.test(token) ? Number(token) : Number.NaN;
}
