/** Allocating a smaller buffer is as cheap as finding one in the pool. */
export const MIN_POOLED_BYTES = 32 * 1024;
const MAX_FREE_BUFFERS = 256;
const LARGE_BYTES = 8 * 1024 * 1024;
/**
 * With a large budget, a large free buffer is strongly referenced for this long. Otherwise a garbage collection would
 * free it, and allocating its replacement would trigger the next collection.
 */
const LARGE_RETENTION_MS = 1000;
/** The minimum allocation for a large buffer, because glibc may not return a smaller freed block to the system. */
const MMAP_THRESHOLD_BYTES = 32 * 1024 * 1024;

interface FreeBuffer {
  memory: WeakRef<ArrayBufferLike>;
  capacity: number;
  /** The greatest length at which the buffer has been used. Pages that were never written use no physical memory. */
  touchedBytes: number;
}

/**
 * Reuses body buffers, because new memory causes page faults and garbage of that size triggers full collections. Free
 * buffers are weakly referenced, so a full collection returns them to the system.
 */
export class BufferPool {
  private readonly freeList: FreeBuffer[] = [];

  constructor(private readonly budgetBytes: number) {}

  /**
   * Returns a buffer of `minBytes` to `maxBytes` bytes, from the smallest suitable free buffer or a new allocation. The
   * buffer is not zeroed.
   */
  acquire(minBytes: number, maxBytes: number): Buffer {
    for (let entry; (entry = this.removeBestFit(minBytes, maxBytes));) {
      const memory = entry.memory.deref();
      if (memory) return Buffer.from(memory, 0, Math.max(entry.touchedBytes, minBytes));
    }
    // Allocate 1/16 extra, because the next body is rarely exactly the same size.
    const capacity = minBytes + (minBytes >>> 4);
    const buffer = Buffer.allocUnsafeSlow(minBytes > LARGE_BYTES ? Math.max(capacity, MMAP_THRESHOLD_BYTES) : capacity);
    return buffer.subarray(0, minBytes);
  }

  /** Adds a buffer to the free list, and evicts the oldest entry if the list is full. */
  release({ buffer, length }: Buffer): void {
    const { freeList } = this;
    if (length > LARGE_BYTES && this.budgetBytes > 2 * MMAP_THRESHOLD_BYTES)
      setTimeout(() => buffer, LARGE_RETENTION_MS).unref();
    freeList.push({ memory: new WeakRef(buffer), capacity: buffer.byteLength, touchedBytes: length });
    if (freeList.length > MAX_FREE_BUFFERS) freeList.shift();
  }

  /** Removes and returns the smallest free buffer with a capacity of `minBytes` and at most `maxBytes` touched. */
  private removeBestFit(minBytes: number, maxBytes: number): FreeBuffer | undefined {
    const { freeList } = this;
    let best = -1;
    // Search from the end, because the most recently released buffer is the most likely to be in the CPU cache.
    for (let index = freeList.length - 1, smallest = Infinity; index >= 0; index--) {
      const { capacity, touchedBytes } = freeList[index]!;
      if (capacity >= minBytes && capacity < smallest && touchedBytes <= maxBytes) [best, smallest] = [index, capacity];
    }
    return best < 0 ? undefined : freeList.splice(best, 1)[0];
  }
}
