import type { Logger } from "pino";
import { quoteValue } from "../../core/errors.js";
import type { Cluster, PartitionCounts } from "./cluster.js";
import { getCommittedPageCount } from "./page-writer.js";
import { Placement, type SiteDirectory } from "./placement.js";
import { Recovery } from "./recovery.js";

/** Data is missing, and only the operator can decide to continue without it. */
export class DataLossError extends Error {
  override readonly name = "DataLossError";
}

/**
 * Logs a warning if `acceptDataLoss` includes `loss.id`.
 * @param loss its `id` contains the position of the loss, so that accepting it does not accept a later one.
 * @throws DataLossError if the loss is not accepted.
 */
export function requireLossAccepted(
  cluster: Cluster,
  log: Logger,
  loss: { id: string; cause: string; consequence: string },
): void {
  const { id, cause, consequence } = loss;
  if (!cluster.settings.acceptDataLoss?.includes(id))
    throw new DataLossError(`${cause}; to ${consequence}, restart with --accept-data-loss ${id}`);
  log.warn({ id, cause }, "data loss accepted");
}

export interface TakeoverContext {
  readonly cluster: Cluster;
  readonly groupId: string;
  readonly partitionCounts: PartitionCounts;
  readSiteDirectory(): Promise<SiteDirectory>;
}

/** Recovers the initial state of an events partition from the journal. It owns that state's event index. */
export class Takeover {
  private recovery?: Recovery;

  constructor(
    private readonly context: TakeoverContext,
    private readonly partition: number,
    private readonly log: Logger,
  ) {}

  /**
   * Returns the initial state. The previous owner must have been fenced.
   * @throws DataLossError if journal pages are lost and the loss is not accepted.
   */
  async recoverState() {
    const { context, partition, log } = this;
    const { cluster, partitionCounts } = context;
    const committedOffset = await cluster.getCommittedOffset(context.groupId, cluster.topics.events, partition);
    let { recovery, journalRange } = await this.readPages(partition % partitionCounts.journal);
    let placement = recovery.placement?.partitionCount === partitionCounts.events && new Placement(recovery.placement);
    const isPlacementNew = placement === false;
    if (placement === false) {
      const directory = await context.readSiteDirectory();
      placement = directory.createPlacement(partitionCounts.events);
      // Adding journal partitions changes the modulus, but existing pages stay in their partition.
      const journalPartition = directory.journalPartitions.get(partition);
      if (recovery.pageCount === 0 && journalPartition !== undefined)
        ({ recovery, journalRange } = await this.readPages(journalPartition));
      this.reportPlacement(placement, recovery.placement?.partitionCount);
    }

    const minPageCount = Math.max(getCommittedPageCount(committedOffset), journalRange.startOffset > 0 ? 1 : 0);
    const isEndLost = recovery.pageCount < minPageCount;
    if (isEndLost) recovery.markMissingPages(minPageCount);
    if (recovery.lossCause !== undefined) {
      requireLossAccepted(cluster, log, {
        id: `journal-${partition}-${recovery.pageCount}`,
        cause: `topic ${quoteValue(cluster.topics.journal)} has lost records: ${recovery.lossCause}`,
        consequence: recovery.canRestoreSites
          ? "continue from the last snapshot without the history before it"
          : "continue without this partition's sites, which must then be opened again",
      });
    }

    const sites = await recovery.restoreSites();
    const duplicateSites = [...sites.keys()].filter((site) => placement.getPartition(site) !== partition);
    for (const site of duplicateSites) {
      sites.delete(site);
      log.error(
        { site, partition, activePartition: placement.getPartition(site) },
        "the site was opened on two partitions; this copy is closed, and its unfinished work must be sent again",
      );
    }
    const isLossAccepted = recovery.lossCause !== undefined;
    return {
      sites,
      placement,
      journalRange,
      position:
        isEndLost && committedOffset !== undefined
          ? { nextOffset: committedOffset.offset }
          : (recovery.position ?? (await this.getInitialPosition(isLossAccepted))),
      eventIndex: recovery.eventIndex,
      pageCount: recovery.pageCount,
      entryCountSinceSnapshots: recovery.entryCountSinceSnapshots,
      /** The fields of a page with snapshots that has to be written before any other. */
      requiredPage:
        isPlacementNew || isLossAccepted ? { placement: placement.storedPlacement, isLossAccepted } : undefined,
    };
  }

  async close(): Promise<void> {
    const { recovery } = this;
    this.recovery = undefined;
    await recovery?.eventIndex.close();
  }

  private async readPages(journalPartition: number) {
    const { cluster } = this.context;
    await this.close();
    const recovery = new Recovery(this.partition);
    this.recovery = recovery;
    const journalRange = (await cluster.getOffsetRanges(cluster.topics.journal))[journalPartition];
    await recovery.readPages(cluster, journalRange);
    return { recovery, journalRange };
  }

  /**
   * Returns the position for a partition without journal pages.
   * @param isJournalLost if true, existing events are skipped, since they may have been processed already.
   */
  private async getInitialPosition(isJournalLost: boolean) {
    const { cluster } = this.context;
    const { partition } = this;
    const { startOffset, offset: endOffset } = (await cluster.getOffsetRanges(cluster.topics.events))[partition];
    if (isJournalLost) return { nextOffset: endOffset };
    if (startOffset > 0) this.log.warn({ partition, startOffset }, "events were deleted before the first start");
    return { nextOffset: startOffset };
  }

  private reportPlacement({ storedPlacement }: Placement, previousPartitionCount: number | undefined): void {
    const { partition, log } = this;
    if (previousPartitionCount !== undefined)
      log.warn(
        { partition, previousPartitionCount, partitionCount: storedPlacement.partitionCount },
        "partitions were added",
      );
    const sites = storedPlacement.exceptions.filter(([, owner]) => owner === partition).map(([site]) => site);
    if (sites.length > 0)
      log.warn(
        { partition, sites },
        "these sites are not on their murmur2 partition; keep sending their events to this partition",
      );
  }
}
