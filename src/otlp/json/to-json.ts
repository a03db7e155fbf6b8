// Converts protobuf to OTLP/JSON without intermediate objects. Unknown fields have no JSON form and are omitted.
import { isUtf8 } from 'node:buffer';
import { ByteWriter } from '../../json/byte-writer.js';
import { CLOSE_ARRAY, CLOSE_OBJECT, COMMA, OPEN_OBJECT, QUOTE } from '../../json/chars.js';
import { writeQuoted } from '../../json/strings.js';
import { createView } from '../../json/words.js';
import type { FieldSchema } from '../protobuf/schema.js';
import { WireWriter } from '../protobuf/wire-writer.js';
import { FieldReader, LENGTH } from '../protobuf/wire.js';
import { type JsonField, getJsonMessage, type JsonMessage } from './json-keys.js';

/** Ten times the depth that the Collector accepts, and well within the call stack limit. */
const MAX_DEPTH = 1000;

const HEX_PAIRS = Uint16Array.from({ length: 256 }, (_, byte) =>
  Buffer.from(Buffer.of(byte).toString('hex')).readUint16BE(),
);

/** Converts a protobuf message of type `typeName` to OTLP/JSON. Invalid UTF-8 is replaced with U+FFFD. */
export function protobufToJson(typeName: string, body: Buffer): Buffer {
  const writer = new ByteWriter(body.length * 3 + 64);
  const message = getJsonMessage(typeName);
  if (!writeMessage(writer, message, new FieldReader(body), createView(body), 0)) {
    const mergeWriter = new WireWriter(body.length);
    mergeMessage(message, [new FieldReader(body)], mergeWriter, 0);
    const merged = mergeWriter.finish();
    writer.length = 0;
    writeMessage(writer, message, new FieldReader(merged), createView(merged), 0);
  }
  const json = writer.finish();
  return isUtf8(json) ? json : Buffer.from(json.toString());
}

/**
 * Writes the message in `reader` as a JSON object. Returns false if a singular field occurs twice or the elements of a
 * repeated field are not contiguous. Such input is valid but rare, and needs `mergeMessage` first.
 */
function writeMessage(
  writer: ByteWriter,
  message: JsonMessage,
  reader: FieldReader,
  view: DataView,
  depth: number,
): boolean {
  if (depth > MAX_DEPTH) reader.fail(`nests more than ${MAX_DEPTH} messages`);
  const { byNumber } = message;
  let previous: JsonField | undefined;
  let seen = 0;
  while (reader.next()) {
    const field = reader.field < byNumber.length ? byNumber[reader.field] : undefined;
    if (field === undefined) continue;
    const { schema, inner } = field;
    const packed = schema.repeated && schema.wireType !== LENGTH && reader.wireType === LENGTH;
    if (packed && reader.valueStart === reader.valueEnd) continue;
    if (!packed) reader.expect(schema.wireType);

    if (field === previous && schema.repeated) writer.writeByte(COMMA);
    else {
      if ((seen & field.bit) !== 0) return false;
      if (previous?.schema.repeated) writer.writeByte(CLOSE_ARRAY);
      writer.writePacked(field.prefixes[previous === undefined ? 0 : 1]);
      seen |= field.bit;
      previous = field;
    }

    if (inner !== undefined) {
      const { valueEnd, end } = reader;
      reader.valueEnd = reader.valueStart;
      reader.end = valueEnd;
      if (!writeMessage(writer, inner, reader, view, depth + 1)) return false;
      reader.end = end;
    } else if (schema.type === 'string') writeQuoted(writer, reader.bytes, reader.valueStart, reader.valueEnd, view);
    else if (schema.type === 'id') writeId(writer, reader);
    else if (packed) writePacked(writer, schema, reader.readMessage());
    else writer.writeAscii(formatScalar(schema, reader));
  }
  if (previous === undefined) writer.writeByte(OPEN_OBJECT);
  else if (previous.schema.repeated) writer.writeByte(CLOSE_ARRAY);
  writer.writeByte(CLOSE_OBJECT);
  return true;
}

/** Writes the reader's current field, a trace or span id, as a quoted hex string. */
function writeId(writer: ByteWriter, { bytes, valueStart, valueEnd }: FieldReader): void {
  writer.writeByte(QUOTE);
  writer.reserve((valueEnd - valueStart) * 2);
  const { view } = writer;
  for (let at = valueStart; at < valueEnd; at++, writer.length += 2)
    view.setUint16(writer.length, HEX_PAIRS[bytes[at]!]!);
  writer.writeByte(QUOTE);
}

/** Writes the elements of a packed repeated field, separated by commas. */
function writePacked(writer: ByteWriter, field: FieldSchema, numbers: FieldReader): void {
  for (let count = 0; numbers.nextPacked(field.wireType); count++) {
    if (count > 0) writer.writeByte(COMMA);
    writer.writeAscii(formatScalar(field, numbers));
  }
}

/**
 * Writes `parts` as the single message that a decoder would produce: repeated fields are concatenated, embedded
 * messages are merged, and the last value of a scalar is used.
 */
function mergeMessage(message: JsonMessage, parts: FieldReader[], writer: WireWriter, depth: number): void {
  const slots = new Map<number, { field: JsonField; occurrences: FieldReader[] }>();
  for (const reader of parts) {
    if (depth > MAX_DEPTH) reader.fail(`nests more than ${MAX_DEPTH} messages`);
    while (reader.next()) {
      const field = message.byNumber[reader.field];
      if (!field) continue;
      let slot = slots.get(field.bit);
      if (slot?.field !== field || !(field.schema.repeated || field.inner))
        slots.set(field.bit, (slot = { field, occurrences: [] }));
      if (field.inner) slot.occurrences.push(reader.readMessage());
      else slot.occurrences.push(new FieldReader(reader.bytes, reader.fieldStart, reader.valueEnd));
    }
  }
  for (const { field, occurrences } of slots.values()) {
    for (const group of field.schema.repeated ? occurrences.map((occurrence) => [occurrence]) : [occurrences]) {
      if (!field.inner) writer.copy(group[0]!.bytes, group[0]!.valueEnd, group[0]!.end);
      else {
        const mark = writer.begin(field.schema.number);
        mergeMessage(field.inner, group, writer, depth + 1);
        writer.end(mark);
      }
    }
  }
}

/** Returns the JSON text of the reader's current value, which is a number, a boolean or bytes. */
function formatScalar(field: FieldSchema, reader: FieldReader): string {
  const { bytes, valueStart: start, valueEnd: end } = reader;
  switch (field.type) {
    case 'bytes':
      return `"${bytes.toString('base64', start, end)}"`;
    case 'bool':
      return String(reader.readUint() !== 0);
    case 'double': {
      const value = bytes.readDoubleLE(start);
      return Object.is(value, -0) ? '-0.0' : Number.isFinite(value) ? String(value) : `"${value}"`;
    }
    case 'fixed32':
      return String(bytes.readUInt32LE(start));
    case 'fixed64':
      return `"${bytes.readBigUInt64LE(start)}"`;
    case 'sfixed64':
      return `"${bytes.readBigInt64LE(start)}"`;
    case 'int64':
      return `"${reader.readInt64()}"`;
    case 'uint64':
      return `"${reader.readUint64()}"`;
  }
  const bits = end - start <= 4 ? reader.readUint() : Number(BigInt.asUintN(32, reader.readUint64()));
  return String(field.type === 'uint32' ? bits : field.type === 'sint32' ? (bits >>> 1) ^ -(bits & 1) : bits | 0);
}
