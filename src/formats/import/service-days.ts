import { DAY_MS } from "../tables/date-time-parser.js";
import type { Timestamp } from "../tables/timestamps.js";
import type { WallClock } from "../tables/wall-clock.js";
import { floorToMidnight } from "./periods.js";
import type { Interval } from "./source-table.js";

/** The earliest start and the latest end of all shifts that begin on one date, in milliseconds since its midnight. */
export interface FleetHours {
  readonly startMs: number;
  readonly endMs: number;
}

export interface Fleet {
  readonly hasWeeklyShifts: boolean;
  /** Returns undefined if no vehicle has a shift on the date that starts at the local time `midnightMs`. */
  getHours(midnightMs: number, wallClock: WallClock): FleetHours | undefined;
}

const DAYS_PER_WEEK = 7;

/**
 * Returns a timestamp on the first date on which an order can be served. This is `release`, unless the window opens on
 * a later date, or the window or the shifts have ended on the release date.
 */
export function findServiceStart(
  release: Timestamp & { instantMs: number },
  [from, until]: Interval,
  fleet: Fleet,
  wallClock: WallClock,
): Timestamp {
  const releaseLocalMs = wallClock.toLocalMs(release.instantMs);
  const midnightMs = floorToMidnight(releaseLocalMs);
  if (from?.instantMs !== undefined && wallClock.toLocalMs(from.instantMs) >= midnightMs + DAY_MS) return from;
  if (until?.timeOfDayMs !== undefined) {
    if (midnightMs + until.timeOfDayMs >= releaseLocalMs) return release;
    const startMs = from?.timeOfDayMs ?? fleet.getHours(midnightMs + DAY_MS, wallClock)?.startMs ?? 0;
    return { instantMs: wallClock.toInstantMs(midnightMs + DAY_MS + startMs) };
  }
  for (let dateMs = midnightMs; dateMs <= midnightMs + DAYS_PER_WEEK * DAY_MS; dateMs += DAY_MS) {
    const hours = fleet.getHours(dateMs, wallClock);
    if (hours === undefined && !fleet.hasWeeklyShifts) break;
    if (hours === undefined || dateMs + hours.endMs <= releaseLocalMs) continue;
    const instantMs = wallClock.toInstantMs(dateMs + hours.startMs);
    return dateMs === midnightMs || instantMs > (until?.instantMs ?? Infinity) ? release : { instantMs };
  }
  return release;
}
