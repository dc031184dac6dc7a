import { range } from "../../core/lists.js";
import type { FlowshopScenario } from "./schema.js";

/** A flexible flow shop, as plain data. Machines are indexed consecutively across all stages. */
export interface Shop {
  readonly jobCount: number;
  readonly machineCount: number;
  readonly stageCount: number;
  /** Stage s has the machines from `stageOffsets[s]` up to, but not including, `stageOffsets[s + 1]`. */
  readonly stageOffsets: readonly number[];
  readonly stageByMachine: readonly number[];
  /** Durations at `job * machineCount + machine`. Infinity if the machine cannot run the job. */
  readonly times: Float64Array;
  /** The minimum duration over a stage's machines, at `job * stageCount + stage`. */
  readonly minTimes: Float64Array;
}

/** By machine: its job indices, in processing order. Each operation starts as early as possible. */
export type Sequences = readonly (readonly number[])[];

export function createShop({ stages, jobs }: FlowshopScenario): Shop {
  const machineIds = stages.flatMap(({ machines }) => machines);
  const stageByMachine = stages.flatMap(({ machines }, stage) => machines.map(() => stage));
  const times = new Float64Array(jobs.length * machineIds.length);
  const minTimes = new Float64Array(jobs.length * stages.length).fill(Infinity);
  for (const [job, { duration }] of jobs.entries()) {
    for (const [machine, machineId] of machineIds.entries()) {
      const time =
        typeof duration === "number" ? duration : Object.hasOwn(duration, machineId) ? duration[machineId] : Infinity;
      const minTimeIndex = job * stages.length + stageByMachine[machine];
      times[job * machineIds.length + machine] = time;
      minTimes[minTimeIndex] = Math.min(minTimes[minTimeIndex], time);
    }
  }
  const stageOffsets = [...range(stages.length).map((stage) => stageByMachine.indexOf(stage)), machineIds.length];
  return {
    jobCount: jobs.length,
    machineCount: machineIds.length,
    stageCount: stages.length,
    stageOffsets,
    stageByMachine,
    times,
    minTimes,
  };
}

export interface Operation {
  readonly job: number;
  readonly machine: number;
  readonly start: number;
  readonly end: number;
}

export function computeOperations({ jobCount, machineCount, times }: Shop, sequences: Sequences): Operation[] {
  const jobReadyTimes = new Float64Array(jobCount);
  return sequences.flatMap((sequence, machine) => {
    let machineReadyTime = 0;
    return sequence.map((job) => {
      const start = Math.max(machineReadyTime, jobReadyTimes[job]);
      jobReadyTimes[job] = machineReadyTime = start + times[job * machineCount + machine];
      return { job, machine, start, end: machineReadyTime };
    });
  });
}

export const computeMakespan = (operations: readonly Operation[]) =>
  operations.reduce((maxEnd, { end }) => Math.max(maxEnd, end), 0);
