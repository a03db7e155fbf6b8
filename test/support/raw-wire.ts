// Low-level protobuf encoding, for byte sequences that no standard encoder produces.
import { getMessageType } from '../../src/otlp/protobuf/schema.js';
import { toAnyValue } from './otlp.js';

/** Encodes `value` as a varint that is `padding` bytes longer than the minimal encoding. */
export function encodeVarint(value: number | bigint, padding = 0) {
  // Large inputs contain millions of one-byte tags and lengths.
  if (typeof value === 'number' && value >= 0 && value < 0x80 && padding === 0)
    return Buffer.allocUnsafe(1).fill(value);
  const bytes: number[] = [];
  for (let remaining = BigInt(value); remaining > 0n || bytes.length === 0; remaining >>= 7n)
    bytes.push(Number(remaining & 0x7fn));
  bytes.push(...Array(padding).fill(0));
  return Buffer.from(bytes.map((byte, index) => (index < bytes.length - 1 ? byte | 0x80 : byte)));
}

export const encodeTag = (fieldNumber: number, wireType: number, padding = 0) =>
  encodeVarint(fieldNumber * 8 + wireType, padding);

/** Encodes a length-delimited field whose payload is the concatenation of `parts`. */
export function encodeField(number: number, ...parts: (Buffer | string)[]) {
  const buffers = parts.map((part) => (typeof part === 'string' ? Buffer.from(part) : part));
  const length = buffers.reduce((sum, buffer) => sum + buffer.length, 0);
  return Buffer.concat([encodeTag(number, 2), encodeVarint(length), ...buffers]);
}

/** Encodes `value` as an AnyValue message. */
export function encodeValue(value: unknown) {
  const type = getMessageType('AnyValue');
  return Buffer.from(type.encode(type.fromObject(toAnyValue(value))).finish());
}

export const encodeSpanAttribute = (key: string, value: Buffer) =>
  encodeField(9, encodeField(1, key), encodeField(2, value));

/** Encodes a request with one span that consists of `spanFields`. Logs and metrics use the same outer field numbers. */
export const encodeTraces = (...spanFields: Buffer[]) => encodeField(1, encodeField(2, encodeField(2, ...spanFields)));

/** Encodes an AnyValue in which `innermost` is nested in `levels` arrays. */
export function encodeNestedArrays(levels: number, innermost: Buffer) {
  const headers: Buffer[] = [];
  for (let size = innermost.length, i = 0; i < levels * 2; i++) {
    const header = Buffer.concat([encodeTag(i % 2 === 0 ? 1 : 5, 2), encodeVarint(size)]);
    headers.push(header);
    size += header.length;
  }
  return Buffer.concat([...headers.reverse(), innermost]);
}
