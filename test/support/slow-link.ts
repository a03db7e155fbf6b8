import { once } from 'node:events';
import net from 'node:net';

/** Starts a TCP relay on loopback that adds `roundTripMs` of delay, half in each direction, and no other limit. */
export async function startSlowLink(targetPort: number, roundTripMs: number) {
  const sockets = new Set<net.Socket>();
  const scheduleDelayed = (action: () => void) => setTimeout(action, roundTripMs / 2);

  function pipeDelayed(from: net.Socket, to: net.Socket) {
    sockets.add(from);
    from.on('data', (chunk) => scheduleDelayed(() => to.write(chunk)));
    from.on('error', () => {});
    from.on('close', () => {
      sockets.delete(from);
      scheduleDelayed(() => to.end());
    });
  }

  const server = net.createServer({ noDelay: true }, (clientSocket) => {
    const targetSocket = net.connect({ host: '127.0.0.1', port: targetPort, noDelay: true });
    link.connections++;
    pipeDelayed(clientSocket, targetSocket);
    pipeDelayed(targetSocket, clientSocket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const link = {
    port: (server.address() as net.AddressInfo).port,
    connections: 0,
    close() {
      server.close();
      sockets.forEach((socket) => socket.destroy());
    },
  };
  return link;
}
