import { LRUCache } from 'lru-cache';
import { ContentCache, copyUnpooled, computeSampleKey } from './content-cache.js';
import type { ToolResult } from './process.js';

/** Approximate memory overhead in bytes of a violation and of a tool identity, excluding their strings. */
const VIOLATION_OVERHEAD = 100;
const IDENTITY_OVERHEAD = 160;

/** Length of the prefix by which the lengths of cached lists are looked up. A shorter list is cheap to scan. */
const PREFIX_BYTES = 256;
const MAX_PREFIXES = 1024;
const MAX_LENGTHS_PER_PREFIX = 32;

/** Additional size for the cache of single tools, as a fraction of `maxBytes`. By default about 1,000 tools fit. */
const ENTRY_CACHE_FRACTION = 1 / 8;

/** Caches results by content. An agent sends the same definitions on every call, so each is processed once. */
export class ToolResultCache {
  private hits = 0;
  private misses = 0;
  private readonly results: ContentCache<ToolResult>;
  private readonly lengths = new LRUCache<number, number[]>({ max: MAX_PREFIXES });
  private entryCache: ToolResultCache | undefined;

  constructor(private readonly maxBytes: number) {
    this.results = new ContentCache(maxBytes);
  }

  /** The cache for single list entries. Its lookups are not included in `drainCounts`. */
  get entries(): ToolResultCache {
    return (this.entryCache ??= new ToolResultCache(Math.floor(this.maxBytes * ENTRY_CACHE_FRACTION)));
  }

  /** Returns the cached result for `bytes` and `variant`, or calls `compute` and stores its result. */
  getOrCompute(bytes: Buffer, variant: number, compute: () => ToolResult): ToolResult {
    const key = this.find(bytes, variant);
    if (typeof key !== 'number') return key;
    this.misses++;
    const result = compute();
    const { change, validation, identities } = result;
    let size = 0;
    for (const { type, name } of identities ?? []) size += IDENTITY_OVERHEAD + type.length + name.length;
    if (change.action === 'replace') size += (change.source = copyUnpooled(change.source)).length;
    for (const { tool, pointer } of validation?.violations ?? [])
      size += VIOLATION_OVERHEAD + tool.length + pointer.length;
    this.results.store(key, bytes, variant, result, size);
    return result;
  }

  /**
   * Finds a cached value that begins at `start` in `text`, without scanning for its end. Every value of `variant` must
   * end with its own closing bracket, so that none is a prefix of another.
   */
  findAtOffset(text: Buffer, start: number, variant: number): { length: number; result: ToolResult } | undefined {
    if (text.length - start < PREFIX_BYTES) return undefined;
    for (const length of this.lengths.get(computeSampleKey(text, start, start + PREFIX_BYTES, variant)) ?? []) {
      if (text[start + length - 1] !== text[start]! + 2) continue;
      const result = this.find(text.subarray(start, start + length), variant);
      if (typeof result !== 'number') return { length, result };
    }
    return undefined;
  }

  /** Records the length of `bytes` under its prefix, so that `findAtOffset` can find the value. */
  recordLength(bytes: Buffer, variant: number): void {
    if (bytes.length < PREFIX_BYTES) return;
    const key = computeSampleKey(bytes, 0, PREFIX_BYTES, variant);
    const others = this.lengths.get(key)?.filter((length) => length !== bytes.length) ?? [];
    this.lengths.set(key, [bytes.length, ...others.slice(0, MAX_LENGTHS_PER_PREFIX - 1)]);
  }

  /** Returns the hit and miss counts since the last call, and resets them. */
  drainCounts(): { cacheHits: number; cacheMisses: number } {
    const counts = { cacheHits: this.hits, cacheMisses: this.misses };
    this.hits = this.misses = 0;
    return counts;
  }

  /** Returns the cached result and counts a hit. A number means a cache miss. */
  private find(bytes: Buffer, variant: number): ToolResult | number {
    const cached = this.results.find(bytes, variant);
    if (typeof cached !== 'number') this.hits++;
    return cached;
  }
}
