import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { sendSpans } from '../support/agent.js';
import { cleanUp, createTempDirectory, waitUntil } from '../support/sidecar.js';
import { startContainer } from './support/container.js';
import { IMAGE, replayBuild } from './support/dockerfile.js';
import { runSmokeTest } from './support/smoke-test.js';
import { startMockCollector } from './support/pod.js';
import { IMAGE_NODE, runProgram, stopAll } from './support/programs.js';

let root: string;
beforeAll(async () => void (root = await replayBuild()), 600_000);
afterEach(stopAll);
afterAll(cleanUp);

/** Starts a container from the built image, as `docker run` would, and publishes its exposed ports. */
async function runImage(collector: { port: number }, args = IMAGE.cmd, volume = createTempDirectory()) {
  const container = await startContainer({
    command: [...IMAGE.entrypoint, ...args],
    env: { ...IMAGE.env, OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector:14317', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' },
    user: IMAGE.user,
    mounts: [
      { from: join(root, 'app'), to: '/app' },
      { from: volume, to: IMAGE.volume, writable: true },
    ],
    peers: { 'collector:14317': [collector.port] },
  });
  const published: string[] = [];
  for (const port of IMAGE.ports) published.push(await container.publish(port));
  const [grpc, http, admin] = published;
  return { ...container, grpc, http, admin };
}

test('the image uses Node 24 and a non-root user, and contains no sources or development tools', async () => {
  expect(IMAGE.base).toMatch(/^node:24\b/);
  expect((await runProgram(join(IMAGE_NODE, 'bin/node'), ['--version'])).stdout).toMatch(/^v24\./);
  expect(IMAGE.user).toMatch(/^[1-9]\d*:[1-9]\d*$/);
  expect(statSync(join(root, IMAGE.volume)).mode & 0o777).toBe(0o777);
  const excludedPaths = ['src', 'node_modules/typescript', 'node_modules/vitest'];
  expect(excludedPaths.filter((path) => existsSync(join(root, 'app', path)))).toEqual([]);
});

test.for([IMAGE.cmd, ['serve', '--export', 'http://collector:14317']].map((args) => ({ args })))(
  'the container passes the smoke test on its published ports with $args',
  async ({ args }) => {
    const collector = await startMockCollector();
    await runSmokeTest(await runImage(collector, args), collector);
  },
);

test('the container spools to its volume and exits on SIGTERM as PID 1, and the next container delivers', async () => {
  const [collector, volume] = [await startMockCollector(), createTempDirectory()];
  await collector.stop();
  const first = await runImage(collector, IMAGE.cmd, volume);
  expect(await sendSpans(first)).toMatchObject({ ok: true });
  expect(await first.stop('SIGTERM')).toBe(0);
  expect(readdirSync(volume, { recursive: true })).toContainEqual(expect.stringMatching(/\.batch$/));

  await collector.start();
  await runImage(collector, IMAGE.cmd, volume);
  await waitUntil(() => collector.accepted.length === 1);
});

test.each(['default', 'report-only', 'strict'])('the container loads the built-in policy %s', async (name) => {
  const container = await runImage(await startMockCollector(), [
    ...IMAGE.cmd,
    `--policy=/app/config/policies/${name}.yaml`,
  ]);
  expect(await sendSpans(container)).toMatchObject({ ok: true });
});
