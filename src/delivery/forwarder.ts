import type { CountedBatch } from '../otlp/batch.js';
import { ACCEPTED, type Outcome } from '../otlp/outcome.js';
import { createFailure } from '../otlp/status.js';
import { CircuitBreaker, SHORT_TIMEOUT_MS } from './circuit-breaker.js';
import type { ClassifiedFailure, ClassifiedOutcome } from './classify-failure.js';
import type { Downstream } from './downstream.js';
import { sendInParts } from './parts.js';
import { type DrainContext, RetryQueue } from './retry-queue.js';

/** Fraction of the client's remaining time to wait for the downstream. The remainder is for storing and responding. */
const DEADLINE_FRACTION = 0.8;
/** Limits a client's wait where that would delay other exporters. The batch is then stored, and its attempt continues. */
const HANDOFF_MS = 500;

const TIMED_OUT: ClassifiedFailure = {
  ...createFailure('unavailable', 'The downstream did not respond before the timeout'),
  kind: 'transient',
};

/** At shutdown, `isStopping` is set and each of `waiters` is called, so that the batches in flight are stored. */
export interface Shutdown {
  isStopping: boolean;
  waiters: Set<() => void>;
}

/** Tells a fan-out that one exporter rejected the batch. Resolves to false if all do, so that it need not be stored. */
export type ReportRejection = () => Promise<boolean>;

export interface ForwarderOptions {
  maxExportBytes: number;
  required: boolean;
  hasOtherExporters: boolean;
  shutdown: Shutdown;
}

/**
 * Forwards one tenant's live batches to one downstream. The client receives the downstream's response, or a success
 * once the batch is in the spool.
 */
export class Forwarder {
  readonly breaker: CircuitBreaker;
  readonly retryQueue: RetryQueue | undefined;
  /** The number of `deliver` calls in progress. */
  activeCount = 0;
  private isProbing = false;

  constructor(
    private readonly downstream: Downstream,
    private readonly options: ForwarderOptions,
    drain?: DrainContext,
  ) {
    this.breaker = new CircuitBreaker(downstream.clock);
    this.retryQueue = drain && new RetryQueue(downstream, this.breaker, drain);
  }

  /** Sends or stores `batch`, in parts of at most `maxExportBytes`, within the client's deadline. */
  deliver({ deadline = Infinity, ...batch }: CountedBatch, reportRejection?: ReportRejection): Promise<Outcome> {
    const { clock, timeoutMs, latencyMs } = this.downstream;
    // With a spool as the fallback, all parts of a split batch share one timeout.
    const waitMs = Math.min((deadline - clock.date()) * DEADLINE_FRACTION, this.retryQueue ? timeoutMs : Infinity);
    const storesEarly = this.retryQueue && (this.options.hasOtherExporters || batch.isInternal || latencyMs > waitMs);
    const expiresAt = clock.now() + waitMs;
    let storeAt = storesEarly ? Math.min(expiresAt, clock.now() + HANDOFF_MS) : undefined;
    this.activeCount++;
    return sendInParts(batch, this.options.maxExportBytes, {
      send: (part) => this.send(part, expiresAt, storeAt),
      onFailure: (part, failure) => {
        // The remaining parts would probably fail too, so they are stored without an attempt.
        if (failure.kind === 'transient' && this.retryQueue) storeAt = clock.now();
        // The exporters may reject different parts, so a part is stored whatever the others do.
        const isPart = reportRejection && part !== batch;
        return this.storeOrRefuse(part, failure, isPart ? () => Promise.resolve(true) : reportRejection);
      },
    }).finally(() => this.activeCount--);
  }

  /** Sends one part, and waits until `expiresAt` at the latest. A part that is still in flight at `storeAt` is stored. */
  private async send(batch: CountedBatch, expiresAt: number, storeAt?: number): Promise<ClassifiedOutcome> {
    const { retryQueue, downstream, breaker } = this;
    const { clock, timeoutMs, latencyMs } = downstream;
    const isDown = breaker.state.name === 'down' || breaker.state.name === 'unresponsive';
    // In an outage, the attempt is skipped only while there are stored batches whose retries will detect the recovery.
    const skipsAttempt =
      (isDown && retryQueue?.size) || retryQueue?.isSaturated || clock.now() >= (storeAt ?? Infinity);
    if (skipsAttempt && (await retryQueue!.store(batch))) return ACCEPTED;

    const failsFast = breaker.state.name === 'unresponsive' && !retryQueue?.isAccepting;
    const waitMs = Math.min(timeoutMs, expiresAt - clock.now(), failsFast ? SHORT_TIMEOUT_MS : Infinity);
    if (waitMs <= 0 || this.options.shutdown.isStopping) return TIMED_OUT;
    if (failsFast && !this.isProbing) {
      // One request at a time runs for the full timeout. Otherwise a slow downstream would never count as up.
      this.isProbing = true;
      return this.waitForOutcome(
        this.startAttempt(batch, timeoutMs).finally(() => (this.isProbing = false)),
        waitMs,
      );
    }
    if (failsFast && !this.options.required) return TIMED_OUT;
    if (failsFast || storeAt === undefined) return this.waitForOutcome(this.startAttempt(batch, waitMs));

    const attempt = this.startAttempt(batch, Math.max(timeoutMs, 2 * latencyMs));
    const outcome = await this.waitForOutcome(attempt, storeAt - clock.now());
    if (outcome !== TIMED_OUT) return outcome;
    if (await retryQueue!.store(batch, attempt)) return ACCEPTED;
    return this.waitForOutcome(attempt, expiresAt - clock.now());
  }

  /** Sends `batch` once. A success may end an outage, so a change of the breaker's state restarts the drain. */
  private async startAttempt(batch: CountedBatch, timeoutMs: number): Promise<ClassifiedOutcome> {
    const { breaker } = this;
    const { name } = breaker.state;
    const outcome = await this.downstream.send(batch, { breaker, kind: 'live', timeoutMs });
    if (breaker.state.name !== name) this.retryQueue?.dispatch();
    return outcome;
  }

  /** Resolves to the outcome of `attempt`, or to `TIMED_OUT` after `waitMs` or at shutdown. */
  private waitForOutcome(attempt: Promise<ClassifiedOutcome>, waitMs?: number): Promise<ClassifiedOutcome> {
    const { waiters } = this.options.shutdown;
    return new Promise((resolve) => {
      const endWait = (outcome: ClassifiedOutcome = TIMED_OUT): void => {
        cancelTimer?.();
        waiters.delete(endWait);
        resolve(outcome);
      };
      const cancelTimer = waitMs === undefined ? undefined : this.downstream.clock.after(waitMs, endWait);
      waiters.add(endWait);
      void attempt.then(endWait);
    });
  }

  /** Stores a part that has failed, or returns the failure for its client. */
  private async storeOrRefuse(
    batch: CountedBatch,
    failure: ClassifiedFailure,
    reportRejection?: ReportRejection,
  ): Promise<Outcome> {
    const { retryQueue, options } = this;
    const { kind, cause, message, retryAfterMs } = failure;
    // While the downstream rejects everything, `invalid` does not show that this batch is the cause.
    const isRejection = kind !== 'transient' && (kind !== 'invalid' || batch.isInternal || !this.breaker.outage);
    // The client is told of a rejection, unless another exporter accepts the batch.
    const mustStore = !isRejection || ((await reportRejection?.()) && options.required);
    if (mustStore && (await retryQueue?.store(batch, failure)))
      return isRejection ? { ...ACCEPTED, message } : ACCEPTED;
    // A client's retry cannot fix a wrong endpoint, but is the only way to keep the exporters of a fan-out complete.
    if (isRejection || (cause === 'unsupported' && !reportRejection)) {
      this.downstream.recorder.countRejected(batch.items, message);
      return failure;
    }
    const reason = `Not delivered, and the spool ${retryQueue ? 'cannot store it' : 'is off'}: ${message}`;
    return { ...createFailure('unavailable', reason), retryAfterMs };
  }
}
