import { createHash, type Hash, hash } from "node:crypto";
import { InputError } from "../../core/errors.js";
import { isLargeValue, splitIntoParts } from "../../core/json-slices.js";
import type { Task } from "../../core/tasks.js";
import { LIVE_LIMITS } from "./limits.js";

/** 96 bits of SHA-256. */
const DIGEST_LENGTH = 16;

const isContainer = (value: unknown): value is object => typeof value === "object" && value !== null;

function listSortedFields(value: object): unknown[] {
  const fields: unknown[] = [];
  for (const key of Object.keys(value).sort()) fields.push(key, (value as Record<string, unknown>)[key]);
  return fields;
}

/** Replaces each object by `{ fields: [key, value, ...] }`, sorted by key. */
function toCanonicalValue(value: unknown, depth: number): unknown {
  if (!isContainer(value)) return value;
  if (depth > LIVE_LIMITS.nestingDepth)
    throw new InputError(`is nested more than ${LIVE_LIMITS.nestingDepth} levels deep`, "data");
  if (Array.isArray(value))
    return value.some(isContainer) ? value.map((item) => toCanonicalValue(item, depth + 1)) : value;
  return { fields: toCanonicalValue(listSortedFields(value), depth) };
}

/** Hashes the same text as `JSON.stringify(toCanonicalValue(value, depth))`, in parts. */
function* hashInSlices(hasher: Hash, value: unknown, depth: number): Task {
  if (!isLargeValue(value) || depth > LIVE_LIMITS.nestingDepth) {
    hasher.update(JSON.stringify(toCanonicalValue(value, depth)));
    return;
  }
  const isArray = Array.isArray(value);
  hasher.update(isArray ? "[" : '{"fields":[');
  for (const { start: startIndex, items, isLarge } of splitIntoParts(isArray ? value : listSortedFields(value))) {
    if (startIndex > 0) hasher.update(",");
    if (isLarge) yield* hashInSlices(hasher, items[0], depth + 1);
    else hasher.update(JSON.stringify(toCanonicalValue(items, depth)).slice(1, -1));
    yield;
  }
  hasher.update(isArray ? "]" : "]}");
}

const omitConfirmation = ({ confirmTimeJump: _, ...content }: Record<string, unknown>) => content;

/**
 * Returns a digest of an event's content that ignores key order and `confirmTimeJump`. Journals store the result, so
 * the algorithm is part of the journal format.
 * @param data the data as received, without defaults, which may change between releases.
 */
export function* computeEventDigest(type: string, data: Record<string, unknown>): Task<string> {
  const content = "confirmTimeJump" in data ? omitConfirmation(data) : data;
  if (!isLargeValue(content))
    return hash("sha256", JSON.stringify([type, toCanonicalValue(content, 1)]), "base64url").slice(0, DIGEST_LENGTH);
  const hasher = createHash("sha256").update(`[${JSON.stringify(type)},`);
  yield* hashInSlices(hasher, content, 1);
  return hasher.update("]").digest("base64url").slice(0, DIGEST_LENGTH);
}
