// Policy exceptions that apply only to some exporters.
import { expect, test } from 'vitest';
import { compilePolicy } from '../../../src/policy/policy.js';
import { createInvalidTool, createToolSpan } from '../../support/agent.js';
import { MARKER, createRequest } from '../../support/otlp.js';
import { KEEP_ALL, createProcessor } from '../../support/processing.js';

const batch = createRequest(
  'traces',
  [createToolSpan([createInvalidTool('refund')], { prompt: 'PROMPT', user: 'USER' })],
  {
    service: 'ann@example.com',
  },
);
const createKeepOverride = (exporter: string) => ({ match: { exporter }, ...KEEP_ALL });
const createDropRule = (key: string, ...except_exporters: string[]) => ({
  name: key,
  keys: [key],
  except_exporters,
  action: 'drop',
});
const findMarkers = ({ body }) => [MARKER, /PROMPT/, /USER/].map((marker) => marker.test(body.toString()));

test('exceptions apply only to the named exporters, in any exporter order', async () => {
  const instance = createProcessor({
    overrides: [createKeepOverride('phoenix')],
    redact: [createDropRule('prompt', 'phoenix'), createDropRule('user', 'crm')],
  });
  const expected = {
    phoenix: [true, true, false],
    apm: [false, false, false],
    crm: [false, false, true],
    Phoenix: [false, false, false],
  };
  for (const names of [Object.keys(expected), Object.keys(expected).reverse()]) {
    const { results } = await instance.processForAll('traces', batch, names);
    expect(Object.fromEntries(results.map((result, index) => [names[index], findMarkers(result)]))).toEqual(expected);
  }
});

test('exporters with the same exceptions share one pass', async () => {
  const instance = createProcessor({
    overrides: [createKeepOverride('a'), createKeepOverride('b')],
    redact: [createDropRule('prompt', 'a', 'b', 'c')],
  });
  const { results } = await instance.processForAll('traces', batch, ['a', 'b', 'c', 'd', 'e']);
  expect(results.map((result) => results.indexOf(result))).toEqual([0, 0, 2, 3, 3]);
});

test('equal exporter overrides before and after a shared override have different results', async () => {
  const instance = createProcessor({
    overrides: [
      createKeepOverride('a'),
      { match: { tool: '*' }, tools: { description: 'strip', parameters: 'strip' } },
      createKeepOverride('b'),
    ],
  });
  const { results } = await instance.processForAll('traces', batch, ['a', 'b']);
  expect(results.map((result) => findMarkers(result)[0])).toEqual([false, true]);
});

test('merged stats count each value once, and labels are redacted by every rule', async () => {
  const mail = { name: 'mail', detect: ['email'], except_exporters: ['a', 'b'], action: 'label' };
  const instance = createProcessor({
    overrides: [createKeepOverride('a')],
    redact: [createDropRule('prompt', 'a'), createDropRule('user', 'b'), mail],
  });
  const { results, merged } = await instance.processForAll('traces', batch, ['a', 'b']);
  expect(results.map(({ body }) => body.includes('ann@example.com'))).toEqual([true, true]);
  expect(merged.sources).toMatchObject([{ service: '<email>', definitions: { invalid: 1 } }]);
  const [{ violations, redactions, strippedBytes }] = merged.sources;
  expect([...violations]).toEqual([['invalid_parameters', 1]]);
  expect([...redactions].map(([rule, { values }]) => [rule, values]).sort()).toEqual([
    ['prompt', 1],
    ['user', 1],
  ]);
  expect(strippedBytes).toEqual((await createProcessor().process('traces', batch)).sources[0].strippedBytes);
});

test.each([
  [{ description: 'keep' }, { description: { max_chars: 9 } }],
  [{ parameters: 'keep' }, { parameters: 'strip' }],
  [{ other_fields: 'keep' }, { other_fields: ['title'] }],
  [{ other_fields: ['title', 'icon'] }, { other_fields: ['title'] }],
  [{ mode: 'report' }, { mode: 'enforce' }],
] as any[])('rejects tightening %j to %j for one exporter, which a misspelt name would disable', (relaxed, strict) => {
  const createApmOverride = (tools) => ({ match: { exporter: 'apm' }, tools });
  expect(() => compilePolicy({ tools: relaxed, overrides: [createApmOverride(strict)] })).toThrow(/may only relax/);
  expect(() =>
    compilePolicy({ overrides: [{ match: { resource: { a: 'b' } }, tools: relaxed }, createApmOverride(strict)] }),
  ).toThrow(/earlier override/);
  expect(() => compilePolicy({ overrides: [createApmOverride(relaxed), createApmOverride(strict)] })).toThrow(
    /earlier override/,
  );
  expect(compilePolicy({ tools: strict, overrides: [createApmOverride(relaxed)] }).summary).toContain(
    'relaxed for apm',
  );
});

test('the policy summary lists enforcing and reporting rules separately', () => {
  const redact: any = [createDropRule('a'), { ...createDropRule('b'), mode: 'report' }, createDropRule('c')];
  expect(compilePolicy({ redact }).summary).toMatch(/; enforces a, c; only reports b$/);
});
