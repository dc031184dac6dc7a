import { performance } from "node:perf_hooks";

/** The computation limit of a policy or planner: counted `work`, which is reproducible, or wall-clock time. */
export interface BudgetLimit {
  /** Limit in work units. If set, `timeMs` is ignored and the result does not depend on the machine's speed. */
  readonly work?: number;
  /** Wall-clock limit in milliseconds. */
  readonly timeMs?: number;
}

const { timeOrigin } = performance;

/** Returns the time in milliseconds on a monotonic clock that all threads share. */
export function getClockMs(): number {
  return timeOrigin + performance.now();
}

/** The remaining part of a `BudgetLimit`: either work units or a deadline. */
export class Budget {
  constructor(
    /** Remaining work units. Infinity if the budget has a deadline. */
    public work: number,
    /** Deadline on the clock `performance.timeOrigin + performance.now()`. Infinity if the budget is counted. */
    readonly deadlineMs: number,
    private readonly parent?: Budget,
  ) {}

  /** Returns a counted budget if the limit has `work`, otherwise one whose deadline is `startMs + timeMs`. */
  static fromLimit({ work: workUnits, timeMs = 0 }: BudgetLimit, startMs = getClockMs()): Budget {
    return workUnits === undefined ? new Budget(Infinity, startMs + timeMs) : new Budget(workUnits, Infinity);
  }

  /** Whether the limit is in work units, with no deadline. */
  get counted(): boolean {
    return this.deadlineMs === Infinity;
  }

  /** Milliseconds until the deadline: negative after it, and Infinity if the budget is counted. */
  get remainingMs(): number {
    return this.deadlineMs - getClockMs();
  }

  /** Whether the deadline has passed. Always false for a counted budget. */
  get overdue(): boolean {
    return !this.counted && this.remainingMs <= 0;
  }

  /** Whether no work units remain or the deadline has passed. */
  get exhausted(): boolean {
    return this.work <= 0 || this.overdue;
  }

  /** Subtracts `workUnits` from this budget and its ancestors. */
  spend(workUnits: number): void {
    this.work -= workUnits;
    this.parent?.spend(workUnits);
  }

  /** Returns a child budget with `fraction` of the remaining work or time. Its `spend` also charges this budget. */
  share(fraction: number): Budget {
    if (this.counted) return new Budget(Math.ceil(this.work * fraction), Infinity, this);
    return new Budget(Infinity, this.deadlineMs - this.remainingMs * (1 - fraction), this);
  }
}
