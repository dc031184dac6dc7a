const TERMINATION_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

const registrations = new Set<{ readonly callback: () => void }>();

function runCallbacks(): void {
  for (const { callback } of registrations) callback();
  registrations.clear();
  removeListeners();
}

function removeListeners(): void {
  process.off("exit", runCallbacks);
  for (const signal of TERMINATION_SIGNALS) process.off(signal, handleSignal);
}

/** Keeps the default action of `signal`. If the program has its own listener, that decides whether to exit. */
function handleSignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 1) return;
  runCallbacks();
  process.kill(process.pid, signal);
}

/**
 * Until disposal, runs the synchronous `callback` before the process exits or is terminated by a signal. Signals are
 * then handled only between event loop iterations, so the caller must not block the loop for long.
 */
export function onTermination(callback: () => void): Disposable {
  if (registrations.size === 0) {
    process.on("exit", runCallbacks);
    // Prepended, so that `once` listeners are still counted when the handler runs.
    for (const signal of TERMINATION_SIGNALS) process.prependListener(signal, handleSignal);
  }
  const registration = { callback };
  registrations.add(registration);
  return {
    [Symbol.dispose]() {
      registrations.delete(registration);
      if (registrations.size === 0) removeListeners();
    },
  };
}
