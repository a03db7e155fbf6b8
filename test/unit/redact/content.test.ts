// Tests the content presets, and which parts of a conversation `truncate` preserves.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { toPythonRepr, SEEDED, text } from '../../support/arbitraries.js';
import {
  toAnyValue,
  toAttributes,
  DEFINITIONS,
  fromAttributes,
  decodeRecords,
  createRequest,
  createSpan,
  createTool,
} from '../../support/otlp.js';
import { createProcessor, loadBuiltInPolicy, processSpan } from '../../support/processing.js';
import { createSeededRandom } from '../../support/random.js';

const json = JSON.stringify;
const createDropPolicy = (overrides: object) => ({ redact: [{ name: 'r', action: 'drop', ...overrides }] });
const FREE_TEXT = createDropPolicy({ preset: 'free_text' });
const STRICT = loadBuiltInPolicy('strict');

async function processAndGetSpan(spanAttributes: object, spanFields = {}, policy = STRICT) {
  return decodeRecords(
    'traces',
    (await createProcessor(policy).process('traces', createRequest('traces', [createSpan(spanAttributes, spanFields)])))
      .body,
  )[0];
}

describe('free_text', () => {
  it.each([
    ['k', 'two words'],
    ['k', '请总结'],
    ['k', 'a'.repeat(129)],
    ['k', Buffer.from('label')],
    ['k', ['label', 'two words']],
    ['k', json({ a: [{ b: 'two words' }] })],
    ['k', { 'a key with spaces': 1 }],
    ['k', '{"input":"word"}'],
    ['k', 'Step(a=1) and then words'],
    ['k', '{"a":"cut after two wo'],
    ['k', "{'a':'O'Brien will be fired'}"],
    ['k', `/9j/${createSeededRandom(1).bytes(600).toString('base64').replaceAll('=', '')}`],
    ['tool.input.city', 'Oslo'],
    ['result.name', 'Ada Lovelace'],
    ['word_count.output', 'word'],
    ['entity.name', 'Find the Bluefinch audit'],
    ['acme.search.query', 'word'],
    ['acme.toolArgs', '{"city":"Oslo"}'],
    ['acme.args.city', 'Oslo'],
    ['input.value', 'https://a.example/page'],
    ['exception.message', 'word'],
    ['process.command_args', ['node', 'a.js']],
    ['user.name', 'Ada Lovelace'],
    ['tool.task_name', 'Find the audit'],
    ['step.name', 'What is the weather?'],
    ['step.name', 'a name of far too many words'],
  ])('removes %s = %j', async (key, value) => {
    expect(await processSpan({ [key]: value }, FREE_TEXT)).toMatchObject({ attributes: {}, dropped: 1 });
  });

  it.each([
    ['k', 'a'.repeat(128)],
    ['k', ''],
    ['result', 12.5],
    ['output', false],
    ['k', ['stop', 1]],
    ['usage', '{"input": 50, "details": {"tier": "flex"}}'],
    ['usage', "{'prompt_tokens': 5, 'audio': None}"],
    ['llm.token_count.prompt', '12'],
    ['gen_ai.agent.name', 'Support Agent'],
    ['crewai.agent.role', 'Senior Data Research Analyst'],
    ['gen_ai.system', 'Azure OpenAI'],
    ['input.mime_type', 'text/plain'],
    ['agents', json([{ name: 'Support Agent' }])],
    ['user_agent.original', 'Mozilla/5.0 (X11; Linux x86_64)'],
    ['process.runtime.description', '3.11.7 (main) [GCC 12.2.0]'],
    ['url.full', `https://a.example/${'a/'.repeat(100)}`],
  ])('preserves %s = %j', async (key, value) => {
    expect((await processSpan({ [key]: value }, FREE_TEXT)).untouched).toBe(true);
  });

  it.each([
    [
      'url.full',
      'https://u:p@a.example/s?q=a+b&page=2&word#part',
      'https://****@a.example/s?q=****&page=****&****#****',
    ],
    ['http.target', '/s?q=a', '/s?q=****'],
    ['k', 'a.example/s?q=a', 'a.example/s?q=****'],
    ['url.query', 'q=a&empty=', 'q=****&empty='],
    ['k', json({ link: 'https://a.example/?q=a' }), json({ link: 'https://a.example/?q=****' })],
  ])('masks the query in %s', async (key, sent, expected) => {
    expect((await processSpan({ [key]: sent }, FREE_TEXT)).attributes[key]).toBe(expected);
  });

  it('preserves a stripped tool list, but removes an unstripped one in report mode', async () => {
    const sent = { [DEFINITIONS]: json([createTool('Search the web, or a page of it')]) };
    expect((await processSpan(sent, FREE_TEXT)).attributes[DEFINITIONS]).toBe(
      json([{ type: 'function', name: 'Search the web, or a page of it' }]),
    );
    expect((await processSpan(sent, { ...FREE_TEXT, tools: { mode: 'report' } })).attributes).toEqual({});
  });

  it('preserves the keys that except_keys lists', async () => {
    const policy = createDropPolicy({ preset: 'free_text', except_keys: ['db.query.text', 'k.summary'] });
    const sent = { 'db.query.text': 'SELECT 1', k: { summary: 'a b', id: 'c' } };
    expect((await processSpan({ ...sent, other: 'a b' }, policy)).attributes).toEqual(sent);
  });

  it('preserves bodies, statuses and span names that except_keys lists by field name', async () => {
    const policy = createDropPolicy({ preset: 'free_text', except_keys: ['(body)', '(status)', '(name)'] });
    const logs = createRequest('logs', [{ body: toAnyValue('a log line') }]);
    expect((await createProcessor(policy).process('logs', logs)).body).toBe(logs);
    expect((await processAndGetSpan({ input: 'a b c' }, { name: 'a b c' }, policy)).name).toBe('a b c');
    expect((await processAndGetSpan({}, { status: { message: 'no route' } }, policy)).status.message).toBe('no route');
  });

  it('applies to resources, bodies, statuses and exceptions', async () => {
    const bodies = ['a log line', 'agent.started', { msg: 'word' }].map((body) => ({ body: toAnyValue(body) }));
    const logs = await createProcessor(FREE_TEXT).process(
      'logs',
      createRequest('logs', bodies, { resource: { note: 'two words' } }),
    );
    expect(logs.body.toString()).not.toMatch(/log line|word/);
    expect(logs.body.toString()).toContain('agent.started');
    const error = { 'exception.type': 'ValueError', 'exception.message': 'bad', 'exception.stacktrace': 'at a\nat b' };
    const result = await processAndGetSpan(
      {},
      { status: { code: 2, message: 'bad' }, events: [{ name: 'exception', attributes: toAttributes(error) }] },
    );
    expect(result.status.message).toBeFalsy();
    expect(fromAttributes(result.events[0].attributes)).toEqual({ 'exception.type': 'ValueError' });
  });

  it('does not cache a result that depends on the resource', async () => {
    const instance = createProcessor(
      createDropPolicy({ preset: 'free_text', match: { resource: { 'service.name': 'b' } } }),
    );
    const isExported = async (service: string) =>
      (
        await instance.process('traces', createRequest('traces', [createSpan({ k: 'a b' })], { service }))
      ).body.includes('a b');
    expect([await isExported('a'), await isExported('b'), await isExported('a')]).toEqual([true, false, true]);
  });
});

it('applies rules to every occurrence of a repeated tool list, according to its key', async () => {
  const instance = createProcessor(createDropPolicy({ keys: ['mlflow.*'], pattern: 'private', action: 'mask' }));
  const list = json([createTool('private')]);
  const sent = createRequest(
    'traces',
    Array(3).fill(createSpan({ 'ai.prompt.tools': list, 'mlflow.chat.tools': list })),
  );
  expect(
    (await instance.process('traces', sent)).body
      .toString()
      .match(/private|\*{4}/g)
      .join(),
  ).toBe(Array(3).fill('private,****').join());
});

describe('span name redaction', () => {
  const createMessages = (content: string) => ({ 'gen_ai.input.messages': json([{ role: 'user', content }]) });
  it.each([
    ['Find the audit.task', { anything: 'Find the audit' }, '****.task'],
    ['Find the audit', { input: 'Find the audit' }, '****'],
    ['agent.Où est le café?.run', { 'input.value': '["O\\u00f9 est le caf\\u00e9?"]' }, 'agent.****.run'],
    ['Task: Summarise the merger agreem...', createMessages('Summarise the merger agreement'), 'Task: ****...'],
    ['run 请总结这份协议', createMessages('请总结这份协议'), 'run ****'],
    ['Find the audit', { 'crew.task.name': 'Find the audit' }, '****'],
    ['search bluefinch', { query: 'bluefinch' }, 'search ****'],
    ['GET /search?q=bluefinch', {}, 'GET /search?q=****'],
  ])('masks repeated content or query values in %s', async (name, spanAttributes, expected) => {
    expect((await processAndGetSpan(spanAttributes, { name })).name).toBe(expected);
  });

  it("masks the part of an event name that repeats its span's content", async () => {
    expect(
      (await processAndGetSpan({ input: 'Find the audit' }, { events: [{ name: 'Find the audit' }] })).events[0].name,
    ).toBe('****');
  });

  it('masks the part of a span name that repeats the content of an event', async () => {
    const events = [{ name: 'gen_ai.user.message', attributes: toAttributes({ content: 'Find the audit' }) }];
    expect((await processAndGetSpan({}, { name: 'run Find the audit', events })).name).toBe('run ****');
  });

  it.each([
    [
      'load the user profile',
      { 'logfire.msg': 'load the user profile', 'logfire.msg_template': 'load the user profile' },
    ],
    ['call the model {name}', { 'logfire.msg': 'call the model a' }],
    [
      'execute_tool get_weather',
      { ...createMessages('use get_weather'), input: 'get_weather', 'gen_ai.tool.name': 'get_weather' },
    ],
    [
      'invoke_agent Senior Data Analyst',
      { ...createMessages('You are Senior Data Analyst.'), 'gen_ai.agent.name': 'Senior Data Analyst' },
    ],
    ['tools', { output: 'tools' }],
  ])('preserves the name %s', async (name, spanAttributes) => {
    expect((await processAndGetSpan(spanAttributes, { name })).name).toBe(name);
  });
});

it('genai_content removes embeddings and prompt variables, but preserves numbers and booleans', async () => {
  const vector = Array.from({ length: 32 }, (_, index) => index / 7);
  const preserved = {
    'gen_ai.prompt.variable.age': 5,
    events: true,
    'embedding.shape': [1, 1536],
    'cvss.vector': 'AV:N',
  };
  const removed = {
    'gen_ai.prompt.variable.who': 'Ada',
    'gen_ai.event.content': 'a',
    'acme.query_vector': vector,
    'acme.embeddings': json([vector]),
  };
  expect(
    (await processSpan({ ...preserved, ...removed }, createDropPolicy({ preset: 'genai_content' }))).attributes,
  ).toEqual(preserved);
});

describe('truncate on a conversation', () => {
  const truncateAttribute = async (value: unknown, max_chars: number) =>
    (await processSpan({ k: value }, createDropPolicy({ keys: ['k'], action: 'truncate', max_chars }))).attributes.k;
  const createTurn = (role: string, content: unknown) => ({ role, content });
  const system = createTurn('system', 'Be brief.');
  const question = createTurn('user', 'What is the total?');
  const history = Array.from({ length: 30 }, (_, index) =>
    createTurn(index % 2 ? 'assistant' : 'user', `turn ${index} ${'word '.repeat(10)}`),
  );

  it('masks media before it truncates strings', async () => {
    const createImageTurns = (data: string) => [
      createTurn('user', [{ url: `data:image/png;base64,${data}` }, { text: 'word '.repeat(60) }]),
    ];
    expect(
      await truncateAttribute(json(createImageTurns(createSeededRandom(1).bytes(3000).toString('base64'))), 500),
    ).toBe(json(createImageTurns('****')));
  });

  it('truncates long strings before it removes turns', async () => {
    const truncated = JSON.parse(
      await truncateAttribute(json([system, createTurn('tool', 'word '.repeat(1000)), question]), 500),
    );
    expect(truncated).toEqual([system, createTurn('tool', expect.stringMatching(/^(word ){70}.*…$/)), question]);
  });

  it.each([
    ['a list', (createMessages) => createMessages],
    ['a request', (createMessages) => ({ model: 'm', seed: 1, messages: createMessages, stream: true })],
  ])('removes the oldest turns of %s, as text and as a structure', async (_, wrapMessages) => {
    const sent = wrapMessages([system, ...history, question]);
    const expected = wrapMessages([system, ...history.slice(-4), question]);
    expect(await truncateAttribute(json(sent), json(expected).length)).toBe(json(expected));
    expect(await truncateAttribute(sent, json(expected).length)).toEqual(expected);
  });

  it('preserves the question that precedes tool results, and removes the newest turn last', async () => {
    const steps = Array(20).fill(createTurn('tool', 'word '.repeat(10)));
    const sent = json({ settings: Array(500).fill(true), messages: [system, question, ...steps] });
    expect(JSON.parse(await truncateAttribute(sent, 200))).toEqual({ messages: [system, question, steps[0]] });
    expect(JSON.parse(await truncateAttribute(json([system, question]), 50))).toEqual([question]);
  });

  const padding = 'word '.repeat(20);
  it.each([
    [
      'tool results in user turns',
      [system, question, ...Array(20).fill(createTurn('user', [{ type: 'tool_result', content: padding }]))],
    ],
    [
      'roles under type',
      [
        { type: 'system', content: 'Be brief.' },
        ...Array(20).fill({ type: 'ai', content: padding }),
        { type: 'human', content: question.content },
      ],
    ],
    ['a question after its context', [system, createTurn('user', `${'word '.repeat(600)}${question.content}`)]],
    [
      'an image as numbers',
      [system, createTurn('user', [{ bytes: Array(3000).fill(255) }, { text: question.content }])],
    ],
  ])('preserves the system prompt and the question with %s', async (_, sent) => {
    for (const serialize of [json, toPythonRepr])
      expect(await truncateAttribute(serialize(sent), 600)).toMatch(/Be brief\..*What is the total\?/);
  });

  it('preserves the start of an oversized newest turn, and handles millions of escapes', async () => {
    expect(await truncateAttribute(json([...history, createTurn('tool', Array(200).fill({ row: 1 }))]), 50)).toBe(
      '[{"role":"tool","content":[{"row":1},{"row":1}]}]',
    );
    expect(JSON.parse(await truncateAttribute(json({ a: '"'.repeat(3.5e6) }), 200)).a).toMatch(/^"+…$/);
  });

  it('returns valid JSON within the limit, and is idempotent', async () => {
    const long = fc.array(text, { maxLength: 60, size: 'max' }).map((parts) => parts.join(''));
    const turns = fc.array(
      fc.record({
        role: fc.constantFrom('system', 'user', 'tool'),
        content: fc.oneof(long, fc.array(long, { maxLength: 2 })),
      }),
    );
    await fc.assert(
      fc.asyncProperty(turns, fc.integer({ min: 2, max: 1500 }), async (sent, max) => {
        fc.pre(!json(sent).includes('\ufffd'));
        const truncated = await truncateAttribute(json(sent), max);
        expect([...truncated].length).toBeLessThanOrEqual(max);
        expect(JSON.parse(truncated)).toBeInstanceOf(Array);
        expect(truncated).not.toContain('\ufffd');
        expect(await truncateAttribute(truncated, max)).toBe(truncated);
      }),
      { ...SEEDED, numRuns: 500 },
    );
  });
});
