import { createHash } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { z } from "zod";
import { isExternalPolicy } from "../agents/external/names.js";
import { type SiteType, validateModelOption } from "../agents/model-option.js";
import { checkDecodeOption } from "../agents/neural.js";
import { isRule } from "../agents/policies.js";
import { getClockMs } from "../core/budget.js";
import { InputError } from "../core/errors.js";
import type { OptionKeys } from "../core/options.js";
import { onTermination } from "../core/termination.js";
import { validateInput } from "../core/validation.js";
import { toHistoryDocuments } from "../formats/history.js";
import type { JsonDocument } from "../formats/json.js";
import { RUN_OPTION_KEYS, type RunOptions, resolveOptions } from "../sim/options.js";
import { DEFAULT_DECISION_MS, type SimulateOptions } from "../sim/simulate.js";
import { isCompleted, type Outcome, type Subject, type Trial } from "./trial.js";
import { TrialRunner } from "./trial-runner.js";
import type { WorkerData } from "./worker.js";

/** The options that `compare` and `stress` share. Each run uses one thread, and `threads` runs execute concurrently. */
export interface CampaignOptions extends RunOptions, Pick<SimulateOptions, "history" | "planner"> {
  /** A directory in which finished runs are saved until the campaign ends, so that repeating the call resumes it. */
  readonly resumeIn?: string;
  /**
   * Whether to reuse this campaign's runs in `resumeIn`; false deletes them. The default is true, except with a custom
   * policy, since changes to the files that it imports are not detected.
   */
  readonly resume?: boolean;
  /** Called as runs finish. `resumedCount` is the part of `doneCount` that was loaded from `resumeIn`. */
  readonly onProgress?: (doneCount: number, totalCount: number, resumedCount: number) => void;
}

export const CAMPAIGN_OPTION_KEYS: OptionKeys<CampaignOptions> = {
  ...RUN_OPTION_KEYS,
  history: true,
  planner: true,
  resumeIn: true,
  resume: true,
  onProgress: true,
};

/** The hooks that the command line passes to a campaign. */
export interface CampaignHooks<Value> {
  /** History days read from a file. They replace `CampaignOptions.history`. */
  readonly history?: JsonDocument[];
  /** Called if the campaign fails or the process is terminated, once the finished runs are in the resume file. */
  readonly onAbort?: (savedRunCount: number, resumePath: string) => void;
  /** Writes the result. The resume file is deleted only once this has succeeded. */
  readonly onResult?: (result: Value) => Promise<void>;
}

/**
 * The elapsed time before the first write to the resume file. It is longer for rules, whose runs cost little more to
 * repeat than to save.
 */
const SAVE_DELAY_MS = { rule: 5000, other: 1000 };
const resumeSchema = z.object({ resumeIn: z.string().optional(), resume: z.boolean().optional() });
const { version } = createRequire(import.meta.url)("../../package.json");
const computeDigest = (text: string) => createHash("sha256").update(text).digest("base64url").slice(0, 22);

/**
 * Runs many trials with the same settings, and saves their outcomes so that it can resume after the process is killed.
 */
export class Campaign {
  readonly runner: TrialRunner;
  readonly seed: number;
  private readonly startMs = getClockMs();
  private resumePath: string | undefined;
  private readonly savedOutcomesByKey = new Map<string, Outcome>();
  private readonly digestsBySubject = new WeakMap<Subject, string>();
  private unsavedRuns: [Trial, Outcome][] = [];
  private doneCount = 0;
  private resumedCount = 0;
  private savedCount = 0;
  /** The expected total number of trials, for progress reporting. */
  totalCount = 0;

  /** @param identity a JSON value that distinguishes this campaign from others with the same settings. */
  constructor(
    private readonly options: CampaignOptions,
    private readonly policies: readonly string[],
    identity: unknown,
    history = toHistoryDocuments(options.history),
  ) {
    const { threads: threadCount, ...settings } = resolveOptions(options, DEFAULT_DECISION_MS);
    if (options.planner !== undefined && !policies.includes("reopt"))
      throw new InputError("a planner is used online only by the policy reopt");
    checkDecodeOption(options.planner, settings);
    const externalPolicies = [...policies, options.planner ?? ""].filter(isExternalPolicy);
    const { resumeIn, resume = externalPolicies.length === 0 } = validateInput(resumeSchema, options, "options");
    const workerData: WorkerData = { options: { ...settings, planner: options.planner }, history };
    this.seed = settings.seed;
    this.runner = new TrialRunner(
      workerData,
      threadCount,
      settings.timeoutMs + (settings.work === undefined ? settings.timeMs : 0),
    );
    if (resumeIn === undefined) return;
    // The name of the resume file includes the modification times of the model and policy files, so that a change
    // invalidates the saved runs.
    const referencedPaths = [
      settings.model ?? "",
      ...externalPolicies.flatMap((name) => [name, ...name.split(/[\s:"'=]+/)]),
    ];
    const modificationTimes = referencedPaths
      .filter((path) => existsSync(path) && statSync(path).isFile())
      .map((path) => statSync(path).mtimeMs);
    this.resumePath = join(
      resumeIn,
      `${computeDigest(JSON.stringify([version, process.cwd(), workerData, policies, identity, modificationTimes]))}.jsonl`,
    );
    if (!resume) this.deleteResumeFile();
    // A kill may truncate a line. Each entry therefore starts with a line break, and is complete only if it ends in
    // "}]".
    for (const line of existsSync(this.resumePath) ? readFileSync(this.resumePath, "utf8").split("\n") : [])
      if (line.endsWith("}]")) this.savedOutcomesByKey.set(...(JSON.parse(line) as [string, Outcome]));
  }

  /** Returns each subject's site type. @throws InputError for an invalid subject, policy or model. */
  async validateSubjects(subjects: readonly Subject[]): Promise<SiteType[]> {
    const sites = await this.runner.validateSubjects(subjects, this.policies);
    await validateModelOption(this.options, this.policies, sites);
    return sites;
  }

  /**
   * Runs `task` and the hook `onResult`, and then deletes the resume file. If either fails, the finished runs stay in
   * it.
   */
  async execute<Value>(task: () => Promise<Value>, { onResult, onAbort }: CampaignHooks<Value>): Promise<Value> {
    await using _runner = this.runner;
    const abort = () => {
      const savedRunCount = this.saveFinishedRuns();
      if (savedRunCount > 0 && this.resumePath !== undefined) onAbort?.(savedRunCount, this.resumePath);
    };
    using _registration = onAbort && onTermination(abort);
    try {
      const value = await task();
      await onResult?.(value);
      this.deleteResumeFile();
      return value;
    } catch (error) {
      abort();
      throw error;
    }
  }

  /** Returns the outcomes in the order of `trials`. Trials with a saved outcome are not run again. */
  async run(trials: readonly Trial[]): Promise<Outcome[]> {
    const savedOutcomes = trials.map((trial) =>
      this.savedOutcomesByKey.size === 0 ? undefined : this.savedOutcomesByKey.get(this.getTrialKey(trial)),
    );
    const pendingTrials = trials.filter((_, index) => savedOutcomes[index] === undefined);
    this.resumedCount += trials.length - pendingTrials.length;
    this.advanceProgress(trials.length - pendingTrials.length);
    const newOutcomes = await this.runner.run(pendingTrials, (index, outcome) => {
      // Failures are not saved, since the termination of the process may have caused them.
      if (
        this.resumePath !== undefined &&
        isCompleted(outcome) &&
        this.unsavedRuns.push([pendingTrials[index], outcome]) === 1
      )
        this.scheduleSave(SAVE_DELAY_MS[isRule(pendingTrials[index].policy) ? "rule" : "other"]);
      this.advanceProgress(1);
    });
    const newOutcomeIterator = newOutcomes.values();
    return savedOutcomes.map((outcome) => outcome ?? (newOutcomeIterator.next().value as Outcome));
  }

  private deleteResumeFile(): void {
    if (this.resumePath !== undefined && existsSync(this.resumePath)) rmSync(this.resumePath, { force: true });
  }

  private advanceProgress(count: number): void {
    this.doneCount += count;
    this.options.onProgress?.(this.doneCount, Math.max(this.doneCount, this.totalCount), this.resumedCount);
  }

  private scheduleSave(minElapsedMs: number): void {
    const delayMs = Math.max(0, this.startMs + minElapsedMs - getClockMs());
    setTimeout(() => this.runner.isClosed || this.saveFinishedRuns(), delayMs).unref();
  }

  /** Appends the unsaved runs to the resume file, and returns the number of runs in it. */
  private saveFinishedRuns(): number {
    const { resumePath } = this;
    const lines = this.unsavedRuns
      .splice(0)
      .map(([trial, outcome]) => `\n${JSON.stringify([this.getTrialKey(trial), outcome])}`);
    if (resumePath === undefined) return 0;
    try {
      if (lines.length > 0) {
        mkdirSync(dirname(resumePath), { recursive: true, mode: 0o700 });
        appendFileSync(resumePath, lines.join(""), { mode: 0o600 });
      }
      this.savedCount += lines.length;
    } catch (error) {
      // A write error is not fatal: the campaign continues without a resume file.
      process.emitWarning(`this campaign cannot be resumed if it is stopped: ${(error as Error).message}`);
      this.resumePath = undefined;
    }
    return this.savedOutcomesByKey.size + this.savedCount;
  }

  private getTrialKey({ subject, index, repeat, perturbation, policy }: Trial): string {
    const subjectDigest = this.digestsBySubject.get(subject) ?? computeDigest(JSON.stringify(subject));
    this.digestsBySubject.set(subject, subjectDigest);
    return computeDigest(JSON.stringify([subjectDigest, index, repeat, perturbation, policy]));
  }
}
