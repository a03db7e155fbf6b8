import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Address, ListenerSettings } from '../config/settings.js';
import { startListening } from '../receiver/listen.js';
import type { Log } from '../telemetry/log.js';
import type { SidecarState } from '../telemetry/sidecar-state.js';
import { getErrorMessage } from '../util/errors.js';
import { DiagnosticHistory } from './status/history.js';

type AdminServer = { address: Address; close(): void };

interface AdminResponse {
  status?: number;
  headers?: Record<string, string>;
  body: string;
}

const COMMON_HEADERS = {
  'content-type': 'text/plain; charset=utf-8',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};
const METRICS_HEADERS = { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' };

async function routeRequest(
  { method, url = '' }: IncomingMessage,
  state: SidecarState,
  history: DiagnosticHistory,
): Promise<AdminResponse> {
  if (method !== 'GET' && method !== 'HEAD') {
    const body = 'This is the admin port, which only accepts GET. Send OTLP to the gRPC or HTTP port.\n';
    return { status: 405, headers: { allow: 'GET, HEAD' }, body };
  }
  switch (url.split('?')[0]) {
    case '/healthz':
      return { body: 'ok\n' };
    case '/readyz': {
      const reason = state.getNotReadyReason();
      return reason ? { status: 503, body: `not ready: ${reason}\n` } : { body: 'ready\n' };
    }
    case '/metrics': {
      const metrics = await state.loadMetrics();
      return { headers: METRICS_HEADERS, body: await metrics.toPrometheus() };
    }
    case '/': {
      const { PAGE_HEADERS, renderStatusPage } = await import('./status/page.js');
      return { headers: PAGE_HEADERS, body: renderStatusPage(state, history) };
    }
    default:
      return { status: 404, body: 'Not found. This port serves /, /metrics, /healthz and /readyz.\n' };
  }
}

/** Creates an HTTP server or, with `tls`, an HTTPS server that follows certificate rotation. It does not listen yet. */
async function createListener(tls: ListenerSettings['tls']): Promise<Server> {
  if (!tls) return createServer();
  const https = await import('node:https');
  const server = https.createServer({ ...tls.current, requestCert: tls.current.ca !== undefined });
  tls.onChange((material) => server.setSecureContext(material));
  return server;
}

/** Starts the admin listener, which serves the status page, `/metrics`, `/healthz` and `/readyz`. */
export async function startAdmin(settings: ListenerSettings, state: SidecarState, log: Log): Promise<AdminServer> {
  const history = new DiagnosticHistory();

  /** Logs `error`, throttled, and returns a 500 response that omits its details. */
  function reportFailure(error: unknown): AdminResponse {
    log.throttled('admin', 'An admin request failed', { cause: getErrorMessage(error) });
    return { status: 500, body: 'Internal error; see the log.\n' };
  }

  async function handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { status = 200, headers, body } = await routeRequest(request, state, history).catch(reportFailure);
    response.writeHead(status, { ...COMMON_HEADERS, ...headers }).end(body);
  }

  const server = await createListener(settings.tls);
  server.on('request', (request, response) => void handleRequest(request, response));
  const address = await startListening(server, settings.address, 'admin');
  server.on('error', ({ message }) =>
    log.throttled('admin', 'The admin listener failed to accept a connection', { cause: message }),
  );
  // `closeAllConnections` misses a connection in its TLS handshake, which must not keep the event loop alive.
  server.on('connection', (socket) => socket.unref());
  return { address, close: () => server.close().closeAllConnections() };
}
