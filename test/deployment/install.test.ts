// Installs from a copy of the work tree without build output or node_modules, like a fresh clone.
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { cleanUp, createTempDirectory } from '../support/sidecar.js';
import { runSmokeTest } from './support/smoke-test.js';
import { startMockCollector } from './support/pod.js';
import { ROOT, runProgram, startProgram, stopAll } from './support/programs.js';

const INSTALL_TIMEOUT_MS = 600_000;
// `npm run` adds the checkout's node_modules/.bin to PATH, which a fresh install must not use.
const PATH = process.env.PATH!.split(delimiter).filter((directory) => !directory.includes('node_modules'));
const env = { ...process.env, PATH: PATH.join(delimiter) };
const runNpm = (cwd: string, ...args: string[]) =>
  runProgram('npm', [...args, '--no-audit', '--prefer-offline'], { cwd, env });

let repository: string;

beforeAll(async () => {
  repository = createTempDirectory();
  const { stdout } = await runProgram('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: ROOT,
  });
  const files = stdout.split('\0').filter((file) => file && existsSync(join(ROOT, file)));
  for (const file of files) cpSync(join(ROOT, file), join(repository, file));
  for (const command of ['init', 'add .', '-c user.name=test -c user.email=test@example.com commit -qm test']) {
    await runProgram('git', command.split(' '), { cwd: repository });
  }
});
afterEach(stopAll);
afterAll(cleanUp);

/** Clones the repository, runs `npm pack`, and returns the tarball's path. */
async function buildTarball() {
  const clone = createTempDirectory();
  await runProgram('git', ['clone', repository, clone]);
  await runNpm(clone, 'ci');
  await runNpm(clone, 'pack');
  return join(
    clone,
    readdirSync(clone).find((name) => name.endsWith('.tgz'))!,
  );
}

test.for([
  ['npm pack', buildTarball],
  ['a git URL', async () => `git+file://${repository}`],
] as const)(
  'installed from %s, toolsieve serve passes the smoke test',
  { timeout: INSTALL_TIMEOUT_MS },
  async ([, source]) => {
    const cwd = createTempDirectory({ 'package.json': '{}' });
    await runNpm(cwd, 'install', await source());

    const collector = await startMockCollector();
    const args = `serve --export ${collector.url} --policy builtin:default --grpc 0 --http 0 --admin 0 --spool spool`;
    const server = startProgram(join(cwd, 'node_modules/.bin/toolsieve'), args.split(' '), {
      cwd,
      env: { PATH: env.PATH },
    });
    const [started] = await server.waitFor(() => /^.*toolsieve started.*\n/m.exec(server.output())!);
    await runSmokeTest(JSON.parse(started), collector);
    server.child.kill('SIGTERM');
    expect(await server.exited).toBe(0);
  },
);
