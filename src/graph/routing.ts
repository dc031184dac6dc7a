import { mean, sum, TopK } from "../core/lists.js";
import type { RoutingDecisionProcess } from "../problems/routing/process.js";
import type { Order } from "../problems/routing/site.js";
import { getLegDistance, type Location } from "../problems/routing/travel.js";
import { type Encoder, GraphBuilder, symlog, toFlag, WAIT_ACTION } from "./graph.js";

const ORDER_FEATURE_COUNT = 11;
const layout = { version: 2, node: ORDER_FEATURE_COUNT + 4, edge: 16, global: 18 };
const MAX_SAMPLE_SIZE = 128;

/**
 * Encodes a star graph: the deciding vehicle, with an edge to each candidate order and to the depot. It uses distances
 * and never coordinates, so it supports every metric and is invariant to rotation, translation and scaling.
 */
export const routingEncoder: Encoder<RoutingDecisionProcess> = {
  layout,
  encode(decisionProcess) {
    const extractor = new RoutingFeatureExtractor(decisionProcess);
    const actions = decisionProcess.actions.slice(0, decisionProcess.actionCount).map((action, rank) => {
      if (action === "wait") return WAIT_ACTION;
      return action === "depot" ? extractor.addDepotEdge(rank) : extractor.addOrderEdge(action, rank);
    });
    return extractor.builder.build(extractor.getGlobalFeatures(), actions);
  },
};

class RoutingFeatureExtractor {
  readonly builder = new GraphBuilder(layout);
  private readonly distanceScale: number;
  private readonly timeScale: number;
  private readonly sampledOrders: readonly Order[];
  private readonly meanWeight: number;
  private readonly meanDemand: number;
  private readonly depotDistance: number;
  private readonly vehicleNode: number;
  private readonly nearestOrders = new TopK(4);
  /** The trips of the savings plan, starting with the rest of the current trip. Empty if there is no plan. */
  private readonly plannedTrips: readonly (readonly Order[])[];

  constructor(private readonly decisionProcess: RoutingDecisionProcess) {
    const { state, itinerary } = decisionProcess;
    this.distanceScale = decisionProcess.getDistanceScale();
    this.timeScale = decisionProcess.getTimeScale();
    this.sampledOrders = state.waiting.slice(0, MAX_SAMPLE_SIZE);
    this.meanWeight = mean(this.sampledOrders, (order) => order.weight) || 1;
    this.meanDemand = mean(this.sampledOrders, (order) => order.demand) || 1;
    this.depotDistance = this.getScaledDistance(itinerary.location, state.site.depot);
    this.vehicleNode = this.builder.addNode(ORDER_FEATURE_COUNT, [
      1,
      0,
      this.depotDistance,
      this.getLoadFraction(itinerary.load),
    ]);
    this.plannedTrips = decisionProcess.getPlannedTrips();
  }

  addOrderEdge(order: Order, rank: number): number {
    const { nearestOrders, depotDistance, decisionProcess } = this;
    const { itinerary } = decisionProcess;
    const remainingCapacity = this.getRemainingCapacity(order.demand);
    nearestOrders.size = 0;
    let minFeasibleDistance = 3;
    for (const otherOrder of this.sampledOrders) {
      if (otherOrder === order) continue;
      const distance = this.getScaledDistance(order, otherOrder);
      nearestOrders.insert(0, distance);
      if (otherOrder.demand <= remainingCapacity) minFeasibleDistance = Math.min(minFeasibleDistance, distance);
    }
    const returnDistance = this.getScaledDistance(order, decisionProcess.state.site.depot);
    const encodeNeighborDistance = (neighborRank: number) =>
      2 * symlog(neighborRank < nearestOrders.size ? nearestOrders.scores[neighborRank] : returnDistance);
    const start = itinerary.getStartTime(order);
    const target = this.builder.addNode(0, [
      1,
      symlog(returnDistance),
      this.getLoadFraction(order.demand) * 3,
      symlog(remainingCapacity / this.meanDemand),
      encodeNeighborDistance(0),
      encodeNeighborDistance(1),
      encodeNeighborDistance(3),
      2 * symlog(minFeasibleDistance),
      symlog(order.weight / this.meanWeight),
      this.computeUrgency(order.closes, start),
      this.computeUrgency(order.due, start),
    ]);
    const legDistance = this.getScaledDistance(itinerary.location, order);
    return this.builder.addEdge(this.vehicleNode, target, [
      toFlag(rank === 0),
      1 / (1 + rank),
      2 * symlog(legDistance),
      Math.log(legDistance + 0.02) / 2,
      2 * symlog(returnDistance - depotDistance),
      symlog(depotDistance + returnDistance - legDistance),
      symlog((start - itinerary.time) / this.timeScale),
      ...this.getPlanFeatures(order),
    ]);
  }

  addDepotEdge(rank: number): number {
    const { depotDistance } = this;
    const features = [
      toFlag(rank === 0),
      0,
      2 * symlog(depotDistance),
      Math.log(depotDistance + 0.02) / 2,
      -2 * symlog(depotDistance),
    ];
    return this.builder.addEdge(this.vehicleNode, this.builder.addNode(ORDER_FEATURE_COUNT, [0, 1]), features);
  }

  getGlobalFeatures(): number[] {
    const { decisionProcess, timeScale, plannedTrips } = this;
    const { state, itinerary, forecast } = decisionProcess;
    const { now, waiting, site } = state;
    const encodeArrivals = (span: number) => symlog(forecast.expected(now, now + span * timeScale));
    const backlog = sum(waiting, (order) => order.demand);
    return [
      toFlag(site.loading === "bulk"),
      this.getLoadFraction(itinerary.load),
      symlog(this.getRemainingCapacity(0) / this.meanDemand),
      symlog(this.depotDistance),
      symlog(waiting.length) / 2,
      symlog(this.getLoadFraction(backlog)),
      toFlag(backlog <= itinerary.type.capacity - itinerary.load),
      this.computeUrgency(itinerary.type.shiftEnd, itinerary.time),
      symlog((100 * site.costs.waiting * this.meanWeight * timeScale) / decisionProcess.getCostScale()),
      toFlag(decisionProcess.vehicle.activity === "depot" && decisionProcess.partialTrip.length === 0),
      encodeArrivals(1),
      encodeArrivals(4),
      encodeArrivals(30) / 2,
      this.computeUrgency(site.closes, now),
      toFlag(decisionProcess.actions[0] === "wait"),
      toFlag(plannedTrips.length > 0),
      symlog(this.getRemainingCapacity(sumDemand(plannedTrips[0] ?? [])) / this.meanDemand),
      plannedTrips.length > 0 ? symlog(plannedTrips.length - this.getLoadFraction(backlog + itinerary.load)) : 0,
    ];
  }

  /** Returns the effect on the savings plan of visiting `order` next, with the rest of the plan unchanged. */
  private getPlanFeatures(order: Order): number[] {
    const { depot } = this.decisionProcess.state.site;
    const { location } = this.decisionProcess.itinerary;
    const trip = this.plannedTrips.find((candidate) => candidate.includes(order));
    if (trip === undefined) return [];
    const [currentTrip] = this.plannedTrips;
    const stopIndex = trip.indexOf(order);
    const isInCurrentTrip = trip === currentTrip;
    const [plannedStop, predecessor, successor] = [
      currentTrip[0] ?? depot,
      trip[stopIndex - 1] ?? (isInCurrentTrip ? location : depot),
      trip[stopIndex + 1] ?? depot,
    ];
    const firstLegDelta = this.getScaledDistance(location, order) - this.getScaledDistance(location, plannedStop);
    const isNext = order === plannedStop;
    const removalGain =
      this.getScaledDistance(predecessor, order) +
      this.getScaledDistance(order, successor) -
      this.getScaledDistance(predecessor, successor);
    const relocateDelta = isNext ? 0 : firstLegDelta + this.getScaledDistance(order, plannedStop) - removalGain;
    // Within the current trip, 2-opt reverses a segment. With another trip, 2-opt* exchanges the two tails.
    const twoOptDelta = isNext
      ? 0
      : firstLegDelta + this.getScaledDistance(plannedStop, successor) - this.getScaledDistance(order, successor);
    const twoOptStarDelta = isInCurrentTrip
      ? 0
      : firstLegDelta + this.getScaledDistance(predecessor, plannedStop) - this.getScaledDistance(predecessor, order);
    const encodeRemainingCapacity = (orders: readonly Order[]) =>
      symlog(this.getRemainingCapacity(sumDemand(orders)) / this.meanDemand);
    return [
      toFlag(isInCurrentTrip),
      toFlag(stopIndex === 0 || stopIndex === trip.length - 1),
      3 * symlog(removalGain),
      4 * symlog(relocateDelta),
      4 * symlog(twoOptDelta),
      4 * symlog(twoOptStarDelta),
      encodeRemainingCapacity(isInCurrentTrip ? currentTrip : [...currentTrip, order]),
      encodeRemainingCapacity(isInCurrentTrip ? currentTrip : trip.slice(0, stopIndex + 1)),
      encodeRemainingCapacity(isInCurrentTrip ? currentTrip : trip.slice(stopIndex)),
    ];
  }

  private getScaledDistance(from: Location, to: Location): number {
    return Math.min(getLegDistance(this.decisionProcess.state.site.travel, from, to) / this.distanceScale, 20);
  }

  private getLoadFraction(load: number): number {
    return load / this.decisionProcess.itinerary.type.capacity || 0;
  }

  private getRemainingCapacity(load: number): number {
    const { itinerary } = this.decisionProcess;
    return Math.min(itinerary.type.capacity - itinerary.load - load, 30 * this.meanDemand);
  }

  private computeUrgency(deadline: number, startTime: number): number {
    return 1 / (1 + Math.max(0, deadline - startTime) / this.timeScale);
  }
}

const sumDemand = (orders: readonly Order[]) => sum(orders, ({ demand }) => demand);
