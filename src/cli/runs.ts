import { Console } from "node:console";
import { statSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { validateModelOption } from "../agents/model-option.js";
import { checkPlannerName, checkPolicyName } from "../agents/policies.js";
import { replaceFile } from "../core/files.js";
import { type LoadedScenario, readScenarios } from "../formats/read-scenarios.js";
import { type AnyResult, requireOnlineScenario } from "../problems/scenario.js";
import { buildMetricsTables, describeDelegation } from "../report/metrics.js";
import type { CompletedRun } from "../report/runs.js";
import type { RunFlags } from "./options.js";
import { checkOutputs, formatTable, isOutputClosed, printLine, sanitizeText } from "./output.js";
import { PartialResults, writeInterruptedResult } from "./partial-results.js";
import { ProgressBar } from "./progress.js";
import { createResultFormatter } from "./result-files.js";
import { formatDetails, formatHeading } from "./summary.js";

export interface RunSeries {
  readonly file: string;
  readonly flags: RunFlags & { readonly history?: string; readonly planner?: string };
  readonly role: "policy" | "planner";
  /** The names of the policies or planners. Undefined for `drive`, where the service selects the policy. */
  readonly names?: readonly string[];
  /** Once this is aborted, no further run starts. */
  readonly signal?: AbortSignal;
  /** Whether a run may block the event loop for long, so that no signal listener could run. */
  readonly blocksEventLoop?: boolean;
  /**
   * Runs the policy or planner `name` on `input`.
   * @param reportProgress receives the completed fraction of this run, and a getter for the progress bar's note.
   */
  run(
    input: LoadedScenario,
    name: string,
    reportProgress: (fraction: number, getNote?: () => string) => void,
    allInputs: readonly LoadedScenario[],
  ): Promise<AnyResult>;
}

/**
 * Runs each of `names` on each scenario in `file`, and writes the results. Names, model and output paths are validated
 * before the first run.
 */
export async function runSeries({
  file,
  flags,
  role,
  names: requestedNames,
  signal,
  blocksEventLoop = false,
  run,
}: RunSeries): Promise<void> {
  const inputs = await readScenarios(file, flags.rounding);
  for (const { scenario, source } of inputs) {
    if (role === "planner") for (const name of requestedNames ?? []) checkPlannerName(scenario.kind, name);
    else for (const name of requestedNames ?? []) checkPolicyName(requireOnlineScenario(scenario, source).kind, name);
  }
  if (requestedNames !== undefined) {
    const scenarios = inputs.map(({ scenario }) => scenario);
    await validateModelOption(
      { model: flags.model, planner: role === "policy" ? flags.planner : undefined },
      requestedNames,
      scenarios,
    );
  }
  const names = requestedNames ?? [""];
  const runCount = inputs.length * names.length;
  await checkOutputs([flags.out, flags.report], [file, flags.model, flags.history, flags.planner, ...names]);
  const formatResults =
    flags.out === undefined
      ? undefined
      : await createResultFormatter(flags.out, inputs[0].scenario, runCount, flags.separator);
  // Redirects the console to standard error, so that the log output of a custom policy does not mix with the results.
  globalThis.console = new Console(process.stderr);
  const { distanceRule } = inputs[0];
  if (flags.json && distanceRule !== undefined) console.error(`Distances: ${distanceRule}`);
  if (flags.rounding !== undefined && distanceRule === undefined)
    console.error("--rounding is for benchmark files; a scenario sets travel.rounding");

  const outputPath = flags.out ?? flags.report;
  // A FIFO or device has no previous content to preserve, and its directory may be /dev.
  const keepsPartialResults =
    runCount > 1 && outputPath !== undefined && (statSync(outputPath, { throwIfNoEntry: false })?.isFile() ?? true);
  await using partialResults = keepsPartialResults
    ? new PartialResults(outputPath, runCount, blocksEventLoop)
    : undefined;
  const completedRuns: CompletedRun[] = [];
  const progress = new ProgressBar();
  let doneCount = 0;
  let printError: unknown;
  const shouldStop = () => signal?.aborted || (outputPath === undefined && (isOutputClosed() || printError));
  try {
    for (const input of inputs) {
      for (const name of names) {
        if (shouldStop()) break;
        const result = await run(
          input,
          name,
          (fraction, getNote) => progress.update((doneCount + fraction) / runCount, getNote),
          inputs,
        );
        progress.update(++doneCount / runCount);
        await partialResults?.append(result);
        // The files are written even if standard output fails.
        if (flags.json) printError ??= await printLine(JSON.stringify(result)).catch((error) => error);
        if (!flags.json || outputPath !== undefined) completedRuns.push({ ...input, result });
        // Yields to the event loop, so that signal listeners run.
        if (partialResults !== undefined) await setImmediate();
      }
    }
  } finally {
    progress.stop();
  }

  const results = completedRuns.map(({ result }) => result);
  const isInterrupted = signal?.aborted === true;
  if (isInterrupted && doneCount === 0) return console.error("Interrupted before the first run; nothing was written");
  if (isInterrupted && runCount > 1)
    console.error(`Interrupted in run ${doneCount} of ${runCount}, which has its best plan so far`);
  else {
    const writeOutput = (path: string, write: (path: string) => Promise<void>) =>
      isInterrupted ? writeInterruptedResult(path, write) : write(path);
    if (flags.out !== undefined && formatResults !== undefined) {
      await writeOutput(flags.out, (path) => replaceFile(path, formatResults(results)));
      await partialResults?.discard();
    }
    if (flags.report !== undefined) {
      const [{ writeReport }, { buildRunsReport }] = await Promise.all([
        import("../report/html.js"),
        import("../report/runs.js"),
      ]);
      await writeOutput(flags.report, (path) => writeReport(path, buildRunsReport(file, completedRuns, role)));
      await partialResults?.discard();
    }
  }
  if (printError !== undefined) throw printError;
  if (flags.json) return;

  const title =
    inputs.length === 1
      ? formatHeading(inputs[0])
      : `${file}: means over ${Math.ceil(doneCount / names.length)} scenarios`;
  const tables = buildMetricsTables(results, role).map(({ head, rows }) => formatTable(head, rows));
  await printLine(
    [
      title,
      ...tables,
      ...describeDelegation(results).map(sanitizeText),
      ...(runCount === 1 ? formatDetails(results[0]) : []),
    ].join("\n\n"),
  );
}
