import { quoteValue } from "../../core/errors.js";
import { DATE_ORDERS, DAY_MS, type DateOrder, DateTimeParser, type ParsedDateTime } from "./date-time-parser.js";
import type { Cell } from "./sheets.js";
import { WallClock } from "./wall-clock.js";

export interface DateSettings {
  /** The time zone of dates without a UTC offset, and of the scenario's `clock`. Default: the system time zone. */
  readonly timeZone?: string;
  /** The order for dates such as 03/04/2027, if it cannot be inferred from the other dates in the file. */
  readonly dateOrder?: DateOrder;
  /** Which occurrence of a local time to use in the hour that repeats when daylight saving time ends. */
  readonly repeatedHour?: "first" | "second";
  /** Whether a due date or window end without a time means the start or the end of that day. Default: "end". */
  readonly dateOnly?: "start" | "end";
}

/**
 * A point in time from a cell. After `TimestampResolver.resolveAll`, at most one property is set; none if parsing
 * failed.
 */
export interface Timestamp {
  instantMs?: number;
  /** Milliseconds since midnight, for a cell without a date. */
  timeOfDayMs?: number;
  /** For a plain number: seconds since time 0. */
  seconds?: number;
}

/** The column or option that supplies timestamp cells. */
export interface TimestampSource {
  /** Identifies the file. All dates in one file share one date order. */
  readonly file: object;
  /** Whether the cells are end times, so that a date without a time means the end of that day. */
  readonly isEnd: boolean;
  parseSeconds(cell: Cell, row: number): number | undefined;
  reportIssue(row: number, message: string): undefined;
}

interface TimestampEntry extends Timestamp {
  readonly cell: Cell;
  readonly row: number;
  readonly source: TimestampSource;
  readonly dateTime: ParsedDateTime | undefined;
}

/** Matches spreadsheet serial dates from 1982 to 2091, dates written as 20270301, and Unix timestamps. */
const isDateLike = (cell: Cell) => /^([3-6]\d{4}([.,]\d+)?|20\d{6}|[12]\d{9}(\d{3})?)$/.test(String(cell));

/** Matches text such as 0830, which is more likely a time of day than 830 time units. */
const isTimeOfDayLike = (cell: Cell) => typeof cell === "string" && /^0\d[0-5]\d$/.test(cell);

function getSystemTimeZone(): string {
  const timeZone = Temporal.Now.timeZoneId();
  // An empty TZ variable gives this identifier, and means UTC.
  return timeZone === "Etc/Unknown" ? "UTC" : timeZone;
}

/**
 * Resolves all timestamps of an import. A cell's meaning can depend on other cells, so `addCell` collects them and
 * `resolveAll` then resolves them in place.
 */
export class TimestampResolver {
  readonly wallClock: WallClock;
  private readonly dateTimeParser = new DateTimeParser();
  private readonly entries: TimestampEntry[] = [];

  constructor(private readonly settings: DateSettings) {
    this.wallClock = new WallClock(settings.timeZone ?? getSystemTimeZone());
  }

  get hasDates(): boolean {
    return this.entries.some(({ dateTime }) => dateTime?.midnightMsByOrder);
  }

  /** Whether any cell is a time of day, with or without a date. */
  get hasClockTimes(): boolean {
    return this.entries.some(({ dateTime }) => dateTime !== undefined);
  }

  /** Whether any cell is a plain number other than 0. */
  get hasPlainTimes(): boolean {
    return this.entries.some(({ seconds }) => seconds);
  }

  get hasTimesWithoutSeconds(): boolean {
    return this.entries.some(({ dateTime }) => dateTime && !dateTime.hasSeconds);
  }

  isTimestamp(text: string): boolean {
    return /^[\d.,]+$/.test(text) || this.dateTimeParser.parse(text) !== undefined;
  }

  addCell(cell: Cell, row: number, source: TimestampSource): Timestamp {
    const isNumber = typeof cell === "number" || /^[-−+]?[\d\s']*[.,]?\d*$/.test(cell);
    const dateTime = isNumber ? undefined : this.dateTimeParser.parse(cell as string);
    const entry: TimestampEntry = {
      cell,
      row,
      source,
      dateTime,
      instantMs: undefined,
      timeOfDayMs: undefined,
      seconds: undefined,
    };
    if (dateTime !== undefined) entry.timeOfDayMs = dateTime.midnightMsByOrder ? undefined : dateTime.timeMs;
    else if (isNumber || /^[-−+]?[\d\s',]+(\.\d{3})*[.,]?\d*(e[+-]?\d+|\s*[a-z]+)?$/i.test(cell as string))
      entry.seconds = source.parseSeconds(cell, row);
    else
      source.reportIssue(row, `${quoteValue(cell)} is not a number, a date or a time; write it as in 2027-03-01 14:30`);
    this.entries.push(entry);
    return entry;
  }

  /**
   * Sets `instantMs` on each dated timestamp, and reports ambiguous or invalid cells.
   * @param hasExplicitStart whether time 0 is independent of the cells, so that plain numbers may be mixed with dates.
   * @param hasUnit whether a unit was specified, so that plain numbers are not reported for resembling dates or times.
   */
  resolveAll(hasExplicitStart: boolean, hasUnit: boolean): void {
    const { entries, settings, hasDates } = this;
    const dateOrdersByFile = new Map<object, DateOrder[]>();
    const sourcesWithTimes = new Set<TimestampSource>();
    for (const { source, dateTime } of entries) {
      const midnightMsByOrder = dateTime?.midnightMsByOrder;
      if (midnightMsByOrder === undefined) continue;
      if (dateTime?.timeMs) sourcesWithTimes.add(source);
      const candidateOrders =
        dateOrdersByFile.get(source.file) ?? (settings.dateOrder ? [settings.dateOrder] : [...DATE_ORDERS]);
      const matchingOrders = candidateOrders.every((dateOrder) => midnightMsByOrder[dateOrder] !== undefined)
        ? candidateOrders
        : candidateOrders.filter((dateOrder) => midnightMsByOrder[dateOrder] !== undefined);
      // A date that matches no candidate order is reported individually.
      dateOrdersByFile.set(source.file, matchingOrders.length > 0 ? matchingOrders : candidateOrders);
    }
    const entryWithOffset =
      settings.timeZone === undefined ? entries.find(({ dateTime }) => dateTime?.offsetMs !== undefined) : undefined;

    const areAllDateLike = !hasUnit && entries.every(({ cell, seconds }) => !seconds || isDateLike(cell));

    for (const entry of entries) {
      const { cell, row, source, dateTime } = entry;
      const reportIssue = (cause: string) => source.reportIssue(row, `${quoteValue(cell)} ${cause}`);
      if (dateTime === undefined) {
        if (hasDates && entry.seconds && (!hasExplicitStart || isDateLike(cell)))
          reportIssue(
            `is a plain number among dates; write a date${isDateLike(cell) ? "" : ", or give --start to set time 0"}`,
          );
        else if (areAllDateLike && entry.seconds)
          reportIssue(
            "looks like a date that was saved as a number; write it as in 2027-03-01 14:30, or, to import it as a plain time, give --unit",
          );
        else if (!hasUnit && entry.seconds && isTimeOfDayLike(cell))
          reportIssue("looks like a time of day; write it as in 08:30, or, to import it as a plain time, give --unit");
      } else if (entryWithOffset !== undefined && dateTime.offsetMs === undefined) {
        reportIssue(
          `is in local time, but ${quoteValue(entryWithOffset.cell)} has an offset; give --time-zone, such as Europe/Berlin`,
        );
      } else if (dateTime.midnightMsByOrder !== undefined) {
        entry.instantMs = this.resolveInstant(
          dateTime,
          dateOrdersByFile.get(source.file) as DateOrder[],
          source.isEnd,
          sourcesWithTimes.has(source),
          reportIssue,
        );
      }
    }
  }

  private resolveInstant(
    dateTime: ParsedDateTime,
    dateOrders: readonly DateOrder[],
    isEnd: boolean,
    sourceHasTimes: boolean,
    reportIssue: (cause: string) => undefined,
  ) {
    const { wallClock, settings } = this;
    const { midnightMsByOrder = {}, timeMs, offsetMs, isSpreadsheetDate } = dateTime;
    const midnightMs = midnightMsByOrder[dateOrders[0]];
    if (midnightMs === undefined)
      return reportIssue(
        `is not a date in the order ${dateOrders[0]}, which ${settings.dateOrder ? "--date-order specifies" : "the file's other dates use"}`,
      );
    if (dateOrders.some((dateOrder) => midnightMsByOrder[dateOrder] !== midnightMs)) {
      const candidates = dateOrders.map(
        (dateOrder) => `${new Date(midnightMsByOrder[dateOrder] as number).toISOString().slice(0, 10)} (${dateOrder})`,
      );
      return reportIssue(`could be ${candidates.join(" or ")}; give --date-order`);
    }
    const canBeDateOnly = isSpreadsheetDate && timeMs === 0;
    if (canBeDateOnly && isEnd && sourceHasTimes && settings.dateOnly === undefined)
      return reportIssue(
        "could be midnight, or a date without a time that includes the entire day; give --date-only start or --date-only end",
      );
    if (timeMs === undefined || canBeDateOnly)
      return wallClock.toInstantMs(midnightMs + (isEnd && settings.dateOnly !== "start" ? DAY_MS : 0));
    if (offsetMs !== undefined) return midnightMs + timeMs - offsetMs;
    const instants = wallClock.getPossibleInstants(midnightMs + timeMs);
    if (instants.length === 0)
      return reportIssue(`does not exist in ${wallClock.timeZone}, because a clock change skips it`);
    if (instants.length > 1 && settings.repeatedHour === undefined)
      return reportIssue(
        `occurs twice in ${wallClock.timeZone} because of a clock change; add its UTC offset, or give --repeated-hour first or second`,
      );
    return instants.at(settings.repeatedHour === "second" ? -1 : 0);
  }
}
