import type { CountedBatch, Headers } from '../otlp/batch.js';
import type { FailureCause } from '../otlp/outcome.js';
import { type CircuitBreaker, getRetryDelayMs, MAX_BACKOFF_MS } from './circuit-breaker.js';
import type { ClassifiedFailure, ClassifiedOutcome } from './classify-failure.js';
import { type AttemptResult, ConcurrencyLimiter } from '../util/concurrency-limiter.js';
import type { Downstream } from './downstream.js';
import { FailureHistory } from './failure-history.js';
import { type ResendContext, type ResendResult, resendBatch } from './resend.js';
import type { StoredBatch } from './spool/spool.js';

/**
 * After this time an attempt releases its concurrency slot and is repeated, since a restarted downstream may never
 * respond. The request stays open.
 */
const STALL_MS = { inOutage: 3000, otherwise: 5000 };
/** Latency above this fraction of the live timeout indicates that the drain is delaying live traffic. */
const SLOW_FRACTION = 0.25;
/** How long a downstream counts as flaky after it accepts a batch that it had rejected. */
const FLAKY_PERIOD_MS = 600_000;
/** After this many denied probes, which take about 15 seconds, a tenant's pending batches are quarantined. */
const DENIED_PROBES = 10;
/** Limits the open requests of all tenants: each counts as at least its share of `maxOpenBytes`. */
const MAX_OPEN_REQUESTS = 256;

/** What the retry queues of all tenants of one downstream share. */
export interface DrainContext extends ResendContext {
  /** The limit for each of `openBytes` and `handoffBytes`. A larger batch is sent alone. */
  maxOpenBytes: number;
  /** The size of the stored batches that have been read into memory. */
  openBytes: number;
  /** The size of the stored batches whose live attempt is still in flight. */
  handoffBytes: number;
  /** The queues that wait for `openBytes` to decrease. */
  blockedQueues: Set<RetryQueue>;
}

interface RetryEntry {
  stored: StoredBatch;
  /** The client's credentials are held in memory, because they are never written to disk. */
  credentials: Headers | undefined;
  history: FailureHistory;
  /** Number of backoff delays after failures that occurred while the downstream was up. */
  backoffCount: number;
}

/** The stored batches of one downstream and tenant, and the loop that sends them. */
export class RetryQueue {
  /** False from a failed call of `store` until one succeeds or a batch leaves the queue. */
  isAccepting = true;
  private readonly entries = new Set<RetryEntry>();
  /** Entries that may be sent now, oldest first. An entry that fails is appended again after its backoff delay. */
  private readonly due = new Set<RetryEntry>();
  private readonly limiter: ConcurrencyLimiter;
  private readonly flakyAt: Partial<Record<FailureCause, number>> = {};
  /** The latest batch that was stored without a live attempt, until it is first sent. */
  private newest: RetryEntry | undefined;
  /** The attempts that occupy a concurrency slot, and those that are open, including the stalled ones. */
  private activeCount = 0;
  private openCount = 0;
  private cancelWait: (() => void) | undefined;

  constructor(
    private readonly downstream: Downstream,
    private readonly breaker: CircuitBreaker,
    private readonly context: DrainContext,
  ) {
    this.limiter = new ConcurrencyLimiter(downstream.timeoutMs * SLOW_FRACTION);
  }

  /** The number of batches that are retried, whether pending or quarantined. */
  get size(): number {
    return this.entries.size;
  }

  /** Whether no batch is pending, and no attempt is in progress. */
  get isIdle(): boolean {
    for (const { stored } of this.entries) if (stored.state === 'batch') return false;
    return this.activeCount === 0;
  }

  /** Whether attempts that outlast their requests retain so much memory that no further one should start. */
  get isSaturated(): boolean {
    return this.context.handoffBytes > this.context.maxOpenBytes;
  }

  listPending(): StoredBatch[] {
    return [...this.entries].flatMap(({ stored }) => (stored.state === 'batch' ? stored : []));
  }

  /** Stops retrying the quarantined batches until the next start. */
  clear(): void {
    for (const entry of this.entries) this.dequeue(entry);
  }

  /** Schedules the delivery of a batch from an earlier run. */
  add(stored: StoredBatch, credentials?: Headers): void {
    this.schedule(this.createEntry(stored, credentials), 0);
  }

  /**
   * Stores `batch` and schedules its delivery. Returns true once it is durably on disk. `attempt` is the live attempt,
   * if there was one. While it is in flight no other is made, and if it succeeds, the file is deleted.
   */
  async store(batch: CountedBatch, attempt?: ClassifiedFailure | Promise<ClassifiedOutcome>): Promise<boolean> {
    const { downstream, context } = this;
    const stored = await context.spool.store(downstream.exporter, batch).catch((error: unknown) => {
      downstream.recorder.warn('full', 'The spool is full or cannot be written', { reason: String(error) });
    });
    if (!stored) return (this.isAccepting = false);
    const entry = this.createEntry(stored, batch.credentials);
    if (attempt) void this.awaitLiveAttempt(entry, attempt);
    else this.schedule((this.newest = entry), 0);
    return (this.isAccepting = true);
  }

  /** Starts due entries up to the concurrency and memory limits. Call it when the breaker's state may have changed. */
  dispatch(): void {
    const { breaker, context } = this;
    this.cancelWait?.();
    if (breaker.outage) this.limiter.decreaseTo(1);
    while (!context.spool.isClosed && this.activeCount < this.limiter.limit) {
      // The newest batch is the probe, so that old batches that always fail cannot prolong an outage.
      const [next] = breaker.outage && this.newest && this.due.has(this.newest) ? [this.newest] : this.due;
      if (!next) return;
      // A tenant with stalled requests leaves half of the memory to the others.
      const maxBytes = context.maxOpenBytes / (this.openCount > this.activeCount ? 2 : 1);
      if (context.openBytes > 0 && context.openBytes + next.stored.bytes > maxBytes)
        return void context.blockedQueues.add(this);
      if (breaker.probeWaitMs > 0)
        return void (this.cancelWait = this.downstream.clock.after(breaker.probeWaitMs, () => this.dispatch()));
      void this.runAttempt(next);
    }
  }

  private createEntry(stored: StoredBatch, credentials: Headers | undefined): RetryEntry {
    const entry = { stored, credentials, history: new FailureHistory(this.breaker), backoffCount: 0 };
    stored.onEvicted = () => this.dequeue(entry);
    this.entries.add(entry);
    return entry;
  }

  /** Removes `entry` from the queue. Returns false if it was already removed. */
  private dequeue(entry: RetryEntry): boolean {
    this.isAccepting = true;
    this.due.delete(entry);
    return this.entries.delete(entry);
  }

  /** Makes `entry` due after `delayMs`, unless it has been removed from the queue by then. */
  private schedule(entry: RetryEntry, delayMs: number): void {
    if (delayMs > 0) this.downstream.clock.after(delayMs, () => this.schedule(entry, 0));
    else if (this.entries.has(entry)) this.due.add(entry);
    this.dispatch();
  }

  private async awaitLiveAttempt(
    entry: RetryEntry,
    attempt: ClassifiedFailure | Promise<ClassifiedOutcome>,
  ): Promise<void> {
    this.context.handoffBytes += entry.stored.bytes;
    const outcome = await attempt;
    this.context.handoffBytes -= entry.stored.bytes;
    if (!outcome.ok && outcome.kind === 'denied')
      this.context.spool.quarantine(entry.stored, 'retry.aside', outcome.message);
    if (!outcome.ok) this.schedule(entry, this.recordFailure(entry, outcome));
    else if (this.dequeue(entry)) await this.context.spool.remove(entry.stored);
  }

  /** Runs one attempt for `entry` in a concurrency slot, reports the result to `limiter`, and schedules any retry. */
  private async runAttempt(entry: RetryEntry): Promise<void> {
    const { downstream, breaker, context } = this;
    const { stored, credentials, history } = entry;
    const reportResult = this.limiter.beginAttempt();
    if (entry === this.newest) this.newest = undefined;
    this.due.delete(entry);
    this.activeCount++;
    this.openCount++;
    const bytes = Math.max(stored.bytes, Math.floor(context.maxOpenBytes / MAX_OPEN_REQUESTS));
    context.openBytes += bytes;

    let hasEnded = false;
    let cancelStall: (() => void) | undefined;
    /** Releases the concurrency slot. A second call, when a stalled request finally ends, only dispatches. */
    const endAttempt = (result: AttemptResult, delayMs: number): void => {
      cancelStall?.();
      if (hasEnded) return this.dispatch();
      hasEnded = true;
      this.activeCount--;
      reportResult(result);
      this.schedule(entry, delayMs);
    };
    /** Restarts the timer that ends the attempt as `overloaded`. */
    const onPart = (): void => {
      cancelStall?.();
      const stallMs = Math.max(breaker.outage ? STALL_MS.inOutage : STALL_MS.otherwise, 2 * downstream.latencyMs);
      cancelStall = downstream.clock.after(stallMs, () => endAttempt('overloaded', 0));
    };

    const options = { ...history.planAttempt(), breaker, credentials, onPart };
    const failure = await resendBatch(stored, downstream, context, options)
      .then((result) => this.applyResult(entry, stored, result))
      .catch((error: unknown) => {
        downstream.recorder.warn('file', 'A spool file cannot be read', { file: stored.name, reason: String(error) });
      });
    this.openCount--;
    context.openBytes -= bytes;
    for (const queue of [...context.blockedQueues]) if (context.blockedQueues.delete(queue)) queue.dispatch();
    if (failure) endAttempt(failure.retryAfterMs ? 'overloaded' : 'failed', this.recordFailure(entry, failure));
    else if (this.entries.has(entry)) endAttempt('failed', this.getDelayMs(entry));
    else endAttempt(downstream.latencyMs, 0);
  }

  /** Deletes, replaces or quarantines the file `stored` of `entry`. Returns the failure, if `result` has one. */
  private async applyResult(
    entry: RetryEntry,
    stored: StoredBatch,
    result: ResendResult,
  ): Promise<ClassifiedFailure | undefined> {
    const { downstream } = this;
    const { spool } = this.context;
    // While this attempt was stalled, another may have completed the entry or replaced its file.
    const isCurrent = (): boolean => this.entries.has(entry) && entry.stored === stored && !spool.isClosed;
    if (!isCurrent()) return undefined;
    if (typeof result === 'object') {
      // If the remainder cannot be stored, the accepted parts are sent again.
      const next = result.remainder && (await spool.store(stored.exporter, result.remainder, stored).catch(() => {}));
      if (next && isCurrent()) Object.assign((entry.stored = next), { onEvicted: stored.onEvicted });
      if (next) await spool.remove(entry.stored === next ? stored : next);
      const { state } = this.breaker;
      if (result.failure.kind === 'denied' && state.name === 'denied' && state.probes >= DENIED_PROBES)
        for (const other of this.listPending())
          if (other.tenant === stored.tenant) spool.quarantine(other, 'retry.aside', result.failure.message);
      return result.failure;
    }
    this.dequeue(entry);
    const { cause } = entry.history;
    if (result === 'sent' && cause) this.flakyAt[cause] = downstream.clock.now();
    if (result === 'missing') spool.onEvent(stored, 'missing');
    if (result === 'corrupt') spool.quarantine(stored, 'aside', 'the file is corrupt');
    else if (result === 'newer') spool.onEvent(stored, 'newer');
    else await spool.remove(stored);
    return undefined;
  }

  /** Records the `failure` of `entry`, quarantines a poison batch, and returns the delay before its retry. */
  private recordFailure(entry: RetryEntry, failure: ClassifiedFailure): number {
    const { downstream, context } = this;
    const { stored, history } = entry;
    const isFlaky = downstream.clock.now() < (this.flakyAt[failure.cause] ?? -Infinity) + FLAKY_PERIOD_MS;
    if (history.recordFailure(failure, isFlaky) && this.dequeue(entry)) {
      downstream.recorder.countRejected(stored.items, failure.message);
      downstream.recorder.status.rejectedAndQuarantined += stored.items;
      context.spool.quarantine(stored, 'aside', failure.message || failure.cause);
    }
    return this.getDelayMs(entry, failure.retryAfterMs);
  }

  /** Returns the delay before `entry` is retried. In an outage the probes limit the rate, so there is no backoff. */
  private getDelayMs(entry: RetryEntry, retryAfterMs?: number): number {
    const { clock } = this.downstream;
    if (this.breaker.probeWaitMs > 0) return getRetryDelayMs(clock, 1, 0, retryAfterMs);
    return getRetryDelayMs(clock, ++entry.backoffCount, MAX_BACKOFF_MS, retryAfterMs);
  }
}
