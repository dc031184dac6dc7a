import { z } from "zod";
import { compileLazily, createStrictSchema } from "../../core/validation.js";
import {
  amount,
  cancellation,
  commonMetrics,
  date,
  duration,
  id,
  interval,
  LIMITS,
  outageFields,
  resultFields,
  scenarioFields,
  workFields,
} from "../common-schema.js";

export const jobSchema = createStrictSchema({
  ...workFields,
  family: id.optional(),
  duration: duration.describe("One number, or a number for each machine that can run the job."),
});

const machine = createStrictSchema({
  id,
  family: id.optional().describe("The family that the machine is set up for at time 0."),
  unavailable: z.array(interval).optional().describe("Planned pauses, known to policies."),
});

const setup = createStrictSchema({
  from: id.describe('A family, or "*" for any other.'),
  to: id.describe('A family, or "*" for any other.'),
  duration: amount,
  machine: id.optional(),
});

const disruption = z.discriminatedUnion("type", [
  cancellation,
  createStrictSchema(outageFields),
  createStrictSchema({
    type: z.literal("actual"),
    id,
    duration: duration.describe("The actual duration of the job, excluding its setup."),
  }),
]);

export const machinesScenarioSchema = createStrictSchema({
  ...scenarioFields,
  kind: z.literal("machines"),
  objective: z.enum(["weighted-flow-time", "weighted-tardiness", "makespan"]).default("weighted-flow-time"),
  machines: z.array(machine).min(1).max(LIMITS.resourceCount),
  setups: z.array(setup).max(LIMITS.workItemCount).default([]),
  jobs: compileLazily(z.array(jobSchema).max(LIMITS.workItemCount)).default([]),
  disruptions: z
    .array(disruption)
    .max(LIMITS.workItemCount)
    .default([])
    .describe("Events that policies do not know in advance."),
});

export const machinesResultSchema = z.object({
  ...resultFields,
  kind: z.literal("machines"),
  schedule: z.array(
    z.object({
      job: z.string(),
      machine: z.string(),
      start: z.number(),
      setup: z.number(),
      end: z.number(),
      startDate: date,
      endDate: date,
    }),
  ),
  metrics: z.object({
    ...commonMetrics,
    weightedFlowTime: z.number(),
    weightedTardiness: z.number(),
    setups: z.number().describe("The number of jobs that needed a setup."),
    setupTime: z.number(),
  }),
});

/** A machines scenario as input, in which fields with defaults are optional. */
export type MachinesScenarioInput = z.input<typeof machinesScenarioSchema>;
/** A validated machines scenario, with its defaults filled in. */
export type MachinesScenario = z.output<typeof machinesScenarioSchema>;
/** A job as input, in which fields with defaults are optional. */
export type JobInput = z.input<typeof jobSchema>;
export type JobEntry = z.output<typeof jobSchema>;
/** The result of solving or simulating a machines scenario: the schedule, its cost, unassigned jobs and metrics. */
export type MachinesResult = z.output<typeof machinesResultSchema>;
export type Objective = MachinesScenario["objective"];
