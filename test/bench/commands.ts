// Benchmarks of the sidecar alone: start-up time, idle memory, and `check` and `apply` on files.
import { spawnSync } from 'node:child_process';
import { appendFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { protobufToJson } from '../../src/otlp/json/to-json.js';
import { SIGNALS } from '../../src/otlp/signals.js';
import { sendSpans } from '../support/agent.js';
import { readMemoryMiB } from '../support/memory.js';
import { createTempDirectory, MAIN, startSidecar } from '../support/sidecar.js';
import { type Options, computeQuantile } from './compare.js';
import { startSink } from './load.js';
import { PIN_TO_CORE } from './sides.js';
import { generateRequests, WORKLOADS } from './workloads.js';

/** Node would load the certificates in NODE_EXTRA_CA_CERTS before running any code, which adds to start-up time. */
const env = { NODE_EXTRA_CA_CERTS: '' };

export async function* measureStartup({ rounds }: Options) {
  yield ['Started with', 'Ready, ms', 'Idle, MiB', 'After a request and a scrape, MiB'];
  const sink = await startSink('grpc');
  const withFiles = ['--config', 'toolsieve.yaml', '--policy', join(process.cwd(), 'config/policies/strict.yaml')];
  for (const [name, args] of [
    ['flags', []],
    ['a config and strict.yaml', withFiles],
  ] as const) {
    const runs = [];
    for (let round = 0; round < rounds * 2; round++) {
      const files = { 'toolsieve.yaml': 'exporter: { timeout: 5s }' };
      const start = Date.now();
      const sidecar = await startSidecar(['--export', sink.address, '--spool', 'spool', ...args], {
        files,
        env,
        wrapper: PIN_TO_CORE,
      });
      await sleep(500);
      const idle = readMemoryMiB(sidecar.child.pid!, 'VmRSS');
      await sendSpans(sidecar);
      await sidecar.scrapeMetrics();
      runs.push([Date.parse(sidecar.started.time) - start, idle, readMemoryMiB(sidecar.child.pid!, 'VmRSS')]);
      await sidecar.stop();
    }
    yield [
      name,
      ...[0, 1, 2].map((column) =>
        computeQuantile(
          runs.map((run) => run[column]),
          0.5,
        ),
      ),
    ];
  }
  sink.stop();
}

export async function* measureFileCommands(options: Options) {
  yield ['File (mixed workload)', 'Size, MB', 'check, s', 'check, peak MiB', 'apply, s', 'apply, peak MiB'];
  const bodies = generateRequests(WORKLOADS.mixed, 64, options);
  const lines = bodies.map((body) =>
    Buffer.concat([protobufToJson(SIGNALS.traces.requestType, body), Buffer.from('\n')]),
  );
  const reportPeak = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';
  for (const [name, parts] of [
    ['JSON lines', lines],
    ['protobuf', bodies],
  ] as const) {
    for (const bytes of [1, 1e9]) {
      const path = join(createTempDirectory(), 'saved');
      for (let size = 0, i = 0; size < bytes; size += parts[i++ % parts.length].length)
        appendFileSync(path, parts[i % parts.length]);
      const cells = ['check', 'apply'].flatMap((command) => {
        const [program, ...args] = [...PIN_TO_CORE, process.execPath, '--import', reportPeak, MAIN, command, path];
        const start = performance.now();
        const { status, stderr } = spawnSync(program, args, { stdio: ['ignore', 'ignore', 'pipe'], encoding: 'utf8' });
        if (status !== 0) throw new Error(`${command} failed: ${stderr}`);
        return [
          ((performance.now() - start) / 1000).toFixed(2),
          Math.round(Number(stderr.trim().split('\n').at(-1)) / 1024),
        ];
      });
      yield [name, +(statSync(path).size / 1e6).toPrecision(2), ...cells];
    }
  }
}
