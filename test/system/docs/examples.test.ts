// Runs the manual's commands, validates its configs and policies, and checks its links.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { protobufToJson } from '../../../src/otlp/json/to-json.js';
import { SIGNALS } from '../../../src/otlp/signals.js';
import { RULE_FIXES } from '../../../src/tools/validate/rules.js';
import { sendSpans, createToolSpan } from '../../support/agent.js';
import { createAuthority } from '../../support/certificates.js';
import { startDownstream } from '../../support/downstream.js';
import { createRequest, createTool } from '../../support/otlp.js';
import { cleanUp, runCli, startSidecar } from '../../support/sidecar.js';

afterAll(cleanUp);

const readText = (path: string) => readFileSync(path, 'utf8');
const pages = [
  'README.md',
  'CHANGELOG.md',
  'CONTRIBUTING.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
/** Returns the page and the first capture group of each match of `pattern` in the manual. */
const findInPages = (pattern: RegExp) =>
  pages.flatMap((page) => [...readText(page).matchAll(pattern)].map((match) => [page, match[1]]));

const EXAMPLE_DOWNSTREAM = 'http://collector:4317';

const authority = await createAuthority();
const { cert, key } = await authority.issueCertificate();
const env = { LANGFUSE_AUTH: 'a', PHOENIX_API_KEY: 'b' };
const files = {
  'tools.json': JSON.stringify([createTool('a')]),
  'traces.jsonl': protobufToJson(SIGNALS.traces.requestType, createRequest('traces', [createToolSpan()])),
  'policy.yaml': '{}',
  'toolsieve.yaml': 'exporter: { endpoint: stdout }',
  'keyed.yaml': 'policy: { hash_key: a-key-for-the-examples }',
  'package.json': JSON.stringify({ scripts: { test: 'node export.cjs' } }),
  'export.cjs': `fetch(process.env.OTEL_EXPORTER_OTLP_ENDPOINT + '/v1/traces',
    { method: 'POST', headers: { 'content-type': 'application/json' }, body: require('fs').readFileSync('traces.jsonl') })`,
  ...{ 'tls/cert.pem': cert, 'tls/key.pem': key, 'tls/ca.pem': authority.ca },
  ...Object.fromEntries(
    ['client-tokens', 'collector-authorization', 'hash-key'].map((name) => [`secrets/${name}`, 'a-secret-value']),
  ),
};

test.concurrent.each(findInPages(/^(# (?:toolsieve|policy)\.yaml\n[^`]*)/gm))(
  'an example in %s is valid (%#)',
  async (_, text) => {
    const flags = text.startsWith('# policy') ? ['--config', 'keyed.yaml', '--policy'] : ['--config'];
    const result = await runCli(['validate', ...flags, 'example.yaml'], {
      env,
      files: { ...files, 'example.yaml': text },
    });
    expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining('Valid.') });
  },
);

/** Runs the example `line`, which is a command line without the program name, and asserts that it succeeds. */
async function assertExampleSucceeds(line: string) {
  // startSidecar selects free ports, so the example's listener flags are omitted.
  const [command, ...args] = line
    .replace(/ --(?:grpc|http|admin) \S+/g, '')
    .trim()
    .split(' ');
  if (command !== 'serve') return expect(await runCli([command, ...args], { files })).toMatchObject({ code: 0 });
  // Only EXAMPLE_DOWNSTREAM is replaced with a test server, so no other address may be contacted.
  expect(args.filter((arg) => /:\d|:\/\//.test(arg) && arg !== EXAMPLE_DOWNSTREAM)).toEqual([]);
  const downstream = await startDownstream('grpc');
  const sidecar = await startSidecar(
    args.map((arg) => (arg === EXAMPLE_DOWNSTREAM ? downstream.url : arg)),
    { files },
  );
  expect((await sendSpans(sidecar)).ok).toBe(true);
  await sidecar.stop();
  await downstream.stop();
  if (args.includes(EXAMPLE_DOWNSTREAM)) expect(downstream.accepted).toHaveLength(1);
  else expect(sidecar.output.stdout).toContain('resourceSpans');
}

// getting-started.test.ts runs the commands of its page, which depend on each other.
const commands = findInPages(/^toolsieve ((?:serve|check|apply|validate) [^#>\n]*)/gm).filter(
  ([page]) => page !== 'docs/getting-started.md',
);

test.concurrent.each(commands)('the command in %s succeeds: toolsieve %s', (_, line) => assertExampleSucceeds(line));

const programHelp = (await runCli(['--help'])).stdout;
const commandNames = programHelp
  .split('Commands:')[1]
  .split('Examples:')[0]
  .match(/(?<=^ {2})(?!help )\w+/gm)!;

test.concurrent.each(['', ...commandNames])('the examples in toolsieve %s --help succeed', async (name) => {
  const help = name ? (await runCli([name, '--help'])).stdout : programHelp;
  const lines = help.match(new RegExp(`(?<=^ {2}toolsieve )${name}[^>\\n]*`, 'gm')) ?? [];
  expect(lines).not.toEqual([]);
  for (const line of lines) await assertExampleSucceeds(line);
});

test('the README links every page of the manual', () => {
  expect(pages.slice(1).filter((page) => !readText('README.md').includes(`](${page})`))).toEqual([]);
});

test("apply produces the output of the README's before-and-after example", async () => {
  const [, before, after] = /\/\/ before\n([^]*)\/\/ after\n(.*\n)/.exec(readText('README.md'))!;
  expect((await runCli(['apply', 'tools.json'], { files: { 'tools.json': before } })).stdout).toBe(after);
});

test('the commands in docs/commands.md print the output that the page shows', async () => {
  const page = readText('docs/commands.md');
  const inputs = [...page.matchAll(/this `([\w.]+)`[^`]*(?:`\w+`[^`]*)?```\w+\n([^`]*)/g)];
  const inputFiles = Object.fromEntries(inputs.map(([, name, text]) => [name, text]));
  const examples = [...page.matchAll(/`toolsieve ([^`]+)`[^`]*prints[^`]*```text\n([^`]*)/g)];
  expect(examples).toHaveLength(3);
  for (const [, line, expected] of examples) {
    const { stdout, stderr } = await runCli(line.split(' '), { files: inputFiles });
    expect(stdout + stderr).toBe(expected);
  }
});

test('the changelog, the lock file and the manifests have the version of the package', () => {
  const { version } = JSON.parse(readText('package.json'));
  const manifests = readdirSync('config/kubernetes', { recursive: true, encoding: 'utf8' }).filter((path) =>
    path.endsWith('.yaml'),
  );
  const imageTags = manifests.flatMap(
    (path) => readText(`config/kubernetes/${path}`).match(/(?<=image: toolsieve:).*/g) ?? [],
  );
  expect(new Set(imageTags)).toEqual(new Set([version]));
  expect(JSON.parse(readText('package-lock.json')).version).toBe(version);
  expect(/^## ([\d.]+)/m.exec(readText('CHANGELOG.md'))![1]).toBe(version);
});

test('every relative link resolves to an existing file and heading', () => {
  const links = findInPages(/\]\((?!https?:)([^)]+)\)/g);
  const broken = links.filter(([page, link]) => {
    const [file, anchor] = link.split('#');
    const path = file ? join(dirname(page), file) : page;
    const toSlug = (heading: string) =>
      heading
        .toLowerCase()
        .replace(/^#+ |[^\w -]/g, '')
        .replaceAll(' ', '-');
    return (
      !existsSync(path) ||
      (anchor &&
        !readText(path)
          .match(/^#+ .*/gm)!
          .map(toSlug)
          .includes(anchor))
    );
  });
  expect(links.length).toBeGreaterThan(20);
  expect(broken).toEqual([]);
});

test('every validation rule is documented in docs/rules.md', () => {
  expect(Object.keys(RULE_FIXES).filter((rule) => !readText('docs/rules.md').includes(`\`${rule}\``))).toEqual([]);
});
