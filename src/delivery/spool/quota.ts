import type { Signal } from '../../otlp/signals.js';

const TRACES_FRACTION = 0.5;

/** Identifies the retry queue of one exporter and one signal. */
export interface QueueId {
  exporter: string;
  signal: Signal;
}

/** Divides `spool.max_bytes` evenly among the exporters, so that an outage of one cannot exhaust another's quota. */
export class Quota {
  /** Total size of the pending batches, including those of exporters that are no longer configured. */
  usedBytes = 0;
  private readonly usageByExporter = new Map<string, Record<Signal, number>>();
  private readonly usageByTenant = new Map<string, number>();
  /** For each exporter that uses the spool, the fraction of its quota that is reserved for traces. */
  private readonly reservations = new Map<string, number>();

  constructor(
    private readonly maxBytes: number,
    queues: QueueId[],
    /** Whether clients' headers are forwarded, so that batches may belong to several tenants. */
    private readonly hasTenants: boolean,
  ) {
    for (const { exporter, signal } of queues)
      if (!this.reservations.get(exporter)) this.reservations.set(exporter, signal === 'traces' ? TRACES_FRACTION : 0);
  }

  /** Adds `bytes` to the queue's usage. A negative value releases space. */
  add({ exporter, signal }: QueueId, tenant: string, bytes: number): void {
    const tenantBytes = (this.usageByTenant.get(`${tenant} ${exporter}`) ?? 0) + bytes;
    if (tenantBytes === 0) this.usageByTenant.delete(`${tenant} ${exporter}`);
    else this.usageByTenant.set(`${tenant} ${exporter}`, tenantBytes);
    this.usedBytes += bytes;
    this.getUsage(exporter)[signal] += bytes;
  }

  /**
   * Returns how many bytes `tenant` may add to the exporter's quota. Logs and metrics cannot use the traces reservation.
   * A tenant may use no more than remains free, which leaves space for others without knowing their number.
   */
  getFreeBytes({ exporter, signal }: QueueId, tenant: string): number {
    let available = this.maxBytes;
    for (const [name, { traces, logs, metrics }] of this.usageByExporter)
      if (!this.reservations.has(name)) available -= traces + logs + metrics;
    const quota = Math.floor(available / this.reservations.size);
    const { traces, logs, metrics } = this.getUsage(exporter);
    const reserved = signal === 'traces' ? traces : Math.max(traces, quota * (this.reservations.get(exporter) ?? 0));
    // Another exporter may exceed its quota with batches that it stored when there were fewer exporters.
    const freeBytes = Math.min(quota - reserved - logs - metrics, this.maxBytes - this.usedBytes);
    const tenantBytes = this.usageByTenant.get(`${tenant} ${exporter}`) ?? 0;
    return Math.max(0, this.hasTenants ? Math.floor((freeBytes - tenantBytes) / 2) : freeBytes);
  }

  /** Returns the mutable per-signal usage of `exporter`, creating it if absent. */
  private getUsage(exporter: string): Record<Signal, number> {
    let usage = this.usageByExporter.get(exporter);
    if (!usage) this.usageByExporter.set(exporter, (usage = { traces: 0, logs: 0, metrics: 0 }));
    return usage;
  }
}
