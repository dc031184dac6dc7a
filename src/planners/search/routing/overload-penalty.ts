import { sum } from "../../../core/lists.js";
import { getLoadLimit } from "../../../problems/routing/site.js";
import { type CoolingSegment, isResumedLater } from "../engine.js";
import type { RoutingProblem } from "./problem.js";
import type { Tours } from "./tours.js";

/** With fewer distinct demands, full trips can be repacked well enough without overload. */
const MIN_DISTINCT_DEMANDS = 16;
/** A shorter cooling schedule might not return to a feasible plan. */
const MIN_WORK_UNITS_PER_ORDER = 400;
/** In typical leg costs per mean order demand. */
const INITIAL_PENALTY = 10;
/** The target fraction of overloaded trips at cooling progress 0. The target then decreases linearly. */
const INITIAL_OVERLOADED_SHARE = 0.25;
const MIN_OVERLOADED_TRIPS = 0.7;
const ADAPTATION_RATE = 1e-4;
/**
 * From these fractions of the cooling schedule, and of a segment that is resumed later, a multiplier increases the
 * penalty to force the plan back within capacity.
 */
const COOLING_RAMP_START = 0.6;
export const SEGMENT_RAMP_START = 0.8;
const BASE_GROWTH_RATE = 0.7;
const OVERLOAD_GROWTH_RATE = 6;

/**
 * Returns whether the search may exceed capacities temporarily. It may not if the total demand exceeds the fleet's
 * capacity, since an overloaded plan could then never become feasible.
 */
export function canOverload(
  { orders, pools }: RoutingProblem,
  { demand }: Tours,
  { workUnitsPerItem }: CoolingSegment,
): boolean {
  if (workUnitsPerItem < MIN_WORK_UNITS_PER_ORDER || new Set(demand).size < MIN_DISTINCT_DEMANDS) return false;
  const fleetCapacity = sum(
    pools,
    (pool) => pool.count * (pool.remainingTripCount + (pool.activeTrip ? 1 : 0)) * pool.capacity || 0,
  );
  return sum(orders, (order) => order.demand) <= getLoadLimit(fleetCapacity);
}

/** An adaptive penalty per unit of load above capacity. Temporary overload lets the search repack full trips. */
export class OverloadPenalty {
  private multiplier = 1;
  private rampProgress = 0;
  private readonly initialPenalty: number;
  basePenalty: number;

  /** @param basePenalty the final `basePenalty` of an earlier search, if any. */
  constructor(
    private readonly tours: Tours,
    typicalLegCost: number,
    basePenalty: number | undefined,
  ) {
    this.initialPenalty =
      (INITIAL_PENALTY * typicalLegCost * tours.orderCount) / tours.demand.reduce((total, demand) => total + demand);
    this.basePenalty = basePenalty ?? this.initialPenalty;
  }

  get value(): number {
    return this.basePenalty * this.multiplier;
  }

  /** @param meanOverloadedCount the mean number of overloaded trips over the last `workUnits` steps. */
  adjust(segment: CoolingSegment, progress: number, workUnits: number, meanOverloadedCount: number): void {
    const { from, to } = segment;
    const isResumed = isResumedLater(segment);
    const rampProgress = Math.max(
      0,
      (progress - COOLING_RAMP_START) / (1 - COOLING_RAMP_START),
      isResumed ? ((progress - from) / (to - from) - SEGMENT_RAMP_START) / (1 - SEGMENT_RAMP_START) : 0,
    );
    const targetShare = isResumed ? 0 : INITIAL_OVERLOADED_SHARE * (1 - progress / COOLING_RAMP_START);
    const targetCount = Math.max(MIN_OVERLOADED_TRIPS, targetShare * this.tours.trips.size);
    if (rampProgress === 0) {
      const adjustedPenalty =
        this.basePenalty * Math.exp(ADAPTATION_RATE * workUnits * Math.min(2, meanOverloadedCount / targetCount - 1));
      this.basePenalty = Math.max(this.initialPenalty * 1e-3, Math.min(this.initialPenalty * 1e3, adjustedPenalty));
    }
    const rampStep = rampProgress - this.rampProgress;
    this.rampProgress = rampProgress;
    const excess = Math.max(0, Math.min(2, meanOverloadedCount / MIN_OVERLOADED_TRIPS - 1));
    this.multiplier *= Math.exp(rampStep * (BASE_GROWTH_RATE + OVERLOAD_GROWTH_RATE * excess));
  }
}
