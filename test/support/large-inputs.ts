// Requests that would take superlinear time, or block the event loop, in a naive implementation of the core.
import { DEFINITIONS, createRequest, createSpan, createTool } from './otlp.js';
import { createRulePolicy } from './processing.js';
import { encodeField, encodeTraces, encodeValue, encodeSpanAttribute } from './raw-wire.js';

const json = JSON.stringify;
const generateArray = <T>(count: number, createItem: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => createItem(index));
const concatGenerated = (count: number, createItem: (index: number) => Buffer) =>
  Buffer.concat(generateArray(count, createItem));
const encodeSingleAttribute = (key: string, value: string) =>
  encodeTraces(encodeSpanAttribute(key, encodeValue(value)));
const ENTRY_VALUE = encodeField(2, encodeValue('v'));
/** Encodes an AnyValue that is a map of `count` entries. */
const encodeWideMap = (count: number) =>
  encodeField(
    6,
    concatGenerated(count, (i) => encodeField(1, encodeField(1, `k${i}.description`), ENTRY_VALUE)),
  );

const EMAILS = createRulePolicy({ detect: ['email'] });
const PATTERN = createRulePolicy({ pattern: '\\w+-\\d{8}' });
const generateEmails = (bytes: number) => 'CANARY@example.com '.repeat(bytes / 19);

export interface LargeInput {
  policy?: object;
  signal?: 'traces' | 'logs' | 'metrics';
  body(): Buffer;
}

/** For each input, the processed request must not contain `CANARY`. */
export const LARGE_INPUTS: Record<string, LargeInput> = {
  '44,000 distinct invalid definitions on a span': {
    body: () =>
      encodeTraces(
        concatGenerated(44_000, (i) =>
          encodeSpanAttribute(DEFINITIONS, encodeValue(`[{"name":"t${i}","description":"CANARY"}]`)),
        ),
      ),
  },
  '100,000 distinct tools found by shape in one value': {
    body: () =>
      encodeSingleAttribute(
        'k',
        json(
          generateArray(100_000, (i) => ({ name: `t${i}`, description: 'CANARY', inputSchema: { type: 'object' } })),
        ),
      ),
  },
  '50,000 bodies on a log record with as many attributes': {
    signal: 'logs',
    policy: { overrides: [{ match: { tool: 'a' }, tools: { description: 'keep' } }] },
    body: () =>
      encodeTraces(
        concatGenerated(50_000, (i) => encodeField(6, encodeField(1, `k${i}`), encodeField(2, encodeValue(1)))),
        concatGenerated(50_000, () => encodeField(5, encodeValue({ 'tool.description': 'CANARY' }))),
      ),
  },
  'A key of 400 KB over a map of 100,000 entries': {
    policy: createRulePolicy({ keys: ['*a*b*.password'] }),
    body: () => encodeTraces(encodeSpanAttribute('ab'.repeat(200_000), encodeWideMap(100_000))),
  },
  '20 MB of e-mail addresses under a detector': {
    policy: EMAILS,
    body: () => encodeSingleAttribute('k', generateEmails(20e6)),
  },
  '20 MB of them as JSON strings': {
    policy: EMAILS,
    body: () => encodeSingleAttribute('k', json(generateEmails(18e6).split(' '))),
  },
  '9 MB in twelve levels of JSON': {
    policy: EMAILS,
    body: () =>
      encodeSingleAttribute(
        'k',
        generateArray(12, () => 0).reduce((inner) => json({ inner }), `${'word '.repeat(1.8e6)}CANARY@example.com`),
      ),
  },
  '4 MB of e-mail addresses in twelve levels of JSON': {
    policy: EMAILS,
    body: () =>
      encodeSingleAttribute(
        'k',
        generateArray(12, () => 0).reduce((inner) => json({ inner }), generateEmails(4e6)),
      ),
  },
  'A metric with 100,000 data points under a pattern': {
    signal: 'metrics',
    policy: PATTERN,
    body: () => {
      const encodeDataPoint = (i: number) =>
        encodeField(1, encodeField(7, encodeField(1, 'order'), encodeField(2, encodeValue(`CANARY-${1e7 + i}`))));
      return encodeTraces(encodeField(1, 'orders'), encodeField(5, concatGenerated(100_000, encodeDataPoint)));
    },
  },
  '5 MB of matches for a pattern in one text': {
    policy: PATTERN,
    body: () => encodeSingleAttribute('k', 'CANARY-12345678 '.repeat(3e5)),
  },
  '20 MB of tiny items under a key rule': {
    policy: createRulePolicy({ keys: ['*password'] }),
    body: () => encodeSingleAttribute('k', `[${'{},1,'.repeat(4e6)}{"password":"CANARY"}]`),
  },
  '20 MB of brackets in a log line before a request': {
    signal: 'logs',
    body: () =>
      encodeTraces(encodeField(5, encodeValue(`${'f(x) [1] '.repeat(2.2e6)}${json({ tools: [createTool('a')] })}`))),
  },
  '10 MB inside 150 levels that all look like tools': {
    body: () =>
      encodeSingleAttribute(
        'k',
        `${'{"name":"a","description":"d","tools":{"parameters":'.repeat(75)}${json({ pad: Array(2e6).fill(1234), t: createTool('a') })}${'}}'.repeat(75)}`,
      ),
  },
  'A structure of 500,000 entries that is truncated': {
    policy: createRulePolicy({ keys: ['k'], except_keys: ['*.id'], action: 'truncate', max_chars: 100 }),
    body: () => encodeTraces(encodeSpanAttribute('k', encodeWideMap(5e5))),
  },
  '8 MB inside 150 levels that all are tools': {
    body: () =>
      encodeSingleAttribute(
        'k',
        `${'{"name":"a","description":"CANARY","args_schema":{"type":"object"},"result":'.repeat(150)}"${'a'.repeat(8e6)}"${'}'.repeat(150)}`,
      ),
  },
  '4 MB of stray quotes in a log line before a request': {
    signal: 'logs',
    body: () =>
      encodeTraces(
        encodeField(5, encodeValue(`${'x {"a"b tools=[{"a"b '.repeat(2e5)}${json({ tools: [createTool('a')] })}`)),
      ),
  },
  '300,000 resources': {
    policy: EMAILS,
    body: () =>
      Buffer.concat(
        Array(300).fill(
          concatGenerated(1000, () => createRequest('traces', [createSpan({ a: 'CANARY@example.com' })])),
        ),
      ),
  },
};
