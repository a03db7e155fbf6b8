import { EMPTY_BYTES } from '../../json/edits.js';
import type { Reservation } from './budget.js';

/**
 * The fraction of the declared length that must arrive before the full buffer is allocated, so that a client cannot
 * reserve memory by only declaring a length.
 */
const PREALLOCATION_THRESHOLD = 1 / 8;
/** A body of unknown length is stored as chunks up to this size, and then in a buffer that doubles as needed. */
const MAX_UNSIZED_BYTES = 2 * 1024 * 1024;
/** The minimum number of bytes reserved per chunk, so that the number of very small chunks is bounded too. */
const MIN_CHUNK_RESERVATION = 256;

/** Collects the chunks of a request body in a pooled buffer. If the length is declared, each byte is copied once. */
export class Body {
  length = 0;
  /** The length that the client declared, or 0. */
  expectedLength = 0;
  private buffer: Buffer = EMPTY_BYTES;
  /** The chunks that did not fit in `buffer`, their total length, and the bytes reserved for them. */
  private pending: Buffer[] = [];
  private pendingBytes = 0;
  private reservedBytes = 0;

  constructor(
    private readonly reservation: Reservation,
    private readonly maxBytes: number,
  ) {}

  /** Appends `chunk`. Returns false if the memory budget is exhausted. */
  append(chunk: Buffer): boolean {
    const at = this.length;
    const length = (this.length += chunk.length);
    if (length <= this.buffer.length) {
      this.buffer.set(chunk, at);
      return true;
    }
    this.pending.push(chunk);
    this.pendingBytes += chunk.length;
    const mayPreallocate = length <= this.expectedLength && length >= this.expectedLength * PREALLOCATION_THRESHOLD;
    if (mayPreallocate && chunk.length < this.expectedLength) return this.growTo(this.expectedLength);
    // If the budget cannot cover the doubled buffer, the chunks remain pending.
    const mustGrow = length > this.expectedLength && this.pendingBytes > MAX_UNSIZED_BYTES;
    if (mustGrow && this.growTo(Math.min(length * 2, this.maxBytes))) return true;
    const chunkCost = Math.max(chunk.length, MIN_CHUNK_RESERVATION);
    this.reservedBytes += chunkCost;
    return this.reservation.reserve(chunkCost);
  }

  /** Returns the complete body, or undefined if the budget cannot cover joining it. A single chunk is not copied. */
  finish(): Buffer | undefined {
    const isSingleChunk = this.pending.length === 1 && this.pendingBytes === this.length;
    if (!isSingleChunk && this.pending.length > 0 && !this.growTo(this.length)) return undefined;
    const body = isSingleChunk ? this.pending[0]! : this.buffer.subarray(0, this.length);
    this.discard();
    return body;
  }

  /**
   * Drops the references to the bytes, because a stream's listeners, and therefore this object, outlive the request.
   */
  discard(): void {
    this.buffer = EMPTY_BYTES;
    this.pending = [];
  }

  /** Moves all received bytes to a new buffer of `capacity` bytes. Returns false if the budget cannot cover it. */
  private growTo(capacity: number): boolean {
    const { reservation, buffer: old } = this;
    if (!reservation.canReserve(capacity - this.reservedBytes - old.length)) return false;
    const larger = reservation.allocate(capacity);
    reservation.releaseBytes(this.reservedBytes);
    let at = old.copy(larger, 0, 0, this.length - this.pendingBytes);
    for (const chunk of this.pending.splice(0)) at += chunk.copy(larger, at);
    this.pendingBytes = this.reservedBytes = 0;
    this.buffer = larger;
    reservation.free(old);
    return true;
  }
}
