import { quoteValue } from "../../core/errors.js";
import { range, sum } from "../../core/lists.js";
import type { MachinesScenarioInput } from "../../problems/machines/schema.js";
import { Availability, DOWNTIME_SCHEMA, reserveRemainingWork, type TimeRange } from "./availability.js";
import { type Imported, ImportRun, omitUndefined, type ScenarioDraft } from "./import-run.js";
import { createJobsSchema, type Duration, ELIGIBILITY_SCHEMA, readJobDurations } from "./job-durations.js";
import { AMBIGUOUS_END_MESSAGE, type PlanningPeriod } from "./periods.js";
import { type ImportOptions, resolveImportSettings } from "./settings.js";
import { checkFamilies, readSetups, SETUPS_SCHEMA } from "./setups.js";
import { CALENDARS_SCHEMA } from "./shifts.js";
import { createNameNormalizer, type NameNormalizer, type SourceTable } from "./source-table.js";
import type { TableSchema } from "./table-schema.js";

/** The options of `importMachines`. Tables are paths of CSV or xlsx files; one workbook may contain several tables. */
export interface MachinesImport extends Omit<ImportOptions, "loading" | "costs" | "speed" | "depot" | "matrixUnit"> {
  /** The path of the jobs table. */
  readonly jobs: string;
  /** The path of the machines table. */
  readonly machines: string;
  /** The path of the changeovers: the columns from, to, duration and machine, or a square table of families. */
  readonly setups?: string;
  /** The path of a table with the columns product, machine and speed. */
  readonly eligibility?: string;
  /** The path of a table of weekly shifts, with the columns calendar, days, from and to. */
  readonly calendars?: string;
  /** The path of a table with the columns machine, start and end. */
  readonly downtime?: string;
}

const MACHINES_SCHEMA: TableSchema = {
  name: "machines",
  fields: { id: "text", family: "text", unavailable: "timestamp", group: "text", calendar: "text", running: "text" },
  requiredFields: ["id"],
  aliases: { id: "machineid machineno machinenumber machine machinename resource name", family: "currentfamily" },
};

/** Reads the columns of the jobs table. `createEntry` builds the scenario entry of one row. */
function readJobs(
  source: SourceTable,
  durations: ReturnType<typeof readJobDurations>,
  normalizeFamily: NameNormalizer,
) {
  const [ids, families, weights] = [
    source.readTexts("id"),
    source.readTexts("family").map(normalizeFamily),
    source.readAmounts("weight"),
  ];
  const [releases, dueTimes] = [source.readTimestamps("release"), source.readTimestamps("due", true)];
  const createEntry = (row: number, period: PlanningPeriod) => {
    if (period.isAmbiguousEnd(dueTimes[row], releases[row])) source.table.reportCell(row, "due", AMBIGUOUS_END_MESSAGE);
    return omitUndefined({
      id: ids[row],
      release: period.resolveRelease(releases[row]),
      family: families[row],
      weight: weights[row],
      duration: durations[row] ?? undefined,
      due: period.resolveDue(dueTimes[row], releases[row]),
    });
  };
  return { source, ids, families, durations, releases, hasDueTimes: dueTimes.some(Boolean), createEntry };
}

/** Reads the machines table. A running job is not rescheduled: its machine is unavailable until the job ends. */
function readMachines(
  run: ImportRun,
  source: SourceTable,
  jobs: ReturnType<typeof readJobs>,
  normalizeFamily: NameNormalizer,
) {
  const [ids, families] = [source.readTexts("id"), source.readTexts("family").map(normalizeFamily)];
  const runningJobs = source.readTexts("running").map((id, row) => {
    if (id === undefined) return undefined;
    const reportIssue = (message: string) => source.table.reportCell(row, "running", message);
    const jobRow = jobs.ids.indexOf(id);
    if (run.settings.byDay) return reportIssue("applies to a single start time, and cannot be combined with --by-day");
    if (jobRow < 0) return reportIssue(`${jobs.source.table.source} has no job ${quoteValue(id)}`);
    const duration = jobs.durations[jobRow] ?? 0;
    const remainingDuration = typeof duration === "number" ? duration : duration[ids[row] ?? ""];
    if (remainingDuration === undefined) return reportIssue(`job ${quoteValue(id)} has no duration on this machine`);
    run.notes.push(`${ids[row]} is running ${id}, and is unavailable until that ends. The job is not planned again.`);
    return { jobRow, remainingDuration };
  });
  const createEntry = (listedRanges: readonly TimeRange[], row: number) => {
    const { jobRow = -1, remainingDuration } = runningJobs[row] ?? {};
    const unavailableRanges =
      remainingDuration === undefined ? listedRanges : reserveRemainingWork(listedRanges, remainingDuration);
    return omitUndefined({
      id: ids[row],
      family: jobs.families[jobRow] ?? families[row],
      unavailable: unavailableRanges.length > 0 ? unavailableRanges : undefined,
    });
  };
  return { runningJobRows: new Set(runningJobs.map((runningJob) => runningJob?.jobRow)), createEntry };
}

const getMaxDuration = (duration: Duration = 0) =>
  typeof duration === "number" ? duration : Math.max(0, ...Object.values(duration));

export async function importMachines(options: MachinesImport): Promise<Imported<MachinesScenarioInput>> {
  const tableNames = ["jobs", "machines", "setups", "eligibility", "calendars", "downtime"] as const;
  const run = new ImportRun(
    await resolveImportSettings(options, tableNames, ["loading", "costs", "speed", "depot", "matrixUnit"]),
  );
  const machinesTable = await run.readTable(options.machines, MACHINES_SCHEMA);
  const machineIds = machinesTable.readTexts("id").filter((id) => id !== undefined);
  const jobsTable = await run.readTable(options.jobs, createJobsSchema(machineIds));
  const setupsTable = await run.readOptionalTable(options.setups, SETUPS_SCHEMA);
  const eligibility = await run.readOptionalTable(options.eligibility, ELIGIBILITY_SCHEMA);
  const calendars = await run.readOptionalTable(options.calendars, CALENDARS_SCHEMA);
  const downtime = await run.readOptionalTable(options.downtime, DOWNTIME_SCHEMA);

  const normalizeFamily = createNameNormalizer();
  const jobs = readJobs(jobsTable, readJobDurations(jobsTable, machinesTable, eligibility), normalizeFamily);
  const machines = readMachines(run, machinesTable, jobs, normalizeFamily);
  const availability = new Availability(run, machinesTable, calendars, downtime);
  const setups = setupsTable && readSetups(setupsTable, normalizeFamily, createNameNormalizer(machineIds));
  if (setupsTable && setups) checkFamilies(setupsTable, setups, [jobsTable, machinesTable], normalizeFamily);
  if (setups?.entries.length && !jobsTable.table.columnsByField.has("family") && !jobsTable.table.hasHeaderIssues)
    run.issues.push({
      path: jobsTable.table.source,
      message:
        'has no column "family", so no changeover of --setups would apply; rename the column that contains the family, or map it with --map',
    });
  const { name, objective = jobs.hasDueTimes ? "weighted-tardiness" : undefined } = run.settings;
  if (objective !== run.settings.objective) run.notes.push("The cost is weighted lateness; --objective sets another.");
  const maxSetupDuration =
    setups?.entries.reduce((maxDuration, { duration = 0 }) => Math.max(maxDuration, duration), 0) ?? 0;
  const finishedCount = jobs.durations.filter((duration) => duration === null).length;
  if (finishedCount > 0)
    run.notes.push(`${jobsTable.table.source}: ${finishedCount} rows whose entire quantity is done were skipped`);

  const reportMissingDate = (row: number) => jobsTable.table.reportCell(row, "release", "--by-day needs a date here");
  const periods = run.createPeriods({
    getWorkStart: (row) => jobs.releases[row],
    rowCount: jobsTable.length,
    hasOpenWork: range(jobsTable.length).some(
      (row) => jobs.releases[row] === undefined && jobs.durations[row] !== null && !machines.runningJobRows.has(row),
    ),
    hasWeeklyShifts: availability.hasWeeklyShifts,
    reportMissingDate,
  });
  return run.buildResult(
    periods.map((period): ScenarioDraft => {
      const rows = period.rows.filter((row) => !machines.runningJobRows.has(row) && jobs.durations[row] !== null);
      const entries = rows.map((row) => jobs.createEntry(row, period));
      const unavailableByMachine = availability.getUnavailableRanges(period, {
        lastRelease: entries.reduce((maxRelease, { release = 0 }) => Math.max(maxRelease, release), 0),
        totalDuration: sum(period.rows, (row) => getMaxDuration(jobs.durations[row] ?? 0) + maxSetupDuration),
      });
      return {
        scenario: omitUndefined({
          format: 1,
          kind: "machines",
          ...period.getScenarioFields(name),
          objective,
          machines: unavailableByMachine.map(machines.createEntry),
          setups: setups?.entries,
          jobs: entries,
        }),
        sourceRowsByList: {
          jobs: [jobsTable, rows],
          machines: [machinesTable, range(machinesTable.length)],
          setups: [setupsTable, setups?.rows ?? []],
        },
      };
    }),
  );
}
