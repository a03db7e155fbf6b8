import { AttributeReader } from '../otlp/protobuf/values.js';
import { FieldReader, LENGTH } from '../otlp/protobuf/wire.js';
import { toJson } from './to-json.js';
import type { Value } from './value.js';
import { WireValue } from './wire-value.js';

/** A record's or resource's attributes as received, of any size and type. For a duplicate key the first is used. */
export class Attributes {
  /** The offset of each KeyValue field in `bytes`. A value is decoded only on request, since it may be a prompt. */
  private readonly offsets = new Map<string, number>();
  private readonly texts = new Map<string, string | undefined>();

  /** `messages` are read as one, because decoders merge a repeated resource. */
  constructor(
    private readonly bytes: Buffer,
    messages: FieldReader[],
    fieldNumber: number,
  ) {
    const attribute = new AttributeReader(bytes);
    for (const message of messages) {
      while (message.next()) {
        if (message.field !== fieldNumber || message.wireType !== LENGTH) continue;
        const key = attribute.read(message).getKey();
        if (!this.offsets.has(key)) this.offsets.set(key, message.fieldStart);
      }
    }
  }

  getKeys(): Iterable<string> {
    return this.offsets.keys();
  }

  /** Returns the value of `key` as text, a list or map as compact JSON, or undefined if it is absent or null. */
  get(key: string): string | undefined {
    if (!this.offsets.has(key) || this.texts.has(key)) return this.texts.get(key);
    const value = this.getValue(key)!;
    const text = value.kind === 'null' ? undefined : (value.isContainer ? toJson(value) : value.getText()).toString();
    this.texts.set(key, text);
    return text;
  }

  getValue(key: string): Value | undefined {
    const offset = this.offsets.get(key);
    if (offset === undefined) return undefined;
    const field = new FieldReader(this.bytes, offset);
    field.next();
    const { valueStart, valueEnd } = new AttributeReader(this.bytes).read(field).value;
    return new WireValue(this.bytes.subarray(valueStart, valueEnd), key);
  }
}
