import { distance } from "fastest-levenshtein";
import { InputError, quoteValue } from "../../core/errors.js";
import { minBy, range } from "../../core/lists.js";
import type { Cell, Sheet } from "./sheets.js";

/** Returns the comparison key of a header, which ignores letter case, spaces and punctuation. */
export const toHeaderKey = (name: Cell) =>
  String(name)
    .normalize()
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");

/** Returns the words of `header` in lower case. "runTime_h" gives "run", "time" and "h". */
export const splitWords = (header: string): string[] =>
  header
    .slice(0, 200)
    .replace(/(?<=\p{Ll})(?=\p{Lu})/gu, " ")
    .toLowerCase()
    .match(/\p{L}+|\d+|\//gu) ?? [];

/** The field to which a header maps. */
export interface FieldMapping {
  readonly field: string;
}

export interface TableLayout {
  /** The table name, such as "jobs". A sheet with this name is preferred. */
  readonly name: string;
  readonly fields: readonly string[];
  /** The first required field is the row key. */
  readonly requiredFields: readonly string[];
  /**
   * Maps a header to a field. Returns null to ignore the column, or undefined to match the header against `fields`.
   * @param headerKeys the keys of all headers in the row of `header`.
   */
  mapHeader(header: string, headerKeys: ReadonlySet<string>): FieldMapping | null | undefined;
  /** Returns a specific error message for an unknown header, or undefined for the default message. */
  explainUnknownHeader?(header: string): string | undefined;
  /** The remedy that is appended to the default message for an unknown column. */
  readonly unknownColumnHint: string;
  readonly sheet?: string;
  readonly encoding?: string;
  /** Whether the table may or must be square, with the same names as row labels and as headers. */
  readonly squareMode?: "allowed" | "required";
  /** Returns whether a row is known to be data, which overrides the detection of totals and footers. */
  isDataRow?(cells: readonly Cell[]): boolean;
}

export interface HeaderLocation {
  readonly sheet: Sheet;
  readonly row: number;
  /** For a square table: the index of the row label column. */
  readonly labelIndex?: number;
}

/** Returns the mapping of `header`, null if its column is ignored, or undefined if it is unknown. */
export function resolveHeader(layout: TableLayout, header: string, headerKeys: ReadonlySet<string>) {
  const mapping = layout.mapHeader(header, headerKeys);
  if (mapping !== undefined) return mapping;
  const field = layout.fields.find((candidate) => toHeaderKey(candidate) === toHeaderKey(header));
  return field === undefined ? undefined : { field };
}

/** Returns the field that `header` misspells or contains as a word, or undefined if there is no close, unique match. */
export function guessField(header: string, fields: readonly string[]): string | undefined {
  const key = toHeaderKey(header).slice(0, 100);
  const sortLetters = (text: string) => [...text].sort().join("");
  const getDistance = (field: string) => distance(key, toHeaderKey(field));
  const nearestField = minBy(fields, getDistance);
  if (nearestField !== undefined && getDistance(nearestField) <= Math.min(2, Math.floor(key.length / 4)))
    return nearestField;
  const words = splitWords(header);
  const matches = fields.filter(
    (field) => (field.length > 2 && words.includes(field)) || sortLetters(toHeaderKey(field)) === sortLetters(key),
  );
  return matches.length === 1 ? matches[0] : undefined;
}

/** Columns such as a machine id may precede the row labels of a square table. */
const MAX_LABEL_INDEX = 2;

/** Returns the first row of `sheet` whose names also occur as row labels in a column below it. */
function findSquareHeader(sheet: Sheet): HeaderLocation | undefined {
  const { previewRows } = sheet;
  const countCells = (row: number) => previewRows[row].filter((cell) => cell !== "").length;
  const getName = (row: number, column: number) =>
    (sheet.getDisplayText?.(row, column) ?? String(previewRows[row][column] ?? "")).toLowerCase();
  const filledRows = range(previewRows.length).filter(countCells);
  for (const [filledIndex, row] of filledRows.entries()) {
    // If the previous row has at least as many cells, it is a header and this row is data.
    if (filledIndex > 0 && countCells(row) > 2 && countCells(filledRows[filledIndex - 1]) >= countCells(row)) break;
    for (let labelIndex = 0; labelIndex <= MAX_LABEL_INDEX; labelIndex++) {
      const names = new Set(
        range(previewRows[row].length).map((column) => (column > labelIndex ? getName(row, column) : "")),
      );
      const labels = new Set(filledRows.slice(filledIndex + 1).map((laterRow) => getName(laterRow, labelIndex)));
      names.delete("");
      labels.delete("");
      const sharedCount = names.intersection(labels).size;
      if (names.size >= 2 && sharedCount > 0 && 2 * sharedCount >= Math.min(names.size, labels.size))
        return { sheet, row, labelIndex };
    }
  }
  return undefined;
}

/** Returns the sheet or separator, and the row, with the most recognized headers, or the header of a square table. */
export function locateHeader(sheets: readonly Sheet[], layout: TableLayout, path: string): HeaderLocation {
  const namedSheets = sheets.filter(
    ({ name }) => name !== undefined && toHeaderKey(name) === toHeaderKey(layout.sheet ?? layout.name),
  );
  if (layout.sheet !== undefined && namedSheets.length === 0 && sheets[0].name !== undefined)
    throw new InputError(
      `has no sheet ${quoteValue(layout.sheet)}; its sheets are ${sheets.map(({ name }) => quoteValue(name)).join(", ")}`,
      path,
    );
  const eligibleSheets = namedSheets.length > 0 ? namedSheets : sheets;
  const candidates = eligibleSheets.flatMap((sheet) =>
    sheet.previewRows.flatMap((cells, row) => {
      const headers = cells.filter((cell) => cell !== "");
      const headerKeys = new Set(headers.map(toHeaderKey));
      const fields = headers.flatMap((header) => resolveHeader(layout, String(header), headerKeys)?.field ?? []);
      // If no header is recognized, the widest row is selected, so that the errors can suggest corrections for it.
      const score = fields.length > 0 ? 1000 * fields.length - headers.length : headers.length / 1e6;
      return headers.length === 0 ? [] : { sheet, row, fields, score };
    }),
  );
  let rankedHeaders: (HeaderLocation & { score: number })[] = candidates;
  if (rankedHeaders.length === 0) throw new InputError("is empty", path);
  const hasListHeader = candidates.some(({ fields }) => layout.requiredFields.every((field) => fields.includes(field)));
  if (layout.squareMode === "required" || (layout.squareMode === "allowed" && !hasListHeader)) {
    const squareHeaders = eligibleSheets.flatMap((sheet) => findSquareHeader(sheet) ?? []);
    if (squareHeaders.length > 0) rankedHeaders = squareHeaders.map((squareHeader) => ({ ...squareHeader, score: 0 }));
    else if (layout.squareMode === "required")
      throw new InputError("is not a square table: its header row and its first column must list the same names", path);
  }
  const bestHeader = minBy(rankedHeaders, ({ score }) => -score) as (typeof rankedHeaders)[number];
  const tiedHeader = rankedHeaders.find(
    ({ sheet, score }) => sheet.name !== bestHeader.sheet.name && score === bestHeader.score,
  );
  if (tiedHeader !== undefined)
    throw new InputError(
      `the sheets ${quoteValue(bestHeader.sheet.name)} and ${quoteValue(tiedHeader.sheet.name)} could both be the ${layout.name} table; select one with ${layout.name}.sheet in a --map file`,
      path,
    );
  return bestHeader;
}
