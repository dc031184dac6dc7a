import type { Logger } from "pino";

const loggers = new Set<Logger>();
let defaultListeners: ((warning: Error) => void)[] = [];

function logWarning(warning: Error): void {
  loggers.values().next().value?.warn({ err: warning }, "process warning");
}

/**
 * Sends process warnings to `log` instead of Node's default listener, which writes plain text to the same stream. The
 * host program's listeners are unaffected. Returns a function that reverts the redirection.
 */
export function redirectWarnings(log: Logger): () => void {
  if (loggers.add(log).size === 1) {
    defaultListeners = process.listeners("warning").filter(({ name }) => name === "onWarning");
    for (const listener of defaultListeners) process.off("warning", listener);
    process.on("warning", logWarning);
  }
  return () => {
    if (!loggers.delete(log) || loggers.size > 0) return;
    process.off("warning", logWarning);
    for (const listener of defaultListeners) process.on("warning", listener);
  };
}
