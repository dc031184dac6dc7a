import type { Task } from "./tasks.js";

// JSON.parse and JSON.stringify cannot be interrupted. These tasks call them on bounded parts of a large value.

/** Part sizes for parsing and for encoding. Either takes under a millisecond. */
const PART_BYTES = 32_768;
const PART_VALUES = 4000;
const MAX_COUNTED_DEPTH = 100;

export const JSON_LIMITS = {
  /** Maximum nesting of containers larger than a part. It bounds the recursion. */
  depth: 32,
  /** Maximum keys per object, because enumerating them cannot be interrupted. */
  keyCount: 20_000,
  /** Maximum arrays and objects. Each takes 2 bytes of text, but 20 times that on the heap. */
  containerCount: 1_000_000,
} as const;

const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,:[]{}');
const WHITESPACE = new Set(Buffer.from(" \t\r\n"));
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/**
 * Equivalent to `JSON.parse` of UTF-8 text, which may start with a byte order mark.
 * @throws SyntaxError or TypeError for invalid text, and RangeError for text that exceeds `JSON_LIMITS`.
 */
export function* parseJsonInSlices(bytes: Uint8Array, partBytes = PART_BYTES): Task<unknown> {
  const hasByteOrderMark = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf;
  const content = hasByteOrderMark ? bytes.subarray(3) : bytes;
  if (content.length <= partBytes) return JSON.parse(decoder.decode(content));
  if (content.length > JSON_LIMITS.containerCount) yield* checkContainerCount(content);
  return yield* parseValue(content, partBytes, 0);
}

function* checkContainerCount(bytes: Uint8Array): Task {
  const scanner = new SeparatorScanner(bytes, -1);
  while (scanner.index < bytes.length) {
    scanner.findNext(scanner.index + PART_BYTES);
    if (scanner.containerCount > JSON_LIMITS.containerCount)
      throw new RangeError(`it has more than ${JSON_LIMITS.containerCount} lists and objects`);
    yield;
  }
}

function* parseValue(paddedBytes: Uint8Array, partBytes: number, depth: number): Task<unknown> {
  if (paddedBytes.length <= partBytes) return JSON.parse(decoder.decode(paddedBytes));
  const bytes = yield* trimWhitespace(paddedBytes);
  const isArray = bytes[0] === OPEN_ARRAY;
  if (!isArray && bytes[0] !== OPEN_OBJECT) return JSON.parse(decoder.decode(bytes));
  if (bytes.at(-1) !== (isArray ? CLOSE_ARRAY : CLOSE_OBJECT)) throw new SyntaxError("a list or object is not closed");
  if (depth === JSON_LIMITS.depth) throw new RangeError(`it is nested more than ${JSON_LIMITS.depth} levels deep`);

  const content = yield* trimWhitespace(bytes.subarray(1, -1));
  const items: unknown[] = [];
  const addItems = (part: Uint8Array) => {
    const text = decoder.decode(part);
    const parsedItems: unknown[] = isArray ? JSON.parse(`[${text}]`) : Object.entries(JSON.parse(`{${text}}`));
    if (parsedItems.length === 0) throw new SyntaxError("expected a value before and after each comma");
    for (const item of parsedItems) items.push(item);
  };
  for (let start = 0; content.length > 0 && start <= content.length;) {
    const part = content.subarray(start, start + (yield* findSeparator(content.subarray(start), COMMA, partBytes)));
    if (part.length <= partBytes) addItems(part);
    else if (isArray) items.push(yield* parseValue(part, partBytes, depth + 1));
    else {
      const colonIndex = yield* findSeparator(part, COLON, 0);
      const key = JSON.parse(decoder.decode(part.subarray(0, colonIndex)));
      if (typeof key !== "string") throw new SyntaxError("a key is not a string");
      items.push([key, yield* parseValue(part.subarray(colonIndex + 1), partBytes, depth + 1)]);
    }
    if (!isArray && items.length > JSON_LIMITS.keyCount)
      throw new RangeError(`an object has more than ${JSON_LIMITS.keyCount} keys`);
    start += part.length + 1;
    yield;
  }
  return isArray ? items : Object.fromEntries(items as [string, unknown][]);
}

function* trimWhitespace(bytes: Uint8Array): Task<Uint8Array> {
  let [start, end] = [0, bytes.length];
  while (start < end && WHITESPACE.has(bytes[start])) if (++start % PART_BYTES === 0) yield;
  while (start < end && WHITESPACE.has(bytes[end - 1])) if (--end % PART_BYTES === 0) yield;
  return bytes.subarray(start, end);
}

/** Finds separators outside strings and nested containers. */
class SeparatorScanner {
  index = 0;
  containerCount = 0;
  private depth = 0;
  private isInString = false;

  constructor(
    private readonly bytes: Uint8Array,
    private readonly separator: number,
  ) {}

  /** Returns the index of the next separator before `limit`, or -1. */
  findNext(limit: number): number {
    const { bytes, separator } = this;
    const end = Math.min(limit, bytes.length);
    while (this.index < end) {
      const byte = bytes[this.index++];
      if (byte === QUOTE) this.isInString = !this.isInString;
      else if (this.isInString) this.index += byte === BACKSLASH ? 1 : 0;
      else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
        this.depth++;
        this.containerCount++;
      } else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) this.depth--;
      else if (byte === separator && this.depth === 0) return this.index - 1;
    }
    return -1;
  }
}

/**
 * Returns the index of the last separator up to `maxIndex`, or else the first after it. The end of `bytes` counts as
 * one.
 */
function* findSeparator(bytes: Uint8Array, separator: number, maxIndex: number): Task<number> {
  if (bytes.length <= maxIndex) return bytes.length;
  const scanner = new SeparatorScanner(bytes, separator);
  let lastIndex = -1;
  for (let index = scanner.findNext(maxIndex + 1); index >= 0; index = scanner.findNext(maxIndex + 1))
    lastIndex = index;
  while (lastIndex < 0 && scanner.index < bytes.length) {
    lastIndex = scanner.findNext(scanner.index + PART_BYTES);
    yield;
  }
  return lastIndex < 0 ? bytes.length : lastIndex;
}

/**
 * Returns the number of values in `value`, including itself. Counting stops once the result exceeds `limit`. Nesting
 * deeper than `MAX_COUNTED_DEPTH` returns Infinity.
 */
export function countValues(value: unknown, limit: number, depth = 0): number {
  if (typeof value !== "object" || value === null) return 1;
  if (depth > MAX_COUNTED_DEPTH) return Infinity;
  let count = 1;
  if (Array.isArray(value)) {
    if (value.length >= limit) return count + value.length;
    for (let index = 0; index < value.length && count <= limit; index++)
      count += countValues(value[index], limit - count, depth + 1);
    return count;
  }
  for (const key in value) {
    if (count > limit) break;
    count += countValues((value as Record<string, unknown>)[key], limit - count, depth + 1);
  }
  return count;
}

export function isLargeValue(value: unknown): value is object {
  return countValues(value, PART_VALUES) > PART_VALUES;
}

/** Splits `items` into consecutive parts. A part that `isLarge` has a single item. */
export function* splitIntoParts<Item>(items: readonly Item[]) {
  for (let start = 0, end = 0; start < items.length; start = end) {
    let count = countValues(items[end++], PART_VALUES);
    const isLarge = count > PART_VALUES;
    for (; end < items.length; end++) {
      count += countValues(items[end], PART_VALUES - count);
      if (count > PART_VALUES) break;
    }
    yield { start, items: items.slice(start, end), isLarge };
  }
}

const encodedTexts = new WeakMap<object, string>();

/** Equivalent to `JSON.stringify` of plain data. */
export function* encodeJsonInSlices(value: unknown): Task<string> {
  if (!isLargeValue(value)) return JSON.stringify(value);
  const cachedText = encodedTexts.get(value);
  if (cachedText !== undefined) return cachedText;
  let text = "";
  const append = (member: string) => {
    text += text === "" ? member : `,${member}`;
  };
  if (Array.isArray(value)) {
    for (const { items, isLarge } of splitIntoParts(value)) {
      append(isLarge ? yield* encodeJsonInSlices(items[0]) : JSON.stringify(items).slice(1, -1));
      yield;
    }
    return `[${text}]`;
  }
  for (const [key, member] of Object.entries(value)) {
    if (member !== undefined) append(`${JSON.stringify(key)}:${yield* encodeJsonInSlices(member)}`);
    yield;
  }
  return `{${text}}`;
}

/** Caches the JSON text of a large, immutable `value` for `encodeJson` and `encodeJsonInSlices`. */
export function* cacheJson(value: object): Task {
  encodedTexts.set(value, yield* encodeJsonInSlices(value));
}

/** Equivalent to `JSON.stringify` of a list, with a lookup for each item that has been passed to `cacheJson`. */
export function encodeJson(items: readonly object[]): string {
  if (!items.some((item) => encodedTexts.has(item))) return JSON.stringify(items);
  return `[${items.map((item) => encodedTexts.get(item) ?? JSON.stringify(item)).join()}]`;
}
