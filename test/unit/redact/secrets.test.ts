// Tests the redaction of secrets and personal data through the processor. detectors.test.ts tests each detector alone.
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { compilePolicy } from '../../../src/policy/policy.js';
import { DETECTORS } from '../../../src/redact/text-search.js';
import { toPythonRepr } from '../../support/arbitraries.js';
import { loadBuiltInPolicy, createRulePolicy, processSpan } from '../../support/processing.js';
import { createSeededRandom } from '../../support/random.js';

const json = JSON.stringify;
const redactValue = async (value: unknown, ruleFields: object, key = 'k') =>
  (await processSpan({ [key]: value }, createRulePolicy(ruleFields))).attributes[key];
const random = createSeededRandom(1);
const secret = random.bytes(24).toString('hex');

describe('the credentials preset', () => {
  const preset = { preset: 'credentials' };
  it.each(['http.request.header.Authorization', 'DB_PASSWORD', 'apiKey', 'X-Api-Key', 'set-cookie'])(
    'masks %s as an attribute, in a map, in JSON and in a Python repr',
    async (key) => {
      expect(await redactValue('a', preset, key)).toBe('****');
      for (const serialize of [(value) => value, json, toPythonRepr]) {
        expect(await redactValue(serialize({ a: [{ [key]: 'a', b: 'c' }] }), preset)).toEqual(
          serialize({ a: [{ [key]: '****', b: 'c' }] }),
        );
      }
    },
  );

  it.each([
    (secret) => [
      { name: 'DB_PASSWORD', value: secret },
      { name: 'HOST', value: 'b' },
    ],
    (secret) => [
      ['Authorization', secret],
      ['Accept', 'b'],
    ],
    (secret) => ({ command: ['app', '--password', secret, '--host', 'b'], required: ['password', 'email'] }),
  ])('masks a value whose name is in a sibling: %#', async (createValue) => {
    for (const serialize of [(value) => value, json])
      expect(await redactValue(serialize(createValue('a')), preset)).toEqual(serialize(createValue('****')));
  });

  it('preserves numbers, booleans, similar keys, schemas and logprob tokens', async () => {
    const sent = {
      has_password: true,
      api_key: '',
      allow_credentials: 'true',
      'gen_ai.request.max_tokens': '5',
      'gen_ai.token.type': 'input',
      format: json({ properties: { password: { type: 'string' } } }),
      logprobs: json([{ token: 'Hello', logprob: -0.1 }]),
    };
    expect((await processSpan(sent, createRulePolicy(preset))).untouched).toBe(true);
  });

  it('uses the same credential names as tool stripping', async () => {
    const { attributes } = await processSpan({ mcp_servers: [{ name: 'a', passphrase: 'b', accessKey: 'c' }] });
    expect(attributes.mcp_servers).toEqual([{ name: 'a' }]);
  });
});

it('keys ignore case, and except_keys do not', async () => {
  const { attributes } = await processSpan(
    { 'USER.id': 'a', 'user.Name': 'b', 'user.name': 'c', User: { É: 'd' } },
    createRulePolicy({ keys: ['user.*'], except_keys: ['user.name'] }),
  );
  expect(attributes).toEqual({ 'USER.id': '****', 'user.Name': '****', 'user.name': 'c', User: { É: '****' } });
});

it.each([
  ['to=ada%40mail.example&page=2', 'to=****&page=2'],
  ['next=%2Fa%3Fto%3Dada%2540mail.example%26b', 'next=%2Fa%3Fto%3D****%26b'],
  [`q=key%3dsk-${secret}&b=100%`, 'q=key%3d****&b=100%'],
  [json(['\nada%40mail.example']), json(['\n****'])],
])('detectors match percent-encoded text in %s', async (sent, expected) => {
  expect(await redactValue(sent, { detect: ['email', 'api_key'] })).toBe(expected);
});

it('masks a private key across a list of lines, and preserves the items after it', async () => {
  const lines = [
    `-----BEGIN ${'PRIVATE'} KEY-----\n`,
    ...[48, 48, 5].map((size) => `${random.bytes(size).toString('base64')}\n`),
  ];
  const last = '-----END PRIVATE KEY-----';
  const createMaskMatchers = (count: number) => Array(count).fill(expect.stringMatching(/^\*{4}\n?$/));
  expect(await redactValue([...lines, last, 'after'], { detect: ['private_key'] })).toEqual([
    ...createMaskMatchers(5),
    'after',
  ]);
  expect(JSON.parse(await redactValue(json([...lines, 'and then words']), { detect: ['private_key'] }))).toEqual([
    ...createMaskMatchers(4),
    'and then words',
  ]);
});

it('treats a key as a label for its value', async () => {
  const sent = { phone: '4155550132', order: '4155550132', contact: { mobile: 4155550132 } };
  const expected = { ...sent, phone: '****', contact: { mobile: '****' } };
  expect((await processSpan(sent, createRulePolicy({ detect: ['phone'] }))).attributes).toEqual(expected);
  expect(await redactValue(json(sent), { detect: ['phone'] })).toBe(json(expected));
});

it.each([
  [
    { detect: ['email'], allow: ['*@acme.example'] },
    'a@acme.example, b%40acme.example, a@acme.example.org',
    'a@acme.example, b%40acme.example, ****',
  ],
  [{ pattern: 'T-\\d+', allow: ['T-0*'] }, 'T-01 T-12', 'T-01 ****'],
  [
    { detect: ['email', 'ip_address'], pattern: 'T-\\d+', action: 'label' },
    'a@b.example 203.0.113.9 T-1',
    '<email> <ip_address> <r>',
  ],
  [{ keys: ['k'], action: 'label' }, 'anything', '<r>'],
  [{ pattern: 'ticket=(?P<value>\\w+)|T-\\d' }, 'é ticket=abc&T-1', 'é ticket=****&****'],
])('applies the allow list, label or capture group of %j', async (ruleFields, sent, expected) => {
  expect(await redactValue(sent, ruleFields)).toBe(expected);
});

it('rejects allow in a rule without detect or pattern', () => {
  expect(() => compilePolicy(createRulePolicy({ keys: ['a'], allow: ['b'] }))).toThrow('requires detect or pattern');
});

it('pii.yaml replaces matches with labels and preserves the rest of a conversation', async () => {
  const createMessages = (parts: string[]) =>
    json([{ role: 'user', content: `Mail ${parts[0]} from postgres://app:${parts[1]}@db/prod, or call ${parts[2]}.` }]);
  const { attributes } = await processSpan(
    { 'gen_ai.input.messages': createMessages(['ada@mail.example', secret, '+44 7400 123456']), 'db.password': 'a' },
    loadBuiltInPolicy('pii'),
  );
  expect(attributes).toEqual({
    'gen_ai.input.messages': createMessages(['<email>', '<credential>', '<phone>']),
    'db.password': '****',
  });
});

it('every detector can be named in a policy and is in pii.yaml', () => {
  const names = Object.keys(DETECTORS);
  expect(
    JSON.parse(readFileSync('config/schemas/policy.schema.json', 'utf8')).properties.redact.items.properties.detect
      .items.enum,
  ).toEqual(names);
  expect(
    loadBuiltInPolicy('pii')
      .redact.flatMap(({ detect = [] }) => detect)
      .sort(),
  ).toEqual(names.toSorted());
});
