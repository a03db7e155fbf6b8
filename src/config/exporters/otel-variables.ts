import { unescape } from 'node:querystring';
import type { Signal } from '../../otlp/signals.js';
import { clampTimerDelay } from '../../util/clock.js';
import { UsageError } from '../../util/errors.js';
import type { TlsKeys } from '../config-document.js';
import { parseHeaderName, parseHeaderValue } from '../network/headers.js';
import { type Protocol, PROTOCOLS } from '../settings.js';

const TLS_FILES = { CERTIFICATE: 'ca_file', CLIENT_CERTIFICATE: 'cert_file', CLIENT_KEY: 'key_file' } as const;
const OPTIONS = ['PROTOCOL', 'HEADERS', 'COMPRESSION', 'TIMEOUT', 'INSECURE', ...Object.keys(TLS_FILES)];

export interface Variable {
  name: string;
  value: string;
  perSignal: boolean;
}

/** The connection options from the OTEL_EXPORTER_OTLP_* variables. */
export interface VariableOptions {
  protocol?: Protocol;
  headers?: Record<string, string>;
  compression?: 'none' | 'gzip';
  timeoutMs?: number;
  tls?: TlsKeys;
}

/** Returns the per-signal and the general variable for `suffix`, in that order, omitting unset and empty ones. */
const listVariables = (env: NodeJS.ProcessEnv, signal: Signal, suffix: string): Variable[] =>
  [`${signal.toUpperCase()}_`, '']
    .map((infix) => ({ name: `OTEL_EXPORTER_OTLP_${infix}${suffix}`, perSignal: infix !== '' }))
    .map((variable) => ({ ...variable, value: env[variable.name]?.trim() ?? '' }))
    .filter(({ value }) => value !== '');

/** Returns the per-signal OTEL_EXPORTER_OTLP_* variable for `suffix` if it is set, and otherwise the general one. */
export const findVariable = (env: NodeJS.ProcessEnv, signal: Signal, suffix: string): Variable | undefined =>
  listVariables(env, signal, suffix)[0];

/** Returns the names of the option variables that are set and apply to `signal`. */
export const listOptionVariables = (env: NodeJS.ProcessEnv, signal: Signal): string[] =>
  OPTIONS.flatMap((suffix) => findVariable(env, signal, suffix)?.name ?? []);

/** Parses comma-separated `name=value` pairs and percent-decodes the values. Throws a UsageError if one is invalid. */
function parseHeaders({ name, value }: Variable): Record<string, string> {
  const pairs = value.split(',').filter((pair) => pair.trim() !== '');
  return Object.fromEntries(
    pairs.map((pair) => {
      const index = pair.indexOf('=');
      if (index < 0) throw new UsageError(`${name}: must be name=value pairs separated by commas`);
      return [parseHeaderName(pair.slice(0, index), name), parseHeaderValue(unescape(pair.slice(index + 1)), name)];
    }),
  );
}

/** Parses the option variables for `signal`. Adds a message to `warnings` for each invalid number or enum value. */
export function readOptionVariables(env: NodeJS.ProcessEnv, signal: Signal, warnings: Set<string>): VariableOptions {
  // The OpenTelemetry specification requires an invalid number or enum value to be ignored with a warning.
  const readValid = (suffix: string, isValid: (value: string) => boolean, expected: string): string | undefined => {
    for (const { name, value } of listVariables(env, signal, suffix)) {
      if (isValid(value.toLowerCase())) return value.toLowerCase();
      warnings.add(`${name} is ignored: it must be ${expected}`);
    }
    return undefined;
  };
  const readChoice = <T extends string>(suffix: string, choices: readonly T[]): T | undefined =>
    readValid(suffix, (value) => choices.includes(value as T), `one of ${choices.join(', ')}`) as T | undefined;

  const tls: TlsKeys = {};
  for (const [suffix, key] of Object.entries(TLS_FILES)) {
    const variable = findVariable(env, signal, suffix);
    if (variable) tls[key] = variable.value;
  }
  const insecure = readChoice('INSECURE', ['true', 'false']);
  if (insecure) tls.insecure = insecure === 'true';
  const headers = findVariable(env, signal, 'HEADERS');
  const timeout = readValid('TIMEOUT', (value) => /^\d+$/.test(value), 'an integer in milliseconds');
  return {
    protocol: readChoice('PROTOCOL', PROTOCOLS),
    compression: readChoice('COMPRESSION', ['none', 'gzip']),
    headers: headers && parseHeaders(headers),
    // Zero means no limit.
    timeoutMs: timeout === undefined ? undefined : clampTimerDelay(Number(timeout) || Infinity),
    tls,
  };
}
