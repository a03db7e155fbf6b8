// The declarations of proto/otlp.proto as lookup tables, for code that operates on encoded bytes.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type protobuf from 'protobufjs';
import { FIXED32, FIXED64, LENGTH, VARINT } from './wire.js';

const WIRE_TYPES = {
  message: LENGTH,
  string: LENGTH,
  bytes: LENGTH,
  /** Bytes that OTLP/JSON writes as hex. */
  id: LENGTH,
  bool: VARINT,
  enum: VARINT,
  int32: VARINT,
  uint32: VARINT,
  sint32: VARINT,
  int64: VARINT,
  uint64: VARINT,
  fixed32: FIXED32,
  fixed64: FIXED64,
  sfixed64: FIXED64,
  double: FIXED64,
} as const;

export type FieldType = keyof typeof WIRE_TYPES;

export interface FieldSchema {
  number: number;
  /** In lowerCamelCase. */
  name: string;
  type: FieldType;
  wireType: number;
  repeated: boolean;
  /** The name of the oneof that the field belongs to, if any. */
  oneof: string | undefined;
  message: MessageSchema | undefined;
  enumValues: Record<string, number> | undefined;
}

export interface MessageSchema {
  name: string;
  fields: FieldSchema[];
  byNumber: (FieldSchema | undefined)[];
}

let declarations: protobuf.Root | undefined;

/**
 * Returns the protobufjs type of the message `name` in proto/otlp.proto. The file and protobufjs are loaded on first
 * use, to reduce startup time.
 */
export function getMessageType(name: string): protobuf.Type {
  if (!declarations) {
    const { parse } = createRequire(import.meta.url)('protobufjs') as typeof protobuf;
    declarations = parse(readFileSync(new URL('../../../proto/otlp.proto', import.meta.url), 'utf8')).root;
    declarations.resolveAll();
  }
  return declarations.lookupType(`otlp.${name}`);
}

const schemas = new Map<string, MessageSchema>();

/** Returns the field tables of the message type `name`, which are built on first use. */
export function getMessageSchema(name: string): MessageSchema {
  let schema = schemas.get(name);
  if (schema) return schema;
  // Cache the schema before its fields are read, because AnyValue is recursive.
  schemas.set(name, (schema = { name, fields: [], byNumber: [] }));
  for (const declared of getMessageType(name).fieldsArray) {
    const field = toFieldSchema(declared);
    schema.fields.push(field);
    schema.byNumber[field.number] = field;
  }
  return schema;
}

function toFieldSchema({ id, name, type: declaredType, repeated, partOf, resolvedType }: protobuf.Field): FieldSchema {
  const enumValues = resolvedType && 'values' in resolvedType ? resolvedType.values : undefined;
  const message = resolvedType && !enumValues ? getMessageSchema(resolvedType.name) : undefined;
  // Use the string from WIRE_TYPES, which is interned, so V8 compares it by address. The parser's copy is not interned.
  const scalar = (Object.keys(WIRE_TYPES) as FieldType[]).find((key) => key === declaredType)!;
  const type = message ? 'message' : enumValues ? 'enum' : name.endsWith('Id') ? 'id' : scalar;
  // An `optional` field is declared as a oneof of its own.
  const oneof = partOf && partOf.oneof.length > 1 ? partOf.name : undefined;
  return { number: id, name, type, wireType: WIRE_TYPES[type], repeated, oneof, message, enumValues };
}
