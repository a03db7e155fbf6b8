import type { Destination } from '../config/settings.js';
import type { Transport } from '../exporter/transport.js';
import type { CountedBatch } from '../otlp/batch.js';
import { isAuthError } from '../otlp/outcome.js';
import type { Signal } from '../otlp/signals.js';
import { ExportRecorder } from '../telemetry/export-recorder.js';
import type { Log } from '../telemetry/log.js';
import type { Clock } from '../util/clock.js';
import type { Attempt, CircuitBreaker } from './circuit-breaker.js';
import { type BatchSize, type ClassifiedOutcome, classifyFailure } from './classify-failure.js';

/** Timeout for stdout, which has no timeout setting but can block. */
const LOCAL_TIMEOUT_MS = 5000;

export interface SendOptions extends Pick<Attempt, 'kind' | 'timeoutMs'> {
  /** The circuit breaker of the batch's tenant. */
  breaker: CircuitBreaker;
  splitAbove?: BatchSize;
}

/** One exporter's downstream for one signal. The live and the stored batches of all tenants are sent through it. */
export class Downstream {
  readonly timeoutMs: number;
  readonly recorder: ExportRecorder;
  /** Latency of the latest accepted request. */
  latencyMs = 0;
  private succeededAt = -Infinity;
  /** When a tenant that was up was last rejected, which suggests a cause in the exporter's own settings. */
  private rejectedAt = -Infinity;
  /** The circuit breaker whose outage is reported as the downstream's. */
  private reportedBreaker: CircuitBreaker | undefined;
  private isClosed = false;

  constructor(
    readonly exporter: string,
    readonly signal: Signal,
    readonly destination: Destination,
    private readonly transport: Transport,
    log: Log,
    readonly clock: Clock,
  ) {
    this.timeoutMs = destination.kind === 'remote' ? destination.timeoutMs : LOCAL_TIMEOUT_MS;
    this.recorder = new ExportRecorder({ exporter, signal, destination }, log, clock);
  }

  /** Sends `batch` once, classifies a failure, and reports the outcome to the breaker and the recorder. */
  async send(batch: CountedBatch, options: SendOptions): Promise<ClassifiedOutcome> {
    const { breaker, kind, timeoutMs, splitAbove } = options;
    const { clock, recorder } = this;
    const attempt = { kind, timeoutMs, sequence: breaker.nextSequence(), startedAt: clock.now() };
    const outcome = await this.transport.send(batch, Math.ceil(timeoutMs));
    // `close` aborted the request, so the failure does not indicate an outage.
    if (this.isClosed && !outcome.ok) return { ...outcome, kind: 'transient' };
    const now = clock.now();
    recorder.recordAttempt(batch, outcome, now - attempt.startedAt);
    if (outcome.ok) {
      breaker.recordSuccess(attempt, { bytes: batch.body.length, items: batch.items });
      this.succeededAt = now;
      this.latencyMs = now - attempt.startedAt;
      recorder.status.isUnsupported = false;
      recorder.setOutage(undefined);
      return outcome;
    }
    const hasAcceptedSignal = this.succeededAt > -Infinity;
    const othersSucceed = this.succeededAt > Math.max(breaker.createdAt, this.rejectedAt);
    const acceptsOnlyOthers = !breaker.hasSucceeded && (othersSucceed || breaker.state.name === 'denied');
    const context = { hasAcceptedSignal, acceptsOnlyOthers, splitAbove };
    const failure = { ...outcome, kind: classifyFailure(outcome, batch, context) };
    recorder.status.isUnsupported = failure.cause === 'unsupported' && failure.kind === 'denied';
    if ((isAuthError(failure) || failure.cause === 'invalid') && breaker.hasSucceeded && !breaker.outage)
      this.rejectedAt = now;
    // The outcomes of a batch's halves are recorded instead. An internal record is sent repeatedly, so its rejections
    // do not predict those of other batches.
    if (failure.kind === 'oversized' || (batch.isInternal && failure.kind === 'invalid')) return failure;
    breaker.recordFailure(attempt, failure);
    // A tenant's outage is the downstream's, unless another tenant has succeeded since it began.
    if (failure.kind === 'denied') {
      if (breaker === this.reportedBreaker) recorder.setOutage(undefined);
    } else if (breaker.outage && breaker.openedAt >= this.succeededAt) {
      this.reportedBreaker = breaker;
      recorder.setOutage(breaker.outage);
    } else if (failure.kind === 'transient') recorder.warn('failed', 'An export failed', { reason: failure.message });
    return failure;
  }

  close(): void {
    this.isClosed = true;
    this.transport.close();
  }
}
