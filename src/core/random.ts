/** A seeded pseudorandom number generator (xoshiro128**). It is not cryptographically secure. */
export class Random {
  private a: number;
  private b: number;
  private c: number;
  private d: number;

  /**
   * @param streamName selects an independent stream for `seed`, so that one consumer's draws do not affect another's.
   */
  constructor(seed: number, streamName = "") {
    let hash = 0x811c9dc5 | 0;
    for (const character of `${seed}/${streamName}`) hash = mixBits(hash ^ character.charCodeAt(0));
    this.a = mixBits(hash + 1);
    this.b = mixBits(hash + 2);
    this.c = mixBits(hash + 3);
    this.d = mixBits(hash + 4);
  }

  /** Returns 32 random bits as a signed integer. */
  bits(): number {
    const product = Math.imul(this.b, 5);
    const result = Math.imul((product << 7) | (product >>> 25), 9);
    const shiftedWord = this.b << 9;
    this.c ^= this.a;
    this.d ^= this.b;
    this.b ^= this.c;
    this.a ^= this.d;
    this.c ^= shiftedWord;
    this.d = (this.d << 11) | (this.d >>> 21);
    return result;
  }

  /** Returns a uniform number in the open interval (0, 1), so its logarithm is finite. */
  real(): number {
    return ((this.bits() >>> 0) + 0.5) / 4294967296;
  }

  /** Returns a uniform integer from 0 to `count` - 1. */
  below(count: number): number {
    return (this.real() * count) | 0;
  }

  /** Returns a uniform integer from `min` to `max`, inclusive. */
  between(min: number, max: number): number {
    return min + this.below(max - min + 1);
  }

  /** Returns a uniformly selected element of `items`, which must not be empty. */
  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)];
  }

  /** Returns an exponential variate with mean 1. */
  exponential(): number {
    return -Math.log(this.real());
  }

  /** Returns a standard normal variate. */
  normal(): number {
    return Math.sqrt(2 * this.exponential()) * Math.cos(2 * Math.PI * this.real());
  }

  /** Returns a Poisson variate, in time proportional to `mean`. */
  poisson(mean: number): number {
    let count = 0;
    for (let elapsedTime = this.exponential(); elapsedTime < mean; elapsedTime += this.exponential()) count++;
    return count;
  }
}

function mixBits(value: number): number {
  let hash = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}
