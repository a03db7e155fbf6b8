import { MalformedError } from '../outcome.js';

export const VARINT = 0;
export const FIXED64 = 1;
export const LENGTH = 2;
export const FIXED32 = 5;

const MAX_VARINT_BYTES = 10;
const MAX_TAG = 0xffffffff;

/**
 * Iterates over the fields of one protobuf message without decoding them. It throws on encodings that decoders disagree
 * on (groups, tags over 32 bits), because the downstream could decode different content from them.
 */
export class FieldReader {
  field = 0;
  wireType = 0;
  /** The offsets of the current field's tag, length prefix (if any), value and end. */
  fieldStart = 0;
  lengthStart = 0;
  valueStart = 0;
  valueEnd: number;

  constructor(
    public bytes: Buffer,
    start = 0,
    public end = bytes.length,
  ) {
    this.valueEnd = start;
  }

  /** Advances to the next field. Returns false at the end of the message. */
  next(): boolean {
    const { bytes, end } = this;
    const start = this.valueEnd;
    if (start >= end) return false;
    this.fieldStart = start;
    let tag = bytes[start]!;
    if (tag < 0x80) this.valueEnd = start + 1;
    else if ((tag = this.readVarint(start)) > MAX_TAG) this.fail('has a tag of more than 32 bits');
    this.field = tag >>> 3;
    this.wireType = tag & 7;
    if (this.field === 0) this.fail('has the number 0');

    const at = (this.valueStart = this.lengthStart = this.valueEnd);
    if (this.wireType === LENGTH) {
      const length = this.readVarint(at);
      this.valueStart = this.valueEnd;
      if (length > end - this.valueStart) this.fail('is longer than the message that contains it');
      this.valueEnd += length | 0;
    } else this.skipNumber(at);
    return true;
  }

  /** Returns a reader for the message embedded in the current field. */
  readMessage(): FieldReader {
    this.expect(LENGTH);
    return new FieldReader(this.bytes, this.valueStart, this.valueEnd);
  }

  /** Throws `MalformedError` unless the current field has `wireType`. */
  expect(wireType: number): void {
    if (this.wireType !== wireType) this.fail(`has wire type ${this.wireType} instead of ${wireType}`);
  }

  readText(): string {
    return this.bytes.toString('utf8', this.valueStart, this.valueEnd);
  }

  /** Returns the current varint as a number, which is exact up to 2^53. */
  readUint(): number {
    return this.readVarint(this.valueStart);
  }

  /** Returns the current varint as an unsigned 64-bit integer. */
  readUint64(): bigint {
    let value = 0n;
    for (let at = this.valueEnd - 1; at >= this.valueStart; at--)
      value = (value << 7n) | BigInt(this.bytes[at]! & 0x7f);
    return BigInt.asUintN(64, value);
  }

  /** Returns the current varint as a signed integer. The result is a BigInt only if a number might be inexact. */
  readInt64(): number | bigint {
    return this.valueEnd - this.valueStart <= 7 ? this.readUint() : BigInt.asIntN(64, this.readUint64());
  }

  /** Advances to the next element of a packed repeated field. Returns false at its end. */
  nextPacked(wireType: number): boolean {
    if (this.valueEnd >= this.end) return false;
    this.wireType = wireType;
    this.skipNumber((this.fieldStart = this.valueStart = this.valueEnd));
    return true;
  }

  /** Throws a `MalformedError` with the offset of the current field and `reason`. */
  fail(reason: string): never {
    throw new MalformedError(`Not valid OTLP protobuf: the field at byte ${this.fieldStart} ${reason}`);
  }

  /** Sets `valueEnd` to the end of the varint or fixed-width value at offset `at`. */
  private skipNumber(at: number): void {
    if (this.wireType === VARINT) this.readVarint(at);
    else if (this.wireType === FIXED64) this.valueEnd = at + 8;
    else if (this.wireType === FIXED32) this.valueEnd = at + 4;
    else this.fail(this.wireType < 5 ? 'is a group, which OTLP never uses' : 'has an unknown wire type');
    if (this.valueEnd > this.end) this.fail('is truncated');
  }

  /** Returns the varint at offset `start`, and sets `valueEnd` to its end. */
  private readVarint(start: number): number {
    const { bytes } = this;
    if (start < this.end && bytes[start]! < 0x80) {
      this.valueEnd = start + 1;
      return bytes[start]!;
    }
    const last = Math.min(this.end, start + MAX_VARINT_BYTES);
    for (let at = start, value = 0, scale = 1; at < last; scale *= 0x80) {
      const byte = bytes[at++]!;
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) {
        this.valueEnd = at;
        return value;
      }
    }
    return this.fail('contains an unterminated varint');
  }
}

export function getVarintSize(value: number): number {
  let size = 1;
  for (; value >= 0x80; value = Math.floor(value / 0x80)) size++;
  return size;
}

/** Writes the non-negative safe integer `value` at offset `at` of `target`. Returns the offset after it. */
export function writeVarint(target: Buffer, at: number, value: number): number {
  for (; value >= 0x80; value = Math.floor(value / 0x80)) target[at++] = (value & 0x7f) | 0x80;
  target[at] = value;
  return at + 1;
}
