// A downstream or proxy that accepts connections and then stops responding must not make the exporter leak sockets.
import { subscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import net from 'node:net';
import { beforeAll, test } from 'vitest';
import { openTransport } from '../../../src/exporter/open-transport.js';
import { createAuthority } from '../../support/certificates.js';
import { createBatch, generateNames, getRecordNames } from '../../support/delivery.js';
import { startDownstream } from '../../support/downstream.js';
import { waitForAssertion } from '../../support/receivers.js';
import { createRotating } from '../../support/rotating.js';

/** An empty SETTINGS frame, which completes the server's part of the HTTP/2 handshake. */
const SETTINGS_FRAME = Buffer.from('000000040000000000', 'hex');
const GOAWAY_FRAME = Buffer.from('000008070000000000' + '0000000000000000', 'hex');

// A server cannot distinguish a closed socket from a half-closed one, so the exporter's sockets are observed too.
const clientSockets: { socket: net.Socket; port?: number }[] = [];
subscribe('net.client.socket', ({ socket }: any) =>
  socket.once('connect', () => clientSockets.push({ socket, port: socket.remotePort })),
);

let ca, identity;
beforeAll(async () => {
  const authority = await createAuthority();
  [ca, identity] = [authority.ca, await authority.issueCertificate()];
});

/**
 * Starts a TCP relay to `targetPort`, which is a proxy if `hasProxy` is set. Until `isRecovered` is set, it simulates
 * `fault`. It never closes a connection, even after the client's FIN.
 */
async function startRelay({ onTestFinished }, targetPort: number, fault: string, hasProxy: boolean) {
  const sockets: net.Socket[] = [];
  const server = net.createServer({ allowHalfOpen: true }, async (socket) => {
    sockets.push(socket.on('error', () => {}));
    const activeFault = relay.isRecovered ? undefined : fault;
    if (activeFault === 'no CONNECT response') return void socket.resume();
    if (hasProxy) {
      const [request] = await once(socket, 'data');
      if (String(request).startsWith('CONNECT')) socket.write('HTTP/1.1 200 OK\r\n\r\n');
      else socket.pause().unshift(request);
    }
    if (activeFault === 'SETTINGS only' || activeFault === 'GOAWAY only') socket.write(SETTINGS_FRAME);
    if (activeFault === 'GOAWAY only')
      socket.on('data', (chunk) => chunk.includes('lost') && socket.write(GOAWAY_FRAME));
    if (activeFault && activeFault !== 'no response') return void socket.resume();
    const target = net.connect(targetPort, '127.0.0.1').on('error', () => {});
    sockets.push(target);
    socket.on('data', (chunk) => target.write(chunk)).resume();
    target.pipe(socket, { end: false });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as net.AddressInfo;
  const accepted: net.Socket[] = [];
  server.on('connection', (socket) => accepted.push(socket));
  onTestFinished(() => {
    server.close();
    sockets.forEach((socket) => socket.destroy());
  });
  const relay = {
    port,
    isRecovered: false,
    countConnections: () => accepted.length,
    countOpenSockets: () =>
      Math.max(
        accepted.filter((socket) => socket.readable).length,
        clientSockets.filter((entry) => entry.port === port && !entry.socket.destroyed).length,
      ),
  };
  return relay;
}

const CASES = [
  ...['grpc', 'http/protobuf'].flatMap((protocol) =>
    ['no handshake', 'no response'].flatMap((fault) =>
      ['plaintext', 'TLS', 'plaintext, proxy', 'TLS, proxy'].map((route) => [protocol, route, fault]),
    ),
  ),
  ['grpc', 'TLS, proxy', 'no CONNECT response'],
  ['http/protobuf', 'TLS, proxy', 'no CONNECT response'],
  ['grpc', 'plaintext', 'SETTINGS only'],
  ['grpc', 'plaintext', 'GOAWAY only'],
];

test.concurrent.for(CASES)(
  '%s (%s) closes its sockets after %s, and delivers after recovery',
  async ([protocol, route, fault], context) => {
    const { expect, onTestFinished } = context;
    const [hasTls, hasProxy] = [route.includes('TLS'), route.includes('proxy')];
    const downstream = await startDownstream(protocol as any, {
      tls: hasTls ? identity : undefined,
      respond: () => (relay.isRecovered ? undefined : 'hang'),
    });
    onTestFinished(() => downstream.stop());
    const relay = await startRelay(context, downstream.port, fault, hasProxy);
    const destination = downstream.destination('traces', {
      tls: hasTls ? createRotating({ ca, servername: 'localhost' }) : undefined,
      proxy: hasProxy ? new URL(`http://127.0.0.1:${relay.port}`) : undefined,
      timeoutMs: 1000,
    });
    if (!hasProxy) destination.target = destination.target.replace(`:${downstream.port}`, `:${relay.port}`);
    const transport = openTransport(destination, { throttled() {} } as any);
    onTestFinished(() => transport.close());

    while (relay.countConnections() < 3)
      expect(await transport.send(createBatch(['lost']), 200)).toMatchObject({ cause: 'unavailable' });
    await expect.poll(relay.countOpenSockets, { timeout: 15_000 }).toBeLessThanOrEqual(1);

    relay.isRecovered = true;
    await waitForAssertion(async () => expect((await transport.send(createBatch([]), 1000)).ok).toBe(true));
    for (const name of generateNames(5)) expect((await transport.send(createBatch([name]), 60_000)).ok).toBe(true);
    expect(downstream.accepted.flatMap(getRecordNames).filter((name) => name !== 'lost')).toEqual(generateNames(5));
    transport.close();
    await expect.poll(relay.countOpenSockets, { timeout: 15_000 }).toBe(0);
  },
);
