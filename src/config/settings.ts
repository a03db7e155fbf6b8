import type { Signal } from '../otlp/signals.js';

/** A value that may be built from files, and is updated when those files are rotated. */
export interface Rotating<T> {
  readonly current: T;
  onChange(listener: (value: T) => void): void;
}

export interface Address {
  host: string;
  port: number;
}

/** PEM text and TLS options, with the option names of node:tls. */
export interface TlsMaterial {
  /** The CA certificates. A client trusts them; a server requires client certificates signed by one of them. */
  ca?: string;
  cert?: string;
  key?: string;
  minVersion?: 'TLSv1.2' | 'TLSv1.3';
  servername?: string;
  rejectUnauthorized?: boolean;
}

export interface ListenerSettings {
  address: Address;
  tls?: Rotating<TlsMaterial>;
}

export interface ReceiverSettings {
  grpc?: ListenerSettings;
  http?: ListenerSettings;
  /** If set, clients must present one of these tokens. */
  bearerTokens?: Rotating<string[]>;
  /** The lower-case names of the client request headers that are forwarded to the downstream. */
  forwardHeaders: string[];
  maxConnectionAgeMs: number;
}

export const PROTOCOLS = ['grpc', 'http/protobuf', 'http/json'] as const;

export type Protocol = (typeof PROTOCOLS)[number];

export interface RemoteDestination {
  kind: 'remote';
  protocol: Protocol;
  /** For HTTP, the signal's complete URL; for gRPC, a grpc-js target such as `host:4317`. */
  target: string;
  /** The target without credentials or query, for logs and the status page. */
  label: string;
  /** Set exactly when the connection is encrypted. */
  tls?: Rotating<TlsMaterial>;
  /** May contain a password, so only `proxy.origin` is displayed. */
  proxy?: URL;
  headers: Rotating<Record<string, string>>;
  compression: 'none' | 'gzip';
  timeoutMs: number;
}

export type Destination = RemoteDestination | { kind: 'stdout' } | { kind: 'none' };

/** The name of the exporter that `exporter`, `--export` and the OTEL_EXPORTER_OTLP_* variables configure. */
export const DEFAULT_EXPORTER = 'default';

export interface ExporterSettings {
  name: string;
  /** If false, a failure of this exporter never causes a client to be told to retry. */
  required: boolean;
  destinations: Partial<Record<Signal, Destination>>;
}

export interface SpoolSettings {
  directory: string;
  /** True if the user specified `directory`, in which case a failure to use it is fatal. */
  explicit: boolean;
  maxBytes: number;
}

export interface Limits {
  maxRequestBytes: number;
  maxExportBytes: number;
  maxInFlightBytes: number;
  /** The timeout for receiving one request body. */
  readTimeoutMs: number;
  idleTimeoutMs: number;
  cacheBytes: number;
  maxSeries: number;
  maxLabelLength: number;
}

export interface Settings {
  receiver: ReceiverSettings;
  /**
   * Empty if no downstream is configured. A signal that no exporter has a destination for is refused as unsupported.
   */
  exporters: ExporterSettings[];
  admin?: ListenerSettings;
  spool?: SpoolSettings;
  limits: Limits;
  shutdownTimeoutMs: number;
  /** Set if the sidecar's own metrics are pushed to the downstream. */
  metricsPushIntervalMs?: number;
}

/** The command-line options, before they are resolved. */
export interface Flags {
  config?: string;
  policy?: string;
  export?: string;
  protocol?: Protocol;
  grpc?: string;
  http?: string;
  admin?: string;
  spool?: string;
  strip?: boolean;
}
