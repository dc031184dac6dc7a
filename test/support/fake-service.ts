import { pino } from "pino";
import { Rejection } from "../../src/live/client.js";
import { Monitor } from "../../src/live/monitor.js";
import { Outbox } from "../../src/live/outbox.js";
import { createInlineRulePlanner } from "../../src/live/planning/site-planners.js";
import { MemoryEventIndex } from "../../src/live/site/event-index.js";
import { createSnapshot, foldEntries, restoreSite } from "../../src/live/site/snapshot.js";
import { SiteRegistry } from "../../src/live/site-registry.js";
import { buildEvent, getPayloads } from "./service.js";

export const monitor = new Monitor(pino({ level: "silent" }));
export const cloneViaJson = (value) => JSON.parse(JSON.stringify(value));
export const createRulePlannerFactory = (name) => (site) => createInlineRulePlanner(site, name, 1);

/**
 * A real `SiteRegistry` for one site, with in-memory storage. `faults` can inject a crash before or after any write.
 */
export class FakeService {
  disk = { entries: [], messages: [], snapshot: undefined, snapshotEntryCount: 0 };
  /** All outgoing messages, across restarts. */
  sentMessages = [];

  constructor(createPlanner, { clock = "events", faults = {} } = {}) {
    Object.assign(this, { createPlanner, clock, faults });
    this.restart();
  }

  get site() {
    return this.registry.runnersByName.get("site").site;
  }

  restart() {
    const { disk, faults } = this;
    this.registry?.close();
    this.onCrash?.();
    const simulateCrash = () => new Promise(() => this.restart());
    const writeCommit = async ({ sites, outputs }) => {
      const { site, entries = [] } = sites.get("site") ?? {};
      const storedCommit = cloneViaJson({
        entries,
        snapshot: site && faults.snapshot?.() ? createSnapshot(site) : undefined,
      });
      if (faults.crash?.()) return simulateCrash();
      disk.entries.push(...storedCommit.entries);
      disk.messages.push(...outputs.filter(({ position }) => position).map(({ text }) => JSON.parse(text)));
      if (storedCommit.snapshot)
        Object.assign(disk, { snapshot: storedCommit.snapshot, snapshotEntryCount: disk.entries.length });
      if (faults.crash?.()) return simulateCrash();
    };
    const deliverOutputs = (outputs) => this.sentMessages.push(...outputs.map(({ text }) => JSON.parse(text)));
    const sites = new Map();
    if (disk.entries.length > 0)
      sites.set(
        "site",
        foldEntries(
          disk.snapshot && restoreSite(cloneViaJson(disk.snapshot)),
          cloneViaJson(disk.entries.slice(disk.snapshotEntryCount)),
        ).site,
      );
    const planners = { validateScenario() {}, createPlanner: (_, site) => this.createPlanner(site) };
    const onFailure = (error) => Promise.reject(error);
    const eventIndex = new MemoryEventIndex();
    eventIndex.addEntries("site", disk.entries);
    this.registry = new SiteRegistry(
      { clock: this.clock, planners, monitor },
      new Outbox(writeCommit, deliverOutputs, onFailure),
      sites,
      eventIndex,
    );
  }

  /** Submits `body`, again after each crash, until it completes. Returns the messages sent during the last attempt. */
  async send(body) {
    for (;;) {
      const startIndex = this.sentMessages.length;
      const isAnswered = await new Promise((resolve) => {
        this.onCrash = () => resolve(false);
        this.registry.submit({
          site: "site",
          bytes: Buffer.from(typeof body === "string" ? body : JSON.stringify(body)),
          onComplete: () => resolve(true),
        });
      });
      if (isAnswered) return this.sentMessages.slice(startIndex);
    }
  }

  /** Creates a link for `driveSite`. Like a resuming client, it reads the dispatches from storage. */
  createLink() {
    const dispatches = [];
    const batches = [];
    let readCount = 0;
    const send = async (...events) => {
      batches.push(events.map(({ type, data }) => buildEvent(type.replace("sortie.", ""), data)));
      const responses = await this.send(batches.at(-1));
      if (getPayloads(responses, "rejected").length > 0)
        throw new Rejection(getPayloads(responses, "rejected")[0].reason);
      if (this.faults.repeat?.()) await this.send(this.faults.pick(batches));
      dispatches.push(...getPayloads(this.disk.messages.slice(readCount), "dispatch"));
      readCount = this.disk.messages.length;
      return getPayloads(responses, "settled")[0];
    };
    return { dispatches, send, close() {} };
  }
}
