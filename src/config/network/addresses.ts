import { lookup } from 'node:dns/promises';
import { hostname, networkInterfaces } from 'node:os';
import { UsageError } from '../../util/errors.js';
import type { Address } from '../settings.js';

export const formatAddress = ({ host, port }: Address): string => `${host.includes(':') ? `[${host}]` : host}:${port}`;

/** Parses `host:port`, `[v6]:port`, `:port` (all interfaces) or a port alone (loopback). */
export function parseListenAddress(text: string, location: string): Address {
  const [, v6, host, port] = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d+)$/i.exec(text) ?? [];
  if (!port || Number(port) > 65535)
    throw new UsageError(`${location}: must be host:port, such as 127.0.0.1:4317, or off`);
  return { host: v6 ?? (host === '' ? '0.0.0.0' : (host ?? '127.0.0.1')), port: Number(port) };
}

/** Returns the canonical form of `host`. The URL parser normalizes case, short forms such as 127.1, and IPv6. */
function normalizeHost(host: string): string {
  const url = `http://${formatAddress({ host, port: 1 })}`;
  const name = URL.canParse(url) ? new URL(url).hostname : host;
  const mapped = /^\[::ffff:(\w+):(\w+)\]$/.exec(name);
  if (mapped) return normalizeHost(`0x${mapped[1]}${mapped[2]!.padStart(4, '0')}`);
  return name.replace(/^\[|[\].]$/g, '');
}

export const isWildcard = (host: string): boolean => host === '0.0.0.0' || host === '::';
const isLocalhost = (host: string): boolean => /^((.+\.)?localhost|127\.0\.0\.1|::1)$/.test(host);

export const isLoopback = (host: string): boolean =>
  isLocalhost(normalizeHost(host)) || /^127(\.\d+){3}$/.test(normalizeHost(host));

/**
 * Returns the normalized host and, if it is the local host name, its addresses. No other name is resolved, so that DNS
 * cannot delay startup.
 */
async function resolveAliases(rawHost: string): Promise<string[]> {
  const host = normalizeHost(rawHost);
  if (host !== normalizeHost(hostname())) return [host];
  const records = await lookup(host, { all: true }).catch(() => []);
  return [host, ...records.map(({ address }) => normalizeHost(address))];
}

/** Whether a connection to `target` would be accepted by the local `listener`. */
export async function matchesListener(target: Address, listener: Address): Promise<boolean> {
  if (target.port !== listener.port) return false;
  const [targets, bound] = await Promise.all([resolveAliases(target.host), resolveAliases(listener.host)]);
  if (bound.some(isWildcard)) {
    const localIps = Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address));
    bound.push('localhost', ...[hostname(), ...localIps].map(normalizeHost), ...targets.filter(isLoopback));
  }
  return targets.some(
    (host) => bound.includes(host) || ((isLocalhost(host) || isWildcard(host)) && bound.some(isLocalhost)),
  );
}
