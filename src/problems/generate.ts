import { InputError, quoteValue } from "../core/errors.js";
import { Random } from "../core/random.js";
import { formatSuggestion } from "../core/suggestion.js";
import { PRESETS } from "./presets.js";
import type { ScenarioInput } from "./scenario.js";

const MAX_PRESET_SIZE = 1_000_000;

/**
 * Generates scenario number `index` of `preset` for `seed`. The same arguments always give the same scenario.
 * @param preset a preset name with its size, such as `cvrp-50`.
 * @param day selects other jobs or orders for the same site, for use as history.
 * @throws InputError if `preset` is unknown or its size is out of range.
 */
export function generate(preset: string, seed = 1, index = 0, day = 0): ScenarioInput {
  const [, prefix, digits] = /^(.*)-(\d+)$/.exec(preset) ?? [];
  const key = [preset, `${prefix}-N`].find((name) => digits !== undefined && Object.hasOwn(PRESETS, name));
  if (key === undefined) {
    const names = Object.keys(PRESETS);
    const hint = formatSuggestion(
      preset,
      names.map((name) => name.replace(/N$/, digits ?? "20")),
    );
    throw new InputError(
      `unknown preset ${quoteValue(preset)}${hint}\nThe presets, with a size for N, are ${names.join(", ")}`,
    );
  }
  const size = Number(digits);
  if (size < 1 || size > MAX_PRESET_SIZE)
    throw new InputError(`the size in ${quoteValue(preset)} must be from 1 to ${MAX_PRESET_SIZE}`);
  const createRandom = (purpose: string) => new Random(seed, `generate/${index}/${purpose}`);
  const { format, kind, ...otherFields } = PRESETS[key].generate(
    size,
    createRandom("site"),
    createRandom(`day ${day}`),
  );
  return {
    format,
    kind,
    name: `${preset}/${seed}/${index}${day === 0 ? "" : `/day-${day}`}`,
    ...otherFields,
  } as ScenarioInput;
}
