import { InputError, quoteValue } from "./errors.js";
import { formatSuggestion } from "./suggestion.js";

/** The keys of an options type as a value. The compiler rejects one that omits or adds a key. */
export type OptionKeys<Options> = { readonly [Key in keyof Options]-?: true };

/**
 * Guards a library entry point against JavaScript callers, whose misspelt option would otherwise take its default.
 * @param knownKeys an object that has each valid key, such as an `OptionKeys` or the shape of a schema.
 * @throws InputError unless `options` is an object with only those keys.
 */
export function rejectUnknownOptions(options: unknown, knownKeys: object, source = "options"): void {
  if (typeof options !== "object" || options === null || Array.isArray(options))
    throw new InputError(`must be an object, not ${quoteValue(options)}`, source);
  const keys = Object.keys(knownKeys);
  const issues = Object.keys(options)
    .filter((key) => !Object.hasOwn(knownKeys, key))
    .map((key) => ({
      path: "",
      message: `unknown option ${quoteValue(key)}${formatSuggestion(key, keys) || `; the options are ${keys.join(", ")}`}`,
    }));
  if (issues.length > 0) throw new InputError(issues, source);
}
