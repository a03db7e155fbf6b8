// gRPC framing on an HTTP/2 stream, for calls with a single request message.
import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerHttp2Stream } from 'node:http2';
import { ENCODINGS } from './compression/decompress.js';

/** Each message is preceded by a one-byte compression flag and a four-byte length. */
const PREFIX_BYTES = 5;
const TIMEOUT_UNITS_MS: Record<string, number> = { H: 3_600_000, M: 60_000, S: 1000, m: 1, u: 1e-3, n: 1e-6 };
const RESPONSE_HEADERS = {
  ':status': 200,
  'content-type': 'application/grpc',
  'grpc-accept-encoding': ENCODINGS.join(','),
};

/** Returns the encoding of the request's compressed messages. */
export const getEncoding = (headers: IncomingHttpHeaders): string => String(headers['grpc-encoding'] ?? 'identity');

/** Separates the first message of a stream into its prefix and payload, regardless of chunk boundaries. */
export class MessageReader {
  compressed = false;
  declaredLength = 0;
  /** The number of bytes received after the prefix. It is negative while the prefix is incomplete. */
  private receivedBytes = -PREFIX_BYTES;

  get isComplete(): boolean {
    return this.receivedBytes === this.declaredLength;
  }

  /** Whether more bytes were received than the frame declared. */
  get isOverlong(): boolean {
    return this.receivedBytes > this.declaredLength;
  }

  /** Returns the part of `chunk` that follows the prefix, or undefined while the prefix is incomplete. */
  read(chunk: Buffer): Buffer | undefined {
    let at = 0;
    for (; this.receivedBytes < 0; at++, this.receivedBytes++) {
      if (at === chunk.length) return undefined;
      if (this.receivedBytes === -PREFIX_BYTES) this.compressed = chunk[at] !== 0;
      else this.declaredLength = this.declaredLength * 256 + chunk[at]!;
    }
    this.receivedBytes += chunk.length - at;
    return at === 0 ? chunk : chunk.subarray(at);
  }
}

/**
 * Converts a `grpc-timeout` header to a deadline in epoch milliseconds. Returns undefined if it is absent or invalid.
 */
export function parseDeadline(timeout: unknown): number | undefined {
  const [, amount, unit] = /^(\d{1,8})([HMSmun])$/.exec(String(timeout)) ?? [];
  return unit === undefined ? undefined : Date.now() + Number(amount) * TIMEOUT_UNITS_MS[unit]!;
}

/** Returns `message` preceded by the prefix of an uncompressed gRPC message. */
export function toFrame(message: Buffer): Buffer {
  const frame = Buffer.allocUnsafe(PREFIX_BYTES + message.length);
  frame[0] = 0;
  frame.writeUInt32BE(message.length, 1);
  frame.set(message, PREFIX_BYTES);
  return frame;
}

/** Sends the response headers. The status `code` is sent in the trailers when the caller ends `stream`. */
export function beginResponse(stream: ServerHttp2Stream, code = 0): ServerHttp2Stream {
  stream.respond(RESPONSE_HEADERS, { waitForTrailers: true });
  return stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': code }));
}

/** Sends a trailers-only response. `text` must not contain unpaired surrogates. */
export function sendStatus(stream: ServerHttp2Stream, code: number, text: string, headers?: OutgoingHttpHeaders): void {
  const status = { 'grpc-status': code, 'grpc-message': encodeURI(text) };
  stream.respond({ ...RESPONSE_HEADERS, ...status, ...headers }, { endStream: true });
}

/** Returns false once the client has reset `stream` or its connection has closed. */
export const isOpen = (stream: ServerHttp2Stream): boolean => !stream.closed && !stream.destroyed;

/** Closes `stream` if it is still open after `delayMs`. */
export function closeAfter(stream: ServerHttp2Stream, delayMs: number): NodeJS.Timeout {
  const timer = setTimeout(() => stream.close(), delayMs).unref();
  stream.on('close', () => clearTimeout(timer));
  return timer;
}
