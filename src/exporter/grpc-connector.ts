// Takes ownership of a gRPC channel's sockets. grpc-js has no handshake timeout and closes a connection only
// gracefully, so it never releases a socket whose peer does not respond.
import type { ChannelCredentials } from '@grpc/grpc-js';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';

/** A CONNECT tunnel through `proxy` to `authority`, which is the downstream's `host:port`. */
export interface Tunnel {
  proxy: URL;
  authority: string;
}

/** Opens `tunnel` on `socket`, which is connected to the proxy. grpc-js's own tunnel cannot be aborted. */
async function openTunnel(socket: Socket, { proxy: { username, password }, authority }: Tunnel): Promise<void> {
  const credentials = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64');
  const headers = {
    host: authority,
    connection: 'keep-alive',
    ...((username || password) && { 'proxy-authorization': `Basic ${credentials}` }),
  };
  const connect = request({ method: 'CONNECT', path: authority, headers, createConnection: () => socket }).end();
  const [{ statusCode }, , head] = (await once(connect, 'connect')) as [IncomingMessage, Socket, Buffer];
  if (statusCode !== 200) throw new Error(`the proxy returned HTTP ${statusCode}`);
  if (head.length > 0) socket.unshift(head);
}

/**
 * Intercepts each TCP connection of the channel that uses `credentials`, before its handshakes, and opens `tunnel` on
 * it if set. Returns a function that destroys the channel's sockets, including those that connect later.
 */
export function interceptSockets(credentials: ChannelCredentials, tunnel: Tunnel | undefined): () => void {
  const sockets = new Set<Socket>();
  let isDestroyed = false;
  const createConnector = credentials._createSecureConnector.bind(credentials);
  credentials._createSecureConnector = (target, ...options) => {
    // With a tunnel, `target` is the proxy, but the certificate must match the downstream.
    const connector = createConnector(tunnel ? { scheme: 'dns', path: tunnel.authority } : target, ...options);
    const secureSocket = connector.connect.bind(connector);
    connector.connect = async (socket) => {
      // grpc-js destroys `socket` if this function throws.
      if (isDestroyed) throw new Error('the channel is closed');
      sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
      if (tunnel) await openTunnel(socket, tunnel);
      const result = await secureSocket(socket);
      // After a GOAWAY, Node ends its side of the connection and would wait indefinitely for the peer to do the same.
      result.socket.on('finish', () => result.socket.destroy());
      return result;
    };
    return connector;
  };
  return () => {
    isDestroyed = true;
    for (const socket of sockets) socket.destroy();
  };
}
