import { type Fault, quoteValue } from "../../core/errors.js";
import { formatSuggestion } from "../../core/suggestion.js";
import { parseHeaderUnit } from "../tables/header-units.js";
import { type FieldMapping, type TableLayout, toHeaderKey } from "../tables/headers.js";
import type { ImportSettings } from "./settings.js";
import type { TableName } from "./table-names.js";

type FieldKind = "text" | "amount" | "duration" | "timestamp" | "degrees";
/** For each field, its alternative header keys, separated by spaces, in descending precedence. */
export type Aliases = Readonly<Record<string, string>>;

const NO_ALIASES: Aliases = {};

export interface TableSchema {
  readonly name: TableName;
  /** The kind of value in each field. "degrees" is a latitude or longitude. */
  readonly fields: Readonly<Record<string, FieldKind>>;
  readonly requiredFields: readonly string[];
  readonly aliases?: Aliases;
  /** Returns aliases that apply only if certain other headers are present. They take precedence over `aliases`. */
  getContextAliases?(headerKeys: ReadonlySet<string>): Aliases | undefined;
  mapHeader?(header: string): FieldMapping | undefined;
  /** Header patterns of unsupported features, each with its explanation. */
  readonly unsupportedHeaders?: readonly (readonly [RegExp, string])[];
  /** Patterns of ambiguous headers, each with its explanation and remedy. */
  readonly ambiguousHeaders?: readonly (readonly [RegExp, string])[];
  readonly squareMode?: TableLayout["squareMode"];
}

/** Informational columns that cannot affect a plan, and are therefore ignored by default. */
export const INFORMATIONAL_HEADER_PATTERN =
  /^(notes?|remarks?|comments?|description|(customer|contact)?(name|phone|email)|customer|address|street|city|postcode|zip)$/;

export const describeAmbiguousPriority = (table: TableName) =>
  [
    /^(prio|priority|rank)$/,
    `1 may be the most or the least urgent; give it as ${table}.columns.weight in a --map file, with ${table}.values.weight if 1 is the most urgent, as in { "1": 5, "2": 1 }`,
  ] as const;

/** The field kinds to which each key of a `TableMap` applies. */
const MAP_KEY_KINDS: Readonly<Record<string, readonly FieldKind[]>> = {
  units: ["duration", "timestamp"],
  factors: ["amount", "duration", "degrees"],
  values: ["amount", "degrees"],
};

/**
 * Returns an issue for each field in the table's map that does not exist, or on which its entry would have no effect.
 */
export function findMapIssues(schema: TableSchema, settings: ImportSettings): Fault[] {
  const { columns, units, factors, values } = settings[schema.name];
  const fields = Object.keys(schema.fields);
  return Object.entries({ columns, units, factors, values }).flatMap(([key, entries]) =>
    Object.keys(entries).flatMap((field) => {
      const path = `${schema.name}.${key}`;
      if (!fields.includes(field) && !schema.mapHeader?.(field))
        return {
          path,
          message: `unknown field ${quoteValue(field)}${formatSuggestion(field, fields) || `; the fields are ${fields.join(", ")}`}`,
        };
      const validFields = fields.filter((candidate) => MAP_KEY_KINDS[key]?.includes(schema.fields[candidate]) ?? true);
      return validFields.includes(field.replace(/\..*/, ""))
        ? []
        : {
            path,
            message: `does not apply to the field ${quoteValue(field)}, only to ${validFields.join(", ") || "other tables"}`,
          };
    }),
  );
}

/** Returns the header mapping for a table of `schema`, with the map and the options in `settings` applied. */
export function createLayout(schema: TableSchema, settings: ImportSettings): TableLayout {
  const { sheet, columns, ignore: ignoredHeaders, only: valuesByHeader } = settings[schema.name];
  const fields = Object.keys(schema.fields);
  const mappedFieldsByKey = new Map(Object.entries(columns).map(([field, header]) => [toHeaderKey(header), field]));
  const ignoredKeys = new Set(
    [...ignoredHeaders, ...(settings.ignore ?? [])].map((header) => (header === "*" ? header : toHeaderKey(header))),
  );
  const filterKeys = new Set(Object.keys(valuesByHeader).map(toHeaderKey));
  const keysByField = new Map(fields.map((field) => [field, toHeaderKey(field)]));
  const listKeys = (field: string, aliases: Aliases = {}) => [
    keysByField.get(field) as string,
    ...(aliases[field]?.split(" ") ?? []),
  ];
  const indexFields = (aliases?: Aliases) =>
    new Map(fields.flatMap((field) => listKeys(field, aliases).map((key) => [key, field])));
  const fieldIndexCache = new WeakMap<Aliases, Map<string, string>>();
  const findField = (key: string, aliases: Aliases = NO_ALIASES) =>
    fieldIndexCache.getOrInsertComputed(aliases, indexFields).get(key);

  /** Returns the field for `key`, unless a header with higher precedence for that field is also present. */
  const resolveKey = (key: string, headerKeys: ReadonlySet<string>) => {
    for (const aliases of [schema.getContextAliases?.(headerKeys), schema.aliases]) {
      const field = findField(key, aliases);
      if (field === undefined) continue;
      const isAvailable = (otherKey: string) =>
        headerKeys.has(otherKey) && !ignoredKeys.has(otherKey) && !mappedFieldsByKey.has(otherKey);
      return listKeys(field, aliases).find((otherKey) => otherKey === key || isAvailable(otherKey)) === key
        ? field
        : undefined;
    }
    return undefined;
  };

  const mapHeader = (header: string, headerKeys: ReadonlySet<string>): FieldMapping | null | undefined => {
    const key = toHeaderKey(header);
    const mappedField = mappedFieldsByKey.get(key);
    if (mappedField !== undefined) return schema.mapHeader?.(mappedField) ?? { field: mappedField };
    if (ignoredKeys.has(key)) return null;
    const namedField = resolveKey(key, headerKeys);
    if (namedField !== undefined) return Object.hasOwn(columns, namedField) ? null : { field: namedField };
    const { units, isUnambiguous, stem } = parseHeaderUnit(header);
    // A header that is only a unit, such as "Minutes", is the duration.
    const timeField =
      units.length === 1 && isUnambiguous && key.length > 1
        ? findField(toHeaderKey(stem) || "duration", schema.aliases)
        : undefined;
    if (timeField !== undefined && ["duration", "timestamp"].includes(schema.fields[timeField])) {
      const isFieldMapped =
        Object.hasOwn(columns, timeField) ||
        listKeys(timeField, schema.aliases).some((otherKey) => headerKeys.has(otherKey) && !ignoredKeys.has(otherKey));
      if (!isFieldMapped && !(stem === "" && units[0] === "day")) return { field: timeField };
    }
    return (
      schema.mapHeader?.(header) ??
      (ignoredKeys.has("*") || INFORMATIONAL_HEADER_PATTERN.test(key) || filterKeys.has(key) ? null : undefined)
    );
  };

  const explainUnknownHeader = (header: string) => {
    const key = toHeaderKey(header);
    const [limitation, ambiguity] = [schema.unsupportedHeaders, schema.ambiguousHeaders].map(
      (entries) => entries?.find(([pattern]) => pattern.test(key))?.[1],
    );
    const field = findField(key, schema.aliases);
    const hint = `to plan without it, give --ignore ${quoteValue(header)}`;
    if (field !== undefined) return `column ${quoteValue(header)} is a second column for ${quoteValue(field)}; ${hint}`;
    if (limitation !== undefined) return `column ${quoteValue(header)} is not supported: ${limitation}; ${hint}`;
    return ambiguity && `column ${quoteValue(header)} is ambiguous: ${ambiguity}; ${hint}`;
  };

  return {
    name: schema.name,
    fields,
    requiredFields: schema.requiredFields,
    squareMode: schema.squareMode,
    mapHeader,
    explainUnknownHeader,
    sheet,
    encoding: settings.encoding,
    unknownColumnHint: "rename it, map it with --map, or skip it with --ignore",
  };
}
