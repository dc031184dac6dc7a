import { InputError, quoteValue } from "../../core/errors.js";
import { formatSuggestion } from "../../core/suggestion.js";
import { SECONDS_PER_UNIT } from "../../problems/common-schema.js";
import { parseHeaderUnit } from "../tables/header-units.js";
import { toHeaderKey } from "../tables/headers.js";
import { NumberParser, normalizeFloat, parseTimeUnit, type TimeUnit } from "../tables/number-parser.js";
import type { Cell } from "../tables/sheets.js";
import { isNullMarker, Table } from "../tables/table.js";
import type { Timestamp, TimestampResolver, TimestampSource } from "../tables/timestamps.js";
import type { ImportSettings, TableMap } from "./settings.js";
import { getCornerText } from "./square-table.js";
import { createLayout, findMapIssues, INFORMATIONAL_HEADER_PATTERN, type TableSchema } from "./table-schema.js";

export type Interval = readonly [from: Timestamp | undefined, until: Timestamp | undefined];

/** Cell values that disable a limit such as a capacity or a shift. */
const UNLIMITED_PATTERN = /^(unlimited|no limit|inf|infinity|∞|always|24\/7)$/i;
export const isUnlimited = (cell: Cell | undefined) => typeof cell === "string" && UNLIMITED_PATTERN.test(cell);

const RANGE_SEPARATOR_PATTERN = /\s*(?:\.\.|–|—|\bto\b|\/|-|,|;)\s*/g;

/** A table with the map file applied: column mapping, row filters and unit conversions. */
export class SourceTable {
  readonly numberParser: NumberParser;
  private readonly name: TableSchema["name"];
  private readonly map: TableMap;

  private constructor(
    readonly table: Table,
    schema: TableSchema,
    private readonly settings: ImportSettings,
    private readonly timestampResolver: TimestampResolver,
  ) {
    this.name = schema.name;
    this.map = settings[schema.name];
    const amountFields = [...table.columnsByField.keys()].filter(
      (field) => !["text", "degrees"].includes(schema.fields[field]),
    );
    this.numberParser = new NumberParser(table, amountFields, settings.decimal);
  }

  static async read(
    path: string,
    schema: TableSchema,
    settings: ImportSettings,
    timestampResolver: TimestampResolver,
  ): Promise<SourceTable> {
    const { name } = schema;
    const { columns, only: valuesByHeader } = settings[name];
    const issues = findMapIssues(schema, settings);
    const table = await Table.read(path, createLayout(schema, settings));

    const findColumnIndex = (header: string, key: string) => {
      const index = table.headers.findIndex((candidate) => toHeaderKey(candidate) === toHeaderKey(header));
      if (index < 0)
        issues.push({
          path: `${name}.${key}`,
          message: `${table.source} has no column ${quoteValue(header)}${formatSuggestion(header, table.headers)}`,
        });
      return index;
    };
    for (const [field, header] of Object.entries(columns)) findColumnIndex(header, `columns.${field}`);
    const rowFilters = Object.entries(valuesByHeader).map(([header, allowedValues]) => ({
      index: findColumnIndex(header, "only"),
      allowedValues: new Set(allowedValues.map(foldCase)),
    }));
    if (issues.length > 0) throw new InputError(issues, settings.mapSource);
    const usedHeaders = new Set(table.columnsByField.values().map(({ header }) => header));
    const ignoredHeaders = table.headers.filter(
      (header) => INFORMATIONAL_HEADER_PATTERN.test(toHeaderKey(header)) && !usedHeaders.has(header),
    );
    if (ignoredHeaders.length > 0)
      table.notes.push(`${table.source}: ignored ${ignoredHeaders.map(quoteValue).join(", ")}`);
    const initialRowCount = table.length;
    table.filterRows((cells, row) =>
      rowFilters.every(
        ({ index, allowedValues }) =>
          allowedValues.has(foldCase(cells[index] ?? "")) ||
          allowedValues.has(foldCase(table.getFormattedText(row, index) ?? cells[index] ?? "")),
      ),
    );
    if (table.length < initialRowCount)
      table.notes.push(
        `${table.source}: ${initialRowCount - table.length} of ${initialRowCount} rows were excluded by ${name}.only`,
      );
    return new SourceTable(table, schema, settings, timestampResolver);
  }

  get length(): number {
    return this.table.length;
  }

  get unit(): TimeUnit {
    return this.settings.unit ?? "minute";
  }

  readTexts(field: string): (string | undefined)[] {
    return this.table.readTexts(field);
  }

  /**
   * Reads each cell of `field` as a list of names.
   * @param normalizeName returns the canonical spelling of a name.
   */
  readLists(field: string, normalizeName: NameNormalizer = (name) => name): (string[] | undefined)[] {
    const index = this.table.columnsByField.get(field)?.index ?? -1;
    return this.table.mapCells(field, (cell, row) =>
      (this.table.getFormattedText(row, index) ?? String(cell))
        .normalize()
        .replace(/^\[(.*)\]$/, "$1")
        .split(/[,;|\n]/)
        .map((name) => name.trim().replace(/^(["'])(.*)\1$/, "$2"))
        .filter(Boolean)
        .map(normalizeName),
    );
  }

  /**
   * Reads `field` as numbers, applying the map's `values` or `factors`.
   * @param allowsUnlimited whether a cell may be "unlimited", which is returned as undefined.
   */
  readAmounts(field: string, allowsUnlimited = false): (number | undefined)[] {
    const valuesByCode = new Map(
      Object.entries(this.map.values[field] ?? {}).map(([code, value]) => [foldCase(code), value]),
    );
    const factor = this.map.factors[field] ?? 1;
    const codeList = Object.keys(this.map.values[field] ?? {}).join(", ");
    return this.table.mapCells(field, (cell, row) => {
      if (allowsUnlimited && isUnlimited(cell)) return undefined;
      if (valuesByCode.size > 0)
        return (
          valuesByCode.get(foldCase(cell)) ??
          this.table.reportCell(row, field, `${quoteValue(cell)} is not among the map's values: ${codeList}`)
        );
      const value = this.numberParser.parseCell(cell, row, field);
      return value === undefined || factor === 1 ? value : normalizeFloat(value * factor);
    });
  }

  /** Reports each null marker such as NULL in `field`, because it could mean either no limit or an unknown limit. */
  rejectUnknownLimits(field: string): void {
    for (let row = 0; row < this.length; row++) {
      const cell = this.table.getCell(row, field);
      if (isNullMarker(cell))
        this.table.reportCell(
          row,
          field,
          `${quoteValue(cell)} could mean no limit or an unknown one; give the value, or "unlimited"`,
        );
    }
  }

  /** Reads `field` as durations in the scenario's time unit. */
  readDurations(field: string, rowUnits: readonly (TimeUnit | undefined)[] = []): (number | undefined)[] {
    const scale = (this.map.factors[field] ?? 1) / SECONDS_PER_UNIT[this.unit];
    const readSeconds = this.createSecondsReader(field);
    return this.table.mapCells(field, (cell, row) => {
      const seconds = readSeconds(cell, row, rowUnits[row]);
      return seconds === undefined ? undefined : normalizeFloat(seconds * scale);
    });
  }

  /** Returns whether the map, the header or the options specify the unit of plain numbers in `field`. */
  hasExplicitUnit(field: string): boolean {
    return this.settings.unit !== undefined || this.resolveUnit(field).unit !== undefined;
  }

  readTimestamps(field: string, isEnd = false, allowsUnlimited = false): (Timestamp | undefined)[] {
    const timestampSource = this.createTimestampSource(field, isEnd);
    return this.table.mapCells(field, (cell, row) =>
      allowsUnlimited && isUnlimited(cell) ? undefined : this.timestampResolver.addCell(cell, row, timestampSource),
    );
  }

  /**
   * Reads one interval per row, from ranges such as "08:00-12:00" or from the columns `${field}Start` and
   * `${field}End`.
   */
  readInterval(field: string): (Interval | undefined)[] {
    const [combinedIntervals, starts, ends] = [
      this.readIntervalLists(field, true),
      this.readTimestamps(`${field}Start`, false, true),
      this.readTimestamps(`${field}End`, true, true),
    ];
    return Array.from({ length: this.length }, (_, row) => {
      const splitIntervals = starts[row] || ends[row] ? [[starts[row], ends[row]] as const] : [];
      const intervals = [...(combinedIntervals[row] ?? []), ...splitIntervals];
      return intervals.length > 1
        ? this.table.reportCell(row, field, "has more than one time range; Sortie supports one")
        : intervals[0];
    });
  }

  /** Reads each cell as a list of ranges such as "480-540; 600-660", or as the equivalent JSON array. */
  readIntervalLists(field: string, allowsUnlimited = false): (Interval[] | undefined)[] {
    const [startSource, endSource] = [
      this.createTimestampSource(field, false),
      this.createTimestampSource(field, true),
    ];
    return this.table.mapCells(field, (cell, row) => {
      if (allowsUnlimited && isUnlimited(cell)) return undefined;
      const text = String(cell).slice(0, 100_000);
      const rangeTexts = text.includes("[")
        ? (text.match(/(?<=\[)[^[\]]+(?=\])/g) ?? [])
        : this.splitRange(text)
          ? [text]
          : text.split(/[;|\n]/);
      return rangeTexts.flatMap((rangeText): Interval[] => {
        const [start, end] = this.splitRange(rangeText.replaceAll('"', "").replace(/null/i, "").trim()) ?? [];
        if (start !== undefined)
          return [
            [
              this.timestampResolver.addCell(start, row, startSource),
              end ? this.timestampResolver.addCell(end, row, endSource) : undefined,
            ],
          ];
        if (rangeText.trim() !== "")
          this.table.reportCell(
            row,
            field,
            `${quoteValue(rangeText.trim())} is not a time range; write it as in 08:00-12:00, or 480-540`,
          );
        return [];
      });
    });
  }

  /** Splits `text` at a separator that has a timestamp on each side, trying commas last. The end may be empty. */
  private splitRange(text: string): string[] | undefined {
    if (text.length > 130) return undefined;
    return [...text.matchAll(RANGE_SEPARATOR_PATTERN)]
      .sort((first, second) => +first[0].includes(",") - +second[0].includes(","))
      .map(({ index, 0: separator }) => [text.slice(0, index), text.slice(index + separator.length)])
      .find(
        ([start, end]) =>
          start !== "" &&
          this.timestampResolver.isTimestamp(start) &&
          (end === "" || this.timestampResolver.isTimestamp(end)),
      );
  }

  /** Returns the unit of `field` from the map or the header, or an error message if the header is ambiguous. */
  private resolveUnit(field: string): { unit?: TimeUnit; ambiguity?: string } {
    const { table, map } = this;
    const isSquare = table.squareColumns.length > 0;
    const mapField = isSquare ? "duration" : field;
    const mappedUnit = map.units[mapField] ?? map.units[mapField.replace(/\..*/, "")];
    if (mappedUnit !== undefined) return { unit: mappedUnit };
    const header = isSquare
      ? getCornerText(table).replaceAll("/", " ")
      : (table.columnsByField.get(field)?.header ?? "");
    // The machine id in a header such as "duration.h" is not a unit.
    const machine = isSquare ? "" : field.split(".").slice(1).join(".");
    const isMachineOnlyHeader = machine !== "" && toHeaderKey(header) === toHeaderKey(field);
    const { units, isUnambiguous } = parseHeaderUnit(isMachineOnlyHeader ? "" : header);
    const [unit] = units;
    const ratio = SECONDS_PER_UNIT[unit ?? this.unit] / SECONDS_PER_UNIT[this.unit];
    const isConvertedTwice = ratio !== 1 && Math.abs((map.factors[field] ?? 0) / ratio - 1) < 0.01;
    if ((isUnambiguous && !isConvertedTwice) || (units.length === 1 && ratio === 1)) return { unit };
    const cause = isConvertedTwice
      ? `the header gives the unit ${unit}, and ${this.name}.factors would convert it again; remove the factor, or`
      : "the header does not clearly give a unit of time;";
    return { ambiguity: `${cause} give the unit of its numbers as ${this.name}.units.${mapField} in a --map file` };
  }

  /**
   * Returns a function that parses a cell of `field` as seconds. Unit precedence: cell, `rowUnit`, column, scenario.
   */
  private createSecondsReader(field: string) {
    const { table } = this;
    const { unit: columnUnit, ambiguity } = this.resolveUnit(field);
    const index = table.columnsByField.get(field)?.index ?? -1;
    return (cell: Cell, row: number, rowUnit?: TimeUnit): number | undefined => {
      const formatUnit =
        typeof cell === "number"
          ? parseTimeUnit(/[a-z]+(?=\.?$)/i.exec(table.getFormattedText(row, index) ?? "")?.[0] ?? "")
          : undefined;
      const unit = formatUnit ?? rowUnit ?? columnUnit;
      if (ambiguity !== undefined && unit === undefined && !/[:a-z]/i.test(String(cell))) {
        table.reportColumn(field, ambiguity);
        return 0;
      }
      if ((unit === "minute" || unit === "second") && typeof cell === "string" && /^\d+:\d\d$/.test(cell))
        return table.reportCell(
          row,
          field,
          `${quoteValue(cell)} could be hours and minutes, or minutes and seconds; write it as in 1:30:00 or 0:01:30`,
        );
      return this.numberParser.parseSeconds(cell, row, field, unit ?? this.unit);
    };
  }

  private createTimestampSource(field: string, isEnd: boolean): TimestampSource {
    return {
      file: this,
      isEnd,
      parseSeconds: this.createSecondsReader(field),
      reportIssue: (row, message) => this.table.reportCell(row, field, message),
    };
  }
}

export const foldCase = (cell: Cell) => String(cell).trim().toLowerCase();

export type NameNormalizer = <Name extends string | undefined>(name: Name) => Name;

/**
 * Returns a function that maps names that differ only in letter case to the first spelling seen, starting with
 * `canonicalNames`. An exact match in `canonicalNames` is returned unchanged.
 */
export function createNameNormalizer(canonicalNames: readonly (string | undefined)[] = []): NameNormalizer {
  const exactNames = new Set(canonicalNames);
  const namesByLowerCase = new Map(canonicalNames.toReversed().map((name) => [name?.toLowerCase(), name]));
  return <Name extends string | undefined>(name: Name): Name => {
    if (name === undefined || exactNames.has(name)) return name;
    if (!namesByLowerCase.has(name.toLowerCase())) namesByLowerCase.set(name.toLowerCase(), name);
    return namesByLowerCase.get(name.toLowerCase()) as Name;
  };
}
