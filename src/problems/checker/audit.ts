// The checker is the only deliberate duplicate in Sortie. It is written from docs/scenarios.md and shares no constraint
// logic with the simulator or the planners, so that it can detect their bugs.

import { z } from "zod";
import { quoteValue } from "../../core/errors.js";
import type { Scenario } from "../scenario.js";
import { findFirstIndex } from "./binary-search.js";
import { type Break, Breaks } from "./breaks.js";

/** One constraint that a result violates. */
export interface Violation {
  /** A short, stable name, such as "capacity" or "window". */
  readonly rule: string;
  /** The location in the result, such as `trips[0].stops[2]`; "" for the result as a whole. */
  readonly path: string;
  /** A description with the ids and values involved. */
  readonly message: string;
}

/** The outcome of `check`. */
export interface Verdict {
  /** Whether `violations` is empty. */
  readonly valid: boolean;
  /** The cost, recomputed from the plan. */
  readonly cost: number;
  /** The number of jobs or orders in the plan. */
  readonly served: number;
  /** The number of entries in the result's `unassigned`. */
  readonly unserved: number;
  /** Every violation that was found. */
  readonly violations: readonly Violation[];
}

/** The fields that a result of any kind may have besides its plan. Keys that the checker does not need are ignored. */
export const claimFields = {
  cost: z.number().optional(),
  unassigned: z.array(z.object({ id: z.string(), reason: z.string().optional() })).default([]),
  cancelled: z.array(z.string()).default([]),
};
type Claims = z.output<z.ZodObject<typeof claimFields>>;

/** Returns whether `value` exceeds `limit` by more than the rounding tolerance. */
export function exceedsLimit(value: number, limit: number): boolean {
  return value - limit > 1e-6 + 1e-14 * Math.abs(limit);
}

/** Returns undefined if `duration` is undefined or has no entry for `machineId`. */
export function getDurationOnMachine(
  duration: number | Record<string, number> | undefined,
  machineId: string,
): number | undefined {
  if (typeof duration !== "object") return duration;
  return Object.hasOwn(duration, machineId) ? duration[machineId] : undefined;
}

export interface CheckOptions {
  /** The name of the result in error messages. */
  readonly source?: string;
  /** The allowed absolute error of a routing result's cost, for formats that round it. */
  readonly costTolerance?: number;
  /** The allowed absolute error of the result's times, for formats that round them. */
  readonly timeTolerance?: number;
  /** Replacements for result paths in violations, such as a table's row numbers. */
  readonly labelsByPath?: ReadonlyMap<string, string>;
}

/** Returns `earliestTime` if `claimedTime` is undefined or within `tolerance` of it, and otherwise `claimedTime`. */
export function resolveClaimedTime(claimedTime: number | undefined, earliestTime: number, tolerance = 0): number {
  return claimedTime === undefined || Math.abs(claimedTime - earliestTime) <= tolerance ? earliestTime : claimedTime;
}

/** Returns the rows by start, then end. A row without a start stays after the previous row of the same resource. */
export function sortRowsByTime<Row>(
  rows: readonly Row[],
  getResourceKey: (row: Row) => string,
  getTimes: (row: Row) => readonly [start?: number, end?: number | null],
): Row[] {
  const lastKeyByResource = new Map<string, readonly [number, number]>();
  const keyedRows = rows.map((row) => {
    const [start, end] = getTimes(row);
    const key =
      start === undefined
        ? (lastKeyByResource.get(getResourceKey(row)) ?? ([-Infinity, 0] as const))
        : ([start, end ?? Infinity] as const);
    lastKeyByResource.set(getResourceKey(row), key);
    return { row, key };
  });
  return keyedRows
    .sort((first, second) => first.key[0] - second.key[0] || first.key[1] - second.key[1] || 0)
    .map(({ row }) => row);
}

/** Collects violations, and checks that each job or order appears exactly once in the result. */
export class Audit {
  private readonly violations: Violation[] = [];
  private readonly pathsById = new Map<string, string>();
  private readonly cancellationTimesById = new Map<string, number>();
  private readonly cancellationTimes: Float64Array;
  private readonly outagesByResource = new Map<string, Break[]>();

  constructor(
    { disruptions }: Pick<Scenario, "disruptions">,
    private readonly ids: ReadonlyMap<string, unknown>,
    private readonly itemLabel: string,
  ) {
    for (const disruption of disruptions) {
      if (disruption.type === "cancel") this.cancellationTimesById.set(disruption.id, disruption.at);
      if (disruption.type !== "down") continue;
      const key = `${"unit" in disruption ? disruption.unit : 0} ${disruption.id}`;
      if (!this.outagesByResource.has(key)) this.outagesByResource.set(key, []);
      this.outagesByResource.get(key)?.push([disruption.at, disruption.until ?? Infinity]);
    }
    this.cancellationTimes = Float64Array.from(this.cancellationTimesById.values()).sort();
  }

  report(rule: string, path: string, message: string): void {
    this.violations.push({ rule, path, message });
  }

  /** Returns the union of the resource's outages and `plannedBreaks`. */
  getBreaks(id: string, unit: number, plannedBreaks: readonly Break[] = []): Breaks {
    return new Breaks([...plannedBreaks, ...(this.outagesByResource.get(`${unit} ${id}`) ?? [])]);
  }

  /**
   * Records that `id` appears at `path`, and reports it if unknown or repeated. Returns whether the scenario has it.
   */
  recordId(id: string, path: string): boolean {
    const previousPath = this.pathsById.get(id);
    if (!this.ids.has(id)) this.report("unknown", path, `the scenario has no ${this.itemLabel} ${quoteValue(id)}`);
    else if (previousPath !== undefined)
      this.report("duplicate", path, `${this.itemLabel} ${quoteValue(id)} is already at ${previousPath}`);
    else this.pathsById.set(id, path);
    return this.ids.has(id);
  }

  hasCancellationBetween(from: number, until: number): boolean {
    const times = this.cancellationTimes;
    const index = findFirstIndex(times.length, (candidate) => times[candidate] >= from);
    return index < times.length && times[index] <= until;
  }

  checkNotCancelled(id: string, time: number, path: string): void {
    const cancellationTime = this.cancellationTimesById.get(id);
    if (cancellationTime !== undefined && cancellationTime <= time)
      this.report(
        "cancelled",
        path,
        `${this.itemLabel} ${quoteValue(id)} was cancelled at ${cancellationTime}, before its start at ${time}`,
      );
  }

  /**
   * Checks the result's `unassigned`, `cancelled` and `cost`. Call it once, after recording the ids of the plan.
   * @param tolerance the allowed absolute error of the claimed cost, for formats that round it.
   */
  createVerdict(result: Claims, cost: number, tolerance = 0): Verdict {
    const servedCount = this.pathsById.size;
    for (const [index, { id }] of result.unassigned.entries()) this.recordId(id, `unassigned[${index}]`);
    for (const [index, id] of result.cancelled.entries()) {
      if (this.recordId(id, `cancelled[${index}]`) && !this.cancellationTimesById.has(id)) {
        this.report(
          "cancelled",
          `cancelled[${index}]`,
          `the scenario does not cancel ${this.itemLabel} ${quoteValue(id)}`,
        );
      }
    }
    for (const id of this.ids.keys()) {
      if (!this.pathsById.has(id))
        this.report("missing", "", `${this.itemLabel} ${quoteValue(id)} is not planned, cancelled or unassigned`);
    }
    if (result.cost !== undefined && !(Math.abs(result.cost - cost) <= tolerance + 1e-6 + 1e-9 * Math.abs(cost))) {
      this.report("cost", "cost", `is ${result.cost}, but the plan costs ${cost}`);
    }
    return {
      valid: this.violations.length === 0,
      cost,
      served: servedCount,
      unserved: result.unassigned.length,
      violations: this.violations,
    };
  }
}
