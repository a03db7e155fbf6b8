// Renders the status page from constructed state, with a fake date.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ONGOING_MS, RETENTION_MS } from '../../../src/admin/status/diagnostic.js';
import { DiagnosticHistory } from '../../../src/admin/status/history.js';
import { renderStatusPage } from '../../../src/admin/status/page.js';
import { Histogram } from '../../../src/telemetry/histogram.js';
import type { QueueStatus } from '../../../src/telemetry/sidecar-state.js';
import { StatsAggregator } from '../../../src/telemetry/stats-aggregator.js';
import { SourceTotals } from '../../../src/telemetry/totals.js';
import { TrafficCounters } from '../../../src/telemetry/traffic.js';

beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'] }));
afterEach(() => void vi.useRealTimers());

const LABEL = 'collector:4317';
const EMPTY_SPOOL = { bytes: 0, batches: 0, oldestAgeSeconds: 0, capacityBytes: 32_768 };
const OLD_SPOOL = { ...EMPTY_SPOOL, bytes: 12_288, batches: 3, oldestAgeSeconds: 600 };
const createOutage = (message = 'connection refused') => ({
  since: Date.now(),
  cause: 'unavailable' as const,
  message,
});
const advanceTime = (elapsedMs: number) => vi.setSystemTime(Date.now() + elapsedMs);

/** Returns the mutable state of a healthy sidecar with one queue, and a function that renders its page as text. */
function createHarness(overrides: Partial<QueueStatus> = {}) {
  const queue: QueueStatus = {
    exporter: 'apm',
    signal: 'traces',
    destination: { kind: 'remote', label: LABEL, protocol: 'grpc' } as QueueStatus['destination'],
    ...{ exported: 1, rejected: 0, lost: 0, quarantined: 0, deleted: 0, rejectedAndQuarantined: 0 },
    exportSeconds: new Histogram([1]),
    hasSentRelaxedBatch: false,
    spool: EMPTY_SPOOL,
    isSpoolFull: false,
    ...overrides,
  };
  const traffic = new TrafficCounters(new StatsAggregator({ maxSeries: 10, maxLabelLength: 100 }, {} as any));
  traffic.received.traces = 1;
  const delivery: any = { spoolDirectory: 'spool', queues: [queue], orphaned: [] };
  const state: any = {
    receiver: { settings: {} },
    isSpoolConfigured: true,
    traffic,
    policy: { active: { hash: 'default', summary: 'strips tools', loadedAt: Date.now() } },
    secrets: { staleCount: 0 },
    getDeliveryStatus: () => delivery,
    getNotReadyReason: () => undefined,
  };
  const history = new DiagnosticHistory();
  function renderPage() {
    const html = renderStatusPage(state, history);
    const getText = (pattern: RegExp) =>
      pattern
        .exec(html)![1]
        .replace(/<[^>]*>/g, ' ')
        .replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code))
        .replace(/\s+/g, ' ')
        .trim();
    return {
      html,
      summary: getText(/id="summary" data-live>([^]*)<div id="ended"/),
      ended: getText(/id="ended" data-live>([^]*?)To send telemetry/),
      row: getText(/class="delivery">[^]*?<\/thead>([^]*?)<\/table>/),
    };
  }
  return { queue, traffic, delivery, state, renderPage };
}

type Harness = ReturnType<typeof createHarness>;

test.each<[string, keyof Harness, (harness: Harness) => object]>([
  ['No active policy', 'state', () => ({ policy: { lastError: 'no such file' } })],
  ['Stale policy', 'state', ({ state }) => ({ policy: { ...state.policy, stale: true } })],
  ['Failed policy reload', 'state', ({ state }) => ({ policy: { ...state.policy, lastError: 'bad key' } })],
  ['Failed secret rotation', 'state', () => ({ secrets: { staleCount: 1 } })],
  ['Not ready', 'state', () => ({ getNotReadyReason: () => 'shutting down' })],
  ['Unavailable spool', 'delivery', () => ({ spoolDirectory: undefined })],
  ['Orphaned traces for exporter apm', 'delivery', ({ queue }) => ({ orphaned: [{ ...queue, spool: OLD_SPOOL }] })],
  ['Outage of traces for exporter apm', 'queue', () => ({ outage: createOutage() })],
  ['Delayed traces for exporter apm', 'queue', () => ({ spool: OLD_SPOOL })],
  ['Full spool of traces for exporter apm', 'queue', () => ({ isSpoolFull: true })],
  ['Failing tenants of traces for exporter apm', 'queue', () => ({ failingTenants: { ...createOutage(), count: 2 } })],
  ['Missing client credentials of traces for exporter apm', 'queue', () => ({ batchesAwaitingCredentials: 1 })],
  ['Unsupported logs for exporter apm', 'queue', () => ({ signal: 'logs', isUnsupported: true })],
])('the condition "%s" is current, then ended, then omitted', (title, part, getChanges) => {
  const harness = createHarness();
  const changes = getChanges(harness);
  const originals = Object.fromEntries(Object.keys(changes).map((key) => [key, harness[part][key]]));
  Object.assign(harness[part], changes);
  expect(harness.renderPage()).toMatchObject({
    summary: expect.stringContaining(`1 current problem ${title}.`),
    ended: '',
  });

  Object.assign(harness[part], originals);
  advanceTime(5000);
  expect(harness.renderPage()).toMatchObject({
    summary: 'No current problems',
    ended: expect.stringContaining(`1 problem has ended ended ${title}. It was last seen 5 s ago.`),
  });

  advanceTime(RETENTION_MS);
  expect(harness.renderPage().ended).toBe('');
});

function recordViolation({ traffic }: Harness, service = 'shop') {
  const source = new SourceTotals(service, 'agent-lib');
  source.definitions.invalid = 1;
  source.lastViolationAt.set('missing_type', Date.now());
  const example = { rule: 'missing_type', tool: 'refund', otherTools: [], toolCount: 1, seenAt: Date.now() };
  source.addRecentViolation(example as any);
  traffic.stats.sources.set(service, source);
}

test.each<[string, (harness: Harness) => unknown]>([
  ['Refused traces (unauthenticated)', ({ traffic }) => traffic.recordRefusal('traces', 'unauthenticated', 'no token')],
  [
    'Undelivered traces for exporter apm',
    ({ queue }) => Object.assign(queue, { lost: 1, lastLoss: { at: Date.now(), dropReason: 'lost', message: 'busy' } }),
  ],
  ['Invalid tool definitions', recordViolation],
])('the event "%s" ends unless it repeats, and is then not highlighted', (title, recordEvent) => {
  const harness = createHarness();
  for (let count = 0; count < 2; count++) {
    recordEvent(harness);
    advanceTime(ONGOING_MS - 1);
    expect(harness.renderPage().summary).toContain(`1 current problem ${title}.`);
  }

  advanceTime(1);
  const { summary, ended, html } = harness.renderPage();
  expect([summary, ended]).toEqual(['No current problems', expect.stringContaining(`ended ${title}.`)]);
  expect(html.slice(html.indexOf('id="summary"'), html.indexOf('id="paused"'))).not.toMatch(/(bad|warn)"/);

  advanceTime(RETENTION_MS);
  expect(harness.renderPage().ended).toBe('');
});

test('the violations of one service end while those of another continue', () => {
  const harness = createHarness();
  recordViolation(harness, 'fixed');
  advanceTime(ONGOING_MS);
  recordViolation(harness, 'broken');
  const { summary, ended } = harness.renderPage();
  expect(summary).toMatch(/from 1 service.* broken: missing_type/);
  expect(ended).toMatch(/from 1 service.* fixed: missing_type/);
});

test.each<[string, Partial<QueueStatus>]>([
  ['a full spool', { isSpoolFull: true }],
  ['an outage without a spool', { outage: createOutage(), spool: { ...EMPTY_SPOOL, capacityBytes: 0 } }],
])('refusals that are caused by %s end with their cause', (_, cause) => {
  const { queue, traffic, renderPage } = createHarness(cause);
  traffic.recordRefusal('traces', 'unavailable', 'Not delivered');
  advanceTime(10_000);
  expect(renderPage().summary).toContain('Refused traces (unavailable)');
  Object.assign(queue, { isSpoolFull: false, outage: undefined });
  expect(renderPage()).toMatchObject({
    summary: 'No current problems',
    ended: expect.stringContaining('Refused traces (unavailable)'),
  });
});

test('a delay and failing tenants are not listed as ended when an outage replaces them', () => {
  const { queue, renderPage } = createHarness({ spool: OLD_SPOOL, failingTenants: { ...createOutage(), count: 1 } });
  expect(renderPage().summary).toContain('2 current problems');
  Object.assign(queue, { outage: createOutage(), failingTenants: undefined });
  expect(renderPage()).toMatchObject({ summary: expect.stringContaining('1 current problem Outage'), ended: '' });
});

test.each<[string, Partial<QueueStatus>, string]>([
  ['in an outage', { outage: createOutage(), spool: OLD_SPOOL }, 'full 12 KiB of 32 KiB 3 batches pending'],
  ['without an outage', { spool: OLD_SPOOL }, 'full 12 KiB of 32 KiB 3 batches pending'],
  ['when other queues use its space', { spool: { ...EMPTY_SPOOL, capacityBytes: 0 } }, 'full 0 B of 0 B'],
])('a full spool is called full %s', (_, overrides, expectedCell) => {
  const { summary, row } = createHarness({ ...overrides, isSpoolFull: true }).renderPage();
  expect(summary).toMatch(/The spool is full.*raise spool.max_bytes/);
  expect(row).toContain(expectedCell);
});

test('a spool whose directory cannot be used is called unavailable, not off', () => {
  const { delivery, state, renderPage } = createHarness();
  delivery.spoolDirectory = undefined;
  expect(renderPage().row).toMatch(/ unavailable$/);
  state.isSpoolConfigured = false;
  expect(renderPage().row).toMatch(/ off$/);
});

test.each(['logs', 'metrics'] as const)('unsupported %s are one warning that names the endpoint key', (signal) => {
  const message = `Export to ${LABEL} failed: 404`;
  const lastLoss = { at: Date.now(), dropReason: 'quarantined' as const, message };
  const { traffic, renderPage } = createHarness({ signal, isUnsupported: true, quarantined: 2, lastLoss });
  traffic.recordRefusal(signal, 'unsupported', message);
  const { summary, row, html } = renderPage();
  expect(summary).toMatch(
    new RegExp(`^1 current problem Unsupported ${signal}.*quarantined.*"${signal}_endpoint: none"`),
  );
  expect(summary).not.toMatch(/outage|--export/i);
  expect(html).toContain('class="card summary warn"');
  expect(row).toContain(`${signal} unsupported`);

  traffic.recordRefusal(signal, 'unsupported', 'Unsupported encoding');
  expect(renderPage().summary).toMatch(/^2 current problems.*Unsupported encoding/);
});

test('the advice for the default exporter states that --export overrides the endpoint key', () => {
  const { renderPage } = createHarness({ exporter: 'default', signal: 'logs', isUnsupported: true });
  expect(renderPage().summary).toContain('The --export flag overrides that key');
});

test.each([false, true])(
  "failing tenants' text is hidden if hasSentRelaxedBatch is true: %s",
  (hasSentRelaxedBatch) => {
    const failingTenants = { ...createOutage('cannot index PROMPT'), count: 2 };
    const { queue, renderPage } = createHarness({ failingTenants, hasSentRelaxedBatch });
    const { summary, row, html } = renderPage();
    expect(summary).toMatch(/Exports fail for 2 tenants.*receiver.forward_headers/);
    expect(row).toContain('tenants failing');
    expect(html.includes('PROMPT')).toBe(!hasSentRelaxedBatch);
    queue.failingTenants = undefined;
    expect(renderPage().html.includes('PROMPT')).toBe(!hasSentRelaxedBatch);
  },
);

test('batches that wait for credentials are reported with advice, and not as a delay', () => {
  const { summary, row } = createHarness({ spool: OLD_SPOOL, batchesAwaitingCredentials: 3 }).renderPage();
  expect(summary).toMatch(/^1 current problem Missing client credentials.*3 batches.*with the same credentials/);
  expect(row).toMatch(/traces up .*3 batches waiting for credentials/);
});
