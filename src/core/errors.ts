/** One validation issue of an `InputError`. */
export interface Fault {
  /** Location in the input, such as `jobs[3].duration` or `line 12`. Empty for the input as a whole. */
  readonly path: string;
  /** Description of the issue, without its location. */
  readonly message: string;
}

const MAX_DISPLAYED_ISSUES = 100;

/** Invalid input or usage. The message lists the issues, one per line, and can be shown without a stack trace. */
export class InputError extends Error {
  override readonly name = "InputError";
  /** All issues, including those that the message omits. */
  readonly faults: readonly Fault[];

  /**
   * @param source the name of the input, such as a file path; it prefixes each line of the message.
   * @param maxDisplayedCount the maximum number of issues in the message.
   */
  constructor(issues: string | readonly Fault[], source?: string, maxDisplayedCount = MAX_DISPLAYED_ISSUES) {
    const issueList = typeof issues === "string" ? [{ path: "", message: issues }] : issues;
    const lines = issueList
      .slice(0, maxDisplayedCount)
      .map(({ path, message }) => [source, path, message].filter(Boolean).join(": "));
    if (issueList.length > maxDisplayedCount) lines.push(`and ${issueList.length - maxDisplayedCount} more faults`);
    super(lines.join("\n"));
    this.faults = issueList;
  }
}

/** A policy returned an invalid answer, crashed or timed out. The state is unchanged. */
export class PolicyError extends Error {
  override readonly name = "PolicyError";

  constructor(
    message: string,
    /** "illegal" for an invalid answer, "crashed" for an exception or exit, and "hung" for a timeout. */
    readonly failure: "illegal" | "crashed" | "hung" = "illegal",
  ) {
    super(message);
  }
}

/** Formats an input value for a message. Strings are quoted, escaped, and truncated to 80 characters. */
export function quoteValue(value: unknown): string {
  if (Array.isArray(value)) return `a list of ${value.length}`;
  if (typeof value === "object" && value !== null) return "an object";
  if (typeof value !== "string") return String(value);
  return JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);
}

/** Formats a computed number for a message, with at most 3 decimals, or 6 if its magnitude is below 1. */
export function formatDecimal(value: number): string {
  return String(Number(value.toFixed(Math.abs(value) < 1 ? 6 : 3)));
}
