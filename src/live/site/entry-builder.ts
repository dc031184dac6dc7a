import { formatDecimal, InputError, quoteValue } from "../../core/errors.js";
import type { Task } from "../../core/tasks.js";
import { SECONDS_PER_UNIT } from "../../problems/common-schema.js";
import { getOriginMs } from "../../problems/dates.js";
import { toRawArray, toRawObject } from "../../problems/references.js";
import { createWorkReader, parseOnlineScenarioInSlices, type WorkEntry } from "../../problems/scenario.js";
import type { IncomingEvent } from "../protocol/incoming.js";
import { LIVE_LIMITS } from "../protocol/limits.js";
import type { Cause, EventEntry, OpenEntry } from "./journal.js";
import type { Site } from "./site.js";
import { rejectTimeJump } from "./time-jump.js";

const getCause = ({ source, id, type }: IncomingEvent): Cause => ({ source, id, type });

/**
 * Returns the length of the site's time unit in milliseconds. The unit is the second if the scenario has no `clock`.
 */
export function getMsPerUnit({ scenario }: Pick<OpenEntry, "scenario">): number {
  return 1000 * SECONDS_PER_UNIT[scenario.clock?.unit ?? "second"];
}

/** Converts the epoch time `nowMs` to site time, clamped to at least 0. `openEntry.originMs` must be set. */
export function toSiteTime(openEntry: Pick<OpenEntry, "scenario" | "originMs">, nowMs: number): number {
  return Math.max(0, (nowMs - (openEntry.originMs as number)) / getMsPerUnit(openEntry));
}

/**
 * Validates the scenario of `event`, and returns the site's first journal entry.
 * @param nowMs the epoch time in milliseconds, or undefined for a site under the event clock.
 */
export function* buildOpenEntry(
  event: IncomingEvent & { type: "sortie.site.opened" },
  nowMs: number | undefined,
): Task<OpenEntry> {
  const { kind, jobs, orders, disruptions } = toRawObject(event.data.site);
  if (kind !== "flowshop" && toRawArray(jobs).length + toRawArray(orders).length > 0)
    throw new InputError("must contain no jobs or orders; send them as sortie.work.arrived", "data.site");
  if (toRawArray(disruptions).length > 0)
    throw new InputError("must contain no disruptions; send them as events when they occur", "data.site");
  const scenario = yield* parseOnlineScenarioInSlices(event.data.site, "data.site");
  const openEntry = { type: "opened", cause: getCause(event), digest: event.digest, scenario } as const;
  if (nowMs === undefined) return { ...openEntry, at: event.data.at ?? 0 };
  const originMs = scenario.clock === undefined ? nowMs : getOriginMs(scenario.clock);
  return { ...openEntry, at: toSiteTime({ scenario, originMs }, nowMs), originMs };
}

/** Converts a site's events to journal entries: assigns their times, and validates times and work entries. */
export class EntryBuilder {
  private readonly workReader: ReturnType<typeof createWorkReader>;
  /** Maximum lead of a time over the site's time, in time units. */
  private readonly maxTimeAhead: number;

  constructor(private readonly site: Site) {
    const { openEntry } = site;
    this.workReader = createWorkReader(openEntry.scenario);
    this.maxTimeAhead =
      openEntry.scenario.clock === undefined
        ? LIVE_LIMITS.unitsAhead
        : (LIVE_LIMITS.daysAhead * 86_400_000) / getMsPerUnit(openEntry);
  }

  *buildEntry(event: IncomingEvent, nowMs: number): Task<EventEntry> {
    const time = this.resolveTime(event.data.at, nowMs);
    this.validateTimeJump(time, event.data, "data.at");
    const cause = getCause(event);
    const { digest } = event;
    switch (event.type) {
      case "sortie.site.opened":
        throw new InputError("the site is open already");
      case "sortie.clock.advanced":
        return { type: "advanced", at: time, cause, digest };
      case "sortie.work.arrived":
        return { type: "arrived", at: time, cause, digest, work: yield* this.readWorkEntries(event.data, time) };
      case "sortie.work.completed":
      case "sortie.work.cancelled":
        return {
          type: event.type === "sortie.work.completed" ? "completed" : "cancelled",
          at: time,
          cause,
          digest,
          id: event.data.id,
        };
      default: {
        const type =
          event.type === "sortie.vehicle.returned" ? "returned" : event.type === "sortie.resource.up" ? "up" : "down";
        return { type, at: time, cause, digest, id: event.data.id, unit: event.data.unit };
      }
    }
  }

  /** Returns the entry's time. A late event is applied at the current time, since site time never decreases. */
  private resolveTime(eventTime: number | undefined, nowMs: number): number {
    const { openEntry, state } = this.site;
    if (openEntry.originMs === undefined) {
      this.validateTimeAhead(state.now, this.maxTimeAhead, eventTime, "data.at");
      return Math.max(state.now, eventTime ?? 0);
    }
    const now = Math.max(state.now, toSiteTime(openEntry, nowMs));
    // `nowMs` lags while a step of the system clock is unconfirmed, and the sender's clock may include that step.
    const latestNow = Math.max(now, toSiteTime(openEntry, Date.now()));
    this.validateTimeAhead(latestNow, LIVE_LIMITS.skewMs / getMsPerUnit(openEntry), eventTime, "data.at");
    return now;
  }

  private validateTimeJump(time: number, { confirmTimeJump }: { confirmTimeJump?: boolean }, path: string): void {
    const { openEntry } = this.site;
    if (confirmTimeJump || openEntry.originMs !== undefined) return;
    rejectTimeJump(this.site, time, openEntry.scenario.clock && getMsPerUnit(openEntry), path);
  }

  private validateTimeAhead(now: number, maxTimeAhead: number, time: number | undefined, path: string): void {
    if (time === undefined || time - now < maxTimeAhead) return;
    throw new InputError(
      `is ${time}, too far in the future: the site's time is ${formatDecimal(now)}, and the limit is ${formatDecimal(maxTimeAhead)} ahead`,
      path,
    );
  }

  private *readWorkEntries(
    data: { jobs?: unknown[]; orders?: unknown[]; confirmTimeJump?: boolean },
    time: number,
  ): Task<WorkEntry[]> {
    const { adapter, openWork } = this.site;
    const [key, otherKey] = adapter.kind === "machines" ? (["jobs", "orders"] as const) : (["orders", "jobs"] as const);
    const inputs = data[key];
    if (inputs === undefined || data[otherKey] !== undefined)
      throw new InputError(
        `a site of kind ${quoteValue(adapter.kind)} takes ${key}: data.${key} is required, and data.${otherKey} is not allowed`,
        "data",
      );
    if (openWork.size + inputs.length > LIVE_LIMITS.openWorkCount) {
      throw new InputError(
        `a site may have at most ${LIVE_LIMITS.openWorkCount} open ${key}; it has ${openWork.size}, and the event adds ${inputs.length}`,
      );
    }
    const entries: WorkEntry[] = [];
    for (const [index, input] of inputs.entries()) {
      const source = `data.${key}[${index}]`;
      const entry = yield* this.workReader.readInSlices(
        input === toRawObject(input) ? { release: time, ...toRawObject(input) } : input,
        source,
      );
      this.validateTimeAhead(time, this.maxTimeAhead, entry.release, `${source}: release`);
      // A release becomes the site's `wakeAt`, to which senders can advance without confirmation.
      if (entry.release > time) this.validateTimeJump(entry.release, data, `${source}: release`);
      if (entries.push(entry) > 1) yield;
    }
    return entries;
  }
}
