import type { RemovalListener, SiteEvent, SiteState } from "../../core/contracts.js";
import { formatDecimal, PolicyError, quoteValue } from "../../core/errors.js";
import { removeAt } from "../../core/lists.js";
import { getFinishTime, getResumeTime, type Pauses } from "../../core/pauses.js";
import { WorkQueue } from "../../core/work-queue.js";
import { getJobDuration, type Job, type MachinesSite, NO_FAMILY } from "./site.js";

/** The current state of one machine. */
export interface Machine {
  /** The id from the scenario. */
  readonly id: string;
  /** The index in the state's `machines`. */
  readonly index: number;
  /** The planned intervals in which the machine is unavailable. */
  readonly pauses: Pauses;
  /** The index of the family that it is set up for, or will be after the running job's setup; -1 for none. */
  family: number;
  /** The running job, if any. */
  job: Job | undefined;
  /** The expected end time of the running job. It is in the past if the job overruns. */
  expectedEnd: number;
  /** Whether the machine is in an outage. */
  down: boolean;
  /** The start time of the current or last outage. */
  downSince: number;
}

/** A dispatch that starts a job on a machine now. */
export interface Assignment {
  /** A member of the state's `waiting`. */
  readonly job: Job;
  /** A free member of the state's `machines`. */
  readonly machine: Machine;
}

/**
 * The state of a machines site and its transition rules, shared by the simulator, tree search and training. A policy
 * must not modify it; use `copy()` to evaluate dispatches.
 */
export class MachinesState implements SiteState<Job, Assignment> {
  /** The problem kind. */
  readonly kind = "machines";
  /** The current time. */
  now = 0;
  /** Incremented at each change that a plan could not anticipate. */
  revision = 0;
  /** The time of the last event, anticipated or not. */
  lastEventAt = 0;
  /** The container of the waiting jobs; see `waiting`. */
  readonly queue = new WorkQueue<Job>();
  /** All machines, in scenario order. */
  readonly machines: readonly Machine[];
  /** Machines by the id of their running job. Built at the first `findRunning`, which simulations never call. */
  private machinesByJobId: Map<string, Machine> | undefined = undefined;

  /** @param site the static data of the scenario, shared by all copies. */
  constructor(readonly site: MachinesSite) {
    this.machines = site.layout.machines.map(({ id, family }, index) => ({
      id,
      index,
      pauses: site.pauses[index],
      family: site.internFamily(family),
      job: undefined,
      expectedEnd: 0,
      down: false,
      downSince: 0,
    }));
  }

  /** The waiting jobs, in order of arrival. On a long queue, the first read after a removal takes linear time. */
  get waiting(): Job[] {
    return this.queue.items;
  }

  /** The number of waiting jobs, in constant time. */
  get waitingCount(): number {
    return this.queue.length;
  }

  /** Returns the waiting job with this `id`, if any. */
  findWaiting(id: string): Job | undefined {
    return this.queue.findById(id);
  }

  /** Returns an independent copy, which a policy may modify. */
  copy(): this {
    return new MachinesState(this.site).copyFrom(this) as this;
  }

  /** Overwrites this state with `other`, which must have the same site. */
  copyFrom(other: MachinesState): this {
    this.now = other.now;
    this.revision = other.revision;
    this.lastEventAt = other.lastEventAt;
    this.queue.copyFrom(other.queue);
    this.machinesByJobId = undefined;
    for (const machine of this.machines) {
      const source = other.machines[machine.index];
      machine.family = source.family;
      machine.job = source.job;
      machine.expectedEnd = source.expectedEnd;
      machine.down = source.down;
      machine.downSince = source.downSince;
    }
    return this;
  }

  /** Returns whether `machine` can start a job now: it is idle, not down and not in a pause. */
  isFree(machine: Machine): boolean {
    return machine.job === undefined && !machine.down && getResumeTime(machine.pauses, this.now) === this.now;
  }

  /** Returns the machines that can start a job now. */
  freeMachines(): Machine[] {
    return this.machines.filter((machine) => this.isFree(machine));
  }

  /**
   * Returns the time at which `machine` is expected to be free; Infinity while it is down, since the end is unknown.
   */
  getReadyTime(machine: Machine): number {
    if (machine.down) return Infinity;
    return getResumeTime(
      machine.pauses,
      machine.job === undefined ? this.now : Math.max(this.now, machine.expectedEnd),
    );
  }

  /** Returns the setup time from the current family of `machine` to that of `job`. */
  setup(job: Job, machine: Machine): number {
    return this.site.getSetupTime(machine.index, machine.family, job.family);
  }

  /** Returns setup plus duration; Infinity if `machine` cannot run `job`, or would never finish it if started now. */
  workTime(job: Job, machine: Machine): number {
    const time = this.setup(job, machine) + getJobDuration(job, machine.index);
    const { pauses } = machine;
    const hasFinalPause = pauses.length > 0 && pauses[pauses.length - 1] === Infinity;
    return hasFinalPause && getFinishTime(pauses, this.now, time) === Infinity ? Infinity : time;
  }

  /** Returns whether the two machines are interchangeable for every job that has a single duration. */
  areEquivalent(first: Machine, second: Machine): boolean {
    return first.family === second.family && this.site.isGeneric(first.index) && this.site.isGeneric(second.index);
  }

  /** Returns whether a job is waiting and a machine is free. */
  needsDecision(): boolean {
    if (this.queue.length === 0) return false;
    for (const machine of this.machines) if (this.isFree(machine)) return true;
    return false;
  }

  /** Sets `now` to `time`, unless `time` is earlier. */
  advanceTo(time: number): void {
    if (time > this.now) this.now = time;
  }

  /** Advances to `event.at` and applies `event`. Cancelled and impossible jobs are reported to `removalListener`. */
  apply(event: SiteEvent<Job>, removalListener?: RemovalListener<Job>): void {
    this.queue.allowsIndexing = true;
    this.advanceTo(event.at);
    switch (event.type) {
      case "arrived":
        this.arrive(event.workItem, removalListener);
        break;
      case "completed":
        this.completeJob(
          event.machine === undefined ? (this.findRunning(event.id) as Machine) : this.machines[event.machine],
        );
        break;
      case "cancelled":
        this.cancelJob(event.id, removalListener);
        break;
      case "down":
      case "up":
        this.setDown(this.machines[this.site.machineIndexById.get(event.id) as number], event.type === "down");
        break;
    }
  }

  /** Returns the machine that is running the job with this `id`, if any. */
  findRunning(id: string): Machine | undefined {
    this.machinesByJobId ??= new Map(
      this.machines.flatMap((machine) => (machine.job ? [[machine.job.id, machine]] : [])),
    );
    const machine = this.machinesByJobId.get(id);
    return machine?.job?.id === id ? machine : undefined;
  }

  /** Adds `job` to the queue, or reports it to `removalListener` as impossible if no machine can run it. */
  arrive(job: Job, removalListener?: RemovalListener<Job>): void {
    if (job.duration === Infinity) {
      removalListener?.onUnassigned(job, { code: "impossible", reason: "its duration names no machine" });
      return;
    }
    this.queue.add(job);
    this.incrementRevision();
  }

  /** Ends the running job of `machine` at the current time. */
  completeJob(machine: Machine): void {
    this.machinesByJobId?.delete((machine.job as Job).id);
    machine.job = undefined;
    this.lastEventAt = this.now;
    if (machine.expectedEnd !== this.now) this.incrementRevision();
  }

  /**
   * Starts `job` on `machine` now, and returns its expected end time.
   * @throws PolicyError if the assignment is illegal. The state is then unchanged.
   */
  dispatch({ job, machine }: Assignment): number {
    if (job === undefined || !this.queue.has(job))
      throw new PolicyError(`job ${quoteValue(job?.id ?? job)} is not one of state.waiting`);
    if (machine === undefined || this.machines[machine.index] !== machine) {
      throw new PolicyError(`machine ${quoteValue(machine?.id ?? machine)} is not one of state.machines`);
    }
    if (!this.isFree(machine))
      throw new PolicyError(`machine ${quoteValue(machine.id)} is not free at ${formatDecimal(this.now)}`);
    if (this.workTime(job, machine) === Infinity) {
      const cause =
        getJobDuration(job, machine.index) === Infinity
          ? "the job has no duration on it"
          : `it is permanently unavailable from ${formatDecimal(machine.pauses[machine.pauses.length - 2])}`;
      throw new PolicyError(`machine ${quoteValue(machine.id)} cannot run job ${quoteValue(job.id)}: ${cause}`);
    }
    this.queue.remove(job);
    this.assignJob(job, machine);
    return machine.expectedEnd;
  }

  /** Starts `waiting[jobIndex]` on `machine`, without validation. */
  startJob(jobIndex: number, machine: Machine): void {
    const { waiting } = this;
    this.assignJob(waiting[jobIndex], machine);
    removeAt(waiting, jobIndex);
  }

  private assignJob(job: Job, machine: Machine): void {
    machine.expectedEnd = getFinishTime(machine.pauses, this.now, this.workTime(job, machine));
    machine.job = job;
    if (job.family !== NO_FAMILY) machine.family = job.family;
    this.machinesByJobId?.set(job.id, machine);
  }

  /** Returns undefined: the rules of a machines site never force a dispatch. */
  getForcedDispatch(): undefined {
    return undefined;
  }

  /** Returns the next time at which an idle machine's pause ends while jobs wait, or Infinity. */
  getNextChangeTime(): number {
    let nextTime = Infinity;
    if (this.queue.length === 0 || !this.site.hasPauses) return nextTime;
    for (const machine of this.machines) {
      if (machine.job !== undefined || machine.pauses.length === 0) continue;
      const readyTime = this.getReadyTime(machine);
      if (readyTime > this.now && readyTime < nextTime) nextTime = readyTime;
    }
    return nextTime;
  }

  /** Removes all running and waiting jobs at the end of a run, and reports them as unassigned. */
  abandonWork(removalListener: RemovalListener<Job>): void {
    for (const machine of this.machines) {
      if (machine.job === undefined) continue;
      removalListener.onUnassigned(machine.job, {
        code: "stranded",
        reason: `it was running when ${this.describeUnavailability(machine)}`,
      });
    }
    for (const job of this.waiting.splice(0)) {
      const eligibleMachines = this.machines.filter(({ index }) => getJobDuration(job, index) < Infinity);
      if (
        eligibleMachines.some(
          (machine) => machine.job === undefined && this.getReadyTime(machine) + this.workTime(job, machine) < Infinity,
        )
      ) {
        removalListener.onUnassigned(job, {
          code: "not-dispatched",
          reason: "the policy did not dispatch it, although a machine was free",
        });
      } else {
        const causes = eligibleMachines.slice(0, 3).map((machine) => this.describeUnavailability(machine));
        removalListener.onUnassigned(job, {
          code: "no-room",
          reason: `no eligible machine is available long enough: ${causes.join("; ")}`,
        });
      }
    }
    for (const machine of this.machines) machine.job = undefined;
  }

  private describeUnavailability({ id, down, downSince, pauses }: Machine): string {
    if (down) return `machine ${quoteValue(id)} went down at ${formatDecimal(downSince)} and has not come back`;
    return `machine ${quoteValue(id)} became permanently unavailable at ${formatDecimal(pauses[pauses.length - 2])}`;
  }

  /** Removes a waiting job. A running job is not interrupted, so its cancellation has no effect. */
  private cancelJob(id: string, removalListener?: RemovalListener<Job>): void {
    const job = this.queue.findById(id);
    if (job === undefined) return;
    removalListener?.onCancelled(job);
    this.queue.remove(job);
    this.incrementRevision();
  }

  private setDown(machine: Machine, isDown: boolean): void {
    if (machine.down === isDown) return;
    machine.down = isDown;
    if (isDown) machine.downSince = this.now;
    else if (machine.job !== undefined) {
      machine.expectedEnd = getFinishTime(
        machine.pauses,
        this.now,
        Math.max(0, machine.expectedEnd - machine.downSince),
      );
    }
    this.incrementRevision();
  }

  /** Records an unanticipated change at the current time, which invalidates cached plans. */
  incrementRevision(): void {
    this.revision++;
    this.lastEventAt = this.now;
  }
}
