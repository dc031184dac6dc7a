import { z } from "zod";
import { quoteValue } from "../../core/errors.js";
import { validateInput } from "../../core/validation.js";
import type { OrderEntry, RoutingScenario } from "../routing/schema.js";
import {
  Audit,
  type CheckOptions,
  claimFields,
  exceedsLimit,
  resolveClaimedTime,
  sortRowsByTime,
  type Verdict,
} from "./audit.js";
import type { Breaks } from "./breaks.js";
import { createLegMeasure, type MeasureLeg, type Point } from "./legs.js";

// An omitted time, as in a .sol file, defaults to the earliest feasible time.
const timeSchema = z.number().optional();
const stopSchema = z.object({ order: z.string(), setOut: timeSchema, start: timeSchema });
const tripSchema = z.object({
  vehicle: z.string(),
  unit: z.int().default(0),
  depart: timeSchema,
  return: timeSchema.nullable(),
  stops: z.array(stopSchema),
});
const schema = z.object({ ...claimFields, kind: z.literal("routing").optional(), trips: z.array(tripSchema) });

type Trip = z.output<typeof tripSchema>;
type VehicleEntry = RoutingScenario["vehicles"][number];

/** The state of one vehicle unit while its trips are checked in order of departure. */
interface UnitState {
  readonly label: string;
  readonly entry: VehicleEntry;
  readonly breaks: Breaks;
  readyTime: number;
  tripCount: number;
}

/** The state of a trip at the end of its last stop. */
interface TripProgress {
  readonly location: Point;
  readonly now: number;
  readonly disruptionDelay: number;
  readonly directReturnTime: number;
}

export function checkRouting(
  scenario: RoutingScenario,
  input: unknown,
  { source, costTolerance, timeTolerance }: CheckOptions,
): Verdict {
  const result = validateInput(schema, input, source);
  const checker = new TripChecker(scenario, timeTolerance);
  const trips = result.trips.map((trip, index) => ({ trip, path: `trips[${index}]` }));
  for (const { trip, path } of sortRowsByTime(
    trips,
    ({ trip }) => `${trip.unit} ${trip.vehicle}`,
    ({ trip }) => [trip.depart, trip.return],
  ))
    checker.checkTrip(trip, path);
  return checker.audit.createVerdict(result, checker.cost, costTolerance);
}

class TripChecker {
  readonly audit: Audit;
  cost = 0;
  private readonly ordersById: ReadonlyMap<string, OrderEntry>;
  private readonly vehiclesById: ReadonlyMap<string, VehicleEntry>;
  private readonly actualsById: ReadonlyMap<string, { service?: number; delay?: number }>;
  private readonly unitsByKey = new Map<string, UnitState>();
  private readonly measureLeg: MeasureLeg;
  /** If the matrix has unreachable pairs, a vehicle may have to visit a stop that it would otherwise skip. */
  private readonly hasUnreachablePairs: boolean;

  constructor(
    private readonly scenario: RoutingScenario,
    private readonly timeTolerance?: number,
  ) {
    const { orders, vehicles, disruptions, travel } = scenario;
    this.ordersById = new Map(orders.map((order) => [order.id, order]));
    this.vehiclesById = new Map(vehicles.map((entry) => [entry.id, entry]));
    this.actualsById = new Map(
      disruptions.flatMap((disruption) => (disruption.type === "actual" ? [[disruption.id, disruption] as const] : [])),
    );
    this.audit = new Audit(scenario, this.ordersById, "order");
    this.measureLeg = createLegMeasure(scenario);
    this.hasUnreachablePairs =
      travel.metric === "matrix" && [...travel.distance, ...(travel.duration ?? [])].some((row) => row.includes(null));
  }

  checkTrip(trip: Trip, path: string): void {
    const { audit, scenario } = this;
    const stops = trip.stops.flatMap((stop, index) => {
      const stopPath = `${path}.stops[${index}]`;
      return audit.recordId(stop.order, stopPath)
        ? [{ ...stop, path: stopPath, order: this.ordersById.get(stop.order) as OrderEntry }]
        : [];
    });
    const unit = this.getUnitState(trip, path);
    if (unit === undefined) return;
    const { label, entry, breaks } = unit;
    if (++unit.tripCount === 1) this.cost += entry.fixedCost;
    if (unit.tripCount > (entry.maxTrips ?? Infinity))
      audit.report("max-trips", path, `${label}: trip count ${unit.tripCount} exceeds maxTrips ${entry.maxTrips}`);
    const load = stops.reduce((total, { order }) => total + order.demand, 0);
    if (load > (entry.capacity ?? Infinity) * (1 + 1e-9))
      audit.report("capacity", path, `${label}: load ${load} exceeds capacity ${entry.capacity}`);

    const loadedStops = scenario.loading === "parcel" ? stops : [];
    const departureTime = resolveClaimedTime(
      trip.depart,
      loadedStops.reduce((latestRelease, { order }) => Math.max(latestRelease, order.release), unit.readyTime),
      this.timeTolerance,
    );
    if (exceedsLimit(unit.readyTime, departureTime)) {
      const cause = unit.tripCount === 1 ? "its shift starts" : "its previous trip and reload end";
      audit.report(
        unit.tripCount === 1 ? "shift" : "overlap",
        path,
        `${label} departs at ${departureTime}, before ${cause} at ${unit.readyTime}`,
      );
    }
    for (const { order, path: stopPath } of loadedStops) {
      if (exceedsLimit(order.release, departureTime))
        audit.report(
          "release",
          stopPath,
          `the trip departs at ${departureTime} with order ${quoteValue(order.id)}, which is released at ${order.release}`,
        );
    }

    let location: Point = scenario.depot;
    let now = departureTime;
    /** The delay that disruptions caused on this trip, which no plan could anticipate. */
    let disruptionDelay = 0;
    const shiftEnd = entry.shift?.[1] ?? Infinity;
    /** The latest direct return from any stop that ended within the shift, excluding `disruptionDelay`. */
    let directReturnTime = 0;
    for (const { order, path: stopPath, ...claimedStop } of stops) {
      const orderLabel = `order ${quoteValue(order.id)}`;
      const { service = order.service, delay = 0 } = this.actualsById.get(order.id) ?? {};
      const missingSkills = (order.skills ?? []).filter((skill) => !entry.skills?.includes(skill));
      if (missingSkills.length > 0)
        audit.report(
          "skills",
          stopPath,
          `${orderLabel} requires skill ${missingSkills.map(quoteValue).join(" and ")}, which ${label} does not have`,
        );
      const legStart = claimedStop.setOut ?? Math.max(now, order.release);
      if (exceedsLimit(now, legStart))
        audit.report("travel", stopPath, `${label} departs for ${orderLabel} at ${legStart}, but is busy until ${now}`);
      if (exceedsLimit(order.release, legStart))
        audit.report(
          "release",
          stopPath,
          `${label} departs for ${orderLabel} at ${legStart}, before its release at ${order.release}`,
        );
      audit.checkNotCancelled(order.id, this.hasUnreachablePairs ? departureTime : legStart, stopPath);

      const drivingTime = this.chargeLeg(location, order, stopPath);
      const [opens, closes] = order.window ?? [0, null];
      const arrival = breaks.getFinishTime(legStart, drivingTime + delay);
      const earliestStart = breaks.getResumeTime(Math.max(arrival, opens));
      const start = resolveClaimedTime(claimedStop.start, earliestStart, this.timeTolerance);
      if (exceedsLimit(arrival, start))
        audit.report(
          "travel",
          stopPath,
          `service of ${orderLabel} starts at ${start}, before ${label} arrives at ${arrival}`,
        );
      if (exceedsLimit(opens, start))
        audit.report(
          "window",
          stopPath,
          `service of ${orderLabel} starts at ${start}, before its window opens at ${opens}`,
        );
      const stopDelay = earliestStart - Math.max(legStart + drivingTime, opens);
      if (exceedsLimit(start - stopDelay - (this.hasUnreachablePairs ? disruptionDelay : 0), closes ?? Infinity)) {
        audit.report(
          "window",
          stopPath,
          `service of ${orderLabel} starts at ${start}, after its window closes at ${closes}`,
        );
      }
      const lateness = Math.max(0, start - (order.due ?? start));
      this.cost +=
        order.weight * (scenario.costs.waiting * (start - order.release) + scenario.costs.lateness * lateness);
      now = breaks.getFinishTime(start, service);
      disruptionDelay += stopDelay + Math.max(0, now - start - order.service);
      location = order;
      if (scenario.disruptions.length > 0 && !exceedsLimit(now - disruptionDelay, shiftEnd)) {
        const { duration } = this.measureLeg(order, scenario.depot);
        if (duration < Infinity) directReturnTime = Math.max(directReturnTime, now - disruptionDelay + duration);
      }
    }
    this.checkReturn(trip, path, unit, { location, now, disruptionDelay, directReturnTime });
  }

  private checkReturn(
    trip: Trip,
    path: string,
    unit: UnitState,
    { location, now, disruptionDelay, directReturnTime }: TripProgress,
  ): void {
    const { label, entry, breaks } = unit;
    if (trip.return === null) {
      if (!breaks.hasEndlessBreak)
        this.audit.report("return", path, `return is null, but ${label} has no permanent outage`);
      unit.readyTime = Infinity;
      return;
    }
    const drivingTime = trip.stops.length === 0 ? 0 : this.chargeLeg(location, this.scenario.depot, path);
    const earliestReturn = breaks.getFinishTime(now, drivingTime);
    const returnTime = trip.return ?? earliestReturn;
    if (exceedsLimit(earliestReturn, returnTime))
      this.audit.report(
        "travel",
        path,
        `${label} returns at ${returnTime}, before the earliest possible return at ${earliestReturn}`,
      );
    const downTime = breaks.getDurationBetween(now, returnTime);
    const shiftEnd = entry.shift?.[1] ?? Infinity;
    // A vehicle that dropped stops returns directly, which can take longer than its planned route if travel times
    // violate the triangle inequality. It may also keep stops through which it returns earlier than that.
    const isDisrupted = exceedsLimit(disruptionDelay, 0) || this.audit.hasCancellationBetween(trip.depart ?? 0, now);
    if (
      exceedsLimit(
        returnTime - disruptionDelay - downTime,
        isDisrupted ? Math.max(shiftEnd + drivingTime, directReturnTime) : shiftEnd,
      )
    )
      this.audit.report("shift", path, `${label} returns at ${returnTime}, after its shift ends at ${shiftEnd}`);
    unit.readyTime = returnTime + entry.reload;
  }

  /** Adds the leg's cost and returns its duration. An unreachable leg is reported, and has cost and duration 0. */
  private chargeLeg(from: Point, to: Point, path: string): number {
    const { distance, duration } = this.measureLeg(from, to);
    if (distance === Infinity) {
      this.audit.report(
        "unreachable",
        path,
        `the matrix has no leg from ${quoteValue(from.place)} to ${quoteValue(to.place)}`,
      );
      return 0;
    }
    this.cost += this.scenario.costs.distance * distance;
    return duration;
  }

  private getUnitState({ vehicle, unit }: Trip, path: string): UnitState | undefined {
    const entry = this.vehiclesById.get(vehicle);
    if (entry === undefined) {
      this.audit.report("unknown", path, `the scenario has no vehicle ${quoteValue(vehicle)}`);
      return undefined;
    }
    const label = `vehicle ${quoteValue(vehicle)} unit ${unit}`;
    if (unit < 0 || unit >= entry.count)
      this.audit.report(
        "fleet",
        path,
        `${label} does not exist: count is ${entry.count}, and units are numbered from 0`,
      );
    const key = `${unit} ${vehicle}`;
    if (!this.unitsByKey.has(key))
      this.unitsByKey.set(key, {
        label,
        entry,
        breaks: this.audit.getBreaks(vehicle, unit),
        readyTime: entry.shift?.[0] ?? 0,
        tripCount: 0,
      });
    return this.unitsByKey.get(key);
  }
}
