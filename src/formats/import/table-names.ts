/** The tables of an import. This module has no imports, so that the command line can read it without loading zod. */
export const TABLE_NAMES = [
  "jobs",
  "machines",
  "setups",
  "eligibility",
  "calendars",
  "downtime",
  "orders",
  "vehicles",
  "matrix",
] as const;
export type TableName = (typeof TABLE_NAMES)[number];
