import { quoteValue } from "../../core/errors.js";
import { type RawObject, type ReferenceChecker, toRawArray, toRawObject, type WorkCheck } from "../references.js";

const LOCATION_KEYS = new Map<unknown, string[]>([
  ["euclidean", ["x", "y"]],
  ["haversine", ["lat", "lon"]],
  ["matrix", ["place"]],
]);

/** Reports the reference issues of the site, and returns the check for its orders. */
export function checkRoutingReferences(scenario: RawObject, checker: ReferenceChecker): WorkCheck {
  const travel = scenario.travel === undefined ? { metric: "euclidean" } : toRawObject(scenario.travel);
  const places = checker.checkUnique(toRawArray(travel.places), (index) => ["travel", "places", index], "place");
  if (Array.isArray(travel.places)) {
    for (const key of ["distance", "duration"]) checkSquareMatrix(travel[key], travel.places.length, key, checker);
  }

  const requiredKeys = LOCATION_KEYS.get(travel.metric) ?? [];
  const checkLocation: WorkCheck = (location, path, targetChecker) => {
    for (const key of requiredKeys) {
      if (location[key] === undefined)
        targetChecker.report(
          [...path, key],
          `is missing; the metric ${quoteValue(travel.metric)} needs ${requiredKeys.join(" and ")}`,
        );
    }
    if (Array.isArray(travel.places)) targetChecker.checkKnown(location.place, places, "place", [...path, "place"]);
  };
  if (scenario.depot !== undefined) checkLocation(toRawObject(scenario.depot), ["depot"], checker);

  const vehicleIds = checker.checkUniqueIds(scenario, "vehicles");
  const orderIds = checker.checkUniqueIds(scenario, "orders");
  checker.checkDisruptions(scenario, { ids: orderIds, label: "order" }, { ids: vehicleIds, label: "vehicle" });
  toRawArray(scenario.disruptions).forEach((entry, index) => {
    const { type, id, unit = 0 } = toRawObject(entry);
    const vehicleIndex = typeof id === "string" ? vehicleIds.get(id) : undefined;
    if (type !== "down" || vehicleIndex === undefined) return;
    const { count = 1 } = toRawObject(toRawArray(scenario.vehicles)[vehicleIndex]);
    if (typeof unit === "number" && typeof count === "number" && unit >= count) {
      checker.report(
        ["disruptions", index, "unit"],
        `is ${unit}, but ${quoteValue(id)} has a count of ${count}, and units count from 0`,
      );
    }
  });
  return checkLocation;
}

function checkSquareMatrix(matrix: unknown, size: number, key: string, checker: ReferenceChecker): void {
  if (!Array.isArray(matrix)) return;
  if (matrix.length !== size) checker.report(["travel", key], `has ${matrix.length} rows for ${size} places`);
  matrix.forEach((row, index) => {
    if (Array.isArray(row) && row.length !== size)
      checker.report(["travel", key, index], `has ${row.length} entries for ${size} places`);
  });
}
