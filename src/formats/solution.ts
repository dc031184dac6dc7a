import { type Fault, InputError, quoteValue } from "../core/errors.js";
import type { RoutingResult, RoutingScenarioInput } from "../problems/routing/schema.js";
import { parseDecimal, splitContentLines } from "./benchmark-instance.js";

// In a .sol file an order is its 1-based index, a route is all trips of one vehicle, and 0 is a reload at the depot.

function getSingleVehicleType({ vehicles }: RoutingScenarioInput, source?: string) {
  if (vehicles.length > 1)
    throw new InputError(
      `a .sol file supports one vehicle type, but the scenario has ${vehicles.length}; use JSON`,
      source,
    );
  return { id: vehicles[0].id, count: vehicles[0].count ?? 1 };
}

/**
 * Formats a result as a VRPLIB `.sol` file. With a single vehicle, each trip is written as a separate route.
 * @throws InputError if `scenario` has more than one vehicle type.
 */
export function formatSolution(
  scenario: RoutingScenarioInput,
  { trips, cost }: Pick<RoutingResult, "trips" | "cost">,
): string {
  const { count: vehicleCount } = getSingleVehicleType(scenario);
  const orderNumbersById = new Map(scenario.orders?.map(({ id }, index) => [id, index + 1]));
  const visitsByRoute = new Map<number, string>();
  trips.forEach(({ unit, stops }, index) => {
    const routeIndex = vehicleCount === 1 ? index : unit;
    const visits = stops.map(({ order }) => orderNumbersById.get(order)).join(" ");
    visitsByRoute.set(
      routeIndex,
      visitsByRoute.has(routeIndex) ? `${visitsByRoute.get(routeIndex)} 0 ${visits}` : visits,
    );
  });
  return `${[...visitsByRoute.values()].map((visits, index) => `Route #${index + 1}: ${visits}\n`).join("")}Cost ${Number(cost.toPrecision(12))}\n`;
}

/**
 * Parses a `.sol` file as a result without times. `costTolerance` reflects the number of decimals in the printed cost.
 */
export function readSolution(
  text: string,
  scenario: RoutingScenarioInput,
  source: string,
): { result: unknown; costTolerance: number } {
  const { id: vehicle, count: vehicleCount } = getSingleVehicleType(scenario, source);
  const issues: Fault[] = [];
  const trips: { vehicle: string; unit: number; stops: { order: string }[] }[] = [];
  let routeCount = 0;
  let costText: string | undefined;
  for (const { lineNumber, text: line } of splitContentLines(text)) {
    const reportIssue = (message: string) => issues.push({ path: `line ${lineNumber}`, message });
    costText = /^cost\b\s*:?\s*(.*)$/i.exec(line)?.[1] ?? costText;
    if (/^cost\b/i.test(line) && Number.isNaN(parseDecimal(costText ?? "")))
      reportIssue(`the cost ${quoteValue(costText)} is not a number`);
    if (!/^route\b/i.test(line)) continue;
    const visits = /^route\s*#?\s*\d+\s*:(.*)$/i.exec(line)?.[1].trim();
    if (visits === undefined) reportIssue('invalid route; expected the format "Route #1: 4 2 7"');
    if (!visits) continue;
    const unit = routeCount++ % Math.max(1, vehicleCount);
    let stops: { order: string }[] = [];
    for (const token of visits.split(/\s+/)) {
      if (!/^\d+$/.test(token)) reportIssue(`${quoteValue(token)} is not a customer number`);
      else if (Number(token) === 0) stops = [];
      else if (stops.push({ order: scenario.orders?.[Number(token) - 1]?.id ?? token }) === 1)
        trips.push({ vehicle, unit, stops });
    }
  }
  if (routeCount === 0 && costText === undefined)
    issues.push({ path: "", message: 'is neither a JSON result nor a .sol file with lines like "Route #1: 4 2 7"' });
  if (issues.length > 0) throw new InputError(issues, source);
  const decimalCount = /\.(\d*)/.exec(costText ?? "")?.[1].length ?? 0;
  return {
    result: { trips, cost: costText === undefined ? undefined : Number(costText) },
    costTolerance: 0.5 * 10 ** -decimalCount + 1e-8 * Number(costText ?? 0),
  };
}
