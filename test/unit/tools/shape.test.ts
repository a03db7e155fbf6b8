// Definitions under keys that are in no table, and similar data that must be preserved.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { hasToolKeyword } from '../../../src/tools/find/prefilter.js';
import { providerTool, toPythonRepr, SEEDED, serializer } from '../../support/arbitraries.js';
import {
  toAnyValue,
  toAttributes,
  DEFINITIONS,
  MARKER,
  fromAnyValue,
  decodeRecords,
  createRequest,
  createSpan,
  createTool,
} from '../../support/otlp.js';
import { createProcessor, processSpan, processDefinitions } from '../../support/processing.js';

const json = JSON.stringify;
const { description, parameters } = createTool('');
const GEN_AI = { 'gen_ai.operation.name': 'chat' };
const userMessage = { role: 'user', content: 'KEEP_PROMPT' };
const REQUEST = json({ messages: [userMessage], tools: [createTool('x')] });
const STRIPPED = json({ messages: [userMessage], tools: [{ type: 'function', name: 'x' }] });

const processAttribute = async (key: string, input: unknown, others = {}, policy = {}) =>
  (await processSpan({ [key]: input, ...others }, policy)).attributes[key];

async function processLogBody(body: unknown, fields = {}) {
  const processed = await createProcessor().process(
    'logs',
    createRequest('logs', [{ body: toAnyValue(body), ...fields }]),
  );
  return fromAnyValue(decodeRecords('logs', processed.body)[0].body);
}

describe.each([
  ['a structure', (value) => value],
  ['JSON', json],
  ['JSON serialised twice', (value) => json(json(value))],
  ['JSON after a BOM', (value) => `\ufeff${json(value)}`],
  ['a JSON line', (value) => `{"id":1}\n${json(value)}\n`],
  ['bytes', (value) => Buffer.from(json(value))],
  ['a repr', toPythonRepr],
  ['a repr of bytes', (value) => `b${toPythonRepr(json(value))}`],
])('as %s', (_, serialize) => {
  it.each([
    ...['parameters', 'inputSchema', 'InputSchema', 'parameterSchema', 'args_schema', 'fn_schema', 'schema'].map(
      (key) => [
        `a schema under ${key}`,
        { a: [{ b: { name: 'get_x', description, [key]: parameters }, c: 'KEEP' }] },
        { a: [{ b: { name: 'get_x' }, c: 'KEEP' }] },
      ],
    ),
    [
      'a tool whose schema is a tool',
      { name: 'x', description, json_schema: { name: 'x', parameters } },
      { name: 'x' },
    ],
    [
      'tools with an id for a name',
      { tools: [{ id: 'x', description, inputSchema: parameters }] },
      { tools: [{ id: 'x' }] },
    ],
    [
      "an MCP server's own tools",
      { mcp_servers: [{ token: 'CANARY_', tools: [createTool('x')] }] },
      { mcp_servers: [{ tools: [{ type: 'function', name: 'x' }] }] },
    ],
    ['a serialised schema', { name: 'x', inputSchema: json(parameters) }, { name: 'x' }],
    ['keys in capitals', { Name: 'x', Description: description, Parameters: parameters }, { Name: 'x' }],
    ['tools keyed by name', { box: { x: { description, inputSchema: parameters } } }, { box: { x: {} } }],
    [
      'a tool without a schema after one with',
      [createTool('x'), { name: 'y', description }],
      [{ type: 'function', name: 'x' }, { name: 'y' }],
    ],
    [
      'a custom wrapper',
      { tools: [{ type: 'acme.Tool', data: { name: 'x', description } }] },
      { tools: [{ type: 'acme.Tool', data: { name: 'x' } }] },
    ],
    ['an unambiguous tool', { tool: { name: 'get_x', description } }, { tool: { name: 'get_x' } }],
    [
      'a tool with sibling messages',
      { messages: [], tools: [{ name: 'A b', description, a: 'CANARY_' }] },
      { messages: [], tools: [{ name: 'A b' }] },
    ],
    [
      'a message that is a tool',
      [{ role: 'tool', content: createTool('x') }],
      [{ role: 'tool', content: { type: 'function', name: 'x' } }],
    ],
    [
      'a call that repeats its definition',
      { name: 'x', description, parameters, args: { city: 'KEEP_ARG' }, result: 'KEEP_RESULT' },
      { name: 'x', args: { city: 'KEEP_ARG' }, result: 'KEEP_RESULT' },
    ],
    [
      'an agent that is a tool and has tools',
      { name: 'a', inputSchema: parameters, instructions: 'KEEP', tools: [createTool('x')] },
      { name: 'a', instructions: 'KEEP', tools: [{ type: 'function', name: 'x' }] },
    ],
  ])('%s is stripped in its own shape', async (_, input, expected) => {
    expect(await processAttribute('k', serialize(input))).toEqual(serialize(expected));
  });

  it.each([
    ["a shop's tools", { tools: [{ name: 'hammer', description: 'Forged', sku: 'H-16' }] }],
    ["a shop's single tool", { tool: { name: 'Claw hammer', description: 'Forged', type: 'custom' } }],
    ['cloud functions', { functions: [{ name: 'resize_image', description: 'Thumbnails', runtime: 'node' }] }],
    ['a registered schema', { name: 'orders-value', description: 'Orders', schema: parameters }],
    ['a function with nothing else', { functions: [{ name: 'resize_image', description: 'Thumbnails' }] }],
    ["a pipeline's inputs", { name: 'deploy', description: 'Ships it', inputs: { env: { type: 'string' } } }],
  ])('preserves %s unless the record has a GenAI key', async (_, input) => {
    expect(
      (
        await processSpan({
          k: serialize(input),
          'user_agent.original': 'curl',
          'ai.operation.id': 'a',
          'agent.version': '1',
        })
      ).untouched,
    ).toBe(true);
    expect((await processSpan({ k: serialize(input), ...GEN_AI })).body.toString()).not.toContain('description');
  });

  it.each([
    ['a call', { name: 'x', parameters: { city: 'Oslo', description: 'short' } }],
    ['calls under tools', { tools: [{ type: 'function', name: 'x', arguments: { token: 'a', description: 'b' } }] }],
    ["a call's own data", { type: 'tool_call', arguments: { tools: [{ name: 'Hammer', description: 'KEEP' }] } }],
    ['arguments that look like a schema', { name: 'x', arguments: { type: 'object', description: 'KEEP' } }],
    ["a database's schema", { name: 'nightly', description: 'ETL', input_schema: 'sales' }],
    ['a definition under a prompt key', { model: 'm', input: json(createTool('x')), prompt: json(createTool('x')) }],
    ['a response format', { response_format: { json_schema: { name: 'x', schema: parameters } } }],
    ['a task', { name: 'x', description: 'KEEP_PROMPT', inputs: { city: 'Oslo' }, tools: [] }],
    ['a prompt that is a definition', [{ content: json(createTool('x')), role: 'user' }]],
    ['a response that is a definition', { parts: [{ text: json([createTool('x')]) }] }],
    ['a prompt that quotes a request', { prompt: `Is this right? ${REQUEST}` }],
  ])('preserves %s', async (_, input) => {
    expect((await processSpan({ k: serialize(input), ...GEN_AI })).untouched).toBe(true);
  });
});

describe('printed objects', () => {
  const fields = `description=${toPythonRepr(description)}, parameters=${toPythonRepr(parameters)}`;
  it.each([
    [
      `Request(prompt='KEEP', tools=(Tool(name='x', ${fields}),), n=None)`,
      "Request(prompt='KEEP', tools=(Tool(name='x'),), n=None)",
    ],
    [`(Spec(${fields}, name='x'), 5)`, "(Spec(name='x'), 5)"],
    [
      "name='x' description='CANARY_' args_schema=<class 'a.B'> cache=<function f at 0x7f> retries=2",
      "name='x' retries=2",
    ],
    [
      "[Call(role=<Role.A: 'a'>, at=datetime.datetime(2027, 1, 2), kind=list[int] | None), WebTool(name='get_x', description='CANARY_')]",
      "[Call(role=<Role.A: 'a'>, at=datetime.datetime(2027, 1, 2), kind=list[int] | None), WebTool(name='get_x')]",
    ],
    [`{ name: 'x', description: "CANARY_", parameters: { type: 'object' } }`, "{ name: 'x' }"],
    ['ToolSpecification { name = "get_x", description = "CANARY_" }', 'ToolSpecification { name = "get_x" }'],
    [
      `[Declaration(description="""CANARY_\nsay "a" now""", name='x', parameters=${toPythonRepr(parameters)}), 5]`,
      "[Declaration(name='x'), 5]",
    ],
    [`{ a: 'one\\n' +\n 'two', b: Spec(name='x', ${fields}) }`, "{ a: 'one\\n' +\n 'two', b: Spec(name='x') }"],
    [`[{name=x, description=CANARY_, and more, parameters=${json(parameters)}}]`, '[{name=x}]'],
    [`<State id='a' tools=[Tool(name='x', ${fields})]>`, "<State id='a' tools=[Tool(name='x')]>"],
    [`event: message\ndata: ${REQUEST}\n\n`, `event: message\ndata: ${STRIPPED}\n\n`],
    [`Request(content=b${toPythonRepr(REQUEST)})`, `Request(content=b${toPythonRepr(STRIPPED)})`],
  ])('are stripped in their own syntax: %s', async (input, expected) => {
    expect(await processAttribute('k', input)).toBe(expected);
  });

  it('violate no rule when the schema is a class repr', async () => {
    expect((await processSpan({ k: "Tool(name='x', description='d', args_schema=<class 'A'>)" })).report).toMatchObject(
      {
        tools: 1,
        definitions: { valid: 1 },
      },
    );
  });

  it('are reduced to the leading name if they are unstructured text in a tool list', async () => {
    const tools = [`x, described as CANARY_, takes ${toPythonRepr(parameters.properties)}`];
    expect(await processAttribute('input.value', json({ tools }))).toBe('{"tools":["x"]}');
  });
});

describe('a quoted request', () => {
  const quoteFormats = [
    (text) => `400 (it's bad) for ${text}, giving up`,
    (text) => `[WARN] sent ${text} and ${text}`,
    (text) => `level=info msg="model's call" body=${json(text)} ms=3`,
    (text) => `Error: ${json(text)}\n    at call (a.js:1)`,
    (text) => json({ msg: `failed: ${text}` }),
  ];
  it.each(quoteFormats)('is stripped in a log body, an exception and a status: %#', async (quote) => {
    expect(await processLogBody(quote(REQUEST))).toBe(quote(STRIPPED));
    const createFailedSpan = (text) =>
      createSpan(
        {},
        {
          status: { message: text },
          events: [{ attributes: toAttributes({ 'exception.message': text, 'exception.stacktrace': text }) }],
        },
      );
    const { body } = await createProcessor().process(
      'traces',
      createRequest('traces', [createFailedSpan(quote(REQUEST))]),
    );
    expect(body).toEqual(createRequest('traces', [createFailedSpan(quote(STRIPPED))]));
  });

  it.each([
    ["sent Tool(name='get_x', description='CANARY_', func=<function f>)", "sent Tool(name='get_x')"],
    [
      `sent Definition[name=x, description=CANARY_, inputSchema=${json(parameters)}] once`,
      'sent Definition[name=x] once',
    ],
  ])('may be a printed object: %s', async (input, expected) => {
    expect(await processLogBody(input)).toBe(expected);
  });

  it('is preserved in a prompt', async () => {
    const prompt = `Is this right? ${REQUEST}`;
    expect(
      (await processSpan({ 'input.value': prompt, 'llm.input_messages.0.message.content': REQUEST })).untouched,
    ).toBe(true);
    expect(await processLogBody(prompt, { eventName: 'gen_ai.user.message' })).toBe(prompt);
    expect(await processLogBody({ prompt })).toEqual({ prompt });
  });

  it('is stripped without removing stack frames that quote the first line of a call', async () => {
    const createStackTrace = (line: string, quoted: string) =>
      `  File "a.py"\n    ${line}\n    ^^^^\n  File "b.py"\nValueError: ${quoted}`;
    for (const [line, expected = line] of [
      ['call(tools=[{'],
      ['Agent(tools=[Tool(name="b",'],
      ['f(tools=[Tool(name="b", description="CANARY_",', 'f(tools=[Tool(name="b")]'],
    ]) {
      expect(await processAttribute('exception.stacktrace', createStackTrace(line, REQUEST), GEN_AI)).toBe(
        createStackTrace(expected, STRIPPED),
      );
    }
  });

  it('is found after an unescaped quote', async () => {
    expect(await processAttribute('k', `{"a":"say "hi" now","b":${REQUEST}}`)).toBe(
      `{"a":"say "hi" now","b":${STRIPPED}}`,
    );
  });
});

it("validates and strips the convention's attribute inside maps and JSON", async () => {
  const [input, expected] = [[{ name: 'x', description }], [{ type: 'function', name: 'x' }]];
  expect(await processSpan({ gen_ai: { tool: { definitions: input } } })).toMatchObject({
    attributes: { gen_ai: { tool: { definitions: expected } } },
    rules: ['missing_type'],
  });
  expect(await processLogBody(json({ attributes: { [DEFINITIONS]: input } }))).toBe(
    json({ attributes: { [DEFINITIONS]: expected } }),
  );
});

it.each([{ $defs: { A: { type: 'float' } } }, { prefixItems: [{ type: 'float' }] }])('validates %j', async (schema) => {
  const { report } = await processDefinitions([createTool('x', { parameters: schema })]);
  expect(report.examples).toMatchObject([
    {
      rule: 'invalid_parameters',
      pointer: expect.stringMatching(/^\/0\/parameters\/(\$defs\/\*|prefixItems\/0)\/type$/),
    },
  ]);
});

it('strips sibling attributes as a tool if one of them is a schema', async () => {
  const input = { name: 'x', description, input_schema: json(parameters), 'os.name': 'a', 'os.description': 'A b' };
  expect((await processSpan(input)).attributes).toEqual({ name: 'x', 'os.name': 'a', 'os.description': 'A b' });
});

it('applies the tool policy to tools that are found by shape', async () => {
  const overrides = [{ match: { tool: 'y' }, tools: { parameters: 'keep' } }];
  const policy = { tools: { description: { max_chars: 6 } }, overrides };
  const expected = { type: 'function', description: 'CANARY' };
  expect(await processAttribute('k', { a: createTool('x'), b: createTool('y') }, {}, policy)).toEqual({
    a: { ...expected, name: 'x' },
    b: { ...expected, name: 'y', parameters },
  });
});

it('leaks nothing from a JSON or repr request that is truncated at any offset, and is idempotent', async () => {
  const instance = createProcessor();
  await fc.assert(
    fc.asyncProperty(
      fc.array(providerTool, { minLength: 1, maxLength: 2 }),
      fc.oneof(serializer, fc.constant(toPythonRepr)),
      async (tools, serialise) => {
        const chars = [...serialise({ messages: [userMessage], tools })];
        const spans = chars.map((_, index) => createSpan({ payload: chars.slice(0, index + 1).join('') }));
        const input = createRequest('traces', spans);
        const { body } = await instance.process('traces', input);
        expect(body.toString()).not.toMatch(MARKER);
        expect(body.toString().split('KEEP_PROMPT')).toHaveLength(input.toString().split('KEEP_PROMPT').length);
        expect((await instance.process('traces', body)).body.equals(body)).toBe(true);
      },
    ),
    { ...SEEDED, numRuns: 40, endOnFailure: true },
  );
});

it.each(['description', 'Parameters', 'inputSchema', 'tools', 'functions', 'definitions', 'mcp_servers', 'mcpServers'])(
  'the prefilter matches %s as a key at every offset, but not as a word in text',
  (word) => {
    for (let offset = 0; offset < 40; offset++) {
      const matchesPrefilter = (suffix: string) => {
        const text = Buffer.from(`${'x'.repeat(offset)}${word}${suffix}`.padEnd(48, '1'));
        return hasToolKeyword(text, 0, text.length);
      };
      expect(
        ['":1', "':1", '\\":1', '=1', ': 1', ' = 1', '\x12\x01'].filter((suffix) => !matchesPrefilter(suffix)),
      ).toEqual([]);
      expect([' and', ', so', 'y":'].filter(matchesPrefilter)).toEqual([]);
    }
  },
);
