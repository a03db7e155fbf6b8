// Requires `chromium` on PATH, or a browser's path in CHROMIUM. SCREENSHOT=docs/status-page.png regenerates that image,
// and SCREENSHOTS=DIRECTORY saves a screenshot of each state at both widths.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { chromium, type Browser, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { RULE_FIXES } from '../../src/tools/validate/rules.js';
import { createInvalidTool, sendSpans, createToolSpan } from '../support/agent.js';
import {
  buildCollector,
  findFreeAddresses,
  createOtlpReceiver,
  startCollector,
  startFileCollector,
} from '../support/collector.js';
import { createRequest, createSpan, createTool } from '../support/otlp.js';
import { sendOnce } from '../support/client.js';
import { cleanUp, type Sidecar, startSidecar, waitUntil } from '../support/sidecar.js';

let browser: Browser;

beforeAll(async () => {
  buildCollector();
  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
  return () => browser.close();
}, 900_000);
afterAll(cleanUp);

async function openStatusPage(sidecar: Sidecar, width = 1240) {
  const page = await browser.newPage({ viewport: { width, height: 800 } });
  const [requests, consoleMessages]: string[][] = [[], []];
  page.on('request', (sent) => requests.push(sent.url()));
  page.on('console', (message) => consoleMessages.push(message.text()));
  await page.goto(`http://${sidecar.admin}/`);
  return { page, requests, consoleMessages };
}

const getText = async (page: Page, selector: string) => (await page.locator(selector).innerText()).replace(/\s+/g, ' ');
const getRowText = async (page: Page, hasText: string | RegExp) =>
  (await page.locator('tr', { hasText }).innerText()).replace(/\s+/g, ' ');

/** Selects the text of `selector` in one step. Playwright's `selectText` fails if a refresh replaces the element. */
const selectText = (page: Page, selector: string) =>
  page.evaluate(`getSelection().selectAllChildren(document.querySelector('${selector}'))`);

/** Asserts that no element of `page` overflows horizontally at phone or desktop width. `name` labels screenshots. */
async function expectNoOverflow(page: Page, name: string) {
  for (const width of [390, 1240]) {
    await page.setViewportSize({ width, height: 800 });
    const overflowing = await page.evaluate(`[...document.querySelectorAll('html, body *')]
      .filter((element) => element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1)
      .map((element) => element.outerHTML.slice(0, 80))`);
    expect(overflowing, `at ${width} px`).toEqual([]);
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${width}.png`), fullPage: true });
  }
}

test('the page shows set-up instructions before any traffic, and refreshes until the sidecar stops', async () => {
  const sidecar = await startSidecar(['--export', 'none']);
  const { page, consoleMessages } = await openStatusPage(sidecar);
  expect(await getText(page, '#summary')).toMatch(/^No telemetry has arrived yet Start your application/);
  await expectNoOverflow(page, 'empty');
  const [line] = await page.locator('.copy').allInnerTexts();
  const endpoint = execFileSync('sh', ['-c', `${line}; printf %s "$OTEL_EXPORTER_OTLP_ENDPOINT"`], {
    encoding: 'utf8',
  });
  const renderedAt = await getText(page, 'time');

  const headers = { 'content-type': 'application/x-protobuf' };
  await fetch(`${endpoint}/v1/traces`, { method: 'POST', headers, body: createRequest('traces', [createSpan()]) });
  await page.getByText('No current problems').waitFor();
  expect(await getText(page, 'time')).not.toBe(renderedAt);
  expect(await getRowText(page, 'traces')).toContain('1 span discarded');
  expect(await getText(page, '.service')).toMatch(
    /^shop 1 record · (\d+) B received, \1 B after processing This service has sent no tool/,
  );
  expect(consoleMessages).toEqual([]);

  await sidecar.stop();
  await page.getByText('toolsieve does not respond').waitFor();
  expect(await page.getByText('No current problems').isVisible()).toBe(false);
});

test('the page lists invalid tools by service, with trace and fix, and redactions by rule', async () => {
  const collector = await startFileCollector();
  const [unusedAddress] = await findFreeAddresses(1);
  const sidecar = await startSidecar(['--spool', 'spool'], {
    config: {
      exporters: {
        apm: { endpoint: `http://${collector.grpc}` },
        phoenix: { traces_endpoint: `http://${unusedAddress}/v1/traces` },
      },
    },
    policy: {
      catalog: {},
      redact: [
        { name: 'prompts', preset: 'genai_content', except_exporters: ['phoenix'], action: 'drop' },
        { name: 'users', keys: ['user.email'], mode: 'report', action: 'mask' },
        { name: 'projects', pattern: 'falcon', action: 'mask' },
      ],
    },
  });
  const traceId = '4bf92f3577b34da6a3ce929d0e0e4736';
  const tools = Array.from({ length: 40 }, (_, n) => createTool(`tool_${n}`));
  const validSpan = createToolSpan(tools, {
    'user.email': 'ann@example.com',
    'gen_ai.input.messages': 'p'.repeat(102_400),
  });
  const createTracedSpan = (value) => createToolSpan(value, {}, { traceId: Buffer.from(traceId, 'hex') });
  const source = { service: 'support-agent', library: '@traceloop/instrumentation-openai' };
  await sendSpans(sidecar, [validSpan], { service: 'travel-planner', library: 'pydantic-ai' });
  await sendSpans(
    sidecar,
    [
      validSpan,
      validSpan,
      createTracedSpan([
        createTool('find_order'),
        ...['issue_refund', 'cancel', 'escalate', 'close'].map(createInvalidTool),
      ]),
    ],
    source,
  );
  await sendSpans(sidecar, [createTracedSpan([{ name: 'query_falcon' }])], source);

  const { page, requests, consoleMessages } = await openStatusPage(sidecar);
  expect(await getText(page, '#summary')).toMatch(
    /Outage of traces for exporter phoenix.*contains 3 batches.*ECONNREFUSED.*came from 1 service.*support-agent: invalid_parameters/,
  );
  expect(await page.locator('h3').allInnerTexts()).toEqual(['support-agent', 'travel-planner']);
  const row = await getRowText(page, 'issue_refund');
  for (const text of [
    '4 tools: issue_refund, cancel, escalate, …',
    'invalid_parameters',
    '/1/parameters/properties/*',
    traceId,
    RULE_FIXES.invalid_parameters,
  ])
    expect(row).toContain(text);
  expect(await getRowText(page, 'missing_type')).toContain('query_**** The policy redacts this name');
  const planner = await getText(page, '.service:last-child');
  expect(planner).toMatch(/1 record · 1\d\d\.?\d? KiB received, [\d.]+ KiB for apm, 10\d\.?\d? KiB for phoenix/);
  expect(planner).toContain('prompts enforced 1 value, 100 KiB gen_ai.input.messages 1 value, 100 KiB');
  expect(planner).toContain('users report only 1 value, 11 B user.email');
  expect(await getRowText(page, /apm\s*traces/)).toMatch(/up .* 5 spans exported/);
  expect(await getRowText(page, /phoenix\s*traces/)).toMatch(/down .*3 batches pending/);
  expect(await getText(page, 'dl')).toContain(sidecar.started.policy_hash);
  expect(await getText(page, '.totals')).toContain('300 KiB removed by redaction');
  expect(await page.content()).not.toMatch(/CANARY_|canary_prop|falcon|ann@/);
  // The content security policy allowed the style sheet, and the page requested no other URL.
  expect(await page.evaluate('getComputedStyle(document.querySelector(".totals")).display')).toBe('grid');
  expect([new Set(requests), consoleMessages]).toEqual([new Set([`http://${sidecar.admin}/`]), []]);
  await expectNoOverflow(page, 'findings');
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });
});

test('the page reports a stopped Collector, a full spool and refused clients, and then the recovery', async () => {
  const [grpc, http] = await findFreeAddresses(2);
  const config = {
    receivers: { otlp: createOtlpReceiver(grpc, http) },
    exporters: { file: { path: 'out.jsonl' } },
    service: { pipelines: { traces: { receivers: ['otlp'], exporters: ['file'] } } },
  };
  const collector = await startCollector(config);
  const sidecar = await startSidecar(['--export', `http://${grpc}`, '--spool', 'spool'], {
    config: { spool: { max_bytes: '32KiB' } },
  });
  await sendSpans(sidecar);
  const { page } = await openStatusPage(sidecar);
  expect(await getText(page, '#summary')).toBe('No current problems');

  // Selected text must not prevent the summary from being refreshed.
  await selectText(page, '#summary h2');
  await collector.stop();
  await waitUntil(async () => !(await sendSpans(sidecar)).ok);
  await page.getByText('3 current problems').waitFor();
  const summary = await getText(page, '#summary');
  expect(summary).toMatch(/^3 current problems Outage of traces for exporter default.*ECONNREFUSED/);
  expect(summary).toMatch(/The spool is full.*Refused traces \(unavailable\). toolsieve has refused 1 request/);
  expect(await getRowText(page, 'traces')).toMatch(/down .* full /);
  await expectNoOverflow(page, 'outage');

  await startCollector(config);
  await page.getByText('No current problems').waitFor();
  const ended = await getText(page, '#ended');
  for (const title of ['Outage of traces', 'Full spool of traces', 'Refused traces'])
    expect(ended).toContain(`ended ${title}`);
  await expectNoOverflow(page, 'recovered');
});

test('a selection pauses only its own section, with a notice, and never hides a new problem', async () => {
  const sidecar = await startSidecar(['--export', 'none']);
  const sendInvalidTool = (service: string) =>
    sendSpans(sidecar, [createToolSpan([createInvalidTool('refund')])], { service });
  await sendInvalidTool('first');
  const { page } = await openStatusPage(sidecar);
  const notice = page.getByRole('status');
  const getSelectedText = () => page.evaluate('getSelection().toString()');

  await selectText(page, 'h3');
  await sendInvalidTool('second');
  await page.locator('#summary', { hasText: 'first, second' }).waitFor();
  expect(await notice.innerText()).toContain('is not being refreshed');
  expect([await getSelectedText(), await page.locator('h3').count()]).toEqual(['first', 1]);
  await expectNoOverflow(page, 'selection');

  // The selection is preserved while the problems are the same, and the other sections are refreshed.
  await selectText(page, '#summary b');
  await page.locator('h3', { hasText: 'second' }).waitFor();
  expect([await getSelectedText(), await notice.isVisible()]).toEqual(['Invalid tool definitions.', true]);

  // The number of problems stays at one, and the selection covers the entire page.
  await selectText(page, 'body');
  await sendInvalidTool('third');
  await page.locator('#summary', { hasText: 'first, second, third' }).waitFor();

  await page.evaluate('getSelection().removeAllRanges()');
  await page.locator('h3', { hasText: 'third' }).waitFor();
  expect(await notice.isVisible()).toBe(false);
});

test('the page reports batches that a Collector rejects, with the reason', async () => {
  const collector = await startFileCollector(['traces']);
  const sidecar = await startSidecar(['--export', `http://${collector.grpc}`], {
    config: { receiver: { bearer_tokens: ['token'] } },
  });
  const authorized = { headers: { authorization: 'Bearer token' } };
  await sendOnce(
    'grpc',
    sidecar.grpc,
    'traces',
    createRequest('traces', [createSpan({ big: 'x'.repeat(5 << 20) })]),
    authorized,
  );
  await sendSpans(sidecar);
  const { page } = await openStatusPage(sidecar);
  const summary = await getText(page, '#summary');
  expect(summary).toMatch(/Undelivered traces for exporter default.*1 span permanently rejected.*larger than max/);
  expect(summary).toMatch(/Refused traces \(unauthenticated\).*bearer token is missing/);
  await expectNoOverflow(page, 'refusals');

  const sendRecords = (signal, records) =>
    sendOnce('grpc', sidecar.grpc, signal, createRequest(signal, records), authorized);
  for (let n = 0; n < 5; n++) await sendRecords('traces', [createSpan({ big: 'x'.repeat(5 << 20) })]);
  await sendRecords('logs', [{}]);
  await page.reload();
  expect(await getText(page, '#summary')).toMatch(/rejects every batch.*logs_endpoint: none/);
});

test('the page reports a policy that failed to load', async () => {
  const sidecar = await startSidecar(['--export', 'none'], {
    policy: 'redact: [{ name: users, keys: [user], action: mask }]',
  });
  writeFileSync(join(sidecar.cwd, 'policy.yaml'), 'redakt: []');
  sidecar.child.kill('SIGHUP');
  await sidecar.waitForLog(/did not load/);
  const { page } = await openStatusPage(sidecar);
  expect(await getText(page, '#summary')).toMatch(
    /did not load, so the last known good policy remains active.*policy.yaml:1.*redact/,
  );
  expect(await getText(page, 'dl')).toContain('enforces users');
  await expectNoOverflow(page, 'policy');
});

test('the page reports the last known good policy as stale', async () => {
  const [address] = await findFreeAddresses(1);
  const server = createServer((_, response) => response.end('{}')).listen(Number(address.split(':')[1]), '127.0.0.1');
  const args = ['--export', 'http://127.0.0.1:1', '--spool', 'spool', '--policy', `http://${address}/policy.yaml`];
  const first = await startSidecar(args);
  await first.stop();
  server.close().closeAllConnections();
  const { page } = await openStatusPage(await startSidecar(args, { cwd: first.cwd }));
  expect(await getText(page, '#summary')).toMatch(/Stale policy.*ECONNREFUSED/);
});

test('the search filters hundreds of services by name, and the filter survives a refresh', async () => {
  const sidecar = await startSidecar(['--export', 'none']);
  const services = Array.from({ length: 400 }, (_, n) =>
    createRequest('traces', [createToolSpan()], { service: `Billing-${n}` }),
  );
  await sendOnce('grpc', sidecar.grpc, 'traces', Buffer.concat(services));
  const { page } = await openStatusPage(sidecar, 390);
  expect(await page.locator('h3').count()).toBe(400);
  await page.getByRole('searchbox').fill('billing-377');
  await sendSpans(sidecar, [createToolSpan()], { service: 'Billing-377' });
  await page.locator('summary:visible').focus();
  await page.getByText('2 valid').waitFor();
  expect(await page.locator(':focus h3').innerText()).toBe('Billing-377');
  expect(await page.locator('h3:visible').allInnerTexts()).toEqual(['Billing-377']);
  await expectNoOverflow(page, 'search');
  await page.getByRole('searchbox').fill('nobody');
  expect(await page.getByText('No service matches').isVisible()).toBe(true);
});

test('client-supplied text is escaped, and does not overflow the page at phone width', async () => {
  const sidecar = await startSidecar(['--export', 'none']);
  const markup = '</td><img src=x onerror="document.title=1"><script>document.title=1</script>';
  await sendSpans(sidecar, [createToolSpan([createInvalidTool(markup)])], {
    service: markup,
    library: 'x'.repeat(5000),
  });
  const { page, consoleMessages } = await openStatusPage(sidecar, 390);
  expect(await page.locator('h3').innerText()).toBe(markup);
  expect(await page.locator('.violations td').first().innerText()).toContain(markup);
  expect([await page.locator('img, main script').count(), await page.title(), consoleMessages]).toEqual([
    0,
    'toolsieve: 1 problem',
    [],
  ]);
  await expectNoOverflow(page, 'markup');

  await expect(page.addScriptTag({ content: 'document.title = 1' })).rejects.toThrow(/Content Security Policy/);
});
