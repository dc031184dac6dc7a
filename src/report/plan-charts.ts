import { formatDecimal } from "../core/errors.js";
import { lowerBound } from "../core/lists.js";
import { getFinishTime, getResumeTime, mergePauses, type Pauses, toIntervals } from "../core/pauses.js";
import { getCalendar } from "../problems/dates.js";
import type { FlowshopResult, FlowshopScenario } from "../problems/flowshop/schema.js";
import type { MachinesResult, MachinesScenario } from "../problems/machines/schema.js";
import { projectAroundDepot } from "../problems/routing/geometry.js";
import type { RoutingResult, RoutingScenario } from "../problems/routing/schema.js";
import { RoutingSite } from "../problems/routing/site.js";
import { getLegDuration, type Location } from "../problems/routing/travel.js";
import { getWorkEntries, type Result, type Scenario } from "../problems/scenario.js";
import { getOutagesByResource, getResourceKey } from "../sim/disruptions.js";
import { getActualPauses } from "../sim/machines-simulator.js";
import { getActualsByOrder } from "../sim/routing-simulator.js";
import type { Bar, Gantt, Leg, LinePoint, Point, RouteMap } from "./model.js";

function buildPauseBars(pauses: Pauses, lane: number, kind: Bar["kind"], endTime: number): Bar[] {
  return toIntervals(pauses).flatMap(([from, until]) =>
    from < endTime ? { lane, from, to: Math.min(until, endTime), kind } : [],
  );
}

/** Splits `bar` into the segments that lie outside `pauses`. */
function splitAtPauses(pauses: Pauses, bar: Bar): Bar[] {
  const boundaries = [getResumeTime(pauses, bar.from)];
  for (
    let index = lowerBound(pauses.length, (pauseIndex) => pauses[pauseIndex] > boundaries[0]);
    pauses[index] < bar.to;
    index++
  )
    boundaries.push(pauses[index]);
  return toIntervals([...boundaries, bar.to].slice(0, 2 * Math.ceil(boundaries.length / 2))).map(([from, to]) => ({
    ...bar,
    from: Math.min(from, to),
    to,
  }));
}

const describeLateness = (time: number, due = Infinity) =>
  time > due ? `late by ${formatDecimal(time - due)}` : undefined;

export function buildMachinesGantt(scenario: MachinesScenario, { schedule, metrics }: MachinesResult): Gantt {
  const lanesById = new Map(scenario.machines.map(({ id }, lane) => [id, lane]));
  const jobsById = new Map(scenario.jobs.map((job) => [job.id, job]));
  const pauses = getActualPauses(scenario);
  const outages = getOutagesByResource(scenario);
  const workBars = schedule.flatMap(({ job: id, machine, start, setup, end }): Bar[] => {
    const lane = lanesById.get(machine) as number;
    const { family, due } = jobsById.get(id) ?? {};
    const from = getFinishTime(pauses[lane], start, setup);
    const latenessNote = describeLateness(end, due);
    const note = [family, latenessNote].filter(Boolean).join(", ");
    const jobBar: Bar = { lane, from, to: end, kind: latenessNote ? "late" : "work", id, note };
    const bars: Bar[] =
      setup > 0 ? [{ lane, from: start, to: from, kind: "setup", note: `for ${id}` }, jobBar] : [jobBar];
    return bars.flatMap((bar) => splitAtPauses(pauses[lane], bar));
  });
  const pauseBars = scenario.machines.flatMap(({ id, unavailable = [] }, lane) => [
    ...buildPauseBars(
      mergePauses(unavailable.map(([from, until]) => [from, until ?? Infinity])),
      lane,
      "pause",
      metrics.makespan,
    ),
    ...buildPauseBars(outages.get(getResourceKey(id, 0))?.pauses ?? [], lane, "down", metrics.makespan),
  ]);
  return {
    type: "gantt",
    lanes: [...lanesById.keys()],
    bars: [...workBars, ...pauseBars],
    calendar: getCalendar(scenario),
  };
}

export function buildFlowshopGantt(scenario: FlowshopScenario, { schedule }: FlowshopResult): Gantt {
  const lanesById = new Map(scenario.stages.flatMap(({ machines }) => machines).map((id, lane) => [id, lane]));
  const bars = schedule.map(
    ({ job: id, stage, machine, start: from, end: to }): Bar => ({
      lane: lanesById.get(machine) as number,
      from,
      to,
      kind: "work",
      id,
      note: `stage ${stage}`,
    }),
  );
  return { type: "gantt", lanes: [...lanesById.keys()], bars, calendar: getCalendar(scenario) };
}

export function buildRoutingCharts(
  scenario: RoutingScenario,
  { trips, metrics, cancelled }: RoutingResult,
): [RouteMap, Gantt] {
  const site = new RoutingSite(scenario);
  const orders = scenario.orders.map((entry) => site.createOrder(entry));
  const projectedPoints = projectAroundDepot(site.travel, site.depot, orders);
  const pointsByLocation = new Map<Location, Point>([
    [site.depot, { x: 0, y: 0 }],
    ...orders.map((order, index) => [order, projectedPoints[index]] as const),
  ]);
  const ordersById = new Map(orders.map((order) => [order.id, order]));
  const [actuals, outages] = [getActualsByOrder(scenario), getOutagesByResource(scenario)];
  const unitCountsByVehicle = new Map(scenario.vehicles.map(({ id, count }) => [id, count]));
  const lanesById = new Map<string, number>();
  const startTimesByOrder = new Map<string, number>();
  const legs: Leg[] = [];
  const bars: Bar[] = [];
  const pauseBars: Bar[] = [];

  for (const trip of trips) {
    const vehicle = unitCountsByVehicle.get(trip.vehicle) === 1 ? trip.vehicle : `${trip.vehicle} ${trip.unit}`;
    const pauses = outages.get(getResourceKey(trip.vehicle, trip.unit))?.pauses ?? [];
    if (!lanesById.has(vehicle)) pauseBars.push(...buildPauseBars(pauses, lanesById.size, "down", metrics.makespan));
    const lane = lanesById.get(vehicle) ?? lanesById.size;
    lanesById.set(vehicle, lane);
    let location = site.depot;
    let serviceEndTime = trip.depart;
    const addLeg = (to: Location, departureTime: number, arrivalTime: number) => {
      legs.push({
        vehicle,
        from: pointsByLocation.get(location) as Point,
        to: pointsByLocation.get(to) as Point,
        departureTime,
        arrivalTime,
      });
      bars.push({ lane, from: departureTime, to: arrivalTime, kind: "travel" });
      location = to;
    };
    for (const { order: id, setOut: departureTime, start } of trip.stops) {
      const order = ordersById.get(id) as (typeof orders)[number];
      const { delay = 0, service = order.service } = actuals.get(id) ?? {};
      addLeg(
        order,
        departureTime,
        Math.min(start, getFinishTime(pauses, departureTime, getLegDuration(site.travel, location, order) + delay)),
      );
      const note = describeLateness(start, order.due);
      serviceEndTime = getFinishTime(pauses, start, service);
      bars.push({ lane, from: start, to: serviceEndTime, kind: note ? "late" : "work", id, note });
      startTimesByOrder.set(id, start);
    }
    if (trip.return !== null)
      addLeg(
        site.depot,
        Math.max(serviceEndTime, trip.return - getLegDuration(site.travel, location, site.depot)),
        trip.return,
      );
  }

  const cancelledIds = new Set(cancelled);
  const mapOrders = orders.flatMap(({ id, release, due }, index) => {
    const start = startTimesByOrder.get(id) ?? null;
    return cancelledIds.has(id)
      ? []
      : { id, ...projectedPoints[index], release, start, isLate: start !== null && start > due };
  });
  const calendar = getCalendar(scenario);
  return [
    { type: "map", orders: mapOrders, legs, calendar },
    { type: "gantt", lanes: [...lanesById.keys()], bars: [...bars, ...pauseBars], calendar },
  ];
}

/**
 * Returns the number of work items that are released but not started or cancelled, as a step function of time. Unserved
 * items stay in the count.
 */
export function computeBacklog(scenario: Scenario, result: Result): LinePoint[] {
  const exitTimesById = new Map<string, number>();
  const cancelledIds = new Set(result.cancelled);
  for (const entry of scenario.disruptions)
    if (entry.type === "cancel" && cancelledIds.has(entry.id)) exitTimesById.set(entry.id, entry.at);
  if (result.kind === "machines") for (const { job, start } of result.schedule) exitTimesById.set(job, start);
  else for (const { order, start } of result.trips.flatMap(({ stops }) => stops)) exitTimesById.set(order, start);

  const deltasByTime = new Map<number, number>([
    [0, 0],
    [result.metrics.makespan, 0],
  ]);
  const addDelta = (time: number, delta: number) => deltasByTime.set(time, (deltasByTime.get(time) ?? 0) + delta);
  for (const { id, release } of getWorkEntries(scenario)) {
    addDelta(release, 1);
    if (exitTimesById.has(id)) addDelta(Math.max(release, exitTimesById.get(id) as number), -1);
  }
  let waitingCount = 0;
  return [...deltasByTime]
    .sort(([first], [second]) => first - second)
    .map(([x, delta]) => {
      waitingCount += delta;
      return { series: result.policy, x, y: waitingCount };
    });
}
