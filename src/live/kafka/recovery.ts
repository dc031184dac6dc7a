import { setImmediate } from "node:timers/promises";
import { ScratchEventIndex } from "../local/event-index.js";
import type { Site } from "../site/site.js";
import { foldEntries, restoreSite } from "../site/snapshot.js";
import type { OffsetRange } from "./client/client.js";
import type { Cluster } from "./cluster.js";
import { type EventPosition, type Page, readJournal, type StoredPage, type StoredPlacement } from "./journal.js";

/** The state of one events partition, as read from the journal. The caller must close `eventIndex`. */
export class Recovery {
  eventIndex = new ScratchEventIndex();
  /** One more than the highest page number. */
  pageCount = 0;
  position?: EventPosition;
  placement?: StoredPlacement;
  /** Describes the first loss that the operator has not accepted. */
  lossCause?: string;
  /** The last page with snapshots and all pages after it. Undefined if one of those is lost. */
  private pagesToFold?: Page[] = [];

  constructor(private readonly owner: number) {}

  get canRestoreSites(): boolean {
    return this.pagesToFold !== undefined;
  }

  get entryCountSinceSnapshots(): number {
    const entriesBySite = (this.pagesToFold ?? []).slice(1).flatMap(({ entries }) => entries);
    return entriesBySite.reduce((entryCount, [, entries]) => entryCount + entries.length, 0);
  }

  /** Reads from the start of the journal, since `eventIndex` needs every event. */
  async readPages(cluster: Cluster, range: OffsetRange): Promise<void> {
    await readJournal(cluster, [range], (page) => page.owner === this.owner && this.addPage(page));
  }

  /** Marks the pages from `this.pageCount` to `pageCount - 1` as lost. */
  markMissingPages(pageCount: number): void {
    this.markLoss(`pages ${this.pageCount} to ${pageCount - 1} were deleted`);
    this.pageCount = pageCount;
  }

  /** Returns the sites by name, or an empty map if `canRestoreSites` is false. */
  async restoreSites(): Promise<Map<string, Site>> {
    const sites = new Map<string, Site>();
    if (!this.canRestoreSites) this.resetEventIndex();
    for (const { snapshots, entries } of this.pagesToFold ?? []) {
      if (snapshots !== undefined) for (const [name, snapshot] of snapshots) sites.set(name, restoreSite(snapshot));
      else for (const [name, siteEntries] of entries) sites.set(name, foldEntries(sites.get(name), siteEntries).site);
      await setImmediate();
    }
    return sites;
  }

  private addPage({ number: pageNumber, parse }: StoredPage): void {
    if (pageNumber > this.pageCount) this.markMissingPages(pageNumber);
    this.pageCount = pageNumber + 1;
    const page = parse();
    if (page === undefined) {
      this.markLoss(`page ${pageNumber} does not match its checksum`);
      return;
    }
    if (page.isLossAccepted) this.lossCause = undefined;
    if (page.isLossAccepted && page.snapshots?.length === 0) this.resetEventIndex();
    this.position = { nextOffset: page.nextOffset, lastRecordChecksum: page.lastRecordChecksum };
    this.placement = page.placement ?? this.placement;
    if (page.snapshots !== undefined) this.pagesToFold = [];
    this.pagesToFold?.push(page);
    for (const [name, entries] of page.entries) this.eventIndex.addEntries(name, entries);
  }

  private markLoss(cause: string): void {
    this.lossCause ??= cause;
    this.pagesToFold = undefined;
  }

  /** Clears the index: the events of lost sites have to be resent, so they must not count as duplicates. */
  private resetEventIndex(): void {
    void this.eventIndex.close();
    this.eventIndex = new ScratchEventIndex();
  }
}
