import { z } from "zod";
import { readText } from "../../core/files.js";
import { rejectUnknownOptions } from "../../core/options.js";
import { createStrictSchema, validateInput } from "../../core/validation.js";
import { amount, clockSchema } from "../../problems/common-schema.js";
import { machinesScenarioSchema } from "../../problems/machines/schema.js";
import { routingScenarioSchema } from "../../problems/routing/schema.js";
import { parseDocument } from "../json.js";
import { DATE_ORDERS } from "../tables/date-time-parser.js";
import { TABLE_NAMES, type TableName } from "./table-names.js";

const MATRIX_UNITS = ["second", "minute", "hour", "meter", "kilometer", "mile"] as const;

const { unit: unitSchema, timeZone: timeZoneSchema } = clockSchema.shape;
const textSchema = z.union([z.string(), z.number().transform(String)]);

const tableMapSchema = createStrictSchema({
  sheet: z.string().optional().describe("The name of the workbook sheet."),
  columns: z.record(z.string(), z.string()).default({}).describe("For each field, the header of its column."),
  ignore: z.array(z.string()).default([]).describe('Headers of columns to ignore. "*" matches all unknown headers.'),
  only: z.record(z.string(), z.array(textSchema)).default({}).describe("For a header, the values of the rows to keep."),
  units: z.record(z.string(), unitSchema).default({}).describe("For a time field, the unit of its plain numbers."),
  factors: z
    .record(z.string(), z.number().positive())
    .default({})
    .describe("For a field, the factor by which its numbers are multiplied."),
  values: z
    .record(z.string(), z.record(z.string(), z.number()))
    .default({})
    .describe("For a numeric field, the value of each code."),
});
export type TableMap = z.output<typeof tableMapSchema>;

function isEncoding(name: string): boolean {
  try {
    return Boolean(new TextDecoder(name));
  } catch {
    return false;
  }
}

const commonOptionSchemas = {
  /** The name of the scenario. With `byDay`, the date is appended. */
  name: z.string().optional(),
  /** The unit of the scenario's times and of plain numbers in the files. Default: "minute". */
  unit: unitSchema
    .optional()
    .describe("The unit of the scenario's times and of plain numbers in the files. Default: minute."),
  /**
   * Time 0: a date and time, "now", or "first" (the earliest release or shift start). Default: the later of those two.
   */
  start: z
    .string()
    .optional()
    .describe(
      'Time 0: a date and time, "now", or "first" for the first release or shift start. Default: the later of those two.',
    ),
  /** The time zone of dates without a UTC offset. Default: the system time zone. */
  timeZone: timeZoneSchema
    .unwrap()
    .optional()
    .describe("The time zone of dates without a UTC offset. Default: the system time zone."),
  /** The order of day, month and year in ambiguous dates such as 03/04/2027. */
  dateOrder: z.enum(DATE_ORDERS).optional(),
  /** Which occurrence of a local time to use in the hour that repeats when daylight saving time ends. */
  repeatedHour: z.enum(["first", "second"]).optional(),
  /** Whether a due date or window end without a time means the start or the end of that day. Default: "end". */
  dateOnly: z.enum(["start", "end"]).optional(),
  /** The decimal mark of ambiguous numbers such as 12.000. */
  decimal: z.enum(["point", "comma"]).optional(),
  /** The character encoding of CSV files. Default: "utf-8". */
  encoding: z.string().refine(isEncoding, "must be an encoding such as windows-1252 or utf-16le").optional(),
  /** Column headers to ignore in every file. "*" matches all unknown headers. */
  ignore: z.array(z.string()).optional().describe("Column headers to ignore in every file."),
  /** Whether to create one scenario per day of work. */
  byDay: z.boolean().optional().describe("Whether to create one scenario per day of work."),
  /** The scenario's `objective`. Default: "weighted-tardiness" if any job has a due time. */
  objective: machinesScenarioSchema.shape.objective.unwrap().optional(),
  /** The scenario's `loading` mode. */
  loading: routingScenarioSchema.shape.loading.unwrap().optional(),
  /** The scenario's `costs`. */
  costs: createStrictSchema({ distance: amount, waiting: amount, lateness: amount }).partial().optional(),
  /** The vehicle speed: km/h with `lat` and `lon` (default: 30), otherwise distance per time unit. */
  speed: z
    .number()
    .positive()
    .optional()
    .describe("The vehicle speed: km/h with latitudes and longitudes, otherwise distance per time unit."),
  /** The unit of the values in a square matrix. Default: the unit in its top left cell. */
  matrixUnit: z
    .enum(MATRIX_UNITS)
    .optional()
    .describe("The unit of the values in a square table of driving times or distances."),
  /** The depot as [lat, lon] or [x, y], matching the coordinates of the orders. */
  depot: z
    .tuple([z.number(), z.number()])
    .optional()
    .describe("The depot as [lat, lon] or [x, y], matching the coordinates of the orders."),
};

export const mapSchema = createStrictSchema({
  $schema: z.string().optional(),
  ...commonOptionSchemas,
  shifts: z
    .record(z.string(), z.array(z.string()))
    .default({})
    .describe('For a calendar, a machine, a vehicle or "*": its weekly hours, as in "Mon-Fri 06:00-22:00".'),
  ...(Object.fromEntries(TABLE_NAMES.map((name) => [name, tableMapSchema.prefault({})])) as Record<
    TableName,
    z.ZodPrefault<typeof tableMapSchema>
  >),
});

/** The content of a map file: import options, weekly shifts, and the column mapping and conversions of each table. */
export type ImportMap = z.input<typeof mapSchema>;
export type ImportSettings = z.output<typeof mapSchema> & { readonly mapSource: string };

const optionsSchema = z.object(commonOptionSchemas);

/** The options of both imports. An option overrides the same key of the map, except `ignore`, which is appended. */
export interface ImportOptions extends z.input<typeof optionsSchema> {
  /** The path of a map file, or its content. */
  readonly map?: string | ImportMap;
}

/**
 * Validates `input` and merges it with its map.
 * @param tableKeys the options that contain the import's file paths.
 * @param excludedKeys the options that apply only to the other kind of import, and are rejected.
 */
export async function resolveImportSettings(
  input: ImportOptions,
  tableKeys: readonly TableName[],
  excludedKeys: readonly (keyof typeof commonOptionSchemas)[],
): Promise<ImportSettings> {
  const allowedKeys = [
    ...tableKeys,
    "map",
    ...new Set(Object.keys(commonOptionSchemas)).difference(new Set(excludedKeys)),
  ];
  rejectUnknownOptions(input, Object.fromEntries(allowedKeys.map((key) => [key, true])));
  const { map = {}, ...options } = input;
  const mapSource = typeof map === "string" ? map : "map";
  const definedOptions = Object.entries(validateInput(optionsSchema, options, "options")).filter(
    ([, value]) => value !== undefined,
  );
  const content = typeof map === "string" ? parseDocument({ text: await readText(map), source: map }).value : map;
  const mapSettings = validateInput(mapSchema, content, mapSource);
  return {
    ...mapSettings,
    ...Object.fromEntries(definedOptions),
    ignore: [...(mapSettings.ignore ?? []), ...(options.ignore ?? [])],
    mapSource,
  };
}
