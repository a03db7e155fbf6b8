import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import type { Signal } from '../../../src/otlp/signals.js';
import { getAddress } from '../../support/collector.js';
import { type Downstream, startDownstream } from '../../support/downstream.js';
import { PROTOCOLS } from '../../support/encodings.js';
import { startSdk } from '../../support/js-sdk.js';
import { DEFINITIONS, MARKER, fromAttributes, fromAnyValue, decodeRecords, createTool } from '../../support/otlp.js';
import { cleanUp, type Sidecar, startSidecar, waitUntil } from '../../support/sidecar.js';

const TOOLS = [createTool('get_weather'), createTool('send_email')];
const STRIPPED = TOOLS.map(({ type, name }) => ({ type, name }));
const CALL = { 'gen_ai.input.messages': '[{"role":"user","content":"Météo à 東京?"}]', temperature: 0.5, tokens: 1234 };

let downstream: Downstream, sidecar: Sidecar;
beforeAll(async () => {
  downstream = await startDownstream();
  sidecar = await startSidecar(['--export', downstream.url]);
});
beforeEach(() => {
  downstream.accepted.length = 0;
});
afterAll(() => {
  cleanUp();
  return downstream.stop();
});

const getRecords = (signal: Signal) =>
  downstream.accepted.filter((request) => request.signal === signal).flatMap(({ body }) => decodeRecords(signal, body));

describe.each(PROTOCOLS)('the JavaScript SDK over %s', (protocol) => {
  const connectSdk = (options = {}) => startSdk({ protocol, address: getAddress(protocol, sidecar), ...options });

  test.each(['none', 'gzip'])('forwards all three signals, with compression %s', async (compression) => {
    const sdk = await connectSdk({ compression });
    const attributes = { ...CALL, [DEFINITIONS]: JSON.stringify(TOOLS) };
    const chat = sdk.tracer.startSpan('chat', { attributes, startTime: [1_800_000_000, 123_456_789] });
    chat.addEvent('details', attributes).end();
    sdk.logger.emit({ body: 'a reply', attributes: { ...CALL, [DEFINITIONS]: TOOLS } });
    sdk.meter.createHistogram('gen_ai.client.token.usage').record(1234, { model: 'gpt-4o' });
    await sdk.shutdown();

    const [[span], [log], [metric]] = [getRecords('traces'), getRecords('logs'), getRecords('metrics')];
    const stripped = { ...CALL, [DEFINITIONS]: JSON.stringify(STRIPPED) };
    expect(fromAttributes(span.attributes)).toEqual(stripped);
    expect(fromAttributes(span.events[0].attributes)).toEqual(stripped);
    expect(span.traceId.toString('hex')).toBe(chat.spanContext().traceId);
    expect(span.startTimeUnixNano).toBe('1800000000123456789');
    expect(fromAttributes(log.attributes)).toEqual({ ...CALL, [DEFINITIONS]: STRIPPED });
    expect(fromAnyValue(log.body)).toBe('a reply');
    expect(metric.histogram.dataPoints).toMatchObject([{ count: '1', sum: 1234 }]);
    expect(downstream.accepted).toHaveLength(3);
    for (const { body } of downstream.accepted) expect(String(body)).not.toMatch(MARKER);
  });

  test('preserves the complete tool names in a list that the SDK truncated', async () => {
    const text = JSON.stringify(TOOLS);
    const sdk = await connectSdk({ service: protocol, attributeValueLengthLimit: text.indexOf('send_email') + 4 });
    sdk.tracer.startSpan('chat', { attributes: { [DEFINITIONS]: text } }).end();
    await sdk.shutdown();

    expect(fromAttributes(getRecords('traces')[0].attributes)).toEqual({
      [DEFINITIONS]: JSON.stringify(STRIPPED.slice(0, 1)),
      'toolsieve.violations': ['truncated'],
    });
    expect(await sidecar.getMetric('toolsieve_violations_total', { service_name: protocol, rule: 'truncated' })).toBe(
      1,
    );
  });

  // The gRPC exporter never retries, so only the spool prevents the loss of its spans during an outage.
  test('delivers a span after a temporary downstream outage', async () => {
    const spooling = await startSidecar(['--export', downstream.url, '--spool', 'spool']);
    downstream.respond = () => ({ fail: 'unavailable' });
    const sdk = await connectSdk({ address: getAddress(protocol, spooling) });
    sdk.tracer.startSpan('chat', { attributes: { [DEFINITIONS]: JSON.stringify(TOOLS) } }).end();
    await sdk.shutdown().finally(() => (downstream.respond = () => {}));

    const span = await waitUntil(() => getRecords('traces')[0]);
    expect(fromAttributes(span.attributes)).toEqual({ [DEFINITIONS]: JSON.stringify(STRIPPED) });
    await spooling.stop();
  });
});

test('an HTTP exporter retries a batch that was not acknowledged, and it is counted once', async () => {
  const responses = [{ fail: 'unavailable' } as const];
  downstream.respond = () => responses.shift();
  const sdk = await startSdk({ protocol: 'http/protobuf', address: sidecar.http, service: 'retrying' });
  sdk.tracer.startSpan('chat', { attributes: { [DEFINITIONS]: JSON.stringify(TOOLS) } }).end();
  await sdk.shutdown();

  expect(responses).toEqual([]);
  expect(getRecords('traces')).toHaveLength(1);
  expect(await sidecar.getMetric('toolsieve_definitions_total', { service_name: 'retrying' })).toBe(1);
});
