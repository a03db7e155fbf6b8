import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { UsageError } from '../util/errors.js';
import { resolveBearerTokens } from './bearer-tokens.js';
import { resolveExporters } from './exporters/exporters.js';
import { loadTls, resolveTlsPaths } from './files/tls-files.js';
import type { Inputs } from './inputs.js';
import { parseListenAddress } from './network/addresses.js';
import { parseHeaderName } from './network/headers.js';
import type { Address, ListenerSettings, ReceiverSettings, Settings, SpoolSettings } from './settings.js';

/** Returns the address and TLS settings of the listener `name`, or undefined if the listener is off. */
function resolveListener(name: 'grpc' | 'http' | 'admin', inputs: Inputs): ListenerSettings | undefined {
  const { flags, config, env, secrets } = inputs;
  const [key, keys] = name === 'admin' ? [name, config.keys.admin] : [`receiver.${name}`, config.keys.receiver[name]];
  const endpoint = flags[name] ?? keys.endpoint;
  if (endpoint === 'off') return undefined;
  const address = parseListenAddress(endpoint, flags[name] ? `--${name}` : config.locate(key, 'endpoint'));
  const explicit = name === 'admin' ? config.explicit.admin : config.explicit.receiver?.[name];
  // TOOLSIEVE_LISTEN_HOST lets a container image set the host. User arguments would replace an image's default ones.
  if (!flags[name] && !explicit?.endpoint && env.TOOLSIEVE_LISTEN_HOST) address.host = env.TOOLSIEVE_LISTEN_HOST;
  const tls = keys.tls && loadTls(resolveTlsPaths(keys.tls, config), config.locate(key, 'tls'), secrets);
  return { address, tls };
}

/** Resolves the listeners and the other receiver settings. Throws a UsageError if both listeners are off. */
function resolveReceiver(inputs: Inputs): ReceiverSettings {
  const { config } = inputs;
  const [grpc, http] = [resolveListener('grpc', inputs), resolveListener('http', inputs)];
  if (!grpc && !http)
    throw new UsageError('the gRPC and HTTP listeners are both off; enable one with --grpc or --http');
  return {
    grpc,
    http,
    bearerTokens: resolveBearerTokens(inputs),
    forwardHeaders: config.keys.receiver.forward_headers.map((name, index) =>
      parseHeaderName(name, config.locate('receiver.forward_headers', index)),
    ),
    maxConnectionAgeMs: config.getDurationMs('receiver.max_connection_age'),
  };
}

/** Returns `XDG_STATE_HOME` or the platform's default. Throws if it needs a home directory and the user has none. */
function getStateDirectory(env: NodeJS.ProcessEnv): string {
  if (env.XDG_STATE_HOME && isAbsolute(env.XDG_STATE_HOME)) return env.XDG_STATE_HOME;
  return join(homedir(), process.platform === 'darwin' ? 'Library/Application Support' : '.local/state');
}

/** Returns the spool settings, or undefined if the spool is off or has no default directory. */
function resolveSpool({ flags, config, env, warnings }: Inputs, receivers: Address[]): SpoolSettings | undefined {
  const maxBytes = config.getBytes('spool.max_bytes');
  const path = flags.spool ?? config.keys.spool.directory;
  if (path === 'off') return undefined;
  if (path) return { directory: flags.spool ? resolve(path) : config.resolvePath(path), explicit: true, maxBytes };
  const warnSpoolOff = (reason: string): undefined => {
    warnings.add(`The spool is off, because ${reason}; pass --spool DIR or --spool off`);
  };
  // The directory name contains the address. With an ephemeral port, a restart would not find the spooled batches.
  const address = receivers.find(({ port }) => port !== 0);
  if (!address) return warnSpoolOff('its default directory requires a fixed receiver port');
  const name = `${address.host.replaceAll(':', '-')}_${address.port}`;
  try {
    return { directory: join(getStateDirectory(env), 'toolsieve', 'spool', name), explicit: false, maxBytes };
  } catch {
    return warnSpoolOff('the user has no home directory');
  }
}

const getAddresses = (...listeners: (ListenerSettings | undefined)[]): Address[] =>
  listeners.flatMap((listener) => listener?.address ?? []);

/** Merges the flags, config file and environment into validated settings. Throws a `UsageError` for an invalid one. */
export async function resolveSettings(inputs: Inputs): Promise<Settings> {
  const { config } = inputs;
  const receiver = resolveReceiver(inputs);
  const admin = resolveListener('admin', inputs);
  const exporters = await resolveExporters(inputs, getAddresses(receiver.grpc, receiver.http, admin));
  if (config.keys.metrics.push && exporters.length > 0 && !exporters.some(({ destinations }) => destinations.metrics)) {
    throw new UsageError('metrics.push requires a downstream for metrics; set exporter.metrics_endpoint');
  }
  const allDestinations = exporters.flatMap(({ destinations }) => Object.values(destinations));
  const hasRemote = allDestinations.some(({ kind }) => kind === 'remote');
  return {
    receiver,
    admin,
    exporters,
    spool: hasRemote ? resolveSpool(inputs, getAddresses(receiver.grpc, receiver.http)) : undefined,
    limits: {
      maxRequestBytes: config.getBytes('limits.max_request_bytes'),
      maxExportBytes: config.getBytes('limits.max_export_bytes'),
      maxInFlightBytes: config.getBytes('limits.max_in_flight_bytes'),
      readTimeoutMs: config.getDurationMs('limits.read_timeout'),
      idleTimeoutMs: config.getDurationMs('limits.idle_timeout'),
      cacheBytes: config.getBytes('limits.cache_bytes'),
      maxSeries: config.keys.limits.max_series,
      maxLabelLength: config.keys.limits.max_label_length,
    },
    shutdownTimeoutMs: config.getDurationMs('shutdown_timeout'),
    metricsPushIntervalMs: config.keys.metrics.push ? config.getDurationMs('metrics.push_interval') : undefined,
  };
}
