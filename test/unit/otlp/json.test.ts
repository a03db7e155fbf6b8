import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { jsonToProtobuf } from '../../../src/otlp/json/from-json.js';
import { protobufToJson } from '../../../src/otlp/json/to-json.js';
import { getMessageSchema } from '../../../src/otlp/protobuf/schema.js';
import { SIGNAL_NAMES, SIGNALS } from '../../../src/otlp/signals.js';
import { SEEDED, text } from '../../support/arbitraries.js';
import { decodeRequest, encodeRequest, decodeRecords } from '../../support/otlp.js';
import {
  encodeField,
  encodeNestedArrays,
  encodeTraces,
  encodeValue,
  encodeSpanAttribute,
} from '../../support/raw-wire.js';

const generateInteger = (bits: number, signed: boolean) =>
  fc.bigInt({ min: signed ? -(2n ** BigInt(bits - 1)) : 0n, max: 2n ** BigInt(signed ? bits - 1 : bits) - 1n });
const generateBytes = (minLength: number, maxLength: number) =>
  fc.uint8Array({ minLength, maxLength }).map(Buffer.from);

function generateFieldValue({ type, name, message }, depth: number) {
  if (message) return generateMessage(message, depth + 1);
  if (type === 'id') return name === 'traceId' ? generateBytes(16, 16) : generateBytes(8, 8);
  const simple = { string: text, bytes: generateBytes(0, 9), bool: fc.boolean(), enum: fc.nat(2), double: fc.double() }[
    type
  ];
  const signed = /^(?:s|int)/.test(type);
  return (
    simple ?? (type.endsWith('64') ? generateInteger(64, signed).map(String) : generateInteger(32, signed).map(Number))
  );
}

/** Returns an arbitrary for messages of type `schema`. */
function generateMessage(schema, depth = 0) {
  if (depth > 8) return fc.constant({});
  const generateField = (field) => ({
    [field.name]: field.repeated
      ? fc.array(generateFieldValue(field, depth), { maxLength: 2 })
      : generateFieldValue(field, depth),
  });
  const choices = schema.fields.filter(({ oneof }) => oneof).map((field) => fc.record(generateField(field)));
  const plain = fc.record(Object.assign({}, ...schema.fields.filter(({ oneof }) => !oneof).map(generateField)));
  return fc.tuple(plain, fc.oneof(fc.constant({}), ...choices)).map((parts) => Object.assign({}, ...parts));
}

const TRACES = SIGNALS.traces.requestType;
const wrapInSpan = (members: string) => Buffer.from(`{"resourceSpans":[{"scopeSpans":[{"spans":[{${members}}]}]}]}`);
const readSpan = (members: string) => decodeRecords('traces', jsonToProtobuf(TRACES, wrapInSpan(members)))[0];
const readValue = (value: string) => readSpan(`"attributes":[{"key":"k","value":${value}}]`).attributes[0].value;
const writeSpan = (...fields: Buffer[]) =>
  JSON.parse(protobufToJson(TRACES, encodeTraces(...fields)).toString()).resourceSpans[0].scopeSpans[0].spans[0];

it.each(SIGNAL_NAMES)('round-trips any %s request through JSON', (signal) => {
  const type = SIGNALS[signal].requestType;
  fc.assert(
    fc.property(generateMessage(getMessageSchema(type)), (request) => {
      const body = encodeRequest(signal, request);
      const json = protobufToJson(type, body);
      JSON.parse(json.toString());
      expect(decodeRequest(signal, jsonToProtobuf(type, json))).toEqual(decodeRequest(signal, body));
    }),
    { ...SEEDED, numRuns: 60 },
  );
});

describe('reading OTLP/JSON', () => {
  it('preserves 64-bit integers exactly, quoted or unquoted', () => {
    expect(readSpan('"startTimeUnixNano":1544712660300000001,"endTimeUnixNano":"18446744073709551615"')).toEqual({
      startTimeUnixNano: '1544712660300000001',
      endTimeUnixNano: '18446744073709551615',
    });
    expect(readValue('{"intValue":-9223372036854775807}')).toEqual({ intValue: '-9223372036854775807' });
    expect(readValue('{"intValue":1.5e3}')).toEqual({ intValue: '1500' });
  });

  it('accepts the alternative representations that the Collector accepts', () => {
    const span = readSpan(
      '"trace_id":"5B8EFFF798038103d269b633813fc60c","parentSpanId":"","kind":"SPAN_KIND_CLIENT",' +
        '"dropped_events_count":"3","status":null,"later":{"x":[1]},"n\\u0061me":"a","events":[{}],"events":[{}]',
    );
    const traceId = Buffer.from('5b8efff798038103d269b633813fc60c', 'hex');
    expect(span).toEqual({ traceId, kind: 3, droppedEventsCount: 3, name: 'a', events: [{}, {}] });
    expect(readValue('{"doubleValue":"-Infinity"}')).toEqual({ doubleValue: -Infinity });
    expect(readValue('{"doubleValue":"1.5"}')).toEqual({ doubleValue: 1.5 });
  });

  it.each([
    ['"traceId":"W47/95gDgQPSabYzgT/GDA=="', 'traceId must be 32 hex digits'],
    ['"spanId":"zzzzzzzzzzzzzzzz"', 'spanId must be 16 hex digits'],
    ['"kind":"CANARY_KIND"', 'kind must be an integer or the name of a known value'],
    ['"startTimeUnixNano":-1', 'startTimeUnixNano must be an integer that fits fixed64'],
    ['"droppedLinksCount":1.5', 'droppedLinksCount must be an integer'],
    ['"name":7', 'name must be a string'],
    ['"attributes":{"a":1}', 'attributes must be an array'],
    ['"name":"a",', 'expected a key'],
  ])('refuses %s and names the cause', (members, cause) => {
    expect(() => readSpan(members)).toThrow(cause);
    expect(() => readSpan(members)).not.toThrow('CANARY');
  });

  it('reports truncated input and trailing text', () => {
    expect(() => jsonToProtobuf(TRACES, wrapInSpan('').subarray(0, -2))).toThrow('unexpected end of input');
    expect(() => jsonToProtobuf(TRACES, Buffer.from('{}{}'))).toThrow('unexpected text after');
  });

  it('converts 10,000 nesting levels', () => {
    const value = `${'{"arrayValue":{"values":['.repeat(10_000)}{"boolValue":true}${']}}'.repeat(10_000)}`;
    const body = jsonToProtobuf(TRACES, wrapInSpan(`"attributes":[{"key":"k","value":${value}}]`));
    expect(body.equals(encodeTraces(encodeSpanAttribute('k', encodeNestedArrays(10_000, encodeValue(true)))))).toBe(
      true,
    );
    expect(() => protobufToJson(TRACES, body)).toThrow('nests more than 1000 messages');
  });
});

describe('writing OTLP/JSON', () => {
  it('writes hex ids, integer enums and quoted 64-bit integers', () => {
    const members =
      '"spanId":"00ff00ff00ff00ff","kind":2,"endTimeUnixNano":"5","attributes":[{"key":"k","value":{"intValue":"-7"}},' +
      '{"key":"b","value":{"bytesValue":"+/8="}},{"key":"d","value":{"doubleValue":"NaN"}}]';
    expect(protobufToJson(TRACES, jsonToProtobuf(TRACES, wrapInSpan(members))).toString()).toBe(
      wrapInSpan(members).toString(),
    );
  });

  it('concatenates lists, merges messages and uses the last scalar, as a decoder does', () => {
    const status = [encodeField(15, encodeField(2, 'failed')), encodeField(15, Buffer.from([0x18, 2]))];
    const [a, b] = ['a', 'b'].map((key) => encodeSpanAttribute(key, encodeValue(true)));
    expect(
      writeSpan(a, encodeField(5, 'old'), status[0], b, encodeField(5, 'new'), status[1], encodeField(99, 'unknown')),
    ).toEqual({
      attributes: ['a', 'b'].map((key) => ({ key, value: { boolValue: true } })),
      name: 'new',
      status: { message: 'failed', code: 2 },
    });
  });

  it('writes valid UTF-8 for a string that is invalid UTF-8', () => {
    const json = protobufToJson(TRACES, encodeTraces(encodeField(5, Buffer.from([0x61, 0xff]))));
    expect(json.includes(Buffer.from('"a\ufffd"'))).toBe(true);
  });
});

it('converts Span.type, field 17, in both directions', () => {
  const type = 'gen_ai.client.inference';
  const typeField = encodeField(17, Buffer.from(type));
  expect(jsonToProtobuf(TRACES, wrapInSpan(`"type":"${type}"`)).includes(typeField)).toBe(true);
  expect(writeSpan(typeField)).toEqual({ type });
});
