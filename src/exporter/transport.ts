import type { Batch } from '../otlp/batch.js';
import type { Outcome } from '../otlp/outcome.js';

/** Sends requests to one destination. It neither queues nor retries: the caller handles failures. */
export interface Transport {
  /** Never rejects. A failure's message is safe to log and to return to the client. */
  send(batch: Batch, timeoutMs: number): Promise<Outcome>;
  close(): void;
}

/** The response size limit in the OTLP specification. */
export const MAX_RESPONSE_BYTES = 4 * 1024 * 1024;

/** A batch with its final headers and its deadline. */
export type WireRequest = Required<Pick<Batch, 'signal' | 'body' | 'headers' | 'deadline'>>;

/** A gRPC or HTTP client. `createRemoteTransport` adds the destination and advice to failures, and masks secrets. */
export interface Connection {
  send(request: WireRequest): Promise<Outcome>;
  close(): void;
}
