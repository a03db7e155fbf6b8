import { createHash } from 'node:crypto';
import { VERSION } from '../../config/files/files.js';
import { formatAddress, isWildcard } from '../../config/network/addresses.js';
import { SIGNAL_NAMES } from '../../otlp/signals.js';
import type { SidecarState } from '../../telemetry/sidecar-state.js';
import { formatCount, pluralize, formatDuration, formatSize } from '../../util/format.js';
import { renderDeliveryCard } from './delivery.js';
import { type Content, html, type Markup, renderBadge, renderMuted } from './html.js';
import { collectDiagnostics } from './diagnostics.js';
import type { DiagnosticHistory } from './history.js';
import { SCRIPT } from './script.js';
import { renderServiceCards } from './services.js';
import { STYLE } from './style.js';
import { renderEnded, renderSummary } from './summary.js';
import { formatAge, formatItems, sumBy } from './format.js';

const toCspHash = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

export const PAGE_HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy':
    `default-src 'none'; style-src ${toCspHash(STYLE)}; script-src ${toCspHash(SCRIPT)}; connect-src 'self'; ` +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'referrer-policy': 'no-referrer',
};

const HEAD = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<style>${STYLE}</style>`;

/** Renders the environment variables that configure a client to send to each receiver. */
function renderEndpoints({ receiver }: SidecarState): Markup {
  const lines = (['http', 'grpc'] as const).map((kind) => {
    const address = receiver[kind];
    if (!address) return false;
    const host = isWildcard(address.host) ? '127.0.0.1' : address.host;
    const url = `${receiver.settings[kind]?.tls ? 'https' : 'http'}://${formatAddress({ ...address, host })}`;
    const protocol = kind === 'http' ? 'http/protobuf' : kind;
    return html`<code class="copy"
      >export OTEL_EXPORTER_OTLP_ENDPOINT=${url} OTEL_EXPORTER_OTLP_PROTOCOL=${protocol}</code
    >`;
  });
  const hasWildcard = [receiver.http, receiver.grpc].some((address) => address && isWildcard(address.host));
  return html`<div class="card">
    ${renderMuted(`To send telemetry to toolsieve, run ${lines.every(Boolean) ? 'one of these lines' : 'this line'} before you start the application:`)}
    ${lines}
    ${hasWildcard && renderMuted('For a client on another host, replace 127.0.0.1 with the name of this host or of its service.')}
    ${receiver.settings.bearerTokens && renderMuted(html`Clients also need <code>OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20TOKEN</code>.`)}
  </div>`;
}

/** Renders the totals of received items, saved bytes, invalid definitions and refused requests. */
function renderTotals({ traffic: { stats, received, refused } }: SidecarState): Markup {
  const sources = [...stats.sources.values()];
  const rules = [...stats.services.values()].flatMap((service) => [...service.redactions.values()]);
  /** Returns the size that `stage` saved and its caption, which includes any potential savings in report mode. */
  const formatSavings = (stage: string, getBytes: (mode: 'enforce' | 'report') => number): string[] => [
    formatSize(getBytes('enforce')),
    `removed by ${stage}${getBytes('report') > 0 ? `; ${formatSize(getBytes('report'))} more if enforced` : ''}`,
  ];
  const signals = SIGNAL_NAMES.filter((signal) => received[signal] > 0);
  const itemCounts = signals.map((signal) => formatItems(received[signal], signal));
  const invalidCount = sumBy(sources, ({ definitions }) => definitions.invalid);
  const refusals = sumBy(Object.values(refused), (reasons) => sumBy(Object.values(reasons), Number));
  return html`<div class="totals">
    ${[
      [itemCounts[0] ?? '0 spans', ['received', ...itemCounts.slice(1)].join(', and ')],
      formatSavings('stripping', (mode) => sumBy(sources, ({ strippedBytes }) => strippedBytes[mode])),
      formatSavings('redaction', (mode) => sumBy(rules, (rule) => (rule.mode === mode ? rule.bytes : 0))),
      [
        `${formatCount(invalidCount)} invalid`,
        `of ${pluralize(stats.definitionBytes.count, 'tool definition value')} validated`,
      ],
      [pluralize(refusals, 'request'), 'refused'],
    ].map(([value, label]) => html`<div class="card"><b>${value}</b> <span class="soft">${label}</span></div>`)}
  </div>`;
}

function renderPolicyCard({ policy: { active, source, stale, fetchedAt } }: SidecarState): Markup {
  const renderAge = (verb: string, epochMs: number): Markup =>
    html`<span class="soft">· ${verb} ${formatAge(epochMs)}</span>`;
  const rows: [string, Content][] = [
    ['Active', html`${stale && renderBadge('warn', 'stale')} ${active?.summary ?? 'None yet'}`],
    ['Source', html`${source?.name ?? 'built in'} ${fetchedAt && renderAge('read', fetchedAt)}`],
    ['Hash', source && active && html`<code>${active.hash}</code> ${renderAge('loaded', active.loadedAt)}`],
  ];
  return html`<dl class="card">
    ${rows.map(
      ([term, value]) =>
        value &&
        html`<dt>${term}</dt>
          <dd>${value}</dd>`,
    )}
  </dl>`;
}

export function renderStatusPage(state: SidecarState, history: DiagnosticHistory): string {
  const delivery = state.getDeliveryStatus();
  const diagnostics = history.update(collectDiagnostics(state, delivery));
  const current = diagnostics.filter(({ hasEnded }) => !hasEnded);
  const ended = diagnostics.filter(({ hasEnded }) => hasEnded);
  const { stats, received } = state.traffic;
  const now = new Date().toISOString();
  const body = html`<title>
      toolsieve${current.length > 0 ? `: ${pluralize(current.length, 'problem')}` : ' status'}
    </title>
    <header id="header" data-live>
      <h1>toolsieve</h1>
      <span class="soft">
        As of <time datetime="${now}">${now.slice(0, 10)} ${now.slice(11, 19)} UTC</time> · up
        ${formatDuration(process.uptime())} · ${VERSION} · <a href="metrics">metrics</a>
      </span>
    </header>
    <main>
      <section id="offline" class="card summary bad" role="alert" hidden>
        <h2>toolsieve does not respond</h2>
        <p>This page shows the state at the time above, and keeps trying to refresh.</p>
      </section>
      <div id="summary" data-live>${renderSummary(current, sumBy(Object.values(received), Number) > 0, delivery)}</div>
      <div id="ended" data-live>${renderEnded(ended)}</div>
      ${renderEndpoints(state)}
      <div id="state" data-live>
        ${renderTotals(state)}
        <h2>Policy</h2>
        ${renderPolicyCard(state)}
        <h2>Delivery</h2>
        ${renderDeliveryCard(delivery, state.isSpoolConfigured)}
      </div>
      <h2>
        Services
        <input id="search" type="search" placeholder="Find by name" aria-label="Find a service by name" hidden />
      </h2>
      <div id="services" data-live>${renderServiceCards(stats)}</div>
      <p id="not-found" class="card soft" hidden>
        No service matches this name. Services beyond limits.max_series are counted together as (overflow).
      </p>
      <p id="paused" class="card warn" role="status" hidden>
        The section with the selected text is not being refreshed. Clear the selection to resume. New problems still
        appear at the top.
      </p>
    </main>`;
  return `${HEAD}${body.text}<script>${SCRIPT}</script>`;
}
