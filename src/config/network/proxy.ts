// Selects a proxy from HTTP_PROXY, HTTPS_PROXY and NO_PROXY, in the same way for gRPC, HTTP and the policy URL.
import type { Agent, AgentOptions } from 'node:http';
import { BlockList, isIP } from 'node:net';
import { UsageError } from '../../util/errors.js';
import type { Address } from '../settings.js';
import { isLoopback } from './addresses.js';

type ProxyAgentOptions = AgentOptions & { signal?: AbortSignal };

const getIpFamily = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 6 ? 'ipv6' : 'ipv4');

/**
 * Whether the NO_PROXY `entry` matches the address. An entry is `*`, a domain (including its subdomains), an IP address
 * or a CIDR range, each with an optional port.
 */
function matchesNoProxy(entry: string, { host, port }: Address): boolean {
  const [, name = entry, onlyPort = port] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (Number(onlyPort) !== port) return false;
  const [, ip = name, bits] = /^(.+)\/(\d+)$/.exec(name) ?? [];
  if (name === '*') return true;
  if (!isIP(host)) return `.${host.replace(/\.$/, '')}`.endsWith(`.${name.replace(/^\*?\.|\.$/g, '')}`);
  const allBits = isIP(ip) === 6 ? 128 : 32;
  if (!isIP(ip) || Number(bits) > allBits) return false;
  const range = new BlockList();
  range.addSubnet(ip, Number(bits ?? allBits), getIpFamily(ip));
  return range.check(host, getIpFamily(host));
}

/** Returns the proxy for `server`, or undefined for a direct connection. Throws if the proxy variable is invalid. */
export function resolveProxy(server: Address, encrypted: boolean, env: NodeJS.ProcessEnv): URL | undefined {
  /** Returns `variable` if it is non-blank in `env`, otherwise its uppercase form. */
  const resolveName = (variable: string): string => (env[variable]?.trim() ? variable : variable.toUpperCase());
  const variable = resolveName(encrypted ? 'https_proxy' : 'http_proxy');
  const value = env[variable]?.trim();
  const exemptions = env[resolveName('no_proxy')]?.toLowerCase().match(/[^\s,]+/g) ?? [];
  if (!value || isLoopback(server.host) || exemptions.some((entry) => matchesNoProxy(entry, server))) return undefined;
  try {
    const proxy = new URL(value.includes('://') ? value : `http://${value}`);
    // Throws on an invalid percent escape, which would otherwise fail every request.
    decodeURIComponent(proxy.username + proxy.password);
    // grpc-js supports only http: proxies.
    if (proxy.protocol === 'http:') return proxy;
  } catch {
    // Neither `value` nor the error may be reported, because both can contain a password.
  }
  throw new UsageError(
    `${variable}: must be a URL such as http://user:password@proxy:3128, with special characters percent-encoded; ` +
      `to reach ${server.host} directly, add it to NO_PROXY`,
  );
}

/**
 * Returns an agent that uses a CONNECT tunnel if `encrypted` is set, and plain proxy requests otherwise, because many
 * proxies allow tunnels only to port 443.
 */
export async function createProxyAgent(proxy: URL, encrypted: boolean, options: ProxyAgentOptions): Promise<Agent> {
  return encrypted
    ? new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, options)
    : new (await import('http-proxy-agent')).HttpProxyAgent(proxy, options);
}
