export type Random = ReturnType<typeof createSeededRandom>;

/** Returns a generator that hashes a counter, so that one `seed` produces the same numbers on every platform. */
export function createSeededRandom(seed: number) {
  let counter = Math.imul(seed, 0x632be5ab);
  /** Returns an integer from 0 up to, but excluding, `limit`. */
  function nextInt(limit: number) {
    let bits = (counter = (counter + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return Math.floor((((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32) * limit);
  }
  return {
    nextInt,
    pick: <T>(items: readonly T[]) => items[nextInt(items.length)],
    bytes: (length: number) => Buffer.from(Array.from({ length }, () => nextInt(256))),
  };
}
