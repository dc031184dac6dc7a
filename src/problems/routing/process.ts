import { type Answer, type Forecast, isWait } from "../../core/contracts.js";
import {
  type ActionDescription,
  DEFAULT_BREADTH,
  DecisionProcess,
  EXTRA_ACTION_COUNT,
  type ProcessOptions,
} from "../../core/decision-process.js";
import { copyItems, mean, removeAt, sum, TopK } from "../../core/lists.js";
import { findIndirectTrip } from "./indirect-trips.js";
import { Itinerary } from "./itinerary.js";
import {
  computeOrderStatistics,
  computeWaitBenefitRatio,
  type OrderStatistics,
  type RoutingRuleParameters,
  scoreOrder,
} from "./rollout-rule.js";
import { SavingsPlan } from "./savings-plan.js";
import { computeOrderCost, type Order, type RoutingSite } from "./site.js";
import { RoutingState, type Sortie } from "./state.js";
import { getLegDistance, getLegDuration } from "./travel.js";
import { NO_ORDERS, type Vehicle } from "./vehicle.js";

/** The queue length that `truncateQueue` keeps; `MAX_SAVINGS_ORDERS` if one savings plan covers the whole rollout. */
const MAX_ROLLOUT_ORDERS = 128;
const MAX_SAVINGS_ORDERS = 3000;
/** The maximum duration of a wait, in multiples of the time scale. */
const MAX_WAIT_FACTOR = 4;
/**
 * Waiting is not listed if `computeWaitBenefitRatio` is below this, which prevents a network from waiting excessively.
 */
const MIN_WAIT_BENEFIT_RATIO = 0.5;
const HORIZON_LIMITS = { span: 30, arrivals: 48 };

export type RoutingAction = Order | "depot" | "wait";

/**
 * One free vehicle chooses at a time: its next order, the depot, or to wait. With `parcel` loading the choices build
 * `partialTrip` while the vehicle is still at the depot, and the "depot" action dispatches it.
 */
export class RoutingDecisionProcess extends DecisionProcess<RoutingState, Order, Sortie> {
  readonly actions: RoutingAction[] = [];
  /** The itinerary of the deciding vehicle, at the end of `partialTrip`. */
  readonly itinerary: Itinerary;
  readonly partialTrip: Order[] = [];
  protected readonly horizonLimits = HORIZON_LIMITS;
  private vehicleIndex = 0;
  /**
   * If set, action 0 is the first of these stops and adds them all, since one of them is feasible only with the others.
   */
  private indirectTrip: readonly Order[] | undefined;
  /**
   * Vehicles below this index have chosen to wait at the current time. The earliest of their waits ends at `wakeTime`.
   */
  private firstUndecidedIndex = 0;
  private wakeTime = Infinity;
  /** Both are defined only with `options.ruleParameters`. `orderStatistics` is computed at `load`. */
  private readonly savingsPlan: SavingsPlan | undefined;
  private orderStatistics: OrderStatistics | undefined;

  /**
   * `options.ruleParameters` enables the rollout rule. It follows the savings plan and waits if the expected benefit
   * exceeds the cost, or uses `scoreOrder` if orders have deadlines or skills.
   */
  constructor(
    site: RoutingSite,
    private readonly options: ProcessOptions<RoutingRuleParameters> = {},
    private readonly topK = new TopK(options.breadth ?? DEFAULT_BREADTH),
  ) {
    super(new RoutingState(site));
    this.itinerary = new Itinerary(site);
    this.savingsPlan = options.ruleParameters && new SavingsPlan(options.ruleParameters);
  }

  createEmpty(): this {
    return new RoutingDecisionProcess(this.state.site, this.options, this.topK) as this;
  }

  get vehicle(): Vehicle {
    return this.state.vehicles[this.vehicleIndex];
  }

  override load(state: RoutingState, forecast: Forecast<Order>, futureOrders?: readonly Order[]): void {
    this.partialTrip.length = 0;
    this.firstUndecidedIndex = 0;
    this.wakeTime = Infinity;
    this.orderStatistics = this.savingsPlan && computeOrderStatistics(state, forecast);
    super.load(state, forecast, futureOrders);
    this.penalty = 50 * this.getCostScale() + 2 * Math.max(...state.site.types.map(({ fixedCost }) => fixedCost));
  }

  override fork(other: this, futureOrders?: readonly Order[]): void {
    super.fork(other, futureOrders);
    copyItems(this.actions, other.actions);
    copyItems(this.partialTrip, other.partialTrip);
    this.itinerary.copyFrom(other.itinerary);
    this.vehicleIndex = other.vehicleIndex;
    this.indirectTrip = other.indirectTrip;
    this.firstUndecidedIndex = other.firstUndecidedIndex;
    this.wakeTime = other.wakeTime;
    this.orderStatistics = other.orderStatistics;
    this.savingsPlan?.copyFrom(other.savingsPlan as SavingsPlan);
  }

  override hasSameState(other: this): boolean {
    const { vehicles } = other.state;
    const isEquivalent = ({ index, activity, location, busyUntil }: Vehicle) =>
      activity === vehicles[index].activity &&
      location === vehicles[index].location &&
      busyUntil === vehicles[index].busyUntil;
    return (
      super.hasSameState(other) &&
      this.vehicleIndex === other.vehicleIndex &&
      this.itinerary.location === other.itinerary.location &&
      this.state.vehicles.length === vehicles.length &&
      this.state.vehicles.every(isEquivalent)
    );
  }

  describeAction(action: number): ActionDescription {
    const selectedAction = this.actions[action];
    const { id: vehicle, unit } = this.vehicle;
    return selectedAction === "wait"
      ? { waitUntil: this.waitUntil }
      : { vehicle, unit, order: selectedAction === "depot" ? null : selectedAction.id };
  }

  findMatchingAction(answer: Answer<Sortie>, stepIndex: number): number {
    const legalActions = this.actions.slice(0, this.actionCount);
    if (answer === undefined || isWait(answer)) return stepIndex === 0 ? legalActions.indexOf("wait") : -1;
    const { vehicle, orders, thenReturn } = answer;
    const { type, location, index } = this.vehicle;
    const isDecidingVehicle = index === vehicle.index || (type === vehicle.type && location === vehicle.location);
    if (!isDecidingVehicle || stepIndex >= orders.length + Number(thenReturn)) return -1;
    return legalActions.indexOf(orders[stepIndex] ?? "depot");
  }

  /** Returns the trips of the savings plan, starting with the rest of the current trip; none if there is no plan. */
  getPlannedTrips(): Order[][] {
    return this.getUpdatedSavingsPlan()?.getRemainingTrips() ?? [];
  }

  get cost(): number {
    const { waiting, now, site } = this.state;
    if (this.actionCount === 0) return this.committedCost + this.getPenalty(waiting);
    return this.committedCost + sum(waiting, (order) => computeOrderCost(site.costs, order, now));
  }

  commit(action: number): Answer<Sortie> | "more" {
    const { state, vehicle, indirectTrip } = this;
    const selectedAction = this.actions[action];
    if (selectedAction === "wait") {
      this.firstUndecidedIndex = this.vehicleIndex + 1;
      this.wakeTime = Math.min(this.wakeTime, this.waitUntil);
      this.listActions(false);
      return this.actionCount > 0 ? "more" : { waitUntil: this.wakeTime };
    }
    if (selectedAction === "depot") {
      this.savingsPlan?.recordMove(undefined, state.site.depot);
      return this.dispatchTrip(vehicle, true);
    }
    if (action === 0 && indirectTrip !== undefined) for (const order of indirectTrip) this.addStop(order);
    else this.addStop(selectedAction);
    return state.site.loading === "parcel" ? "more" : this.dispatchTrip(vehicle, false);
  }

  private addStop(order: Order): void {
    const { state, vehicle, itinerary, partialTrip } = this;
    this.savingsPlan?.recordMove(order, state.site.depot);
    if (vehicle.tripCount === 0 && partialTrip.length === 0) this.committedCost += vehicle.type.fixedCost;
    this.committedCost -= itinerary.cost;
    itinerary.add(order);
    this.committedCost += itinerary.cost;
    partialTrip.push(order);
    removeAt(state.waiting, state.waiting.indexOf(order));
  }

  private dispatchTrip(vehicle: Vehicle, thenReturn: boolean): Sortie {
    const { travel, depot, costs } = this.state.site;
    const orders = this.partialTrip.length === 0 ? NO_ORDERS : this.partialTrip.splice(0);
    if (thenReturn)
      this.committedCost += costs.distance * getLegDistance(travel, orders.at(-1) ?? vehicle.location, depot);
    const sortie = { vehicle, orders, thenReturn };
    this.state.dispatchUnchecked(sortie);
    return sortie;
  }

  truncateQueue(): void {
    const { now } = this.state;
    const usesSinglePlan =
      this.orderStatistics?.isUnconstrained && this.forecast.expected(now, now + this.getHorizon()) === 0;
    const protectedActions = this.indirectTrip ? [...this.actions, ...this.indirectTrip] : this.actions;
    this.retainBestItems(
      usesSinglePlan ? MAX_SAVINGS_ORDERS : MAX_ROLLOUT_ORDERS,
      (order) => this.itinerary.getStartTime(order),
      protectedActions,
    );
  }

  canLoseWork(orders: readonly Order[]): boolean {
    return (
      this.state.site.types.some(({ shiftEnd, maxTrips }) => Math.min(shiftEnd, maxTrips) < Infinity) ||
      orders.some(({ closes }) => closes < Infinity)
    );
  }

  estimateChoiceCount(): number {
    const { state, itinerary } = this;
    const freeVehicles = state.freeVehicles();
    const unitCount = sum(freeVehicles, ({ tripCount, type }) =>
      tripCount === 0 ? Math.max(1, type.count - state.vehicles.length + 1) : 1,
    );
    if (state.site.loading === "bulk") return Math.min(unitCount, state.waiting.length + 1);
    const remainingCapacity = unitCount * itinerary.type.capacity - itinerary.load;
    return 1 + Math.min(state.waiting.length, remainingCapacity / mean(state.waiting, (order) => order.demand) || 0);
  }

  /** Returns the mean distance from the depot to a sample of the waiting orders and `partialTrip`. */
  getDistanceScale(): number {
    const { travel, depot } = this.state.site;
    return this.computeOrderMean((order) => getLegDistance(travel, depot, order));
  }

  getTimeScale(): number {
    const { travel, depot } = this.state.site;
    return this.computeOrderMean((order) => getLegDuration(travel, depot, order) + order.service);
  }

  getCostScale(): number {
    const { costs } = this.state.site;
    const timeCost = costs.waiting + (this.state.waiting.some(({ due }) => due < Infinity) ? costs.lateness : 0);
    return (
      costs.distance * this.getDistanceScale() +
        timeCost * this.getTimeScale() * this.computeOrderMean(({ weight }) => weight) || 1
    );
  }

  private computeOrderMean(getValue: (order: Order) => number): number {
    const values = [
      ...this.state.waiting.slice(0, MAX_ROLLOUT_ORDERS),
      ...this.partialTrip.slice(-MAX_ROLLOUT_ORDERS),
    ].map(getValue);
    return mean(values.filter(Number.isFinite), (value) => value) || 1;
  }

  protected listActions(isRuleOnly: boolean): void {
    const { state } = this;
    this.actionCount = 0;
    this.protectedAction = -1;
    if (this.partialTrip.length > 0) {
      this.listVehicleActions(isRuleOnly);
      return;
    }
    for (this.vehicleIndex = this.firstUndecidedIndex; this.vehicleIndex < state.vehicles.length; this.vehicleIndex++) {
      const { vehicle } = this;
      if (!state.isFree(vehicle) || this.hasEquivalentWaitingVehicle(vehicle)) continue;
      this.itinerary.reset(vehicle, state.now);
      this.listVehicleActions(isRuleOnly);
      if (this.actionCount > 0) return;
    }
  }

  private hasEquivalentWaitingVehicle({ type, activity }: Vehicle): boolean {
    if (activity !== "depot") return false;
    for (let index = 0; index < this.firstUndecidedIndex; index++) {
      const other = this.state.vehicles[index];
      if (other.type === type && other.activity === "depot" && this.state.isFree(other)) return true;
    }
    return false;
  }

  /**
   * Lists the deciding vehicle's actions. The default rule ranks orders by start time, and returns if none is feasible.
   */
  private listVehicleActions(isRuleOnly: boolean): void {
    const { state, vehicle, itinerary, topK } = this;
    const { waiting } = state;
    // At the start of a trip an indirect order has priority, since the stops that it requires may be served later.
    const isAtDepot = vehicle.activity === "depot" && this.partialTrip.length === 0;
    this.indirectTrip = undefined;
    const isIndirect = isAtDepot && this.addIndirectTripAction();
    if (isIndirect && isRuleOnly) return;
    const ruleAction =
      this.orderStatistics && waiting.length > 0 && !isIndirect
        ? this.selectRuleAction(this.orderStatistics)
        : undefined;
    if (ruleAction !== undefined) {
      this.addAction(ruleAction);
      // Without a waiting cost, the rule's wait loses nothing, so no alternative is listed.
      if (isRuleOnly || (ruleAction === "wait" && state.site.costs.waiting === 0)) return;
    }
    const maxCount = isRuleOnly ? 1 : topK.items.length;
    topK.size = 0;
    for (let orderIndex = 0; orderIndex < waiting.length; orderIndex++) {
      const order = waiting[orderIndex];
      const start = itinerary.getStartTime(order);
      if (topK.size >= maxCount && start >= topK.scores[maxCount - 1]) continue;
      if (itinerary.canServe(order)) topK.insert(orderIndex, start);
    }
    const candidateCount = Math.min(maxCount, topK.size);
    if (candidateCount === 0 && !isAtDepot && (this.partialTrip.length === 0 || state.isFinalTrip(vehicle)))
      this.addIndirectTripAction();
    if (candidateCount === 0 && (this.partialTrip.length > 0 || state.canServeAfterReload(vehicle)))
      this.addAction("depot");
    for (let rank = 0; rank < candidateCount; rank++) {
      this.addAction(waiting[topK.items[rank]]);
      // The depot and wait actions are listed early, so that pruning by rank keeps them.
      if (isRuleOnly || rank !== Math.min(2, candidateCount - 1)) continue;
      if (this.canReturnEarly()) this.addAction("depot");
      if (ruleAction !== "wait" && !isIndirect && this.canWait()) this.addAction("wait");
    }
    if (!isRuleOnly && candidateCount > 0 && this.weightFactor > 0) this.addHeaviestOrderAction();
  }

  /** Lists an indirect trip as action 0, if there is one and no action is listed yet. Returns whether it did. */
  private addIndirectTripAction(): boolean {
    if (this.actionCount > 0) return false;
    this.indirectTrip = findIndirectTrip(this.itinerary, this.state.waiting);
    if (this.indirectTrip === undefined) return false;
    this.addAction(this.indirectTrip[0]);
    this.protectedAction = 0;
    return true;
  }

  /**
   * Lists and protects the feasible order with the highest weight; ties go to the earliest start. It replaces the last
   * action if the list is full.
   */
  private addHeaviestOrderAction(): void {
    const { itinerary, topK, actions } = this;
    const { waiting } = this.state;
    let heaviestOrder = waiting[topK.items[0]];
    for (const order of waiting) {
      const gain =
        order.weight - heaviestOrder.weight || itinerary.getStartTime(heaviestOrder) - itinerary.getStartTime(order);
      if (gain > 0 && itinerary.canServe(order)) heaviestOrder = order;
    }
    const listedIndex = actions.indexOf(heaviestOrder);
    if (listedIndex >= 0 && listedIndex < this.actionCount) {
      this.protectedAction = listedIndex;
      return;
    }
    this.actionCount = Math.min(this.actionCount + 1, topK.items.length + EXTRA_ACTION_COUNT);
    this.protectedAction = this.actionCount - 1;
    actions[this.protectedAction] = heaviestOrder;
  }

  private addAction(action: RoutingAction): void {
    if (this.actionCount === 0 || action !== this.actions[0]) this.actions[this.actionCount++] = action;
  }

  /** Returns the rollout rule's action, if it has one. */
  private selectRuleAction(orderStatistics: OrderStatistics): RoutingAction | undefined {
    const { state, itinerary } = this;
    const ruleParameters = this.options.ruleParameters as RoutingRuleParameters;
    if (orderStatistics.isUnconstrained && this.shouldRuleWait(orderStatistics, ruleParameters)) return "wait";
    const savingsPlan = this.getUpdatedSavingsPlan();
    if (savingsPlan?.nextOrder !== undefined && itinerary.canServe(savingsPlan.nextOrder)) return savingsPlan.nextOrder;
    if (savingsPlan !== undefined && savingsPlan.nextOrder === undefined && this.canReturnEarly()) return "depot";
    let bestOrder: Order | undefined;
    let bestScore = Infinity;
    for (const order of state.waiting) {
      const score = scoreOrder(order, state, itinerary, orderStatistics, ruleParameters);
      if (!(score < bestScore && itinerary.canServe(order))) continue;
      bestOrder = order;
      bestScore = score;
    }
    return bestOrder;
  }

  /** Returns the savings plan, recomputed if stale; undefined if the orders have constraints or are too many. */
  private getUpdatedSavingsPlan(): SavingsPlan | undefined {
    const { savingsPlan, state, itinerary } = this;
    if (
      savingsPlan === undefined ||
      !this.orderStatistics?.isUnconstrained ||
      state.waiting.length > MAX_SAVINGS_ORDERS + this.topK.items.length
    )
      return undefined;
    if (!savingsPlan.isValid(state, itinerary)) savingsPlan.replan(state, itinerary);
    return savingsPlan;
  }

  /**
   * Returns whether the rollout rule waits, and sets `waitUntil`. It requires a finite `closes`, and a vehicle without
   * `shiftEnd` and `maxTrips`.
   */
  private shouldRuleWait(orderStatistics: OrderStatistics, ruleParameters: RoutingRuleParameters): boolean {
    const { state, itinerary } = this;
    const { closes, costs } = state.site;
    const { shiftEnd, maxTrips } = itinerary.type;
    if (
      this.partialTrip.length > 0 ||
      state.now >= closes ||
      closes === Infinity ||
      Math.min(shiftEnd, maxTrips) < Infinity
    )
      return false;
    this.waitUntil =
      costs.waiting === 0 ? closes : Math.min(closes, state.now + MAX_WAIT_FACTOR * orderStatistics.time);
    return (
      this.waitUntil > state.now &&
      (costs.waiting === 0 ||
        computeWaitBenefitRatio(state, itinerary, this.forecast, orderStatistics, ruleParameters) > 1)
    );
  }

  /** Returns whether the trip may end now. A final trip may not, since unused capacity could leave orders unserved. */
  private canReturnEarly(): boolean {
    const { vehicle, state } = this;
    return (vehicle.activity === "standing" || this.partialTrip.length > 0) && !state.isFinalTrip(vehicle);
  }

  /**
   * Returns whether waiting for arrivals is allowed, and sets `waitUntil`. A wait uses at most half of any order's
   * slack, and ends no later than `closes`.
   */
  private canWait(): boolean {
    const { state, itinerary } = this;
    const { now, lastEventAt, site } = state;
    if (this.partialTrip.length > 0 || now >= site.closes) return false;
    const { orderStatistics, options } = this;
    if (
      orderStatistics?.isUnconstrained &&
      computeWaitBenefitRatio(
        state,
        itinerary,
        this.forecast,
        orderStatistics,
        options.ruleParameters as RoutingRuleParameters,
      ) < MIN_WAIT_BENEFIT_RATIO
    )
      return false;
    const maxWaitTime = MAX_WAIT_FACTOR * this.getTimeScale();
    let waitEnd =
      site.closes < Infinity
        ? Math.min(site.closes, now + Math.max(maxWaitTime, site.costs.waiting === 0 ? (site.closes - now) / 4 : 0))
        : lastEventAt + maxWaitTime;
    for (const order of state.waiting) {
      if (itinerary.canServe(order))
        waitEnd = Math.min(waitEnd, lastEventAt + (itinerary.getLatestDeparture(order) - lastEventAt) / 2);
    }
    this.waitUntil = waitEnd;
    return waitEnd > now && this.forecast.expected(now, Math.min(site.closes, now + this.getHorizon())) > 0;
  }

  /** Returns the total weight of the waiting orders, or 0 if the penalty does not depend on weights. */
  private getWaitingWeight(): number {
    return this.weightFactor > 0 ? sum(this.state.waiting, ({ weight }) => weight) : 0;
  }

  protected getWakeTime(): number {
    return this.wakeTime;
  }

  protected getNextCompletionTime(): number {
    let nextTime = Infinity;
    if (this.partialTrip.length > 0) return nextTime;
    for (const vehicle of this.state.vehicles)
      if (vehicle.isEnRoute && !vehicle.down && vehicle.busyUntil < nextTime) nextTime = vehicle.busyUntil;
    return nextTime;
  }

  protected advanceTo(time: number): void {
    const { state } = this;
    for (
      let forcedDispatch = state.getForcedDispatch();
      forcedDispatch !== undefined;
      forcedDispatch = state.getForcedDispatch()
    )
      this.dispatchTrip(forcedDispatch.vehicle, true);
    this.firstUndecidedIndex = 0;
    this.wakeTime = Infinity;
    const countBefore = state.waiting.length;
    const weightBefore = this.getWaitingWeight();
    state.advanceTo(time);
    if (state.waiting.length < countBefore)
      this.chargeExpiry(countBefore - state.waiting.length, weightBefore - this.getWaitingWeight());
    for (const vehicle of state.vehicles) {
      while (vehicle.isEnRoute && !vehicle.down && vehicle.busyUntil <= state.now) state.completeLeg(vehicle);
    }
  }
}
