export const EXEC_PREFIX = "exec:";

/** Default response timeout of an external program, in addition to the decision's time budget. */
export const DEFAULT_TIMEOUT_MS = 10_000;

export const isProgramPolicy = (name: string) => name.startsWith(EXEC_PREFIX);
export const isModulePolicy = (name: string) => !isProgramPolicy(name) && /\.[cm]?[jt]s$/i.test(name);

/**
 * Returns whether `name` denotes an external policy, which supports both kinds. Such names come only from flags and
 * options, never from scenarios or events.
 */
export const isExternalPolicy = (name: string) => isProgramPolicy(name) || isModulePolicy(name);
