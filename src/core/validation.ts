import { z } from "zod";
import { type Fault, InputError, quoteValue } from "./errors.js";
import { formatSuggestion } from "./suggestion.js";

/** Maximum number of issues that are described. An `InputError` displays no more than this. */
export const MAX_DESCRIBED_ISSUES = 100;

/** Returns an object schema that rejects unknown keys, with messages that suggest the closest valid key. */
export function createStrictSchema<Shape extends z.ZodRawShape>(shape: Shape) {
  const keys = Object.keys(shape);
  const describeUnknownKey = (key: string) =>
    `unknown key ${quoteValue(key)}${formatSuggestion(key, keys) || `; the keys are ${keys.join(", ")}`}`;
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.slice(0, MAX_DESCRIBED_ISSUES).map(describeUnknownKey).join("\n")
        : undefined,
  });
}

/** Compiles `schema` on first use, after which it runs several times as fast. For schemas that validate many items. */
export function compileLazily<Schema extends z.ZodType>(schema: Schema) {
  return z.lazy(() => z.compile(schema));
}

export function formatPath(path: readonly PropertyKey[]): string {
  return z.core.toDotPath(path);
}

const TYPE_NAMES: Record<string, string> = {
  string: "a string",
  number: "a number",
  int: "an integer",
  array: "a list",
  tuple: "a list",
  object: "an object",
  record: "an object",
};

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  const actualSuffix = `not ${quoteValue(issue.input)}`;
  switch (issue.code) {
    case "invalid_type": {
      const expected = TYPE_NAMES[issue.expected] ?? issue.expected;
      return issue.input === undefined ? `is missing; give ${expected}` : `must be ${expected}, ${actualSuffix}`;
    }
    case "invalid_value": {
      const choices = issue.values.map(quoteValue).join(" or ");
      return issue.input === undefined ? `is missing; give ${choices}` : `must be ${choices}, ${actualSuffix}`;
    }
    case "invalid_union": {
      if (typeof issue.discriminator !== "string" || !Array.isArray(issue.options)) return undefined;
      const tag = (issue.input as Record<string, unknown>)[issue.discriminator];
      const choices = issue.options.map(quoteValue).join(" or ");
      return tag === undefined ? `is missing; give ${choices}` : `must be ${choices}, not ${quoteValue(tag)}`;
    }
    case "too_small":
      if (issue.origin === "number")
        return `must be ${issue.inclusive ? "at least" : "above"} ${issue.minimum}, ${actualSuffix}`;
      return issue.minimum === 1 ? "must not be empty" : `must have at least ${issue.minimum} entries, ${actualSuffix}`;
    case "too_big":
      if (issue.origin === "array") return `may have at most ${issue.maximum} entries, ${actualSuffix}`;
      return `must be at most ${issue.maximum}${issue.origin === "string" ? " characters long" : ""}, ${actualSuffix}`;
    default:
      return undefined;
  }
}

function convertZodIssue(issue: z.core.$ZodIssue, prefix: readonly PropertyKey[]): Fault[] {
  const path = [...prefix, ...issue.path];
  if (issue.code === "unrecognized_keys") {
    const messages = issue.message.split("\n");
    return messages.map((message, index) => ({ path: formatPath([...path, issue.keys[index]]), message }));
  }
  if (issue.code === "invalid_union") {
    // If the value's type matches exactly one alternative, that alternative's issues are the most specific.
    const matchingAlternatives = issue.errors.filter(
      (issues) => !issues.some((innerIssue) => innerIssue.code === "invalid_type" && !innerIssue.path.length),
    );
    if (matchingAlternatives.length === 1)
      return matchingAlternatives[0].flatMap((innerIssue) => convertZodIssue(innerIssue, path));
  }
  return [{ path: formatPath(path), message: issue.message }];
}

/** Returns `value` with defaults applied. If it is invalid, appends to `issues`, with `path` as the prefix. */
export function collectIssues(
  schema: z.core.SomeType,
  value: unknown,
  path: readonly PropertyKey[],
  issues: Fault[],
): unknown {
  const parseResult = (schema as z.ZodType).safeParse(value, { error: describeIssue });
  for (const zodIssue of parseResult.error?.issues ?? [])
    for (const issue of convertZodIssue(zodIssue, path)) issues.push(issue);
  return parseResult.data;
}

/**
 * Returns `value` with defaults applied.
 * @param extraIssues issues found outside the schema, which are reported together with the schema's.
 * @throws InputError with all issues.
 */
export function validateInput<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  source?: string,
  extraIssues: readonly Fault[] = [],
): z.output<Schema> {
  const issues: Fault[] = [];
  const parsedValue = collectIssues(schema, value, [], issues);
  if (issues.length + extraIssues.length > 0) throw new InputError(issues.concat(extraIssues), source);
  return parsedValue as z.output<Schema>;
}
