import type { RemovalListener, SiteEvent, SiteState, UnassignedReason } from "../../core/contracts.js";
import { formatDecimal, PolicyError, quoteValue } from "../../core/errors.js";
import { filterInPlace, sum } from "../../core/lists.js";
import { isAfter } from "../../core/pauses.js";
import { MIN_INDEXED_LENGTH, WorkQueue } from "../../core/work-queue.js";
import { findIndirectTrip, selectReachableStops } from "./indirect-trips.js";
import { describeInfeasibleReturn, describeInfeasibleStop } from "./infeasibility-messages.js";
import { Itinerary } from "./itinerary.js";
import { OrderIndex } from "./order-index.js";
import type { Order, RoutingSite, VehicleType } from "./site.js";
import { getLegDuration, type Location } from "./travel.js";
import { explainUnservedOrder, findInfeasibility } from "./unassigned-reasons.js";
import { UnitIndex } from "./unit-index.js";
import { NO_ORDERS, Vehicle } from "./vehicle.js";
import { WindowExpiry } from "./window-expiry.js";

/** A dispatch that sends a vehicle to a sequence of orders now. */
export interface Sortie {
  /** A free member of the state's `vehicles`. */
  readonly vehicle: Vehicle;
  /** Distinct members of the state's `waiting`, in visiting order. */
  readonly orders: readonly Order[];
  /** Whether the vehicle returns to the depot after the last order. Must be true with `parcel` loading. */
  readonly thenReturn: boolean;
}

/**
 * The state of a routing site and its transition rules, shared by the simulator, tree search and training. A policy
 * must not modify it; use `copy()` to evaluate dispatches.
 */
export class RoutingState implements SiteState<Order, Sortie> {
  /** The problem kind. */
  readonly kind = "routing";
  /** The current time. */
  now = 0;
  /** Incremented at each change that a plan could not anticipate. */
  revision = 0;
  /** The time of the last event, anticipated or not. */
  lastEventAt = 0;
  /** The container of the waiting orders; see `waiting`. */
  readonly queue = new WorkQueue<Order>();
  /** The units that have been used or down, and one unused unit of each vehicle type that has any left. */
  readonly vehicles: Vehicle[] = [];

  /**
   * Set while a complete plan is executed. A vehicle may then idle at a stop without a feasible direct return, and no
   * return is forced.
   */
  followsPlan = false;
  /**
   * Whether a disrupted route keeps the stops from which the return requires later stops. Journals of release 0.2.0
   * were written without that behavior, and their entries replay only with `false`.
   */
  keepsIndirectStops = true;

  /** A lower bound on `closes` of the waiting orders. */
  private earliestWindowEnd = Infinity;
  private readonly scratchItinerary: Itinerary;
  private readonly unitIndex = new UnitIndex(this.vehicles);
  /**
   * Vehicles by the id of each remaining or undelivered order. Built at the first `findCarrier`, which rollouts never
   * call.
   */
  private vehiclesByOrderId: Map<string, Vehicle> | undefined = undefined;
  private failedSearches: Map<VehicleType, { revision: number; time: number }> | undefined = undefined;

  /** @param site the static data of the scenario, shared by all copies. */
  constructor(readonly site: RoutingSite) {
    this.scratchItinerary = new Itinerary(site);
    for (const type of site.types) this.addSpareUnit(type);
  }

  /** The waiting orders, in order of arrival. On a long queue, the first read after a removal takes linear time. */
  get waiting(): Order[] {
    return this.queue.items;
  }

  /** The number of waiting orders, in constant time. */
  get waitingCount(): number {
    return this.queue.length;
  }

  /** False only if no waiting order has a window that closes. */
  get mayHaveWindows(): boolean {
    return this.earliestWindowEnd < Infinity;
  }

  /** Returns the waiting order with this `id`, if any. */
  findWaiting(id: string): Order | undefined {
    return this.queue.findById(id);
  }

  /** Returns an independent copy, which a policy may modify. */
  copy(): this {
    return new RoutingState(this.site).copyFrom(this) as this;
  }

  /** Overwrites this state with `other`, which must have the same site. */
  copyFrom(other: RoutingState): this {
    this.now = other.now;
    this.revision = other.revision;
    this.lastEventAt = other.lastEventAt;
    this.earliestWindowEnd = other.earliestWindowEnd;
    this.keepsIndirectStops = other.keepsIndirectStops;
    this.queue.copyFrom(other.queue);
    this.vehiclesByOrderId = undefined;
    this.failedSearches = undefined;
    this.unitIndex.invalidate();
    const { vehicles } = this;
    if (vehicles.length > other.vehicles.length) vehicles.length = other.vehicles.length;
    for (const source of other.vehicles) {
      const { type, unit, index } = source;
      if (vehicles[index]?.type !== type || vehicles[index].unit !== unit)
        vehicles[index] = new Vehicle(type, unit, index, this.site.depot);
      vehicles[index].copyFrom(source);
    }
    return this;
  }

  /** Returns whether `vehicle` can be dispatched now. */
  isFree(vehicle: Vehicle): boolean {
    if (vehicle.down || vehicle.isEnRoute) return false;
    if (vehicle.activity === "standing") return true;
    return vehicle.busyUntil <= this.now && !vehicle.isRetired && !isAfter(this.now, vehicle.type.shiftEnd);
  }

  /** Returns the members of `vehicles` that can be dispatched now. */
  freeVehicles(): Vehicle[] {
    return this.vehicles.filter((vehicle) => this.isFree(vehicle));
  }

  /**
   * Returns the expected location, time and load of `vehicle` after its current dispatch.
   * @param itinerary an instance to overwrite and return, which avoids an allocation.
   */
  itinerary(vehicle: Vehicle, itinerary = new Itinerary(this.site)): Itinerary {
    itinerary.reset(vehicle, Math.max(this.now, vehicle.busyUntil));
    if (!vehicle.isEnRoute) return itinerary;
    if (vehicle.activity === "serving") {
      const { route, stopIndex } = vehicle;
      itinerary.location = route[stopIndex];
      itinerary.load += route[stopIndex].demand;
      for (let index = stopIndex + 1; index < route.length; index++) itinerary.add(route[index]);
      if (!vehicle.thenReturn) return itinerary;
      itinerary.returnToDepot();
    }
    return itinerary.reset(
      { type: vehicle.type, location: this.site.depot, servedDemand: 0 },
      itinerary.time + vehicle.type.reload,
    );
  }

  /** Like `itinerary`, for a unit that need not be in `vehicles`. */
  getUnitItinerary({ type, unit }: Pick<Vehicle, "type" | "unit">): Itinerary {
    return this.itinerary(this.findVehicle(type, unit) ?? new Vehicle(type, unit, -1, this.site.depot));
  }

  /** Returns the given unit, if it is in `vehicles`. */
  findVehicle(type: VehicleType, unit: number): Vehicle | undefined {
    return this.unitIndex.find(type, unit);
  }

  /** Returns the given unit, and appends it to `vehicles` if it is missing. */
  getOrAddVehicle(type: VehicleType, unit: number): Vehicle {
    const existingVehicle = this.findVehicle(type, unit);
    if (existingVehicle !== undefined) return existingVehicle;
    this.vehicles.push(new Vehicle(type, unit, this.vehicles.length, this.site.depot));
    return this.vehicles[this.vehicles.length - 1];
  }

  /** Returns whether a vehicle is free, and either an order is waiting or that vehicle is `standing`. */
  needsDecision(): boolean {
    const hasWork = this.queue.length > 0;
    return this.vehicles.some((vehicle) => (hasWork || vehicle.activity === "standing") && this.isFree(vehicle));
  }

  /** Sets `now` to `time` unless that is earlier, and removes expired orders, which it reports to `removalListener`. */
  advanceTo(time: number, removalListener?: RemovalListener<Order>): void {
    if (time > this.now) this.now = time;
    if (!isAfter(this.now, this.earliestWindowEnd)) return;
    for (const order of this.removeExpired(this.now)) removalListener?.onUnassigned(order, this.explainUnserved(order));
  }

  /** Removes the waiting orders whose windows close before `time`, and returns them in order of arrival. */
  removeExpired(time: number): Order[] {
    if (!isAfter(time, this.earliestWindowEnd)) return [];
    const expiry = this.queue.getIndex(WindowExpiry, () => new WindowExpiry());
    const expiredOrders = expiry?.takeExpired(time) ?? [];
    if (expiry !== undefined) {
      this.earliestWindowEnd = expiry.getEarliestWindowEnd();
      this.queue.removeAll(expiredOrders);
      return expiredOrders;
    }
    this.earliestWindowEnd = Infinity;
    filterInPlace(this.waiting, (order) => {
      const isOpen = !isAfter(time, order.closes);
      if (isOpen) this.earliestWindowEnd = Math.min(this.earliestWindowEnd, order.closes);
      else expiredOrders.push(order);
      return isOpen;
    });
    return expiredOrders;
  }

  /** Returns the code and reason for leaving `order` unassigned at the current time. */
  explainUnserved(order: Order): UnassignedReason {
    return explainUnservedOrder(this.site, order, this.vehicles, this.now);
  }

  /** Advances to `event.at` and applies `event`. Cancelled and unassigned orders are reported to `removalListener`. */
  apply(event: SiteEvent<Order>, removalListener?: RemovalListener<Order>): void {
    this.queue.allowsIndexing = true;
    this.advanceTo(event.at, removalListener);
    if (event.type === "arrived") {
      const unassignedReason = findInfeasibility(this.site, event.workItem);
      if (unassignedReason === undefined) this.arrive(event.workItem);
      else removalListener?.onUnassigned(event.workItem, unassignedReason);
    } else if ("unit" in event) {
      const vehicle = this.getOrAddVehicle(this.site.typesById.get(event.id) as VehicleType, event.unit);
      if (event.type === "returned") this.completeLeg(vehicle);
      else this.setDown(vehicle, event.type === "down");
    } else if (event.type === "cancelled") this.cancelOrder(event.id, removalListener);
    else this.deliverOrder(event.id);
  }

  /** Returns the vehicle that has the order with this `id` among its remaining stops or undelivered orders, if any. */
  findCarrier(id: string): Vehicle | undefined {
    this.vehiclesByOrderId ??= new Map(
      this.vehicles.flatMap((vehicle) =>
        [...vehicle.route.slice(vehicle.stopIndex), ...vehicle.undeliveredOrders].map(
          (order) => [order.id, vehicle] as const,
        ),
      ),
    );
    return this.vehiclesByOrderId.get(id);
  }

  /** Completes the order with this `id`. In live operation, stops may be completed out of their planned sequence. */
  private deliverOrder(id: string): void {
    const vehicle = this.findCarrier(id) as Vehicle;
    const { route, stopIndex, undeliveredOrders } = vehicle;
    if (route[stopIndex]?.id !== id) {
      const remainingStops = route.slice(stopIndex);
      const order = [...remainingStops, ...undeliveredOrders].find((candidate) => candidate.id === id) as Order;
      vehicle.route = [
        ...route.slice(0, stopIndex),
        order,
        ...remainingStops.filter((candidate) => candidate !== order),
      ];
      vehicle.undeliveredOrders = undeliveredOrders.filter((candidate) => candidate !== order);
      vehicle.activity = "serving";
      vehicle.isRerouted = true;
      this.incrementRevision();
    }
    this.completeLeg(vehicle);
  }

  /** Adds `order` to the queue, without a feasibility check. */
  arrive(order: Order): void {
    this.queue.add(order);
    this.vehiclesByOrderId?.delete(order.id);
    this.earliestWindowEnd = Math.min(this.earliestWindowEnd, order.closes);
    this.incrementRevision();
  }

  /** Ends the current leg of `vehicle`: its order is served, or it has arrived at the depot. */
  completeLeg(vehicle: Vehicle): void {
    const isOnSchedule = vehicle.busyUntil === this.now;
    if (!isOnSchedule) this.incrementRevision();
    this.lastEventAt = this.now;
    if (vehicle.activity === "returning") {
      for (const order of vehicle.undeliveredOrders) this.arrive(order);
      vehicle.activity = "depot";
      vehicle.location = this.site.depot;
      vehicle.servedDemand = 0;
      vehicle.undeliveredOrders = NO_ORDERS;
      vehicle.busyUntil = this.now + vehicle.type.reload;
      return;
    }
    const order = vehicle.route[vehicle.stopIndex++];
    this.vehiclesByOrderId?.delete(order.id);
    vehicle.location = order;
    vehicle.servedDemand += order.demand;
    if (!isOnSchedule || vehicle.isRerouted) this.dropInfeasibleStops(vehicle);
    this.startNextLeg(vehicle);
  }

  /**
   * Dispatches `vehicle` now, and returns the expected end time of its first leg.
   * @throws PolicyError if the dispatch is illegal. The state is then unchanged.
   */
  dispatch({ vehicle, orders: inputOrders, thenReturn }: Sortie): number {
    // Copied, because the policy may pass `waiting` itself.
    const orders = Array.from(inputOrders ?? []);
    if (vehicle === undefined || this.vehicles[vehicle.index] !== vehicle) {
      throw new PolicyError(`vehicle ${quoteValue(vehicle?.id ?? vehicle)} is not one of state.vehicles`);
    }
    const createError = (cause: string) =>
      new PolicyError(`vehicle ${quoteValue(vehicle.id)} unit ${vehicle.unit} at ${formatDecimal(this.now)}: ${cause}`);
    if (!this.isFree(vehicle)) throw createError("the vehicle is not free");
    if (!thenReturn && this.site.loading === "parcel")
      throw createError("with parcel loading, thenReturn must be true");
    if (orders.length === 0 && !(thenReturn && vehicle.activity === "standing"))
      throw createError(
        'orders is empty; only a "standing" vehicle may be dispatched without orders, with thenReturn true',
      );
    if (!this.queue.hasAll(orders)) throw createError("orders must be distinct members of state.waiting");
    const itinerary = this.scratchItinerary.reset(vehicle, this.now);
    for (const order of orders) {
      if (!itinerary.canReach(order)) throw createError(describeInfeasibleStop(itinerary, order));
      itinerary.add(order);
    }
    if (orders.length > 0 && (thenReturn || !this.followsPlan) && !itinerary.canReturn())
      throw createError(describeInfeasibleReturn(itinerary));
    this.queue.removeAll(orders);
    this.dispatchUnchecked({ vehicle, orders, thenReturn });
    return vehicle.busyUntil;
  }

  /** Dispatches without validation. The caller has already removed `orders` from `waiting`. */
  dispatchUnchecked({ vehicle, orders, thenReturn }: Sortie): void {
    if (vehicle.activity === "depot" && vehicle.tripCount++ === 0) this.addSpareUnit(vehicle.type);
    if (this.vehiclesByOrderId !== undefined) for (const { id } of orders) this.vehiclesByOrderId.set(id, vehicle);
    vehicle.route = orders;
    vehicle.stopIndex = 0;
    vehicle.thenReturn = thenReturn;
    this.startNextLeg(vehicle);
  }

  /**
   * Returns whether the vehicle's current or next trip is its last, and the queue is longer than the unused unit count.
   */
  isFinalTrip({ type, tripCount, activity }: Vehicle): boolean {
    return (
      tripCount + (activity === "depot" ? 1 : 0) >= type.maxTrips &&
      type.count - this.vehicles.length < this.queue.length
    );
  }

  /** Returns whether a `standing` vehicle could serve a waiting order after reloading at the depot. */
  canServeAfterReload(vehicle: Vehicle): boolean {
    if (vehicle.activity !== "standing" || vehicle.tripCount >= vehicle.type.maxTrips) return false;
    const itinerary = this.scratchItinerary.reset(vehicle, this.now);
    itinerary.returnToDepot();
    itinerary.time += vehicle.type.reload;
    return this.hasTrip(itinerary);
  }

  /** Returns whether a waiting order can be served from the end of `itinerary`, directly or through other stops. */
  hasTrip(itinerary: Itinerary): boolean {
    const orderIndex = OrderIndex.getOrCreate(this.queue, this.site);
    const hasDirectTrip = orderIndex
      ? orderIndex.takeNearest(itinerary) !== undefined
      : this.waiting.some((order) => itinerary.canServe(order));
    return hasDirectTrip || this.findIndirectTrip(itinerary) !== undefined;
  }

  /** Returns waiting orders to serve from the end of `itinerary`, of which one cannot be served as the only stop. */
  findIndirectTrip(itinerary: Itinerary, maxLegCount?: number): Order[] | undefined {
    const { site, queue, revision } = this;
    if (!site.bounds.allowsShortcuts) return undefined;
    const { type, location, load, time } = itinerary;
    // A search scans the queue, so failures from the depot are memoized: they hold at later times of the same
    // `revision`.
    const isMemoized = queue.length > MIN_INDEXED_LENGTH && location === site.depot && load === 0 && !maxLegCount;
    const failure = isMemoized ? this.failedSearches?.get(type) : undefined;
    if (failure?.revision === revision && failure.time <= time) return undefined;
    const hasCandidates = OrderIndex.getOrCreate(queue, site)?.hasIndirectOrder(itinerary) ?? true;
    const trip = hasCandidates ? findIndirectTrip(itinerary, this.waiting, maxLegCount) : undefined;
    if (trip !== undefined || !isMemoized) return trip;
    this.failedSearches ??= new Map();
    this.failedSearches.set(type, { revision, time });
    return undefined;
  }

  /** Returns the time at which a `standing` vehicle is forced to return, unless the policy dispatches it earlier. */
  getReturnDeadline(vehicle: Vehicle): number {
    const { travel, depot, closes } = this.site;
    if (this.followsPlan) return Infinity;
    const shiftDeadline = vehicle.type.shiftEnd - getLegDuration(travel, vehicle.location, depot);
    // Without `closes` and `shiftEnd` an idle vehicle returns immediately, unless it has no trips left.
    const shouldWait = closes < Infinity || shiftDeadline < Infinity || vehicle.tripCount >= vehicle.type.maxTrips;
    const idleDeadline = shouldWait ? Math.min(closes, shiftDeadline) : this.now;
    return idleDeadline === shiftDeadline || this.hasTrip(this.scratchItinerary.reset(vehicle, this.now))
      ? shiftDeadline
      : idleDeadline;
  }

  /** Returns the return dispatch of a `standing` vehicle that has reached its `getReturnDeadline`, if any. */
  getForcedDispatch(): Sortie | undefined {
    const vehicle = this.vehicles.find(
      (candidate) =>
        candidate.activity === "standing" && !candidate.down && this.getReturnDeadline(candidate) <= this.now,
    );
    return vehicle && { vehicle, orders: NO_ORDERS, thenReturn: true };
  }

  /** Returns the next time at which a vehicle becomes ready at the depot or is forced to return, or Infinity. */
  getNextChangeTime(): number {
    let nextTime = Infinity;
    for (const vehicle of this.vehicles) {
      if (vehicle.down || vehicle.isEnRoute || vehicle.isRetired) continue;
      if (vehicle.activity === "standing") nextTime = Math.min(nextTime, this.getReturnDeadline(vehicle));
      else if (this.queue.length > 0 && vehicle.busyUntil > this.now) nextTime = Math.min(nextTime, vehicle.busyUntil);
    }
    return nextTime;
  }

  /** Reports all unserved orders as unassigned at the end of a run, and clears the queue. */
  abandonWork(removalListener: RemovalListener<Order>): void {
    for (const order of this.waiting.splice(0)) removalListener.onUnassigned(order, this.explainUnserved(order));
    for (const { id, unit, downSince, route, stopIndex, undeliveredOrders } of this.vehicles) {
      const reason = `it was assigned to vehicle ${quoteValue(id)} unit ${unit}, which went down at ${formatDecimal(downSince)} and has not come back`;
      for (const order of [...route.slice(stopIndex), ...undeliveredOrders])
        removalListener.onUnassigned(order, { code: "stranded", reason });
    }
  }

  private startNextLeg(vehicle: Vehicle): void {
    const itinerary = this.scratchItinerary.reset(vehicle, this.now);
    if (vehicle.stopIndex < vehicle.route.length) {
      vehicle.activity = "serving";
      itinerary.add(vehicle.route[vehicle.stopIndex]);
    } else if (vehicle.thenReturn) {
      vehicle.activity = "returning";
      itinerary.returnToDepot();
    } else vehicle.activity = "standing";
    vehicle.busyUntil = itinerary.time;
  }

  /** Drops the remaining stops that a disruption has made infeasible. */
  private dropInfeasibleStops(vehicle: Vehicle): void {
    vehicle.isRerouted = false;
    const remainingStops = vehicle.route.slice(vehicle.stopIndex);
    if (this.scratchItinerary.reset(vehicle, this.now).tryAddAll(remainingStops)) return;
    const itinerary = this.scratchItinerary.reset(vehicle, this.now);
    let keptOrders = remainingStops.filter((order) => itinerary.canServe(order) && itinerary.tryAddAll([order]));
    if (this.keepsIndirectStops && this.site.bounds.allowsShortcuts) {
      const reachableOrders = selectReachableStops(this.scratchItinerary.reset(vehicle, this.now), remainingStops);
      const getWeight = (orders: readonly Order[]) => sum(orders, ({ weight }) => weight);
      if ((getWeight(reachableOrders) - getWeight(keptOrders) || reachableOrders.length - keptOrders.length) > 0)
        keptOrders = reachableOrders;
    }
    if (keptOrders.length > 0 || this.hasDirectLeg(vehicle.location, this.site.depot))
      this.replaceRoute(vehicle, keptOrders, vehicle.stopIndex);
  }

  /**
   * Replaces the route from `startIndex` on with `keptOrders`. Dropped orders are requeued: immediately with `bulk`
   * loading, and on return with `parcel` loading.
   */
  private replaceRoute(vehicle: Vehicle, keptOrders: readonly Order[], startIndex: number): void {
    const keptSet = new Set(keptOrders);
    const droppedOrders = vehicle.route.slice(startIndex).filter((order) => !keptSet.has(order));
    vehicle.route = [...vehicle.route.slice(0, startIndex), ...keptOrders];
    if (this.site.loading === "parcel") vehicle.undeliveredOrders = [...vehicle.undeliveredOrders, ...droppedOrders];
    else for (const order of droppedOrders) this.arrive(order);
    this.incrementRevision();
  }

  /** Cancels an order, unless it is the stop in progress or no direct leg bypasses it. */
  private cancelOrder(id: string, removalListener?: RemovalListener<Order>): void {
    const order = this.queue.findById(id);
    if (order !== undefined) this.queue.remove(order);
    const cancelledOrder = order ?? this.unloadOrder(id);
    if (cancelledOrder === undefined) return;
    removalListener?.onCancelled(cancelledOrder);
    this.incrementRevision();
  }

  /** Removes the order from its vehicle and returns it; undefined if no vehicle has it or it cannot be cancelled. */
  private unloadOrder(id: string): Order | undefined {
    const vehicle = this.findCarrier(id);
    if (vehicle === undefined) return undefined;
    const { route, stopIndex, undeliveredOrders } = vehicle;
    let order = undeliveredOrders.find((parcel) => parcel.id === id);
    if (order !== undefined)
      vehicle.undeliveredOrders = undeliveredOrders.toSpliced(undeliveredOrders.indexOf(order), 1);
    else {
      const index = route.findLastIndex((stopOrder) => stopOrder.id === id);
      if (index <= stopIndex || !this.hasDirectLeg(route[index - 1], route[index + 1] ?? this.site.depot))
        return undefined;
      order = route[index];
      vehicle.route = route.toSpliced(index, 1);
      vehicle.isRerouted = true;
    }
    this.vehiclesByOrderId?.delete(id);
    return order;
  }

  private setDown(vehicle: Vehicle, isDown: boolean): void {
    if (vehicle.down === isDown) return;
    vehicle.down = isDown;
    this.incrementRevision();
    if (!isDown) {
      if (vehicle.isEnRoute) vehicle.busyUntil = this.now + Math.max(0, vehicle.busyUntil - vehicle.downSince);
      vehicle.isRerouted = vehicle.isEnRoute;
      return;
    }
    vehicle.downSince = this.now;
    this.addSpareUnit(vehicle.type);
    // A bulk load is not tied to its orders, so other vehicles can take the stops after the current one.
    if (this.site.loading === "bulk" && vehicle.activity === "serving" && !this.needsLaterStops(vehicle))
      this.replaceRoute(vehicle, NO_ORDERS, vehicle.stopIndex + 1);
  }

  /**
   * Returns whether the direct return from the current stop is unreachable, or ends after both the shift and the rest
   * of the route.
   */
  private needsLaterStops({ type, route, stopIndex, busyUntil }: Vehicle): boolean {
    const itinerary = this.scratchItinerary.reset({ type, location: route[stopIndex], servedDemand: 0 }, busyUntil);
    const directReturnTime = itinerary.getReturnTime();
    if (directReturnTime === Infinity) return true;
    if (!this.keepsIndirectStops || itinerary.canReturn()) return false;
    for (const order of route.slice(stopIndex + 1)) itinerary.add(order);
    return isAfter(directReturnTime, itinerary.getReturnTime());
  }

  /** Ensures that `vehicles` contains an unused unit of `type` that is not down, if one exists. */
  private addSpareUnit(type: VehicleType): void {
    const unit = this.unitIndex.findMissingSpare(type);
    if (unit !== undefined) this.vehicles.push(new Vehicle(type, unit, this.vehicles.length, this.site.depot));
  }

  /** Returns the lowest unit numbers of `type` that are not in `vehicles`, at most `maxCount`. */
  getUnlistedUnits(type: VehicleType, maxCount: number): number[] {
    const listedUnits = this.unitIndex.getListedUnits(type);
    const units: number[] = [];
    for (let unit = 0; unit < type.count && units.length < maxCount; unit++)
      if (!listedUnits.has(unit)) units.push(unit);
    return units;
  }

  private hasDirectLeg(from: Location, to: Location): boolean {
    return getLegDuration(this.site.travel, from, to) < Infinity;
  }

  /** Records an unanticipated change at the current time, which invalidates cached plans. */
  incrementRevision(): void {
    this.revision++;
    this.lastEventAt = this.now;
  }
}
