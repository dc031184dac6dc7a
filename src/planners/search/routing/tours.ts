import { range } from "../../../core/lists.js";
import { getLoadLimit } from "../../../problems/routing/site.js";
import type { RoutingProblem, Tour, VehiclePool } from "./problem.js";
import type { TravelMatrix } from "./travel-matrix.js";

export const NO_NODE = -1;

/** A sparse set of integers below `capacity`, with constant-time insertion, deletion and iteration per member. */
export class IndexSet {
  size = 0;
  readonly members: Int32Array;
  private readonly indexByMember: Int32Array;

  constructor(capacity: number) {
    this.members = new Int32Array(capacity);
    this.indexByMember = new Int32Array(capacity).fill(NO_NODE);
  }

  has(member: number): boolean {
    return this.indexByMember[member] !== NO_NODE;
  }

  add(member: number): void {
    if (this.indexByMember[member] !== NO_NODE) return;
    this.indexByMember[member] = this.size;
    this.members[this.size++] = member;
  }

  delete(member: number): void {
    const lastMember = this.members[--this.size];
    this.members[this.indexByMember[member]] = lastMember;
    this.indexByMember[lastMember] = this.indexByMember[member];
    this.indexByMember[member] = NO_NODE;
  }

  clear(): void {
    while (this.size > 0) this.indexByMember[this.members[--this.size]] = NO_NODE;
  }
}

/**
 * A plan as circular doubly linked lists, one per vehicle in use: its anchor, then for each trip a head and the trip's
 * orders. Orders are the nodes below `orderCount`. A head is the departure from the depot and identifies its trip; an
 * anchor is the final return and identifies its tour. Every change is journaled, so that it can be undone.
 */
export class Tours {
  readonly orderCount: number;
  readonly firstAnchor: number;
  readonly nodeCount: number;
  readonly next: Int32Array;
  readonly previous: Int32Array;
  readonly locationIndex: Int32Array;
  /** The distance from each node to the next. */
  readonly legDistance: Float64Array;
  readonly demand: Float64Array;
  /** For an order its head, for a head its anchor, for an anchor its pool index. `NO_NODE` if the node is unused. */
  readonly owner: Int32Array;
  /** For a head its order count, for an anchor its trip count. */
  readonly size: Int32Array;
  /** Indexed by head. Negative if the trip is overloaded. */
  readonly remainingCapacity: Float64Array;
  /** Indexed by pool. */
  readonly unusedVehicleCount: Int32Array;
  readonly trips: IndexSet;
  readonly anchors: IndexSet;
  readonly unplacedOrders: IndexSet;
  /** The trips that have changed since `commit`. */
  readonly dirtyTrips: IndexSet;
  /** The total distance of the finite legs. */
  distance = 0;
  /** The number of legs with infinite distance. It is above 0 only in an uncommitted plan. */
  gapCount = 0;
  fixedCost = 0;
  /** The total load above capacity, and the number of trips that exceed their capacity. */
  excessLoad = 0;
  overloadedTripCount = 0;

  private readonly pools: readonly VehiclePool[];
  private readonly freeHeads: number[];
  private readonly freeAnchors: number[];
  /** Pairs: a node, then `NO_NODE` if it was linked, or the result of `unlink` if it was unlinked. */
  private journal = new Int32Array(256);
  private journalLength = 0;
  private committedDistance = 0;

  /** The links of the saved plan. `save` copies only `unsavedNodes`, the nodes changed since the previous call. */
  private readonly savedNext: Int32Array;
  private readonly savedOwner: Int32Array;
  private readonly unsavedNodes: IndexSet;

  constructor(
    { orders, pools }: RoutingProblem,
    private readonly matrix: TravelMatrix,
  ) {
    const maxTripCount = orders.length + pools.filter(({ activeTrip }) => activeTrip).length + 1;
    this.pools = pools;
    this.orderCount = orders.length;
    this.firstAnchor = orders.length + maxTripCount;
    const nodeCount = this.firstAnchor + maxTripCount;
    this.nodeCount = nodeCount;
    this.next = new Int32Array(nodeCount);
    this.previous = new Int32Array(nodeCount);
    this.locationIndex = new Int32Array(nodeCount).map((_, node) => Math.min(node, matrix.depot));
    this.legDistance = new Float64Array(nodeCount);
    this.demand = Float64Array.from(orders, ({ demand }) => demand);
    this.owner = new Int32Array(nodeCount).fill(NO_NODE);
    this.size = new Int32Array(nodeCount);
    this.remainingCapacity = new Float64Array(nodeCount);
    this.unusedVehicleCount = Int32Array.from(pools, ({ count }) => count);
    this.trips = new IndexSet(nodeCount);
    this.anchors = new IndexSet(nodeCount);
    this.unplacedOrders = new IndexSet(orders.length);
    this.dirtyTrips = new IndexSet(nodeCount);
    this.freeHeads = range(maxTripCount).map((index) => this.firstAnchor - 1 - index);
    this.freeAnchors = range(maxTripCount).map((index) => nodeCount - 1 - index);
    this.savedNext = new Int32Array(nodeCount);
    this.savedOwner = new Int32Array(nodeCount).fill(NO_NODE);
    this.unsavedNodes = new IndexSet(nodeCount);

    for (let order = 0; order < orders.length; order++) this.unplacedOrders.add(order);
    let locationIndex = matrix.depot;
    for (const [index, { activeTrip }] of pools.entries()) {
      if (activeTrip === undefined) continue;
      this.locationIndex[this.freeHeads[this.freeHeads.length - 1]] = ++locationIndex;
      this.remainingCapacity[this.openTrip(this.openTour(index))] -= activeTrip.load;
    }
  }

  getPool(anchor: number): VehiclePool {
    return this.pools[this.owner[anchor]];
  }

  /** Returns whether `head` is a trip in progress. Such a trip is kept even when it is empty. */
  isActiveTrip(head: number): boolean {
    return this.locationIndex[head] > this.matrix.depot;
  }

  canBeginTrip(anchor: number): boolean {
    const { remainingTripCount, activeTrip } = this.getPool(anchor);
    return this.size[anchor] < remainingTripCount + (activeTrip === undefined ? 0 : 1);
  }

  /** Adds an empty tour for an unused vehicle of `pool`, and returns its anchor. */
  openTour(pool: number): number {
    const anchor = this.freeAnchors[this.freeAnchors.length - 1];
    this.link(anchor, pool);
    this.recordChange(anchor, NO_NODE);
    return anchor;
  }

  /** Adds an empty trip after `predecessor`, which is an anchor or the last node of a trip, and returns its head. */
  openTrip(predecessor: number): number {
    const head = this.freeHeads[this.freeHeads.length - 1];
    this.link(head, predecessor);
    this.recordChange(head, NO_NODE);
    return head;
  }

  insert(order: number, predecessor: number): void {
    this.link(order, predecessor);
    this.recordChange(order, NO_NODE);
  }

  /** Removes `order`, and also its trip and its tour if they become empty. */
  remove(order: number): void {
    const head = this.owner[order];
    this.recordChange(order, this.unlink(order));
    if (this.size[head] > 0 || this.isActiveTrip(head)) return;
    const anchor = this.owner[head];
    this.recordChange(head, this.unlink(head));
    if (this.size[anchor] === 0) this.recordChange(anchor, this.unlink(anchor));
  }

  removeAll(): void {
    for (let order = 0; order < this.orderCount; order++) if (this.owner[order] !== NO_NODE) this.remove(order);
  }

  move(order: number, predecessor: number): void {
    this.remove(order);
    this.insert(order, predecessor);
  }

  /** Accepts all journaled changes, and clears the journal and `dirtyTrips`. */
  commit(): void {
    const { journal, unsavedNodes, previous } = this;
    for (let offset = 0; offset < this.journalLength; offset += 2) {
      const node = journal[offset];
      unsavedNodes.add(node);
      unsavedNodes.add(previous[node]);
      if (journal[offset + 1] !== NO_NODE && node < this.firstAnchor) unsavedNodes.add(journal[offset + 1]);
    }
    this.journalLength = 0;
    this.committedDistance = this.distance;
    this.dirtyTrips.clear();
  }

  /** Undoes all changes since `commit`. Keeps `dirtyTrips`, so that the caller can refresh their times. */
  rollBack(): void {
    const { journal } = this;
    for (let offset = this.journalLength - 2; offset >= 0; offset -= 2) {
      if (journal[offset + 1] === NO_NODE) this.unlink(journal[offset]);
      else this.link(journal[offset], journal[offset + 1]);
    }
    this.journalLength = 0;
    this.distance = this.committedDistance;
  }

  /** Makes the committed plan the one that `getSavedPlan` returns. */
  save(): void {
    const { unsavedNodes } = this;
    for (let index = 0; index < unsavedNodes.size; index++) {
      const node = unsavedNodes.members[index];
      this.savedNext[node] = this.next[node];
      this.savedOwner[node] = this.owner[node];
    }
    unsavedNodes.clear();
  }

  getSavedPlan(): { tours: Tour[]; unplaced: number[] } {
    const { savedNext, savedOwner } = this;
    const tours: Tour[] = [];
    for (let anchor = this.firstAnchor; anchor < this.nodeCount; anchor++) {
      if (savedOwner[anchor] === NO_NODE) continue;
      const trips: number[][] = [];
      for (let node = savedNext[anchor]; node !== anchor; node = savedNext[node]) {
        if (node < this.orderCount) trips[trips.length - 1].push(node);
        else trips.push([]);
      }
      tours.push({ pool: savedOwner[anchor], trips });
    }
    return { tours, unplaced: range(this.orderCount).filter((order) => savedOwner[order] === NO_NODE) };
  }

  private recordChange(node: number, target: number): void {
    if (this.journalLength === this.journal.length) {
      const grownJournal = new Int32Array(2 * this.journalLength);
      grownJournal.set(this.journal);
      this.journal = grownJournal;
    }
    this.journal[this.journalLength++] = node;
    this.journal[this.journalLength++] = target;
  }

  /** @param target the predecessor of `node` or, if `node` is an anchor, its pool index. */
  private link(node: number, target: number): void {
    if (node >= this.orderCount) {
      this.linkDepot(node, target);
      return;
    }
    const head = target < this.orderCount ? this.owner[target] : target;
    this.owner[node] = head;
    this.size[head]++;
    this.adjustRemainingCapacity(head, -this.demand[node]);
    this.unplacedOrders.delete(node);
    this.dirtyTrips.add(head);
    this.splice(node, target);
  }

  private adjustRemainingCapacity(head: number, delta: number): void {
    const oldCapacity = this.remainingCapacity[head];
    const newCapacity = oldCapacity + delta;
    this.remainingCapacity[head] = newCapacity;
    if (oldCapacity >= 0 && newCapacity >= 0) return;
    this.overloadedTripCount += (newCapacity < 0 ? 1 : 0) - (oldCapacity < 0 ? 1 : 0);
    this.excessLoad =
      this.overloadedTripCount === 0 ? 0 : this.excessLoad + Math.min(0, oldCapacity) - Math.min(0, newCapacity);
  }

  private linkDepot(node: number, target: number): void {
    if (node >= this.firstAnchor) {
      this.freeAnchors.pop();
      this.anchors.add(node);
      this.owner[node] = target;
      this.next[node] = node;
      this.previous[node] = node;
      this.unusedVehicleCount[target]--;
      this.fixedCost += this.pools[target].fixedCost;
      return;
    }
    let anchor = target;
    while (anchor < this.firstAnchor) anchor = this.owner[anchor];
    this.freeHeads.pop();
    this.trips.add(node);
    this.dirtyTrips.add(node);
    this.owner[node] = anchor;
    this.size[anchor]++;
    // Half the checker's tolerance, so that rounding errors in any summation order cannot make the plan invalid.
    this.remainingCapacity[node] = getLoadLimit(this.getPool(anchor).capacity, 5e-11);
    this.splice(node, target);
  }

  private splice(node: number, predecessor: number): void {
    const { next, previous, legDistance, locationIndex, matrix } = this;
    const successor = next[predecessor];
    next[predecessor] = node;
    previous[node] = predecessor;
    next[node] = successor;
    previous[successor] = node;
    const inboundDistance =
      predecessor >= this.firstAnchor ? 0 : matrix.getDistance(locationIndex[predecessor], locationIndex[node]);
    const outboundDistance = matrix.getDistance(locationIndex[node], locationIndex[successor]);
    const delta = inboundDistance + outboundDistance - legDistance[predecessor];
    if (Number.isFinite(delta)) this.distance += delta;
    else this.replaceLegs(1, inboundDistance, outboundDistance, legDistance[predecessor]);
    legDistance[predecessor] = inboundDistance;
    legDistance[node] = outboundDistance;
  }

  /**
   * Replaces the direct leg with the inbound and outbound legs, or the reverse if `sign` is -1. Any may be infinite.
   */
  private replaceLegs(sign: 1 | -1, inboundDistance: number, outboundDistance: number, directDistance: number): void {
    for (const length of [inboundDistance, outboundDistance, -directDistance]) {
      if (Number.isFinite(length)) this.distance += sign * length;
      else this.gapCount += sign * Math.sign(length);
    }
  }

  /** Returns the `target` with which `link` restores `node`. */
  private unlink(node: number): number {
    const { next, previous, legDistance, locationIndex, owner } = this;
    const ownerNode = owner[node];
    owner[node] = NO_NODE;
    if (node < this.orderCount) {
      this.size[ownerNode]--;
      this.adjustRemainingCapacity(ownerNode, this.demand[node]);
      this.unplacedOrders.add(node);
      this.dirtyTrips.add(ownerNode);
    } else if (node < this.firstAnchor) {
      this.size[ownerNode]--;
      this.trips.delete(node);
      this.freeHeads.push(node);
      // Mark an adjacent trip as dirty in place of the removed one, so that the tour is still refreshed.
      const adjacentTrip =
        next[node] < this.firstAnchor
          ? next[node]
          : previous[node] < this.orderCount
            ? owner[previous[node]]
            : previous[node];
      if (adjacentTrip < this.firstAnchor) this.dirtyTrips.add(adjacentTrip);
    } else {
      this.anchors.delete(node);
      this.freeAnchors.push(node);
      this.unusedVehicleCount[ownerNode]++;
      this.fixedCost -= this.pools[ownerNode].fixedCost;
      return ownerNode;
    }
    const predecessor = previous[node];
    const successor = next[node];
    next[predecessor] = successor;
    previous[successor] = predecessor;
    const directDistance =
      predecessor >= this.firstAnchor
        ? 0
        : this.matrix.getDistance(locationIndex[predecessor], locationIndex[successor]);
    const delta = directDistance - legDistance[predecessor] - legDistance[node];
    if (Number.isFinite(delta)) this.distance += delta;
    else this.replaceLegs(-1, legDistance[predecessor], legDistance[node], directDistance);
    legDistance[predecessor] = directDistance;
    return predecessor;
  }
}
