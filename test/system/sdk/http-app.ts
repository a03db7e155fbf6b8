// An instrumented HTTP server and two clients. It exports the same spans to each --export and prints its port. It runs
// as a separate process, because the instrumentations patch Node's modules and the resource contains the command line.
import { once } from 'node:events';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import { parseArgs } from 'node:util';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { HttpInstrumentation } from '@opentelemetry/instrumentation-http';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { detectResources, envDetector, hostDetector, osDetector, processDetector } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';

const { values } = parseArgs({
  options: {
    export: { type: 'string', multiple: true, default: [] },
    query: { type: 'string' },
    'user-agent': { type: 'string', default: '' },
    error: { type: 'string' },
  },
});

const provider = new BasicTracerProvider({
  resource: detectResources({ detectors: [envDetector, hostDetector, osDetector, processDetector] }),
  spanProcessors: values.export.map(
    (url) => new BatchSpanProcessor(new OTLPTraceExporter({ url, timeoutMillis: 30_000 })),
  ),
});
const instrumentations = [
  new HttpInstrumentation({
    // Adds the route, as a web framework's instrumentation would.
    requestHook(span, request) {
      if ('url' in request && request.url?.startsWith('/customers/'))
        span.setAttribute('http.route', '/customers/:id/orders').updateName('GET /customers/:id/orders');
    },
  }),
  new UndiciInstrumentation(),
];
for (const instrumentation of instrumentations) instrumentation.setTracerProvider(provider);

// The instrumentation patches the module when it is required.
const http: typeof import('node:http') = createRequire(import.meta.url)('node:http');

const server = http.createServer((request, response) => {
  if (request.url?.startsWith('/customers/')) response.end();
  else if (request.url?.startsWith('/broken')) response.writeHead(500).end();
  else server.emit('stalled', response);
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const { port } = server.address() as AddressInfo;
const buildUrl = (path: string) => `http://127.0.0.1:${port}${path}?${values.query}`;
const headers = { 'user-agent': values['user-agent'] };

for (const path of ['/customers/42/orders', '/broken']) {
  const [response] = await once(http.get(buildUrl(path), { headers }), 'response');
  await once(response.resume(), 'end');
  await (await fetch(buildUrl(path), { headers })).text();
}

// Each client aborts a request that gets no response, with an application-defined error.
const error = Object.assign(new Error(values.error), { code: 'ERR_GAVE_UP' });
async function abortStalledRequest(failed: Promise<unknown>, abort: () => void) {
  const [response] = await once(server, 'stalled');
  abort();
  await Promise.all([failed, once(response, 'close')]);
}
const request = http.get(buildUrl('/stalled'), { headers });
await abortStalledRequest(once(request, 'error'), () => request.destroy(error));
const controller = new AbortController();
const fetched = fetch(buildUrl('/stalled'), { headers, signal: controller.signal }).catch(() => {});
await abortStalledRequest(fetched, () => controller.abort(error));

server.close().closeAllConnections();
await provider.shutdown();
console.log(String(port));
