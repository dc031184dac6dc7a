import { type Answer, type Forecast, isWait } from "../../core/contracts.js";
import {
  type ActionDescription,
  DEFAULT_BREADTH,
  DecisionProcess,
  type ProcessOptions,
} from "../../core/decision-process.js";
import { copyItems, mean, range, sum, TopK } from "../../core/lists.js";
import { findBestPair, findCandidateIndices, RULES_BY_OBJECTIVE, type ScoreFunction } from "./priorities.js";
import {
  computeDemandForecast,
  type DemandForecast,
  MAX_ROLLOUT_RULE_PAIRS,
  type MachinesRuleParameters,
  RolloutRule,
} from "./rollout-rule.js";
import { computeJobCost, type Job, type MachinesSite } from "./site.js";
import { type Assignment, type Machine, MachinesState } from "./state.js";

/** The range of the queue length that `truncateQueue` keeps, since rollout time is quadratic in it. */
const ROLLOUT_JOB_LIMITS = { min: 96, max: 400 };
/** For each machine, this many top-ranked jobs of every family are listed before the remaining jobs of any family. */
const MAX_LEADING_JOBS_PER_FAMILY = 2;
const HORIZON_LIMITS = { span: 5, arrivals: 24 };
const DEFAULT_DEMAND: DemandForecast = { duration: 1, weight: 1, families: [] };

/** Buffers that hold no state between calls, and are therefore shared with the processes from `createEmpty`. */
interface ScratchBuffers {
  readonly rolloutRule: RolloutRule | undefined;
  readonly topK: TopK;
  readonly indexBuffer: number[];
}

/** An action starts a waiting job on a free machine, or waits. */
export class MachinesDecisionProcess extends DecisionProcess<MachinesState, Job, Assignment> {
  /** By action: its job and its machine index. The job is undefined for the wait action. */
  readonly actionJobs: (Job | undefined)[] = [];
  readonly actionMachines: number[] = [];
  /** Computed at `load`, and only if `options.ruleParameters` is set. */
  demand = DEFAULT_DEMAND;
  protected readonly horizonLimits = HORIZON_LIMITS;
  private isWaiting = false;
  /** The total weight of the jobs that `truncateQueue` removed. */
  private prunedWeight = 0;
  private readonly scratch: ScratchBuffers;

  /** `options.ruleParameters` enables the rollout rule, which applies only to weighted flow time. */
  constructor(
    site: MachinesSite,
    private readonly options: ProcessOptions<MachinesRuleParameters> = {},
    scratch?: ScratchBuffers,
  ) {
    super(new MachinesState(site));
    const { ruleParameters, breadth = DEFAULT_BREADTH } = options;
    this.scratch = scratch ?? {
      rolloutRule:
        ruleParameters && site.objective === "weighted-flow-time"
          ? new RolloutRule(this.state, ruleParameters)
          : undefined,
      topK: new TopK(4 * breadth),
      indexBuffer: [],
    };
  }

  createEmpty(): this {
    return new MachinesDecisionProcess(this.state.site, this.options, this.scratch) as this;
  }

  override load(state: MachinesState, forecast: Forecast<Job>, futureJobs?: readonly Job[]): void {
    const { ruleParameters } = this.options;
    this.isWaiting = false;
    this.prunedWeight = 0;
    if (ruleParameters !== undefined) this.demand = computeDemandForecast(state, forecast, ruleParameters);
    if (state.site.objective === "makespan")
      this.committedCost = state.machines.reduce((maxEnd, { expectedEnd }) => Math.max(maxEnd, expectedEnd), 0);
    super.load(state, forecast, futureJobs);
    this.penalty = 1000 * this.getCostScale();
  }

  override fork(other: this, futureJobs?: readonly Job[]): void {
    super.fork(other, futureJobs);
    this.isWaiting = other.isWaiting;
    this.demand = other.demand;
    this.prunedWeight = other.prunedWeight;
    copyItems(this.actionJobs, other.actionJobs);
    copyItems(this.actionMachines, other.actionMachines);
  }

  override hasSameState(other: this): boolean {
    const { machines } = other.state;
    return (
      super.hasSameState(other) &&
      this.state.machines.every(
        ({ index, job, expectedEnd }) => job === machines[index].job && expectedEnd === machines[index].expectedEnd,
      )
    );
  }

  get cost(): number {
    const { waiting, now, site, machines } = this.state;
    if (this.actionCount === 0) {
      // Jobs removed by `truncateQueue` are charged as if they ran after all others.
      const delay = this.prunedWeight && mean(machines, ({ expectedEnd }) => expectedEnd);
      return this.committedCost + this.getPenalty(waiting) + this.prunedWeight * delay;
    }
    if (site.objective === "makespan") return Math.max(this.committedCost, now);
    return this.committedCost + sum(waiting, (job) => computeJobCost(site.objective, job, now));
  }

  commit(action: number): Answer<Assignment> {
    const { state } = this;
    const job = this.actionJobs[action];
    if (job === undefined) {
      this.isWaiting = true;
      return { waitUntil: this.waitUntil };
    }
    const machine = state.machines[this.actionMachines[action]];
    state.startJob(state.waiting.indexOf(job), machine);
    if (state.site.objective === "makespan") this.committedCost = Math.max(this.committedCost, machine.expectedEnd);
    else this.committedCost += computeJobCost(state.site.objective, job, machine.expectedEnd);
    return { job, machine };
  }

  truncateQueue(): void {
    const { state } = this;
    const score = RULES_BY_OBJECTIVE[state.site.objective](state);
    const machine = state.machines[this.actionMachines[0]];
    const sumWaitingWeight = () => sum(state.waiting, (job) => job.weight);
    const weightBefore = sumWaitingWeight();
    this.retainBestItems(
      Math.max(
        ROLLOUT_JOB_LIMITS.min,
        Math.min(ROLLOUT_JOB_LIMITS.max, Math.floor(MAX_ROLLOUT_RULE_PAIRS / state.machines.length)),
      ),
      (job) => score(job, state.setup(job, machine) + job.duration, machine),
      this.actionJobs,
    );
    if (state.site.objective === "weighted-flow-time") this.prunedWeight += weightBefore - sumWaitingWeight();
  }

  canLoseWork(): boolean {
    const { hasPauses, pauses } = this.state.site;
    return hasPauses && pauses.some((intervals) => intervals.at(-1) === Infinity);
  }

  estimateChoiceCount(): number {
    return Math.min(this.state.waiting.length, this.state.freeMachines().length);
  }

  getTimeScale(): number {
    const { state } = this;
    const computeMeanWorkTime = (machine: Machine) =>
      mean(state.waiting, (job) => job.duration + state.setup(job, machine));
    return mean(state.machines.slice(0, 4), computeMeanWorkTime) || 1;
  }

  getCostScale(): number {
    const { waiting, machines, site } = this.state;
    if (site.objective === "makespan") return this.getTimeScale();
    // Time lost on one machine delays that machine's fraction of the queue.
    return (
      this.getTimeScale() * (mean(waiting, (job) => job.weight) || 1) * Math.sqrt(1 + waiting.length / machines.length)
    );
  }

  protected listActions(isRuleOnly: boolean): void {
    const { state } = this;
    this.actionCount = 0;
    this.protectedAction = -1;
    if (this.isWaiting || !state.needsDecision()) return;
    const hasRuleAction = this.addRolloutRuleAction();
    if (hasRuleAction && isRuleOnly) return;
    const score = RULES_BY_OBJECTIVE[state.site.objective](state);
    if (isRuleOnly) {
      const pair = findBestPair(state, score);
      if (pair !== undefined) this.addAction(pair.job, pair.machine.index);
      return;
    }

    this.rankPairs(score);
    this.addRankedActions();
    if (this.weightFactor > 0) this.addHeaviestJobAction();
  }

  /**
   * Lists and protects the highest-weight job that a free machine can run. Ties go to the pair with the minimum work
   * time.
   */
  private addHeaviestJobAction(): void {
    const { state, actionJobs, actionMachines } = this;
    const freeMachines = state.freeMachines();
    let heaviestPair: { job: Job; machine: number; workTime: number } | undefined;
    for (const job of state.waiting) {
      if (heaviestPair !== undefined && job.weight < heaviestPair.job.weight) continue;
      for (const machine of freeMachines) {
        const workTime = state.workTime(job, machine);
        const isHeavier = heaviestPair === undefined || job.weight > heaviestPair.job.weight;
        if (workTime < (isHeavier ? Infinity : (heaviestPair?.workTime ?? 0)))
          heaviestPair = { job, machine: machine.index, workTime };
      }
    }
    if (heaviestPair === undefined) return;
    const { job, machine } = heaviestPair;
    const listedIndex = range(this.actionCount).findIndex(
      (action) => actionJobs[action] === job && actionMachines[action] === machine,
    );
    if (listedIndex < 0) this.addAction(job, machine);
    this.protectedAction = listedIndex < 0 ? this.actionCount - 1 : listedIndex;
  }

  private rankPairs(score: ScoreFunction): void {
    const { state } = this;
    const { waiting, machines, site } = state;
    const { topK, indexBuffer: seenFamilies } = this.scratch;
    topK.size = 0;
    seenFamilies.length = 0;
    let candidateIndices: number[] | undefined;
    for (const machine of machines) {
      if (!state.isFree(machine)) continue;
      if (!topK.canInsert(Infinity))
        candidateIndices ??= findCandidateIndices(state, score, (lowerBound) => topK.canInsert(lowerBound));
      // Generic machines with the same family differ only for jobs with per-machine durations.
      const isDuplicate = site.isGeneric(machine.index) && seenFamilies.includes(machine.family);
      if (site.isGeneric(machine.index)) seenFamilies.push(machine.family);
      for (let rank = 0, candidateCount = (candidateIndices ?? waiting).length; rank < candidateCount; rank++) {
        const jobIndex = candidateIndices === undefined ? rank : candidateIndices[rank];
        const job = waiting[jobIndex];
        const workTime = isDuplicate && job.durations === undefined ? Infinity : state.workTime(job, machine);
        if (workTime < Infinity) topK.insert(machine.index * waiting.length + jobIndex, score(job, workTime, machine));
      }
    }
  }

  private addRankedActions(): void {
    const { waiting } = this.state;
    const { topK, indexBuffer: deferredPairs } = this.scratch;
    const maxCount = Math.min(topK.size, this.options.breadth ?? DEFAULT_BREADTH);
    deferredPairs.length = 0;
    for (let rank = 0, addedCount = 0; addedCount < maxCount; rank++) {
      const pair = rank < topK.size ? topK.items[rank] : deferredPairs[rank - topK.size];
      const job = waiting[pair % waiting.length];
      const machineIndex = Math.floor(pair / waiting.length);
      if (rank < topK.size && this.countFamilyActions(job.family, machineIndex) >= MAX_LEADING_JOBS_PER_FAMILY) {
        deferredPairs.push(pair);
        continue;
      }
      this.addActionIfNew(job, machineIndex);
      // The wait action is listed early, so that pruning by rank keeps it.
      if (++addedCount === Math.min(3, maxCount) && this.canWait()) this.addActionIfNew(undefined, 0);
    }
  }

  private countFamilyActions(family: number, machineIndex: number): number {
    let count = 0;
    for (let action = 0; action < this.actionCount; action++)
      if (this.actionMachines[action] === machineIndex && this.actionJobs[action]?.family === family) count++;
    return count;
  }

  describeAction(action: number): ActionDescription {
    const job = this.actionJobs[action];
    return job
      ? { job: job.id, machine: this.state.machines[this.actionMachines[action]].id }
      : { waitUntil: this.waitUntil };
  }

  findMatchingAction(answer: Answer<Assignment>, stepIndex: number): number {
    const { state } = this;
    const assignment = answer === undefined || isWait(answer) ? undefined : answer;
    const matchesAnswer = (action: number) => {
      const job = this.actionJobs[action];
      if (job === undefined || assignment === undefined) return job === assignment;
      const machine = state.machines[this.actionMachines[action]];
      return (
        job === assignment.job &&
        (machine.index === assignment.machine.index ||
          (!job.durations && state.areEquivalent(machine, assignment.machine)))
      );
    };
    return stepIndex > 0 ? -1 : range(this.actionCount).findIndex(matchesAnswer);
  }

  /** Returns whether the rollout rule is enabled and the state is within `MAX_ROLLOUT_RULE_PAIRS`. */
  private canUseRolloutRule(): boolean {
    const { waiting, machines } = this.state;
    return this.scratch.rolloutRule !== undefined && waiting.length * machines.length <= MAX_ROLLOUT_RULE_PAIRS;
  }

  /** Lists the rollout rule's action, and returns whether there is one. */
  private addRolloutRuleAction(): boolean {
    const { rolloutRule } = this.scratch;
    if (rolloutRule === undefined || !this.canUseRolloutRule()) return false;
    rolloutRule.selectAssignment(this.state, this.demand);
    if (rolloutRule.job !== undefined) this.addAction(rolloutRule.job, rolloutRule.machineIndex);
    else if (this.canIdle()) {
      this.waitUntil = Infinity;
      this.addAction(undefined, 0);
    }
    return this.actionCount > 0;
  }

  private addActionIfNew(job: Job | undefined, machineIndex: number): void {
    if (this.actionCount === 0 || this.actionJobs[0] !== job || this.actionMachines[0] !== machineIndex)
      this.addAction(job, machineIndex);
  }

  private addAction(job: Job | undefined, machineIndex: number): void {
    this.actionJobs[this.actionCount] = job;
    this.actionMachines[this.actionCount++] = machineIndex;
  }

  /**
   * Returns whether waiting is allowed, and sets `waitUntil`. A wait ends when a busy machine becomes free, or after a
   * bounded time for arrivals, so no job waits indefinitely.
   */
  private canWait(): boolean {
    const { state } = this;
    const waitEnd = Math.min(state.site.closes, state.lastEventAt + this.getTimeScale() / 2);
    this.waitUntil = waitEnd > state.now && this.forecast.expected(state.now, waitEnd) > 0 ? waitEnd : Infinity;
    return this.canIdle(this.waitUntil < Infinity);
  }

  /** Returns whether the wait has a finite end and no free machine has a permanent pause ahead. */
  private canIdle(isWaitBounded = false): boolean {
    const { state } = this;
    for (const machine of state.machines) {
      const { pauses } = machine;
      if (!state.isFree(machine)) isWaitBounded ||= state.getReadyTime(machine) < Infinity;
      else if (pauses.length > 0 && pauses[pauses.length - 1] === Infinity) return false;
    }
    return isWaitBounded;
  }

  protected getWakeTime(): number {
    return this.isWaiting ? this.waitUntil : Infinity;
  }

  protected getNextCompletionTime(): number {
    let nextTime = Infinity;
    for (const { job, down, expectedEnd } of this.state.machines)
      if (job !== undefined && !down && expectedEnd < nextTime) nextTime = expectedEnd;
    return nextTime;
  }

  protected advanceTo(time: number): void {
    const { state } = this;
    this.isWaiting = false;
    state.advanceTo(time);
    for (const machine of state.machines) {
      if (machine.job !== undefined && !machine.down && machine.expectedEnd <= state.now) state.completeJob(machine);
    }
  }
}
