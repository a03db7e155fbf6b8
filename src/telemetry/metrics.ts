// Imported on the first scrape or push: the SDK costs more start-up time and memory than the rest of telemetry.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { ValueType, type HrTime } from '@opentelemetry/api';
import { PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import { resourceFromAttributes } from '@opentelemetry/resources';
import {
  AggregationTemporality,
  DataPointType,
  InstrumentType,
  MeterProvider,
  MetricReader,
} from '@opentelemetry/sdk-metrics';
import type { HistogramMetricData, ResourceMetrics } from '@opentelemetry/sdk-metrics';
import { VERSION } from '../config/files/files.js';
import { HISTOGRAMS, METRICS } from './metric-table.js';
import type { Metrics, SidecarState } from './sidecar-state.js';

const scope = { name: 'toolsieve', version: VERSION };

const resource = resourceFromAttributes({
  'service.name': 'toolsieve',
  'service.version': VERSION,
  'service.instance.id': randomUUID(),
  'host.name': hostname(),
});

const toHrTime = (epochMs: number): HrTime => [Math.floor(epochMs / 1000), Math.floor(epochMs % 1000) * 1e6];

class OnDemandReader extends MetricReader {
  protected override async onForceFlush(): Promise<void> {}
  protected override async onShutdown(): Promise<void> {}
}

function readHistograms(state: SidecarState): HistogramMetricData[] {
  const [startTime, endTime] = [toHrTime(performance.timeOrigin), toHrTime(Date.now())];
  return HISTOGRAMS.map(({ name, help, read }) => ({
    descriptor: { name, description: help, unit: '', valueType: ValueType.DOUBLE },
    aggregationTemporality: AggregationTemporality.CUMULATIVE,
    dataPointType: DataPointType.HISTOGRAM,
    dataPoints: read(state).map(([{ boundaries, counts, count, sum }, attributes = {}]) => ({
      startTime,
      endTime,
      attributes,
      value: { buckets: { boundaries, counts: [...counts] }, count, sum },
    })),
  }));
}

const prometheusSerializer = new PrometheusSerializer(undefined, false, undefined, true, true);

/** Registers every metric with the SDK. Values are read from `state` at each scrape or push. */
export function createMetrics(state: SidecarState): Metrics {
  const reader = new OnDemandReader({
    // A cumulative gauge would continue to report series that have ended, such as the previous policy's hash.
    aggregationTemporalitySelector: (type) =>
      type === InstrumentType.OBSERVABLE_GAUGE ? AggregationTemporality.DELTA : AggregationTemporality.CUMULATIVE,
    // `StatsAggregator` limits the series itself. The SDK's limit would drop the rule and outcome labels on overflow.
    cardinalitySelector: () => Infinity,
  });
  const meter = new MeterProvider({ resource, readers: [reader] }).getMeter(scope.name, scope.version);
  for (const { name, help, read } of METRICS) {
    const create = name.endsWith('_total') ? 'createObservableCounter' : 'createObservableGauge';
    meter[create](name, { description: help }).addCallback((result) => {
      for (const [value, labels] of read(state)) result.observe(value, labels);
    });
  }
  /** Collects the observable metrics and the histograms under one scope. Throws the first collection error. */
  const collectMetrics = async (): Promise<ResourceMetrics> => {
    const { resourceMetrics, errors } = await reader.collect();
    if (errors.length > 0) throw errors[0];
    const observed = resourceMetrics.scopeMetrics.flatMap(({ metrics }) => metrics);
    return { resource, scopeMetrics: [{ scope, metrics: [...observed, ...readHistograms(state)] }] };
  };
  // A collection resets the delta gauges, so concurrent callers share one collection.
  let running: Promise<ResourceMetrics> | undefined;
  /** Collects the metrics; concurrent callers share one collection. */
  const collectShared = (): Promise<ResourceMetrics> =>
    (running ??= collectMetrics().finally(() => (running = undefined)));
  return {
    toPrometheus: async () => prometheusSerializer.serialize(await collectShared()),
    async toOtlp() {
      const { ProtobufMetricsSerializer } = await import('@opentelemetry/otlp-transformer');
      return Buffer.from(ProtobufMetricsSerializer.serializeRequest(await collectShared())!);
    },
  };
}
