import { type HostMessage, type PlanningThread, startThread } from "./thread.js";
import type { PlannerRequest, WorkerSettings } from "./worker.js";

// A child process that relays messages between the service and one planning thread. The first message holds the
// settings. The policy runs in the thread, so that the main thread can still detect that the service has exited.

/** Exits immediately. `process.exit` would wait for a hung thread. */
const killSelf = () => process.kill(process.pid, "SIGKILL");
const sendToParent = (message: HostMessage) => void process.send?.(message, undefined, {}, () => {});

let thread: PlanningThread | undefined;
process.on("disconnect", killSelf).on("message", (message: WorkerSettings | PlannerRequest) => {
  if (thread !== undefined) thread.post(message as PlannerRequest);
  else
    thread = startThread(message as WorkerSettings, {
      onReply: sendToParent,
      onError: (error) => sendToParent({ type: "error", error }),
      onExit: () => process.disconnect?.(),
    });
});
// The service handles signals that are sent to the process group.
process.on("SIGINT", () => {}).on("SIGTERM", () => {});
