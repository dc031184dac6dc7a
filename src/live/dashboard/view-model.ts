import { sum } from "../../core/lists.js";
import { toIntervals } from "../../core/pauses.js";
import type { Task } from "../../core/tasks.js";
import { getCalendar } from "../../problems/dates.js";
import type { MachinesState } from "../../problems/machines/state.js";
import { projectAroundDepot } from "../../problems/routing/geometry.js";
import type { Order } from "../../problems/routing/site.js";
import type { RoutingState } from "../../problems/routing/state.js";
import { getLegDuration, type Location } from "../../problems/routing/travel.js";
import type { MessageData } from "../protocol/outgoing.js";
import { estimateRemainingRoute } from "../site/routing.js";
import type { Site } from "../site/site.js";
import type { SiteRunner } from "../site-runner.js";
import { type ActivityLog, MAX_RECENT_ITEMS } from "./activity-log.js";
import type { JobViewModel, MachinesViewModel, Point, RoutesViewModel, SiteSummary, SiteViewModel } from "./types.js";

/** Larger counts would be illegible, and too slow to render at the refresh rate of 2 Hz. */
const DISPLAY_LIMITS = { laneCount: 100, orderCount: 1500, decisionCount: 25, unservedCount: 50, stopCount: 8 };
const FALLBACK_DESCRIPTIONS = { late: "was late", crashed: "failed", unavailable: "cannot serve this site" };

export function summarizeSite({
  name,
  site: { domain, state, openWork, progress, waitingCount },
}: SiteRunner): SiteSummary {
  return {
    site: name,
    kind: domain.kind,
    at: state.now,
    sequence: progress.sequence,
    open: openWork.size,
    waiting: waitingCount,
  };
}

function createMachinesViewModel({ state, openWork }: Site, activityLog: ActivityLog, now: number): MachinesViewModel {
  const machines = (state as MachinesState).machines.slice(0, DISPLAY_LIMITS.laneCount);
  const laneIndexById = new Map(machines.map(({ id }, laneIndex) => [id, laneIndex]));
  const completionsById = new Map(activityLog.completions.map((completion) => [completion.workItem.id, completion]));
  const recentDispatches = activityLog.dispatches
    .slice(-MAX_RECENT_ITEMS)
    .flatMap((data) => ("job" in data && laneIndexById.has(data.machine) ? data : []));
  // Iterate newest first, so that a job whose completion is no longer in the log ends by the next job's start.
  const nextStarts = machines.map(() => Infinity);
  const jobs = recentDispatches
    .toReversed()
    .map(({ job: id, machine, at: start, setup, end: estimatedEnd }): JobViewModel => {
      const laneIndex = laneIndexById.get(machine) as number;
      const isRunning = nextStarts[laneIndex] === Infinity && machines[laneIndex].job?.id === id;
      const completion = completionsById.get(id);
      const end = isRunning
        ? Math.max(now, machines[laneIndex].expectedEnd < Infinity ? machines[laneIndex].expectedEnd : now)
        : Math.min(completion && completion.time >= start ? completion.time : estimatedEnd, nextStarts[laneIndex], now);
      nextStarts[laneIndex] = start;
      return {
        id,
        lane: laneIndex,
        start,
        setup,
        end,
        isLate: end > ((isRunning ? openWork.get(id) : completion)?.workItem.due ?? Infinity),
      };
    });
  const chartStart = recentDispatches[0]?.at ?? now;
  for (const [laneIndex, { job, expectedEnd }] of machines.entries()) {
    const end = Math.max(now, expectedEnd < Infinity ? expectedEnd : now);
    if (job !== undefined && nextStarts[laneIndex] === Infinity)
      jobs.push({ id: job.id, lane: laneIndex, start: chartStart, setup: 0, end, isLate: end > job.due });
  }
  const chartEnd = jobs.reduce((latestEnd, { end }) => Math.max(latestEnd, end), now);
  const downtimes = machines.flatMap(({ pauses, down: isDown, downSince }, laneIndex) => [
    ...toIntervals(pauses).flatMap(([start, end]) =>
      end > chartStart && start < chartEnd
        ? { lane: laneIndex, from: Math.max(chartStart, start), to: Math.min(chartEnd, end), kind: "pause" as const }
        : [],
    ),
    ...(isDown
      ? [{ lane: laneIndex, from: Math.max(chartStart, downSince), to: chartEnd, kind: "down" as const }]
      : []),
  ]);
  return { lanes: [...laneIndexById.keys()], jobs, downtimes };
}

function createRoutesViewModel(site: Site, activityLog: ActivityLog, now: number): RoutesViewModel {
  const state = site.state as RoutingState;
  const { travel, depot, types } = state.site;
  const activeVehicles = state.vehicles
    .filter(({ activity }) => activity !== "depot")
    .slice(0, DISPLAY_LIMITS.laneCount);
  const stopCount = sum(activeVehicles, ({ route, stopIndex }) => route.length - stopIndex);
  const maxStops =
    stopCount > DISPLAY_LIMITS.orderCount ? Math.floor(DISPLAY_LIMITS.orderCount / activeVehicles.length) : Infinity;
  const remainingStops = activeVehicles.flatMap(({ route, stopIndex }) => route.slice(stopIndex, stopIndex + maxStops));
  const openOrders = [...remainingStops, ...state.waiting.slice(0, DISPLAY_LIMITS.orderCount)].slice(
    0,
    DISPLAY_LIMITS.orderCount,
  );
  const completions = activityLog.completions
    .slice(-MAX_RECENT_ITEMS)
    .filter(({ workItem }) => site.openWork.get(workItem.id) === undefined);
  const locations: Location[] = [
    depot,
    ...openOrders,
    ...remainingStops,
    ...completions.map(({ workItem }) => workItem as Order),
    ...activeVehicles.map(({ location }) => location),
  ];
  const projectedPoints = projectAroundDepot(travel, depot, locations);
  const pointsByLocation = new Map(locations.map((location, index) => [location, projectedPoints[index]]));
  const getPoint = (location: Location) => pointsByLocation.get(location) as Point;

  const startsByOrderId = new Map<string, number>();
  const legs = activeVehicles.flatMap((vehicle) => {
    const { stops, thenReturn, end } = estimateRemainingRoute(state, vehicle);
    const vehicleLabel = types[vehicle.type.index].count === 1 ? vehicle.id : `${vehicle.id} ${vehicle.unit}`;
    const remainingOrders = vehicle.route.slice(vehicle.stopIndex, vehicle.stopIndex + maxStops);
    const showsReturn = stops.length <= maxStops && (thenReturn || vehicle.activity === "returning");
    const path = [vehicle.location, ...remainingOrders, ...(showsReturn ? [depot] : [])];
    for (const { order, start } of stops.slice(0, maxStops)) startsByOrderId.set(order, start);
    return (path.length > 1 ? path.slice(1) : path).map((to, index) => {
      // A vehicle that is down is drawn at its last known location.
      const arrivalTime = vehicle.down ? Number.MAX_VALUE : (stops[index]?.start ?? end);
      const departureTime = arrivalTime - getLegDuration(travel, path[index], to);
      return {
        vehicle: vehicleLabel,
        from: getPoint(path[index]),
        to: getPoint(to),
        departureTime: index === 0 ? Math.min(now, departureTime) : departureTime,
        arrivalTime,
      };
    });
  });
  const orders = [
    ...completions.map(({ workItem, time }) => ({
      id: workItem.id,
      ...getPoint(workItem as Order),
      start: time,
      isDone: true,
      isLate: time - (workItem as Order).service > workItem.due,
    })),
    ...openOrders.map((order) => {
      const isUnserved = site.openWork.get(order.id)?.isUnassigned && !startsByOrderId.has(order.id);
      return {
        id: order.id,
        ...getPoint(order),
        start: isUnserved ? null : (startsByOrderId.get(order.id) ?? now),
        isDone: false,
        isLate: false,
      };
    }),
  ];
  return { orders, legs };
}

function describeDecision(
  activityLog: ActivityLog,
  data: MessageData<"sortie.dispatch">,
): SiteViewModel["decisions"][number] {
  const { sequence, at: time, cause, policy, fallback } = data;
  const overflowSuffix =
    "orders" in data && data.orders.length > DISPLAY_LIMITS.stopCount
      ? ` and ${data.orders.length - DISPLAY_LIMITS.stopCount} more`
      : "";
  const description =
    "job" in data
      ? `${data.job} on ${data.machine}`
      : `${data.vehicle} ${data.unit} to ${data.orders.slice(0, DISPLAY_LIMITS.stopCount).join(", ") || "the depot"}${overflowSuffix}`;
  return {
    sequence,
    time,
    description,
    cause: `${cause.type.replace("sortie.", "").replace(".", " ")}: ${activityLog.getSubject(cause) ?? `event ${cause.id} of ${cause.source}`}`,
    policyLabel: fallback ? `${policy}, as the policy ${FALLBACK_DESCRIPTIONS[fallback]}` : policy,
  };
}

/** Builds the response of `GET /sites/NAME/board`. */
export function* createSiteViewModel(siteRunner: SiteRunner): Task<SiteViewModel> {
  const { site, activityLog } = siteRunner;
  const { state, openWork, openEntry } = site;
  const now = siteRunner.getCurrentTime();
  const noticeIds = new Set(activityLog.unassignedNotices.map(({ id }) => id));
  const waitingIds = new Set(state.waiting.map(({ id }) => id).filter((id) => noticeIds.has(id)));
  yield;
  // Work whose notice has `open: true` may have been served or cancelled since.
  const unservedNotices = [
    ...new Map(activityLog.unassignedNotices.map((notice) => [notice.id, notice])).values(),
  ].filter(({ id, open: isOpen }) => !isOpen || (waitingIds.has(id) && openWork.get(id)?.isUnassigned));
  return {
    ...summarizeSite(siteRunner),
    at: now,
    calendar:
      getCalendar(openEntry.scenario) ??
      (openEntry.originMs === undefined ? undefined : { originMs: openEntry.originMs, unitMs: 1000, timeZone: "UTC" }),
    ...(site.domain.kind === "machines"
      ? { machines: createMachinesViewModel(site, activityLog, now) }
      : { routes: createRoutesViewModel(site, activityLog, now) }),
    backlog: [...activityLog.backlog, [now, site.waitingCount]],
    decisions: activityLog.dispatches
      .slice(-DISPLAY_LIMITS.decisionCount)
      .reverse()
      .map((data) => describeDecision(activityLog, data)),
    unserved: unservedNotices
      .slice(-DISPLAY_LIMITS.unservedCount)
      .reverse()
      .map(({ id, at: time, reason }) => ({ id, time, reason })),
    latenciesMs: activityLog.latenciesMs.slice(-MAX_RECENT_ITEMS),
  };
}
