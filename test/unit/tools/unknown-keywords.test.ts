// `$defs` and `prefixItems` are unknown to draft-07, which therefore allows any value for them.
import { describe, expect, it } from 'vitest';
import { createTool } from '../../support/otlp.js';
import { processDefinitions } from '../../support/processing.js';

const INVALID_SCHEMA = { type: 'float' };
const NON_SCHEMAS = [null, 'text', 1, ['text']];

describe.each<[string, (tools: object[]) => unknown]>([
  ['JSON text', JSON.stringify],
  ['a structured value', (tools) => tools],
])('in %s', (_, serialize) => {
  it.each([
    ...[...NON_SCHEMAS, true].flatMap((value) => [{ $defs: value }, { prefixItems: value }]),
    ...NON_SCHEMAS.flatMap((value) => [{ $defs: { A: value } }, { prefixItems: [value] }]),
    { $defs: [INVALID_SCHEMA] },
    { prefixItems: INVALID_SCHEMA },
    { properties: { a: { $defs: null, prefixItems: null } } },
  ])('%j is valid', async (schema) => {
    const tools = [createTool('a', { parameters: schema }), { type: 'function', name: 'b', inputSchema: schema }];
    expect((await processDefinitions(serialize(tools))).rules).toEqual([]);
  });

  it.each([
    [{ $defs: { A: null, B: INVALID_SCHEMA } }, '/$defs/*/type'],
    [{ prefixItems: [null, INVALID_SCHEMA] }, '/prefixItems/1/type'],
    [{ $defs: null, prefixItems: [{ $defs: { A: INVALID_SCHEMA } }] }, '/prefixItems/0/$defs/*/type'],
    [{ definitions: null }, '/definitions'],
    [{ definitions: { A: null } }, '/definitions/*'],
  ])('%j is invalid at %s', async (parameters, pointer) => {
    const { report } = await processDefinitions(serialize([createTool('a', { parameters })]));
    expect(report.examples).toMatchObject([{ rule: 'invalid_parameters', pointer: `/0/parameters${pointer}` }]);
  });
});
