// Tests the recipe's `tools.schema`, which detects valid draft-07 schemas that model providers reject.
import { afterAll, expect, test } from 'vitest';
import { createTool } from '../../support/otlp.js';
import { readExample } from '../../support/recipes.js';
import { cleanUp, runCli } from '../../support/sidecar.js';

afterAll(cleanUp);

const policy = readExample('Catching what model providers refuse', 'policy.yaml');

async function runCheck(lists: object[][]) {
  const files = Object.fromEntries(lists.map((list, index) => [`${index}.json`, JSON.stringify(list)]));
  const { stdout } = await runCli(['check', '--format', 'json', '--policy', 'policy.yaml', ...Object.keys(files)], {
    files: { ...files, 'policy.yaml': policy },
  });
  return JSON.parse(stdout);
}

const createObjectSchema = (properties: object) => ({ type: 'object', properties });

/** Returns tools that contain `schema` at different locations in their parameters, each with its JSON pointer. */
const createToolsContaining = (schema: object) =>
  Object.entries({
    '/properties/a': createObjectSchema({ a: schema }),
    '/properties/type': createObjectSchema({ type: schema }),
    '/properties/items': createObjectSchema({ items: schema }),
    '/properties/a/items/properties/b': createObjectSchema({
      a: { type: 'array', items: createObjectSchema({ b: schema }) },
    }),
    '/properties/a/items/0': createObjectSchema({ a: { type: 'array', items: [schema] } }),
    '/properties/a/prefixItems/0': createObjectSchema({ a: { type: 'array', items: {}, prefixItems: [schema] } }),
    '/properties/a/anyOf/1': createObjectSchema({ a: { anyOf: [{ type: 'null' }, schema] } }),
    '/properties/a/oneOf/0/allOf/0': createObjectSchema({ a: { oneOf: [{ allOf: [schema] }] } }),
    '/additionalProperties': { type: 'object', additionalProperties: schema },
    '/patternProperties/x': { type: 'object', patternProperties: { x: schema } },
    '/$defs/a': { type: 'object', $defs: { a: schema } },
    '/definitions/a': { type: 'object', definitions: { a: schema } },
  }).map(([pointer, parameters], index) => ({
    pointer: `/parameters${pointer}`,
    entry: createTool(`tool_${index}`, { parameters }),
  }));

test.concurrent.for(
  Object.entries({
    'a long, dotted or spaced name': ['n'.repeat(65), 'orders.search', 'search orders'].map((name) => ({
      pointer: '/name',
      entry: createTool(name),
    })),
    'a root that is not an object': [
      { pointer: '/parameters/type', entry: createTool('text', { parameters: { type: 'string' } }) },
      { pointer: '/parameters/type', entry: createTool('list', { parameters: { type: 'array', items: {} } }) },
      {
        pointer: '/parameters',
        entry: createTool('union', { parameters: { anyOf: [createObjectSchema({}), createObjectSchema({})] } }),
      },
      { pointer: '/inputSchema/type', entry: createTool('mcp', { inputSchema: { type: 'string' } }) },
      { pointer: '/input_schema/type', entry: createTool('anthropic', { input_schema: { type: 'string' } }) },
    ],
    'an array without items': createToolsContaining({ type: 'array' }),
    'a nullable array without items': createToolsContaining({ type: ['array', 'null'] }),
  }),
)('%s is reported with its tool name and pointer', async ([, cases], { expect }) => {
  const { violations } = await runCheck([[createTool('good'), ...cases.map(({ entry }) => entry)]]);
  const expected = cases.map(({ entry, pointer }, index) =>
    expect.objectContaining({ rule: 'custom_schema', tool: entry.name, pointer: `/${index + 1}${pointer}` }),
  );
  expect(violations).toEqual(expect.arrayContaining(expected));
  expect(violations).toHaveLength(cases.length);
});

test('valid tools have no violations', async () => {
  const data = { type: 'array' };
  const tools = [
    createTool('n'.repeat(64)),
    createTool('Search-orders_2'),
    createTool('null_parameters', { parameters: null }),
    { type: 'function', name: 'no_parameters' },
    { type: 'web_search', name: 'web_search' },
    ...[
      { type: 'array', items: { type: 'string' } },
      { type: ['string', 'null'] },
      { type: 'object', additionalProperties: false, default: data, examples: [data], enum: [data] },
    ].flatMap((schema) => createToolsContaining(schema).map(({ entry }) => entry)),
  ];
  expect(await runCheck([tools])).toMatchObject({ tools: tools.length, violations: [] });
});

test('the schema also applies to tools in an MCP result and in a model request', async () => {
  const { violations } = await runCheck([
    { tools: [createTool('good'), { name: 'a.b', inputSchema: createObjectSchema({}) }] },
    {
      model: 'm',
      tools: [
        { type: 'function', function: { name: 'list', parameters: createObjectSchema({ a: { type: 'array' } }) } },
      ],
    },
    { tools: [{ functionDeclarations: [{ name: 'gemini', parameters: { type: 'OBJECT' } }, { name: 'c.d' }] }] },
    { toolConfig: { tools: [{ toolSpec: { name: 'bedrock', inputSchema: { json: { type: 'string' } } } }] } },
  ] as any);
  expect(violations).toMatchObject([
    { rule: 'custom_schema', tool: 'a.b', pointer: '/1/name' },
    { rule: 'custom_schema', tool: 'list', pointer: '/0/function/parameters/properties/a' },
    { rule: 'custom_schema', tool: 'c.d', pointer: '/0/functionDeclarations/1/name' },
    { rule: 'custom_schema', tool: 'bedrock', pointer: '/0/toolSpec/inputSchema/json/type' },
  ]);
});
