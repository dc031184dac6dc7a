import type { Work } from "../../core/contracts.js";
import type { MessageData, MessagePayload } from "../protocol/outgoing.js";
import type { Cause, JournalEntry } from "../site/journal.js";
import type { Site } from "../site/site.js";

export const MAX_RECENT_ITEMS = 300;
const MAX_BACKLOG_SAMPLES = 400;

/** Appends `item`, and retains at least the last `MAX_RECENT_ITEMS`. Trimming in batches amortizes its cost. */
function appendBounded<Item>(items: Item[], item: Item): void {
  if (items.push(item) >= 2 * MAX_RECENT_ITEMS) items.splice(0, MAX_RECENT_ITEMS);
}

/** The recent activity of one site, for the dashboard. Its memory is bounded, and it is not persisted. */
export class ActivityLog {
  readonly dispatches: MessageData<"sortie.dispatch">[] = [];
  readonly unassignedNotices: MessageData<"sortie.work.unassigned">[] = [];
  readonly completions: { readonly workItem: Work; readonly time: number }[] = [];
  readonly latenciesMs: number[] = [];
  /** Samples of `[time, waitingCount]`. They are downsampled at `MAX_BACKLOG_SAMPLES`, so their spacing grows. */
  backlog: [number, number][] = [];
  private readonly subjectsByCause = new WeakMap<Cause, string>();
  private sampleInterval = 0;
  /** The site's sequence number when this process recovered it. Undefined after `backfill`, and for a new site. */
  private backfillSequence: number | undefined;

  constructor(private readonly site: Site) {
    this.backfillSequence = site.progress.sequence;
    site.onCompleted = (workItem) => appendBounded(this.completions, { workItem, time: site.state.now });
  }

  recordMessage({ type, data }: MessagePayload): void {
    if (type === "sortie.dispatch") appendBounded(this.dispatches, data);
    else if (type === "sortie.work.unassigned") appendBounded(this.unassignedNotices, data);
  }

  recordLatency(latencyMs: number): void {
    appendBounded(this.latenciesMs, latencyMs);
  }

  /** Returns a label for the work or resource of the event `cause`. It is retained while `cause` is referenced. */
  getSubject(cause: Cause): string | undefined {
    return this.subjectsByCause.get(cause);
  }

  /** Records the subject of the last entry, and samples the backlog. `entries` must already be applied to the site. */
  onEntries(entries: readonly JournalEntry[]): void {
    if (entries[0].type === "opened") this.backfillSequence = undefined;
    const lastEntry = entries[entries.length - 1];
    const subject = "id" in lastEntry ? lastEntry.id : lastEntry.type === "arrived" ? lastEntry.work[0]?.id : undefined;
    if (lastEntry.cause && subject)
      this.subjectsByCause.set(
        lastEntry.cause,
        lastEntry.type === "arrived" && lastEntry.work.length > 1
          ? `${subject} and ${lastEntry.work.length - 1} more`
          : subject,
      );

    this.sampleBacklog();
  }

  private sampleBacklog(): void {
    const { now } = this.site.state;
    const { waitingCount } = this.site;
    const { backlog } = this;
    const lastSample = backlog.at(-1);
    if (lastSample !== undefined && now <= lastSample[0] + this.sampleInterval) lastSample[1] = waitingCount;
    else if (backlog.push([now, waitingCount]) >= MAX_BACKLOG_SAMPLES) {
      this.backlog = backlog.filter((_, index) => index % 2 === 0);
      this.sampleInterval = (now - backlog[0][0]) / (MAX_BACKLOG_SAMPLES / 2);
    }
  }

  /** Prepends the messages that were sent before this process recovered the site. Later calls have no effect. */
  backfill(readMessagesAfter: (sequence: number) => readonly MessagePayload[]): void {
    if (this.backfillSequence === undefined) return;
    const earlierMessages = readMessagesAfter(Math.max(0, this.backfillSequence - MAX_RECENT_ITEMS));
    const [dispatches, unassignedNotices] = [this.dispatches.splice(0), this.unassignedNotices.splice(0)];
    for (const message of earlierMessages)
      if (message.type !== "sortie.dispatch" || message.data.sequence <= this.backfillSequence)
        this.recordMessage(message);
    this.dispatches.push(...dispatches);
    this.unassignedNotices.push(...unassignedNotices);
    this.backfillSequence = undefined;
  }
}
