import { type Clock, SECONDS_PER_UNIT } from "./common-schema.js";
import type { AnyResult } from "./scenario.js";

const canonicalTimeZones = new Map<string, string>();

/** Returns the identifier of `timeZone` for `Temporal`, which rejects legacy aliases that scenarios may use, such as "PST". */
export function resolveTimeZone(timeZone: string): string {
  return canonicalTimeZones.getOrInsertComputed(
    timeZone.toLowerCase(),
    () => new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone,
  );
}

/** Returns the instant of scenario time 0, in epoch milliseconds. */
export function getOriginMs({ start, timeZone }: Clock): number {
  const hasOffset = /T.*[Z+-]/.test(start);
  // The schema allows any number of fractional digits, and `Temporal` at most 9.
  const text = start.replace(/(?<=\.\d{3})\d+/, "");
  return hasOffset
    ? Temporal.Instant.from(text).epochMilliseconds
    : Temporal.PlainDateTime.from(text).toZonedDateTime(resolveTimeZone(timeZone)).epochMilliseconds;
}

/** Returns the parameters that a chart needs to convert times to dates, or undefined without a `clock`. */
export function getCalendar({ clock }: { readonly clock?: Clock }) {
  return (
    clock && { originMs: getOriginMs(clock), unitMs: 1000 * SECONDS_PER_UNIT[clock.unit], timeZone: clock.timeZone }
  );
}

/** The largest epoch offset that `Temporal.Instant` represents. */
const MAX_EPOCH_MS = 8.64e15;

/**
 * Adds ISO 8601 dates to the rows of `result`, in place. Times are elapsed time, so DST transitions do not affect them.
 */
export function addDates(result: AnyResult, clock: Clock): void {
  const timeZone = resolveTimeZone(clock.timeZone);
  const options = timeZone === "UTC" ? {} : { timeZone };
  const originMs = getOriginMs(clock);
  const formatDate = (time: number) => {
    const epochMs = originMs + Math.round(time * SECONDS_PER_UNIT[clock.unit]) * 1000;
    return Math.abs(epochMs) <= MAX_EPOCH_MS
      ? Temporal.Instant.fromEpochMilliseconds(epochMs).toString(options)
      : undefined;
  };
  if (result.kind !== "routing") {
    for (const row of result.schedule)
      Object.assign(row, { startDate: formatDate(row.start), endDate: formatDate(row.end) });
    return;
  }
  for (const trip of result.trips) {
    trip.departDate = formatDate(trip.depart);
    if (trip.return !== null) trip.returnDate = formatDate(trip.return);
    for (const stop of trip.stops) stop.startDate = formatDate(stop.start);
  }
}
