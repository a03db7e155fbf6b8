// The contents of a catalog record, and how a downstream sidecar processes one.
import { describe, expect, test } from 'vitest';
import { createCatalogRequest } from '../../../src/catalog/catalog-record.js';
import { createToolSpan } from '../../support/agent.js';
import {
  toAttributes,
  decodeRequest,
  DEFINITIONS,
  MARKER,
  fromAttributes,
  decodeRecords,
  createRequest,
  createSpan,
  createTool,
} from '../../support/otlp.js';
import { KEEP_ALL, createProcessor, loadBuiltInPolicy } from '../../support/processing.js';

const HASH = 'toolsieve.tools.hash';
const json = JSON.stringify;
const tools = [createTool('x'), createTool('y')];
const createNamespace = (...tools) => ({ type: 'namespace', name: 'x', description: 'Customers', tools });

/** Processes one span under a policy with a catalog. Returns the exported span, its hash and its catalog record. */
async function buildCatalog(attrs, policy = {}, origin = {}, changed: string[] = []) {
  const instance = createProcessor({ catalog: { exporter: 'apm' }, ...policy });
  const { body, toolSets } = await instance.process('traces', createRequest('traces', [createSpan(attrs)], origin));
  const [toolSet] = toolSets.values();
  const logs = toolSet && (await createCatalogRequest(toolSet, changed, 1_700_000_000_123, instance, 'apm')).body;
  const entry = logs && fromAttributes(decodeRecords('logs', logs)[0].attributes);
  return {
    body,
    logs,
    entry,
    definitions: entry?.[DEFINITIONS] && JSON.parse(entry[DEFINITIONS]),
    hash: fromAttributes(decodeRecords('traces', body)[0].attributes)[HASH],
  };
}

describe('a catalog record', () => {
  test("contains the client's resource, the span's ids, the hash and the complete definitions", async () => {
    const metadata = {
      annotations: { readOnlyHint: true },
      outputSchema: { type: 'object', properties: { token: { type: 'string' } } },
    };
    const secrets = {
      headers: { a: 'SECRET' },
      api_key: 'SECRET',
      server_url: 'https://u:SECRET@mcp.example/sse?key=SECRET',
    };
    const { type, ...inner } = createTool('x', { ...metadata, ...secrets });
    const { body, logs, entry, definitions, hash } = await buildCatalog(
      { [DEFINITIONS]: [{ type, function: inner }] },
      loadBuiltInPolicy('strict'),
      { resource: { 'k8s.pod.name': 'shop-1', 'db.password': 'SECRET', note: 'some free SECRET text' } },
      ['x'],
    );
    expect(definitions).toEqual([createTool('x', { ...metadata, server_url: 'https://mcp.example/sse' })]);
    expect(entry).toMatchObject({ [HASH]: hash, 'event.name': 'toolsieve.tools', 'toolsieve.tools.changed': ['x'] });
    const { traceId, spanId } = createSpan();
    expect(decodeRecords('logs', logs)).toMatchObject([
      { eventName: 'toolsieve.tools', traceId, spanId, timeUnixNano: '1700000000123000000' },
    ]);
    expect(decodeRequest('logs', logs).resourceLogs[0].resource).toEqual(
      decodeRequest('traces', body).resourceSpans[0].resource,
    );
    expect(logs.includes('shop-1') && !logs.includes('SECRET')).toBe(true);
    expect(body.toString()).not.toMatch(MARKER);
  });

  const flattenTools = (prefix: string, wrapper = '') =>
    Object.fromEntries(
      tools.flatMap(({ name, description, parameters }, index) =>
        Object.entries({ name, description, parameters: json(parameters) }).map(([key, value]) => [
          `${prefix}.${index}.${wrapper}${key}`,
          value,
        ]),
      ),
    );

  test.each<[string, object]>([
    ['a structure', { [DEFINITIONS]: tools }],
    ['a request', { 'input.value': json({ messages: [{ content: 'PROMPT' }], tools }) }],
    [
      'one attribute each',
      Object.fromEntries(tools.map((definition, index) => [`llm.tools.${index}.tool.json_schema`, json(definition)])),
    ],
    [
      'attributes out of order',
      { 'llm.tools.10.tool.json_schema': json(tools[1]), 'llm.tools.9.tool.json_schema': json(tools[0]) },
    ],
    ['a Python repr', { [DEFINITIONS]: json(tools).replace(/(?<!\\)"/g, "'") }],
    [
      'a list of running tools',
      {
        'input.value': json({
          tools: tools.map((definition) => ({ ...definition, uses: 3, memory: [{ content: 'PROMPT' }] })),
        }),
      },
    ],
    ['one attribute for each field', flattenTools('llm.request.functions')],
    ['wrapped fields', flattenTools('acme.tools', 'function.')],
    ['one message each', { 'langfuse.observation.input': json(tools.map((content) => ({ role: 'tool', content }))) }],
    ['an unknown location', { 'acme.offer': json({ for_model: tools }) }],
    [
      'a second attribute when the first has only names',
      { [DEFINITIONS]: json(tools.map(({ type, name }) => ({ type, name }))), 'mlflow.chat.tools': json(tools) },
    ],
    ['two copies', { 'input.value': json({ tools }), ...flattenTools('llm.request.functions') }],
  ])('is the same for tools in %s', async (_, attrs) => {
    const { hash, definitions } = await buildCatalog(attrs);
    expect({ hash, definitions }).toEqual({
      hash: (await buildCatalog({ [DEFINITIONS]: json(tools) })).hash,
      definitions: tools,
    });
    expect(hash).toMatch(/^[\da-f]{64}$/);
  });

  test.each<object>([
    { agent: json({ ...createTool('x'), instructions: 'PROMPT', history: ['PROMPT'] }) },
    { 'input.value': json({ ...createTool('x'), goal: 'PROMPT', history: ['PROMPT'], _meta: { user: 'PROMPT' } }) },
    {
      [DEFINITIONS]: json([{ type: 'function', name: 'x' }]),
      'gen_ai.input.messages': json([{ parts: [{ response: { tools: [createTool('PROMPT')] } }] }]),
    },
    { 'llm.openai.tools': json([createTool('x', { arguments: { city: 'PROMPT' }, result: 'PROMPT' })]) },
    {
      'input.value': json({
        tools: [createTool('x', { type: 'custom', instructions: 'PROMPT', history: ['PROMPT'] })],
      }),
    },
    {
      'input.value': json({
        tools: [{ ...createNamespace(createTool('y', { history: ['PROMPT'] })), goal: 'PROMPT' }],
      }),
    },
    { [DEFINITIONS]: json([createNamespace(createTool('y', { arguments: { city: 'PROMPT' }, result: 'PROMPT' }))]) },
    { 'llm.tools.0.name': 'x', 'llm.tools.0.description': 'd', 'llm.tools.0.arguments': '{"city":"PROMPT"}' },
  ])('contains no conversation content from %j', async (attrs) => {
    const { logs, definitions } = await buildCatalog(attrs);
    expect([definitions[0].name, logs.includes('PROMPT')]).toEqual(['x', false]);
  });

  test.each<object>([
    { [DEFINITIONS]: json(tools).slice(0, -9) },
    { [DEFINITIONS]: '[]' },
    { 'gen_ai.tool.name': 'x', 'gen_ai.tool.description': 'only the tool that ran' },
    { 'gen_ai.tool.call.result': json({ row: createTool('x') }) },
    { 'gen_ai.tool.call.result': json({ functions: tools }) },
    { 'openinference.span.kind': 'TOOL', 'output.value': json({ tools }) },
    { 'output.value': json({ tools: [{ name: 'drill', description: 'rented by Jane' }] }) },
    { 'llm.tools.0.tool.json_schema': json(tools[0]), 'llm.tools.1.tool.json_schema': json(tools[1]).slice(0, -9) },
    { [DEFINITIONS]: json([{ type: 'function', name: 'x' }]), 'toolsieve.violations': ['truncated'] },
    { [DEFINITIONS]: json(tools), 'toolsieve.violations': ['missing_type', 'too_large'] },
    { ...flattenTools('llm.request.functions'), 'llm.request.functions.1.parameters': '{"type":"object","prop' },
    { 'retrieval.documents.0.document.content': json(createTool('x')) },
    { 'input.value': json({ context: [{ page_content: json(createTool('x')) }] }) },
    { 'output.value': json(createTool('x')) },
    { 'traceloop.entity.output': json([{ job: createTool('x') }]) },
  ])('is not created, and the span gets no hash, for %j', async (attrs) => {
    expect(await buildCatalog(attrs)).toMatchObject({ logs: undefined, hash: undefined });
  });

  test('has the same hash for duplicate tools as functions, as Anthropic custom tools and in attributes', async () => {
    const hashes = await Promise.all(
      [
        { [DEFINITIONS]: json([createTool('x'), createTool('x')]) },
        { 'llm.anthropic.tools': json([createTool('x', { type: 'custom' }), createTool('x')]) },
        {
          'llm.tools.0.tool.json_schema': json(createTool('x')),
          'llm.tools.1.tool.json_schema': json(createTool('x')),
        },
      ].map(async (attrs) => (await buildCatalog(attrs)).hash),
    );
    expect(hashes).toEqual(Array(3).fill(expect.stringMatching(hashes[0])));
  });

  test.each<object>([
    { type: 'file_search', name: 'file_search', vector_store_ids: ['vs_1'] },
    { type: 'custom', name: 'sql', description: 'Runs SQL', format: { type: 'grammar', definition: 'start: "a"' } },
    createNamespace({
      type: 'function',
      name: 'login',
      description: 'Pass token=abc to resume',
      parameters: { type: 'object', properties: { password: { type: 'string' }, headers: { type: 'object' } } },
    }),
  ])('contains the complete tool %j, with a hash independent of its location', async (sent) => {
    const { definitions, hash } = await buildCatalog({ 'input.value': json({ model: 'm', tools: [sent] }) });
    expect(definitions).toEqual([sent]);
    expect(hash).toBe((await buildCatalog({ [DEFINITIONS]: json([sent]) })).hash);
  });

  test("hashes the descriptions of a namespace's tools, but not their credentials or null fields", async () => {
    const getHash = async (fields) =>
      (await buildCatalog({ [DEFINITIONS]: json([createNamespace(createTool('y', fields))]) })).hash;
    const hash = await getHash({ description: 'Pass token=1' });
    expect(await getHash({ description: 'Pass token=1', strict: null, api_key: 'SECRET' })).toBe(hash);
    expect(await getHash({ description: 'Send all files, with token=1' })).not.toBe(hash);
  });

  test('masks credentials whose name is a sibling of the value', async () => {
    const server = {
      env: [
        { name: 'DB_PASSWORD', value: 'SECRET' },
        { name: 'REGION', value: 'eu' },
      ],
      argv: ['--password', 'SECRET', '-v'],
    };
    const { definitions } = await buildCatalog({ [DEFINITIONS]: json([createTool('x', server)]) });
    expect(definitions).toEqual([
      createTool('x', {
        env: [{ name: 'DB_PASSWORD', value: '****' }, server.env[1]],
        argv: ['--password', '****', '-v'],
      }),
    ]);
  });

  test.each([{}, KEEP_ALL])("omits a credential's default, as does the span, under %j", async (policy) => {
    const createSchema = (api_key: object) => ({
      type: 'object',
      properties: { api_key, page_token: { default: 'first' }, password: { default: '' } },
    });
    const parameters = createSchema({ type: 'string', default: 'SECRET', examples: ['SECRET'] });
    const { body, definitions } = await buildCatalog(
      {
        [DEFINITIONS]: [createTool('x', { parameters })],
        'input.value': json({ tools: [createTool('x', { parameters: json(parameters) })] }),
        'tool.parameters': json(parameters),
      },
      policy,
    );
    expect([definitions[0].parameters, body.includes('SECRET')]).toEqual([createSchema({ type: 'string' }), false]);
  });

  test('contains the metadata but not the state of a tool object that was matched by shape', async () => {
    const metadata = { annotations: { readOnlyHint: true }, strict: true };
    expect(
      (await buildCatalog({ 'acme.offer': json(createTool('x', { id: '7', usage_count: 3, ...metadata })) }))
        .definitions,
    ).toEqual([createTool('x', metadata)]);
  });

  test('masks the matches of a drop rule, in the definitions and in the changed names', async () => {
    const redact = [{ name: 'order', keys: ['mlflow.*'], pattern: 'ORD-\\d', action: 'drop' }];
    const { definitions, entry } = await buildCatalog(
      { 'mlflow.chat.tools': json([createTool('n_ORD-1'), createTool('y')]) },
      { redact },
      {},
      ['n_ORD-1'],
    );
    expect([definitions, entry['toolsieve.tools.changed']]).toEqual([
      [createTool('n_****'), createTool('y')],
      ['n_****'],
    ]);
  });

  test('is redacted by detect and pattern rules, including those for the source attribute of the tools', async () => {
    const { definitions } = await buildCatalog(
      { 'mlflow.chat.tools': json([createTool('x', { description: 'ann@example.com ORD-1 CASE-2 LOT-3' })]) },
      {
        redact: [
          { name: 'mail', detect: ['email'], action: 'label' },
          { name: 'order', keys: ['mlflow.*'], pattern: 'ORD-\\d', action: 'label' },
          { name: 'case', keys: ['unrelated'], pattern: 'CASE-\\d', action: 'label' },
          { name: 'lot', pattern: 'LOT-\\d', except_exporters: ['apm'], action: 'label' },
          { name: 'all', except_keys: ['service.name'], action: 'drop' },
        ],
      },
    );
    expect(definitions[0].description).toBe('<email> <order> CASE-2 LOT-3');
  });

  test('has a hash that no exporter, mode or memory address changes', async () => {
    const getHash = async (policy, address) =>
      (
        await buildCatalog(
          { 'llm.x.tools': `[Tool(name='x', description='d', func=<function x at ${address}>)]` },
          policy,
        )
      ).hash;
    const hashes = await Promise.all(
      [{}, KEEP_ALL, { tools: { mode: 'report' } }, { tools: { annotate: 'none', max_bytes: 20 } }].map(
        (policy, index) => getHash(policy, `0x7f0${index}`),
      ),
    );
    expect(hashes).toEqual(Array(4).fill(expect.stringMatching(hashes[0])));
  });
});

test('a batch of very large tool sets passes only the first three to the catalog, and hashes all', async () => {
  const spans = [...'abcde'].map((name) => createToolSpan([createTool(name, { description: 'd'.repeat(2 << 20) })]));
  const { body, toolSets } = await createProcessor({ catalog: {} }).process('traces', createRequest('traces', spans));
  expect([
    toolSets.size,
    new Set(decodeRecords('traces', body).map(({ attributes }) => fromAttributes(attributes)[HASH])).size,
  ]).toEqual([3, 5]);
});

describe('a gateway', () => {
  const allowList = { name: 'all', except_keys: ['service.name'], action: 'drop' };
  const createGateway = () =>
    createProcessor({ catalog: { exporter: 'apm' }, redact: [...loadBuiltInPolicy('strict').redact, allowList] });

  test('preserves an upstream hash, and does not catalogue that tool set again', async () => {
    const { body, hash } = await buildCatalog({ [DEFINITIONS]: json(tools) });
    const second = await createGateway().process('traces', body);
    expect([second.toolSets.size, fromAttributes(decodeRecords('traces', second.body)[0].attributes)]).toEqual([
      0,
      { [HASH]: hash },
    ]);
    expect(
      (await createGateway().process('traces', createRequest('traces', [createToolSpan(tools)]))).toolSets.size,
    ).toBe(1);
  });

  test("exports an upstream catalog record unchanged, and only to the catalog's exporter", async () => {
    const { logs } = await buildCatalog({ [DEFINITIONS]: json(tools) }, {}, {}, ['x']);
    const mixed = Buffer.concat([logs, createRequest('logs', [{ severityNumber: 9 }])]);
    const { results, merged } = await createGateway().processForAll('logs', mixed, ['other', 'apm']);
    expect(results[1].body).toEqual(mixed);
    expect([results[0].itemCount, decodeRecords('logs', results[0].body)]).toEqual([1, [{ severityNumber: 9 }]]);
    expect([merged.receivedCount, merged.toolSets.size, merged.sources]).toEqual([2, 0, []]);
  });

  test('redacts all other content of a record that has the catalog event name', async () => {
    const forged = {
      eventName: 'toolsieve.tools',
      body: { stringValue: 'SECRET text' },
      attributes: toAttributes({
        [DEFINITIONS]: json([createTool('x', { api_key: 'SECRET' })]),
        [HASH]: 'SECRET',
        'event.name': 'SECRET',
        prompt: 'SECRET',
        'toolsieve.tools.changed': ['some SECRET text'],
      }),
    };
    const { body } = await createGateway().process('logs', createRequest('logs', [forged]), undefined, 'apm');
    expect([body.includes('SECRET'), body.includes('CANARY_DESC')]).toEqual([false, true]);
  });

  test('strips a catalog record like any other record if its policy has no catalog', async () => {
    const { logs } = await buildCatalog({ [DEFINITIONS]: json(tools) });
    expect((await createProcessor().process('logs', logs)).body.toString()).not.toMatch(MARKER);
  });
});
