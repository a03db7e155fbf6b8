import { isBatchError, mayBeBatchError } from '../otlp/outcome.js';
import type { Outage } from '../telemetry/sidecar-state.js';
import { addJitter, getBackoffMs } from '../util/backoff.js';
import type { Clock } from '../util/clock.js';
import type { BatchSize, ClassifiedFailure } from './classify-failure.js';

/** Consecutive failures that start an outage. At a random failure rate of 10%, the probability is 1 in 100,000. */
const FAILURES_FOR_OUTAGE = 5;
/** At a low request rate, two consecutive failures this far apart start an outage. */
const OUTAGE_MS = 1000;
/** A timeout shorter than this does not show that the downstream is unresponsive. */
export const SHORT_TIMEOUT_MS = 250;
/** Backoff limit for a rejected batch. The downstream may store a copy of its valid records on every attempt. */
export const MAX_BACKOFF_MS = 30_000;
/** Caps the downstream's `retryAfterMs`, so that an incorrect value cannot stop delivery for hours. */
const MAX_RETRY_AFTER_MS = 300_000;
/** Together with the transport's reconnect delay, 2 s keeps the recovery time under five seconds. */
const MAX_PROBE_DELAYS_MS = { down: 2000, unresponsive: 2000, rejecting: MAX_BACKOFF_MS, denied: MAX_RETRY_AFTER_MS };

/** Returns the jittered backoff delay after `failures` consecutive failures, or `retryAfterMs` if that is longer. */
export function getRetryDelayMs(clock: Clock, failures: number, maxMs: number, retryAfterMs = 0): number {
  const delayMs = getBackoffMs({ initialMs: 100, multiplier: 1.6, maxMs }, failures);
  const hintMs = Math.min(retryAfterMs, MAX_RETRY_AFTER_MS);
  return Math.max(addJitter(clock, delayMs, 0.5, 1), addJitter(clock, hintMs, 1, 1.1));
}

/**
 * In every state but `up`, the stored batches probe the downstream one at a time, and any success restores `up`.
 *
 * | State | The downstream | A live batch |
 * |---|---|---|
 * | `up` | accepts most requests | is sent |
 * | `down` | fails consecutive requests | is stored if others are |
 * | `unresponsive` | timed out, with no success meanwhile | likewise, or is sent with a short timeout |
 * | `rejecting` | rejects consecutive batches as invalid | is sent, and stored if it is rejected |
 * | `denied` | does not accept the signal or the tenant | is sent |
 */
export type CircuitState =
  | { name: 'up'; failures: number; firstFailureAt: number }
  | { name: keyof typeof MAX_PROBE_DELAYS_MS; outage: Outage; probes: number; probeAt: number };

/**
 * `live` is a batch from a client, `first` a stored batch on its first attempt, and `retry` a stored batch that has
 * failed before. An `isolated` batch has failed while others succeeded, so its failures do not count towards an outage.
 */
export type AttemptKind = 'live' | 'first' | 'retry' | 'isolated';

export interface Attempt {
  kind: AttemptKind;
  /** The value of `nextSequence` when the attempt began. */
  sequence: number;
  startedAt: number;
  timeoutMs: number;
}

/** Derives a `CircuitState` from the results of one tenant's requests to one downstream. */
export class CircuitBreaker {
  state: CircuitState = { name: 'up', failures: 0, firstFailureAt: 0 };
  readonly createdAt: number;
  /** When the latest outage began. */
  openedAt = 0;
  /** The latest completed `live` or `first` attempt, if it succeeded, and the size of its batch. */
  private newBatchSuccess: { sequence: number; size: BatchSize } | undefined;
  private lastSequence = 0;
  private successSequence = 0;

  constructor(private readonly clock: Clock) {
    this.createdAt = clock.now();
  }

  get outage(): Outage | undefined {
    return 'outage' in this.state ? this.state.outage : undefined;
  }

  get hasSucceeded(): boolean {
    return this.successSequence > 0;
  }

  /** Time until the next probe may be sent. It is 0 if there is no outage. */
  get probeWaitMs(): number {
    return 'outage' in this.state ? this.state.probeAt - this.clock.now() : 0;
  }

  /** Returns a number that orders events. Timestamps are too coarse, since many events occur in one millisecond. */
  nextSequence(): number {
    return ++this.lastSequence;
  }

  /** Returns the size of the latest new batch, if there is no outage and it was sent after `sequence` and accepted. */
  getAcceptedSizeSince(sequence: number): BatchSize | undefined {
    const success = this.newBatchSuccess;
    return success && success.sequence > sequence && !this.outage ? success.size : undefined;
  }

  recordSuccess({ kind, sequence }: Attempt, size: BatchSize): void {
    this.successSequence = this.nextSequence();
    if (kind === 'live' || kind === 'first') this.newBatchSuccess = { sequence, size };
    this.state = { name: 'up', failures: 0, firstFailureAt: 0 };
  }

  /**
   * Counts `failure`, starts or updates an outage if necessary, and schedules the next probe. A failure is ignored if
   * another request succeeded after the attempt began.
   */
  recordFailure({ kind, sequence, startedAt, timeoutMs }: Attempt, failure: ClassifiedFailure): void {
    const { state, clock } = this;
    if (kind === 'live' || kind === 'first') this.newBatchSuccess = undefined;
    if (this.successSequence > sequence) return;
    const now = clock.now();
    // The factor 0.9 allows for timer imprecision.
    const timedOut = timeoutMs >= SHORT_TIMEOUT_MS && now - startedAt >= timeoutMs * 0.9;
    if (state.name === 'up') {
      // A single batch that is rejected repeatedly may itself be invalid.
      if (kind === 'isolated' || (kind === 'retry' && isBatchError(failure) && this.hasSucceeded)) return;
      if (state.failures++ === 0) state.firstFailureAt = now;
      // A downstream that has never succeeded is probably misconfigured, so the outage is reported immediately.
      const isMisconfigured = !this.hasSucceeded && !mayBeBatchError(failure) && failure.retryAfterMs === undefined;
      const isPersistent = state.failures >= FAILURES_FOR_OUTAGE || now - state.firstFailureAt >= OUTAGE_MS;
      if (!timedOut && !isMisconfigured && !isPersistent) return;
      this.openedAt = now;
    }
    const failedName = timedOut ? 'unresponsive' : failure.kind === 'invalid' ? 'rejecting' : 'down';
    const name = failure.kind === 'denied' ? 'denied' : failedName;
    const outage = { since: this.outage?.since ?? clock.date(), cause: failure.cause, message: failure.message };
    const probes = (state.name === name ? state.probes : 0) + Number(state.name === 'up' || kind !== 'live');
    let probeAt = now + getRetryDelayMs(clock, probes, MAX_PROBE_DELAYS_MS[name], failure.retryAfterMs);
    // Failed live batches never postpone the probe, or they could do so indefinitely.
    if (state.name !== 'up' && kind === 'live')
      probeAt = state.name === name ? state.probeAt : Math.min(state.probeAt, probeAt);
    this.state = { name, outage, probes, probeAt };
  }
}
