/** At 100 ms per request, this limit drains about 600 batches per second. */
const MAX_LIMIT = 64;
/** Minimum increase per success. A failure subtracts 1, so the limit grows while under 20% of the requests fail. */
const MIN_STEP = 0.25;
const DECREASE_FACTOR = 0.7;

/** The latency in ms of an accepted batch, a failure, or `overloaded` after a `retryAfterMs` or a stalled request. */
export type AttemptResult = number | 'failed' | 'overloaded';

/** Limits how many stored batches are sent concurrently, by additive increase and multiplicative decrease. */
export class ConcurrencyLimiter {
  private exactLimit = 1;
  private generation = 0;
  /** The latest latency measured at a limit of 1. */
  private baselineMs = 0;

  /** A latency of at most `slowMs` never decreases the limit. */
  constructor(private readonly slowMs: number) {}

  get limit(): number {
    return Math.floor(this.exactLimit);
  }

  /** Returns a callback that adjusts the limit. Call it with the attempt's result when the attempt ends. */
  beginAttempt(): (result: AttemptResult) => void {
    const { generation, limit } = this;
    return (result) => {
      // An attempt that began before the latest `decreaseTo` reflects the previous limit.
      if (generation !== this.generation) return;
      if (typeof result === 'number' && limit === 1) this.baselineMs = result;
      if (result === 'failed') this.exactLimit = Math.max(1, this.exactLimit - 1);
      else if (result === 'overloaded' || result > Math.max(this.slowMs, 2 * this.baselineMs))
        this.decreaseTo(this.exactLimit * DECREASE_FACTOR);
      else this.exactLimit = Math.min(MAX_LIMIT, this.exactLimit + Math.max(1 / this.exactLimit, MIN_STEP));
    };
  }

  /** Sets the limit, to at least 1. The results of the attempts in flight are then ignored. */
  decreaseTo(limit: number): void {
    this.exactLimit = Math.max(1, limit);
    this.generation++;
  }
}
