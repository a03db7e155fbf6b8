// A web application with HTTP, PostgreSQL and runtime instrumentation. It exports the same spans and metrics to each
// URL in its arguments. It runs as a separate process, because the instrumentations patch Node's modules.
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { type AddressInfo, createServer } from 'node:net';
import { OTLPMetricExporter } from '@opentelemetry/exporter-metrics-otlp-proto';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { HttpInstrumentation } from '@opentelemetry/instrumentation-http';
import { PgInstrumentation } from '@opentelemetry/instrumentation-pg';
import { RuntimeNodeInstrumentation } from '@opentelemetry/instrumentation-runtime-node';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { detectResources, envDetector, hostDetector, osDetector, processDetector } from '@opentelemetry/resources';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';

/** Collects on demand, so that every exporter receives the same data points. */
class ManualReader extends MetricReader {
  protected async onForceFlush() {}
  protected async onShutdown() {}
}

const resource = detectResources({ detectors: [envDetector, hostDetector, osDetector, processDetector] });
await resource.waitForAsyncAttributes?.();
const [spanBuffer, reader] = [new InMemorySpanExporter(), new ManualReader()];
const tracerProvider = new BasicTracerProvider({ resource, spanProcessors: [new SimpleSpanProcessor(spanBuffer)] });
const meterProvider = new MeterProvider({ resource, readers: [reader] });
const instrumentations = [
  new HttpInstrumentation({
    // Names a span as web frameworks do: by its route, or else by its target.
    requestHook(span, request) {
      if (!('url' in request)) return;
      if (request.url?.startsWith('/orders/'))
        span.setAttribute('http.route', '/orders/:id').updateName('GET /orders/:id');
      else span.setAttribute('http.target', request.url!).updateName(`GET ${request.url}`);
    },
  }),
  new UndiciInstrumentation(),
  new PgInstrumentation(),
  new RuntimeNodeInstrumentation(),
];
for (const instrumentation of instrumentations) {
  instrumentation.setTracerProvider(tracerProvider);
  instrumentation.setMeterProvider(meterProvider);
}

// An instrumentation patches its module when that is required.
const require = createRequire(import.meta.url);
const http: typeof import('node:http') = require('node:http');
const { Pool } = require('pg');

/** Encodes one message of the PostgreSQL wire protocol. */
function encodeMessage(type: string, payload: string) {
  const message = Buffer.from(`${type}\0\0\0\0${payload}`);
  message.writeInt32BE(message.length - 1, 1);
  return message;
}

// The mock database accepts any login, and completes every query without rows.
const database = createServer((socket) => {
  const readyForQuery = encodeMessage('Z', 'I');
  socket.once('data', () => {
    socket.write(Buffer.concat([encodeMessage('R', '\0\0\0\0'), readyForQuery]));
    socket.on('data', (message) => {
      if (message.toString('latin1', 0, 1) === 'Q')
        socket.write(Buffer.concat([encodeMessage('C', 'OK\0'), readyForQuery]));
    });
  });
});
await once(database.listen(0, '127.0.0.1'), 'listening');
const { port: databasePort } = database.address() as AddressInfo;
const pool = new Pool({ host: '127.0.0.1', port: databasePort, user: 'shop', database: 'shop', ssl: false });

const server = http.createServer(async (request, response) => {
  if (request.url === '/missing') return response.writeHead(404).end();
  for (const statement of ['BEGIN', "SELECT id FROM orders WHERE note = 'kestrel'", 'UPDATE stock SET n = 1', 'commit'])
    await pool.query(statement);
  response.end();
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
const headers = { 'x-forwarded-for': '10.9.8.7' };
for (const target of ['/orders/42', '/api/products?q=bluefinch', '/missing']) {
  await (await fetch(origin + target, { headers })).text();
  const [response] = await once(http.get(origin + target, { headers }), 'response');
  await once(response.resume(), 'end');
}
server.close().closeAllConnections();
await tracerProvider.forceFlush();
const spans = [...spanBuffer.getFinishedSpans()];
const { resourceMetrics } = await reader.collect();
for (const instrumentation of instrumentations) instrumentation.disable();
await pool.end();
database.close();

for (const url of process.argv.slice(2)) {
  const traceExporter = new OTLPTraceExporter({ url: `${url}/v1/traces`, timeoutMillis: 30_000 });
  const metricExporter = new OTLPMetricExporter({ url: `${url}/v1/metrics`, timeoutMillis: 30_000 });
  const results = await Promise.all([
    new Promise<any>((resolve) => traceExporter.export(spans, resolve)),
    new Promise<any>((resolve) => metricExporter.export(resourceMetrics, resolve)),
  ]);
  for (const { error } of results) if (error) throw error;
}
