import type { Forecast } from "../../core/contracts.js";
import { mean, TopK } from "../../core/lists.js";
import { getFinishTime, getResumeTime } from "../../core/pauses.js";
import { getJobDuration, type Job, NO_FAMILY } from "./site.js";
import type { Machine, MachinesState } from "./state.js";

/** The default parameters of the rollout rule, all dimensionless. `sortie train` uses them as initial values. */
export const MACHINES_RULE_PARAMETERS = {
  /** Cost terms for selecting a job's machine, relative to the job's setup time times its weight. */
  waitWeight: 1,
  waitExternality: 0.29,
  queuePrice: 1.4,
  scarcityPrice: 0.15,
  familyWaitWeight: 0.2,
  bestMachineLoss: 3.4,
  secondMachineLoss: 1.3,
  durationLossScale: 0.45,
  changeoverLossScale: 0.36,
  expectedSetupDiscount: 0.12,
  squaredWaitWeight: 0.019,
  queueLossWeight: 1.1,
  firstSetupPenalty: 0.019,
  changeoverPenalty: 0.024,
  expectedFamilyBonus: 0.072,
  waitingFamilyBonus: 0.019,
  /** Priority terms for selecting the next job, relative to the job's duration. */
  priorityWaitWeight: 0.68,
  prioritySetupWeight: 1.3,
  backlogSetupWeight: 0.031,
  backlogDecay: 0.08,
  batchFactor: 0.17,
  longQueueBatchFactor: 0.8,
  batchDecay: 0.18,
  regretWeight: 2.2,
  /**
   * In mean durations: the span over which arrivals are counted, and the span before `closes` over which they decay to
   * 0.
   */
  arrivalSpan: 0.16,
  closingSpan: 0.87,
};
export type MachinesRuleParameters = typeof MACHINES_RULE_PARAMETERS;

/** The maximum of waiting jobs times machines for which the rule is used, since each of its steps scans every pair. */
export const MAX_ROLLOUT_RULE_PAIRS = 2048;
const MAX_EXPECTED_FAMILIES = 8;
/** Above this queue length, only each family's highest-priority jobs are candidates: as many as there are machines. */
const MAX_UNPRUNED_QUEUE_LENGTH = 16;
/** Above this machine count, `expectedSetupDiscount` decays quadratically. */
const MAX_UNSCALED_MACHINES = 10;
/** The delay of a family with no available machine, in mean durations. */
const MAX_DELAY_FACTOR = 4;

/** The mean duration and weight of waiting and expected jobs, and the expected families. */
export interface DemandForecast {
  readonly duration: number;
  readonly weight: number;
  /** For the most frequent families: the probability of an arrival within `arrivalSpan` mean durations. */
  readonly families: readonly { readonly family: number; readonly probability: number }[];
}

export function computeDemandForecast(
  { now, waiting }: MachinesState,
  forecast: Forecast<Job>,
  ruleParameters: MachinesRuleParameters,
): DemandForecast {
  const expectedJobs = forecast.typical(now).filter(({ duration }) => duration < Infinity);
  const jobs = [...expectedJobs, ...waiting.slice(0, 128)];
  const duration = mean(jobs, (job) => job.duration) || 1;
  const arrivalsPerExample =
    (ruleParameters.arrivalSpan * forecast.expected(now, now + 4 * duration)) / 4 / expectedJobs.length;
  const countsByFamily = new Map<number, number>();
  for (const { family } of expectedJobs) countsByFamily.set(family, (countsByFamily.get(family) ?? 0) + 1);
  const families = [...countsByFamily]
    .sort(([, first], [, second]) => second - first)
    .slice(0, MAX_EXPECTED_FAMILIES)
    .map(([family, count]) => ({ family, probability: 1 - Math.exp(-arrivalsPerExample * count) }));
  return { duration, weight: mean(jobs, (job) => job.weight) || 1, families };
}

/**
 * A lookahead rule for weighted flow time. It tentatively assigns the waiting jobs one by one to free and busy
 * machines, until one is assigned to a free machine. A machine has an opportunity cost if it is the best one for a
 * waiting or expected family, so rare setups are preserved and a job may wait for a better machine.
 */
export class RolloutRule {
  /**
   * The output of `selectAssignment`. `job` is undefined if every job should wait for a busy machine or fits no free
   * one.
   */
  job: Job | undefined;
  machineIndex = 0;

  /** By machine: the time until it is free and its family, after the tentative assignments so far. */
  private readonly waitTimes: Float64Array;
  private readonly machineFamilies: Int32Array;
  /** By machine: the cost to the expected and the waiting jobs of occupying it. */
  private readonly opportunityCosts: Float64Array;
  /** By machine: the weighted setup time of the expected jobs. The higher it is, the less a changeover costs. */
  private readonly expectedSetups: Float64Array;
  /** The waiting and expected families. Only the first `groupCount` entries are in use. */
  private readonly groups: FamilyGroup[] = [];
  private groupCount = 0;
  private readonly candidates: Job[] = [];
  private readonly candidateGroups: FamilyGroup[] = [];

  constructor(
    private state: MachinesState,
    private readonly parameters: MachinesRuleParameters,
  ) {
    this.waitTimes = new Float64Array(state.machines.length);
    this.machineFamilies = new Int32Array(state.machines.length);
    this.opportunityCosts = new Float64Array(state.machines.length);
    this.expectedSetups = new Float64Array(state.machines.length);
  }

  /** Selects the next assignment, and stores it in `job` and `machineIndex`. */
  selectAssignment(state: MachinesState, demand: DemandForecast): void {
    this.state = state;
    const { waitTimes, machineFamilies, candidates, candidateGroups } = this;
    const { now, waiting, machines } = state;
    let freeCount = 0;
    for (const machine of machines) {
      const isFree = state.isFree(machine);
      if (isFree) freeCount++;
      waitTimes[machine.index] = isFree ? 0 : Math.max(state.getReadyTime(machine) - now, 1e-9 * demand.duration);
      machineFamilies[machine.index] = machine.family;
    }
    const horizonFraction = Math.min(
      1,
      Math.max(0, state.site.closes - now) / (this.parameters.closingSpan * demand.duration),
    );
    this.groupCount = 0;
    for (const { family, probability } of demand.families)
      this.getOrCreateGroup(family).expectedWeight = horizonFraction * probability * demand.weight;
    for (
      let candidateCount = this.collectCandidates(), queueLength = waiting.length;
      candidateCount > 0;
      candidateCount--, queueLength--
    ) {
      this.computeOpportunityCosts(demand);
      const candidateIndex = this.selectCandidate(
        candidateCount,
        queueLength,
        freeCount,
        demand.families.length > 0 ? horizonFraction : 0,
        demand,
      );
      if (candidateIndex < 0) break;
      const { machineIndex } = this;
      const job = candidates[candidateIndex];
      this.job = job;
      if (waitTimes[machineIndex] === 0) return;
      waitTimes[machineIndex] +=
        candidateGroups[candidateIndex].setups[machineIndex] + getJobDuration(job, machineIndex);
      candidateGroups[candidateIndex].updateTotals(job, -1);
      candidates[candidateIndex] = candidates[candidateCount - 1];
      candidateGroups[candidateIndex] = candidateGroups[candidateCount - 1];
      if (job.family === NO_FAMILY || job.family === machineFamilies[machineIndex]) continue;
      machineFamilies[machineIndex] = job.family;
      for (let index = 0; index < this.groupCount; index++) {
        const group = this.groups[index];
        group.setups[machineIndex] = state.site.getSetupTime(machineIndex, job.family, group.family);
      }
    }
    this.job = undefined;
  }

  /** Fills `candidates` and `candidateGroups`, adds the candidates to their groups' totals, and returns their count. */
  private collectCandidates(): number {
    const { candidates, candidateGroups, groups } = this;
    const { waiting } = this.state;
    let candidateCount = 0;
    for (let jobIndex = 0; jobIndex < waiting.length; jobIndex++) {
      const job = waiting[jobIndex];
      const group = this.getOrCreateGroup(job.family);
      if (waiting.length > MAX_UNPRUNED_QUEUE_LENGTH && job.durations === undefined)
        group.topJobs.insert(jobIndex, job.duration / job.weight || 0);
      else {
        candidates[candidateCount] = job;
        candidateGroups[candidateCount++] = group;
      }
    }
    for (let index = 0; index < this.groupCount; index++) {
      const { items, size } = groups[index].topJobs;
      for (let rank = 0; rank < size; rank++) {
        candidates[candidateCount] = waiting[items[rank]];
        candidateGroups[candidateCount++] = groups[index];
      }
    }
    for (let candidateIndex = 0; candidateIndex < candidateCount; candidateIndex++)
      candidateGroups[candidateIndex].updateTotals(candidates[candidateIndex], 1);
    return candidateCount;
  }

  private getOrCreateGroup(family: number): FamilyGroup {
    const { groups, machineFamilies } = this;
    for (let index = 0; index < this.groupCount; index++) if (groups[index].family === family) return groups[index];
    groups[this.groupCount] ??= new FamilyGroup(machineFamilies.length);
    const group = groups[this.groupCount++];
    group.reset(family);
    for (let machineIndex = 0; machineIndex < machineFamilies.length; machineIndex++)
      group.setups[machineIndex] = this.state.site.getSetupTime(machineIndex, machineFamilies[machineIndex], family);
    return group;
  }

  /** Finds the machines on which each family could start earliest, and charges them the family's delay without them. */
  private computeOpportunityCosts(demand: DemandForecast): void {
    const { waitTimes, opportunityCosts, expectedSetups, parameters } = this;
    for (let machineIndex = 0; machineIndex < opportunityCosts.length; machineIndex++) {
      opportunityCosts[machineIndex] = 0;
      expectedSetups[machineIndex] = 0;
    }
    for (let index = 0; index < this.groupCount; index++) {
      const group = this.groups[index];
      let minDelay = MAX_DELAY_FACTOR * demand.duration;
      let secondDelay = minDelay;
      let thirdDelay = minDelay;
      let bestMachine = 0;
      let secondMachine = 0;
      for (let machineIndex = 0; machineIndex < waitTimes.length; machineIndex++) {
        const delay = parameters.familyWaitWeight * waitTimes[machineIndex] + group.setups[machineIndex];
        expectedSetups[machineIndex] += group.expectedWeight * group.setups[machineIndex];
        if (!(delay < thirdDelay)) continue;
        thirdDelay = Math.max(secondDelay, delay);
        if (delay >= secondDelay) continue;
        secondDelay = Math.max(minDelay, delay);
        secondMachine = delay < minDelay ? bestMachine : machineIndex;
        if (delay >= minDelay) continue;
        minDelay = delay;
        bestMachine = machineIndex;
      }
      group.bestMachine = bestMachine;
      group.secondDelay = secondDelay;
      group.waitingJobsLoss = parameters.queueLossWeight * group.weight * (secondDelay - minDelay);
      const sharedLoss = parameters.secondMachineLoss * group.expectedWeight * (thirdDelay - secondDelay);
      opportunityCosts[bestMachine] +=
        parameters.bestMachineLoss * group.expectedWeight * (secondDelay - minDelay) +
        sharedLoss +
        group.waitingJobsLoss;
      opportunityCosts[secondMachine] += sharedLoss;
    }
  }

  /** Returns the index of the candidate to assign next, or -1. Sets `machineIndex` to its machine. */
  private selectCandidate(
    candidateCount: number,
    queueLength: number,
    freeCount: number,
    horizonFraction: number,
    { duration: meanDuration, weight: meanWeight }: DemandForecast,
  ): number {
    const { waitTimes, machineFamilies, opportunityCosts, expectedSetups, parameters } = this;
    const { machines } = this.state;
    const backlog = queueLength / (machines.length + parameters.backlogDecay * queueLength);
    const batchFactor =
      this.state.waiting.length > MAX_UNPRUNED_QUEUE_LENGTH ? parameters.longQueueBatchFactor : parameters.batchFactor;
    const setupDiscount = parameters.expectedSetupDiscount * Math.min(1, MAX_UNSCALED_MACHINES / machines.length) ** 2;
    const timePrice =
      meanWeight *
      ((parameters.queuePrice * (queueLength - 1)) / machines.length +
        (parameters.scarcityPrice * horizonFraction) / freeCount);
    const firstSetupCost = parameters.firstSetupPenalty * horizonFraction * meanDuration * meanWeight;
    let bestIndex = -1;
    let bestPriority = Infinity;
    for (let candidateIndex = 0; candidateIndex < candidateCount; candidateIndex++) {
      const job = this.candidates[candidateIndex];
      const group = this.candidateGroups[candidateIndex];
      const otherJobsWeight = group.weight - job.weight;
      const waitCostRate = parameters.waitWeight * job.weight + parameters.waitExternality * timePrice;
      const changeoverCost =
        meanDuration *
          (parameters.changeoverPenalty * horizonFraction * meanWeight -
            parameters.waitingFamilyBonus * otherJobsWeight) -
        parameters.expectedFamilyBonus * group.expectedWeight * group.secondDelay;
      const lossScale = 1 + parameters.durationLossScale * Math.min(1, job.duration / meanDuration - 1);
      const squaredWaitRate = (parameters.squaredWaitWeight * job.weight) / meanDuration;
      let minCost = Infinity;
      let secondCost = Infinity;
      let bestMachine = -1;
      let bestOverhead = 0;
      for (let machineIndex = 0; machineIndex < waitTimes.length; machineIndex++) {
        const overhead = group.setups[machineIndex] + getJobDuration(job, machineIndex) - job.duration;
        const loss =
          machineIndex === group.bestMachine
            ? opportunityCosts[machineIndex] - group.waitingJobsLoss
            : opportunityCosts[machineIndex];
        let cost =
          (waitCostRate + squaredWaitRate * waitTimes[machineIndex]) * waitTimes[machineIndex] +
          (job.weight + timePrice) * overhead +
          lossScale * loss;
        if (machineFamilies[machineIndex] !== job.family && job.family !== NO_FAMILY) {
          cost += changeoverCost + parameters.changeoverLossScale * loss - setupDiscount * expectedSetups[machineIndex];
          if (machineFamilies[machineIndex] === NO_FAMILY) cost += firstSetupCost;
        }
        if (!(cost < secondCost)) continue;
        if (machines[machineIndex].pauses.length > 0)
          cost += job.weight * this.computePauseDelay(machines[machineIndex], overhead + job.duration);
        if (!(cost < secondCost)) continue;
        secondCost = Math.max(minCost, cost);
        if (cost >= minCost) continue;
        minCost = cost;
        bestMachine = machineIndex;
        bestOverhead = overhead;
      }
      if (bestMachine < 0) continue;
      // A setup is amortized over the jobs of the same family that can follow.
      const batchShare = group.setups[bestMachine] > 0 ? batchFactor / (1 + parameters.batchDecay * group.jobCount) : 0;
      const time =
        parameters.priorityWaitWeight * waitTimes[bestMachine] +
        (parameters.prioritySetupWeight + parameters.backlogSetupWeight * backlog) * bestOverhead +
        job.duration +
        batchShare * (group.duration - job.duration);
      const priority =
        time / (job.weight + batchShare * otherJobsWeight + 1e-9 * meanWeight) -
        (parameters.regretWeight * Math.min(secondCost - minCost, meanDuration * meanWeight)) /
          (meanWeight * meanWeight);
      if (bestIndex >= 0 && priority >= bestPriority) continue;
      bestIndex = candidateIndex;
      bestPriority = priority;
      this.machineIndex = bestMachine;
    }
    return bestIndex;
  }

  /** Returns the delay that the machine's pauses add to `workTime`, or Infinity if the work would never end. */
  private computePauseDelay({ index, pauses }: Machine, workTime: number): number {
    const start = this.state.now + this.waitTimes[index];
    return getFinishTime(pauses, getResumeTime(pauses, start), workTime) - start - workTime;
  }
}

/** A family, with the totals of its candidates that have no tentative assignment yet. */
class FamilyGroup {
  family = NO_FAMILY;
  jobCount = 0;
  weight = 0;
  duration = 0;
  /** The expected weight of its arrivals within `arrivalSpan`. */
  expectedWeight = 0;
  /** The machine on which it could start earliest, and its minimum delay on any other machine. */
  bestMachine = 0;
  secondDelay = 0;
  /** Its waiting jobs' part of the opportunity cost of `bestMachine`, which is not charged to those jobs themselves. */
  waitingJobsLoss = 0;
  /** By machine: the setup time to this family. */
  readonly setups: Float64Array;
  readonly topJobs: TopK;

  constructor(machineCount: number) {
    this.topJobs = new TopK(machineCount);
    this.setups = new Float64Array(machineCount);
  }

  reset(family: number): void {
    this.family = family;
    this.jobCount = 0;
    this.weight = 0;
    this.duration = 0;
    this.expectedWeight = 0;
    this.topJobs.size = 0;
  }

  updateTotals(job: Job, sign: number): void {
    this.jobCount += sign;
    this.weight += sign * job.weight;
    this.duration += sign * job.duration;
  }
}
