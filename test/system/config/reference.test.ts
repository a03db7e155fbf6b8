// Checks that docs/configuration.md matches the config schema and the command-line flags.
import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { cleanUp, runCli } from '../../support/sidecar.js';

afterAll(cleanUp);

const schema = JSON.parse(readFileSync('config/schemas/config.schema.json', 'utf8'));
const page = readFileSync('docs/configuration.md', 'utf8');

/** Returns the text under `heading`, up to the next heading of the same or a higher level. */
const getSection = (heading) =>
  page.split(`\n${heading}\n`)[1].split(new RegExp(`^#{1,${heading.indexOf(' ')}} `, 'm'))[0];

/** Returns the dotted key and the default value of each leaf property under the schema `node`. */
const listDefaults = (node, prefix = '') =>
  Object.entries<any>(node.properties).flatMap(([key, child]) => {
    if (child.properties) return listDefaults(child, `${prefix}${key}.`);
    return [[prefix + key, Array.isArray(child.default) ? JSON.stringify(child.default) : String(child.default ?? '')]];
  });

test.each([
  ['## Keys', schema],
  ['### Listener TLS', schema.definitions.server_tls],
  ['### Client TLS', schema.definitions.client_tls],
])('the section %s has every key with its default', (heading, node) => {
  const rows = [...getSection(heading).matchAll(/^\| `([\w.]+)` +\| (?:`(.*?)`)? *\|/gm)];
  expect(rows.map(([, key, value = '']) => [key, value])).toEqual(listDefaults(node));
});

test('the Flags section lists every flag of serve', async () => {
  const extractFlags = (text) => new Set(text.match(/--[a-z-]+/g).filter((flag) => !/^-+(help)?$/.test(flag)));
  expect(extractFlags(getSection('## Flags'))).toEqual(extractFlags((await runCli(['serve', '--help'])).stdout));
});
