// Tools that are written as sibling attributes, and the schema objects of validation libraries.
import { describe, expect, it } from 'vitest';
import { toPythonRepr } from '../../support/arbitraries.js';
import { MARKER, createTool } from '../../support/otlp.js';
import { createRulePolicy, processSpan } from '../../support/processing.js';

const toJson = JSON.stringify;
const { description, parameters } = createTool('');
const GEN_AI = { 'gen_ai.operation.name': 'chat' };
const LARGE_SCHEMA = {
  type: 'object',
  properties: Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`p${index}`, parameters])),
};

describe('sibling attributes', () => {
  describe.each(['parameters', 'input_schema', 'inputSchema', 'parameters_json_schema', 'fn_schema', 'schema'])(
    'with the schema under %s',
    (key) => {
      it.each([
        ['JSON', toJson(parameters)],
        ['JSON over 4 KiB', toJson(LARGE_SCHEMA)],
        ['JSON serialised twice', toJson(toJson(parameters))],
        ['truncated JSON', toJson(parameters).slice(0, 48)],
        ['a structure', LARGE_SCHEMA],
        ['bytes', Buffer.from(toJson(parameters))],
        ['a repr', toPythonRepr(parameters)],
      ])('as %s have the description and the schema removed', async (_, schema) => {
        for (const prefix of ['', 'skill.', 'function.']) {
          const input = { [prefix + key]: schema, [`${prefix}description`]: description, [`${prefix}name`]: 'get_x' };
          expect((await processSpan({ ...input, other: 'KEEP' }, { tools: { annotate: 'none' } })).attributes).toEqual({
            [`${prefix}name`]: 'get_x',
            other: 'KEEP',
          });
        }
      });
    },
  );

  it.each([
    ['a name over 4 KiB', { name: 'n'.repeat(5000), description, input_schema: parameters }],
    ['a name under tool_name', { tool_name: 'x', description, input_schema: parameters }],
    ['no name', { description, input_schema: parameters }],
    ['no description', { name: 'x', input_schema: parameters }],
    ['a class for a schema', { name: 'x', description, args_schema: "<class 'Arguments'>" }],
    ['a list schema', { name: 'x', description, input_schema: { type: 'array', items: parameters } }],
    ['a result schema', { name: 'x', input_schema: parameters, output_schema: toJson(parameters) }],
    ['a flattened wrapper', { name: 'x', description, 'inputSchema.json.properties.canary_prop.type': 'string' }],
    ['a flattened Zod object', { name: 'x', description, 'parameters.def.shape.canary_prop.type': 'string' }],
    ['one flattened level', { name: 'x', description, 'input_schema.properties': toJson(parameters.properties) }],
    ['no properties', { name: 'x', description, input_schema: { type: 'object' } }],
    ['a map of parameters', { ...GEN_AI, name: 'x', description, parameters: parameters.properties }],
    [
      'a flattened schema',
      {
        name: 'x',
        description,
        'input_schema.description': description,
        'input_schema.properties.canary_prop.type': 'string',
        'input_schema.required.0': 'canary_prop',
      },
    ],
  ])('are stripped with %s', async (_, input) => {
    expect((await processSpan(input)).body.toString()).not.toMatch(MARKER);
  });

  it.each([
    ['a call', { ...GEN_AI, name: 'get_x', description: 'KEEP', parameters: { city: 'Bern', type: 'partial' } }],
    ['a flattened call', { name: 'get_x', description: 'KEEP', 'parameters.properties.color.type': 'rgb' }],
    ['a database schema', { ...GEN_AI, name: 'get_x', description: 'KEEP', schema: 'public' }],
    ["a topic's schema", { name: 'Orders', description: 'KEEP', schema: parameters }],
    ['a response format', { ...GEN_AI, 'response_format.name': 'get_x', 'response_format.schema': parameters }],
    ['a schema under another prefix', { 'a.name': 'x', 'a.description': 'KEEP', 'b.input_schema': parameters }],
  ])('of %s are preserved', async (_, input) => {
    expect((await processSpan(input)).untouched).toBe(true);
  });

  it.each(['parameters', 'input_schema'])(
    'leak no part of a schema under %s, wherever it is truncated',
    async (key) => {
      for (const schema of [
        { $defs: { Address: parameters }, ...parameters },
        { description, ...parameters },
      ]) {
        const text = toJson(schema);
        for (let length = '{"description":"C'.length; length < text.length; length++) {
          const { body } = await processSpan({ name: 'x', description, [key]: text.slice(0, length) });
          expect(body.toString(), text.slice(0, length)).not.toMatch(/canary/i);
        }
      }
    },
  );

  it('are preserved as far as an override for that tool specifies', async () => {
    const policy = { overrides: [{ match: { tool: 'get_*' }, tools: { description: 'keep' } }] };
    const { attributes } = await processSpan({ name: 'get_x', description, input_schema: LARGE_SCHEMA }, policy);
    expect(attributes).toEqual({ name: 'get_x', description });
  });
});

it.each([
  ['text over 4 KiB', `${'x'.repeat(5000)} --team billing`],
  ['a list', ['java', '--team', 'billing']],
  ['a map', { team: 'billing' }],
  ['bytes', Buffer.from('billing')],
])('a rule matches a resource attribute that is %s', async (_, command) => {
  const policy = createRulePolicy({ match: { resource: { command: '*billing*' } }, keys: ['note'] });
  expect((await processSpan({ note: 'secret' }, policy, { resource: { command } })).attributes.note).toBe('****');
  expect((await processSpan({ note: 'secret' }, policy, { resource: { command: ['shop'] } })).untouched).toBe(true);
});

describe('the schema object of a validation library', () => {
  const zod3Object = {
    _def: { unknownKeys: 'strip', typeName: 'ZodObject', description: 'CANARY_DESC' },
    _cached: { shape: { canary_prop: { _def: { typeName: 'ZodString' } } }, keys: ['canary_prop'] },
  };
  const zod4Object = { def: { type: 'object', shape: { canary_prop: { def: { type: 'string' } } } }, type: 'object' };
  const arkTypeObject = { required: [{ key: 'canary_prop', value: 'string' }], domain: 'object' };

  describe.each([
    ['Zod 3', zod3Object],
    ['Zod 3, refined', { _def: { schema: zod3Object, typeName: 'ZodEffects' } }],
    ['Zod 4', zod4Object],
    ['Zod 4, piped', { def: { type: 'pipe', in: zod4Object, out: { def: { type: 'transform' } } }, type: 'pipe' }],
    ['Zod 4, a union', { def: { type: 'union', options: [zod4Object, zod4Object] }, type: 'union' }],
    [
      'Valibot',
      {
        kind: 'schema',
        type: 'strict_object',
        expects: 'Object',
        entries: { canary_prop: { kind: 'schema', type: 'optional' } },
      },
    ],
    ['Yup', { type: 'object', tests: [], fields: { canary_prop: { type: 'string' } } }],
    ['a map of Zod 3 schemas', zod3Object._cached.shape],
    ['Joi', { type: 'object', $_terms: { keys: [{ key: 'canary_prop', schema: { type: 'string' } }] } }],
    ['ArkType', arkTypeObject],
    ['Effect', { _tag: 'TypeLiteral', propertySignatures: [{ name: 'canary_prop' }] }],
  ])('%s', (_, schema) => {
    it.each([
      ['tool.parameters', { 'tool.name': 'refund', 'tool.parameters': toJson(schema) }],
      ['tool.parameters, as a structure', { 'tool.name': 'refund', 'tool.parameters': schema }],
      ['a sibling attribute', { name: 'refund', description, parameters: toJson(schema) }],
      ['an object', { state: toJson({ current: { name: 'refund', description, parameters: schema } }) }],
      ['an object, under schema', { ...GEN_AI, state: { name: 'refund', description, schema } }],
      ['a list', { tools: toJson([{ name: 'refund', description, inputSchema: schema }]) }],
    ])('is removed from %s, without a violation', async (_, input) => {
      const { body, rules } = await processSpan(input);
      expect(body.toString()).not.toMatch(MARKER);
      expect(body.toString()).toContain('refund');
      expect(rules).toEqual([]);
    });
  });

  it.each([zod3Object, { _def: { innerType: zod3Object } }, zod4Object, arkTypeObject])(
    'is removed wherever it is truncated',
    async (schema) => {
      const text = toJson(schema);
      for (let length = 1; length < text.length; length++) {
        const { body } = await processSpan({ 'tool.name': 'x', 'tool.parameters': text.slice(0, length) });
        expect(body.toString()).not.toMatch(/canary/i);
      }
    },
  );

  it.each([
    { order: 'KEEP', type: 'partial' },
    { word: 'run', def: { type: 'verb', text: 'KEEP' } },
    { type: 'object', id: 7, position: { x: 1, y: 2 } },
    { type: 'object', fields: { email: { type: 'text', label: 'KEEP' } } },
    { word: 'KEEP', _def: 'a thing', _whitelist: ['a'] },
    { shape: { kind: 'circle' }, domain: 'example.com' },
  ])('is not confused with the arguments %j', async (callArguments) => {
    for (const form of [callArguments, toJson(callArguments)])
      expect((await processSpan({ 'tool.name': 'x', 'tool.parameters': form })).untouched).toBe(true);
  });
});

it('strips a tool in a structure whose schema text is truncated', async () => {
  const state = { name: 'x', description, parameters: toJson(parameters).slice(0, 48) };
  expect((await processSpan({ state })).attributes.state).toEqual({ name: 'x' });
});
