import type { Logger } from "pino";
import { LIVE_LIMITS } from "./protocol/limits.js";
import { getMsPerUnit } from "./site/entry-builder.js";
import type { Site } from "./site/site.js";

/** A change in the offset between the system clock and the monotonic clock. */
interface ClockStep {
  /** System time minus monotonic time. */
  readonly offsetMs: number;
  /** Monotonic time of its first observation. */
  readonly firstObservedMs: number;
  readonly confirmedSites: Set<string>;
}

/**
 * The system clock, with transient steps filtered out. Site time never decreases, so one wrong reading would otherwise
 * be permanent. After a step, time continues on the monotonic clock until the step has persisted or is confirmed.
 */
export class WallClock {
  /** Trusted time minus monotonic time. */
  private offsetMs = Date.now() - performance.now();
  /** False while `offsetMs` is derived only from the journal, and so excludes the downtime. */
  private isSynchronized = true;
  private step?: ClockStep;

  /** @param recoveredSites the latest of their times is the only reference for the system clock after a restart. */
  constructor(
    private readonly log: Logger,
    recoveredSites: Iterable<Site> = [],
  ) {
    let latestMs = -Infinity;
    for (const { openEntry, state } of recoveredSites) {
      // A site whose clock starts in the future stays at time 0, which is not a reading of the system clock.
      const siteMs = (openEntry.originMs ?? -Infinity) + state.now * getMsPerUnit(openEntry);
      if (state.now > 0 || siteMs <= Date.now()) latestMs = Math.max(latestMs, siteMs);
    }
    if (latestMs === -Infinity) return;
    this.offsetMs = latestMs - performance.now();
    this.isSynchronized = false;
  }

  /**
   * Returns the time of `site` in milliseconds since the epoch. Use it instead of `Date.now()`.
   * @param confirmsStep accepts the current step of the system clock, if there is one, for this site only.
   */
  readMs(site: string, confirmsStep = false): number {
    const systemMs = Date.now();
    const monotonicMs = performance.now();
    const offsetMs = systemMs - monotonicMs;
    const stepMs = offsetMs - this.offsetMs;
    const isPlausible = this.isSynchronized
      ? Math.abs(stepMs) <= LIVE_LIMITS.clockStepMs
      : stepMs <= LIVE_LIMITS.unconfirmedJumpDays * 86_400_000;
    if (!isPlausible) {
      const step = this.trackStep(offsetMs, monotonicMs);
      if (confirmsStep) step.confirmedSites.add(site);
      if (monotonicMs - step.firstObservedMs < LIVE_LIMITS.clockStepDelayMs)
        return step.confirmedSites.has(site) ? systemMs : Math.round(monotonicMs + this.offsetMs);
    }
    if (this.step !== undefined) this.log.info("site time follows the system clock again");
    this.step = undefined;
    this.offsetMs = offsetMs;
    this.isSynchronized = true;
    return systemMs;
  }

  private trackStep(offsetMs: number, monotonicMs: number): ClockStep {
    if (this.step === undefined || Math.abs(offsetMs - this.step.offsetMs) > LIVE_LIMITS.clockStepMs) {
      this.step = { offsetMs, firstObservedMs: monotonicMs, confirmedSites: new Set() };
      this.log.warn(
        { stepSeconds: Math.round((offsetMs - this.offsetMs) / 1000) },
        `the system clock has stepped; a site follows it after ${LIVE_LIMITS.clockStepDelayMs / 60_000} minutes, or after an event with data.confirmTimeJump`,
      );
    }
    return this.step;
  }
}
