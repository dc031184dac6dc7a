import { InputError, quoteValue } from "../../core/errors.js";
import type { JournalEntry } from "../site/journal.js";
import { Cluster, type KafkaSettings } from "./cluster.js";
import { readJournal } from "./journal.js";
import { SiteDirectory } from "./placement.js";

/** A site's entries in one partition. Undefined if some of them are lost. */
type SiteHistory = JournalEntry[] | undefined;

/**
 * Reads the journal entries of every site. A duplicate site, which release 0.2.0 could open, is named SITE@PARTITION.
 * @param siteFilter if given, only the entries of this site are retained.
 */
export async function readSiteHistories(settings: KafkaSettings, siteFilter?: string) {
  const cluster = new Cluster(settings);
  const { events: partitionCount } = await cluster.connect(false);
  const directory = new SiteDirectory();
  const partitions = new Map<number, { pageCount: number; histories: Map<string, SiteHistory> }>();
  try {
    await readJournal(
      cluster,
      await cluster.getOffsetRanges(cluster.topics.journal),
      ({ owner, number: pageNumber, parse }) => {
        const partitionState = partitions.getOrInsertComputed(owner, () => ({ pageCount: 0, histories: new Map() }));
        const { histories } = partitionState;
        const page = parse();
        if (page === undefined || pageNumber !== partitionState.pageCount)
          for (const name of histories.keys()) histories.set(name, undefined);
        partitionState.pageCount = pageNumber + 1;
        if (page === undefined) return;
        directory.addPage(owner, page);
        for (const [name, entries] of page.entries) {
          const history = entries[0]?.type === "opened" ? [] : histories.get(name);
          histories.set(name, history);
          if ([undefined, name, `${name}@${owner}`].includes(siteFilter))
            for (const entry of entries) history?.push(entry);
        }
        for (const [name] of page.snapshots ?? []) histories.getOrInsert(name, undefined);
      },
    );
  } finally {
    await cluster.close();
  }

  const placement = directory.createPlacement(partitionCount);
  const sites = new Map<string, SiteHistory>();
  for (const [owner, { histories }] of partitions) {
    for (const [name, history] of histories)
      sites.set(placement.getPartition(name) === owner ? name : `${name}@${owner}`, history);
  }
  return {
    names: [...sites.keys()].sort(),
    getEntries(site: string): JournalEntry[] {
      const history = sites.has(site) ? sites.get(site) : [];
      if (history !== undefined) return history;
      throw new InputError(
        `entries of site ${quoteValue(site)} are deleted or corrupt`,
        `topic ${quoteValue(cluster.topics.journal)}`,
      );
    },
  };
}
