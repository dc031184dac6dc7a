import { quoteValue } from "../../core/errors.js";
import { range } from "../../core/lists.js";
import { mergePauses, toIntervals } from "../../core/pauses.js";
import { DAY_MS, DateTimeParser } from "../tables/date-time-parser.js";
import type { ImportRun } from "./import-run.js";
import type { PlanningPeriod } from "./periods.js";
import { foldCase, isUnlimited, type SourceTable } from "./source-table.js";
import type { TableSchema } from "./table-schema.js";

export const CALENDARS_SCHEMA: TableSchema = {
  name: "calendars",
  fields: { calendar: "text", days: "text", from: "text", to: "text" },
  requiredFields: ["calendar", "days", "from", "to"],
};

/** A weekly recurring shift. Weekday 0 is Sunday, and times are milliseconds since local midnight. */
export interface Shift {
  readonly weekdays: readonly number[];
  readonly fromMs: number;
  /** Greater than `DAY_MS` for an overnight shift. */
  readonly untilMs: number;
}

const WEEKDAY_PATTERNS = [/^s[uo]/, /^mo/, /^(tu|di)/, /^(we|mi)/, /^(th|do)/, /^fr/, /^sa/];
const SHIFT_FORMAT_HINT = 'write it as in "Mon-Fri 06:00-22:00"';

function parseShift(days: string, from: string, to: string): Shift | undefined {
  const weekdays = foldCase(days)
    .split(/\s*[,;]\s*/)
    .flatMap((part) => {
      if (part === "daily") return range(7);
      const [firstWeekday, lastWeekday = firstWeekday] = part
        .split(/\s*[-–]\s*/)
        .map((name) => WEEKDAY_PATTERNS.findIndex((pattern) => pattern.test(name)));
      return firstWeekday < 0 || lastWeekday < 0
        ? -1
        : range(((lastWeekday - firstWeekday + 7) % 7) + 1).map((step) => (firstWeekday + step) % 7);
    });
  const [fromMs, toMs] = [from, to]
    .map((text) => new DateTimeParser().parse(text))
    .map((time) => (time?.midnightMsByOrder ? undefined : time?.timeMs));
  if (weekdays.includes(-1) || fromMs === undefined || toMs === undefined) return undefined;
  return { weekdays, fromMs, untilMs: toMs > fromMs ? toMs : toMs + DAY_MS };
}

/** The weekly shifts from the map file and the calendars table, by case-folded name. */
export class Calendars {
  private readonly shiftsByName = new Map<string, Shift[]>();
  private readonly unusedNames: Set<string>;

  constructor(
    private readonly run: ImportRun,
    private readonly source?: SourceTable,
  ) {
    const { settings, issues } = run;
    const addShift = (name: string, shift: Shift | undefined) =>
      this.shiftsByName.set(foldCase(name), [
        ...(this.shiftsByName.get(foldCase(name)) ?? []),
        ...(shift ? [shift] : []),
      ]);
    this.unusedNames = new Set(Object.keys(settings.shifts).map(foldCase));
    for (const [name, lines] of Object.entries(settings.shifts)) {
      addShift(name, undefined);
      for (const line of lines) {
        const [, days = "", from = "", to = ""] = /^(\D+)(\d[^-–]*)[-–](.*)$/.exec(line.trim()) ?? [];
        const shift = parseShift(days, from.trim(), to.trim());
        if (shift === undefined)
          issues.push({
            path: `${settings.mapSource}: shifts.${name}`,
            message: `${quoteValue(line)} is not a valid shift; ${SHIFT_FORMAT_HINT}`,
          });
        addShift(name, shift);
      }
    }
    const [names, days, fromTexts, toTexts] = CALENDARS_SCHEMA.requiredFields.map(
      (field) => source?.readTexts(field) ?? [],
    );
    for (const [row, name = ""] of names.entries()) {
      const shift = parseShift(days[row] ?? "", fromTexts[row] ?? "", toTexts[row] ?? "");
      addShift(
        name,
        shift ??
          source?.table.reportCell(
            row,
            undefined,
            "is not a valid shift; give days as in Mon-Fri, and times as in 06:00",
          ),
      );
    }
  }

  /**
   * Returns the shifts of each machine or vehicle row, looked up by its calendar, else its id, else "*". An entry is
   * undefined if the resource is always available.
   */
  resolveShifts(source: SourceTable): (readonly Shift[] | undefined)[] {
    const calendars = source.readTexts("calendar");
    source.rejectUnknownLimits("calendar");
    const shifts = source.readTexts("id").map((id = "", row) => {
      const name = calendars[row];
      for (const usedName of [name ?? id, "*"]) this.unusedNames.delete(foldCase(usedName));
      if (name === undefined) return this.shiftsByName.get(foldCase(id)) ?? this.shiftsByName.get("*");
      if (isUnlimited(name) && !this.shiftsByName.has(foldCase(name))) return undefined;
      return (
        this.shiftsByName.get(foldCase(name)) ??
        source.table.reportCell(
          row,
          "calendar",
          `unknown calendar ${quoteValue(name)}; give it under shifts in the map, or with --calendars`,
        )
      );
    });
    if (!source.table.columnsByField.has("calendar"))
      for (const name of this.unusedNames)
        this.run.issues.push({
          path: `${this.run.settings.mapSource}: shifts`,
          message: `${source.table.source} has no id ${quoteValue(name)}`,
        });
    if (this.source?.length && !shifts.some(Boolean) && source.length > 0)
      this.run.issues.push({
        path: this.source.table.source,
        message: `no machine has any of these calendars; give each machine's calendar in a column "calendar" of ${source.table.source}, or name the calendar "*"`,
      });
    return shifts;
  }
}

/**
 * Returns the merged intervals, in scenario time, of the shifts that begin on the days [`firstDay`, `endDay`). Day 0
 * contains time 0.
 */
export function getWorkingIntervals(
  shifts: readonly Shift[],
  period: PlanningPeriod,
  firstDay: number,
  endDay: number,
): [number, number][] {
  const toScenarioTime = (localMs: number) => Math.max(0, period.toScenarioTime(period.wallClock.toInstantMs(localMs)));
  const intervals = range(endDay - firstDay).flatMap((offset) => {
    const midnightMs = period.midnightMs + (firstDay + offset) * DAY_MS;
    const weekday = new Date(midnightMs).getUTCDay();
    return shifts.flatMap(({ weekdays, fromMs, untilMs }) =>
      weekdays.includes(weekday)
        ? [[toScenarioTime(midnightMs + fromMs), toScenarioTime(midnightMs + untilMs)] as const]
        : [],
    );
  });
  return toIntervals(mergePauses(intervals));
}
