import http, { type Agent, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { promisify } from 'node:util';
import { constants, gzip } from 'node:zlib';
import { createProxyAgent } from '../config/network/proxy.js';
import type { RemoteDestination } from '../config/settings.js';
import { protobufToJson } from '../otlp/json/to-json.js';
import { getMediaType, JSON_TYPE, PROTOBUF_TYPE } from '../otlp/media-type.js';
import type { Outcome } from '../otlp/outcome.js';
import { decodeResponse } from '../otlp/response.js';
import { type Signal, SIGNALS } from '../otlp/signals.js';
import { classifyHttpStatus, createFailure, decodeStatus } from '../otlp/status.js';
import { clampTimerDelay } from '../util/clock.js';
import { type Connection, MAX_RESPONSE_BYTES, type WireRequest } from './transport.js';

/** Shorter than the 60 s after which many load balancers silently drop an idle connection. */
const IDLE_SOCKET_MS = 30_000;

const MAX_REDIRECTS = 5;

const TIMED_OUT = createFailure('unavailable', 'no response before the timeout');
const RESPONSE_TRUNCATED = createFailure('unavailable', 'the connection closed during the response');
const RESPONSE_TOO_LARGE = createFailure('internal', `its response is over ${MAX_RESPONSE_BYTES} bytes`);

/** `stale` means that the server had already closed the reused keep-alive connection. */
type PostResult = (Outcome & { redirectPath?: string }) | 'stale';

const gzipAsync = promisify(gzip);

/** Converts a `Retry-After` header, in seconds or as a date, to a delay in milliseconds. */
function parseRetryAfter(header: string | undefined): number | undefined {
  if (header === undefined) return undefined;
  const ms = /^\d{1,9}(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.max(ms, 0);
}

/** Converts an HTTP response to an Outcome. A redirect, or a 2xx status with a web page, is a failure. */
function classifyResponse(signal: Signal, status: number, headers: IncomingHttpHeaders, body: Buffer): Outcome {
  const type = getMediaType(headers);
  const json = type === JSON_TYPE;
  if (status < 300) {
    // A web application may return 200 for any path. Treating that as success would silently lose every batch.
    if (type !== PROTOBUF_TYPE && /^\s*</.test(body.toString())) {
      return createFailure('unsupported', `HTTP ${status} with a web page, not an OTLP response`);
    }
    return decodeResponse(signal, body, json);
  }
  if (status < 400) {
    const location = headers.location?.replace(/\/\/[^/]*@/, '//').split('?', 1)[0];
    const limit = `${MAX_REDIRECTS} same-origin 307s or 308s`;
    return createFailure('unavailable', `HTTP ${status} to ${location}, which is not followed: the limit is ${limit}`);
  }
  const text = (!type?.startsWith('text/') && decodeStatus(body, json).message) || body.toString();
  const retryAfterMs = parseRetryAfter(headers['retry-after']);
  return { ...createFailure(classifyHttpStatus(status, text), `HTTP ${status}: ${text}`), retryAfterMs };
}

/** Returns the target path of a 307 or 308 within the origin of `from`. Credentials must not follow other redirects. */
function getRedirectPath({ statusCode, headers: { location } }: IncomingMessage, from: string): string | undefined {
  if ((statusCode !== 307 && statusCode !== 308) || !location || !URL.canParse(location, from)) return undefined;
  const { origin, pathname, search } = new URL(location, from);
  return origin === new URL(from).origin ? pathname + search : undefined;
}

/** Creates the connection pool for the destination, which connects through its proxy, if any. */
async function createAgent({ tls, proxy, timeoutMs }: RemoteDestination): Promise<Agent> {
  const pooling = { keepAlive: true, timeout: IDLE_SOCKET_MS };
  if (!proxy) return new (tls ? https : http).Agent(pooling);
  const agent = (await createProxyAgent(proxy, !!tls, pooling)) as Agent & { connectOpts: { timeout: number } };
  // Destroying a request does not close a socket that is waiting for the response to CONNECT, but this timeout does.
  agent.connectOpts.timeout = timeoutMs;
  return agent;
}

/** Opens a keep-alive OTLP/HTTP client for the destination. It follows same-origin 307 and 308 redirects. */
export function openHttp(destination: RemoteDestination): Connection {
  const { target, protocol, compression, tls } = destination;
  const client = tls ? https : http;
  const loadingAgent = createAgent(destination);
  const url = new URL(target);
  const options = { ...urlToHttpOptions(url), method: 'POST' };
  const contentHeaders = {
    'content-type': protocol === 'http/json' ? JSON_TYPE : PROTOBUF_TYPE,
    ...(compression === 'gzip' && { 'content-encoding': 'gzip' }),
  };
  let closed = false;

  /** Sends one POST to `path`. Resolves with `stale` if a reused socket was reset before any response. */
  function postRequest(wireRequest: WireRequest, path: string, agent: Agent): Promise<PostResult> {
    const { signal, body, deadline } = wireRequest;
    const headers = { 'user-agent': 'toolsieve', ...wireRequest.headers, ...contentHeaders };
    return new Promise((resolve) => {
      // The agent pools sockets by certificate, so a rotated certificate takes effect immediately.
      const request = client.request({ ...options, path, agent, ...tls?.current, headers });
      // `deadline` may have passed during compression or a redirect.
      const remainingMs = clampTimerDelay(deadline - Date.now());
      const timer = setTimeout(() => abortRequest(TIMED_OUT), remainingMs);
      /** Resolves the promise with `outcome`, cancels the timeout and destroys the request. */
      function abortRequest(outcome: PostResult): void {
        clearTimeout(timer);
        resolve(outcome);
        request.destroy();
      }

      let responded = false;
      request.on('error', ({ code, message }: NodeJS.ErrnoException) => {
        const stale = request.reusedSocket && !responded && !closed && (code === 'ECONNRESET' || code === 'EPIPE');
        abortRequest(stale ? 'stale' : createFailure('unavailable', message || String(code)));
      });
      // Otherwise the agent would present the proxy's response to CONNECT as the downstream's response.
      request.on('proxyConnect', ({ statusCode }: { statusCode: number }) => {
        if (tls && statusCode !== 200) resolve(createFailure('unavailable', `the proxy returned HTTP ${statusCode}`));
      });
      request.on('response', (response) => {
        responded = true;
        const chunks: Buffer[] = [];
        let size = 0;
        const getResult = (): PostResult => ({
          ...classifyResponse(signal, response.statusCode!, response.headers, Buffer.concat(chunks)),
          redirectPath: getRedirectPath(response, url.origin + path),
        });
        response.on('data', (chunk: Buffer) => {
          chunks.push(chunk);
          if ((size += chunk.length) <= MAX_RESPONSE_BYTES) return;
          abortRequest(response.statusCode! < 300 ? RESPONSE_TOO_LARGE : getResult());
        });
        response.on('error', () => abortRequest(RESPONSE_TRUNCATED));
        response.on('end', () => {
          // The response ended before the request body was fully written, so the remainder is not sent.
          if (!request.writableFinished) return abortRequest(getResult());
          clearTimeout(timer);
          resolve(getResult());
        });
      });
      request.end(body);
    });
  }

  return {
    async send({ body, ...envelope }) {
      if (protocol === 'http/json') body = protobufToJson(SIGNALS[envelope.signal].requestType, body);
      // With this `chunkSize`, the output usually fits in one buffer, so zlib is called once.
      const chunkSize = Math.ceil(body.length / 3) + 1024;
      if (compression === 'gzip') body = await gzipAsync(body, { level: constants.Z_BEST_SPEED, chunkSize });
      const agent = await loadingAgent;
      // The loop terminates: each `stale` result consumes one pooled socket, and a new socket is never stale.
      for (let path = url.pathname + url.search, redirects = 0; ;) {
        const result = await postRequest({ ...envelope, body }, path, agent);
        if (result === 'stale') continue;
        const { redirectPath, ...outcome } = result;
        if (redirectPath === undefined || ++redirects > MAX_REDIRECTS) return outcome;
        path = redirectPath;
      }
    },
    close() {
      closed = true;
      void loadingAgent.then((agent) => agent.destroy());
    },
  };
}
