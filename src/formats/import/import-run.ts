import { type Fault, InputError } from "../../core/errors.js";
import { parseScenario, type ScenarioInput } from "../../problems/scenario.js";
import { checkTables } from "../tables/table.js";
import { TimestampResolver } from "../tables/timestamps.js";
import { createPeriods, type PlanningPeriod, type StartInputs } from "./periods.js";
import type { ImportSettings } from "./settings.js";
import { SourceTable } from "./source-table.js";
import type { TableSchema } from "./table-schema.js";

/** The result of `importMachines` or `importRouting`. */
export interface Imported<ScenarioType = ScenarioInput> {
  /** A single scenario, or one per day if `byDay` is set. */
  readonly scenarios: ScenarioType[];
  /** Human-readable notes on the defaults that were applied and the rows and columns that were skipped. */
  readonly notes: string[];
}

/** An unvalidated scenario, with the source table and the source rows of each of its lists. */
export interface ScenarioDraft {
  readonly scenario: object;
  readonly sourceRowsByList: Readonly<Record<string, readonly [SourceTable | undefined, readonly number[]]>>;
}

/** Returns a copy of `fields` without the keys whose value is undefined. */
export function omitUndefined<Fields extends object>(fields: Fields): Fields {
  const definedFields: Record<string, unknown> = {};
  for (const key in fields) if (fields[key] !== undefined) definedFields[key] = fields[key];
  return definedFields as Fields;
}

const ENTRY_PATH_PATTERN =
  /\b(jobs|machines|setups|orders|vehicles)\[(\d+)\](?:\.(\w+))?(?:\.(.+)|\["(.+)"\]|\[(\d)\])?/;

/** Reports a scenario validation issue at its source cell. Returns false if `path` has no source table. */
function reportAtSourceCell({ path, message }: Fault, { sourceRowsByList }: ScenarioDraft): boolean {
  const [, listName, index, field, plainKey, quotedKey, boundIndex] = ENTRY_PATH_PATTERN.exec(path) ?? [];
  const [source, sourceRows] = sourceRowsByList[listName] ?? [];
  if (source === undefined) return false;
  const { table } = source;
  const row = sourceRows[Number(index)];
  const fields = [
    `${field}.${plainKey ?? quotedKey}`,
    field,
    `${field}${boundIndex === "0" ? "Start" : "End"}`,
    `${field}Start`,
  ];
  const column = fields.find((candidate) => table.columnsByField.has(candidate));
  // Suppress follow-up issues of a cell or header that has already been reported.
  const isAlreadyReported = [...table.columnsByField.keys()].some(
    (candidate) => candidate.startsWith(field) && table.hasIssue(row, candidate),
  );
  if (isAlreadyReported || (column === undefined && table.hasHeaderIssues)) return true;
  const messageWithRows = message.replace(
    ENTRY_PATH_PATTERN,
    (_, __, otherIndex) => `row ${table.getRowNumber(sourceRows[Number(otherIndex)])}`,
  );
  const hint =
    listName === "jobs" && messageWithRows.startsWith("repeated id") ? "; Sortie plans one operation for each job" : "";
  table.reportCell(row, column ?? field, messageWithRows + hint);
  return true;
}

/**
 * The state of one import. It continues after an invalid cell, and collects the issues and notes of all files so that
 * they are reported together.
 */
export class ImportRun {
  readonly issues: Fault[] = [];
  readonly notes: string[] = [];
  readonly timestampResolver: TimestampResolver;
  private readonly sources: SourceTable[] = [];

  constructor(readonly settings: ImportSettings) {
    this.timestampResolver = new TimestampResolver(settings);
  }

  async readTable(path: string, schema: TableSchema): Promise<SourceTable> {
    const source = await SourceTable.read(path, schema, this.settings, this.timestampResolver);
    this.sources.push(source);
    return source;
  }

  async readOptionalTable(path: string | undefined, schema: TableSchema): Promise<SourceTable | undefined> {
    return path === undefined ? undefined : this.readTable(path, schema);
  }

  /** Returns one planning period per scenario. Must be called after all timestamps have been read. */
  createPeriods(startInputs: StartInputs): PlanningPeriod[] {
    const { unit = "minute", timeZone = `${this.timestampResolver.wallClock.timeZone}; --time-zone sets another` } =
      this.settings;
    const periods = createPeriods(this.timestampResolver, this.settings, startInputs, this.issues);
    const [firstPeriod] = periods;
    if (firstPeriod?.isDated) {
      const laterDaysSuffix = firstPeriod.endMs === undefined ? "" : ", and from the same time on each later day";
      const nowPrefix = firstPeriod.startsNowByDefault ? "now, " : "";
      this.notes.unshift(
        `Times are ${unit}s from ${nowPrefix}${firstPeriod.wallClock.format(firstPeriod.originMs)}${laterDaysSuffix}, in ${timeZone}.`,
      );
    } else if (startInputs.hasWeeklyShifts) {
      this.issues.push({ path: "", message: 'weekly shifts need a date; give --start, such as "2027-03-01 06:00"' });
    }
    return periods;
  }

  /** @throws InputError with all issues collected so far, if there are any. */
  throwIfInvalid(): void {
    checkTables(
      this.sources.map(({ table }) => table),
      this.issues,
    );
  }

  /**
   * Validates `drafts` and returns them with the notes.
   * @throws InputError with the issues of all files, each with its row and column.
   */
  buildResult<ScenarioType>(drafts: readonly ScenarioDraft[]): Imported<ScenarioType> {
    const unmappedIssues: Fault[] = [];
    for (const draft of drafts) {
      try {
        parseScenario(draft.scenario);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        for (const issue of error.faults) if (!reportAtSourceCell(issue, draft)) unmappedIssues.push(issue);
      }
    }
    this.throwIfInvalid();
    checkTables([], unmappedIssues);
    if (drafts.length === 0) throw new InputError("--by-day needs at least one row of work");
    const notes = [...this.sources.flatMap(({ table }) => table.notes), ...new Set(this.notes)];
    return { scenarios: drafts.map(({ scenario }) => scenario as ScenarioType), notes };
  }
}
