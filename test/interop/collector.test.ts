import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { SIGNAL_NAMES } from '../../src/otlp/signals.js';
import { createInvalidTool, createToolSpan } from '../support/agent.js';
import {
  getAddress,
  type FileCollector,
  findFreeAddresses,
  createOtlpReceiver,
  startCollector,
  startFileCollector,
} from '../support/collector.js';
import { PROTOCOLS } from '../support/encodings.js';
import { MARKER, createRequest, createTool } from '../support/otlp.js';
import { sendOnce } from '../support/client.js';
import { runCli, startSidecar } from '../support/sidecar.js';
import { requireCollector, createSampleRequests, captureWrittenLines } from './support.js';

requireCollector();

const UNSTRIPPED = createSampleRequests([createTool('get_weather')]);
const STRIPPED = createSampleRequests([{ type: 'function', name: 'get_weather' }]);

async function startTestCollector(signals?: string[]) {
  const collector = await startFileCollector(signals);
  onTestFinished(collector.stop);
  return collector;
}

const startSidecarFor = (collector: FileCollector, protocol, config = {}, policy?: object) =>
  startSidecar(['--export', `http://${getAddress(protocol, collector)}`, '--protocol', protocol], {
    config: { exporter: { timeout: '1m' }, ...config },
    policy,
  });

async function sendAll(address: string, requests: typeof UNSTRIPPED) {
  for (const signal of SIGNAL_NAMES)
    expect(await sendOnce('grpc', address, signal, requests[signal])).toMatchObject({ ok: true });
}

describe('between two Collectors', () => {
  let downstream: FileCollector, expected: string[];
  beforeAll(async () => {
    downstream = await startFileCollector();
    ({ lines: expected } = await captureWrittenLines(downstream, () => sendAll(downstream.grpc, STRIPPED)));
    expect(expected).toHaveLength(3);
    return downstream.stop;
  });

  const cases = PROTOCOLS.flatMap((protocol) => ['none', 'gzip'].map((compression) => ({ protocol, compression })));

  test.for(cases)('$protocol, compression $compression: only the tools change', async ({ protocol, compression }) => {
    const sidecar = await startSidecarFor(downstream, protocol, { exporter: { timeout: '1m', compression } });
    const [grpc, http] = await findFreeAddresses(2);
    // Without a queue, the client receives its response only after the downstream Collector has responded.
    const common = { compression, timeout: '1m', sending_queue: { enabled: false } };
    const encoding = protocol === 'http/json' ? 'json' : 'proto';
    const exporters =
      protocol === 'grpc'
        ? { otlp_grpc: { ...common, endpoint: sidecar.grpc, tls: { insecure: true } } }
        : { otlp_http: { ...common, endpoint: `http://${sidecar.http}`, encoding } };
    const pipeline = { receivers: ['otlp'], exporters: Object.keys(exporters) };
    const upstream = await startCollector({
      receivers: { otlp: createOtlpReceiver(grpc, http) },
      exporters,
      service: { pipelines: Object.fromEntries(SIGNAL_NAMES.map((signal) => [signal, pipeline])) },
    });
    onTestFinished(upstream.stop);

    const { lines } = await captureWrittenLines(downstream, () => sendAll(grpc, UNSTRIPPED));
    expect(lines).toEqual(expected);
    expect(await sidecar.getMetric('toolsieve_exported_total')).toBe(3);
  });
});

test.for(PROTOCOLS)(
  'a traces-only Collector receives traces, and its rejection of other signals is relayed, over %s',
  async (protocol) => {
    const collector = await startTestCollector(['traces']);
    const sidecar = await startSidecarFor(collector, protocol, { spool: { directory: 'spool' } });
    const sendSample = (server, signal) => sendOnce(protocol, getAddress(protocol, server), signal, UNSTRIPPED[signal]);

    for (const signal of ['logs', 'metrics']) {
      const { code } = await sendSample(collector, signal);
      expect(await sendSample(sidecar, signal)).toMatchObject({ ok: false, retryable: false, code });
    }
    const { result, lines } = await captureWrittenLines(collector, () => sendSample(sidecar, 'traces'));
    expect(result.ok).toBe(true);
    expect(lines).toEqual([expect.stringContaining('get_weather')]);
    expect(await sidecar.getMetric('toolsieve_spool_batches')).toBe(0);
    expect(await sidecar.getMetric('toolsieve_downstream_up', { signal: 'traces' })).toBe(1);
  },
);

test.for(PROTOCOLS)('every span of a 20 MB batch reaches a Collector with default limits over %s', async (protocol) => {
  const collector = await startTestCollector();
  const policy = { tools: { description: 'keep', parameters: 'keep', other_fields: 'keep' } };
  const sidecar = await startSidecarFor(collector, protocol, {}, policy);
  const tools = JSON.stringify(
    Array.from({ length: 40 }, (_, i) => createTool(`tool_${i}`, { description: 'Does a "thing". '.repeat(52) })),
  );
  const names = Array.from({ length: 512 }, (_, i) => `chat ${i}`);
  const batch = createRequest(
    'traces',
    names.map((name) => createToolSpan(tools, {}, { name })),
  );
  expect(batch.length).toBeGreaterThan(20 * 2 ** 20);
  expect(await sendOnce(protocol, getAddress(protocol, collector), 'traces', batch)).toMatchObject({ ok: false });

  const { result, lines } = await captureWrittenLines(collector, () =>
    sendOnce(protocol, getAddress(protocol, sidecar), 'traces', batch),
  );
  expect(result).toMatchObject({ ok: true, rejected: 0 });
  const resources = lines.flatMap((line) => JSON.parse(line).resourceSpans);
  const spans = resources.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans));
  expect(spans.map(({ name }) => name).sort()).toEqual(names.sort());
  expect(spans.filter(({ attributes }) => attributes[0].value.stringValue !== tools).length).toBe(0);
  for (const { resource, scopeSpans } of resources) {
    expect([resource.attributes[0].value.stringValue, scopeSpans[0].scope.name]).toEqual(['shop', 'agent-lib']);
  }
});

describe("on the Collector's own file", () => {
  async function writeCollectorFile(requests: typeof UNSTRIPPED) {
    const collector = await startTestCollector();
    await sendAll(collector.grpc, requests);
    await collector.stop();
    return collector.path;
  }

  test('check passes valid tools', async () => {
    const { code, stdout } = await runCli(['check', await writeCollectorFile(UNSTRIPPED)]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'Validated 2 tools in 2 values: no violations.\n' });
  });

  test('check finds a violation on the span and on the log record', async () => {
    const { code, stdout } = await runCli([
      'check',
      '--format',
      'json',
      await writeCollectorFile(createSampleRequests([createInvalidTool('refund')])),
    ]);
    expect(JSON.parse(stdout).violations).toMatchObject([{ tool: 'refund', rule: 'invalid_parameters', count: 2 }]);
    expect(code).toBe(1);
  });

  test('apply writes lines that the Collector reads as the stripped requests', async () => {
    const { code, stdout } = await runCli(['apply', await writeCollectorFile(UNSTRIPPED)]);
    expect(code).toBe(0);
    expect(stdout).not.toMatch(MARKER);

    const collector = await startTestCollector();
    for (const [index, line] of stdout.trimEnd().split('\n').entries())
      await sendOnce('http/json', collector.http, SIGNAL_NAMES[index], Buffer.from(line), { raw: true });
    await collector.stop();
    expect(readFileSync(collector.path, 'utf8')).toBe(readFileSync(await writeCollectorFile(STRIPPED), 'utf8'));
  });
});
