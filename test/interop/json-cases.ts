// OTLP/JSON that the Collector accepts, within the specification and beyond it. The cases are strings, because an
// object cannot have repeated keys.
import type { Signal } from '../../src/otlp/signals.js';
import { toAttributes, DEFINITIONS, createTool } from '../support/otlp.js';

type Case = [name: string, signal: Signal, body: string];

const createTracesJson = (fields: string) => `{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"x",${fields}}]}]}]}`;
const createSpanCase = (title: string, fields: string): Case => [title, 'traces', createTracesJson(fields)];
const createValueCase = (title: string, ...values: string[]) =>
  createSpanCase(title, `"attributes":[${values.map((value, index) => `{"key":"k${index}","value":{${value}}}`)}]`);
const createLogCase = (title: string, fields: string): Case => [
  title,
  'logs',
  `{"resourceLogs":[{"scopeLogs":[{"scope":{"name":"x"},"logRecords":[{${fields}}]}]}]}`,
];
const createMetricCase = (title: string, fields: string): Case => [
  title,
  'metrics',
  `{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"name":"x",${fields}}]}]}]}`,
];

export const JSON_VARIANTS: Case[] = [
  [
    'snake_case keys',
    'traces',
    '{"resource_spans":[{"schema_url":"u","scope_spans":[{"spans":[{"name":"x","start_time_unix_nano":"1","span_id":"0102030405060708","attributes":[{"key":"k","value":{"int_value":1}}]}]}]}]}',
  ],
  ['white space', 'traces', ` \r\n\t${createTracesJson('"kind":1').replace(/[:,[{]/g, ' $& \n')}\n`],
  createSpanCase('ids in either case', '"traceId":"0123456789ABCDEFabcdef0123456789","spanId":"ABCDEFabcdef0123"'),
  createSpanCase('empty ids', '"traceId":"","spanId":"","parentSpanId":""'),
  createSpanCase(
    '64-bit numbers, unquoted',
    '"startTimeUnixNano":1800000000123456789,"endTimeUnixNano":18446744073709551615',
  ),
  createSpanCase('32-bit numbers, quoted', '"droppedAttributesCount":"3","flags":"257"'),
  createSpanCase('enum names', '"kind":"SPAN_KIND_CLIENT","status":{"code":"STATUS_CODE_ERROR"}'),
  createSpanCase('an unknown enum number', '"kind":42'),
  createSpanCase('unknown keys', '"later":{"a":[1,{"b":null}],"name":"y"},"kind":2'),
  createSpanCase('nulls', '"traceState":null,"status":null,"attributes":null,"events":null'),
  createSpanCase('a repeated scalar', '"kind":1,"kind":2,"traceState":"a=1","traceState":""'),
  createSpanCase('a repeated list', '"attributes":[{"key":"a"}],"attributes":[{"key":"b"}]'),
  createSpanCase('a repeated object', '"status":{"code":2},"status":{"message":"m"}'),
  createSpanCase('escapes in a key', '"\\u006bind":3'),
  createValueCase('integers', '"intValue":9223372036854775807', '"intValue":"-9223372036854775808"', '"intValue":0'),
  createValueCase('doubles', ...['1', '1E+3', '-0.0', '5e-324', '"1.5"'].map((number) => `"doubleValue":${number}`)),
  createValueCase('doubles by name', ...['NaN', 'Infinity', '-Infinity'].map((name) => `"doubleValue":"${name}"`)),
  createValueCase('bytes', '"bytesValue":"+/8="', '"bytesValue":""'),
  createValueCase('escapes', '"stringValue":"\\ud83d\\ude00 \\u0000 \\/ \\"é\\n"'),
  createValueCase('half a surrogate pair', '"stringValue":"cut \\ud83d"'),
  createValueCase('empty values', '', '"stringValue":""', '"boolValue":false', '"arrayValue":{}', '"kvlistValue":{}'),
  createValueCase('two members of a oneof', '"stringValue":"a","intValue":"1"'),
  createLogCase(
    'a severity by name',
    '"severityNumber":"SEVERITY_NUMBER_WARN2","event_name":"e","body":{"boolValue":true}',
  ),
  createMetricCase(
    'a temporality by name',
    '"sum":{"aggregationTemporality":"AGGREGATION_TEMPORALITY_DELTA","is_monotonic":true,"dataPoints":[{"asInt":-1}]}',
  ),
  createMetricCase(
    'buckets, quoted and unquoted',
    '"histogram":{"dataPoints":[{"count":3,"sum":0,"bucketCounts":["1",2],"explicitBounds":["0.5"]}]}',
  ),
  createMetricCase(
    'negative scales and offsets',
    '"exponential_histogram":{"dataPoints":[{"scale":"-2","negative":{"offset":-3,"bucket_counts":[1,"2"]}}]}',
  ),
];

const [attribute] = toAttributes({ [DEFINITIONS]: JSON.stringify([createTool('get_weather')]) });
const [list, value] = [JSON.stringify([attribute]), JSON.stringify(attribute.value)];

export const JSON_EDGE_CASES: Case[] = [
  createSpanCase('attributes, then an empty list', `"attributes":${list},"attributes":[]`),
  createSpanCase('an escaped attribute name', `"attributes":${list.replace('gen_ai', '\\u0067en_ai')}`),
  createSpanCase('string_value', `"attributes":${list.replace('stringValue', 'string_value')}`),
];

export const REFUSED_JSON_CASES: Case[] = [
  createSpanCase('a value, then an empty one', `"attributes":[{"key":"${DEFINITIONS}","value":${value},"value":{}}]`),
  createSpanCase('a second key', `"attributes":[{"key":"harmless","value":${value},"key":"${DEFINITIONS}"}]`),
];

/** Uses the JSON name of field 1000. The Collector accepts the request and writes nothing. */
export const DEPRECATED_SCOPES = createTracesJson(`"attributes":${list}`).replace('scopeSpans', 'deprecatedScopeSpans');
