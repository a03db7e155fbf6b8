import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parsePolicy } from '../../../src/config/policy/policy-file.js';
import { findSimilarName } from '../../../src/config/suggestions.js';

const NAMES = ['endpoint', 'tls', 'export', 'headers', 'header_files', 'cert_file', 'max_bytes', 'max_chars', 'keys'];

test.each([
  ['endpont', 'endpoint'],
  ['endpiont', 'endpoint'],
  ['ENDPOINT', 'endpoint'],
  ['tsl', 'tls'],
  ['key', 'keys'],
  ['header', 'headers'],
  ['maxBytes', 'max_bytes'],
  ['max-chars', 'max_chars'],
  ['cert', 'cert_file'],
])('suggests a name for %s: %s', (name, expected) => {
  expect(findSimilarName(name, NAMES)).toBe(expected);
});

test.each(['auth', 'url', 'port', 'report', 'ca_file', 'max_size', 'max', 'e', ''])(
  'suggests no name for %j',
  (name) => {
    expect(findSimilarName(name, NAMES)).toBeUndefined();
  },
);

test.each(['config', 'policy'])('finds each key of the %s schema when its first two characters are swapped', (name) => {
  const keyLists: string[][] = [];
  JSON.parse(readFileSync(`config/schemas/${name}.schema.json`, 'utf8'), (_, node) => {
    if (node?.additionalProperties === false) keyLists.push(Object.keys(node.properties));
    return node;
  });
  expect(keyLists.length).toBeGreaterThan(5);
  for (const keys of keyLists)
    expect(keys.map((key) => findSimilarName(key.replace(/^(.)(.)/, '$2$1'), keys))).toEqual(keys);
});

test('a policy error lists the valid keys if none is similar', () => {
  expect(() => parsePolicy(Buffer.from('tools: { schemas_to_remove: all }'), 'policy.yaml')).toThrow(
    /^policy.yaml:1: tools.schemas_to_remove: unknown key; the valid keys are mode, description, parameters, /,
  );
});
