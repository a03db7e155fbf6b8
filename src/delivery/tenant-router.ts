import { type CredentialWaitList, getTenantId, separateCredentials } from '../exporter/credentials.js';
import type { CountedBatch } from '../otlp/batch.js';
import type { Outcome } from '../otlp/outcome.js';
import type { QueueStatus } from '../telemetry/sidecar-state.js';
import { summarizeQueue } from '../telemetry/spool-status.js';
import type { Downstream } from './downstream.js';
import { Forwarder, type ForwarderOptions, type ReportRejection } from './forwarder.js';
import type { ResendContext } from './resend.js';
import type { DrainContext, RetryQueue } from './retry-queue.js';
import type { StoredBatch } from './spool/spool.js';

/** Further tenants share the forwarder `OVERFLOW_ID` while all of these are in use. */
const MAX_TENANTS = 256;
const OVERFLOW_ID = 'overflow';
/** Credentials that have not returned by this age have probably expired, so their batches yield their space. */
const CREDENTIAL_WAIT_MS = 24 * 3_600_000;

/** Routes the batches for one downstream to a `Forwarder` for each tenant, which is a set of forwarded headers. */
export class TenantRouter {
  private readonly forwarders = new Map<string, Forwarder>();
  /** Batches from an earlier run whose credentials no client has presented yet. */
  private readonly awaitingCredentials = new Set<StoredBatch>();
  private drain: DrainContext | undefined;

  constructor(
    readonly downstream: Downstream,
    readonly options: ForwarderOptions,
  ) {}

  get retryQueues(): RetryQueue[] {
    return [...this.forwarders.values()].flatMap(({ retryQueue }) => retryQueue ?? []);
  }

  deliver(batch: CountedBatch, reportRejection?: ReportRejection): Promise<Outcome> {
    const forwarded = separateCredentials(batch.headers, this.downstream.destination);
    return this.getForwarder(getTenantId(forwarded)).deliver(
      { ...batch, ...forwarded, client: undefined },
      reportRejection,
    );
  }

  /** Starts to use the spool, and drains the batches that earlier runs left in it. */
  attachSpool(context: ResendContext, maxOpenBytes: number, waitList: CredentialWaitList): void {
    const { downstream, awaitingCredentials } = this;
    const { clock } = downstream;
    const drain = (this.drain = { ...context, maxOpenBytes, openBytes: 0, handoffBytes: 0, blockedQueues: new Set() });
    this.forwarders.clear();
    for (const stored of drain.spool.dequeueRecovered(downstream)) {
      if (!stored.fingerprints) {
        this.getForwarder(stored.tenant).retryQueue!.add(stored);
        continue;
      }
      awaitingCredentials.add(stored);
      const cancelExpiry = clock.after(stored.storedAt + CREDENTIAL_WAIT_MS - clock.date(), () =>
        drain.spool.quarantine(stored, 'retry.aside', 'no client has presented its credentials for a day'),
      );
      void waitList.waitFor(stored.fingerprints).then((credentials) => {
        cancelExpiry();
        awaitingCredentials.delete(stored);
        if (stored.state !== 'deleted') this.getForwarder(stored.tenant).retryQueue!.add(stored, credentials);
      });
    }
  }

  getStatus(): QueueStatus {
    const { downstream, retryQueues, drain } = this;
    const { status } = downstream.recorder;
    const awaiting = [...this.awaitingCredentials].filter(({ state }) => state === 'batch');
    const pending = [...retryQueues.flatMap((queue) => queue.listPending()), ...awaiting];
    const getFreeBytes = (tenant: string): number => drain?.spool.quota.getFreeBytes(downstream, tenant) ?? 0;
    const { spool, isSpoolFull } = summarizeQueue(pending, getFreeBytes, downstream.clock.date());
    const isRefusing = retryQueues.some(({ isAccepting, size }) => !isAccepting && (size > 0 || status.outage));
    const outages = [...this.forwarders.values()].flatMap(({ breaker, retryQueue }) =>
      breaker.outage && retryQueue?.size && !status.outage && !status.isUnsupported ? breaker.outage : [],
    );
    return {
      ...status,
      spool,
      isSpoolFull: isSpoolFull || isRefusing,
      failingTenants: outages[0] && { ...outages[0], count: outages.length },
      batchesAwaitingCredentials: awaiting.length,
    };
  }

  /** Returns the forwarder of `tenant`. At `MAX_TENANTS`, a new one replaces the oldest that has no pending batches. */
  private getForwarder(tenant: string): Forwarder {
    const { forwarders } = this;
    const existing = forwarders.get(tenant);
    if (existing) return existing;
    if (forwarders.size >= MAX_TENANTS && tenant !== OVERFLOW_ID) {
      const idle = [...forwarders].filter(
        ([, { activeCount, retryQueue }]) => !activeCount && retryQueue?.isIdle !== false,
      );
      const [id, evicted] = idle.find(([, { retryQueue }]) => !retryQueue?.size) ?? idle[0] ?? [];
      if (!evicted) return this.getForwarder(OVERFLOW_ID);
      evicted.retryQueue?.clear();
      forwarders.delete(id!);
    }
    const forwarder = new Forwarder(this.downstream, this.options, this.drain);
    forwarders.set(tenant, forwarder);
    return forwarder;
  }
}
