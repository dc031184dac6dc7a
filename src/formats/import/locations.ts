import { range } from "../../core/lists.js";
import { compileTravel, getLegDistance } from "../../problems/routing/travel.js";
import type { SourceTable } from "./source-table.js";

export interface Location {
  readonly x?: number;
  readonly y?: number;
  readonly lat?: number;
  readonly lon?: number;
  readonly place?: string;
}

/** A location, with a callback that reports an issue at its source cell or option. */
export interface LocationInput {
  readonly location: Location;
  reportIssue(field: string, message: string): void;
}

export const LOCATION_FIELDS = { x: "amount", y: "amount", lat: "degrees", lon: "degrees", place: "text" } as const;
export const LOCATION_ALIASES = {
  x: "xcoord xcoordinate coordx xpos",
  y: "ycoord ycoordinate coordy ypos",
  lat: "latitude",
  lon: "longitude lng long",
};

export function readLocations(source: SourceTable): LocationInput[] {
  const [x, y, lat, lon] = ["x", "y", "lat", "lon"].map((field) => source.readAmounts(field));
  const placeNames = source.readTexts("place");
  return range(source.length).map((row) => ({
    location: { x: x[row], y: y[row], lat: lat[row], lon: lon[row], place: placeNames[row] },
    reportIssue: (field, message) => source.table.reportCell(row, field, message),
  }));
}

const HAVERSINE_TRAVEL = compileTravel({ metric: "haversine", speed: 1 });
export const computeDistanceKm = (from: Location, to: Location) =>
  getLegDistance(
    HAVERSINE_TRAVEL,
    { x: from.lon as number, y: from.lat as number, place: 0 },
    { x: to.lon as number, y: to.lat as number, place: 0 },
  );
export const swapLatLon = ({ lat, lon }: Location) => ({ lat: lon, lon: lat });
export const hasLatLon = ({ lat, lon }: Location) => lat !== undefined && lon !== undefined;

/**
 * A location beyond this distance from the center is reported if it has a zero coordinate, or if swapping `lat` and
 * `lon` reduces the distance by a factor of more than 5.
 */
const OUTLIER_DISTANCE_KM = 50;

/** Reports failed geocodes and swapped `lat` and `lon` values. */
export function checkCoordinates(depot: LocationInput, orders: readonly LocationInput[]): void {
  const geocodedOrders = orders.filter(({ location }) => hasLatLon(location));
  const getSortedCoordinates = (key: "lat" | "lon") =>
    Float64Array.from([...geocodedOrders, depot].flatMap(({ location }) => location[key] || [])).sort();
  const [lats, lons] = [getSortedCoordinates("lat"), getSortedCoordinates("lon")];
  const medianLocation = { lat: lats[lats.length >> 1], lon: lons[lons.length >> 1] };
  const center = geocodedOrders.length < 3 && hasLatLon(depot.location) ? depot.location : medianLocation;
  for (const input of [depot, ...geocodedOrders]) {
    const { location } = input;
    const distanceKm = computeDistanceKm(center, location);
    const coordinateText = `${location.lat}, ${location.lon}`;
    if (distanceKm > OUTLIER_DISTANCE_KM && (location.lat === 0 || location.lon === 0))
      input.reportIssue(
        location.lat === 0 ? "lat" : "lon",
        `${coordinateText} has a zero coordinate, which usually means that the address was not found`,
      );
    else if (location.lat === 0 && location.lon === 0)
      input.reportIssue("lat", "0, 0 usually means that the address was not found");
    else if (Math.abs(location.lat as number) > 90 && Math.abs(location.lon as number) <= 90)
      input.reportIssue("lat", `${location.lat} cannot be a latitude; are lat and lon swapped?`);
    else if (distanceKm > OUTLIER_DISTANCE_KM && 5 * computeDistanceKm(center, swapLatLon(location)) < distanceKm)
      input.reportIssue(
        "lat",
        `${coordinateText} is ${Math.round(distanceKm)} km from the ${input === depot ? "orders; lat and lon are swapped here, or in all of them" : "other places; lat and lon seem to be swapped"}`,
      );
  }
}
