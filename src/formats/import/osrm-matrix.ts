import { z } from "zod";
import { type Fault, InputError } from "../../core/errors.js";
import { readText } from "../../core/files.js";
import { range } from "../../core/lists.js";
import { compileLazily, validateInput } from "../../core/validation.js";
import { LIMITS, SECONDS_PER_UNIT } from "../../problems/common-schema.js";
import { isJsonLike, parseDocument } from "../json.js";
import type { TimeUnit } from "../tables/number-parser.js";
import { computeDistanceKm, hasLatLon, type Location, type LocationInput, swapLatLon } from "./locations.js";

/** OSRM returns small negative values for two points on one road segment. Values down to this one are clamped to 0. */
const MIN_CELL_VALUE = -100;
const cellSchema = z
  .number()
  .min(MIN_CELL_VALUE, { error: ({ input }) => `is ${input}; write null if there is no road` });
const tableSchema = compileLazily(z.array(z.array(cellSchema.nullable())).max(LIMITS.placeCount)).optional();
const waypointsSchema = z
  .array(z.object({ location: z.tuple([z.number(), z.number()]), distance: z.number().optional() }))
  .optional();
const responseSchema = z.object({
  code: z.string().default("Ok"),
  message: z.string().optional(),
  durations: tableSchema,
  distances: tableSchema,
  sources: waypointsSchema,
});

/** The maximum distance between a waypoint and its order, in addition to the snap distance that OSRM reports. */
const MAX_SNAP_DISTANCE_KM = 2;

/** Reads a response of OSRM's table service, converted to kilometers and `unit`. Places are named by 0-based index. */
export async function readOsrmMatrix(path: string, unit: TimeUnit) {
  const text = await readText(path);
  if (!isJsonLike(text))
    throw new InputError(
      "is not a response of OSRM's table service; the name of a square table must end in .csv or .xlsx",
      path,
    );
  const { code, message, durations, distances, sources } = validateInput(
    responseSchema,
    parseDocument({ text, source: path }).value,
    path,
  );
  if (code !== "Ok") throw new InputError(`contains an OSRM error: ${code}${message ? `, ${message}` : ""}`, path);
  const { length: placeCount } = durations ?? distances ?? [];
  if (placeCount === 0)
    throw new InputError("has neither durations nor distances; expected a response of OSRM's table service", path);
  const issues: Fault[] = Object.entries({ durations, distances }).flatMap(([key, rows = []]) => {
    const row = rows.findIndex((entries) => entries.length !== placeCount || rows.length !== placeCount);
    return row < 0
      ? []
      : {
          path: `${key}[${row}]`,
          message: `has ${rows[row].length} entries in ${rows.length} rows, for ${placeCount} places; request the full table, with every place as source and destination`,
        };
  });
  if (issues.length > 0) throw new InputError(issues, path);
  const scaleMatrix = (rows: typeof durations, divisor: number) =>
    rows?.map((row) => row.map((value) => value && Math.round((1e7 * Math.max(0, value)) / divisor) / 1e7));
  const [duration, distance] = [scaleMatrix(durations, SECONDS_PER_UNIT[unit]), scaleMatrix(distances, 1000)];

  return {
    kind: "osrm" as const,
    path,
    placeCount,
    hasDurations: duration !== undefined,
    hasDistances: distance !== undefined,
    travel: {
      metric: "matrix",
      places: range(placeCount).map(String),
      distance: distance ?? duration,
      ...(duration && distance && { duration }),
    },
    /**
     * Returns `location` with its matrix index as `place`. Missing coordinates are taken from the waypoint; others are
     * validated against it.
     */
    resolveLocation({ location, reportIssue }: LocationInput, matrixIndex: number): Location {
      const name = location.place ?? `${matrixIndex}`;
      const { location: [lon, lat] = [], distance: snapDistanceMeters = 0 } = sources?.[Number(name)] ?? {};
      if (!hasLatLon(location)) return { ...location, lat, lon, place: name };
      const distanceKm = computeDistanceKm(location, { lat, lon });
      if (distanceKm > MAX_SNAP_DISTANCE_KM + snapDistanceMeters / 1000) {
        const cause =
          computeDistanceKm(swapLatLon(location), { lat, lon }) < distanceKm
            ? "OSRM expects the longitude first"
            : "the matrix must list the depot, and then the orders row by row";
        reportIssue("lat", `is ${Math.round(distanceKm)} km from place ${name} of ${path}; ${cause}`);
      }
      return { ...location, place: name };
    },
  };
}

export type OsrmMatrix = Awaited<ReturnType<typeof readOsrmMatrix>>;
