import { fork } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Worker } from "node:worker_threads";
import type { PlannerReply, PlannerRequest, WorkerSettings } from "./worker.js";

export interface ThreadListeners {
  onReply(reply: PlannerReply): void;
  onError(error: Error): void;
  onExit(): void;
}

/** The handle of a thread that runs `worker.ts`. */
export interface PlanningThread {
  post(request: PlannerRequest): void;
  /** Resolves once the thread has ended. */
  terminate(): Promise<unknown>;
}

/** A message from `host.ts` to its parent process. */
export type HostMessage = PlannerReply | { readonly type: "error"; readonly error: Error };

const getWorkerPath = () => createRequire(import.meta.url).resolve("#planning-worker");

export function startThread(settings: WorkerSettings, { onReply, onError, onExit }: ThreadListeners): PlanningThread {
  const worker = new Worker(getWorkerPath(), { workerData: settings });
  worker.on("message", onReply).on("error", onError).on("exit", onExit);
  return { post: (request) => worker.postMessage(request), terminate: () => worker.terminate() };
}

/**
 * Starts a planning thread in a child process, for a module policy. `Worker.terminate` cannot interrupt a blocking
 * native call or some optimized loops, and such a thread also blocks the exit of its process. A child process can
 * always be killed.
 */
export function startHostedThread(
  settings: WorkerSettings,
  { onReply, onError, onExit }: ThreadListeners,
): PlanningThread {
  const hostProcess = fork(join(dirname(getWorkerPath()), "host.js"), { serialization: "advanced" });
  const exitPromise = new Promise((resolve) => hostProcess.once("close", resolve)).then(onExit);
  hostProcess.on("message", (message: HostMessage) =>
    message.type === "error" ? onError(message.error) : onReply(message),
  );
  hostProcess.on("error", onError);
  // Sending fails only if the host has ended, which `onExit` reports.
  const sendToHost = (message: object) => void hostProcess.send?.(message, () => {});
  sendToHost(settings);
  return {
    post: sendToHost,
    terminate() {
      hostProcess.kill("SIGKILL");
      return exitPromise;
    },
  };
}
