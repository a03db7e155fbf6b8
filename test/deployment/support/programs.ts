// The paths of the programs that ../setup.sh installs, and helpers that run them.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import net from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { waitUntil } from '../../support/sidecar.js';

export const ROOT = fileURLToPath(new URL('../../..', import.meta.url));

function resolveInstalled(path: string) {
  const fullPath = join(ROOT, '.cache/deployment', path);
  if (!existsSync(fullPath)) throw new Error(`${fullPath} is missing; run test/deployment/setup.sh`);
  return fullPath;
}

export const BWRAP = resolveInstalled('kubernetes/bin/bwrap');
export const ETCD = resolveInstalled('kubernetes/bin/etcd');
export const KUBE_APISERVER = resolveInstalled('kubernetes/bin/kube-apiserver');
export const KUBECTL = resolveInstalled('kubernetes/bin/kubectl');
export const PROMETHEUS = resolveInstalled('prometheus/bin/prometheus');
export const PROMTOOL = resolveInstalled('promtool/usr/bin/promtool');
/** An installation of the Node version that the Dockerfile names. */
export const IMAGE_NODE = resolveInstalled('node');
export const NODE_26 = resolveInstalled('node-26');

/** Runs `program` until it exits, with `input` on stdin. Rejects with the program's output if it fails. */
export function runProgram(program: string, args: string[], { input, ...options }: any = {}) {
  const running = promisify(execFile)(program, args, { encoding: 'utf8', ...options });
  running.child.stdin!.on('error', () => {}).end(input);
  return running.catch((error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)));
}

const stopCallbacks: (() => unknown)[] = [];

export const registerStop = (stop: () => unknown) => stopCallbacks.push(stop);

/** Runs the callbacks passed to `registerStop`, newest first. Call it in `afterEach` or `afterAll`. */
export async function stopAll() {
  for (const stop of stopCallbacks.splice(0).reverse()) await stop();
}

/** Starts a server, which runs until `stopAll`. */
export function startProgram(program: string, args: string[], options: any = {}) {
  const child = spawn(program, args, options);
  let output = '';
  let hasExited = false;
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const exited = once(child, 'close').then(([code]) => ((hasExited = true), code));
  registerStop(() => (child.kill('SIGKILL'), exited));
  return {
    child,
    exited,
    output: () => output,
    /** Like `waitUntil`, but retries if `condition` rejects, and throws if the server has exited. */
    waitFor: <T>(condition: () => T | Promise<T>) =>
      waitUntil(
        () => {
          if (hasExited) throw new Error(`${program} exited:\n${output.slice(-4000)}`);
          return Promise.resolve(condition()).catch(() => undefined as never);
        },
        String(condition),
        60_000,
      ),
  };
}

/** Returns an unused port on `host`, for programs that cannot listen on port 0. */
export async function findFreePort(host = '127.0.0.1') {
  const server = net.createServer();
  await once(server.listen(0, host), 'listening');
  const { port } = server.address() as net.AddressInfo;
  await once(server.close(), 'close');
  return port;
}
