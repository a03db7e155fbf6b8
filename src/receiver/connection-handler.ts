// Handles each connection before the listener's server does. It terminates TLS and reads the first bytes, so that a
// client that uses the wrong protocol receives an error instead of a timeout.
import { createServer as createHttp2Server } from 'node:http2';
import type { Server, Socket } from 'node:net';
import { createServer as createTlsServer, type TlsOptions } from 'node:tls';
import * as refusals from './refusals.js';
import type { Rotating, TlsMaterial } from '../config/settings.js';
import { isGrpc } from '../otlp/media-type.js';
import { createFailure, GRPC_CODES } from '../otlp/status.js';
import type { ReceiverContext } from './inbound-request.js';
import { isOpen, sendStatus } from './grpc-frames.js';
import type { Refusal } from './refusals.js';

type WireProtocol = 'tls' | 'h2' | 'http/1.1';

const TLS_HANDSHAKE = 0x16;
export const HTTP2_PREFACE = 'PRI';
/** The time that a peer has to read the final response and close its side of the connection. */
const LINGER_MS = 500;

/** Calls `onProtocol` with the protocol that the first three bytes of `socket` indicate, without consuming them. */
function detectProtocol(socket: Socket, onProtocol: (protocol: WireProtocol) => void): void {
  /** Peeks at the first bytes and passes their protocol to `onProtocol`. Destroys a socket that ends too early. */
  const readPreface = (): void => {
    const start = socket.read(HTTP2_PREFACE.length) as Buffer | null;
    if (!start && !socket.readableEnded) return;
    socket.off('readable', readPreface).off('end', readPreface);
    if (start?.length !== HTTP2_PREFACE.length) return void socket.destroy();
    socket.unshift(start);
    const protocol = start[0] === TLS_HANDSHAKE ? 'tls' : start.toString() === HTTP2_PREFACE ? 'h2' : 'http/1.1';
    // The stream leaves its 'readable' mode only on the next tick.
    process.nextTick(() => socket.destroyed || onProtocol(protocol));
  };
  socket.on('readable', readPreface).on('end', readPreface);
}

/** Sends a non-retryable error in the client's `protocol`. A TLS client is only disconnected. */
function sendRefusal(socket: Socket, protocol: WireProtocol, { message }: Refusal): void {
  if (protocol === 'tls') return void socket.resume().end();
  if (protocol === 'http/1.1') {
    const headers = `content-type: text/plain\r\ncontent-length: ${message.length}\r\nconnection: close`;
    return void socket.resume().end(`HTTP/1.1 400 Bad Request\r\n${headers}\r\n\r\n${message}`);
  }
  const server = createHttp2Server().on('stream', (stream, headers) => {
    if (!isOpen(stream.on('error', () => {}).resume())) return;
    sendStatus(stream, GRPC_CODES.unsupported, message, { ':status': isGrpc(headers) ? 200 : 505 });
    stream.session?.close();
  });
  server.emit('connection', socket);
}

/** Creates a TLS server whose certificates are replaced whenever `tls` changes. */
function createRotatingTlsServer(tls: Rotating<TlsMaterial>, options: TlsOptions): ReturnType<typeof createTlsServer> {
  const requestCert = !!tls.current.ca;
  // `installConnectionHandler` verifies client certificates, because Node drops an untrusted client without a reason.
  const server = createTlsServer({ ...tls.current, ...options, requestCert, rejectUnauthorized: false });
  tls.onChange((material) => server.setSecureContext(material));
  return server;
}

export interface ConnectionHandler {
  /** Destroys the connections whose protocol is not yet detected. */
  destroyPending(): void;
  destroyAll(): void;
}

/**
 * Intercepts the connections of `server`. Those that use the `expected` protocol, over TLS if `tls` is set, are passed
 * to `server`, and all others are refused.
 */
export function installConnectionHandler(
  server: Server,
  expected: 'h2' | 'http/1.1',
  tls: Rotating<TlsMaterial> | undefined,
  context: ReceiverContext,
): ConnectionHandler {
  const connectionListeners = server.listeners('connection') as ((socket: Socket) => void)[];
  const { readTimeoutMs, idleTimeoutMs } = context.limits;
  const sockets = new Set<Socket>();
  const pendingSockets = new Set<Socket>();
  const wrongPort = expected === 'h2' ? refusals.HTTP_ON_GRPC_PORT : refusals.GRPC_ON_HTTP_PORT;

  /** Reports and sends `refusal`, and destroys `socket` after `readTimeoutMs`. */
  function refuseConnection(socket: Socket, protocol: WireProtocol, refusal: Refusal): void {
    context.report('unknown', refusal, { peer: socket.remoteAddress });
    setTimeout(() => socket.destroy(), readTimeoutMs).unref();
    sendRefusal(socket, protocol, refusal);
  }

  /**
   * Tracks `socket` until it closes, and detects its protocol. Destroys it if that takes longer than the idle timeout.
   */
  function acceptConnection(socket: Socket, onProtocol: (protocol: WireProtocol) => void): void {
    const timer = setTimeout(() => socket.destroy(), server.listening ? idleTimeoutMs : 0).unref();
    /** Cancels `timer` and removes `socket` from `pendingSockets`. */
    const stopWaiting = (): void => {
      clearTimeout(timer);
      pendingSockets.delete(socket);
    };
    sockets.add(socket);
    pendingSockets.add(socket);
    socket.on('error', () => {});
    socket.on('finish', () => setTimeout(() => socket.destroy(), LINGER_MS).unref());
    socket.on('close', () => {
      stopWaiting();
      sockets.delete(socket);
    });
    detectProtocol(socket, (protocol) => {
      stopWaiting();
      onProtocol(protocol);
    });
  }

  /** Passes `socket` to the server if `protocol` is the expected one, and otherwise refuses it. */
  function routeConnection(socket: Socket, protocol: WireProtocol): void {
    if (protocol !== expected)
      return refuseConnection(socket, protocol, protocol === 'tls' ? refusals.TLS_ON_PLAIN_PORT : wrongPort);
    for (const listener of connectionListeners) listener.call(server, socket);
  }

  /** Reports a failed TLS handshake and destroys `socket`. */
  function reportHandshake(socket: Socket, detail: string): void {
    const message = `A client's TLS handshake failed (${detail}). Check the certificates on both sides.`;
    context.report('unknown', createFailure('unauthenticated', message), { peer: socket.remoteAddress });
    socket.destroy();
  }

  const ALPNProtocols = [expected, expected === 'h2' ? 'http/1.1' : 'h2'];
  const tlsServer = tls && createRotatingTlsServer(tls, { ALPNProtocols, handshakeTimeout: readTimeoutMs });
  tlsServer?.on('tlsClientError', (error: NodeJS.ErrnoException, socket) =>
    reportHandshake(socket, error.code ?? error.name),
  );
  tlsServer?.on('secureConnection', (socket) => {
    if (!tls?.current.ca || socket.authorized)
      return acceptConnection(socket, (protocol) => routeConnection(socket, protocol));
    const presented = socket.getPeerX509Certificate();
    reportHandshake(socket, `client certificate: ${presented ? String(socket.authorizationError) : 'none was sent'}`);
  });

  server.removeAllListeners('connection').on('connection', (socket) =>
    acceptConnection(socket, (protocol) => {
      if (!tlsServer) routeConnection(socket, protocol);
      else if (protocol === 'tls') tlsServer.emit('connection', socket);
      else refuseConnection(socket, protocol, refusals.PLAIN_ON_TLS_PORT);
    }),
  );
  const createDestroyer = (targets: Set<Socket>) => () => targets.forEach((socket) => socket.destroy());
  return { destroyPending: createDestroyer(pendingSockets), destroyAll: createDestroyer(sockets) };
}
