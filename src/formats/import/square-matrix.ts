import { InputError, quoteValue } from "../../core/errors.js";
import { range } from "../../core/lists.js";
import { formatSuggestion } from "../../core/suggestion.js";
import { LIMITS, SECONDS_PER_UNIT } from "../../problems/common-schema.js";
import { parseHeaderUnit } from "../tables/header-units.js";
import { splitWords } from "../tables/headers.js";
import { normalizeFloat, type TimeUnit } from "../tables/number-parser.js";
import { ROW_LABEL_FIELD } from "../tables/table.js";
import type { ImportRun } from "./import-run.js";
import type { Location, LocationInput } from "./locations.js";
import { createNameNormalizer, type SourceTable } from "./source-table.js";
import { getCornerText, isTransposed } from "./square-table.js";
import type { TableSchema } from "./table-schema.js";

const MATRIX_SCHEMA: TableSchema = { name: "matrix", fields: {}, requiredFields: [], squareMode: "required" };

const DISTANCE_UNITS = {
  kilometer: { pattern: /^(kms?|kilomet(er|re)s?)$/, kilometers: 1 },
  meter: { pattern: /^(m|met(er|re)s?)$/, kilometers: 0.001 },
  mile: { pattern: /^(mi|miles?)$/, kilometers: 1.609344 },
} as const;
type DistanceUnit = keyof typeof DISTANCE_UNITS;

const UNREACHABLE_PATTERN = /^(unreachable|inf|infinity|∞|x)$/i;
const isDistanceUnit = (unit: string | undefined): unit is DistanceUnit => Object.hasOwn(DISTANCE_UNITS, unit ?? "");

/** Returns the unit that the top left cell specifies, or undefined if it specifies none. */
function parseMatrixUnit(cornerText: string, scenarioUnit: TimeUnit): TimeUnit | DistanceUnit | undefined {
  const words = splitWords(cornerText);
  const distanceUnit = Object.entries(DISTANCE_UNITS).find(([, { pattern }]) =>
    words.some((word) => pattern.test(word)),
  );
  const timeUnit = parseHeaderUnit(cornerText.replaceAll("/", " ")).units[0];
  const isTime = words.some((word) => /^(times?|durations?)$/.test(word));
  if (distanceUnit !== undefined && !isTime) return distanceUnit[0] as DistanceUnit;
  return timeUnit ?? (isTime ? scenarioUnit : undefined);
}

/**
 * Returns the matrix as [from][to] in the order of `names`, with null for unreachable. A triangular table is mirrored.
 */
function readCells(
  source: SourceTable,
  names: readonly string[],
  unit: TimeUnit | DistanceUnit | undefined,
): (number | null)[][] {
  const { table } = source;
  const labels = source.readTexts(ROW_LABEL_FIELD).map(createNameNormalizer(names));
  const rowByName = new Map<string | undefined, number>();
  const nameSet = new Set<string | undefined>(names);
  for (const [row, label] of labels.entries()) {
    if (!nameSet.has(label))
      table.reportCell(
        row,
        ROW_LABEL_FIELD,
        `the header has no place ${quoteValue(label ?? "")}${formatSuggestion(label ?? "", names)}`,
      );
    else if (rowByName.getOrInsert(label, row) !== row)
      table.reportCell(row, ROW_LABEL_FIELD, `repeats the place ${quoteValue(label)}`);
  }
  for (const [index, name] of names.entries())
    if (!rowByName.has(name)) table.reportColumn(table.squareColumns[index].field, "has no row of the same name");
  if (rowByName.size < names.length) return [];

  const rows = names.map((name) => rowByName.get(name) as number);
  const isEmpty = (from: number, to: number) => table.getCell(rows[from], table.squareColumns[to].field) === "";
  const isTriangleEmpty = (isUpper: boolean) =>
    names.every((_, first) =>
      range(first).every((second) => (isUpper ? isEmpty(second, first) : isEmpty(first, second))),
    );
  const isTriangular = isTriangleEmpty(true) !== isTriangleEmpty(false);
  const columns = table.squareColumns.map(({ field }) =>
    table.mapCells(field, (cell, row) => {
      if (typeof cell === "string" && UNREACHABLE_PATTERN.test(cell)) return undefined;
      const value = isDistanceUnit(unit)
        ? (source.numberParser.parseCell(cell, row, field) ?? 0) * DISTANCE_UNITS[unit].kilometers
        : (source.numberParser.parseSeconds(cell, row, field, unit ?? source.unit) ?? 0) /
          SECONDS_PER_UNIT[source.unit];
      return value >= 0
        ? normalizeFloat(value)
        : table.reportCell(row, field, `must be at least 0, or "unreachable", not ${quoteValue(cell)}`);
    }),
  );
  const hasDestinationRows = isTransposed(table);
  const getCell = (rowIndex: number, columnIndex: number): number | null => {
    const value = columns[columnIndex][rows[rowIndex]];
    if (rowIndex === columnIndex) return value ?? 0;
    if (value !== undefined || !isEmpty(rowIndex, columnIndex)) return value ?? null;
    if (isTriangular && !isEmpty(columnIndex, rowIndex)) return columns[rowIndex][rows[columnIndex]] ?? null;
    table.reportCell(
      rows[rowIndex],
      table.squareColumns[columnIndex].field,
      'is empty; give a number, or "unreachable"',
    );
    return null;
  };
  return names.map((_, from) => names.map((_, to) => (hasDestinationRows ? getCell(to, from) : getCell(from, to))));
}

/** Reads travel times or distances from a square table whose row labels and headers are place names. */
export async function readSquareMatrix(path: string, run: ImportRun) {
  const source = await run.readTable(path, MATRIX_SCHEMA);
  const { table } = source;
  const names = table.squareColumns.map(({ header }) => header.normalize());
  if (names.length > LIMITS.placeCount)
    throw new InputError(`has ${names.length} places, more than the limit of ${LIMITS.placeCount}`, path);
  const unit = run.settings.matrixUnit ?? parseMatrixUnit(getCornerText(table), source.unit);
  const distance = readCells(source, names, unit);
  if (table.issues.length > 0) run.throwIfInvalid();
  const [normalizePlaceName, nameSet] = [createNameNormalizer(names), new Set(names)];

  return {
    kind: "square",
    path,
    /** Undefined if neither the table nor the options specify a unit. */
    quantity: unit === undefined ? undefined : isDistanceUnit(unit) ? "distances" : "durations",
    travel: { metric: "matrix", places: names, distance },

    /** Returns `location` with `place` set to its matrix name, which is matched by `location.place` or else by `id`. */
    resolveLocation({ location, reportIssue }: LocationInput, id: string | undefined): Location {
      const name = normalizePlaceName(location.place ?? id);
      if (name !== undefined && !nameSet.has(name))
        reportIssue(
          location.place === undefined ? "id" : "place",
          `${path} has no place ${quoteValue(name)}${formatSuggestion(name, names) || '; name the order\'s place in a column "place"'}`,
        );
      return { ...location, place: name !== undefined && nameSet.has(name) ? name : names[0] };
    },

    /** Returns the name "depot" if the matrix has it, or else the only name that none of `orders` uses. */
    findDepotName(orders: readonly Location[]): string | undefined {
      const unusedNames = nameSet.difference(new Set(orders.map(({ place }) => place)));
      return (
        names.find((name) => name.toLowerCase() === "depot") ??
        (unusedNames.size === 1 ? [...unusedNames][0] : undefined)
      );
    },
  } as const;
}

export type SquareMatrix = Awaited<ReturnType<typeof readSquareMatrix>>;
