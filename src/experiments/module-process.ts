import { fork } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import type { HostRequest } from "./module-host.js";
import { createFailureReply } from "./thread-pool.js";
import type { Outcome, Trial } from "./trial.js";
import type { Reply, WorkerData } from "./worker.js";

/**
 * A child process that runs the trials of a custom policy module, one at a time. A thread is not sufficient:
 * `Worker.terminate` cannot interrupt every optimised loop, and a process with such a thread never exits.
 */
export class ModuleProcess {
  private readonly child = fork(createRequire(import.meta.url).resolve("#experiment-module-host"), {
    execArgv: [],
    serialization: "advanced",
    // The child's standard output goes to standard error, so that it does not mix with the results.
    stdio: ["ignore", 2, 2, "ipc"],
  });

  constructor(
    private unsentWorkerData: WorkerData | undefined,
    private readonly timeoutMs: number,
  ) {}

  get isAlive(): boolean {
    return this.child.connected && this.child.exitCode === null && this.child.signalCode === null;
  }

  async runTrial(trial: Trial): Promise<Reply<Outcome[]>> {
    const request: HostRequest = { workerData: this.unsentWorkerData, trial, timeoutMs: this.timeoutMs };
    this.unsentWorkerData = undefined;
    const controller = new AbortController();
    const { signal } = controller;
    this.child.send(request);
    try {
      return await Promise.race([
        once(this.child, "message", { signal }).then(([reply]) => reply),
        once(this.child, "exit", { signal }).then(([code, signalName]) =>
          Promise.reject(new Error(signalName ?? `exit code ${code}`)),
        ),
      ]);
    } catch (error) {
      return createFailureReply("crashed", `the policy terminated its process: ${(error as Error).message}`);
    } finally {
      controller.abort();
    }
  }

  kill(): void {
    this.child.kill("SIGKILL");
  }
}
