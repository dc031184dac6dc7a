import { range } from "../../core/lists.js";
import { DAY_MS } from "../tables/date-time-parser.js";
import type { Timestamp } from "../tables/timestamps.js";
import type { WallClock } from "../tables/wall-clock.js";
import { type ImportRun, omitUndefined } from "./import-run.js";
import { LOCATION_ALIASES, LOCATION_FIELDS } from "./locations.js";
import { floorToMidnight, type PlanningPeriod } from "./periods.js";
import type { FleetHours } from "./service-days.js";
import { Calendars, getWorkingIntervals, type Shift } from "./shifts.js";
import type { Interval, NameNormalizer, SourceTable } from "./source-table.js";
import type { TableSchema } from "./table-schema.js";

export const UNSUPPORTED_LOAD_DIMENSIONS = [
  /volume|m3$|pallet|^(demand|capacity)\d$/,
  "Sortie supports one unit of load, given as demand and capacity",
] as const;

export const VEHICLES_SCHEMA: TableSchema = {
  name: "vehicles",
  fields: {
    id: "text",
    count: "amount",
    capacity: "amount",
    shift: "timestamp",
    shiftStart: "timestamp",
    shiftEnd: "timestamp",
    calendar: "text",
    reload: "duration",
    maxTrips: "amount",
    fixedCost: "amount",
    distanceCost: "amount",
    skills: "text",
    ...LOCATION_FIELDS,
  },
  requiredFields: ["id"],
  aliases: {
    id: "vehicleid vehicleno vehiclenumber vehicle truck van name",
    capacity: "capacitykg maxkg maxweight maxweightkg maxload payload payloadkg",
    distanceCost: "costperkm",
    x: `${LOCATION_ALIASES.x} depotx`,
    y: `${LOCATION_ALIASES.y} depoty`,
    lat: `${LOCATION_ALIASES.lat} startlat depotlat`,
    lon: `${LOCATION_ALIASES.lon} startlon startlng depotlon`,
  },
  unsupportedHeaders: [
    UNSUPPORTED_LOAD_DIMENSIONS,
    [/break/, "Sortie does not support driver breaks"],
    [/^end(lat|lon|lng)/, "all vehicles return to the same depot"],
  ],
};

const SHIFT_FIELDS = ["shift", "shiftStart", "shiftEnd"];

/** Reports empty cells and null markers that could mean either no limit or an omitted limit. */
function checkLimits(source: SourceTable, weeklyShifts: readonly (readonly Shift[] | undefined)[]): void {
  const { table } = source;
  for (const field of ["capacity", "maxTrips", ...SHIFT_FIELDS]) source.rejectUnknownLimits(field);
  const rows = range(source.length);
  const isFilled = (row: number, fields: readonly string[]) => fields.some((field) => table.getCell(row, field) !== "");
  if (rows.some((row) => isFilled(row, ["capacity"])))
    for (const row of rows.filter((row) => !isFilled(row, ["capacity"])))
      table.reportCell(
        row,
        "capacity",
        'is empty, but other vehicles have a capacity; give the capacity, or "unlimited"',
      );
  if (rows.some((row) => isFilled(row, SHIFT_FIELDS)))
    for (const row of rows.filter(
      (row) =>
        !isFilled(row, [...SHIFT_FIELDS, "calendar"]) &&
        !weeklyShifts[row] &&
        String(table.getCell(row, "count")) !== "0",
    ))
      table.reportCell(
        row,
        SHIFT_FIELDS.find((field) => table.columnsByField.has(field)),
        'is empty, but other vehicles have a shift; give the shift, or "unlimited", or delete the row if the vehicle is unavailable',
      );
}

/** Returns the hours of one vehicle's shifts that begin on the date that starts at the local time `midnightMs`. */
function listShiftHours(
  rowShift: Interval | undefined,
  weeklyShifts: readonly Shift[] | undefined,
  midnightMs: number,
  wallClock: WallClock,
): FleetHours[] {
  if (rowShift === undefined && weeklyShifts !== undefined)
    return weeklyShifts
      .filter(({ weekdays }) => weekdays.includes(new Date(midnightMs).getUTCDay()))
      .map(({ fromMs, untilMs }) => ({ startMs: fromMs, endMs: untilMs }));
  const [startMs = 0, endMs = Infinity] = (rowShift ?? []).map((timestamp) =>
    timestamp?.instantMs === undefined ? timestamp?.timeOfDayMs : wallClock.toLocalMs(timestamp.instantMs) - midnightMs,
  );
  return startMs < 0 || startMs >= DAY_MS ? [] : [{ startMs, endMs: endMs < startMs ? endMs + DAY_MS : endMs }];
}

/** Reads the columns of the vehicles table. The returned object implements `Fleet`. */
export function readVehicles(run: ImportRun, source: SourceTable, normalizeSkill: NameNormalizer) {
  const { table } = source;
  const [ids, skills, reloads] = [
    source.readTexts("id"),
    source.readLists("skills", normalizeSkill),
    source.readDurations("reload"),
  ];
  const [counts, fixedCosts] = ["count", "fixedCost"].map((field) => source.readAmounts(field));
  const [capacities, maxTrips] = ["capacity", "maxTrips"].map((field) => source.readAmounts(field, true));
  const shifts = source.readInterval("shift");
  const weeklyShifts = new Calendars(run).resolveShifts(source);
  checkLimits(source, weeklyShifts);
  const distanceCosts = source.readAmounts("distanceCost");
  const distanceCost = distanceCosts.find((cost) => cost !== undefined);
  for (const [row, cost = distanceCost] of distanceCosts.entries())
    if (cost !== distanceCost)
      table.reportCell(
        row,
        "distanceCost",
        `is ${cost}, but another vehicle has ${distanceCost}; Sortie supports one distanceCost for all vehicles`,
      );

  const shiftStarts: (Timestamp | undefined)[] = [
    ...shifts.map((shift) => shift?.[0]),
    ...weeklyShifts.flatMap((rowShifts) => rowShifts?.map(({ fromMs }) => ({ timeOfDayMs: fromMs })) ?? []),
  ];
  const hoursByDate = new Map<number, FleetHours | undefined>();
  return {
    distanceCost,
    shiftStarts,
    hasWeeklyShifts: weeklyShifts.some(Boolean),
    hasCapacities: capacities.some((capacity) => capacity !== undefined),

    getHours(midnightMs: number, wallClock: WallClock): FleetHours | undefined {
      return hoursByDate.getOrInsertComputed(midnightMs, () => {
        const hours = shifts.flatMap((rowShift, row) =>
          counts[row] === 0 ? [] : listShiftHours(rowShift, weeklyShifts[row], midnightMs, wallClock),
        );
        if (hours.length === 0) return undefined;
        return hours.reduce((combinedHours, { startMs, endMs }) => ({
          startMs: Math.min(combinedHours.startMs, startMs),
          endMs: Math.max(combinedHours.endMs, endMs),
        }));
      });
    },

    /** Returns the vehicle rows of `period`. With `byDay`, a row with a dated shift applies only to that date. */
    getPeriodRows(period: PlanningPeriod): number[] {
      const { byDay } = run.settings;
      const rows = range(source.length).filter((row) => {
        const startMs = shifts[row]?.[0]?.instantMs;
        return (
          !byDay || startMs === undefined || floorToMidnight(period.wallClock.toLocalMs(startMs)) === period.midnightMs
        );
      });
      const dateSuffix = byDay ? ` with a shift on ${period.getScenarioFields(undefined).name}` : "";
      if (rows.length === 0) run.issues.push({ path: table.source, message: `has no vehicle${dateSuffix}` });
      return rows;
    },

    createEntry(row: number, period: PlanningPeriod) {
      const rowShift = shifts[row];
      const hours = rowShift
        ? [period.resolveInterval(rowShift)]
        : weeklyShifts[row] && getWorkingIntervals(weeklyShifts[row], period, 0, 1);
      if (hours && hours.length > 1)
        table.reportCell(row, "calendar", "has a split shift, and Sortie does not support driver breaks");
      return omitUndefined({
        id: ids[row],
        count: hours?.length === 0 ? 0 : counts[row],
        capacity: capacities[row],
        shift: hours?.[0],
        reload: reloads[row],
        maxTrips: maxTrips[row],
        fixedCost: fixedCosts[row],
        skills: skills[row],
      });
    },
  };
}
