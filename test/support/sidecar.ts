// Runs the built CLI from dist/ as a child process.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Under Vitest, but not in benchmarks, poison.js overwrites released buffers to expose a use after release. */
const POISON_ARGS = process.env.VITEST ? ['--import', new URL('poison.js', import.meta.url).href] : [];

/** Polls until `condition` returns a truthy value, and returns that value. `timeoutMs` only detects a stalled test. */
export async function waitUntil<T>(
  condition: () => T | Promise<T>,
  description = String(condition),
  timeoutMs = 60_000,
) {
  for (const start = Date.now(); Date.now() - start < timeoutMs;) {
    const result = await condition();
    if (result) return result;
    // A condition that scrapes metrics costs CPU in two processes, so a long wait polls less often.
    await sleep(Math.min(20 + (Date.now() - start) / 20, 100));
  }
  throw new Error(`Timed out after ${timeoutMs} ms waiting for ${description}`);
}

export const cleanUpCallbacks: (() => void)[] = [];

/** Kills the processes and removes the directories that the helpers created. Call it in `afterEach` or `afterAll`. */
export const cleanUp = () =>
  cleanUpCallbacks
    .splice(0)
    .reverse()
    .forEach((callback) => callback());

process.on('exit', cleanUp);

/** Creates a temporary directory that contains `files`, keyed by relative path. `cleanUp` removes the directory. */
export function createTempDirectory(files: Record<string, string | Buffer> = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'toolsieve-'));
  cleanUpCallbacks.push(() => rmSync(directory, { recursive: true, force: true, maxRetries: 3 }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
  return directory;
}

export interface RunOptions {
  env?: Record<string, string>;
  /** Written to the program's working directory. */
  files?: Record<string, string | Buffer>;
  cwd?: string;
  /** The Node executable. By default, the one that runs the tests. */
  nodePath?: string;
  nodeArgs?: string[];
  /** A command prefix that runs its remaining arguments, such as a shell that first sets a resource limit. */
  wrapper?: string[];
}

function spawnCli(args: string[], options: RunOptions) {
  if (process.env.TOOLSIEVE_TEST_NO_BUILD)
    throw new Error('Unit tests run without a build, so dist/ may be stale. Move this test to test/system/.');
  const {
    env,
    files,
    cwd = createTempDirectory(files),
    nodePath = process.execPath,
    nodeArgs = [],
    wrapper = [],
  } = options;
  const inherited = Object.entries(process.env).filter(([name]) => !/^OTEL_|_proxy$/i.test(name));
  const [program, ...programArgs] = [...wrapper, nodePath, ...POISON_ARGS, ...nodeArgs, MAIN, ...args];
  const child = spawn(program, programArgs, {
    cwd,
    env: { ...Object.fromEntries(inherited), XDG_STATE_HOME: join(cwd, 'state'), ...env },
  });
  cleanUpCallbacks.push(() => child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  const exited = once(child, 'close').then(([code]) => code as number | null);
  return { child, cwd, output, exited };
}

/** Runs the CLI with `args` until it exits. Returns the exit code, stdout and stderr. */
export async function runCli(args: string[], options: RunOptions = {}) {
  const { child, output, exited } = spawnCli(args, options);
  child.stdin.end();
  return { code: await exited, ...output };
}

/** Returns the sum of the series of metric `name` in `text` that have `labels`, or undefined if none matches. */
export function getMetricValue(text: string, name: string, labels: Record<string, string> = {}) {
  const values = text
    .split('\n')
    .filter((line) => line.startsWith(`${name}{`) || line.startsWith(`${name} `))
    .filter((line) => Object.entries(labels).every(([key, value]) => line.includes(`${key}=${JSON.stringify(value)}`)))
    .map((line) => Number(line.slice(line.lastIndexOf(' '))));
  return values.length > 0 ? values.reduce((sum, value) => sum + value) : undefined;
}

/**
 * Starts `toolsieve serve` and waits for its start-up log line. The listeners use free ports unless `args` specifies
 * others, so there is no spool unless one is configured. `config` and `policy` are YAML text or objects.
 */
export async function startSidecar(
  args: string[] = [],
  { config, policy, ...options }: RunOptions & { config?: string | object; policy?: string | object } = {},
) {
  const cwd = options.cwd ?? createTempDirectory(options.files);
  const flags = ['--grpc', '--http', '--admin'].flatMap((flag) => [flag, '127.0.0.1:0']);
  for (const [flag, name, content] of [
    ['--config', 'toolsieve.yaml', config],
    ['--policy', 'policy.yaml', policy],
  ] as const) {
    if (content === undefined) continue;
    writeFileSync(join(cwd, name), typeof content === 'string' ? content : JSON.stringify(content));
    flags.push(flag, name);
  }
  const { child, output, exited } = spawnCli(['serve', ...flags, ...args], { ...options, cwd });
  let hasExited = false;
  void exited.then(() => (hasExited = true));
  const getLogs = (): any[] =>
    output.stderr
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.startsWith('{'))
      .map((line) => JSON.parse(line));
  const waitForLog = (message: RegExp) =>
    waitUntil(() => {
      const found = getLogs().find(({ msg }) => message.test(msg));
      if (!found && hasExited) throw new Error(`toolsieve exited without logging ${message}:\n${output.stderr}`);
      return found;
    }, `a log line that matches ${message}`);

  const started = await waitForLog(/^toolsieve started$/);
  const fetchAdmin = (path: string) => fetch(`http://${started.admin}${path}`);
  const scrapeMetrics = async () => (await fetchAdmin('/metrics')).text();
  return {
    /** `host:port` of each listener. */
    grpc: started.grpc as string,
    http: started.http as string,
    admin: started.admin as string,
    started,
    child,
    cwd,
    /** All of stdout and stderr so far. */
    output,
    exited,
    getLogs,
    waitForLog,
    fetchAdmin,
    scrapeMetrics,
    getMetric: async (name: string, labels?: Record<string, string>) =>
      getMetricValue(await scrapeMetrics(), name, labels),
    /** Sends `signal` to the process and resolves to the exit code. */
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return exited;
    },
  };
}

export type Sidecar = Awaited<ReturnType<typeof startSidecar>>;
