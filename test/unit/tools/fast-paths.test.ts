// Each fast path must return the same result as the general path.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeStringValue } from '../../../src/otlp/protobuf/values.js';
import { createAjv } from '../../../src/policy/libraries.js';
import { compileToolPolicies } from '../../../src/policy/tool-policy.js';
import { ToolResultCache } from '../../../src/tools/cache.js';
import { processByEntry } from '../../../src/tools/process-by-entry.js';
import { processToolValue } from '../../../src/tools/process.js';
import { AJV_OPTIONS, findDraft07Error, createMetaSchema } from '../../../src/tools/validate/draft07.js';
import { WireValue } from '../../../src/value/wire-value.js';
import { flatTool, providerTool, SEEDED } from '../../support/arbitraries.js';
import { createTool } from '../../support/otlp.js';

const createValue = (text: string) => new WireValue(encodeStringValue(Buffer.from(text)));

test.each([
  {},
  { tools: { description: 'keep', annotate: 'all' } },
  { tools: { parameters: 'keep', max_bytes: 700 } },
  { overrides: [{ match: { tool: 'long_*' }, tools: { parameters: 'keep' } }] },
])('processByEntry returns the same result as processToolValue under %j', (document) => {
  const policy = compileToolPolicies(document as any)(new Map() as any);
  const cache = new ToolResultCache(1 << 20);
  const long = [0, 1, 2].map((i) => createTool(`long_${i}`, { description: `${'Long. '.repeat(50)}${i}` }));
  const irregular = [
    { name: 'x' },
    { type: 'function', name: 'bare' },
    { type: 'function', description: 'No name.' },
    7,
  ];
  const regular = fc.constantFrom(...long, ...fc.sample(flatTool, { seed: 1, numRuns: 20 }));
  const entry = fc.oneof({ weight: 20, arbitrary: regular }, providerTool, fc.constantFrom<unknown>(...irregular));
  const corruption = fc.constantFrom<(text: string) => string>(
    ...Array(6).fill((text) => text),
    (text) => text.slice(0, -1),
    (text) => `${text} x`,
    (text) => text.replace(/]$/, ',]'),
    (text) => text.replace('},{', '}{'),
  );
  let composedCount = 0;
  const property = fc.property(fc.array(entry, { maxLength: 8 }), fc.nat(1), corruption, (entries, indent, corrupt) => {
    const text = corrupt(JSON.stringify(entries, null, indent));
    const result = processByEntry(createValue(text), policy, cache);
    if (!result) return;
    composedCount++;
    expect(result).toEqual(processToolValue(createValue(text), 'definitions', 'certain', policy));
  });
  fc.assert(property, { ...SEEDED, numRuns: 1000 });
  expect(composedCount).toBeGreaterThan(100);
});

test('validation by keyword agrees with the complete meta-schema', () => {
  const meta = createMetaSchema();
  const isValid = createAjv(AJV_OPTIONS).compile(meta);
  const keyword = fc.constantFrom(...Object.keys(meta.properties), 'constructor', 'subschema', 'x');
  const { schema } = fc.letrec((tie) => ({
    schema: fc.dictionary(keyword, tie('value'), { maxKeys: 2 }),
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom('string', 'banana', 0, -1, 1.5, true, null),
      tie('schema'),
      fc.array(tie('value'), { maxLength: 2 }),
    ),
  }));
  const counts = { true: 0, false: 0 };
  const property = fc.property(schema, (generated) => {
    const text = JSON.stringify(generated);
    const expected = isValid(JSON.parse(text));
    counts[`${expected}`]++;
    expect(findDraft07Error(createValue(text).getChild(0)!) === undefined).toBe(expected);
  });
  fc.assert(property, { ...SEEDED, numRuns: 10_000 });
  expect(Math.min(counts.true, counts.false)).toBeGreaterThan(1000);
});
