import type { FailureCause } from '../otlp/outcome.js';
import type { AttemptKind, CircuitBreaker } from './circuit-breaker.js';
import type { BatchSize, ClassifiedFailure } from './classify-failure.js';

/**
 * The isolated failures that mark a poison batch. A failure is isolated if it repeats although a new batch
 * was accepted in between. `internal` (HTTP 500, gRPC INTERNAL) comes both from faulty proxies and from a Collector
 * that rejects a batch permanently.
 */
const THRESHOLDS = { invalid: 1, internal: 10 };
/** Raises the thresholds for a downstream that has recently accepted a batch which it had rejected. */
const FLAKY_MARGIN = 20;
/**
 * Every third attempt may split the batch and then quarantine it. The number is low because a back end may store a
 * batch's valid records every time that it rejects the batch.
 */
const ATTEMPTS_PER_SPLIT = 3;

/** The failures of one stored batch. They show whether its size, its content or the downstream is the cause. */
export class FailureHistory {
  /** The cause of the latest failure, unless that occurred in an outage. */
  cause: FailureCause | undefined;
  /** The consecutive failures with `cause`, and how many of them were isolated. */
  private failures = 0;
  private isolatedFailures = 0;
  /** The largest size of the new batches that were accepted between those failures, since the latest split. */
  private acceptedSize: BatchSize | undefined;
  private sequence = Infinity;
  /** Whether a new batch was accepted between a failure and the next attempt: ever, and for the latest attempt. */
  private isIsolated = false;
  private followsSuccess = false;

  constructor(private readonly breaker: CircuitBreaker) {}

  /** Returns the kind of the next attempt, and the size above which that attempt splits a part that fails. */
  planAttempt(): { kind: AttemptKind; splitAbove?: BatchSize } {
    const size = this.breaker.getAcceptedSizeSince(this.sequence);
    this.followsSuccess = size !== undefined;
    this.isIsolated ||= this.followsSuccess;
    const kind = this.sequence === Infinity ? 'first' : this.isIsolated ? 'isolated' : 'retry';
    const { bytes = 0, items = 0 } = this.acceptedSize ?? {};
    if (size) this.acceptedSize = { bytes: Math.max(bytes, size.bytes), items: Math.max(items, size.items) };
    if ((this.failures + 1) % ATTEMPTS_PER_SPLIT !== 0 || this.breaker.outage) return { kind };
    const splitAbove = this.acceptedSize;
    this.acceptedSize = undefined;
    return { kind, splitAbove };
  }

  /** Counts `failure`, and returns whether the batch's content is its cause. An outage or another cause resets the count. */
  recordFailure({ cause, kind }: ClassifiedFailure, isFlaky: boolean): boolean {
    const { breaker } = this;
    if (breaker.outage || cause !== this.cause) this.failures = this.isolatedFailures = 0;
    else if (this.followsSuccess && breaker.getAcceptedSizeSince(this.sequence)) this.isolatedFailures++;
    this.cause = breaker.outage ? undefined : cause;
    this.sequence = breaker.nextSequence();
    const threshold = cause === 'internal' ? THRESHOLDS.internal : kind === 'invalid' ? THRESHOLDS.invalid : Infinity;
    return (
      ++this.failures % ATTEMPTS_PER_SPLIT === 0 && this.isolatedFailures >= threshold + (isFlaky ? FLAKY_MARGIN : 0)
    );
  }
}
