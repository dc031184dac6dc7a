import { z } from "zod";
import { quoteValue } from "../../core/errors.js";
import { validateInput } from "../../core/validation.js";
import type { JobEntry, MachinesScenario } from "../machines/schema.js";
import {
  Audit,
  type CheckOptions,
  claimFields,
  exceedsLimit,
  getDurationOnMachine,
  resolveClaimedTime,
  sortRowsByTime,
  type Verdict,
} from "./audit.js";

const rowSchema = z.object({
  job: z.string(),
  machine: z.string(),
  start: z.number().optional(),
  setup: z.number().optional(),
  end: z.number().optional(),
});
const schema = z.object({ ...claimFields, kind: z.literal("machines").optional(), schedule: z.array(rowSchema) });

function createSetupLookup({ setups }: MachinesScenario) {
  const durationsByKey = new Map(
    setups.map(({ machine, from, to, duration }) => [JSON.stringify([machine, from, to]), duration]),
  );
  return (machine: string, from: string | undefined, to: string | undefined): number => {
    if (from === undefined || to === undefined) return 0;
    const patterns =
      from === to
        ? [[from, to]]
        : [
            [from, to],
            ["*", to],
            [from, "*"],
            ["*", "*"],
          ];
    for (const scope of [machine, undefined]) {
      for (const pattern of patterns) {
        const duration = durationsByKey.get(JSON.stringify([scope, ...pattern]));
        if (duration !== undefined) return duration;
      }
    }
    return 0;
  };
}

export function checkMachines(
  scenario: MachinesScenario,
  input: unknown,
  { source, timeTolerance }: CheckOptions,
): Verdict {
  const result = validateInput(schema, input, source);
  const jobsById = new Map(scenario.jobs.map((job) => [job.id, job]));
  const audit = new Audit(scenario, jobsById, "job");
  const actualDurations = new Map(
    scenario.disruptions.flatMap((disruption) =>
      disruption.type === "actual" ? [[disruption.id, disruption.duration] as const] : [],
    ),
  );
  const getSetupTime = createSetupLookup(scenario);
  const machinesById = new Map(
    scenario.machines.map(({ id, family, unavailable = [] }) => {
      const breaks = audit.getBreaks(
        id,
        0,
        unavailable.map(([from, until]) => [from, until ?? Infinity]),
      );
      return [id, { family, breaks, readyTime: 0, lastJobId: "" }];
    }),
  );

  let cost = 0;
  const rows = result.schedule.map((row, index) => ({ ...row, path: `schedule[${index}]` }));
  for (const { path, ...claimedRow } of sortRowsByTime(
    rows,
    (row) => row.machine,
    (row) => [row.start, row.end],
  )) {
    const machine = machinesById.get(claimedRow.machine);
    if (machine === undefined)
      audit.report("unknown", path, `the scenario has no machine ${quoteValue(claimedRow.machine)}`);
    if (!audit.recordId(claimedRow.job, path) || machine === undefined) continue;
    const job = jobsById.get(claimedRow.job) as JobEntry;
    const jobLabel = `job ${quoteValue(job.id)}`;
    const readyTime = Math.max(machine.readyTime, job.release);
    const resumeTime = machine.breaks.getResumeTime(readyTime);
    const start = resolveClaimedTime(
      resolveClaimedTime(claimedRow.start ?? resumeTime, readyTime, timeTolerance),
      resumeTime,
      timeTolerance,
    );
    const plannedDuration = getDurationOnMachine(job.duration, claimedRow.machine);
    if (plannedDuration === undefined)
      audit.report("eligibility", path, `${jobLabel} has no duration on machine ${quoteValue(claimedRow.machine)}`);
    if (exceedsLimit(job.release, start))
      audit.report("release", path, `${jobLabel} starts at ${start}, before its release at ${job.release}`);
    if (exceedsLimit(machine.readyTime, start)) {
      audit.report(
        "overlap",
        path,
        `${jobLabel} starts at ${start}, but machine ${quoteValue(claimedRow.machine)} runs job ${quoteValue(machine.lastJobId)} until ${machine.readyTime}`,
      );
    }
    audit.checkNotCancelled(job.id, start, path);

    const setup = getSetupTime(claimedRow.machine, machine.family, job.family);
    if (claimedRow.setup !== undefined && exceedsLimit(Math.abs(claimedRow.setup - setup), 0)) {
      const [from, to] = [machine.family, job.family].map((family) =>
        family === undefined ? "no family" : `family ${quoteValue(family)}`,
      );
      audit.report("setup", path, `${jobLabel} has setup ${claimedRow.setup}; expected ${setup} from ${from} to ${to}`);
    }
    const end =
      plannedDuration === undefined
        ? (claimedRow.end ?? start)
        : machine.breaks.getFinishTime(
            start,
            setup + (getDurationOnMachine(actualDurations.get(job.id), claimedRow.machine) ?? plannedDuration),
          );
    if (end === Infinity && claimedRow.end === undefined)
      audit.report(
        "end",
        path,
        `${jobLabel} never ends: machine ${quoteValue(claimedRow.machine)} becomes permanently unavailable`,
      );
    if (claimedRow.end !== undefined && exceedsLimit(Math.abs(end - claimedRow.end), 0)) {
      audit.report(
        "end",
        path,
        `${jobLabel} ends at ${claimedRow.end}; expected ${end} from start ${start}, its setup, duration and pauses`,
      );
    }
    Object.assign(machine, {
      family: job.family ?? machine.family,
      readyTime: Math.max(machine.readyTime, end),
      lastJobId: job.id,
    });

    if (scenario.objective === "makespan") cost = Math.max(cost, end);
    else
      cost +=
        job.weight *
        (scenario.objective === "weighted-flow-time" ? end - job.release : Math.max(0, end - (job.due ?? end)));
  }
  return audit.createVerdict(result, cost);
}
