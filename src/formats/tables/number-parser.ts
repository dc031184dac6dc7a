import { quoteValue } from "../../core/errors.js";
import { SECONDS_PER_UNIT } from "../../problems/common-schema.js";
import type { Cell } from "./sheets.js";
import type { Table } from "./table.js";

const DECIMAL_MARKS = { point: ".", comma: "," } as const;
type DecimalMark = "." | ",";
export type TimeUnit = keyof typeof SECONDS_PER_UNIT;

const UNIT_PATTERNS: Readonly<Record<TimeUnit, RegExp>> = {
  millisecond: /^(ms|milliseconds?)$/i,
  second: /^(s|secs?|seconds?)$/i,
  minute: /^(m|mins?|minutes?)$/i,
  hour: /^(h|hrs?|hours?|std)$/i,
  day: /^(d|days?)$/i,
};

export const parseTimeUnit = (name: string) =>
  (Object.keys(UNIT_PATTERNS) as TimeUnit[]).find((unit) => UNIT_PATTERNS[unit].test(name));

/** Rounds a non-integer to 14 significant digits, which removes the floating-point error of unit conversions. */
export const normalizeFloat = (value: number) => (Number.isInteger(value) ? value : Number(value.toPrecision(14)));

const DECIMAL_PATTERN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
/** Matches numbers such as 12.000, whose separator may be a decimal mark or a thousands separator. */
const AMBIGUOUS_NUMBER_PATTERN = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
const GROUPED_NUMBER_PATTERNS = {
  ".": /^[+-]?\d{1,3}(,\d{2,3})*,\d{3}(\.\d*)?$/,
  ",": /^[+-]?\d{1,3}(\.\d{3})+(,\d*)?$/,
};

const normalizeNumberText = (text: string) => text.replace(/(?<=\d)[\s'’](?=\d{3}(\D|$))/g, "").replace("−", "-");

function parseWithMark(text: string, decimalMark: DecimalMark): number | undefined {
  const groupSeparator = decimalMark === "." ? "," : ".";
  if (text.includes(groupSeparator) && !GROUPED_NUMBER_PATTERNS[decimalMark].test(text)) return undefined;
  const digits = text.replaceAll(groupSeparator, "").replace(",", ".");
  return DECIMAL_PATTERN.test(digits) ? Number(digits) : undefined;
}

/**
 * Parses a table's numbers. The decimal mark of an ambiguous cell is inferred from its column, or else from the table.
 */
export class NumberParser {
  private readonly marksByField = new Map<string | undefined, DecimalMark | undefined>();

  /**
   * @param fields the fields from which the table's decimal mark is inferred. Exclude coordinates, which often come
   * from another system.
   */
  constructor(
    private readonly table: Table,
    private readonly fields: readonly string[],
    private readonly decimalOption?: keyof typeof DECIMAL_MARKS,
  ) {}

  parseColumn(field: string): (number | undefined)[] {
    return this.table.mapCells(field, (cell, row) => this.parseCell(cell, row, field));
  }

  /**
   * Returns `cell` in seconds. Accepts a number in `unit`, H:MM or H:MM:SS, or a number with a unit such as "90 min".
   */
  parseSeconds(cell: Cell, row: number, field: string, unit: TimeUnit): number | undefined {
    if (typeof cell === "number" || /^\d+$/.test(cell)) return Number(cell) * SECONDS_PER_UNIT[unit];
    const [, hours, minutes, seconds = 0] = /^(\d+):([0-5]\d)(?::([0-5]\d))?$/.exec(cell) ?? [];
    if (hours !== undefined) return 3600 * Number(hours) + 60 * Number(minutes) + Number(seconds);
    const [, amount, unitName = ""] = /^(.*\d)\s*([a-z]+)\.?$/i.exec(cell) ?? [];
    const cellUnit = parseTimeUnit(unitName);
    const value = this.parseCell(cellUnit ? amount : cell, row, field);
    return value === undefined ? undefined : value * SECONDS_PER_UNIT[cellUnit ?? unit];
  }

  parseCell(cell: Cell, row: number, field: string): number | undefined {
    if (typeof cell === "number" || /^\d+$/.test(cell)) return Number(cell);
    const text = normalizeNumberText(cell);
    if (!AMBIGUOUS_NUMBER_PATTERN.test(text))
      return (
        parseWithMark(text, ".") ??
        parseWithMark(text, ",") ??
        this.table.reportCell(row, field, `${quoteValue(cell)} is not a number`)
      );
    if (field === "lat" || field === "lon") return Number(text.replace(",", "."));
    const decimalMark =
      (this.decimalOption && DECIMAL_MARKS[this.decimalOption]) ??
      this.inferDecimalMark(field) ??
      this.inferDecimalMark(undefined);
    if (decimalMark !== undefined) return parseWithMark(text, decimalMark);
    const candidates = [parseWithMark(text, "."), parseWithMark(text, ",")];
    return this.table.reportCell(
      row,
      field,
      `${quoteValue(cell)} could be ${candidates.join(" or ")}; give --decimal point or --decimal comma`,
    );
  }

  /**
   * Returns the decimal mark shared by all unambiguous cells of the field `key`, or of all `fields` if `key` is
   * undefined.
   */
  private inferDecimalMark(key: string | undefined): DecimalMark | undefined {
    const { table, marksByField } = this;
    const fields = key === undefined ? this.fields : [key];
    if (marksByField.has(key)) return marksByField.get(key);
    const detectMark = (cell: Cell): DecimalMark | undefined => {
      const text = normalizeNumberText(String(cell)).replace(/\s*[a-z]+$/i, "");
      if (typeof cell === "number" || !/[.,]/.test(text)) return undefined;
      // In a comma-separated file, a point is a decimal mark unless a trailing zero suggests round thousands.
      if (AMBIGUOUS_NUMBER_PATTERN.test(text))
        return table.separator === "," && text.includes(".") && !text.endsWith("0") ? "." : undefined;
      return parseWithMark(text, ".") !== undefined ? "." : parseWithMark(text, ",") !== undefined ? "," : undefined;
    };
    const detectedMarks = new Set(fields.flatMap((field) => table.mapCells(field, detectMark)).filter(Boolean));
    marksByField.set(key, detectedMarks.size === 1 ? [...detectedMarks][0] : undefined);
    return marksByField.get(key);
  }
}
