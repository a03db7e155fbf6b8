// Observes how the gRPC receiver closes a connection, with a client that reads and writes raw HTTP/2 frames.
import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { SIGNALS } from '../../../src/otlp/signals.js';
import { createAuthority } from '../../support/certificates.js';
import { createFakeClock } from '../../support/clock.js';
import { createBatch, generateNames, getRecordNames } from '../../support/delivery.js';
import { encodeGrpcPrefix, startTestReceivers, waitForAssertion } from '../../support/receivers.js';
import { createRotating } from '../../support/rotating.js';

const [DATA, HEADERS, SETTINGS, PING, GOAWAY] = [0, 1, 4, 6, 7];
const [END_STREAM, ACK, END_HEADERS] = [1, 1, 4];
const FRAME_HEADER_BYTES = 9;
const MAX_STREAM_ID = 2 ** 31 - 1;
const PING_TIMEOUT_MS = 1000;

/** The headers of an Export call, as HPACK literals. */
const HEADER_BLOCK = Buffer.concat(
  Object.entries({
    ':method': 'POST',
    ':scheme': 'http',
    ':authority': 'localhost',
    ':path': SIGNALS.traces.grpcPath,
    'content-type': 'application/grpc',
  }).map(([name, value]) => Buffer.from([0, name.length, ...Buffer.from(name), value.length, ...Buffer.from(value)])),
);

/** Starts HTTP/2 on `socket`. The client ignores GOAWAY frames, so its later calls simulate calls in transit. */
function createFrameClient(socket: net.Socket) {
  onTestFinished(() => void socket.destroy());
  const frames: { type: number; flags: number; streamId: number; payload: Buffer }[] = [];
  let unread = Buffer.alloc(0);
  socket
    .on('error', () => {})
    .on('data', (chunk: Buffer) => {
      unread = Buffer.concat([unread, chunk]);
      while (unread.length >= FRAME_HEADER_BYTES) {
        const end = FRAME_HEADER_BYTES + unread.readUIntBE(0, 3);
        if (end > unread.length) return;
        const payload = unread.subarray(FRAME_HEADER_BYTES, end);
        frames.push({ type: unread[3], flags: unread[4], streamId: unread.readUInt32BE(5), payload });
        unread = unread.subarray(end);
      }
    });

  function writeFrame(type: number, flags: number, streamId: number, payload: Buffer = Buffer.alloc(0)) {
    const header = Buffer.of(0, 0, 0, type, flags, 0, 0, 0, 0);
    header.writeUIntBE(payload.length, 0, 3);
    header.writeUInt32BE(streamId, 5);
    socket.write(Buffer.concat([header, payload]));
  }
  const waitForFrame = (predicate) => waitForAssertion(() => frames.find(predicate) ?? expect.fail('no such frame'));

  socket.write('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n');
  writeFrame(SETTINGS, 0, 0);
  return {
    writeFrame,
    closed: once(socket, 'close'),
    waitForPing: () => waitForFrame(({ type }) => type === PING),
    /** Sends the span with `index`, and waits for the trailers of the response. */
    async exportSpan(index: number) {
      const { body } = createBatch([`s${index}`]);
      const id = 2 * index + 1;
      writeFrame(HEADERS, END_HEADERS, id, HEADER_BLOCK);
      writeFrame(DATA, END_STREAM, id, Buffer.concat([encodeGrpcPrefix(body.length), body]));
      await waitForFrame(({ type, flags, streamId }) => type === HEADERS && streamId === id && flags & END_STREAM);
    },
    /** Returns the last stream ID and the error code of each distinct GOAWAY frame. Node repeats the final one. */
    getGoaways: () =>
      frames
        .filter(({ type }) => type === GOAWAY)
        .filter(({ payload }, index, all) => index === 0 || !payload.equals(all[index - 1].payload))
        .map(({ payload }) => [payload.readUInt32BE(0), payload.readUInt32BE(4)]),
  };
}

test.each(['the maximum connection age', 'the idle timeout', 'shutdown'])(
  'at %s, a call between the two GOAWAY frames succeeds',
  async (trigger) => {
    const clock = createFakeClock();
    const maxConnectionAgeMs = trigger === 'the maximum connection age' ? 0 : 1e9;
    const harness = await startTestReceivers({
      clock,
      settings: { maxConnectionAgeMs },
      limits: { idleTimeoutMs: 60_000 },
    });
    const client = createFrameClient(net.connect(harness.port('grpc'), '127.0.0.1'));
    await client.exportSpan(0);
    if (trigger === 'the idle timeout') await clock.advance(60_000);
    if (trigger === 'shutdown') void harness.close(1e9);
    const ping = await client.waitForPing();
    await client.exportSpan(1);
    expect(client.getGoaways()).toEqual([[MAX_STREAM_ID, 0]]);
    client.writeFrame(PING, ACK, 0, ping.payload);
    await client.closed;
    expect(client.getGoaways()).toEqual([
      [MAX_STREAM_ID, 0],
      [3, 0],
    ]);
    expect(harness.batches.flatMap(getRecordNames)).toEqual(generateNames(2));
  },
);

test('a client that does not acknowledge the PING receives the final GOAWAY after a timeout', async () => {
  const clock = createFakeClock();
  const harness = await startTestReceivers({ clock, settings: { maxConnectionAgeMs: 0 } });
  const client = createFrameClient(net.connect(harness.port('grpc'), '127.0.0.1'));
  await client.exportSpan(0);
  await client.waitForPing();
  await clock.advance(PING_TIMEOUT_MS);
  await client.closed;
  expect(client.getGoaways()).toEqual([
    [MAX_STREAM_ID, 0],
    [1, 0],
  ]);
});

test('a TLS connection receives only the final GOAWAY', async () => {
  const { ca, issueCertificate } = await createAuthority();
  const identity = createRotating(await issueCertificate());
  const harness = await startTestReceivers({ tls: identity, settings: { maxConnectionAgeMs: 0 } });
  const client = createFrameClient(tls.connect(harness.port('grpc'), '127.0.0.1', { ca, ALPNProtocols: ['h2'] }));
  await client.exportSpan(0);
  await client.closed;
  expect(client.getGoaways()).toEqual([[1, 0]]);
});
