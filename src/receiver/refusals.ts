// The errors with which the receivers refuse a request. No message contains text from the client.
import type { Limits } from '../config/settings.js';
import type { Failure } from '../otlp/outcome.js';
import { createFailure } from '../otlp/status.js';
import { ENCODINGS } from './compression/decompress.js';

export interface Refusal extends Failure {
  /** The `reason` label of the refusals metric. Defaults to the cause. */
  reason?: 'overloaded' | 'timeout' | 'cancelled';
  /** Overrides the HTTP status that the cause maps to. */
  httpStatus?: number;
}

const createRetryable = (reason: Refusal['reason'], text: string): Refusal => ({
  ...createFailure('unavailable', text),
  reason,
});

export const createUnsupported = (message: string): Failure => createFailure('unsupported', message);

export const createTooLarge = ({ maxRequestBytes }: Limits): Refusal =>
  createFailure(
    'too_large',
    `The request is too large: the limit is ${maxRequestBytes} bytes after decompression. Send smaller batches, or raise limits.max_request_bytes.`,
  );

export const createOverload = ({ maxInFlightBytes }: Limits): Refusal =>
  createRetryable(
    'overloaded',
    `Overloaded: requests in flight fill the limit of ${maxInFlightBytes} bytes. Retry, or raise limits.max_in_flight_bytes.`,
  );

export const createTimeout = ({ readTimeoutMs }: Limits): Refusal =>
  createRetryable('timeout', `The request's body did not arrive within ${readTimeoutMs} ms (limits.read_timeout).`);

export const STALLED = createRetryable('timeout', 'The request body stalled while memory was exhausted. Retry.');

export const CANCELLED = createRetryable('cancelled', 'The client cancelled the request before its body arrived.');

export const UNAUTHENTICATED = createFailure(
  'unauthenticated',
  'The bearer token is missing or wrong. Send the header "authorization: Bearer <token>".',
);

export const PROFILES = createUnsupported('Profiles are not supported: only traces, logs and metrics are.');

export const UNKNOWN_METHOD = createUnsupported("Unknown gRPC method. Only OTLP's Export methods are served.");

export const NOT_ONE_MESSAGE = createFailure('invalid', 'An Export call must contain exactly one complete message.');

/** Returns the refusal for an `encoding` that is not in `ENCODINGS`. */
export function createUnknownEncoding(encoding: string): Refusal {
  const remedy =
    encoding === 'zstd'
      ? `zstd requires Node 22.15 or later, but toolsieve is running on Node ${process.versions.node}. Upgrade Node, or use gzip`
      : `use one of ${ENCODINGS.join(', ')}`;
  return { ...createUnsupported(`Unsupported encoding: ${remedy}.`), httpStatus: 400 };
}

export const GRPC_ON_HTTP_PORT = createUnsupported(
  'This is the OTLP/HTTP port, which serves HTTP/1.1, not gRPC. Use the gRPC port (4317 by default), or set the protocol to http/protobuf.',
);

export const HTTP_ON_GRPC_PORT = createUnsupported(
  'This is the OTLP/gRPC port, but the request is plain HTTP. Use the HTTP port (4318 by default), or set the protocol to grpc.',
);

export const TLS_ON_PLAIN_PORT = createUnsupported(
  'The client uses TLS, but this port is plaintext. Use an http:// endpoint in the client, or configure tls for the listener.',
);

export const PLAIN_ON_TLS_PORT = createUnsupported(
  'This port requires TLS, but the sender uses plaintext. Give the sender an https:// endpoint.',
);
