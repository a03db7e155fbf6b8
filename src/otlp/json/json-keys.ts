// Lookup tables for each message's fields, with their OTLP/JSON keys packed for reading and writing by the word.
import { PackedText } from '../../json/words.js';
import { type FieldSchema, getMessageSchema } from '../protobuf/schema.js';

export interface JsonField {
  schema: FieldSchema;
  /** The text `"name":`, as every encoder writes it. */
  key: PackedText;
  /** `key` preceded by `{` (first member) or `,` (later member), and followed by `[` if the field is repeated. */
  prefixes: [first: PackedText, later: PackedText];
  /** The field's bit in the mask that detects duplicate fields. The fields of a oneof share one bit. */
  bit: number;
  inner: JsonMessage | undefined;
}

export interface JsonMessage {
  byNumber: (JsonField | undefined)[];
  /** Indexed by the low five bits of the first letter of the field name. */
  byInitial: JsonField[][];
  /** Contains the camelCase and the snake_case names, because the Collector accepts both. */
  byName: Map<string, JsonField>;
}

const messages = new Map<string, JsonMessage>();

/** Returns the lookup tables for the message type `name`, which are built on first use. */
export function getJsonMessage(name: string): JsonMessage {
  let message = messages.get(name);
  if (message) return message;
  const { fields, byNumber } = getMessageSchema(name);
  message = {
    byNumber: Array.from(byNumber, () => undefined),
    byInitial: Array.from({ length: 32 }, () => []),
    byName: new Map(),
  };
  messages.set(name, message);
  for (const [index, schema] of fields.entries()) {
    const key = `"${schema.name}":`;
    const prefix = schema.repeated ? `${key}[` : key;
    const field: JsonField = {
      schema,
      key: new PackedText(key),
      prefixes: [new PackedText(`{${prefix}`), new PackedText(`,${prefix}`)],
      bit: schema.oneof ? 1 : 2 << index,
      inner: schema.message && getJsonMessage(schema.message.name),
    };
    message.byNumber[schema.number] = field;
    message.byInitial[schema.name.charCodeAt(0) & 31]!.push(field);
    const snakeCaseName = schema.name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    message.byName.set(schema.name, field).set(snakeCaseName, field);
  }
  return message;
}
