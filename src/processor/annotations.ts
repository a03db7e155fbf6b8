// The attributes that toolsieve adds to a record, and those of a catalog record.
import { encodeJsonValue } from '../otlp/protobuf/value-from-json.js';
import { KEY, VALUE } from '../otlp/protobuf/values.js';
import { WireWriter } from '../otlp/protobuf/wire-writer.js';

export const VIOLATIONS_KEY = 'toolsieve.violations';
export const COUNT_KEY = 'toolsieve.tools.count';
export const HASH_KEY = 'toolsieve.tools.hash';

export const CATALOG_EVENT = 'toolsieve.tools';
export const DEFINITIONS_KEY = 'gen_ai.tool.definitions';
export const CHANGED_KEY = 'toolsieve.tools.changed';
/** Older Collectors and many back ends read an event's name only from this attribute. */
export const EVENT_KEY = 'event.name';

export const isAnnotationKey = (key?: string): boolean =>
  key === VIOLATIONS_KEY || key === COUNT_KEY || key === HASH_KEY;

/** Returns a KeyValue in the field numbered `field`. `value` is any JSON value. */
export function encodeAttribute(field: number, key: string, value: unknown): Buffer {
  const writer = new WireWriter(128);
  const attribute = writer.begin(field);
  writer.writeField(KEY, Buffer.from(key));
  writer.writeField(VALUE, encodeJsonValue(Buffer.from(JSON.stringify(value))));
  writer.end(attribute);
  return writer.finish();
}
