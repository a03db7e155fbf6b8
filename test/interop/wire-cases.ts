// Protobuf that no standard encoder produces, but from which the Collector still decodes a tool's description.
import type { Signal } from '../../src/otlp/signals.js';
import { DEFINITIONS, createTool } from '../support/otlp.js';
import {
  encodeField,
  encodeTraces,
  encodeValue,
  encodeSpanAttribute,
  encodeTag,
  encodeVarint,
} from '../support/raw-wire.js';

type Case = [name: string, signal: Signal, body: Buffer];

const TOOLS = [createTool('get_weather')];
const [text, list] = [encodeValue(JSON.stringify(TOOLS)), encodeValue(TOOLS)];
const [key, value] = [encodeField(1, DEFINITIONS), encodeField(2, text)];
const attribute = encodeField(9, key, value);
const name = encodeField(5, 'chat');
const scopeSpans = encodeField(2, attribute);
const scopeLogs = encodeField(2, encodeField(6, key, value));

const createSpanCase = (title: string, ...fields: Buffer[]): Case => [title, 'traces', encodeTraces(...fields)];
const encodeWithTag = (tagBytes: Buffer, body: Buffer, padding = 0) =>
  Buffer.concat([tagBytes, encodeVarint(body.length, padding), body]);
const encodePaddedField = (number: number, ...parts: Buffer[]) =>
  encodeWithTag(encodeTag(number, 2, 2), Buffer.concat(parts), 2);

export const WIRE_EDGE_CASES: Case[] = [
  createSpanCase('value before key', encodeField(9, value, key)),
  createSpanCase('duplicate keys', encodeSpanAttribute(DEFINITIONS, encodeValue('[]')), name, attribute, attribute),
  createSpanCase(
    'padded tags and lengths',
    encodePaddedField(9, encodePaddedField(1, Buffer.from(DEFINITIONS)), encodePaddedField(2, text)),
  ),
  createSpanCase(
    'a key together with a string-table index',
    encodeField(9, key, encodeTag(3, 0), encodeVarint(7), value),
  ),
  createSpanCase(
    'unknown fields around the attribute',
    encodeField(77, 'x'),
    encodeField(9, key, encodeField(78, 'x'), value),
    encodeTag(79, 0),
    encodeVarint(1),
  ),
  createSpanCase(
    'invalid UTF-8 in the value',
    encodeSpanAttribute(
      DEFINITIONS,
      encodeField(1, '[{"name":"get_weather","description":"', Buffer.from([0xff]), 'CANARY_DESC"}]'),
    ),
  ),
  createSpanCase('on an event', encodeField(11, encodeField(3, value, key))),
  createSpanCase('on a link', encodeField(13, encodeField(4, value, key))),
  [
    'a second resource, after the spans',
    'traces',
    encodeField(1, encodeField(1), encodeField(2, encodeField(2, name)), encodeField(1, encodeField(1, key, value))),
  ],
  [
    'a second scope, after the spans',
    'traces',
    encodeField(1, encodeField(2, encodeField(1), encodeField(2, name), encodeField(1, encodeField(3, key, value)))),
  ],
  ['spans in field 1000', 'traces', encodeField(1, encodeField(1000, scopeSpans))],
  ['log records in field 1000', 'logs', encodeField(1, encodeField(1000, scopeLogs))],
  [
    'a second log body',
    'logs',
    encodeField(
      1,
      encodeField(
        2,
        encodeField(2, encodeField(5, encodeValue('x')), encodeField(5, encodeValue({ [DEFINITIONS]: TOOLS }))),
      ),
    ),
  ],
];

export const REFUSED_WIRE_CASES: Case[] = [
  createSpanCase('a second key renames the attribute', encodeField(9, encodeField(1, 'harmless'), value, key)),
  createSpanCase('a second value after an empty list', encodeField(9, key, encodeField(2, encodeValue('[]')), value)),
  createSpanCase('an empty second value erases nothing', encodeField(9, key, value, encodeField(2))),
  createSpanCase(
    'a second string after an empty list',
    encodeSpanAttribute(DEFINITIONS, Buffer.concat([encodeValue('[]'), text])),
  ),
  createSpanCase('a list after a number', encodeSpanAttribute(DEFINITIONS, Buffer.concat([encodeValue(1), list]))),
  createSpanCase('two lists in one value', encodeSpanAttribute(DEFINITIONS, Buffer.concat([encodeValue([]), list]))),
  createSpanCase(
    'a field number that the Collector truncates to 32 bits',
    encodeWithTag(encodeVarint((2n ** 32n + 9n) * 8n + 2n), Buffer.concat([key, value])),
  ),
  // The Collector stops skipping a group after its first member. The end-group tag is inside the name that follows.
  createSpanCase(
    'a group that the Collector stops skipping early',
    encodeTag(99, 3),
    encodeTag(1, 0),
    encodeVarint(0),
    attribute,
    encodeField(5, encodeTag(99, 4)),
  ),
];
