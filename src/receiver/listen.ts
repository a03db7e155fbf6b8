import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { formatAddress } from '../config/network/addresses.js';
import type { Address } from '../config/settings.js';
import { UsageError } from '../util/errors.js';

export interface Listener {
  server: Server;
  /** Stops listening and closes each connection once it has no request in flight. Then calls `onClosed`. */
  close(onClosed: () => void): void;
}

const ERROR_TEXTS: Record<string, string> = {
  EADDRINUSE: 'the port is in use. Stop the process that is listening on it, or',
  EACCES: 'permission denied. Use a port above 1023:',
  EADDRNOTAVAIL: 'the address is not local. To listen on all interfaces, use 0.0.0.0:',
};

/**
 * Binds `server` and returns the address with the assigned port. Throws a `UsageError` on failure, which names `flag`,
 * the listener's command-line option.
 */
export async function startListening(server: Server, { host, port }: Address, flag: string): Promise<Address> {
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    const errorText = ERROR_TEXTS[code] ?? `${message}. Check the address, or`;
    const address = formatAddress({ host, port });
    throw new UsageError(`Cannot listen on ${address}: ${errorText} choose another address with --${flag}.`);
  }
  return { host, port: (server.address() as AddressInfo).port };
}
