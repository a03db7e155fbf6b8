import { type Signal, SIGNAL_NAMES, SIGNALS } from '../../otlp/signals.js';
import { UsageError } from '../../util/errors.js';
import type { ExporterKeys, TlsKeys } from '../config-document.js';
import { loadTls, resolveTlsPaths } from '../files/tls-files.js';
import type { Inputs } from '../inputs.js';
import { formatAddress, isLoopback, matchesListener } from '../network/addresses.js';
import { type Endpoint, toUrlLabel, parseEndpoint, isSameServer } from '../network/endpoint.js';
import { loadHeaders } from '../network/headers.js';
import { resolveProxy } from '../network/proxy.js';
import { type Address, DEFAULT_EXPORTER, type Destination, type ExporterSettings, type Protocol } from '../settings.js';
import { listOptionVariables, findVariable, readOptionVariables, type VariableOptions } from './otel-variables.js';

/** One exporter's section of the config file. */
export interface ExporterSection {
  name: string;
  /** The section's dotted key, such as `exporters.apm`. */
  key: string;
  explicit: Partial<ExporterKeys>;
}

/** A signal's endpoint. In order of precedence, it comes from `--export`, the config file or the environment. */
interface ChosenEndpoint {
  value: string;
  location: string;
  perSignal: boolean;
  fromVariable?: boolean;
}

/** A chosen endpoint that has been parsed as the address of a remote downstream for `signal`. */
type SignalEndpoint = ChosenEndpoint & Endpoint & { signal: Signal };

/**
 * Returns the first endpoint that is set: `--export`, the per-signal key, `endpoint`, then the environment variable.
 */
function chooseEndpoint(signal: Signal, section: ExporterSection, inputs: Inputs): ChosenEndpoint | undefined {
  const { flags, config, env } = inputs;
  // Flags and variables apply only to the default exporter. A policy may relax its rules for another exporter, so only
  // the config file may set that exporter's endpoint.
  const isDefault = section.name === DEFAULT_EXPORTER;
  if (isDefault && flags.export) return { value: flags.export, location: '--export', perSignal: false };
  for (const key of [`${signal}_endpoint`, 'endpoint'] as const) {
    const value = section.explicit[key];
    if (value) return { value, location: config.locate(section.key, key), perSignal: key !== 'endpoint' };
  }
  const variable = isDefault ? findVariable(env, signal, 'ENDPOINT') : undefined;
  return variable && { ...variable, location: variable.name, fromVariable: true };
}

/**
 * Returns the OTEL_EXPORTER_OTLP_* options, unless the endpoint variable specifies a different server than `value`.
 * The options belong to that server, and its credentials must not be sent to another one.
 */
function readInheritedOptions({ signal, value }: SignalEndpoint, { env, warnings }: Inputs): VariableOptions {
  const variable = findVariable(env, signal, 'ENDPOINT');
  if (!variable || isSameServer(variable.value, value)) return readOptionVariables(env, signal, warnings);
  const ignored = listOptionVariables(env, signal).join(', ');
  if (ignored) warnings.add(`Ignoring ${ignored}: the server in ${variable.name} is not the downstream`);
  return {};
}

/** Infers the protocol from the port and path. Failing that, a variable implies HTTP and other sources gRPC. */
function inferProtocol({ grpcTarget, url, address, fromVariable }: SignalEndpoint): Protocol {
  if (grpcTarget) return 'grpc';
  if (address?.port === 4318 || url?.pathname !== '/') return 'http/protobuf';
  return fromVariable && address?.port !== 4317 ? 'http/protobuf' : 'grpc';
}

/** Whether to use TLS: by the scheme, else by `tls.insecure`, else if `tls` has keys or the host is not loopback. */
function isEncrypted({ scheme, address }: Endpoint, tls: TlsKeys): boolean {
  if (scheme) return scheme === 'https';
  if (tls.insecure !== undefined) return !tls.insecure;
  return Object.keys(tls).length > 0 || (address !== undefined && !isLoopback(address.host));
}

/** Returns the OTLP/HTTP URL for `signal`. The signal's path is appended unless `perSignal` is set. */
function buildSignalUrl({ signal, url, address, perSignal }: SignalEndpoint, encrypted: boolean): URL {
  // A general endpoint that already ends with a signal path, such as /v1/traces, refers to the same server.
  const base = url!.pathname.replace(/(\/v1\/(traces|logs|metrics))?\/*$/, '');
  const path = perSignal ? url!.pathname : base + SIGNALS[signal].httpPath;
  return new URL(`${encrypted ? 'https' : 'http'}://${formatAddress(address!)}${path}${url!.search}`);
}

/** Resolves the protocol, TLS, proxy, headers, compression and timeout for sending to `endpoint`. */
function resolveRemote(section: ExporterSection, endpoint: SignalEndpoint, inputs: Inputs): Destination {
  const { name, key, explicit } = section;
  const { location } = endpoint;
  const { flags, config, env, secrets, warnings } = inputs;
  const isDefault = name === DEFAULT_EXPORTER;
  const inherited = isDefault ? readInheritedOptions(endpoint, inputs) : {};
  const flagProtocol = isDefault ? flags.protocol : undefined;
  const protocol = flagProtocol ?? explicit.protocol ?? inherited.protocol ?? inferProtocol(endpoint);
  if (endpoint.grpcTarget && protocol !== 'grpc') {
    throw new UsageError(`${location}: the endpoint is a gRPC target, but the protocol is ${protocol}`);
  }
  if (protocol === 'grpc' && endpoint.url && endpoint.url.pathname !== '/') {
    warnings.add(`${location}: the path is ignored, because the protocol is grpc`);
  }
  const tls = { ...inherited.tls, ...resolveTlsPaths(explicit.tls, config) };
  const encrypted = isEncrypted(endpoint, tls);
  if (endpoint.scheme === 'http' && (tls.ca_file || tls.cert_file)) {
    warnings.add(`${location}: http:// is not encrypted, so the certificates are ignored; use https:// for TLS`);
  }
  const url = protocol === 'grpc' ? undefined : buildSignalUrl(endpoint, encrypted);
  const target = url?.href ?? endpoint.grpcTarget ?? formatAddress(endpoint.address!);
  // A Unix socket or a list of addresses cannot be reached through a proxy.
  const isByName = endpoint.grpcTarget?.startsWith('dns:') ?? true;
  const tlsLocation = explicit.tls ? config.locate(key, 'tls') : 'OTEL_EXPORTER_OTLP_* certificates';
  return {
    kind: 'remote',
    protocol,
    target,
    label: url ? toUrlLabel(url) : target,
    tls: encrypted ? loadTls(tls, tlsLocation, secrets) : undefined,
    proxy: isByName ? resolveProxy(endpoint.address!, encrypted, env) : undefined,
    headers: loadHeaders(key, inputs, endpoint.url, inherited.headers),
    compression: explicit.compression ?? inherited.compression ?? config.keys.exporter.compression,
    timeoutMs: (explicit.timeout ? undefined : inherited.timeoutMs) ?? config.getDurationMs(`${key}.timeout`),
  };
}

/** Throws if the endpoint is one of the sidecar's own `listeners`, which would create an export loop. */
async function assertNotOwnListener({ address, location }: SignalEndpoint, listeners: Address[]): Promise<void> {
  for (const listener of listeners) {
    if (!address || !(await matchesListener(address, listener))) continue;
    throw new UsageError(
      `${location}: ${formatAddress(address)} is this sidecar's own listener, which would create an export loop; ` +
        'specify the downstream with --export or exporter.endpoint',
    );
  }
}

/** Returns the destination of each signal that has an endpoint. `listeners` are the sidecar's own addresses. */
export async function resolveDestinations(
  section: ExporterSection,
  inputs: Inputs,
  listeners: Address[],
): Promise<ExporterSettings['destinations']> {
  const destinations: ExporterSettings['destinations'] = {};
  for (const signal of SIGNAL_NAMES) {
    const chosen = chooseEndpoint(signal, section, inputs);
    if (chosen?.value === 'stdout' || chosen?.value === 'none') {
      destinations[signal] = { kind: chosen.value };
    } else if (chosen) {
      const endpoint = { signal, ...chosen, ...parseEndpoint(chosen.value, chosen.location) };
      await assertNotOwnListener(endpoint, listeners);
      destinations[signal] = resolveRemote(section, endpoint, inputs);
    }
  }
  return destinations;
}

export function describeDestination(destination: Destination | undefined): string {
  if (destination?.kind !== 'remote') return destination?.kind ?? 'not configured';
  const { label, protocol, tls, proxy } = destination;
  return `${label} (${protocol}${tls ? ', TLS' : ''}${proxy ? `, through ${proxy.origin}` : ''})`;
}

/** Describes the destinations of all signals in one line, with a single entry if they share a downstream. */
export function describeDestinations(destinations: ExporterSettings['destinations']): string {
  const texts = SIGNAL_NAMES.map((signal) => describeDestination(destinations[signal]));
  const unique = new Set(SIGNAL_NAMES.map((signal, i) => texts[i]!.replace(`${SIGNALS[signal].httpPath} `, ' ')));
  return unique.size === 1 ? [...unique][0]! : SIGNAL_NAMES.map((signal, i) => `${signal}: ${texts[i]}`).join('; ');
}
