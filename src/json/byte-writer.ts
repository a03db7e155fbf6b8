import { type PackedText, createView } from './words.js';

/** Below this length, a loop is faster than a native copy, which has a fixed cost. */
const NATIVE_COPY_BYTES = 48;

/** Copies `source[start, end)` to offset `at` of `target`. Returns the offset after the last byte written. */
export function copyBytes(source: Buffer, start: number, end: number, target: Buffer, at: number): number {
  if (end - start >= NATIVE_COPY_BYTES) {
    target.set(new Uint8Array(source.buffer, source.byteOffset + start, end - start), at);
    return at + end - start;
  }
  for (let i = start; i < end; i++) target[at++] = source[i]!;
  return at;
}

/** Returns a buffer of length `bytes`, which may be uninitialized. */
export type Allocate = (bytes: number) => Buffer;

export const allocateUnpooled: Allocate = (bytes) => Buffer.allocUnsafe(bytes);

/** A buffer that grows as it is written. */
export class ByteWriter {
  bytes: Buffer;
  length = 0;
  private cachedView: DataView | undefined;

  constructor(
    private capacity = 256,
    allocate = allocateUnpooled,
  ) {
    this.bytes = allocate(capacity);
  }

  get view(): DataView {
    return (this.cachedView ??= createView(this.bytes));
  }

  /** Ensures that the buffer has capacity for `count` more bytes. */
  reserve(count: number): void {
    if (this.length + count > this.capacity) this.grow(count);
  }

  writeByte(value: number): void {
    this.reserve(1);
    this.bytes[this.length++] = value;
  }

  /** Appends the bytes of `source` from `start` to `end`. */
  copy(source: Buffer, start = 0, end = source.length): void {
    this.reserve(end - start);
    this.length = copyBytes(source, start, end, this.bytes, this.length);
  }

  writeAscii(text: string): void {
    this.reserve(text.length);
    for (let i = 0; i < text.length; i++) this.bytes[this.length++] = text.charCodeAt(i);
  }

  /** Appends a `PackedText`, four bytes at a time. */
  writePacked({ words, length }: PackedText): void {
    this.reserve(length + 3);
    const { view, length: at } = this;
    for (let i = 0; i < words.length; i++) view.setInt32(at + i * 4, words[i]!, true);
    this.length = at + length;
  }

  /** Returns the written bytes, without copying them. */
  finish(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  private grow(count: number): void {
    this.capacity = Math.max(this.length + count, this.capacity * 2);
    const larger = Buffer.allocUnsafe(this.capacity);
    copyBytes(this.bytes, 0, this.length, larger, 0);
    this.bytes = larger;
    this.cachedView = undefined;
  }
}
