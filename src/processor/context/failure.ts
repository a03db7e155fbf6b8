// Whether a span or log record reports a failure. Any attribute of such a record may quote the request that failed.
import { createView } from '../../json/words.js';
import { AttributeReader, getScalarText } from '../../otlp/protobuf/values.js';
import type { FieldReader } from '../../otlp/protobuf/wire.js';
import type { Engine } from '../engine.js';
import { getFieldLayout, type Layout } from '../layout.js';

const STATUS_CODE_ERROR = 2;
const SEVERITY_NUMBER_ERROR = 17;

/** The tests for the fields that indicate a failure, by `FieldLayout.path`. */
const FAILURE_TESTS: Record<string, ((field: FieldReader) => boolean) | undefined> = {
  'Status.code': (field) => field.readUint() === STATUS_CODE_ERROR,
  'Event.name': (field) => field.readText().endsWith('exception'),
  'LogRecord.eventName': (field) => field.readText().endsWith('exception'),
  'LogRecord.severityNumber': (field) => field.readUint() >= SEVERITY_NUMBER_ERROR,
  'LogRecord.severityText': (field) => /^(?:err|fatal|crit|severe)/i.test(field.readText()),
};

/** Returns false for an empty or false-like value. Some libraries write such an `error` attribute on every record. */
function isTruthy(attribute: AttributeReader): boolean {
  const member = attribute.getMember();
  return member !== undefined && !/^(?:|false|0|none|null)$/i.test(getScalarText(member) ?? 'structure');
}

/** Whether the message in `fields`, or a message inside it, has an error status or severity, or an exception. */
export function hasFailure(fields: FieldReader, layout: Layout, engine: Engine): boolean {
  const attribute = new AttributeReader(fields.bytes);
  const view = createView(fields.bytes);
  while (fields.next()) {
    const field = getFieldLayout(layout, fields);
    if (field?.action === 'attribute') {
      const plan = engine.keys.find(view, attribute.read(fields).keyStart, attribute.keyEnd);
      if (plan.indicatesFailure && isTruthy(attribute)) return true;
    } else if (field?.inner) {
      if (hasFailure(fields.readMessage(), field.inner, engine)) return true;
    } else if (field && FAILURE_TESTS[field.path]?.(fields)) return true;
  }
  return false;
}
