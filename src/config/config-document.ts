// The types for config/schemas/config.schema.json, which also defines the defaults.
import type { Signal } from '../otlp/signals.js';
import { readPackagedJson } from './files/files.js';
import type { Protocol } from './settings.js';

export interface TlsKeys {
  ca_file?: string;
  client_ca_file?: string;
  cert_file?: string;
  key_file?: string;
  min_version?: '1.2' | '1.3';
  server_name_override?: string;
  insecure?: boolean;
  insecure_skip_verify?: boolean;
}

interface ListenerKeys {
  endpoint: string;
  tls?: TlsKeys;
}

export interface ClientKeys {
  headers?: Record<string, string>;
  header_files?: Record<string, string>;
  tls?: TlsKeys;
}

export interface ExporterKeys extends ClientKeys, Partial<Record<'endpoint' | `${Signal}_endpoint`, string>> {
  protocol?: Protocol;
  compression: 'none' | 'gzip';
  timeout: string;
  required: boolean;
}

/** Durations and sizes are omitted: `ConfigFile.getDurationMs` and `getBytes` read them by their dotted keys. */
export interface ConfigDocument {
  receiver: {
    grpc: ListenerKeys;
    http: ListenerKeys;
    bearer_tokens?: string[];
    bearer_tokens_file?: string;
    forward_headers: string[];
  };
  exporter: ExporterKeys;
  policy: ClientKeys & {
    source?: string;
    wait_for_file: boolean;
    hash_key?: string;
    hash_key_file?: string;
    hash_key_optional: boolean;
  };
  spool: { directory?: string };
  limits: { max_series: number; max_label_length: number };
  admin: ListenerKeys;
  metrics: { push: boolean };
  log_level: 'info' | 'warn' | 'error';
}

/** The keys that environment variables can also set, as specified in the config file, without defaults. */
export interface ExplicitKeys {
  receiver?: Partial<Record<'grpc' | 'http', Partial<ListenerKeys>>>;
  admin?: Partial<ListenerKeys>;
  exporter?: Partial<ExporterKeys>;
  exporters?: Record<string, Partial<ExporterKeys>>;
}

interface SchemaNode {
  properties?: Record<string, SchemaNode>;
  default?: unknown;
}

const SCHEMA = readPackagedJson<SchemaNode>('config/schemas/config.schema.json');

/** Returns `value` with each missing property set to its default in `schema`, recursively. */
function fillDefaults(schema: SchemaNode, value: unknown): unknown {
  if (!schema.properties) return value ?? schema.default;
  const section = (value ?? {}) as Record<string, unknown>;
  const entries = Object.entries(schema.properties).map(([key, node]) => [key, fillDefaults(node, section[key])]);
  return Object.fromEntries(entries);
}

/** Returns `explicit` with the schema's defaults. Does not use ajv, to avoid loading it if there is no config file. */
export function withDefaults(explicit: ExplicitKeys): ConfigDocument {
  const exporters = Object.entries(explicit.exporters ?? {}).map(
    ([name, keys]) => [name, fillDefaults(SCHEMA.properties!.exporter!, keys)] as const,
  );
  return fillDefaults(SCHEMA, { ...explicit, exporters: Object.fromEntries(exporters) }) as ConfigDocument;
}
