export const FAILURE_CAUSES = [
  'invalid',
  'too_large',
  'unauthenticated',
  'forbidden',
  'unsupported',
  'unavailable',
  'internal',
] as const;

/** The cause of a failed request, independent of the transport. */
export type FailureCause = (typeof FAILURE_CAUSES)[number];

export interface Accepted {
  ok: true;
  /** The number of permanently rejected items. Together with `message`, this is OTLP's partial success. */
  rejected: number;
  message: string;
}

export interface Failure {
  ok: false;
  /** Only `unavailable` is retryable. */
  cause: FailureCause;
  message: string;
  retryAfterMs?: number;
}

/** The result of one export request. Every transport maps to and from this, so a retryable failure stays retryable. */
export type Outcome = Accepted | Failure;

/** Returns whether the downstream attributes the failure to the batch itself. */
export const isBatchError = ({ cause }: Pick<Failure, 'cause'>): boolean =>
  cause === 'invalid' || cause === 'too_large';

/** Returns whether the failure is a batch error, or an internal error whose origin is unknown. */
export const mayBeBatchError = (failure: Pick<Failure, 'cause'>): boolean =>
  isBatchError(failure) || failure.cause === 'internal';

export const isAuthError = ({ cause }: Pick<Failure, 'cause'>): boolean =>
  cause === 'unauthenticated' || cause === 'forbidden';

export const ACCEPTED: Accepted = { ok: true, rejected: 0, message: '' };

/** The request is not valid OTLP. The message contains offsets and field names, never the client's data. */
export class MalformedError extends Error {
  override name = 'MalformedError';
}
