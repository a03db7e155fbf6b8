import { isUtf8 } from 'node:buffer';
import { createHmac } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { compilePolicy } from '../../../src/policy/policy.js';
import { SEEDED, serializer, text } from '../../support/arbitraries.js';
import {
  toAnyValue,
  toAttributes,
  decodeRequest,
  DEFINITIONS,
  encodeRequest,
  fromAttributes,
  decodeRecords,
  createRequest,
  createSpan,
  createTool,
} from '../../support/otlp.js';
import {
  HASH_KEY,
  createProcessor,
  createRulePolicy,
  loadBuiltInPolicy,
  processSpan,
} from '../../support/processing.js';
import { encodeNestedArrays, encodeTraces, encodeValue, encodeSpanAttribute } from '../../support/raw-wire.js';

const json = JSON.stringify;
const createPolicy = (...list) => ({
  redact: list.map((rule, index) => ({ name: `r${index}`, action: 'mask', ...rule })),
});
const redactValue = async (value: unknown, ...list) =>
  (await processSpan({ k: value }, createPolicy(...list))).attributes.k;
const computeHmac = (value: string) => createHmac('sha256', HASH_KEY).update(value).digest('hex');
const DETECT = { detect: ['api_key', 'jwt', 'private_key', 'email', 'credit_card'] };
const EMAIL = 'canary@example.com';

describe('actions', () => {
  it.each([
    ['añb€c', { action: 'mask' }, '****'],
    [42, { action: 'mask' }, '****'],
    [{ a: [1] }, { action: 'mask' }, '****'],
    ['añb€c', { action: 'hash' }, computeHmac('añb€c')],
    [42, { action: 'hash' }, computeHmac('42')],
    ['añ😀€c', { action: 'truncate', max_chars: 3 }, 'añ😀'],
    [['abcd', 12345], { action: 'truncate', max_chars: 3 }, ['abc', 12345]],
    ['[{"a":"bcdefghijkl"}]', { action: 'truncate', max_chars: 13 }, '[{"a":"bcd"}]'],
    ['a', { action: 'drop' }, undefined],
    ['é ORD-12 é', { pattern: 'ORD-\\d+' }, 'é **** é'],
    ['a ORD-12', { pattern: 'ORD-\\d+', action: 'hash' }, `a ${computeHmac('ORD-12')}`],
    ['a ORD-12 b', { pattern: 'ORD-\\d+', action: 'truncate', max_chars: 4 }, 'a ORD- b'],
    ['a ORD-12 b', { pattern: 'ORD-\\d+', action: 'drop' }, undefined],
    ['nothing here', { pattern: 'ORD-\\d+', action: 'drop' }, 'nothing here'],
    ['ein Straßenname 天気', { pattern: '(?i)STRAßE\\pL+|天.' }, 'ein **** ****'],
    ['abc', { pattern: 'x*' }, 'abc'],
  ])('redact %j as the rule %j specifies', async (value, rule, expected) => {
    expect(await redactValue(value, { keys: ['k'], ...rule })).toEqual(expected);
  });

  it('truncate any JSON to valid JSON within the limit', async () => {
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.oneof(fc.jsonValue({ maxDepth: 3 }), text)),
        serializer,
        fc.integer({ min: 2, max: 80 }),
        async (value, serialise, max_chars) => {
          const result = await redactValue(serialise(value), { keys: ['k'], action: 'truncate', max_chars });
          expect([...result].length).toBeLessThanOrEqual(max_chars);
          expect(JSON.parse(result)).toBeInstanceOf(Array);
        },
      ),
      { ...SEEDED, numRuns: 1000 },
    );
  });

  it('truncate a long JSON string', async () => {
    expect(
      await redactValue(`["${'a'.repeat(12e6)}"]`, { keys: ['k'], action: 'truncate', max_chars: 1e7 }),
    ).toHaveLength(1e7);
  });

  it('mask the rest of a text that a pattern would read again for each match', async () => {
    const { attributes, report } = await processSpan(
      { k: 'secret '.repeat(20_000) },
      createPolicy({ pattern: 'secret(.*END)?' }),
    );
    // Each search rereads about 140,000 bytes, and the budget is 10,960,000.
    expect(attributes.k).toBe(`${'**** '.repeat(86)}****`);
    expect([...report.unprocessed.keys()]).toEqual(['work_limit']);
  });

  it.each([
    ['a repetition', 'secret\\d+', 'secret1 ', 100_000],
    ['an alternative that never matches', 'secret\\d|x\\d+END', 'secret1 ', 100_000],
    ['look-ahead to the end of a line', 'secret(.*END)?', 'secret in a short line\n', 20_000],
    ['long but bounded look-ahead', 'secret(.{1000}END)?', 'secret ', 1000],
    ['empty matches', '(secret)*', 'secret ', 20_000],
  ])('mask only the matches of a linear pattern with %s', async (_, pattern, unit, count) => {
    expect(await redactValue(unit.repeat(count), { pattern })).toBe(unit.replace(/secret\d?/, '****').repeat(count));
  });

  it('run in order, count values, and change nothing in report mode', async () => {
    const policy = createPolicy({ pattern: 'a', mode: 'report' }, { pattern: 'a' }, { pattern: 'a|b', action: 'drop' });
    const result = await processSpan({ x: 'a a', y: 'b' }, policy, { service: 's', library: 'l' });
    expect(result).toMatchObject({ attributes: { x: '**** ****' }, dropped: 1 });
    // The span's name is `chat`.
    expect(
      Object.fromEntries([...result.report.redactions.values()].map((stats) => [stats.name, stats])),
    ).toMatchObject({
      r0: { mode: 'report', values: 2 },
      r1: { mode: 'enforce', values: 2, bytes: 0 },
      r2: { mode: 'enforce', values: 1, bytes: 3 },
    });
  });

  it.each([
    [{ action: 'hash' }, 'hash requires a key'],
    [{ action: 'truncate' }, 'requires max_chars'],
    [{ max_chars: 1 }, 'valid only with action truncate'],
    [{ pattern: '(a)\\1' }, 'not RE2 syntax'],
    [{ name: 'r0' }, 'another rule is named'],
  ])('fail to compile with the invalid fields %j', (rule, cause) => {
    expect(() => compilePolicy(createPolicy({}, rule))).toThrow(cause);
  });
});

describe('selectors', () => {
  const sent = { 'user.email': 'a', 'user.id': 7, 'User.name': 'b', model: 'm' };
  it.each([
    [{ keys: ['user.*'] }, ['model']],
    [{ keys: ['user.*'], except_keys: ['*.id', 'user.name'] }, ['user.id', 'model']],
    [{ except_keys: ['model'] }, ['model']],
    [{ body: true }, Object.keys(sent)],
    [{ keys: ['*'], match: { resource: { 'service.name': 'other' } } }, Object.keys(sent)],
    [{ keys: ['*'], match: { resource: { 'service.name': 'sh*' } } }, []],
    [{}, ['user.id']],
  ])('%j remove only the selected attributes', async (rule, expectedKeys) => {
    expect(Object.keys((await processSpan(sent, createPolicy({ ...rule, action: 'drop' }))).attributes)).toEqual(
      expectedKeys,
    );
  });

  it('match a nested key by its full path, and apply the action once', async () => {
    const { attributes } = await processSpan(
      { user: [{ email: 'a', id: 1 }], other: { email: 'b' } },
      createPolicy({ keys: ['user.email'], action: 'hash' }),
    );
    expect(attributes).toEqual({ user: [{ email: computeHmac('a'), id: 1 }], other: { email: 'b' } });
  });

  it('of an allow-list select log bodies, but not span names', async () => {
    const policy = createPolicy({ except_keys: ['service.name'], action: 'drop' });
    const logs = await createProcessor(policy).process(
      'logs',
      createRequest('logs', [{ body: toAnyValue('hi'), eventName: 'e' }]),
    );
    expect(decodeRecords('logs', logs.body)).toEqual([{ eventName: 'e' }]);
    expect(decodeRecords('traces', (await processSpan({}, policy)).body)[0].name).toBe('chat');
  });

  it('of genai_content select the bodies and unprefixed keys of GenAI events only', async () => {
    const createRecord = (fields) => ({
      body: toAnyValue('KEEP'),
      ...fields,
      attributes: toAttributes({ content: 'KEEP', ...fields.attrs }),
    });
    const sentLogs = [
      { eventName: 'gen_ai.choice' },
      { attrs: { 'event.name': 'gen_ai.user.message' } },
      { attrs: { event_name: 'gen_ai.content.prompt' } },
      { eventName: 'checkout' },
    ];
    const { body } = await createProcessor(createPolicy({ preset: 'genai_content' })).process(
      'logs',
      createRequest('logs', sentLogs.map(createRecord)),
    );
    expect(decodeRecords('logs', body).map((item) => json(item).split('KEEP').length - 1)).toEqual([0, 0, 0, 2]);

    const preserved = {
      'gen_ai.request.model': 'm',
      'llm.token_count.prompt': 5,
      'gen_ai.usage.input_tokens': 5,
      'llm.input_messages.0.message.role': 'user',
    };
    const removed = {
      'gen_ai.input.messages': 'a',
      'llm.input_messages.0.message.content': 'a',
      'llm.openai.messages': 'a',
    };
    expect((await processSpan({ ...preserved, ...removed }, loadBuiltInPolicy('strict'))).attributes).toEqual(
      preserved,
    );
  });
});

describe('detectors', () => {
  const KEY_BODY = 'A1b2C3d4'.repeat(5);
  it.each([
    ...['sk-proj-', 'sk-ant-api03-', 'sk_live_', 'ghp_', 'github_pat_', 'xoxb-', 'AIza', 'hf_', 'Bearer '].map(
      (prefix) => prefix + KEY_BODY,
    ),
    `sk-${KEY_BODY.repeat(50)}`,
    `AKIA${'Q7'.repeat(8)}`,
    `eyJ${KEY_BODY}.eyJ${KEY_BODY}.${KEY_BODY}-_`,
    `-----BEGIN EC ${'PRIVATE'} KEY-----\n${KEY_BODY}\n${KEY_BODY}==\n-----END EC PRIVATE KEY-----`,
    "o'neil+tag@mail.example.co.uk",
    'josé@münchen.example',
    'nguyễn@example.com',
    '4111111111111111',
    '4111 1111 1111 1111',
    '5500-0000-0000-0004',
    '3782 822463 10005',
  ])('find %s', async (secret) => {
    expect(await redactValue(`天気(${secret}), 123`, DETECT)).toBe('天気(****), 123');
  });

  it('find a card before its security code, a truncated private key, and a card that is a number', async () => {
    expect(await redactValue('4111 1111 1111 1111 123', DETECT)).toBe('**** 123');
    expect(await redactValue(`x -----BEGIN ${'PRIVATE'} KEY-----\n${KEY_BODY}`, DETECT)).toBe('x ****');
    expect(await redactValue('{"card": 4111111111111111, "n": 1}', DETECT)).toBe('{"card": "****", "n": 1}');
    expect(await redactValue({ card: 4111111111111111, n: 1 }, DETECT)).toEqual({ card: '****', n: 1 });
  });

  it.each(['\u001b[32m', 'Bearer%20', 'KEY_'])('find a key directly after %j', async (prefix) => {
    expect(await redactValue(`${prefix}sk-${KEY_BODY}`, DETECT)).toBe(`${prefix}****`);
  });

  it('find a card adjacent to a date, and a quoted private key', async () => {
    expect(await redactValue('2024-4111111111111111-1225', DETECT)).toBe('2024-****-1225');
    expect(
      await redactValue(`-----BEGIN ${'PRIVATE'} KEY-----\n> ${KEY_BODY}\n> -----END PRIVATE KEY----- x`, DETECT),
    ).toBe('**** x');
  });

  it.each(['eyJ', 'eyJaaaaaaaaa.', 'sk-', 'Bearer ', `-----BEGIN ${'PRIVATE'} KEY-----`, '["'])(
    'scan 12 MB of base64 after %s',
    async (prefix) => {
      const result = await redactValue(`${EMAIL} ${prefix}${'A'.repeat(12e6)}"]`, DETECT);
      expect(result.slice(0, 5)).toBe('**** ');
    },
  );

  it('do not match timestamps, ids, counts or near misses', async () => {
    const luhnValid = [
      '1700000000004',
      '1700000000000001',
      '1700000000000000004',
      '0.4111111111111111',
      'a4111111111111111f',
      '00000000-4111-1111-1111-111111111111',
      '41111111-1111-1111-1111-111111111111',
    ];
    const others = [
      '4111111111111112',
      '2027-01-02T15:04:05Z',
      '20270102150405',
      'input_tokens=123456',
      'ai@5.0.299',
      '@scope/package',
      'task-abcdefghijklmnopqrstuvwxyz',
    ];
    expect(
      (await processSpan({ k: [...luhnValid, ...others, 1700000000000000004n] }, createPolicy(DETECT))).untouched,
    ).toBe(true);
    await fc.assert(
      fc.asyncProperty(
        fc.uuid(),
        fc.date({ min: new Date(2001, 9), max: new Date(2200, 0), noInvalidDate: true }),
        async (uuid, date) => {
          const values = [uuid, uuid.replaceAll('-', ''), date.toISOString(), `${+date % 2e12}`];
          expect((await processSpan({ k: values }, createPolicy(DETECT))).untouched).toBe(true);
        },
      ),
      SEEDED,
    );
  });

  // Quadratic matching would take hours on these inputs, and exceed the test timeout.
  it.each([
    'a',
    'a@',
    'a.',
    '@a-',
    'eyJ',
    'eyJaaaaaaaaa-',
    '4',
    '4111 ',
    'sk-',
    '\\',
    '\\u005c',
    '[',
    '"',
    `-----BEGIN ${'PRIVATE'} KEY-----`,
  ])('scan a megabyte of %s in linear time', async (unit) => {
    expect(
      await redactValue(`${unit.repeat(2 ** 20 / unit.length)} ; ${EMAIL}`, DETECT, { pattern: '(a+)+$' }),
    ).not.toContain('canary');
  });
});

describe('text rules', () => {
  it('mask a secret at any depth of encoding, and change no other byte', async () => {
    const layers = fc.array(fc.tuple(serializer, text), { maxLength: 4 });
    await fc.assert(
      fc.asyncProperty(
        layers,
        text,
        fc.constantFrom(DETECT, { pattern: 'canary@\\w+\\.com' }),
        async (wrappers, noise, rule) => {
          const wrapSecret = (secret: string) =>
            wrappers.reduce(
              (inner, [serialise, other]) => serialise({ other: [other], inner }),
              `${noise}\n${secret}\n${noise}`,
            );
          expect(await redactValue(wrapSecret(EMAIL), rule)).toBe(wrapSecret('****'));
          // Without its last character, the text is not valid JSON.
          if (wrappers.length > 0)
            expect(await redactValue(wrapSecret(EMAIL).slice(0, -1), rule)).toBe(wrapSecret('****').slice(0, -1));
        },
      ),
      SEEDED,
    );
  });

  it('match escaped text, and hash its decoded form', async () => {
    expect(await redactValue('["\\u0063anary\\u0040example.com\\n"]', { ...DETECT, action: 'hash' })).toBe(
      `["${computeHmac(EMAIL)}\\n"]`,
    );
    expect(await redactValue(`{'a': 'key:\\nsk-${'a1'.repeat(12)}'}`, DETECT)).toBe("{'a': 'key:\\n****'}");
  });

  it('produce valid JSON regardless of what a pattern matches', async () => {
    expect(await redactValue('{"password":["a"],"password": "b","c":"d"}', { pattern: 'password\\W+\\w+' })).toBe(
      '{"password":["****"],"password": "****","c":"d"}',
    );
    expect(await redactValue('{"to":"a@b and more"}', { pattern: '\\S+@\\S+' })).toBe('{"to":"**** and more"}');
    expect(await redactValue('{"a":"pin=12","b":"kept"}', { pattern: 'pin=\\S+' })).toBe('{"a":"****","b":"kept"}');
    expect(await redactValue('{"pin": "12\\n", "b": "12", "pin":34}', { pattern: '"pin":\\s*"?\\d+' })).toBe(
      '{"pin": "****", "b": "12", "pin":"****"}',
    );
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.oneof(fc.jsonValue(), text)),
        serializer,
        fc.constantFrom('.', '.+', '\\W', '"', '\\\\', '\\d', 'n|u', '".*"'),
        async (value, serialise, pattern) => {
          for (const action of [{}, { action: 'truncate', max_chars: 1 }]) {
            const { attributes, body } = await processSpan(
              { k: serialise(value) },
              createPolicy({ keys: ['k'], pattern, ...action }),
            );
            expect(JSON.parse(attributes.k)).toHaveLength(value.length);
            expect(isUtf8(body.subarray(body.lastIndexOf(attributes.k)))).toBe(true);
          }
        },
      ),
      SEEDED,
    );
  });

  const canaryAttributes = toAttributes({
    text: EMAIL,
    nested: { a: [[EMAIL]], [EMAIL]: 1 },
    bytes: Buffer.from(EMAIL),
    json: json([json({ EMAIL })]),
  });
  const point = { attributes: canaryAttributes, exemplars: [{ filteredAttributes: canaryAttributes }] };
  const origin = { service: EMAIL, resource: { EMAIL } };
  it.each([
    [
      'traces',
      [
        createSpan(
          { [DEFINITIONS]: json([{ name: EMAIL, description: EMAIL }]) },
          {
            name: EMAIL,
            status: { message: EMAIL },
            events: [{ name: EMAIL, attributes: canaryAttributes }],
            links: [{ attributes: canaryAttributes }],
          },
        ),
        { attributes: canaryAttributes },
      ],
    ],
    [
      'logs',
      [
        { body: toAnyValue(EMAIL), eventName: EMAIL, attributes: canaryAttributes },
        { body: { kvlistValue: { values: canaryAttributes } } },
      ],
    ],
    [
      'metrics',
      ['gauge', 'sum', 'histogram', 'exponentialHistogram', 'summary'].map((kind) => ({
        name: kind,
        metadata: canaryAttributes,
        [kind]: { dataPoints: [point] },
      })),
    ],
  ] as const)('apply to every location in %s, and to the stats', async (signal, items) => {
    const sent = decodeRequest(signal, createRequest(signal, items, origin));
    Object.values<any>(Object.values<any>(sent)[0][0]).at(-1)[0].scope.attributes = canaryAttributes;
    const { body, sources } = await createProcessor({
      tools: { description: 'keep' },
      ...createPolicy(DETECT),
    }).process(signal, encodeRequest(signal, sent));
    expect(body.toString()).not.toContain('canary');
    expect(json(sources)).not.toContain('canary');
    expect(sources[0].service).toBe('****');
    expect(decodeRecords(signal, body)).toHaveLength(items.length);
  });

  it('mask a value that is nested too deeply to search', async () => {
    const { body } = await createProcessor(createPolicy(DETECT, { keys: ['x'] })).process(
      'traces',
      encodeTraces(encodeSpanAttribute('k', encodeNestedArrays(10_000, encodeValue(EMAIL)))),
    );
    expect(body.toString()).toMatch(/\*{4}$/);
  });
});

describe('on data points', () => {
  it.each([
    { action: 'drop' },
    { action: 'mask' },
    { action: 'truncate', max_chars: 1 },
    { action: 'drop', pattern: 'u' },
    { pattern: 'u\\d' },
  ])('%j is applied as hash', async (rule) => {
    const dataPoints = ['u1', 'u2'].map((user) => ({ attributes: toAttributes({ user }) }));
    const { body } = await createProcessor(createPolicy({ keys: ['user'], ...rule })).process(
      'metrics',
      createRequest('metrics', [{ sum: { dataPoints } }]),
    );
    expect(
      decodeRecords('metrics', body)[0].sum.dataPoints.map((item) => fromAttributes(item.attributes).user),
    ).toEqual([computeHmac('u1'), computeHmac('u2')]);
  });
});

it("removes a dropped resource attribute from the resource's entities", async () => {
  const resource = {
    attributes: toAttributes({ 'host.id': 'a', 'host.name': 'b', 'pod.id': 'c' }),
    entityRefs: [{ idKeys: ['host.id'], descriptionKeys: ['host.name'] }, { idKeys: ['pod.id'] }],
  };
  const { body } = await createProcessor(createPolicy({ keys: ['host.name', 'pod.id'], action: 'drop' })).process(
    'logs',
    encodeRequest('logs', { resourceLogs: [{ resource }] }),
  );
  expect(decodeRequest('logs', body).resourceLogs[0].resource).toMatchObject({
    droppedAttributesCount: 2,
    entityRefs: [{ idKeys: ['host.id'] }],
  });
  expect(body.toString()).not.toContain('host.name');
});

it('redacts after stripping, and masks the reported tool name if its attribute is dropped', async () => {
  const value = [createTool('private_tool', { type: 1 })];
  const { attributes, report } = await processSpan(
    { [DEFINITIONS]: value },
    createPolicy({ keys: [DEFINITIONS], action: 'drop' }),
  );
  expect(attributes).toEqual({ 'toolsieve.violations': ['invalid_type'] });
  expect(report.examples[0].tool).toBe('****');
});

it.each([
  [[{ name: 'private_tool' }], { keys: [`${DEFINITIONS}.name`] }],
  ['[{"name":"private_tool"}]', { keys: [DEFINITIONS], action: 'truncate', max_chars: 12 }],
  ['[{"name":"private_tool"}]', { pattern: '"name":"\\w+"' }],
])('omits from violation examples a tool name that was redacted from %j', async (value, rule) => {
  const { report, body } = await processSpan({ [DEFINITIONS]: value }, createPolicy(rule));
  expect(report.examples).toHaveLength(1);
  expect(json(report.examples) + body).not.toContain('private_tool');
});

it('national_id searches an integer attribute', async () => {
  const { attributes } = await processSpan({ iin: 830903337922 }, createRulePolicy({ detect: ['national_id'] }));
  expect(attributes).toEqual({ iin: '****' });
});

it('the credentials preset selects a numeric password, but no count', async () => {
  const counts = { secrets: 1200, max_tokens: 4096, has_password: 1, 'password.length': 1024 };
  const input = { ...counts, 'db.password': 123456, args: '{"userPassword":4711}' };
  const { attributes } = await processSpan(input, createRulePolicy({ preset: 'credentials' }));
  expect(attributes).toEqual({ ...counts, 'db.password': '****', args: '{"userPassword":"****"}' });
});
