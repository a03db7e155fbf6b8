import type { Destination } from '../config/settings.js';
import type { CountedBatch } from '../otlp/batch.js';
import type { FailureCause, Outcome } from '../otlp/outcome.js';
import { type Signal, SIGNALS } from '../otlp/signals.js';
import type { Clock } from '../util/clock.js';
import { Histogram } from './histogram.js';
import type { Log, LogFields } from './log.js';
import type { DropReason, Outage, QueueStatus } from './sidecar-state.js';

/** Minimum interval between outage logs with the same cause, so that a flapping downstream cannot flood the log. */
const OUTAGE_LOG_INTERVAL_MS = 10_000;
const EXPORT_SECONDS = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 5, 10];

const AUTH_FAILED = 'Export authentication failed; stored batches are retried. Check the headers of this exporter';
const REJECTS_ALL = 'The downstream rejects every batch; stored batches are retried';
const OUTAGE_MESSAGES: Record<FailureCause, string> = {
  unavailable: 'The downstream is unavailable',
  internal: 'The downstream fails on every batch',
  unauthenticated: AUTH_FAILED,
  forbidden: AUTH_FAILED,
  unsupported: 'The downstream does not support this signal; stored batches are retried. Check the endpoint',
  invalid: REJECTS_ALL,
  too_large: REJECTS_ALL,
};

/** What can happen to a stored batch instead of its delivery. `newer` is a file of a later format version. */
export type SpoolEvent = 'quarantined' | 'evicted' | 'missing' | 'newer';

export const SPOOL_EVENTS: Record<SpoolEvent, { message: string; dropReason?: DropReason }> = {
  quarantined: { message: 'A stored batch was quarantined', dropReason: 'quarantined' },
  evicted: { message: 'A quarantined file was deleted to free space for a new batch', dropReason: 'deleted' },
  missing: { message: 'A spool file was deleted before it was sent', dropReason: 'deleted' },
  newer: { message: 'A spool file was written by a newer toolsieve, and is left unchanged' },
};

/** Counts and logs the exports of one exporter and signal. */
export class ExportRecorder {
  readonly status: Omit<QueueStatus, 'spool' | 'isSpoolFull'>;
  /** The cause of the outage last logged. Cleared when the recovery is logged. */
  private loggedCause: FailureCause | undefined;
  private readonly loggedAt: Partial<Record<FailureCause, number>> = {};

  constructor(
    queue: { exporter: string; signal: Signal; destination: Destination },
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    const totals = { exported: 0, rejected: 0, quarantined: 0, rejectedAndQuarantined: 0, deleted: 0, lost: 0 };
    const exportSeconds = new Histogram(EXPORT_SECONDS);
    this.status = { ...queue, ...totals, exportSeconds, outage: undefined, hasSentRelaxedBatch: false };
  }

  /** Records the `outcome` of one request for `batch`. */
  recordAttempt(batch: CountedBatch, outcome: Outcome, elapsedMs: number): void {
    const { status } = this;
    if (batch.isRelaxed) status.hasSentRelaxedBatch = true;
    status.exportSeconds.record(elapsedMs / 1000);
    if (outcome.ok) {
      const rejected = Math.max(0, Math.min(outcome.rejected, batch.items));
      status.exported += batch.items - rejected;
      if (rejected > 0) this.countRejected(rejected, outcome.message);
    } else status.lastFailure = { at: this.clock.date(), cause: outcome.cause, message: outcome.message };
  }

  /** Adds `items` to the total for `dropReason`, and records `reason` in `lastLoss`. */
  countLoss(dropReason: DropReason, items: number, reason: string): void {
    this.status[dropReason] += items;
    this.status.lastLoss = { at: this.clock.date(), dropReason, message: reason };
  }

  /** Counts and logs `items` that the downstream rejected permanently. */
  countRejected(items: number, reason: string): void {
    this.countLoss('rejected', items, reason);
    this.warn('rejected', `The downstream permanently rejected ${SIGNALS[this.status.signal].items}`, {
      items,
      reason,
    });
  }

  /** Counts and logs `items` that an optional exporter could neither send nor store. */
  countLost(items: number, reason: string): void {
    this.countLoss('lost', items, reason);
    this.warn('lost', `An optional exporter dropped ${SIGNALS[this.status.signal].items}`, { items, reason });
  }

  /** Logs a warning, throttled for each exporter, signal and `key`. */
  warn(key: string, message: string, fields: LogFields): void {
    const { exporter, signal } = this.status;
    this.log.throttled(`delivery ${exporter} ${signal} ${key}`, message, { ...this.getLogFields(), ...fields });
  }

  /** Sets the current outage, and logs its start, a change of its cause, or the recovery. */
  setOutage(outage: Outage | undefined): void {
    const { status, log } = this;
    status.outage = outage && { ...outage, since: status.outage?.since ?? outage.since };
    if (outage?.cause === this.loggedCause) return;
    const now = this.clock.now();
    if (outage && now < (this.loggedAt[outage.cause] ?? -Infinity) + OUTAGE_LOG_INTERVAL_MS) return;
    this.loggedCause = outage?.cause;
    if (!outage) return log.info('The downstream has recovered', this.getLogFields());
    this.loggedAt[outage.cause] = now;
    log.warn(OUTAGE_MESSAGES[outage.cause], { ...this.getLogFields(), reason: outage.message });
  }

  private getLogFields(): LogFields {
    const { exporter, signal, destination } = this.status;
    return { exporter, signal, downstream: destination.kind === 'remote' ? destination.label : destination.kind };
  }
}
