import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { RULE_FIXES } from '../../../src/tools/validate/rules.js';
import { providerTool, SEEDED, serializer } from '../../support/arbitraries.js';
import { DEFINITIONS, MARKER, decodeRecords, createRequest, createSpan, createTool } from '../../support/otlp.js';
import { createProcessor, processSpan, processDefinitions } from '../../support/processing.js';
import { encodeNestedArrays, encodeTraces, encodeValue, encodeSpanAttribute } from '../../support/raw-wire.js';

const readSchema = (name: string) => JSON.parse(readFileSync(`config/schemas/${name}.schema.json`, 'utf8'));
const matchesSchema = new Ajv({ strict: false, validateFormats: false }).compile(readSchema('tool-definitions'));
const createNamedTools = (...names: string[]) => names.map((name) => ({ type: 'function', name }));
const { description, parameters } = createTool('');
const invalidSchema = { type: 'object', properties: { canary_prop: { type: 'banana' } } };

const CASES: [string, unknown, string[], unknown][] = [
  ['valid tools', [createTool('x'), createTool('y')], [], createNamedTools('x', 'y')],
  ['no tools', [], [], []],
  [
    'flags and numbers',
    [createTool('x', { strict: false, cost: 1.5, token: 1234, note: description })],
    [],
    [{ ...createNamedTools('x')[0], strict: false, cost: 1.5 }],
  ],
  ['null fields', [createTool('x', { description: null, parameters: null })], [], createNamedTools('x')],
  [
    'a repeating enum and a foreign $ref',
    [createTool('x', { parameters: { enum: [1, 1], $ref: 'https://a.invalid/b' } })],
    [],
    createNamedTools('x'),
  ],
  [
    'a generic tool',
    [createTool('x', { type: 'index', description: 1, parameters: invalidSchema })],
    [],
    [{ type: 'index', name: 'x' }],
  ],
  [
    'invalid parameters',
    [createTool('x', { parameters: invalidSchema })],
    ['invalid_parameters'],
    createNamedTools('x'),
  ],
  [
    'an invalid description',
    [createTool('x', { description: { description } })],
    ['invalid_description'],
    createNamedTools('x'),
  ],
  ['an invalid type', [createTool('x', { type: [description] })], ['invalid_type'], createNamedTools('x')],
  ['an invalid name', [createTool('x', { name: 1 }), createTool('y')], ['invalid_name'], createNamedTools('y')],
  [
    'an invalid input schema',
    [{ type: 'function', name: 'x', inputSchema: invalidSchema }],
    ['invalid_input_schema'],
    createNamedTools('x'),
  ],
  [
    'a wrapper',
    [{ type: 'function', function: { name: 'x', description, strict: true } }],
    ['missing_name'],
    [{ ...createNamedTools('x')[0], strict: true }],
  ],
  [
    'a wrapper with invalid parameters',
    [{ type: 'function', function: { name: 'x', parameters: invalidSchema } }],
    ['invalid_input_schema', 'missing_name'],
    createNamedTools('x'),
  ],
  [
    'a custom tool',
    [{ type: 'custom', custom: { name: 'x', description } }],
    ['missing_name'],
    [{ type: 'custom', name: 'x' }],
  ],
  [
    'a toolSpec',
    [{ toolSpec: { name: 'x', inputSchema: { json: invalidSchema } } }],
    ['invalid_input_schema', 'missing_name', 'missing_type'],
    createNamedTools('x'),
  ],
  [
    "Gemini's groups and dialect",
    [
      { functionDeclarations: [{ name: 'x', description, parameters: { type: 'OBJECT' } }], retrieval: null },
      { codeExecution: {} },
    ],
    ['missing_name', 'missing_type'],
    [...createNamedTools('x'), { type: 'codeExecution', name: 'codeExecution' }],
  ],
  [
    'nameless built-ins',
    [
      { type: 'file_search', ids: [description] },
      { type: 'mcp', server_label: 'wiki', headers: { a: description } },
    ],
    ['missing_name'],
    [
      { type: 'file_search', name: 'file_search' },
      { type: 'mcp', name: 'wiki' },
    ],
  ],
  [
    'strings and non-objects',
    [JSON.stringify(createTool('x')), 'y', 'CANARY_DESC and more', 7, [createTool('z')]],
    ['tool_not_object'],
    createNamedTools('x', 'y', 'z'),
  ],
  ['a list of only non-objects', [null], ['tool_not_object'], null],
  ['a single tool', createTool('x'), ['not_array'], createNamedTools('x')],
  [
    'tools by name',
    { x: { description, parameters }, name: { description } },
    ['not_array'],
    createNamedTools('x', 'name'),
  ],
  [
    'tools named like fields',
    { custom: { description }, x: { description } },
    ['not_array'],
    createNamedTools('custom', 'x'),
  ],
  ['an MCP result', { tools: [createTool('x')], nextCursor: description }, ['not_array'], createNamedTools('x')],
  ['a number', 3, ['not_array'], null],
];

describe.each(['text', 'structured'])('as %s', (form) => {
  it.each(CASES)('validates and strips %s', async (_, value, rules, stripped) => {
    const result = await processDefinitions(form === 'text' ? JSON.stringify(value) : value);
    expect(result.rules).toEqual(rules);
    expect(result.tools).toEqual(stripped);
    expect(result.attributes['toolsieve.violations']).toEqual(rules.length > 0 ? rules : undefined);
    expect(result.dropped).toBe(stripped === null ? 1 : 0);
    if (stripped) expect(typeof result.attributes[DEFINITIONS]).toBe(form === 'text' ? 'string' : 'object');
  });
});

describe('text that is not a JSON list', () => {
  const toolJson = JSON.stringify(createTool('x'));
  it.each([
    [JSON.stringify(JSON.stringify([createTool('x')])), 'not_array', createNamedTools('x')],
    [`[${toolJson},{"name":"y","description":"CANARY_`, 'truncated', createNamedTools('x', 'y')],
    [`[${toolJson},{"name":"y…`, 'truncated', createNamedTools('x')],
    [`[${toolJson},{"type":"web_search","na`, 'truncated', createNamedTools('x')],
    ['[{"name":"x","timeout":30', 'truncated', createNamedTools('x')],
    [`[${toolJson},] CANARY_DESC`, 'invalid_json', createNamedTools('x')],
    [`[${toolJson}] CANARY_DESC`, 'invalid_json', createNamedTools('x')],
    ["[{'name': 'x', 'description': 'CANARY_DESC'}]", 'invalid_json', createNamedTools('x')],
    ['CANARY_DESC', 'invalid_json', null],
    ['', 'invalid_json', null],
  ])('reports and strips %s', async (value, rule, stripped) => {
    expect(await processDefinitions(value)).toMatchObject({ rules: [rule], tools: stripped });
  });

  it('exports no field that has a duplicate or escaped key', async () => {
    const value =
      '[{"type":"function","name":"CANARY_","name":"x","strict":"CANARY_","strict":true,"d\\u0065scription":"CANARY_"}]';
    expect((await processDefinitions(value)).attributes[DEFINITIONS]).toBe(
      '[{"type":"function","name":"x","strict":true}]',
    );
  });
});

describe('limits', () => {
  const createNestedList = (levels: number) =>
    `[{"type":"function","name":"x","extra":${'['.repeat(levels - 2)}${']'.repeat(levels - 2)}}]`;
  const createToolList = (count: number) => Array(count).fill(createNamedTools('x')[0]);

  it('allows 128 levels and 10,000 entries, and no more', async () => {
    for (const form of [(text: string) => text, JSON.parse]) {
      expect((await processDefinitions(form(JSON.stringify(createToolList(10_000))))).rules).toEqual([]);
      expect(await processDefinitions(form(JSON.stringify(createToolList(10_001))))).toMatchObject({
        rules: ['too_large'],
        tools: createToolList(10_000),
      });
    }
    expect((await processDefinitions(createNestedList(128))).rules).toEqual([]);
    expect(await processDefinitions(createNestedList(129))).toMatchObject({
      rules: ['too_deep'],
      tools: createNamedTools('x'),
    });
  });

  it.each(['text', 'structured'])(
    'preserves only the names of a %s value over 8 MiB, under any policy',
    async (form) => {
      const tools = [createTool('x'), createTool('y', { description: 'CANARY_'.repeat(1_300_000) })];
      const result = await processDefinitions(form === 'text' ? JSON.stringify(tools) : tools, {
        tools: { description: 'keep' },
      });
      expect(result).toMatchObject({ rules: ['too_large'], tools: createNamedTools('x', 'y') });
    },
  );

  it('removes only the affected attribute when a structured value has 10,000 levels', async () => {
    const body = encodeTraces(
      encodeSpanAttribute(DEFINITIONS, encodeNestedArrays(10_000, encodeValue('CANARY_DESC'))),
      encodeSpanAttribute('kept', encodeValue(1)),
    );
    const [output] = decodeRecords('traces', (await createProcessor().process('traces', body)).body);
    expect(output.attributes.map(({ key }) => key)).toEqual(['kept', 'toolsieve.violations']);
    expect(JSON.stringify(output)).toContain('too_deep');
  });
});

describe('violations', () => {
  const properties = { properties: { properties: { properties: { canary_prop: { items: [{ type: 'banana' }] } } } } };
  const value = JSON.stringify([createTool('x'), createTool('y', { parameters: properties })]);

  it("name the tool and the trace, and mask the schema's property names", async () => {
    expect((await processDefinitions(value)).report.examples).toEqual([
      {
        rule: 'invalid_parameters',
        attribute: DEFINITIONS,
        tool: 'y',
        toolCount: 1,
        otherTools: [],
        hidesName: false,
        pointer: '/1/parameters/properties/*/properties/*/items/0/type',
        traceId: 'ab'.repeat(16),
      },
    ]);
  });

  it('count the tools that violate a rule, and name the first three', async () => {
    const tools = [...'abcde'].map((name) => (name === 'b' ? createTool(name) : { name }));
    expect((await processDefinitions(tools)).report.examples).toMatchObject([
      { rule: 'missing_type', toolCount: 4, tool: 'a', otherTools: ['c', 'd'], hidesName: false },
    ]);
    const redactingPolicy = { redact: [{ name: 'r', pattern: '^c$', action: 'label' }] };
    expect((await processDefinitions(tools, redactingPolicy)).report.examples).toMatchObject([
      { tool: 'a', otherTools: ['<r>', 'd'], hidesName: true },
    ]);
  });

  it('have unmasked pointers when all violations are listed', async () => {
    const { sources } = await createProcessor({}, { listsAllViolations: true }).process(
      'traces',
      createRequest('traces', [createSpan({ [DEFINITIONS]: value })]),
    );
    expect(sources[0].examples[0].pointer).toBe(
      '/1/parameters/properties/properties/properties/canary_prop/items/0/type',
    );
  });

  it('are counted once per value, including cache hits', async () => {
    const invalidList = JSON.stringify([createTool('x', { parameters: 1 }), createTool('y', { parameters: 2 })]);
    const processed = await createProcessor().process(
      'traces',
      createRequest('traces', Array(3).fill(createSpan({ [DEFINITIONS]: invalidList }))),
    );
    expect(processed).toMatchObject({ cacheHits: 2, cacheMisses: 1 });
    expect(processed.sources).toMatchObject([
      { service: 'shop', library: 'agent-lib', tools: 6, definitions: { invalid: 3 } },
    ]);
    expect([...processed.sources[0].violations]).toEqual([['invalid_parameters', 3]]);
  });

  it('can each be ignored by a policy', () => {
    expect(readSchema('policy').properties.ignore.items.properties.rule.enum).toEqual(Object.keys(RULE_FIXES));
  });
});

describe('properties', () => {
  it('truncating a valid value at any offset leaks nothing and produces a valid value', async () => {
    const instance = createProcessor();
    await fc.assert(
      fc.asyncProperty(
        fc.array(providerTool, { minLength: 1, maxLength: 2 }),
        serializer,
        fc.constantFrom('', '...[cut]'),
        async (tools, serialise, marker) => {
          const chars = [...serialise(tools)];
          const spans = chars.slice(1).map((_, index) => {
            const truncated = chars.slice(0, index + 1).join('') + marker;
            return createSpan({
              [DEFINITIONS]: truncated,
              'mlflow.chat.tools': truncated,
              'input.value': `{"prompt":"KEEP_PROMPT","tools":${truncated}`,
            });
          });
          const { body, sources } = await instance.process('traces', createRequest('traces', spans));
          expect(body.toString()).not.toMatch(/CAN|canary/);
          expect(body.toString().split('KEEP_PROMPT')).toHaveLength(spans.length + 1);
          // The other two attributes also count once their prefix is long enough to identify tools.
          expect(sources[0].violations.get('truncated')).toBeGreaterThan(2 * spans.length);
          for (const { attributes } of decodeRecords('traces', body)) {
            const definitions = attributes.find(({ key }) => key === DEFINITIONS);
            if (definitions) expect(matchesSchema(JSON.parse(definitions.value.stringValue))).toBe(true);
          }
        },
      ),
      { ...SEEDED, numRuns: 40, endOnFailure: true },
    );
  });

  it('the output always matches the schema, and stripping it again changes nothing', async () => {
    const key = fc.constantFrom(
      'type',
      'name',
      'description',
      'parameters',
      'function',
      'toolSpec',
      'functionDeclarations',
      'inputSchema',
      'server_label',
      'tools',
      'x',
    );
    const anything = fc.anything({
      key,
      values: [fc.constantFrom('function', 'a', 'a b', '{}', null, true, 1)],
      maxDepth: 3,
    });
    await fc.assert(
      fc.asyncProperty(
        fc.oneof(anything, fc.array(fc.oneof(anything, providerTool))),
        fc.boolean(),
        async (value, asText) => {
          const result = await processDefinitions(asText ? JSON.stringify(value) : value);
          expect(result.body.toString()).not.toMatch(MARKER);
          if (asText)
            expect(result.rules.filter((rule) => rule !== 'invalid_input_schema').length === 0).toBe(
              matchesSchema(value),
            );
          if (result.tools === null) return;
          expect(matchesSchema(result.tools)).toBe(true);
          expect(await processSpan({ [DEFINITIONS]: result.attributes[DEFINITIONS] })).toMatchObject({
            untouched: true,
            rules: [],
          });
        },
      ),
      { ...SEEDED, numRuns: 1500 },
    );
  });
});
