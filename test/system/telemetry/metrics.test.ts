import { readFileSync } from 'node:fs';
import { afterAll, describe, test } from 'vitest';
import { getMessageType } from '../../../src/otlp/protobuf/schema.js';
import { HISTOGRAMS, METRICS } from '../../../src/telemetry/metric-table.js';
import { REFUSAL_REASONS } from '../../../src/telemetry/traffic.js';
import { createInvalidTool, sendSpans, createToolSpan } from '../../support/agent.js';
import { startDownstream } from '../../support/downstream.js';
import {
  decodeRequest,
  DEFINITIONS,
  MARKER,
  fromAttributes,
  decodeRecords,
  createRequest,
  createTool,
} from '../../support/otlp.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, getMetricValue, startSidecar, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

const SOURCE = { service_name: 'shop', library: 'agent-lib' };

describe.concurrent('metrics', () => {
  test('count a retried batch once, when it is acknowledged', async ({ expect, onTestFinished }) => {
    const downstream = await startDownstream('grpc', { respond: () => ({ fail: 'unavailable' }) });
    onTestFinished(downstream.stop);
    const sidecar = await startSidecar(['--export', downstream.url]);
    const spans = [
      createToolSpan([createInvalidTool('a'), createInvalidTool('b')]),
      createToolSpan(),
      createToolSpan(),
    ];
    expect(await sendSpans(sidecar, spans)).toMatchObject({ ok: false, retryable: true });
    let text = await sidecar.scrapeMetrics();
    expect(getMetricValue(text, 'toolsieve_definitions_total')).toBeUndefined();
    expect(getMetricValue(text, 'toolsieve_received_total')).toBe(0);
    expect(getMetricValue(text, 'toolsieve_refused_requests_total', { signal: 'traces', reason: 'unavailable' })).toBe(
      1,
    );
    expect(getMetricValue(text, 'toolsieve_downstream_up', { signal: 'traces' })).toBe(0);
    expect(getMetricValue(text, 'toolsieve_downstream_up', { signal: 'logs' })).toBe(1);

    downstream.respond = () => ({ rejected: 1, message: 'too old' });
    const sentAt = Date.now() / 1000;
    await waitUntil(async () => (await sendSpans(sidecar, spans)).ok);
    const sumDefinitionBytes = (list) =>
      list
        .map(({ attributes }) => attributes.find(({ key }) => key === DEFINITIONS).value)
        .reduce((sum, value) => sum + getMessageType('AnyValue').encode(value).finish().length, 0);
    const forwarded = decodeRecords('traces', downstream.accepted.at(-1)!.body);
    // Concurrent and consecutive scrapes all return the same values.
    for (text of [
      ...(await Promise.all([sidecar.scrapeMetrics(), sidecar.scrapeMetrics()])),
      await sidecar.scrapeMetrics(),
    ]) {
      const getValue = (name, labels?) => getMetricValue(text, `toolsieve_${name}`, labels);
      expect(getValue('definitions_total', { ...SOURCE, outcome: 'valid' })).toBe(2);
      expect(getValue('definitions_total', { ...SOURCE, outcome: 'invalid' })).toBe(1);
      expect(getValue('violations_total', { ...SOURCE, rule: 'invalid_parameters' })).toBe(1);
      expect(getValue('last_violation_timestamp_seconds', SOURCE)).toBeGreaterThanOrEqual(sentAt);
      expect(getValue('stripped_bytes_total', { mode: 'enforce' })).toBe(
        sumDefinitionBytes(spans) - sumDefinitionBytes(forwarded),
      );
      expect(getValue('definition_size_bytes_sum')).toBe(sumDefinitionBytes(spans));
      expect(['received', 'exported', 'rejected'].map((name) => getValue(`${name}_total`))).toEqual([3, 2, 1]);
      expect(getValue('downstream_up', { signal: 'traces' })).toBe(1);
      expect(getValue('export_duration_seconds_count', { signal: 'traces' })).toBeGreaterThan(0);
    }
  });

  test('log a repeated violation once, with its trace id and pointer', async ({ expect }) => {
    const sidecar = await startSidecar(['--export', 'none']);
    for (let n = 0; n < 5; n++)
      await sendSpans(sidecar, [createToolSpan([createTool('fine'), createInvalidTool('refund')])]);
    await sidecar.stop();
    expect(sidecar.getLogs().filter(({ level }) => level === 'warn')).toEqual([
      expect.objectContaining({
        ...{ service: 'shop', library: 'agent-lib', tool: 'refund', rule: 'invalid_parameters' },
        trace_id: 'ab'.repeat(16),
        pointer: expect.stringMatching(/^\/1\/parameters\/properties\/\*/),
      }),
    ]);
    expect(sidecar.output.stderr).not.toMatch(MARKER);
  });

  test('use an overflow series past max_series, and sum a service’s libraries', async ({ expect }) => {
    const sidecar = await startSidecar(['--export', 'none'], { config: { limits: { max_series: 2 } } });
    const sources = [
      { service: 'a"\\', library: '1' },
      { service: 'a"\\', library: '2' },
      { service: 'b' },
      { service: 'c' },
    ];
    for (const source of sources) await sendSpans(sidecar, [createToolSpan([createInvalidTool('a')])], source);
    const text = await sidecar.scrapeMetrics();
    expect(text.match(/^toolsieve_violations_total.*/gm)).toEqual([
      'toolsieve_violations_total{service_name="a\\"\\\\",library="1",rule="invalid_parameters"} 1',
      'toolsieve_violations_total{service_name="a\\"\\\\",library="2",rule="invalid_parameters"} 1',
      'toolsieve_violations_total{service_name="b",library="(overflow)",rule="invalid_parameters"} 1',
      'toolsieve_violations_total{service_name="(overflow)",library="(overflow)",rule="invalid_parameters"} 1',
    ]);
    const getStrippedBytes = (service_name) => getMetricValue(text, 'toolsieve_stripped_bytes_total', { service_name });
    expect(getStrippedBytes('a"\\')).toBeGreaterThan(0);
    expect(getStrippedBytes('a"\\')).toBe(getStrippedBytes('b')! + getStrippedBytes('(overflow)')!);
  });

  test('are pushed by OTLP only if configured, at each interval and at shutdown', async ({
    expect,
    onTestFinished,
  }) => {
    const downstream = await startDownstream('http/json');
    onTestFinished(downstream.stop);
    const args = ['--export', downstream.url, '--protocol', 'http/json'];
    const getPushes = () => downstream.accepted.filter(({ signal }) => signal === 'metrics');
    await (await startSidecar(args)).stop();
    expect(getPushes()).toEqual([]);

    const sidecar = await startSidecar(args, { config: { metrics: { push: true, push_interval: '1h' } } });
    await sendSpans(sidecar, [createToolSpan([createInvalidTool('a')])]);
    const scraped = (await sidecar.scrapeMetrics()).match(/(?<=^# TYPE )\w+/gm)!;
    await sidecar.stop();
    expect(getPushes()).toHaveLength(1);
    const pushed = decodeRecords('metrics', getPushes()[0].body);
    expect(pushed.map(({ name }) => name).sort()).toEqual(scraped.sort());
    const { sum } = pushed.find(({ name }) => name === 'toolsieve_violations_total');
    expect(sum).toMatchObject({ isMonotonic: true, aggregationTemporality: 2, dataPoints: [{ asDouble: 1 }] });
    const { resource } = decodeRequest('metrics', getPushes()[0].body).resourceMetrics[0];
    expect(fromAttributes(resource.attributes)).toMatchObject({ 'service.name': 'toolsieve' });

    const shortInterval = await startSidecar(args, { config: { metrics: { push: true, push_interval: '50ms' } } });
    await waitUntil(() => getPushes().length >= 3);
    expect(await shortInterval.getMetric('toolsieve_exported_total')).toBe(0);
  });

  test('are all in docs/metrics.md, with their types and labels', async ({ expect }) => {
    const sidecar = await startSidecar(['--export', 'stdout'], {
      policy: '{ catalog: {}, redact: [{ name: users, keys: [user], action: mask }] }',
    });
    const tooDeep = `${'['.repeat(250)}{"description":""}${']'.repeat(250)}`;
    await sendOnce(
      'grpc',
      sidecar.grpc,
      'traces',
      createRequest('traces', [createToolSpan([createInvalidTool('a')], { user: 'a'.repeat(100), tooDeep })]),
    );
    const text = await sidecar.scrapeMetrics();
    expect(getMetricValue(text, 'toolsieve_redacted_bytes_total', { service_name: 'shop', rule: 'users' })).toBe(96);
    expect(getMetricValue(text, 'toolsieve_redactions_total', { rule: 'users', mode: 'enforce' })).toBe(1);
    const served = [...text.matchAll(/^# TYPE (\w+) (\w+)\n(.*)/gm)].map(([, name, type, sample]) =>
      [name, type, ...(sample.match(/\w+(?==")/g) ?? []).sort()].join(' '),
    );
    const page = readFileSync('docs/metrics.md', 'utf8');
    const documented = [...page.matchAll(/^\| `(\w+)` +\| (counter|gauge|histogram) +\|([^|]*)\|/gm)].map(
      ([, name, type, labels]) => [name, type, ...(labels.match(/\w+/g) ?? []).sort()].join(' '),
    );
    expect(served).toHaveLength(METRICS.length + HISTOGRAMS.length);
    expect(documented.sort()).toEqual(served.sort());
    for (const reason of REFUSAL_REASONS) expect(page).toContain(`\`${reason}\``);
  });
});
