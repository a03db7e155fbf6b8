// Runs the real OpenTelemetry Collector, as test/interop/collector/build.sh builds it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import type { Protocol } from '../../src/config/settings.js';
import { SIGNAL_NAMES } from '../../src/otlp/signals.js';
import { cleanUpCallbacks, createTempDirectory, waitUntil } from './sidecar.js';

const resolveFromRoot = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const COLLECTOR = resolveFromRoot('.cache/otelcol');

/** Builds the Collector. The first call requires Go; later calls reuse the binary. */
export const buildCollector = () =>
  execFileSync(resolveFromRoot('test/interop/collector/build.sh'), { stdio: 'inherit' });

/**
 * Returns `count` unused loopback addresses, for a program that cannot listen on port 0 or whose address must be known
 * before it starts.
 */
export async function findFreeAddresses(count: number) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const addresses = servers.map((server) => `127.0.0.1:${(server.address() as AddressInfo).port}`);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return addresses;
}

interface CollectorOptions {
  /** A command prefix that executes its remaining arguments in the same process, such as `['taskset', '-c', '0']`. */
  wrapper?: string[];
  args?: string[];
  env?: Record<string, string>;
}

/** Starts a Collector in a temporary directory and waits until it is ready. `config` is YAML text or an object. */
export async function startCollector(config: string | object, { wrapper = [], args = [], env }: CollectorOptions = {}) {
  const document = typeof config === 'string' ? parse(config) : config;
  // The Collector's internal metrics would bind port 8888.
  const service = { telemetry: { metrics: { level: 'none' } }, ...document.service };
  const cwd = createTempDirectory({ 'otelcol.yaml': JSON.stringify({ ...document, service }) });
  const [program, ...programArgs] = [...wrapper, COLLECTOR, '--config', 'otelcol.yaml', ...args];
  const child = spawn(program, programArgs, {
    cwd,
    env: { PATH: process.env.PATH, ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  await once(child, 'spawn');
  cleanUpCallbacks.push(() => child.kill('SIGKILL'));
  const exited = once(child, 'close');
  const output = { stderr: '' };
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));

  await waitUntil(() => {
    if (child.stderr.closed) throw new Error(`The Collector exited:\n${output.stderr}`);
    return output.stderr.includes('Everything is ready');
  }, 'the Collector to start');
  return {
    pid: child.pid!,
    cwd,
    output,
    /** Stops the Collector gracefully, so that it flushes its exporters. */
    async stop() {
      child.kill('SIGTERM');
      await exited;
    },
  };
}

/** Returns the config of a Collector's OTLP receiver that listens on the addresses `grpc` and `http`. */
export const createOtlpReceiver = (grpc: string, http: string) => ({
  protocols: { grpc: { endpoint: grpc }, http: { endpoint: http } },
});

/** Returns the address of the listener of `server` that serves `protocol`. */
export const getAddress = (protocol: Protocol, server: { grpc: string; http: string }) =>
  protocol === 'grpc' ? server.grpc : server.http;

/** Starts a Collector with default limits that writes the requests for `signals` to a JSON-lines file. */
export async function startFileCollector(signals: readonly string[] = SIGNAL_NAMES) {
  const [grpc, http] = await findFreeAddresses(2);
  const pipelines = Object.fromEntries(signals.map((signal) => [signal, { receivers: ['otlp'], exporters: ['file'] }]));
  const collector = await startCollector({
    receivers: { otlp: createOtlpReceiver(grpc, http) },
    exporters: { file: { path: 'out.jsonl', flush_interval: '10ms' } },
    service: { pipelines },
  });
  const path = join(collector.cwd, 'out.jsonl');
  /** Returns the complete lines written so far, one per request. */
  const readLines = () => (existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : []);
  return { ...collector, grpc, http, path, readLines };
}

export type FileCollector = Awaited<ReturnType<typeof startFileCollector>>;
