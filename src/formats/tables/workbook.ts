import { type CellObject, read, SSF, type WorkBook } from "@e965/xlsx";
import { unzipSync, zipSync } from "fflate";
import { InputError, quoteValue } from "../../core/errors.js";
import { type Cell, MAX_TABLE_BYTES, PREVIEW_ROW_COUNT, type Sheet, SPREADSHEET_DATE_PREFIX } from "./sheets.js";

const SECONDS_PER_DAY = 86_400;
/** The day with the serial number 0, in the 1900 and the 1904 date system. */
const EPOCH_1900_MS = Date.UTC(1899, 11, 30);
const EPOCH_1904_MS = Date.UTC(1904, 0, 1);
/** A smaller serial number is a time of day or a duration, in days. */
const MIN_DATE_SERIAL = 366;
const MAX_DATE_SERIAL = 2_957_003;
/** Includes the empty cells left of a value, which use memory after conversion but no bytes in the file. */
const MAX_SHEET_CELLS = 30_000_000;

/** An "annotated" format displays more than the value: leading zeros as in 000000, or literal text as in 0.0 "h". */
type FormatKind = "number" | "annotated" | "date" | "dateTime" | "elapsed";

function classifyFormat(format: string): FormatKind {
  const literalPattern = /"[^"]*"|\\./g;
  const codes = format.replace(literalPattern, "");
  const placeholders = codes.replace(/\[[^\]]*\]|_./g, "");
  if (/\[(h+|m+|s+)\]/i.test(codes)) return "elapsed";
  if (SSF.is_date(format)) return /[hs]/i.test(placeholders) ? "dateTime" : "date";
  const hasText = format.match(literalPattern)?.some((literal) => /[\p{L}\p{N}]/u.test(literal));
  return hasText || /^[^.#,;]*0[^.#,;]*0/.test(placeholders) ? "annotated" : "number";
}

/** Returns `seconds` as H:MM:SS, with any number of hours. */
function formatClockTime(seconds: number): string {
  const formatTwoDigits = (count: number) => String(Math.floor(count) % 60).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${formatTwoDigits(seconds / 60)}:${formatTwoDigits(seconds)}`;
}

/** Converts the cells of one workbook. Each number format is classified once, and each date is formatted once. */
class CellConverter {
  private readonly kindsByFormat = new Map<string, FormatKind>();
  private readonly dateTextsByDay = new Map<number, string>();

  constructor(private readonly epochMs: number) {}

  getValue(cell: CellObject | undefined): Cell {
    if (cell === undefined) return "";
    // Formula errors and uncalculated formulas become text, so that they are reported instead of read as empty.
    if (cell.t === "e") return ERROR_TEXTS[cell.v as number] ?? "#ERROR!";
    if (cell.t === "z" || cell.v === undefined) return cell.f === undefined ? "" : `=${cell.f}`;
    if (typeof cell.v !== "number") return String(cell.v).trim();
    const kind = this.getFormatKind(cell);
    if (kind === "number" || kind === "annotated") return cell.v;
    if (!(cell.v >= 0 && cell.v <= MAX_DATE_SERIAL)) return "an invalid date";
    const seconds = Math.round(cell.v * SECONDS_PER_DAY);
    if (kind === "elapsed" || cell.v < MIN_DATE_SERIAL) return formatClockTime(seconds);
    const date = this.dateTextsByDay.getOrInsertComputed(
      Math.floor(seconds / SECONDS_PER_DAY),
      (day) =>
        SPREADSHEET_DATE_PREFIX + new Date(this.epochMs + 1000 * SECONDS_PER_DAY * day).toISOString().slice(0, 10),
    );
    const secondOfDay = seconds % SECONDS_PER_DAY;
    return kind === "date" && secondOfDay === 0 ? date : `${date} ${formatClockTime(secondOfDay)}`;
  }

  getDisplayText(cell: CellObject | undefined): string | undefined {
    if (cell?.t !== "n" || this.getFormatKind(cell) !== "annotated") return undefined;
    try {
      return SSF.format(cell.z, cell.v).trim();
    } catch {
      throw new InputError(
        `the number format ${quoteValue(cell.z)} is not supported; format those cells as text or General`,
      );
    }
  }

  private getFormatKind({ z = "General" }: CellObject): FormatKind {
    return this.kindsByFormat.getOrInsertComputed(String(z), classifyFormat);
  }
}

const ERROR_TEXTS: Readonly<Record<number, string>> = {
  0: "#NULL!",
  7: "#DIV/0!",
  15: "#VALUE!",
  23: "#REF!",
  29: "#NAME?",
  36: "#NUM!",
  42: "#N/A",
};

/**
 * Decompresses the archive within `MAX_TABLE_BYTES` and repacks it uncompressed, because the xlsx parser has no size
 * limit.
 */
function repackWithinLimit(bytes: Buffer, path: string): Uint8Array {
  let unpackedBytes = 0;
  const parts = unzipSync(bytes, {
    filter({ name, originalSize }) {
      unpackedBytes += originalSize;
      if (unpackedBytes > MAX_TABLE_BYTES)
        throw new InputError(`unpacks to more than the limit of ${MAX_TABLE_BYTES / 2 ** 20} MiB`, path);
      return /\.(xml|rels)$/.test(name);
    },
  });
  if (!Object.hasOwn(parts, "[Content_Types].xml"))
    throw new InputError("is a zip archive, but not an .xlsx workbook; save it as .xlsx or CSV", path);
  return zipSync(parts, { level: 0 });
}

function parseWorkbook(bytes: Buffer, path: string): WorkBook {
  try {
    const { buffer, byteOffset, byteLength } = repackWithinLimit(bytes, path);
    return read(Buffer.from(buffer, byteOffset, byteLength), {
      dense: true,
      cellNF: true,
      cellText: false,
      cellHTML: false,
      sheetStubs: true,
    });
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`cannot be read as an .xlsx workbook: ${(error as Error).message}`, path);
  }
}

/** @throws InputError if `bytes` is not an xlsx workbook, or decompresses to more than `MAX_TABLE_BYTES`. */
export function readWorkbook(bytes: Buffer, path: string): Sheet[] {
  const { SheetNames, Sheets, Workbook } = parseWorkbook(bytes, path);
  const converter = new CellConverter(Workbook?.WBProps?.date1904 ? EPOCH_1904_MS : EPOCH_1900_MS);
  if (SheetNames.length === 0) throw new InputError("has no sheets", path);
  return SheetNames.map((name) => {
    if (Sheets[name] === undefined) throw new InputError(`the sheet ${quoteValue(name)} is missing or corrupt`, path);
    const data: (CellObject[] | undefined)[] = Sheets[name]["!data"] ?? [];
    // Both the rows and their cells are sparse arrays.
    const convertRows = (rows: typeof data) => {
      let cellCount = 0;
      return Array.from(rows, (row = []) => {
        const values: Cell[] = [];
        for (let column = 0; column < row.length; column++) values.push(converter.getValue(row[column]));
        cellCount += values.length;
        if (cellCount > MAX_SHEET_CELLS)
          throw new InputError(
            `the sheet ${quoteValue(name)} spans more than the limit of ${MAX_SHEET_CELLS} cells`,
            path,
          );
        return values;
      });
    };
    return {
      name,
      previewRows: convertRows(data.slice(0, PREVIEW_ROW_COUNT)),
      readRows: () => convertRows(data),
      getDisplayText: (row, column) => converter.getDisplayText(data[row]?.[column]),
    };
  });
}
