import { EventEmitter } from "node:events";
import { setTimeout } from "node:timers/promises";
import { ensureDirectory } from "../../core/files.js";
import { TaskQueue } from "../../core/tasks.js";
import type { Backend } from "../backend.js";
import { type Commit, Outbox, type Output } from "../outbox.js";
import { SiteRegistry, type SiteRegistrySettings } from "../site-registry.js";
import { lockDirectory } from "./directory-lock.js";
import { LocalStore } from "./store.js";
import { verifyJournal } from "./verification.js";

const RETRY_DELAY_MS = 1000;
const UNAVAILABLE_EVENT = Symbol("unavailable");

/** Creates a backend that runs all sites in this process, and stores their journals in the directory `path`. */
export async function createLocalBackend(
  path: string,
  settings: SiteRegistrySettings,
  onFailure: (error: unknown) => void,
): Promise<Backend> {
  const { log } = settings.monitor;
  const directory = await ensureDirectory(path);
  const releaseLock = await lockDirectory(directory);
  const store = await Promise.try(() => new LocalStore(directory)).catch(async (error) => {
    await releaseLock();
    throw error;
  });
  const { sites, damagedSites } = store.recoverSites(log);
  const damagedSiteNames = new Set(damagedSites.keys());
  const reportDamage = (site: string, reason: string) => {
    damagedSiteNames.add(site);
    log.error({ site }, reason);
  };
  for (const [site, reason] of damagedSites) reportDamage(site, reason);
  settings.monitor.registerGauge(
    "sortie_damaged_sites",
    "Sites with a damaged record in the journal.",
    () => damagedSiteNames.size,
  );
  const emitter = new EventEmitter().setMaxListeners(0);
  const subscribe = (topic: string | symbol, listener: (output: Output) => void) => {
    emitter.on(topic, listener);
    return () => void emitter.off(topic, listener);
  };
  let unavailableReason: string | undefined;
  let isClosing = false;

  /** Retries `commit` until it succeeds, since a full disk may be transient. No event is acknowledged meanwhile. */
  const writeCommit = async (commit: Commit) => {
    const attemptWrite = store.prepareCommit(commit);
    for (;;) {
      try {
        await attemptWrite();
        if (unavailableReason !== undefined) log.info("the journal can be written again");
        unavailableReason = undefined;
        return;
      } catch (error) {
        if (unavailableReason === undefined)
          log.error(
            { err: error },
            "the journal cannot be written; acknowledgements are suspended until a retry succeeds",
          );
        unavailableReason = `the journal cannot be written: ${(error as Error).message}`;
        emitter.emit(UNAVAILABLE_EVENT);
        await setTimeout(RETRY_DELAY_MS);
        if (isClosing) return new Promise<void>(() => {});
      }
    }
  };
  const deliverOutputs = (outputs: readonly Output[]) => {
    for (const output of outputs) {
      if (output.reply === undefined) emitter.emit(`/${output.site}`, output);
      else output.reply(output);
    }
  };
  const registry = new SiteRegistry(
    settings,
    new Outbox(writeCommit, deliverOutputs, onFailure),
    sites,
    store.eventIndex,
  );
  const verificationQueue = new TaskQueue((error) => log.error({ err: error }, "the journal could not be verified"));
  verificationQueue.enqueue(verifyJournal(store, [...sites.keys()], reportDamage, log));

  return {
    get unavailableReason() {
      return unavailableReason;
    },
    listSiteRunners: () => registry.runnersByName.values(),
    getSiteRunner: (siteName) => registry.runnersByName.get(siteName),
    exchange: {
      submit: (submission) => registry.submit(submission),
      subscribe: (site, listener) => subscribe(`/${site}`, listener),
      readMessagesAfter: (site, position, limit) => store.file.readMessages(site, position, limit),
      getMessageText: (site, position) => store.file.getMessageText(site, position),
      damagedSites,
      onUnavailable: (listener) => subscribe(UNAVAILABLE_EVENT, listener),
    },
    async close() {
      verificationQueue.clear();
      registry.close();
      await new Promise<unknown>((resolve) => {
        registry.outbox.afterFlush(() => resolve(undefined));
        subscribe(UNAVAILABLE_EVENT, resolve);
      });
      isClosing = true;
      await store.close();
      await releaseLock();
    },
  };
}
