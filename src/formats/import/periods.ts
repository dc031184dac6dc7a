import { type Fault, InputError } from "../../core/errors.js";
import { minBy, range } from "../../core/lists.js";
import { type Clock, SECONDS_PER_UNIT } from "../../problems/common-schema.js";
import { DAY_MS } from "../tables/date-time-parser.js";
import { normalizeFloat, type TimeUnit } from "../tables/number-parser.js";
import type { Timestamp, TimestampResolver } from "../tables/timestamps.js";
import type { WallClock } from "../tables/wall-clock.js";
import type { ImportSettings } from "./settings.js";
import type { Interval } from "./source-table.js";

const MAX_DAY_COUNT = 3660;

export const floorToMidnight = (localMs: number) => Math.floor(localMs / DAY_MS) * DAY_MS;

/** The work rows and the time origin (time 0) of one scenario. Without dates, the origin is an arbitrary midnight. */
export class PlanningPeriod {
  /** The midnight at or before time 0, as local time (see `WallClock`). */
  readonly midnightMs: number;

  constructor(
    readonly rows: readonly number[],
    readonly wallClock: WallClock,
    private readonly unit: TimeUnit,
    readonly originMs: number,
    readonly isDated: boolean,
    /** The end of the day in epoch milliseconds. Set only with `byDay`. */
    readonly endMs?: number,
    /** Whether time 0 is the current time because `start` was not given. */
    readonly startsNowByDefault = false,
  ) {
    this.midnightMs = floorToMidnight(wallClock.toLocalMs(originMs));
  }

  /** Returns the scenario fields that depend on the period. */
  getScenarioFields(name: string | undefined): { name?: string; closes?: number; clock?: Clock } {
    const { wallClock, unit, originMs, endMs } = this;
    const start = wallClock.format(originMs).replace(" ", "T");
    const clock = this.isDated ? { start, timeZone: wallClock.timeZone, unit } : undefined;
    if (endMs === undefined) return { name, clock };
    return { name: [name, start.slice(0, 10)].filter(Boolean).join(" "), closes: this.toScenarioTime(endMs), clock };
  }

  toScenarioTime(instantMs: number): number {
    return normalizeFloat((instantMs - this.originMs) / 1000 / SECONDS_PER_UNIT[this.unit]);
  }

  /**
   * Converts `timestamp` to scenario time.
   * @param referenceDate supplies the date for a time of day. Defaults to the date of time 0.
   * @param dayOffset the number of days to add to a time of day.
   */
  resolveTime(timestamp: Timestamp | undefined, referenceDate?: Timestamp, dayOffset = 0): number | undefined {
    const { instantMs, timeOfDayMs, seconds } = timestamp ?? {};
    if (timeOfDayMs === undefined)
      return instantMs !== undefined
        ? this.toScenarioTime(instantMs)
        : seconds && normalizeFloat(seconds / SECONDS_PER_UNIT[this.unit]);
    const midnightMs =
      referenceDate?.instantMs === undefined
        ? this.midnightMs
        : floorToMidnight(this.wallClock.toLocalMs(referenceDate.instantMs));
    return this.toScenarioTime(this.wallClock.toInstantMs(midnightMs + dayOffset * DAY_MS + timeOfDayMs));
  }

  /**
   * Returns the release in scenario time, clamped to 0. A plain number is not clamped, so that a negative one is
   * reported.
   */
  resolveRelease(timestamp: Timestamp | undefined): number | undefined {
    const time = this.resolveTime(timestamp);
    return time === undefined || timestamp?.seconds !== undefined ? time : Math.max(0, time);
  }

  /** Returns 1 if `end` is a time of day earlier than `release`, and therefore on the next day. Otherwise returns 0. */
  private getDayOffset(end: Timestamp | undefined, release: Timestamp | undefined): number {
    if (end?.timeOfDayMs === undefined) return 0;
    return Number((this.resolveTime(end, release) as number) < (this.resolveTime(release) ?? -Infinity));
  }

  /**
   * Returns whether `end` is a time of day before time 0 with no `release`, so that it could be overdue or on the next
   * day.
   */
  isAmbiguousEnd(end: Timestamp | undefined, release: Timestamp | undefined): boolean {
    return end?.timeOfDayMs !== undefined && release === undefined && (this.resolveTime(end) as number) < 0;
  }

  /** Returns `due` in scenario time. A time of day resolves to its first occurrence at or after `release`. */
  resolveDue(due: Timestamp | undefined, release: Timestamp | undefined): number | undefined {
    return this.resolveTime(due, release, this.getDayOffset(due, release));
  }

  /**
   * Returns `window` in scenario time. Times of day resolve to the first occurrence that has not ended at `release`.
   */
  resolveWindow(window: Interval, release: Timestamp | undefined): [number, number | null] {
    const [from, until] = window;
    return this.resolveInterval(
      window,
      release,
      false,
      from?.instantMs === undefined ? this.getDayOffset(until, release) : 0,
    );
  }

  /**
   * Returns the interval in scenario time, clamped to 0. If `canWrap` is set, times of day such as 22:00-06:00 end on
   * the next day.
   */
  resolveInterval(
    [from, until]: Interval,
    referenceDate?: Timestamp,
    canWrap = true,
    dayOffset = 0,
  ): [number, number | null] {
    const start = this.resolveTime(from, referenceDate, dayOffset) ?? 0;
    const endReferenceDate = from?.instantMs === undefined ? referenceDate : from;
    const sameDayEnd = this.resolveTime(until, endReferenceDate, dayOffset);
    const end =
      canWrap && sameDayEnd !== undefined && sameDayEnd < start
        ? this.resolveTime(until, endReferenceDate, 1)
        : sameDayEnd;
    // An end before the start is not clamped, so that validation reports it.
    return end !== undefined && end < start && (from !== undefined || until?.seconds !== undefined)
      ? [start, end]
      : [Math.max(0, start), end === undefined ? null : Math.max(0, end)];
  }
}

export interface StartInputs {
  /**
   * Returns the start of the work in `row`, or undefined if the files do not specify it. Called after all timestamps
   * are resolved. If both `timeOfDayMs` and `instantMs` are set, `instantMs` supplies only the date.
   */
  getWorkStart(row: number, wallClock: WallClock): Timestamp | undefined;
  /** The start times of the vehicles' shifts. */
  readonly shiftStarts?: readonly (Timestamp | undefined)[];
  readonly rowCount: number;
  /** Whether some pending work has no release, and is therefore available now regardless of the other rows' dates. */
  readonly hasOpenWork?: boolean;
  readonly hasWeeklyShifts: boolean;
  reportMissingDate(row: number): void;
}

const MINUTE_MS = 60_000;
const findEarliest = (times: readonly (number | undefined)[]) => minBy(times, (time) => time ?? Infinity);

/** Returns the earliest instant in `timestamps`. A time of day takes the date of the earliest dated timestamp. */
function findFirstInstant(timestamps: readonly (Timestamp | undefined)[], wallClock: WallClock): number | undefined {
  const firstMs = findEarliest(timestamps.map((timestamp) => timestamp?.instantMs));
  const timeOfDayMs = findEarliest(timestamps.map((timestamp) => timestamp?.timeOfDayMs));
  if (firstMs === undefined || timeOfDayMs === undefined) return firstMs;
  return Math.min(firstMs, wallClock.toInstantMs(floorToMidnight(wallClock.toLocalMs(firstMs)) + timeOfDayMs));
}

/** Resolves all timestamps, and returns one planning period per scenario. Appends `--start` errors to `issues`. */
export function createPeriods(
  timestampResolver: TimestampResolver,
  settings: ImportSettings,
  startInputs: StartInputs,
  issues: Fault[],
): PlanningPeriod[] {
  const { unit = "minute", byDay } = settings;
  const { wallClock } = timestampResolver;
  const { shiftStarts = [], rowCount, hasWeeklyShifts } = startInputs;
  const reportIssue = (_: number, message: string) => void issues.push({ path: "--start", message });
  const timestampSource = {
    file: settings,
    isEnd: false,
    reportIssue,
    parseSeconds: () => reportIssue(0, 'must be "now", "first", or a date and time such as 2027-03-01 06:00'),
  };
  const keyword = ["now", "first"].find((candidate) => candidate === settings.start?.toLowerCase());
  const start =
    settings.start === undefined || keyword ? undefined : timestampResolver.addCell(settings.start, 0, timestampSource);
  timestampResolver.resolveAll(start !== undefined || keyword === "now", settings.unit !== undefined);
  const workStarts = range(rowCount).map((row) => startInputs.getWorkStart(row, wallClock));
  if (byDay) {
    if (keyword === "now")
      reportIssue(0, 'cannot be "now" with --by-day; give the time of day at which each day begins');
    return splitByDay(workStarts, start ? [start] : [...workStarts, ...shiftStarts], startInputs, wallClock, unit);
  }

  if (start?.timeOfDayMs !== undefined) reportIssue(0, "must include a date, unless --by-day is set");
  const nowMs = Math.floor(Date.now() / MINUTE_MS) * MINUTE_MS;
  const firstMs = findFirstInstant([...workStarts, ...shiftStarts], wallClock);
  const isDated =
    timestampResolver.hasDates || keyword === "now" || (hasWeeklyShifts && !timestampResolver.hasPlainTimes);
  if (keyword === "first" && isDated && firstMs === undefined)
    reportIssue(0, 'cannot be "first", since no release or shift has a date; give a date, such as "2027-03-01 06:00"');
  const startsNowByDefault =
    settings.start === undefined && isDated && (startInputs.hasOpenWork || (firstMs ?? nowMs) <= nowMs);
  const originMs =
    startsNowByDefault || keyword === "now" ? nowMs : (start?.instantMs ?? firstMs ?? wallClock.toInstantMs(0));
  return [
    new PlanningPeriod(
      range(rowCount),
      wallClock,
      unit,
      Math.floor(originMs / 1000) * 1000,
      isDated,
      undefined,
      startsNowByDefault,
    ),
  ];
}

/**
 * Returns one period per date in `workStarts`. All periods start at the earliest time of day in `dayStarts`, so that
 * their times are comparable in a forecast.
 */
function splitByDay(
  workStarts: readonly (Timestamp | undefined)[],
  dayStarts: readonly (Timestamp | undefined)[],
  { reportMissingDate }: StartInputs,
  wallClock: WallClock,
  unit: TimeUnit,
): PlanningPeriod[] {
  const rowsByDay = new Map<number, number[]>();
  for (const [row, timestamp] of workStarts.entries()) {
    if (timestamp?.instantMs === undefined) reportMissingDate(row);
    else rowsByDay.getOrInsert(floorToMidnight(wallClock.toLocalMs(timestamp.instantMs)), []).push(row);
  }
  if (rowsByDay.size > MAX_DAY_COUNT)
    throw new InputError(`--by-day supports at most ${MAX_DAY_COUNT} days, not ${rowsByDay.size}`);
  const timesOfDay = dayStarts.map(({ instantMs, timeOfDayMs } = {}) => {
    const localMs = timeOfDayMs ?? (instantMs === undefined ? undefined : wallClock.toLocalMs(instantMs));
    return localMs && localMs - floorToMidnight(localMs);
  });
  const dayStartMs = Math.floor((findEarliest(timesOfDay) ?? 0) / 1000) * 1000;
  return [...rowsByDay]
    .sort(([first], [second]) => first - second)
    .map(
      ([midnightMs, rows]) =>
        new PlanningPeriod(
          rows,
          wallClock,
          unit,
          wallClock.toInstantMs(midnightMs + dayStartMs),
          true,
          wallClock.toInstantMs(midnightMs + DAY_MS),
        ),
    );
}

/** The message for a cell for which `PlanningPeriod.isAmbiguousEnd` returns true. */
export const AMBIGUOUS_END_MESSAGE =
  "is a time of day before the plan starts, and so could be overdue or tomorrow; add its date";
