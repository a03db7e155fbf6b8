// `check` and `apply` on documents that contain tools: an MCP server's response, or a request to a model.
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { cleanUp, runCli } from '../../support/sidecar.js';

afterAll(cleanUp);

const json = JSON.stringify;
const runOnFile = (command: string, content: string, ...args: string[]) =>
  runCli([command, 'in', ...args], { files: { in: content } });
const getPolicyArgs = (name: string) => ['--policy', join(process.cwd(), `config/policies/${name}.yaml`)];

/** Returns two tools: either with their schemas under `key`, of which the second is invalid, or already stripped. */
type ToolsFactory = (key: string, wrapSchema?: (schema: object) => object) => object[];
const createFullTools: ToolsFactory = (key, wrapSchema = (schema) => schema) =>
  Object.entries({ good: 'string', bad: 'banana' }).map(([name, type]) => ({
    name,
    description: 'Internal notes',
    [key]: wrapSchema({ type: 'object', properties: { city: { type } } }),
  }));
const createStrippedTools: ToolsFactory = () => [{ name: 'good' }, { name: 'bad' }];

const createMcpResponse = (tools: ToolsFactory) => ({
  jsonrpc: '2.0',
  id: 7,
  result: { tools: tools('inputSchema'), nextCursor: 'n' },
});
const createChatRequest = (tools: ToolsFactory, content: string) => ({
  model: 'm',
  messages: [{ role: 'user', content }],
  tools: tools('parameters').map((tool) => ({ type: 'function', function: tool })),
});

const DOCUMENTS: [string, string, (tools: ToolsFactory, content: string) => object][] = [
  ['an MCP result', '/1/inputSchema', (tools) => createMcpResponse(tools).result],
  ['an MCP result in its envelope', '/1/inputSchema', createMcpResponse],
  ['a request to OpenAI chat', '/1/function/parameters', createChatRequest],
  [
    'a request to OpenAI responses',
    '/1/parameters',
    (tools, input) => ({
      model: 'm',
      input,
      tools: tools('parameters').map((tool) => ({ type: 'function', ...tool })),
    }),
  ],
  ['a request to Anthropic', '/1/input_schema', (tools, system) => ({ system, tools: tools('input_schema') })],
  [
    'a request to Gemini',
    '/0/functionDeclarations/1/parametersJsonSchema',
    (tools, text) => ({
      contents: [{ parts: [{ text }] }],
      tools: [{ functionDeclarations: tools('parametersJsonSchema') }],
    }),
  ],
  [
    'a request to Bedrock',
    '/1/toolSpec/inputSchema/json',
    (tools, text) => ({
      system: [{ text }],
      toolConfig: { tools: tools('inputSchema', (json) => ({ json })).map((toolSpec) => ({ toolSpec })) },
    }),
  ],
  [
    'a batch of requests to Anthropic',
    '/1/input_schema',
    (tools, system) => ({ requests: [{ custom_id: 'a', params: { system, tools: tools('input_schema') } }] }),
  ],
  [
    'a request of a shape that no provider has',
    '/1/argsSchema',
    (tools, ask) => ({ job: { ask, setup: { functions: tools('argsSchema') } } }),
  ],
];

describe.concurrent.each(DOCUMENTS)('%s', (_, pointer, createDocument) => {
  const text = json(createDocument(createFullTools, 'Write to ann@example.com'), null, 2);

  it('has its tool schemas validated by check', async () => {
    const { code, stdout } = await runOnFile('check', text, '--format', 'json');
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      tools: 2,
      violations: [
        { rule: 'invalid_input_schema', tool: 'bad', attribute: '', pointer: `${pointer}/properties/city/type` },
      ],
    });
  });

  it('is stripped and redacted by apply, and retains its structure', async () => {
    const { stdout } = await runOnFile('apply', text, ...getPolicyArgs('pii'));
    expect(JSON.parse(stdout)).toEqual(createDocument(createStrippedTools, 'Write to <email>'));
  });
});

describe.concurrent('a document', () => {
  const schema = { type: 'object' };
  it.each([
    [
      { tools: [{ inputSchema: schema }, 7, null, 'refund', { name: 3 }, { name: 'a', description: ['b'] }] },
      [
        'tool_not_object /1',
        'tool_not_object /2',
        'tool_not_object /3',
        'missing_name /0',
        'invalid_name /4/name',
        'invalid_description /5/description',
      ],
    ],
    [
      {
        model: 'm',
        tools: [
          { type: 'namespace', name: 'crm', tools: [{ type: 'function', ...createFullTools('parameters')[1] }, 7] },
        ],
      },
      ['invalid_input_schema /0/tools/0/parameters/properties/city/type', 'tool_not_object /0/tools/1'],
    ],
    [
      [{ type: 'namespace', name: 'crm', tools: [{ type: 'function', ...createFullTools('parameters')[1] }] }],
      ['invalid_input_schema /0/tools/0/parameters/properties/city/type'],
    ],
    [{ tools: [{ name: 'a', outputSchema: { type: 'strng' } }] }, ['invalid_input_schema /0/outputSchema/type']],
    [
      { model: 'm', tools: [{ type: 'function', function: { parameters: schema } }, { type: 'web_search' }] },
      ['missing_name /0'],
    ],
    [
      { toolConfig: { tools: [{ toolSpec: { name: 1, inputSchema: { json: schema } } }] } },
      ['invalid_name /0/toolSpec/name'],
    ],
    [
      {
        tools: [
          { functionDeclarations: createFullTools('parameters') },
          { functionDeclarations: [{ name: 'own', description: null, parameters: { type: 'OBJECT' } }] },
          { googleSearch: {} },
        ],
      },
      ['invalid_input_schema /0/functionDeclarations/1/parameters/properties/city/type'],
    ],
  ])('has each entry of its tool list validated (%#)', async (document, expected) => {
    const { code, stdout } = await runOnFile('check', json(document), '--format', 'json');
    expect(JSON.parse(stdout).violations.map(({ rule, pointer }) => `${rule} ${pointer}`)).toEqual(expected);
    expect(code).toBe(1);
  });

  it('has its messages removed by the strict policy, and its settings and tool names preserved', async () => {
    const { stdout } = await runOnFile(
      'apply',
      `${json(createChatRequest(createFullTools, 'Hello'))}\n${json(createMcpResponse(createFullTools))}\n`,
      ...getPolicyArgs('strict'),
    );
    expect(stdout).toBe(
      `${json({ ...createChatRequest(createStrippedTools, ''), messages: undefined })}\n${json(createMcpResponse(createStrippedTools))}\n`,
    );
  });

  it('is redacted even without tools, including the siblings of its result', async () => {
    const createLines = (content: string) =>
      `${json({ model: 'm', input: content })}\n${json({ jsonrpc: '2.0', result: {}, note: content })}\n`;
    expect((await runOnFile('apply', createLines('ann@example.com'), ...getPolicyArgs('pii'))).stdout).toBe(
      createLines('<email>'),
    );
  });

  it('may be one of several JSON lines, whose violations are summed', async () => {
    const lines = [
      { jsonrpc: '2.0', id: 1, result: { serverInfo: { name: 'shop' } } },
      createMcpResponse(createFullTools),
      createMcpResponse(createFullTools),
    ];
    const { stdout } = await runOnFile('check', lines.map((line) => json(line)).join('\n'));
    expect(stdout).toMatch(/^in:2: invalid_input_schema \(2 times\)\n[^]*Validated 4 tools in 2 values: 1 violation/);
  });

  it.each([
    (result: object) =>
      `: ping\r\n\r\nid: 1\r\nevent: message\r\ndata: ${json({ jsonrpc: '2.0', id: 2, result })}\r\n\r\n`,
    (result: object) => `${json({ server: 'x', result })}\n`,
  ])('is stripped inside any envelope, even without schemas (%#)', async (wrap) => {
    const { stdout } = await runOnFile('apply', wrap({ tools: [{ name: 'refund', description: 'Internal notes' }] }));
    expect(stdout).toBe(wrap({ tools: [{ name: 'refund' }] }));
  });

  it('without tools is reported on stderr, and the JSON report has only the documented keys', async () => {
    const files = {
      good: json(createMcpResponse(createFullTools)),
      failed: json({ jsonrpc: '2.0', id: 1, error: { code: -32601 } }),
    };
    const { stdout, stderr } = await runCli(['check', '--format', 'json', 'good', 'failed'], { files });
    expect(stderr).toBe('toolsieve: no tool found in failed\n');
    expect(Object.keys(JSON.parse(stdout).violations[0]).join(' ')).toBe(
      'rule service library tool attribute pointer fix count source trace_id',
    );
  });

  it('may be a server-sent event', async () => {
    const createEvent = (tools: ToolsFactory) => `event: message\ndata: ${json(createMcpResponse(tools))}\n\n`;
    expect((await runOnFile('check', createEvent(createFullTools))).stdout).toContain('tool      bad');
    expect((await runOnFile('apply', createEvent(createFullTools))).stdout).toBe(createEvent(createStrippedTools));
  });
});
