import { z } from "zod";
import { quoteValue } from "../../core/errors.js";
import { validateInput } from "../../core/validation.js";
import type { FlowshopScenario } from "../flowshop/schema.js";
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
  end: z.number().optional(),
});
const schema = z.object({ ...claimFields, kind: z.literal("flowshop").optional(), schedule: z.array(rowSchema) });

export function checkFlowshop(
  scenario: FlowshopScenario,
  input: unknown,
  { source, timeTolerance }: CheckOptions,
): Verdict {
  const result = validateInput(schema, input, source);
  const jobsById = new Map(scenario.jobs.map((job) => [job.id, job]));
  const audit = new Audit({ disruptions: [] }, jobsById, "job");
  const stageByMachine = new Map(
    scenario.stages.flatMap(({ machines }, stage) => machines.map((name) => [name, stage])),
  );
  const inputRows = result.schedule.map((row, index) => ({ ...row, path: `schedule[${index}]` }));
  const rows = sortRowsByTime(
    inputRows,
    (row) => row.machine,
    (row) => [row.start, row.end],
  ).sort((first, second) => (stageByMachine.get(first.machine) ?? 0) - (stageByMachine.get(second.machine) ?? 0));
  const lastOperationByMachine = new Map<string, { job: string; end: number }>();
  const operationsByJob = new Map<string, { path: string; start: number; end: number }[]>();

  let cost = 0;
  for (const { job: id, machine, start: claimedStart, end: claimedEnd, path } of rows) {
    const [job, stage] = [jobsById.get(id), stageByMachine.get(machine)];
    const jobLabel = `job ${quoteValue(id)}`;
    if (stage === undefined) audit.report("unknown", path, `the scenario has no machine ${quoteValue(machine)}`);
    if (!operationsByJob.has(id) && audit.recordId(id, path)) operationsByJob.set(id, []);
    if (job === undefined || stage === undefined) continue;
    const lastOperation = lastOperationByMachine.get(machine);
    const operations = operationsByJob.get(id) ?? [];
    const start = resolveClaimedTime(
      claimedStart,
      Math.max(lastOperation?.end ?? 0, operations[stage - 1]?.end ?? 0),
      timeTolerance,
    );
    const duration = getDurationOnMachine(job.duration, machine);
    if (duration === undefined)
      audit.report("eligibility", path, `${jobLabel} has no duration on machine ${quoteValue(machine)}`);
    const end = duration === undefined ? (claimedEnd ?? start) : start + duration;
    if (exceedsLimit(Math.abs(end - (claimedEnd ?? end)), 0))
      audit.report(
        "end",
        path,
        `${jobLabel} ends at ${claimedEnd}; expected ${end} (start ${start} plus duration ${duration})`,
      );
    if (exceedsLimit(0, start)) audit.report("release", path, `${jobLabel} starts at ${start}, before time 0`);
    if (lastOperation !== undefined && exceedsLimit(lastOperation.end, start))
      audit.report(
        "overlap",
        path,
        `${jobLabel} starts at ${start}, but machine ${quoteValue(machine)} runs job ${quoteValue(lastOperation.job)} until ${lastOperation.end}`,
      );
    if (lastOperation === undefined || end > lastOperation.end) lastOperationByMachine.set(machine, { job: id, end });
    if (operations[stage] !== undefined)
      audit.report("duplicate", path, `${jobLabel} already has a row for stage ${stage} at ${operations[stage].path}`);
    operations[stage] ??= { path, start, end };
    cost = Math.max(cost, end);
  }

  for (const [id, operations] of operationsByJob) {
    for (const stage of scenario.stages.keys()) {
      const [previousOperation, operation] = [operations[stage - 1], operations[stage]];
      if (operation === undefined) audit.report("missing", "", `job ${quoteValue(id)} has no row for stage ${stage}`);
      else if (previousOperation !== undefined && exceedsLimit(previousOperation.end, operation.start))
        audit.report(
          "stage-order",
          operation.path,
          `job ${quoteValue(id)} starts stage ${stage} at ${operation.start}, before it ends stage ${stage - 1} at ${previousOperation.end}`,
        );
    }
  }
  return audit.createVerdict(result, cost);
}
