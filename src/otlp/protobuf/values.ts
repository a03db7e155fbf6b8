// Reads and writes protobuf-encoded attributes (KeyValue) and their values (AnyValue).
import { WireWriter } from './wire-writer.js';
import { FieldReader, FIXED64, LENGTH, VARINT } from './wire.js';

/** The field numbers of the members of AnyValue. */
export const STRING = 1;
export const BOOL = 2;
export const INT = 3;
export const DOUBLE = 4;
export const ARRAY = 5;
export const MAP = 6;
export const BYTES = 7;

/** The number of the only field of ArrayValue and of KeyValueList. */
export const ELEMENT = 1;

/** The field numbers of KeyValue. */
export const KEY = 1;
export const VALUE = 2;

const KEY_TAG = KEY * 8 + LENGTH;
const STRING_INDEX = 8;
const KEY_INDEX = 3;
const MEMBER_WIRE_TYPES = [undefined, LENGTH, VARINT, VARINT, FIXED64, LENGTH, LENGTH, LENGTH, VARINT];

/**
 * Returns a reader positioned on the member of the AnyValue in `bytes[start, end)`, or undefined for an empty value.
 * Throws if there are two members, because no encoder writes that and decoders disagree on its meaning.
 */
export function readMember(bytes: Buffer, start: number, end: number): FieldReader | undefined {
  let member: FieldReader | undefined;
  for (let reader = new FieldReader(bytes, start, end); reader.next();) {
    const wireType = MEMBER_WIRE_TYPES[reader.field];
    if (wireType === undefined) continue;
    reader.expect(wireType);
    if (member) reader.fail('is a second value in one attribute');
    member = reader;
    if (reader.valueEnd === end) break;
    reader = new FieldReader(bytes, reader.valueEnd, end);
  }
  // A string index is meaningful only in profiles.
  return member?.field === STRING_INDEX ? undefined : member;
}

/** Locates the key and value of a KeyValue, in either order. An instance is reusable, to avoid hot-path allocations. */
export class AttributeReader {
  keyStart = 0;
  keyEnd = 0;
  /** Positioned on the `value` field, or on an empty range if there is none. */
  readonly value: FieldReader;

  constructor(private readonly bytes: Buffer) {
    this.value = new FieldReader(bytes);
  }

  /** Parses the KeyValue on which `field` is positioned. Throws if it has two keys or two values. */
  read(field: FieldReader): this {
    const reader = this.value;
    reader.valueEnd = field.valueStart;
    reader.end = field.valueEnd;
    let valueOffset = -1;
    this.keyStart = this.keyEnd = 0;
    // Fast path for the layout that every encoder writes: the key is first and has a one-byte length.
    const { bytes } = this;
    const keyEnd = field.valueStart + 2 + bytes[field.valueStart + 1]!;
    if (bytes[field.valueStart] === KEY_TAG && bytes[field.valueStart + 1]! < 0x80 && keyEnd < reader.end) {
      this.keyStart = field.valueStart + 2;
      this.keyEnd = reader.valueEnd = keyEnd;
    }
    while (reader.next()) {
      if (reader.field === KEY) {
        reader.expect(LENGTH);
        if (this.keyEnd !== 0) reader.fail('is a second key in one attribute');
        this.keyStart = reader.valueStart;
        this.keyEnd = reader.valueEnd;
      } else if (reader.field === VALUE) {
        reader.expect(LENGTH);
        if (valueOffset >= 0) reader.fail('is a second value in one attribute');
        valueOffset = reader.fieldStart;
      } else if (reader.field === KEY_INDEX) reader.expect(VARINT);
    }
    if (valueOffset < 0) reader.valueStart = reader.valueEnd;
    else if (reader.fieldStart !== valueOffset) {
      reader.valueEnd = valueOffset;
      reader.next();
    }
    return this;
  }

  getKey(): string {
    return this.bytes.toString('utf8', this.keyStart, this.keyEnd);
  }

  /** Returns a reader positioned on the value's AnyValue member, or undefined for an empty value. */
  getMember(): FieldReader | undefined {
    return readMember(this.bytes, this.value.valueStart, this.value.valueEnd);
  }
}

/** Advances `list`, a reader of an ArrayValue or KeyValueList, to its next element. Returns false at the end. */
export function nextElement(list: FieldReader): boolean {
  while (list.next()) {
    if (list.field !== ELEMENT) continue;
    list.expect(LENGTH);
    return true;
  }
  return false;
}

/** Returns a string, boolean or number as the text that a policy matches, or undefined for any other type. */
export function getScalarText(member: FieldReader | undefined): string | undefined {
  switch (member?.field) {
    case STRING:
      return member.readText();
    case BOOL:
      return String(member.readUint() !== 0);
    case INT:
      return String(member.readInt64());
    case DOUBLE:
      return String(member.bytes.readDoubleLE(member.valueStart));
    default:
      return undefined;
  }
}

/** Encodes `text` as an AnyValue. `member` is `STRING` or `BYTES`. */
export function encodeStringValue(text: Buffer, member = STRING): Buffer {
  const writer = new WireWriter(text.length + 8);
  writer.writeField(member, text);
  return writer.finish();
}
