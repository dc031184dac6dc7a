import { z } from "zod";
import { createStrictSchema } from "../core/validation.js";

/** Input that exceeds these limits is rejected. They are documented in docs/scenarios.md. */
export const LIMITS = {
  workItemCount: 2_000_000,
  resourceCount: 10_000,
  unitCount: 1_000_000,
  placeCount: 5_000,
  stageCount: 1_000,
  /** The job count times the machine count. */
  flowshopPairCount: 10_000_000,
  idLength: 1_000,
  magnitude: 1e15,
} as const;

export const id = z.string().min(1).max(LIMITS.idLength);
export const amount = z.number().min(0).max(LIMITS.magnitude);

export const duration = z.union([amount, z.record(id, amount)], {
  error: ({ input }) =>
    `${input === undefined ? "is missing; give" : "must be"} a number, or a number for each machine`,
});

export const interval = z
  .tuple([amount, amount.nullable()])
  .check((context) => {
    const [from, until] = context.value;
    if (until === null || from <= until) return;
    context.issues.push({
      code: "custom",
      input: context.value,
      message: `ends at ${until}, before it starts at ${from}`,
    });
  })
  .describe("[from, until]. An `until` of null means no end.");

export const SECONDS_PER_UNIT = { millisecond: 0.001, second: 1, minute: 60, hour: 3600, day: 86_400 } as const;

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

export const clockSchema = createStrictSchema({
  start: z.iso
    .datetime({ offset: true, local: true, error: "must be a date and time such as 2027-03-01T06:00:00" })
    .describe("The instant of time 0. Without an offset it is read in `timeZone`."),
  timeZone: z.string().refine(isTimeZone, "must be an IANA time zone such as Europe/Berlin").default("UTC"),
  unit: z.enum(["millisecond", "second", "minute", "hour", "day"]),
}).describe("Maps the scenario's times to calendar dates.");
export type Clock = z.output<typeof clockSchema>;

export const scenarioFields = {
  $schema: z.string().optional().describe("For editors. Sortie does not read it."),
  format: z.literal(1),
  name: z.string().max(LIMITS.idLength).optional(),
  closes: amount.optional().describe("The latest release time. Known to policies."),
  clock: clockSchema.optional(),
};

export const workFields = {
  id,
  release: amount.default(0),
  weight: amount.default(1),
  due: z
    .number()
    .min(-LIMITS.magnitude)
    .max(LIMITS.magnitude)
    .optional()
    .describe("Soft deadline. Negative if overdue at time 0."),
};

export const cancellation = createStrictSchema({ type: z.literal("cancel"), id, at: amount });

export const outageFields = {
  type: z.literal("down"),
  id,
  at: amount,
  until: amount.optional().describe("The end of the outage. If omitted, the outage is permanent."),
};

export const UNASSIGNED_CODES = ["impossible", "no-room", "out-of-time", "stranded", "not-dispatched"] as const;
export type UnassignedCode = (typeof UNASSIGNED_CODES)[number];

const unassignedSchema = z.object({ id: z.string(), code: z.enum(UNASSIGNED_CODES), reason: z.string() });
export type UnassignedEntry = z.output<typeof unassignedSchema>;

const timing = z
  .object({ decisions: z.number(), meanMs: z.number(), p99Ms: z.number(), maxMs: z.number(), totalMs: z.number() })
  .describe("All values that depend on wall-clock time.");
export type Timing = z.output<typeof timing>;

export const date = z.string().optional().describe("ISO 8601. Present if the scenario has a clock.");

export const resultFields = {
  format: z.literal(1),
  name: z.string().optional(),
  policy: z.string().describe("The policy or planner that was requested."),
  decidedBy: z
    .record(z.string(), z.int())
    .optional()
    .describe("The number of dispatches by the policy that decided them. Absent if `policy` decided all of them."),
  seed: z.number(),
  cost: z.number(),
  unassigned: z.array(unassignedSchema),
  cancelled: z.array(z.string()),
  timing,
};

export const commonMetrics = {
  served: z.number(),
  unserved: z.number(),
  unservedWeight: z.number().describe("The total weight of the unserved work."),
  meanFlowTime: z.number().describe("From release to the end of the work."),
  meanWaiting: z.number().describe("From release to the start of the work."),
  maxWaiting: z.number(),
  late: z.number().describe("The number of jobs or orders that missed their due time."),
  totalLateness: z.number(),
  maxLateness: z.number(),
  makespan: z.number().describe("The time at which the last machine or vehicle finished."),
  utilisation: z.number().describe("Working time as a fraction of available time, from 0 to 1."),
};
