import { isWait } from "../../core/contracts.js";
import { NO_FORECAST } from "../../core/decision-process.js";
import type { Task } from "../../core/tasks.js";
import type { Site } from "./site.js";

const MAX_PROJECTED_DISPATCHES = 200;
/** Above either limit, one projection step would block the other sites, since each completion scans the resources. */
const PROJECTION_LIMITS = { releasedWorkCount: 5000, workResourcePairCount: 250_000 };

/** Builds the response of `GET /sites/NAME`: the site's state and projected dispatches. */
export function* createSiteView(siteName: string, site: Site): Task<object> {
  const { state, openWork, progress, adapter, openEntry, wakeAt } = site;
  const getWorkEntry = ({ id }: { id: string }) => openWork.get(id)?.entry;
  const waitingEntries = state.waiting.map(getWorkEntry);
  yield;
  const unreleasedEntries = openWork.heldWorkItems.map(getWorkEntry);
  yield;
  const resources = adapter.describeResources(state);
  yield;
  const releasedCount = openWork.size - unreleasedEntries.length;
  const canProject =
    releasedCount <= PROJECTION_LIMITS.releasedWorkCount &&
    releasedCount * Object.values(resources).flat().length <= PROJECTION_LIMITS.workResourcePairCount;
  return {
    site: siteName,
    kind: adapter.kind,
    clock: openEntry.originMs === undefined ? "events" : "wall",
    at: state.now,
    sequence: progress.sequence,
    wakeAt: wakeAt < Infinity ? wakeAt : undefined,
    ...resources,
    waiting: waitingEntries,
    unreleased: unreleasedEntries,
    unassigned: openWork
      .listRecords()
      .filter(({ isUnassigned }) => isUnassigned)
      .map(({ entry }) => entry.id),
    plan: canProject ? yield* projectDispatches(site) : [],
  };
}

/** Returns the next dispatches of the kind's default rule, assuming no new events. The policy may choose others. */
function* projectDispatches({ domain, state }: Site): Task<object[]> {
  const decisionProcess = domain.createProcess(state);
  const dispatches: object[] = [];
  decisionProcess.load(state, NO_FORECAST);
  for (
    decisionProcess.advanceToDecision(true);
    decisionProcess.actionCount > 0 && dispatches.length < MAX_PROJECTED_DISPATCHES;
    decisionProcess.advanceToDecision(true)
  ) {
    const decision = decisionProcess.commit(0);
    if (typeof decision === "object" && !isWait(decision))
      dispatches.push({ at: decisionProcess.state.now, ...domain.toInstruction(decision) });
    yield;
  }
  return dispatches;
}
