import type { CountedBatch } from '../otlp/batch.js';
import { type Accepted, type Failure, isAuthError } from '../otlp/outcome.js';

/**
 * - `oversized`: the batch is split, and its halves are sent.
 * - `invalid`: the downstream attributes the failure to the batch's content.
 * - `denied`: the downstream works, but does not accept this signal or this tenant.
 * - `transient`: a retry of the same batch may succeed.
 */
export type FailureKind = 'oversized' | 'invalid' | 'denied' | 'transient';

export type ClassifiedFailure = Failure & { kind: FailureKind };
export type ClassifiedOutcome = Accepted | ClassifiedFailure;

export interface BatchSize {
  bytes: number;
  items: number;
}

export interface FailureContext {
  /** Whether the downstream has accepted a batch of this signal since the start. */
  hasAcceptedSignal: boolean;
  /** Whether the downstream accepts other tenants, and has never accepted this one. */
  acceptsOnlyOthers: boolean;
  /** A larger batch is split whatever the failure's cause. */
  splitAbove?: BatchSize;
}

/** Returns what the `failure` of `batch` means for its delivery. */
export function classifyFailure(failure: Failure, batch: CountedBatch, context: FailureContext): FailureKind {
  const { cause, retryAfterMs } = failure;
  if (isAuthError(failure)) return batch.credentials || context.acceptsOnlyOthers ? 'denied' : 'transient';
  // Many back ends accept only traces. For traces, `unsupported` indicates a wrong endpoint.
  if (cause === 'unsupported') return batch.signal === 'traces' || context.hasAcceptedSignal ? 'transient' : 'denied';
  const { bytes = Infinity, items = Infinity } = context.splitAbove ?? {};
  if (batch.items > 1 && (cause === 'too_large' || batch.body.length > bytes || batch.items > items))
    return 'oversized';
  if (cause === 'invalid') return context.acceptsOnlyOthers ? 'denied' : 'invalid';
  // With a retry hint, a size limit is a rate limit that a single record may pass later.
  return cause === 'too_large' && retryAfterMs === undefined ? 'invalid' : 'transient';
}
