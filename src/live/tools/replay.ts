import { formatDecimal, InputError, quoteValue } from "../../core/errors.js";
import type { JournalEntry } from "../site/journal.js";
import { type OutgoingMessage, Site } from "../site/site.js";

export interface ReplayStep {
  readonly entry: JournalEntry;
  readonly outgoingMessages: readonly OutgoingMessage[];
  /** The site after `entry`. All steps share this mutable instance. */
  readonly site: Site;
}

/** Replays a site's journal from its first entry, without snapshots or search, and yields one step per entry. */
export function* replayEntries(entries: Iterable<JournalEntry>): Generator<ReplayStep> {
  let site: Site | undefined;
  for (const entry of entries) {
    if (entry.type === "opened") site = new Site(entry);
    if (site === undefined) throw new InputError("the start of the site's journal has been deleted");
    yield { entry, site, outgoingMessages: entry.type === "opened" ? [] : site.replayEntry(entry) };
  }
}

export function summarizeReplay(steps: Iterable<ReplayStep>) {
  const counts = { events: 0, dispatches: 0, fallbacks: 0, arrived: 0, completed: 0, cancelled: 0 };
  let lastSite: Site | undefined;
  for (const { entry, site } of steps) {
    lastSite = site;
    if (entry.type === "decided") {
      counts.dispatches += entry.dispatches.length;
      if (entry.fallback !== undefined) counts.fallbacks++;
    } else if (entry.cause !== undefined) counts.events++;
    if (entry.type === "arrived") counts.arrived += entry.work.length;
    if (entry.type === "completed" || entry.type === "cancelled") counts[entry.type]++;
  }
  const { domain, state, openWork } = lastSite as Site;
  const unassignedCount = counts.arrived - counts.completed - counts.cancelled - openWork.size;
  return { kind: domain.kind, at: state.now, ...counts, unassigned: unassignedCount, open: openWork.size };
}

const MAX_LISTED_WAITS = 10;

/**
 * Returns the timeline of the job or order `id`.
 * @throws InputError if the journal does not contain it.
 */
export function explainWorkItem(steps: Iterable<ReplayStep>, id: string): { at: number; what: string }[] {
  const timeline: { at: number; what: string }[] = [];
  let waitCount = 0;
  let assignedResource: string | undefined;
  let lastSite: Site | undefined;
  for (const { entry, outgoingMessages, site } of steps) {
    const appendEvent = (description: string) => timeline.push({ at: entry.at, what: description });
    const eventDescription =
      entry.cause && `event ${quoteValue(entry.cause.id)} from ${quoteValue(entry.cause.source)}`;
    lastSite = site;
    if (entry.type === "arrived") {
      const workItem = entry.work.find((workEntry) => workEntry.id === id);
      if (workItem !== undefined)
        appendEvent(
          `arrived in ${eventDescription}${workItem.release === entry.at ? "" : `, with a release of ${formatDecimal(workItem.release)}`}`,
        );
    } else if ((entry.type === "completed" || entry.type === "cancelled") && entry.id === id) {
      appendEvent(`${entry.type}, by ${eventDescription}`);
      assignedResource = undefined;
    } else if ((entry.type === "down" || entry.type === "up") && assignedResource === `${entry.id}/${entry.unit}`) {
      appendEvent(`${quoteValue(entry.id)} ${entry.type === "down" ? "went down" : "came back up"}`);
    }

    const dispatchedIds: string[] = [];
    for (const { type, data } of outgoingMessages) {
      if (type === "sortie.work.unassigned") {
        if (data.id === id) appendEvent(`unassigned (${data.code}): ${data.reason}`);
      } else if (type === "sortie.route.changed") {
        if (assignedResource === `${data.vehicle}/${data.unit}` && !data.orders.includes(id))
          appendEvent("removed from its route, where it was no longer feasible");
      } else {
        const decisionDescription = `decision ${data.sequence} of ${data.policy}${data.fallback ? `, since the planner ${data.fallback === "crashed" ? "crashed" : `was ${data.fallback}`}` : ""}, after ${eventDescription}`;
        const [resource, ids] =
          "job" in data ? [`${data.machine}/0`, [data.job]] : [`${data.vehicle}/${data.unit}`, data.orders];
        dispatchedIds.push(...ids.slice(0, 3));
        if (!ids.includes(id)) continue;
        assignedResource = resource;
        if ("job" in data)
          appendEvent(
            `started on ${quoteValue(data.machine)}, with a setup of ${formatDecimal(data.setup)}, to end at about ${formatDecimal(data.end)}: ${decisionDescription}`,
          );
        else {
          const stopIndex = ids.indexOf(id);
          appendEvent(
            `sent with ${quoteValue(data.vehicle)} unit ${data.unit} as stop ${stopIndex + 1} of ${ids.length}, for about ${formatDecimal(data.stops[stopIndex].start)}: ${decisionDescription}`,
          );
        }
      }
    }
    if (
      entry.type === "decided" &&
      timeline.length > 0 &&
      waitCount < MAX_LISTED_WAITS &&
      (site.openWork.get(id)?.workItem.release ?? Infinity) <= site.state.now &&
      site.state.waiting.some((workItem) => workItem.id === id)
    ) {
      waitCount++;
      const choiceDescription =
        dispatchedIds.length > 0
          ? `chose ${dispatchedIds.slice(0, 3).map(quoteValue).join(", ")}${dispatchedIds.length > 3 ? " and more" : ""}`
          : "dispatched nothing";
      const waitDescription =
        entry.wakeAt === undefined ? "" : `, and waited until ${formatDecimal(entry.wakeAt)} at the latest`;
      appendEvent(
        `left waiting: ${entry.policy} ${choiceDescription}${waitDescription}${waitCount === MAX_LISTED_WAITS ? "; later waits are not listed" : ""}`,
      );
    }
  }
  if (timeline.length === 0) throw new InputError(`the journal has no job or order ${quoteValue(id)}`);
  if (lastSite?.openWork.get(id) !== undefined)
    timeline.push({ at: lastSite.state.now, what: "still open at the end of the journal" });
  return timeline;
}
