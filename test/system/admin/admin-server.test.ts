import { afterAll, beforeAll, expect, test } from 'vitest';
import { html } from '../../../src/admin/status/html.js';
import { formatCount, formatDuration, formatSize } from '../../../src/util/format.js';
import { createInvalidTool, sendSpans, createToolSpan } from '../../support/agent.js';
import { createSpoolDirectory } from '../../support/delivery.js';
import { startDownstream } from '../../support/downstream.js';
import { MARKER, createRequest } from '../../support/otlp.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, createTempDirectory, type Sidecar, startSidecar, waitUntil } from '../../support/sidecar.js';

let sidecar: Sidecar;

beforeAll(async () => {
  const downstream = await startDownstream('grpc', { respond: () => ({ fail: 'unavailable', message: '<i>later' }) });
  sidecar = await startSidecar(['--export', downstream.url, '--spool', 'queue'], {
    policy: 'redact: [{ name: mail, detect: [email], action: mask }]',
  });
  return downstream.stop;
});
afterAll(cleanUp);

test('readiness ignores the downstream, while the page shows the outage and the violation', async () => {
  await sendSpans(sidecar, [createToolSpan([createInvalidTool('<b>refund')])], {
    service: '<u>ann@example.com',
    library: '"lib"',
  });
  expect((await sidecar.fetchAdmin('/readyz?verbose')).status).toBe(200);
  const page = await (await sidecar.fetchAdmin('/')).text();
  for (const text of [
    '>down<',
    '1 batch pending',
    '&#60;i&#62;later',
    '&#60;b&#62;refund',
    '&#34;lib&#34;',
    'ab'.repeat(16),
  ]) {
    expect(page).toContain(text);
  }
  const allOutput = page + (await sidecar.scrapeMetrics()) + sidecar.output.stderr;
  expect(allOutput).not.toMatch(MARKER);
  expect(allOutput).not.toContain('ann@example.com');
});

const getSummary = async (target: Sidecar) =>
  /id="summary"[^]*?<\/section>/.exec(await (await target.fetchAdmin('/')).text())![0];

test('the page reports a POST to an unknown OTLP path, but not a GET from a browser', async () => {
  const idle = await startSidecar(['--export', 'none']);
  for (const path of ['/', '/v1/traces']) await fetch(`http://${idle.http}${path}`);
  expect(await getSummary(idle)).toContain('No telemetry has arrived');
  await fetch(`http://${idle.http}/v1/trace`, { method: 'POST' });
  expect(await getSummary(idle)).toMatch(/Refused requests[^]*Unknown path/);
});

test('the page reports lost and quarantined items without an outage', async ({ onTestFinished }) => {
  const downstream = await startDownstream('grpc');
  onTestFinished(downstream.stop);
  const exporter = { endpoint: downstream.url, required: false };
  const lossy = await startSidecar([], { config: { exporter } });
  await sendSpans(lossy);
  downstream.respond = () => ({ fail: 'unavailable', message: 'busy' });
  await sendSpans(lossy);
  expect(await getSummary(lossy)).toMatch(/Undelivered traces[^]*1 span lost[^]*busy/);

  const corrupted = await startSidecar([
    '--export',
    downstream.url,
    '--spool',
    createTempDirectory({ '1-a-traces-3.batch': 'torn' }),
  ]);
  await corrupted.waitForLog(/quarantined/);
  expect(await getSummary(corrupted)).toMatch(/3 spans quarantined[^]*corrupt/);
});

test('the page reports a downstream that rejects some batches, and counts quarantined items once', async ({
  onTestFinished,
}) => {
  const downstream = await startDownstream('grpc', {
    respond: ({ body }) => (body.includes('poison') ? { fail: 'invalid', message: 'cannot index' } : undefined),
  });
  onTestFinished(downstream.stop);
  const blocked = await startSidecar([
    '--export',
    downstream.url,
    '--spool',
    createSpoolDirectory([['fine'], ['poison']]),
  ]);
  await waitUntil(async () =>
    /Delayed traces[^]*The spool contains 1 batch[^]*cannot index/.test(await getSummary(blocked)),
  );
  await waitUntil(async () => (await sendSpans(blocked), (await getSummary(blocked)).includes('quarantined')));
  expect(await getSummary(blocked)).toContain('Since the start: 1 span quarantined.');
});

test('the page omits the error text of an exporter in except_exporters', async ({ onTestFinished }) => {
  const downstream = await startDownstream('grpc', {
    respond: () => ({ fail: 'invalid', message: 'bad value: PROMPT' }),
  });
  onTestFinished(downstream.stop);
  const fanOut = await startSidecar([], {
    config: { exporters: { llm: { endpoint: downstream.url }, apm: { traces_endpoint: 'stdout' } } },
    policy: { redact: [{ name: 'content', preset: 'genai_content', except_exporters: ['llm'], action: 'drop' }] },
  });
  await sendSpans(fanOut);
  // Only `llm` exports logs, so its rejection is returned to the client unchanged.
  expect(await sendOnce('grpc', fanOut.grpc, 'logs', createRequest('logs', [{}]))).toMatchObject({ ok: false });
  expect(await getSummary(fanOut)).toMatch(/Undelivered traces for exporter llm[^]*The log has the reason/);
  expect(await (await fanOut.fetchAdmin('/')).text()).not.toContain('PROMPT');
});

test('an unknown path or method gets a response that describes the admin port', async () => {
  const missing = await sidecar.fetchAdmin('/health');
  expect([missing.status, await missing.text()]).toEqual([404, expect.stringContaining('/healthz')]);
  const posted = await fetch(`http://${sidecar.admin}/v1/traces`, { method: 'POST', body: '{}' });
  expect([posted.status, await posted.text()]).toEqual([405, expect.stringContaining('admin port')]);
});

test('html escapes every interpolated value except markup', () => {
  expect(html`<p>${['<&', html`<br />`, false, undefined, 0, `"'`]}</p>`.text).toBe(
    '<p>&#60;&#38;<br />0&#34;&#39;</p>',
  );
});

test('formats counts, sizes and durations for display', () => {
  expect([0, 999, 1_234_567].map(formatCount)).toEqual(['0', '999', '1,234,567']);
  expect([0, 1023, 1536, 2 ** 30].map(formatSize)).toEqual(['0 B', '1023 B', '1.5 KiB', '1 GiB']);
  expect([0.2, 600, 10_800, 259_200].map(formatDuration)).toEqual(['0 s', '10 min', '3 h', '3 days']);
});
