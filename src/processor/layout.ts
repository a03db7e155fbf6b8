// The action of RequestWalk for each field of each message, derived from the protobuf declarations.
import { type FieldSchema, getMessageSchema, type MessageSchema } from '../otlp/protobuf/schema.js';
import { type FieldReader, LENGTH } from '../otlp/protobuf/wire.js';

/**
 * The string fields that no rule changes, each with the reason. Detectors and patterns search all other string fields.
 * A message name exempts all fields of that message.
 */
export const EXEMPT_TEXT_FIELDS: Record<string, string> = {
  'KeyValue.key': 'Rules and queries select attributes by key, and masked keys would collide.',
  EntityRef: 'It names a type of entity and the keys of its attributes. Those attributes are redacted in the resource.',
};

export interface TextField {
  /** The field's name in `except_keys` and in reports, such as `(trace_state)` or `(scope.version)`. */
  label: string;
  /** Matches are hashed, because masking them would merge distinct series. */
  identifiesSeries: boolean;
}

/** Describes the string field `fieldName` of the message `messageName`. Returns undefined if it is exempt. */
function describeTextField(messageName: string, fieldName: string): TextField | undefined {
  const path = `${messageName}.${fieldName}`;
  if (path in EXEMPT_TEXT_FIELDS || messageName in EXEMPT_TEXT_FIELDS) return undefined;
  const snakeCase = fieldName.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  // A single word, such as `version`, is ambiguous without the last word of `messageName`.
  const qualifier = snakeCase === fieldName ? `${/[A-Z][a-z]*$/.exec(messageName)![0].toLowerCase()}.` : '';
  return { label: `(${qualifier}${snakeCase})`, identifiesSeries: path === 'Metric.name' };
}

/**
 * `descend`: a message that contains attributes or text at any depth. `name`: the name of a span or event. `status`: a
 * status message. `text`: any other string that is not exempt from redaction.
 */
type FieldAction = 'attribute' | 'descend' | 'name' | 'status' | 'body' | 'text' | 'skip';

export interface FieldLayout {
  /** The names of the message and the field, such as `Status.code`. */
  path: string;
  action: FieldAction;
  /** Set if `action` is `text`. */
  text: TextField | undefined;
  wireType: number;
  /** Whether the field is repeated, so that a list of numbers may also use the packed encoding. */
  packable: boolean;
  inner: Layout | undefined;
}

export interface Layout {
  name: string;
  fields: (FieldLayout | undefined)[];
  /** Field numbers; 0 where the message has no such field. */
  attributes: number;
  droppedAttributes: number;
  traceId: number;
  spanId: number;
  eventName: number;
  /** Whether the message is a span, log record or data point: the unit that metrics and partial successes count. */
  isItem: boolean;
  isDataPoint: boolean;
  /** Whether the message's own values are part of the identity of a series, if the message is in a metrics request. */
  identifiesSeries: boolean;
}

const EVENT_NAME_FIELDS = ['Event.name', 'LogRecord.eventName'];
const NAME_FIELDS = ['Span.name', ...EVENT_NAME_FIELDS];
const ORIGIN_MESSAGES = ['ResourceMetrics', 'Resource', 'ScopeMetrics', 'InstrumentationScope'];
const NUMERIC_MESSAGES = ['Buckets', 'ValueAtQuantile'];

const layouts = new Map<string, Layout>();

/** Returns the cached layout of the OTLP message type `name`. */
export function getLayout(name: string): Layout {
  let layout = layouts.get(name);
  if (!layout) layouts.set(name, (layout = buildLayout(getMessageSchema(name))));
  return layout;
}

function selectAction(messageName: string, { name, type, message }: FieldSchema): FieldAction {
  if (messageName === 'Status' && name === 'message') return 'status';
  if (NAME_FIELDS.includes(`${messageName}.${name}`)) return 'name';
  if (!message) return type === 'string' && describeTextField(messageName, name) ? 'text' : 'skip';
  if (message.name === 'KeyValue') return 'attribute';
  if (message.name === 'AnyValue') return 'body';
  return NUMERIC_MESSAGES.includes(message.name) || message.name in EXEMPT_TEXT_FIELDS ? 'skip' : 'descend';
}

function buildLayout({ name, fields, byNumber }: MessageSchema): Layout {
  /** Returns the number of the first field that `matches` accepts, or 0 if there is none. */
  const findFieldNumber = (matches: (field: FieldSchema) => boolean): number => fields.find(matches)?.number ?? 0;
  const isDataPoint = name.endsWith('DataPoint');
  return {
    name,
    fields: Array.from(byNumber, (field) => {
      if (!field) return undefined;
      const action = selectAction(name, field);
      const inner = action === 'descend' ? getLayout(field.message!.name) : undefined;
      const text = action === 'text' ? describeTextField(name, field.name) : undefined;
      return { path: `${name}.${field.name}`, action, text, wireType: field.wireType, packable: field.repeated, inner };
    }),
    attributes: findFieldNumber((field) => field.message?.name === 'KeyValue'),
    droppedAttributes: findFieldNumber((field) => field.name === 'droppedAttributesCount'),
    traceId: findFieldNumber((field) => field.name === 'traceId'),
    spanId: findFieldNumber((field) => field.name === 'spanId'),
    eventName: findFieldNumber((field) => EVENT_NAME_FIELDS.includes(`${name}.${field.name}`)),
    isItem: isDataPoint || name === 'Span' || name === 'LogRecord',
    isDataPoint,
    identifiesSeries: isDataPoint || ORIGIN_MESSAGES.includes(name),
  };
}

/**
 * Returns the layout of the current field of `reader`, or undefined for an unknown field. Throws if a known field has
 * the wrong wire type, because some decoders would continue, and find fields in bytes that were skipped here.
 */
export function getFieldLayout({ fields }: Layout, reader: FieldReader): FieldLayout | undefined {
  const field = reader.field < fields.length ? fields[reader.field] : undefined;
  if (field && reader.wireType !== field.wireType && !(field.packable && reader.wireType === LENGTH))
    reader.expect(field.wireType);
  return field;
}
