import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { experimental } from '@grpc/grpc-js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openTransport } from '../../../src/exporter/open-transport.js';
import { SIGNAL_NAMES } from '../../../src/otlp/signals.js';
import { createAuthority } from '../../support/certificates.js';
import { startDownstream } from '../../support/downstream.js';
import { decodeRequest, createRequest, createSpan } from '../../support/otlp.js';
import { waitForAssertion, encodeGrpcPrefix, MiB, startTestReceivers } from '../../support/receivers.js';
import { createRotating } from '../../support/rotating.js';
import { PROTOCOLS } from '../../support/client.js';
import { startSlowLink } from '../../support/slow-link.js';

const BODY = createRequest('traces', [createSpan({ note: 'météo'.repeat(1000) })]);
const ACCEPTED = { ok: true, rejected: 0, message: '' };

function openExporter(destination) {
  const transport = openTransport(destination, { throttled() {} } as any);
  onTestFinished(() => transport.close());
  return (batch = {}, timeoutMs = 60_000): Promise<any> =>
    transport.send({ signal: 'traces', body: BODY, headers: {}, ...batch }, timeoutMs);
}

function openPort(protocol, port, overrides = {}) {
  const target = protocol === 'grpc' ? `127.0.0.1:${port}` : `http://127.0.0.1:${port}/v1/traces`;
  return openExporter({
    kind: 'remote',
    protocol,
    target,
    label: 'there',
    headers: createRotating({}),
    compression: 'none',
    ...overrides,
  });
}

async function startSink(protocol, options = {}) {
  const started = await startDownstream(protocol, options);
  onTestFinished(() => started.stop());
  return started;
}

async function listenOnLoopback(server) {
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  const sockets: net.Socket[] = [];
  onTestFinished(() => {
    server.close();
    sockets.forEach((socket) => socket.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

describe.each(PROTOCOLS)('%s', (protocol) => {
  test.each(['none', 'gzip'])('delivers with compression %s, on one connection', async (compression) => {
    const sink = await startSink(protocol);
    const send = openExporter(sink.destination('traces', { compression } as any));
    expect([await send(), await send(), await send({ body: Buffer.alloc(0) })]).toEqual([ACCEPTED, ACCEPTED, ACCEPTED]);
    expect(decodeRequest('traces', sink.requests[1].body)).toEqual(decodeRequest('traces', BODY));
    expect(sink.connections).toBe(1);
  });

  test.each(SIGNAL_NAMES)('reads a partial success for %s', async (signal) => {
    const sink = await startSink(protocol, { respond: () => ({ rejected: 200, message: 'trop âgé' }) });
    const outcome = await openExporter(sink.destination(signal))({ signal, body: createRequest(signal, [{}]) });
    expect(outcome).toEqual({ ok: true, rejected: 200, message: 'trop âgé' });
    expect(sink.requests[0].signal).toBe(signal);
  });

  test("classifies failures, preserving the downstream's message and retryAfterMs", async () => {
    const sink = await startSink(protocol);
    const send = openExporter(sink.destination());
    for (const cause of ['invalid', 'unauthenticated', 'forbidden', 'unsupported', 'internal', 'unavailable']) {
      sink.respond = () => ({ fail: cause as any, message: 'their words' });
      expect(await send()).toMatchObject({ cause, message: expect.stringMatching(`${sink.url} .*their words`) });
    }
    sink.respond = () => ({ fail: 'throttled', retryAfterMs: 7000, message: 'load too large' });
    expect(await send()).toMatchObject({ cause: 'unavailable', retryAfterMs: 7000 });
  });

  test('the size limits of a standard server and of a toolsieve gateway are both classified as too_large', async () => {
    const body = createRequest('traces', [createSpan({ note: 'x'.repeat(6 * MiB) })]);
    const stock = await startSink(protocol, { maxBytes: 4 * MiB });
    const gateway = await startTestReceivers({ limits: { maxRequestBytes: MiB } });
    for (const compression of ['none', 'gzip']) {
      for (const port of [stock.port, gateway.port(protocol)]) {
        expect(await openPort(protocol, port, { compression })({ body })).toMatchObject({ cause: 'too_large' });
      }
    }
  });

  test('a downstream that is stopped, resets or times out is unavailable, and is used again when it recovers', async () => {
    const sink = await startSink(protocol);
    const send = openExporter(sink.destination());
    await sink.stop();
    expect(await send()).toMatchObject({
      cause: 'unavailable',
      message: expect.stringMatching(
        /failed: (UNAVAILABLE: Error: )?connect ECONNREFUSED [\d.:]+\. Check that it is running/,
      ),
    });
    await sink.start();
    expect(await send()).toEqual(ACCEPTED);
    for (const fault of ['reset', 'hang'] as const) {
      await waitForAssertion(async () => expect(await send()).toEqual(ACCEPTED));
      sink.respond = () => fault;
      expect(await send({}, 200)).toMatchObject({ cause: 'unavailable' });
      sink.respond = () => {};
    }
    await waitForAssertion(async () => expect(await send()).toEqual(ACCEPTED));
  });

  test('sends rotated and forwarded headers, prefers its configured ones, and masks an echoed secret', async () => {
    const sink = await startSink(protocol);
    const headers = createRotating({ authorization: 'Bearer old-secret' });
    const send = openExporter(sink.destination('traces', { headers }));
    headers.set({ authorization: 'Bearer new-secret' });
    await send({ headers: { 'x-tenant': 'acme', authorization: 'theirs' } });
    expect(sink.requests[0].headers).toMatchObject({ authorization: 'Bearer new-secret', 'x-tenant': 'acme' });
    for (const response of [{ fail: 'unauthenticated' }, { rejected: 1 }]) {
      sink.respond = () => ({ ...response, message: 'bad token new-secret' }) as any;
      expect((await send()).message).toContain('bad token ****');
    }
    headers.set({ authorization: 'broken\nsecret' });
    expect(await send()).toMatchObject({ cause: 'unavailable', message: expect.not.stringContaining('secret') });
  });

  test('verifies the server, and presents a rotated client certificate', async () => {
    const [ours, theirs] = await Promise.all([createAuthority(), createAuthority()]);
    const sink = await startSink(protocol, {
      tls: { ca: ours.ca, ...(await ours.issueCertificate('collector.test')) },
    });
    const [identity, untrusted] = await Promise.all([ours.issueCertificate(), theirs.issueCertificate()]);
    const validTls = { ca: ours.ca, servername: 'collector.test', ...identity };
    const tls = createRotating<any>(validTls);
    const send = openExporter(sink.destination('traces', { tls }));
    const sendWith = (changes) => (tls.set({ ...validTls, ...changes }), send());
    expect(await send()).toEqual(ACCEPTED);
    expect((await sendWith({ ca: theirs.ca })).message).toContain("exporter's tls");
    expect((await sendWith({ servername: 'other.test' })).message).toContain("exporter's tls");
    expect(await sendWith(untrusted)).toMatchObject({
      cause: 'unavailable',
      message: expect.stringMatching(/certificate/),
    });
    expect(await sendWith({ ca: theirs.ca, rejectUnauthorized: false })).toEqual(ACCEPTED);
    expect(sink.requests).toHaveLength(2);
  });

  test('the failure message includes a remedy for a protocol or TLS mismatch', async () => {
    const { ca, issueCertificate } = await createAuthority();
    const other = await startSink(protocol === 'grpc' ? 'http/protobuf' : 'grpc');
    expect((await openPort(protocol, other.port)()).message).toContain('serves this protocol');
    const gateway = await startTestReceivers();
    expect((await openPort(protocol, gateway.port(protocol === 'grpc' ? 'http' : 'grpc'))()).cause).toBe('unsupported');
    const secure = await startSink(protocol, { tls: await issueCertificate() });
    expect((await openPort(protocol, secure.port)()).message).toContain('expects TLS');
    const plain = (await startSink(protocol)).destination('traces', {
      tls: createRotating({ ca, servername: 'localhost' }),
    });
    const outcome = await openExporter({ ...plain, target: plain.target.replace('http:', 'https:') })();
    expect(outcome.message).toMatch(/does not use TLS|expects TLS/);
  });
});

test.each([
  ['grpc', 8, 'grpc: received message larger than max (5000000 vs. 4194304)', 'too_large'],
  ['grpc', 8, 'gRPC message exceeds maximum size 4194304: 5000000', 'too_large'],
  ['grpc', 11, 'Error, decoded message length too large', 'too_large'],
  ['grpc', 8, 'RESOURCE_EXHAUSTED', 'unavailable'],
  ['grpc', 8, 'request responded with HTTP Status Code 429', 'unavailable'],
  ['grpc', 8, 'the monthly quota is used up', 'unavailable'],
  ['grpc', 8, 'request exceeds the rate limit', 'unavailable'],
  ['grpc', 8, 'grpc: received message after decompression larger than max (5 vs. 4)', 'too_large'],
  ...[2, 3, 13, 14].map((code) => ['grpc', code, 'grpc: received message larger than max (5 vs. 4)', 'too_large']),
  ...[500, 502, 503].map((code) => ['http/protobuf', code, 'http: request body too large', 'too_large']),
  ['grpc', 9, 'TRACE_TOO_LARGE: max size of trace (5000000) exceeded while adding 387 bytes', 'internal'],
  ['http/protobuf', 400, "Max entry size '262144' bytes exceeded for stream '{job=\"batch\"}'", 'invalid'],
  ...[1, 4, 10, 11, 15].map((code) => ['grpc', code, '', 'unavailable']),
  ...[2, 5, 6, 9].map((code) => ['grpc', code, '', 'internal']),
  ['http/protobuf', 422, '', 'invalid'],
  ['http/protobuf', 400, 'failed to process request: attribute value too large', 'invalid'],
  ['http/protobuf', 413, '', 'too_large'],
  ['http/protobuf', 429, 'grpc: received message larger than max (5000000 vs. 4194304)', 'too_large'],
  ...[407, 408, 429, 501, 502, 504, 507, 520, 530].map((code) => ['http/protobuf', code, '', 'unavailable']),
  ['http/protobuf', 400, 'Client sent an HTTP request to an HTTPS server.', 'unsupported'],
  ...[405, 415].map((code) => ['http/protobuf', code, '', 'unsupported']),
  ...[409, 500].map((code) => ['http/protobuf', code, '', 'internal']),
])('%s %i "%s" is %s', async (protocol, code, message, cause) => {
  const sink = await startSink(protocol, { respond: () => ({ code, message }) });
  expect((await openExporter(sink.destination())()).cause).toBe(cause);
});

describe('gRPC', () => {
  const serveStreams = (onStream) =>
    listenOnLoopback(
      http2.createServer().on('stream', (stream, headers) =>
        onStream(
          stream.on('error', () => {}),
          headers,
        ),
      ),
    );

  test('gzip sets grpc-encoding and the compressed flag, and a success needs no response message', async () => {
    let seen;
    const port = await serveStreams(async (stream, headers) => {
      seen = { encoding: headers['grpc-encoding'], framed: await buffer(stream) };
      stream.respond({ 'grpc-status': 0 }, { endStream: true });
    });
    expect(await openPort('grpc', port, { compression: 'gzip' })()).toEqual(ACCEPTED);
    expect([seen.encoding, seen.framed[0]]).toEqual(['gzip', 1]);
    expect(gunzipSync(seen.framed.subarray(5))).toEqual(BODY);
  });

  test.each(['NO_ERROR', 'INTERNAL_ERROR', 'PROTOCOL_ERROR', 'CANCEL', 'REFUSED_STREAM', 'ENHANCE_YOUR_CALM'])(
    'a stream reset with %s is not classified as a batch error',
    async (name) => {
      const port = await serveStreams((stream) => stream.close(http2.constants[`NGHTTP2_${name}`]));
      expect((await openPort('grpc', port)()).cause).toMatch(/^(unavailable|internal)$/);
    },
  );

  test.each([
    [413, 'too_large'],
    [503, 'unavailable'],
  ])("a proxy's HTTP %i is %s", async (status, cause) => {
    const port = await serveStreams((stream) => stream.respond({ ':status': status }, { endStream: true }));
    expect((await openPort('grpc', port)()).cause).toBe(cause);
  });

  test('an oversized response is not classified as an oversized request', async () => {
    const port = await serveStreams((stream) => {
      stream.respond({ 'content-type': 'application/grpc' });
      stream.write(encodeGrpcPrefix(5 * MiB));
    });
    expect((await openPort('grpc', port)()).cause).toBe('internal');
  });

  test("balances calls across a host name's addresses, and continues when one fails", async () => {
    const sinks = await Promise.all([startSink('grpc'), startSink('grpc')]);
    const addresses = sinks.map(({ port }) => ({ addresses: [{ host: '127.0.0.1', port }] }));
    // Replaces the DNS resolver, since a test cannot create two DNS records.
    class Replicas {
      constructor(
        _target,
        private listener,
      ) {}
      updateResolution() {
        const { listener } = this;
        this.listener = () => {};
        setImmediate(() => listener(experimental.statusOrFromValue(addresses), {}, null, ''));
      }
      destroy() {}
      static getDefaultAuthority = () => 'gateway';
    }
    experimental.registerResolver('replicas', Replicas);
    const send = openPort('grpc', 0, { target: 'replicas:gateway' });
    await waitForAssertion(async () => {
      await send();
      expect(Math.min(...sinks.map(({ requests }) => requests.length))).toBeGreaterThan(3);
    });
    await sinks[0].stop();
    await waitForAssertion(async () =>
      expect(await Promise.all([send(), send(), send()])).toEqual([ACCEPTED, ACCEPTED, ACCEPTED]),
    );
  });

  test('replaces a connection whose HTTP/2 handshake never completes', async () => {
    const sink = await startSink('grpc');
    let connections = 0;
    const port = await listenOnLoopback(
      net.createServer((socket) => {
        if (connections++ > 0) socket.pipe(net.connect(sink.port, '127.0.0.1').on('error', () => {})).pipe(socket);
      }),
    );
    const send = openPort('grpc', port);
    await waitForAssertion(async () => expect(await send({}, 500)).toEqual(ACCEPTED));
  });

  test('concurrent exports each arrive once when a high-latency gateway enforces its maximum connection age', async () => {
    const gateway = await startTestReceivers({ settings: { maxConnectionAgeMs: 150 } });
    const link = await startSlowLink(gateway.port('grpc'), 10);
    onTestFinished(link.close);
    const send = openPort('grpc', link.port);
    let sent = 0;
    const loops = [100, 100, 50_000, 2 * MiB].map(async (size) => {
      for (; link.connections < 8; sent++) expect(await send({ body: Buffer.alloc(size) })).toEqual(ACCEPTED);
    });
    await Promise.all(loops);
    expect(gateway.batches).toHaveLength(sent);
  });
});

describe('HTTP', () => {
  async function serveResponses(respond, overrides: any = () => ({})) {
    const port = await listenOnLoopback(
      http.createServer((request, response) => request.resume().on('end', () => respond(response, request))),
    );
    return openPort('http/protobuf', port, overrides(port));
  }

  test('a request on a keep-alive connection that the server has just closed is retried transparently', async () => {
    const used = new Set();
    const send = await serveResponses((response, { socket }) =>
      used.has(socket) ? socket.destroy() : used.add(socket) && response.end(),
    );
    await Promise.all([send(), send(), send()]);
    expect(await send()).toEqual(ACCEPTED);
    expect(used.size).toBe(4);
  });

  test('a redirect to another origin is reported and not followed', async () => {
    const elsewhere = await startSink('http/protobuf');
    const location = `${elsewhere.url}/v1/traces`;
    const send = await serveResponses((response) => response.writeHead(307, { location: `${location}?key=k` }).end());
    expect(await send()).toMatchObject({
      cause: 'unavailable',
      message: expect.stringContaining(`${location}, which`),
    });
    expect(elsewhere.connections).toBe(0);
  });

  test.each([
    [301, 1],
    [307, 6],
  ])('a %i redirect loop ends after %i requests', async (status, expected) => {
    let requests = 0;
    const send = await serveResponses((response) => response.writeHead(status, { location: `/${++requests}` }).end());
    expect([(await send()).cause, requests]).toEqual(['unavailable', expected]);
  });

  test("a key in the URL's query is masked when the server echoes it", async () => {
    const send = await serveResponses(
      (response, { url }) => response.writeHead(404, { 'content-type': 'text/plain' }).end(`Cannot POST ${url}`),
      (port) => ({ target: `http://127.0.0.1:${port}/v1/traces?key=top%2Fsecret` }),
    );
    expect((await send()).message).toContain('Cannot POST /v1/traces?****');
  });

  test.each([
    ['application/json', '{"id":"job-1","partialSuccess":{"rejectedSpans":3}}', { ok: true, rejected: 3 }],
    ['application/json', '[]', ACCEPTED],
    ['text/plain', 'OK', ACCEPTED],
    ['application/x-protobuf', '\n\0', ACCEPTED],
    ['text/html', '<!doctype html>', { cause: 'unsupported' }],
  ])('classifies a 200 response with %s %j', async (type, body, outcome) => {
    const send = await serveResponses((response) => response.writeHead(200, { 'content-type': type }).end(body));
    expect(await send()).toMatchObject(outcome);
  });

  test.each([
    [200, 'internal'],
    [503, 'unavailable'],
  ])('an unbounded %i response is truncated', async (status, cause) => {
    const send = await serveResponses((response) => {
      const writeChunk = () => response.write(Buffer.alloc(MiB, 'x'));
      response.writeHead(status).on('drain', writeChunk);
      writeChunk();
    });
    const outcome = await send();
    expect([outcome.cause, outcome.message.length < 1000]).toEqual([cause, true]);
  });

  test('an incomplete response is not a success', async () => {
    const send = await serveResponses((response) =>
      response.writeHead(200, { 'content-length': 9 }).write('x', () => response.destroy()),
    );
    expect((await send()).cause).toBe('unavailable');
  });

  test('Retry-After may be a date', async () => {
    const date = new Date(Date.now() + 3_600_000).toUTCString();
    const { retryAfterMs } = await (
      await serveResponses((response) => response.writeHead(503, { 'retry-after': date }).end())
    )();
    expect(Math.round(retryAfterMs / 600_000)).toBe(6);
  });

  test('a batch that cannot be converted to JSON is invalid', async () => {
    const send = openExporter((await startSink('http/json')).destination());
    expect((await send({ body: Buffer.from([0x0a, 0x7f]) })).cause).toBe('invalid');
  });
});

test('the none destination accepts a batch', async () => {
  expect(await openExporter({ kind: 'none' })()).toEqual(ACCEPTED);
});
