const MAX_ENTRIES = 2048;
const MAX_KEY_LENGTH = 128;

/** Caches the results of `compute` for short keys. A full cache is cleared, which bounds memory for any input. */
export function memoize<T>(compute: (key: string) => T): (key: string) => T {
  const cache = new Map<string, { value: T }>();
  return (key) => {
    if (key.length > MAX_KEY_LENGTH) return compute(key);
    let entry = cache.get(key);
    if (entry) return entry.value;
    if (cache.size === MAX_ENTRIES) cache.clear();
    cache.set(key, (entry = { value: compute(key) }));
    return entry.value;
  };
}

interface Slot<T> {
  length: number;
  /** The key's bytes as 32-bit words, except for the final word, `last`, which may overlap the one before it. */
  words: Int32Array;
  last: number;
  value: T;
}

const PAIR_BITS = 12;
const MAX_BYTES = 256;

/**
 * Caches the results of `compute` for short UTF-8 texts, keyed by their bytes, so that a cache hit allocates no string.
 * A hash selects a pair of slots, and a new text evicts the older of the two, which bounds memory for any input.
 */
export class ByteMemo<T> {
  private readonly slots = new Array<Slot<T> | undefined>(2 << PAIR_BITS).fill(undefined);

  constructor(private readonly compute: (text: string) => T) {}

  /** Returns the result of `compute` for the text from `start` to `end` in `view`, from the cache if possible. */
  find(view: DataView, start: number, end: number): T {
    const length = end - start;
    if (length > MAX_BYTES) return this.computeValue(view, start, end);
    const last = readLastWord(view, start, end);
    let hash = length ^ last;
    for (let at = start; at < end - 4; at += 4) hash = Math.imul(hash, 0x01000193) ^ view.getInt32(at, true);
    const index = (Math.imul(hash, 0x9e3779b1) >>> (32 - PAIR_BITS)) << 1;
    const { slots } = this;
    if (matchesSlot(slots[index], view, start, end, last)) return slots[index]!.value;
    if (matchesSlot(slots[index + 1], view, start, end, last)) return slots[index + 1]!.value;

    const words = new Int32Array(Math.max(length - 1, 0) >> 2).map((_, i) => view.getInt32(start + i * 4, true));
    slots[index + 1] = slots[index];
    return (slots[index] = { length, words, last, value: this.computeValue(view, start, end) }).value;
  }

  /** Decodes the bytes from `start` to `end` and passes the text to `compute`, without caching. */
  private computeValue(view: DataView, start: number, end: number): T {
    return this.compute(Buffer.from(view.buffer, view.byteOffset + start, end - start).toString());
  }
}

/** Returns the last four bytes of the range as an integer, or all of its bytes if there are fewer. */
function readLastWord(view: DataView, start: number, end: number): number {
  if (end - start >= 4) return view.getInt32(end - 4, true);
  let word = 0;
  for (let at = start; at < end; at++) word = (word << 8) | view.getUint8(at);
  return word;
}

/** Whether the key in `slot` equals the bytes from `start` to `end`, whose final word is `last`. */
function matchesSlot<T>(slot: Slot<T> | undefined, view: DataView, start: number, end: number, last: number): boolean {
  if (slot === undefined || slot.last !== last || slot.length !== end - start) return false;
  const { words } = slot;
  for (let at = start, i = 0; at < end - 4; at += 4) if (words[i++] !== view.getInt32(at, true)) return false;
  return true;
}
