import { UsageError } from '../../util/errors.js';
import type { Address } from '../settings.js';

/** A parsed downstream address. */
export interface Endpoint {
  /** Unset if the endpoint has no scheme, in which case the TLS settings determine encryption. */
  scheme?: 'http' | 'https';
  /** Set for `unix:`, `dns:`, `ipv4:` and `ipv6:` targets, which only gRPC supports. */
  grpcTarget?: string;
  /** `url` and `address` are unset for a Unix socket. For a list of addresses, they describe the first address. */
  url?: URL;
  address?: Address;
}

/** Returns the host name of `url`, without the brackets of an IPv6 address. */
export const getHost = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');

/** Returns `url` without credentials or query, which is safe to log. */
export const toUrlLabel = (url: URL): string => url.origin + url.pathname;

/** Parses a URL, `host:port` or gRPC target. Returns undefined if `input` is invalid. */
export function tryParseEndpoint(input: string): Endpoint | undefined {
  if (/^unix:\D/.test(input)) return { grpcTarget: input };
  const native = /^(?:dns:(?:\/\/[^/]*\/)?|ipv[46]:)(?!\d+$)([^,]+)/.exec(input);
  if (native) {
    const first = tryParseEndpoint(native[1]!);
    return first && { ...first, grpcTarget: input };
  }
  const scheme = /^(https?):\/\//i.exec(input)?.[1]?.toLowerCase() as Endpoint['scheme'];
  const text = scheme ? input : `http://${input}`;
  // Without a scheme the port is required, so that a misspelled `stdout` is not parsed as a host.
  if (!URL.canParse(text) || (!scheme && !/^[^/]+:\d+(\/|$)/.test(input))) return undefined;
  const url = new URL(text);
  return { scheme, url, address: { host: getHost(url), port: Number(url.port || (scheme === 'https' ? 443 : 80)) } };
}

/** Like `tryParseEndpoint`, but throws a `UsageError` that starts with `location` if `input` is invalid. */
export function parseEndpoint(input: string, location: string): Endpoint {
  const endpoint = tryParseEndpoint(input);
  if (!endpoint) throw new UsageError(`${location}: must be a URL such as http://collector:4317, or stdout or none`);
  return endpoint;
}

/** Whether two endpoints have the same scheme, host and port, so that they may share credentials. */
export function isSameServer(first: string, second: string): boolean {
  const [a, b] = [first, second]
    .map(tryParseEndpoint)
    .map((endpoint) => endpoint?.address && JSON.stringify([endpoint.scheme, endpoint.address]));
  return first === second || (a !== undefined && a === b);
}
