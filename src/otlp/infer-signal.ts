// Infers the signals of a request from its content. A file has no URL path, and OTLP/JSON can contain several.
import { CLOSE_ARRAY, CLOSE_OBJECT, COLON, COMMA, OPEN_ARRAY, OPEN_OBJECT } from '../json/chars.js';
import { JsonScanner } from '../json/scanner.js';
import { unescapeString } from '../json/strings.js';
import { FieldReader, FIXED32, FIXED64, LENGTH, VARINT } from './protobuf/wire.js';
import type { Signal } from './signals.js';

const toTag = (field: number, wireType: number): number => field * 8 + wireType;

/** Tags that only a span has (kind, times), and tags that only a log record has. */
const SPAN_TAGS = [toTag(6, VARINT), toTag(7, FIXED64), toTag(8, FIXED64)];
const LOG_TAGS = [toTag(1, FIXED64), toTag(2, VARINT), toTag(6, LENGTH), toTag(8, FIXED32), toTag(11, FIXED64)];

/** Yields a reader for each embedded message whose field number is in `fieldNumbers`. */
function* iterateMessages(reader: FieldReader, ...fieldNumbers: number[]): Generator<FieldReader> {
  while (reader.next()) if (fieldNumbers.includes(reader.field)) yield reader.readMessage();
}

/** Infers from the fields of `record` whether it is a span, a log record or a metric. */
function inferRecordSignal(record: FieldReader): Signal {
  let firstField: string | undefined;
  let hasSpanAttributes = false;
  while (record.next()) {
    if (SPAN_TAGS.includes(toTag(record.field, record.wireType))) return 'traces';
    if (LOG_TAGS.includes(toTag(record.field, record.wireType))) return 'logs';
    if (record.field === 1) firstField = record.readText();
    // Field 9 is a span's attribute, or a log record's trace id, which has 16 bytes or none.
    if (record.field === 9 && ![0, 16].includes(record.valueEnd - record.valueStart)) hasSpanAttributes = true;
  }
  // Field 1 is a metric's name, or a span's random trace id.
  if (firstField !== undefined) return /^[ -~]+$/.test(firstField) ? 'metrics' : 'traces';
  return hasSpanAttributes ? 'traces' : 'logs';
}

/** Infers the signal of `body` from its first record. A request without records is identical for every signal. */
export function inferProtobufSignal(body: Buffer): Signal {
  for (const resource of iterateMessages(new FieldReader(body), 1)) {
    for (const scope of iterateMessages(resource, 2, 1000))
      for (const record of iterateMessages(scope, 2)) return inferRecordSignal(record);
  }
  return 'traces';
}

/** Profiles are recognized only to report that they are not supported. */
export type JsonSignal = Signal | 'profiles';

/** The top-level keys of OTLP/JSON requests. One object can contain the keys of several signals. */
const SIGNAL_BY_KEY: ReadonlyMap<string, JsonSignal> = new Map([
  ['resourceSpans', 'traces'],
  ['resource_spans', 'traces'],
  ['resourceLogs', 'logs'],
  ['resource_logs', 'logs'],
  ['resourceMetrics', 'metrics'],
  ['resource_metrics', 'metrics'],
  ['resourceProfiles', 'profiles'],
  ['resource_profiles', 'profiles'],
]);

const NULL = Buffer.from('null');

/** Returns the signal of a top-level field, unless its `value` is null or an empty list. */
export function getFieldSignal(key: string, value: Buffer): JsonSignal | undefined {
  const signal = SIGNAL_BY_KEY.get(key);
  if (!signal || value.equals(NULL)) return undefined;
  const scanner = new JsonScanner(value);
  return scanner.accept(OPEN_ARRAY) && scanner.accept(CLOSE_ARRAY) ? undefined : signal;
}

/** Returns the signal for the top-level key that the scanner has just read, or undefined for any other key. */
function getKeySignal({ bytes, tokenStart, position }: JsonScanner): Signal | undefined {
  const signal = SIGNAL_BY_KEY.get(unescapeString(bytes, tokenStart + 1, position - 1).toString());
  return signal === 'profiles' ? undefined : signal;
}

/** Returns whether `json` is an array whose first element starts with the top-level key of an OTLP/JSON request. */
export function isArrayOfRequests(json: Buffer): boolean {
  const scanner = new JsonScanner(json);
  return scanner.accept(OPEN_ARRAY) && scanner.accept(OPEN_OBJECT) && scanner.scanString() && !!getKeySignal(scanner);
}

/** Returns one of the signals in `json`, or undefined if it is not an OTLP/JSON request. */
export function inferJsonSignal(json: Buffer): Signal | undefined {
  const scanner = new JsonScanner(json);
  if (!scanner.accept(OPEN_OBJECT)) return undefined;
  // A request without records is written as `{}`.
  let signal: Signal | undefined = scanner.peek() === CLOSE_OBJECT ? 'traces' : undefined;
  while (scanner.scanString()) {
    const keySignal = getKeySignal(scanner);
    if (!scanner.accept(COLON)) break;
    signal = keySignal ?? signal;
    if (keySignal && /^\s*\[\s*\{/.test(json.toString('latin1', scanner.position, scanner.position + 64))) break;
    if (!scanner.scanValue() || !scanner.accept(COMMA)) break;
  }
  return signal;
}
