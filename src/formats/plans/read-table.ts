import { quoteValue } from "../../core/errors.js";
import { range } from "../../core/lists.js";
import { SECONDS_PER_UNIT } from "../../problems/common-schema.js";
import { getOriginMs } from "../../problems/dates.js";
import type { AnyScenario } from "../../problems/scenario.js";
import { NumberParser } from "../tables/number-parser.js";
import { checkTables, Table } from "../tables/table.js";
import { type DateSettings, type Timestamp, TimestampResolver } from "../tables/timestamps.js";
import { createIdCodecs, createInstantConverter, type IdCodec } from "./cells.js";
import { PLAN_COLUMNS } from "./write-table.js";

export interface PlanSettings extends Pick<DateSettings, "dateOrder" | "repeatedHour"> {
  readonly decimal?: "point" | "comma";
  readonly encoding?: string;
  /** Ignores the times in the table, so that each row starts as early as possible, in row order. */
  readonly retime?: boolean;
}

/** Returns each row's id. An exact match with a scenario id takes precedence over other meanings, such as NULL. */
function readIds(table: Table, field: string, codec: IdCodec): (string | undefined)[] {
  let texts: (string | undefined)[] | undefined;
  return range(table.length).map((row) => {
    const cell = table.getCell(row, field);
    const id = codec.findExactId(String(cell));
    if (id !== undefined || cell === "") return id;
    texts ??= table.readTexts(field);
    const text = texts[row];
    return text === undefined ? undefined : (codec.findSimilarId(text) ?? text);
  });
}

/**
 * Reads a plan table from `formatPlan`, possibly edited, as a result for the checker. End times, setups and lateness
 * are derived values and are not read.
 */
export async function readPlan(path: string, scenario: AnyScenario, settings: PlanSettings) {
  const { kind, clock } = scenario;
  const [resourceKey, workKey] = kind === "routing" ? ["vehicle", "order"] : ["machine", "job"];
  const fields: readonly string[] = PLAN_COLUMNS[kind];
  // User-added columns are ignored, except those that may be a misspelled start, depart, trip or unit column.
  const mapHeader = (header: string) =>
    (/^(st|de|tr|un)/i.test(header) && header.length < 8) ||
    fields.some((field) => field.toLowerCase() === header.toLowerCase())
      ? undefined
      : null;
  const codecs = createIdCodecs(scenario);
  const table = await Table.read(path, {
    name: "plan",
    fields,
    requiredFields: [resourceKey, workKey],
    mapHeader,
    // An id may look like the label of a total or footer, which is the first non-empty cell of its row.
    isDataRow(cells) {
      const label = String(cells.find((cell) => cell !== ""));
      return (codecs.resourceCodec.findExactId(label) ?? codecs.workCodec.findExactId(label)) !== undefined;
    },
    encoding: settings.encoding,
    unknownColumnHint: "rename it",
  });
  if (table.hasHeaderIssues) checkTables([table]);
  const numberParser = new NumberParser(table, ["start", "depart", "setup", "late", "end", "return"], settings.decimal);
  const timestampResolver = new TimestampResolver({ ...settings, timeZone: clock?.timeZone ?? "UTC" });
  const unitMs = 1000 * SECONDS_PER_UNIT[clock?.unit ?? "second"];
  const toInstantMs = createInstantConverter(clock);
  const readTimestamps = (field: string) => {
    const reportIssue = (row: number, message: string) => table.reportCell(row, field, message);
    const timestampSource = {
      file: table,
      isEnd: false,
      reportIssue,
      parseSeconds: (cell: string | number, row: number) => numberParser.parseCell(cell, row, field),
    };
    if (settings.retime) return [];
    return table.mapCells(field, (cell, row): Timestamp => {
      // A time outside the range of dates is written as a number, whose digits may resemble a date's.
      const time = Number(String(cell).replace(",", "."));
      const isOutsideDateRange = clock !== undefined && Number.isFinite(time) && toInstantMs(time) === undefined;
      return isOutsideDateRange
        ? { seconds: numberParser.parseCell(cell, row, field) }
        : timestampResolver.addCell(cell, row, timestampSource);
    });
  };
  const [starts, departures] = [readTimestamps("start"), readTimestamps("depart")];
  timestampResolver.resolveAll(true, clock === undefined);
  const originMs = clock && getOriginMs(clock);
  const resolveTime = (timestamps: readonly (Timestamp | undefined)[], row: number, field: string) => {
    const { instantMs, timeOfDayMs, seconds } = timestamps[row] ?? {};
    if (timeOfDayMs !== undefined || (instantMs !== undefined && originMs === undefined))
      return table.reportCell(
        row,
        field,
        `${quoteValue(table.getCell(row, field))} ${clock ? "must include a date" : "must be a number, since the scenario has no clock"}`,
      );
    return instantMs === undefined ? seconds : (instantMs - (originMs as number)) / unitMs;
  };

  const resourceIds = readIds(table, resourceKey, codecs.resourceCodec);
  const workIds = readIds(table, workKey, codecs.workCodec);
  const [units, tripNumbers, statuses] = [
    numberParser.parseColumn("unit"),
    numberParser.parseColumn("trip"),
    table.readTexts("status"),
  ];
  const result = { unassigned: [] as { id: string }[], cancelled: [] as string[] };
  /** The table row of each path in the result, for violation messages. */
  const rowLabelsByPath = new Map<string, string>();
  const recordRow = (path: string, row: number) => rowLabelsByPath.set(path, `row ${table.getRowNumber(row)}`);

  const plannedRows = range(table.length).filter((row) => {
    const id = workIds[row];
    if (id === undefined && (kind !== "routing" || resourceIds[row] === undefined))
      table.reportCell(row, workKey, "is missing");
    if (id === undefined || resourceIds[row] !== undefined) return resourceIds[row] !== undefined;
    if (statuses[row]?.toLowerCase() === "cancelled") recordRow(`cancelled[${result.cancelled.push(id) - 1}]`, row);
    else recordRow(`unassigned[${result.unassigned.push({ id }) - 1}]`, row);
    return false;
  });

  const schedule = plannedRows.map((row, index) => {
    recordRow(`schedule[${index}]`, row);
    return { job: workIds[row], machine: resourceIds[row], start: resolveTime(starts, row, "start") };
  });
  const rowsByTrip = new Map<string, number[]>();
  for (const row of kind === "routing" ? plannedRows : []) {
    const key = JSON.stringify([resourceIds[row], units[row] ?? 0, tripNumbers[row] ?? 1]);
    if (!rowsByTrip.get(key)?.push(row)) rowsByTrip.set(key, [row]);
  }
  const trips = [...rowsByTrip.values()]
    .sort(([first], [second]) => (tripNumbers[first] ?? 1) - (tripNumbers[second] ?? 1))
    .map((rows, tripIndex) => {
      const [firstRow] = rows;
      const stops = rows.flatMap((row) =>
        workIds[row] === undefined ? [] : { row, order: workIds[row], start: resolveTime(starts, row, "start") },
      );
      if (stops.every(({ start }) => start !== undefined))
        stops.sort((first, second) => (first.start as number) - (second.start as number));
      recordRow(`trips[${tripIndex}]`, firstRow);
      for (const [index, { row }] of stops.entries()) recordRow(`trips[${tripIndex}].stops[${index}]`, row);
      const returnTime = String(table.getCell(firstRow, "return")).toLowerCase() === "never" ? null : undefined;
      return {
        vehicle: resourceIds[firstRow],
        unit: units[firstRow] ?? 0,
        depart: resolveTime(departures, firstRow, "depart"),
        return: returnTime,
        stops,
      };
    });
  checkTables([table]);
  // Dates are written to the second. A spreadsheet may truncate them to the minute, and numbers to ten digits.
  const timeTolerance = timestampResolver.hasDates
    ? (timestampResolver.hasTimesWithoutSeconds ? 60_000 : 1000) / unitMs
    : 1e-5;
  return {
    result: { ...result, ...(kind === "routing" ? { trips } : { schedule }) },
    timeTolerance,
    labelsByPath: rowLabelsByPath,
  };
}
