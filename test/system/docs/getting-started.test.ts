// Follows docs/getting-started.md in an empty directory, and compares each output with the one that the page shows.
import { execFile } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { cleanUp, createTempDirectory, MAIN, type Sidecar, startSidecar } from '../../support/sidecar.js';

afterAll(cleanUp);

const page = readFileSync('docs/getting-started.md', 'utf8');
const cwd = createTempDirectory();

/** Defines the programs that the page uses, so that the test needs neither a global install nor curl. */
const SHELL_PRELUDE = `
  set -e; exec 2>&1
  toolsieve() { node "$TOOLSIEVE_MAIN" "$@"; }
  curl() { node -e 'fetch(process.argv[1]).then((response) => response.text()).then(console.log)' "$2"; }
`;

/** Provides the packages of an `npm install` command from this repository's node_modules. */
function linkPackages(command: string) {
  const { dependencies, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const importedPackages = [...page.matchAll(/ from '(?!node:)(.+)';/g)].map(([, name]) => name);
  expect(command.trim().split(' ').slice(2).sort()).toEqual(importedPackages.sort());
  expect(Object.keys({ ...dependencies, ...devDependencies })).toEqual(expect.arrayContaining(importedPackages));
  symlinkSync(resolve('node_modules'), join(cwd, 'node_modules'));
}

/** Runs a `toolsieve serve … > FILE` command on free ports. */
function startServeCommand(command: string) {
  const [, args, outputFile] = /^toolsieve serve (.*) > (.*)/.exec(command)!;
  return startSidecar(args.split(' '), { cwd, wrapper: ['sh', '-c', `exec "$@" > ${outputFile}`, 'sh'] });
}

/** Runs `script` with the addresses of `sidecar` in place of the default ones. Returns its stdout and stderr. */
async function runScript(script: string, sidecar: Sidecar) {
  const addresses = { '127.0.0.1:4318': sidecar.http, '127.0.0.1:9464': sidecar.admin };
  const localScript = script.replace(/(?<=:\/\/)[^/\s]+/g, (address) => {
    expect(addresses).toHaveProperty([address]);
    return addresses[address];
  });
  const env = { PATH: process.env.PATH, TOOLSIEVE_MAIN: MAIN };
  return (await promisify(execFile)('sh', ['-c', SHELL_PRELUDE + localScript], { cwd, env })).stdout;
}

test('each step produces the output that the page shows', async () => {
  let sidecar: Sidecar | undefined;
  let output = '';
  let comparisonCount = 0;
  const steps = page.matchAll(/^```(\w+)\n([^`]*)```|^In `(.+)`, change `(.+?)` to `(.+?)`/gm);

  for (const [, language, text, editedFile, oldText, newText] of steps) {
    if (editedFile) {
      const path = join(cwd, editedFile);
      writeFileSync(path, readFileSync(path, 'utf8').replace(oldText, newText));
    } else if (language === 'js' || language === 'yaml') {
      writeFileSync(join(cwd, /^(?:\/\/|#) (.+)/.exec(text)![1]), text);
    } else if (language === 'text') {
      expect(output).toBe(text);
      comparisonCount++;
    } else if (language === 'json') {
      const expected = { ...JSON.parse(text), time: expect.any(String), trace_id: expect.any(String) };
      expect(await sidecar!.waitForLog(new RegExp(expected.msg))).toEqual(expected);
      comparisonCount++;
    } else if (text.startsWith('npm install ')) {
      linkPackages(text);
    } else if (text.startsWith('toolsieve serve ')) {
      await sidecar?.stop('SIGINT');
      sidecar = await startServeCommand(text);
    } else output = await runScript(text, sidecar!);
  }
  expect(comparisonCount).toBe(5);
});
