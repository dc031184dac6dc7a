import { quoteValue } from "../../core/errors.js";
import type { Job } from "../../problems/machines/site.js";
import type { Assignment, MachinesState } from "../../problems/machines/state.js";
import type { SiteAdapter } from "./adapter.js";

/** Its keys are part of the journal format, and must not be renamed. */
interface SavedMachine {
  readonly family?: string;
  readonly job?: string;
  /** null represents Infinity. */
  readonly expectedEnd: number | null;
  readonly down: boolean;
  readonly downSince: number;
}

export const machinesAdapter: SiteAdapter<MachinesState, Job, Assignment, SavedMachine[]> = {
  kind: "machines",

  validateEvent(state, event) {
    if (event.type === "returned") return "a site of machines has no vehicles";
    if ("unit" in event) {
      if (!state.site.machineIndexById.has(event.id)) return `unknown machine ${quoteValue(event.id)}`;
      return event.unit === 0 ? undefined : `a machine has no units, so unit must be 0, not ${event.unit}`;
    }
    const runningMachine = state.findRunning(event.id);
    if (event.type === "completed")
      return runningMachine ? undefined : `job ${quoteValue(event.id)} has not been started`;
    return (
      runningMachine &&
      `the cancellation is too late: job ${quoteValue(event.id)} is running on ${quoteValue(runningMachine.id)}`
    );
  },

  findUnassignedReason: () => undefined,
  isActive: ({ machines }) => machines.some(({ job, down: isDown }) => job !== undefined && !isDown),

  estimateRuleCost(state) {
    const [jobCount, freeMachineCount] = [state.waitingCount, state.freeMachines().length];
    return (jobCount * freeMachineCount + state.machines.length) * Math.min(jobCount, freeMachineCount);
  },

  dispatch(state, assignment) {
    const { job, machine } = assignment;
    const previousFamily = machine?.family;
    const end = state.dispatch(assignment);
    return {
      job: job.id,
      machine: machine.id,
      setup: state.site.getSetupTime(machine.index, previousFamily, job.family),
      end,
    };
  },

  watchRoutes: () => () => [],

  describeResources: ({ machines, site }) => ({
    machines: machines.map(({ id, family, down: isDown, job, expectedEnd }) => ({
      id,
      family: site.families[family],
      down: isDown,
      ...(job && { job: job.id, end: expectedEnd }),
    })),
  }),

  saveResources: ({ machines, site }) =>
    machines.map(
      ({ family, job, expectedEnd, down: isDown, downSince }): SavedMachine => ({
        family: site.families[family],
        job: job?.id,
        expectedEnd,
        down: isDown,
        downSince,
      }),
    ),

  restoreResources({ machines, site }, savedMachines, getJob) {
    for (const [index, savedMachine] of savedMachines.entries()) {
      const machine = machines[index];
      machine.family = site.internFamily(savedMachine.family);
      machine.job = savedMachine.job === undefined ? undefined : getJob(savedMachine.job);
      machine.expectedEnd = savedMachine.expectedEnd ?? Infinity;
      machine.down = savedMachine.down;
      machine.downSince = savedMachine.downSince;
    }
  },
};
