import { quoteValue } from "../../core/errors.js";
import type { Cell } from "./sheets.js";

// Detects the non-data rows of exported tables: totals and subtotals anywhere, and footers below the table.

const TOTAL_KEYWORDS = "(grand |sub-? ?)?totals?|sum|(zwischen)?summe|gesamt(summe|ergebnis)?|ergebnis|totaal|totale";
const TOTAL_LABEL_PATTERN = new RegExp(`^(${TOTAL_KEYWORDS}):?$`, "i");
/** Matches labels such as "Total INJ" or "pine Total", which may also be ids. */
const QUALIFIED_TOTAL_PATTERN = new RegExp(`^(${TOTAL_KEYWORDS})[\\s:(]|\\s(${TOTAL_KEYWORDS}):?$`, "i");
const FOOTER_PATTERN = new RegExp(
  [
    String.raw`^(\p{L}+ ){0,2}(exported|export|generated|printed|created|updated|extracted|downloaded|exportiert|erstellt|gedruckt)(:| (on|at|by|from|date|am|vom|von)\b| \d+[-./ ]\w)`,
    String.raw`^(as of|stand:?) \d+[-./ ]\w|^(source|quelle|notes?|filters?|applied filters|total|count|rows|records): `,
    String.raw`^(page|seite) \d+ ?(of|von|/) ?\d+$|^\(?\d+ (rows?|records?|entries|items|zeilen)\b`,
    String.raw`^[-*= ]*end of (report|file|list|data|export)\b|^(©|copyright |# |// )|^[-*=_\x60]{3,}$`,
  ].join("|"),
  "iu",
);
/** Words that often end a report, but could also be a name. */
const FOOTER_KEYWORD_PATTERN =
  /^(confidential|internal|restricted|draft|end|eof|vertraulich|intern|entwurf|ende|confidentiel)\.?$/i;
/** The minimum number of multi-cell rows for a single-cell row to count as an outlier. */
const MIN_PATTERN_ROW_COUNT = 3;
const DATE_PATTERN = /^\D{0,20}\d+([-./])\d+\1\d{2,4}\b/;
/** Totals are often rounded for display. */
const SUM_RELATIVE_TOLERANCE = 0.005;

export interface SummaryColumns {
  /** The index of the key column, or -1. */
  readonly keyIndex: number;
  /** The indices of all columns that are read. */
  readonly indices: readonly number[];
  /** The indices of the location columns, which are expected to be empty in a total row. */
  readonly locationIndices: readonly number[];
}

/** A row to skip or, if `ambiguity` is set, to reject with that message. */
export interface SummaryRow {
  readonly row: number;
  readonly kind: "total" | "footer";
  readonly ambiguity?: string;
}

type Rows = readonly (readonly Cell[])[];

const getLabel = (cells: readonly Cell[]) => String(cells.find((cell) => cell !== "")).slice(0, 200);
const countWords = (cell: Cell = "") => String(cell).split(/\s+/).length;

/**
 * Returns the number that `cell` starts with, parsed with `decimalMark`, or NaN. Times such as 1:30 are converted to
 * minutes.
 */
function parseAmount(cell: Cell = "", decimalMark: "." | ","): number {
  if (typeof cell === "number") return cell;
  const [, hours, minutes, seconds = 0] = /^(\d+):(\d\d)(?::(\d\d))?$/.exec(cell) ?? [];
  if (hours !== undefined) return 60 * Number(hours) + Number(minutes) + Number(seconds) / 60;
  const [, digits] = /^(-?\d[\d.,' ]{0,30})\p{L}{0,20}$/u.exec(cell) ?? [];
  return Number(digits?.replace(decimalMark === "." ? /[,' ]/g : /[.' ]/g, "").replace(",", "."));
}

/** Running sums of the data rows, overall and since the last total, under both decimal marks. */
class ColumnSums {
  private readonly decimalMarks = [".", ","] as const;
  private readonly overallSums: number[];
  private readonly groupSums: number[];
  private overallCount = 0;
  groupCount = 0;

  constructor(private readonly indices: readonly number[]) {
    this.overallSums = new Array(2 * indices.length).fill(0);
    this.groupSums = [...this.overallSums];
  }

  addRow(cells: readonly Cell[]): void {
    for (let sumIndex = 0; sumIndex < this.overallSums.length; sumIndex++) {
      const amount = parseAmount(cells[this.indices[sumIndex >> 1]], this.decimalMarks[sumIndex & 1]) || 0;
      this.overallSums[sumIndex] += amount;
      this.groupSums[sumIndex] += amount;
    }
    this.overallCount++;
    this.groupCount++;
  }

  startGroup(): void {
    this.groupSums.fill(0);
    this.groupCount = 0;
  }

  /** Returns whether `cell` equals the sum or the row count of column `index`, overall or since the last total. */
  isAggregate(cell: Cell, index: number): boolean {
    return this.decimalMarks.some((decimalMark, offset) => {
      const [amount, sumIndex] = [parseAmount(cell, decimalMark), 2 * this.indices.indexOf(index) + offset];
      return [this.overallSums[sumIndex], this.groupSums[sumIndex], this.overallCount, this.groupCount].some(
        (expected) => Math.abs(amount - expected) <= SUM_RELATIVE_TOLERANCE * Math.abs(expected),
      );
    });
  }
}

function findTotals(rows: Rows, { keyIndex, indices, locationIndices }: SummaryColumns): SummaryRow[] {
  const totals: SummaryRow[] = [];
  const sums = new ColumnSums(indices);
  let summedCount = 0;
  for (const [row, cells] of rows.entries()) {
    const label = getLabel(cells);
    const isQualified = !TOTAL_LABEL_PATTERN.test(label);
    if (isQualified && !QUALIFIED_TOTAL_PATTERN.test(label)) continue;
    const labelIndex = cells.findIndex((cell) => cell !== "");
    const filledIndices = indices.filter(
      (index) => index !== labelIndex && (cells[index] ?? "") !== "" && cells[index] !== "-",
    );
    // A row with a non-numeric value in another column is data.
    if (filledIndices.some((index) => Number.isNaN(parseAmount(cells[index], ".")))) continue;
    while (summedCount < row) sums.addRow(rows[summedCount++]);
    const hasSums = filledIndices.every((index) => sums.isAggregate(cells[index], index));
    const hasLocation = filledIndices.some((index) => locationIndices.includes(index));
    const hasKey = filledIndices.includes(keyIndex);
    if (row === 0 || (!hasSums && (isQualified || hasLocation || hasKey))) continue;
    const isUnambiguous =
      hasSums && !hasLocation && (!isQualified || (filledIndices.length > 0 && sums.groupCount !== 1));
    // A label such as "Total Berlin" with no other values is data, unless it is in the last row.
    if (isQualified && filledIndices.length === 0 && row < rows.length - 1) continue;
    const ambiguity = isUnambiguous
      ? undefined
      : `${quoteValue(label)} could be a row of totals or a row of data; delete the row, or rename it`;
    totals.push({ row, kind: "total", ambiguity });
    summedCount = row + 1;
    sums.startGroup();
  }
  return totals;
}

function findFooters(rows: Rows, rowNumbers: readonly number[], { keyIndex }: SummaryColumns): SummaryRow[] {
  const footers: SummaryRow[] = [];
  const hasSingleCell = (row: number) => rows[row].filter((cell) => cell !== "").length === 1;
  const hasSummaryLabel = (row: number) =>
    FOOTER_PATTERN.test(getLabel(rows[row])) || TOTAL_LABEL_PATTERN.test(getLabel(rows[row]));
  let tailStart = rows.length;
  while (tailStart > 1 && (hasSingleCell(tailStart - 1) || hasSummaryLabel(tailStart - 1))) tailStart--;
  let maxWordCount = 0;
  for (let row = 0; row < tailStart; row++) maxWordCount = Math.max(maxWordCount, countWords(rows[row][keyIndex]));

  const hasDigitInEveryKey = rows.every((cells, row) => row >= tailStart || /\d/.test(String(cells[keyIndex])));
  const isSingleCellOutlier =
    tailStart >= MIN_PATTERN_ROW_COUNT && rows.every((_, row) => row >= tailStart || !hasSingleCell(row));

  /** Whether an empty row separates the current row from the data rows. */
  let followsEmptyRow = false;
  for (let row = tailStart; row < rows.length; row++) {
    const label = getLabel(rows[row]);
    const wordCount = countWords(label);
    followsEmptyRow ||= rowNumbers[row] > rowNumbers[row - 1] + 1;
    const isMissingKeyDigit = hasDigitInEveryKey && !/\d/.test(label);
    const differsFromKeys = wordCount > maxWordCount || DATE_PATTERN.test(label) || isMissingKeyDigit;
    const isFreeText =
      FOOTER_KEYWORD_PATTERN.test(label) ||
      (followsEmptyRow ? differsFromKeys : wordCount > maxWordCount + 1 || (isSingleCellOutlier && isMissingKeyDigit));
    const ambiguity = `${quoteValue(label)} could be a footer or a row of data; delete the row, or move it to the top of the table`;
    if (FOOTER_PATTERN.test(label))
      footers.push({ row, kind: "footer", ambiguity: hasSingleCell(row) ? undefined : ambiguity });
    else if (isFreeText && hasSingleCell(row) && !TOTAL_LABEL_PATTERN.test(label))
      footers.push({ row, kind: "footer", ambiguity });
    else if (!TOTAL_LABEL_PATTERN.test(label)) maxWordCount = Math.max(maxWordCount, wordCount);
  }
  return footers;
}

/**
 * Returns the totals and footers among `rows`, which must not contain empty rows.
 * @param rowNumbers the row number of each row in its file; a gap indicates an empty row.
 */
export function findSummaryRows(rows: Rows, rowNumbers: readonly number[], columns: SummaryColumns): SummaryRow[] {
  const footers = findFooters(rows, rowNumbers, columns);
  const footerRows = new Set(footers.map(({ row }) => row));
  return [...findTotals(rows, columns).filter(({ row }) => !footerRows.has(row)), ...footers];
}
