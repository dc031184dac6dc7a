import { writeReport } from "../report/html.js";
import { buildTrainingReport } from "../report/training.js";
import { getRunPaths } from "../train/checkpoint.js";
import { TrainingError } from "../train/errors.js";
import type { TrainOptions, TrainProgress } from "../train/options.js";
import { train } from "../train/train.js";
import { checkOutputs, printLine } from "./output.js";
import { ProgressBar } from "./progress.js";

const EXIT_MODEL_REJECTED = 1;

export type TrainFlags = Omit<TrainOptions, "days"> & { readonly json?: boolean; readonly report?: string };

/** Runs `sortie train` on `sources`: presets, standard mixes or scenario files. */
export async function runTrainCommand(
  sources: string[],
  { json, report: reportPath, ...options }: TrainFlags,
): Promise<void> {
  const paths = getRunPaths(options.out);
  await checkOutputs([...Object.values(paths), reportPath], [...sources, options.history, options.model]);
  const progress = new ProgressBar();
  let pendingPrint: Promise<unknown> | undefined;

  const onProgress = ({ stage, done, total, point, modelPath }: TrainProgress) => {
    if (point === undefined) return progress.update(done / total, () => `fitting the ${stage}`);
    progress.stop();
    // Printed in advance, since training blocks the event loop, and a signal listener would delay Ctrl-C.
    if (pendingPrint === undefined)
      console.error(
        `The best trained model so far is kept in ${modelPath}. If interrupted, the same command${options.force ? " without --force" : ""} resumes from ${paths.checkpoint}.`,
      );
    const line = `step ${point.step}: loss ${point.loss.toFixed(4)}, held-out cost ${point.heldOut.toFixed(4)}${options.planner ? "" : " of the plain rule's"}`;
    // Training continues if standard output fails; the first error is thrown at the end.
    const linePrint = printLine(json ? JSON.stringify(point) : line).catch((error) => error);
    pendingPrint = Promise.all([pendingPrint, linePrint]).then(([firstError, error]) => firstError ?? error);
  };
  // Commander sets a negatable option to true if it is absent.
  const [double, shaping] = [options.double, options.shaping].map((value) => (value ? undefined : value));
  const outcome = await train({ ...options, double, shaping, days: sources, onProgress })
    .catch((error) => (error instanceof TrainingError ? error : Promise.reject(error)))
    .finally(() => progress.stop());

  const isRejected = outcome instanceof TrainingError;
  if (isRejected) {
    console.error(outcome.message);
    process.exitCode = EXIT_MODEL_REJECTED;
  }
  const result = isRejected ? outcome.result : outcome;
  if (reportPath !== undefined)
    await writeReport(reportPath, buildTrainingReport(`Training of ${options.out}`, result));
  const printError = await pendingPrint;
  if (printError !== undefined) throw printError;
  if (json || isRejected) return;
  const ruleNote =
    result.rule === undefined ? "" : ` Its fitted rule alone has held-out cost ${result.rule.toFixed(4)}.`;
  await printLine(`${options.out} holds the best model, with held-out cost ${result.best.toFixed(4)}.${ruleNote}`);
}
