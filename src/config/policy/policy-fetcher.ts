import { addAbortListener } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { SYSTEM_CLOCK } from '../../util/clock.js';
import { getErrorMessage, UsageError } from '../../util/errors.js';
import { toUrlLabel } from '../network/endpoint.js';
import { createProxyAgent } from '../network/proxy.js';
import type { RemoteDestination } from '../settings.js';

const TIMEOUT_MS = 10_000;
/** Four times the size limit of a Kubernetes ConfigMap. */
const MAX_POLICY_BYTES = 4 << 20;

type FetchOptions = Pick<RemoteDestination, 'headers' | 'tls' | 'proxy'>;
type PolicyFetcher = (stopSignal?: AbortSignal) => Promise<Buffer>;

/** Buffers the body of `response`. Throws if it exceeds MAX_POLICY_BYTES. */
async function readBody(response: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_POLICY_BYTES) throw new Error('the response body is larger than 4 MiB');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/**
 * Returns a function that fetches the current content of `url`. Requests are conditional on the ETag, so that an
 * unchanged policy is not transferred again.
 */
export function createPolicyFetcher(url: URL, { headers, tls, proxy }: FetchOptions): PolicyFetcher {
  let cached: { etag?: string; body: Buffer } | undefined;

  /** Sends a GET with the cached ETag. Returns the new body on 200 or the cached body on 304; otherwise throws. */
  async function fetchPolicy(signal: AbortSignal): Promise<Buffer> {
    const { get } = url.protocol === 'https:' ? await import('node:https') : await import('node:http');
    const merged = { ...headers.current, ...(cached?.etag && { 'if-none-match': cached.etag }) };
    // The agent needs `signal` too, because a request's signal does not abort a tunnel that is still connecting.
    const agent = proxy ? await createProxyAgent(proxy, true, { signal }) : false;
    const options = { ...tls?.current, headers: merged, agent, signal };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get(toUrlLabel(url) + url.search, options, resolve).on('error', reject);
    });
    const status = response.statusCode!;
    if (status === 200) {
      cached = { etag: response.headers.etag, body: await readBody(response) };
      return cached.body;
    }
    response.destroy();
    if (status === 304 && cached) return cached.body;
    const hint = response.headers.location ? '; redirects are not followed, so specify the final URL' : '';
    throw new Error(`the server returned HTTP ${status}${hint}`);
  }

  return async (stopSignal) => {
    const controller = new AbortController();
    const { signal } = controller;
    const cancelTimeout = SYSTEM_CLOCK.after(TIMEOUT_MS, () => controller.abort());
    const listener = stopSignal && addAbortListener(stopSignal, () => controller.abort());
    try {
      return await fetchPolicy(signal);
    } catch (error) {
      // If every address of a host refuses the connection, the error has a code but no message.
      const detail = getErrorMessage(error) || (error as NodeJS.ErrnoException).code;
      const cause = signal.aborted ? 'timed out after 10s' : detail;
      const proxySuffix = proxy ? ` through ${proxy.origin}` : '';
      throw new UsageError(`cannot fetch ${toUrlLabel(url)}${proxySuffix}: ${cause}`);
    } finally {
      cancelTimeout();
      listener?.[Symbol.dispose]();
    }
  };
}
