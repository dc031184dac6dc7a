import type { SiteEvent, Work } from "../core/contracts.js";
import { sum } from "../core/lists.js";
import type { Result } from "../problems/scenario.js";

type DistributiveOmit<Union, Key extends PropertyKey> = Union extends unknown ? Omit<Union, Key> : never;

/** The fields of a result that the simulator computes: kind, cost, schedule or trips, and metrics. */
export type Outcome = DistributiveOmit<
  Result,
  "format" | "name" | "policy" | "decidedBy" | "seed" | "unassigned" | "cancelled" | "timing"
>;

/**
 * Simulates the machines or vehicles: applies actual durations, schedules completion events, and records the outcome.
 */
export interface PlantSimulator<Item extends Work, Dispatch> {
  /** Called once the state has accepted the dispatch. */
  executeDispatch(dispatch: Dispatch): void;
  /** Called once the state has applied the event. */
  onEvent(event: SiteEvent<Item>): void;
  /** Returns a dispatch that remains after the last event: the return of a standing vehicle to the depot. */
  getFinalDispatch(): Dispatch | undefined;
  getOutcome(unservedItems: readonly Work[]): Outcome;
}

/** Accumulates the metrics that both kinds share. */
export class MetricsAccumulator {
  private servedCount = 0;
  private totalFlowTime = 0;
  private totalWaiting = 0;
  private maxWaiting = 0;
  private lateCount = 0;
  private totalLateness = 0;
  private maxLateness = 0;

  /** @param latenessTime the time that is compared with `due`. */
  add({ release, due }: Work, start: number, end: number, latenessTime: number): void {
    this.servedCount++;
    this.totalFlowTime += end - release;
    this.totalWaiting += start - release;
    this.maxWaiting = Math.max(this.maxWaiting, start - release);
    if (latenessTime <= due) return;
    this.lateCount++;
    this.totalLateness += latenessTime - due;
    this.maxLateness = Math.max(this.maxLateness, latenessTime - due);
  }

  getMetrics(unservedItems: readonly Work[], makespan: number, workingTime: number, availableTime: number) {
    const { servedCount, maxWaiting, lateCount, totalLateness, maxLateness } = this;
    const meanFlowTime = this.totalFlowTime / (servedCount || 1);
    const meanWaiting = this.totalWaiting / (servedCount || 1);
    const utilization = availableTime > 0 ? Math.min(1, workingTime / availableTime) : 0;
    return {
      served: servedCount,
      unserved: unservedItems.length,
      unservedWeight: sum(unservedItems, ({ weight }) => weight),
      meanFlowTime,
      meanWaiting,
      maxWaiting,
      late: lateCount,
      totalLateness,
      maxLateness,
      makespan,
      utilisation: utilization,
    };
  }
}
