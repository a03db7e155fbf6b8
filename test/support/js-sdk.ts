// The real OpenTelemetry JavaScript SDK, set up as an application would.
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchLogRecordProcessor, LoggerProvider } from '@opentelemetry/sdk-logs';
import { MeterProvider, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import type { Protocol } from '../../src/config/settings.js';
import { type Signal, SIGNALS } from '../../src/otlp/signals.js';

const TRANSPORTS = { grpc: 'grpc', 'http/protobuf': 'proto', 'http/json': 'http' };
const EXPORTERS = {
  traces: ['trace', 'OTLPTraceExporter'],
  logs: ['logs', 'OTLPLogExporter'],
  metrics: ['metrics', 'OTLPMetricExporter'],
};

interface SdkOptions {
  protocol: Protocol;
  /** `host:port`. If omitted, the exporters read OTEL_EXPORTER_OTLP_ENDPOINT. */
  address?: string;
  compression?: 'none' | 'gzip';
  service?: string;
  library?: string;
  /** The equivalent of OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT. */
  attributeValueLengthLimit?: number;
}

export async function startSdk({ protocol, address, compression, ...options }: SdkOptions) {
  const { service = 'shop', library = 'agent-lib', attributeValueLengthLimit = Infinity } = options;
  async function createExporter(signal: Signal) {
    const [name, className] = EXPORTERS[signal];
    const exports = await import(`@opentelemetry/exporter-${name}-otlp-${TRANSPORTS[protocol]}`);
    const url = address && `http://${address}${protocol === 'grpc' ? '' : SIGNALS[signal].httpPath}`;
    return new exports[className]({ url, compression, timeoutMillis: 30_000 });
  }

  const resource = resourceFromAttributes({ 'service.name': service });
  const tracers = new BasicTracerProvider({
    resource,
    spanLimits: { attributeValueLengthLimit },
    spanProcessors: [new BatchSpanProcessor(await createExporter('traces'))],
  });
  const loggers = new LoggerProvider({
    resource,
    processors: [new BatchLogRecordProcessor({ exporter: await createExporter('logs') })],
  });
  const meters = new MeterProvider({
    resource,
    readers: [new PeriodicExportingMetricReader({ exporter: await createExporter('metrics') })],
  });
  return {
    tracer: tracers.getTracer(library),
    logger: loggers.getLogger(library),
    meter: meters.getMeter(library),
    /** Exports all recorded telemetry and waits for the responses. */
    shutdown: () => Promise.all([tracers, loggers, meters].map((provider) => provider.shutdown())),
  };
}
