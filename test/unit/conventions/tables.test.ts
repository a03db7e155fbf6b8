// Checks that the convention tables that cannot be derived from one another are consistent.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { CONSTRAINT_KEYWORDS, OBJECT_KEYWORDS } from '../../../src/conventions/schema-keywords.js';
import { parseSiblingKey, getKeyTarget } from '../../../src/conventions/tool-attributes.js';
import { LIST_KEYS, ROLE_ALIASES } from '../../../src/conventions/tool-fields.js';
import { splitUrl } from '../../../src/conventions/url-scanner.js';
import { hasToolKeyword } from '../../../src/tools/find/prefilter.js';
import { SEEDED } from '../../support/arbitraries.js';

const schemaKeys = fc.oneof(
  fc.stringMatching(ROLE_ALIASES.schema),
  fc.constantFrom('fn_schema_str', 'input_schema_json', 'inputSchemaJson'),
);

function matchesPrefilter(key: string): boolean {
  const json = Buffer.from(JSON.stringify({ [key]: 'x'.repeat(20) }));
  return hasToolKeyword(json, 0, json.length);
}

it('the prefilter accepts the keys of schemas, descriptions and lists', () => {
  const keys = fc.oneof(schemaKeys, fc.stringMatching(ROLE_ALIASES.description), fc.constantFrom(...LIST_KEYS));
  fc.assert(fc.property(keys, matchesPrefilter), SEEDED);
  expect(matchesPrefilter('city')).toBe(false);
});

it('the key of a schema is recognised as a segment of a flattened key', () => {
  const property = fc.property(schemaKeys, (key) => {
    expect(getKeyTarget(`llm.tools.0.${key}`)?.content).toBe('parameters');
    expect(getKeyTarget(`llm.tools.0.${key}.properties.city.type`)?.content).toBe('parameter_part');
    expect(parseSiblingKey(`${key}.properties.city.type`)[0]).toMatchObject({ field: key, content: 'parameter_part' });
  });
  fc.assert(property, SEEDED);
});

it.each(['input_schema', 'fn_schema_str', 'input_schema_json'])('tool.%s is a schema, not call arguments', (key) => {
  expect(getKeyTarget(`tool.${key}`)).toMatchObject({ content: 'parameters', isCertain: true });
});

it.each(['$defs', 'definitions'])('a key beneath tool.parameters.%s is a part of a schema', (keyword) => {
  for (const path of ['City', 'City.description'])
    expect(getKeyTarget(`tool.parameters.${keyword}.${path}`)).toMatchObject({
      content: 'parameter_part',
      isCertain: true,
    });
});

it('a scalar call argument named definitions is not a part of a schema', () => {
  expect(getKeyTarget('tool.parameters.definitions')).toBeUndefined();
});

it.each([...OBJECT_KEYWORDS, ...CONSTRAINT_KEYWORDS.map((keyword) => `properties.city.${keyword}`)])(
  '%s is recognised as a part of a flattened schema',
  (part) => expect(parseSiblingKey(`input_schema.${part}`)[0]).toMatchObject({ content: 'parameter_part', part }),
);

it.each([
  ['standalone', 'https://u:p@host/a#b?c d', ['u:p@', 'host/a', '#b?c d']],
  ['standalone', 'https://u:p/q@h/a', ['u:p/q@', 'h/a', '']],
  ['standalone', 'https://host:80/a@b', ['', 'host:80/a@b', '']],
  ['standalone', 'https://host:port/a?b=c@d&e=f', ['', 'host:port/a', '?b=c@d&e=f']],
  ['embedded', 'https://u:p/q@host/a?b=1#c and more', ['u:p/q@', 'host/a', '?b=1#c']],
  ['embedded', 'https://host:80/a@b', ['', 'host:80/a@b', '']],
  ['userInfoOnly', 'https://u:p@q@host/a?b', ['u:p@q@', '', '']],
] as const)('splitUrl with the syntax %s splits %s', (syntax, url, [userInfo, address, query]) => {
  expect(splitUrl(url, 'https://'.length, syntax)).toEqual({ userInfo, address, query });
});
