import { splitWords } from "./headers.js";
import { parseTimeUnit, type TimeUnit } from "./number-parser.js";

/**
 * Words that denote a unit at any position in a header, including as the suffix of a compound such as "Rüstminuten".
 */
const UNIT_WORD_PATTERNS: readonly (readonly [RegExp, TimeUnit])[] = [
  [/milliseconds$|^(millis|msecs?)$/, "millisecond"],
  [/(seconds|secs|sekunden|secondes|segundos)$|^(sec|sek)$/, "second"],
  [/(minutes|minuten|minutos|minuti)$|^(minute|mins)$/, "minute"],
  [/(hours|hrs|stunden|heures|horas)$|^(hour|hr|uren|uur)$/, "hour"],
  [/days$|^(tage|arbeitstage|jours|dagen)$/, "day"],
];
/** Words that denote a unit at the end of a header. Elsewhere they may mean minimum, standard, an ordinal or a date. */
const AMBIGUOUS_UNIT_PATTERN = /^(min|std|second|day)$/;
const UNSUPPORTED_UNIT_PATTERN = /^(weeks|wks|wochen|months|shifts)$/;
const RATE_PATTERN = /^(per|pro|\/)$/;

export interface HeaderUnit {
  /** The distinct time units in the header. */
  readonly units: readonly TimeUnit[];
  /** False if a word may not be a unit, the header is a rate such as "Pieces per hour", or its unit is not supported. */
  readonly isUnambiguous: boolean;
  /** The header without its unit words. */
  readonly stem: string;
}

/** Finds the unit of time in a header such as "Hours", "service_min", "Time [h]" or "Minutes per piece". */
export function parseHeaderUnit(header: string): HeaderUnit {
  const words = splitWords(header);
  const units = new Set<TimeUnit>();
  const otherWords: string[] = [];
  let [isUnambiguous, isRate] = [true, false];
  for (const [index, word] of words.entries()) {
    const isDelimited =
      index === words.length - 1 ||
      RATE_PATTERN.test(words[index + 1]) ||
      header.toLowerCase().includes(`(${word})`) ||
      header.toLowerCase().includes(`[${word}]`);
    const isAmbiguous = !isDelimited && AMBIGUOUS_UNIT_PATTERN.test(word);
    const unit =
      UNIT_WORD_PATTERNS.find(([pattern]) => pattern.test(word))?.[1] ??
      (isDelimited || isAmbiguous ? parseTimeUnit(word) : undefined);
    const isDivisor =
      unit !== undefined &&
      RATE_PATTERN.test(words[index - 1] ?? "") &&
      (words[index - 1] !== "/" || !/time|duration|zeit|dauer/i.test(header));
    if (isAmbiguous || UNSUPPORTED_UNIT_PATTERN.test(word)) isUnambiguous = false;
    isRate ||= isDivisor;
    if (unit !== undefined && !isDivisor) units.add(unit);
    else if (word !== "in") otherWords.push(word);
  }
  return { units: [...units], isUnambiguous: isUnambiguous && units.size <= 1 && !isRate, stem: otherWords.join(" ") };
}

const KILOGRAMS_PER_UNIT: readonly (readonly [RegExp, number])[] = [
  [/^(kgs?|kilos?|kilograms?)$/, 1],
  [/^(g|grams?)$/, 0.001],
  [/^(t|tonnes?|tons?)$/, 1000],
  [/^(lbs?|pounds?)$/, 0.45359237],
];

/** Returns the size in kilograms of the mass unit in `header`, or undefined if it has none. */
export function parseMassUnit(header: string): number | undefined {
  const words = splitWords(header);
  return KILOGRAMS_PER_UNIT.find(([pattern]) => words.some((word) => pattern.test(word)))?.[1];
}
