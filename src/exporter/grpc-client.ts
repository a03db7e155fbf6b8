import type * as GrpcJs from '@grpc/grpc-js';
import { createRequire } from 'node:module';
import { createSecureContext } from 'node:tls';
import { formatAddress } from '../config/network/addresses.js';
import { tryParseEndpoint } from '../config/network/endpoint.js';
import type { RemoteDestination, TlsMaterial } from '../config/settings.js';
import { interceptSockets } from './grpc-connector.js';
import { MAX_RESPONSE_BYTES } from './transport.js';

const OPTIONS: GrpcJs.ChannelOptions = {
  'grpc.primary_user_agent': 'toolsieve',
  'grpc.enable_channelz': 0,
  'grpc.enable_retries': 0,
  'grpc.enable_http_proxy': 0,
  'grpc.max_receive_message_length': MAX_RESPONSE_BYTES,
  'grpc.service_config': JSON.stringify({ loadBalancingConfig: [{ round_robin: {} }] }),
  'grpc.service_config_disable_resolution': 1,
  // These intervals bound the time to detect that a replica has recovered.
  'grpc.initial_reconnect_backoff_ms': 100,
  'grpc.max_reconnect_backoff_ms': 1000,
  'grpc.dns_min_time_between_resolutions_ms': 1000,
  // Otherwise a new channel would reuse the previous channel's connections.
  'grpc.use_local_subchannel_pool': 1,
};

let grpc: typeof GrpcJs | undefined;

/** Loads grpc-js on first use, so that only a gRPC exporter incurs its start-up time and memory. */
export function loadGrpc(): typeof GrpcJs {
  if (grpc) return grpc;
  grpc = createRequire(import.meta.url)('@grpc/grpc-js') as typeof GrpcJs;
  // grpc-js prints each header that it cannot parse, value included, and without a rate limit.
  if (!process.env.GRPC_VERBOSITY) grpc.setLogVerbosity(grpc.logVerbosity.NONE);
  return grpc;
}

function createCredentials(tls: TlsMaterial | undefined): GrpcJs.ChannelCredentials {
  const { credentials } = loadGrpc();
  if (!tls) return credentials.createInsecure();
  return credentials.createFromSecureContext(createSecureContext(tls), { rejectUnauthorized: tls.rejectUnauthorized });
}

export interface Channel {
  client: GrpcJs.Client;
  /** The calls in flight, which the caller adds and removes. */
  openCalls: Set<GrpcJs.ClientUnaryCall>;
  createdAt: number;
  destroySockets(): void;
}

/** Creates a channel with the destination's current certificates. The channel connects on first use. */
export function createChannel({ target, tls, compression, proxy }: RemoteDestination): Channel {
  const { Client, compressionAlgorithms } = loadGrpc();
  const material = tls?.current;
  const credentials = createCredentials(material);
  const tunnel = proxy && { proxy, authority: formatAddress(tryParseEndpoint(target)!.address!) };
  const destroySockets = interceptSockets(credentials, tunnel);
  const client = new Client(proxy ? `dns:${proxy.hostname}:${proxy.port || 80}` : target, credentials, {
    ...OPTIONS,
    'grpc.default_compression_algorithm': compressionAlgorithms[compression === 'gzip' ? 'gzip' : 'identity'],
    ...(tunnel && { 'grpc.default_authority': tunnel.authority }),
    ...(material?.servername && { 'grpc.ssl_target_name_override': material.servername }),
  });
  return { client, openCalls: new Set(), createdAt: performance.now(), destroySockets };
}
