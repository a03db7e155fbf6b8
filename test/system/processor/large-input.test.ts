// Runs the sidecar process on very large input. Peak memory is read from /proc, so these tests run on Linux only.
import { afterAll, test, type TestContext, vi } from 'vitest';
import { sendSpans } from '../../support/agent.js';
import { startDownstream } from '../../support/downstream.js';
import { LARGE_INPUTS } from '../../support/large-inputs.js';
import { readMemoryMiB } from '../../support/memory.js';
import { DEFINITIONS, fromAttributes, decodeRecords } from '../../support/otlp.js';
import { encodeNestedArrays, encodeTraces, encodeValue, encodeSpanAttribute } from '../../support/raw-wire.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, startSidecar } from '../../support/sidecar.js';

afterAll(cleanUp);

// Each case uses one core for up to 15 s, and much longer under load. The timeouts only detect a stalled process.
const timeoutMs = 300_000;
vi.setConfig({ maxConcurrency: 2, testTimeout: timeoutMs });

async function startSidecarWithSink(onTestFinished: TestContext['onTestFinished'], policy?: object) {
  const sink = await startDownstream('grpc');
  onTestFinished(() => sink.stop());
  const env = { OTEL_EXPORTER_OTLP_TIMEOUT: String(timeoutMs) };
  const sidecar = await startSidecar(['--export', sink.url], { policy, env });
  onTestFinished(async () => void (await sidecar.stop('SIGKILL')));
  return { sink, sidecar };
}

const toolPrefix = '{"type":"function","name":"a"';

test.runIf(process.platform === 'linux').concurrent.for([
  ['60 MB of {},', 'too_large', () => encodeValue(`[${'{},'.repeat(20e6)}{}]`)],
  ['60 MB of [', 'too_large', () => encodeValue('['.repeat(60e6))],
  [
    '8 MB of {} in one schema',
    'invalid_parameters',
    () => encodeValue(`[${toolPrefix},"parameters":[${'{},'.repeat(2.7e6)}{}]}]`),
  ],
  ['8 MB of fields', 'too_large', () => encodeValue(`[${`{${'"a":1,'.repeat(9000)}"b":1},`.repeat(150)}1]`)],
  ['8 MB of nested lists', 'too_large', () => encodeValue(`[${`[${'[],'.repeat(9000)}[]],`.repeat(300)}1]`)],
  [
    '10,000 levels of text',
    'too_deep',
    () => encodeValue(`[${toolPrefix},"x":${'['.repeat(10_000)}${']'.repeat(10_000)}}]`),
  ],
  ['10,000 structured levels', 'too_deep', () => encodeNestedArrays(10_000, encodeValue(1))],
] as const)(
  '%s affects only that attribute, and uses under 400 MiB',
  async ([, rule, value], { expect, onTestFinished }) => {
    const { sink, sidecar } = await startSidecarWithSink(onTestFinished);
    const body = encodeTraces(encodeSpanAttribute(DEFINITIONS, value()), encodeSpanAttribute('other', encodeValue(1)));
    expect(await sendOnce('grpc', sidecar.grpc, 'traces', body, { timeoutMs })).toMatchObject({
      ok: true,
      rejected: 0,
    });
    expect(sink.accepted[0].body.length).toBeLessThan(200);
    const attributes = fromAttributes(decodeRecords('traces', sink.accepted[0].body)[0].attributes);
    expect(attributes).toMatchObject({
      other: 1,
      'toolsieve.violations': expect.arrayContaining([expect.stringMatching(rule)]),
    });
    expect((await sendSpans(sidecar)).ok).toBe(true);
    expect(readMemoryMiB(sidecar.child.pid!, 'VmHWM')).toBeLessThan(400);
  },
);

test.runIf(process.platform === 'linux').concurrent.for(Object.entries(LARGE_INPUTS))(
  '%s is processed in under 300 MiB',
  async ([, { policy, signal = 'traces', body }], { expect, onTestFinished }) => {
    const { sink, sidecar } = await startSidecarWithSink(onTestFinished, policy);
    expect(await sendOnce('grpc', sidecar.grpc, signal, body(), { timeoutMs })).toMatchObject({
      ok: true,
      rejected: 0,
    });
    expect(sink.accepted.length).toBeGreaterThan(0);
    expect(sink.accepted.some(({ body }) => body.includes('CANARY'))).toBe(false);
    expect(readMemoryMiB(sidecar.child.pid!, 'VmHWM')).toBeLessThan(300);
  },
);
