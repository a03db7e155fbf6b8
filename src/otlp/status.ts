// Maps failures to and from gRPC codes and HTTP statuses, and google.rpc.Status, which contains their details.
import { jsonToProtobuf } from './json/from-json.js';
import { type Failure, FAILURE_CAUSES, type FailureCause } from './outcome.js';
import { getMessageType } from './protobuf/schema.js';

export const STATUS_TRAILER = 'grpc-status-details-bin';

const RETRY_INFO = 'type.googleapis.com/google.rpc.RetryInfo';
/** A message is percent-encoded and repeated in the details, and must fit the 8 KiB trailer limit of many clients. */
const MAX_MESSAGE_BYTES = 1024;

export const GRPC_CODES: Record<FailureCause, number> = {
  invalid: 3,
  forbidden: 7,
  too_large: 8,
  unsupported: 12,
  internal: 13,
  unavailable: 14,
  unauthenticated: 16,
};

/** Overload maps to 503, because some SDKs do not retry 429. */
export const HTTP_STATUSES: Record<FailureCause, number> = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  unsupported: 404,
  too_large: 413,
  internal: 500,
  unavailable: 503,
};

const RETRYABLE_CODES = [1, 4, 8, 10, 11, 14, 15];

/** Statuses that are not in `HTTP_STATUSES`. A redirect or 5xx status that is in neither table is `unavailable`. */
const OTHER_STATUSES: Record<number, FailureCause> = {
  405: 'unsupported',
  407: 'unavailable',
  408: 'unavailable',
  415: 'unsupported',
  422: 'invalid',
  429: 'unavailable',
};

/**
 * The error messages about a request's size. They apply under any status, because back ends and the proxies in front of
 * them disagree on it. A message must refer to the whole request: if one record is too large, the downstream may have
 * accepted the others.
 */
const SIZE_ERRORS = [
  // grpc-go (which Loki relays as 500 or 503), grpc-js, tonic, the Collector and toolsieve.
  /\b(message|request|body|payload|batch)( length| is| after decompression| that decompresses to a size)? (too (large|big)|larger than)/i,
  // Tempo and grpc-java.
  /\b(message|request|body|payload|batch) (size( \(\d+ bytes\))? exceeds|exceeds (the )?maximum( \w+)? size)/i,
  // Mimir, for a request with more items than its rate limiter can ever admit at once.
  /exceeded the ingestion burst size limit/,
];
/** Matches the 400 responses with which Go, nginx and toolsieve report a wrong endpoint scheme or port. */
const ENDPOINT_ERROR = /HTTP request (was sent )?to (an )?HTTPS|This port requires TLS|This is the OTLP\/gRPC port/;

export const createFailure = (cause: FailureCause, message: string): Failure => ({ ok: false, cause, message });

/**
 * Returns the downstream's retry delay for a retryable failure. The sidecar never adds a delay of its own, which would
 * replace the client's backoff and shorten its retry period.
 */
export const getRetryHintMs = ({ cause, retryAfterMs }: Failure): number | undefined =>
  cause === 'unavailable' ? retryAfterMs : undefined;

/** Truncates `message` to `MAX_MESSAGE_BYTES` and replaces unpaired surrogates, on which grpc-js throws. */
export const toWireMessage = (message: string): string =>
  Buffer.from(message.slice(0, MAX_MESSAGE_BYTES)).toString('utf8', 0, MAX_MESSAGE_BYTES);

const findCause = (table: Record<FailureCause, number>, code: number): FailureCause | undefined =>
  FAILURE_CAUSES.find((cause) => table[cause] === code);

const isSizeError = (message: string): boolean => SIZE_ERRORS.some((pattern) => pattern.test(message));

/** Returns the failure cause for a downstream's gRPC status `code` and error `message`. */
export function classifyGrpcCode(code: number, message: string): FailureCause {
  if (isSizeError(message)) return 'too_large';
  return RETRYABLE_CODES.includes(code) ? 'unavailable' : (findCause(GRPC_CODES, code) ?? 'internal');
}

/** Returns the failure cause for a downstream's HTTP `status` and error `message`. */
export function classifyHttpStatus(status: number, message: string): FailureCause {
  if (isSizeError(message)) return 'too_large';
  if (ENDPOINT_ERROR.test(message)) return 'unsupported';
  const fallback = status < 400 || status > 500 ? 'unavailable' : 'internal';
  return findCause(HTTP_STATUSES, status) ?? OTHER_STATUSES[status] ?? fallback;
}

function encodeMessage(typeName: string, message: object): Buffer {
  return Buffer.from(getMessageType(typeName).encode(message).finish());
}

/** Encodes `failure` as a google.rpc.Status. Only the protobuf encoding includes the retry delay. */
export function encodeStatus(failure: Failure, json: boolean): Buffer {
  const status = { code: GRPC_CODES[failure.cause], message: toWireMessage(failure.message) };
  if (json) return Buffer.from(JSON.stringify(status));
  const hintMs = getRetryHintMs(failure);
  if (hintMs === undefined) return encodeMessage('RpcStatus', status);
  const ms = Math.ceil(hintMs);
  const retryDelay = { seconds: Math.floor(ms / 1000), nanos: (ms % 1000) * 1e6 };
  const value = encodeMessage('RetryInfo', { retryDelay });
  return encodeMessage('RpcStatus', { ...status, details: [{ typeUrl: RETRY_INFO, value }] });
}

interface RpcStatus {
  message: string;
  details: { typeUrl: string; value: Uint8Array }[];
}

/** Decodes a google.rpc.Status. Returns an empty object if `bytes` is not one, such as a proxy's error page. */
export function decodeStatus(bytes: Buffer, json: boolean): { message?: string; retryAfterMs?: number } {
  try {
    const encoded = json ? jsonToProtobuf('RpcStatus', bytes) : bytes;
    const { message, details } = getMessageType('RpcStatus').decode(encoded) as unknown as RpcStatus;
    const info = details.find(({ typeUrl }) => typeUrl === RETRY_INFO);
    if (!info) return { message };
    const { retryDelay } = getMessageType('RetryInfo').decode(info.value) as { retryDelay?: Record<string, unknown> };
    const ms = Number(retryDelay?.seconds ?? 0) * 1000 + Number(retryDelay?.nanos ?? 0) / 1e6;
    return { message, retryAfterMs: Math.max(ms, 0) };
  } catch {
    return {};
  }
}
