import { once } from 'node:events';
import net from 'node:net';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ACCEPTED } from '../../../src/otlp/outcome.js';
import { createAuthority } from '../../support/certificates.js';
import { selectStatusCode, waitForAssertion, startTestReceivers } from '../../support/receivers.js';
import { createRotating } from '../../support/rotating.js';
import { createClient } from '../../support/client.js';
import { startSlowLink } from '../../support/slow-link.js';

const BODY = Buffer.alloc(200_000, 1);

let primary, secondary;
beforeAll(async () => {
  [primary, secondary] = await Promise.all(
    [1, 2].map(async () => {
      const { ca, issueCertificate } = await createAuthority();
      return { ca, identity: await issueCertificate() };
    }),
  );
});

describe.each(['grpc', 'http/protobuf'])('%s', (protocol) => {
  const sendTraces = (harness, options, listenerProtocol = protocol) =>
    harness.connectClient(protocol, options, listenerProtocol).send('traces', BODY);

  test('serves a rotated TLS certificate to new connections and keeps existing connections open', async () => {
    const tls = createRotating(primary.identity);
    const harness = await startTestReceivers({ tls });
    const existingClient = harness.connectClient(protocol, { tls: { ca: primary.ca } });
    expect((await existingClient.send('traces', BODY)).ok).toBe(true);
    expect(harness.batches[0].body.equals(BODY)).toBe(true);
    tls.set(secondary.identity);
    expect((await sendTraces(harness, { tls: { ca: secondary.ca } })).ok).toBe(true);
    expect((await sendTraces(harness, { tls: { ca: primary.ca } })).ok).toBe(false);
    expect((await existingClient.send('traces', BODY)).ok).toBe(true);
  });

  test('mutual TLS accepts only certificates from the current CA and logs each failure', async () => {
    const tls = createRotating({ ...primary.identity, ca: primary.ca });
    const harness = await startTestReceivers({ tls });
    const sendAs = (identity) => sendTraces(harness, { tls: { ca: primary.ca, ...identity } });
    expect((await sendAs({})).ok).toBe(false);
    expect((await sendAs(secondary.identity)).ok).toBe(false);
    expect(harness.batches).toEqual([]);
    expect(harness.logs.join()).toMatch(/client certificate: none was sent.*client certificate: UNABLE_TO/);
    expect((await sendAs(primary.identity)).ok).toBe(true);
    tls.set({ ...primary.identity, ca: secondary.ca });
    expect((await sendAs(primary.identity)).ok).toBe(false);
    expect((await sendAs(secondary.identity)).ok).toBe(true);
  });

  test('enforces the minimum TLS version', async () => {
    const harness = await startTestReceivers({ tls: createRotating({ ...primary.identity, minVersion: 'TLSv1.3' }) });
    expect((await sendTraces(harness, { tls: { ca: primary.ca, maxVersion: 'TLSv1.2' } })).ok).toBe(false);
    await waitForAssertion(() => expect(harness.logs[0]).toContain('UNSUPPORTED_PROTOCOL'));
  });

  test('reports the cause of a TLS mismatch or a wrong TLS port', async () => {
    const secure = await startTestReceivers({ tls: createRotating(primary.identity) });
    expect(await sendTraces(secure, {})).toMatchObject({
      retryable: false,
      message: expect.stringMatching(/requires TLS/),
    });
    const misdirected = await sendTraces(secure, { tls: { ca: primary.ca } }, protocol === 'grpc' ? 'http' : 'grpc');
    expect(misdirected.message).toMatch(/This is the OTLP\/\w+ port/);
    const plain = await startTestReceivers();
    expect((await sendTraces(plain, { tls: { ca: primary.ca } })).message).toMatch(/before secure TLS connection/);
    expect(plain.logs[0]).toContain('this port is plaintext');
  });

  test('requires a current bearer token and never logs a token', async () => {
    const bearerTokens = createRotating(['first-secret', 'second-secret']);
    const harness = await startTestReceivers({ settings: { bearerTokens } });
    const getStatusCode = async (authorization) =>
      (await sendTraces(harness, { headers: authorization && { authorization } })).code;
    const [accepted, refused] = [selectStatusCode(protocol, 0, 200), selectStatusCode(protocol, 16, 401)];
    for (const invalidHeader of [undefined, 'Bearer', 'first-secret', 'Bearer first-secre', 'Basic first-secret']) {
      expect(await getStatusCode(invalidHeader)).toBe(refused);
    }
    expect(await getStatusCode('bearer second-secret')).toBe(accepted);
    bearerTokens.set(['third-secret']);
    expect([await getStatusCode('Bearer second-secret'), await getStatusCode('Bearer third-secret')]).toEqual([
      refused,
      accepted,
    ]);
    expect(harness.batches).toHaveLength(2);
    expect(harness.logs.join()).not.toContain('secre');
  });

  test('forwards only the headers in forwardHeaders', async () => {
    const harness = await startTestReceivers({ settings: { forwardHeaders: ['x-tenant', 'x-absent'] } });
    await sendTraces(harness, { headers: { 'X-Tenant': 'acme', 'x-other': 'no', authorization: 'Bearer no' } });
    expect(harness.batches[0].headers).toEqual({ 'x-tenant': 'acme' });
  });

  test('the maximum connection age makes a client reconnect without a failed request', async () => {
    const harness = await startTestReceivers({ settings: { maxConnectionAgeMs: 20 } });
    const link = await startSlowLink(harness.port(protocol), 4);
    const client = createClient(protocol as any, `127.0.0.1:${link.port}`);
    onTestFinished(() => [client, link].forEach((part) => part.close()));
    let sent = 0;
    for (; link.connections < 6; sent++) expect(await client.send('traces', BODY)).toMatchObject({ ok: true });
    expect(harness.batches).toHaveLength(sent);
  });

  test('close refuses new connections and waits for a request in flight', async () => {
    let finish;
    const harness = await startTestReceivers();
    await sendTraces(harness, {});
    harness.handle = () => new Promise((resolve) => (finish = () => resolve(ACCEPTED)));
    const reply = sendTraces(harness, {});
    const pendingSocket = net.connect(harness.port(protocol), '127.0.0.1').on('error', () => {});
    await once(pendingSocket, 'connect');
    await waitForAssertion(() => expect(harness.batches).toHaveLength(2));
    // The timeout far exceeds the test's, so `close` must wait for neither the idle nor the pending connection.
    const closed = harness.close(1e9);
    expect((await sendTraces(harness, {})).message).toContain('ECONNREFUSED');
    finish();
    expect((await reply).ok).toBe(true);
    await closed;
  });

  test('close aborts a request that exceeds the timeout', async () => {
    const harness = await startTestReceivers({ handle: () => new Promise(() => {}) });
    const reply = sendTraces(harness, {});
    await waitForAssertion(() => expect(harness.batches).toHaveLength(1));
    await harness.close(50);
    expect(await reply).toMatchObject({ ok: false, retryable: true });
  });
});

test('refuses a forwarded header that is not printable ASCII', async () => {
  const harness = await startTestReceivers({ settings: { forwardHeaders: ['x-tenant'] } });
  const reply = await harness.connectClient('http/protobuf').send('traces', BODY, { headers: { 'x-tenant': 'café' } });
  expect(reply).toMatchObject({ code: 400, message: expect.stringContaining('x-tenant') });
});

test('reports a port that is in use and names the flag to change', async () => {
  const port = (await startTestReceivers()).port('http');
  await expect(startTestReceivers({ settings: { http: { address: { host: '127.0.0.1', port } } } })).rejects.toThrow(
    `Cannot listen on 127.0.0.1:${port}: the port is in use. Stop the process that is listening on it, or choose another address with --http.`,
  );
});
