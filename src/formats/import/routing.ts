import { quoteValue } from "../../core/errors.js";
import { range } from "../../core/lists.js";
import type { RoutingScenarioInput } from "../../problems/routing/schema.js";
import { DAY_MS } from "../tables/date-time-parser.js";
import type { Timestamp } from "../tables/timestamps.js";
import type { WallClock } from "../tables/wall-clock.js";
import { resolveGeography } from "./geography.js";
import { type Imported, ImportRun, omitUndefined, type ScenarioDraft } from "./import-run.js";
import { readLoads } from "./loads.js";
import { LOCATION_ALIASES, LOCATION_FIELDS, type Location } from "./locations.js";
import { readOsrmMatrix } from "./osrm-matrix.js";
import { AMBIGUOUS_END_MESSAGE, type PlanningPeriod } from "./periods.js";
import { type Fleet, findServiceStart } from "./service-days.js";
import { type ImportOptions, resolveImportSettings } from "./settings.js";
import { createNameNormalizer, foldCase, type NameNormalizer, type SourceTable } from "./source-table.js";
import { readSquareMatrix } from "./square-matrix.js";
import { describeAmbiguousPriority, type TableSchema } from "./table-schema.js";
import { readVehicles, UNSUPPORTED_LOAD_DIMENSIONS, VEHICLES_SCHEMA } from "./vehicles.js";

/** The options of `importRouting`. Tables are paths of CSV or xlsx files; one workbook may contain several tables. */
export interface RoutingImport extends Omit<ImportOptions, "objective"> {
  /** The path of the orders table. */
  readonly orders: string;
  /** The path of the vehicles table. */
  readonly vehicles: string;
  /** The path of a square table (.csv, .tsv or .xlsx) or of a JSON response of OSRM's table service. */
  readonly matrix?: string;
}

const ORDERS_SCHEMA: TableSchema = {
  name: "orders",
  fields: {
    id: "text",
    ...LOCATION_FIELDS,
    demand: "amount",
    release: "timestamp",
    service: "duration",
    window: "timestamp",
    windowStart: "timestamp",
    windowEnd: "timestamp",
    due: "timestamp",
    weight: "amount",
    skills: "text",
    type: "text",
  },
  requiredFields: ["id"],
  aliases: {
    ...LOCATION_ALIASES,
    id: "orderid orderno ordernumber order stopid stop custno customerno customerid customernumber name",
    demand: "weightkg loadkg demandkg load kg",
    release: "releasetime releasedate",
    service: "servicetime serviceduration",
    window: "timewindow",
    windowStart: "windowfrom timewindowstart twstart",
    windowEnd: "windowto timewindowend twend",
    due: "duedate duetime",
    weight: "priorityweight",
  },
  // In Solomon's column layout, the ready time and the due date are the time window.
  getContextAliases: (headerKeys) =>
    ["xcoord", "readytime", "duedate"].every((key) => headerKeys.has(key))
      ? { windowStart: "readytime", windowEnd: "duedate" }
      : undefined,
  unsupportedHeaders: [
    UNSUPPORTED_LOAD_DIMENSIONS,
    [/^pickup/, "Sortie delivers from the depot, and does not support pickups"],
  ],
  ambiguousHeaders: [
    describeAmbiguousPriority("orders"),
    [
      /^ready(time|at)?$/,
      'rename it "release" if the order can be loaded from then on, or "windowStart" if it can be delivered from then on',
    ],
    [/^deadline$/, 'rename it "due" if late delivery is allowed, or "windowEnd" if it is not'],
    [
      /^(qty|quantity|mass|size|(gross|net|total)?weight.+|(gross|net|total)weight)$/,
      'rename it "demand" if it is the load, in the unit of the vehicles\' capacity',
    ],
  ],
};

const TABLE_EXTENSION_PATTERN = /\.(csv|tsv|txt|xls[xm]?)$/i;
const DELIVERY_TYPE_PATTERN = /^(drop-?off|deliver(y)?|drop|customer|depot)$/;

/** Reads the columns of the orders table. One row may be the depot. */
function readOrders(
  run: ImportRun,
  source: SourceTable,
  vehicles: SourceTable,
  hasCapacities: boolean,
  normalizeSkill: NameNormalizer,
) {
  const { table } = source;
  const [ids, types, skills] = [
    source.readTexts("id"),
    source.readTexts("type"),
    source.readLists("skills", normalizeSkill),
  ];
  const services = source.readDurations("service");
  const [releases, dueTimes, windows] = [
    source.readTimestamps("release"),
    source.readTimestamps("due", true),
    source.readInterval("window"),
  ];
  const isDepot = (row: number) => ids[row]?.toLowerCase() === "depot" || types[row]?.toLowerCase() === "depot";
  const { demands, weights } = readLoads(source, vehicles, hasCapacities, isDepot, run.settings);
  const depotRows = range(source.length).filter(isDepot);
  for (const row of depotRows)
    if (windows[row])
      table.reportCell(row, undefined, "the depot has a window; give those hours as the vehicles' shift");
  for (const [row, type] of types.entries())
    if (type !== undefined && !DELIVERY_TYPE_PATTERN.test(foldCase(type)))
      table.reportCell(
        row,
        "type",
        `${quoteValue(type)} cannot be planned: Sortie delivers from the depot; exclude such rows with orders.only in the map`,
      );

  const reportMissingDate = (row: number) =>
    isDepot(row) || table.reportCell(row, "release", "--by-day needs a date here, or in the window");
  /**
   * @param fleet set if a scenario contains the shifts of a single date, so that the order's service date is needed.
   */
  const getWorkStart = (row: number, wallClock: WallClock, fleet: Fleet | undefined): Timestamp | undefined => {
    const [release, window = [undefined, undefined]] = [releases[row], windows[row]];
    const instantMs = release?.instantMs;
    if (instantMs !== undefined) return fleet ? findServiceStart({ instantMs }, window, fleet, wallClock) : release;
    return release === undefined ? window[0] : { instantMs: window[0]?.instantMs, timeOfDayMs: release.timeOfDayMs };
  };
  const createEntry = (row: number, period: PlanningPeriod, location: Location) => {
    const [release, window] = [releases[row], windows[row]];
    if (period.isAmbiguousEnd(dueTimes[row], release)) table.reportCell(row, "due", AMBIGUOUS_END_MESSAGE);
    if (period.isAmbiguousEnd(window?.[1], release ?? (window?.[0]?.instantMs === undefined ? undefined : window[0])))
      table.reportCell(row, table.columnsByField.has("window") ? "window" : "windowEnd", AMBIGUOUS_END_MESSAGE);
    return omitUndefined({
      id: ids[row],
      release: period.resolveRelease(release),
      ...location,
      demand: demands[row],
      service: services[row],
      window: window && period.resolveWindow(window, release),
      due: period.resolveDue(dueTimes[row], release),
      weight: weights[row],
      skills: skills[row],
    });
  };
  return { isDepot, depotRows, reportMissingDate, getWorkStart, createEntry };
}

/** Returns the reason why no order can be served at or after time 0, or undefined if there is none. */
function findExpiryReason(
  orders: readonly { window?: readonly [number, number | null] }[],
  fleet: readonly { count?: number; shift?: readonly [number, number | null] }[],
): string | undefined {
  if (orders.length === 0 || fleet.length === 0) return undefined;
  if (orders.every(({ window }) => window?.[1] === 0)) return "every order's window has closed";
  return fleet.every(({ count, shift }) => count === 0 || shift?.[1] === 0)
    ? "every vehicle's shift has ended"
    : undefined;
}

export async function importRouting(options: RoutingImport): Promise<Imported<RoutingScenarioInput>> {
  const run = new ImportRun(await resolveImportSettings(options, ["orders", "vehicles", "matrix"], ["objective"]));
  const { name, loading, unit = "minute", byDay } = run.settings;
  const ordersTable = await run.readTable(options.orders, ORDERS_SCHEMA);
  const vehiclesTable = await run.readTable(options.vehicles, VEHICLES_SCHEMA);
  const matrix =
    options.matrix === undefined
      ? undefined
      : await (TABLE_EXTENSION_PATTERN.test(options.matrix)
          ? readSquareMatrix(options.matrix, run)
          : readOsrmMatrix(options.matrix, unit));

  const normalizeSkill = createNameNormalizer();
  const vehicles = readVehicles(run, vehiclesTable, normalizeSkill);
  const orders = readOrders(run, ordersTable, vehiclesTable, vehicles.hasCapacities, normalizeSkill);
  const { travel, depot, orderLocations } = resolveGeography(run, ordersTable, vehiclesTable, orders.depotRows, matrix);
  const definedCosts = omitUndefined({ distance: vehicles.distanceCost, ...run.settings.costs });
  const costs = Object.keys(definedCosts).length > 0 ? definedCosts : undefined;

  const hasSingleDateShifts = byDay || vehicles.shiftStarts.some((start) => start?.timeOfDayMs !== undefined);
  const periods = run.createPeriods({
    getWorkStart: (row, wallClock) => orders.getWorkStart(row, wallClock, hasSingleDateShifts ? vehicles : undefined),
    shiftStarts: vehicles.shiftStarts,
    rowCount: ordersTable.length,
    hasWeeklyShifts: vehicles.hasWeeklyShifts,
    reportMissingDate: orders.reportMissingDate,
  });
  return run.buildResult(
    periods.map((period): ScenarioDraft => {
      const [rows, vehicleRows] = [period.rows.filter((row) => !orders.isDepot(row)), vehicles.getPeriodRows(period)];
      const entries = rows.map((row) => orders.createEntry(row, period, orderLocations[row]));
      const fleet = vehicleRows.map((row) => vehicles.createEntry(row, period));
      const expiryReason = period.startsNowByDefault ? findExpiryReason(entries, fleet) : undefined;
      if (expiryReason !== undefined)
        run.issues.push({
          path: "",
          message: `the plan starts now, at ${period.wallClock.format(period.originMs)}, when ${expiryReason}; give its start as --start, or replay past orders with --start first or --by-day`,
        });
      const dayLength = period.toScenarioTime(period.originMs + DAY_MS);
      if (
        !byDay &&
        period.isDated &&
        entries.some(({ release = 0, window }) => Math.max(release, window?.[0] ?? 0) > dayLength)
      )
        run.notes.push("The orders span more than one day; --by-day creates one scenario per day.");
      return {
        scenario: omitUndefined({
          format: 1,
          kind: "routing",
          ...period.getScenarioFields(name),
          loading,
          travel,
          depot,
          vehicles: fleet,
          costs,
          orders: entries,
        }),
        sourceRowsByList: { orders: [ordersTable, rows], vehicles: [vehiclesTable, vehicleRows] },
      };
    }),
  );
}
