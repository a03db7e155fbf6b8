import { afterEach, expect, test } from 'vitest';
import { createRequest, createSpan } from '../../support/otlp.js';
import { waitForAssertion, MiB } from '../../support/receivers.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, startSidecar } from '../../support/sidecar.js';

afterEach(cleanUp);

async function startStdoutSidecar() {
  const sidecar = await startSidecar(['--export', 'stdout']);
  const sendSpan = (name: string, size: number, timeoutMs?: number) =>
    sendOnce(
      'grpc',
      sidecar.grpc,
      'traces',
      createRequest('traces', [createSpan({ note: '\n'.repeat(size) }, { name })]),
      { timeoutMs },
    );
  const getSpanNames = () =>
    sidecar.output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line).resourceSpans[0].scopeSpans[0].spans[0].name);
  return { sidecar, sendSpan, getSpanNames };
}

test('concurrent batches are written as complete JSON lines', async () => {
  const { sendSpan, getSpanNames } = await startStdoutSidecar();
  await Promise.all(['a', 'b', 'c'].map((name) => sendSpan(name, MiB / 2)));
  await waitForAssertion(() => expect(getSpanNames().sort()).toEqual(['a', 'b', 'c']));
});

test('while stdout is blocked, batches are refused and not queued, and the process stays responsive', async () => {
  const { sidecar, sendSpan, getSpanNames } = await startStdoutSidecar();
  sidecar.child.stdout.pause();
  await waitForAssertion(async () =>
    expect((await sendSpan('stuck', MiB, 1000)).message).toContain('nothing is reading'),
  );
  expect(await sendSpan('refused', 1)).toMatchObject({ ok: false, retryable: true });
  expect((await sidecar.fetchAdmin('/healthz')).status).toBe(200);
  sidecar.child.stdout.resume();
  await waitForAssertion(async () => expect((await sendSpan('after', 1)).ok).toBe(true));
  await waitForAssertion(() => expect([...new Set(getSpanNames())]).toEqual(['stuck', 'after']));
});

test('a closed pipe is reported to clients, and does not terminate the process', async () => {
  const { sidecar, sendSpan } = await startStdoutSidecar();
  await new Promise((resolve) => sidecar.child.stdout.destroy().on('close', resolve));
  expect(await sendSpan('lost', 1)).toMatchObject({ retryable: true, message: expect.stringContaining('EPIPE') });
  expect(await sendSpan('lost', 1)).toMatchObject({ retryable: true });
  expect(await sidecar.stop()).toBe(0);
});
