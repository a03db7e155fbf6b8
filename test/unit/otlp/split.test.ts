import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { splitRequest } from '../../../src/otlp/protobuf/split.js';
import { type Signal, SIGNAL_NAMES } from '../../../src/otlp/signals.js';
import { decodeRequest, createRequest, createSpan } from '../../support/otlp.js';

const encodeVarint = (n: number) => (n < 128 ? [n] : [(n % 128) + 128, ...encodeVarint(Math.floor(n / 128))]);
const encodeField = (number: number, ...content: (Buffer | string)[]) => {
  const value = Buffer.concat(content.map((chunk) => Buffer.from(chunk)));
  return Buffer.concat([Buffer.from([...encodeVarint(number * 8 + 2), ...encodeVarint(value.length)]), value]);
};
const encodeAttribute = (number: number, key: string) => encodeField(number, encodeField(1, key));

const generateText = (maxLength: number) => fc.string({ maxLength, size: 'max' });
const generateArray = <T>(item: fc.Arbitrary<T>, maxLength = 4) => fc.array(item, { maxLength });
const generateFields = (number: number, contents) =>
  contents.map((list) => list.map((content) => encodeField(number, content)));
/** Returns an arbitrary for a message that contains the fields of `lists` in any order. */
const generateMessage = (...lists: fc.Arbitrary<Buffer[]>[]) =>
  fc
    .tuple(...lists)
    .map((all) => all.flat())
    .chain((fields) => fc.shuffledSubarray(fields, { minLength: fields.length }))
    .map((fields) => Buffer.concat(fields));
const generateLabel = (number: number) => generateFields(number, generateArray(generateText(8), 1));

const DATA_KINDS = ['gauge', 'sum', 'histogram', 'exponentialHistogram', 'summary'];
const metric = fc.constantFrom([5, 7], [7, 7], [9, 9], [10, 1], [11, 7]).chain(([kind, attributesField]) => {
  const point = generateText(150).map((key) => encodeAttribute(attributesField, key));
  const data = generateMessage(generateFields(1, generateArray(point, 8)), fc.constant([Buffer.from([0x10, 2])]));
  return generateMessage(generateLabel(1), generateLabel(3), generateFields(kind, generateArray(data, 1)));
});
const RECORDS = {
  traces: generateText(300).map((name) => encodeField(5, name)),
  logs: generateText(300).map((name) => encodeField(12, name)),
  metrics: metric,
};

function generateRequest(signal: Signal) {
  const scope = generateMessage(
    generateFields(1, generateArray(generateMessage(generateLabel(1)), 2)),
    generateFields(2, generateArray(RECORDS[signal], 6)),
    generateLabel(3),
    generateLabel(77),
  );
  const resourceAttribute = generateText(10).map((key) => encodeAttribute(1, key));
  const resource = generateMessage(
    generateFields(1, generateArray(resourceAttribute, 2)),
    generateFields(2, generateArray(scope, 2)),
    generateFields(1000, generateArray(scope, 1)),
    generateLabel(3),
  );
  return generateMessage(generateFields(1, generateArray(resource)));
}

/** Returns each record or data point with its resource, scope and metric, as the Collector decodes them. */
function flattenRecords(signal: Signal, body: Buffer) {
  const extractList = (object, pattern: RegExp) => {
    const key = Object.keys(object).find((name) => pattern.test(name));
    const { [key!]: list = [], ...rest } = object;
    return [list, rest];
  };
  return extractList(decodeRequest(signal, body), /^resource/)[0].flatMap((outer) => {
    const [deprecated, current] = extractList(outer, /^deprecated/);
    const [scopes, resource] = extractList(current, /^scope./);
    return (scopes.length > 0 ? scopes : deprecated).flatMap((inner) => {
      const [records, scope] = extractList(inner, /^(spans|logRecords|metrics)$/);
      if (signal !== 'metrics') return records.map((record) => ({ resource, scope, record }));
      return records.flatMap((fullMetric) => {
        const kind = DATA_KINDS.find((name) => name in fullMetric);
        const [points, data] = extractList(fullMetric[kind!] ?? {}, /^dataPoints$/);
        return points.map((record) => ({ resource, scope, metric: { ...fullMetric, [kind!]: data }, record }));
      });
    });
  });
}

describe.each(SIGNAL_NAMES)('%s', (signal) => {
  test('parts are within the limit and contain every record once, in order, with its context', () => {
    let splitCount = 0;
    const property = fc.property(generateRequest(signal), fc.integer({ min: 200, max: 1500 }), (body, maxBytes) => {
      const parts = [...splitRequest(signal, body, maxBytes)];
      const expected = flattenRecords(signal, body);
      if (parts.length === 0) return void expect(body.length <= maxBytes || expected.length <= 1).toBe(true);
      splitCount += Number(parts.length > 1);
      expect(parts.flatMap((part) => flattenRecords(signal, part.body))).toEqual(expected);
      for (const part of parts) {
        expect(part.items).toBe(flattenRecords(signal, part.body).length);
        if (part.items !== 1) expect(part.body.length).toBeLessThanOrEqual(maxBytes);
      }
    });
    fc.assert(property, { seed: 5, numRuns: 300 });
    expect(splitCount).toBeGreaterThan(60);
  });
});

const createSpans = (count: number, size: number) =>
  Array.from({ length: count }, () => createSpan({}, { name: 'x'.repeat(size) }));

test('fills each part, and puts an oversized record in a part of its own', () => {
  const body = createRequest('traces', [...createSpans(10, 1000), ...createSpans(1, 9000), ...createSpans(2, 1000)]);
  expect([...splitRequest('traces', body, 5000)].map(({ items }) => items)).toEqual([4, 4, 2, 1, 2]);
});

test('yields no parts for a single record', () => {
  expect([...splitRequest('traces', createRequest('traces', createSpans(1, 9000)), 100)]).toEqual([]);
});

test('copies unknown fields to every part', () => {
  const scope = encodeField(
    2,
    encodeField(2, encodeField(5, 'a'.repeat(300))),
    encodeField(90, 'in scope'),
    encodeField(2, encodeField(5, 'b'.repeat(300))),
  );
  const body = Buffer.concat([encodeField(1, scope, encodeField(91, 'in resource')), encodeField(92, 'in request')]);
  const parts = [...splitRequest('traces', body, 400)];
  expect(parts).toHaveLength(2);
  for (const part of parts)
    for (const marker of ['in scope', 'in resource', 'in request']) expect(part.body.includes(marker)).toBe(true);
});

test('does not split a metric that has two data fields', () => {
  const points = [
    encodeField(1, encodeAttribute(7, 'a'.repeat(300))),
    encodeField(1, encodeAttribute(7, 'b'.repeat(300))),
  ];
  const ambiguous = encodeField(2, encodeField(5, ...points), encodeField(7, ...points));
  const parts = [...splitRequest('metrics', encodeField(1, encodeField(2, ambiguous, ambiguous)), 400)];
  expect(parts.map(({ body }) => body)).toEqual([1, 2].map(() => encodeField(1, encodeField(2, ambiguous))));
});

test('does not repeat a very large resource for each small record', () => {
  const body = createRequest('traces', createSpans(5000, 1), { resource: { big: 'x'.repeat(100_000) } });
  const parts = [...splitRequest('traces', body, 50_000)];
  expect(parts.reduce((sum, { items }) => sum + items, 0)).toBe(5000);
  expect(parts.reduce((sum, part) => sum + part.body.length, 0)).toBeLessThan(body.length * 20);
});
