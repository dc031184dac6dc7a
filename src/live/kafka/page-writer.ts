import { sum } from "../../core/lists.js";
import type { Output } from "../outbox.js";
import { JOURNAL_FORMAT } from "../site/journal.js";
import type { Site } from "../site/site.js";
import { createSnapshot, isSnapshotDue } from "../site/snapshot.js";
import type { CommittedOffset } from "./client/client.js";
import type { Cluster } from "./cluster.js";
import { type EventPosition, encodePage, type Page } from "./journal.js";

export type TransactionWriter = Awaited<ReturnType<Cluster["createTransactionWriter"]>>;

/**
 * Offset metadata is this prefix followed by the page count. Release 0.2.0 stored an offset, which implies one page.
 */
const METADATA_PREFIX = "pages:";

/** Returns a lower bound on the number of pages that were durable when `committedOffset` was committed. */
export function getCommittedPageCount(committedOffset: CommittedOffset | undefined): number {
  if (committedOffset === undefined) return 0;
  return committedOffset.metadata.startsWith(METADATA_PREFIX)
    ? Number(committedOffset.metadata.slice(METADATA_PREFIX.length))
    : 1;
}

/** Appends the pages of one events partition in call order, each in one transaction with its outputs. */
export class PageWriter {
  /** The group offset that corresponds to the last durable page. */
  committedOffset?: CommittedOffset;
  /** The position in the last page, which may not be durable yet. */
  position?: EventPosition;
  /** The journal offset of the last durable page that this writer appended, or -1. */
  lastPageOffset = -1;
  /** Settles with the last append. After a failure, every later append fails too. */
  lastAppend: Promise<void> = Promise.resolve();

  constructor(
    private readonly cluster: Cluster,
    private readonly writer: TransactionWriter,
    private readonly owner: number,
    readonly journalPartition: number,
    private pageCount: number,
    private entryCountSinceSnapshots: number,
  ) {}

  /**
   * Appends a page with `entries`, and with snapshots if they are due.
   * @param sites all sites of the partition, with `entries` applied. They are read synchronously.
   */
  appendCommit(position: EventPosition, entries: Page["entries"], sites: ReadonlyMap<string, Site>, outputs: Output[]) {
    this.entryCountSinceSnapshots += sum(entries, ([, siteEntries]) => siteEntries.length);
    const isDue = isSnapshotDue(this.entryCountSinceSnapshots, [...sites.values()]);
    return this.appendPage(position, { entries, snapshots: isDue ? this.createSnapshots(sites) : undefined }, outputs);
  }

  /** Appends a page with snapshots of `sites`, all of whose entries must have been appended already. */
  appendSnapshots(
    position: EventPosition,
    sites: ReadonlyMap<string, Site>,
    fields?: Pick<Page, "placement" | "isLossAccepted">,
  ): Promise<void> {
    return this.appendPage(position, { entries: [], snapshots: this.createSnapshots(sites), ...fields });
  }

  appendPosition(position: EventPosition): Promise<void> {
    return this.appendPage(position, { entries: [] });
  }

  private createSnapshots(sites: ReadonlyMap<string, Site>): Page["snapshots"] {
    this.entryCountSinceSnapshots = 0;
    return Array.from(sites, ([name, site]) => [name, createSnapshot(site)] as const);
  }

  private appendPage(
    position: EventPosition,
    content: Omit<Page, "format" | "number" | keyof EventPosition>,
    outputs: readonly Output[] = [],
  ): Promise<void> {
    const { topics } = this.cluster;
    const page: Page = { format: JOURNAL_FORMAT, number: this.pageCount++, ...position, ...content };
    this.position = position;
    this.lastAppend = this.lastAppend.then(async () => {
      const offset = await this.writer.write(
        [topics.journal, await encodePage(page, this.owner, this.journalPartition)],
        [topics.decisions, outputs.map(({ site, text }) => ({ key: site, value: text }))],
      );
      if (offset >= 0 && offset <= this.lastPageOffset) throw new Error(`topic ${topics.journal} was recreated`);
      this.lastPageOffset = Math.max(offset, this.lastPageOffset);
      this.committedOffset = {
        partition: this.owner,
        offset: page.nextOffset,
        metadata: `${METADATA_PREFIX}${page.number + 1}`,
      };
    });
    return this.lastAppend;
  }
}
