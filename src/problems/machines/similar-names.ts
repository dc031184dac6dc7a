import { distance } from "fastest-levenshtein";

/** Longer names are compared only without regard to letter case and separators. */
const MAX_INDEXED_LENGTH = 64;

/** Removes letter case, a final period and separators. A separator between digits stays: "1-12" and "11-2" differ. */
const normalizeName = (name: string) =>
  name
    .normalize("NFKC")
    .toLowerCase()
    .trim()
    .replace(/\.$/, "")
    .replace(/(?<=\p{L})[\s_-]{1,3}(?=[\p{L}\p{N}])|(?<=\p{N})[\s_-]{1,3}(?=\p{L})/gu, "");

const splitTokens = (name: string) => name.normalize().match(/\p{Lu}?\p{Ll}+|\p{L}+|[^\p{L}\s_-]+/gu) ?? [];

/** Returns `key` and each string that lacks one of its characters. Two keys at most one edit apart share one of these. */
function listDeletions(key: string): string[] {
  if (key.length > MAX_INDEXED_LENGTH) return [key];
  return Array.from({ length: key.length + 1 }, (_, index) => key.slice(0, index) + key.slice(index + 1));
}

/**
 * Returns whether two words differ by one typing error. Differences in numbers, short words and first letters do not
 * count, since they distinguish valid names: F1 and F2, pine and pink, HDPE and LDPE, PET and PETG.
 */
function isTypingError(first: string, second: string): boolean {
  const [shorterWord, longerWord] = [first, second]
    .map((word) => word.toLowerCase())
    .sort((firstWord, secondWord) => firstWord.length - secondWord.length);
  if (!/^\p{L}+$/u.test(shorterWord + longerWord) || longerWord.length < 4) return false;
  const index = longerWord.split("").findIndex((letter, letterIndex) => letter !== shorterWord[letterIndex]);
  const transposedWord =
    longerWord.slice(0, index) + longerWord[index + 1] + longerWord[index] + longerWord.slice(index + 2);
  if (transposedWord === shorterWord) return true;
  if (index === 0 || longerWord.slice(1) === shorterWord || distance(shorterWord, longerWord) !== 1) return false;
  const isAbbreviation = [first, second].every((word) => word === word.toUpperCase());
  return longerWord.length >= 5 || (index < shorterWord.length && shorterWord.length === 3 && !isAbbreviation);
}

function isMisspelling(name: string, knownName: string): boolean {
  if (normalizeName(name) === normalizeName(knownName)) return true;
  const [tokens, knownTokens] = [splitTokens(name), splitTokens(knownName)];
  if (tokens.length !== knownTokens.length) return false;
  const differingIndices = tokens.flatMap((token, index) =>
    token.toLowerCase() === knownTokens[index].toLowerCase() ? [] : index,
  );
  return differingIndices.length === 1 && isTypingError(tokens[differingIndices[0]], knownTokens[differingIndices[0]]);
}

/** Finds which of a set of names another name misspells, in time that does not grow with the size of the set. */
export class SimilarNames {
  private readonly names: ReadonlySet<string>;
  private readonly corrections = new Map<string, string | undefined>();
  private namesByDeletion: Map<string, string[]> | undefined;

  constructor(names: Iterable<unknown>) {
    this.names = new Set(
      Iterator.from(names).filter((name): name is string => typeof name === "string" && name !== "*"),
    );
  }

  /**
   * Returns the name that `name` misspells, or undefined if `name` is in the set or is similar to none of its names.
   */
  findCorrection(name: unknown): string | undefined {
    if (this.names.size === 0 || typeof name !== "string" || this.names.has(name)) return undefined;
    return this.corrections.getOrInsertComputed(name, () =>
      listDeletions(normalizeName(name))
        .flatMap((key) => this.getIndex().get(key) ?? [])
        .find((knownName) => isMisspelling(name, knownName)),
    );
  }

  private getIndex(): Map<string, string[]> {
    if (this.namesByDeletion === undefined) {
      this.namesByDeletion = new Map();
      for (const name of this.names)
        for (const key of listDeletions(normalizeName(name))) this.namesByDeletion.getOrInsert(key, []).push(name);
    }
    return this.namesByDeletion;
  }
}
