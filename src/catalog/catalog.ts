// Decides which tool sets are due in the catalog, and sends their records.
import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Batch, CountedBatch } from '../otlp/batch.js';
import type { Outcome } from '../otlp/outcome.js';
import { createFailure } from '../otlp/status.js';
import type { Processor } from '../processor/processor.js';
import type { ToolSet } from '../processor/tool-sets.js';
import type { Log } from '../telemetry/log.js';
import type { CatalogCounts } from '../telemetry/totals.js';
import { getBackoffMs } from '../util/backoff.js';
import type { Clock } from '../util/clock.js';
import { createCatalogRequest } from './catalog-record.js';
import { ToolHistory } from './tool-history.js';

const RESEND_MS = 24 * 3_600_000;
/**
 * Returns how long a tool set is skipped after `failures` consecutive failures to deliver or store its record. The
 * delay is 0 after the first failure and then grows exponentially. The set's next occurrence triggers the retry.
 */
function getDelayMs(failures: number, isRejected: boolean): number {
  const [multiplier, maxMs] = isRejected ? [10, 3_600_000] : [2, 60_000];
  const initialMs = 1000;
  return getBackoffMs({ initialMs, multiplier, maxMs: maxMs + initialMs }, failures) - initialMs;
}
/** Token bucket for each service: up to `BURST` new sets at once, then one per `INTERVAL_MS`. */
const BURST = 100;
const INTERVAL_MS = 6000;
/** Eviction is safe: an evicted set is only sent again. */
const MAX_SETS = 20_000;
const MAX_SERVICES = 5000;

interface SetState {
  /** When the record may be sent again. It is Infinity while the record is in flight. */
  dueAt: number;
  failures: number;
}

export interface CatalogOptions {
  clock: Pick<Clock, 'now' | 'date'>;
  log: Log;
  deliver(exporter: string, batch: CountedBatch): Promise<Outcome>;
  getCounts(service: string): CatalogCounts;
}

const hashKey = (text: string): string => hash('sha256', text, 'base64');

export class Catalog {
  private readonly sets = new LRUCache<string, SetState>({ max: MAX_SETS });
  /** For each service, the time at which its token bucket is full again. */
  private readonly refilledAt = new LRUCache<string, number>({ max: MAX_SERVICES });
  private readonly history = new ToolHistory();

  constructor(private readonly options: CatalogOptions) {}

  /** Builds and sends the records that are due. Resolves once they are built, with one promise per delivery. */
  async add(
    toolSets: Iterable<ToolSet>,
    { headers, deadline }: Batch,
    processor: Processor,
    exporter: string,
  ): Promise<Promise<void>[]> {
    const { clock, log } = this.options;
    const deliveries = [];
    // Forwarded headers may select a tenant, and each tenant needs its own copy.
    const destination = hashKey(JSON.stringify([exporter, headers]));
    for (const toolSet of toolSets) {
      const service = toolSet.serviceId;
      this.history.refresh(service);
      const key = destination + service + toolSet.hash;
      const cached = this.sets.get(key);
      if (cached && cached.dueAt > clock.now()) continue;
      const sourceKey = hashKey(toolSet.source);
      const tools = toolSet.identities;
      const counts = this.options.getCounts(toolSet.service);
      const complete = toolSet.mayLackFields ? tools.filter((tool) => tool.isDescribed && tool.hasParameters) : tools;
      counts.toolChanges += this.history.record(service, sourceKey, complete);
      const changed = this.history.listUnreported(service, sourceKey, tools);
      // The alert on a change refers to its record, so changed sets have an additional token bucket.
      if (!cached && !this.tryAcquire(service) && !(changed.length > 0 && this.tryAcquire(`${service} changed`))) {
        counts.limited++;
        const message = 'A service exceeded the catalog rate limit; tool sets are skipped';
        log.throttled('catalog limit', message, { service: toolSet.service });
        continue;
      }
      const state = { dueAt: Infinity, failures: cached?.failures ?? 0 };
      this.sets.set(key, state);
      const names = [...new Set(changed.map(({ name }) => name))];
      const encoding = createCatalogRequest(toolSet, names, clock.date(), processor, exporter);
      const delivering = encoding.then((request) =>
        this.options.deliver(exporter, { ...request, signal: 'logs', headers, deadline, items: 1, isRelaxed: true }),
      );
      const onSent = (): void => this.history.markReported(service, sourceKey, changed);
      deliveries.push(this.recordOutcome(delivering, state, counts, onSent));
      await encoding.catch(() => {});
    }
    return deliveries;
  }

  /** Consumes one token from the bucket of `service`. Returns false if the bucket is empty. */
  private tryAcquire(service: string): boolean {
    const now = this.options.clock.now();
    const refilledAt = Math.max(this.refilledAt.get(service) ?? now, now) + INTERVAL_MS;
    if (refilledAt > now + BURST * INTERVAL_MS) return false;
    this.refilledAt.set(service, refilledAt);
    return true;
  }

  /** Awaits `delivering`, updates `counts` and the next due time in `state`, and calls `onSent` on success. */
  private async recordOutcome(
    delivering: Promise<Outcome>,
    state: SetState,
    counts: CatalogCounts,
    onSent: () => void,
  ): Promise<void> {
    const { clock, log } = this.options;
    const outcome = await delivering.catch((error: Error) => createFailure('internal', error.name));
    const isSent = outcome.ok && outcome.rejected === 0;
    state.failures = isSent ? 0 : state.failures + 1;
    const isRejected = outcome.ok || outcome.cause !== 'unavailable';
    state.dueAt = clock.now() + (isSent ? RESEND_MS : getDelayMs(state.failures, isRejected));
    counts[isSent ? 'sent' : 'failed']++;
    if (isSent) return onSent();
    const message = 'A catalog record was not delivered, and is retried when its tool set next occurs';
    log.throttled('catalog failed', message, { reason: outcome.message });
  }
}
