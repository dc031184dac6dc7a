/**
 * Returns the first index below `length` for which the monotonic `isMatch` is true, or `length`. It duplicates the
 * search in `core` on purpose: the checker shares no logic with the code that it checks.
 */
export function findFirstIndex(length: number, isMatch: (index: number) => boolean): number {
  let index = 0;
  for (let step = 2 ** (31 - Math.clz32(length)); step >= 1; step /= 2)
    if (index + step <= length && !isMatch(index + step - 1)) index += step;
  return index;
}
