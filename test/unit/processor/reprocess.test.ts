// A stored batch is processed again when the policy has changed.
import { createHmac } from 'node:crypto';
import { expect, test } from 'vitest';
import { createCatalogRequest } from '../../../src/catalog/catalog-record.js';
import { createToolSpan, createInvalidTool } from '../../support/agent.js';
import {
  createRequest,
  createSpan,
  createTool,
  decodeRecords,
  fromAttributes,
  toAttributes,
} from '../../support/otlp.js';
import { createProcessor, HASH_KEY, loadBuiltInPolicy } from '../../support/processing.js';

const computeHmac = (text: string) => createHmac('sha256', HASH_KEY).update(text).digest('hex');
const createHashRule = (selectors: object, name = 'hashed') => ({ name, action: 'hash', ...selectors });

/** Processes `body` under the first of `policies`, and then again under each of the others. Returns the last body. */
async function applyInSequence(signal, body: Buffer, [first, ...others]: object[], isRecorded = true) {
  let processor = createProcessor(first);
  let result = await processor.process(signal, body);
  for (const policy of others) {
    const provenance = isRecorded ? JSON.parse(JSON.stringify(processor.getProvenance(result, 'a'))) : undefined;
    processor = createProcessor(policy, { isForStoredBatches: true });
    result = await processor.reprocess({ signal, body: result.body, headers: {}, provenance }, 'a');
  }
  return result.body;
}

async function redactInSequence(attributes: object, ruleLists: object[][], isRecorded = true) {
  const request = createRequest('traces', [createSpan(attributes)]);
  const policies = ruleLists.map((redact) => ({ redact }));
  const [span] = decodeRecords('traces', await applyInSequence('traces', request, policies, isRecorded));
  return fromAttributes(span.attributes);
}

test.each([true, false])(
  'a value is hashed once when its rule changes (provenance recorded: %s)',
  async (isRecorded) => {
    const ruleLists = [['a'], ['a', 'b'], ['a', 'b', 'c']].map((keys) => [createHashRule({ keys }, keys.join('_'))]);
    const attributes = await redactInSequence({ a: 'one', b: 'two', c: 'three' }, ruleLists, isRecorded);
    expect(attributes).toEqual({ a: computeHmac('one'), b: computeHmac('two'), c: computeHmac('three') });
  },
);

test("a client's value that looks like a digest is still hashed", async () => {
  const token = 'ab'.repeat(32);
  const ruleLists = [[createHashRule({ keys: ['a'] })], [createHashRule({ keys: ['a', 'token'] })]];
  expect(await redactInSequence({ a: 'one', token }, ruleLists)).toEqual({
    a: computeHmac('one'),
    token: computeHmac(token),
  });
});

test.each([true, false])('a pattern does not match inside a digest (provenance recorded: %s)', async (isRecorded) => {
  const ruleLists = [['a'], ['a', 'b']].map((keys) => [createHashRule({ keys, pattern: '\\d\\d' })]);
  const attributes = await redactInSequence({ a: 'id 42 43', b: 'id 44' }, ruleLists, isRecorded);
  expect(attributes).toEqual({ a: `id ${computeHmac('42')} ${computeHmac('43')}`, b: `id ${computeHmac('44')}` });
});

test('a digest that a later rule has shortened is not hashed again', async () => {
  const rules = [createHashRule({ keys: ['a'] }), { name: 'short', keys: ['a'], action: 'truncate', max_chars: 16 }];
  expect(await redactInSequence({ a: 'one' }, [rules, rules])).toEqual({ a: computeHmac('one').slice(0, 16) });
});

test('a catalog record passes a new rule for the attribute that its tools came from', async () => {
  const earlier = createProcessor({ catalog: {} });
  const span = createSpan({ 'llm.tools.0.tool.json_schema': JSON.stringify(createTool('a')) });
  const [toolSet] = (await earlier.process('traces', createRequest('traces', [span]))).toolSets.values();
  const stored = {
    ...(await createCatalogRequest(toolSet, [], 0, earlier, 'a')),
    signal: 'logs' as const,
    headers: {},
  };
  const redact = [{ name: 'r', keys: ['llm.tools.*'], pattern: 'CANARY_DESC', action: 'mask' }];
  const { body } = await createProcessor({ catalog: {}, redact }, { isForStoredBatches: true }).reprocess(stored, 'a');
  expect([stored.body, body].map((bytes) => bytes.includes('CANARY_DESC'))).toEqual([true, false]);
  expect(body.includes('canary_prop')).toBe(true);
});

test.each([{ mode: 'report' }, { except_exporters: ['a'] }])('a rule that had %j is applied', async (relaxation) => {
  const rule = { name: 'r', keys: ['a'], action: 'mask' };
  const relaxed = createProcessor({ redact: [{ ...rule, ...relaxation }] });
  const result = await relaxed.process('traces', createRequest('traces', [createSpan({ a: 'one' })]), undefined, 'a');
  const stored = {
    signal: 'traces' as const,
    body: result.body,
    headers: {},
    provenance: relaxed.getProvenance(result, 'a'),
  };
  const { body } = await createProcessor({ redact: [rule] }).reprocess(stored, 'a');
  expect([result.body.includes('one'), body.includes('one')]).toEqual([true, false]);
});

test('a series has the same labels as its live data points after a change from pii to strict', async () => {
  const dataPoints = [{ attributes: toAttributes({ user: 'ann@corp.example', password: 'hunter2' }) }];
  const request = createRequest('metrics', [{ name: 'calls', gauge: { dataPoints } }]);
  const [pii, strict] = ['pii', 'strict'].map(loadBuiltInPolicy);
  const live = await applyInSequence('metrics', request, [strict]);
  expect(live.includes(computeHmac('ann@corp.example'))).toBe(true);
  expect(await applyInSequence('metrics', request, [pii, strict])).toEqual(live);
});

test.each(['default', 'report-only', 'pii'])('strict after %s equals strict alone', async (name) => {
  const spans = [createToolSpan([createInvalidTool('a')], { 'gen_ai.prompt': 'Write to ann@corp.example' })];
  const request = createRequest('traces', spans);
  const [earlier, strict] = [name, 'strict'].map(loadBuiltInPolicy);
  const getSpans = async (policies) => decodeRecords('traces', await applyInSequence('traces', request, policies));
  expect(await getSpans([earlier, strict])).toEqual(await getSpans([strict]));
});

test('a mask rule searches text that looks like a digest, if the file records no provenance', async () => {
  const ruleLists = [[], [{ name: 'keys', pattern: '[0-9a-f]{32}', action: 'mask' }]];
  expect(await redactInSequence({ a: `key ${'ab'.repeat(32)}` }, ruleLists, false)).toEqual({ a: 'key ********' });
});

test('a value that one batch preserves as a possible digest is hashed in a batch that records its digests', async () => {
  const token = 'ab'.repeat(32);
  const processor = createProcessor({ redact: [createHashRule({ pattern: '[a-f]+' })] }, { isForStoredBatches: true });
  const stored = { signal: 'traces' as const, body: createRequest('traces', [createSpan({ token })]), headers: {} };
  const results = [];
  for (const provenance of [undefined, { policy: 'earlier', exporter: 'a', digests: [] }])
    results.push(await processor.reprocess({ ...stored, provenance }, 'a'));
  expect(results.map(({ body }) => body.includes(token))).toEqual([true, false]);
});
