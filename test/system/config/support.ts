import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { renameSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { sendSpans, createToolSpan } from '../../support/agent.js';
import { type Sidecar, waitUntil } from '../../support/sidecar.js';

export const KEEP = 'tools: { description: keep }\n';
export const STRIP = 'tools: { description: strip }\n';
export const sha256 = (text) => createHash('sha256').update(text).digest('hex');
/** Waits until the policy with the content `text` is active. */
export const waitForPolicy = (sidecar: Sidecar, text) =>
  waitUntil(() => sidecar.getMetric('toolsieve_policy_info', { hash: sha256(text) }));
export const countReloads = (sidecar: Sidecar, outcome) =>
  sidecar.getMetric('toolsieve_policy_reloads_total', { outcome });
export const getErrorLogs = (sidecar: Sidecar) => sidecar.getLogs().filter(({ level }) => level === 'error');
export const getWarningLogs = (sidecar: Sidecar) => sidecar.getLogs().filter(({ level }) => level === 'warn');

/** Replaces the file at `path` atomically, by a rename. */
export function replaceFile(path, text) {
  writeFileSync(`${path}.new`, text);
  renameSync(`${path}.new`, path);
}

/** Sends `span` to a sidecar that exports to stdout, and returns the exported line. */
export async function exportSpan(sidecar: Sidecar, span = createToolSpan()) {
  const offset = sidecar.output.stdout.length;
  await sendSpans(sidecar, [span]);
  await waitUntil(() => sidecar.output.stdout.slice(offset).endsWith('\n'));
  return sidecar.output.stdout.slice(offset);
}

/** Starts a policy server with ETag support. Set the returned object's properties to change its responses. */
export async function startPolicyServer(onTestFinished, tls?) {
  const state = { body: KEEP, status: 200, headers: {}, requests: [] as any[], notModified: 0, isUnresponsive: false };
  const handleRequest = (request, response) => {
    state.requests.push(request);
    if (state.isUnresponsive) return;
    const etag = `"${sha256(state.body)}"`;
    if (state.status === 200 && request.headers['if-none-match'] === etag) {
      state.notModified++;
      return response.writeHead(304).end();
    }
    response.writeHead(state.status, { etag, ...state.headers }).end(state.body);
  };
  const server = tls
    ? https.createServer({ ...tls, requestCert: true }, handleRequest)
    : http.createServer(handleRequest);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as any;
  const stopServer = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(stopServer);
  const startServer = () => once(server.listen(port, '127.0.0.1'), 'listening');
  return Object.assign(state, {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}/policy.yaml`,
    start: startServer,
    stop: stopServer,
  });
}
