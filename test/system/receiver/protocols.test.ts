import { once } from 'node:events';
import net from 'node:net';
import { deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MalformedError } from '../../../src/otlp/outcome.js';
import { SIGNAL_NAMES } from '../../../src/otlp/signals.js';
import { decodeRequest, createRequest, createSpan } from '../../support/otlp.js';
import {
  selectStatusCode,
  encodeGrpcPrefix,
  openUpload,
  startRawCall,
  startTestReceivers,
} from '../../support/receivers.js';
import { PROTOCOLS } from '../../support/client.js';

const BODIES = {
  traces: createRequest('traces', [createSpan({ note: 'météo'.repeat(40_000) })]),
  logs: createRequest('logs', [{ body: { stringValue: 'hello' } }]),
  metrics: createRequest('metrics', [{ name: 'm', gauge: { dataPoints: [{ asInt: '9223372036854775807' }] } }]),
};
const BODY = BODIES.traces;

describe.each(PROTOCOLS)('%s', (protocol) => {
  test.each([false, true])('passes every signal to the handler, gzip %s', async (gzip) => {
    const harness = await startTestReceivers();
    const client = harness.connectClient(protocol, { gzip });
    for (const signal of SIGNAL_NAMES) {
      expect(await client.send(signal, BODIES[signal])).toMatchObject({ ok: true, rejected: 0, message: '' });
      expect(harness.batches.at(-1).signal).toBe(signal);
      expect(decodeRequest(signal, harness.batches.at(-1).body)).toEqual(decodeRequest(signal, BODIES[signal]));
    }
    expect(await client.send('traces', Buffer.alloc(0))).toMatchObject({ ok: true });
    expect([harness.refused, harness.logs]).toEqual([[], []]);
  });

  test('returns a partial success or a warning to the client', async () => {
    const harness = await startTestReceivers();
    for (const signal of SIGNAL_NAMES) {
      for (const partial of [
        { rejected: 300, message: 'trop âgé' },
        { rejected: 0, message: 'slow down' },
      ]) {
        harness.handle = () => ({ ok: true, ...partial });
        expect(await harness.connectClient(protocol).send(signal, BODIES[signal])).toMatchObject({
          ok: true,
          ...partial,
        });
      }
    }
  });

  test.each([
    ['invalid', 3, 400],
    ['unauthenticated', 16, 401],
    ['forbidden', 7, 403],
    ['unsupported', 12, 404],
    ['too_large', 8, 413],
    ['internal', 13, 500],
  ])('a failure with cause %s is not retryable, even with a retry delay', async (cause, grpc, http) => {
    const harness = await startTestReceivers({
      handle: () => ({ ok: false, cause, message: '100% naïve', retryAfterMs: 5 }),
    });
    expect(await harness.connectClient(protocol).send('logs', BODIES.logs)).toMatchObject({
      code: selectStatusCode(protocol, grpc, http),
      retryable: false,
      retryAfterMs: undefined,
      message: '100% naïve',
    });
    expect(harness.refused).toEqual([`logs ${cause}`]);
  });

  test.each([
    [undefined, undefined, undefined],
    [2500, 2500, 3000],
  ])('an unavailable response has a retry delay only if the handler set one (%s)', async (retryAfterMs, grpc, http) => {
    const harness = await startTestReceivers({
      handle: () => ({ ok: false, cause: 'unavailable', message: 'x', retryAfterMs }),
    });
    expect(await harness.connectClient(protocol).send('traces', BODY)).toMatchObject({
      code: selectStatusCode(protocol, 14, 503),
      retryAfterMs: selectStatusCode(protocol, grpc, http),
    });
  });

  test('truncates a long error message and replaces its unpaired surrogate', async () => {
    const harness = await startTestReceivers({
      handle: () => ({ ok: false, cause: 'unavailable', message: `\ud800${'天'.repeat(1e5)}` }),
    });
    expect((await harness.connectClient(protocol).send('traces', BODY)).message).toMatch(/^\ufffd天{300,400}\ufffd?$/);
  });

  test('reports a malformed batch as invalid, and a bug as internal without its message', async () => {
    const harness = await startTestReceivers({ handle: () => Promise.reject(new MalformedError('bad byte 7')) });
    const client = harness.connectClient(protocol);
    expect(await client.send('traces', BODY)).toMatchObject({
      code: selectStatusCode(protocol, 3, 400),
      message: 'bad byte 7',
    });
    harness.handle = () => Promise.reject(new TypeError('near\nCANARY_text'));
    const reply = await client.send('traces', BODY);
    expect(reply.code).toBe(selectStatusCode(protocol, 13, 500));
    expect(harness.logs[1]).toMatch(/TypeError.*protocols\.test/);
    expect(harness.logs[1] + reply.message).not.toContain('CANARY');
    expect(harness.refused).toEqual(['traces invalid', 'traces internal']);
  });

  test('a request to the wrong port gets a non-retryable error that names the port', async () => {
    const harness = await startTestReceivers();
    const reply = await harness.connectClient(protocol, {}, protocol === 'grpc' ? 'http' : 'grpc').send('traces', BODY);
    const message = protocol === 'grpc' ? /This is the OTLP\/HTTP port/ : /This is the OTLP\/gRPC port/;
    expect(reply).toMatchObject({ ok: false, retryable: false, message: expect.stringMatching(message) });
    expect(harness.logs).toEqual([expect.stringMatching(message)]);
  });
});

describe.each(['grpc', 'http'])('encodings over %s', (protocol) => {
  async function sendBody(bytes, encoding) {
    const harness = await startTestReceivers();
    const { stream, response } = openUpload(protocol, harness.port(protocol), bytes.length, encoding);
    stream.end(bytes);
    return { ...(await response), body: harness.batches[0]?.body };
  }

  test('decompresses deflate, zlib, and gzip whose last member understates the size', async () => {
    const members = Buffer.concat([gzipSync(BODY.subarray(0, -9)), gzipSync(BODY.subarray(-9))]);
    for (const name of ['deflate', 'zlib'])
      expect((await sendBody(deflateSync(BODY), name)).body.equals(BODY)).toBe(true);
    expect((await sendBody(members, 'gzip')).body.equals(BODY)).toBe(true);
  });

  test.each([
    ['truncated', gzipSync(BODY).subarray(0, 200)],
    ['plain', BODY],
  ])('refuses a %s body that is declared as gzip', async (_, bytes) => {
    const { code, message } = await sendBody(bytes, 'gzip');
    expect([code, message]).toEqual([
      selectStatusCode(protocol, 3, 400),
      expect.stringContaining('cannot be decompressed'),
    ]);
  });

  test('refuses an unsupported encoding and names the cause', async () => {
    const { code, message } = await sendBody(BODY, 'snappy');
    expect([code, message]).toEqual([
      selectStatusCode(protocol, 12, 400),
      expect.stringContaining('Unsupported encoding'),
    ]);
  });
});

describe('HTTP', () => {
  const json = { 'content-type': 'Application/JSON; charset=utf-8' };

  test.each([
    ['POST', '/v1/trace', json, '{}', 404, '/v1/traces'],
    ['POST', '/v1development/profiles', json, '{}', 404, 'Profiles'],
    ['GET', '/v1/traces', json, undefined, 405, 'POST'],
    ['POST', '/v1/traces', { 'content-type': 'text/plain' }, '{}', 415, 'application/x-protobuf'],
    ['POST', '/v1/traces', json, '{"resourceSpans":', 400, 'OTLP/JSON'],
  ])('%s %s %j %s returns %i', async (method, path, headers, body, status, cause) => {
    const harness = await startTestReceivers();
    const response = await fetch(`http://127.0.0.1:${harness.port('http')}${path}`, { method, headers, body });
    expect(response.status).toBe(status);
    expect(response.headers.get('allow')).toBe(status === 405 ? 'POST' : null);
    expect((await response.json()).message).toContain(cause);
    expect(harness.logs).toEqual([expect.stringContaining(cause)]);
    expect(harness.refused).toHaveLength(1);
  });

  test('accepts a chunked body, a query and a charset that arrive byte by byte', async () => {
    const harness = await startTestReceivers();
    const socket = net.connect({ host: '127.0.0.1', port: harness.port('http'), noDelay: true });
    onTestFinished(() => void socket.destroy());
    const head = `POST /v1/logs?a=b HTTP/1.1\r\nhost: x\r\ncontent-type: ${json['content-type']}\r\ntransfer-encoding: chunked`;
    for (const byte of `${head}\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n`) {
      await new Promise((resolve) => socket.write(byte, () => setImmediate(resolve)));
    }
    expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 200 .*content-type: application\/json.*\{\}$/s);
  });
});

describe('gRPC', () => {
  const framed = Buffer.concat([encodeGrpcPrefix(BODIES.logs.length), BODIES.logs]);

  test.each([
    ['/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export', 'Profiles', 'Profiles'],
    ['/acme.Shop/Buy', 'Unknown gRPC method', '/acme.Shop/Buy'],
  ])('returns UNIMPLEMENTED for %s', async (path, expectedMessage, expectedLog) => {
    const harness = await startTestReceivers();
    const { stream, response } = startRawCall(harness.port('grpc'), { ':path': path });
    stream.end(framed);
    expect(await response).toEqual({ code: 12, message: expect.stringContaining(expectedMessage) });
    expect(harness.logs).toEqual([expect.stringContaining(expectedLog)]);
  });

  test('refuses OTLP/HTTP over HTTP/2 and logs that the port is wrong', async () => {
    const harness = await startTestReceivers();
    const { stream } = startRawCall(harness.port('grpc'), {
      ':path': '/v1/traces',
      'content-type': 'application/json',
    });
    expect((await once(stream.end('{}'), 'response'))[0][':status']).toBe(415);
    expect(harness.logs).toEqual([expect.stringContaining('This is the OTLP/gRPC port')]);
  });

  test.each([
    ['no message', Buffer.alloc(0)],
    ['a truncated message', framed.subarray(0, -1)],
    ['two messages', Buffer.concat([framed, framed])],
    ['a message and a half', Buffer.concat([framed, framed.subarray(0, 9)])],
  ])('returns INVALID_ARGUMENT for a call with %s', async (_, bytes) => {
    const harness = await startTestReceivers();
    const { stream, response } = startRawCall(harness.port('grpc'));
    stream.end(bytes);
    expect((await response).code).toBe(3);
    expect(harness.batches).toEqual([]);
  });

  test('accepts a prefix and a message that arrive byte by byte', async () => {
    const harness = await startTestReceivers();
    const { stream, response } = startRawCall(harness.port('grpc'));
    for (const byte of framed) await new Promise((resolve) => stream.write(Buffer.of(byte), resolve));
    stream.end();
    expect((await response).code).toBe(0);
    expect(harness.batches[0].body).toEqual(BODIES.logs);
  });

  test('sets the deadline of the batch from grpc-timeout', async () => {
    const harness = await startTestReceivers();
    const before = Date.now();
    await harness.connectClient('grpc').send('traces', BODY, { timeoutMs: 600_000 });
    expect(harness.batches[0].deadline).toBeGreaterThan(before + 599_000);
    expect(harness.batches[0].deadline).toBeLessThan(Date.now() + 601_000);
    const { stream, response } = startRawCall(harness.port('grpc'));
    stream.end(framed);
    await response;
    expect(harness.batches[1].deadline).toBeUndefined();
  });

  test('advertises large flow-control windows', async () => {
    const { session } = startRawCall((await startTestReceivers()).port('grpc'));
    const [settings] = await once(session, 'remoteSettings');
    expect(settings).toMatchObject({
      initialWindowSize: 8 * 2 ** 20,
      maxFrameSize: 2 ** 20,
      maxConcurrentStreams: 1024,
    });
    await expect.poll(() => session.state.remoteWindowSize, { timeout: 30_000 }).toBe(32 * 2 ** 20);
  });
});
