// Runs `startSidecar` in this process. The mock servers are unreferenced, so only the sidecar's resources are tracked.
import { createHook } from 'node:async_hooks';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { createFakeClock } from '../../support/clock.js';
import { createSpoolDirectory } from '../../support/delivery.js';
import { startInProcess } from '../../support/in-process.js';
import { cleanUp, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

/** Shorter than the timeout of a policy request or a spooled export, which would release a leaked resource too. */
const RELEASE_TIMEOUT_MS = 5000;

/** A server that accepts connections and never responds. */
async function startSilentServer() {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.unref().resume());
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
  });
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    sockets.forEach((socket) => socket.destroy());
    server.close();
  });
  return { address: `127.0.0.1:${(server.address() as any).port}`, sockets };
}

/** Returns a function that lists the timers and sockets, created from now on, that keep the event loop alive. */
function trackResources() {
  const resources = new Map<number, { type: string; resource: any }>();
  const hook = createHook({
    init(id, type, _triggerId, resource) {
      if (/^(Timeout|TCPWRAP|TCPSERVERWRAP|PIPESERVERWRAP)$/.test(type)) resources.set(id, { type, resource });
    },
    destroy: (id) => void resources.delete(id),
  }).enable();
  onTestFinished(() => void hook.disable());
  return () => [...resources.values()].filter(({ resource }) => resource.hasRef()).map(({ type }) => type);
}

/** Sockets close, and `destroy` hooks run, in later iterations of the event loop. A timer here would be tracked too. */
async function expectNoResources(listResources: () => string[]) {
  for (const end = Date.now() + RELEASE_TIMEOUT_MS; listResources().length > 0 && Date.now() < end;)
    await setImmediate();
  expect(listResources()).toEqual([]);
}

const hasSpoolLock = (directory: string) => readdirSync(directory).some((name) => name.endsWith('.sock'));

test.each(['grpc', 'http/protobuf'] as const)(
  'close releases every resource, with an open %s export',
  async (protocol) => {
    const [downstream, policyServer] = [await startSilentServer(), await startSilentServer()];
    const spool = createSpoolDirectory([['stored']]);
    const listResources = trackResources();
    const clock = createFakeClock();
    const starting = startInProcess({
      flags: {
        export: `http://${downstream.address}`,
        protocol,
        spool,
        policy: `http://${policyServer.address}/policy`,
      },
      config: { shutdown_timeout: '50ms', metrics: { push: true } },
      clock,
    });
    // Startup waits one second for the policy.
    await waitUntil(() => policyServer.sockets.size > 0);
    await clock.advance(1000);
    const sidecar = await starting;
    await waitUntil(() => downstream.sockets.size > 0);
    expect(listResources()).toContain('TCPSERVERWRAP');

    await sidecar.close();
    await expectNoResources(listResources);
    expect(clock.countTimers()).toBe(0);
    expect(hasSpoolLock(spool)).toBe(false);
  },
);

test.each(['grpc', 'http', 'admin'])('a start that fails on the %s port releases every resource', async (listener) => {
  const occupant = await startSilentServer();
  const spool = createSpoolDirectory([['stored']]);
  const listResources = trackResources();
  const clock = createFakeClock();
  const starting = startInProcess({
    flags: { export: `http://${(await startSilentServer()).address}`, spool, [listener]: occupant.address },
    config: { policy: { source: 'policy.yaml' } },
    files: { 'policy.yaml': '{}' },
    clock,
  });
  await expect(starting).rejects.toThrow(`Cannot listen on ${occupant.address}: the port is in use`);
  await expectNoResources(listResources);
  expect(clock.countTimers()).toBe(0);
  expect(hasSpoolLock(spool)).toBe(false);
});
