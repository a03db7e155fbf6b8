import { createServer, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import { Server } from 'node:net';
import { isGrpc } from '../otlp/media-type.js';
import type { Accepted } from '../otlp/outcome.js';
import { encodeResponse } from '../otlp/response.js';
import { SIGNAL_NAMES, SIGNALS } from '../otlp/signals.js';
import { encodeStatus, getRetryHintMs, GRPC_CODES, STATUS_TRAILER, toWireMessage } from '../otlp/status.js';
import { InboundRequest, type ReceiverContext } from './inbound-request.js';
import {
  beginResponse,
  closeAfter,
  getEncoding,
  isOpen,
  MessageReader,
  parseDeadline,
  sendStatus,
  toFrame,
} from './grpc-frames.js';
import { createSessionCloser } from './grpc-goaway.js';
import { serveHealth, HEALTH_PATH } from './grpc-health.js';
import type { Listener } from './listen.js';
import { CANCELLED, HTTP_ON_GRPC_PORT, NOT_ONE_MESSAGE, PROFILES, type Refusal, UNKNOWN_METHOD } from './refusals.js';

const SIGNAL_BY_PATH = new Map(SIGNAL_NAMES.map((signal) => [SIGNALS[signal].grpcPath, signal]));
const PROFILES_PATH = '/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export';

/**
 * The flow-control windows let a typical batch arrive in one round trip. Bodies are read immediately, so large windows
 * use no extra memory.
 */
const SETTINGS = { initialWindowSize: 8 * 1024 * 1024, maxFrameSize: 1024 * 1024, maxConcurrentStreams: 1024 };
const CONNECTION_WINDOW_BYTES = 32 * 1024 * 1024;

const ignoreError = (): void => {};

/**
 * Sends `refusal` and discards the rest of the request. Resetting the stream would be cheaper, but on Node 24 the
 * frames that then arrive for the stream terminate the client's whole connection.
 */
function sendRefusal(stream: ServerHttp2Stream, refusal: Refusal, { limits }: ReceiverContext, httpStatus = 200): void {
  sendStatus(stream, GRPC_CODES[refusal.cause], toWireMessage(refusal.message), {
    ':status': httpStatus,
    ...(getRetryHintMs(refusal) !== undefined && { [STATUS_TRAILER]: encodeStatus(refusal, false).toString('base64') }),
  });
  if (!stream.readableEnded) closeAfter(stream.resume(), limits.readTimeoutMs);
}

/** Passes the headers, the message and the close event of an Export call to `inbound`. */
function receiveRequest(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, inbound: InboundRequest): void {
  if (!inbound.acceptHeaders(headers, getEncoding(headers))) return;
  const deadline = parseDeadline(headers['grpc-timeout']);
  const message = new MessageReader();
  stream.on('data', (chunk: Buffer) => {
    const bytes = message.read(chunk);
    if (message.isOverlong) inbound.refuse(NOT_ONE_MESSAGE);
    else if (bytes) inbound.receive(bytes, message.declaredLength);
  });
  stream.on('end', () => {
    if (message.isComplete) inbound.complete({ compressed: message.compressed, deadline });
    else inbound.refuse(stream.aborted ? CANCELLED : NOT_ONE_MESSAGE);
  });
  stream.on('close', () => inbound.close());
}

/** Creates the OTLP/gRPC server. A connection for which `isExpired` returns true is closed gracefully. */
export function createGrpcReceiver(context: ReceiverContext, isExpired: (connection: object) => boolean): Listener {
  const { limits, clock } = context;
  // Disable Node's session memory limit, which resets streams without a reason. `context.budget` limits memory instead.
  const server = createServer({ settings: SETTINGS, maxSessionMemory: Number.MAX_SAFE_INTEGER });
  const closersBySession = new Map<object, () => void>();

  /** Routes `stream` to the Export or health handler by its path, or refuses it. */
  function handleStream(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, peer: string | undefined): void {
    const path = headers[':path'] ?? '';
    const signal = SIGNAL_BY_PATH.get(path);
    if (isGrpc(headers) && signal) {
      const session = stream.session!;
      const expired = isExpired(session);
      /** Sends `outcome` if the stream is still open. If the connection has expired, also closes the session. */
      const respond = (outcome: Accepted | Refusal): void => {
        // Send GOAWAY first, so that the client receives it before it starts another request on this connection.
        if (expired) closersBySession.get(session)?.();
        if (!isOpen(stream)) return;
        if (outcome.ok) beginResponse(stream).end(toFrame(encodeResponse(signal, outcome, false)));
        else sendRefusal(stream, outcome, context);
      };
      return receiveRequest(stream, headers, new InboundRequest(context, { signal, peer, respond }));
    }
    if (isGrpc(headers) && HEALTH_PATH.test(path)) return serveHealth(stream, headers, context);
    const refusal = !isGrpc(headers) ? HTTP_ON_GRPC_PORT : path === PROFILES_PATH ? PROFILES : UNKNOWN_METHOD;
    context.report('unknown', refusal, { peer, path });
    sendRefusal(stream, refusal, context, isGrpc(headers) ? 200 : 415);
  }

  server.on('session', (session) => {
    const peer = session.socket.remoteAddress;
    let openStreams = 0;
    const closeSession = createSessionCloser(session, clock);
    const startIdleTimer = (): (() => void) => clock.after(limits.idleTimeoutMs, closeSession);
    let cancelIdleTimer = startIdleTimer();
    /** Decrements `openStreams` and starts the idle timer when none remain. */
    const onStreamClose = (): void => {
      if (--openStreams === 0 && !session.destroyed) cancelIdleTimer = startIdleTimer();
    };
    closersBySession.set(session, closeSession);
    session.setLocalWindowSize(CONNECTION_WINDOW_BYTES);
    session.on('stream', (stream, headers) => {
      if (openStreams++ === 0) cancelIdleTimer();
      if (isOpen(stream.on('error', ignoreError).on('close', onStreamClose))) handleStream(stream, headers, peer);
    });
    session.on('close', () => {
      cancelIdleTimer();
      closersBySession.delete(session);
    });
  });

  return {
    server,
    close(onClosed) {
      // On Node 24, `server.close` would send the final GOAWAY to every session immediately.
      Server.prototype.close.call(server, onClosed);
      for (const closeSession of closersBySession.values()) closeSession();
    },
  };
}
