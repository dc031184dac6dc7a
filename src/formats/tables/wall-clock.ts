import { resolveTimeZone } from "../../problems/dates.js";
import { DAY_MS } from "./date-time-parser.js";

/**
 * Converts between instants and local times in one time zone. An instant (`instantMs`) is in epoch milliseconds. A
 * local time (`localMs`) is the epoch milliseconds of the same date and time in UTC.
 */
export class WallClock {
  private readonly timeZoneId: string;
  private readonly offsetsByDay = new Map<number, number>();

  constructor(readonly timeZone: string) {
    this.timeZoneId = resolveTimeZone(timeZone);
  }

  toLocalMs(instantMs: number): number {
    const day = Math.floor(instantMs / DAY_MS);
    const offsetMs = this.getDayOffsetMs(day);
    return instantMs + (offsetMs === this.getDayOffsetMs(day + 1) ? offsetMs : this.getOffsetMs(instantMs));
  }

  /**
   * Returns the instants of `localMs` in ascending order: none for a skipped local time, and two for a repeated one.
   */
  getPossibleInstants(localMs: number): number[] {
    const day = Math.floor(localMs / DAY_MS);
    const [offsetBeforeMs, offsetAfterMs] = [this.getDayOffsetMs(day - 1), this.getDayOffsetMs(day + 2)];
    if (offsetBeforeMs === offsetAfterMs) return [localMs - offsetBeforeMs];
    return [localMs - offsetBeforeMs, localMs - offsetAfterMs].filter(
      (instantMs) => this.toLocalMs(instantMs) === localMs,
    );
  }

  /**
   * Converts a computed local time, such as a shift start. A repeated time resolves to its first occurrence, and a
   * skipped time uses the offset before the transition.
   */
  toInstantMs(localMs: number): number {
    return this.getPossibleInstants(localMs)[0] ?? localMs - this.getDayOffsetMs(Math.floor(localMs / DAY_MS) - 1);
  }

  /**
   * Formats an instant as "YYYY-MM-DD HH:MM:SS", which spreadsheets parse. Appends the UTC offset only if ambiguous.
   */
  format(instantMs: number): string {
    const roundedMs = Math.round(instantMs / 1000) * 1000;
    const localMs = this.toLocalMs(roundedMs);
    const text = new Date(localMs).toISOString().slice(0, -5).replace("T", " ");
    return this.getPossibleInstants(localMs).length > 1 ? text + this.toZonedDateTime(roundedMs).offset : text;
  }

  /**
   * Returns the offset at the start of the UTC day `day`. Cached, because a lookup takes microseconds and offsets
   * rarely change.
   */
  private getDayOffsetMs(day: number): number {
    return this.offsetsByDay.getOrInsertComputed(day, () => this.getOffsetMs(day * DAY_MS));
  }

  private getOffsetMs(instantMs: number): number {
    return this.toZonedDateTime(instantMs).offsetNanoseconds / 1e6;
  }

  private toZonedDateTime(instantMs: number): Temporal.ZonedDateTime {
    return Temporal.Instant.fromEpochMilliseconds(Math.floor(instantMs)).toZonedDateTimeISO(this.timeZoneId);
  }
}
