// The cards at the top of the page, which list the current problems and those that have ended.
import type { DeliveryStatus } from '../../telemetry/sidecar-state.js';
import { formatDuration, pluralize } from '../../util/format.js';
import { type Diagnostic, isOngoing, ONGOING_MS } from './diagnostic.js';
import { type Content, html, type Markup, renderBadge, renderMuted } from './html.js';

const MAX_DETAIL_LENGTH = 500;

/** Renders a list item. The page's script compares `data-key` to detect a problem that is new or has changed. */
function renderDiagnostic({ title, text, detail = '', advice, hasEnded = false }: Diagnostic): Markup {
  const truncated = detail.length > MAX_DETAIL_LENGTH ? `${detail.slice(0, MAX_DETAIL_LENGTH)}…` : detail;
  return html`<li data-key="${String(hasEnded)} ${title} ${truncated}">
    ${hasEnded && renderBadge('soft', 'ended')} <b>${title}.</b> ${text}
    ${truncated && renderMuted(html`<bdi>${truncated}</bdi>`)} ${!hasEnded && advice && html`<div>${advice}</div>`}
  </li>`;
}

/** Renders the card that lists the `current` problems, or states that there are none. */
export function renderSummary(current: Diagnostic[], hasTraffic: boolean, { queues }: DeliveryStatus): Markup {
  if (current.length > 0) {
    return html`<section class="card summary ${current[0]!.severity}">
      <h2>${pluralize(current.length, 'current problem')}</h2>
      <ul>
        ${current.map(renderDiagnostic)}
      </ul>
    </section>`;
  }
  const discardsAll = queues.every(({ destination }) => destination.kind === 'none');
  return html`<section class="card summary ${hasTraffic ? 'good' : 'soft'}">
    <h2 data-key="${String(hasTraffic)}">${hasTraffic ? 'No current problems' : 'No telemetry has arrived yet'}</h2>
    ${!hasTraffic && html`<p>Start your application with the variables below, and make it call a model. Its service then appears on this page.</p>`}
    ${discardsAll && html`<p>The downstream is <code>none</code>, so telemetry is validated and then discarded.</p>`}
  </section>`;
}

/** Renders the card that lists the `ended` problems, or nothing if there are none. */
export const renderEnded = (ended: Diagnostic[]): Content =>
  ended.length > 0 &&
  html`<section class="card summary soft">
    <h2>${pluralize(ended.length, 'problem has', 'problems have')} ended</h2>
    <ul>
      ${ended.map(renderDiagnostic)}
    </ul>
    ${
      ended.some(({ lastEventAt }) => lastEventAt && !isOngoing(lastEventAt)) &&
      renderMuted(
        `Refusals, undelivered data and violations count as ended after ${formatDuration(ONGOING_MS / 1000)} without another.`,
      )
    }
  </section>`;
