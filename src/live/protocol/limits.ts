/**
 * The limits of the live service, documented in docs/operation.md and docs/live.md. Input above a limit is rejected.
 */
export const LIVE_LIMITS = {
  messageBytes: 32 * 2 ** 20,
  batchEventCount: 10_000,
  nameLength: 256,
  siteCount: 10_000,
  /** Maximum open jobs or orders per site. */
  openWorkCount: 100_000,
  connectionCount: 2000,
  /** Maximum bytes buffered for a client before it is disconnected. */
  unreadBytes: 16 * 2 ** 20,
  /** Maximum lead of a time over the site's time: `unitsAhead` if the site has no clock, otherwise `daysAhead`. */
  unitsAhead: 1e8,
  daysAhead: 366,
  /** Maximum lead of a sender's clock over the wall clock. */
  skewMs: 300_000,
  /** Maximum nesting of an event's `data`. */
  nestingDepth: 64,
  /**
   * A time jump up to this length needs no confirmation: in days if the site has a clock, otherwise in time units
   * (100,000 units are 27.8 hours if the unit is the second).
   */
  unconfirmedJumpDays: 21,
  unconfirmedJumpUnits: 100_000,
  /** A jump up to this multiple of the site's time span needs no confirmation. Seconds sent as minutes give 59. */
  unconfirmedJumpFactor: 50,
  /** A larger step of the system clock is followed only after it has persisted for `clockStepDelayMs`. */
  clockStepMs: 60_000,
  clockStepDelayMs: 900_000,
} as const;
