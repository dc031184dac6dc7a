import { quoteValue } from "../../core/errors.js";
import { range, sum } from "../../core/lists.js";
import { getFinishTime, mergePauses, toIntervals } from "../../core/pauses.js";
import { formatSuggestion } from "../../core/suggestion.js";
import { DAY_MS } from "../tables/date-time-parser.js";
import { normalizeFloat } from "../tables/number-parser.js";
import type { ImportRun } from "./import-run.js";
import type { PlanningPeriod } from "./periods.js";
import { Calendars, getWorkingIntervals, type Shift } from "./shifts.js";
import { createNameNormalizer, type Interval, type SourceTable } from "./source-table.js";
import type { TableSchema } from "./table-schema.js";

export const DOWNTIME_SCHEMA: TableSchema = {
  name: "downtime",
  fields: { machine: "text", start: "timestamp", end: "timestamp" },
  requiredFields: ["machine", "start"],
  aliases: { machine: "machineid", start: "from starttime", end: "to until endtime" },
};

/** The maximum horizon over which weekly shifts are expanded. A machine is unavailable after its last shift. */
const MAX_HORIZON_DAYS = 730;

export type TimeRange = [number, number | null];

/** Bounds on the length of a schedule, in scenario time: the latest release and the total duration of all jobs. */
export interface WorkloadBounds {
  readonly lastRelease: number;
  readonly totalDuration: number;
}

/** Returns the gaps between `shifts`, over a horizon in which a single machine could process all jobs. */
function getOffShiftRanges(
  shifts: readonly Shift[],
  period: PlanningPeriod,
  { lastRelease, totalDuration }: WorkloadBounds,
): TimeRange[] {
  const dayLength = period.toScenarioTime(period.originMs + DAY_MS);
  const weeklyWorkingTime = sum(getWorkingIntervals(shifts, period, 7, 14), ([from, until]) => until - from);
  const dayCount = Math.min(
    MAX_HORIZON_DAYS,
    Math.ceil(lastRelease / dayLength + 7 * (totalDuration / weeklyWorkingTime || 0)) + 14,
  );
  const boundaries = [0, ...getWorkingIntervals(shifts, period, -1, dayCount).flat()];
  return range((boundaries.length + 1) / 2).flatMap((index): TimeRange[] =>
    boundaries[2 * index + 1] === 0 ? [] : [[boundaries[2 * index], boundaries[2 * index + 1] ?? null]],
  );
}

/** The unavailable time of each machine: its `unavailable` column, its downtime, and the gaps between its shifts. */
export class Availability {
  private readonly listedIntervals: Interval[][];
  private readonly shifts: readonly (readonly Shift[] | undefined)[];

  constructor(
    run: ImportRun,
    machines: SourceTable,
    calendars: SourceTable | undefined,
    downtime: SourceTable | undefined,
  ) {
    const ids = machines.readTexts("id").map((id = "") => id);
    const pauses = machines.readIntervalLists("unavailable");
    this.shifts = new Calendars(run, calendars).resolveShifts(machines);
    this.listedIntervals = ids.map((_, row) => pauses[row] ?? []);
    if (downtime === undefined) return;
    const [starts, ends] = [downtime.readTimestamps("start"), downtime.readTimestamps("end", true)];
    for (const [row, name = ""] of downtime.readTexts("machine").map(createNameNormalizer(ids)).entries()) {
      if (starts[row] === undefined) downtime.table.reportCell(row, "start", "is missing");
      if (ids.includes(name)) this.listedIntervals[ids.indexOf(name)].push([starts[row], ends[row]]);
      else
        downtime.table.reportCell(row, "machine", `unknown machine ${quoteValue(name)}${formatSuggestion(name, ids)}`);
    }
  }

  get hasWeeklyShifts(): boolean {
    return this.shifts.some(Boolean);
  }

  /** Returns the unavailable ranges of each machine, in scenario time. */
  getUnavailableRanges(period: PlanningPeriod, bounds: WorkloadBounds): TimeRange[][] {
    const offRangesByShifts = new Map(
      [...new Set(this.shifts)].map((shifts) => [shifts, shifts ? getOffShiftRanges(shifts, period, bounds) : []]),
    );
    return this.listedIntervals.map((intervals, row) => [
      ...intervals.map((interval) => period.resolveInterval(interval)).filter(([, until]) => until !== 0),
      ...(offRangesByShifts.get(this.shifts[row]) as TimeRange[]),
    ]);
  }
}

/** Returns `unavailableRanges` merged with a first range from time 0 until `remainingDuration` has been processed. */
export function reserveRemainingWork(unavailableRanges: readonly TimeRange[], remainingDuration: number): TimeRange[] {
  const pauses = mergePauses(unavailableRanges.map(([from, until]) => [from, until ?? Infinity]));
  const mergedPauses = mergePauses([
    [0, normalizeFloat(getFinishTime(pauses, 0, remainingDuration))],
    ...toIntervals(pauses),
  ]);
  return toIntervals(mergedPauses).map(([from, until]) => [from, until < Infinity ? until : null]);
}
