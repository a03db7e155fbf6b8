// Splits an encoded export request between records. Every part repeats the resource and scope of its records.
import type { Signal } from '../signals.js';
import { WireWriter } from './wire-writer.js';
import { FieldReader, LENGTH, getVarintSize } from './wire.js';

/** Returns the number of the field that contains the children of `message`, or 0 if `message` cannot be split. */
type Level = (message: FieldReader) => number;

const DEPRECATED_SCOPES = 1000;
const METRIC_DATA = [5, 7, 9, 10, 11];

/**
 * A part may exceed the size limit until its records are 1/16 the size of its envelope, the fields that every part
 * repeats. Otherwise a very large resource would be sent once per record.
 */
const MAX_ENVELOPE_RATIO = 16;

/** Returns the field number of a resource's scopes. The deprecated field 1000 applies only if field 2 is absent. */
const findScopesField: Level = (resource) => {
  while (resource.next()) if (resource.field === 2) return 2;
  return DEPRECATED_SCOPES;
};

/**
 * Returns the number of a metric's data field. Returns 0 for duplicates, because decoders disagree on their meaning.
 */
const findDataField: Level = (metric) => {
  let dataField = 0;
  while (metric.next()) {
    if (!METRIC_DATA.includes(metric.field)) continue;
    if (dataField) return 0;
    dataField = metric.field;
  }
  return dataField;
};

const RECORD_LEVELS: Level[] = [() => 1, findScopesField, () => 2];
const LEVELS: Record<Signal, Level[]> = {
  traces: RECORD_LEVELS,
  logs: RECORD_LEVELS,
  metrics: [...RECORD_LEVELS, findDataField, () => 1],
};

export interface Part {
  body: Buffer;
  /** The number of spans, log records or data points. */
  items: number;
}

/**
 * Yields the parts of `body` in order, each of at most `maxBytes`. A larger record gets a part of its own. Yields
 * nothing if the request cannot be split.
 */
export function* splitRequest(signal: Signal, body: Buffer, maxBytes: number): Generator<Part> {
  const levels = LEVELS[signal];
  // Check first, because an attempt to split would copy the single large record at every level.
  if (countItems(body, levels) === 1) return;
  for (const part of splitMessage(body, levels, maxBytes, 0)) {
    if (part.length >= body.length) return;
    yield { body: part, items: countItems(part, levels) };
  }
}

const getValue = (field: FieldReader): Buffer => field.bytes.subarray(field.valueStart, field.valueEnd);

/**
 * Yields copies of `message`, each with a consecutive subset of its children. Oversized children are split recursively.
 * `outerBytes` is the size that the enclosing messages add to each part.
 */
function* splitMessage(message: Buffer, levels: Level[], maxBytes: number, outerBytes: number): Generator<Buffer> {
  const [level, ...deeper] = levels;
  const childField = level!(new FieldReader(message));
  const isChild = (field: FieldReader): boolean => field.field === childField && field.wireType === LENGTH;
  const envelope = new WireWriter();
  for (const field = new FieldReader(message); field.next();) {
    const shadowed = level === findScopesField && field.field === DEPRECATED_SCOPES;
    if (!isChild(field) && !shadowed) envelope.copy(message, field.fieldStart, field.valueEnd);
  }
  const repeatedBytes = outerBytes + envelope.length;
  const capacity = Math.max(maxBytes - repeatedBytes, repeatedBytes / MAX_ENVELOPE_RATIO);
  const childHeader = getVarintSize(childField * 8) + getVarintSize(message.length);

  let part: WireWriter | undefined;
  /**
   * Returns the current part, or starts one. It is allocated at full size, because growing would double the garbage.
   */
  const openPart = (contentBytes: number): WireWriter => {
    if (!part) (part = new WireWriter(envelope.length + contentBytes + childHeader + 8)).copy(envelope.finish());
    return part;
  };
  /** Returns the size of the current part without its envelope, or 0 if no part is open. */
  const getUsedBytes = (): number => (part ? part.length - envelope.length : 0);
  /** Whether adding `size` bytes would exceed `capacity`. Always false for an empty part. */
  const exceedsCapacity = (size: number): boolean => getUsedBytes() > 0 && getUsedBytes() + size > capacity;
  /** Returns the bytes of the current part, opening one if there is none, and resets `part`. */
  const finishPart = (): Buffer => {
    const writer = openPart(0);
    part = undefined;
    return writer.finish();
  };
  for (const field = new FieldReader(message); field.next();) {
    if (!isChild(field)) continue;
    const size = field.valueEnd - field.fieldStart;
    if (size <= capacity || deeper.length === 0) {
      if (exceedsCapacity(size)) yield finishPart();
      const contentBytes = Math.max(size, Math.min(Math.ceil(capacity), message.length - field.fieldStart));
      openPart(contentBytes).copy(message, field.fieldStart, field.valueEnd);
      continue;
    }
    // Parts of one child are never combined: in a metric, the later data field would overwrite the earlier one.
    for (const childPart of splitMessage(getValue(field), deeper, maxBytes, repeatedBytes + childHeader)) {
      if (getUsedBytes() > 0) yield finishPart();
      openPart(childPart.length).writeField(childField, childPart);
    }
  }
  yield finishPart();
}

/** Returns the number of spans, log records or data points in `message`. */
function countItems(message: Buffer, [level, ...deeper]: Level[]): number {
  const childField = level!(new FieldReader(message));
  let items = 0;
  for (const field = new FieldReader(message); field.next();) {
    const counted = level === findDataField ? METRIC_DATA.includes(field.field) : field.field === childField;
    if (counted && field.wireType === LENGTH) items += deeper.length === 0 ? 1 : countItems(getValue(field), deeper);
  }
  return items;
}
