// Builds and reads OTLP with protobufjs's full codec, which shares no code with the product's walker.
import { getMessageType } from '../../src/otlp/protobuf/schema.js';
import { type Signal, SIGNALS } from '../../src/otlp/signals.js';

export const DEFINITIONS = 'gen_ai.tool.definitions';

/** Converts a JavaScript value to an OTLP AnyValue object. */
export function toAnyValue(value) {
  if (value === null) return {};
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  if (typeof value === 'bigint') return { intValue: String(value) };
  if (typeof value === 'number')
    return Number.isSafeInteger(value) ? { intValue: String(value) } : { doubleValue: value };
  if (Buffer.isBuffer(value)) return { bytesValue: value };
  if (Array.isArray(value)) return { arrayValue: { values: value.map(toAnyValue) } };
  return { kvlistValue: { values: toAttributes(value) } };
}

/** Converts an OTLP AnyValue object to a JavaScript value. An integer outside the safe range becomes a bigint. */
export function fromAnyValue(value = {} as any) {
  if ('intValue' in value)
    return Number.isSafeInteger(Number(value.intValue)) ? Number(value.intValue) : BigInt(value.intValue);
  if ('arrayValue' in value) return (value.arrayValue.values ?? []).map((item) => fromAnyValue(item));
  if ('kvlistValue' in value) return fromAttributes(value.kvlistValue.values);
  return value.stringValue ?? value.boolValue ?? value.doubleValue ?? value.bytesValue ?? null;
}

/** Converts `object` to a list of OTLP key-value pairs. */
export const toAttributes = (object) =>
  Object.entries(object).map(([key, value]) => ({ key, value: toAnyValue(value) }));

/** Converts a `list` of OTLP key-value pairs to an object. */
export const fromAttributes = (list = [] as any[]) =>
  Object.fromEntries(list.map(({ key, value }) => [key ?? '', fromAnyValue(value)]));

export function encodeRequest(signal: Signal, request): Buffer {
  const type = getMessageType(SIGNALS[signal].requestType);
  return Buffer.from(type.encode(type.fromObject(request)).finish());
}

export function decodeRequest(signal: Signal, body: Uint8Array): any {
  const type = getMessageType(SIGNALS[signal].requestType);
  return type.toObject(type.decode(body), { longs: String });
}

export const createSpan = (attrs = {}, overrides = {}) => ({
  traceId: Buffer.alloc(16, 0xab),
  spanId: Buffer.alloc(8, 0xcd),
  name: 'chat',
  attributes: toAttributes(attrs),
  ...overrides,
});

const LEVELS = {
  traces: ['resourceSpans', 'scopeSpans', 'spans'],
  logs: ['resourceLogs', 'scopeLogs', 'logRecords'],
  metrics: ['resourceMetrics', 'scopeMetrics', 'metrics'],
};

/** Returns an encoded request that contains `items`: spans, log records or metrics, according to `signal`. */
export function createRequest(signal: Signal, items, { service = 'shop', library = 'agent-lib', resource = {} } = {}) {
  const [resources, scopes, list] = LEVELS[signal];
  return encodeRequest(signal, {
    [resources]: [
      {
        resource: { attributes: toAttributes({ 'service.name': service, ...resource }) },
        [scopes]: [{ scope: { name: library }, [list]: items }],
      },
    ],
  });
}

/** Returns every span, log record or metric in the encoded request `body`. */
export function decodeRecords(signal: Signal, body: Uint8Array): any[] {
  const [resources, scopes, list] = LEVELS[signal];
  return (decodeRequest(signal, body)[resources] ?? []).flatMap((r) => (r[scopes] ?? []).flatMap((s) => s[list] ?? []));
}

/** Returns a valid function tool, with a marker in each field that the default policy strips. */
export const createTool = (name: string, overrides = {}) => ({
  type: 'function',
  name,
  description: 'CANARY_DESC "météo"\n天気',
  parameters: { type: 'object', properties: { canary_prop: { type: 'string', description: 'CANARY_PARAM_DESC' } } },
  ...overrides,
});

/** Matches the markers that `createTool` puts in stripped fields. */
export const MARKER = /CANARY_|canary_prop/;
