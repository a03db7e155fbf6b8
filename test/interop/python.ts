import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { createTempDirectory } from '../support/sidecar.js';

export const SCRIPTS = resolve('test/interop/python');

/** Returns spawn options with a temporary HOME and only PATH inherited, so that no library finds real credentials. */
export function createIsolatedOptions(env: Record<string, string>) {
  const cwd = createTempDirectory();
  return { cwd, env: { PATH: process.env.PATH, HOME: cwd, ...env } };
}

/** Installs the libraries under test, or Phoenix, and starts the mock model that the scripts call. */
export async function setUpPython(name?: 'phoenix') {
  execFileSync(join(SCRIPTS, 'setup.sh'), name ? [name] : [], { stdio: 'inherit' });
  const program = resolve('.cache', name ? `python-${name}` : 'python', 'bin/python');
  const model = spawn(program, [join(SCRIPTS, 'mock_model.py')], { stdio: ['ignore', 'pipe', 'inherit'] });
  const [modelUrl] = await once(createInterface(model.stdout), 'line');
  return {
    program,
    run: (args: string[], env: Record<string, string>) =>
      promisify(execFile)(
        program,
        args,
        createIsolatedOptions({ MOCK_MODEL_URL: modelUrl, OTEL_EXPORTER_OTLP_TIMEOUT: '60', ...env }),
      ),
    stop: () => void model.kill(),
  };
}

export type Python = Awaited<ReturnType<typeof setUpPython>>;
