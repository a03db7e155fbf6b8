import { describeDestination } from '../../config/exporters/destinations.js';
import { isBatchError } from '../../otlp/outcome.js';
import type { DeliveryStatus, QueueStatus } from '../../telemetry/sidecar-state.js';
import { formatDuration, formatSize } from '../../util/format.js';
import { type Content, html, type Markup, renderBadge, renderMuted, renderTable } from './html.js';
import { isOngoing } from './diagnostic.js';
import { formatBatches, formatItems, formatLosses } from './format.js';
import { isDelayed } from './queue-diagnostics.js';

const hasOngoingLoss = ({ lastLoss }: QueueStatus): boolean => lastLoss !== undefined && isOngoing(lastLoss.at);

function renderStateBadge(queue: QueueStatus): Markup {
  const { destination, outage, exported, exportSeconds } = queue;
  if (destination.kind === 'none') return renderBadge('soft', 'off');
  if (outage) return renderBadge('bad', isBatchError(outage) ? 'rejecting' : 'down');
  if (queue.isUnsupported) return renderBadge('warn', 'unsupported');
  if (queue.failingTenants) return renderBadge('warn', 'tenants failing');
  if (hasOngoingLoss(queue)) return renderBadge('warn', 'partly delivered');
  if (isDelayed(queue)) return renderBadge('warn', 'delayed');
  if (exported > 0) return renderBadge('good', 'up');
  return renderBadge('soft', exportSeconds.count > 0 ? 'no success yet' : 'idle');
}

const renderOutcomeCell = (queue: QueueStatus): Content => [
  `${formatItems(queue.exported, queue.signal)} ${queue.destination.kind === 'none' ? 'discarded' : 'exported'}`,
  formatLosses(queue).map((loss) => html`<div class="${hasOngoingLoss(queue) ? 'bad' : 'soft'}">${loss}</div>`),
];

/** Renders the spool's usage and backlog. `idleText` describes a spool that has no batches and is not full. */
function renderSpoolCell({ spool, isSpoolFull, batchesAwaitingCredentials }: QueueStatus, idleText: string): Content {
  const { bytes, batches, capacityBytes, oldestAgeSeconds } = spool;
  if (batches === 0 && !isSpoolFull) return renderMuted(idleText);
  return [
    // A full spool can have free bytes: the next batch is larger, or the disk is full.
    isSpoolFull
      ? renderBadge('bad', 'full')
      : html`<meter value="${bytes}" max="${capacityBytes}" high="${capacityBytes * 0.8}" optimum="0"></meter>`,
    ` ${formatSize(bytes)} of ${formatSize(capacityBytes)}`,
    batches > 0 && renderMuted(`${formatBatches(batches)} pending, oldest ${formatDuration(oldestAgeSeconds)}`),
    !!batchesAwaitingCredentials && renderMuted(`${formatBatches(batchesAwaitingCredentials)} waiting for credentials`),
  ];
}

export function renderDeliveryCard({ queues, spoolDirectory }: DeliveryStatus, isSpoolConfigured: boolean): Markup {
  const idleText = spoolDirectory ? 'empty' : isSpoolConfigured ? 'unavailable' : 'off';
  const rows = queues.map((queue) => [
    queue.exporter,
    queue.signal,
    html`${renderStateBadge(queue)} ${describeDestination(queue.destination)}`,
    renderOutcomeCell(queue),
    renderSpoolCell(queue, queue.destination.kind === 'remote' ? idleText : 'off'),
  ]);
  return html`<div class="card">
    ${renderTable('delivery', ['Exporter', 'Signal', 'Downstream', 'Since the start', 'Spool'], rows)}
  </div>`;
}
