// The standard gRPC health service, for probes and load balancers. Like /readyz, it requires no token.
import type { IncomingHttpHeaders, ServerHttp2Stream } from 'node:http2';
import { WireWriter } from '../otlp/protobuf/wire-writer.js';
import { SIGNAL_NAMES, SIGNALS } from '../otlp/signals.js';
import { GRPC_CODES } from '../otlp/status.js';
import type { Clock } from '../util/clock.js';
import { startPolling } from '../util/poller.js';
import { ENCODINGS, openCompressed } from './compression/decompress.js';
import type { ReceiverContext } from './inbound-request.js';
import { beginResponse, closeAfter, getEncoding, isOpen, MessageReader, sendStatus, toFrame } from './grpc-frames.js';
import { createUnknownEncoding } from './refusals.js';

export const HEALTH_PATH = /^\/grpc\.health\.v1\.Health\/(Check|Watch)$/;

const SERVING = 1;
const NOT_SERVING = 2;
const SERVICE_UNKNOWN = 3;

const GRPC_NOT_FOUND = 5;
const WATCH_INTERVAL_MS = 250;
const MAX_REQUEST_BYTES = 256;

function encodeRequest(service: string): Buffer {
  const writer = new WireWriter();
  writer.writeField(1, Buffer.from(service));
  return writer.finish();
}

/** The requests that name the whole server or one of its services. */
const KNOWN_REQUESTS = [
  Buffer.alloc(0),
  encodeRequest(''),
  ...SIGNAL_NAMES.map((signal) => encodeRequest(SIGNALS[signal].grpcPath.split('/')[1]!)),
];

/** Encodes a HealthCheckResponse with `status` as a gRPC frame. */
const encodeStatus = (status: number): Buffer => toFrame(Buffer.of(0x08, status));

/**
 * Streams the current status and each change. Ends `stream` when its session starts to close, because an open stream
 * would block the close.
 */
function watchStatus(stream: ServerHttp2Stream, getStatus: () => number, clock: Clock): void {
  let lastStatus = getStatus();
  beginResponse(stream, GRPC_CODES.unavailable).write(encodeStatus(lastStatus));
  const stopPolling = startPolling(clock, WATCH_INTERVAL_MS, () => {
    if (!isOpen(stream) || stream.writableEnded) return stopPolling();
    if (getStatus() !== lastStatus) stream.write(encodeStatus((lastStatus = getStatus())));
    if (stream.session?.closed) stream.end();
  });
}

/** Returns `head` followed by `chunk`, truncated to `MAX_REQUEST_BYTES`, which no known request reaches. */
const appendChunk = (head: Buffer, chunk: Buffer): Buffer =>
  Buffer.concat([head, chunk], Math.min(head.length + chunk.length, MAX_REQUEST_BYTES));

/** Returns the decompressed start of `request`, or undefined if `request` is malformed. */
async function decompressRequest(request: Buffer, encoding: string): Promise<Buffer | undefined> {
  let output: Buffer = Buffer.alloc(0);
  try {
    const data = openCompressed(request, encoding);
    await data.decompressChunks((chunk) => (output = appendChunk(output, chunk)).length < MAX_REQUEST_BYTES);
    return output;
  } catch {
    return undefined;
  }
}

/** Serves a Check or Watch call, as selected by the path in `headers`. */
export function serveHealth(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, context: ReceiverContext): void {
  const { isReady, limits, clock } = context;
  const encoding = getEncoding(headers);
  const message = new MessageReader();
  let payload: Buffer = Buffer.alloc(0);
  const timer = closeAfter(stream, limits.readTimeoutMs);

  /** Responds to the complete request. */
  async function sendResponse(): Promise<void> {
    clearTimeout(timer);
    const isSupported = !message.compressed || ENCODINGS.includes(encoding);
    const request = message.compressed && isSupported ? await decompressRequest(payload, encoding) : payload;
    if (!isOpen(stream)) return;
    if (!isSupported) return sendStatus(stream, GRPC_CODES.unsupported, createUnknownEncoding(encoding).message);
    const isKnown = message.isComplete && KNOWN_REQUESTS.some((known) => request?.equals(known));
    const getStatus = (): number => (!isKnown ? SERVICE_UNKNOWN : isReady() ? SERVING : NOT_SERVING);
    if (headers[':path']!.endsWith('Watch')) watchStatus(stream, getStatus, clock);
    else if (isKnown) beginResponse(stream).end(encodeStatus(getStatus()));
    else sendStatus(stream, GRPC_NOT_FOUND, 'Unknown service. Specify an OTLP service or an empty name.');
  }

  stream.on('data', (chunk: Buffer) => {
    const bytes = message.read(chunk);
    if (bytes) payload = appendChunk(payload, bytes);
  });
  stream.on('end', () => void sendResponse());
}
