// Node replaces a delay outside the range of its timers with 1 ms, and prints a warning that is not JSON.
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { openTransport } from '../../../src/exporter/open-transport.js';
import { SYSTEM_CLOCK } from '../../../src/util/clock.js';
import { sendSpans } from '../../support/agent.js';
import { createBatch, createSpoolDirectory } from '../../support/delivery.js';
import { startDownstream } from '../../support/downstream.js';
import { createRequest } from '../../support/otlp.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, startSidecar, waitUntil } from '../../support/sidecar.js';

afterEach(() => {
  cleanUp();
  vi.restoreAllMocks();
});

const MAX_NODE_DELAY_MS = 2 ** 31 - 1;
const getNonJsonLines = (stderr: string) => stderr.split('\n').filter((line) => line && !line.startsWith('{'));

test.each([
  ['http/protobuf', { config: { exporter: { timeout: '200h' } } }],
  ['http/protobuf', { env: { OTEL_EXPORTER_OTLP_TIMEOUT: '0' } }],
  ['http/json', { env: { OTEL_EXPORTER_OTLP_TIMEOUT: '9'.repeat(30) } }],
  ['grpc', { env: { OTEL_EXPORTER_OTLP_TIMEOUT: '0' } }],
] as const)('the spool drains over %s with %j', async (protocol, options) => {
  const downstream = await startDownstream(protocol);
  onTestFinished(downstream.stop);
  const args = ['--export', downstream.url, '--protocol', protocol, '--spool', createSpoolDirectory([['stored']])];
  const sidecar = await startSidecar(args, options);
  await waitUntil(() => downstream.accepted.length > 0 || getNonJsonLines(sidecar.output.stderr).length > 0);
  expect(await sidecar.stop()).toBe(0);
  expect(getNonJsonLines(sidecar.output.stderr)).toEqual([]);
  expect(downstream.accepted).toHaveLength(1);
});

test('every duration setting works at its maximum', async () => {
  const downstream = await startDownstream('http/protobuf');
  onTestFinished(downstream.stop);
  const maximum = '500h';
  const sidecar = await startSidecar(['--spool', createSpoolDirectory([['stored']])], {
    config: {
      receiver: { max_connection_age: maximum },
      exporter: { endpoint: downstream.url, protocol: 'http/protobuf', timeout: maximum },
      limits: { read_timeout: maximum, idle_timeout: maximum },
      metrics: { push: true, push_interval: maximum },
      shutdown_timeout: maximum,
    },
  });
  expect((await sendSpans(sidecar)).ok).toBe(true);
  expect((await sendOnce('http/protobuf', sidecar.http, 'traces', createRequest('traces', [{}]))).ok).toBe(true);
  expect(getNonJsonLines(sidecar.output.stderr)).toEqual([]);
  expect(await sidecar.stop()).toBe(0);
  expect(getNonJsonLines(sidecar.output.stderr)).toEqual([]);
  expect(downstream.accepted.map(({ signal }) => signal)).toEqual(['traces', 'traces', 'traces', 'metrics']);
});

test('a deadline that expires before the HTTP request starts sets no negative timer', async () => {
  const downstream = await startDownstream('http/protobuf', { respond: () => 'hang' });
  onTestFinished(downstream.stop);
  const transport = openTransport(downstream.destination(), { throttled() {} } as any);
  onTestFinished(() => transport.close());
  const setTimer = vi.spyOn(globalThis, 'setTimeout');
  expect(await transport.send(createBatch(['a']), -5)).toMatchObject({ ok: false, cause: 'unavailable' });
  expect(Math.min(...setTimer.mock.calls.map(([, delayMs]) => delayMs!))).toBe(0);
});

test.each([-5, 2 ** 31, Infinity])('the delivery clock clamps a delay of %d ms', (delayMs) => {
  const setTimer = vi.spyOn(globalThis, 'setTimeout');
  SYSTEM_CLOCK.after(delayMs, () => {})();
  const actualMs = setTimer.mock.calls[0][1];
  expect(actualMs).toBeGreaterThanOrEqual(0);
  expect(actualMs).toBeLessThanOrEqual(MAX_NODE_DELAY_MS);
});

test.each(['grpc', 'http/protobuf'] as const)('retryAfterMs over %s is capped at 500 h', async (protocol) => {
  const downstream = await startDownstream(protocol, { respond: () => ({ fail: 'unavailable', retryAfterMs: 9e11 }) });
  onTestFinished(downstream.stop);
  const sidecar = await startSidecar(['--export', downstream.url, '--protocol', protocol]);
  expect(await sendSpans(sidecar)).toMatchObject({ retryable: true, retryAfterMs: 500 * 3_600_000 });
});
