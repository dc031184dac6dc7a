import type { Rounding } from "./schema.js";
import { getLegDuration, type Location, type Travel } from "./travel.js";

/** The distance that an intermediate stop can save, because each leg is rounded separately. */
const ROUNDING_GAIN: Record<Rounding, number> = { none: 0, up: 0, nearest: 1, "tenth-down": 0.1 };

/**
 * Lower bounds on driving time over any sequence of stops. A matrix need not satisfy the triangle inequality, so its
 * bounds are shortest paths through all its places, computed at first use.
 */
export class TravelBounds {
  /** Whether a route through other stops can be faster than the direct leg. */
  readonly allowsShortcuts: boolean;
  private outboundDurations?: Float64Array;
  private inboundDurations?: Float64Array;

  constructor(
    private readonly travel: Travel,
    private readonly depot: Location,
  ) {
    this.allowsShortcuts = travel.metric === "matrix" || ROUNDING_GAIN[travel.rounding] > 0;
  }

  /** Returns a lower bound on the driving time from `from` to `to`; Infinity only if no route exists. */
  getMinDuration(from: Location, to: Location): number {
    const { travel, depot } = this;
    if (travel.metric !== "matrix")
      return Math.max(0, getLegDuration(travel, from, to) - ROUNDING_GAIN[travel.rounding] / travel.speed);
    this.outboundDurations ??= computeShortestDurations(travel, depot.place, "outbound");
    this.inboundDurations ??= computeShortestDurations(travel, depot.place, "inbound");
    const { outboundDurations, inboundDurations } = this;
    if (from.place === depot.place) return outboundDurations[to.place];
    if (to.place === depot.place) return inboundDurations[from.place];
    // Shortest paths satisfy the triangle inequality. Infinity - Infinity is NaN, which gives no bound.
    return Math.max(
      0,
      outboundDurations[to.place] - outboundDurations[from.place] || 0,
      inboundDurations[from.place] - inboundDurations[to.place] || 0,
    );
  }
}

/**
 * Runs Dijkstra's algorithm on the dense matrix. Each path has at least one leg, so the diagonal is not assumed to be
 * 0.
 */
function computeShortestDurations(travel: Travel, depotPlace: number, direction: "outbound" | "inbound"): Float64Array {
  const { placeCount } = travel;
  const table = travel.durations ?? travel.distances;
  const divisor = travel.durations ? 1 : travel.speed;
  const [sourceStride, targetStride] = direction === "outbound" ? [placeCount, 1] : [1, placeCount];
  const minDurations = new Float64Array(placeCount).fill(Infinity);
  const isSettled = new Uint8Array(placeCount);
  for (let source = depotPlace, elapsed = 0; elapsed < Infinity;) {
    let nextPlace = 0;
    let nextElapsed = Infinity;
    for (let target = 0; target < placeCount; target++) {
      if (isSettled[target]) continue;
      const duration = elapsed + table[source * sourceStride + target * targetStride] / divisor;
      if (duration < minDurations[target]) minDurations[target] = duration;
      if (minDurations[target] < nextElapsed) {
        nextPlace = target;
        nextElapsed = minDurations[target];
      }
    }
    isSettled[nextPlace] = 1;
    source = nextPlace;
    elapsed = nextElapsed;
  }
  return minDurations;
}
