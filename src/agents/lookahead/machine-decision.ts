import type { PolicyContext } from "../../core/contracts.js";
import {
  createMachinesProblem,
  type MachinesPlan,
  type MachinesProblem,
} from "../../planners/search/machines/problem.js";
import { computeJobCost, type Job } from "../../problems/machines/site.js";
import type { Assignment, Machine, MachinesState } from "../../problems/machines/state.js";
import type { SearchTask } from "./futures.js";

const MAX_CANDIDATES = 4;

/** A first move: start `assignment` now or, if it is undefined, leave all free machines idle until the next event. */
export interface Candidate {
  readonly assignment: Assignment | undefined;
  voteCount: number;
  /** Cost in each future evaluated so far. */
  readonly costs: number[];
}

/** One decision, with the best plan of each future. Each of `jobLists` starts with `state.waiting`. */
export class MachineDecision {
  /**
   * End of a wait for arrivals, bounded by `maxWaitTime` to prevent starvation. Infinity if the wait is only for a busy
   * machine.
   */
  readonly waitUntil: number;
  private readonly nextReadyTime: number;
  private readonly freeMachines: readonly Machine[];
  private readonly hasIdenticalMachines: boolean;
  private readonly outcomesByCandidate = new Map<Candidate, { problem: MachinesProblem; sunkCost: number }>();

  constructor(
    private readonly state: MachinesState,
    { forecast }: PolicyContext<Job>,
    maxWaitTime: number,
    private readonly jobLists: readonly (readonly Job[])[],
    private readonly plans: readonly MachinesPlan[],
  ) {
    const until = Math.min(state.site.closes, state.lastEventAt + maxWaitTime);
    this.waitUntil = until > state.now && forecast.expected(state.now, until) > 0 ? until : Infinity;
    this.freeMachines = state.freeMachines();
    this.nextReadyTime = state.machines.reduce(
      (earliestTime, machine) =>
        state.isFree(machine) ? earliestTime : Math.min(earliestTime, state.getReadyTime(machine)),
      Infinity,
    );
    this.hasIdenticalMachines = jobLists.every((jobs) => jobs.every(({ durations }) => durations === undefined));
  }

  /** Returns the most frequent first moves of the plans, by descending `voteCount`. */
  listCandidates(): Candidate[] {
    const { state, freeMachines } = this;
    const candidatesByKey = new Map<number, Candidate>();
    const addVote = (key: number, assignment?: Assignment) => {
      const candidate = candidatesByKey.get(key) ?? { assignment, voteCount: 0, costs: [] };
      candidate.voteCount++;
      candidatesByKey.set(key, candidate);
    };
    const canWait =
      Math.min(this.waitUntil, this.nextReadyTime) < Infinity &&
      freeMachines.every(({ pauses }) => pauses.at(-1) !== Infinity);
    for (const { sequences } of this.plans) {
      const startingMachines = freeMachines.filter(({ index }) => sequences[index][0] < state.waiting.length);
      if (startingMachines.length === 0 && canWait) addVote(-1);
      for (const { index } of startingMachines) {
        const machine = freeMachines.find((equivalentMachine) =>
          this.areInterchangeable(equivalentMachine, state.machines[index]),
        ) as Machine;
        addVote(sequences[index][0] * state.machines.length + machine.index, {
          job: state.waiting[sequences[index][0]],
          machine,
        });
      }
    }
    return [...candidatesByKey.values()]
      .sort((first, second) => second.voteCount - first.voteCount)
      .slice(0, MAX_CANDIDATES);
  }

  /**
   * Returns the future's problem after applying `candidate`, with its plan adapted, and the cost of the move itself.
   */
  forceCandidate(
    candidate: Candidate,
    futureIndex: number,
  ): { task: SearchTask<MachinesProblem, MachinesPlan>; sunkCost: number } {
    const { state, freeMachines } = this;
    const jobs = this.jobLists[futureIndex];
    const plan = this.plans[futureIndex];
    const { problem, sunkCost } = this.getOutcome(candidate);
    if (candidate.assignment === undefined) {
      const nextEventTime = Math.min(
        this.waitUntil,
        this.nextReadyTime,
        jobs[state.waiting.length]?.release ?? Infinity,
      );
      const machines = problem.machines.map((machine) => ({
        ...machine,
        readyAt: Math.max(machine.readyAt, nextEventTime),
      }));
      return { task: { problem: { ...problem, jobs, machines }, initialPlan: plan }, sunkCost };
    }
    const { job, machine } = candidate.assignment;
    const startedIndex = state.waiting.indexOf(job);
    const sequences = plan.sequences.slice();
    const equivalentMachine = freeMachines.find(
      (otherMachine) =>
        sequences[otherMachine.index][0] === startedIndex && this.areInterchangeable(otherMachine, machine),
    );
    if (equivalentMachine !== undefined)
      [sequences[equivalentMachine.index], sequences[machine.index]] = [
        sequences[machine.index],
        sequences[equivalentMachine.index],
      ];
    return {
      task: { problem: { ...problem, jobs, startedJob: startedIndex }, initialPlan: { ...plan, sequences } },
      sunkCost,
    };
  }

  private getOutcome(candidate: Candidate): { problem: MachinesProblem; sunkCost: number } {
    let outcome = this.outcomesByCandidate.get(candidate);
    if (outcome === undefined) {
      const state = this.state.copy();
      const { job, machine } = candidate.assignment ?? {};
      if (job && machine) state.startJob(state.waiting.indexOf(job), state.machines[machine.index]);
      const sunkCost =
        job && machine ? computeJobCost(state.site.objective, job, state.machines[machine.index].expectedEnd) : 0;
      outcome = { problem: createMachinesProblem(state, []), sunkCost };
      this.outcomesByCandidate.set(candidate, outcome);
    }
    return outcome;
  }

  private areInterchangeable(first: Machine, second: Machine): boolean {
    return first === second || (this.hasIdenticalMachines && this.state.areEquivalent(first, second));
  }
}
