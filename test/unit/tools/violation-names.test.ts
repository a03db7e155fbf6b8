import { describe, expect, it } from 'vitest';
import { DEFINITIONS, createRequest, createSpan, createTool } from '../../support/otlp.js';
import { createProcessor, loadBuiltInPolicy, processSpan } from '../../support/processing.js';

/** Returns each violation as `rule tool pointer`, and asserts that JSON text and a structured value agree. */
async function listViolations(list: unknown[], policy = {}): Promise<string[]> {
  const [asText, asStructure] = await Promise.all(
    [JSON.stringify(list), list].map(async (value) => {
      const body = createRequest('traces', [createSpan({ [DEFINITIONS]: value })]);
      const { sources } = await createProcessor(policy, { listsAllViolations: true }).process('traces', body);
      return sources[0].examples.map(({ rule, tool, pointer }) => `${rule} ${tool} ${pointer}`);
    }),
  );
  expect(asStructure).toEqual(asText);
  return asText;
}

const createGroup = (...names: string[]) => ({ functionDeclarations: names.map((name) => ({ name })) });

it('names every tool of a Gemini group, and no tool outside the group', async () => {
  expect(await listViolations([createTool('fine'), createGroup('a', 'b')])).toEqual([
    'missing_type a /1',
    'missing_type b /1',
    'missing_name a /1',
    'missing_name b /1',
  ]);
});

it('names every tool of a nested list', async () => {
  expect(await listViolations([[createTool('a'), [createTool('b')]], createTool('fine')])).toEqual([
    'tool_not_object a /0',
    'tool_not_object b /0',
  ]);
});

it('names each built-in tool of one entry', async () => {
  expect(await listViolations([{ googleSearch: {}, codeExecution: {} }])).toEqual(
    expect.arrayContaining(['missing_type googleSearch /0', 'missing_type codeExecution /0']),
  );
});

it('names only the tool that contains the error, even if another index is a prefix of its index', async () => {
  const names = Array.from({ length: 11 }, (_, index) => (index === 10 ? 'too.dotted' : `t${index}`));
  const declaration = { properties: { name: { pattern: '^\\w+$' } } };
  const schema = { items: { properties: { functionDeclarations: { items: declaration } } } };
  const violations = await listViolations([createGroup(...names)], { tools: { schema } });
  expect(violations.filter((violation) => violation.startsWith('custom_schema'))).toEqual([
    'custom_schema too.dotted /0/functionDeclarations/10/name',
  ]);
});

it('names no tool for an error outside the tools or in the list itself', async () => {
  expect(await listViolations([{ type: 1, ...createGroup('a') }])).toContain('invalid_type  /0/type');
  expect(await listViolations([createTool('a')], { tools: { schema: { minItems: 2 } } })).toEqual(['custom_schema  ']);
  const contains = { properties: { name: { const: 'c' } } };
  expect(await listViolations([createTool('a'), createTool('b')], { tools: { schema: { contains } } })).toEqual([
    'custom_schema  ',
  ]);
});

it('counts tools in indexed attributes as one list, and masks a name that the policy redacts', async () => {
  const names = ['ann@example.com', ...Array.from({ length: 19 }, (_, index) => `t${index}`)];
  const attributes = names.map((name, index) => [
    `llm.tools.${index}.tool.json_schema`,
    JSON.stringify({ name, input_schema: { type: 'banana' } }),
  ]);
  const instance = createProcessor({ redact: [{ name: 'mail', detect: ['email'], action: 'mask' }] });
  const { sources } = await instance.process(
    'traces',
    createRequest('traces', [createSpan(Object.fromEntries(attributes))]),
  );
  expect(sources[0].examples).toMatchObject([
    { toolCount: 20, tool: '****', otherTools: ['t0', 't1'], hidesName: true },
  ]);
});

describe.each(['Get the weather', 'météo', '天気'])('under strict, the name %s', (name) => {
  const invalidTool = { name, input_schema: { type: 'banana' } };
  const escapeNonAscii = (text: string) =>
    text.replace(/[^ -~]/g, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`);

  it.each([
    { [DEFINITIONS]: JSON.stringify([invalidTool]) },
    { [DEFINITIONS]: [invalidTool] },
    { 'llm.openai.tools': escapeNonAscii(JSON.stringify([invalidTool])) },
    { state: { tools: [invalidTool] } },
  ])('is shown if it is exported: %#', async (input) => {
    const { report } = await processSpan(input, loadBuiltInPolicy('strict'));
    expect(report.examples[0]).toMatchObject({ tool: name, hidesName: false });
  });

  it('is hidden if its value is removed', async () => {
    const input = { state: { tools: [invalidTool], note: 'This is free text.' } };
    const { report, attributes } = await processSpan(input, loadBuiltInPolicy('strict'));
    expect(attributes.state).toBeUndefined();
    expect(report.examples[0]).toMatchObject({ tool: '****', hidesName: true });
  });
});
