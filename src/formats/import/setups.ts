import { quoteValue } from "../../core/errors.js";
import { range } from "../../core/lists.js";
import { SimilarNames } from "../../problems/machines/similar-names.js";
import { ROW_LABEL_FIELD } from "../tables/table.js";
import { omitUndefined } from "./import-run.js";
import type { NameNormalizer, SourceTable } from "./source-table.js";
import { isTransposed } from "./square-table.js";
import type { TableSchema } from "./table-schema.js";

export const SETUPS_SCHEMA: TableSchema = {
  name: "setups",
  fields: { from: "text", to: "text", duration: "duration", machine: "text" },
  requiredFields: ["from", "to", "duration"],
  aliases: {
    from: "fromfamily",
    to: "tofamily",
    duration: "setuptime changeovertime setup changeover time",
    machine: "machineid",
  },
  squareMode: "allowed",
};

interface Setup {
  readonly from?: string;
  readonly to?: string;
  readonly duration?: number;
  readonly machine?: string;
}

export interface Setups {
  readonly entries: Setup[];
  /** The table row index of each entry. */
  readonly rows: number[];
}

/**
 * Reads a list of changeovers, or a square table whose rows are `from` and whose columns are `to`, unless transposed.
 */
export function readSetups(
  source: SourceTable,
  normalizeFamily: NameNormalizer,
  normalizeMachineId: NameNormalizer,
): Setups {
  const { table } = source;
  const machines = source.readTexts("machine").map((name) => (name === "*" ? undefined : normalizeMachineId(name)));
  if (table.squareColumns.length === 0) {
    const [fromFamilies, toFamilies] = ["from", "to"].map((field) => source.readTexts(field).map(normalizeFamily));
    const entries = source
      .readDurations("duration")
      .map((duration, row) =>
        omitUndefined({ from: fromFamilies[row], to: toFamilies[row], duration, machine: machines[row] }),
      );
    return { entries, rows: range(entries.length) };
  }

  const labels = source.readTexts(ROW_LABEL_FIELD).map(normalizeFamily);
  const columns = table.squareColumns.map(({ field, header }) => ({
    field,
    family: normalizeFamily(header.normalize()),
    durations: source.readDurations(field),
  }));
  const hasDestinationRows = isTransposed(table);
  const setups: Setups = { entries: [], rows: [] };
  for (const [row, label] of labels.entries()) {
    if (label === undefined) {
      table.reportCell(row, ROW_LABEL_FIELD, "is missing; give the family of this row");
      continue;
    }
    for (const { field, family, durations } of columns) {
      const [duration, isDiagonal] = [durations[row], family === label && label !== "*"];
      if (isDiagonal && !duration) continue;
      if (duration === undefined || duration < 0) {
        table.reportCell(row, field, "must be a changeover duration of at least 0; write 0 if it takes no time");
        continue;
      }
      const [from, to] = hasDestinationRows ? [family, label] : [label, family];
      setups.entries.push(omitUndefined({ from, to, duration, machine: machines[row] }));
      setups.rows.push(row);
    }
  }
  return setups;
}

/** Reports each of `usedFamilies` that a square table has only as a row or only as a column. */
function checkBothDirections(
  source: SourceTable,
  usedFamilies: ReadonlySet<string | undefined>,
  normalizeFamily: NameNormalizer,
): void {
  const { table } = source;
  const rowFamilies = source.readTexts(ROW_LABEL_FIELD).map(normalizeFamily);
  const columnFamilies = table.squareColumns.map(({ header }) => normalizeFamily(header.normalize()));
  const [rowFamilySet, columnFamilySet] = [new Set(rowFamilies), new Set<string | undefined>(columnFamilies)];
  for (const [row, family] of rowFamilies.entries())
    if (usedFamilies.has(family) && !columnFamilySet.has(family) && !columnFamilySet.has("*"))
      table.reportCell(row, ROW_LABEL_FIELD, `the header has no column for the family ${quoteValue(family)}`);
  for (const [index, family] of columnFamilies.entries())
    if (usedFamilies.has(family) && !rowFamilySet.has(family) && !rowFamilySet.has("*"))
      table.reportColumn(table.squareColumns[index].field, "has no row of the same name");
}

/**
 * Returns whether `entries` appear to cover all families: no "*", no machine-specific entry, and every family as both
 * `from` and `to`.
 */
function isExhaustive(entries: readonly Setup[]): boolean {
  if (entries.length === 0 || entries.some(({ machine }) => machine !== undefined)) return false;
  const [fromFamilies, toFamilies] = (["from", "to"] as const).map(
    (key) => new Set(entries.map((entry) => entry[key])),
  );
  return !fromFamilies.has("*") && fromFamilies.symmetricDifference(toFamilies).size === 0;
}

/**
 * Reports each family that appears misspelled or is missing from an exhaustive table, because it would silently get no
 * changeover or the "*" changeover.
 * @param referencingTables the jobs and machines tables.
 */
export function checkFamilies(
  source: SourceTable,
  { entries, rows }: Setups,
  referencingTables: readonly SourceTable[],
  normalizeFamily: NameNormalizer,
): void {
  const setupFamilies = new Set(entries.flatMap(({ from, to }) => [from, to]));
  const setupFamilyMatcher = new SimilarNames(setupFamilies);
  const requiresKnownFamily = isExhaustive(entries);
  const usedFamilies = new Set<string | undefined>();
  for (const referencingTable of referencingTables)
    for (const [row, family] of referencingTable.readTexts("family").map(normalizeFamily).entries()) {
      usedFamilies.add(family);
      const correction = setupFamilyMatcher.findCorrection(family);
      if (correction !== undefined)
        referencingTable.table.reportCell(
          row,
          "family",
          `no changeover is defined for ${quoteValue(family)}; did you mean ${quoteValue(correction)}? If it is a separate family, add it to ${source.table.source}`,
        );
      else if (requiresKnownFamily && family !== undefined && !setupFamilies.has(family))
        referencingTable.table.reportCell(
          row,
          "family",
          `no changeover is defined for ${quoteValue(family)}, so its changeovers would take no time; correct it, or add it or "*" to ${source.table.source}`,
        );
    }
  if (source.table.squareColumns.length > 0) checkBothDirections(source, usedFamilies, normalizeFamily);
  // The misspelling may also be in a single changeover, which then matches no job.
  const [entriesByFrom, entriesByTo] = (["from", "to"] as const).map((key) =>
    Map.groupBy(entries, (entry) => entry[key]),
  );
  const usedFamilyMatcher = new SimilarNames(usedFamilies.intersection(setupFamilies));
  for (const [index, { from, to }] of entries.entries())
    for (const [field, family] of Object.entries({ from, to })) {
      const correction = usedFamilyMatcher.findCorrection(family);
      if (correction !== undefined && !(entriesByFrom.has(family) && entriesByTo.has(family)))
        source.table.reportCell(
          rows[index],
          source.table.columnsByField.has(field) ? field : undefined,
          `no job has the family ${quoteValue(family)}; did you mean ${quoteValue(correction)}? If not, delete its changeovers, or give them in both directions`,
        );
    }
}
