import { FAILURE_CAUSES } from '../otlp/outcome.js';
import { type Signal, SIGNAL_NAMES } from '../otlp/signals.js';
import type { ProcessResult } from '../processor/request-walk.js';
import type { StatsAggregator } from './stats-aggregator.js';

export const REFUSAL_REASONS = [...FAILURE_CAUSES, 'overloaded', 'timeout', 'cancelled'];

/** Every reason starts at zero, so that `increase()` sees the first refusal. */
const createRefusalCounts = (): Record<string, number> =>
  Object.fromEntries(REFUSAL_REASONS.map((reason) => [reason, 0]));

const createPerSignal = <T>(create: () => T): Record<Signal, T> =>
  Object.fromEntries(SIGNAL_NAMES.map((signal) => [signal, create()])) as Record<Signal, T>;

export interface LastRefusal {
  signal: Signal | 'unknown';
  reason: string;
  message: string;
  at: number;
}

/** Plain counters that requests increment. No code of the metrics SDK runs until they are read. */
export class TrafficCounters {
  readonly received = createPerSignal(() => 0);
  readonly refused = { ...createPerSignal(createRefusalCounts), unknown: {} as Record<string, number> };
  /** The latest refusal for each signal and reason. Its message may contain text from a downstream. */
  readonly lastRefusals = new Map<string, LastRefusal>();
  readonly cache = { hit: 0, miss: 0 };

  constructor(readonly stats: StatsAggregator) {}

  /**
   * Records the stats of an acknowledged batch. Counting on acknowledgement ensures that a retried batch counts once.
   * `results` has an entry for each of `exporters`.
   */
  recordAcknowledged(signal: Signal, input: ProcessResult, exporters: string[], results: ProcessResult[]): void {
    this.received[signal] += input.receivedCount;
    this.cache.hit += input.cacheHits;
    this.cache.miss += input.cacheMisses;
    for (const source of input.sources) this.stats.add(source);
    for (const [service, { items, bytesIn }] of input.services) {
      const totals = this.stats.getServiceTotals(service);
      totals.items += items;
      totals.bytesIn += bytesIn;
      exporters.forEach((exporter, index) => {
        const bytesOut = results[index]!.services.get(service)?.bytesOut ?? 0;
        totals.bytesOut.set(exporter, bytesOut + (totals.bytesOut.get(exporter) ?? 0));
      });
    }
  }

  /** Counts a refused request. If `message` is set, also stores the refusal in `lastRefusals`. */
  recordRefusal(signal: Signal | 'unknown', reason: string, message?: string): void {
    if (message !== undefined)
      this.lastRefusals.set(`${signal} ${reason}`, { signal, reason, message, at: Date.now() });
    this.refused[signal][reason] = (this.refused[signal][reason] ?? 0) + 1;
  }
}
