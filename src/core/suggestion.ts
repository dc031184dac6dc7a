import { closest, distance } from "fastest-levenshtein";
import { quoteValue } from "./errors.js";

/** Returns a suffix such as `; did you mean "shift"?` if one of `knownNames` is close to `name`, otherwise "". */
export function formatSuggestion(name: string, knownNames: readonly string[]): string {
  if (knownNames.length === 0 || knownNames.length > 1000 || name.length > 100) return "";
  const lowercaseNames = knownNames.map((candidate) => candidate.toLowerCase());
  const closestName = closest(name.toLowerCase(), lowercaseNames);
  if (distance(name.toLowerCase(), closestName) > Math.max(1, Math.ceil(name.length / 3))) return "";
  return `; did you mean ${quoteValue(knownNames[lowercaseNames.indexOf(closestName)])}?`;
}
