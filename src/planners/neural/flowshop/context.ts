import { mean, range } from "../../../core/lists.js";
import type { Shop } from "../../../problems/flowshop/shop.js";

/** The data shared by all augmentations and solutions of a flow shop. */
export class FlowshopContext {
  /** The mean of `shop.minTimes`. All time features are in this unit. */
  readonly timeUnit: number;
  /** For each machine, the jobs that it can process, by ascending regret relative to the stage's fastest machine. */
  readonly rankedJobs: readonly (readonly number[])[];
  /** At `job * stageCount + stage`, the sum of the job's minimum processing times in all later stages. */
  readonly tailTimes: Float64Array;
  private readonly pollingOrdersByStart = new Map<number, readonly number[]>();

  constructor(readonly shop: Shop) {
    const { jobCount, machineCount, stageCount, stageByMachine, times, minTimes } = shop;
    this.timeUnit = mean([...minTimes], (time) => time) || 1;
    this.rankedJobs = range(machineCount).map((machine) => {
      const getRegret = (job: number) =>
        1.1 * times[job * machineCount + machine] - minTimes[job * stageCount + stageByMachine[machine]];
      return range(jobCount)
        .filter((job) => getRegret(job) < Infinity)
        .sort((first, second) => getRegret(first) - getRegret(second));
    });
    this.tailTimes = new Float64Array(minTimes.length);
    for (let index = minTimes.length - 1; index > 0; index--)
      if (index % stageCount > 0) this.tailTimes[index - 1] = this.tailTimes[index] + minTimes[index];
  }

  /** Returns all machines, ordered by stage. `start` is a Lehmer code for the permutation within each stage. */
  getPollingOrder(start: number): readonly number[] {
    const { stageOffsets, stageCount } = this.shop;
    const order =
      this.pollingOrdersByStart.get(start) ??
      range(stageCount).flatMap((stage) => {
        const remainingMachines = range(stageOffsets[stage + 1]).slice(stageOffsets[stage]);
        let digits = Math.max(0, start);
        return range(remainingMachines.length).map(() => {
          const digit = digits % remainingMachines.length;
          digits = Math.floor(digits / remainingMachines.length);
          return remainingMachines.splice(digit, 1)[0];
        });
      });
    this.pollingOrdersByStart.set(start, order);
    return order;
  }
}
