import type { Budget } from "../../../core/budget.js";
import {
  getLegDistance,
  getLegDuration,
  type Location,
  roundDistance,
  type Travel,
} from "../../../problems/routing/travel.js";
import type { RoutingProblem } from "./problem.js";

/** With more locations, the matrix no longer fits in the CPU caches, and eventually not in memory. */
const MAX_CACHED_LOCATIONS = { euclidean: 600, haversine: 2500, matrix: 1500 };
const ENTRIES_PER_MS = 20_000;
/** The maximum amount by which two rounded legs can be shorter than the rounded direct leg. */
const MAX_ROUNDING_GAIN = { none: 0, up: 0, nearest: 1, "tenth-down": 0.1 };

/** Distances and durations by location index: the orders, then the depot, then the location of each `activeTrip`. */
export class TravelMatrix {
  readonly depot: number;
  readonly isSymmetric: boolean;
  /** Whether some pairs of locations are unreachable, with infinite distance. */
  readonly hasGaps: boolean;
  /**
   * Whether the triangle inequality may be violated: an intermediate stop may then make a trip shorter, faster or
   * feasible, and removing a stop may make it infeasible.
   */
  readonly hasShortcuts: boolean;
  private readonly locationCount: number;
  private readonly travel: Travel;
  private readonly locations: readonly Location[];
  private readonly delays: readonly number[];
  private readonly isPlanar: boolean;
  /** Interleaved x and y. */
  private readonly coordinates: Float64Array;
  private readonly isCached: boolean;
  private readonly distances: Float64Array;
  private readonly durations: Float64Array;

  constructor({ travel, depot, orders, pools, delays }: RoutingProblem, isTimed: boolean, budget: Budget) {
    this.travel = travel;
    this.depot = orders.length;
    this.isSymmetric = travel.isSymmetric;
    this.hasGaps = travel.hasUnreachablePairs;
    this.hasShortcuts =
      travel.metric === "matrix" ||
      (isTimed && orders.some(({ service }) => service * travel.speed < MAX_ROUNDING_GAIN[travel.rounding]));
    this.locations = [...orders, depot, ...pools.flatMap(({ activeTrip }) => activeTrip?.location ?? [])];
    this.locationCount = this.locations.length;
    this.delays = delays ?? [];
    this.isPlanar = travel.metric === "euclidean";
    this.coordinates = new Float64Array(2 * this.locationCount);
    for (const [index, { x, y }] of this.locations.entries()) {
      this.coordinates[2 * index] = x;
      this.coordinates[2 * index + 1] = y;
    }

    const entryCount = this.locationCount ** 2;
    this.isCached =
      this.locationCount <= MAX_CACHED_LOCATIONS[travel.metric] &&
      entryCount < Math.max(2500, ENTRIES_PER_MS * budget.remainingMs * 0.3);
    this.distances = new Float64Array(this.isCached ? entryCount : 0);
    const isTableShared = !isTimed || (travel.durations === undefined && travel.speed === 1 && delays === undefined);
    this.durations = isTableShared ? this.distances : new Float64Array(this.distances.length);
    for (let from = 0; from < this.locationCount && this.isCached; from++) this.fillRow(from, isTableShared);
  }

  getDistance(from: number, to: number): number {
    return this.isCached ? this.distances[from * this.locationCount + to] : this.computeDistance(from, to);
  }

  getDuration(from: number, to: number): number {
    return this.isCached ? this.durations[from * this.locationCount + to] : this.computeDuration(from, to);
  }

  private fillRow(from: number, isTableShared: boolean): void {
    const { locationCount, distances, durations } = this;
    for (let to = 0; to < locationCount; to++) distances[from * locationCount + to] = this.computeDistance(from, to);
    for (let to = 0; to < locationCount && !isTableShared; to++)
      durations[from * locationCount + to] = this.computeDuration(from, to);
  }

  private computeDistance(from: number, to: number): number {
    if (!this.isPlanar) return from === to ? 0 : getLegDistance(this.travel, this.locations[from], this.locations[to]);
    const { coordinates } = this;
    const deltaX = coordinates[2 * from] - coordinates[2 * to];
    const deltaY = coordinates[2 * from + 1] - coordinates[2 * to + 1];
    return roundDistance(Math.sqrt(deltaX * deltaX + deltaY * deltaY), this.travel.rounding);
  }

  private computeDuration(from: number, to: number): number {
    if (from === to) return 0;
    const travelTime = this.isPlanar
      ? this.computeDistance(from, to) / this.travel.speed
      : getLegDuration(this.travel, this.locations[from], this.locations[to]);
    return to < this.delays.length ? travelTime + this.delays[to] : travelTime;
  }
}
