import type { ServiceError, StatusObject } from '@grpc/grpc-js';
import type { RemoteDestination } from '../config/settings.js';
import { ACCEPTED, type Failure } from '../otlp/outcome.js';
import { decodeResponse } from '../otlp/response.js';
import { SIGNALS } from '../otlp/signals.js';
import { classifyGrpcCode, classifyHttpStatus, decodeStatus, createFailure, STATUS_TRAILER } from '../otlp/status.js';
import { type Channel, createChannel, loadGrpc } from './grpc-client.js';
import { type Connection, MAX_RESPONSE_BYTES, type WireRequest } from './transport.js';

/** A more recent channel is not replaced after a timeout, since it may still be connecting. */
const MIN_CHANNEL_AGE_MS = 2000;

/** Matches the errors of a call on a connection that was closing. Such a call is retried once. */
const CLOSING_CONNECTION =
  /^(Stream refused|Failed to start HTTP\/2 stream|Write error|Call cancelled|Channel closed before)/;
/** The error that grpc-js reports for a success without a response message. */
const NO_MESSAGE = 'No message received';
/** Matches the text that grpc-js adds around the cause of a connection failure. */
const BOILERPLATE = /(round_robin: )?No connection established\. Last error: |\.? Resolution note: *$/g;

interface FailedCall extends StatusObject {
  /** Whether the downstream began a response. */
  responded: boolean;
}

type CallResult = Buffer | FailedCall;

const passBytes = (bytes: Buffer): Buffer => bytes;

/** Makes one Export call. Returns the response, or the status on failure. */
function callExport({ client, openCalls }: Channel, request: WireRequest): Promise<CallResult> {
  const { signal, body, headers, deadline } = request;
  const { Metadata } = loadGrpc();
  const metadata = new Metadata();
  for (const name in headers) metadata.set(name, headers[name]!);
  return new Promise((resolve) => {
    // grpc-js captures a stack trace for each call, which toolsieve never reads.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    try {
      let responded = false;
      const { grpcPath } = SIGNALS[signal];
      const onResponse = (error: ServiceError | null, response?: Buffer): void => {
        openCalls.delete(unary);
        resolve(error ? { ...error, responded } : response!);
      };
      const unary = client.makeUnaryRequest(grpcPath, passBytes, passBytes, body, metadata, { deadline }, onResponse);
      openCalls.add(unary.on('metadata', () => (responded = true)));
    } finally {
      Error.stackTraceLimit = stackTraceLimit;
    }
  });
}

/** Converts a failed gRPC call to a Failure, with the retry delay from its status trailer, if any. */
function classifyFailure({ code, details, metadata, responded }: FailedCall): Failure {
  const message = `${loadGrpc().status[code] ?? code}: ${details.replace(BOILERPLATE, '')}`;
  if (responded && details.endsWith(` vs ${MAX_RESPONSE_BYTES})`)) {
    return createFailure('internal', `its response is not gRPC, or is over ${MAX_RESPONSE_BYTES} bytes`);
  }
  // An HTTP status comes from a proxy, or from a server that does not implement gRPC.
  const httpStatus = Number(/^Received HTTP status code (\d+)$/.exec(details)?.[1]);
  if (httpStatus) return createFailure(classifyHttpStatus(httpStatus, ''), details);
  const [trailer] = metadata.get(STATUS_TRAILER) as Buffer[];
  const retryAfterMs = trailer && decodeStatus(trailer, false).retryAfterMs;
  return { ...createFailure(classifyGrpcCode(code, details), message), retryAfterMs };
}

/** Opens an OTLP/gRPC client. Its channel is replaced after a connection failure, a timeout or a TLS rotation. */
export function openGrpc(destination: RemoteDestination): Connection {
  const { connectivityState, status } = loadGrpc();
  let channel = createChannel(destination);
  /** The replaced channels that still have a call in flight. */
  const drainingChannels = new Set<Channel>();
  let closed = false;

  /** Destroys the sockets of each replaced channel whose last call has ended. */
  function destroyDrainedChannels(): void {
    for (const draining of drainingChannels) {
      if (draining.openCalls.size > 0) continue;
      draining.destroySockets();
      drainingChannels.delete(draining);
    }
  }

  /** Replaces `channel` with a new one. Calls in flight complete on the old channel. */
  function replaceChannel(): void {
    if (closed) return;
    const oldChannel = channel;
    channel = createChannel(destination);
    oldChannel.client.close();
    drainingChannels.add(oldChannel);
    destroyDrainedChannels();
  }
  destination.tls?.onChange(replaceChannel);

  return {
    async send(request) {
      // Between reconnection attempts a channel fails every call, even if the downstream has recovered.
      const state = channel.client.getChannel().getConnectivityState(false);
      if (state === connectivityState.TRANSIENT_FAILURE) replaceChannel();
      const usedChannel = channel;
      let result = await callExport(usedChannel, request);
      if (!Buffer.isBuffer(result) && !closed && CLOSING_CONNECTION.test(result.details))
        result = await callExport(channel, request);
      destroyDrainedChannels();
      if (Buffer.isBuffer(result)) return decodeResponse(request.signal, result, false);
      if (result.details === NO_MESSAGE) return ACCEPTED;
      // grpc-js has no connect timeout and does not detect a dead peer, so it would wait on the socket indefinitely.
      const timedOut = result.code === status.DEADLINE_EXCEEDED && usedChannel === channel;
      if (timedOut && performance.now() - channel.createdAt > MIN_CHANNEL_AGE_MS) replaceChannel();
      return classifyFailure(result);
    },
    close() {
      closed = true;
      channel.client.close();
      for (const closing of [channel, ...drainingChannels]) {
        // An open call would keep the event loop alive until its deadline.
        for (const unary of closing.openCalls) unary.cancel();
        closing.destroySockets();
      }
    },
  };
}
