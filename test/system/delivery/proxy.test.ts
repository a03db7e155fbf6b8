// Runs the sidecar process behind a real proxy. Only the proxy can resolve the host names under .test.
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { createProxy } from 'proxy';
import { afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createAuthority } from '../../support/certificates.js';
import { createBatch, getRecordNames, generateNames } from '../../support/delivery.js';
import { startDownstream } from '../../support/downstream.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, runCli, startSidecar, waitUntil } from '../../support/sidecar.js';

afterEach(cleanUp);

const PASSWORD = 'p@ss/word';

let ca, identity;
beforeAll(async () => {
  const authority = await createAuthority();
  [ca, identity] = [authority.ca, await authority.issueCertificate('far.test')];
});

async function listenOnLoopback(server: http.Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

async function startProxy() {
  const proxy = createProxy(http.createServer());
  const state = { isOpen: true, requests: [] as string[] };
  proxy.authenticate = ({ headers }) =>
    state.isOpen && headers['proxy-authorization'] === `Basic ${btoa(`me:${PASSWORD}`)}`;
  for (const event of ['request', 'connect'])
    proxy.prependListener(event, (request) => {
      state.requests.push(`${request.method} ${request.url}`);
      request.url = request.url.replace('far.test', '127.0.0.1');
    });
  const address = `127.0.0.1:${await listenOnLoopback(proxy)}`;
  return Object.assign(state, { address, url: `http://me:${encodeURIComponent(PASSWORD)}@${address}` });
}

describe.each(['grpc', 'http/protobuf'] as const)('%s', (protocol) => {
  test.each([
    ['https', 'HTTPS_PROXY'],
    ['https', 'https_proxy'],
    ['http', 'HTTP_PROXY'],
    ['http', 'http_proxy'],
  ])('%s uses %s, and batches are spooled while the proxy denies access', async (scheme, variable) => {
    const proxy = await startProxy();
    const downstream = await startDownstream(protocol, { tls: scheme === 'https' ? identity : undefined });
    onTestFinished(() => downstream.stop());
    const tls = scheme === 'https' ? { ca_file: 'ca.pem' } : undefined;
    const sidecar = await startSidecar(['--spool', 'spool'], {
      config: { exporter: { endpoint: `${scheme}://far.test:${downstream.port}`, protocol, tls } },
      files: { 'ca.pem': ca },
      // grpc-js's own `no_proxy` parser would match the host against either of these entries.
      env: { [variable]: proxy.url, no_proxy: 'ar.test,' },
    });
    expect((await sendOnce('grpc', sidecar.grpc, 'traces', createBatch(['first']).body)).ok).toBe(true);
    expect([downstream.accepted.splice(0).length, sidecar.getLogs()]).toEqual([1, [sidecar.started]]);
    proxy.isOpen = false;
    downstream.dropConnections();
    for (const name of generateNames(3))
      expect((await sendOnce('grpc', sidecar.grpc, 'traces', createBatch([name]).body)).ok).toBe(true);
    expect((await sidecar.waitForLog(/unavailable/)).reason).toContain(`through http://${proxy.address}`);
    proxy.isOpen = true;
    await waitUntil(() => downstream.accepted.length === 3);
    expect(downstream.accepted.flatMap(getRecordNames).sort()).toEqual(generateNames(3));
    expect(downstream.accepted[0].headers['proxy-authorization']).toBeUndefined();
    const isTunnel = protocol === 'grpc' || scheme === 'https';
    expect(proxy.requests[0]).toMatch(isTunnel ? /^CONNECT far\.test:/ : /^POST http:\/\/far\.test:/);
    expect(sidecar.started.export).toContain(`through http://${proxy.address})`);
    expect(sidecar.output.stderr + (await (await sidecar.fetchAdmin('/')).text())).not.toMatch(/ss(\/|%2F)word/);
  });

  test('a loopback endpoint bypasses the proxy', async () => {
    const proxy = await startProxy();
    const downstream = await startDownstream(protocol);
    onTestFinished(() => downstream.stop());
    const env = { http_proxy: proxy.url, grpc_proxy: proxy.url };
    const sidecar = await startSidecar(['--export', downstream.url, '--protocol', protocol], { env });
    expect((await sendOnce('grpc', sidecar.grpc, 'traces', createBatch(['a']).body)).ok).toBe(true);
    expect(proxy.requests).toEqual([]);
  });
});

test('the policy is fetched through the proxy', async () => {
  const proxy = await startProxy();
  const port = await listenOnLoopback(
    https.createServer(identity, (_, response) => response.end('tools: { mode: report }')),
  );
  const sidecar = await startSidecar(['--export', 'none'], {
    config: { policy: { source: `https://far.test:${port}/policy.yaml`, tls: { ca_file: 'ca.pem' } } },
    files: { 'ca.pem': ca },
    env: { HTTPS_PROXY: proxy.url },
  });
  await waitUntil(async () => (await sidecar.fetchAdmin('/readyz')).ok);
  expect([proxy.requests, sidecar.started.policy_proxy]).toEqual([
    [`CONNECT far.test:${port}`],
    `http://${proxy.address}`,
  ]);
});

test('an unresponsive proxy makes the policy fetch time out, and its connection is closed', async () => {
  const server = http.createServer();
  const disconnected = once(server, 'connect').then(([, socket]) =>
    once(socket.resume(), 'end').then(() => socket.destroy()),
  );
  const HTTPS_PROXY = `127.0.0.1:${await listenOnLoopback(server)}`;
  const args = ['validate', '--policy', 'https://far.test/policy.yaml'];
  const [{ stderr }] = await Promise.all([runCli(args, { env: { HTTPS_PROXY } }), disconnected]);
  expect(stderr).toContain(`through http://${HTTPS_PROXY}: timed out after 10s`);
});
