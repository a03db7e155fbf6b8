// Formatting functions that several sections of the status page share.
import { type Signal, SIGNALS } from '../../otlp/signals.js';
import type { DropReason, QueueStatus } from '../../telemetry/sidecar-state.js';
import { pluralize, formatDuration } from '../../util/format.js';

export const formatAge = (epochMs: number): string => `${formatDuration((Date.now() - epochMs) / 1000)} ago`;

export const sumBy = <T>(items: Iterable<T>, read: (item: T) => number): number =>
  [...items].reduce((total, item) => total + read(item), 0);

/** Formats `value` with the item noun of `signal`, as in "2 spans". */
export const formatItems = (value: number, signal: Signal): string =>
  pluralize(value, SIGNALS[signal].items.slice(0, -1));

export const formatBatches = (value: number): string => pluralize(value, 'batch', 'batches');

const DROP_REASON_LABELS: Record<DropReason, string> = {
  rejected: 'permanently rejected',
  lost: 'lost',
  quarantined: 'quarantined',
  deleted: 'deleted from the spool',
};

/** Returns a phrase for each drop reason with a non-zero count. Items that are rejected and quarantined count once. */
export const formatLosses = (queue: QueueStatus): string[] =>
  (Object.keys(DROP_REASON_LABELS) as DropReason[]).flatMap((reason) => {
    const value = queue[reason] - (reason === 'rejected' ? queue.rejectedAndQuarantined : 0);
    return value > 0 ? `${formatItems(value, queue.signal)} ${DROP_REASON_LABELS[reason]}` : [];
  });
