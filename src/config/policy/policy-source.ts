import { readdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { compilePolicy, type Policy } from '../../policy/policy.js';
import { SYSTEM_CLOCK } from '../../util/clock.js';
import { UsageError } from '../../util/errors.js';
import { loadTls, resolveTlsPaths } from '../files/tls-files.js';
import type { Inputs } from '../inputs.js';
import { isLoopback } from '../network/addresses.js';
import { getHost, toUrlLabel, tryParseEndpoint } from '../network/endpoint.js';
import { loadHeaders } from '../network/headers.js';
import { resolveProxy } from '../network/proxy.js';
import type { Rotating } from '../settings.js';
import { findSimilarName } from '../suggestions.js';
import { createDebouncedFile, type DebouncedFile } from './debounced-file.js';
import { createPolicyFetcher } from './policy-fetcher.js';

const FILE_POLL_MS = 1000;
const BUILTIN_PREFIX = 'builtin:';
const BUILTIN_DIRECTORY = new URL('../../../config/policies/', import.meta.url);

export interface PolicySource {
  /** The path, `builtin:NAME`, or the URL without credentials or query. */
  name: string;
  /**
   * Uniquely identifies a URL source; unset for other sources. May contain a token, so it is never logged or stored.
   */
  identity?: string;
  proxy?: URL;
  /** If the policy fails to load at startup, the sidecar waits for it (true) or exits (false). */
  wait: boolean;
  /** Unset if the source is immutable. */
  pollIntervalMs?: number;
  /** `stopSignal` aborts a request that is in flight. */
  read(stopSignal?: AbortSignal): Promise<Buffer>;
  /** Set if `read` can return partially written content. */
  readDebounced?: DebouncedFile['readDebounced'];
}

export interface LoadedPolicy {
  policy: Policy;
  /** The file's SHA-256 in hex, or the name of a built-in policy. */
  hash: string;
}

/**
 * Returns the policy that applies when none is configured; it only validates if `strip` is false. Separate from
 * policy-file.ts, so that the YAML parser is not loaded.
 */
export function createDefaultPolicy(strip = true): LoadedPolicy {
  return strip
    ? { policy: compilePolicy({}, {}), hash: 'default' }
    : { policy: compilePolicy({ tools: { mode: 'report', annotate: 'none' } }, {}), hash: 'no-strip' };
}

/** Returns the names of the built-in policies, without `BUILTIN_PREFIX`. */
const listBuiltInNames = (): string[] =>
  readdirSync(BUILTIN_DIRECTORY).flatMap((file) => /^(.+)\.yaml$/.exec(file)?.[1] ?? []);

/** Returns a hint if `path` resembles the name of a built-in policy, as `pii`, `pii.yaml` and `built-in:pii` do. */
function getBuiltInHint(path: string): string | undefined {
  const name = findSimilarName(path.replace(/^built[-_]?ins?\W|\.ya?ml$/gi, ''), listBuiltInNames());
  return name && `for the built-in policy, specify ${BUILTIN_PREFIX}${name}`;
}

/** Returns the source for `name`, which has the form `builtin:NAME`. `location` is the prefix of an error message. */
function createBuiltInSource(name: string, location: string): PolicySource {
  const names = listBuiltInNames().map((builtInName) => BUILTIN_PREFIX + builtInName);
  if (!names.includes(name))
    throw new UsageError(`${location}: ${name} not found; the built-in policies are ${names.join(', ')}`);
  const fileUrl = new URL(`${name.slice(BUILTIN_PREFIX.length)}.yaml`, BUILTIN_DIRECTORY);
  return { name, wait: false, read: () => readFile(fileUrl) };
}

/** Creates a source that polls `urlText`. Throws a UsageError unless it is HTTPS, or HTTP to a loopback address. */
function createUrlSource(urlText: string, location: string, inputs: Inputs): PolicySource {
  const { config, env, secrets } = inputs;
  const url = URL.canParse(urlText) ? new URL(urlText) : undefined;
  if (!url || !(url.protocol === 'https:' || (url.protocol === 'http:' && isLoopback(getHost(url))))) {
    throw new UsageError(`${location}: a policy URL must be https://, or http:// to a loopback address`);
  }
  const headers = loadHeaders('policy', inputs, url);
  const tls = loadTls(resolveTlsPaths(config.keys.policy.tls, config), config.locate('policy.tls'), secrets);
  const pollIntervalMs = config.getDurationMs('policy.poll_interval');
  const proxy = resolveProxy(tryParseEndpoint(url.href)!.address!, true, env);
  const name = toUrlLabel(url);
  // A server may select the policy by user, query or header, so those are part of `identity`. The password and the
  // content of the header files are not, because rotating them does not select another policy.
  const { headers: inlineHeaders, header_files: headerFiles } = config.keys.policy;
  const identity = JSON.stringify([url.username, name, url.search, inlineHeaders, headerFiles]);
  return { name, identity, proxy, wait: true, pollIntervalMs, read: createPolicyFetcher(url, { headers, tls, proxy }) };
}

/** Returns the built-in, URL or file source that `--policy` or `policy.source` specifies, if either is set. */
export function resolvePolicySource(inputs: Inputs, clock = SYSTEM_CLOCK): PolicySource | undefined {
  const { flags, config } = inputs;
  const source = flags.policy ?? config.keys.policy.source;
  if (!source) return undefined;
  const location = flags.policy ? '--policy' : config.locate('policy.source');
  if (flags.strip === false) {
    throw new UsageError(`${location}: --no-strip cannot be used with a policy; set its tools.mode to report`);
  }
  if (source.startsWith(BUILTIN_PREFIX)) return createBuiltInSource(source, location);
  if (source.includes('://')) return createUrlSource(source, location, inputs);
  const path = flags.policy ?? config.resolvePath(source);
  const wait = config.keys.policy.wait_for_file;
  return {
    name: path,
    wait,
    pollIntervalMs: FILE_POLL_MS,
    ...createDebouncedFile(path, clock, getBuiltInHint(source)),
  };
}

/** Returns the key for the `hash` action, from `policy.hash_key` or `policy.hash_key_file`. */
export function resolveHashKey({ config, secrets }: Inputs): Rotating<string | undefined> {
  const { hash_key: inlineKey, hash_key_file: path, hash_key_optional: isOptional } = config.keys.policy;
  const location = config.locate('policy.hash_key_file');
  if (inlineKey && path) throw new UsageError(`${location}: set hash_key_file or hash_key, not both`);
  return secrets.load(location, { file: path && config.resolvePath(path) }, ({ file }) => file ?? inlineKey, {
    isOptional,
  });
}
