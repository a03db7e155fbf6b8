import { unescape } from 'node:querystring';
import { UsageError } from '../../util/errors.js';
import type { ClientKeys } from '../config-document.js';
import type { Inputs } from '../inputs.js';
import type { Rotating } from '../settings.js';

type HeaderMap = Record<string, string>;

/** Hop-by-hop and framing headers, which the transport sets. */
const RESERVED_HEADER =
  /^(content-(type|length|encoding)|transfer-encoding|connection|keep-alive|upgrade|te|host|grpc-.*|.*-bin)$/;

/** Returns `text` as a lower-case header name. Throws if the name is reserved, or invalid in HTTP or gRPC. */
export function parseHeaderName(text: string, location: string): string {
  const name = text.trim().toLowerCase();
  if (!/^[\w.-]+$/.test(name)) throw new UsageError(`${location}: a header name must match [A-Za-z0-9_.-]+`);
  if (RESERVED_HEADER.test(name)) throw new UsageError(`${location}: the header ${name} is reserved for the transport`);
  return name;
}

/** Returns the trimmed `text`. Throws, without quoting `text`, unless it is one line of printable ASCII. */
export function parseHeaderValue(text: string, location: string): string {
  const value = text.trim();
  if (!/^[ -~]*$/.test(value)) throw new UsageError(`${location}: a header value must be one line of printable ASCII`);
  return value;
}

/**
 * Returns the request headers for the config `section`. Its `header_files` and `headers` override `inherited`, which
 * overrides the credentials in `url`.
 */
export function loadHeaders(section: string, inputs: Inputs, url?: URL, inherited?: HeaderMap): Rotating<HeaderMap> {
  const { config, secrets } = inputs;
  const { headers = {}, header_files = {} } = config.get(section) as ClientKeys;
  const baseHeaders: HeaderMap = {};
  if (url?.username || url?.password) {
    baseHeaders.authorization = `Basic ${Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64')}`;
  }
  Object.assign(baseHeaders, inherited);
  for (const [name, value] of Object.entries(headers)) {
    const location = config.locate(section, 'headers', name);
    baseHeaders[parseHeaderName(name, location)] = parseHeaderValue(value, location);
  }
  const paths: Record<string, string> = {};
  for (const [name, path] of Object.entries(header_files)) {
    paths[parseHeaderName(name, config.locate(section, 'header_files', name))] = config.resolvePath(path);
  }
  return secrets.load(config.locate(section, 'header_files'), paths, (texts) => ({
    ...baseHeaders,
    ...Object.fromEntries(Object.entries(paths).map(([name, path]) => [name, parseHeaderValue(texts[name]!, path)])),
  }));
}
