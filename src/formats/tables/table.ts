import { type Fault, InputError, quoteValue } from "../../core/errors.js";
import { range } from "../../core/lists.js";
import {
  type FieldMapping,
  guessField,
  type HeaderLocation,
  locateHeader,
  resolveHeader,
  type TableLayout,
  toHeaderKey,
} from "./headers.js";
import { readSheets } from "./read-sheets.js";
import { type Cell, type Sheet, SPREADSHEET_DATE_PREFIX, toColumnLetters } from "./sheets.js";
import { findSummaryRows } from "./summary-rows.js";

export interface Column extends FieldMapping {
  readonly header: string;
  readonly index: number;
}

/** The field name of the row label column of a square table. */
export const ROW_LABEL_FIELD = "label";
const LOCATION_FIELDS = ["x", "y", "lat", "lon", "place"];
/** Markers that exports use for a missing value. */
const NULL_MARKER_PATTERN = /^(null|none|nan|nat|n\/a|\\n|-|–)$/i;

export const isNullMarker = (cell: Cell) =>
  typeof cell === "string" && cell.length < 5 && NULL_MARKER_PATTERN.test(cell);

/** An input table: its data rows, its column mapping, and the validation issues collected for it. */
export class Table {
  readonly columnsByField = new Map<string, Column>();
  readonly separator: string | undefined;
  readonly headers: readonly string[];
  /** The 1-based row number of each data row, as displayed in a spreadsheet. */
  private rowNumbers: number[] = [];
  private cells: (readonly Cell[])[] = [];
  private readonly rowIssues: (Fault & { row: number })[] = [];
  private readonly reportedPaths = new Set<string>();
  readonly notes: string[] = [];

  /** The value columns of a square table. Empty for any other table. */
  readonly squareColumns: Column[] = [];
  private readonly sheet: Sheet;

  private constructor(
    readonly source: string,
    { sheet, row: headerRow, labelIndex }: HeaderLocation,
    private readonly layout: TableLayout,
  ) {
    const rows = sheet.readRows();
    this.sheet = sheet;
    this.separator = sheet.separator;
    this.headers = rows[headerRow].map((cell, column) => sheet.getDisplayText?.(headerRow, column) ?? String(cell));
    const isHeader = (row: readonly Cell[]) => this.headers.every((header, column) => (row[column] ?? "") === header);
    for (let row = headerRow + 1; row < rows.length; row++) {
      if (rows[row].every((cell) => cell === "") || isHeader(rows[row])) continue;
      this.rowNumbers.push(row + 1);
      this.cells.push(rows[row]);
    }
    this.readHeader(headerRow + 1, labelIndex);
    this.removeSummaryRows(labelIndex);
    this.reportExtraCells(labelIndex);
  }

  static async read(path: string, layout: TableLayout): Promise<Table> {
    const sheets = await readSheets(path, layout.encoding);
    const location = locateHeader(sheets, layout, path);
    const { name } = location.sheet;
    return new Table(sheets.length > 1 && name ? `${path}, sheet ${name}` : path, location, layout);
  }

  get length(): number {
    return this.cells.length;
  }

  /** The issues, sorted by row. Header and column issues come first. */
  get issues(): Fault[] {
    return this.rowIssues
      .toSorted((first, second) => first.row - second.row)
      .map(({ path, message }) => ({ path, message }));
  }

  get hasHeaderIssues(): boolean {
    return this.rowIssues[0]?.row === 0;
  }

  getRowNumber(row: number): number {
    return this.rowNumbers[row];
  }

  getCell(row: number, field: string): Cell {
    return this.cells[row][this.columnsByField.get(field)?.index ?? -1] ?? "";
  }

  /** Returns a number as its workbook displays it, if its format adds leading zeros or text. Otherwise undefined. */
  getFormattedText(row: number, index: number): string | undefined {
    return this.sheet.getDisplayText?.(this.rowNumbers[row] - 1, index);
  }

  /**
   * Removes the rows for which `predicate` is false. Changes row indices, so it must be called before columns are read.
   */
  filterRows(predicate: (cells: readonly Cell[], row: number) => boolean): void {
    const isKept = this.cells.map(predicate);
    this.rowNumbers = this.rowNumbers.filter((_, row) => isKept[row]);
    this.cells = this.cells.filter((_, row) => isKept[row]);
  }

  /** Maps the column of `field` to `newField` instead. */
  reassignColumn(field: string, newField: string): void {
    this.columnsByField.set(newField, { ...(this.columnsByField.get(field) as Column), field: newField });
    this.columnsByField.delete(field);
  }

  /** Reports an issue of the entire column of `field`, at most once per column. */
  reportColumn(field: string, message: string): undefined {
    const { index, header } = this.columnsByField.get(field) as Column;
    const path = `${this.source}: column ${toColumnLetters(index)}${header === "" ? "" : ` (${header})`}`;
    if (!this.reportedPaths.has(path)) this.rowIssues.push({ row: 0.5, path, message });
    this.reportedPaths.add(path);
    return undefined;
  }

  /**
   * Reports an issue of a cell, or of the row if `field` is undefined. Only the first is kept, because later ones
   * follow from it.
   */
  reportCell(row: number, field: string | undefined, message: string): undefined {
    const column = this.columnsByField.get(field ?? "");
    const columnLabel = column
      ? `, column ${toColumnLetters(column.index)} (${column.header})`
      : field
        ? `, ${field}`
        : "";
    const path = `${this.source}: row ${this.rowNumbers[row]}${columnLabel}`;
    if (!this.reportedPaths.has(path))
      this.rowIssues.push({
        row: this.rowNumbers[row],
        path,
        message: message.replaceAll(SPREADSHEET_DATE_PREFIX, ""),
      });
    this.reportedPaths.add(path);
    return undefined;
  }

  hasIssue(row: number, field: string): boolean {
    const column = this.columnsByField.get(field);
    return (
      column !== undefined &&
      this.reportedPaths.has(
        `${this.source}: row ${this.rowNumbers[row]}, column ${toColumnLetters(column.index)} (${column.header})`,
      )
    );
  }

  /**
   * Applies `readCell` to each cell of `field`. Empty cells and null markers give undefined; a missing column gives [].
   */
  mapCells<Value>(field: string, readCell: (cell: Cell, row: number) => Value | undefined): (Value | undefined)[] {
    const index = this.columnsByField.get(field)?.index ?? -1;
    if (index < 0) return [];
    return this.cells.map(({ [index]: cell = "" }, row) =>
      cell === "" || isNullMarker(cell) ? undefined : readCell(cell, row),
    );
  }

  /**
   * Reads `field` as displayed text. Reports values that a spreadsheet converted to a date or to scientific notation.
   */
  readTexts(field: string): (string | undefined)[] {
    const index = this.columnsByField.get(field)?.index;
    if (index === undefined) return [];
    return range(this.length).map((row) => {
      const cell = this.getCell(row, field);
      if (
        typeof cell === "number"
          ? Math.abs(cell) >= 1e15
          : /^\d[.,]\d+E\+\d\d$/.test(cell) || cell.startsWith(SPREADSHEET_DATE_PREFIX)
      )
        return this.reportCell(
          row,
          field,
          `a spreadsheet has converted this text to ${quoteValue(cell)}; format the column as text, and enter it again`,
        );
      // Exports write ="007" to keep leading zeros.
      return cell === "" || cell === "NULL"
        ? undefined
        : (this.getFormattedText(row, index) ?? String(cell)).replace(/^="(.*)"$/, "$1").normalize();
    });
  }

  private readHeader(rowNumber: number, labelIndex: number | undefined): void {
    const { layout } = this;
    const reportHeaderIssue = (index: number | undefined, message: string) =>
      this.rowIssues.push({
        row: 0,
        path: `${this.source}: row ${rowNumber}${index === undefined ? "" : `, column ${toColumnLetters(index)}`}`,
        message,
      });
    const suggestedFields = new Set<string>();
    const headerKeys = new Set(this.headers.map(toHeaderKey));
    const labelKeys = new Set(
      labelIndex === undefined
        ? []
        : this.cells.map((cells, row) =>
            toHeaderKey(this.getFormattedText(row, labelIndex) ?? cells[labelIndex] ?? ""),
          ),
    );
    const mappings = this.headers.map((header, index) => {
      if (index === labelIndex) return { field: ROW_LABEL_FIELD };
      if (header === "") return null;
      const mapping = resolveHeader(layout, header, headerKeys);
      const isValueColumn =
        index > (labelIndex ?? Infinity) && (mapping !== null || labelKeys.has(toHeaderKey(header)));
      return isValueColumn ? { field: `value.${header}` } : mapping;
    });
    const missingFields = layout.fields.filter((field) => !mappings.some((mapping) => mapping?.field === field));
    for (const [index, header] of this.headers.entries()) {
      const mapping = mappings[index];
      const existingColumn = mapping && this.columnsByField.get(mapping.field);
      if (existingColumn)
        reportHeaderIssue(
          index,
          `${quoteValue(header)} repeats column ${toColumnLetters(existingColumn.index)}, ${quoteValue(existingColumn.header)}`,
        );
      else if (mapping) this.columnsByField.set(mapping.field, { ...mapping, header, index });
      else if (mapping === undefined) {
        const suggestedField = guessField(header, missingFields);
        if (suggestedField !== undefined) suggestedFields.add(suggestedField);
        const hint =
          suggestedField === undefined
            ? `the columns are ${layout.fields.join(", ")}`
            : `the nearest known name is ${quoteValue(suggestedField)}`;
        reportHeaderIssue(
          index,
          layout.explainUnknownHeader?.(header) ??
            `unknown column ${quoteValue(header)}; ${hint}; ${layout.unknownColumnHint}`,
        );
      }
    }
    if (labelIndex !== undefined)
      this.squareColumns.push(...this.columnsByField.values().filter(({ index }) => index > labelIndex));
    else
      for (const field of layout.requiredFields)
        if (!this.columnsByField.has(field) && !suggestedFields.has(field))
          reportHeaderIssue(
            undefined,
            `has no column ${quoteValue(field)}; the columns are ${layout.fields.join(", ")}`,
          );
  }

  private removeSummaryRows(labelIndex: number | undefined): void {
    const getIndex = (field: string) => this.columnsByField.get(field)?.index ?? -1;
    const keyIndex = labelIndex ?? getIndex(this.layout.requiredFields[0]);
    const isDataRow = (cells: readonly Cell[]) =>
      this.layout.isDataRow?.(cells) || this.squareColumns.some(({ header }) => header === cells[keyIndex]);
    const summaries = findSummaryRows(this.cells, this.rowNumbers, {
      keyIndex,
      indices: [...this.columnsByField.values()].map(({ index }) => index),
      locationIndices: LOCATION_FIELDS.map(getIndex),
    }).filter(({ row }) => !isDataRow(this.cells[row]));
    for (const { row, kind, ambiguity } of summaries) {
      if (ambiguity === undefined)
        this.notes.push(`${this.source}: row ${this.rowNumbers[row]} is a ${kind}, and was skipped`);
      else this.reportCell(row, undefined, ambiguity);
    }
    const summaryRows = new Set(summaries.map(({ row }) => row));
    if (summaryRows.size > 0) this.filterRows((_, row) => !summaryRows.has(row));
  }

  private reportExtraCells(labelIndex: number | undefined): void {
    // A first column of integers with no header is a data frame index.
    const hasIndexColumn = this.cells.every(([cell]) => /^\d+$/.test(String(cell)));
    for (const [row, cells] of this.cells.entries()) {
      const extraCellIndex = cells.findIndex(
        (cell, column) =>
          cell !== "" && !this.headers[column] && column !== labelIndex && !(column === 0 && hasIndexColumn),
      );
      if (extraCellIndex >= 0)
        this.reportCell(
          row,
          undefined,
          `column ${toColumnLetters(extraCellIndex)} contains ${quoteValue(cells[extraCellIndex])}, but has no header${this.separator === "," ? "; a cell with a comma needs quotes" : ""}`,
        );
    }
  }
}

/** @throws InputError with the issues of all `tables` and `otherIssues`, if there are any. */
export function checkTables(tables: readonly (Table | undefined)[], otherIssues: readonly Fault[] = []): void {
  const issues = [...tables.flatMap((table) => table?.issues ?? []), ...otherIssues];
  if (issues.length > 0) throw new InputError(issues, undefined, MAX_DISPLAYED_ISSUES);
}

const MAX_DISPLAYED_ISSUES = 10_000;
