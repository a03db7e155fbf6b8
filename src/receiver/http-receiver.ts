import { createServer, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { EMPTY_BYTES } from '../json/edits.js';
import { getMediaType, JSON_TYPE, PROTOBUF_TYPE } from '../otlp/media-type.js';
import type { Accepted } from '../otlp/outcome.js';
import { encodeResponse } from '../otlp/response.js';
import { type Signal, SIGNAL_NAMES, SIGNALS } from '../otlp/signals.js';
import { encodeStatus, getRetryHintMs, HTTP_STATUSES } from '../otlp/status.js';
import { InboundRequest, type ReceiverContext } from './inbound-request.js';
import type { Listener } from './listen.js';
import { CANCELLED, createUnsupported, PROFILES, type Refusal } from './refusals.js';

const SIGNAL_BY_PATH = new Map(SIGNAL_NAMES.map((signal) => [SIGNALS[signal].httpPath, signal]));
const PROFILES_PATH = '/v1development/profiles';

const WRONG_PATH = createUnsupported(`Unknown path. POST to one of ${[...SIGNAL_BY_PATH.keys()].join(', ')}.`);
const WRONG_METHOD: Refusal = { ...createUnsupported('The HTTP method must be POST.'), httpStatus: 405 };
const WRONG_TYPE: Refusal = {
  ...createUnsupported(`Unsupported content type. Send ${PROTOBUF_TYPE} or ${JSON_TYPE}.`),
  httpStatus: 415,
};

/** Writes the response immediately, and ends it once the request has been read completely. */
function writeResponse(response: ServerResponse, status: number, type: string, body: Buffer): void {
  const request = response.req;
  response.writeHead(status, { 'content-type': type, 'content-length': body.length });
  if (request.complete) return void response.end(body);
  // `end` may close the socket, and a client that is still writing would then never read the refusal.
  response.write(body);
  request.resume().once('end', () => response.end());
}

/** Sends `outcome` as an OTLP/HTTP response, with the matching status and headers. */
function sendOutcome(response: ServerResponse, signal: Signal | undefined, outcome: Accepted | Refusal): void {
  // Respond in JSON to any request that is not protobuf, so that a user of a browser or curl can read the response.
  const json = getMediaType(response.req.headers) !== PROTOBUF_TYPE;
  const type = json ? JSON_TYPE : PROTOBUF_TYPE;
  if (outcome.ok) return writeResponse(response, 200, type, encodeResponse(signal!, outcome, json));
  const retryAfterMs = getRetryHintMs(outcome);
  if (retryAfterMs !== undefined) response.setHeader('retry-after', Math.ceil(retryAfterMs / 1000));
  if (outcome.cause === 'unauthenticated') response.setHeader('www-authenticate', 'Bearer');
  if (outcome === WRONG_METHOD) response.setHeader('allow', 'POST');
  writeResponse(response, outcome.httpStatus ?? HTTP_STATUSES[outcome.cause], type, encodeStatus(outcome, json));
}

/** Checks the content type, then passes the headers, the body and the close event of the request to `inbound`. */
function receiveRequest(response: ServerResponse, inbound: InboundRequest): void {
  const request = response.req;
  const { headers } = request;
  const type = getMediaType(headers);
  const encoding = headers['content-encoding']?.toLowerCase() || 'identity';
  if (type !== PROTOBUF_TYPE && type !== JSON_TYPE) return void inbound.refuse(WRONG_TYPE);
  if (!inbound.acceptHeaders(headers, encoding)) return;

  const declaredLength = Number(headers['content-length'] ?? 0);
  inbound.receive(EMPTY_BYTES, declaredLength);
  request.on('data', (chunk: Buffer) => inbound.receive(chunk, declaredLength));
  request.on('end', () => inbound.complete({ compressed: encoding !== 'identity', json: type === JSON_TYPE }));
  request.on('close', () => inbound.refuse(CANCELLED));
  response.on('close', () => inbound.close());
}

/** Creates the OTLP/HTTP server. A connection for which `isExpired` returns true is closed after the response. */
export function createHttpReceiver(context: ReceiverContext, isExpired: (connection: Socket) => boolean): Listener {
  const { readTimeoutMs, idleTimeoutMs } = context.limits;
  const server = createServer({
    keepAliveTimeout: idleTimeoutMs,
    headersTimeout: readTimeoutMs,
    // Longer than the timeout in `InboundRequest`, which sends a response. This timeout disconnects a client that
    // continues to write.
    requestTimeout: readTimeoutMs * 2 + 1000,
    connectionsCheckingInterval: Math.min(readTimeoutMs, 5000),
  });

  server.on('request', (request, response) => {
    const path = request.url!.split('?', 1)[0]!;
    const signal = SIGNAL_BY_PATH.get(path);
    const peer = request.socket.remoteAddress;
    const expired = isExpired(request.socket);
    /** Sends `outcome`, with `connection: close` if the connection has expired or the server is closing. */
    const respond = (outcome: Accepted | Refusal): void => {
      if (expired || !server.listening) response.setHeader('connection', 'close');
      sendOutcome(response, signal, outcome);
    };
    const { method } = request;
    if (signal && method === 'POST')
      return receiveRequest(response, new InboundRequest(context, { signal, peer, respond }));
    const refusal = signal ? WRONG_METHOD : path === PROFILES_PATH ? PROFILES : WRONG_PATH;
    context.report(signal ?? 'unknown', refusal, { peer, path, method });
    respond(refusal);
  });

  return { server, close: (onClosed) => server.close(onClosed) };
}
