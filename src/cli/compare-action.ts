import { stringify } from "csv-stringify/sync";
import { readText, replaceFile } from "../core/files.js";
import type { CompareOptions } from "../experiments/compare.js";
import { compareSubjects } from "../experiments/compare.js";
import type { Comparison } from "../experiments/comparison.js";
import { isCompleted, type Run, type Subject } from "../experiments/trial.js";
import { splitJsonLines } from "../formats/json.js";
import { parseScenarios } from "../formats/read-scenarios.js";
import { buildComparisonReport, buildComparisonTable, describeComparison, listFindings } from "../report/comparison.js";
import { writeReport } from "../report/html.js";
import { type CampaignFlags, createCampaignHooks, toCampaignOptions } from "./campaigns.js";
import { checkOutputs, formatTable, printLine, sanitizeText } from "./output.js";
import { ProgressBar } from "./progress.js";

export interface CompareFlags
  extends CampaignFlags,
    Pick<CompareOptions, "policies" | "disrupt" | "repeats" | "hindsightDays"> {
  readonly csv?: string;
}

const CSV_COLUMNS =
  "source name repeat policy status unserved cost served late totalLateness maxWaiting regret decisions meanMs maxMs message unservedWeight missedWindows".split(
    " ",
  );

function formatRunsCsv(runs: readonly Run[]): string {
  const rows = runs.map((run) =>
    isCompleted(run)
      ? { ...run, ...run.timing, status: "ok" }
      : { ...run, status: run.failure.kind, message: run.failure.message },
  );
  return stringify(rows, { header: true, columns: CSV_COLUMNS, escape_formulas: true });
}

/** Runs `sortie compare` on the scenarios in `files`, and writes the outputs that `flags` request. */
export async function runComparison(files: readonly string[], flags: CompareFlags): Promise<void> {
  const { policies, disrupt, repeats, hindsightDays, csv: csvPath, report: reportPath } = flags;
  await checkOutputs([csvPath, reportPath], [...files, flags.history, flags.model, flags.planner, ...policies]);
  const subjects: Subject[][] = [];
  for (const file of files) {
    const text = await readText(file);
    // JSON Lines stay unparsed, so that the worker threads parse them in parallel.
    subjects.push(
      splitJsonLines(text, file) ??
        parseScenarios(text, file, flags.rounding).map(({ scenario, source }) => ({ value: scenario, source })),
    );
  }
  const progress = new ProgressBar();
  const options = { ...toCampaignOptions(flags, progress), policies, disrupt, repeats, hindsightDays };
  const hooks = await createCampaignHooks(flags, (comparison: Comparison) => {
    progress.stop();
    return writeComparison(comparison, files, flags);
  });
  await compareSubjects(subjects.flat(), options, hooks).finally(() => progress.stop());
}

async function writeComparison(comparison: Comparison, files: readonly string[], flags: CompareFlags): Promise<void> {
  const { csv: csvPath, report: reportPath } = flags;
  const title = files.length > 3 ? `${files.length} files` : files.join(", ");
  if (csvPath !== undefined) await replaceFile(csvPath, formatRunsCsv(comparison.runs));
  if (reportPath !== undefined) await writeReport(reportPath, buildComparisonReport(title, comparison));
  if (flags.json) return printLine(JSON.stringify(comparison));
  const { head, rows } = buildComparisonTable(comparison);
  const parts = [
    sanitizeText(`${title}: ${describeComparison(comparison)}`),
    formatTable(head, rows),
    listFindings(comparison).map(sanitizeText).join("\n"),
  ];
  return printLine(parts.join("\n\n").trimEnd());
}
