// An OTLP client for all three protocols. The client never retries, so a test observes every response.
import * as grpc from '@grpc/grpc-js';
import http from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';
import { gzipSync } from 'node:zlib';
import type { Address, Protocol, TlsMaterial } from '../../src/config/settings.js';
import { type Signal, SIGNALS } from '../../src/otlp/signals.js';
import { decodeMessage, fromJson, REJECTED_FIELD, toJson } from './encodings.js';

export { PROTOCOLS } from './encodings.js';

interface Reply {
  ok: boolean;
  /** The gRPC code or HTTP status; -1 if an HTTP request received no response. */
  code: number;
  /** Whether the OTLP specification permits a retry. */
  retryable: boolean;
  retryAfterMs?: number;
  rejected: number;
  message: string;
}

interface SendOptions {
  headers?: Record<string, string>;
  timeoutMs?: number;
  /** If true, `body` is already in the protocol's encoding and is not converted. */
  raw?: boolean;
}

interface ClientOptions extends SendOptions {
  gzip?: boolean;
  tls?: TlsMaterial;
  channelOptions?: grpc.ChannelOptions;
}

export interface Client {
  /** Sends `body`, which is OTLP protobuf for every protocol. The promise never rejects; see `Reply.ok`. */
  send(signal: Signal, body: Buffer, options?: SendOptions): Promise<Reply>;
  close(): void;
}

export function createClient(protocol: Protocol, address: Address | string, options: ClientOptions = {}): Client {
  const target = typeof address === 'string' ? address : `${address.host}:${address.port}`;
  return protocol === 'grpc'
    ? createGrpcClient(target, options)
    : createHttpClient(target, protocol === 'http/json', options);
}

/** Sends one request on a new connection, then closes the connection. */
export async function sendOnce(
  protocol: Protocol,
  address: Address | string,
  signal: Signal,
  body: Buffer,
  options: ClientOptions = {},
) {
  const client = createClient(protocol, address, options);
  return client.send(signal, body).finally(() => client.close());
}

function decodeSuccess(signal: Signal, code: number, response: Buffer): Reply {
  const partial = decodeMessage(SIGNALS[signal].responseType, response).partialSuccess ?? {};
  const rejected = Number(partial[REJECTED_FIELD[signal]] ?? 0);
  return { ok: true, code, retryable: false, rejected, message: partial.errorMessage ?? '' };
}

function decodeGrpcFailure({ code, details, metadata }: grpc.ServiceError): Reply {
  const [status] = metadata.get('grpc-status-details-bin') as Buffer[];
  const info = status && decodeMessage('RpcStatus', status).details?.find((any) => /\.RetryInfo$/.test(any.typeUrl));
  const delay = info && decodeMessage('RetryInfo', Buffer.from(info.value, 'base64')).retryDelay;
  const retryAfterMs = delay && Number(delay.seconds ?? 0) * 1000 + (delay.nanos ?? 0) / 1e6;
  const retryable = [1, 4, 10, 11, 14, 15].includes(code) || (code === 8 && Boolean(info));
  return { ok: false, code, retryable, retryAfterMs, rejected: 0, message: details };
}

function createGrpcClient(target: string, defaults: ClientOptions): Client {
  const credentials = defaults.tls
    ? grpc.credentials.createFromSecureContext(createSecureContext(defaults.tls))
    : grpc.credentials.createInsecure();
  const client = new grpc.Client(target, credentials, {
    'grpc.use_local_subchannel_pool': 1,
    'grpc.enable_http_proxy': 0,
    'grpc.enable_retries': 0,
    'grpc.initial_reconnect_backoff_ms': 50,
    'grpc.max_reconnect_backoff_ms': 200,
    'grpc.default_compression_algorithm': grpc.compressionAlgorithms[defaults.gzip ? 'gzip' : 'identity'],
    ...defaults.channelOptions,
  });
  const returnBytes = (bytes: Buffer) => bytes;
  return {
    send(signal, body, options) {
      const { headers = {}, timeoutMs = 60_000 } = { ...defaults, ...options };
      const metadata = grpc.Metadata.fromHttp2Headers(headers);
      const deadline = Date.now() + timeoutMs;
      return new Promise((resolve) =>
        client.makeUnaryRequest(
          SIGNALS[signal].grpcPath,
          returnBytes,
          returnBytes,
          body,
          metadata,
          { deadline },
          (error, response) => resolve(error ? decodeGrpcFailure(error) : decodeSuccess(signal, 0, response!)),
        ),
      );
    },
    close: () => client.close(),
  };
}

function createHttpClient(target: string, isJson: boolean, defaults: ClientOptions): Client {
  const transport = defaults.tls ? https : http;
  const agent = new transport.Agent({ keepAlive: true, ...defaults.tls });
  const contentType = isJson ? 'application/json' : 'application/x-protobuf';
  return {
    async send(signal, body, options) {
      const { headers, timeoutMs = 60_000, raw } = { ...defaults, ...options };
      const { httpPath, requestType, responseType } = SIGNALS[signal];
      const payload = isJson && !raw ? toJson(requestType, body) : body;
      let response: http.IncomingMessage, responseBody: Buffer;
      try {
        response = await new Promise((resolve, reject) =>
          transport
            .request(`${defaults.tls ? 'https' : 'http'}://${target}${httpPath}`, {
              method: 'POST',
              agent,
              signal: AbortSignal.timeout(timeoutMs),
              headers: {
                'content-type': contentType,
                ...(defaults.gzip && { 'content-encoding': 'gzip' }),
                ...headers,
              },
            })
            .on('response', resolve)
            .on('error', reject)
            .end(defaults.gzip ? gzipSync(payload) : payload),
        );
        responseBody = await buffer(response);
      } catch (error) {
        return { ok: false, code: -1, retryable: true, rejected: 0, message: String(error) };
      }
      const code = response.statusCode!;
      if (code === 200)
        return decodeSuccess(signal, code, isJson ? fromJson(responseType, responseBody) : responseBody);
      const status =
        response.headers['content-type'] !== contentType
          ? { message: responseBody.toString() }
          : decodeMessage('RpcStatus', isJson ? fromJson('RpcStatus', responseBody) : responseBody);
      const retryAfter = response.headers['retry-after'];
      return {
        ok: false,
        code,
        retryable: [429, 502, 503, 504].includes(code),
        retryAfterMs: retryAfter ? Number(retryAfter) * 1000 : undefined,
        rejected: 0,
        message: status.message ?? '',
      };
    },
    close: () => agent.destroy(),
  };
}
