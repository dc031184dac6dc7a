import parseJson, { type JSONError } from "parse-json";
import { InputError } from "../core/errors.js";

export interface JsonDocument {
  /** The file path, with the line or entry number if the file contains several documents. */
  readonly source: string;
  readonly value: unknown;
}

export interface JsonText {
  readonly source: string;
  readonly text: string;
}

export function isJsonLike(text: string): boolean {
  return /^\s*[{[]/.test(text);
}

export function parseDocument({ text, source }: JsonText): JsonDocument {
  try {
    return { source, value: parseJson(text) };
  } catch (error) {
    const jsonError = error as JSONError;
    // The code frame is only useful for short, multi-line text. The library's own message would add ANSI colors.
    const excerpt = text.length < 100_000 && text.includes("\n") ? jsonError.rawCodeFrame : undefined;
    const cause = (jsonError.cause as Error).message;
    throw new InputError(`is not valid JSON: ${cause}${excerpt ? `\n\n${excerpt}` : ""}`, source);
  }
}

/**
 * Maps `items` with `readItem`.
 * @throws InputError that combines the InputErrors of up to 100 items.
 */
export function mapCollectingErrors<Item, Value>(items: readonly Item[], readItem: (item: Item) => Value): Value[] {
  const errors: InputError[] = [];
  const values: Value[] = [];
  for (const item of items) {
    try {
      values.push(readItem(item));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      if (errors.push(error) === 100) break;
    }
  }
  if (errors.length > 0)
    throw errors.length === 1 ? errors[0] : new InputError(errors.map(({ message }) => ({ path: "", message })));
  return values;
}

/**
 * Splits `text` into one JSON text per line if it is JSON Lines, whatever the extension of `path`. Otherwise returns
 * undefined.
 */
export function splitJsonLines(text: string, path: string): JsonText[] | undefined {
  const trimmedText = text.trim();
  const firstLine = trimmedText.slice(0, Math.max(0, trimmedText.indexOf("\n"))).trimEnd();
  const isOnePerLine = firstLine.endsWith("}") && /^\s*\{/.test(trimmedText.slice(firstLine.length));
  if (!isOnePerLine && !(firstLine.length > 1 && firstLine.startsWith("{") && path.toLowerCase().endsWith(".jsonl")))
    return undefined;
  return text
    .split("\n")
    .map((line, index) => ({ text: line, source: `${path}, line ${index + 1}` }))
    .filter((line) => line.text.trim() !== "");
}

/** Parses a single JSON document, an array of documents, or JSON Lines. */
export function parseDocuments(text: string, path: string): JsonDocument[] {
  const lines = splitJsonLines(text, path);
  if (lines !== undefined) return mapCollectingErrors(lines, parseDocument);
  const document = parseDocument({ text, source: path });
  return Array.isArray(document.value) && document.value.length > 0
    ? document.value.map((value, index) => ({ value, source: `${path}, entry ${index + 1}` }))
    : [document];
}
