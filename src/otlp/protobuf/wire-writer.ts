import { ByteWriter } from '../../json/byte-writer.js';
import { LENGTH, getVarintSize, writeVarint } from './wire.js';

/**
 * Writes protobuf sequentially. `begin` reserves one byte for each length prefix, and `finish` widens the longer
 * prefixes in a single pass, so deep nesting does not move the same bytes repeatedly.
 */
export class WireWriter extends ByteWriter {
  /** Pairs of a length prefix's offset and its value. While a field is open, the value is `extraBytes` at `begin`. */
  private readonly lengths: number[] = [];
  private usedSlots = 0;
  /** The number of bytes that `finish` must insert to widen the length prefixes. */
  private extraBytes = 0;

  writeVarint(value: number): void {
    this.reserve(8);
    if (value < 0x80) this.bytes[this.length++] = value;
    else this.length = writeVarint(this.bytes, this.length, value);
  }

  /** Writes any 64-bit integer as a varint. A negative value takes ten bytes. */
  writeVarint64(value: bigint): void {
    let remaining = BigInt.asUintN(64, value);
    for (; remaining >= 0x80n; remaining >>= 7n) this.writeByte(Number(remaining & 0x7fn) | 0x80);
    this.writeByte(Number(remaining));
  }

  writeDouble(value: number): void {
    this.reserve(8);
    this.length = this.bytes.writeDoubleLE(value, this.length);
  }

  writeTag(field: number, wireType: number): void {
    this.writeVarint(field * 8 + wireType);
  }

  /** Writes a complete length-prefixed field whose value is `source[start, end)`. */
  writeField(field: number, source: Buffer, start = 0, end = source.length): void {
    this.writeTag(field, LENGTH);
    this.writeVarint(end - start);
    this.copy(source, start, end);
  }

  /** Opens a length-prefixed field. Returns the mark to pass to `end`. */
  begin(field: number): number {
    this.writeTag(field, LENGTH);
    this.lengths[this.usedSlots++] = this.length;
    this.lengths[this.usedSlots++] = this.extraBytes;
    // `writeTag` has reserved capacity for the one-byte length prefix.
    this.length++;
    return this.usedSlots - 2;
  }

  /** Closes the field for which `begin` returned `mark`. */
  end(mark: number): void {
    const at = this.lengths[mark]!;
    const length = this.length - at - 1 + this.extraBytes - this.lengths[mark + 1]!;
    if (length < 0x80) {
      this.bytes[at] = length;
      this.usedSlots = mark;
    } else {
      this.lengths[mark + 1] = length;
      this.extraBytes += getVarintSize(length) - 1;
    }
  }

  /** Widens the length prefixes that need more than one byte, and returns the encoded message. */
  override finish(): Buffer {
    this.reserve(this.extraBytes);
    let end = this.length;
    this.length += this.extraBytes;
    while (this.usedSlots > 0) {
      const length = this.lengths[--this.usedSlots]!;
      const at = this.lengths[--this.usedSlots]!;
      this.bytes.copyWithin(at + 1 + this.extraBytes, at + 1, end);
      this.extraBytes -= getVarintSize(length) - 1;
      writeVarint(this.bytes, at + this.extraBytes, length);
      end = at;
    }
    return super.finish();
  }
}
