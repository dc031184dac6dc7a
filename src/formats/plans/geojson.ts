import { InputError, quoteValue } from "../../core/errors.js";
import type { RoutingResult, RoutingScenario } from "../../problems/routing/schema.js";

type Location = RoutingScenario["depot"];

const createFeature = (type: string, coordinates: unknown, properties: object) => ({
  type: "Feature",
  geometry: { type, coordinates },
  properties,
});

/**
 * Formats a result as GeoJSON: the depot and the orders as points, and each trip as a line string. Positions are [lon,
 * lat], or [x, y] if the depot has no `lat`.
 */
export function formatGeoJson(
  { depot, orders }: RoutingScenario,
  result: Pick<RoutingResult, "trips" | "unassigned">,
): string {
  const getCoordinates = (location: Location & { id?: string }) => {
    const coordinates = depot.lat === undefined ? [location.x, location.y] : [location.lon, location.lat];
    if (coordinates.includes(undefined))
      throw new InputError(
        `GeoJSON needs lat and lon, but ${location.id === undefined ? "the depot" : `order ${quoteValue(location.id)}`} has none`,
      );
    return coordinates;
  };
  const depotCoordinates = getCoordinates(depot);
  const coordinatesById = new Map(orders.map((order) => [order.id, getCoordinates(order)]));
  const features = [
    createFeature("Point", depotCoordinates, { kind: "depot" }),
    ...result.trips.flatMap(({ stops, ...trip }, tripIndex) => [
      ...(stops.length === 0
        ? []
        : [
            createFeature(
              "LineString",
              [
                depotCoordinates,
                ...stops.map(({ order }) => coordinatesById.get(order)),
                ...(trip.return === null ? [] : [depotCoordinates]),
              ],
              { kind: "trip", trip: tripIndex, ...trip },
            ),
          ]),
      ...stops.map((stop, stopIndex) =>
        createFeature("Point", coordinatesById.get(stop.order), {
          kind: "stop",
          vehicle: trip.vehicle,
          unit: trip.unit,
          trip: tripIndex,
          stop: stopIndex + 1,
          ...stop,
        }),
      ),
    ]),
    ...result.unassigned.map(({ id, reason }) =>
      createFeature("Point", coordinatesById.get(id), { kind: "unassigned", order: id, reason }),
    ),
  ];
  return `${JSON.stringify({ type: "FeatureCollection", features })}\n`;
}
