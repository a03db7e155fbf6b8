import { crc32 } from 'node:zlib';
import { LRUCache } from 'lru-cache';

interface Entry<T> {
  bytes: Buffer;
  variant: number;
  value: T;
}

/** Approximate memory overhead of an entry in bytes. */
const ENTRY_OVERHEAD = 600;
/** Up to this fraction of the cache, a value is admitted on its first `store`, and beyond it on its second. */
const ADMISSION_FRACTION = 1 / 4;
const SAMPLE_COUNT = 24;

/** Limits keys to 30 bits, so that V8 stores them unboxed. */
const KEY_MASK = 0x3fffffff;

/** Hashes the length and a few sampled bytes, which distinguishes most values at a fraction of a checksum's cost. */
export function computeSampleKey(bytes: Buffer, start: number, end: number, variant: number): number {
  let hash = Math.imul(Math.imul(variant, 0x9e3779b1) ^ (end - start), 0x85ebca6b);
  for (let offset = start, step = Math.ceil((end - start) / SAMPLE_COUNT); offset < end; offset += step) {
    hash = Math.imul(hash ^ bytes[offset]!, 0x01000193);
  }
  return hash & KEY_MASK;
}

/** Returns a copy of `bytes` that retains neither the request buffer nor one of Node's shared buffer pools. */
export function copyUnpooled(bytes: Buffer): Buffer {
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  copy.set(bytes);
  return copy;
}

/**
 * An LRU cache keyed by bytes and by `variant`, a number that encodes every other input of the value. The hash only
 * selects a candidate: a hit is confirmed by comparing the bytes, so no client receives another client's tools.
 */
export class ContentCache<T extends object> {
  private readonly entries: LRUCache<number, Entry<T>>;
  private readonly candidateKeys = new Int32Array(4096);

  constructor(private readonly maxBytes: number) {
    this.entries = new LRUCache({ maxSize: Math.max(maxBytes, 1) });
  }

  /** Returns the cached value, or on a miss the key for `store`. If the sample key collides, a CRC-32 is used. */
  find(bytes: Buffer, variant: number): T | number {
    const sampled = computeSampleKey(bytes, 0, bytes.length, variant);
    const first = this.entries.get(sampled);
    if (!first) return sampled;
    if (first.variant === variant && first.bytes.equals(bytes)) return first.value;
    const checksum = crc32(bytes, variant) & KEY_MASK;
    const second = this.entries.get(checksum);
    return second?.variant === variant && second.bytes.equals(bytes) ? second.value : checksum;
  }

  /** Caches `value`, of size `valueBytes`, under the `key` that `find` returned, if the admission policy accepts it. */
  store(key: number, bytes: Buffer, variant: number, value: T, valueBytes: number): void {
    const size = ENTRY_OVERHEAD + bytes.length + valueBytes;
    // One very large entry must not evict all other entries.
    if (size > this.maxBytes * ADMISSION_FRACTION) return;
    // Values that seldom recur must not fill the cache. Large values share fewer slots, so they must recur sooner.
    const slot = key % Math.min(this.candidateKeys.length, Math.floor((this.maxBytes * ADMISSION_FRACTION) / size));
    const isBelowThreshold = this.entries.calculatedSize + size <= this.maxBytes * ADMISSION_FRACTION;
    if (!isBelowThreshold && this.candidateKeys[slot] !== key) this.candidateKeys[slot] = key;
    else this.entries.set(key, { bytes: copyUnpooled(bytes), variant, value }, { size });
  }
}
