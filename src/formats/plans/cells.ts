import { type Clock, SECONDS_PER_UNIT } from "../../problems/common-schema.js";
import { getOriginMs } from "../../problems/dates.js";
import type { AnyScenario } from "../../problems/scenario.js";

// The encoding of ids and times in plan table cells, shared by the writer and the reader.

/** The date range that spreadsheets and `DateTimeParser` accept, with a one-day margin for any UTC offset. */
const MIN_DATE_MS = Date.UTC(1900, 0, 2);
const MAX_DATE_MS = Date.UTC(9999, 11, 31);

/** Returns a function from a time to its epoch milliseconds, or to undefined if it is written as a plain number. */
export function createInstantConverter(clock: Clock | undefined): (time: number) => number | undefined {
  if (clock === undefined) return () => undefined;
  const originMs = getOriginMs(clock);
  return (time) => {
    const instantMs = originMs + 1000 * time * SECONDS_PER_UNIT[clock.unit];
    return instantMs >= MIN_DATE_MS && instantMs <= MAX_DATE_MS ? instantMs : undefined;
  };
}

/** Prefixes an apostrophe to text that a spreadsheet would evaluate as a formula, or that looks already escaped. */
export function escapeFormula(text: string): string {
  return text.replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r]|'+[=+\-@＝＋－＠\s])/, "'");
}

/** Text that the CSV reader rejects or alters: undecodable characters, carriage returns, spaces before a quote. */
const UNREADABLE_TEXT_PATTERN = /[\0\r\uFFFD\p{Cs}]|[,;\n\u2028\u2029] +"/u;

/** Removes differences that a spreadsheet or a manual edit introduces: leading zeros, outer spaces and letter case. */
function normalizeId(id: string): string {
  return id
    .trim()
    .normalize()
    .toLowerCase()
    .replace(/^0+(?=\d+$)/, "");
}

function escapeCharacters(id: string): string {
  return id.replace(/\W/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * Escapes the characters that the reader reports as encoding errors. Irreversible, so only for text that is not read
 * back.
 */
export function escapeUndecodable(text: string): string {
  return text.replace(/[\0\uFFFD\p{Cs}]/gu, escapeCharacters);
}

/** Maps the ids of one column to cell texts and back. */
export class IdCodec {
  /** Keyed by the cell as the reader returns it, which is trimmed. */
  private readonly idsByCell = new Map<string, string>();
  private readonly escapedTextsById = new Map<string, string>();
  private idsByNormalizedId: Map<string, string | undefined> | undefined;

  constructor(private readonly ids: readonly string[]) {
    const isTrimmed = (id: string) => id === id.trim();
    const uniqueIds = [...new Set(ids)];
    const unreadableIds = [...uniqueIds.filter(isTrimmed), ...uniqueIds.filter((id) => !isTrimmed(id))].filter(
      (id) => UNREADABLE_TEXT_PATTERN.test(id) || !this.tryRegisterCell(id, id),
    );
    for (const id of unreadableIds) {
      let text = escapeCharacters(id);
      while (!this.tryRegisterCell(text, id)) text += "\\";
      this.escapedTextsById.set(id, text);
    }
  }

  /** Returns `id`, with \uXXXX escapes if it would otherwise be read back as a different id or as empty. */
  formatId(id: string): string {
    return this.escapedTextsById.get(id) ?? id;
  }

  /** Returns the id that is written as exactly `cell`. */
  findExactId(cell: string): string | undefined {
    return this.idsByCell.get(cell);
  }

  /** Returns the id that matches `text` after normalization, or undefined if there is no unique match. */
  findSimilarId(text: string): string | undefined {
    if (this.idsByNormalizedId === undefined) {
      this.idsByNormalizedId = new Map();
      for (const id of new Set(this.ids)) {
        const key = normalizeId(id);
        this.idsByNormalizedId.set(key, this.idsByNormalizedId.has(key) ? undefined : id);
      }
    }
    return (
      this.findExactId(escapeFormula(text)) ??
      this.idsByNormalizedId.get(normalizeId(text)) ??
      this.idsByNormalizedId.get(normalizeId(text.replace(/^'/, "")))
    );
  }

  private tryRegisterCell(text: string, id: string): boolean {
    const cell = escapeFormula(text).trim();
    return cell !== "" && this.idsByCell.getOrInsert(cell, id) === id;
  }
}

/** Returns the codecs for the column of machines or vehicles, and for the column of jobs or orders. */
export function createIdCodecs(scenario: AnyScenario): { resourceCodec: IdCodec; workCodec: IdCodec } {
  const resourceIds =
    scenario.kind === "flowshop"
      ? scenario.stages.flatMap(({ machines }) => machines)
      : (scenario.kind === "routing" ? scenario.vehicles : scenario.machines).map(({ id }) => id);
  const workIds = (scenario.kind === "routing" ? scenario.orders : scenario.jobs).map(({ id }) => id);
  return { resourceCodec: new IdCodec(resourceIds), workCodec: new IdCodec(workIds) };
}
