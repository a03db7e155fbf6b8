import type { Signal } from './signals.js';

/** The reference-counted memory of a batch. Other requests reuse it after the last reference is released. */
export interface BatchMemory {
  /**
   * Returns an uninitialized buffer, even if the budget is exhausted. Use it only for a new encoding of the body, and
   * then free the old one.
   */
  readonly allocate: (bytes: number) => Buffer;
  free(bytes: Buffer): void;
  /** Adds a reference, for work that may read the body after the response has been sent. */
  retain(): void;
  release(): void;
}

/** A client that disconnects before it receives the response is likely to send the batch again. */
export interface ClientState {
  isDisconnected: boolean;
  /** Called when the client disconnects, before the batch's memory is released. */
  onDisconnect?: () => void;
}

/** Header values by lowercase name. */
export type Headers = Record<string, string>;

/** What has been applied to a batch. It is stored with the batch, and compared with the policy that is active later. */
export interface Provenance {
  /** The fingerprint of the policy. */
  policy: string;
  exporter: string;
  /** The prefixes of the digests that replace values in the batch. */
  digests: string[];
}

/** One export request in transit through the sidecar. */
export interface Batch {
  signal: Signal;
  /** Uncompressed OTLP protobuf. */
  body: Buffer;
  memory?: BatchMemory;
  /** The client's headers that are forwarded. */
  headers: Headers;
  /** The credentials among the forwarded headers, once delivery has separated them from `headers`. */
  credentials?: Headers;
  /** The client's deadline in epoch milliseconds, if it specified one. */
  deadline?: number;
  client?: ClientState;
  /** The body may contain data that the policy removes by default, due to an exporter's exception or the catalog. */
  isRelaxed?: boolean;
  /** Absent before processing, and for a stored batch whose file does not record it. */
  provenance?: Provenance;
}

/** A batch, or a part of one, with its count of spans, log records or data points. */
export interface CountedBatch extends Batch {
  items: number;
  /** The sidecar created the batch, and sends it again if it is rejected. */
  isInternal?: boolean;
}
