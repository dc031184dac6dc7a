import type { ScenarioInput } from "../problems/scenario.js";
import type { CompareInput, CompareOptions } from "./compare.js";
import type { Comparison } from "./comparison.js";
import type { StressOptions, StressReport } from "./stress.js";

// The public entry points. They import the thread pool and the statistics only when they are called.

/**
 * Runs the policies on the same scenarios in parallel, and reports which differences are statistically significant.
 * @throws InputError for an invalid scenario or option. A policy's failure is recorded in the result, not thrown.
 */
export async function compare(scenarios: readonly CompareInput[], options: CompareOptions): Promise<Comparison> {
  const { compareSubjects, toSubject } = await import("./compare.js");
  return compareSubjects(scenarios.map(toSubject), options);
}

/**
 * Sweeps each stress factor on one scenario, finds the level at which each policy breaks down, and searches for each
 * policy's worst-case scenario.
 * @throws InputError for an invalid scenario or option. A policy's failure is recorded in the result, not thrown.
 */
export async function stress(scenario: ScenarioInput, options: StressOptions = {}): Promise<StressReport> {
  return (await import("./stress.js")).stressScenario(scenario, options);
}
