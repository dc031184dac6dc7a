import { z } from "zod";
import { type Fault, InputError } from "./errors.js";
import { isLargeValue, splitIntoParts } from "./json-slices.js";
import type { Task } from "./tasks.js";
import { collectIssues, MAX_DESCRIBED_ISSUES, validateInput } from "./validation.js";

type Path = readonly PropertyKey[];

/** Returns the array or object schema that applies to `value`, inside optionals, defaults and discriminated unions. */
function unwrapSchema(schema: z.core.SomeType, value: object): z.core.SomeType {
  for (const Wrapper of [z.ZodOptional, z.ZodDefault, z.ZodPrefault, z.ZodLazy])
    if (schema instanceof Wrapper) return unwrapSchema(schema.unwrap(), value);
  if (!(schema instanceof z.ZodDiscriminatedUnion)) return schema;
  const { discriminator } = schema.def;
  const tag = (value as Record<string, unknown>)[discriminator];
  return (
    schema.options.find((option) => z.safeParse((option as z.ZodObject).shape[discriminator], tag).success) ?? schema
  );
}

/** Zod rejects an array above its maximum length without validating its items. */
function exceedsMaxLength(schema: z.ZodArray, length: number): boolean {
  return (schema.def.checks ?? []).some(
    (check) => check instanceof z.core.$ZodCheckMaxLength && length > check._zod.def.maximum,
  );
}

function* parseArray(schema: z.ZodArray, values: readonly unknown[], path: Path, issues: Fault[]): Task<unknown[]> {
  const parsedItems: unknown[] = [];
  for (const { start, items, isLarge } of splitIntoParts(values)) {
    for (const [offset, item] of items.entries()) {
      if (issues.length >= MAX_DESCRIBED_ISSUES) return parsedItems;
      const itemPath = [...path, start + offset];
      parsedItems.push(
        isLarge
          ? yield* parseValue(schema.element, item, itemPath, issues)
          : collectIssues(schema.element, item, itemPath, issues),
      );
    }
    yield;
  }
  return parsedItems;
}

function* parseObject(schema: z.ZodObject, value: Record<string, unknown>, path: Path, issues: Fault[]): Task<unknown> {
  const largeKeys = Object.keys(schema.shape).filter((key) => isLargeValue(value[key]));
  const shallowSchema = schema.extend(Object.fromEntries(largeKeys.map((key) => [key, z.unknown()])));
  const parsedValue = (collectIssues(shallowSchema, value, path, issues) ?? {}) as Record<string, unknown>;
  for (const key of largeKeys)
    parsedValue[key] = yield* parseValue(schema.shape[key], value[key], [...path, key], issues);
  return parsedValue;
}

function* parseValue(schema: z.core.SomeType, value: unknown, path: Path, issues: Fault[]): Task<unknown> {
  yield;
  const innerSchema = isLargeValue(value) ? unwrapSchema(schema, value) : undefined;
  if (Array.isArray(value)) {
    if (innerSchema instanceof z.ZodArray && !exceedsMaxLength(innerSchema, value.length))
      return yield* parseArray(innerSchema, value, path, issues);
  } else if (innerSchema instanceof z.ZodObject)
    return yield* parseObject(innerSchema, value as Record<string, unknown>, path, issues);
  return collectIssues(schema, value, path, issues);
}

/**
 * Like `validateInput`, but validates a large value part by part, and stops at `MAX_DESCRIBED_ISSUES`. A large array is
 * validated only for its maximum length and its items, so `schema` must have no other constraint on such arrays.
 */
export function* validateInSlices<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  source?: string,
  extraIssues: readonly Fault[] = [],
): Task<z.output<Schema>> {
  if (!isLargeValue(value)) return validateInput(schema, value, source, extraIssues);
  const issues: Fault[] = [];
  const parsedValue = yield* parseValue(schema, value, [], issues);
  if (issues.length >= MAX_DESCRIBED_ISSUES)
    issues.unshift({ path: "", message: `has many faults; checking stopped after ${issues.length}` });
  if (issues.length + extraIssues.length > 0) throw new InputError(issues.concat(extraIssues), source);
  return parsedValue as z.output<Schema>;
}
