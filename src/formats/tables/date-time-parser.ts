import { range } from "../../core/lists.js";
import { SPREADSHEET_DATE_PREFIX } from "./sheets.js";

export const DATE_ORDERS = ["dmy", "mdy", "ymd"] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];
export const DAY_MS = 86_400_000;

/** The date and time parsed from one cell, before the file's date order and time zone are resolved. */
export interface ParsedDateTime {
  /** For each valid date order, the date's midnight as UTC epoch milliseconds. Absent for a time of day. */
  readonly midnightMsByOrder?: Readonly<Partial<Record<DateOrder, number>>>;
  /** Milliseconds since midnight. Absent for a date without a time. */
  readonly timeMs?: number;
  readonly offsetMs?: number;
  readonly hasSeconds?: boolean;
  /** Spreadsheets store a date without a time as midnight, so the two are indistinguishable. */
  readonly isSpreadsheetDate?: boolean;
}

const TIME_PATTERN =
  /(?:^|[\sT,]+|(?<=\d{4})[-_])(\d{1,2})(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([ap]\.?m\.?)?|\s*([ap]\.?m\.?))\s*(?:uhr|(z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?)?)$/i;
const BASIC_ISO_PATTERN = /^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)?/;

const normalizeMonthName = (name: string) =>
  name
    .normalize("NFD")
    .toLowerCase()
    .replace(/[^a-z]/g, "");
let monthNames: [string, number][] | undefined;

function parseMonthName(token: string): number | undefined {
  monthNames ??= ["en", "de", "fr", "es", "it", "nl"].flatMap((locale) =>
    (["long", "short"] as const).flatMap((length) => {
      const formatter = new Intl.DateTimeFormat(locale, { month: length, timeZone: "UTC" });
      return range(12).map((month): [string, number] => [
        normalizeMonthName(formatter.format(Date.UTC(2000, month))),
        month + 1,
      ]);
    }),
  );
  const months = new Set(
    monthNames.flatMap(([name, month]) =>
      token.length >= 3 && name.startsWith(normalizeMonthName(token)) ? month : [],
    ),
  );
  return normalizeMonthName(token) === "mrz" ? 3 : months.size === 1 ? [...months][0] : undefined;
}

function toMidnightMs(year: string, month: number, day: number): number | undefined {
  const fullYear = year.length === 2 ? 2000 + Number(year) : Number(year);
  const midnightMs = Date.UTC(fullYear, month - 1, day);
  return fullYear >= 1900 && fullYear <= 9999 && month >= 1 && month <= 12 && new Date(midnightMs).getUTCDate() === day
    ? midnightMs
    : undefined;
}

function parseDate(text: string): ParsedDateTime["midnightMsByOrder"] {
  const tokens = text.replace(/(?<=\d)(st|nd|rd|th)\b/gi, "").match(/\d+|\p{L}+/gu) ?? [];
  const weekdayTokenCount = tokens.length === 4 && /^\p{L}/u.test(tokens[0] as string) ? 1 : 0;
  const [first, second, third, ...extraTokens] = tokens.slice(weekdayTokenCount);
  if (third === undefined || extraTokens.length > 0) return undefined;
  const assignToAllOrders = (midnightMs?: number) =>
    midnightMs === undefined ? undefined : { dmy: midnightMs, mdy: midnightMs, ymd: midnightMs };
  const parseMonth = (token: string) => (/^\d/.test(token) ? Number(token) : (parseMonthName(token) ?? 0));
  if (/^\d{4}$/.test(first)) return assignToAllOrders(toMidnightMs(first, parseMonth(second), Number(third)));
  if (!/^\d/.test(first)) return assignToAllOrders(toMidnightMs(third, parseMonth(first), Number(second)));
  // Dates with a month name in the middle, or with dots as separators, always start with the day.
  if (!/^\d/.test(second) || /^\D*\d+\./.test(text))
    return assignToAllOrders(toMidnightMs(third, parseMonth(second), Number(first)));
  const midnightMsByOrder = {
    dmy: toMidnightMs(third, Number(second), Number(first)),
    mdy: toMidnightMs(third, Number(first), Number(second)),
    ymd:
      third.length <= 2 && first.length === 2 && text.includes("-")
        ? toMidnightMs(first, Number(second), Number(third))
        : undefined,
  };
  return (midnightMsByOrder.dmy ?? midnightMsByOrder.mdy ?? midnightMsByOrder.ymd) === undefined
    ? undefined
    : midnightMsByOrder;
}

/** Parses dates and times of day. Dates are cached, because a file contains few distinct ones. */
export class DateTimeParser {
  private readonly dateCache = new Map<string, ParsedDateTime["midnightMsByOrder"]>();

  /** Returns undefined if `cell` is neither a date nor a time of day. */
  parse(cell: string): ParsedDateTime | undefined {
    if (cell.length > 60) return undefined;
    const isSpreadsheetDate = cell.startsWith(SPREADSHEET_DATE_PREFIX);
    const text = isSpreadsheetDate
      ? cell.slice(SPREADSHEET_DATE_PREFIX.length)
      : cell.replace(
          BASIC_ISO_PATTERN,
          (_, year, month, day, hour, minute, second = "00") => `${year}-${month}-${day} ${hour}:${minute}:${second}`,
        );
    const timeMatch = TIME_PATTERN.exec(text);
    const dateText = timeMatch ? text.slice(0, timeMatch.index).replace(/\s+at$/i, "") : text;
    if (!this.dateCache.has(dateText)) this.dateCache.set(dateText, parseDate(dateText));
    const midnightMsByOrder = this.dateCache.get(dateText);
    if (midnightMsByOrder === undefined && dateText !== "") return undefined;
    if (timeMatch === null) return { midnightMsByOrder };

    const [
      ,
      hours,
      minutes = "0",
      seconds,
      meridiemAfterMinutes,
      meridiemAfterHour,
      utcDesignator,
      sign,
      offsetHours,
      offsetMinutes = "0",
    ] = timeMatch;
    const meridiem = (meridiemAfterMinutes ?? meridiemAfterHour)?.[0].toLowerCase();
    const hour = meridiem === undefined ? Number(hours) : (Number(hours) % 12) + (meridiem === "p" ? 12 : 0);
    const second = Number(seconds?.replace(",", ".") ?? 0);
    const timeMs = Math.round(1000 * (3600 * hour + 60 * Number(minutes) + second));
    if (
      Number(minutes) > 59 ||
      second >= 60 ||
      (meridiem && Number(hours) > 12) ||
      timeMs > (midnightMsByOrder ? DAY_MS : 2 * DAY_MS)
    )
      return undefined;
    const offsetMs = sign
      ? Number(`${sign}1`) * 60_000 * (60 * Number(offsetHours) + Number(offsetMinutes))
      : utcDesignator
        ? 0
        : undefined;
    // "08:00-12:00" is a time range, not a time with a UTC offset.
    if (midnightMsByOrder === undefined && offsetMs !== undefined) return undefined;
    return { midnightMsByOrder, timeMs, offsetMs, hasSeconds: seconds !== undefined, isSpreadsheetDate };
  }
}
