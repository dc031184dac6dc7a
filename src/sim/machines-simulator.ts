import type { Work } from "../core/contracts.js";
import { sum } from "../core/lists.js";
import { getFinishTime, getPausedTime, mergePauses, type Pauses, toIntervals } from "../core/pauses.js";
import type { JobEntry, MachinesResult, MachinesScenario } from "../problems/machines/schema.js";
import { computeJobCost, getJobDuration, type Job } from "../problems/machines/site.js";
import type { Assignment, MachinesState } from "../problems/machines/state.js";
import { getOutagesByResource, getResourceKey } from "./disruptions.js";
import type { EventQueue } from "./event-queue.js";
import { MetricsAccumulator, type Outcome, type PlantSimulator } from "./plant-simulator.js";

/** Returns the union of the planned pauses and the outages, by machine index. */
export function getActualPauses(scenario: MachinesScenario): Pauses[] {
  const outages = getOutagesByResource(scenario);
  return scenario.machines.map(({ id, unavailable = [] }) => {
    const plannedPauses = unavailable.map(([from, until]) => [from, until ?? Infinity] as const);
    return mergePauses([...plannedPauses, ...toIntervals(outages.get(getResourceKey(id, 0))?.pauses ?? [])]);
  });
}

type Duration = JobEntry["duration"];

/**
 * Returns a lookup of a job's actual duration on its eligible machines: that of its `actual` disruption, if any,
 * otherwise the planned one.
 */
export function createActualDurationLookup(scenario: MachinesScenario): (job: JobEntry) => Duration {
  const actualsById = new Map<string, Duration>();
  for (const disruption of scenario.disruptions)
    if (disruption.type === "actual") actualsById.set(disruption.id, disruption.duration);
  return ({ id, duration }) => {
    const actualDuration = actualsById.get(id) ?? duration;
    if (actualDuration === duration || (typeof actualDuration === "number" && typeof duration === "number"))
      return actualDuration;
    const plannedDurations =
      typeof duration === "number"
        ? scenario.machines.map((machine) => [machine.id, duration] as const)
        : Object.entries(duration);
    const actualsByMachine = new Map(
      typeof actualDuration === "number"
        ? plannedDurations.map(([machine]) => [machine, actualDuration])
        : Object.entries(actualDuration),
    );
    return Object.fromEntries(
      plannedDurations.map(([machine, value]) => [machine, actualsByMachine.get(machine) ?? value]),
    );
  };
}

export class MachinesSimulator implements PlantSimulator<Job, Assignment> {
  private readonly pauses: readonly Pauses[];
  /** The jobs whose actual durations differ from the planned ones, with the actual durations. */
  private readonly actualJobsById = new Map<string, Job>();
  /** Each machine's family before the dispatch. The state already has the new family when `executeDispatch` runs. */
  private readonly families: number[];
  private readonly schedule: MachinesResult["schedule"] = [];
  private readonly accumulator = new MetricsAccumulator();
  private readonly totals = { weightedFlowTime: 0, weightedTardiness: 0, setups: 0, setupTime: 0 };
  private makespan = 0;
  private workingTime = 0;

  constructor(
    scenario: MachinesScenario,
    private readonly state: MachinesState,
    private readonly queue: EventQueue,
  ) {
    this.pauses = getActualPauses(scenario);
    const getActualDuration = createActualDurationLookup(scenario);
    for (const entry of scenario.disruptions.length > 0 ? scenario.jobs : []) {
      const duration = getActualDuration(entry);
      // Omits `family`, which would otherwise be registered with the site before the job's release.
      if (duration !== entry.duration)
        this.actualJobsById.set(entry.id, state.site.createJob({ ...entry, family: undefined, duration }));
    }
    this.families = state.machines.map(({ family }) => family);
  }

  executeDispatch({ job, machine: { id, index, family } }: Assignment): void {
    const { now: start, site } = this.state;
    const setup = site.getSetupTime(index, this.families[index], job.family);
    const workTime =
      setup + getJobDuration((this.actualJobsById.size > 0 && this.actualJobsById.get(job.id)) || job, index);
    const end = getFinishTime(this.pauses[index], start, workTime);
    this.families[index] = family;
    if (end === Infinity) return;

    this.queue.schedule({ type: "completed", at: end, id: job.id, machine: index });
    this.schedule.push({ job: job.id, machine: id, start, setup, end });
    this.accumulator.add(job, start, end, end);
    this.totals.weightedFlowTime += computeJobCost("weighted-flow-time", job, end);
    this.totals.weightedTardiness += computeJobCost("weighted-tardiness", job, end);
    this.totals.setups += setup > 0 ? 1 : 0;
    this.totals.setupTime += setup;
    this.makespan = Math.max(this.makespan, end);
    this.workingTime += workTime;
  }

  onEvent(): void {}

  getFinalDispatch(): undefined {
    return undefined;
  }

  getOutcome(unservedItems: readonly Work[]): Outcome {
    const { makespan, totals, schedule } = this;
    const costs = {
      "weighted-flow-time": totals.weightedFlowTime,
      "weighted-tardiness": totals.weightedTardiness,
      makespan,
    };
    const availableTime = sum(this.pauses, (pauses) => makespan - getPausedTime(pauses, 0, makespan));
    const metrics = {
      ...this.accumulator.getMetrics(unservedItems, makespan, this.workingTime, availableTime),
      ...totals,
    };
    return { kind: "machines", cost: costs[this.state.site.objective], schedule, metrics };
  }
}
