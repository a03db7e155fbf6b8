import { type RuleStats, sortKeys } from '../../processor/stats.js';
import { type StatsAggregator, OVERFLOW } from '../../telemetry/stats-aggregator.js';
import type { RecentViolation, ServiceTotals, SourceTotals } from '../../telemetry/totals.js';
import { RULE_FIXES } from '../../tools/validate/rules.js';
import { formatCount, pluralize, formatSize } from '../../util/format.js';
import { isOngoing } from './diagnostic.js';
import { type BadgeStyle, type Content, html, type Markup, renderBadge, renderMuted, renderTable } from './html.js';
import { formatAge, sumBy } from './format.js';

/** Further services are collapsed to one line each. */
const MAX_EXPANDED_SERVICES = 5;
const MAX_KEYS_SHOWN = 3;

const renderName = (name: string): Markup => html`<bdi>${name || '(unnamed)'}</bdi>`;

/** Returns the style of an invalid count, which is highlighted only while one of `sources` has an ongoing violation. */
const getInvalidStyle = (...sources: SourceTotals[]): BadgeStyle =>
  sources.some(({ lastViolationAt }) => [...lastViolationAt.values()].some((at) => isOngoing(at))) ? 'bad' : 'soft';

function renderLibraryRow(source: SourceTotals): Content[] {
  const { library, definitions } = source;
  const { enforce, report } = source.strippedBytes;
  const counts = [
    `${formatCount(definitions.valid)} valid`,
    definitions.invalid > 0 &&
      html`, <span class="${getInvalidStyle(source)}">${formatCount(definitions.invalid)} invalid</span>`,
    definitions.ignored > 0 && `, ${formatCount(definitions.ignored)} ignored`,
  ];
  const stripped = [formatSize(enforce), report > 0 && renderMuted(`${formatSize(report)} more if enforced`)];
  return [renderName(library), counts, stripped];
}

const renderRuleRow = (totals: RuleStats): Content[] => [
  totals.name,
  totals.mode === 'enforce' ? renderBadge('good', 'enforced') : renderBadge('warn', 'report only'),
  `${pluralize(totals.values, 'value')}, ${formatSize(totals.bytes)}`,
  sortKeys(totals)
    .slice(0, MAX_KEYS_SHOWN)
    .map(
      ([key, { values, bytes }]) =>
        html`<div>
          <code>${key}</code> <span class="soft">${pluralize(values, 'value')}, ${formatSize(bytes)}</span>
        </div>`,
    ),
];

function renderToolsCell({ tool, otherTools, toolCount, hidesName }: RecentViolation): Content {
  const names = [tool, ...otherTools].filter(Boolean);
  return [
    toolCount > 1 && html`<b>${pluralize(toolCount, 'tool')}</b>${names.length > 0 && ': '}`,
    names.map((name, index) => html`${index > 0 && ', '}<bdi>${name}</bdi>`),
    names.length === 0 ? toolCount === 1 && '—' : toolCount > names.length && ', …',
    hidesName && renderMuted('The policy redacts this name, so it is hidden here too.'),
  ];
}

function renderViolationRow(violation: RecentViolation, isOverflow: boolean): Content[] {
  const { service, library, rule, attribute, pointer, traceId, seenAt } = violation;
  return [
    [renderToolsCell(violation), renderMuted(html`<bdi>${isOverflow && `${service}: `}${library}</bdi>`)],
    isOngoing(seenAt) ? renderBadge('bad', rule) : [renderBadge('soft', rule), renderMuted('ended')],
    html`<code>${attribute}</code> <code class="soft">${pointer}</code>
      <div>${RULE_FIXES[rule]}</div>`,
    [html`<code>${traceId || '—'}</code>`, renderMuted(formatAge(seenAt))],
  ];
}

function formatTrafficLine({ items, bytesIn, bytesOut }: ServiceTotals): string {
  const outputSizes = [...bytesOut].map(
    ([exporter, bytes]) => `${formatSize(bytes)} ${bytesOut.size > 1 ? `for ${exporter}` : 'after processing'}`,
  );
  return `${pluralize(items, 'record')} · ${[`${formatSize(bytesIn)} received`, ...outputSizes].join(', ')}`;
}

function renderCatalogLine({ catalog }: ServiceTotals): Content {
  if (!catalog) return false;
  const { sent, failed, limited, toolChanges } = catalog;
  const parts = [
    `${pluralize(sent, 'tool set')} sent`,
    failed > 0 && `${pluralize(failed, 'attempt')} failed`,
    limited > 0 && `${pluralize(limited, 'tool set')} skipped by the rate limit`,
    toolChanges > 0 && `${pluralize(toolChanges, 'tool')} changed`,
  ];
  return html`<p>Catalog: ${parts.filter(Boolean).join(', ')}.</p>`;
}

function renderUnprocessedLine({ unprocessed }: ServiceTotals): Content {
  const counts = [...unprocessed].map(([reason, values]) => `${pluralize(values.count, 'value')} (${reason})`);
  if (counts.length === 0) return false;
  return html`<p>Could not be processed: ${counts.join(', ')} since the start. The log has the details.</p>`;
}

interface Service {
  totals: ServiceTotals;
  sources: SourceTotals[];
  recent: RecentViolation[];
}

function renderServiceCard({ totals, sources, recent }: Service, isOpen: boolean): Markup {
  const { name, redactions: rules } = totals;
  const invalid = sumBy(sources, ({ definitions }) => definitions.invalid);
  const violationRows = recent.map((violation) => renderViolationRow(violation, name === OVERFLOW));
  return html`<details class="card service" data-name="${name}" ${isOpen && 'open'}>
    <summary>
      <h3>${renderName(name)}</h3>
      ${invalid > 0 && renderBadge(getInvalidStyle(...sources), `${formatCount(invalid)} invalid`)}
      <span class="soft">${formatTrafficLine(totals)}</span>
    </summary>
    ${name === OVERFLOW && html`<p class="soft">All services beyond limits.max_series are counted together here.</p>`}
    ${sources.length + rules.size === 0 && html`<p class="soft">This service has sent no tool definitions, and no redaction rule has matched.</p>`}
    ${renderTable('violations', ['Tool', 'Recent violation', 'Location and fix', 'Latest trace'], violationRows)}
    ${renderTable('libraries', ['Library', 'Tool definitions', 'Stripped'], sources.map(renderLibraryRow))}
    ${renderTable('rules', ['Redaction rule', 'Mode', 'Changed', 'Largest keys'], [...rules.values()].map(renderRuleRow))}
    ${renderCatalogLine(totals)} ${renderUnprocessedLine(totals)}
  </details>`;
}

/** Renders a card for each service. Services with violations come first, then by name, so that the order is stable. */
export function renderServiceCards(stats: StatsAggregator): Content {
  const services = new Map<ServiceTotals, Service>();
  /** Returns the entry of `services` for `totals`, creating it if absent. */
  const getService = (totals: ServiceTotals): Service =>
    services.get(totals) ?? services.set(totals, { totals, sources: [], recent: [] }).get(totals)!;
  for (const totals of stats.services.values()) getService(totals);
  for (const source of stats.sources.values()) {
    const service = getService(stats.getServiceTotals(source.service));
    service.sources.push(source);
    service.recent.push(...[...source.recent.values()].reverse());
  }
  if (services.size === 0) return html`<p class="card soft">No telemetry has been accepted from any service yet.</p>`;
  return [...services.values()]
    .sort((a, b) => Math.sign(b.recent.length) - Math.sign(a.recent.length) || (a.totals.name < b.totals.name ? -1 : 1))
    .map((service, index) => renderServiceCard(service, index < MAX_EXPANDED_SERVICES));
}
