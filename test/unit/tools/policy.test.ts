import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { compilePolicy } from '../../../src/policy/policy.js';
import { ToolResultCache } from '../../../src/tools/cache.js';
import { providerTool, SEEDED } from '../../support/arbitraries.js';
import { DEFINITIONS, createRequest, createSpan, createTool } from '../../support/otlp.js';
import {
  KEEP_ALL,
  createProcessor,
  loadBuiltInPolicy,
  processSpan,
  processDefinitions,
} from '../../support/processing.js';

const json = JSON.stringify;
const { description, parameters } = createTool('');
const base = { type: 'function', name: 'x' };

describe('tool stripping', () => {
  const toolsWithExtras = [createTool('x', { title: 'T', icons: ['i'] })];
  it.each([
    [{ description: 'keep' }, { description }],
    [{ description: { max_chars: 21 } }, { description: 'CANARY_DESC "météo"\n天' }],
    [{ parameters: 'keep' }, { parameters }],
    [{ other_fields: ['title'] }, { title: 'T' }],
    [{ other_fields: 'keep' }, { title: 'T', icons: ['i'] }],
  ])('preserves the fields that %j allows', async (tools, expected) => {
    for (const value of [toolsWithExtras, json(toolsWithExtras)])
      expect((await processDefinitions(value, { tools })).tools).toEqual([{ ...base, ...expected }]);
  });

  it('strips tools that are nested in other fields', async () => {
    const input = [{ type: 'namespace', name: 'n', tools: [createTool('x')], note: "{'a': 1} is the format" }];
    expect((await processDefinitions(input, { tools: { other_fields: 'keep' } })).tools).toEqual([
      { ...input[0], tools: [base] },
    ]);
  });

  it.each(['gen_ai.tool.definitions', 'llm.openai.tools'])(
    "applies the tool policy to a namespace's tools in %s",
    async (key) => {
      const parameters = { type: 'object', properties: { password: { type: 'string' } } };
      const login = { type: 'function', name: 'login', description: 'Pass token=abc', parameters };
      const createNamespace = (...tools) => json([{ type: 'namespace', name: 'n', tools }]);
      const input = {
        [key]: createNamespace({ ...login, api_key: 'CANARY_' }, { type: 'function', name: 'x', description }),
      };
      const overrides = [{ match: { tool: 'x' }, tools: { description: 'strip' } }];
      const processWithPolicy = async (policy) => (await processSpan(input, policy)).body.toString();
      expect(await processWithPolicy({ ...KEEP_ALL, overrides })).toContain(
        createNamespace(login, { type: 'function', name: 'x' }),
      );
      const ofNamespace = [{ match: { tool: 'n' }, tools: { description: 'strip', parameters: 'strip' } }];
      expect(await processWithPolicy({ ...KEEP_ALL, overrides: ofNamespace })).not.toMatch(/description|parameters/);
      const onlyNamespace = [{ match: { tool: 'n' }, ...KEEP_ALL }];
      expect(await processWithPolicy({ overrides: onlyNamespace })).toContain(json(login));
      expect(await processWithPolicy({})).toContain('[{"type":"namespace","name":"n"}]');
    },
  );

  it.each<object>([
    { name: 'x', outputSchema: { type: 'object', properties: { password: { default: 'CANARY_' } } } },
    { name: 'api_key', value: 'CANARY_' },
    { headers: { 'X-A': 'CANARY_' } },
  ])('removes the credential of %j, in a list or a namespace', async (entry) => {
    const tools = [{ type: 'function', name: 'kept' }, entry];
    for (const list of [tools, [{ type: 'namespace', name: 'n', tools }]])
      for (const key of ['gen_ai.tool.definitions', 'llm.openai.tools']) {
        const text = (await processSpan({ [key]: json(list) }, KEEP_ALL)).body.toString();
        expect([text.includes('"kept"'), text.includes('CANARY_')]).toEqual([true, false]);
      }
  });

  it('reduces a namespace to its name under any key, unless it contains no tools', async () => {
    const createVariants = (tools) => {
      const group = { type: 'namespace', name: 'crm', description: 'CANARY_', tools };
      return [{ 'my.tools': [group] }, { foo: [group] }, { foo: { tools: [group] } }, { foo: group }].flatMap((attrs) =>
        Object.entries(attrs).flatMap(([key, value]) => [{ [key]: value }, { [key]: json(value) }]),
      );
    };
    const processToText = async (attrs) => (await processSpan(attrs, {})).body.toString();
    for (const attrs of createVariants([createTool('x')]))
      expect((await processToText(attrs)).match(/crm|CANARY_/g)).toEqual(['crm']);
    for (const attrs of createVariants(['helm', { name: 'Kube Lens' }]))
      expect(await processToText(attrs)).toContain('CANARY_');
    expect(
      await processToText({ foo: json({ name: 'agent', description: 'Helps', tools: [createTool('x')] }) }),
    ).toContain('Helps');
  });

  it("applies a tool's override to a complete tool under a schema key", async () => {
    const input = {
      'tool.json_schema': json({ name: 'x', description, token: 'CANARY_' }),
      'llm.tools.0.parameters': json(json(createTool('y'))),
    };
    const overrides = [{ match: { tool: '*' }, tools: { description: 'strip', parameters: 'strip' } }];
    expect((await processSpan(input, { ...KEEP_ALL, overrides })).body.toString()).not.toMatch(/CANARY_|canary/);
  });

  it('preserves numbers and escapes exactly', async () => {
    const schema = '{"maximum":9223372036854775807,"multipleOf":1.10,"title":"\\u00e9"}';
    const { attributes } = await processDefinitions(`[{"name":"x","inputSchema":${schema}}]`, KEEP_ALL);
    expect(attributes[DEFINITIONS]).toBe(`[{"type":"function","name":"x","parameters":${schema}}]`);
    const numbers = { maximum: 2n ** 63n - 1n, minimum: -Infinity, multipleOf: 1e21, default: null };
    expect((await processDefinitions([{ name: 'x', parameters: numbers }], KEEP_ALL)).tools).toEqual([
      { ...base, parameters: numbers },
    ]);
  });

  it('unwraps a schema from wrappers and repeated serialisation', async () => {
    const input = [
      { toolSpec: { name: 'x', inputSchema: { json: parameters } } },
      createTool('x', { parameters: json(parameters) }),
    ];
    expect((await processDefinitions(json(input), { tools: { parameters: 'keep' } })).tools).toEqual(
      Array(2).fill({ ...base, parameters }),
    );
  });

  it('preserves the bytes if nothing is removed, and is idempotent', async () => {
    expect((await processDefinitions(json(toolsWithExtras, null, 2), KEEP_ALL)).untouched).toBe(true);
    const policy = { tools: { ...KEEP_ALL.tools, description: { max_chars: 9 }, max_bytes: 600 } };
    await fc.assert(
      fc.asyncProperty(fc.array(providerTool, { minLength: 1 }), async (tools) => {
        const { attributes } = await processSpan(
          { [DEFINITIONS]: json(tools), 'mlflow.chat.tools': json(tools) },
          policy,
        );
        expect(Buffer.byteLength(json(JSON.parse(attributes['mlflow.chat.tools'])))).toBeLessThanOrEqual(600);
        expect((await processSpan(attributes, policy)).untouched).toBe(true);
      }),
      SEEDED,
    );
  });

  it('removes parameters, then descriptions, then other fields, then trailing tools to fit max_bytes', async () => {
    const input = json([createTool('x'), createTool('x')]);
    const stripToLimit = async (max_bytes: number) =>
      (await processDefinitions(input, { tools: { ...KEEP_ALL.tools, max_bytes } })).tools;
    expect(await stripToLimit(Buffer.byteLength(input))).toEqual([createTool('x'), createTool('x')]);
    expect(await stripToLimit(Buffer.byteLength(input) - 1)).toEqual(Array(2).fill({ ...base, description }));
    const titled = json([createTool('x', { title: 'T'.repeat(300) })]);
    expect((await processDefinitions(titled, { tools: { ...KEEP_ALL.tools, max_bytes: 100 } })).tools).toEqual([base]);
    expect(await stripToLimit(63)).toEqual([base, base]);
    expect(await stripToLimit(62)).toEqual([base]);
    expect(await stripToLimit(2)).toEqual([]);
  });

  it('changes nothing in report mode, and counts the bytes that it would strip', async () => {
    const input = { [DEFINITIONS]: json([{ name: 'x', description }]), 'tool.description': 'a@example.com' };
    const reported = await processSpan(input, loadBuiltInPolicy('report-only'));
    expect(reported).toMatchObject({ untouched: true, rules: ['missing_type'] });
    const enforced = await processSpan(input, loadBuiltInPolicy('default'));
    expect(enforced.body).toEqual((await processSpan(input)).body);
    expect(enforced.report.strippedBytes.enforce).toBeGreaterThan(0);
    expect(reported.report.strippedBytes).toEqual({ enforce: 0, report: enforced.report.strippedBytes.enforce });
  });
});

describe('credentials, under a policy that preserves all fields,', () => {
  const schema = {
    type: 'object',
    properties: { token: { type: 'string' }, headers: { $ref: 'https://a.example/s?v=1' } },
  };
  const server = {
    type: 'mcp',
    name: 'crm',
    server_url: 'https://user:CANARY_@p@crm.example/mcp?key=CANARY_',
    Authorization: 'CANARY_',
    'API-Key': 1234,
    requires_token: true,
    max_tokens: 5,
    options: [{ authorizationToken: 'CANARY_', x: { PASSWORD: ['CANARY_'], client_secret: 'CANARY_', port: 1 } }],
    config: json({ headers: { a: 'CANARY_' }, region: 'eu' }),
    parameters: { secret: 'CANARY_', depth: 2 },
    outputSchema: schema,
  };
  const sanitized = {
    type: 'mcp',
    name: 'crm',
    server_url: 'https://crm.example/mcp',
    requires_token: true,
    max_tokens: 5,
    options: [{ x: { port: 1 } }],
    config: json({ region: 'eu' }),
    parameters: { depth: 2 },
    outputSchema: schema,
  };

  it('are removed from tools, but not from their schemas', async () => {
    const withSchema = createTool('x', { parameters: schema });
    for (const value of [[server, withSchema], json([server, withSchema])]) {
      expect((await processDefinitions(value, KEEP_ALL)).tools).toEqual([sanitized, withSchema]);
    }
  });

  it('are removed from URLs in descriptions', async () => {
    const { attributes } = await processSpan(
      { 'tool.description': 'Calls postgres://u:CANARY_@db/x?sslkey=CANARY_ for you' },
      KEEP_ALL,
    );
    expect(attributes['tool.description']).toBe('Calls postgres://db/x for you');
    const createDescription = (query: string) =>
      `[docs](https://a.example/${query}), 見てhttps://a.example/${query}を参照`;
    expect(
      (await processSpan({ 'tool.description': createDescription('?a=天&b=1') }, KEEP_ALL)).attributes[
        'tool.description'
      ],
    ).toBe(createDescription(''));
  });

  it.each([
    ['https://h/a#access_token=CANARY_', 'https://h/a'],
    ['(https://h/a#state=1&access_token=CANARY_).', '(https://h/a).'],
    ['https://h/a#access_token=CANARY_?b', 'https://h/a'],
    ['https://h/a#/route?key=CANARY_', 'https://h/a#/route'],
    ['https://h/a#usage with n=1', 'https://h/a#usage with n=1'],
  ])('are removed from a URL fragment that has a value: %s becomes %s', async (description, expected) => {
    const { attributes } = await processSpan({ 'tool.description': description }, KEEP_ALL);
    expect(attributes['tool.description']).toBe(expected);
  });

  it("are removed from a request's MCP servers that are truncated at any offset", async () => {
    const text = json({ mcp_servers: [{ name: 'crm', url: server.server_url, authorization_token: 'CANARY_' }], n: 1 });
    const spans = [...text].map((_, index) => createSpan({ 'input.value': text.slice(0, index + 1) }));
    const { body } = await createProcessor(KEEP_ALL).process('traces', createRequest('traces', spans));
    expect(body.toString()).not.toMatch(/CAN|user:/);
    expect(body.toString()).toContain(json({ mcp_servers: [{ name: 'crm', url: sanitized.server_url }], n: 1 }));
  });
});

describe('overrides', () => {
  const overrides = [
    {
      match: { resource: { 'service.name': 'lab-*' }, tool: 'get_*' },
      tools: { description: 'keep', parameters: 'keep' },
    },
    { match: { tool: 'get_secret' }, tools: { description: 'strip' } },
    { match: { resource: { tier: 0 } }, tools: { mode: 'report' } },
  ];
  const createCopies = (name: string) => ({
    [DEFINITIONS]: json([createTool(name)]),
    'input.value': json({ tools: [{ type: 'function', function: createTool(name) }] }),
    'llm.tools.0.tool.json_schema': json(createTool(name)),
    'llm.request.functions.1.description': description,
    'llm.request.functions.1.parameters': json(parameters),
    'llm.request.functions.1.name': name,
    'tool.description': description,
  });
  const countMarker = (body: Buffer, marker: string) => body.toString().split(marker).length - 1;

  it('apply to every copy of a tool, and do not affect other services through the cache', async () => {
    const instance = createProcessor({ overrides });
    for (const [service, resource, name, descriptions, schemas] of [
      ['lab-eu.1', {}, 'get_x', 4, 4],
      ['shop', {}, 'get_x', 0, 0],
      ['LAB-1', {}, 'get_x', 0, 0],
      ['lab-1', {}, 'set_x', 0, 0],
      ['lab-1', {}, 'get_secret', 0, 4],
      ['shop', { tier: 0 }, 'get_x', 5, 4],
    ] as const) {
      const { body } = await instance.process(
        'traces',
        createRequest('traces', [createSpan(createCopies(name))], { service, resource }),
      );
      expect([countMarker(body, 'CANARY_DESC'), countMarker(body, 'canary_prop')], `${service} ${name}`).toEqual([
        descriptions,
        schemas,
      ]);
    }
  });

  it('refuse list settings under a tool match', () => {
    expect(() => compilePolicy({ overrides: [{ match: { tool: 'a' }, tools: { mode: 'report' } }] })).toThrow(
      'applies to a whole list',
    );
  });
});

describe('ignore', () => {
  const policy = { ignore: [{ library: '@acme/*', rule: 'missing_type' }] };
  it.each([
    ['@acme/ai', [{ name: 'x' }], { ignored: 1, invalid: 0 }, undefined],
    ['@acme/ai', [{ name: 'x' }, 1], { ignored: 0, invalid: 1 }, ['tool_not_object']],
    ['other', [{ name: 'x' }], { ignored: 0, invalid: 1 }, ['missing_type']],
  ])('applies by library and rule when %s sends %j', async (library, tools, definitions, rules) => {
    const result = await processSpan({ [DEFINITIONS]: json(tools) }, policy, { library });
    expect(result.report.definitions).toMatchObject(definitions);
    expect(result.rules).toEqual(rules ?? []);
    expect(result.attributes['toolsieve.violations']).toEqual(rules);
  });
});

describe('a custom tools.schema', () => {
  const schema = {
    items: { properties: { name: { pattern: '^[a-z_]+$' } }, additionalProperties: { not: { const: 1 } } },
  };
  it('is checked before stripping, and its pointers mask client-defined keys', async () => {
    const getExamples = async (definition) =>
      (await processDefinitions(json([createTool('x'), definition]), { tools: { schema } })).report.examples;
    expect(await getExamples(createTool('y'))).toEqual([]);
    expect(await getExamples(createTool('Y'))).toMatchObject([
      { rule: 'custom_schema', tool: 'Y', pointer: '/1/name' },
    ]);
    expect(await getExamples(createTool('y', { CANARY_: 1 }))).toMatchObject([{ pointer: '/1/*' }]);
  });

  it('reports every invalid tool in a small list, and only the first in a large list', async () => {
    const getExamples = async (description) => {
      const list = json(['A', 'b', 'C'].map((name) => createTool(name, { description })));
      return (await processDefinitions(list, { tools: { schema } })).report.examples;
    };
    expect(await getExamples('short')).toMatchObject([{ tool: 'A', toolCount: 2, otherTools: ['C'] }]);
    expect(await getExamples('d'.repeat(100_000))).toMatchObject([{ tool: 'A', toolCount: 1 }]);
  });

  it('must itself be valid', () => {
    expect(() => compilePolicy({ tools: { schema: { type: 'banana' } } })).toThrow('not a usable draft-07 schema');
  });
});

describe('annotate: all', () => {
  const policy = { tools: { annotate: 'all' } };
  const getHash = async (attributes) => (await processSpan(attributes, policy)).attributes['toolsieve.tools.hash'];
  const tools = [createTool('x'), createTool('y')];

  it('computes the same hash for equal tools, regardless of key order, spacing, encoding or attribute', async () => {
    const reordered = tools.map(({ name }) => ({
      input_schema: { properties: parameters.properties, type: 'object' },
      description,
      name,
      strict: null,
      headers: { authorization: name },
    }));
    const hashes = await Promise.all(
      [
        { [DEFINITIONS]: json(tools) },
        { [DEFINITIONS]: tools },
        { [DEFINITIONS]: json(reordered, null, 2).replaceAll('é', '\\u00e9') },
        { 'input.value': json({ tools }) },
        { 'llm.tools.0.tool.json_schema': json(tools[0]), 'llm.tools.1.tool.json_schema': json(tools[1]) },
      ].map(getHash),
    );
    expect(hashes).toEqual(Array(5).fill(hashes[0]));
    // Stored traces are compared by this hash, so it must not change between releases.
    expect(hashes[0]).toMatchInlineSnapshot(`"6562587d55b7c4b3901891cb7f863e69d87d0e3c18571b29685d61544f0e0e92"`);
    for (const change of [
      { type: 'a' },
      { name: 'z' },
      { description: 'a' },
      { parameters: {} },
      { strict: true },
      { annotations: { readOnlyHint: false } },
    ]) {
      expect(await getHash({ [DEFINITIONS]: json([tools[0], createTool('y', change)]) })).not.toBe(hashes[0]);
    }
  });

  it('counts the tools, and preserves an existing hash', async () => {
    const { attributes } = await processSpan({ [DEFINITIONS]: json(tools) }, policy);
    expect(attributes['toolsieve.tools.count']).toBe(2);
    expect((await processSpan(attributes, policy)).untouched).toBe(true);
  });

  it('adds no hash for a truncated list, and annotate: none adds no attribute', async () => {
    expect(await getHash({ [DEFINITIONS]: json(tools).slice(0, -9) })).toBeUndefined();
    expect((await processSpan({ [DEFINITIONS]: '[' }, { tools: { annotate: 'none' } })).attributes).toEqual({});
  });
});

describe('the cache', () => {
  const lookupText = (cache: ToolResultCache, text: string) =>
    cache
      .getOrCompute(Buffer.from(text), 0, () => ({ change: { action: 'replace', source: Buffer.from(text) } }))
      .change.source.toString();

  it('confirms a hit by its bytes', () => {
    // The texts have the same length and differ in a few bytes. The last two also have the same CRC-32.
    const similarTexts = ['anything', 'plumless', 'buckeroo'].map((word) => `-${word}`.padEnd(1000));
    expect(crc32(similarTexts[1])).toBe(crc32(similarTexts[2]));
    const cache = new ToolResultCache(1 << 20);
    expect([...similarTexts, ...similarTexts].map((text) => lookupText(cache, text))).toEqual([
      ...similarTexts,
      ...similarTexts,
    ]);
  });

  it('when full, evicts entries only for values that recur', () => {
    const cache = new ToolResultCache(100_000);
    const isCached = (id: number) => (
      cache.drainCounts(),
      lookupText(cache, `${id}`.padEnd(1000 + id)),
      cache.drainCounts().cacheHits === 1
    );
    for (let id = 0; id < 100; id++) isCached(id);
    expect(isCached(0)).toBe(true);
    for (let id = 100; id < 200; id++)
      expect([isCached(id), isCached(id), isCached(id), isCached(id)].at(-1)).toBe(true);
    expect(isCached(1)).toBe(false);
  });
});
