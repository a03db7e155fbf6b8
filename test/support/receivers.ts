// Runs the receivers in this process, on free ports, with a handler that a test can script.
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import { text } from 'node:stream/consumers';
import { onTestFinished, vi } from 'vitest';
import { ACCEPTED } from '../../src/otlp/outcome.js';
import { SIGNALS } from '../../src/otlp/signals.js';
import { startReceivers } from '../../src/receiver/receivers.js';
import { SYSTEM_CLOCK } from '../../src/util/clock.js';
import { createClient } from './client.js';

export const MiB = 1024 * 1024;

/** Repeats `assertion` until it stops throwing. The timeout only detects a stalled test. */
export const waitForAssertion = (assertion) => vi.waitFor(assertion, { timeout: 60_000, interval: 10 });

const LIMITS = {
  maxRequestBytes: 64 * MiB,
  maxInFlightBytes: 128 * MiB,
  readTimeoutMs: 60_000,
  idleTimeoutMs: 120_000,
};

/** Starts both receivers until the test finishes, and records their batches, refusals and log lines. */
export async function startTestReceivers({
  limits = {},
  settings = {},
  tls = undefined as any,
  handle = undefined as any,
  isReady = () => true,
  clock = SYSTEM_CLOCK,
} = {}) {
  const listener = { address: { host: '127.0.0.1', port: 0 }, tls };
  const recorded = {
    batches: [] as any[],
    refused: [] as string[],
    logs: [] as string[],
    handle: handle ?? (() => ACCEPTED),
  };
  const running = await startReceivers({
    settings: { grpc: listener, http: listener, forwardHeaders: [], maxConnectionAgeMs: 300_000, ...settings },
    limits: { ...LIMITS, ...limits } as any,
    log: { throttled: (_key, message, fields) => recorded.logs.push(`${message} ${JSON.stringify(fields)}`) } as any,
    isReady,
    clock,
    async handle(batch) {
      recorded.batches.push(batch);
      const outcome = await recorded.handle(batch);
      // The receiver reuses the buffer of `batch.body` after this handler returns.
      batch.body = Buffer.from(batch.body);
      return outcome;
    },
    onRefused: (signal, reason) => void recorded.refused.push(`${signal} ${reason}`),
  });
  onTestFinished(() => running.close(0));

  const getPort = (protocol) => running.addresses[protocol === 'grpc' ? 'grpc' : 'http']!.port;
  /** Creates a client for `protocol` that connects to the listener for `listenerProtocol`. */
  function connectClient(protocol, options = {}, listenerProtocol = protocol) {
    const client = createClient(
      protocol,
      `${(options as any).tls ? 'localhost' : '127.0.0.1'}:${getPort(listenerProtocol)}`,
      options,
    );
    onTestFinished(() => client.close());
    return client;
  }
  return Object.assign(recorded, { close: running.close, port: getPort, connectClient });
}

/** Encodes the five-byte prefix of a gRPC message of `length` bytes. */
export function encodeGrpcPrefix(length: number, compressed = false) {
  const prefix = Buffer.from([Number(compressed), 0, 0, 0, 0]);
  prefix.writeUInt32BE(length, 1);
  return prefix;
}

/** Starts a gRPC call to which the test writes raw bytes. `response` resolves to the gRPC code and message. */
export function startRawCall(port: number, headers = {}) {
  const session = http2.connect(`http://127.0.0.1:${port}`, { maxSessionMemory: 1024 }).on('error', () => {});
  onTestFinished(() => session.destroy());
  const stream = session
    .request({ ':method': 'POST', ':path': SIGNALS.traces.grpcPath, 'content-type': 'application/grpc', ...headers })
    .on('error', () => {});
  const response = new Promise<any>((resolve) => {
    const resolveStatus = (fields) =>
      resolve({ code: Number(fields['grpc-status']), message: decodeURI(fields['grpc-message']) });
    stream.on('trailers', resolveStatus).on('response', (fields) => 'grpc-status' in fields && resolveStatus(fields));
  });
  return { session, stream: stream.resume(), response };
}

/** Starts a traces request that declares a body of `length` bytes, without sending the body. */
export function openUpload(protocol, port: number, length: number, encoding?: string) {
  if (protocol === 'grpc') {
    const call = startRawCall(port, { 'grpc-encoding': encoding });
    call.stream.write(encodeGrpcPrefix(length, Boolean(encoding)));
    return call;
  }
  const headers = {
    'content-type': 'application/x-protobuf',
    'content-length': length,
    'content-encoding': encoding ?? '',
  };
  const stream = http.request(`http://127.0.0.1:${port}/v1/traces`, { method: 'POST', headers, agent: false });
  stream.on('error', () => {}).flushHeaders();
  onTestFinished(() => void stream.destroy());
  const response = once(stream, 'response').then(async ([response]) => ({
    code: response.statusCode,
    message: await text(response),
  }));
  response.catch(() => {});
  return { stream, response };
}

/** Returns `grpcCode` if `protocol` is gRPC, and `httpStatus` otherwise. */
export const selectStatusCode = (protocol, grpcCode: number, httpStatus: number) =>
  protocol === 'grpc' ? grpcCode : httpStatus;
