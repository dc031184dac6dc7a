import PriorityQueue from "fastpriorityqueue";
import { minBy, range, sum } from "../../core/lists.js";
import type { Sequences, Shop } from "./shop.js";

/**
 * Schedules stage by stage: takes the jobs by ready time, with ties in `jobOrder`, and assigns each to the machine that
 * minimizes its start plus `durationWeight` times its duration.
 */
function scheduleByEarliestFinish(
  { machineCount, stageCount, stageOffsets, times }: Shop,
  jobOrder: readonly number[],
): Sequences {
  // A slow machine also delays the following jobs, so the weight grows with the number of jobs per machine.
  const durationWeight = Math.max(2, Math.sqrt((jobOrder.length * stageCount) / machineCount) / 1.5);
  const sequences = range(machineCount).map((): number[] => []);
  const machineReadyTimes = new Float64Array(machineCount);
  const jobReadyTimes = new Float64Array(jobOrder.length);
  for (let stage = 0; stage < stageCount; stage++) {
    for (const job of jobOrder.toSorted((first, second) => jobReadyTimes[first] - jobReadyTimes[second])) {
      let [bestMachine, minEnd] = [0, Infinity];
      for (let machine = stageOffsets[stage]; machine < stageOffsets[stage + 1]; machine++) {
        const time = times[job * machineCount + machine];
        const end = Math.max(machineReadyTimes[machine], jobReadyTimes[job]) + durationWeight * time;
        if (end < minEnd) [bestMachine, minEnd] = [machine, end];
      }
      sequences[bestMachine].push(job);
      jobReadyTimes[job] = machineReadyTimes[bestMachine] =
        Math.max(machineReadyTimes[bestMachine], jobReadyTimes[job]) + times[job * machineCount + bestMachine];
    }
  }
  return sequences;
}

export const FLOWSHOP_RULES = {
  /** Starts the jobs in input order. */
  fifo: (shop: Shop) => scheduleByEarliestFinish(shop, range(shop.jobCount)),
  /** Palmer's slope index: starts the jobs with short early stages and long late stages first. */
  slope(shop: Shop) {
    const { jobCount, stageCount, minTimes } = shop;
    const slopes = range(jobCount).map((job) =>
      sum(range(stageCount), (stage) => (2 * stage + 1 - stageCount) * minTimes[job * stageCount + stage]),
    );
    return scheduleByEarliestFinish(
      shop,
      range(jobCount).sort((first, second) => slopes[second] - slopes[first]),
    );
  },
  /**
   * Shortest processing time: in each stage, starts the pair of a ready job and a free machine with the minimum
   * duration.
   */
  wspt({ jobCount, machineCount, stageCount, stageOffsets, times }: Shop): Sequences {
    const sequences = range(machineCount).map((): number[] => []);
    const jobReadyTimes = new Float64Array(jobCount);
    for (let stage = 0; stage < stageCount; stage++) {
      const stageMachines = range(stageOffsets[stage + 1]).slice(stageOffsets[stage]);
      const machineQueues = stageMachines.map((machine) => ({
        machine,
        readyTime: 0,
        queue: new PriorityQueue<number>(
          (first, second) =>
            (times[first * machineCount + machine] - times[second * machineCount + machine] || first - second) < 0,
        ),
      }));
      const arrivals = range(jobCount)
        .sort((first, second) => jobReadyTimes[first] - jobReadyTimes[second])
        .map((job) => ({ job, time: jobReadyTimes[job] }));
      const isStarted = new Uint8Array(jobCount);
      for (let now = 0, arrivedCount = 0, remainingCount = jobCount; remainingCount > 0;) {
        for (; arrivedCount < jobCount && arrivals[arrivedCount].time <= now; arrivedCount++)
          for (const { machine, queue } of machineQueues)
            if (times[arrivals[arrivedCount].job * machineCount + machine] < Infinity)
              queue.add(arrivals[arrivedCount].job);
        for (const { queue } of machineQueues)
          while (!queue.isEmpty() && isStarted[queue.peek() as number]) queue.poll();
        const getNextDuration = ({ machine, queue }: (typeof machineQueues)[number]) =>
          times[(queue.peek() as number) * machineCount + machine];
        const machineQueue = minBy(
          machineQueues.filter(({ readyTime, queue }) => readyTime <= now && !queue.isEmpty()),
          getNextDuration,
        );
        if (machineQueue === undefined) {
          now = Math.min(
            arrivals[arrivedCount]?.time ?? Infinity,
            ...machineQueues.map(({ readyTime }) => (readyTime > now ? readyTime : Infinity)),
          );
          continue;
        }
        machineQueue.readyTime = now + getNextDuration(machineQueue);
        const job = machineQueue.queue.poll() as number;
        sequences[machineQueue.machine].push(job);
        jobReadyTimes[job] = machineQueue.readyTime;
        isStarted[job] = 1;
        remainingCount--;
      }
    }
    return sequences;
  },
} as const;
