import type { LoadedScenario } from "../formats/read-scenarios.js";
import type { AnyResult } from "../problems/scenario.js";
import { describeScenario } from "../report/metrics.js";
import { formatNumber, formatTable, sanitizeText } from "./output.js";

const MAX_ROWS = 20;

export function formatHeading({ scenario, source, distanceRule }: LoadedScenario): string {
  return `${sanitizeText(scenario.name ?? source)}: ${describeScenario(scenario)}${distanceRule === undefined ? "" : `\nDistances: ${distanceRule}`}`;
}

function formatFirstRows(head: string[], rows: readonly (string | number)[][]): string {
  const truncationNote =
    rows.length > MAX_ROWS ? `\nand ${formatNumber(rows.length - MAX_ROWS)} more; --json or --out writes all rows` : "";
  return formatTable(head, rows.slice(0, MAX_ROWS)) + truncationNote;
}

/** Formats the first `MAX_ROWS` rows of the plan and of the unassigned work, and the cancelled ids. */
export function formatDetails(result: AnyResult): string[] {
  const formatTime = (time: number | null, date?: string) => date?.slice(0, 16).replace("T", " ") ?? time ?? "never";
  const formatIds = (ids: string[]) =>
    ids.length > 10 ? `${ids.slice(0, 9).join(" ")} and ${ids.length - 9} more` : ids.join(" ");
  const parts: string[] = [];
  if (result.metrics.served > 0 && result.kind !== "routing") {
    const rows = result.schedule.map((row) => [
      row.machine,
      row.job,
      formatTime(row.start, row.startDate),
      row.setup,
      formatTime(row.end, row.endDate),
    ]);
    parts.push(formatFirstRows(["machine", "job", "start", "setup", "end"], rows));
  } else if (result.metrics.served > 0 && result.kind === "routing") {
    const rows = result.trips.map((trip) => [
      trip.vehicle,
      trip.unit,
      formatTime(trip.depart, trip.departDate),
      formatTime(trip.return, trip.returnDate),
      formatIds(trip.stops.map(({ order }) => order)),
    ]);
    parts.push(formatFirstRows(["vehicle", "unit", "depart", "return", "orders"], rows));
  }
  if (result.unassigned.length > 0)
    parts.push(
      formatFirstRows(
        ["unassigned", "why"],
        result.unassigned.map(({ id, reason }) => [id, reason]),
      ),
    );
  if (result.cancelled.length > 0) parts.push(`Cancelled: ${sanitizeText(formatIds(result.cancelled))}`);
  return parts;
}
