// Values that cannot be processed, because a heuristic throws or a limit is exceeded.
import { describe, expect, it, vi } from 'vitest';
import { MalformedError } from '../../../src/otlp/outcome.js';
import {
  toAttributes,
  DEFINITIONS,
  fromAttributes,
  decodeRecords,
  createRequest,
  createSpan,
  createTool,
} from '../../support/otlp.js';
import { createProcessor, loadBuiltInPolicy, createRulePolicy, processSpan } from '../../support/processing.js';

const { throwOn } = vi.hoisted(() => ({
  throwOn:
    (trigger: string, original) =>
    (...parameters) => {
      const [first] = parameters;
      const text = String(first.getSource?.() ?? (Array.isArray(first) ? first[0].name : first));
      if (text.includes(trigger)) throw new TypeError(`cannot read\n    at ${text}`);
      return original(...parameters);
    },
}));

vi.mock('../../../src/redact/detectors/personal/email.js', async (importOriginal) => {
  const { email } = await importOriginal<any>();
  return { email: { ...email, find: throwOn('FAIL_DETECTOR', email.find) } };
});
vi.mock('../../../src/tools/schema-shape.js', async (importOriginal) => {
  const original = await importOriginal<any>();
  return { ...original, unwrapSchema: throwOn('FAIL_FINDER', original.unwrapSchema) };
});
vi.mock('../../../src/conventions/tool-attributes.js', async (importOriginal) => {
  const original = await importOriginal<any>();
  return { ...original, getAttributeTarget: throwOn('FAIL_KEY', original.getAttributeTarget) };
});
vi.mock('../../../src/tools/identity.js', async (importOriginal) => {
  const original = await importOriginal<any>();
  return { ...original, hashToolSet: throwOn('FAIL_HASH', original.hashToolSet) };
});

const EMAILS = createRulePolicy({ detect: ['email'] });
const getCounts = (report) => Object.fromEntries([...report.unprocessed].map(([reason, { count }]) => [reason, count]));

describe('an exception', () => {
  it.each([
    ['a detector', { note: 'FAIL_DETECTOR' }],
    ['the search for tools', { state: { name: 'x', parameters: { FAIL_FINDER: 1 } } }],
    ['the classification of a key', { FAIL_KEY: 'value' }],
  ])('in %s removes only that value', async (_, failing) => {
    const sent = [
      createSpan({ before: 'a@example.com', ...failing, after: 'b@example.com' }),
      createSpan({ other: 'KEEP' }),
    ];
    const { body, sources } = await createProcessor(EMAILS).process('traces', createRequest('traces', sent));
    const [first, second] = decodeRecords('traces', body);
    expect(fromAttributes(first.attributes)).toEqual({ before: '****', after: '****' });
    expect(first.droppedAttributesCount).toBe(1);
    expect(fromAttributes(second.attributes)).toEqual({ other: 'KEEP' });
    expect(getCounts(sources[0])).toEqual({ error: 1 });
    const { stack } = sources[0].unprocessed.get('error')!;
    expect(stack).toMatch(/^TypeError\n +at /);
    expect(stack).not.toContain('FAIL_');
  });

  it('empties a string field, removes a body, and masks the name of the service in reports', async () => {
    const sent = [{ severityText: 'FAIL_DETECTOR', body: { stringValue: 'FAIL_DETECTOR' }, severityNumber: 9 }];
    const origin = { service: 'FAIL_DETECTOR', library: 'FAIL_DETECTOR' };
    const { body, sources } = await createProcessor(EMAILS).process('logs', createRequest('logs', sent, origin));
    expect(body.toString()).not.toContain('FAIL_');
    expect(decodeRecords('logs', body)).toMatchObject([{ severityNumber: 9 }]);
    expect(sources).toMatchObject([
      { service: '****', library: '' },
      { service: '****', library: '****' },
    ]);
    expect(sources.map(getCounts)).toEqual([{ error: 1 }, { error: 3 }]);
  });

  it("hashes a data point's attribute, so that series stay distinct", async () => {
    const dataPoints = [1, 2].map((index) => ({ attributes: toAttributes({ user: `FAIL_DETECTOR ${index}` }) }));
    const { body } = await createProcessor(EMAILS).process(
      'metrics',
      createRequest('metrics', [{ gauge: { dataPoints } }]),
    );
    const labels = decodeRecords('metrics', body)[0].gauge.dataPoints.map(
      (point) => fromAttributes(point.attributes).user,
    );
    expect(labels.join()).toMatch(/^([\da-f]{64}),(?!\1)[\da-f]{64}$/);
  });

  it("hashes a metric's name, so that series stay distinct", async () => {
    const { body } = await createProcessor(EMAILS).process(
      'metrics',
      createRequest('metrics', [{ name: 'FAIL_DETECTOR' }]),
    );
    expect(decodeRecords('metrics', body)[0].name).toMatch(/^[\da-f]{64}$/);
  });

  it('in the hash computation omits only the hash attribute', async () => {
    const result = await processSpan({ [DEFINITIONS]: [createTool('FAIL_HASH')] }, { catalog: {} });
    expect(result.attributes).toEqual({ [DEFINITIONS]: [{ type: 'function', name: 'FAIL_HASH' }] });
    expect(getCounts(result.report)).toEqual({ error: 1 });
  });

  it('is counted, and changes nothing, under a policy that only reports', async () => {
    const { untouched, report } = await processSpan({ note: 'FAIL_DETECTOR' }, loadBuiltInPolicy('report-only'));
    expect([untouched, getCounts(report)]).toEqual([true, { error: 1 }]);
  });

  it('about invalid protobuf inside a value still refuses the request', async () => {
    const sent = createRequest('traces', [createSpan({ state: { key: 'value' } })]);
    sent[sent.indexOf('value') - 1] = 0x7f;
    await expect(createProcessor(EMAILS).process('traces', sent)).rejects.toThrow(MalformedError);
  });
});

describe('a value that is masked at a limit', () => {
  const wrapInLists = (text: string) => `${'['.repeat(250)}${text}${']'.repeat(250)}`;
  const deepList = wrapInLists('{"description":"a@example.com"}');

  it.each([
    ['nested in stripping', { state: deepList }, {}, 'depth_limit'],
    ['nested under two rules', { note: wrapInLists('"a@example.com"') }, loadBuiltInPolicy('pii'), 'depth_limit'],
    ['nested among servers', { mcp_servers: deepList }, {}, 'depth_limit'],
    [
      'nested in a preserved field',
      { 'llm.openai.tools': `[{"name":"x","meta":${deepList}}]` },
      { tools: { other_fields: 'keep' } },
      'depth_limit',
    ],
    ['encoded 20 times', { url: `a%${'25'.repeat(20)}40example.com` }, EMAILS, 'depth_limit'],
    [
      'reread by a pattern',
      { note: 'secret '.repeat(10_000) },
      createRulePolicy({ pattern: 'secret(.*END)?' }),
      'work_limit',
    ],
    ['too large', { mcp_servers: JSON.stringify([{ url: 'x'.repeat(9 << 20) }]) }, {}, 'size_limit'],
  ])('is counted once if it is %s', async (_, sent, policy, reason) => {
    const { report, untouched } = await processSpan(sent, policy);
    expect([untouched, getCounts(report)]).toEqual([false, { [reason]: 1 }]);
    expect(report.unprocessed.get(reason)!.attribute).toBe(Object.keys(sent)[0]);
  });

  it('is not counted in report mode, which masks nothing', async () => {
    const { report, untouched } = await processSpan({ state: deepList }, loadBuiltInPolicy('report-only'));
    expect([untouched, getCounts(report)]).toEqual([true, {}]);
  });
});
