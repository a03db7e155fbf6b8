import type { LivePolicy } from '../config/policy/live-policy.js';
import type { Address, Destination, ReceiverSettings } from '../config/settings.js';
import type { FailureCause } from '../otlp/outcome.js';
import type { Signal } from '../otlp/signals.js';
import type { Histogram } from './histogram.js';
import type { TrafficCounters } from './traffic.js';

export interface Outage {
  /** Epoch milliseconds. */
  since: number;
  cause: FailureCause;
  /** May contain text from the downstream. */
  message: string;
}

export interface SpoolStatus {
  /** Space on disk, in whole blocks. */
  bytes: number;
  batches: number;
  /** 0 when nothing is stored. */
  oldestAgeSeconds: number;
  /** The maximum of `bytes`, given what other queues currently store. 0 without a spool. */
  capacityBytes: number;
}

/**
 * The ways in which items fail to reach an exporter:
 * - `rejected` by the downstream;
 * - `lost`, because an exporter that is not required could neither send nor store them;
 * - `quarantined` in the spool, as corrupt or refused;
 * - `deleted`, in a set-aside file that made room for new batches, or in a file that someone else removed.
 */
export type DropReason = 'rejected' | 'lost' | 'quarantined' | 'deleted';

/** The status of one exporter and signal, with the item total for each `DropReason`. */
export interface QueueStatus extends Record<DropReason, number> {
  exporter: string;
  signal: Signal;
  destination: Destination;
  exported: number;
  /** Items that count as both `rejected` and `quarantined`. */
  rejectedAndQuarantined: number;
  exportSeconds: Histogram;
  /** Absent while the downstream is up. */
  outage?: Outage;
  /** The downstream has never accepted this signal, and reports that it does not support it. This is not an outage. */
  isUnsupported?: boolean;
  /** The sets of forwarded headers that fail while the downstream accepts others, with the latest of their failures. */
  failingTenants?: Outage & { count: number };
  /** Stored batches from before the restart that wait until a client presents their credentials again. */
  batchesAwaitingCredentials?: number;
  /** The time in epoch milliseconds, the reason and the message of the latest drop. */
  lastLoss?: { at: number; dropReason: DropReason; message: string };
  /** The latest request that failed, whether or not it caused an outage. */
  lastFailure?: { at: number; cause: FailureCause; message: string };
  /** Whether a batch with `isRelaxed` was sent since the start. If so, the messages above may quote its content. */
  hasSentRelaxedBatch: boolean;
  spool: SpoolStatus;
  /** The latest batch that needed the spool could not be stored, and the cause persists. */
  isSpoolFull: boolean;
}

/** Spooled batches whose exporter is no longer configured, or has no remote downstream for their signal. */
export interface OrphanedStatus extends Pick<QueueStatus, 'exporter' | 'signal' | 'spool'> {
  directory: string;
}

export interface DeliveryStatus {
  /** Absent while no spool is in use. */
  spoolDirectory?: string;
  queues: QueueStatus[];
  orphaned: OrphanedStatus[];
}

/** Each function reads the current value of every metric, and encodes Prometheus text or an OTLP export request. */
export type Metrics = { toPrometheus(): Promise<string>; toOtlp(): Promise<Buffer> };

/** A live view of the running sidecar, for its metrics and its status page. */
export interface SidecarState {
  /** The bound addresses, and the settings that specified them. */
  receiver: { grpc?: Address; http?: Address; settings: ReceiverSettings };
  isSpoolConfigured: boolean;
  traffic: TrafficCounters;
  policy: Readonly<Pick<LivePolicy, 'source' | 'active' | 'stale' | 'lastError' | 'fetchedAt' | 'reloads'>>;
  secrets: { readonly staleCount: number };
  getDeliveryStatus(): DeliveryStatus;
  /** The first call imports the metrics SDK. */
  readonly loadMetrics: () => Promise<Metrics>;
  /** Returns the reason why the sidecar is not ready, or undefined if it is ready. */
  getNotReadyReason(): string | undefined;
}
