import { randomInt } from "node:crypto";

/** Random per process, to prevent hash flooding. */
const HASH_SEED = randomInt(2 ** 31);

/** Maps each string to its first index in `ids`. For a million ids it is built several times as fast as a Map. */
export class IdIndex {
  /** Open-addressing table of (hash, index + 1) pairs. A second value of 0 marks an empty slot. */
  private readonly slots: Int32Array;

  /** @param ids entries that are not strings are ignored. */
  constructor(
    readonly ids: readonly unknown[],
    onDuplicate: (index: number, firstIndex: number) => void,
  ) {
    const slots = new Int32Array(4 << (32 - Math.clz32(ids.length * 0.75 + 1)));
    this.slots = slots;
    for (let index = 0; index < ids.length; index++) {
      const id = ids[index];
      if (typeof id !== "string") continue;
      const hash = hashString(id);
      const slot = this.findSlot(id, hash);
      if (slots[slot + 1] > 0) onDuplicate(index, slots[slot + 1] - 1);
      else {
        slots[slot] = hash;
        slots[slot + 1] = index + 1;
      }
    }
  }

  get(id: string): number | undefined {
    const entry = this.slots[this.findSlot(id, hashString(id)) + 1];
    return entry > 0 ? entry - 1 : undefined;
  }

  private findSlot(id: string, hash: number): number {
    const { slots, ids } = this;
    const mask = slots.length - 2;
    let slot = hash & mask;
    while (slots[slot + 1] > 0 && !(slots[slot] === hash && ids[slots[slot + 1] - 1] === id)) slot = (slot + 2) & mask;
    return slot;
  }
}

function hashString(id: string): number {
  let hash = HASH_SEED;
  for (let index = 0; index < id.length; index++) {
    hash = Math.imul(hash ^ id.charCodeAt(index), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash;
}
