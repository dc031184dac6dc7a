import { quoteValue } from "../../core/errors.js";
import { LIMITS } from "../common-schema.js";
import { type RawObject, type ReferenceChecker, toRawArray, toRawObject } from "../references.js";

export function checkFlowshopReferences(scenario: RawObject, checker: ReferenceChecker): void {
  const stages = toRawArray(scenario.stages).map((stage) => toRawArray(toRawObject(stage).machines));
  const paths = stages.flatMap((names, stage) => names.map((_, index) => ["stages", stage, "machines", index]));
  const machineIds = checker.checkUnique(stages.flat(), (index) => paths[index]);
  const jobs = toRawArray(scenario.jobs);
  if (jobs.length * paths.length > LIMITS.flowshopPairCount) {
    checker.report(
      ["jobs"],
      `${jobs.length} jobs on ${paths.length} machines exceed the limit of ${LIMITS.flowshopPairCount} pairs`,
    );
    return;
  }
  checker.checkUniqueIds(scenario, "jobs");
  for (const [index, job] of jobs.entries()) {
    const { duration } = toRawObject(job);
    if (typeof duration !== "object") continue;
    const path = ["jobs", index, "duration"];
    for (const name of Object.keys(toRawObject(duration)))
      checker.checkKnown(name, machineIds, "machine", [...path, name]);
    for (const [stage, names] of stages.entries()) {
      if (names.length > 0 && !names.some((name) => Object.hasOwn(toRawObject(duration), String(name))))
        checker.report(path, `names no machine of stages[${stage}], such as ${quoteValue(names[0])}`);
    }
  }
}
