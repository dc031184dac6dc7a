import { minBy, sum } from "../core/lists.js";
import { getFinishTime } from "../core/pauses.js";
import { JobIndex, type JobKey } from "../problems/machines/job-index.js";
import {
  createQueueAtcsScore,
  createWsptScore,
  findBestPair,
  type PriorityRule,
} from "../problems/machines/priorities.js";
import { getMaxDuration, type Job } from "../problems/machines/site.js";
import type { Assignment, MachinesState } from "../problems/machines/state.js";
import type { MachinesPolicy } from "./domains.js";
import { type GuardAdapter, type Rule, WeightGuard } from "./rules/weight-guard.js";

type MachinesRule = Rule<MachinesState, Assignment>;

function createPairRule(name: "wspt" | "atcs", priority: PriorityRule): MachinesRule {
  return (state) => {
    const index = JobIndex.getOrCreate(state, name);
    return index ? index.findBestPair(state) : findBestPair(state, priority(state));
  };
}

/**
 * Returns a rule that assigns the feasible job with the lowest `key` to the free machine with the shortest work time.
 */
function createJobRule(key: JobKey): MachinesRule {
  return (state) => {
    const index = JobIndex.getOrCreate(state, key);
    const job = (index ? index.findBestPair(state) : findBestPair(state, key))?.job;
    const machine = job && minBy(state.freeMachines(), (freeMachine) => state.workTime(job, freeMachine));
    return job && machine && { job, machine };
  };
}

const WSPT_RULE = createPairRule("wspt", createWsptScore);
const HEAVIEST_FIRST_RULE = createJobRule((job) => -job.weight);

const MACHINES_GUARD_ADAPTER: GuardAdapter<MachinesState, Job, Assignment> = {
  hasLimits: ({ site }) => site.hasFinalPauses,
  hasSufficientCapacity(state) {
    const maxWorkTime = sum(state.waiting, (job) => state.site.maxSetup + getMaxDuration(job));
    return state.machines.every(
      (machine) => machine.down || getFinishTime(machine.pauses, state.getReadyTime(machine), maxWorkTime) < Infinity,
    );
  },
  createAlternatives: () => [HEAVIEST_FIRST_RULE, WSPT_RULE],
  getWorkItems: ({ job }) => [job],
  rebindDispatch: ({ job, machine }, { machines }) => ({ job, machine: machines[machine.index] }),
  completeDueWork(state) {
    let nextCompletion = Infinity;
    for (const machine of state.machines) {
      if (machine.job === undefined || machine.down) continue;
      if (machine.expectedEnd <= state.now) state.completeJob(machine);
      else nextCompletion = Math.min(nextCompletion, machine.expectedEnd);
    }
    return nextCompletion;
  },
};

/** Returns a policy that can be shared between runs, because its `WeightGuard` is stored per state. */
function createPolicy(rule: MachinesRule): MachinesPolicy {
  const guardsByState = new WeakMap<MachinesState, WeightGuard<MachinesState, Job, Assignment>>();
  const createGuard = () => new WeightGuard(MACHINES_GUARD_ADAPTER, () => rule);
  return (state, { random }) => {
    state.queue.allowsIndexing = true;
    if (!MACHINES_GUARD_ADAPTER.hasLimits(state)) return rule(state, random);
    return guardsByState.getOrInsertComputed(state, createGuard).decide(state, random);
  };
}

export const MACHINE_RULES = {
  fifo: createPolicy(createJobRule((job) => job.release)),
  wspt: createPolicy(WSPT_RULE),
  edd: createPolicy(createJobRule((job) => job.due)),
  atcs: createPolicy(createPairRule("atcs", createQueueAtcsScore)),
};
