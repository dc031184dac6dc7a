import type { Piscina } from "piscina";
import { isModulePolicy } from "../agents/external/names.js";
import type { SiteType } from "../agents/model-option.js";
import { isRule } from "../agents/policies.js";
import { InputError } from "../core/errors.js";
import { range } from "../core/lists.js";
import { ModuleProcess } from "./module-process.js";
import { createThreadPool, runTrial } from "./thread-pool.js";
import { isCompleted, type Outcome, type Subject, type Trial } from "./trial.js";
import type { Reply, WorkerData } from "./worker.js";

/** A rule's run is shorter than the round trip to a worker thread, so trials of rules are batched. */
const MAX_BATCH_SIZE = 200;
const MAX_CONSECUTIVE_HANGS = 2;

/** Runs each trial on one worker thread. A policy that crashes or hangs fails only its own trial. */
export class TrialRunner {
  isClosed = false;
  private readonly pool: Piscina;
  private readonly moduleProcesses = new Set<ModuleProcess>();
  private readonly idleModuleProcesses: ModuleProcess[] = [];
  private readonly hangCountsByPolicy = new Map<string, number>();

  /** @param moduleTimeoutMs the maximum time between two simulation events under a custom policy module. */
  constructor(
    private readonly workerData: WorkerData,
    private readonly threadCount: number,
    private readonly moduleTimeoutMs: number,
  ) {
    this.pool = createThreadPool(workerData, threadCount);
  }

  /**
   * Returns each subject's site type.
   * @throws InputError for an invalid subject, or a policy that does not support its kind.
   */
  async validateSubjects(subjects: readonly Subject[], policies: readonly string[]): Promise<SiteType[]> {
    const batches = range(Math.ceil(subjects.length / MAX_BATCH_SIZE)).map((batchIndex) =>
      subjects.slice(batchIndex * MAX_BATCH_SIZE, (batchIndex + 1) * MAX_BATCH_SIZE),
    );
    const replies: Reply<SiteType[]>[] = await Promise.all(
      batches.map((batch) => this.pool.run({ subjects: batch, policies }, { name: "validateSubjects" })),
    );
    return replies.flatMap(unwrapReply);
  }

  /** Returns the outcomes in the order of `trials`, and calls `onOutcome` for each in the order of completion. */
  async run(trials: readonly Trial[], onOutcome?: (trialIndex: number, outcome: Outcome) => void): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
    let nextIndex = 0;
    const runWorkerLoop = async () => {
      while (nextIndex < trials.length) {
        const startIndex = nextIndex++;
        const endIndex =
          startIndex + Math.min(MAX_BATCH_SIZE, Math.ceil((trials.length - startIndex) / this.threadCount));
        while (nextIndex < endIndex && isRule(trials[startIndex].policy) && isRule(trials[nextIndex].policy))
          nextIndex++;
        for (const [offset, outcome] of (await this.runBatch(trials.slice(startIndex, nextIndex))).entries()) {
          outcomes[startIndex + offset] = outcome;
          onOutcome?.(startIndex + offset, outcome);
        }
      }
    };
    await Promise.all(range(this.threadCount).map(runWorkerLoop)).finally(() => {
      nextIndex = trials.length;
    });
    return outcomes;
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.isClosed = true;
    for (const moduleProcess of this.moduleProcesses) moduleProcess.kill();
    return this.pool.destroy();
  }

  private async runBatch(trials: readonly Trial[]): Promise<Outcome[]> {
    const [{ policy }] = trials;
    if (isRule(policy)) return unwrapReply(await this.pool.run({ trials }));
    if ((this.hangCountsByPolicy.get(policy) ?? 0) >= MAX_CONSECUTIVE_HANGS)
      return [
        { failure: { kind: "skipped", message: `the policy hung in ${MAX_CONSECUTIVE_HANGS} consecutive runs` } },
      ];
    const usesModule = isModulePolicy(policy === "reopt" ? (this.workerData.options.planner ?? "") : policy);
    const [outcome] = unwrapReply(
      await (usesModule ? this.runInSubprocess(trials[0]) : runTrial(this.pool, trials[0])),
    );
    const isHung = !isCompleted(outcome) && outcome.failure.kind === "hung";
    this.hangCountsByPolicy.set(policy, isHung ? (this.hangCountsByPolicy.get(policy) ?? 0) + 1 : 0);
    return [outcome];
  }

  private async runInSubprocess(trial: Trial): Promise<Reply<Outcome[]>> {
    const moduleProcess = this.idleModuleProcesses.pop() ?? new ModuleProcess(this.workerData, this.moduleTimeoutMs);
    this.moduleProcesses.add(moduleProcess);
    const reply = await moduleProcess.runTrial(trial);
    const isHung =
      "value" in reply && reply.value.some((outcome) => !isCompleted(outcome) && outcome.failure.kind === "hung");
    if (isHung || !moduleProcess.isAlive) {
      moduleProcess.kill();
      this.moduleProcesses.delete(moduleProcess);
    } else this.idleModuleProcesses.push(moduleProcess);
    return reply;
  }
}

function unwrapReply<Value>(reply: Reply<Value>): Value {
  if ("inputError" in reply) throw new InputError(reply.inputError);
  return reply.value;
}
