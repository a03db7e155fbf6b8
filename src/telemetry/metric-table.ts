// Every metric, and how to read it from the sidecar's state. A name that ends in _total is a counter.
import { VERSION } from '../config/files/files.js';
import type { RuleStats } from '../processor/stats.js';
import type { Histogram } from './histogram.js';
import type { DropReason, QueueStatus, SidecarState, SpoolStatus } from './sidecar-state.js';
import type { ServiceTotals, SourceTotals } from './totals.js';

type Labels = Record<string, string>;
type Series<Value = number> = [Value, Labels?][];
type Reader<Value = number> = (state: SidecarState) => Series<Value>;
type Metric<Value = number> = { name: string; help: string; read: Reader<Value> };

const defineMetric = <Value>(name: string, help: string, read: Reader<Value>): Metric<Value> => ({ name, help, read });

/** Returns a series for each entry of `values`, with the entry's key as the value of `label`. */
const toSeries = <Value>(label: string, values: Record<string, Value>, otherLabels?: Labels): Series<Value> =>
  Object.entries(values).map(([key, value]) => [value, { ...otherLabels, [label]: key }]);

/** Defines a metric with a series for each exporter and signal. */
const defineQueueMetric = <Value>(name: string, help: string, read: (status: QueueStatus) => Value): Metric<Value> =>
  defineMetric(name, help, (state) =>
    state.getDeliveryStatus().queues.map((queue) => [read(queue), { exporter: queue.exporter, signal: queue.signal }]),
  );

/** Defines a counter of the items with `outcome`, with a series for each exporter and signal. */
const defineItemTotal = (name: string, help: string, outcome: 'exported' | DropReason): Metric =>
  defineQueueMetric(name, help, (queue) => queue[outcome]);

/**
 * Defines a metric with a series for each queue, including the orphaned ones that `ToolsieveStrandedBatches` alerts on.
 */
const defineSpoolMetric = (name: string, help: string, field: keyof SpoolStatus): Metric =>
  defineMetric(name, help, (state) => {
    const { queues, orphaned } = state.getDeliveryStatus();
    const byQueue = new Map([...queues, ...orphaned].map((queue) => [`${queue.signal} ${queue.exporter}`, queue]));
    return [...byQueue.values()].map(({ spool, exporter, signal }) => [spool[field], { exporter, signal }]);
  });

/** Defines a metric whose series are read from each service and labelled with `service_name`. */
const defineServiceMetric = (name: string, help: string, read: (service: ServiceTotals) => Series): Metric =>
  defineMetric(name, help, ({ traffic }) =>
    [...traffic.stats.services.values()].flatMap((service) =>
      read(service).map(([value, labels]): Series[number] => [value, { service_name: service.name, ...labels }]),
    ),
  );

/** Defines a metric with a series for each service and redaction rule. */
const defineRuleMetric = (name: string, help: string, read: (totals: RuleStats) => number): Metric =>
  defineServiceMetric(name, help, ({ redactions }) =>
    [...redactions.values()].map((totals) => [read(totals), { rule: totals.name, mode: totals.mode }]),
  );

/** Defines a metric that is read from each service and library. Omits zeros, and sums series with the same labels. */
const defineSourceMetric = (name: string, help: string, read: (source: SourceTotals) => Series): Metric =>
  defineMetric(name, help, ({ traffic }) => {
    const series = new Map<string, Series[number]>();
    for (const source of traffic.stats.sources.values()) {
      for (const [value, ownLabels] of read(source)) {
        const labels = { service_name: source.service, ...ownLabels };
        const key = JSON.stringify(labels);
        if (value > 0) series.set(key, [value + (series.get(key)?.[0] ?? 0), labels]);
      }
    }
    return [...series.values()];
  });

/** Returns one sample with `epochMs` in seconds, or no sample if it is unset. */
const toTimestampSeries = (epochMs: number | undefined): Series => (epochMs ? [[epochMs / 1000]] : []);

export const METRICS = [
  defineSourceMetric(
    'toolsieve_definitions_total',
    'Attribute values with tool definitions that were validated, by outcome.',
    ({ definitions, library }) => toSeries('outcome', definitions, { library }),
  ),
  defineSourceMetric(
    'toolsieve_violations_total',
    'Attribute values with tool definitions that violated the validation rule.',
    (source) => [...source.violations].map(([rule, values]) => [values, { library: source.library, rule }]),
  ),
  defineSourceMetric(
    'toolsieve_last_violation_timestamp_seconds',
    'Unix time of the latest violation of the validation rule.',
    (source) => [...source.lastViolationAt].map(([rule, lastAt]) => [lastAt / 1000, { library: source.library, rule }]),
  ),
  defineSourceMetric(
    'toolsieve_stripped_bytes_total',
    'Bytes removed from tool definitions. In report mode, bytes that would be removed.',
    (source) => toSeries('mode', source.strippedBytes),
  ),
  defineRuleMetric(
    'toolsieve_redactions_total',
    'Values that the redaction rule changed. In report mode, values that it would change.',
    ({ values }) => values,
  ),
  defineRuleMetric(
    'toolsieve_redacted_bytes_total',
    'Bytes that the redaction rule removed. In report mode, bytes that it would remove.',
    ({ bytes }) => bytes,
  ),
  defineServiceMetric(
    'toolsieve_unprocessed_values_total',
    'Values that were removed or masked because of an exception or a processing limit.',
    ({ unprocessed }) => [...unprocessed].map(([reason, { count }]) => [count, { reason }]),
  ),
  defineServiceMetric('toolsieve_catalog_records_total', 'Catalog records of tool sets, by outcome.', ({ catalog }) =>
    catalog ? toSeries('outcome', { sent: catalog.sent, failed: catalog.failed, limited: catalog.limited }) : [],
  ),
  defineServiceMetric(
    'toolsieve_tool_changes_total',
    'Times that a service sent a known tool name with a new definition.',
    ({ catalog }): Series => (catalog ? [[catalog.toolChanges]] : []),
  ),
  defineMetric('toolsieve_cache_lookups_total', 'Lookups in the cache of processed tool sets.', ({ traffic }) =>
    toSeries('outcome', traffic.cache),
  ),

  defineMetric(
    'toolsieve_received_total',
    'Spans, log records or data points in requests that toolsieve acknowledged.',
    ({ traffic }) => toSeries('signal', traffic.received),
  ),
  defineItemTotal(
    'toolsieve_exported_total',
    'Spans, log records or data points that the downstream accepted.',
    'exported',
  ),
  defineItemTotal(
    'toolsieve_rejected_total',
    'Spans, log records or data points that the downstream permanently rejected.',
    'rejected',
  ),
  defineItemTotal(
    'toolsieve_lost_total',
    'Spans, log records or data points that an exporter with required: false could neither export nor store.',
    'lost',
  ),
  defineMetric(
    'toolsieve_refused_requests_total',
    'Client requests that toolsieve refused, by reason.',
    ({ traffic }) =>
      Object.entries(traffic.refused).flatMap(([signal, reasons]) => toSeries('reason', reasons, { signal })),
  ),
  defineQueueMetric('toolsieve_downstream_up', '0 during an outage of the downstream, otherwise 1.', ({ outage }) =>
    Number(!outage),
  ),

  defineSpoolMetric('toolsieve_spool_bytes', 'Disk space that the pending batches use.', 'bytes'),
  defineQueueMetric(
    'toolsieve_spool_capacity_bytes',
    'Disk space that the pending batches may use, or 0 without a spool.',
    ({ spool }) => spool.capacityBytes,
  ),
  defineSpoolMetric('toolsieve_spool_batches', 'Batches in the spool that are pending export.', 'batches'),
  defineSpoolMetric(
    'toolsieve_spool_oldest_age_seconds',
    'Age of the oldest pending batch, or 0 if there is none.',
    'oldestAgeSeconds',
  ),
  defineItemTotal(
    'toolsieve_spool_set_aside_total',
    'Spans, log records or data points that were quarantined because their file was corrupt or the downstream rejected them.',
    'quarantined',
  ),
  defineItemTotal(
    'toolsieve_spool_deleted_total',
    'Spans, log records or data points whose spool file was deleted before they were exported.',
    'deleted',
  ),

  defineMetric(
    'toolsieve_policy_info',
    'Always 1. The hash label identifies the active policy.',
    ({ policy }): Series => (policy.active ? [[1, { hash: policy.active.hash }]] : []),
  ),
  defineMetric('toolsieve_policy_reloads_total', 'Policy reloads, by outcome.', ({ policy }) =>
    toSeries('outcome', policy.reloads),
  ),
  defineMetric(
    'toolsieve_policy_last_reload_successful',
    '0 while the policy source is unreadable or invalid, otherwise 1.',
    ({ policy }) => [[Number(!!policy.active && !policy.lastError)]],
  ),
  defineMetric(
    'toolsieve_policy_last_fetch_timestamp_seconds',
    'Unix time at which the policy source was last read.',
    (state) => toTimestampSeries(state.policy.fetchedAt),
  ),

  defineMetric('toolsieve_ready', '1 while /readyz returns 200, otherwise 0.', (state) => [
    [Number(!state.getNotReadyReason())],
  ]),
  defineMetric('toolsieve_stale_secrets', 'Certificates, tokens and keys whose rotated files are invalid.', (state) => [
    [state.secrets.staleCount],
  ]),
  defineMetric('toolsieve_build_info', 'Always 1. The version label is the version of toolsieve.', () => [
    [1, { version: VERSION }],
  ]),
  defineMetric('process_cpu_seconds_total', 'User and system CPU time.', () => {
    const { user, system } = process.cpuUsage();
    return [[(user + system) / 1e6]];
  }),
  defineMetric('process_resident_memory_bytes', 'Resident memory.', () => [[process.memoryUsage.rss()]]),
  defineMetric('process_start_time_seconds', 'Unix time at which the process started.', () =>
    toTimestampSeries(performance.timeOrigin),
  ),
];

export const HISTOGRAMS = [
  defineMetric<Histogram>(
    'toolsieve_definition_size_bytes',
    'Size of each tool definition attribute as received.',
    ({ traffic }) => [[traffic.stats.definitionBytes]],
  ),
  defineQueueMetric(
    'toolsieve_export_duration_seconds',
    'Duration of each request to the downstream.',
    ({ exportSeconds }) => exportSeconds,
  ),
];
