import { getClockMs } from "../core/budget.js";
import type { Timing } from "../problems/common-schema.js";

/**
 * Reading the clock costs as much as a rule's decision. After `minDecisionCount` decisions with a mean below
 * `maxMeanMs`, only one in `stride` is timed.
 */
const SAMPLING = { minDecisionCount: 1000, maxMeanMs: 0.02, stride: 16 };

export class DecisionTimer {
  private readonly runStartMs = getClockMs();
  private readonly samplesMs: number[] = [];
  private decisionCount = 0;
  private coveredCount = 0;
  private sumMs = 0;
  private startMs = Number.NaN;

  constructor(private readonly isRule: boolean) {}

  start(): void {
    if (++this.decisionCount > this.coveredCount) this.startMs = getClockMs();
  }

  stop(): void {
    if (this.decisionCount <= this.coveredCount) return;
    const elapsedMs = getClockMs() - this.startMs;
    const isFast =
      this.isRule &&
      this.coveredCount >= SAMPLING.minDecisionCount &&
      this.sumMs + elapsedMs < SAMPLING.maxMeanMs * this.coveredCount;
    const stride = isFast ? SAMPLING.stride : 1;
    this.samplesMs.push(elapsedMs);
    this.coveredCount += stride;
    this.sumMs += elapsedMs * stride;
  }

  getTiming(): Timing {
    const sortedMs = Float64Array.from(this.samplesMs).sort();
    return {
      decisions: this.decisionCount,
      meanMs: this.sumMs / (this.coveredCount || 1),
      p99Ms: sortedMs[Math.ceil(0.99 * sortedMs.length) - 1] ?? 0,
      maxMs: sortedMs.at(-1) ?? 0,
      totalMs: getClockMs() - this.runStartMs,
    };
  }
}
