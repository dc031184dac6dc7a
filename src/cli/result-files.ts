import { extname } from "node:path";
import { InputError } from "../core/errors.js";
import { formatGeoJson } from "../formats/plans/geojson.js";
import { formatSolution } from "../formats/solution.js";
import type { RoutingResult } from "../problems/routing/schema.js";
import type { AnyResult, AnyScenario } from "../problems/scenario.js";

const ROUTE_FORMATTERS = { ".sol": formatSolution, ".geojson": formatGeoJson };

/**
 * Returns the formatter for `resultCount` results in the format that the extension of `path` selects.
 * @throws InputError if the format cannot represent the results, so that the command fails before the search.
 */
export async function createResultFormatter(
  path: string,
  scenario: AnyScenario,
  resultCount: number,
  separator?: string,
): Promise<(results: readonly AnyResult[]) => string> {
  const extension = extname(path).toLowerCase();
  if (extension === ".json" || extension === ".jsonl")
    return (results) => results.map((result) => `${JSON.stringify(result)}\n`).join("");
  if (extension !== ".csv" && extension !== ".sol" && extension !== ".geojson")
    throw new InputError("--out must end in .json, .jsonl, .csv, .geojson or .sol", path);
  if (extension === ".csv") {
    if (resultCount > 1)
      throw new InputError(
        `a .csv file holds one plan, but there are ${resultCount} runs; give one scenario and one policy`,
        path,
      );
    const { formatPlan } = await import("../formats/plans/write-table.js");
    return ([result]) => formatPlan(scenario, result, separator);
  }
  if (scenario.kind !== "routing" || resultCount > 1)
    throw new InputError(`a ${extension} file holds one routing result`, path);
  const formatRoutes = ROUTE_FORMATTERS[extension];
  formatRoutes(scenario, { trips: [], cost: 0, unassigned: [] });
  return ([result]) => formatRoutes(scenario, result as RoutingResult);
}
