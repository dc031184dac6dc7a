/**
 * Maintains the total of `RoutingProblem.dispatchPenalties`. A negative penalty is charged, negated, on trips without a
 * departure deadline instead, so that no insertion lowers the cost and a recreate can stop at its cost bound.
 */
export class DispatchPenalties {
  cost = 0;
  /** Per order, or summed per trip: the penalty if the trip has a departure deadline, and if it has none. */
  private readonly penaltyWithDeadline: Float64Array;
  private readonly penaltyWithoutDeadline: Float64Array;
  private readonly appliedPenalty: Float64Array;

  /** @param departBy the departure deadline of each order and each trip, shared with `Timetable`, which updates it. */
  constructor(
    penalties: readonly number[],
    private readonly departBy: Float64Array,
  ) {
    this.penaltyWithDeadline = departBy.map((_, node) => Math.max(0, penalties[node] ?? 0));
    this.penaltyWithoutDeadline = departBy.map((_, node) => Math.max(0, -(penalties[node] ?? 0)));
    this.appliedPenalty = new Float64Array(departBy.length);
  }

  getNewTripPenalty(order: number): number {
    return this.departBy[order] < Infinity ? this.penaltyWithDeadline[order] : this.penaltyWithoutDeadline[order];
  }

  getInsertionPenalty(order: number, head: number): number {
    const sums =
      Math.min(this.departBy[order], this.departBy[head]) < Infinity
        ? this.penaltyWithDeadline
        : this.penaltyWithoutDeadline;
    return sums[head] + sums[order] - this.appliedPenalty[head];
  }

  add(order: number, head: number): void {
    const delta = this.getInsertionPenalty(order, head);
    this.cost += delta;
    this.appliedPenalty[head] += delta;
    this.penaltyWithDeadline[head] += this.penaltyWithDeadline[order];
    this.penaltyWithoutDeadline[head] += this.penaltyWithoutDeadline[order];
  }

  clear(head: number): void {
    this.cost -= this.appliedPenalty[head];
    this.appliedPenalty[head] = 0;
    this.penaltyWithDeadline[head] = 0;
    this.penaltyWithoutDeadline[head] = 0;
  }
}
