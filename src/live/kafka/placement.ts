import { quoteValue } from "../../core/errors.js";
import { getMurmur2Partition } from "./client/client.js";
import type { Cluster } from "./cluster.js";
import { type Page, readJournal, type StoredPlacement } from "./journal.js";

/**
 * Assigns each site to one events partition: the one whose journal contains it or, for a new site, its murmur2
 * partition. New sites never become exceptions, so a placement stays valid until partitions are added.
 */
export class Placement {
  private readonly exceptions: ReadonlyMap<string, number>;

  constructor(readonly storedPlacement: StoredPlacement) {
    this.exceptions = new Map(storedPlacement.exceptions);
  }

  getPartition(site: string): number {
    return this.exceptions.get(site) ?? getMurmur2Partition(site, this.storedPlacement.partitionCount);
  }

  /** Returns why a record for `site` is rejected on `partition`, or undefined if it belongs there. */
  validateRecord(site: string, partition: number): string | undefined {
    const expectedPartition = this.getPartition(site);
    if (expectedPartition === partition) return undefined;
    const hint = this.exceptions.has(site)
      ? "which holds its journal: it was opened with another partitioner, or before partitions were added; keep the " +
        "partitioner that it was opened with, or set the record's partition explicitly"
      : "by the murmur2 hash of the key, as in Java's clients; with librdkafka, set partitioner=murmur2_random";
    return `the record is on partition ${partition}, but site ${quoteValue(site)} belongs on partition ${expectedPartition}, ${hint}`;
  }
}

/** Collects the site names of each events partition from the journal pages. */
export class SiteDirectory {
  /** Maps each events partition to the journal partition that contains its pages. */
  readonly journalPartitions = new Map<number, number>();
  private readonly siteNames = new Map<number, Set<string>>();

  addPage(owner: number, { entries, snapshots }: Page): void {
    if (snapshots !== undefined) this.siteNames.delete(owner);
    const names = this.siteNames.getOrInsertComputed(owner, () => new Set());
    for (const [name] of snapshots ?? entries) names.add(name);
  }

  /**
   * Returns the placement of all sites. Release 0.2.0 could open a site on several partitions; such a site is assigned
   * to its murmur2 partition if that is one of them, and otherwise to the lowest.
   */
  createPlacement(partitionCount: number): Placement {
    const exceptions = new Map<string, number>();
    for (const [owner, names] of this.siteNames) {
      for (const name of names) {
        if (this.siteNames.get(getMurmur2Partition(name, partitionCount))?.has(name)) continue;
        exceptions.set(name, Math.min(owner, exceptions.get(name) ?? owner));
      }
    }
    return new Placement({ partitionCount, exceptions: [...exceptions] });
  }
}

/** Reads the whole journal. A corrupt page is skipped here, and reported by the partition that owns it. */
export async function readSiteDirectory(cluster: Cluster): Promise<SiteDirectory> {
  const directory = new SiteDirectory();
  await readJournal(
    cluster,
    await cluster.getOffsetRanges(cluster.topics.journal),
    ({ owner, journalPartition, parse }) => {
      directory.journalPartitions.set(owner, journalPartition);
      const page = parse();
      if (page !== undefined) directory.addPage(owner, page);
    },
  );
  return directory;
}
