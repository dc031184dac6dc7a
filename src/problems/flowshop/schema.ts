import { z } from "zod";
import { compileLazily, createStrictSchema } from "../../core/validation.js";
import { date, duration, id, LIMITS, resultFields, scenarioFields } from "../common-schema.js";

const stage = createStrictSchema({ machines: z.array(id).min(1).max(LIMITS.resourceCount) });
const job = createStrictSchema({
  id,
  duration: duration.describe(
    "One number, or a number for each machine that can run the job: at least one in each stage.",
  ),
});

export const flowshopScenarioSchema = createStrictSchema({
  ...scenarioFields,
  kind: z.literal("flowshop"),
  stages: z.array(stage).min(1).max(LIMITS.stageCount).describe("Each job visits every stage, in this order."),
  jobs: compileLazily(z.array(job).max(LIMITS.workItemCount)).default([]),
});

export const flowshopResultSchema = z.object({
  ...resultFields,
  kind: z.literal("flowshop"),
  schedule: z.array(
    z.object({
      job: z.string(),
      stage: z.number().describe("The stage index, from 0."),
      machine: z.string(),
      start: z.number(),
      setup: z.literal(0),
      end: z.number(),
      startDate: date,
      endDate: date,
    }),
  ),
  metrics: z.object({ served: z.number(), unserved: z.number(), makespan: z.number(), utilisation: z.number() }),
});

/** A flow shop scenario as input, in which fields with defaults are optional. */
export type FlowshopScenarioInput = z.input<typeof flowshopScenarioSchema>;
export type FlowshopScenario = z.output<typeof flowshopScenarioSchema>;
/** The result of solving a flow shop scenario: the schedule, its cost (the makespan) and metrics. */
export type FlowshopResult = z.output<typeof flowshopResultSchema>;
