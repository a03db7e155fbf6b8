// A built-in tool that the conventions write as `_OTHER` with a `type_original`, and without a name.
import { describe, expect, it } from 'vitest';
import { createCatalogRequest } from '../../../src/catalog/catalog-record.js';
import { DEFINITIONS, fromAttributes, decodeRecords, createRequest, createSpan } from '../../support/otlp.js';
import { createProcessor, loadBuiltInPolicy, processSpan, processDefinitions } from '../../support/processing.js';

const json = JSON.stringify;
const SEARCH = { type: '_OTHER', type_original: 'web_search_20250305' };
const BASH = { type: '_OTHER', type_original: 'anthropic.bash_20250124' };
const SEARCH_WITH_SETTINGS = { ...SEARCH, user_location: 'CANARY_DESC' };

const NON_IDENTIFIERS = [
  'Searches the CANARY_DESC web',
  `CANARY_${'long_'.repeat(20)}`,
  'https://user:CANARY_SECRET@example.com/?key=CANARY_SECRET',
  json({ description: 'CANARY_DESC' }),
  '検索して要約します',
];

describe.each<[string, (tools: object[]) => unknown]>([
  ['JSON text', json],
  ['a structured value', (tools) => tools],
])('in %s', (_, serialize) => {
  it.each(['default', 'pii', 'strict'])('an _OTHER tool is valid and unchanged under the %s policy', async (name) => {
    const result = await processDefinitions(serialize([SEARCH, BASH]), loadBuiltInPolicy(name));
    expect(result).toMatchObject({ rules: [], untouched: true });
  });

  it.each([
    [SEARCH_WITH_SETTINGS, SEARCH],
    [
      { ...SEARCH_WITH_SETTINGS, name: 'search' },
      { ...SEARCH, name: 'search' },
    ],
    [
      { type: '_OTHER', type_original: 'mcp', server_label: 'crm', authorization: 'CANARY_SECRET' },
      { type: '_OTHER', type_original: 'mcp', name: 'crm' },
    ],
    [
      { type: 'function', name: 'f', type_original: 'CANARY_DESC' },
      { type: 'function', name: 'f' },
    ],
  ])('%j is valid and is stripped to %j', async (input, expected) => {
    const { rules, tools } = await processDefinitions(serialize([input]));
    expect([rules, tools]).toEqual([[], [expected]]);
  });

  it.each([
    { type: '_OTHER' },
    { ...SEARCH, type_original: null },
    { ...SEARCH, type_original: { description: 'CANARY_DESC' } },
    { ...SEARCH, type_original: ['CANARY_DESC'] },
    { ...SEARCH, type: '_other' },
    { ...SEARCH, type: 'web_search' },
  ])('%j still needs a name', async (input) => {
    const { rules, tools } = await processDefinitions(serialize([input]));
    expect([rules, tools]).toEqual([['missing_name'], [{ type: input.type, name: input.type }]]);
  });

  it.each(NON_IDENTIFIERS)('the type_original %j is removed', async (text) => {
    const { tools } = await processDefinitions(serialize([{ ...SEARCH, type_original: text }]));
    expect(tools).toEqual([{ type: '_OTHER', name: '_OTHER' }]);
  });
});

it.each([
  "[{'type': '_OTHER', 'type_original': 'web_search_20250305', 'user_location': 'CANARY_DESC'}]",
  "[BuiltInTool(type='_OTHER', type_original='web_search_20250305', user_location='CANARY_DESC')]",
  '[BuiltInTool{type=_OTHER, type_original=web_search_20250305, user_location=CANARY_DESC}]',
])('an _OTHER tool is read from the repr %s', async (repr) => {
  expect((await processDefinitions(repr)).tools).toEqual([SEARCH]);
  const { attributes } = await processSpan({ 'llm.request.tools': repr });
  expect(attributes['llm.request.tools']).toBe(repr.replace(/, '?user_location.*CANARY_DESC'?/, ''));
});

it('an _OTHER tool is removed if the value is truncated inside type_original', async () => {
  const { rules, tools } = await processDefinitions(json([BASH, SEARCH]).slice(0, -8));
  expect([rules, tools]).toEqual([['truncated'], [BASH]]);
});

it.each(['mlflow.chat.tools', 'request.tools'])('an _OTHER tool is stripped in %s', async (key) => {
  const { attributes } = await processSpan({ [key]: json([SEARCH_WITH_SETTINGS]) });
  expect(attributes).toEqual({ [key]: json([SEARCH]) });
});

it('preserves type_original when max_bytes removes the other fields', async () => {
  const policy = { tools: { other_fields: 'keep', max_bytes: json([SEARCH]).length } };
  expect((await processDefinitions(json([SEARCH_WITH_SETTINGS]), policy)).tools).toEqual([SEARCH]);
});

it('an _OTHER tool is named by type_original in overrides and violations', async () => {
  const overrides = [{ match: { tool: 'web_search_*' }, tools: { other_fields: 'keep' } }];
  const input = [SEARCH_WITH_SETTINGS, { ...BASH, note: 'CANARY_DESC', input_schema: { type: 'float' } }];
  const { tools, report } = await processDefinitions(json(input), { overrides });
  expect(tools).toEqual([SEARCH_WITH_SETTINGS, BASH]);
  expect(report.examples).toMatchObject([{ rule: 'invalid_input_schema', tool: BASH.type_original }]);
});

const flattenTool = (tool: object) =>
  Object.fromEntries(Object.entries(tool).map(([key, value]) => [`${DEFINITIONS}.0.${key}`, value]));

describe('in flattened attributes', () => {
  it('type_original is preserved', async () => {
    expect((await processSpan(flattenTool(SEARCH_WITH_SETTINGS))).attributes).toEqual(flattenTool(SEARCH));
  });

  it.each([
    ...NON_IDENTIFIERS.map((text) => ({ ...SEARCH, type_original: text })),
    { type: '_OTHER', 'type_original.note': 'CANARY_DESC' },
    { type: 'function', type_original: 'CANARY_DESC' },
  ])('only the type of %j is preserved', async (input) => {
    expect((await processSpan(flattenTool(input))).attributes).toEqual(flattenTool({ type: input.type }));
  });
});

describe('in the catalog', () => {
  async function getCatalogEntry(attributes: object) {
    const instance = createProcessor({ catalog: { exporter: 'apm' } });
    const { toolSets } = await instance.process('traces', createRequest('traces', [createSpan(attributes)]));
    const [toolSet] = toolSets.values();
    const [record] = decodeRecords('logs', (await createCatalogRequest(toolSet, [], 0, instance, 'apm')).body);
    return {
      hash: toolSet.hash,
      names: toolSet.identities.map(({ name }) => name),
      tools: JSON.parse(fromAttributes(record.attributes)[DEFINITIONS]),
    };
  }

  it('an _OTHER tool is recorded without a name, and changes are tracked by type_original', async () => {
    const { names, tools } = await getCatalogEntry({ [DEFINITIONS]: json([SEARCH_WITH_SETTINGS, BASH]) });
    expect(tools).toEqual([SEARCH_WITH_SETTINGS, BASH]);
    expect(names).toEqual([SEARCH.type_original, BASH.type_original]);
  });

  it('the hash depends on type_original, and not on the location or encoding', async () => {
    const { hash } = await getCatalogEntry({ [DEFINITIONS]: json([SEARCH]) });
    for (const attributes of [{ [DEFINITIONS]: [SEARCH] }, { 'request.tools': json([SEARCH]) }, flattenTool(SEARCH)])
      expect((await getCatalogEntry(attributes)).hash).toBe(hash);
    expect((await getCatalogEntry({ [DEFINITIONS]: json([BASH]) })).hash).not.toBe(hash);
  });

  it('an object that is recognized by its shape includes type_original', async () => {
    const tool = { ...SEARCH, description: 'Searches', parameters: { type: 'object', properties: {} } };
    expect((await getCatalogEntry({ 'agent.state': json({ current: tool }) })).tools).toEqual([tool]);
  });
});
