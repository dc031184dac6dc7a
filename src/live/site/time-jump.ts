import { formatDecimal, InputError } from "../../core/errors.js";
import type { MachinesState } from "../../problems/machines/state.js";
import type { RoutingState } from "../../problems/routing/state.js";
import { LIVE_LIMITS } from "../protocol/limits.js";
import type { Site } from "./site.js";

/** Returns the latest estimated end of the work in progress, and at least the site's time. */
function getLatestEstimate({ state, domain }: Site): number {
  const estimates =
    domain.kind === "machines"
      ? (state as MachinesState).machines.map(({ job, expectedEnd }) => (job === undefined ? 0 : expectedEnd))
      : (state as RoutingState).vehicles.map(({ isEnRoute, busyUntil }) => (isEnRoute ? busyUntil : 0));
  return estimates.reduce((latestEnd, end) => (end < Infinity ? Math.max(latestEnd, end) : latestEnd), state.now);
}

/**
 * Protects a site under the event clock from a `time` in the wrong unit, which would be irreversible. The limit scales
 * with the span from the site's opening to the end of its running work. While that span is 0, any `time` is accepted.
 * @param unitMs the length of a time unit in milliseconds, if the site has a clock.
 * @throws InputError if `time` requires `confirmTimeJump`.
 */
export function rejectTimeJump(site: Site, time: number, unitMs: number | undefined, path: string): void {
  const { unconfirmedJumpDays, unconfirmedJumpUnits, unconfirmedJumpFactor } = LIVE_LIMITS;
  const { now } = site.state;
  const minLimit = unitMs === undefined ? unconfirmedJumpUnits : (unconfirmedJumpDays * 86_400_000) / unitMs;
  if (time - now <= minLimit) return;
  const span = getLatestEstimate(site) - site.openEntry.at;
  const { wakeAt } = site;
  const limit = Math.max(minLimit, unconfirmedJumpFactor * span) + (wakeAt < Infinity ? Math.max(now, wakeAt) : now);
  if (span === 0 || time <= limit) return;
  throw new InputError(
    `is ${time}, far beyond the site's time of ${formatDecimal(now)}; check its unit. A time after ${formatDecimal(limit)} needs "confirmTimeJump": true in the event's data`,
    path,
  );
}
