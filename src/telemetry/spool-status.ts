// Summarizes the pending batches in the spool, for the metrics and the status page.
import { type Signal, SIGNAL_NAMES } from '../otlp/signals.js';
import type { OrphanedStatus, QueueStatus, SpoolStatus } from './sidecar-state.js';

interface PendingBatch {
  exporter: string;
  signal: Signal;
  tenant: string;
  bytes: number;
  storedAt: number;
}

/** `now` is in epoch milliseconds. */
function summarizeBatches(pending: PendingBatch[], freeBytes: number, now: number): SpoolStatus {
  const bytes = pending.reduce((sum, batch) => sum + batch.bytes, 0);
  const oldest = pending.reduce((earliest, { storedAt }) => Math.min(earliest, storedAt), now);
  return { bytes, batches: pending.length, oldestAgeSeconds: (now - oldest) / 1000, capacityBytes: bytes + freeBytes };
}

/**
 * Summarizes the batches of one exporter and signal. The tenant that is closest to its limit determines the capacity,
 * and the spool is full if a tenant could not store another batch like its latest.
 */
export function summarizeQueue(
  pending: PendingBatch[],
  getFreeBytes: (tenant: string) => number,
  now: number,
): Pick<QueueStatus, 'spool' | 'isSpoolFull'> {
  const latestByTenant = [...new Map(pending.map((batch) => [batch.tenant, batch])).values()];
  const freeBytes = latestByTenant.reduce((min, { tenant }) => Math.min(min, getFreeBytes(tenant)), getFreeBytes(''));
  const isSpoolFull = latestByTenant.some(({ tenant, bytes }) => bytes > getFreeBytes(tenant));
  return { spool: summarizeBatches(pending, freeBytes, now), isSpoolFull };
}

/** Summarizes `orphaned` for each exporter and signal. */
export function summarizeOrphaned(
  orphaned: PendingBatch[],
  getDirectory: (exporter: string) => string,
  now: number,
): OrphanedStatus[] {
  return [...new Set(orphaned.map(({ exporter }) => exporter))].flatMap((exporter) =>
    SIGNAL_NAMES.flatMap((signal) => {
      const pending = orphaned.filter((batch) => batch.exporter === exporter && batch.signal === signal);
      if (pending.length === 0) return [];
      return { exporter, signal, directory: getDirectory(exporter), spool: summarizeBatches(pending, 0, now) };
    }),
  );
}
