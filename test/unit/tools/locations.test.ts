import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { TOOL_ATTRIBUTES } from '../../../src/conventions/tool-attributes.js';
import { toAnyValue, MARKER, decodeRecords, createRequest, createSpan, createTool } from '../../support/otlp.js';
import { KEEP_ALL, createProcessor, processSpan } from '../../support/processing.js';

const json = JSON.stringify;
const { description, parameters } = createTool('');
const wrapped = { type: 'function', function: { name: 'x', description, parameters } };
const wrappedName = { type: 'function', function: { name: 'x' } };
const invalidSchema = { type: 'object', properties: { canary_prop: { type: 'banana' } } };
const REPR = "[{'name': 'x', 'description': 'CANARY_DESC it\\'s ]}', 'strict': True}]";
const REPR_NAME = "[{'name': 'x', 'strict': True}]";
const processAttribute = async (key: string, input: unknown, policy = {}) =>
  (await processSpan({ [key]: input }, policy)).attributes[key];

const SAMPLES = {
  list: [[wrapped], [wrappedName]],
  tool: [wrapped, wrappedName],
  description: [description, undefined],
  parameters: [parameters, undefined],
  servers: [
    [{ url: 'https://a.example/mcp?CANARY_', authorization_token: 'CANARY_' }],
    [{ url: 'https://a.example/mcp' }],
  ],
};

it.each(Object.entries(TOOL_ATTRIBUTES))('%s is documented, and is removed if unparsable', async (key, content) => {
  expect(readFileSync('docs/libraries.md', 'utf8')).toContain(`\`${key}\``);
  const realKey = key.replace(/\bN\b/, '12').replace('<provider>', 'None');
  expect(await processAttribute(realKey, json(SAMPLES[content][0]))).toBe(json(SAMPLES[content][1]));
  expect(await processAttribute(realKey, 'x: CANARY_ in words')).toBeUndefined();
});

describe('a key that is in no table', () => {
  it.each([
    ...['tools', 'functions', 'llm.None.functions', 'acme.toolDefinitions'].map((key) => [key, 'list']),
    ['gen_ai.tool.definitions.3', 'tool'],
    ...[
      'gen_ai.tool.description',
      'acme.tool.description',
      'toolDescription',
      'gen_ai.tool.3.description',
      'gen_ai.tool.definitions.3.function.description',
      'gen_ai.tool.definitions.3.title',
      'gen_ai.tool.definitions.3.headers.x-team',
      'gen_ai.tool.definitions.3.parameters.properties.a.description',
      'llm.request.functions.3.description',
      'llm.tools.3.tool.description',
      'inputs.tools[3].function.description',
      'agent.tools.get_x.description',
      'llm.config.tools.0.function_declarations.3.description',
      'spring.ai.tool.definition.description',
    ].map((key) => [key, 'description']),
    ...[
      'gen_ai.tool.json_schema',
      'gen_ai.tool.3.parameters',
      'llm.request.functions.3.arguments',
      'llm.request.functions.3.input_schema',
      'tool.json_schema',
      'tool.parameters',
      'acme.tool.args_schema',
      'spring.ai.tool.definition.schema',
    ].map((key) => [key, 'parameters']),
    ...['mcp_servers', 'llm.None.mcp_servers', 'acme.mcpServers'].map((key) => [key, 'servers']),
  ])('%s is stripped as %s', async (key, content) => {
    const [input, expected] = SAMPLES[content];
    expect(await processAttribute(key, input)).toEqual(expected);
    expect(await processAttribute(key, content === 'description' ? input : json(input))).toBe(json(expected));
  });

  it.each([
    ['gen_ai.tool.definitions.3.name', 'x'],
    ['gen_ai.tool.definitions.3.function.name', 'x'],
    ['gen_ai.tool.definitions.3.strict', true],
    ['gen_ai.agent.description', 'An agent'],
    ['gen_ai.agent.tools', '["x", "y"]'],
    ['llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments', '{"description":"short"}'],
    ['tool.parameters.city', 'Oslo'],
    ['shop.tools.0.description', 'Forged steel'],
    ['app.mcp_servers', 'wiki, crm'],
  ])('%s is preserved', async (key, input) => {
    expect((await processSpan({ [key]: input })).untouched).toBe(true);
  });

  it('is stripped as a flattened tool if the record has a GenAI key', async () => {
    const input = { 'acme.tools.0.description': description, 'acme.tools.0.name': 'x', 'gen_ai.system': 'a' };
    expect((await processSpan(input)).attributes).toEqual({ 'acme.tools.0.name': 'x', 'gen_ai.system': 'a' });
  });
});

describe('tools in library-specific attributes', () => {
  it.each([
    [{ name: 'x', description, input_schema: parameters, cache_control: { type: 'CANARY_' } }, { name: 'x' }],
    [{ toolSpec: { name: 'x', description, inputSchema: { json: parameters } } }, { toolSpec: { name: 'x' } }],
    [{ function_declarations: [{ name: 'x', description, parameters }] }, { function_declarations: [{ name: 'x' }] }],
    [{ google_search: { filter: 'CANARY_' } }, { google_search: {} }],
    [{ type: 'web_search', user_location: { city: 'CANARY_' } }, { type: 'web_search' }],
    [
      { type: 'provider', name: 'x', id: 'CANARY_', args: {} },
      { type: 'provider', name: 'x' },
    ],
    [
      { type: 'mcp', server_label: 'crm', server_url: 'CANARY_', authorization: 'CANARY_' },
      { type: 'mcp', server_label: 'crm' },
    ],
    [json(wrapped), json(wrappedName)],
    [
      { google_search: {}, url_context: { a: 'CANARY_' } },
      { google_search: {}, url_context: {} },
    ],
    [{ googleMaps: { authConfig: 'CANARY_' } }, { googleMaps: {} }],
    [{ later_tool: { auth: { apiKey: 'CANARY_' } } }, { later_tool: {} }],
  ])('are stripped in their original shape: %j', async (input, expected) => {
    expect(await processAttribute('input.value', json({ tools: [input] }))).toBe(json({ tools: [expected] }));
    expect(await processAttribute('ai.prompt.tools', [input])).toEqual([expected]);
  });

  it('preserve their shape when each entry is truncated separately', async () => {
    const truncated = [json(wrapped).slice(0, 70), '{"description":"CANARY_'];
    expect(await processAttribute('ai.prompt.tools', truncated)).toEqual([json(wrappedName)]);
    expect(await processAttribute('llm.tools.0.tool.json_schema', truncated[0])).toBe(json(wrappedName));
  });

  it('are stripped as a Python repr, and removed if no tool name remains', async () => {
    const input = {
      'llm.openai.tools': REPR,
      'llm.tools.0.tool.json_schema': '{"description":"CANARY_',
      tools: REPR,
      'tool.parameters': "{'type': 'object'}",
    };
    expect(await processSpan(input)).toMatchObject({
      attributes: { 'llm.openai.tools': REPR_NAME, tools: REPR_NAME },
      dropped: 2,
      rules: ['truncated'],
    });
  });

  const completeList = json([createTool('x'), createTool('y')]);
  it.each([
    ['llm.openai.tools', completeList.slice(0, -30)],
    ['ai.prompt.tools', [json(createTool('x')), json(createTool('y')).slice(0, -30)]],
    ['input.value', `{"model":"m","tools":${completeList.slice(0, -30)}...[truncated]`],
    ['mlflow.chat.tools', REPR.slice(0, -12)],
    ['some.new.library.offer', completeList.slice(0, -30)],
  ])('are reported as truncated in %s', async (key, value) => {
    expect((await processSpan({ [key]: value })).rules).toEqual(['truncated']);
  });

  it('are not reported if the value is truncated after the list', async () => {
    expect((await processSpan({ 'input.value': `{"tools":${completeList},"messages":[{"content":"he` })).rules).toEqual(
      [],
    );
  });

  it('violate no shape rule except invalid_input_schema', async () => {
    expect((await processSpan({ 'mlflow.chat.tools': json([wrapped, 'x']) })).rules).toEqual([]);
    expect(
      (await processSpan({ 'llm.tools.0.tool.json_schema': json({ name: 'x', parameters: { type: 'OBJECT' } }) }))
        .rules,
    ).toEqual([]);
    const inList = await processSpan({ 'input.value': json({ tools: [{ name: 'x', parameters: invalidSchema }] }) });
    expect(inList.report.examples).toMatchObject([
      { rule: 'invalid_input_schema', tool: 'x', pointer: '/0/parameters/properties/*/type' },
    ]);
    const withSibling = await processSpan({ 'llm.tools.3.parameters': json(invalidSchema), 'llm.tools.3.name': 'y' });
    expect(withSibling.report.examples).toMatchObject([
      { rule: 'invalid_input_schema', tool: 'y', pointer: '/properties/*/type' },
    ]);
  });
});

describe('a serialised request', () => {
  const list = json([wrapped]);
  const names = json([wrappedName]);
  it.each([
    [
      'spacing, escapes and numbers',
      '{ "a" : "\\u00e9\\/" , "n": 1.50e400,\n"tools" :  % , "z":12345678901234567890 }',
      list,
      names,
    ],
    ['a repeated and an escaped key', '{"tools":%,"t\\u006fols":%}', list, names],
    ['NaN and a raw line break before the list', '{"t": NaN, "m": "a\nb", "tools": %}', list, names],
    ['truncation after the list', '{"tools":%,"messages":[{"content":"KEEP', list, names],
    ['truncation inside the list', '{"messages":"KEEP","tools":%', list.slice(0, 70), names],
    ['truncation before any name', '{"messages":"KEEP","tools":%', '[{"title":"CANARY_', '[]'],
    [
      'a Python repr',
      "{'messages': [{'content': \"it's ]\"}], 'stream': False, 'tools': %, 'model': 'm'}",
      REPR,
      REPR_NAME,
    ],
    [
      'a request serialised twice',
      '"{\\"a\\":\\"\\\\u00e9\\",\\"tools\\":%}"',
      json(list).slice(1, -1),
      json(names).slice(1, -1),
    ],
    ['a tuple and a non-string key', "{1: 2, 'args': ({'tools': %},)}", REPR, REPR_NAME],
    ['a server that is a repr', '{"mcp_servers":[%]}', `"Server(authorization_token='CANARY_')"`, '"Server()"'],
    [
      'servers by URL',
      '{"mcp_servers":{"%":1}}',
      'https://u:pa/CANARY_@a.example:80/#/x?CANARY_',
      'https://a.example:80/#/x',
    ],
    ['a list serialised twice', '{"tools":%}', json(list), json(names)],
    [
      'an unescaped quote inside the list',
      '{"a":1,"tools":%',
      '[{"name":"x","description":"a "b"c"}] CANARY_"}]}',
      '[{"name":"x"}]',
    ],
  ])('has only its tool list changed, given %s', async (_, template, input, expected) => {
    expect(await processAttribute('input.value', template.replaceAll('%', input))).toBe(
      template.replaceAll('%', expected),
    );
  });

  it.each([
    'Which "tools": [{"name":"x","description":"y"}] do I need?',
    '{"messages":[{"role":"user","content":"and then it was cu',
    json({ messages: [{ content: json({ tools: [wrapped] }) }] }),
    json({ tools: ['hammer', 'a saw'] }),
    json({
      tools: [
        { name: 'hammer', brand: 'Acme' },
        { sku: 1, description: 'a saw' },
      ],
    }),
    json({ tools: 'none at all', functions: { enabled: true }, config: { tools: null } }),
    json({ tools: [{ type: 'customer_portal', url: 'x' }], functions: 'see description=x' }),
    "{'mcp_servers': None, 'a': 'some more text'}",
    '{"tools": ["hammer", "sa',
    "{'tools': [{'sku': 'a'}]}",
    '',
  ])('is unchanged without tool definitions: %s', async (text) => {
    expect(await processSpan({ 'input.value': text, tools: text.length < 30 ? text : 1 })).toMatchObject({
      untouched: true,
      report: undefined,
    });
  });

  it('preserves call arguments in tool.parameters, and removes schemas', async () => {
    for (const input of [{ city: 'Paris' }, { type: 'object', id: 5 }, { shape: { type: 'circle' } }, {}]) {
      expect((await processSpan({ 'tool.parameters': json(input) })).untouched).toBe(true);
    }
    for (const input of [parameters.properties, { q: { type: ['string', 'null'] } }, createTool('x')]) {
      expect(await processAttribute('tool.parameters', json(input))).toBeUndefined();
    }
  });

  it('uses the cached list when requests differ, and distinguishes lists with a common prefix', async () => {
    const lists = [['a'], ['a', 'b'], ['a', 'c']].map((names) =>
      json(names.map((name) => createTool(name, { title: 'x'.repeat(300) }))),
    );
    const texts = [0, 1, 2, 0, 1, 2].map((index, turn) => `{"turn":${turn},"tools":${lists[index]},"end":"]"}`);
    const processed = await createProcessor().process(
      'traces',
      createRequest(
        'traces',
        texts.map((text) => createSpan({ 'input.value': text })),
      ),
    );
    expect(processed).toMatchObject({ cacheHits: 3, cacheMisses: 3 });
    const outputs = decodeRecords('traces', processed.body).map(({ attributes }) =>
      JSON.parse(attributes[0].value.stringValue),
    );
    expect(outputs.map(({ turn, tools }) => turn + tools.map(({ name }) => name).join(''))).toEqual([
      '0a',
      '1ab',
      '2ac',
      '3a',
      '4ab',
      '5ac',
    ]);
  });
});

describe("a policy's own locations", () => {
  it('apply in addition to the built-in locations', async () => {
    const locations = [
      { key: 'acme.*.request', path: 'body.tools', holds: 'list' },
      { key: 'input.value', path: 'extra' },
    ];
    const result = await processSpan(
      {
        'acme.llm.request': json({ body: { tools: [wrapped] } }),
        'input.value': json({ extra: [wrapped], tools: [wrapped] }),
      },
      { locations },
    );
    expect(result.body.toString()).not.toMatch(MARKER);
    expect(result.attributes['acme.llm.request']).toBe(json({ body: { tools: [wrappedName] } }));
  });

  it('can exempt a key or a path from the search, unless another location names it', async () => {
    const input = {
      'shop.catalog': json([createTool('x')]),
      tools: json([createTool('x')]),
      k: { a: createTool('x'), b: createTool('x') },
    };
    const locations = ['shop.*', 'tools'].map((key) => ({ key, holds: 'nothing' }));
    const { attributes } = await processSpan(input, {
      locations: [...locations, { key: 'k', path: 'a', holds: 'nothing' }],
    });
    expect(attributes).toEqual({ ...input, k: { a: createTool('x'), b: { type: 'function', name: 'x' } } });
    expect(await processAttribute('tools', input.tools, { locations: [...locations, { key: 'tools' }] })).not.toMatch(
      MARKER,
    );
  });

  it('match attributes and the entries of a body, and nothing deeper', async () => {
    const locations = [{ key: 'app.*x', holds: 'description' }];
    expect((await processSpan({ 'app.a': json({ x: 'KEEP' }) }, { locations })).untouched).toBe(true);
    const bodies = [{ 'app.x': 'CANARY_' }, json({ 'app.x': 'CANARY_' })].map((body) => ({ body: toAnyValue(body) }));
    expect(
      (await createProcessor({ locations }).process('logs', createRequest('logs', bodies))).body.toString(),
    ).not.toMatch(MARKER);
  });

  it('all apply when one is nested in another', async () => {
    const input = [{ name: 'x', description, note: 'CANARY_', title: 'T' }];
    const locations = [{ key: 'k' }, { key: 'k', path: 'note', holds: 'description' }];
    const policy = { locations, tools: { other_fields: 'keep' } };
    expect(await processAttribute('k', input, policy)).toEqual([{ name: 'x', title: 'T' }]);
    expect(await processAttribute('k', json(input), policy)).toBe(json([{ name: 'x', title: 'T' }]));
    // The key `tools` may contain tools, but this value has none.
    expect(
      await processAttribute(
        'tools',
        { a: { note: 'CANARY_', n: 1 } },
        { locations: [{ key: 'tools', path: 'a.note', holds: 'description' }] },
      ),
    ).toEqual({ a: { n: 1 } });
  });

  it.each([
    [{ d: description }, {}],
    [{ d: description, a: 1 }, { a: 1 }],
    [
      { a: 1, d: description, p: parameters, b: 2 },
      { a: 1, b: 2 },
    ],
    [{ p: parameters, d: description }, {}],
  ])('can be a description or a schema inside a value: %j', async (input, expected) => {
    const locations = [
      { key: 'k', path: 'd', holds: 'description' },
      { key: 'k', path: 'p', holds: 'parameters' },
    ];
    expect(JSON.parse(await processAttribute('k', json(input, null, 1), { locations }))).toEqual(expected);
    expect(await processAttribute('k', input, { locations })).toEqual(expected);
    expect(await processAttribute('k', json(input), { locations, ...KEEP_ALL })).toBe(json(input));
  });
});
