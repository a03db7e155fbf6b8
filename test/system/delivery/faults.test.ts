import { existsSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { listFiles } from '../../support/delivery.js';
import { type FaultHarness, startFaultHarness } from '../../support/fault-harness.js';
import { MARKER } from '../../support/otlp.js';
import { cleanUp, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

/** Number of spans to acknowledge before, during and after each fault. */
const SPANS = 4000;

/** Waits until `SPANS` spans are acknowledged but undelivered, so that they can only be in the spool. */
const waitForSpooledSpans = (harness: FaultHarness) =>
  waitUntil(() => harness.pending.size >= SPANS, 'spans to be spooled');

const createResponseFault = (fault) => async (harness: FaultHarness) => {
  const before = harness.attempts;
  harness.fault = fault;
  await waitForSpooledSpans(harness);
  await waitUntil(() => harness.attempts > before + 4);
  harness.fault = undefined;
};

const createSignalFault = (signal: NodeJS.Signals, fault?) => async (harness: FaultHarness) => {
  harness.fault = fault;
  if (fault) await waitForSpooledSpans(harness);
  expect(await harness.sidecar.stop(signal)).toBe(signal === 'SIGTERM' ? 0 : null);
  harness.fault = undefined;
  await harness.start();
};

/** Each fault begins under load with all components healthy, and restores them before it returns. */
const FAULTS: Record<string, (harness: FaultHarness) => Promise<void>> = {
  async down(harness) {
    await harness.downstream.stop();
    await waitForSpooledSpans(harness);
    await harness.downstream.start();
  },
  unresponsive: createResponseFault('hang'),
  resetting: createResponseFault('reset'),
  throttling: createResponseFault({ fail: 'throttled', retryAfterMs: 200 }),
  'kill -9': createSignalFault('SIGKILL'),
  'kill -9 in an outage': createSignalFault('SIGKILL', { fail: 'unavailable' }),
  SIGTERM: createSignalFault('SIGTERM'),
  'SIGTERM while the downstream is unresponsive': createSignalFault('SIGTERM', 'hang'),

  async 'truncated files'(harness) {
    harness.fault = { fail: 'unavailable' };
    await waitForSpooledSpans(harness);
    await harness.sidecar.stop('SIGKILL');
    const stored = listFiles(harness.spool, '.batch').map((name) => readFileSync(join(harness.spool, name)));
    expect(Buffer.concat(stored).includes('get_weather')).toBe(true);
    expect(Buffer.concat(stored).toString('latin1')).not.toMatch(MARKER);
    // Truncates copies, since data corrupted after acknowledgement cannot be delivered. Their names sort first.
    for (const name of ['1-a-traces-1.batch', '1-b-traces-1.tmp']) {
      writeFileSync(join(harness.spool, name), stored[0]);
      truncateSync(join(harness.spool, name), stored[0].length - 20);
    }
    harness.fault = undefined;
    await harness.start();
    await harness.sidecar.waitForLog(/quarantined/);
  },

  async 'full disk'(harness) {
    await harness.sidecar.stop();
    harness.fault = { fail: 'unavailable' };
    // Small files fit; writes of larger ones fail halfway, as on a disk that fills up.
    await harness.start({ wrapper: ['sh', '-c', 'ulimit -f 16; exec "$@"', 'sh'] });
    const before = harness.retryableRefusals;
    await waitUntil(() => harness.retryableRefusals > before + 5 && harness.pending.size > 0);
    await harness.sidecar.waitForLog(/spool is full/);
    harness.fault = undefined;
  },
};

test.concurrent.for(['grpc', 'http/protobuf'] as const)(
  'every acknowledged span reaches a %s downstream despite each injected fault',
  { timeout: 400_000 },
  async (protocol, { onTestFinished }) => {
    const harness = await startFaultHarness(protocol);
    onTestFinished(harness.close);
    for (const [name, inject] of Object.entries(FAULTS)) {
      try {
        harness.startLoad();
        await harness.waitForAcknowledged(SPANS);
        await inject(harness);
        await harness.waitForAcknowledged(SPANS);
        await harness.reconcile();
        await waitUntil(() => listFiles(harness.spool).every((file) => file.endsWith('.aside')), 'an empty spool');
      } catch (cause) {
        throw new Error(`${name}: ${cause}\n${harness.sidecar.output.stderr}`, { cause });
      }
    }
    expect(harness.acknowledged).toBeGreaterThanOrEqual(100_000);
    expect(listFiles(harness.spool)).toEqual(['1-a-traces-1.aside']);
  },
);

test.concurrent(
  'every acknowledged span reaches two exporters that fail alternately, despite a SIGKILL',
  { timeout: 400_000 },
  async ({ onTestFinished }) => {
    const harness = await startFaultHarness('grpc', undefined, 'phoenix');
    onTestFinished(harness.close);
    const directories = [harness.spool, join(harness.spool, 'exporter-phoenix')];
    for (const fault of [{ fail: 'unavailable' }, 'hang'] as const) {
      for (const [index, failing] of harness.backends.entries()) {
        const healthy = harness.backends[1 - index];
        const { duplicates } = healthy;
        harness.startLoad();
        await harness.waitForAcknowledged(SPANS);
        failing.fault = fault;
        await waitUntil(() => failing.pending.size >= SPANS, 'spans to be spooled');
        expect([healthy.pending.size, healthy.duplicates]).toEqual([0, duplicates]);

        await harness.sidecar.stop('SIGKILL');
        const stored = listFiles(directories[index], '.batch').map((name) =>
          readFileSync(join(directories[index], name)),
        );
        expect(MARKER.test(Buffer.concat(stored).toString('latin1')), 'descriptions in the spool').toBe(index === 1);
        await harness.start();
        await harness.waitForAcknowledged(SPANS);
        failing.fault = undefined;
        await harness.reconcile();
        await waitUntil(
          () => directories.every((directory) => !existsSync(directory) || listFiles(directory, '.batch').length === 0),
          'an empty spool',
        );
        expect(healthy.duplicates).toBe(duplicates);
      }
    }
  },
);
