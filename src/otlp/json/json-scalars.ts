// Converts each scalar type to protobuf from the representations that OTLP/JSON and the Collector accept.
import { parseHexDigit, isDigit, QUOTE, ZERO } from '../../json/chars.js';
import type { JsonScanner } from '../../json/scanner.js';
import { unescapeString } from '../../json/strings.js';
import type { FieldSchema, FieldType } from '../protobuf/schema.js';
import type { WireWriter } from '../protobuf/wire-writer.js';
import { VARINT } from '../protobuf/wire.js';

const INT32 = [-(2n ** 31n), 2n ** 31n - 1n] as const;
const UINT32 = [0n, 2n ** 32n - 1n] as const;
const INT64 = [-(2n ** 63n), 2n ** 63n - 1n] as const;
const UINT64 = [0n, 2n ** 64n - 1n] as const;

const RANGES: Partial<Record<FieldType, readonly [bigint, bigint]>> = {
  enum: INT32,
  int32: INT32,
  sint32: INT32,
  uint32: UINT32,
  fixed32: UINT32,
  int64: INT64,
  sfixed64: INT64,
  uint64: UINT64,
  fixed64: UINT64,
};

const DOUBLE = /^(?:-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|NaN|[-+]?Infinity)$/;
const BASE64 = /^[\w+/-]*={0,2}$/;

/**
 * Writes the token that `scanner` has just read as the value of `field`, which must not be a string field. Returns
 * undefined on success, or else a description of the expected value.
 */
export function writeScalar(writer: WireWriter, field: FieldSchema, scanner: JsonScanner): string | undefined {
  let { bytes, tokenStart: start, position: end } = scanner;
  const quoted = bytes[start] === QUOTE;
  if (quoted) {
    start++;
    end--;
  }
  if (quoted && scanner.escaped) {
    bytes = unescapeString(bytes, start, end);
    start = 0;
    end = bytes.length;
  }

  switch (field.type) {
    case 'id': {
      const digits = field.name === 'traceId' ? 32 : 16;
      const isValid = quoted && (start === end || end - start === digits) && writeId(writer, field, bytes, start, end);
      return isValid ? undefined : `${digits} hex digits`;
    }
    case 'bytes': {
      const text = bytes.toString('latin1', start, end);
      if (!quoted || !BASE64.test(text)) return 'base64';
      writer.writeField(field.number, Buffer.from(text, 'base64'));
      return undefined;
    }
    case 'bool':
      if (quoted || (bytes[start] !== 0x74 && bytes[start] !== 0x66)) return 'true or false';
      writer.writeByte(bytes[start] === 0x74 ? 1 : 0);
      return undefined;
    case 'double': {
      const text = bytes.toString('latin1', start, end);
      if (!DOUBLE.test(text)) return 'a number';
      writer.writeDouble(Number(text));
      return undefined;
    }
    default:
      if (writeDigits(writer, field, bytes, start, end)) return undefined;
      if (writeInteger(writer, field, bytes.toString('latin1', start, end))) return undefined;
      return field.enumValues ? 'an integer or the name of a known value' : `an integer that fits ${field.type}`;
  }
}

/** Writes a trace or span id from its hex digits, and omits an empty id. Returns false if a digit is invalid. */
function writeId(writer: WireWriter, field: FieldSchema, bytes: Buffer, start: number, end: number): boolean {
  if (start === end) return true;
  const mark = writer.begin(field.number);
  writer.reserve(end - start);
  for (let at = start; at < end; at += 2) {
    const byte = (parseHexDigit(bytes[at]!) << 4) | parseHexDigit(bytes[at + 1]!);
    if (byte < 0) return false;
    writer.bytes[writer.length++] = byte;
  }
  writer.end(mark);
  return true;
}

/**
 * Writes a non-negative integer without BigInt: up to nine digits, which fit every varint type, or up to nineteen for a
 * timestamp. Returns false if the value needs `writeInteger`.
 */
function writeDigits(writer: WireWriter, field: FieldSchema, bytes: Buffer, start: number, end: number): boolean {
  const isTime = field.type === 'fixed64';
  if (end === start || end - start > (isTime ? 19 : field.wireType === VARINT ? 9 : 0)) return false;
  let billions = 0;
  let remainder = 0;
  for (let at = start; at < end; at++) {
    if (!isDigit(bytes[at]!)) return false;
    if (end - at > 9) billions = billions * 10 + bytes[at]! - ZERO;
    else remainder = remainder * 10 + bytes[at]! - ZERO;
  }
  if (!isTime) writer.writeVarint(field.type === 'sint32' ? remainder * 2 : remainder);
  else {
    // `low` is exact modulo 2^32. After `low` is subtracted, a double is precise enough for the high 32 bits.
    const low = (Math.imul(billions, 1e9) + remainder) >>> 0;
    writer.reserve(8);
    writer.view.setUint32(writer.length, low, true);
    writer.view.setUint32(writer.length + 4, Math.round((billions * 1e9 + remainder - low) / 2 ** 32), true);
    writer.length += 8;
  }
  return true;
}

/** Parses `text` as an integer or as a name in the enum of `field`. Returns undefined if it is neither. */
function parseInteger(field: FieldSchema, text: string): bigint | undefined {
  if (/^-?\d{1,20}$/.test(text)) return BigInt(text);
  if (field.enumValues && Object.hasOwn(field.enumValues, text)) return BigInt(field.enumValues[text]!);
  // 1e3 and 1.0 are integers too.
  const [, integerPart, fraction = '', exponent = '0'] =
    /^(-?\d{1,20})(?:\.(\d{1,30}))?(?:[eE]\+?(\d\d?))?$/.exec(text) ?? [];
  if (integerPart === undefined) return undefined;
  const scaled = BigInt(integerPart + fraction) * 10n ** BigInt(exponent);
  const divisor = 10n ** BigInt(fraction.length);
  return scaled % divisor === 0n ? scaled / divisor : undefined;
}

/** Writes the integer in `text`. Returns false if it is invalid or out of range for the type of `field`. */
function writeInteger(writer: WireWriter, field: FieldSchema, text: string): boolean {
  const value = parseInteger(field, text);
  const [min, max] = RANGES[field.type]!;
  if (value === undefined || value < min || value > max) return false;
  if (field.wireType === VARINT) writer.writeVarint64(field.type === 'sint32' ? (value << 1n) ^ (value >> 31n) : value);
  else {
    writer.reserve(8);
    writer.bytes.writeBigUInt64LE(BigInt.asUintN(64, value), writer.length);
    writer.length += field.type === 'fixed32' ? 4 : 8;
  }
  return true;
}
