import { existsSync } from "node:fs";
import { InputError, quoteValue } from "../core/errors.js";
import { readText } from "../core/files.js";
import type { Rounding } from "../problems/routing/schema.js";
import { type AnyScenario, parseScenario, requireOnlineScenario, type Scenario } from "../problems/scenario.js";
import { toScenario } from "./benchmark-instance.js";
import { isJsonLike, mapCollectingErrors, parseDocuments } from "./json.js";
import { isSolomon, readSolomon } from "./solomon.js";
import { readVrplib } from "./vrplib.js";

/** A validated scenario with its origin. */
export interface LoadedScenario<ScenarioType extends AnyScenario = AnyScenario> {
  readonly scenario: ScenarioType;
  /** The file path, with the line or entry number if the file contains several scenarios. */
  readonly source: string;
  /** For a benchmark file: a human-readable description of how its distances were computed. */
  readonly distanceRule?: string;
}

/**
 * Reads a JSON scenario, JSON Lines of scenarios, or a VRPLIB, Solomon or TSPLIB file. The format is detected from the
 * content.
 * @param rounding the distance rounding for a benchmark file whose header does not determine it.
 * @throws InputError that lists all validation issues.
 */
export async function readScenarios(path: string, rounding?: Rounding): Promise<LoadedScenario[]> {
  return parseScenarios(await readText(path), path, rounding);
}

/**
 * Reads scenarios like `readScenarios`.
 * @throws InputError also if a scenario cannot be simulated online.
 */
export async function readOnlineScenarios(path: string, rounding?: Rounding): Promise<LoadedScenario<Scenario>[]> {
  return (await readScenarios(path, rounding)).map((loadedScenario) => ({
    ...loadedScenario,
    scenario: requireOnlineScenario(loadedScenario.scenario, loadedScenario.source),
  }));
}

/** Returns whether `name`, which may be a file path or a preset name, is a file path. */
export const isFilePath = (name: string) => /[./\\]/.test(name) || existsSync(name);

export function parseScenarios(text: string, path: string, rounding?: Rounding): LoadedScenario[] {
  if (text.trim() === "") throw new InputError("is empty", path);
  if (isJsonLike(text))
    return mapCollectingErrors(parseDocuments(text, path), ({ value, source }) => ({
      scenario: parseScenario(value, source),
      source,
    }));
  const isSolomonFile = isSolomon(text);
  if (!isSolomonFile && !/^[ \t]*(dimension|\w+_section)\b/im.test(text)) {
    const [firstLine] = text.trimStart().split("\n", 1);
    throw new InputError(
      `is not a scenario in JSON, nor a VRPLIB, Solomon or TSPLIB file; it starts with ${quoteValue(firstLine)}`,
      path,
    );
  }
  const instance = (isSolomonFile ? readSolomon : readVrplib)(text, path, rounding);
  return [{ scenario: parseScenario(toScenario(instance), path), source: path, distanceRule: instance.distanceRule }];
}
