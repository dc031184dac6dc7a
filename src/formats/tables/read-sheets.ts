import Papa from "papaparse";
import { InputError, quoteValue } from "../../core/errors.js";
import { readBytes } from "../../core/files.js";
import { MAX_TABLE_BYTES, PREVIEW_ROW_COUNT, type Sheet, toColumnLetters } from "./sheets.js";

const SEPARATORS = [",", ";", "\t", "|"];

/** Reads an xlsx workbook as its sheets, or a text file as one candidate sheet per separator. */
export async function readSheets(path: string, encoding = "utf-8"): Promise<Sheet[]> {
  const bytes = await readBytes(path, MAX_TABLE_BYTES);
  const signature = bytes.toString("hex", 0, 4);
  if (signature === "d0cf11e0")
    throw new InputError("is an old .xls workbook, or is password-protected; save it as .xlsx or CSV", path);
  if (signature !== "504b0304") return parseDelimitedText(bytes, encoding, path);
  return (await import("./workbook.js")).readWorkbook(bytes, path);
}

function parseDelimitedText(bytes: Buffer, encoding: string, path: string): Sheet[] {
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
  const parseRows = (separator: string, previewRowCount: number) => {
    // Remove spaces before an opening quote, so that the cell is still parsed as quoted.
    const normalizedText = (previewRowCount > 0 ? text.slice(0, 2 ** 20) : text).replace(
      new RegExp(`(^|[${separator}]) +"`, "gm"),
      '$1"',
    );
    const { data, errors } = Papa.parse<string[]>(normalizedText, {
      delimiter: separator,
      newline: "\n",
      preview: previewRowCount,
    });
    if (previewRowCount === 0 && errors.length > 0)
      throw new InputError(
        [{ path: `row ${(errors[0].row ?? 0) + 1}`, message: "a quote is opened and not properly closed" }],
        path,
      );
    for (const row of data) for (let column = 0; column < row.length; column++) row[column] = row[column].trim();
    return data;
  };
  const sheets = SEPARATORS.map((separator) => ({
    separator,
    previewRows: parseRows(separator, PREVIEW_ROW_COUNT),
    readRows: () => parseRows(separator, 0),
  }));
  const hasDecodingError = (cell: string) => cell.includes("\uFFFD") || cell.includes("\0");
  if (!hasDecodingError(text)) return sheets;
  const [{ separator }] = sheets.toSorted(
    (first, second) => second.previewRows.flat().length - first.previewRows.flat().length,
  );
  const rows = Papa.parse<string[]>(text, { delimiter: separator, newline: "\n" }).data;
  const row = rows.findIndex((cells) => cells.some(hasDecodingError));
  const column = rows[row].findIndex(hasDecodingError);
  const message = `${quoteValue(rows[row][column])} is not ${encoding.toUpperCase()}; save the file as UTF-8, or give --encoding, such as windows-1252 or utf-16le`;
  throw new InputError([{ path: `row ${row + 1}, column ${toColumnLetters(column)}`, message }], path);
}
