import type { DemandForecast } from "../problems/machines/rollout-rule.js";
import { type Job, NO_FAMILY } from "../problems/machines/site.js";
import type { Machine, MachinesState } from "../problems/machines/state.js";

/** Bound the cost of encoding: sums include only this many families, and only a family's highest-priority jobs. */
const MAX_FAMILIES = 12;
const MAX_FAMILY_JOBS = 8;

const hasHigherPriority = (job: Job, other: Job) => job.duration * other.weight < other.duration * job.weight;

/** A family's waiting and expected work, and the machines on which it could start earliest. */
export class FamilySummary {
  jobCount = 0;
  weight = 0;
  duration = 0;
  /** The probability that one of its jobs arrives soon; see `DemandForecast`. */
  probability = 0;
  /** The number of machines that are set up for the family. */
  machineCount = 0;
  /** At most `MAX_FAMILY_JOBS` jobs, by ascending duration per weight. */
  readonly topJobs: Job[] = [];
  /** The minimum of wait plus setup time, the machine that attains it, and the minimum over the other machines. */
  minDelay = Infinity;
  bestMachine = -1;
  secondDelay = Infinity;

  constructor(readonly index: number) {}

  add(job: Job): void {
    const { topJobs } = this;
    this.jobCount++;
    this.weight += job.weight;
    this.duration += job.duration;
    if (topJobs.length === MAX_FAMILY_JOBS && !hasHigherPriority(job, topJobs[MAX_FAMILY_JOBS - 1])) return;
    let insertIndex = Math.min(topJobs.length, MAX_FAMILY_JOBS - 1);
    for (; insertIndex > 0 && hasHigherPriority(job, topJobs[insertIndex - 1]); insertIndex--)
      topJobs[insertIndex] = topJobs[insertIndex - 1];
    topJobs[insertIndex] = job;
  }

  /**
   * Returns the minimum time per weight over all prefixes of `topJobs`, each added to an initial `time` and `weight`.
   */
  computeMinRunRatio(time: number, weight: number, excludedJob?: Job): number {
    let minRatio = weight > 0 ? time / weight : Infinity;
    let [runTime, runWeight] = [time, weight];
    for (const job of this.topJobs) {
      if (job === excludedJob) continue;
      runTime += job.duration;
      runWeight += job.weight;
      if (runTime < minRatio * runWeight) minRatio = runTime / runWeight;
    }
    return minRatio;
  }

  /** Returns the minimum delay over all machines other than the given one. */
  getDelayExcluding({ index }: Machine): number {
    return index === this.bestMachine ? this.secondDelay : this.minDelay;
  }
}

/** The waiting and expected jobs of a state, by family. */
export class FamilySummaries {
  /** The families included in sums: those of `jobs`, then the expected ones, then others with waiting jobs. */
  readonly topFamilies: FamilySummary[] = [];
  private readonly familiesByIndex = new Map<number, FamilySummary>();

  /** @param maxDelay the upper bound on delays, which also applies to a family with no available machine. */
  constructor(state: MachinesState, jobs: readonly Job[], demand: DemandForecast, maxDelay: number) {
    for (const { family } of jobs) this.getOrCreate(family);
    for (const { family, probability } of demand.families) this.getOrCreate(family).probability = probability;
    for (const job of state.waiting) this.getOrCreate(job.family).add(job);
    const candidateFamilyCount = new Set(jobs.map(({ family }) => family)).size;
    this.topFamilies = [...this.familiesByIndex.values()].slice(0, Math.max(candidateFamilyCount, MAX_FAMILIES));
    for (const family of this.topFamilies) family.minDelay = family.secondDelay = maxDelay;
    for (const machine of state.machines) {
      if (machine.family !== NO_FAMILY) this.getOrCreate(machine.family).machineCount++;
      const waitTime = state.getReadyTime(machine) - state.now;
      for (const family of this.topFamilies) {
        const delay = waitTime + state.site.getSetupTime(machine.index, machine.family, family.index);
        family.secondDelay = Math.min(family.secondDelay, Math.max(family.minDelay, delay));
        if (delay >= family.minDelay) continue;
        family.minDelay = delay;
        family.bestMachine = machine.index;
      }
    }
  }

  getOrCreate(index: number): FamilySummary {
    let family = this.familiesByIndex.get(index);
    if (family === undefined) {
      family = new FamilySummary(index);
      this.familiesByIndex.set(index, family);
    }
    return family;
  }
}
