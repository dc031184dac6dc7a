import { setImmediate } from "node:timers/promises";
import { parentPort } from "node:worker_threads";
import type { WorkerTask } from "./worker-task.js";

// A worker keeps the process alive until this module has loaded, so TensorFlow.js loads in the background.
const taskModule = setImmediate().then(() => import("./worker-task.js"));
// A load error is thrown by the first task.
const reportReady = () => parentPort?.postMessage("ready");
taskModule.then(reportReady, reportReady);

export default async (task: WorkerTask) => (await taskModule).runTask(task);
