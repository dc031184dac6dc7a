import { InputError, quoteValue } from "../core/errors.js";
import type { Task } from "../core/tasks.js";
import { Inbox } from "./inbox.js";
import type { Monitor } from "./monitor.js";
import type { Outbox, Output } from "./outbox.js";
import type { PlannerFactory } from "./planning/plan.js";
import {
  getEventIdentity,
  type IncomingEvent,
  parseEventBatch,
  readEvent,
  validateSiteName,
} from "./protocol/incoming.js";
import { LIVE_LIMITS } from "./protocol/limits.js";
import type { MessageData } from "./protocol/outgoing.js";
import { buildOpenEntry, EntryBuilder } from "./site/entry-builder.js";
import { type EventIndex, formatEventKey, UNKNOWN_DIGEST } from "./site/event-index.js";
import type { JournalEntry } from "./site/journal.js";
import { Site } from "./site/site.js";
import { encodeTransaction, SiteRunner } from "./site-runner.js";
import { WallClock } from "./wall-clock.js";

const MAX_REASON_LENGTH = 2000;
const INTERNAL_ERROR_REASON = "internal error in the service; no event of this message was applied; see its log";

/** One incoming message: an event or a batch of events. */
export interface Submission {
  readonly site: string;
  readonly bytes: Uint8Array;
  /** Receives the acknowledgements or rejections after their commit is durable. */
  readonly reply?: (output: Output) => void;
  /** Called when the message is applied or rejected, synchronously with adding its outputs to the pending commit. */
  readonly onProcessed?: () => void;
  /** Called once the message is durable and, under the event clock, the resulting decisions have been delivered. */
  readonly onComplete?: () => void;
  readonly record?: MessageData<"sortie.rejected">["record"];
  /** If set, every event of the message is rejected with this reason, regardless of its content. */
  readonly rejectionReason?: string;
}

export interface SiteRegistrySettings {
  /** The time source of new sites. A recovered site keeps the one that it was opened with. */
  readonly clock: "wall" | "events";
  readonly planners: PlannerFactory;
  readonly monitor: Monitor;
}

/** The sites that share a journal. All transports submit their events through it. */
export class SiteRegistry {
  readonly runnersByName = new Map<string, SiteRunner>();
  /** A site that is not open has an inbox only while it has pending messages. */
  private readonly inboxesByName = new Map<string, Inbox>();
  private readonly wallClock: WallClock;
  private isClosed = false;

  constructor(
    private readonly settings: SiteRegistrySettings,
    readonly outbox: Outbox,
    recoveredSites: ReadonlyMap<string, Site>,
    private readonly eventIndex: EventIndex,
  ) {
    this.wallClock = new WallClock(settings.monitor.log, recoveredSites.values());
    for (const [siteName, site] of recoveredSites)
      this.runnersByName.set(siteName, this.createSiteRunner(siteName, site, new EntryBuilder(site)));
    for (const siteRunner of this.runnersByName.values()) siteRunner.resume();
  }

  /** Queues `submission` in its site's inbox. A small message to an idle site is processed synchronously. */
  submit(submission: Submission): void {
    if (!this.isClosed) this.getInbox(submission.site).enqueueMessage(this.processSubmission(submission));
  }

  /** Stops processing submissions, and closes all site runners. Queued submissions get no reply. */
  close(): void {
    this.isClosed = true;
    for (const siteRunner of this.runnersByName.values()) siteRunner.close();
  }

  private getInbox(siteName: string): Inbox {
    const existingInbox = this.inboxesByName.get(siteName);
    if (existingInbox !== undefined) return existingInbox;
    const { log } = this.settings.monitor;
    return this.inboxesByName.getOrInsert(
      siteName,
      new Inbox((error) => log.error({ site: siteName, err: error }, "a task of the site failed")),
    );
  }

  private *processSubmission(submission: Submission): Task {
    if (this.isClosed) return;
    const { site: siteName, onProcessed, onComplete } = submission;
    const { outbox } = this;
    const batch = new EventBatch(siteName);
    const scheduleCompletion = onComplete && (() => outbox.afterFlush(onComplete));
    let preparedBatch: PreparedBatch;
    try {
      yield* batch.read(submission);
      preparedBatch = yield* this.prepareBatch(batch, submission);
    } catch (error) {
      this.runnersByName.get(siteName)?.site.rollBack();
      yield* this.rejectBatch(batch, submission, error);
      return;
    }
    if (this.isClosed) return;

    // There is no yield between `onProcessed` and `siteRunner.commit`, so a write contains both or neither.
    const { siteRunner, entries, outputs, duplicateCount } = preparedBatch;
    const { events } = batch;
    onProcessed?.();
    if (!this.runnersByName.has(siteName)) {
      this.runnersByName.set(siteName, siteRunner);
      this.settings.monitor.log.info({ site: siteName, kind: siteRunner.site.domain.kind }, "site opened");
    }
    this.eventIndex.addEntries(siteName, entries);
    siteRunner.commit(entries, outputs);
    this.settings.monitor.recordAccepted(events.length - duplicateCount, duplicateCount);
    if (outputs.length > 1) yield;
    const { source, id } = events[events.length - 1];
    yield* siteRunner.decideIfDue({ source, id }, siteRunner.clock === "events" ? scheduleCompletion : undefined);
    if (siteRunner.clock === "wall") scheduleCompletion?.();
  }

  private *rejectBatch(
    batch: EventBatch,
    { site: siteName, reply, onProcessed, onComplete, record, rejectionReason }: Submission,
    error: unknown,
  ): Task {
    const { outbox } = this;
    const { monitor } = this.settings;
    if (!(error instanceof InputError))
      monitor.log.error({ site: siteName, err: error }, "a message could not be handled");
    const reason = error instanceof InputError ? error.message.slice(0, MAX_REASON_LENGTH) : INTERNAL_ERROR_REASON;
    const subject = siteName.slice(0, LIVE_LIMITS.nameLength).toWellFormed();
    const outputs: Output[] = [];
    for (const data of batch.listRejections(reason)) {
      const payload = {
        type: "sortie.rejected",
        data: { ...data, reason: rejectionReason ?? data.reason, record },
      } as const;
      outputs.push(outbox.encode(subject, payload, reply));
      yield;
    }
    if (this.isClosed) return;
    onProcessed?.();
    for (const output of outputs) outbox.append(output);
    monitor.recordRejected(siteName, outputs.length);
    if (onComplete !== undefined) outbox.afterFlush(onComplete);
    // Deferred, so that a burst of messages to a site that is not open shares one inbox and its time slice.
    if (!this.runnersByName.has(siteName)) setImmediate(() => this.removeUnusedInbox(siteName));
  }

  private removeUnusedInbox(siteName: string): void {
    if (!this.runnersByName.has(siteName) && this.inboxesByName.get(siteName)?.isEmpty)
      this.inboxesByName.delete(siteName);
  }

  /** Applies `batch` in a site transaction that it leaves open, and encodes the entries and outputs for the commit. */
  private *prepareBatch(batch: EventBatch, { reply }: Submission): Task<PreparedBatch> {
    const { siteName, events } = batch;
    const { eventIndex, outbox } = this;
    const nowMs = this.wallClock.readMs(
      siteName,
      events.some(({ data }) => data.confirmTimeJump),
    );
    const existingRunner = this.runnersByName.get(siteName);
    batch.currentIndex = 0;
    const site = existingRunner?.site ?? (yield* this.openSite(siteName, events[0], nowMs));
    const entries: JournalEntry[] = existingRunner === undefined ? [site.openEntry] : [];
    const entryBuilder = existingRunner?.entryBuilder ?? new EntryBuilder(site);
    const clock = site.openEntry.originMs === undefined ? "events" : "wall";
    const batchDigests = events.length > 1 ? new Map<string, string>() : undefined;
    const outputs: Output[] = [];
    site.begin();
    for (; batch.currentIndex < events.length; batch.currentIndex++) {
      const event = events[batch.currentIndex];
      const key = batchDigests === undefined ? "" : formatEventKey(siteName, event);
      const isOpening = existingRunner === undefined && batch.currentIndex === 0;
      const isDuplicate =
        !isOpening && isDuplicateEvent(event, batchDigests?.get(key) ?? eventIndex.getDigest(siteName, event));
      if (!isDuplicate) batchDigests?.set(key, event.digest);
      if (!isDuplicate && !isOpening) {
        const entry = yield* entryBuilder.buildEntry(event, nowMs);
        entries.push(entry);
        yield* site.applyEntry(entry);
      }
      const data = { source: event.source, id: event.id, duplicate: isDuplicate, clock } as const;
      outputs.push(outbox.encode(siteName, { type: "sortie.accepted", data }, reply));
      if (events.length > 1) yield;
    }
    batch.currentIndex = 0;
    yield* encodeTransaction(siteName, site, entries, outbox, outputs);
    const siteRunner = existingRunner ?? this.createSiteRunner(siteName, site, entryBuilder);
    return { siteRunner, entries, outputs, duplicateCount: events.length - entries.length };
  }

  private *openSite(siteName: string, event: IncomingEvent, nowMs: number): Task<Site> {
    const { clock, planners } = this.settings;
    if (event.type !== "sortie.site.opened")
      throw new InputError(`site ${quoteValue(siteName)} is not open; send sortie.site.opened first`);
    if (this.runnersByName.size >= LIVE_LIMITS.siteCount)
      throw new InputError(`the limit of ${LIVE_LIMITS.siteCount} sites has been reached`);
    const openEntry = yield* buildOpenEntry(event, clock === "wall" ? nowMs : undefined);
    planners.validateScenario(openEntry.scenario);
    yield;
    const site = new Site(openEntry);
    yield;
    return site;
  }

  private createSiteRunner(siteName: string, site: Site, entryBuilder: EntryBuilder): SiteRunner {
    const { outbox, wallClock } = this;
    const { planners, monitor } = this.settings;
    const planner = planners.createPlanner(siteName, site);
    return new SiteRunner(siteName, site, entryBuilder, planner, this.getInbox(siteName), {
      outbox,
      monitor,
      wallClock,
    });
  }
}

interface PreparedBatch {
  readonly siteRunner: SiteRunner;
  readonly entries: readonly JournalEntry[];
  readonly outputs: readonly Output[];
  readonly duplicateCount: number;
}

/**
 * Returns whether the event repeats an earlier one.
 * @param previousDigest the digest of the earlier event with the same `source` and `id`, if there is one.
 * @throws InputError if that event had different content.
 */
function isDuplicateEvent({ source, id, digest }: IncomingEvent, previousDigest: string | undefined): boolean {
  if (previousDigest === undefined) return false;
  if (previousDigest === digest || previousDigest === UNKNOWN_DIGEST) return true;
  throw new InputError(
    `source ${quoteValue(source)} has already used the id ${quoteValue(id)} for an event with a different type or data; use a unique id for each event`,
  );
}

/** The events of one message. `currentIndex` tracks the event in progress, so that an error is attributed to it. */
class EventBatch {
  events: IncomingEvent[] = [];
  currentIndex = 0;
  private inputs: unknown[] = [undefined];

  constructor(readonly siteName: string) {}

  *read({ bytes, rejectionReason }: Submission): Task {
    this.inputs = yield* parseEventBatch(bytes);
    if (rejectionReason !== undefined) throw new InputError(rejectionReason);
    validateSiteName(this.siteName);
    for (; this.currentIndex < this.inputs.length; this.currentIndex++) {
      this.events.push(yield* readEvent(this.inputs[this.currentIndex], this.siteName));
      if (this.inputs.length > 1) yield;
    }
  }

  listRejections(reason: string) {
    const siblingReason = `its batch was rejected whole, for event ${this.currentIndex + 1}: ${reason.slice(0, 200)}`;
    return this.inputs.map((input, index) => ({
      ...getEventIdentity(input),
      reason: index === this.currentIndex ? reason : siblingReason,
    }));
  }
}
