import { quoteValue } from "../../core/errors.js";
import { ROW_LABEL_FIELD, type Table } from "../tables/table.js";

/** Returns the header of the row label column of a square table, which may specify the table's unit and orientation. */
export const getCornerText = (table: Table): string => table.columnsByField.get(ROW_LABEL_FIELD)?.header ?? "";

/** Returns whether the rows of a square table are destinations instead of origins. Reports an ambiguous corner cell. */
export function isTransposed(table: Table): boolean {
  const cornerText = getCornerText(table);
  if (/^to\s*\\\s*from\b/i.test(cornerText)) return true;
  if (/^(to|nach)\b/i.test(cornerText))
    table.reportColumn(
      ROW_LABEL_FIELD,
      `${quoteValue(cornerText)} does not specify the table's direction; write From\\To if each row is an origin, or To\\From if it is a destination`,
    );
  return false;
}
