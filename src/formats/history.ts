import { InputError } from "../core/errors.js";
import { readText } from "../core/files.js";
import { createWorkReader, type Scenario, type WorkEntry } from "../problems/scenario.js";
import { type JsonDocument, mapCollectingErrors, parseDocuments } from "./json.js";

/** Reads a history file as one unvalidated document per day. */
export async function readHistoryDocuments(path: string): Promise<JsonDocument[]> {
  const text = await readText(path);
  if (text.trim() === "") throw new InputError("is empty; expected one past day per line", path);
  return parseDocuments(text, path);
}

/** Validates `days` against the site of `scenario`, and returns the work entries of each day. */
export function checkHistory(days: readonly JsonDocument[], scenario: Scenario): WorkEntry[][] {
  if (days.length === 0) return [];
  const reader = createWorkReader(scenario);
  return mapCollectingErrors(days, ({ value, source }) => reader.readDay(value, source));
}

/** Wraps in-memory `days` as documents, with a `source` label for error messages. */
export function toHistoryDocuments(days: readonly unknown[] = []): JsonDocument[] {
  return days.map((value, index) => ({ value, source: `history, day ${index + 1}` }));
}

/** Reads a history file, and returns a function that validates its days against a scenario's site. */
export async function readHistory(path: string): Promise<(scenario: Scenario) => WorkEntry[][]> {
  const days = await readHistoryDocuments(path);
  return (scenario) => checkHistory(days, scenario);
}
