import { InputError } from "../core/errors.js";
import { readText } from "../core/files.js";
import type { CheckOptions } from "../problems/checker/audit.js";
import type { AnyScenario } from "../problems/scenario.js";
import { isJsonLike, parseDocuments } from "./json.js";
import type { PlanSettings } from "./plans/read-table.js";
import { readSolution } from "./solution.js";

export interface CheckInput extends CheckOptions {
  readonly scenario: AnyScenario;
  readonly result: unknown;
  readonly source: string;
}

/**
 * Reads the results in `path` and pairs them with `scenarios`. JSON results must be in scenario order, with the same
 * count for each scenario, as the CLI prints them. A plan table or a `.sol` file requires a single scenario.
 */
export async function readResults(
  path: string,
  scenarios: readonly AnyScenario[],
  settings: PlanSettings = {},
): Promise<CheckInput[]> {
  const [firstScenario] = scenarios;
  if (/\.(csv|tsv|xlsx?)$/i.test(path)) {
    if (scenarios.length > 1)
      throw new InputError(`a plan table applies to one scenario, but ${scenarios.length} were given`, path);
    return [
      {
        scenario: firstScenario,
        source: path,
        ...(await (await import("./plans/read-table.js")).readPlan(path, firstScenario, settings)),
      },
    ];
  }
  if (settings.retime) throw new InputError("--retime applies only to a plan in a .csv or .xlsx file", path);
  const text = await readText(path);
  if (!isJsonLike(text)) {
    if (scenarios.length > 1 || firstScenario.kind !== "routing")
      throw new InputError("is not JSON, and a .sol file requires a single routing scenario", path);
    return [{ scenario: firstScenario, source: path, ...readSolution(text, firstScenario, path) }];
  }
  const documents = parseDocuments(text, path);
  const resultsPerScenario = documents.length / scenarios.length;
  if (!Number.isInteger(resultsPerScenario))
    throw new InputError(
      `contains ${documents.length} results for ${scenarios.length} scenarios; expected the same number for each`,
      path,
    );
  return documents.map(({ value, source }, index) => ({
    scenario: scenarios[Math.floor(index / resultsPerScenario)],
    result: value,
    source,
  }));
}
