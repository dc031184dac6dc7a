import { quoteValue } from "../../core/errors.js";
import { type RawObject, type ReferenceChecker, toRawArray, toRawObject, type WorkCheck } from "../references.js";
import { SimilarNames } from "./similar-names.js";

/** Returns the families that `setups` names, or none if wildcards define setups to and from every other family. */
function listExplicitFamilies(setups: readonly RawObject[]): unknown[] {
  const hasWildcards = setups.some(({ from }) => from === "*") && setups.some(({ to }) => to === "*");
  return hasWildcards ? [] : setups.flatMap(({ from, to }) => [from, to]);
}

/** Reports the reference issues of the site, and returns the check for its jobs. */
export function checkMachinesReferences(scenario: RawObject, checker: ReferenceChecker): WorkCheck {
  const machineIds = checker.checkUniqueIds(scenario, "machines");
  const families = new SimilarNames(listExplicitFamilies(toRawArray(scenario.setups).map(toRawObject)));
  const checkFamily = ({ family }: RawObject, path: readonly PropertyKey[], targetChecker: ReferenceChecker) => {
    if (family === "*")
      targetChecker.report([...path, "family"], '"*" is the wildcard of setups, and is not a valid family name');
    const correction = families.findCorrection(family);
    if (correction !== undefined)
      targetChecker.report(
        [...path, "family"],
        `no setup names ${quoteValue(family)}; did you mean ${quoteValue(correction)}? If it is a family of its own, name it in a setup, whose duration may be 0`,
      );
  };
  const checkJob: WorkCheck = (job, path, targetChecker) => {
    checkFamily(job, path, targetChecker);
    if (typeof job.duration !== "object") return;
    for (const name of Object.keys(toRawObject(job.duration)))
      targetChecker.checkKnown(name, machineIds, "machine", [...path, "duration", name]);
  };

  for (const [index, machine] of toRawArray(scenario.machines).entries())
    checkFamily(toRawObject(machine), ["machines", index], checker);
  const setupKeys = toRawArray(scenario.setups).map((entry, index) => {
    const { from, to, machine } = toRawObject(entry);
    checker.checkKnown(machine, machineIds, "machine", ["setups", index, "machine"]);
    if (typeof from !== "string" || typeof to !== "string") return undefined;
    return `${from} → ${to}${typeof machine === "string" ? ` on ${machine}` : ""}`;
  });
  checker.checkUnique(setupKeys, (index) => ["setups", index], "setup");

  const jobIds = checker.checkUniqueIds(scenario, "jobs");
  checker.checkDisruptions(scenario, { ids: jobIds, label: "job" }, { ids: machineIds, label: "machine" });
  for (const [index, entry] of toRawArray(scenario.disruptions).entries())
    checkJob(toRawObject(entry), ["disruptions", index], checker);
  return checkJob;
}
