import { expect, test } from 'vitest';
import { readInputs } from '../../../src/config/inputs.js';
import { parsePolicy } from '../../../src/config/policy/policy-file.js';
import { resolvePolicySource } from '../../../src/config/policy/policy-source.js';

const parseText = (text: string) => parsePolicy(Buffer.from(text), 'policy.yaml');
const RULE = 'redact:\n  - { name: a, keys: [a], action: drop }\n  - name: b\n';

test.each([
  ['', 'policy.yaml:1: the policy is empty'],
  ['# to do\n', 'the policy is empty'],
  ['---\n', 'the policy is empty'],
  ['tools:\n', ':1: tools: must be a mapping'],
  ['tools:\n  mode: enforced', ':2: tools.mode: must be enforce or report'],
  ['tools:\n  description: true', ':2: tools.description: must be keep, strip or a mapping'],
  ['tools:\n  other_fields: title', ':2: tools.other_fields: must be keep, strip or a list'],
  ['tools:\n  description: {}', ':2: tools.description: requires the key max_chars'],
  ['tools:\n  description:\n    max_chars: ten', ':3: tools.description.max_chars: must be an integer'],
  [`${RULE}    acton: drop`, ':4: redact[1].acton: unknown key; the nearest valid key is action'],
  [`${RULE}    keys: [b]`, ':3: redact[1]: requires the key action'],
  [`${RULE}    keys: [*.email]\n    action: drop`, /:4: .* single quotes/],
  [`${RULE}    pattern: "ORD-\\d+"\n    action: mask`, /:4: .* use single quotes/],
  [`${RULE}    action: mask\n    pattern: '(a'`, ':5: redact[1].pattern: '],
  [`${RULE}    keys: [b]\n    action: hash`, /:5: redact\[1\].action: .*hash_key/],
  ['redact: []\nredact: []', ':2: this key is set twice'],
])('the policy %j is an error with a line number and cause', (text, message) => {
  expect(() => parseText(text)).toThrow(message);
});

test('a byte order mark, CRLF, comments and JSON change only the hash', () => {
  const clean = parseText('tools:\n  description: keep\n');
  expect(clean.policy.summary).not.toBe(parseText('{}').policy.summary);
  for (const text of [
    '\uFEFF# 方針\r\ntools:\r\n  description: keep # oui\r\n',
    '{\n\t"tools": {"description": "keep"}\n}',
  ]) {
    expect(parseText(text).policy.summary).toBe(clean.policy.summary);
    expect(parseText(text).hash).not.toBe(clean.hash);
  }
});

test('environment variables in a policy are not expanded', () => {
  expect(() => parseText('tools: { mode: "${env:MODE:-report}" }')).toThrow('must be enforce or report');
});

test('an http:// policy URL is allowed only for a loopback address', async () => {
  const getSourceName = async (policy) => resolvePolicySource(await readInputs({ policy }, {}))!.name;
  for (const url of ['http://policies.example/p', 'http://127.0.0.1.example/p', 'ftp://localhost/p']) {
    await expect(getSourceName(url)).rejects.toThrow('must be https://');
  }
  expect(await getSourceName('http://me:secret@[::1]:1/p?token=secret')).toBe('http://[::1]:1/p');
});
