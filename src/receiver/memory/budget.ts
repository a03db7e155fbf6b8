import type { BatchMemory } from '../../otlp/batch.js';
import { BufferPool, MIN_POOLED_BYTES } from './buffer-pool.js';

/**
 * A request is stalled if, within `STALL_MS`, it receives less than `PROGRESS_BYTES` or less than `PROGRESS_FRACTION`
 * of its reserved bytes.
 */
const PROGRESS_BYTES = 64 * 1024;
const PROGRESS_FRACTION = 1 / 64;
const STALL_MS = 1000;

/** Limits the memory of the requests in flight on all listeners. Evicts stalled requests when the limit is reached. */
export class MemoryBudget {
  usedBytes = 0;
  readonly pool: BufferPool;
  /** Maps the reservation of each request that is still being read to a callback that refuses the request. */
  readonly evictable = new Map<Reservation, () => void>();

  /**
   * `singleRequestBytes` is the limit while only one request is in flight, so that a request of valid size is accepted
   * however small `maxBytes` is.
   */
  constructor(
    readonly maxBytes: number,
    private readonly singleRequestBytes: number,
  ) {
    this.pool = new BufferPool(maxBytes);
  }

  /** Returns whether `reservation` can grow by `bytes`, after evicting other stalled requests if necessary. */
  ensureCapacity(reservation: Reservation, bytes: number): boolean {
    if (this.usedBytes + bytes <= this.maxBytes) return true;
    const stalledBefore = performance.now() - STALL_MS;
    for (const [other, evict] of this.evictable) {
      if (this.usedBytes + bytes <= this.maxBytes) break;
      if (other !== reservation && other.progressedAt < stalledBefore) evict();
    }
    return this.usedBytes + bytes <= (this.usedBytes === reservation.bytes ? this.singleRequestBytes : this.maxBytes);
  }
}

/** The bytes that one request has reserved from the budget, and its pooled buffers. */
export class Reservation implements BatchMemory {
  bytes = 0;
  progressedAt = performance.now();
  private bytesSinceProgress = 0;
  private referenceCount = 1;
  private readonly buffers: Buffer[] = [];

  constructor(private readonly budget: MemoryBudget) {}

  /** Records that `bytes` of the body arrived, and updates `progressedAt` when the progress threshold is reached. */
  recordProgress(bytes: number): void {
    this.bytesSinceProgress += bytes;
    if (this.bytesSinceProgress < Math.max(PROGRESS_BYTES, this.bytes * PROGRESS_FRACTION)) return;
    this.bytesSinceProgress = 0;
    this.progressedAt = performance.now();
  }

  /** Reserves `bytes` for memory that is not from the pool. Returns false if the budget is exhausted. */
  reserve(bytes: number): boolean {
    const isAvailable = this.canReserve(bytes);
    if (isAvailable) this.addUsage(bytes);
    return isAvailable;
  }

  /** Returns `bytes` of this reservation to the budget. */
  releaseBytes(bytes: number): void {
    this.addUsage(-bytes);
  }

  /** Returns whether `bytes` are available. May evict stalled requests. */
  canReserve(bytes: number): boolean {
    return this.budget.ensureCapacity(this, bytes);
  }

  /**
   * Returns an uninitialized buffer, pooled from MIN_POOLED_BYTES, and counts it against the budget without a check.
   */
  readonly allocate = (bytes: number): Buffer => {
    const { pool, maxBytes, usedBytes } = this.budget;
    if (bytes < MIN_POOLED_BYTES) {
      this.addUsage(bytes);
      return Buffer.allocUnsafe(bytes);
    }
    // An oversized buffer counts in full against the budget, so the allowed surplus shrinks with the available bytes.
    const surplus = Math.min(bytes, Math.floor(Math.max(maxBytes - usedBytes - bytes, 0) / 16));
    const buffer = pool.acquire(bytes, bytes + surplus);
    this.buffers.push(buffer);
    this.addUsage(buffer.length);
    return buffer.subarray(0, bytes);
  };

  /** Returns the buffer that backs `bytes` to the pool. Does nothing if the buffer is not pooled. */
  free(bytes: Buffer): void {
    const index = this.buffers.findIndex(({ buffer }) => buffer === bytes.buffer);
    if (index < 0) return;
    const [buffer] = this.buffers.splice(index, 1);
    this.releaseBytes(buffer!.length);
    this.budget.pool.release(buffer!);
  }

  /** Increments the reference count. Each call requires a matching `release`. */
  retain(): void {
    this.referenceCount++;
  }

  /** Removes a reference. Removing the last one returns all buffers to the pool and all bytes to the budget. */
  release(): void {
    if (--this.referenceCount > 0) return;
    for (const buffer of this.buffers.splice(0)) this.budget.pool.release(buffer);
    this.releaseBytes(this.bytes);
  }

  private addUsage(bytes: number): void {
    this.bytes += bytes;
    this.budget.usedBytes += bytes;
  }
}
