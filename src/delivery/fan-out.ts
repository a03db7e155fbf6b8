// Delivers one request to several exporters, and combines their outcomes into one response for the client.
import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { CountedBatch, ClientState } from '../otlp/batch.js';
import type { Accepted, Failure, Outcome } from '../otlp/outcome.js';
import type { ReportRejection } from './forwarder.js';
import type { TenantRouter } from './tenant-router.js';

/** TTL of a cached outcome. Clients stop retrying sooner: the Collector after five minutes, the SDKs within one. */
const RETRY_WINDOW_MS = 15 * 60_000;
const MAX_CACHED = 10_000;

/** The batch that one exporter receives from a request. */
export interface ExportTask {
  router: TenantRouter;
  batch: CountedBatch;
}

type TaskResult = ExportTask & { outcome: Outcome };

const isRetryable = (outcome: Outcome): outcome is Failure => !outcome.ok && outcome.cause === 'unavailable';

/** Hashes the task's exporter and its batch's signal, headers and body. */
function hashTask({ router, batch }: ExportTask): string {
  const identity = [router.downstream.exporter, batch.signal, batch.headers, hash('sha256', batch.body)];
  return hash('sha256', JSON.stringify(identity), 'base64');
}

const formatReason = ({ router, outcome }: TaskResult): string =>
  `exporter ${router.downstream.exporter}: ${outcome.message.replace(/\.$/, '') || 'rejected'}`;

/** Joins the exporters' messages, each prefixed with the exporter's name. */
const formatReasons = (results: TaskResult[]): string =>
  results
    .filter(({ outcome }) => outcome.message || !outcome.ok)
    .map(formatReason)
    .join('; ');

export class FanOut {
  /** Outcomes by `hashTask`, for clients that disconnected or were told to retry, so that no task is sent twice. */
  private cache: LRUCache<string, Promise<Outcome>> | undefined;

  /**
   * Runs `tasks` concurrently. Returns a retryable failure if a required exporter is unavailable. If only optional
   * exporters are unavailable, their items are counted as lost.
   */
  async deliver(tasks: ExportTask[]): Promise<Outcome> {
    const [first] = tasks;
    if (tasks.length === 1 && first!.router.options.required) return first!.router.deliver(first!.batch);
    const client: ClientState = first?.batch.client ?? { isDisconnected: false };
    let undecidedCount = tasks.length;
    let decide: (isAcknowledged: boolean) => void;
    const decision = new Promise<boolean>((resolve) => (decide = resolve));
    const reportRejection: ReportRejection = () => {
      if (--undecidedCount === 0) decide(false);
      return decision;
    };
    const outcomes = tasks.map((task) => this.deliverOnce(task, reportRejection).finally(() => decide(true)));
    /** Caches the outcome of each task for the client's retry of the request. */
    const expectRetry = (): void => tasks.forEach((task, index) => this.cacheOutcome(task, outcomes[index]!));
    client.onDisconnect = expectRetry;
    if (client.isDisconnected) expectRetry();
    const results = await Promise.all(tasks.map(async (task, index) => ({ ...task, outcome: await outcomes[index]! })));
    const retryable = results.filter(({ outcome }) => isRetryable(outcome));
    const blocking = retryable.filter(({ router }) => router.options.required);
    if (blocking.length > 0) {
      if (!client.isDisconnected) expectRetry();
      const delayMs = Math.max(...blocking.map(({ outcome }) => (outcome as Failure).retryAfterMs ?? 0));
      return { ok: false, cause: 'unavailable', message: formatReasons(blocking), retryAfterMs: delayMs || undefined };
    }
    // A disconnected client receives no acknowledgement, and its retry would count the loss again.
    if (!client.isDisconnected)
      for (const { router, batch, outcome } of retryable)
        router.downstream.recorder.countLost(batch.items, outcome.message);
    return combineOutcomes(results);
  }

  /**
   * Caches `outcome` so that the client's retry reuses it, even while it is pending. A retryable failure is evicted, so
   * that the next retry sends `task` again.
   */
  private cacheOutcome(task: ExportTask, outcome: Promise<Outcome>): void {
    const cache = (this.cache ??= new LRUCache({ max: MAX_CACHED, ttl: RETRY_WINDOW_MS, ttlAutopurge: true }));
    const key = hashTask(task);
    /** Deletes `key` from `cache`, unless another outcome has replaced `outcome`. */
    const evictEntry = (): unknown => cache.peek(key) === outcome && cache.delete(key);
    cache.set(key, outcome);
    outcome.then((result) => isRetryable(result) && evictEntry(), evictEntry);
  }

  /** Consumes the cached outcome of `task`, or else sends `task`. Nothing is hashed while the cache is empty. */
  private deliverOnce(task: ExportTask, reportRejection: ReportRejection): Promise<Outcome> {
    const key = this.cache?.size ? hashTask(task) : undefined;
    const cached = key && this.cache!.get(key);
    if (!cached) return task.router.deliver(task.batch, reportRejection);
    this.cache!.delete(key);
    return cached;
  }
}

/**
 * Merges `results`. The request is refused if every exporter rejects it, or if a required exporter's rejection could not
 * be stored. Other rejections are only a warning.
 */
function combineOutcomes(results: TaskResult[]): Outcome {
  const message = formatReasons(results.filter(({ outcome }) => !isRetryable(outcome)));
  const isRejectedByAll = results.every(({ outcome }) => !outcome.ok && !isRetryable(outcome));
  const required = results.filter(({ router }) => router.options.required).map(({ outcome }) => outcome);
  const refusal = isRejectedByAll ? results[0]?.outcome : required.find(({ ok }) => !ok);
  if (refusal) return { ...refusal, message };
  return { ok: true, rejected: Math.max(0, ...required.map((outcome) => (outcome as Accepted).rejected)), message };
}
