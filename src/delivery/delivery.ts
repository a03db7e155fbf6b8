// Delivery is a chain of stages. `FanOut` calls a `TenantRouter` for each exporter, which calls the tenant's `Forwarder`.
// That sends the batch to the `Downstream`, or stores it in its `RetryQueue`. docs/delivery.md states the guarantee.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ExporterSettings, Limits, SpoolSettings } from '../config/settings.js';
import { CredentialWaitList } from '../exporter/credentials.js';
import { openTransport } from '../exporter/open-transport.js';
import type { CountedBatch } from '../otlp/batch.js';
import type { Outcome } from '../otlp/outcome.js';
import { type Signal, SIGNAL_NAMES } from '../otlp/signals.js';
import { SPOOL_EVENTS, type SpoolEvent } from '../telemetry/export-recorder.js';
import type { Log } from '../telemetry/log.js';
import type { DeliveryStatus, OrphanedStatus } from '../telemetry/sidecar-state.js';
import { summarizeOrphaned } from '../telemetry/spool-status.js';
import { SYSTEM_CLOCK } from '../util/clock.js';
import { UsageError } from '../util/errors.js';
import { Downstream } from './downstream.js';
import { FanOut } from './fan-out.js';
import type { Shutdown } from './forwarder.js';
import type { ApplyPolicy } from './resend.js';
import { Quota } from './spool/quota.js';
import { Spool, type StoredBatch } from './spool/spool.js';
import { TenantRouter } from './tenant-router.js';

/** The previous process may hold the directory lock while it drains, and a disk may be temporarily read-only. */
const LOCK_RETRY_INTERVAL_MS = 1000;
/** Fraction of `limits.max_in_flight_bytes` for one signal's stored batches in flight, summed over all exporters. */
const DRAIN_FRACTION = 0.25;
const CLOSE_POLL_MS = 20;

export interface DeliveryOptions {
  exporters: ExporterSettings[];
  spool?: SpoolSettings;
  limits: Pick<Limits, 'maxExportBytes' | 'maxInFlightBytes'>;
  /** Whether clients' headers are forwarded. */
  hasTenants: boolean;
  applyPolicy: ApplyPolicy;
  log: Log;
}

/**
 * Creates a `Delivery` and opens its spool. If the spool directory cannot be opened, throws a `UsageError` for an
 * explicitly configured directory, and logs a warning for the default one.
 */
export async function openDelivery(options: DeliveryOptions): Promise<Delivery> {
  const { spool, log } = options;
  const delivery = new Delivery(options);
  if (!spool) return delivery;
  const error = await delivery.openSpool(spool);
  if (!error) return delivery;
  const message = `Cannot use the spool directory ${spool.directory}: ${error.message}`;
  const advice = 'Set another directory with --spool DIR, or disable the spool with --spool off';
  if (spool.explicit) {
    await delivery.close(0);
    throw new UsageError(`${message}. ${advice}`);
  }
  log.warn(`${message}. Clients will be asked to retry while the downstream is down. ${advice}`);
  return delivery;
}

export class Delivery {
  private readonly routers: TenantRouter[] = [];
  private readonly fanOut = new FanOut();
  private readonly waitList = new CredentialWaitList();
  private readonly shutdown: Shutdown = { isStopping: false, waiters: new Set() };
  private spool: Spool | undefined;
  private closed = false;

  constructor(private readonly options: DeliveryOptions) {
    const { exporters, limits, log } = options;
    for (const { name, required, destinations } of exporters) {
      for (const signal of SIGNAL_NAMES) {
        const destination = destinations[signal];
        if (!destination) continue;
        const downstream = new Downstream(
          name,
          signal,
          destination,
          openTransport(destination, log),
          log,
          SYSTEM_CLOCK,
        );
        const maxExportBytes = destination.kind === 'none' ? Infinity : limits.maxExportBytes;
        const shared = { hasOtherExporters: exporters.length > 1, shutdown: this.shutdown };
        this.routers.push(new TenantRouter(downstream, { maxExportBytes, required, ...shared }));
      }
    }
  }

  /** Delivers one request, given as one processed batch per exporter, and returns the combined outcome. */
  deliver(batches: [exporter: string, batch: CountedBatch][]): Promise<Outcome> {
    if (batches[0]) this.waitList.resolveWaiters(batches[0][1].headers);
    return this.fanOut.deliver(
      batches.map(([name, batch]) => ({ router: this.findRouter(name, batch.signal)!, batch })),
    );
  }

  /** Delivers a batch that the sidecar generated itself. The caller is responsible for retrying a failure. */
  deliverInternal(exporter: string, batch: CountedBatch): Promise<Outcome> {
    return this.findRouter(exporter, batch.signal)!.deliver({ ...batch, isInternal: true });
  }

  getStatus(): DeliveryStatus {
    const queues = this.routers.map((router) => router.getStatus());
    return { spoolDirectory: this.spool?.settings.directory, queues, orphaned: this.listOrphaned() };
  }

  /** Call when the listeners begin to close. After half of `timeoutMs`, the batches still in flight are spooled. */
  beginShutdown(timeoutMs: number): void {
    SYSTEM_CLOCK.after(timeoutMs / 2, () => this.stopWaiting());
  }

  /** Drains until the spool is empty or `timeoutMs` elapses, then closes the transports and the spool. */
  async close(timeoutMs: number): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    const deadline = SYSTEM_CLOCK.now() + timeoutMs;
    const isDrained = (): boolean => this.routers.every(({ retryQueues }) => retryQueues.every(({ isIdle }) => isIdle));
    while (!isDrained() && SYSTEM_CLOCK.now() < deadline) await sleep(CLOSE_POLL_MS);
    const closing = this.spool?.close();
    this.stopWaiting();
    for (const { downstream } of this.routers) downstream.close();
    const { queues, spoolDirectory: directory } = this.getStatus();
    const batches = queues.reduce((sum, { spool }) => sum + spool.batches, 0);
    if (batches > 0) this.options.log.warn('Batches remain in the spool until the next start', { batches, directory });
    await closing;
  }

  /** Opens the spool and starts draining it. On failure, returns the error and keeps retrying in the background. */
  async openSpool(settings: SpoolSettings): Promise<Error | undefined> {
    const queues = this.getRemoteRouters().map(({ downstream }) => downstream);
    const quota = new Quota(settings.maxBytes, queues, this.options.hasTenants);
    const opening = Spool.open(settings, quota, (...event) => this.recordSpoolEvent(...event));
    const spool = await opening.catch((error: Error) => error);
    if (spool instanceof Error) {
      SYSTEM_CLOCK.after(LOCK_RETRY_INTERVAL_MS, () => this.closed || this.openSpool(settings));
      return spool;
    }
    if (this.closed) await spool.close();
    else this.attachSpool(spool);
    return undefined;
  }

  /** Ends every wait for a downstream, so that the batches in flight are stored or refused. */
  private stopWaiting(): void {
    this.shutdown.isStopping = true;
    for (const endWait of this.shutdown.waiters) endWait();
  }

  private recordSpoolEvent(
    { name: file, exporter, signal, items }: StoredBatch,
    event: SpoolEvent,
    reason?: string,
  ): void {
    const { message, dropReason } = SPOOL_EVENTS[event];
    if (dropReason)
      this.findRouter(exporter, signal)?.downstream.recorder.countLoss(dropReason, items, reason ?? `${message}.`);
    this.options.log.throttled(`spool ${exporter} ${signal} ${event}`, message, {
      exporter,
      signal,
      file,
      items,
      reason,
    });
  }

  private findRouter(exporter: string, signal: Signal): TenantRouter | undefined {
    return this.routers.find(({ downstream }) => downstream.exporter === exporter && downstream.signal === signal);
  }

  /** Returns the routers that may use the spool. `stdout` and `none` must not consume stored batches. */
  private getRemoteRouters(): TenantRouter[] {
    return this.routers.filter(({ downstream }) => downstream.destination.kind === 'remote');
  }

  /** Returns the status of the pending batches whose exporter and signal have no remote downstream. */
  private listOrphaned(): OrphanedStatus[] {
    const { spool } = this;
    const pending = spool?.recovered.filter(({ state }) => state === 'batch') ?? [];
    return summarizeOrphaned(pending, (exporter) => spool!.getDirectory(exporter), SYSTEM_CLOCK.date());
  }

  /** Lets each remote router use `spool`, and logs a warning about orphaned batches. */
  private attachSpool(spool: Spool): void {
    const { limits, applyPolicy, log } = this.options;
    this.spool = spool;
    const routers = this.getRemoteRouters();
    const exporterCount = new Set(routers.map(({ downstream }) => downstream.exporter)).size;
    const maxOpenBytes = (limits.maxInFlightBytes * DRAIN_FRACTION) / exporterCount;
    for (const router of routers)
      router.attachSpool({ spool, applyPolicy, maxExportBytes: limits.maxExportBytes }, maxOpenBytes, this.waitList);
    const message = 'Stored batches wait until their exporter has a remote downstream for their signal';
    for (const { spool: stored, ...fields } of this.listOrphaned())
      log.warn(message, { ...fields, batches: stored.batches });
  }
}
