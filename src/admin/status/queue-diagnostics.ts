// Derives the problems of one exporter and signal.
import { DEFAULT_EXPORTER } from '../../config/settings.js';
import { isAuthError, isBatchError } from '../../otlp/outcome.js';
import type { Outage, QueueStatus } from '../../telemetry/sidecar-state.js';
import { formatDuration, pluralize } from '../../util/format.js';
import { type Diagnostic, getEventFields, isOngoing } from './diagnostic.js';
import { formatAge, formatBatches, formatLosses } from './format.js';

/**
 * Spool age above which a queue is delayed. A batch that failed once, or has a slow downstream, is usually delivered
 * sooner.
 */
const DELAYED_SECONDS = 10;

/** Whether the oldest batch is older than `DELAYED_SECONDS`, unless every batch is waiting for credentials. */
export const isDelayed = ({ spool, batchesAwaitingCredentials = 0 }: QueueStatus): boolean =>
  spool.oldestAgeSeconds > DELAYED_SECONDS && spool.batches > batchesAwaitingCredentials;

/** Returns the predicate of a sentence about the downstream in `outage`. */
function describeOutage(outage: Outage): string {
  if (isBatchError(outage)) return 'rejects every batch';
  if (isAuthError(outage)) return 'rejects the credentials';
  return outage.cause === 'unsupported' ? 'does not accept this signal' : 'is down';
}

/** Returns the advice for a downstream that does not support logs or metrics. */
function formatUnsupportedAdvice({ exporter, signal }: QueueStatus): string {
  const advice = `If it accepts only traces, set "${signal}_endpoint: none" for this exporter in the config file, and toolsieve discards its ${signal}. Otherwise, correct the endpoint.`;
  if (exporter !== DEFAULT_EXPORTER) return advice;
  return `${advice} The --export flag overrides that key, so use exporter.endpoint instead of the flag.`;
}

/** Yields a diagnostic for each problem of `queue`, whose downstream text must already be masked. */
export function* checkQueue(queue: QueueStatus): Generator<Diagnostic> {
  const { exporter, signal, outage, failingTenants, batchesAwaitingCredentials, lastLoss, lastFailure, spool } = queue;
  const subject = `${signal} for exporter ${exporter}`;
  const [delayTitle, tenantsTitle] = [`Delayed ${subject}`, `Failing tenants of ${subject}`];
  const backlog = `The spool contains ${formatBatches(spool.batches)}, and the oldest has waited ${formatDuration(spool.oldestAgeSeconds)}.`;
  const losses = `Since the start: ${formatLosses(queue).join(', ')}.`;

  if (outage) {
    yield {
      severity: 'bad',
      title: `Outage of ${subject}`,
      text: `The downstream ${describeOutage(outage)}. The outage began ${formatAge(outage.since)}. ${spool.batches > 0 ? backlog : ''}`,
      detail: outage.message,
      advice: outage.cause === 'unsupported' && signal !== 'traces' ? formatUnsupportedAdvice(queue) : undefined,
      supersedes: [delayTitle, tenantsTitle],
    };
  } else if (isDelayed(queue)) {
    const failure = lastFailure && isOngoing(lastFailure.at) ? lastFailure : undefined;
    const text = failure ? `${backlog} An export last failed ${formatAge(failure.at)}.` : backlog;
    yield { severity: 'warn', title: delayTitle, text, detail: failure?.message };
  }
  if (queue.isSpoolFull) {
    yield {
      severity: 'bad',
      title: `Full spool of ${subject}`,
      text: 'The spool is full or cannot be written. A batch that cannot be exported is refused, or is lost if the exporter is not required.',
      advice: 'Restore the downstream so that the spool drains, or raise spool.max_bytes. Check the disk too.',
    };
  }
  if (failingTenants) {
    yield {
      severity: 'bad',
      title: tenantsTitle,
      text: `Exports fail for ${pluralize(failingTenants.count, 'tenant')} while the downstream accepts others. The failures began ${formatAge(failingTenants.since)}.`,
      detail: failingTenants.message,
      advice:
        "A tenant is one set of values of receiver.forward_headers. Check the headers that its clients send, and the tenant's limits in the downstream.",
    };
  }
  if (batchesAwaitingCredentials) {
    yield {
      severity: 'warn',
      title: `Missing client credentials of ${subject}`,
      text: `The spool contains ${formatBatches(batchesAwaitingCredentials)} from before the restart that cannot be sent yet, because forwarded credentials are not written to disk.`,
      advice: 'Have the client send a request with the same credentials. toolsieve then exports its stored batches.',
    };
  }
  // An unsupported signal is the cause of the queue's losses, so they are not a second problem.
  if (queue.isUnsupported) {
    yield {
      severity: 'warn',
      title: `Unsupported ${subject}`,
      text: `The downstream has never accepted ${signal}, and reports that it does not support them. Other signals are not affected. ${lastLoss ? losses : ''}`,
      detail: lastFailure?.message,
      advice: formatUnsupportedAdvice(queue),
    };
  } else if (lastLoss) {
    yield {
      severity: 'bad',
      title: `Undelivered ${subject}`,
      text: `${losses} The latest was ${formatAge(lastLoss.at)}.`,
      detail: lastLoss.message,
      ...getEventFields(lastLoss.at),
    };
  }
}
