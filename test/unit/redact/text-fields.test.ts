// Tests the redaction of OTLP strings that are neither attribute values nor log bodies.
import { describe, expect, it } from 'vitest';
import { getMessageSchema, type MessageSchema } from '../../../src/otlp/protobuf/schema.js';
import { SIGNAL_NAMES, SIGNALS } from '../../../src/otlp/signals.js';
import { EXEMPT_TEXT_FIELDS } from '../../../src/processor/layout.js';
import { decodeRequest, encodeRequest, decodeRecords, createRequest, createSpan } from '../../support/otlp.js';
import { createProcessor, loadBuiltInPolicy, createRulePolicy } from '../../support/processing.js';

const ADDRESS = 'jane@example.com';

/** For each string field reachable from `message` in otlp.proto, yields a message with ADDRESS in only that field. */
function* generateMessages(message: MessageSchema, ancestors: string[] = []): Generator<[string, object]> {
  for (const field of message.fields) {
    const wrapInField = (value: unknown) => ({ [field.name]: field.repeated ? [value] : value });
    if (field.type === 'string') yield [`${message.name}.${field.name}`, wrapInField(`to ${ADDRESS}`)];
    if (!field.message || ancestors.includes(field.message.name)) continue;
    for (const [path, inner] of generateMessages(field.message, [...ancestors, message.name]))
      yield [path, wrapInField(inner)];
  }
}

it.each(SIGNAL_NAMES)('a detector searches every string of %s that is not listed as exempt', async (signal) => {
  const instance = createProcessor(createRulePolicy({ detect: ['email'] }));
  const unsearched = new Set<string>();
  for (const [path, message] of generateMessages(getMessageSchema(SIGNALS[signal].requestType))) {
    const { body } = await instance.process(signal, encodeRequest(signal, message));
    expect(JSON.stringify(decodeRequest(signal, body))).toMatch(/"to \S+"/);
    if (body.includes(ADDRESS)) unsearched.add(path in EXEMPT_TEXT_FIELDS ? path : path.split('.')[0]);
  }
  expect([...unsearched].sort()).toEqual(Object.keys(EXEMPT_TEXT_FIELDS).sort());
});

const createMetrics = (metric: object, scope = {}) =>
  encodeRequest('metrics', { resourceMetrics: [{ scopeMetrics: [{ scope, metrics: [metric] }] }] });

it("hashes a match in a metric's name, so that series stay distinct, and masks one in its description", async () => {
  const sent = createMetrics({ name: `logins/${ADDRESS}`, description: `Logins, owned by ${ADDRESS}` });
  const { body, sources } = await createProcessor(loadBuiltInPolicy('strict')).process('metrics', sent);
  expect(decodeRecords('metrics', body)).toEqual([
    { name: expect.stringMatching(/^logins\/[\da-f]{64}$/), description: 'Logins, owned by ****' },
  ]);
  expect([...sources[0].redactions.get('secrets')!.keys.keys()]).toEqual(['(metric.name)', '(metric.description)']);
});

it('preserves a field that except_keys names, and masks the same text in another field', async () => {
  const instance = createProcessor(createRulePolicy({ detect: ['email'], except_keys: ['(metric.description)'] }));
  const sent = createMetrics({ name: 'm', description: ADDRESS, unit: ADDRESS });
  for (let round = 0; round < 2; round++)
    expect(decodeRecords('metrics', (await instance.process('metrics', sent)).body)).toEqual([
      { name: 'm', description: ADDRESS, unit: '****' },
    ]);
});

it('masks a field under a matching resource after the same text was preserved under another', async () => {
  const instance = createProcessor(
    createRulePolicy({ detect: ['email'], match: { resource: { 'service.name': 'billing' } } }),
  );
  const processFor = async (service: string) =>
    decodeRecords(
      'logs',
      (await instance.process('logs', createRequest('logs', [{ severityText: ADDRESS }], { service }))).body,
    );
  expect(await processFor('shop')).toEqual([{ severityText: ADDRESS }]);
  expect(await processFor('billing')).toEqual([{ severityText: '****' }]);
});

describe.each(['pii', 'strict'])('%s preserves', (name) => {
  it('ordinary scopes and metrics', async () => {
    const sent = createMetrics(
      { name: 'gen_ai.client.token.usage', description: 'Number of input and output tokens used.', unit: '{token}' },
      { name: 'Microsoft.AspNetCore.Authorization', version: '10.0.1.4' },
    );
    expect((await createProcessor(loadBuiltInPolicy(name)).process('metrics', sent)).body).toBe(sent);
  });

  it.each([
    'ot=th:fd70a4;rv:9b8233f7e3a151',
    'dd=s:1;p:00f067aa0ba902b7;t.dm:-0;t.tid:65a1b2c300000000',
    '190@nr=0-0-709288-8599547-f85f42fd82a4cf1d-164d3b4b0d09cb05-1-0.789-1563574856827',
  ])('the trace state %s', async (traceState) => {
    const sent = createRequest('traces', [createSpan({}, { traceState })]);
    expect((await createProcessor(loadBuiltInPolicy(name)).process('traces', sent)).body).toBe(sent);
  });
});

it.each([
  ['drop', [], ''],
  ['mask', [], '****'],
  ['drop', ['(status)'], 'Jane Roe not found'],
])('an allow-list with %s and %j changes a status message to "%s"', async (action, exceptions, expected) => {
  const policy = createRulePolicy({ except_keys: ['service.name', ...exceptions], action });
  const sent = createSpan({}, { name: 'GET /patients', status: { code: 2, message: 'Jane Roe not found' } });
  const [result] = decodeRecords(
    'traces',
    (await createProcessor(policy).process('traces', createRequest('traces', [sent]))).body,
  );
  expect([result.name, result.status.code, result.status.message ?? '']).toEqual(['GET /patients', 2, expected]);
});
