import type { Piscina } from "piscina";
import { createThreadPool, runTrial } from "./thread-pool.js";
import type { Trial } from "./trial.js";
import type { WorkerData } from "./worker.js";

// The entry point of a `ModuleProcess`. The module runs in a thread, so that the watchdog and the IPC channel stay responsive.

export interface HostRequest {
  /** Set only in the first request. */
  readonly workerData?: WorkerData;
  readonly trial: Trial;
  readonly timeoutMs: number;
}

let pool: Piscina | undefined;
process.on("message", async ({ workerData, trial, timeoutMs }: HostRequest) => {
  pool ??= createThreadPool(workerData as WorkerData, 1);
  process.send?.(await runTrial(pool, trial, timeoutMs));
});
// `process.exit` would wait for a hung thread.
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
