/** Text is trimmed, and "" is an empty cell. A spreadsheet date is ISO 8601 text after `SPREADSHEET_DATE_PREFIX`. */
export type Cell = string | number;

/** Marks a date that a spreadsheet stored as a serial number, where midnight may mean a date without a time. */
export const SPREADSHEET_DATE_PREFIX = "\u{1F4C5}";

/** A candidate table in a file: one sheet of a workbook, or the text split at one separator. */
export interface Sheet {
  readonly name?: string;
  readonly separator?: string;
  /** The first `PREVIEW_ROW_COUNT` rows, which are searched for the header. */
  readonly previewRows: readonly (readonly Cell[])[];
  readRows(): readonly (readonly Cell[])[];
  /** Returns a number as the workbook displays it, if its format adds leading zeros or text. */
  getDisplayText?(row: number, column: number): string | undefined;
}

export const PREVIEW_ROW_COUNT = 50;
export const MAX_TABLE_BYTES = 200 * 2 ** 20;

export const toColumnLetters = (index: number): string =>
  (index >= 26 ? toColumnLetters(Math.floor(index / 26) - 1) : "") + String.fromCharCode(65 + (index % 26));
