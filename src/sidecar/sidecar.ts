// Creates and connects the components of the sidecar.
import { startAdmin } from '../admin/admin-server.js';
import { describeExporters } from '../config/exporters/exporters.js';
import { VERSION } from '../config/files/files.js';
import type { Inputs } from '../config/inputs.js';
import { formatAddress } from '../config/network/addresses.js';
import { LivePolicy } from '../config/policy/live-policy.js';
import { resolveSettings } from '../config/resolve-settings.js';
import type { Address } from '../config/settings.js';
import { openDelivery } from '../delivery/delivery.js';
import { startReceivers } from '../receiver/receivers.js';
import { StatsAggregator } from '../telemetry/stats-aggregator.js';
import type { Log } from '../telemetry/log.js';
import type { Metrics, SidecarState } from '../telemetry/sidecar-state.js';
import { TrafficCounters } from '../telemetry/traffic.js';
import { type Clock, SYSTEM_CLOCK } from '../util/clock.js';
import { UsageError } from '../util/errors.js';
import { startMetricsPush } from './metrics-push.js';
import { NO_POLICY, Relay } from './relay.js';

export interface SidecarOptions {
  log: Log;
  /** Schedules the polling of the policy and the secret files, and the receivers' connection timers. */
  clock?: Clock;
  /** Called with the size of each chunk that a receiver reads or inflates. */
  onChunk?: (byteCount: number) => void;
}

export interface Sidecar {
  /** Each listener's bound `host:port`, or `off`. */
  addresses: Record<'grpc' | 'http' | 'admin', string>;
  /** Reads the secret files and the policy now, without the debounce. */
  reload(): Promise<void>;
  /** Drains for at most `shutdown_timeout`, after which nothing keeps the event loop alive. Call it once. */
  close(): Promise<void>;
}

const formatListener = (address?: Address): string => (address ? formatAddress(address) : 'off');

/** Resolves once all listeners are bound. If it rejects, it has closed every component that it had started. */
export async function startSidecar(inputs: Inputs, options: SidecarOptions): Promise<Sidecar> {
  const { log, clock = SYSTEM_CLOCK, onChunk = () => {} } = options;
  const settings = await resolveSettings(inputs);
  const { exporters, limits, spool, metricsPushIntervalMs } = settings;
  if (exporters.length === 0) {
    throw new UsageError(
      'no downstream is configured; set --export URL (or stdout, or none), exporter.endpoint or OTEL_EXPORTER_OTLP_ENDPOINT',
    );
  }
  const traffic = new TrafficCounters(new StatsAggregator(limits, log));
  const relay: Relay = new Relay(settings, () => opening, traffic, log);
  const policy = new LivePolicy(inputs, log, (compiled) => relay.activatePolicy(compiled), spool?.directory, clock);
  await policy.start();

  let isStopping = false;
  const getNotReadyReason = (): string | undefined =>
    isStopping ? 'shutting down' : relay.hasPolicy ? undefined : NO_POLICY;
  const listening = startReceivers({
    settings: settings.receiver,
    limits,
    log,
    clock,
    handle: (batch) => relay.handle(batch),
    onChunk,
    isReady: () => !getNotReadyReason(),
    onRefused: (...refusal) => traffic.recordRefusal(...refusal),
  });
  const hasTenants = settings.receiver.forwardHeaders.length > 0;
  const applyPolicy = relay.applyPolicy.bind(relay);
  // Listen first: a second sidecar on the same address should fail on the port, and never access the spool.
  const opening = listening.then(() => openDelivery({ exporters, spool, limits, hasTenants, applyPolicy, log }));

  /** Stops the policy, closes the components that did start, and rethrows `error`. */
  async function abortStart(error: unknown): Promise<never> {
    policy.stop();
    await Promise.allSettled([listening, opening].map(async (part) => (await part).close(0)));
    throw error;
  }
  const [receivers, delivery] = await Promise.all([listening, opening]).catch(abortStart);

  let metrics: Promise<Metrics> | undefined;
  const state: SidecarState = {
    receiver: { ...receivers.addresses, settings: settings.receiver },
    isSpoolConfigured: spool !== undefined,
    traffic,
    policy,
    secrets: inputs.secrets,
    getDeliveryStatus: () => delivery.getStatus(),
    loadMetrics: () =>
      (metrics ??= import('../telemetry/metrics.js').then(({ createMetrics }) => createMetrics(state))),
    getNotReadyReason,
  };
  const admin = settings.admin && (await startAdmin(settings.admin, state, log).catch(abortStart));
  const finalPushes = exporters.flatMap(({ destinations }) =>
    metricsPushIntervalMs && destinations.metrics
      ? startMetricsPush(state.loadMetrics, destinations.metrics, metricsPushIntervalMs, log)
      : [],
  );
  const stopWatchingSecrets = inputs.secrets.watch(log, clock);

  const { grpc, http } = receivers.addresses;
  const addresses = { grpc: formatListener(grpc), http: formatListener(http), admin: formatListener(admin?.address) };
  for (const warning of inputs.warnings) log.warn(warning);
  log.info('toolsieve started', {
    ...addresses,
    export: describeExporters(exporters),
    policy: policy.active?.summary ?? `waiting for ${policy.source?.name}`,
    policy_hash: policy.active?.hash,
    policy_proxy: policy.source?.proxy?.origin,
    spool: spool?.directory ?? 'off',
    version: VERSION,
  });

  return {
    addresses,
    reload() {
      inputs.secrets.reload(log);
      return policy.refresh();
    },
    async close() {
      isStopping = true;
      log.info('Shutting down');
      const deadline = clock.now() + settings.shutdownTimeoutMs;
      const getRemainingMs = (): number => Math.max(1, Math.round(deadline - clock.now()));
      delivery.beginShutdown(getRemainingMs());
      await receivers.close(getRemainingMs());
      await Promise.all([delivery.close(getRemainingMs()), ...finalPushes.map((push) => push(getRemainingMs()))]);
      // These stop last, so that health and metrics are served, and credentials rotate, throughout the shutdown.
      admin?.close();
      policy.stop();
      stopWatchingSecrets();
    },
  };
}
