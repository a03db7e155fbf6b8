// A mock OTLP server on loopback for all three protocols. It records requests and returns scripted responses.
import * as grpc from '@grpc/grpc-js';
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import tls from 'node:tls';
import { gunzipSync } from 'node:zlib';
import type { Protocol, RemoteDestination, TlsMaterial } from '../../src/config/settings.js';
import { type Signal, SIGNAL_NAMES, SIGNALS } from '../../src/otlp/signals.js';
import { encodeMessage, fromJson, REJECTED_FIELD, toJson } from './encodings.js';
import { createRotating } from './rotating.js';

export interface ReceivedRequest {
  signal: Signal;
  /** Uncompressed OTLP protobuf, for every protocol. */
  body: Buffer;
  headers: Record<string, any>;
}

const FAILURES = {
  invalid: { grpc: 3, http: 400 },
  unauthenticated: { grpc: 16, http: 401 },
  forbidden: { grpc: 7, http: 403 },
  unsupported: { grpc: 12, http: 404 },
  too_large: { grpc: 8, http: 413, message: 'received message larger than max' },
  throttled: { grpc: 8, http: 429, retryAfterMs: 1000 },
  internal: { grpc: 13, http: 500 },
  unavailable: { grpc: 14, http: 503 },
};

/**
 * `undefined` means success, 'hang' sends no response, and 'reset' resets every connection. `fail` selects a failure in
 * any protocol; `code` is a raw gRPC code or HTTP status.
 */
export type MockResponse =
  | void
  | 'hang'
  | 'reset'
  | { fail?: keyof typeof FAILURES; code?: number; message?: string; retryAfterMs?: number; rejected?: number };

interface DownstreamOptions {
  respond?: (request: ReceivedRequest) => MockResponse | Promise<MockResponse>;
  /** With `ca`, clients must present a certificate. */
  tls?: TlsMaterial;
  host?: string;
  port?: number;
  /** A larger request is rejected with the same status as a default Collector returns. Unlimited by default. */
  maxBytes?: number;
  /** If false, `requests` and `accepted` remain empty, which saves memory in long runs. */
  record?: boolean;
}

export type Downstream = Awaited<ReturnType<typeof startDownstream>>;

export async function startDownstream(protocol: Protocol = 'grpc', options: DownstreamOptions = {}) {
  const { host = '127.0.0.1', maxBytes = Infinity, record = true } = options;
  const sockets = new Set<net.Socket>();
  const dropConnections = () => sockets.forEach((socket) => socket.resetAndDestroy());

  /** Records `request` and resolves to the response to send, in which an undefined `code` means success. */
  async function handleRequest(request: ReceivedRequest) {
    if (record) downstream.requests.push(request);
    const response = await downstream.respond(request);
    if (response === 'reset') dropConnections();
    if (typeof response === 'string') return new Promise<never>(() => {});
    const failure: any = response?.fail && FAILURES[response.fail];
    const reply = { message: '', ...failure, code: failure?.[protocol === 'grpc' ? 'grpc' : 'http'], ...response };
    if (reply.code === undefined && record) downstream.accepted.push(request);
    return reply;
  }

  const serve =
    protocol === 'grpc' ? createGrpcServer(handleRequest, maxBytes) : createHttpServer(handleRequest, maxBytes);
  const tlsServer =
    options.tls &&
    tls.createServer(
      { ...options.tls, requestCert: Boolean(options.tls.ca), ALPNProtocols: ['h2', 'http/1.1'] },
      serve,
    );
  const server = net.createServer({ noDelay: true }, (socket) => {
    downstream.connections++;
    sockets.add(socket.on('close', () => sockets.delete(socket)).on('error', () => {}));
    if (tlsServer) tlsServer.emit('connection', socket);
    else serve(socket);
  });
  await once(server.listen(options.port ?? 0, host), 'listening');
  const { port } = server.address() as net.AddressInfo;
  const url = `${tlsServer ? 'https' : 'http'}://${host}:${port}`;

  const downstream = {
    protocol,
    port,
    url,
    /** `requests` contains every request, and `accepted` those that received a success response. */
    requests: [] as ReceivedRequest[],
    accepted: [] as ReceivedRequest[],
    connections: 0,
    /** A test assigns this property to change the responses. */
    respond: options.respond ?? (() => {}),
    dropConnections,
    /** Drops all connections and refuses new ones, until `start` listens on the same port again. */
    async stop() {
      dropConnections();
      await new Promise((resolve) => server.close(resolve));
    },
    async start() {
      await once(server.listen(port, host), 'listening');
    },
    /** Returns the destination settings with which an exporter sends `signal` to this server. */
    destination: (signal: Signal = 'traces', overrides: Partial<RemoteDestination> = {}): RemoteDestination => ({
      kind: 'remote',
      protocol,
      target: protocol === 'grpc' ? `${host}:${port}` : url + SIGNALS[signal].httpPath,
      label: url,
      headers: createRotating({}),
      compression: 'none',
      timeoutMs: 5000,
      ...overrides,
    }),
  };
  return downstream;
}

function encodeResponse(signal: Signal, { rejected, message }) {
  const partialSuccess = { [REJECTED_FIELD[signal]]: rejected, errorMessage: message };
  return encodeMessage(SIGNALS[signal].responseType, rejected || message ? { partialSuccess } : {});
}

/** Returns a function that serves OTLP/gRPC on an accepted socket. */
function createGrpcServer(handleRequest, maxBytes: number) {
  const server = new grpc.Server({ 'grpc.max_receive_message_length': maxBytes === Infinity ? -1 : maxBytes });
  const returnBytes = (bytes) => bytes;
  for (const signal of SIGNAL_NAMES) {
    const handleCall = async (call, callback) => {
      const reply = await handleRequest({ signal, body: call.request, headers: call.metadata.getMap() });
      if (reply.code === undefined) return callback(null, encodeResponse(signal, reply));
      const { code, message, retryAfterMs } = reply;
      const metadata = new grpc.Metadata();
      if (retryAfterMs !== undefined) {
        const retryDelay = { seconds: Math.floor(retryAfterMs / 1000), nanos: (retryAfterMs % 1000) * 1e6 };
        const value = encodeMessage('RetryInfo', { retryDelay });
        const details = [{ typeUrl: 'type.googleapis.com/google.rpc.RetryInfo', value }];
        metadata.set('grpc-status-details-bin', encodeMessage('RpcStatus', { code, message, details }));
      }
      callback({ code, details: message, metadata });
    };
    server.register(SIGNALS[signal].grpcPath, handleCall, returnBytes, returnBytes, 'unary');
  }
  return server.createConnectionInjector(grpc.ServerCredentials.createInsecure()).injectConnection;
}

/** Returns a function that serves OTLP/HTTP on an accepted socket. */
function createHttpServer(handleRequest, maxBytes: number) {
  const server = http.createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    const { headers } = request;
    const signal = SIGNAL_NAMES.find((name) => request.url!.split('?')[0]!.endsWith(SIGNALS[name].httpPath));
    if (!signal) return response.writeHead(404).end('404 page not found');
    const rawBody = await buffer(request).catch(() => undefined);
    if (!rawBody) return;
    const bytes = headers['content-encoding'] === 'gzip' ? gunzipSync(rawBody) : rawBody;
    const isJson = headers['content-type'] === 'application/json';
    const { requestType, responseType } = SIGNALS[signal];
    const reply =
      bytes.length > maxBytes
        ? { code: 400, message: 'http: request body too large' }
        : await handleRequest({ signal, body: isJson ? fromJson(requestType, bytes) : bytes, headers });
    const [type, body] =
      reply.code === undefined
        ? [responseType, encodeResponse(signal, reply)]
        : ['RpcStatus', encodeMessage('RpcStatus', { message: reply.message })];
    if (reply.retryAfterMs !== undefined) response.setHeader('retry-after', Math.ceil(reply.retryAfterMs / 1000));
    response.writeHead(reply.code ?? 200, { 'content-type': headers['content-type'] });
    response.end(isJson ? toJson(type, body) : body);
  });
  return (socket) => void server.emit('connection', socket);
}
