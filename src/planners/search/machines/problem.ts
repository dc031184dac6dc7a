import type { Pauses } from "../../../core/pauses.js";
import type { Job, SharedLayout } from "../../../problems/machines/site.js";
import type { MachinesState } from "../../../problems/machines/state.js";
import type { RankedPlan } from "../engine.js";

export interface MachineStart {
  /** Infinity if the machine is unavailable for the whole plan. */
  readonly readyAt: number;
  readonly family: number;
  readonly pauses: Pauses;
}

export interface MachinesProblem {
  readonly site: SharedLayout;
  readonly jobs: readonly Job[];
  /**
   * The index of a job that has already started and is excluded. It stays in `jobs` to keep the other indices valid.
   */
  readonly startedJob?: number;
  /** All machines of the site, in the site's order. */
  readonly machines: readonly MachineStart[];
  /** The latest end time of the running jobs, which is a lower bound on the makespan. */
  readonly busyUntil: number;
  /** Accounts for future arrivals: each machine costs `rate` per time unit by which it ends after `from`. */
  readonly terminalCost?: { readonly from: number; readonly rate: number };
}

export interface MachinesPlan extends RankedPlan {
  /** For each machine, indices into `MachinesProblem.jobs`. Each job starts as early as possible. */
  readonly sequences: readonly (readonly number[])[];
}

/** Creates the problem of scheduling `jobs` on the machines of `state`, from their expected ready times. */
export function createMachinesProblem(state: MachinesState, jobs: readonly Job[]): MachinesProblem {
  return {
    site: state.site.getSharedLayout(),
    jobs,
    machines: state.machines.map((machine) => ({
      readyAt: state.getReadyTime(machine),
      family: machine.family,
      pauses: machine.pauses,
    })),
    busyUntil: state.machines.reduce(
      (latestEnd, { job, down, expectedEnd }) =>
        job && !down && expectedEnd < Infinity ? Math.max(latestEnd, expectedEnd) : latestEnd,
      0,
    ),
  };
}
