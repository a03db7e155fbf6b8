// Runs the sidecar process between clients that number their spans and a downstream with injectable faults. After any
// sequence of faults, `reconcile` asserts that every acknowledged span was delivered.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import type { Protocol } from '../../src/config/settings.js';
import { type MockResponse, startDownstream } from './downstream.js';
import { DEFINITIONS, decodeRecords, createRequest, createSpan, createTool } from './otlp.js';
import { createClient, type Client } from './client.js';
import { createTempDirectory, type Sidecar, startSidecar, waitUntil } from './sidecar.js';

/** One entry per client: the number of spans in each of that client's batches. */
const BATCH_SIZES = [3, 50, 200, 512];
const WITH_TOOLS = { [DEFINITIONS]: JSON.stringify([createTool('get_weather')]) };

export type FaultHarness = Awaited<ReturnType<typeof startFaultHarness>>;

async function startBackend(protocol: Protocol) {
  const backend = {
    /** If set, the response to every request instead of success. */
    fault: undefined as MockResponse,
    /** `attempts` counts received requests, and `duplicates` counts spans that were accepted again. */
    attempts: 0,
    duplicates: 0,
    arrived: new Set<number>(),
    /** The numbers of the spans that the sidecar acknowledged and this backend has not received. */
    pending: new Set<number>(),
    downstream: await startDownstream(protocol, {
      record: false,
      respond({ body }) {
        backend.attempts++;
        if (backend.fault) return backend.fault;
        for (const { name } of decodeRecords('traces', body)) {
          if (backend.arrived.has(Number(name))) backend.duplicates++;
          backend.arrived.add(Number(name));
          backend.pending.delete(Number(name));
        }
      },
    }),
  };
  return backend;
}

/**
 * Starts the sidecar and its backends. The returned harness also has the properties of the first backend. If
 * `secondExporter` is set, an exporter of that name sends to a second backend and preserves tool descriptions.
 */
export async function startFaultHarness(
  protocol: Protocol,
  spool = join(createTempDirectory(), 'spool'),
  secondExporter?: string,
) {
  const backends = await Promise.all(
    (secondExporter ? [protocol, 'http/protobuf' as const] : [protocol]).map(startBackend),
  );
  const isDrained = () => backends.every(({ pending }) => pending.size === 0);
  const permanentRefusals: string[] = [];
  let nextNumber = 0;
  let clients: Client[] = [];
  let isLoadRunning = false;
  let load: Promise<void>[] = [];

  async function sendBatch(client: Client, size: number) {
    const numbers = Array.from({ length: size }, () => nextNumber++);
    const spans = numbers.map((number) => createSpan(number % 10 ? {} : WITH_TOOLS, { name: String(number) }));
    const reply = await client.send('traces', createRequest('traces', spans));
    if (reply.ok) {
      harness.acknowledged += size;
      for (const { arrived, pending } of backends)
        for (const number of numbers) if (!arrived.has(number)) pending.add(number);
    } else if (/spool/.test(reply.message) && reply.retryable) harness.retryableRefusals++;
    // grpc-js can report a broken connection as INTERNAL, which is not a response from the sidecar.
    if (reply.rejected || (!reply.ok && !reply.retryable && !/RST_STREAM|Write error/.test(reply.message)))
      permanentRefusals.push(reply.message);
    return reply;
  }

  const harness = Object.assign(backends[0], {
    backends,
    spool,
    sidecar: undefined as unknown as Sidecar,
    /**
     * `acknowledged` counts spans, and `retryableRefusals` counts requests refused because they could not be spooled.
     */
    acknowledged: 0,
    retryableRefusals: 0,

    /** Starts the sidecar, always on the same spool. A running load continues against the new process. */
    async start(options = {}) {
      const exporters = backends.map(({ downstream }, index) => [
        index ? secondExporter : 'default',
        { endpoint: downstream.url, protocol: index ? 'http/protobuf' : protocol, timeout: '1s' },
      ]);
      const config = { exporters: Object.fromEntries(exporters), shutdown_timeout: '1s' };
      const policy = secondExporter && {
        overrides: [{ match: { exporter: secondExporter }, tools: { description: 'keep' } }],
      };
      const { grpc, http } = (harness.sidecar = await startSidecar(['--spool', spool], { config, policy, ...options }));
      clients.forEach((client) => client.close());
      clients = BATCH_SIZES.map((_, i) => (i % 2 ? createClient('grpc', grpc) : createClient('http/protobuf', http)));
    },

    startLoad() {
      isLoadRunning = true;
      load = BATCH_SIZES.map(async (size, i) => {
        while (isLoadRunning) {
          // After the sidecar exits, another process may have bound its port.
          const { exitCode, signalCode } = harness.sidecar.child;
          const reply = exitCode === null && signalCode === null ? await sendBatch(clients[i], size) : undefined;
          await sleep(reply?.ok ? 30 : 100);
        }
      });
    },

    /** Waits until `count` more spans have been acknowledged. */
    async waitForAcknowledged(count: number) {
      const target = harness.acknowledged + count;
      await waitUntil(() => harness.acknowledged >= target, `${count} more spans to be acknowledged`);
    },

    async stopLoad() {
      isLoadRunning = false;
      await Promise.all(load);
    },

    /** Stops the load, then asserts that every acknowledged span was delivered and that a new batch succeeds. */
    async reconcile() {
      await harness.stopLoad();
      await waitUntil(isDrained).catch(() => {});
      for (const { pending } of backends) expect(pending.size, 'acknowledged spans that were never delivered').toBe(0);
      const client = createClient('grpc', harness.sidecar.grpc);
      expect(await sendBatch(client, 10).finally(() => client.close())).toMatchObject({ ok: true });
      await waitUntil(isDrained, 'the final batch to be delivered');
      expect(permanentRefusals).toEqual([]);
    },

    async close() {
      clients.forEach((client) => client.close());
      await harness.sidecar.stop('SIGKILL');
      await Promise.all([harness.stopLoad(), ...backends.map(({ downstream }) => downstream.stop())]);
    },
  });
  await harness.start();
  return harness;
}
