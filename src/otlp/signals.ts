export const SIGNAL_NAMES = ['traces', 'logs', 'metrics'] as const;

export type Signal = (typeof SIGNAL_NAMES)[number];

interface SignalInfo {
  grpcPath: string;
  httpPath: string;
  requestType: string;
  responseType: string;
  /** The plural noun for the signal's items in log and error messages. */
  items: string;
}

/** `service` is the signal's name in the protobuf declarations. */
const describeSignal = (signal: Signal, service: string, items: string): SignalInfo => ({
  grpcPath: `/opentelemetry.proto.collector.${service.toLowerCase()}.v1.${service}Service/Export`,
  httpPath: `/v1/${signal}`,
  requestType: `Export${service}ServiceRequest`,
  responseType: `Export${service}ServiceResponse`,
  items,
});

export const SIGNALS: Record<Signal, SignalInfo> = {
  traces: describeSignal('traces', 'Trace', 'spans'),
  logs: describeSignal('logs', 'Logs', 'log records'),
  metrics: describeSignal('metrics', 'Metrics', 'data points'),
};
