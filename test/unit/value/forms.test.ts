// A value has the same result whether it is an OTLP structure, JSON text or a repr.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { compileGlob } from '../../../src/policy/match.js';
import { PathState } from '../../../src/value/path.js';
import { toPlain } from '../../../src/value/to-json.js';
import { WireValue } from '../../../src/value/wire-value.js';
import { flatTool, toPythonRepr, SEEDED, serializer, text } from '../../support/arbitraries.js';
import { toAnyValue, fromAnyValue, decodeRecords, createRequest, createTool } from '../../support/otlp.js';
import { createProcessor, createRulePolicy, processSpan } from '../../support/processing.js';
import { encodeValue } from '../../support/raw-wire.js';

const json = JSON.stringify;
const parseData = (source: string) => toPlain(new WireValue(encodeValue(source)).getChild(0)!);

const key = fc.constantFrom('db', 'password', 'id', 'tools', 'note', 'content', 'a.b', 'ada@example.com', 'é"');
const scalar = fc.oneof(
  text,
  fc.constantFrom('to ada@example.com', 'ORD-12', 4111111111111111, 12, 1.5, true, null, '{"password":"x"}'),
);
const { map } = fc.letrec((tie) => ({
  map: fc.dictionary(key, tie('value'), { maxKeys: 4, noNullPrototype: true }),
  value: fc.oneof({ maxDepth: 3 }, scalar, flatTool, tie('map'), fc.array(tie('value'), { maxLength: 3 })),
}));

const SELECTORS = [
  {},
  { keys: ['k'] },
  { keys: ['*password', 'k.db.*'] },
  { except_keys: ['*.id', 'k.db'] },
  { keys: ['k'], except_keys: ['*.note'] },
  { preset: 'genai_content' },
];
const FINDERS = [{}, { detect: ['email', 'credit_card'] }, { pattern: 'ORD-\\d+|12' }, { pattern: 'password\\W+\\w+' }];
const ACTIONS = [{ action: 'mask' }, { action: 'drop' }, { action: 'hash' }, { action: 'truncate', max_chars: 9 }];

describe('the same value as a map and as JSON text', () => {
  const rules = SELECTORS.flatMap((selector) =>
    FINDERS.flatMap((finder) => ACTIONS.map((action) => createRulePolicy({ ...selector, ...finder, ...action }))),
  );
  const toolSettings = [
    { description: { max_chars: 5 }, other_fields: 'keep' },
    { parameters: 'keep', max_bytes: 150 },
  ].map((tools) => ({ tools }));

  it.each([{}, ...toolSettings, ...rules].map((policy) => [json(policy), policy] as const))(
    'has the same result under %s',
    async (_, policy) => {
      const instance = createProcessor(policy);
      const processValue = async (value: unknown) => {
        const { body } = await instance.process(
          'logs',
          createRequest('logs', [{ attributes: [{ key: 'k', value: toAnyValue(value) }] }]),
        );
        const attribute = decodeRecords('logs', body)[0].attributes?.find(({ key }) => key === 'k');
        return attribute && fromAnyValue(attribute.value);
      };
      await fc.assert(
        fc.asyncProperty(map, async (value) => {
          const asText = await processValue(json(value));
          // The text is parsed, so that both sides use the last of two keys that are equal after masking.
          expect(asText?.[0] === '{' ? JSON.parse(asText) : asText).toEqual(await processValue(value));
        }),
        { ...SEEDED, numRuns: 40 },
      );
    },
  );
});

it('parses JSON and reprs into the data that they represent', () => {
  fc.assert(
    fc.property(map, fc.oneof(serializer, fc.constant(toPythonRepr)), (value, serialise) => {
      expect(parseData(serialise(value))).toEqual(value);
    }),
    SEEDED,
  );
});

describe('key rules', () => {
  const secret = { db: { host: 'h', password: 'CANARY_' } };
  it.each([
    [json(secret), '{"db":{"host":"h","password":"****"}}', '{"db":{"host":"h"}}'],
    [json(json(secret)), json('{"db":{"host":"h","password":"****"}}'), json('{"db":{"host":"h"}}')],
    [toPythonRepr(secret), "{'db': {'host': 'h', 'password': '****'}}", "{'db': {'host': 'h'}}"],
    ["Db(password=5, host='h')", `Db(password="****", host='h')`, "Db(host='h')"],
    ['{"password":1}\n{"password":2,"a":3}', '{"password":"****"}\n{"password":"****","a":3}', '{}\n{"a":3}'],
    ['{"a":1,"password":"CANARY_ and then it was c', '{"a":1,"password":"****"', '{"a":1'],
    ['{"password":"a"CANARY_"}', '{"password":"****"', '{'],
  ])('mask or drop a nested key in %s', async (sent, masked, dropped) => {
    const applyAction = async (action: string) =>
      (await processSpan({ k: sent }, createRulePolicy({ keys: ['*.password'], action }))).attributes.k;
    expect([await applyAction('mask'), await applyAction('drop')]).toEqual([masked, dropped]);
  });

  it('exclude the paths in except_keys, and apply to their siblings', async () => {
    const sent = { k: json({ order: { id: 'a', note: 'b' }, more: { c: 1 } }), other: { order: { id: 'a' } } };
    expect((await processSpan(sent, createRulePolicy({ except_keys: ['k.order.id'] }))).attributes).toEqual({
      k: json({ order: { id: 'a', note: '****' }, more: '****' }),
      other: '****',
    });
  });

  it('of a preset preserve the numbers inside a value', async () => {
    expect(
      (
        await processSpan(
          { 'langfuse.observation.usage_details': '{"input":5,"output":1}' },
          createRulePolicy({ preset: 'genai_content' }),
        )
      ).untouched,
    ).toBe(true);
  });
});

it('edits escaped JSON, and preserves the escapes outside the edit', async () => {
  const sent = `{"a":"\\u00e9\\/","b":${json(json({ t: createTool('x') })).replace('{', '{\\n')}}`;
  expect((await processSpan({ k: sent })).attributes.k).toBe(
    '{"a":"\\u00e9\\/","b":"{\\n\\"t\\":{\\"type\\":\\"function\\",\\"name\\":\\"x\\"}}"}',
  );
});

it('matches the same globs key by key as against the complete path', () => {
  const generateWord = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 5 });
  fc.assert(
    fc.property(
      fc.array(generateWord('a', 'b', '.', '*')),
      fc.array(generateWord('a', 'b', 'é', '.'), { minLength: 1, maxLength: 3 }),
      (globs, keys) => {
        const root = PathState.createRoot(globs.map((glob) => ({ glob, label: glob })));
        const parent = keys.slice(0, -1).reduce((path, key) => path.getChild(key), root);
        const matching = globs.filter((pattern) => compileGlob(pattern)(keys.join('.')));
        expect(parent.getChild(keys.at(-1)).labels).toEqual(matching);
        expect(parent.descendantLabels).toEqual(expect.arrayContaining(matching));
      },
    ),
    { ...SEEDED, numRuns: 2000 },
  );
});
