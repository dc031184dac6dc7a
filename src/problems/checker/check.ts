import { type AnyScenario, parseScenario, type ScenarioInput } from "../scenario.js";
import type { CheckOptions, Verdict } from "./audit.js";
import { checkFlowshop } from "./flowshop.js";
import { checkMachines } from "./machines.js";
import { checkRouting } from "./routing.js";

/**
 * Recomputes the cost of `result`, and lists each constraint of `scenario` that it violates.
 * @throws InputError if `scenario` is invalid, or `result` does not have the shape of a result.
 */
export function check(scenario: ScenarioInput, result: unknown): Verdict {
  return checkParsedScenario(parseScenario(scenario), result, { source: "result" });
}

export function checkParsedScenario(scenario: AnyScenario, result: unknown, options: CheckOptions): Verdict {
  const verdict =
    scenario.kind === "flowshop"
      ? checkFlowshop(scenario, result, options)
      : scenario.kind === "machines"
        ? checkMachines(scenario, result, options)
        : checkRouting(scenario, result, options);
  const labelPaths = (text: string) =>
    text.replace(/\w+\[\d+\](\.stops\[\d+\])?/g, (path) => options.labelsByPath?.get(path) ?? path);
  return {
    ...verdict,
    violations: verdict.violations.map(({ rule, path, message }) => ({
      rule,
      path: labelPaths(path),
      message: labelPaths(message),
    })),
  };
}
