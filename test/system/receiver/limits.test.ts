import { once } from 'node:events';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ACCEPTED } from '../../../src/otlp/outcome.js';
import {
  selectStatusCode,
  waitForAssertion,
  MiB,
  openUpload,
  startRawCall,
  startTestReceivers,
} from '../../support/receivers.js';

const SMALL = Buffer.alloc(100);

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

function measureLiveBuffers() {
  // The second collection waits for the sweep phase of the first.
  collectGarbage();
  collectGarbage();
  return process.memoryUsage().arrayBuffers;
}

/** Returns a handler that blocks every batch until `unblock` is called. */
function createBlockingHandler() {
  let unblock;
  const outcome = new Promise((resolve) => (unblock = () => resolve(ACCEPTED)));
  return { handle: () => outcome, unblock };
}

describe.each(['grpc', 'http/protobuf'])('%s', (protocol) => {
  const otherProtocol = protocol === 'grpc' ? 'http/protobuf' : 'grpc';

  test.each([false, true])('enforces the exact size limit and names it, gzip %s', async (gzip) => {
    const harness = await startTestReceivers({ limits: { maxRequestBytes: MiB, maxInFlightBytes: MiB } });
    const client = harness.connectClient(protocol, { gzip });
    for (const size of [MiB + 1, 40 * MiB]) {
      expect(await client.send('traces', Buffer.alloc(size))).toMatchObject({
        code: selectStatusCode(protocol, 8, 413),
        retryable: false,
        message: expect.stringMatching(/1048576 bytes.*limits\.max_request_bytes/),
      });
    }
    expect(await client.send('traces', Buffer.alloc(MiB))).toMatchObject({ ok: true });
    expect(harness.refused).toEqual(['traces too_large', 'traces too_large']);
  });

  test('refuses a declared length over the limit before the body is sent', async () => {
    const harness = await startTestReceivers();
    expect((await openUpload(protocol, harness.port(protocol), 65 * MiB).response).code).toBe(
      selectStatusCode(protocol, 8, 413),
    );
  });

  test('enforces the size limit on gzip data whose trailer understates the size', async () => {
    const harness = await startTestReceivers({ limits: { maxRequestBytes: MiB } });
    const bomb = Buffer.concat([gzipSync(Buffer.alloc(8 * MiB)), gzipSync(SMALL)]);
    const { stream, response } = openUpload(protocol, harness.port(protocol), bomb.length, 'gzip');
    stream.end(bomb);
    expect((await response).code).toBe(selectStatusCode(protocol, 8, 413));
  });

  test.each([false, true])('both listeners share the in-flight limit, gzip %s', async (gzip) => {
    const { handle, unblock } = createBlockingHandler();
    const harness = await startTestReceivers({ handle, limits: { maxInFlightBytes: 5 * MiB } });
    const first = harness.connectClient(otherProtocol, { gzip }).send('traces', Buffer.alloc(3 * MiB));
    await waitForAssertion(() => expect(harness.batches).toHaveLength(1));
    const client = harness.connectClient(protocol, { gzip });
    expect(await client.send('logs', Buffer.alloc(3 * MiB))).toMatchObject({
      code: selectStatusCode(protocol, 14, 503),
      retryAfterMs: undefined,
      message: expect.stringContaining('limits.max_in_flight_bytes'),
    });
    expect(harness.refused).toEqual(['logs overloaded']);
    unblock();
    expect((await first).ok).toBe(true);
    // These two requests fit together only if all earlier reservations were released.
    const retries = await Promise.all([1, 2].map(() => client.send('logs', Buffer.alloc(2.4 * MiB))));
    expect(retries.map(({ ok }) => ok)).toEqual([true, true]);
  });

  test('retains one copy of a body in flight and no copy of a refused body', async () => {
    const { handle, unblock } = createBlockingHandler();
    const harness = await startTestReceivers({ handle, limits: { maxInFlightBytes: 67 * MiB } });
    const body = Buffer.alloc(34 * MiB);
    openUpload(protocol, harness.port(protocol), body.length).stream.end(body);
    await waitForAssertion(() => expect(harness.batches).toHaveLength(1));
    if (protocol === 'grpc') openUpload(protocol, harness.port(protocol), body.length + 1).stream.write(body);
    else {
      // Node's HTTP client would disconnect after the refusal, which frees the body in any case.
      const socket = net.connect(harness.port(protocol), '127.0.0.1').on('error', () => {});
      onTestFinished(() => void socket.destroy());
      socket.write('POST /v1/traces HTTP/1.1\r\nhost: x\r\ncontent-type: application/json\r\n');
      socket.write(`content-length: ${body.length + 1}\r\n\r\n`);
      socket.write(body);
    }
    await waitForAssertion(() => expect(harness.refused).toEqual(['traces overloaded']));
    // Two copies are expected: the test's and the one in flight.
    await vi.waitFor(() => expect(measureLiveBuffers()).toBeLessThan(body.length * 2.5), 20_000);
    unblock();
  });

  test('a batch counts against the budget after its client disconnects', async () => {
    const { handle, unblock } = createBlockingHandler();
    const harness = await startTestReceivers({ handle, limits: { maxInFlightBytes: 5 * MiB } });
    const { stream } = openUpload(protocol, harness.port(protocol), 3 * MiB);
    stream.end(Buffer.alloc(3 * MiB));
    await waitForAssertion(() => expect(harness.batches).toHaveLength(1));
    await new Promise((resolve) => stream.destroy().on('close', resolve));
    expect(await harness.connectClient(protocol).send('logs', Buffer.alloc(3 * MiB))).toMatchObject({
      retryable: true,
    });
    unblock();
    expect((await harness.connectClient(protocol).send('logs', Buffer.alloc(3 * MiB))).ok).toBe(true);
  });

  test('accepts 300 concurrent requests when the downstream is slower than the read timeout', async () => {
    const { handle, unblock } = createBlockingHandler();
    const harness = await startTestReceivers({ handle });
    const client = harness.connectClient(protocol, { gzip: true });
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
    try {
      const replies = Array.from({ length: 300 }, () => client.send('traces', SMALL, { timeoutMs: 600_000 }));
      await waitForAssertion(() => expect(harness.batches).toHaveLength(300));
      vi.advanceTimersByTime(61_000);
      unblock();
      expect((await Promise.all(replies)).filter(({ ok }) => !ok)).toEqual([]);
    } finally {
      vi.useRealTimers();
    }
  });

  test('a large declared length alone does not reserve memory', async () => {
    const harness = await startTestReceivers();
    const stalled = Array.from({ length: 20 }, () => openUpload(protocol, harness.port(protocol), 60 * MiB));
    await Promise.all(stalled.map(({ stream }) => new Promise((resolve) => stream.write('x', resolve))));
    expect((await harness.connectClient(protocol).send('traces', Buffer.alloc(8 * MiB))).ok).toBe(true);
    expect(harness.refused).toEqual([]);
  });

  test('reserves the declared length after an eighth arrives, until the request stalls', async () => {
    const harness = await startTestReceivers({ limits: { maxInFlightBytes: 9 * MiB } });
    const { stream, response } = openUpload(protocol, harness.port(protocol), 8 * MiB);
    await new Promise((resolve) => stream.write(Buffer.alloc(MiB), resolve));
    const client = harness.connectClient(otherProtocol);
    await waitForAssertion(async () => {
      expect((await client.send('logs', Buffer.alloc(2 * MiB))).ok).toBe(true);
      expect(harness.refused).toContain('traces timeout');
    });
    expect((await response).message).toContain('stalled');
  });

  test('evicts a stalled request that fills the budget', async () => {
    const harness = await startTestReceivers({ limits: { maxInFlightBytes: 2 * MiB } });
    const { stream, response } = openUpload(protocol, harness.port(protocol), 2 * MiB);
    await new Promise((resolve) => stream.write(Buffer.alloc(2 * MiB - 50_000), resolve));
    const client = harness.connectClient(otherProtocol);
    await waitForAssertion(async () => {
      expect((await client.send('logs', Buffer.alloc(100_000))).ok).toBe(true);
      expect(harness.refused).toContain('traces timeout');
    });
    expect(await response).toEqual({
      code: selectStatusCode(protocol, 14, 503),
      message: expect.stringContaining('stalled'),
    });
  });

  test('refuses a body that exceeds the read timeout', async () => {
    const harness = await startTestReceivers({ limits: { readTimeoutMs: 500 } });
    const { stream, response } = openUpload(protocol, harness.port(protocol), MiB);
    const writeTimer = setInterval(() => stream.write('x'), 20);
    const closed = new Promise((resolve) => stream.on('close', resolve));
    expect(await response.finally(() => clearInterval(writeTimer))).toEqual({
      code: selectStatusCode(protocol, 14, 503),
      message: expect.stringContaining('limits.read_timeout'),
    });
    await closed;
    expect(harness.refused).toEqual(['traces timeout']);
  });

  test('counts a disconnection during the body as cancelled and forwards nothing', async () => {
    const harness = await startTestReceivers();
    const { stream } = openUpload(protocol, harness.port(protocol), 40 * MiB);
    await new Promise((resolve) => stream.write(Buffer.alloc(30 * MiB), resolve));
    (stream.session ?? stream).destroy();
    await waitForAssertion(() => expect(harness.refused).toEqual(['traces cancelled']));
    expect(harness.batches).toEqual([]);
  });

  test.each([
    ['sends no bytes', ''],
    ['stalls in its preamble', protocol === 'grpc' ? 'PRI * HT' : 'POST /v1/traces HTTP/1.1\r\nhost'],
  ])('closes a connection that %s', async (_, preamble) => {
    const harness = await startTestReceivers({ limits: { idleTimeoutMs: 100, readTimeoutMs: 100 } });
    const socket = net.connect(harness.port(protocol), '127.0.0.1').resume();
    socket.write(preamble);
    await once(socket, 'end');
    expect(socket.readableEnded).toBe(true);
  });
});

test('an idle gRPC connection is closed', async () => {
  const harness = await startTestReceivers({ limits: { idleTimeoutMs: 500 } });
  const { session, stream } = startRawCall(harness.port('grpc'));
  stream.end(Buffer.alloc(5));
  expect((await once(session, 'goaway'))[0]).toBe(0);
});

test('an HTTP client with connection: close that reads only after writing receives the refusal', async () => {
  const harness = await startTestReceivers({ limits: { maxRequestBytes: MiB } });
  const socket = net.connect(harness.port('http'), '127.0.0.1');
  socket.write('POST /v1/traces HTTP/1.1\r\nhost: x\r\nconnection: close\r\ncontent-type: application/json\r\n');
  socket.write(`transfer-encoding: chunked\r\n\r\n${(30 * MiB).toString(16)}\r\n${' '.repeat(30 * MiB)}`);
  await new Promise((resolve) => socket.write('\r\n0\r\n\r\n', resolve));
  expect(await text(socket)).toMatch(/^HTTP\/1.1 413 .*max_request_bytes/s);
});

test('a gRPC connection stays usable after many of its requests were refused mid-body', async () => {
  const harness = await startTestReceivers({ limits: { maxRequestBytes: 16 * MiB, maxInFlightBytes: 16 * MiB } });
  const client = harness.connectClient('grpc');
  const large = Buffer.alloc(15 * MiB);
  for (let round = 0; round < 6; round++) {
    const replies = await Promise.all(Array.from({ length: 8 }, () => client.send('traces', large)));
    expect(replies.filter(({ ok, retryable }) => !ok && !retryable)).toEqual([]);
    expect(replies.some(({ retryable }) => retryable)).toBe(true);
  }
  expect((await client.send('traces', large)).ok).toBe(true);
});
