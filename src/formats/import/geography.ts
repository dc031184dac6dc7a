import { InputError } from "../../core/errors.js";
import { SECONDS_PER_UNIT } from "../../problems/common-schema.js";
import { normalizeFloat } from "../tables/number-parser.js";
import { type ImportRun, omitUndefined } from "./import-run.js";
import { checkCoordinates, type LocationInput, readLocations } from "./locations.js";
import type { OsrmMatrix } from "./osrm-matrix.js";
import type { SourceTable } from "./source-table.js";
import type { SquareMatrix } from "./square-matrix.js";

const DEFAULT_SPEED_KMH = 30;

/**
 * Returns the depot from `--depot`, the orders' depot row or the vehicles' locations, and reports conflicts among them.
 */
function resolveDepot(
  { settings: { depot }, issues }: ImportRun,
  isGeographic: boolean,
  depotInputs: readonly LocationInput[],
): LocationInput {
  const reportIssue = (_: string, message: string) => issues.push({ path: "--depot", message });
  const optionInput = depot && {
    location: isGeographic ? { lat: depot[0], lon: depot[1] } : { x: depot[0], y: depot[1] },
    reportIssue,
  };
  const [firstInput = { location: {}, reportIssue }, ...otherInputs] = [
    ...(optionInput ? [optionInput] : []),
    ...depotInputs,
  ].filter(({ location }) => Object.keys(omitUndefined(location)).length > 0);
  for (const input of otherInputs) {
    const conflictingEntry = Object.entries(input.location).find(
      ([key, value]) => value !== undefined && (firstInput.location[key as "x"] ?? value) !== value,
    );
    if (conflictingEntry)
      input.reportIssue(
        conflictingEntry[0],
        `is a second depot, in addition to ${Object.values(omitUndefined(firstInput.location)).join(", ")}; Sortie supports one depot`,
      );
  }
  return firstInput;
}

/** Returns the speed in kilometers per scenario time unit. */
function convertSpeed({ settings: { speed = DEFAULT_SPEED_KMH, unit = "minute" } }: ImportRun): number {
  return normalizeFloat((speed * SECONDS_PER_UNIT[unit]) / 3600);
}

/**
 * Returns the `travel` of a square matrix. Values without a unit are distances if `speed` is set, and otherwise travel
 * times, which are also the cost.
 */
function createSquareTravel(run: ImportRun, isGeographic: boolean, { quantity, path, travel }: SquareMatrix) {
  const { settings, notes, timestampResolver } = run;
  const { speed, unit = "minute" } = settings;
  if (quantity === "distances" || (quantity === undefined && speed !== undefined)) {
    if (quantity === undefined && !isGeographic) return { ...travel, speed };
    notes.push(
      `The matrix is in kilometres, and vehicles drive at ${speed ?? DEFAULT_SPEED_KMH} km/h; --speed changes that.`,
    );
    return { ...travel, speed: convertSpeed(run) };
  }
  const hasClockTimes =
    timestampResolver.hasClockTimes || settings.start !== undefined || Object.keys(settings.shifts).length > 0;
  if (quantity === undefined && hasClockTimes && settings.unit === undefined)
    run.issues.push({
      path,
      message:
        "could contain driving times or distances; write the unit in its top left cell, as in min or km, or give --matrix-unit",
    });
  notes.push(
    `The matrix is driving time in ${unit}s, and that is the cost; --matrix-unit sets the unit of its values.`,
  );
  return travel;
}

function createTravel(run: ImportRun, isGeographic: boolean, matrix: OsrmMatrix | SquareMatrix | undefined) {
  if (matrix?.kind === "square") return createSquareTravel(run, isGeographic, matrix);
  const { settings, notes } = run;
  const { unit = "minute" } = settings;
  if (settings.matrixUnit !== undefined)
    run.issues.push({ path: "--matrix-unit", message: "applies only to a --matrix that is a square table" });
  const speed = isGeographic ? convertSpeed(run) : settings.speed;
  if (isGeographic && !matrix?.hasDurations && settings.speed === undefined)
    notes.push(`Vehicles drive at ${DEFAULT_SPEED_KMH} km/h; --speed or --matrix changes that.`);
  if (matrix === undefined) return omitUndefined({ metric: isGeographic ? "haversine" : "euclidean", speed });
  notes.push(
    matrix.hasDistances
      ? `The matrix is in kilometres and ${unit}s.`
      : `The matrix has no distances, so the cost is driving time, in ${unit}s.`,
  );
  return omitUndefined({ ...matrix.travel, speed: matrix.hasDurations ? undefined : speed });
}

/** Returns the scenario's `travel`, its depot, and the location of each row of `orders`. */
export function resolveGeography(
  run: ImportRun,
  orders: SourceTable,
  vehicles: SourceTable,
  depotRows: readonly number[],
  matrix: OsrmMatrix | SquareMatrix | undefined,
) {
  const { columnsByField, source, hasHeaderIssues } = orders.table;
  const isGeographic =
    columnsByField.has("lat") ||
    columnsByField.has("lon") ||
    (matrix !== undefined && (matrix.kind === "osrm" || !columnsByField.has("x")));
  const orderInputs = readLocations(orders);
  const depot = resolveDepot(run, isGeographic, [
    ...depotRows.map((row) => orderInputs[row]),
    ...readLocations(vehicles),
  ]);
  const travel = createTravel(run, isGeographic, matrix);
  checkCoordinates(
    depot,
    orderInputs.filter((_, row) => !depotRows.includes(row)),
  );

  if (matrix === undefined) {
    if (!isGeographic && !columnsByField.has("x") && !hasHeaderIssues)
      throw new InputError("needs the columns lat and lon, or x and y; or give --matrix", source);
    const message = `there is no depot; give --depot ${isGeographic ? "LAT,LON" : "X,Y"}, an order with the id "depot", or the vehicles' coordinates`;
    if ((isGeographic ? depot.location.lat : depot.location.x) === undefined) run.issues.push({ path: "", message });
    return {
      travel,
      depot: omitUndefined(depot.location),
      orderLocations: orderInputs.map(({ location }) => location),
    };
  }

  if (matrix.kind === "square") {
    const ids = orders.readTexts("id");
    const orderLocations = orderInputs.map((input, row) => matrix.resolveLocation(input, ids[row]));
    const depotName =
      depot.location.place ?? orderLocations[depotRows[0]]?.place ?? matrix.findDepotName(orderLocations);
    if (depotName === undefined)
      run.issues.push({
        path: matrix.path,
        message:
          'has no place "depot"; rename the depot to "depot", or give its name in a column "place" of the vehicles',
      });
    return { travel, depot: omitUndefined(matrix.resolveLocation(depot, depotName)), orderLocations };
  }

  // Without a `place` column, matrix indices follow the row order. The depot is index 0 unless it has its own row.
  const firstOrderIndex = depotRows.length > 0 ? 0 : 1;
  if (!columnsByField.has("place") && matrix.placeCount !== firstOrderIndex + orderInputs.length) {
    const message = `has ${matrix.placeCount} places, but the depot and the orders are ${firstOrderIndex + orderInputs.length}; list them in that order, or give each order's matrix index (from 0) in a column "place"`;
    run.issues.push({ path: matrix.path, message });
    run.throwIfInvalid();
  }
  return {
    travel,
    depot: omitUndefined(matrix.resolveLocation(depot, depotRows[0] ?? 0)),
    orderLocations: orderInputs.map((input, row) => matrix.resolveLocation(input, firstOrderIndex + row)),
  };
}
