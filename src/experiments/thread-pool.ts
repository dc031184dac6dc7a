import { createRequire } from "node:module";
import { Piscina } from "piscina";
import { DEFAULT_TIMEOUT_MS } from "../agents/external/names.js";
import { getClockMs } from "../core/budget.js";
import type { Failure, Outcome, Trial } from "./trial.js";
import type { Reply, WorkerData } from "./worker.js";

const WATCHDOG_INTERVAL_MS = 100;

export function createThreadPool(workerData: WorkerData, threadCount: number): Piscina {
  const pool = new Piscina({
    filename: createRequire(import.meta.url).resolve("#experiment-worker"),
    name: "runTrials",
    workerData,
    minThreads: threadCount,
    maxThreads: threadCount,
    recordTiming: false,
    // A thread that blocks in `Atomics.wait` does not receive the exit events of its idle child processes.
    atomics: "disabled",
    resourceLimits: { maxYoungGenerationSizeMb: 96 },
  });
  // An uncaught error of a policy module ends its thread, which the pool replaces.
  return pool.on("error", () => {});
}

export const createFailureReply = (kind: Failure["kind"], message: string): Reply<Outcome[]> => ({
  value: [{ failure: { kind, message } }],
});

/**
 * Runs one trial, and reports the termination of its thread as a failure of that trial.
 * @param timeoutMs if given, the trial is aborted as hung once it has had no event for that long.
 */
export async function runTrial(pool: Piscina, trial: Trial, timeoutMs?: number): Promise<Reply<Outcome[]>> {
  const eventCounter = timeoutMs === undefined ? undefined : new Int32Array(new SharedArrayBuffer(4));
  const controller = new AbortController();
  using _watchdog = eventCounter && startWatchdog(eventCounter, timeoutMs as number, controller);
  try {
    return await pool.run({ trials: [trial], eventCounter }, { signal: controller.signal });
  } catch (error) {
    return controller.signal.aborted
      ? createFailureReply("hung", controller.signal.reason)
      : createFailureReply(
          "crashed",
          `the policy terminated its thread: ${error instanceof Error ? error.message : error}`,
        );
  }
}

function startWatchdog(eventCounter: Int32Array, timeoutMs: number, controller: AbortController): Disposable {
  let lastEventCount = 0;
  // The first deadline includes time for starting the thread and loading the module.
  let deadlineMs = getClockMs() + timeoutMs + DEFAULT_TIMEOUT_MS;
  return setInterval(() => {
    const eventCount = Atomics.load(eventCounter, 0);
    if (eventCount !== lastEventCount) [lastEventCount, deadlineMs] = [eventCount, getClockMs() + timeoutMs];
    else if (getClockMs() > deadlineMs)
      controller.abort(`the policy timed out after ${Number((timeoutMs / 1000).toFixed(1))} s`);
  }, WATCHDOG_INTERVAL_MS);
}
