import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { MalformedError } from '../../../src/otlp/outcome.js';
import { flatTool, SEEDED, text } from '../../support/arbitraries.js';
import {
  toAnyValue,
  toAttributes,
  decodeRequest,
  DEFINITIONS,
  encodeRequest,
  MARKER,
  fromAttributes,
  fromAnyValue,
  decodeRecords,
  createRequest,
  createSpan,
  createTool,
} from '../../support/otlp.js';
import { KEEP_ALL, createProcessor } from '../../support/processing.js';
import {
  encodeField,
  encodeTraces,
  encodeValue,
  encodeSpanAttribute,
  encodeTag,
  encodeVarint,
} from '../../support/raw-wire.js';

const DESCRIPTION = 'gen_ai.tool.description';
const TOOLS = JSON.stringify([createTool('a')]);
const STRIPPED = '[{"type":"function","name":"a"}]';
const processTraces = async (body: Buffer, policy = {}) => (await createProcessor(policy).process('traces', body)).body;

describe('splicing equals decode, transform, encode', () => {
  const tools = fc.array(flatTool, { maxLength: 3 });
  // Long values change the number of bytes in the varint lengths of the enclosing messages.
  const filler = fc.oneof(
    text,
    fc.nat(200).map((size) => 'x'.repeat(size * 90)),
    fc.integer(),
    fc.array(text),
  );
  const attribute = fc.oneof(
    fc.record({ key: text, value: filler.map(toAnyValue) }),
    fc.record({ key: fc.constant(DESCRIPTION), value: text.map(toAnyValue) }),
    fc.record({
      key: fc.constant(DEFINITIONS),
      value: fc
        .oneof(
          tools,
          tools.map((list) => JSON.stringify(list)),
        )
        .map(toAnyValue),
    }),
  );
  const generateFew = (item) => fc.array(item, { maxLength: 2 });
  const generateMessage = (extraFields = {}) =>
    fc.record({
      attributes: fc.array(attribute, { maxLength: 3 }),
      droppedAttributesCount: fc.nat(200),
      ...extraFields,
    });
  const generateBatch = (resources: string, scopes: string, list: string, record) =>
    fc.record({
      [resources]: generateFew(
        fc.record({
          resource: generateMessage(),
          [scopes]: generateFew(fc.record({ scope: generateMessage(), [list]: generateFew(record) })),
        }),
      ),
    });

  const stripTools = (list) =>
    list.map((definition) =>
      Object.fromEntries(
        Object.entries(definition).filter(
          ([key, value]) => ['type', 'name'].includes(key) || /boolean|number/.test(typeof value),
        ),
      ),
    );
  function applyExpectedEdits(node) {
    if (Array.isArray(node)) return node.map(applyExpectedEdits);
    if (typeof node !== 'object') return node;
    const { attributes: ownAttributes, ...rest } = node;
    const result = Object.fromEntries(
      Object.entries(rest).map(([key, value]) => [key, applyExpectedEdits(value)]),
    ) as any;
    if (!ownAttributes) return result;
    result.attributes = ownAttributes
      .filter(({ key }) => key !== DESCRIPTION)
      .map(({ key, value }) => {
        if (key !== DEFINITIONS) return { key, value };
        return {
          key,
          value: toAnyValue(
            value.arrayValue
              ? stripTools(fromAnyValue(value))
              : JSON.stringify(stripTools(JSON.parse(value.stringValue))),
          ),
        };
      });
    result.droppedAttributesCount += ownAttributes.length - result.attributes.length;
    return result;
  }

  it.each([
    [
      'traces',
      generateBatch(
        'resourceSpans',
        'scopeSpans',
        'spans',
        generateMessage({ name: text, events: generateFew(generateMessage()), links: generateFew(generateMessage()) }),
      ),
    ],
    ['logs', generateBatch('resourceLogs', 'scopeLogs', 'logRecords', generateMessage({ severityText: text }))],
  ] as const)('for %s', async (signal, requests) => {
    // All runs share one processor, so that the assertions also cover cache hits.
    const instance = createProcessor();
    await fc.assert(
      fc.asyncProperty(requests, async (sent) => {
        const { body, itemCount } = await instance.process(signal, encodeRequest(signal, sent));
        expect(decodeRequest(signal, body)).toEqual(
          decodeRequest(signal, encodeRequest(signal, applyExpectedEdits(sent))),
        );
        expect(itemCount).toBe(decodeRecords(signal, body).length);
        expect((await instance.process(signal, body)).body).toBe(body);
      }),
      SEEDED,
    );
  });
});

describe('content that the policy does not change', () => {
  it('is forwarded as the same buffer', async () => {
    const body = createRequest('traces', [
      createSpan({ a: 1, [DEFINITIONS]: '[ {"name": "a", "type": "function"} ]' }),
    ]);
    expect(await processTraces(body)).toBe(body);
  });

  it('is preserved byte for byte when a sibling changes, including unknown fields and invalid UTF-8', async () => {
    const unknown = Buffer.concat([
      encodeField(777, 'later'),
      encodeTag(778, 0),
      encodeVarint(5, 3),
      encodeTag(779, 5),
      Buffer.alloc(4),
    ]);
    const invalidUtf8 = encodeSpanAttribute('odd', encodeField(1, Buffer.from([0xff, 0xfe])));
    const buildRequest = (tools: string) =>
      Buffer.concat([
        unknown,
        encodeField(
          1,
          unknown,
          encodeField(
            2,
            encodeField(
              2,
              invalidUtf8,
              unknown,
              encodeField(9, encodeField(1, DEFINITIONS), unknown, encodeField(2, encodeValue(tools))),
              invalidUtf8,
            ),
            unknown,
          ),
        ),
      ]);
    expect(await processTraces(buildRequest(TOOLS))).toEqual(buildRequest(STRIPPED));
  });
});

describe('unusual protobuf encodings', () => {
  const key = encodeField(1, DEFINITIONS);
  const value = encodeField(2, encodeValue(TOOLS));
  const attribute = encodeField(9, key, value);
  const encodePadded = (number: number, body: Buffer) =>
    Buffer.concat([encodeTag(number, 2, 2), encodeVarint(body.length, 3), body]);
  const spans = encodeField(2, attribute);
  const resource = encodeField(1, encodeField(1, key, value));

  it.each([
    ['the value before the key', encodeTraces(encodeField(9, value, key))],
    ['a key twice on one span', encodeTraces(attribute, encodeField(5, 'name'), attribute)],
    [
      'padded tags and lengths',
      encodePadded(
        1,
        encodePadded(
          2,
          encodePadded(
            2,
            encodePadded(
              9,
              Buffer.concat([
                encodePadded(1, Buffer.from(DEFINITIONS)),
                encodePadded(2, encodePadded(1, Buffer.from(TOOLS))),
              ]),
            ),
          ),
        ),
      ),
    ],
    ['field 1000', encodeField(1, encodeField(1000, spans))],
    ['a resource after its spans, twice', encodeField(1, encodeField(2, spans), resource, resource)],
    [
      'an unknown field inside the value',
      encodeTraces(encodeSpanAttribute(DEFINITIONS, Buffer.concat([encodeValue(STRIPPED), encodeField(20, TOOLS)]))),
    ],
    [
      'an unknown field inside a structured value',
      encodeTraces(
        encodeSpanAttribute(
          DEFINITIONS,
          encodeField(5, encodeField(1, encodeValue({ type: 'function', name: 'a' })), encodeField(2, TOOLS)),
        ),
      ),
    ],
    [
      'a key twice in a structured tool',
      encodeTraces(
        encodeSpanAttribute(
          DEFINITIONS,
          encodeField(
            5,
            encodeField(
              1,
              encodeField(
                6,
                ...[
                  ['type', 'function'],
                  ['name', 'CANARY_DESC'],
                  ['name', 'a'],
                ].map(([k, v]) => encodeField(1, encodeField(1, k), encodeField(2, encodeValue(v)))),
              ),
            ),
          ),
        ),
      ),
    ],
  ])('are processed: %s', async (_, body) => {
    const result = await processTraces(body);
    expect(result.toString()).not.toMatch(MARKER);
    expect(JSON.stringify(decodeRequest('traces', result))).toMatch(/\\"name\\":\\"a\\"|"stringValue":"a"/);
  });

  it.each([
    ['a second key', encodeTraces(encodeField(9, key, value, encodeField(1, 'other'))), 'a second key'],
    ['a second value', encodeTraces(encodeField(9, key, value, encodeField(2))), 'a second value'],
    [
      'a second member',
      encodeTraces(encodeSpanAttribute(DEFINITIONS, Buffer.concat([encodeValue(TOOLS), encodeValue(1)]))),
      'a second value',
    ],
    [
      'a group',
      encodeTraces(encodeTag(50, 3), encodeTag(1, 0), encodeVarint(1), attribute, encodeTag(50, 4)),
      'is a group',
    ],
    [
      'a tag over 32 bits',
      encodeTraces(encodeVarint((2n ** 32n + 9n) * 8n + 2n), attribute.subarray(1)),
      'more than 32 bits',
    ],
    ['a number sent as a message', encodeTraces(encodeField(6, attribute)), 'wire type 2 instead of 0'],
    ['an attribute sent as a number', encodeTraces(encodeTag(9, 0), encodeVarint(1)), 'wire type 0 instead of 2'],
    ['a length past the end', encodeTraces(attribute).subarray(0, -1), 'longer than the message'],
    ['field 0', Buffer.from([0, 0]), 'number 0'],
    ['an unterminated varint', Buffer.alloc(11, 0x80), 'unterminated varint'],
  ])('are refused: %s', async (_, body, cause) => {
    await expect(processTraces(body)).rejects.toThrow(MalformedError);
    await expect(processTraces(body)).rejects.toThrow(cause);
  });

  it('are matched against overrides when the resource follows its spans', async () => {
    const service = encodeField(1, encodeField(1, encodeField(1, 'service.name'), encodeField(2, encodeValue('lab'))));
    const body = encodeField(1, encodeField(2, spans), service);
    expect(
      await processTraces(body, { overrides: [{ match: { resource: { 'service.name': 'lab' } }, ...KEEP_ALL }] }),
    ).toBe(body);
  });
});

describe('processing of logs and metrics', () => {
  it("treats the entries of a log record's map body as attributes", async () => {
    const body = toAnyValue({
      [DEFINITIONS]: [{ name: 'a', description: 'CANARY_DESC' }],
      [DESCRIPTION]: 'CANARY_DESC',
      text: 'hi',
    });
    const [record] = decodeRecords(
      'logs',
      (await createProcessor().process('logs', createRequest('logs', [{ body }]))).body,
    );
    expect(fromAnyValue(record.body)).toEqual({ [DEFINITIONS]: [{ type: 'function', name: 'a' }], text: 'hi' });
    expect(fromAttributes(record.attributes)).toEqual({ 'toolsieve.violations': ['missing_type'] });
  });

  it('forwards metrics unchanged, and counts their data points', async () => {
    const point = { asInt: '1', attributes: toAttributes({ model: 'm' }) };
    const body = createRequest('metrics', [
      { name: 'a', sum: { dataPoints: [point, point] } },
      { name: 'b', histogram: { dataPoints: [{ bucketCounts: [1, 2] }] } },
    ]);
    const processed = await createProcessor().process('metrics', body);
    expect(processed.body).toBe(body);
    expect(processed.itemCount).toBe(3);
  });

  it('hashes a definition on a data point, so that its series remain distinct', async () => {
    const dataPoints = ['CANARY_1', 'CANARY_2'].map((text) => ({ attributes: toAttributes({ [DESCRIPTION]: text }) }));
    const { body } = await createProcessor().process(
      'metrics',
      createRequest('metrics', [{ name: 'a', gauge: { dataPoints } }]),
    );
    const labels = decodeRecords('metrics', body)[0].gauge.dataPoints.map(
      (point) => fromAttributes(point.attributes)[DESCRIPTION],
    );
    expect(new Set(labels).size).toBe(2);
    expect(labels.join()).toMatch(/^[0-9a-f]{64},[0-9a-f]{64}$/);
  });
});

const concatCopies = (count: number, item: Buffer) => Buffer.concat(Array(count).fill(item));
const createMaskPolicy = (rule: object) => ({ redact: [{ name: 'r', action: 'mask', ...rule }] });

it.each([
  ['a long batch', {}, createRequest('traces', Array(12).fill(createSpan({ big: 'x'.repeat(1 << 20) })))],
  ['one span with many attributes', {}, encodeTraces(concatCopies(100_000, encodeSpanAttribute('k', encodeValue(1))))],
  ['one span with many events', {}, encodeTraces(concatCopies(100_000, encodeField(11)))],
  ['many resources without records', {}, concatCopies(100_000, encodeField(1))],
  [
    'one value with many members',
    createMaskPolicy({ keys: ['*a'] }),
    createRequest('traces', [createSpan({ k: `[${'1,'.repeat(200_000)}1]` })]),
  ],
  [
    'one text with many matches',
    createMaskPolicy({ detect: ['email'] }),
    createRequest('traces', [createSpan({ k: 'a@example.com '.repeat(60_000) })]),
  ],
])('yields to the event loop while processing %s', async (_, policy, body) => {
  let callbackCount = 0;
  const timer = setImmediate(() => callbackCount++);
  await processTraces(body, policy);
  clearImmediate(timer);
  expect(callbackCount).toBe(1);
});
