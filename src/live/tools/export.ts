import { sum } from "../../core/lists.js";
import { getFinishTime, getPausedTime, mergePauses, type Pauses } from "../../core/pauses.js";
import { getJobDuration, type Job } from "../../problems/machines/site.js";
import type { MachinesState } from "../../problems/machines/state.js";
import type { RoutingState } from "../../problems/routing/state.js";
import { getLegDuration } from "../../problems/routing/travel.js";
import type { ScenarioInput, WorkEntry } from "../../problems/scenario.js";
import { getResourceKey } from "../../sim/disruptions.js";
import type { Site } from "../site/site.js";
import type { ReplayStep } from "./replay.js";

/** A job or a stop in progress. */
interface StartedWork {
  readonly resource: string;
  readonly startTime: number;
  /** The planned duration of the job, or service time of the stop. */
  readonly plannedDuration: number;
  /** Returns the duration or service time implied by completion at `end`. A travel delay counts as service time. */
  computeActualDuration(end: number, outages: Intervals): number;
}
type Intervals = readonly (readonly [number, number])[];

/**
 * Converts a replayed journal to a scenario. Each work item's release is at least its arrival time, and cancellations,
 * outages and deviations from planned durations become disruptions. A reused id gets a numeric suffix.
 */
export function exportScenario(siteName: string, steps: Iterable<ReplayStep>): ScenarioInput {
  const workEntries: WorkEntry[] = [];
  const disruptions: object[] = [];
  const exportedIdById = new Map<string, string>();
  const usedIds = new Set<string>();
  /** By original id, the first suffix that may be unused. */
  const nextSuffixById = new Map<string, number>();
  const outagesByResource = new Map<string, { at: number; until?: number }[]>();
  const startedWorkById = new Map<string, StartedWork>();
  let lastSite: Site | undefined;

  for (const { entry, outgoingMessages, site } of steps) {
    const { at: time } = entry;
    lastSite = site;
    if (entry.type === "arrived") {
      for (const arrival of entry.work) {
        let { id } = arrival;
        let suffix = nextSuffixById.get(id) ?? 2;
        while (usedIds.has(id)) id = `${arrival.id} (${suffix++})`;
        if (id !== arrival.id) nextSuffixById.set(arrival.id, suffix);
        usedIds.add(id);
        exportedIdById.set(arrival.id, id);
        workEntries.push({
          ...arrival,
          id,
          release: Math.min(site.state.site.closes, Math.max(arrival.release, time)),
        });
      }
    } else if (entry.type === "cancelled")
      disruptions.push({ type: "cancel", id: exportedIdById.get(entry.id), at: time });
    else if (entry.type === "down" || entry.type === "up") {
      const key = getResourceKey(entry.id, entry.unit);
      const resourceOutages = outagesByResource.get(key) ?? [];
      const openOutage = resourceOutages.at(-1)?.until === undefined ? resourceOutages.at(-1) : undefined;
      outagesByResource.set(key, resourceOutages);
      if (entry.type === "up" && openOutage !== undefined) openOutage.until = time;
      if (entry.type === "down" && openOutage === undefined) {
        resourceOutages.push({
          type: "down",
          id: entry.id,
          ...(site.domain.kind === "routing" && { unit: entry.unit }),
          at: time,
        } as {
          at: number;
        });
        disruptions.push(resourceOutages[resourceOutages.length - 1]);
      }
    } else if (entry.type === "completed" && startedWorkById.has(entry.id)) {
      const { resource, startTime, plannedDuration, computeActualDuration } = startedWorkById.get(
        entry.id,
      ) as StartedWork;
      const resourceOutages = outagesByResource.get(resource) ?? [];
      const overlappingOutages = resourceOutages.slice(
        resourceOutages.findLastIndex(({ until = Infinity }) => until < startTime) + 1,
      );
      startedWorkById.delete(entry.id);
      const actualDuration = Math.max(
        0,
        computeActualDuration(
          time,
          overlappingOutages.map((outage) => [outage.at, outage.until ?? Infinity]),
        ),
      );
      const field = site.domain.kind === "machines" ? "duration" : "service";
      if (Math.abs(actualDuration - plannedDuration) > 1e-9 * (1 + time))
        disruptions.push({ type: "actual", id: exportedIdById.get(entry.id), [field]: actualDuration });
    }
    if (site.domain.kind === "machines")
      trackStartedJobs(site.state as MachinesState, outgoingMessages, startedWorkById);
    else trackStartedStops(site.state as RoutingState, startedWorkById);
  }
  const { scenario } = (lastSite as Site).openEntry;
  return {
    ...scenario,
    name: scenario.name ?? siteName,
    [scenario.kind === "machines" ? "jobs" : "orders"]: workEntries,
    disruptions,
  } as ScenarioInput;
}

function computeUnpausedTime(pauses: Pauses, from: number, to: number): number {
  return to > from ? to - from - getPausedTime(pauses, from, to) : 0;
}

function trackStartedJobs(
  { machines, site }: MachinesState,
  outgoingMessages: ReplayStep["outgoingMessages"],
  startedWorkById: Map<string, StartedWork>,
): void {
  for (const { data } of outgoingMessages) {
    if (!("job" in data)) continue;
    const { id, index, job, pauses } = machines[site.machineIndexById.get(data.machine) as number];
    startedWorkById.set(data.job, {
      resource: getResourceKey(id, 0),
      startTime: data.at,
      plannedDuration: getJobDuration(job as Job, index),
      computeActualDuration: (end, outages) =>
        end -
        data.at -
        data.setup -
        getPausedTime(pauses, data.at, end) -
        sum(outages, ([from, to]) => computeUnpausedTime(pauses, Math.max(from, data.at), Math.min(to, end))),
    });
  }
}

function trackStartedStops({ vehicles, site, now }: RoutingState, startedWorkById: Map<string, StartedWork>): void {
  const activeOrderIds = new Set(vehicles.map(({ route, stopIndex }) => route[stopIndex]?.id));
  for (const id of startedWorkById.keys()) if (!activeOrderIds.has(id)) startedWorkById.delete(id);
  for (const { id, unit, route, stopIndex, location } of vehicles) {
    const order = route.at(stopIndex);
    if (order === undefined || startedWorkById.has(order.id)) continue;
    startedWorkById.set(order.id, {
      resource: getResourceKey(id, unit),
      startTime: now,
      plannedDuration: order.service,
      computeActualDuration(end, outages) {
        const pauses = mergePauses(outages);
        const start = Math.max(order.opens, getFinishTime(pauses, now, getLegDuration(site.travel, location, order)));
        return end - start - getPausedTime(pauses, start, end);
      },
    });
  }
}
