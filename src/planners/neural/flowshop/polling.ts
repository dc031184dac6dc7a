import type { ChoiceBatch } from "../../../graph/choices.js";
import { PartialSolution } from "../contracts.js";
import { softsign } from "../features.js";
import type { FlowshopContext } from "./context.js";

/** The maximum number of ready jobs listed as options for a machine. */
const MAX_OPTIONS = 10;

/**
 * Constructs a schedule by polling, whenever an operation ends, each idle machine that has a ready job. The machine
 * starts a job or skips. Skipping is allowed only while an operation is running, which guarantees another poll.
 */
export class PollingSolution extends PartialSolution {
  /** The machine that is being polled. */
  machine = 0;
  private pollIndex = -1;
  private now = 0;
  private makespan = 0;
  private remainingOperationCount = 0;

  /**
   * @param nextStages for each job, the first stage that it has not started.
   * @param unstartedCounts for each stage, the number of jobs that have not started it.
   */
  private constructor(
    private readonly context: FlowshopContext,
    start: number,
    private readonly pollingOrder: readonly number[],
    private readonly machineFreeTimes: number[],
    private readonly jobReadyTimes: number[],
    private readonly nextStages: number[],
    private readonly unstartedCounts: number[],
  ) {
    super(start);
  }

  static create(context: FlowshopContext, start: number): PollingSolution {
    const { jobCount, machineCount, stageCount } = context.shop;
    const createFilledArray = (length: number, value: number) => new Array<number>(length).fill(value);
    const pollingOrder = context.getPollingOrder(start);
    const solution = new PollingSolution(
      context,
      start,
      pollingOrder,
      createFilledArray(machineCount, 0),
      createFilledArray(jobCount, 0),
      createFilledArray(jobCount, 0),
      createFilledArray(stageCount, jobCount),
    );
    solution.remainingOperationCount = jobCount * stageCount;
    solution.pollNextMachine();
    return solution;
  }

  isReady(job: number, machine: number): boolean {
    return this.nextStages[job] === this.context.shop.stageByMachine[machine] && this.jobReadyTimes[job] <= this.now;
  }

  appendOptions(choices: ChoiceBatch): void {
    const { context, machine, now, machineFreeTimes, jobReadyTimes, nextStages, unstartedCounts } = this;
    const { jobCount, machineCount, stageCount, stageByMachine, stageOffsets, times, minTimes } = context.shop;
    const stage = stageByMachine[machine];
    const isLastStage = stage === stageCount - 1;
    const timeScale = 1 / context.timeUnit;
    const stateOffset = choices.addRow(machine, jobCount, MAX_OPTIONS + 1);
    const { states, features } = choices;
    const stageMachineCount = stageOffsets[stage + 1] - stageOffsets[stage];
    let readyCount = 0;
    let minFutureRegret = Infinity;
    let minReadyRegret = Infinity;

    for (const job of context.rankedJobs[machine]) {
      if (nextStages[job] !== stage) continue;
      const time = times[job * machineCount + machine];
      const regret = time - minTimes[job * stageCount + stage];
      if (jobReadyTimes[job] > now) {
        minFutureRegret = Math.min(minFutureRegret, jobReadyTimes[job] - now + regret);
        continue;
      }
      if (readyCount++ >= MAX_OPTIONS) continue;
      minReadyRegret = Math.min(minReadyRegret, regret);
      const endTime = now + time;
      const tailTime = context.tailTimes[job * stageCount + stage];
      const nextStageDelay = isLastStage
        ? 0
        : this.getEarliestEnd(job, stage + 1, endTime, -1) - endTime - minTimes[job * stageCount + stage + 1];
      const offset = choices.addOption(job);
      features[offset] = 1;
      features[offset + 1] = 0;
      features[offset + 2] = 2 * softsign(time * timeScale) - 1.5;
      features[offset + 3] = softsign(3 * regret * timeScale) - 0.5;
      features[offset + 4] = softsign(
        Math.min(1e3, 2 * (this.getEarliestEnd(job, stage, now, machine) - endTime) * timeScale),
      );
      features[offset + 5] = softsign(2 * nextStageDelay * timeScale) - 0.5;
      features[offset + 6] = isLastStage ? 0 : 2 * softsign(minTimes[job * stageCount + stage + 1] * timeScale) - 1.5;
      features[offset + 7] = isLastStage ? 0 : 2 * softsign((tailTime * timeScale) / (stageCount - 1 - stage)) - 1.5;
      features[offset + 8] = softsign((endTime + tailTime - this.makespan) * timeScale);
      features[offset + 9] = softsign((now - jobReadyTimes[job]) * timeScale * +(stage > 0));
      features[offset + 10] = softsign(
        Math.min(1e3, 2 * (this.getEarliestEnd(job, stage, Infinity, machine) - time) * timeScale),
      );
      features[offset + 11] = 1 / readyCount;
    }

    let nextEndTime = Infinity;
    let idleCount = 0;
    for (let otherMachine = 0; otherMachine < machineCount; otherMachine++) {
      if (machineFreeTimes[otherMachine] > now) nextEndTime = Math.min(nextEndTime, machineFreeTimes[otherMachine]);
      else if (stageByMachine[otherMachine] === stage) idleCount++;
    }
    const scaleTime = (value: number) => softsign(Math.min(1e3, 2 * value * timeScale)) - 1;
    const getBacklog = (stageIndex: number) =>
      (unstartedCounts[stageIndex] - (unstartedCounts[stageIndex - 1] ?? 0)) /
      (stageOffsets[stageIndex + 1] - stageOffsets[stageIndex]);
    states[stateOffset] = 1;
    states[stateOffset + 1] = softsign(unstartedCounts[stage] / stageMachineCount) - 1.5;
    states[stateOffset + 2] = softsign(readyCount / stageMachineCount) - 1;
    states[stateOffset + 3] = (2 * idleCount) / stageMachineCount - 1;
    states[stateOffset + 4] = isLastStage ? 0 : softsign(getBacklog(stage + 1)) - 0.5;
    states[stateOffset + 5] = softsign(now * timeScale * 0.5) - 1.5;
    states[stateOffset + 6] = scaleTime(minFutureRegret);
    states[stateOffset + 7] = softsign((unstartedCounts[stage - 1] ?? 0) / stageMachineCount) - 1;
    if (nextEndTime === Infinity) return;
    const offset = choices.addOption(jobCount);
    features.fill(0, offset, offset + choices.layout.option);
    features[offset] = 1;
    features[offset + 1] = 2;
    features[offset + 2] = scaleTime(nextEndTime - now);
    features[offset + 3] = scaleTime(minFutureRegret);
    features[offset + 4] = scaleTime(minReadyRegret);
  }

  protected applyAction(job: number): void {
    const { machine } = this;
    const { jobCount, machineCount, times } = this.context.shop;
    if (job < jobCount) {
      const endTime = this.now + times[job * machineCount + machine];
      this.machineFreeTimes[machine] = this.jobReadyTimes[job] = endTime;
      this.unstartedCounts[this.nextStages[job]++]--;
      this.remainingOperationCount--;
      this.makespan = Math.max(this.makespan, endTime);
      this.cost = this.makespan / this.context.timeUnit;
    }
    this.pollNextMachine();
  }

  protected cloneState(): PollingSolution {
    const { context, start, pollingOrder, machineFreeTimes, jobReadyTimes, nextStages, unstartedCounts } = this;
    const copy = new PollingSolution(
      context,
      start,
      pollingOrder,
      machineFreeTimes.slice(),
      jobReadyTimes.slice(),
      nextStages.slice(),
      unstartedCounts.slice(),
    );
    copy.machine = this.machine;
    copy.pollIndex = this.pollIndex;
    copy.now = this.now;
    copy.makespan = this.makespan;
    copy.remainingOperationCount = this.remainingOperationCount;
    return copy;
  }

  /**
   * Returns the earliest end time of `job` on a machine of `stage` other than `excludedMachine`, if it is ready at
   * `readyTime`. If `readyTime` is Infinity, returns its minimum processing time on those machines.
   */
  private getEarliestEnd(job: number, stage: number, readyTime: number, excludedMachine: number): number {
    const { machineCount, stageOffsets, times } = this.context.shop;
    let earliestEnd = Infinity;
    for (let machine = stageOffsets[stage]; machine < stageOffsets[stage + 1]; machine++) {
      const startTime = readyTime === Infinity ? 0 : Math.max(readyTime, this.machineFreeTimes[machine]);
      if (machine !== excludedMachine)
        earliestEnd = Math.min(earliestEnd, startTime + times[job * machineCount + machine]);
    }
    return earliestEnd;
  }

  private pollNextMachine(): void {
    const { pollingOrder, machineFreeTimes, context } = this;
    this.isDone = this.remainingOperationCount === 0;
    while (!this.isDone) {
      if (++this.pollIndex === pollingOrder.length) {
        this.pollIndex = 0;
        let nextTime = Infinity;
        for (const time of machineFreeTimes) if (time > this.now && time < nextTime) nextTime = time;
        // If no operation is running, as after zero-duration operations, the machines are polled again at the same
        // time.
        if (nextTime < Infinity) this.now = nextTime;
      }
      this.machine = pollingOrder[this.pollIndex];
      if (
        machineFreeTimes[this.machine] > this.now ||
        this.unstartedCounts[context.shop.stageByMachine[this.machine]] === 0
      )
        continue;
      for (const job of context.rankedJobs[this.machine]) if (this.isReady(job, this.machine)) return;
    }
  }
}
