import { stringify } from "csv-stringify/sync";
import type { Clock } from "../../problems/common-schema.js";
import type { AnyResult, AnyScenario } from "../../problems/scenario.js";
import { normalizeFloat } from "../tables/number-parser.js";
import { WallClock } from "../tables/wall-clock.js";
import { createIdCodecs, createInstantConverter, escapeFormula, escapeUndecodable, type IdCodec } from "./cells.js";

type Row = Record<string, string | number | undefined>;

export const PLAN_COLUMNS = {
  machines: ["machine", "job", "start", "setup", "end", "family", "due", "late", "status", "reason"],
  flowshop: ["machine", "job", "start", "end", "stage"],
  routing: [
    "vehicle",
    "unit",
    "trip",
    "order",
    "start",
    "depart",
    "return",
    "windowStart",
    "windowEnd",
    "due",
    "late",
    "status",
    "reason",
  ],
} as const;

function createTimeFormatter(clock: Clock | undefined) {
  const toInstantMs = createInstantConverter(clock);
  const wallClock = clock && new WallClock(clock.timeZone);
  return (time?: number | null) => {
    if (typeof time !== "number") return undefined;
    const instantMs = toInstantMs(time);
    return instantMs === undefined ? time : wallClock?.format(instantMs);
  };
}

/** Formats `value` with a decimal comma. Appends a zero to values such as 1,125, which could be read as 1125. */
function formatWithDecimalComma(value: number): string {
  return String(value)
    .replace(".", ",")
    .replace(/^-?[1-9]\d{0,2},\d{3}$/, "$&0");
}

/** Returns `items` stably sorted by the index of their id in `ids`, then by `getSecondaryKey`. */
function sortByIdOrder<Item>(
  ids: readonly string[],
  items: readonly Item[],
  getId: (item: Item) => string,
  getSecondaryKey = (_: Item) => 0,
): Item[] {
  const indicesById = new Map(ids.map((id, index) => [id, index]));
  const getIndex = (item: Item) => indicesById.get(getId(item)) as number;
  return items.toSorted(
    (first, second) => getIndex(first) - getIndex(second) || getSecondaryKey(first) - getSecondaryKey(second),
  );
}

function buildRows(scenario: AnyScenario, result: AnyResult): Row[] {
  const formatTime = createTimeFormatter(scenario.clock);
  const computeLateness = (time: number, due = Infinity) =>
    time > due ? Math.round(1000 * (time - due)) / 1000 : undefined;
  const rows: Row[] = [];
  if (scenario.kind === "routing" && result.kind === "routing") {
    const ordersById = new Map(scenario.orders.map((order) => [order.id, order]));
    let [previousVehicleKey, tripNumber] = ["", 0];
    for (const { vehicle, unit, depart, return: returnTime, stops } of sortByIdOrder(
      scenario.vehicles.map(({ id }) => id),
      result.trips,
      (trip) => trip.vehicle,
      (trip) => trip.unit,
    )) {
      tripNumber = previousVehicleKey === `${unit} ${vehicle}` ? tripNumber + 1 : 1;
      previousVehicleKey = `${unit} ${vehicle}`;
      const tripColumns = {
        vehicle,
        unit,
        trip: tripNumber,
        depart: formatTime(depart),
        return: formatTime(returnTime) ?? "never",
        status: "planned",
      };
      if (stops.length === 0) rows.push(tripColumns);
      for (const { order, start } of stops) {
        const { due, window } = ordersById.get(order) ?? {};
        rows.push({
          ...tripColumns,
          order,
          start: formatTime(start),
          windowStart: formatTime(window?.[0]),
          windowEnd: formatTime(window?.[1]),
          due: formatTime(due),
          late: computeLateness(start, due),
        });
      }
    }
  } else if (scenario.kind !== "routing" && result.kind !== "routing") {
    const jobsById = new Map(scenario.kind === "machines" ? scenario.jobs.map((job) => [job.id, job]) : []);
    const machineIds =
      scenario.kind === "machines"
        ? scenario.machines.map(({ id }) => id)
        : scenario.stages.flatMap((stage) => stage.machines);
    for (const row of sortByIdOrder<(typeof result.schedule)[number]>(
      machineIds,
      result.schedule,
      ({ machine }) => machine,
    )) {
      const { due, family } = jobsById.get(row.job) ?? {};
      rows.push({
        ...row,
        start: formatTime(row.start),
        end: formatTime(row.end),
        setup: normalizeFloat(row.setup),
        family,
        due: formatTime(due),
        late: computeLateness(row.end, due),
        status: "planned",
      });
    }
  }
  const workKey = scenario.kind === "routing" ? "order" : "job";
  for (const { id, reason } of result.unassigned) rows.push({ [workKey]: id, status: "unassigned", reason });
  for (const id of result.cancelled) rows.push({ [workKey]: id, status: "cancelled" });
  return rows;
}

/**
 * Formats a plan as CSV, with dates if the scenario has a `clock`. Text that a spreadsheet would evaluate as a formula
 * is prefixed with an apostrophe. A time outside the years 1900 to 9999 remains a number. If `separator` is ";",
 * numbers use decimal commas.
 */
export function formatPlan(scenario: AnyScenario, result: AnyResult, separator = ","): string {
  const { resourceCodec, workCodec } = createIdCodecs(scenario);
  const codecsByColumn: Record<string, IdCodec | undefined> = {
    machine: resourceCodec,
    vehicle: resourceCodec,
    job: workCodec,
    order: workCodec,
  };
  const text = stringify(buildRows(scenario, result), {
    header: true,
    columns: [...PLAN_COLUMNS[scenario.kind]],
    delimiter: separator,
    // Some spreadsheets split cells at these characters regardless of the delimiter, and trim leading spaces.
    quoted_match: /[;\t]/,
    cast: {
      number: (value) => (separator === ";" ? formatWithDecimalComma(value) : String(value)),
      string: (value, { column }) =>
        escapeFormula(codecsByColumn[String(column)]?.formatId(value) ?? escapeUndecodable(value)),
    },
  });
  // Without a byte-order mark, Excel decodes the file with the system's legacy code page.
  return /\P{ASCII}/u.test(text) ? `\uFEFF${text}` : text;
}
