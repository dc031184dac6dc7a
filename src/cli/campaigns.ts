import envPaths from "env-paths";
import type { CampaignHooks, CampaignOptions } from "../experiments/campaign.js";
import { readHistoryDocuments } from "../formats/history.js";
import { type RunFlags, toRunOptions } from "./options.js";
import type { ProgressBar } from "./progress.js";

export interface CampaignFlags extends RunFlags, Pick<CampaignOptions, "planner"> {
  readonly history?: string;
  readonly resume?: boolean;
}

/** Converts the flags that `compare` and `stress` share to campaign options that report to `progress`. */
export function toCampaignOptions(flags: CampaignFlags, progress: ProgressBar): CampaignOptions {
  let hasReportedResume = false;
  return {
    ...toRunOptions(flags),
    planner: flags.planner,
    resume: flags.resume,
    resumeIn: envPaths("sortie", { suffix: "" }).cache,
    onProgress(doneCount, totalCount, resumedCount) {
      if (resumedCount > 0 && !hasReportedResume)
        console.error("Resuming an unfinished campaign; --no-resume restarts it.");
      hasReportedResume ||= resumedCount > 0;
      progress.update(doneCount / totalCount, () => `${doneCount} runs`);
    },
  };
}

/** Reads `--history`, and returns hooks that print the path of the resume file if the command ends early. */
export async function createCampaignHooks<Value>(
  flags: CampaignFlags,
  onResult: (result: Value) => Promise<void>,
): Promise<CampaignHooks<Value>> {
  return {
    history: flags.history === undefined ? [] : await readHistoryDocuments(flags.history),
    onResult,
    onAbort: (savedRunCount, resumePath) =>
      console.error(
        `${savedRunCount} finished runs are saved in ${resumePath}; the same command with --resume continues from them.`,
      ),
  };
}
